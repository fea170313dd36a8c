// The table that `require "clw.core"` returns, and the openers that fill it.
#ifndef CLW_MODULE_H
#define CLW_MODULE_H

#include "base/state.h"

void clw_push_module(lua_State *L);

// Pushes `private[name]`, a table made on first use.
void clw_push_private_table(lua_State *L, const char *name);

// Add protected functions to the module, or to its `private` table, which is for lua/clw alone.
void clw_add_public(lua_State *L, const luaL_Reg *functions);
void clw_add_private(lua_State *L, const luaL_Reg *functions);

// Gives the table on top of the stack the metatable `private.printers[name]`, where Lua installs a __tostring.
void clw_set_printer(lua_State *L, const char *name);
void clw_push_printer(lua_State *L, const char *name);
void clw_define_printer(lua_State *L, const char *name); // From an opener, so that Lua finds it.

// How a folder reaches a higher one: that one's opener supplies a table of operations under the lower one's key.
static inline void clw_supply_operations(lua_State *L, const void *key, const void *table) {
  lua_pushlightuserdata(L, (void *)table);
  lua_rawsetp(L, LUA_REGISTRYINDEX, key);
}

static inline const void *clw_operations(lua_State *L, const void *key) {
  clw_need_stack(L, 1);
  lua_rawgetp(L, LUA_REGISTRYINDEX, key);
  const void *table = lua_touserdata(L, -1);
  lua_pop(L, 1);
  return table;
}

// One for each topic, called in this order by core.c.
void clw_open_errors(lua_State *L);
void clw_open_utilities(lua_State *L);
void clw_open_platforms(lua_State *L);
void clw_open_devices(lua_State *L);
void clw_open_quirks(lua_State *L);
void clw_open_selection(lua_State *L);
void clw_open_free_memory(lua_State *L);
void clw_open_contexts(lua_State *L);
void clw_open_ledger(lua_State *L);
void clw_open_memory_reports(lua_State *L);
void clw_open_queues(lua_State *L);
void clw_open_events(lua_State *L);
void clw_open_interrupts(lua_State *L);
void clw_open_profiles(lua_State *L);
void clw_open_dtypes(lua_State *L);
void clw_open_structs(lua_State *L);
void clw_open_elements(lua_State *L);
void clw_open_memory(lua_State *L);
void clw_open_spilling(lua_State *L);
void clw_open_views(lua_State *L);
void clw_open_snapshots(lua_State *L);
void clw_open_deferred_results(lua_State *L);
void clw_open_streams(lua_State *L);
void clw_open_strided(lua_State *L);
void clw_open_summary(lua_State *L);
void clw_open_constructors(lua_State *L);
void clw_open_transfers(lua_State *L);
void clw_open_maps(lua_State *L);
void clw_open_svm(lua_State *L);
void clw_open_links(lua_State *L);
void clw_open_atomics(lua_State *L);
void clw_open_pointers(lua_State *L);
void clw_open_files(lua_State *L);
void clw_open_pixels(lua_State *L);
void clw_open_table_scanner(lua_State *L);
void clw_open_table_printer(lua_State *L);
void clw_open_letter_case(lua_State *L);
void clw_open_images(lua_State *L);
void clw_open_samplers(lua_State *L);
void clw_open_pipes(lua_State *L);
void clw_open_programs(lua_State *L);
void clw_open_kernels(lua_State *L);
void clw_open_arguments(lua_State *L);
void clw_open_launches(lua_State *L);
void clw_open_guards(lua_State *L);
void clw_open_overruns(lua_State *L);
void clw_open_launch_parts(lua_State *L);
void clw_open_sanitizer(lua_State *L);
void clw_open_protection(lua_State *L);
void clw_open_wrapping(lua_State *L);

#endif
