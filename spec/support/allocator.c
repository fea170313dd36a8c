// The Lua module spec.support.allocator. Loading it puts an allocator that can be made to fail in front of Lua's own,
// so load it before clw.
#include <lauxlib.h>
#include <lua.h>

// One state in each process uses this, and it must outlast that state.
static struct {
  lua_Alloc allocate;
  void *data;
  lua_Integer skip, times, refused, bytes;
} heap;

static void *allocate(void *data, void *block, size_t old_size, size_t new_size) {
  (void)data;
  size_t held = block ? old_size : 0;
  if (new_size > held && heap.times > 0 && heap.skip-- <= 0) {
    heap.times--;
    heap.refused++;
    return NULL;
  }
  void *resized = heap.allocate(heap.data, block, old_size, new_size);
  if (resized || new_size == 0) heap.bytes += (lua_Integer)new_size - (lua_Integer)held;
  return resized;
}

// call(nth, times, f, ...) is pcall(f, ...) with `times` allocations refused, from the nth on. It returns how many were
// refused, and then pcall's status and first result.
static int call(lua_State *L) {
  heap.skip = luaL_checkinteger(L, 1) - 1;
  heap.times = luaL_checkinteger(L, 2);
  heap.refused = 0;
  int status = lua_pcall(L, lua_gettop(L) - 3, 1, 0);
  heap.times = 0;
  lua_pushinteger(L, heap.refused);
  lua_pushboolean(L, status == LUA_OK);
  lua_rotate(L, -3, 2);
  return 3;
}

static lua_Integer lua_heap_bytes(lua_State *L) {
  return (lua_Integer)lua_gc(L, LUA_GCCOUNT) * 1024 + lua_gc(L, LUA_GCCOUNTB);
}

// The bytes that C code has taken from the allocator directly, which the collector knows nothing of.
static int foreign_bytes(lua_State *L) {
  lua_pushinteger(L, heap.bytes - lua_heap_bytes(L));
  return 1;
}

int luaopen_spec_support_allocator(lua_State *L);
int luaopen_spec_support_allocator(lua_State *L) {
  static const luaL_Reg functions[] = {{"call", call}, {"foreign_bytes", foreign_bytes}, {NULL, NULL}};
  if (heap.allocate) return luaL_error(L, "the allocator is already installed in this process");
  heap.allocate = lua_getallocf(L, &heap.data);
  heap.bytes = lua_heap_bytes(L);
  lua_setallocf(L, allocate, NULL);
  luaL_newlib(L, functions);
  return 1;
}
