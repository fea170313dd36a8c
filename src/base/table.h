// Filling the table on top of the stack.
#ifndef CLW_TABLE_H
#define CLW_TABLE_H

#include "base/state.h"

// NULL sets nothing.
static inline void clw_set_text(lua_State *L, const char *key, const char *value) {
  lua_pushstring(L, value);
  lua_setfield(L, -2, key);
}

static inline void clw_set_count(lua_State *L, const char *key, size_t value) {
  lua_pushinteger(L, (lua_Integer)value);
  lua_setfield(L, -2, key);
}

static inline void clw_set_flag(lua_State *L, const char *key, bool value) {
  lua_pushboolean(L, value);
  lua_setfield(L, -2, key);
}

// Pops a value onto the end of the list at `list`.
static inline void clw_append(lua_State *L, int list) { lua_rawseti(L, list, (lua_Integer)lua_rawlen(L, list) + 1); }

static inline void clw_push_counts(lua_State *L, const size_t *counts, size_t length) {
  lua_createtable(L, (int)length, 0);
  for (size_t i = 0; i < length; i++) {
    lua_pushinteger(L, (lua_Integer)counts[i]);
    clw_append(L, -2);
  }
}

#endif
