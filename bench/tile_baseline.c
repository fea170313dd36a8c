/* What clw.tile is measured against: plain OpenCL calls that stream host memory through a kernel of one argument. */
#define _POSIX_C_SOURCE 200809L
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <lauxlib.h>
#include <lua.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

enum { MAX_DEPTH = 8, MAX_THREADS = 16 };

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

/* in_place(...): the kernel works on the array itself, and a map makes its results the host's. */
static int in_place(lua_State *L) {
  Job job = job_from(L);
  size_t items = job.bytes / sizeof(cl_uint);
  cl_command_queue queue = new_queue(&job);
  cl_int status;
  double start = now();
  cl_mem buffer = clCreateBuffer(job.context, CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, job.bytes, job.data, &status);
  check(&job, status);
  check(&job, clSetKernelArg(job.kernel, 0, sizeof(cl_mem), (const void *)&buffer));
  check(&job, clEnqueueNDRangeKernel(queue, job.kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
  void *map = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 0, job.bytes, 0, NULL, NULL, &status);
  check(&job, status);
  check(&job, clEnqueueUnmapMemObject(queue, buffer, map, 0, NULL, NULL));
  check(&job, clFinish(queue));
  lua_pushnumber(L, now() - start);
  clReleaseMemObject(buffer);
  clReleaseCommandQueue(queue);
  return 1;
}

/* One thread of `staged`. It takes the tiles at `first`, `first + stride` and so on. */
typedef struct {
  const Job *job;
  size_t first, stride, tile;
  pthread_mutex_t *kernel_lock;
  cl_command_queue queue;
  cl_mem buffer, pinned;
  void *stage;
  cl_int status;
} Worker;

static cl_int stage_tile(const Worker *worker, char *data, size_t bytes) {
  size_t items = bytes / sizeof(cl_uint);
  memcpy(worker->stage, data, bytes);
  cl_int status = clEnqueueWriteBuffer(worker->queue, worker->buffer, CL_FALSE, 0, bytes, worker->stage, 0, NULL, NULL);
  pthread_mutex_lock(worker->kernel_lock);
  if (!status) status = clSetKernelArg(worker->job->kernel, 0, sizeof(cl_mem), (const void *)&worker->buffer);
  if (!status)
    status = clEnqueueNDRangeKernel(worker->queue, worker->job->kernel, 1, NULL, &items, NULL, 0, NULL, NULL);
  pthread_mutex_unlock(worker->kernel_lock);
  if (!status)
    status = clEnqueueReadBuffer(worker->queue, worker->buffer, CL_TRUE, 0, bytes, worker->stage, 0, NULL, NULL);
  memcpy(data, worker->stage, bytes);
  return status;
}

static void *work(void *data) {
  Worker *worker = data;
  const Job *job = worker->job;
  for (size_t offset = worker->first; offset < job->bytes && !worker->status; offset += worker->stride) {
    size_t left = job->bytes - offset;
    worker->status = stage_tile(worker, job->data + offset, left < worker->tile ? left : worker->tile);
  }
  return NULL;
}

/* staged(..., tile, threads): each thread takes its tiles through pinned memory of its own, whose making is not timed.
 */
static int staged(lua_State *L) {
  Job job = job_from(L);
  size_t tile = luaL_checkinteger(L, 6);
  size_t count = luaL_checkinteger(L, 7);
  if (count < 1 || count > MAX_THREADS) return luaL_argerror(L, 7, "thread count out of range");
  pthread_mutex_t kernel_lock = PTHREAD_MUTEX_INITIALIZER;
  Worker workers[MAX_THREADS];
  pthread_t threads[MAX_THREADS];
  for (size_t i = 0; i < count; i++) {
    Worker *worker = &workers[i];
    *worker =
        (Worker){&job, i * tile, count * tile, tile, &kernel_lock, new_queue(&job), new_buffer(&job, tile), 0, 0, 0};
    worker->pinned = clCreateBuffer(job.context, CL_MEM_ALLOC_HOST_PTR, tile, NULL, &worker->status);
    check(&job, worker->status);
    worker->stage = clEnqueueMapBuffer(worker->queue, worker->pinned, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, tile, 0,
                                       NULL, NULL, &worker->status);
    check(&job, worker->status);
    memset(worker->stage, 0, tile);
    check(&job, clEnqueueWriteBuffer(worker->queue, worker->buffer, CL_TRUE, 0, tile, worker->stage, 0, NULL, NULL));
  }
  double start = now();
  size_t started = 0;
  while (started < count && pthread_create(&threads[started], NULL, work, &workers[started]) == 0) started++;
  for (size_t i = 0; i < started; i++) pthread_join(threads[i], NULL);
  lua_pushnumber(L, now() - start);
  if (started < count) return luaL_error(L, "the C baseline cannot start its threads");
  for (size_t i = 0; i < count; i++) {
    check(&job, workers[i].status);
    check(&job, clEnqueueUnmapMemObject(workers[i].queue, workers[i].pinned, workers[i].stage, 0, NULL, NULL));
    check(&job, clFinish(workers[i].queue));
    clReleaseMemObject(workers[i].pinned);
    clReleaseMemObject(workers[i].buffer);
    clReleaseCommandQueue(workers[i].queue);
  }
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
  static const luaL_Reg functions[] = {
      {"pipeline", pipeline}, {"in_place", in_place}, {"staged", staged}, {"transfer", transfer}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
