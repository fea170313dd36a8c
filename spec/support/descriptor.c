// The Lua module spec.support.descriptor: what an event loop, and the C code around one, do with a descriptor.
#define _POSIX_C_SOURCE 200809L // NOLINT: the C library's own switch
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <fcntl.h>
#include <lauxlib.h>
#include <poll.h>

// readable(descriptor, [seconds]) waits that long at most.
static int readable(lua_State *L) {
  struct pollfd request = {.fd = (int)luaL_checkinteger(L, 1), .events = POLLIN};
  int count = poll(&request, 1, (int)(luaL_optnumber(L, 2, 0) * 1000));
  lua_pushboolean(L, count == 1 && request.revents == POLLIN);
  return 1;
}

// "closed", "inherited" or "close-on-exec".
static int state(lua_State *L) {
  int flags = fcntl((int)luaL_checkinteger(L, 1), F_GETFD);
  lua_pushstring(L, flags < 0 ? "closed" : flags & FD_CLOEXEC ? "close-on-exec" : "inherited");
  return 1;
}

// complete(handle) sets a user event without clw's knowing.
static int complete(lua_State *L) {
  lua_pushinteger(L, clSetUserEventStatus(lua_touserdata(L, 1), CL_COMPLETE));
  return 1;
}

// hold_up(queue, event) makes the queue wait for the event, without clw's knowing.
static int hold_up(lua_State *L) {
  cl_event event = lua_touserdata(L, 2);
  lua_pushinteger(L, clEnqueueBarrierWithWaitList(lua_touserdata(L, 1), 1, &event, NULL));
  return 1;
}

int luaopen_spec_support_descriptor(lua_State *L);
int luaopen_spec_support_descriptor(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"readable", readable}, {"state", state}, {"complete", complete}, {"hold_up", hold_up}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
