#include "base/state.h"

#include <string.h>

#include "base/counted.h"
#include "base/error.h"

static const char state_key = 0;

clw_state *clw_state_open(lua_State *L, lua_CFunction close) {
  clw_state *state = lua_newuserdatauv(L, sizeof *state, 0);
  memset(state, 0, sizeof *state);
  state->allocator = lua_getallocf(L, &state->allocator_data);
  state->call = "clw";
  clw_list_init(&state->roots);
  clw_list_init(&state->spent_claims);
  lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
  state->main_thread = lua_tothread(L, -1);
  lua_pop(L, 1);

  lua_createtable(L, 0, 1);
  lua_pushcfunction(L, close);
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &state_key);
  return state;
}

clw_state *clw_state_of(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &state_key);
  clw_state *state = lua_touserdata(L, -1);
  lua_pop(L, 1);
  return state;
}

void *clw_try_alloc(clw_state *state, size_t size) {
  return state->allocator(state->allocator_data, NULL, 0, clw_max(size, 1));
}

void *clw_alloc(lua_State *L, size_t size) {
  void *memory = clw_try_alloc(clw_state_of(L), size);
  if (!memory) clw_raise_no_host_memory(L, size);
  return memory;
}

void clw_free(clw_state *state, void *memory, size_t size) {
  if (memory) state->allocator(state->allocator_data, memory, clw_max(size, 1), 0);
}

char *clw_copy_string(lua_State *L, const char *text) {
  if (!text) return NULL;
  size_t size = strlen(text) + 1;
  return memcpy(clw_alloc(L, size), text, size);
}

void clw_free_string(clw_state *state, char *text) {
  if (text) clw_free(state, text, strlen(text) + 1);
}

bool clw_stack_reserve(clw_state *state, clw_stack *stack) {
  if (stack->count < stack->capacity) return true;
  size_t capacity = clw_max(32, 2 * stack->capacity);
  void **items = state->allocator(state->allocator_data, stack->items, stack->capacity * sizeof(void *),
                                  capacity * sizeof(void *));
  if (!items) return false;
  stack->items = items;
  stack->capacity = capacity;
  return true;
}

void clw_stack_free(clw_state *state, clw_stack *stack) {
  clw_free(state, stack->items, stack->capacity * sizeof(void *));
  *stack = (clw_stack){0};
}

int clw_protected_call(lua_State *L, clw_state *state, lua_CFunction function, const char *name) {
  if (state->closed) {
    clw_fail(L, CLW_RELEASED, "require clw before making the object whose finalizer uses it",
             "clw has shut down, because the Lua state is closing");
  }
  size_t mark = state->borrowed.count;
  const char *outer_call = state->call;
  state->call = name;
  lua_pushcfunction(L, function);
  lua_insert(L, 1);
  int status = lua_pcall(L, lua_gettop(L) - 1, LUA_MULTRET, 0);
  clw_end_borrows(state, mark);
  state->call = outer_call;
  if (status == LUA_OK) return lua_gettop(L);
  if (status == LUA_ERRMEM) clw_raise_no_host_memory(L, 0);
  return lua_error(L);
}

static int call_protected(lua_State *L) {
  const luaL_Reg *entry = lua_touserdata(L, lua_upvalueindex(2));
  return clw_protected_call(L, lua_touserdata(L, lua_upvalueindex(1)), entry->func, entry->name);
}

void clw_set_functions(lua_State *L, const luaL_Reg *functions) {
  for (; functions && functions->name; functions++) {
    lua_pushlightuserdata(L, clw_state_of(L));
    lua_pushlightuserdata(L, (void *)(uintptr_t)functions);
    lua_pushcclosure(L, call_protected, 2);
    lua_setfield(L, -2, functions->name);
  }
}

void clw_push_registry_table(lua_State *L, const void *key, const char *mode) {
  clw_need_stack(L, 4);
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, key) == LUA_TTABLE) return;
  lua_pop(L, 1);
  lua_newtable(L);
  if (mode) {
    lua_createtable(L, 0, 1);
    lua_pushstring(L, mode);
    lua_setfield(L, -2, "__mode");
    lua_setmetatable(L, -2);
  }
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, key);
}
