// From bytes to Lua values, and the read-only copies that keep `m[i].x = v` from being lost in silence.
#include "base/args.h"
#include "base/module.h"
#include "base/spelling.h"
#include "types/element.h"
#include "types/number.h"

// A read-only copy is an empty table but for this key, which holds the values.
static const char values_key = 0, metatable_key = 0;

void clw_push_unwrapped(lua_State *L, int index) {
  index = lua_absindex(L, index);
  if (lua_istable(L, index)) {
    if (lua_rawgetp(L, index, &values_key) == LUA_TTABLE) return;
    lua_pop(L, 1);
  }
  lua_pushvalue(L, index);
}

static void wrap(lua_State *L, const clw_decoding *decoding) {
  if (!decoding->read_only) return;
  lua_createtable(L, 0, 1);
  lua_insert(L, -2);
  lua_rawsetp(L, -2, &values_key);
  lua_rawgetp(L, LUA_REGISTRYINDEX, &metatable_key);
  lua_setmetatable(L, -2);
}

static void decode_list(lua_State *L, const clw_dtype *type, size_t length, const unsigned char *from,
                        const clw_decoding *decoding) {
  lua_createtable(L, (int)length, 0);
  for (size_t i = 0; i < length; i++) {
    clw_decode(L, type, from + i * type->size, decoding);
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  wrap(L, decoding);
}

static void decode_struct(lua_State *L, const clw_dtype *type, const unsigned char *from,
                          const clw_decoding *decoding) {
  lua_createtable(L, 0, (int)type->member_count);
  for (const clw_member *member = type->members; member < type->members + type->member_count; member++) {
    if (member->length) {
      decode_list(L, member->type, member->length, from + member->offset, decoding);
    } else {
      clw_decode(L, member->type, from + member->offset, decoding);
    }
    lua_setfield(L, -2, member->name);
  }
  wrap(L, decoding);
}

void clw_decode(lua_State *L, const clw_dtype *type, const unsigned char *from, const clw_decoding *decoding) {
  if (clw_is_number(type)) {
    clw_push_number(L, type->scalar, from);
    return;
  }
  clw_need_stack(L, LUA_MINSTACK);
  if (type == &clw_bool_dtype) {
    lua_pushboolean(L, *from);
  } else if (type->scalar == CLW_STRUCT) {
    decode_struct(L, type, from, decoding);
  } else if (type->scalar == CLW_POINTER) {
    const clw_pointer_codec *codec = clw_operations(L, &clw_pointer_codec_key);
    codec->decode(L, type, from, decoding);
  } else {
    decode_list(L, clw_scalar_dtype(type->scalar), type->width, from, decoding);
  }
}

size_t clw_decoded_size(const clw_dtype *type) {
  // With what malloc adds. A table's fields come in powers of two.
  enum { SLOT = LUA_VERSION_NUM < 505 ? 16 : 9, TABLE = 80, FIELD = 24 };
  if (type->scalar != CLW_STRUCT) return type->width == 1 ? SLOT : SLOT + TABLE + type->width * SLOT;
  size_t size = SLOT + TABLE, fields = 1;
  for (const clw_member *member = type->members; member < type->members + type->member_count; member++) {
    size_t each = clw_decoded_size(member->type);
    size += member->length ? TABLE + member->length * each : each - SLOT;
  }
  while (fields < type->member_count) fields *= 2;
  return size + fields * FIELD;
}

size_t clw_find_lane(lua_State *L, int key, size_t width) {
  static const char letters[] = "xyzw", digits[] = "0123456789abcdef";
  lua_Integer position = 0;
  if (clw_to_integer(L, key, &position)) return (size_t)position - 1;
  const char *name = lua_type(L, key) == LUA_TSTRING ? lua_tostring(L, key) : "";
  if (strlen(name) == 1 && strchr(letters, name[0])) return (size_t)(strchr(letters, name[0]) - letters);
  if (strlen(name) == 2 && name[0] == 's' && strchr(digits, name[1])) return (size_t)(strchr(digits, name[1]) - digits);
  return width;
}

static void unwrap_self(lua_State *L) {
  if (!lua_istable(L, 1) || lua_rawgetp(L, 1, &values_key) != LUA_TTABLE) {
    clw_raise_expected(L, 1, "self", "an element read from memory");
  }
  lua_replace(L, 1);
}

static int copy_index(lua_State *L) {
  lua_settop(L, 2);
  unwrap_self(L);
  size_t length = lua_rawlen(L, 1), lane = clw_find_lane(L, 2, length);
  if (lane < length) {
    lua_rawgeti(L, 1, (lua_Integer)lane + 1);
    return 1;
  }
  lua_pushvalue(L, 2);
  // Other libraries look into any table by number and for metamethods.
  if (lua_rawget(L, 1) != LUA_TNIL || lua_type(L, 2) != LUA_TSTRING || lua_tostring(L, 2)[0] == '_') return 1;
  clw_nearest nearest = {.word = lua_tostring(L, 2)};
  clw_nearest_offer_keys(L, &nearest, 1);
  const char *hint =
      nearest.name ? clw_format(L, "use '%s'", nearest.name) : clw_format(L, "index it from 1 to %zu", length);
  clw_fail(L, CLW_INVALID_ARGUMENT, hint, "the element has no field '%.60s'", nearest.word);
}

static int copy_newindex(lua_State *L) {
  clw_fail(L, CLW_INVALID_ARGUMENT, "use m:set(i, field, value), or assign the whole element with m[i] = {...}",
           "an element read from memory is a read-only copy: changing it would not change the memory");
}

static int copy_len(lua_State *L) {
  unwrap_self(L);
  lua_pushinteger(L, (lua_Integer)lua_rawlen(L, 1));
  return 1;
}

static int copy_next(lua_State *L) {
  lua_settop(L, 2);
  unwrap_self(L);
  return lua_next(L, 1) ? 2 : 0;
}

static int copy_pairs(lua_State *L) {
  lua_settop(L, 1);
  lua_pushcfunction(L, copy_next);
  lua_insert(L, 1);
  return 2;
}

void clw_open_elements(lua_State *L) {
  static const luaL_Reg metamethods[] = {{"__index", copy_index},
                                         {"__newindex", copy_newindex},
                                         {"__len", copy_len},
                                         {"__pairs", copy_pairs},
                                         {NULL, NULL}};
  clw_push_printer(L, "element");
  luaL_setfuncs(L, metamethods, 0);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &metatable_key);
}
