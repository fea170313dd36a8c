#include <string.h>

#include "memory/copy.h"
#include "runtime/wait.h"

enum { FASTEST_PATTERN = 4 };

// Some drivers count a fill's patterns in an int.
#define LARGEST_PIECE CLW_GIB

typedef struct fill {
  clw_fill_plan plan;
  const clw_fill_route *route; // NULL on the host.
} fill;

static cl_int submit_on_host(const void *arguments, const clw_submission *to) {
  (void)to;
  const clw_fill_plan *job = &((const fill *)arguments)->plan;
  unsigned char *bytes = job->block->host + job->offset;
  memcpy(bytes, job->pattern, job->pattern_size);
  // Doubling up to a size that stays in the cache.
  for (size_t done = job->pattern_size, step = 0; done < job->size; done += step) {
    step = clw_min(clw_min(done, 16 * CLW_KIB), job->size - done);
    memcpy(bytes + done, bytes, step);
  }
  return CL_SUCCESS;
}

static cl_int submit_piece(const void *arguments, size_t number, const clw_submission *to) {
  const fill *job = arguments;
  clw_fill_plan piece = job->plan;
  piece.offset += number * LARGEST_PIECE;
  piece.size = clw_min(LARGEST_PIECE, piece.size - number * LARGEST_PIECE);
  return job->route->submit(&piece, to);
}

static cl_int submit_on_device(const void *arguments, const clw_submission *to) {
  const fill *job = arguments;
  return clw_submit_chain(job, (job->plan.size + LARGEST_PIECE - 1) / LARGEST_PIECE, submit_piece, to);
}

cl_int clw_submit_byte_fill(const clw_block *block, unsigned char byte, const clw_submission *to) {
  clw_fill_plan plan = {
      block, 0, block->size, block->size % FASTEST_PATTERN ? 1 : FASTEST_PATTERN, {byte, byte, byte, byte}};
  return submit_on_device(&(fill){plan, block->type->fill_route(block)}, to);
}

static bool repeats_every(const unsigned char *pattern, size_t size, size_t period) {
  return size % period == 0 && memcmp(pattern, pattern + period, size - period) == 0;
}

// The smallest power of two that the pattern repeats at, widened to what drivers fill fastest; 0 if there is none.
static size_t find_period(const clw_fill_plan *job, const unsigned char *pattern, size_t pattern_size) {
  uintptr_t start = (uintptr_t)job->block->host + job->offset;
  for (size_t period = 1; period <= CLW_LARGEST_PATTERN && start % period == 0; period *= 2) {
    if (!repeats_every(pattern, pattern_size, period)) continue;
    return period < FASTEST_PATTERN && (start | job->size) % FASTEST_PATTERN == 0 ? FASTEST_PATTERN : period;
  }
  return 0;
}

// For patterns that no driver takes: one element, and then copies of all that is filled so far.
static clw_command *fill_by_doubling(lua_State *L, const clw_fill_plan *job, clw_block *block,
                                     const unsigned char *pattern, size_t pattern_size, clw_order order) {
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

static clw_command *fill_at_once(lua_State *L, const clw_fill_plan *job, clw_block *block, clw_order order) {
  const clw_fill_route *route = block->type->fill_route ? block->type->fill_route(block) : NULL;
  bool on_host = !route;
  clw_access access =
      clw_block_access(block, job->offset, job->size, CLW_WRITES | CLW_OVERWRITES | (on_host ? CLW_ON_HOST : 0));
  clw_request request = {.call = on_host ? "a fill on the host" : route->call,
                         .name = "fill",
                         .on_host = on_host,
                         .label = block->allocation.label,
                         .bytes = job->size,
                         .order = order,
                         .submit = on_host ? submit_on_host : submit_on_device,
                         .arguments = &(fill){*job, route},
                         .arguments_size = sizeof(fill),
                         .accesses = &access,
                         .access_count = 1};
  return clw_enqueue(L, &request);
}

void clw_fill(lua_State *L, clw_block *block, size_t offset, size_t size, const unsigned char *pattern,
              size_t pattern_size, clw_order order) {
  if (size == 0) return;
  clw_fill_plan job = {.block = block, .offset = offset, .size = size};
  job.pattern_size = find_period(&job, pattern, pattern_size);
  for (size_t i = 0; i < job.pattern_size; i++) job.pattern[i] = pattern[i % pattern_size];
  clw_command *last = job.pattern_size ? fill_at_once(L, &job, block, order)
                                       : fill_by_doubling(L, &job, block, pattern, pattern_size, order);
  if (!order.queue) clw_await(L, last);
}
