// CLBlast's matrix product for bench/ops.lua, as the Lua module bench.ops_clblast. It runs on clw's own queue and
// buffers.
#define CL_TARGET_OPENCL_VERSION 120
#include <clblast_c.h>
#include <lauxlib.h>
#include <lua.h>

// sgemm(queue_handle, side, a_handle, b_handle, out_handle) multiplies square matrices, and waits.
static int sgemm(lua_State *L) {
  cl_command_queue queue = lua_touserdata(L, 1);
  size_t side = (size_t)luaL_checkinteger(L, 2);
  cl_mem a = lua_touserdata(L, 3), b = lua_touserdata(L, 4), out = lua_touserdata(L, 5);
  int status = CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, side, side, side, 1, a, 0,
                            side, b, 0, side, 0, out, 0, side, &queue, NULL);
  if (status == CL_SUCCESS) status = clFinish(queue);
  if (status != CL_SUCCESS) return luaL_error(L, "CLBlast gave the status %d", status);
  return 0;
}

// CLBlast keeps programs, which must go before their context does.
static int clear_cache(lua_State *L) {
  (void)L;
  CLBlastClearCache();
  return 0;
}

int luaopen_bench_ops_clblast(lua_State *L);

int luaopen_bench_ops_clblast(lua_State *L) {
  static const luaL_Reg functions[] = {{"sgemm", sgemm}, {"clear_cache", clear_cache}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
