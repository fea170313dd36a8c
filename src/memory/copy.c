#include "memory/copy.h"

#include "base/copy_threads.h"
#include "memory/mapped_file.h"

clw_context *clw_copy_context(lua_State *L, const clw_block *to, const clw_block *from) {
  clw_context *to_context = clw_is_device_memory(to) ? to->context : NULL;
  clw_context *from_context = clw_is_device_memory(from) ? from->context : NULL;
  if (to_context && from_context) clw_check_same_context(L, to_context, from_context, "the other memory");
  return to_context ? to_context : from_context;
}

static size_t span(const clw_place *place, const size_t *extent) {
  return (extent[2] - 1) * place->slice_pitch + (extent[1] - 1) * place->row_pitch + extent[0];
}

clw_copy_plan clw_copy_row(const clw_copy_plan *plan, size_t number) {
  size_t slice = number / plan->extent[1], row = number % plan->extent[1];
  const clw_place *to = &plan->to, *from = &plan->from;
  return clw_linear_copy(to->block, to->offset + slice * to->slice_pitch + row * to->row_pitch, from->block,
                         from->offset + slice * from->slice_pitch + row * from->row_pitch, plan->extent[0]);
}

static cl_int copy_on_host(const clw_copy_plan *plan, clw_copy_kind kind) {
  clw_piece_work prefault = clw_begin_bulk_write(plan->to.block, plan->to.offset, plan->extent[0]);
  for (size_t number = 0; number < plan->extent[1] * plan->extent[2]; number++) {
    clw_copy_plan row = clw_copy_row(plan, number);
    clw_copy_bytes(row.to.block->resource.counted.state, clw_place_address(&row.to), clw_place_address(&row.from),
                   row.extent[0], kind, prefault);
  }
  return CL_SUCCESS;
}

static cl_int submit_plain(const void *plan, const clw_submission *to) {
  (void)to;
  return copy_on_host(plan, CLW_COPY_PLAIN);
}

static cl_int submit_pinned(const void *arguments, const clw_submission *to) {
  (void)to;
  const clw_copy_plan *plan = arguments;
  return copy_on_host(plan, plan->to.block->type->copy_route ? CLW_COPY_TO_PINNED : CLW_COPY_FROM_PINNED);
}

#define HOST_ROUTE(rank, submit)                                                                                       \
  { rank, "copy", "a copy on the host", "a copy on the host", submit, true }

const clw_copy_route *clw_pinned_copy_route(const clw_block *block, const clw_copy_plan *plan) {
  static const clw_copy_route route = HOST_ROUTE(CLW_ROUTE_PINNED, submit_pinned);
  (void)block;
  (void)plan;
  return &route;
}

const clw_copy_route *clw_mapped_copy_route(const clw_block *block, const clw_copy_plan *plan) {
  static const clw_copy_route route = HOST_ROUTE(CLW_ROUTE_MAPPED, submit_plain);
  (void)block;
  (void)plan;
  return &route;
}

static const clw_copy_route *offer_of(const clw_block *block, const clw_copy_plan *plan) {
  static const clw_copy_route plain = HOST_ROUTE(CLW_ROUTE_PLAIN, submit_plain);
  return block->type->copy_route ? block->type->copy_route(block, plan) : &plain;
}

static const clw_copy_route *find_route(const clw_copy_plan *plan) {
  const clw_copy_route *to = offer_of(plan->to.block, plan), *from = offer_of(plan->from.block, plan);
  return from->rank > to->rank ? from : to;
}

// A side is on the device only if the driver takes it by a route of its own kind.
static clw_access access_of(const clw_copy_plan *plan, const clw_place *place, const clw_copy_route *way,
                            unsigned mode) {
  if (way->on_host || offer_of(place->block, plan) != way) mode |= CLW_ON_HOST;
  return clw_block_access(place->block, place->offset, span(place, plan->extent), mode);
}

// Drivers refuse overlapping copies, and boxes of different pitches within one buffer. PoCL skips a read or write whose
// host address is the buffer's own, whatever the offset.
static bool needs_detour(const clw_copy_plan *plan, const clw_copy_route *way) {
  const clw_resource *to = &plan->to.block->resource, *from = &plan->from.block->resource;
  if (to->root != from->root) return false;
  if (!clw_is_linear(plan) || !plan->to.block->memory != !plan->from.block->memory) return true;
  size_t a = to->root_offset + plan->to.offset, b = from->root_offset + plan->from.offset;
  if (clw_max(a, b) - clw_min(a, b) >= plan->extent[0]) return false;
  // The host copes with an overlap only if the addresses show it, which those of two maps of one file do not.
  return !way->on_host || (uintptr_t)clw_place_address(&plan->to) - (uintptr_t)clw_place_address(&plan->from) != a - b;
}

static clw_command *enqueue_with_detour(lua_State *L, clw_copy_plan plan, clw_order order) {
  size_t slice = plan.extent[0] * plan.extent[1];
  clw_place between = {clw_array_new(L, slice * plan.extent[2], NULL), 0, plan.extent[0], slice};
  clw_copy_plan out = plan, back = plan;
  out.to = back.from = between;
  order.unordered = false;
  clw_enqueue_copy(L, out, order);
  return clw_enqueue_copy(L, back, order);
}

clw_command *clw_enqueue_copy(lua_State *L, clw_copy_plan plan, clw_order order) {
  size_t size = plan.extent[0] * plan.extent[1] * plan.extent[2];
  if (size == 0) return clw_enqueue_nothing(L, order);
  const clw_copy_route *way = find_route(&plan);
  if (needs_detour(&plan, way)) return enqueue_with_detour(L, plan, order);
  // A source in the same block is prepared first, and so is filled if it needs to be.
  clw_access accesses[] = {
      access_of(&plan, &plan.from, way, CLW_READS),
      access_of(&plan, &plan.to, way, clw_is_linear(&plan) ? CLW_WRITES | CLW_OVERWRITES : CLW_WRITES)};
  const char *label = (plan.from.block->memory && !plan.to.block->memory ? plan.from : plan.to).block->allocation.label;
  clw_request request = {.call = clw_is_linear(&plan) ? way->linear_call : way->box_call,
                         .name = way->name,
                         .label = label,
                         .bytes = size,
                         .order = order,
                         .submit = way->submit,
                         .on_host = way->on_host,
                         .arguments = &plan,
                         .arguments_size = sizeof plan,
                         .accesses = accesses,
                         .access_count = CLW_COUNT(accesses)};
  return clw_enqueue(L, &request);
}
