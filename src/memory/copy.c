#include "memory/copy.h"

#include "base/copy_threads.h"
#include "svm/svm.h"

clw_context *clw_copy_context(lua_State *L, const clw_block *to, const clw_block *from) {
  clw_context *to_context = to->memory || to->is_svm ? to->context : NULL;
  clw_context *from_context = from->memory || from->is_svm ? from->context : NULL;
  if (to_context && from_context) clw_check_same_context(L, to_context, from_context, "the other memory");
  return to_context ? to_context : from_context;
}

static size_t span(const clw_place *place, const size_t *extent) {
  return (extent[2] - 1) * place->slice_pitch + (extent[1] - 1) * place->row_pitch + extent[0];
}

static unsigned char *address(const clw_place *place) { return place->block->host + place->offset; }

static size_t start(const clw_place *place) { return place->block->guard + place->offset; }

typedef struct corner {
  size_t at[3];
} corner;

// A single slice counts its rows from the start of the buffer, as drivers expect.
static corner corner_of(const clw_copy_plan *plan, const clw_place *place) {
  size_t slice = plan->extent[2] > 1 ? start(place) / place->slice_pitch : 0;
  size_t in_slice = start(place) - slice * place->slice_pitch;
  return (corner){{in_slice % place->row_pitch, in_slice / place->row_pitch, slice}};
}

static size_t slice_pitch(const clw_copy_plan *plan, const clw_place *place) {
  return plan->extent[2] > 1 ? place->slice_pitch : 0;
}

static clw_copy_plan row_of(const clw_copy_plan *plan, size_t number) {
  size_t slice = number / plan->extent[1], row = number % plan->extent[1];
  const clw_place *to = &plan->to, *from = &plan->from;
  return clw_linear_copy(to->block, to->offset + slice * to->slice_pitch + row * to->row_pitch, from->block,
                         from->offset + slice * from->slice_pitch + row * from->row_pitch, plan->extent[0]);
}

typedef struct rows {
  const clw_copy_plan *plan;
  clw_submit submit;
} rows;

static cl_int submit_row(const void *arguments, size_t number, const clw_submission *to) {
  const rows *all = arguments;
  clw_copy_plan row = row_of(all->plan, number);
  return all->submit(&row, to);
}

// A driver may refuse a box that the specification allows. It then goes row by row.
static cl_int or_by_rows(cl_int status, const clw_copy_plan *plan, const clw_submission *to, clw_submit submit) {
  if (status != CL_INVALID_VALUE) return status;
  return clw_submit_chain(&(rows){plan, submit}, plan->extent[1] * plan->extent[2], submit_row, to);
}

static cl_int submit_on_host(const void *arguments, const clw_submission *to) {
  (void)to;
  const clw_copy_plan *plan = arguments;
  clw_copy_kind kind = plan->to.block->dma_ready     ? CLW_COPY_TO_PINNED
                       : plan->from.block->dma_ready ? CLW_COPY_FROM_PINNED
                                                     : CLW_COPY_PLAIN;
  for (size_t number = 0; number < plan->extent[1] * plan->extent[2]; number++) {
    clw_copy_plan row = row_of(plan, number);
    clw_copy_bytes(row.to.block->resource.counted.state, address(&row.to), address(&row.from), row.extent[0], kind);
  }
  return CL_SUCCESS;
}

static cl_int submit_svm(const void *arguments, const clw_submission *to) {
  const clw_copy_plan *plan = arguments;
  return clEnqueueSVMMemcpy(to->queue, CL_FALSE, address(&plan->to), address(&plan->from), plan->extent[0],
                            CLW_EVENTS(to));
}

static const size_t no_offset[3] = {0};

static cl_int submit_read(const void *arguments, const clw_submission *to) {
  const clw_copy_plan *plan = arguments;
  const clw_place *device = &plan->from, *host = &plan->to;
  if (clw_is_linear(plan)) {
    return clEnqueueReadBuffer(to->queue, device->block->memory, CL_FALSE, start(device), plan->extent[0],
                               address(host), CLW_EVENTS(to));
  }
  cl_int status = clEnqueueReadBufferRect(to->queue, device->block->memory, CL_FALSE, corner_of(plan, device).at,
                                          no_offset, plan->extent, device->row_pitch, slice_pitch(plan, device),
                                          host->row_pitch, slice_pitch(plan, host), address(host), CLW_EVENTS(to));
  return or_by_rows(status, plan, to, submit_read);
}

static cl_int submit_write(const void *arguments, const clw_submission *to) {
  const clw_copy_plan *plan = arguments;
  const clw_place *device = &plan->to, *host = &plan->from;
  if (clw_is_linear(plan)) {
    return clEnqueueWriteBuffer(to->queue, device->block->memory, CL_FALSE, start(device), plan->extent[0],
                                address(host), CLW_EVENTS(to));
  }
  cl_int status = clEnqueueWriteBufferRect(to->queue, device->block->memory, CL_FALSE, corner_of(plan, device).at,
                                           no_offset, plan->extent, device->row_pitch, slice_pitch(plan, device),
                                           host->row_pitch, slice_pitch(plan, host), address(host), CLW_EVENTS(to));
  return or_by_rows(status, plan, to, submit_write);
}

static cl_int submit_on_device(const void *arguments, const clw_submission *to) {
  const clw_copy_plan *plan = arguments;
  const clw_place *source = &plan->from, *target = &plan->to;
  if (clw_is_linear(plan)) {
    return clEnqueueCopyBuffer(to->queue, source->block->memory, target->block->memory, start(source), start(target),
                               plan->extent[0], CLW_EVENTS(to));
  }
  cl_int status =
      clEnqueueCopyBufferRect(to->queue, source->block->memory, target->block->memory, corner_of(plan, source).at,
                              corner_of(plan, target).at, plan->extent, source->row_pitch, slice_pitch(plan, source),
                              target->row_pitch, slice_pitch(plan, target), CLW_EVENTS(to));
  return or_by_rows(status, plan, to, submit_on_device);
}

typedef struct route {
  const char *name, *linear_call, *box_call;
  clw_submit submit;
} route;

static const route on_host = {"copy", "a copy on the host", "a copy on the host", submit_on_host};
static const route by_svm = {"copy", "clEnqueueSVMMemcpy", NULL, submit_svm};
static const route reading = {"read", "clEnqueueReadBuffer", "clEnqueueReadBufferRect", submit_read};
static const route writing = {"write", "clEnqueueWriteBuffer", "clEnqueueWriteBufferRect", submit_write};
static const route on_device = {"copy", "clEnqueueCopyBuffer", "clEnqueueCopyBufferRect", submit_on_device};

// A map, of SVM or of a buffer, is for the host's use alone.
static bool is_mapped(const clw_block *block) {
  return block->is_map || (block->is_svm && clw_svm_is_with_host(block));
}

// SVM is copied where it is, and is mapped only when the other side or the shape leaves no choice.
static const route *find_route(const clw_copy_plan *plan) {
  const clw_block *to = plan->to.block, *from = plan->from.block;
  if (to->memory) return from->memory ? &on_device : &writing;
  if (from->memory) return &reading;
  return (to->is_svm || from->is_svm) && clw_is_linear(plan) && !is_mapped(to) && !is_mapped(from) ? &by_svm : &on_host;
}

static clw_access access_of(const clw_copy_plan *plan, const clw_place *place, unsigned mode) {
  if (place->block->host && !(place->block->is_svm && find_route(plan) == &by_svm)) mode |= CLW_ON_HOST;
  return clw_block_access(place->block, place->offset, span(place, plan->extent), mode);
}

// Drivers refuse overlapping copies, and boxes of different pitches within one buffer. PoCL skips a read or write whose
// host address is the buffer's own, whatever the offset.
static bool needs_detour(const clw_copy_plan *plan, const route *way) {
  const clw_resource *to = &plan->to.block->resource, *from = &plan->from.block->resource;
  if (to->root != from->root) return false;
  if (!clw_is_linear(plan) || way == &reading || way == &writing) return true;
  size_t a = to->root_offset + plan->to.offset, b = from->root_offset + plan->from.offset;
  return way != &on_host && clw_max(a, b) - clw_min(a, b) < plan->extent[0];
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
  const route *way = find_route(&plan);
  if (needs_detour(&plan, way)) return enqueue_with_detour(L, plan, order);
  // A source in the same block is prepared first, and so is filled if it needs to be.
  clw_access accesses[] = {access_of(&plan, &plan.from, CLW_READS),
                           access_of(&plan, &plan.to, clw_is_linear(&plan) ? CLW_WRITES | CLW_OVERWRITES : CLW_WRITES)};
  const char *label = (way == &reading ? plan.from : plan.to).block->allocation.label;
  clw_request request = {.call = clw_is_linear(&plan) ? way->linear_call : way->box_call,
                         .name = way->name,
                         .label = label,
                         .bytes = size,
                         .order = order,
                         .submit = way->submit,
                         .on_host = way == &on_host,
                         .arguments = &plan,
                         .arguments_size = sizeof plan,
                         .accesses = accesses,
                         .access_count = CLW_COUNT(accesses)};
  return clw_enqueue(L, &request);
}
