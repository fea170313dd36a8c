// A C program that embeds Lua and shares its OpenCL context and a buffer with a script. It opens, uses and closes Lua
// states one after another, and then on two threads at once.
//   cc host.c -o host -pthread $(pkg-config --cflags --libs lua5.4) -lOpenCL && ./host script.lua
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { SAMPLES = 256, STATES_IN_TURN = 3, THREADS = 2 };

typedef struct {
  const char *script;
  cl_device_id device;
  cl_context context;
} Host;

static _Noreturn void fail(const char *message) {
  fprintf(stderr, "host: %s\n", message);
  exit(EXIT_FAILURE);
}

static void check(cl_int status, const char *call) {
  if (status == CL_SUCCESS) return;
  fprintf(stderr, "host: %s returned %d\n", call, status);
  exit(EXIT_FAILURE);
}

static void read_floats(cl_command_queue queue, cl_mem buffer, float values[SAMPLES]) {
  check(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, SAMPLES * sizeof(float), values, 0, NULL, NULL),
        "clEnqueueReadBuffer");
}

// Runs the script in a Lua state of its own, and reads the buffer that the script returns.
static void run_script(const Host *host, cl_command_queue queue, cl_mem samples, int gain, float squares[SAMPLES]) {
  lua_State *L = luaL_newstate();
  if (!L) fail("no memory for a Lua state");
  luaL_openlibs(L);
  if (luaL_loadfile(L, host->script) != LUA_OK) fail(lua_tostring(L, -1));
  lua_pushlightuserdata(L, host->context);
  lua_pushlightuserdata(L, samples);
  lua_pushinteger(L, gain);
  // clw's errors are tables, for which lua_tostring gives NULL.
  if (lua_pcall(L, 3, 2, 0) != LUA_OK) fail(luaL_tolstring(L, -1, NULL));
  read_floats(queue, lua_touserdata(L, -1), squares);
  // This releases all that the script made, and clw's references to the host's context and buffer.
  lua_close(L);
}

static void amplify_samples(const Host *host, cl_command_queue queue, int gain) {
  float samples[SAMPLES], squares[SAMPLES];
  for (int i = 0; i < SAMPLES; i++) samples[i] = (float)i;
  cl_int status;
  cl_mem buffer =
      clCreateBuffer(host->context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, sizeof samples, samples, &status);
  check(status, "clCreateBuffer");

  run_script(host, queue, buffer, gain, squares);

  read_floats(queue, buffer, samples);
  for (int i = 0; i < SAMPLES; i++) {
    if (samples[i] != (float)(gain * i) || squares[i] != samples[i] * samples[i]) fail("a wrong result");
  }
  check(clReleaseMemObject(buffer), "clReleaseMemObject");
  printf("gain %d: the last sample is %g, and its square %g\n", gain, samples[SAMPLES - 1], squares[SAMPLES - 1]);
}

static void *run_states_in_turn(void *argument) {
  const Host *host = argument;
  cl_int status;
  cl_command_queue queue = clCreateCommandQueue(host->context, host->device, 0, &status);
  check(status, "clCreateCommandQueue");
  for (int gain = 1; gain <= STATES_IN_TURN; gain++) amplify_samples(host, queue, gain);
  check(clReleaseCommandQueue(queue), "clReleaseCommandQueue");
  return NULL;
}

int main(int argc, char **argv) {
  if (argc != 2) fail("usage: host script.lua");
  Host host = {.script = argv[1]};
  cl_platform_id platform;
  cl_int status;
  check(clGetPlatformIDs(1, &platform, NULL), "clGetPlatformIDs");
  check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &host.device, NULL), "clGetDeviceIDs");
  host.context = clCreateContext(NULL, 1, &host.device, NULL, NULL, &status);
  check(status, "clCreateContext");

  puts("One state after another");
  run_states_in_turn(&host);

  puts("On two threads at once");
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++) {
    if (pthread_create(&threads[i], NULL, run_states_in_turn, &host) != 0) fail("cannot start a thread");
  }
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);

  check(clReleaseContext(host.context), "clReleaseContext");
  return EXIT_SUCCESS;
}
