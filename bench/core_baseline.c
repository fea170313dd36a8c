// The plain C side of bench/core.lua, as the Lua module bench.core_baseline. It has a context of its own on clw's
// device, and is the fastest C that does each job: no events and no profiling, but where a case says so.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <lauxlib.h>
#include <lua.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static cl_context context;
static cl_command_queue queue, profiling_queue;
static cl_program program;
static cl_kernel kernel;
static cl_mem small[2], large;
static void *host;
static size_t host_size;

static void check(lua_State *L, cl_int status) {
  if (status != CL_SUCCESS) luaL_error(L, "the C baseline got OpenCL status %d", status);
}

static size_t check_size(lua_State *L, int index) { return (size_t)luaL_checkinteger(L, index); }

static cl_mem zeroed_buffer(lua_State *L, size_t size) {
  cl_int status;
  cl_uint zero = 0;
  cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, size, NULL, &status);
  check(L, status);
  check(L, clEnqueueFillBuffer(queue, buffer, &zero, sizeof zero, 0, size, 0, NULL, NULL));
  return buffer;
}

// open(device_handle, source, launch_bytes, transfer_bytes)
static int open_device(lua_State *L) {
  cl_device_id device = lua_touserdata(L, 1);
  const char *source = luaL_checkstring(L, 2);
  cl_int status;
  context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  check(L, status);
  queue = clCreateCommandQueue(context, device, 0, &status);
  check(L, status);
  profiling_queue = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, &status);
  check(L, status);
  program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
  check(L, status);
  check(L, clBuildProgram(program, 1, &device, "-cl-kernel-arg-info", NULL, NULL));
  check(L, clCreateKernelsInProgram(program, 1, &kernel, NULL));
  for (int i = 0; i < 2; i++) small[i] = zeroed_buffer(L, check_size(L, 3));
  host_size = check_size(L, 4);
  large = zeroed_buffer(L, host_size);
  host = aligned_alloc(4096, host_size);
  if (!host) return luaL_error(L, "not enough memory");
  memset(host, 1, host_size);
  check(L, clFinish(queue));
  return 0;
}

static int close_device(lua_State *L) {
  check(L, clFinish(queue));
  free(host);
  clReleaseMemObject(large);
  for (int i = 0; i < 2; i++) clReleaseMemObject(small[i]);
  clReleaseKernel(kernel);
  clReleaseProgram(program);
  clReleaseCommandQueue(queue);
  clReleaseCommandQueue(profiling_queue);
  clReleaseContext(context);
  return 0;
}

static void set_arguments(lua_State *L, size_t turn) {
  float a = (float)(turn % 2);
  check(L, clSetKernelArg(kernel, 0, sizeof a, &a));
  check(L, clSetKernelArg(kernel, 1, sizeof(cl_mem), &small[turn % 2]));
  check(L, clSetKernelArg(kernel, 2, sizeof(cl_mem), &small[1 - turn % 2]));
}

// launch(count, items, group, changing): constant arguments are set once.
static int launch(lua_State *L) {
  size_t count = check_size(L, 1), items = check_size(L, 2), group = check_size(L, 3);
  bool changing = lua_toboolean(L, 4);
  for (size_t i = 0; i < count; i++) {
    if (changing || i == 0) set_arguments(L, i);
    check(L, clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &group, 0, NULL, NULL));
  }
  check(L, clFinish(queue));
  return 0;
}

// launch_with_events(count, items, group): what the driver asks for a profiled event with each launch, as in clw.
static int launch_with_events(lua_State *L) {
  enum { DEPTH = 256 };
  size_t count = check_size(L, 1), items = check_size(L, 2), group = check_size(L, 3), retired = 0;
  cl_event ring[DEPTH];
  set_arguments(L, 0);
  for (size_t made = 1; made <= count; made++) {
    check(L,
          clEnqueueNDRangeKernel(profiling_queue, kernel, 1, NULL, &items, &group, 0, NULL, &ring[(made - 1) % DEPTH]));
    size_t end = made == count ? count : made - retired == DEPTH ? retired + DEPTH / 2 : retired;
    if (end > retired) check(L, clWaitForEvents(1, &ring[(end - 1) % DEPTH]));
    for (; retired < end; retired++) check(L, clReleaseEvent(ring[retired % DEPTH]));
  }
  return 0;
}

// launch_and_read(count, items, group): on a profiling queue, as clw's is, and with the one event that tells of a
// failure.
static int launch_and_read(lua_State *L) {
  size_t count = check_size(L, 1), items = check_size(L, 2), group = check_size(L, 3);
  set_arguments(L, 0);
  for (size_t i = 0; i < count; i++) {
    float first;
    cl_event event;
    check(L, clEnqueueNDRangeKernel(profiling_queue, kernel, 1, NULL, &items, &group, 0, NULL, NULL));
    check(L, clEnqueueReadBuffer(profiling_queue, small[1], CL_TRUE, 0, sizeof first, &first, 0, NULL, &event));
    check(L, clReleaseEvent(event));
  }
  return 0;
}

static int write_large(lua_State *L) {
  check(L, clEnqueueWriteBuffer(queue, large, CL_TRUE, 0, host_size, host, 0, NULL, NULL));
  return 0;
}

static int read_large(lua_State *L) {
  check(L, clEnqueueReadBuffer(queue, large, CL_TRUE, 0, host_size, host, 0, NULL, NULL));
  return 0;
}

// allocate(count, bytes, filled_bytes): each buffer is used, since drivers allocate at first use.
static int allocate(lua_State *L) {
  size_t count = check_size(L, 1), size = check_size(L, 2), filled = check_size(L, 3);
  for (size_t i = 0; i < count; i++) {
    cl_int status;
    float one = 1;
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, size, NULL, &status);
    check(L, status);
    check(L, clEnqueueFillBuffer(queue, buffer, &one, sizeof one, 0, filled, 0, NULL, NULL));
    check(L, clFinish(queue));
    check(L, clReleaseMemObject(buffer));
  }
  return 0;
}

// round_trip(list) copies the list into a new C array of floats, and that into a new list. It checks nothing.
static int round_trip(lua_State *L) {
  lua_Integer count = (lua_Integer)lua_rawlen(L, 1);
  float *values = malloc((size_t)count * sizeof *values);
  if (!values) return luaL_error(L, "not enough memory");
  for (lua_Integer i = 0; i < count; i++) {
    lua_rawgeti(L, 1, i + 1);
    values[i] = (float)lua_tonumber(L, -1);
    lua_pop(L, 1);
  }
  lua_createtable(L, (int)count, 0);
  for (lua_Integer i = 0; i < count; i++) {
    lua_pushnumber(L, values[i]);
    lua_rawseti(L, -2, i + 1);
  }
  free(values);
  return 1;
}

int luaopen_bench_core_baseline(lua_State *L);
int luaopen_bench_core_baseline(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"open", open_device},
      {"close", close_device},
      {"launch", launch},
      {"launch_with_events", launch_with_events},
      {"launch_and_read", launch_and_read},
      {"write", write_large},
      {"read", read_large},
      {"allocate", allocate},
      {"round_trip", round_trip},
      {NULL, NULL},
  };
  luaL_newlib(L, functions);
  return 1;
}
