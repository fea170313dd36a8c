// The driver's calls that copy and fill buffers.
#include "memory/buffer.h"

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

typedef struct rows {
  const clw_copy_plan *plan;
  clw_submit submit;
} rows;

static cl_int submit_row(const void *arguments, size_t number, const clw_submission *to) {
  const rows *all = arguments;
  clw_copy_plan row = clw_copy_row(all->plan, number);
  return all->submit(&row, to);
}

// A driver may refuse a box that the specification allows. It then goes row by row.
static cl_int or_by_rows(cl_int status, const clw_copy_plan *plan, const clw_submission *to, clw_submit submit) {
  if (status != CL_INVALID_VALUE) return status;
  return clw_submit_chain(&(rows){plan, submit}, plan->extent[1] * plan->extent[2], submit_row, to);
}

static const size_t no_offset[3] = {0};

static cl_int submit_read(const void *arguments, const clw_submission *to) {
  const clw_copy_plan *plan = arguments;
  const clw_place *device = &plan->from, *host = &plan->to;
  if (clw_is_linear(plan)) {
    return clEnqueueReadBuffer(to->queue, device->block->memory, CL_FALSE, start(device), plan->extent[0],
                               clw_place_address(host), CLW_EVENTS(to));
  }
  cl_int status =
      clEnqueueReadBufferRect(to->queue, device->block->memory, CL_FALSE, corner_of(plan, device).at, no_offset,
                              plan->extent, device->row_pitch, slice_pitch(plan, device), host->row_pitch,
                              slice_pitch(plan, host), clw_place_address(host), CLW_EVENTS(to));
  return or_by_rows(status, plan, to, submit_read);
}

static cl_int submit_write(const void *arguments, const clw_submission *to) {
  const clw_copy_plan *plan = arguments;
  const clw_place *device = &plan->to, *host = &plan->from;
  if (clw_is_linear(plan)) {
    return clEnqueueWriteBuffer(to->queue, device->block->memory, CL_FALSE, start(device), plan->extent[0],
                                clw_place_address(host), CLW_EVENTS(to));
  }
  cl_int status =
      clEnqueueWriteBufferRect(to->queue, device->block->memory, CL_FALSE, corner_of(plan, device).at, no_offset,
                               plan->extent, device->row_pitch, slice_pitch(plan, device), host->row_pitch,
                               slice_pitch(plan, host), clw_place_address(host), CLW_EVENTS(to));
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

const clw_copy_route *clw_buffer_copy_route(const clw_block *block, const clw_copy_plan *plan) {
  static const clw_copy_route reading = {CLW_ROUTE_BY_HANDLE,       "read",      "clEnqueueReadBuffer",
                                         "clEnqueueReadBufferRect", submit_read, false};
  static const clw_copy_route writing = {CLW_ROUTE_BY_HANDLE,        "write",      "clEnqueueWriteBuffer",
                                         "clEnqueueWriteBufferRect", submit_write, false};
  static const clw_copy_route on_device = {CLW_ROUTE_BY_HANDLE,       "copy",           "clEnqueueCopyBuffer",
                                           "clEnqueueCopyBufferRect", submit_on_device, false};
  (void)block;
  return !plan->to.block->memory ? &reading : plan->from.block->memory ? &on_device : &writing;
}

// Beyond this many patterns from its start, a buffer with the quirk is filled through a sub-buffer.
#define FURTHEST_PATTERN (CLW_GIB + CLW_GIB / 2)

static cl_int fill_memory(const clw_fill_plan *plan, cl_mem memory, size_t offset, const clw_submission *to) {
  return clEnqueueFillBuffer(to->queue, memory, plan->pattern, plan->pattern_size, offset, plan->size, CLW_EVENTS(to));
}

// The sub-buffer is released at once, which keeps to the order that sub_buffer.c needs.
static cl_int fill_far(const clw_fill_plan *plan, size_t offset, const clw_submission *to) {
  size_t lead = offset % CLW_MIB;
  cl_int status = CL_SUCCESS;
  cl_mem near = clCreateSubBuffer(plan->block->memory, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                  &(cl_buffer_region){offset - lead, lead + plan->size}, &status);
  if (status != CL_SUCCESS) return status;
  status = fill_memory(plan, near, lead, to);
  clReleaseMemObject(near);
  return status;
}

static cl_int submit_fill(const clw_fill_plan *plan, const clw_submission *to) {
  const clw_block *block = plan->block;
  size_t offset = block->guard + plan->offset;
  bool is_far = (offset + plan->size) / plan->pattern_size > FURTHEST_PATTERN &&
                clw_has_quirk(block->context->device, CLW_QUIRK_INT_FILL_OFFSETS);
  return is_far ? fill_far(plan, offset, to) : fill_memory(plan, block->memory, offset, to);
}

const clw_fill_route *clw_buffer_fill_route(const clw_block *block) {
  static const clw_fill_route route = {"clEnqueueFillBuffer", submit_fill};
  (void)block;
  return &route;
}
