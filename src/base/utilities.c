// Small functions for scripts, and the base layer's services for lua/clw.
#include <iconv.h>
#include <stdio.h>

#include "base/args.h"
#include "base/module.h"
#include "base/object.h"
#include "base/os.h"
#include "base/spelling.h"

static int lua_size(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)clw_check_size(L, 1, "the size"));
  return 1;
}

static int lua_now(lua_State *L) {
  lua_pushnumber(L, clw_os_now());
  return 1;
}

static int lua_isatty(lua_State *L) {
  luaL_Stream *stream = luaL_testudata(L, 1, LUA_FILEHANDLE);
  if (!stream) clw_raise_expected(L, 1, "the file", "a Lua file such as io.stderr");
  lua_pushboolean(L, stream->closef && clw_os_is_terminal(stream->f));
  return 1;
}

static int private_terminal_size(lua_State *L) {
  int columns = 0, lines = 0;
  if (!clw_os_terminal_size(stdout, &columns, &lines)) return 0;
  lua_pushinteger(L, columns);
  lua_pushinteger(L, lines);
  return 2;
}

// The strings stay alive in the list.
static const char **to_names(lua_State *L, int list) {
  size_t count = clw_check_list(L, list, "the names");
  const char **names = clw_scratch(L, count + 1, sizeof *names);
  for (size_t i = 0; i < count; i++) {
    lua_rawgeti(L, list, (lua_Integer)i + 1);
    names[i] = clw_check_string(L, -1, "a name");
    lua_pop(L, 1);
  }
  return names;
}

static int private_check_options(lua_State *L) {
  clw_state_of(L)->call = luaL_optstring(L, 3, "clw");
  if (lua_isnil(L, 1)) {
    lua_newtable(L);
  } else {
    clw_check_options(L, 1, to_names(L, 2));
    lua_pushvalue(L, 1);
  }
  return 1;
}

static int private_nearest(lua_State *L) {
  clw_nearest nearest = {.word = luaL_checkstring(L, 1)};
  for (const char **name = to_names(L, 2); *name; name++) clw_nearest_offer(&nearest, *name);
  lua_pushstring(L, nearest.name);
  return 1;
}

static int private_recipe_hint(lua_State *L) { return clw_recipe_hint(L, luaL_checkstring(L, 1)) != NULL; }

static int private_format_size(lua_State *L) {
  lua_Number bytes = luaL_checknumber(L, 1);
  lua_pushstring(L, CLW_SIZE(bytes >= 0x1p64 ? UINT64_MAX : bytes > 0 ? (uint64_t)bytes : 0));
  return 1;
}

static int private_to_utf8(lua_State *L) {
  enum { BYTES = 1, ENCODING, SKIPS };
  lua_settop(L, SKIPS);
  size_t size = 0;
  union {
    const char *given;
    char *next; // iconv only reads it.
  } bytes = {luaL_checklstring(L, BYTES, &size)};
  const char *encoding = luaL_checkstring(L, ENCODING);
  // Before the converter, which an error would leak. A character takes at least a byte, and in UTF-8 at most four.
  size_t left = size, room = 4 * size;
  char *text = lua_newuserdatauv(L, room, 0), *end = text;
  iconv_t converter = iconv_open(lua_toboolean(L, SKIPS) ? "UTF-8//IGNORE" : "UTF-8", encoding);
  if ((intptr_t)converter == -1) return 0;
  iconv(converter, &bytes.next, &left, &end, &room);
  iconv(converter, NULL, NULL, &end, &room); // Some encodings hold a letter back, in case an accent follows.
  iconv_close(converter);
  lua_pushlstring(L, text, (size_t)(end - text));
  lua_pushinteger(L, (lua_Integer)(size - left));
  return 2;
}

static int private_class_of(lua_State *L) {
  const clw_object *object = clw_to_object(L, 1, NULL);
  lua_pushstring(L, object ? object->class->name : NULL);
  return 1;
}

static int private_check(lua_State *L) {
  const char *name = luaL_checkstring(L, 2), *what = luaL_optstring(L, 3, "the argument");
  const clw_object *object = clw_to_object(L, 1, NULL);
  clw_state_of(L)->call = "clw";
  lua_pushstring(L, object ? object->class->name : NULL);
  if (!object || !lua_rawequal(L, -1, 2)) {
    clw_raise_expected(L, 1, what, clw_format(L, "%s %s object", clw_article(name), name));
  }
  if (!clw_is_live(object)) clw_raise_released(L, name);
  lua_settop(L, 1);
  return 1;
}

static int private_set_library_root(lua_State *L) {
  clw_state *state = clw_state_of(L);
  snprintf(state->library_root, sizeof state->library_root, "%s", luaL_checkstring(L, 1));
  return 0;
}

void clw_open_utilities(lua_State *L) {
  static const luaL_Reg functions[] = {{"size", lua_size}, {"now", lua_now}, {"isatty", lua_isatty}, {NULL, NULL}};
  static const luaL_Reg private_functions[] = {{"check_options", private_check_options},
                                               {"nearest", private_nearest},
                                               {"recipe_hint", private_recipe_hint},
                                               {"format_size", private_format_size},
                                               {"to_utf8", private_to_utf8},
                                               {"class_of", private_class_of},
                                               {"terminal_size", private_terminal_size},
                                               {"check", private_check},
                                               {"set_library_root", private_set_library_root},
                                               {NULL, NULL}};
  clw_add_public(L, functions);
  clw_add_private(L, private_functions);
  clw_define_printer(L, "info");
  clw_define_printer(L, "set");
  clw_define_printer(L, "list");
}
