#include <string.h>

#include "memory/copy.h"
#include "runtime/wait.h"
#include "svm/svm.h"

enum { LARGEST_PATTERN = 128, FASTEST_PATTERN = 4 };

// NVIDIA's driver counts a fill's patterns from the start of the buffer in an int, and hangs or faults beyond that.
#define LARGEST_PIECE CLW_GIB
#define FURTHEST_PATTERN (LARGEST_PIECE + LARGEST_PIECE / 2)

typedef struct fill {
  const clw_block *block;
  size_t offset, size, pattern_size;
  unsigned char pattern[LARGEST_PATTERN];
} fill;

static cl_int submit_on_host(const void *arguments, const clw_submission *to) {
  (void)to;
  const fill *job = arguments;
  unsigned char *bytes = job->block->host + job->offset;
  memcpy(bytes, job->pattern, job->pattern_size);
  // Doubling up to a size that stays in the cache.
  for (size_t done = job->pattern_size, step = 0; done < job->size; done += step) {
    step = clw_min(clw_min(done, 16 * CLW_KIB), job->size - done);
    memcpy(bytes + done, bytes, step);
  }
  return CL_SUCCESS;
}

static cl_int fill_memory(const fill *job, cl_mem memory, size_t offset, size_t size, const clw_submission *to) {
  return clEnqueueFillBuffer(to->queue, memory, job->pattern, job->pattern_size, offset, size, CLW_EVENTS(to));
}

// The sub-buffer is released at once, which is the one order that window.c's driver fault does not mind.
static cl_int fill_far(const fill *job, size_t offset, size_t size, const clw_submission *to) {
  size_t lead = offset % CLW_MIB;
  cl_int status = CL_SUCCESS;
  cl_mem near = clCreateSubBuffer(job->block->memory, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                  &(cl_buffer_region){offset - lead, lead + size}, &status);
  if (status != CL_SUCCESS) return status;
  status = fill_memory(job, near, lead, size, to);
  clReleaseMemObject(near);
  return status;
}

static cl_int submit_piece(const void *arguments, size_t number, const clw_submission *to) {
  const fill *job = arguments;
  const clw_block *block = job->block;
  size_t offset = job->offset + number * LARGEST_PIECE;
  size_t size = clw_min(LARGEST_PIECE, job->size - number * LARGEST_PIECE);
  if (block->is_svm) {
    return clEnqueueSVMMemFill(to->queue, block->host + offset, job->pattern, job->pattern_size, size, CLW_EVENTS(to));
  }
  offset += block->guard;
  bool is_far = (offset + size) / job->pattern_size > FURTHEST_PATTERN && !clw_is_cpu(block->context->device);
  return is_far ? fill_far(job, offset, size, to) : fill_memory(job, block->memory, offset, size, to);
}

static cl_int submit_on_device(const void *arguments, const clw_submission *to) {
  const fill *job = arguments;
  return clw_submit_chain(job, (job->size + LARGEST_PIECE - 1) / LARGEST_PIECE, submit_piece, to);
}

cl_int clw_submit_byte_fill(const clw_block *block, unsigned char byte, const clw_submission *to) {
  fill job = {block, 0, block->size, block->size % FASTEST_PATTERN ? 1 : FASTEST_PATTERN, {byte, byte, byte, byte}};
  return submit_on_device(&job, to);
}

static bool repeats_every(const unsigned char *pattern, size_t size, size_t period) {
  return size % period == 0 && memcmp(pattern, pattern + period, size - period) == 0;
}

// The smallest power of two that the pattern repeats at, widened to what drivers fill fastest; 0 if there is none.
static size_t find_period(const fill *job, const unsigned char *pattern, size_t pattern_size) {
  uintptr_t start = (uintptr_t)job->block->host + job->offset;
  for (size_t period = 1; period <= LARGEST_PATTERN && start % period == 0; period *= 2) {
    if (!repeats_every(pattern, pattern_size, period)) continue;
    return period < FASTEST_PATTERN && (start | job->size) % FASTEST_PATTERN == 0 ? FASTEST_PATTERN : period;
  }
  return 0;
}

// For patterns that no driver takes: one element, and then copies of all that is filled so far.
static clw_command *fill_by_doubling(lua_State *L, const fill *job, clw_block *block, const unsigned char *pattern,
                                     size_t pattern_size, clw_order order) {
  clw_block *first = clw_array_new(L, pattern_size, NULL);
  memcpy(first->host, pattern, pattern_size);
  order.unordered = false;
  clw_command *last = clw_enqueue_copy(L, clw_linear_copy(block, job->offset, first, 0, pattern_size), order);
  for (size_t done = pattern_size; done < job->size; done *= 2) {
    size_t size = clw_min(done, job->size - done);
    last = clw_enqueue_copy(L, clw_linear_copy(block, job->offset + done, block, job->offset, size), order);
  }
  return last;
}

static clw_command *fill_at_once(lua_State *L, const fill *job, clw_block *block, clw_order order) {
  bool on_host = block->host && (!block->is_svm || clw_svm_is_with_host(block));
  clw_access access =
      clw_block_access(block, job->offset, job->size, CLW_WRITES | CLW_OVERWRITES | (on_host ? CLW_ON_HOST : 0));
  clw_request request = {.call = on_host         ? "a fill on the host"
                                 : block->is_svm ? "clEnqueueSVMMemFill"
                                                 : "clEnqueueFillBuffer",
                         .name = "fill",
                         .on_host = on_host,
                         .label = block->allocation.label,
                         .bytes = job->size,
                         .order = order,
                         .submit = on_host ? submit_on_host : submit_on_device,
                         .arguments = job,
                         .arguments_size = sizeof *job,
                         .accesses = &access,
                         .access_count = 1};
  return clw_enqueue(L, &request);
}

void clw_fill(lua_State *L, clw_block *block, size_t offset, size_t size, const unsigned char *pattern,
              size_t pattern_size, clw_order order) {
  if (size == 0) return;
  fill job = {.block = block, .offset = offset, .size = size};
  job.pattern_size = find_period(&job, pattern, pattern_size);
  for (size_t i = 0; i < job.pattern_size; i++) job.pattern[i] = pattern[i % pattern_size];
  clw_command *last = job.pattern_size ? fill_at_once(L, &job, block, order)
                                       : fill_by_doubling(L, &job, block, pattern, pattern_size, order);
  if (!order.queue) clw_await(L, last);
}
