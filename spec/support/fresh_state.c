// The Lua module spec.support.fresh_state: runs a script in a Lua state of its own, whose allocator counts every byte
// and can be made to refuse.
#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>
#include <stdlib.h>

typedef struct {
  lua_Integer skip, times, refused, bytes;
} Heap;

static void *allocate(void *data, void *block, size_t old_size, size_t new_size) {
  Heap *heap = data;
  size_t held = block ? old_size : 0;
  if (new_size > held && heap->times > 0 && heap->skip-- <= 0) {
    heap->times--;
    heap->refused++;
    return NULL;
  }
  void *resized = NULL;
  if (new_size) resized = realloc(block, new_size);
  else free(block);
  if (resized || !new_size) heap->bytes += (lua_Integer)new_size - (lua_Integer)held;
  return resized;
}

// refusing(nth, times, f) is pcall(f) with `times` allocations refused, from the nth on. It returns how many were
// refused, and then pcall's status and first result.
static int refusing(lua_State *L) {
  void *data;
  lua_getallocf(L, &data);
  Heap *heap = data;
  lua_settop(L, 3);
  heap->skip = luaL_checkinteger(L, 1) - 1;
  heap->times = luaL_checkinteger(L, 2);
  heap->refused = 0;
  int status = lua_pcall(L, 0, 1, 0);
  heap->times = 0;
  lua_pushinteger(L, heap->refused);
  lua_pushboolean(L, status == LUA_OK);
  lua_rotate(L, -3, 2);
  return 3;
}

// run(source) gives the script `refusing` as its argument, closes the state, and raises what the script raised.
// Otherwise it returns the script's result, which must be an integer, and the bytes that were never freed.
static int run(lua_State *L) {
  const char *source = luaL_checkstring(L, 1);
  Heap heap = {0};
#if LUA_VERSION_NUM >= 505
  lua_State *fresh = lua_newstate(allocate, &heap, 0);
#else
  lua_State *fresh = lua_newstate(allocate, &heap);
#endif
  if (!fresh) return luaL_error(L, "not enough memory");
  luaL_openlibs(fresh);
  int status = luaL_loadstring(fresh, source);
  if (status == LUA_OK) {
    lua_pushcfunction(fresh, refusing);
    status = lua_pcall(fresh, 1, 1, 0);
  }
  if (status == LUA_OK) lua_pushinteger(L, lua_tointeger(fresh, -1));
  else lua_pushstring(L, luaL_tolstring(fresh, -1, NULL));
  lua_close(fresh);
  if (status != LUA_OK) return lua_error(L);
  lua_pushinteger(L, heap.bytes);
  return 2;
}

int luaopen_spec_support_fresh_state(lua_State *L);
int luaopen_spec_support_fresh_state(lua_State *L) {
  lua_pushcfunction(L, run);
  return 1;
}
