// What png.c and jpeg.c share. Each has two functions, for internal/files/picture/compressed.lua:
//
//   decode(file, fail, allocate)  calls allocate(header), which gives a table that says where the samples go
//   encode(file, fail, picture)   writes the samples at picture.address
//
// fail(reason, is_unsupported) must raise. Both libraries expect their error handlers to jump away, so a Lua error
// simply passes through them, and a to-be-closed value frees what they hold.
#ifndef CLW_PICTURE_H
#define CLW_PICTURE_H

#include <lauxlib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { STREAM = 1, FAIL, ALLOCATE, PICTURE = ALLOCATE };

static inline FILE *check_stream(lua_State *L) {
  const luaL_Stream *stream = luaL_checkudata(L, STREAM, LUA_FILEHANDLE);
  luaL_argcheck(L, stream->closef, STREAM, "closed");
  return stream->f;
}

static inline _Noreturn void fail(lua_State *L, const char *reason, bool is_unsupported) {
  lua_pushvalue(L, FAIL);
  lua_pushstring(L, reason);
  lua_pushboolean(L, is_unsupported);
  lua_call(L, 2, 0);
  luaL_error(L, "%s", reason);
  abort(); // Not reached.
}

// Zeroed memory that `destroy` gets when the call ends, or else from the collector, and perhaps from both.
static inline void *push_guarded(lua_State *L, size_t size, lua_CFunction destroy) {
  void *memory = memset(lua_newuserdatauv(L, size, 0), 0, size);
  const luaL_Reg methods[] = {{"__close", destroy}, {"__gc", destroy}, {NULL, NULL}};
  lua_newtable(L);
  luaL_setfuncs(L, methods, 0);
  lua_setmetatable(L, -2);
  lua_toclose(L, -1);
  return memory;
}

static inline int do_nothing(lua_State *L) {
  (void)L;
  return 0;
}

// The interpreter hears Ctrl-C through a hook, which any call runs.
static inline void heed_interruption(lua_State *L) {
  lua_pushcfunction(L, do_nothing);
  lua_call(L, 0, 0);
}

static inline void set_integer(lua_State *L, const char *name, lua_Integer value) {
  lua_pushinteger(L, value);
  lua_setfield(L, -2, name);
}

static inline lua_Integer get_integer(lua_State *L, int table, const char *name) {
  lua_getfield(L, table, name);
  lua_Integer value = luaL_checkinteger(L, -1);
  lua_pop(L, 1);
  return value;
}

// The memory that the fields `address` and `size` of a table give, which must have `size` bytes.
static inline unsigned char *get_samples(lua_State *L, int table, size_t size) {
  if ((size_t)get_integer(L, table, "size") != size) luaL_error(L, "the picture's memory has the wrong size");
  return (unsigned char *)(uintptr_t)get_integer(L, table, "address");
}

// Replaces the header on top of the stack with what `allocate` makes of it.
static inline unsigned char *allocate(lua_State *L, size_t size) {
  lua_pushvalue(L, ALLOCATE);
  lua_insert(L, -2);
  lua_call(L, 1, 1);
  return get_samples(L, -1, size);
}

#endif
