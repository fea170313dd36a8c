// Blocking copies. A driver moves ordinary memory at a fraction of the bus's speed, so large transfers go in pieces
// through pinned memory: threads copy one piece while the bus carries another.
#include "base/copy_threads.h"
#include "memory/copy.h"
#include "memory/mapped_file.h"
#include "runtime/wait.h"

#define PIECE (8 * CLW_MIB)
#define STAGED_FROM PIECE
#define SMALLEST_SLOT (4 * CLW_KIB)
#define LARGEST_SMALL_READ CLW_MIB
enum { SLOTS = 4 };

typedef struct staging {
  clw_block *device, *host, *slots[SLOTS];
  size_t device_offset, host_offset, size, piece_count;
  clw_order order;
} staging;

static size_t piece_size(const staging *job, size_t piece) { return clw_min(PIECE, job->size - piece * PIECE); }

static clw_block *slot_of(lua_State *L, staging *job, size_t piece) {
  clw_block **slot = &job->slots[piece % SLOTS];
  bool zeroed = false;
  size_t size = SMALLEST_SLOT; // Few sizes, so that the pool has them.
  while (size < clw_min(job->size, PIECE)) size *= 2;
  if (!*slot) *slot = clw_pinned_new(L, job->device->context, size, NULL, &zeroed);
  return *slot;
}

static clw_command *send(lua_State *L, staging *job, size_t piece, bool to_device) {
  clw_block *slot = slot_of(L, job, piece);
  size_t offset = job->device_offset + piece * PIECE, size = piece_size(job, piece);
  clw_copy_plan plan = to_device ? clw_linear_copy(job->device, offset, slot, 0, size)
                                 : clw_linear_copy(slot, 0, job->device, offset, size);
  clw_command *command = clw_enqueue_copy(L, plan, job->order);
  clw_queue_flush(job->order.queue);
  return command;
}

static void copy_on_host(lua_State *L, staging *job, size_t piece, bool to_device) {
  size_t size = piece_size(job, piece);
  unsigned char *slot = slot_of(L, job, piece)->host;
  unsigned char *host =
      clw_host_access(L, job->host, job->host_offset + piece * PIECE, size, to_device ? CLW_READS : CLW_WRITES);
  clw_copy_bytes(clw_state_of(L), to_device ? slot : host, to_device ? host : slot, size,
                 to_device ? CLW_COPY_TO_PINNED : CLW_COPY_FROM_PINNED,
                 to_device ? NULL : clw_begin_bulk_write(job->host, job->host_offset + piece * PIECE, size));
}

static void stage(lua_State *L, staging *job, bool to_device) {
  clw_command *in_flight[SLOTS] = {0};
  clw_await_waits(L, &job->order);
  job->order.wait_count = 0;
  for (size_t piece = 0; piece < job->piece_count + SLOTS; piece++) {
    if (piece >= SLOTS) {
      clw_await(L, in_flight[piece % SLOTS]);
      if (!to_device) copy_on_host(L, job, piece - SLOTS, false);
    }
    if (piece >= job->piece_count) continue;
    if (to_device) copy_on_host(L, job, piece, true);
    in_flight[piece % SLOTS] = send(L, job, piece, to_device);
  }
}

static bool is_worth_staging(const clw_copy_plan *plan, const clw_block *host, const clw_order *order) {
  if (!clw_is_linear(plan) || !order->queue || order->unordered) return false;
  const clw_device *device = order->queue->device;
  size_t size = plan->extent[0];
  bool small_read = host == plan->to.block && size > 0 && size <= LARGEST_SMALL_READ;
  if (size >= STAGED_FROM ? device->shares_host_memory
                          : !small_read || !clw_has_quirk(device, CLW_QUIRK_SLOW_PAGEABLE_READS))
    return false;
  bool ordinary = !host->type->copy_route;
  bool apart = plan->to.block->resource.root != plan->from.block->resource.root;
  return ordinary && apart;
}

void clw_copy(lua_State *L, clw_copy_plan plan, clw_order order) {
  bool to_device = plan.to.block->memory != NULL;
  const clw_place *device = to_device ? &plan.to : &plan.from, *host = to_device ? &plan.from : &plan.to;
  if (!device->block->memory || !is_worth_staging(&plan, host->block, &order)) {
    clw_await(L, clw_enqueue_copy(L, plan, order));
    return;
  }
  // Half a copy must not be left behind by a map that only a later piece would meet.
  clw_access whole = clw_block_access(device->block, device->offset, plan.extent[0], CLW_READS);
  device->block->type->hooks.prepare(L, &whole, order.queue, false);
  staging job = {device->block,
                 host->block,
                 {0},
                 device->offset,
                 host->offset,
                 plan.extent[0],
                 (plan.extent[0] + PIECE - 1) / PIECE,
                 order};
  stage(L, &job, to_device);
}
