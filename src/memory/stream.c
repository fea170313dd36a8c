#include "memory/stream.h"

#include "base/args.h"
#include "base/module.h"
#include "runtime/watch.h"

const clw_block_type clw_stream_type = {.kind = "stream", .noun = "a stream"};

static const char watch_metatable[] = "clw.watch";

void clw_ask_streams(lua_State *L, const char *name, int count) {
  clw_need_stack(L, 3);
  clw_push_private_table(L, "streams");
  lua_getfield(L, -1, name);
  lua_remove(L, -2);
  lua_insert(L, -count - 1);
  lua_call(L, count, 1);
}

static clw_view *replace(lua_State *L, int index, const char *by) {
  index = lua_absindex(L, index);
  clw_need_stack(L, 1);
  lua_pushvalue(L, index);
  clw_ask_streams(L, by, 1);
  lua_replace(L, index);
  return clw_peek_view(L, index, "the stream's values");
}

clw_view *clw_replace_by_buffer(lua_State *L, int index) { return replace(L, index, "to_buffer"); }

clw_view *clw_check_view_or_stream(lua_State *L, int index, const char *what) {
  clw_view *view = clw_peek_view(L, index, what);
  return clw_is_stream(view->block) ? view : clw_check_view(L, index, what);
}

clw_view *clw_check_host_readable(lua_State *L, int index, const char *what) {
  clw_view *view = clw_check_view_or_stream(L, index, what);
  return clw_is_stream(view->block) ? replace(L, index, "to_host") : view;
}

clw_view *clw_check_destination(lua_State *L, int index, const char *what) {
  clw_view *view = clw_check_view_or_stream(L, index, what);
  clw_check_writable(L, view);
  return clw_is_stream(view->block) ? replace(L, index, "to_host") : view;
}

enum { CONTEXT = 1, DTYPE, SHAPE, CONTENTS, READONLY };

static int private_new_stream(lua_State *L) {
  clw_context *context = clw_check(L, CONTEXT, &clw_context_class, NULL);
  const clw_dtype *dtype = clw_check_dtype(L, DTYPE);
  clw_shape shape = clw_check_shape(L, SHAPE);
  clw_block *block = clw_block_new(L, &clw_stream_type, sizeof *block, context, context, NULL);
  block->size = clw_shape_size(L, &shape, dtype);
  clw_push_memory(L, block, dtype, &shape)->readonly = lua_toboolean(L, READONLY);
  lua_pushvalue(L, CONTENTS);
  lua_setiuservalue(L, -2, CLW_TREE);
  return 1;
}

// Not protected, for speed: it neither raises nor allocates.
static int private_stream_contents(lua_State *L) {
  const clw_view *view = clw_to_view(L, 1);
  if (!view || !clw_is_live(&view->object) || !clw_is_stream(view->block)) return 0;
  lua_getiuservalue(L, 1, CLW_TREE);
  lua_pushinteger(L, (lua_Integer)(view->offset / view->dtype->size));
  return 2;
}

static clw_access check_range(lua_State *L) {
  const clw_view *view = clw_peek_view(L, 1, "the array");
  return clw_block_access(view->block, view->offset, clw_view_size(view), CLW_WRITES);
}

static int private_watch(lua_State *L) {
  clw_write_watch *watch = lua_newuserdatauv(L, sizeof *watch, 0);
  clw_access access = check_range(L);
  clw_start_watch(watch, &access);
  luaL_setmetatable(L, watch_metatable);
  return 1;
}

static int end_watch(lua_State *L) {
  clw_list_remove(&((clw_write_watch *)luaL_checkudata(L, 1, watch_metatable))->link);
  return 0;
}

static int private_watched_write(lua_State *L) {
  const clw_write_watch *watch = luaL_checkudata(L, 1, watch_metatable);
  if (!watch->written) return 0;
  lua_pushstring(L, watch->call);
  lua_pushstring(L, watch->site.line ? clw_site_text(&watch->site).text : NULL);
  return 2;
}

static int private_announce_write(lua_State *L) {
  clw_access access = check_range(L);
  clw_alert_watches(L, &access, lua_tostring(L, 2));
  return 0;
}

void clw_open_streams(lua_State *L) {
  static const luaL_Reg private_functions[] = {{"new_stream", private_new_stream},
                                               {"watch", private_watch},
                                               {"watched_write", private_watched_write},
                                               {"announce_write", private_announce_write},
                                               {NULL, NULL}};
  clw_add_private(L, private_functions);
  clw_push_private_table(L, "streams");
  lua_pushcfunction(L, private_stream_contents);
  lua_setfield(L, -2, "contents");
  luaL_newmetatable(L, watch_metatable);
  lua_pushcfunction(L, end_watch);
  lua_setfield(L, -2, "__gc");
  lua_pushcfunction(L, end_watch);
  lua_setfield(L, -2, "__close");
  lua_pop(L, 2);
}
