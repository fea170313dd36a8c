// The layer as the Lua module spec.layer. Lua and the ICD loader open the same file, and so share its state.
#include "layer.h"

#include <lauxlib.h>
#include <lua.h>
#include <string.h>

static size_t check_slot(lua_State *L, int index) {
  if (lua_isnoneornil(L, index)) return ANY_SLOT;
  const char *name = luaL_checkstring(L, index);
  for (size_t slot = 0; slot < SLOTS; slot++) {
    if (call_names[slot] && strcmp(call_names[slot], name) == 0) return slot;
  }
  return (size_t)luaL_error(L, "the layer does not know the call %s", name);
}

// Makes the loader start, and returns whether it has put the layer in place.
static int load_drivers(lua_State *L) {
  cl_uint platforms;
  clGetPlatformIDs(0, NULL, &platforms);
  call_counts_reset();
  lua_pushboolean(L, layer_is_active);
  return 1;
}

// add_fault(call, context, in_event, status, nth, times)
static int add_fault(lua_State *L) {
  Fault fault = {.slot = check_slot(L, 1),
                 .context = lua_touserdata(L, 2),
                 .in_event = lua_toboolean(L, 3),
                 .status = (cl_int)luaL_checkinteger(L, 4),
                 .skip = luaL_checkinteger(L, 5) - 1,
                 .times = luaL_checkinteger(L, 6)};
  return fault_add(fault) ? 0 : luaL_error(L, "too many faults at once");
}

static int heal(lua_State *L) {
  size_t first_slot;
  long long count = faults_injected(&first_slot);
  faults_clear();
  lua_pushinteger(L, count);
  lua_pushstring(L, count ? call_names[first_slot] : NULL);
  return 2;
}

static int forbid(lua_State *L) {
  luaL_checkstring(L, 1);
  call_forbid(check_slot(L, 1));
  return 0;
}

static int refuse(lua_State *L) {
  luaL_checkstring(L, 1);
  call_refuse(check_slot(L, 1), (cl_int)luaL_checkinteger(L, 2));
  return 0;
}

static int calls(lua_State *L) {
  lua_newtable(L);
  for (size_t slot = 0; slot < SLOTS; slot++) {
    if (!call_names[slot]) continue;
    lua_pushinteger(L, call_count(slot));
    lua_setfield(L, -2, call_names[slot]);
  }
  return 1;
}

static int reset_calls(lua_State *L) {
  (void)L;
  call_counts_reset();
  return 0;
}

static int live(lua_State *L) {
  lua_newtable(L);
  for (Kind kind = 0; kind < KINDS; kind++) {
    lua_pushinteger(L, objects_live(kind));
    lua_setfield(L, -2, kind_names[kind]);
  }
  return 1;
}

static int bytes(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)objects_bytes());
  return 1;
}

static int unset_user_events(lua_State *L) {
  lua_pushinteger(L, user_events_left_unset());
  return 1;
}

static int set_capacity(lua_State *L) {
  objects_set_capacity((size_t)luaL_optinteger(L, 1, LUA_MAXINTEGER));
  return 0;
}

static int report_leaks_at_exit(lua_State *L) {
  (void)L;
  objects_report_leaks_at_exit();
  return 0;
}

static int override(lua_State *L) {
  size_t size = 0;
  const char *value = luaL_optlstring(L, 2, NULL, &size);
  answer_override((cl_uint)luaL_checkinteger(L, 1), value, size);
  return 0;
}

static int emulate_pipes(lua_State *L) {
  (void)L;
  pipes_are_emulated = true;
  return 0;
}

EXPORT int luaopen_spec_layer(lua_State *L);
int luaopen_spec_layer(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"load_drivers", load_drivers},
      {"add_fault", add_fault},
      {"heal", heal},
      {"forbid", forbid},
      {"refuse", refuse},
      {"calls", calls},
      {"reset_calls", reset_calls},
      {"live", live},
      {"bytes", bytes},
      {"unset_user_events", unset_user_events},
      {"set_capacity", set_capacity},
      {"report_leaks_at_exit", report_leaks_at_exit},
      {"override", override},
      {"emulate_pipes", emulate_pipes},
      {NULL, NULL},
  };
  luaL_newlib(L, functions);
  return 1;
}
