#include "base/module.h"

static const char module_key = 0;

void clw_push_module(lua_State *L) { clw_push_registry_table(L, &module_key, NULL); }

// Replaces the table on top of the stack by its subtable.
static void descend(lua_State *L, const char *name) {
  luaL_getsubtable(L, -1, name);
  lua_remove(L, -2);
}

void clw_push_private_table(lua_State *L, const char *name) {
  clw_push_module(L);
  descend(L, "private");
  descend(L, name);
}

void clw_add_public(lua_State *L, const luaL_Reg *functions) {
  clw_push_module(L);
  clw_set_functions(L, functions);
  lua_pop(L, 1);
}

void clw_add_private(lua_State *L, const luaL_Reg *functions) {
  clw_push_module(L);
  descend(L, "private");
  clw_set_functions(L, functions);
  lua_pop(L, 1);
}

void clw_push_printer(lua_State *L, const char *name) {
  clw_push_private_table(L, "printers");
  descend(L, name);
}

void clw_set_printer(lua_State *L, const char *name) {
  clw_push_printer(L, name);
  lua_setmetatable(L, -2);
}

void clw_define_printer(lua_State *L, const char *name) {
  clw_push_printer(L, name);
  lua_pop(L, 1);
}
