/* What clw.tile is measured against: plain OpenCL calls that stream host memory through a kernel of one argument. */
#define _POSIX_C_SOURCE 200809L
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <lauxlib.h>
#include <lua.h>
#include <stdint.h>
#include <time.h>

enum { MAX_DEPTH = 8 };

/* Every function takes these first: context, device, kernel, address, bytes. */
typedef struct {
  lua_State *L;
  cl_context context;
  cl_device_id device;
  cl_kernel kernel;
  char *data;
  size_t bytes;
} Job;

static Job job_from(lua_State *L) {
  char *data = (char *)(uintptr_t)luaL_checkinteger(L, 4); /* NOLINT(performance-no-int-to-ptr) */
  return (Job){L, lua_touserdata(L, 1), lua_touserdata(L, 2), lua_touserdata(L, 3), data, luaL_checkinteger(L, 5)};
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void check(const Job *job, cl_int status) {
  if (status != CL_SUCCESS) luaL_error(job->L, "OpenCL status %d in the C baseline", status);
}

static cl_command_queue new_queue(const Job *job) {
  cl_int status;
  cl_command_queue queue = clCreateCommandQueue(job->context, job->device, 0, &status);
  check(job, status);
  return queue;
}

static cl_mem new_buffer(const Job *job, size_t bytes) {
  cl_int status;
  cl_mem buffer = clCreateBuffer(job->context, CL_MEM_READ_WRITE, bytes, NULL, &status);
  check(job, status);
  return buffer;
}

/* Enqueues the upload, kernel and download of the tile that starts at `offset`. */
static void round_trip(const Job *job, cl_command_queue queue, cl_mem buffer, size_t offset, size_t tile) {
  size_t bytes = job->bytes - offset < tile ? job->bytes - offset : tile;
  size_t items = bytes / sizeof(cl_uint);
  check(job, clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, bytes, job->data + offset, 0, NULL, NULL));
  check(job, clSetKernelArg(job->kernel, 0, sizeof(cl_mem), (const void *)&buffer));
  check(job, clEnqueueNDRangeKernel(queue, job->kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
  check(job, clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, bytes, job->data + offset, 0, NULL, NULL));
  check(job, clFlush(queue));
}

/* pipeline(..., tile, depth): tiles go round `depth` queues, each with a buffer. Setting those up is not timed. */
static int pipeline(lua_State *L) {
  Job job = job_from(L);
  size_t tile = luaL_checkinteger(L, 6);
  size_t depth = luaL_checkinteger(L, 7);
  if (depth < 1 || depth > MAX_DEPTH) return luaL_argerror(L, 7, "depth out of range");
  cl_command_queue queues[MAX_DEPTH];
  cl_mem buffers[MAX_DEPTH];
  for (size_t i = 0; i < depth; i++) {
    queues[i] = new_queue(&job);
    buffers[i] = new_buffer(&job, tile);
    check(&job, clEnqueueWriteBuffer(queues[i], buffers[i], CL_TRUE, 0, sizeof(cl_uint), job.data, 0, NULL, NULL));
  }
  double start = now();
  for (size_t i = 0; i * tile < job.bytes; i++) round_trip(&job, queues[i % depth], buffers[i % depth], i * tile, tile);
  for (size_t i = 0; i < depth; i++) check(&job, clFinish(queues[i]));
  lua_pushnumber(L, now() - start);
  for (size_t i = 0; i < depth; i++) {
    clReleaseMemObject(buffers[i]);
    clReleaseCommandQueue(queues[i]);
  }
  return 1;
}

/* loop(..., tile): allocate, copy, run, read, finish and release for each tile. One tile is the untiled run. */
static int loop(lua_State *L) {
  Job job = job_from(L);
  size_t tile = luaL_checkinteger(L, 6);
  cl_command_queue queue = new_queue(&job);
  double start = now();
  for (size_t offset = 0; offset < job.bytes; offset += tile) {
    cl_mem buffer = new_buffer(&job, tile);
    round_trip(&job, queue, buffer, offset, tile);
    check(&job, clFinish(queue));
    clReleaseMemObject(buffer);
  }
  lua_pushnumber(L, now() - start);
  clReleaseCommandQueue(queue);
  return 1;
}

/* transfer(..., buffer, is_write): one blocking call of the driver. */
static int transfer(lua_State *L) {
  Job job = job_from(L);
  cl_mem buffer = lua_touserdata(L, 6);
  cl_command_queue queue = new_queue(&job);
  double start = now();
  check(&job, lua_toboolean(L, 7) ? clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, job.bytes, job.data, 0, NULL, NULL)
                                  : clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, job.bytes, job.data, 0, NULL, NULL));
  check(&job, clFinish(queue));
  lua_pushnumber(L, now() - start);
  clReleaseCommandQueue(queue);
  return 1;
}

int luaopen_bench_tile_baseline(lua_State *L);
int luaopen_bench_tile_baseline(lua_State *L) {
  static const luaL_Reg functions[] = {{"pipeline", pipeline}, {"loop", loop}, {"transfer", transfer}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
