// An image's read, write, their asynchronous forms, and fill.
#include <string.h>

#include "base/args.h"
#include "image/image.h"
#include "memory/rectangle.h"
#include "memory/stream.h"
#include "memory/transfer.h"
#include "runtime/event.h"
#include "runtime/wait.h"

clw_region clw_read_image_region(lua_State *L, int options, const clw_image *image) {
  size_t corner[CLW_MOST_DIMENSIONS] = {0};
  clw_region region = {.extent = {1, 1, 1}, .shape = clw_read_region(L, options, &image->whole.shape, corner)};
  for (size_t i = 0, rank = region.shape.rank; i < rank; i++) {
    region.origin[i] = corner[rank - 1 - i];
    region.extent[i] = region.shape.extents[rank - 1 - i];
  }
  return region;
}

clw_shape clw_pixel_array_shape(const clw_image *image, const clw_region *region) {
  clw_shape shape = region->shape;
  if (image->format.pixel->size < clw_pixel_size(&image->format)) {
    shape.extents[shape.rank++] = image->format.channel_count;
  }
  return shape;
}

size_t clw_count_channels(lua_State *L, const clw_image_format *format, const clw_view *view) {
  if (view->dtype == format->pixel || view->dtype == format->channel) return view->count * view->dtype->width;
  const char *name = (view->dtype->width > 1 ? format->pixel : format->channel)->name;
  const char *hint = clw_format(
      L,
      "convert by value with clw.array(\"%s\", m), keep the bits with m:reinterpret, or give the image another dtype",
      name);
  clw_fail(L, CLW_INVALID_ARGUMENT, hint, "%s: the types differ: a pixel of %s %s is stored as %zu %s, not as %s",
           clw_state_of(L)->call, format->order_name, format->type_name, format->channel_count, format->channel->name,
           view->dtype->name);
}

typedef struct pixel_job {
  clw_image *image;
  clw_region region;
  const clw_block *other; // Of a copy ...
  size_t offset;          // ... where its pixels start, unless it is an image.
  bool to_other;
  clw_colour colour; // Of a fill.
} pixel_job;

static cl_int submit_with_host(const void *arguments, const clw_submission *to) {
  const pixel_job *job = arguments;
  cl_mem image = job->image->block.memory;
  const size_t *origin = job->region.origin, *extent = job->region.extent;
  unsigned char *host = job->other->host + job->offset;
  if (job->to_other) return clEnqueueReadImage(to->queue, image, CL_FALSE, origin, extent, 0, 0, host, CLW_EVENTS(to));
  return clEnqueueWriteImage(to->queue, image, CL_FALSE, origin, extent, 0, 0, host, CLW_EVENTS(to));
}

static cl_int submit_with_buffer(const void *arguments, const clw_submission *to) {
  const pixel_job *job = arguments;
  cl_mem image = job->image->block.memory, buffer = job->other->memory;
  const size_t *origin = job->region.origin, *extent = job->region.extent;
  size_t start = job->other->guard + job->offset;
  if (job->to_other) return clEnqueueCopyImageToBuffer(to->queue, image, buffer, origin, extent, start, CLW_EVENTS(to));
  return clEnqueueCopyBufferToImage(to->queue, buffer, image, start, origin, extent, CLW_EVENTS(to));
}

static cl_int submit_with_image(const void *arguments, const clw_submission *to) {
  static const size_t corner[3] = {0};
  const pixel_job *job = arguments;
  cl_mem image = job->image->block.memory, other = job->other->memory;
  const size_t *origin = job->region.origin, *extent = job->region.extent;
  if (job->to_other) return clEnqueueCopyImage(to->queue, image, other, origin, corner, extent, CLW_EVENTS(to));
  return clEnqueueCopyImage(to->queue, other, image, corner, origin, extent, CLW_EVENTS(to));
}

static cl_int submit_fill(const void *arguments, const clw_submission *to) {
  const pixel_job *job = arguments;
  return clEnqueueFillImage(to->queue, job->image->block.memory, &job->colour, job->region.origin, job->region.extent,
                            CLW_EVENTS(to));
}

static clw_request request_for(const pixel_job *job, const char *name, const char *call, clw_submit submit,
                               clw_order order) {
  return (clw_request){.call = call,
                       .name = name,
                       .label = job->image->block.allocation.label,
                       .bytes = clw_region_size(job->image, &job->region),
                       .order = order,
                       .submit = submit,
                       .arguments = job,
                       .arguments_size = sizeof *job};
}

// `other` is the access to the other side, whose direction is added here.
static clw_command *enqueue_copy(lua_State *L, clw_request request, clw_access other) {
  const pixel_job *job = request.arguments;
  unsigned strict = other.mode & CLW_STRICT;
  other.mode |= job->to_other ? CLW_WRITES | CLW_OVERWRITES : CLW_READS;
  clw_access accesses[] = {
      clw_image_access(job->image, &job->region, (job->to_other ? CLW_READS : CLW_WRITES) | strict), other};
  request.accesses = accesses;
  request.access_count = CLW_COUNT(accesses);
  return clw_enqueue(L, &request);
}

static size_t start_in_buffer(const clw_image *image, const clw_region *region) {
  return clw_image_access(image, region, 0).begin;
}

static bool is_row_array(const clw_image *image) { return image->layout.image_type == CL_MEM_OBJECT_IMAGE1D_ARRAY; }

// Or from it. `start` is where the pixels lie in the buffer's cl_mem.
static bool can_copy_to_buffer(const clw_image *image, size_t start) {
  const clw_device *device = image->block.context->device;
  if (is_row_array(image) && clw_has_quirk(device, CLW_QUIRK_NO_ROW_ARRAY_COPIES)) return false;
  return start == 0 || !clw_has_quirk(device, CLW_QUIRK_BROKEN_PIXEL_OFFSETS);
}

static clw_command *copy_through_host(lua_State *L, clw_image *image, const clw_region *region, clw_block *buffer,
                                      size_t offset, bool to_buffer, clw_order order) {
  clw_block *between = clw_array_new(L, clw_region_size(image, region), NULL);
  order.unordered = false;
  if (!to_buffer) clw_enqueue_copy(L, clw_linear_copy(between, 0, buffer, offset, between->size), order);
  clw_command *command = clw_enqueue_pixels(L, image, region, between, 0, to_buffer, order, 0);
  return to_buffer ? clw_enqueue_copy(L, clw_linear_copy(buffer, offset, between, 0, between->size), order) : command;
}

clw_command *clw_enqueue_pixels(lua_State *L, clw_image *image, const clw_region *region, clw_block *other,
                                size_t offset, bool to_other, clw_order order, unsigned strict) {
  size_t size = clw_region_size(image, region);
  if (size == 0) return clw_enqueue_nothing(L, order);
  if (clw_is_over_buffer(image)) {
    size_t start = start_in_buffer(image, region);
    return clw_enqueue_copy(L,
                            to_other ? clw_linear_copy(other, offset, image->bytes, start, size)
                                     : clw_linear_copy(image->bytes, start, other, offset, size),
                            order);
  }
  if (other->memory && !can_copy_to_buffer(image, other->guard + offset))
    return copy_through_host(L, image, region, other, offset, to_other, order);
  pixel_job job = {image, *region, other, offset, .to_other = to_other};
  clw_request request =
      other->memory ? request_for(&job, "copy", to_other ? "clEnqueueCopyImageToBuffer" : "clEnqueueCopyBufferToImage",
                                  submit_with_buffer, order)
                    : request_for(&job, to_other ? "read" : "write",
                                  to_other ? "clEnqueueReadImage" : "clEnqueueWriteImage", submit_with_host, order);
  return enqueue_copy(L, request, clw_block_access(other, offset, size, (other->host ? CLW_ON_HOST : 0) | strict));
}

static const char *push_extent_text(lua_State *L, const clw_region *region) {
  return clw_format(L, "%zu x %zu x %zu", region->extent[0], region->extent[1], region->extent[2]);
}

static void check_images_match(lua_State *L, const clw_image *image, const clw_region *region, const clw_image *other) {
  const char *call = clw_state_of(L)->call;
  const clw_image_format *a = &image->format, *b = &other->format;
  clw_check_same_context(L, image->block.context, other->block.context, "the other image");
  if (memcmp(&a->native, &b->native, sizeof a->native) != 0) {
    clw_fail(L, CLW_INVALID_ARGUMENT,
             "convert the pixels with a kernel, or keep their bits by copying through a buffer",
             "%s: the formats differ: %s %s and %s %s", call, a->order_name, a->type_name, b->order_name, b->type_name);
  }
  if (memcmp(region->extent, other->whole.extent, sizeof region->extent) == 0) return;
  const char *own = push_extent_text(L, region), *others = push_extent_text(L, &other->whole);
  clw_fail(L, CLW_INVALID_ARGUMENT, "call the method on the larger image, with the shape of the smaller as `extent`",
           "%s: the sizes differ: %s and %s pixels", call, own, others);
}

static clw_command *copy_images(lua_State *L, clw_image *image, const clw_region *region, clw_image *other,
                                bool to_other, clw_order order) {
  if (clw_is_over_buffer(other)) {
    return clw_enqueue_pixels(L, image, region, other->bytes, other->offset, to_other, order, 0);
  }
  if (clw_is_over_buffer(image)) {
    return clw_enqueue_pixels(L, other, &other->whole, image->bytes, start_in_buffer(image, region), !to_other, order,
                              0);
  }
  if (image != other && is_row_array(image) == is_row_array(other)) {
    pixel_job job = {image, *region, &other->block, .to_other = to_other};
    return enqueue_copy(L, request_for(&job, "copy", "clEnqueueCopyImage", submit_with_image, order),
                        clw_image_access(other, &other->whole, 0));
  }
  // OpenCL refuses a copy onto itself, and does not say that layers may become rows.
  clw_block *between = clw_array_new(L, other->block.size, NULL);
  order.unordered = false;
  clw_enqueue_pixels(L, to_other ? image : other, to_other ? region : &other->whole, between, 0, true, order, 0);
  return clw_enqueue_pixels(L, to_other ? other : image, to_other ? &other->whole : region, between, 0, false, order,
                            0);
}

// Between a region and all of the image or memory at `index`.
static clw_command *copy(lua_State *L, clw_image *image, const clw_region *region, int index, const char *what,
                         bool to_other, clw_order order) {
  if (!to_other) clw_check_image_writable(L, image);
  if (clw_to_object(L, index, &clw_image_class)) {
    clw_image *other = clw_check(L, index, &clw_image_class, what);
    check_images_match(L, image, region, other);
    if (to_other) clw_check_image_writable(L, other);
    return copy_images(L, image, region, other, to_other, order);
  }
  if (!clw_to_view(L, index)) {
    clw_raise_expected(L, index, what, to_other ? "memory or an image" : "memory, an image or a table of values");
  }
  const clw_view *other = to_other ? clw_check_destination(L, index, what) : clw_check_view(L, index, what);
  size_t given = clw_count_channels(L, &image->format, other), pixels = clw_shape_count(&region->shape);
  if (given != pixels * image->format.channel_count) {
    clw_fail(L, CLW_INVALID_ARGUMENT, "pass every channel of every pixel, or pick fewer with `origin` and `extent`",
             "%s: the lengths differ: %zu pixels are %zu %s, and %s has %zu", clw_state_of(L)->call, pixels,
             pixels * image->format.channel_count, image->format.channel->name, what, given);
  }
  if (clw_is_device_memory(other->block))
    clw_check_same_context(L, image->block.context, other->block->context, "the other memory");
  return clw_enqueue_pixels(L, image, region, other->block, other->offset, to_other, order, 0);
}

void clw_write_first_pixels(lua_State *L, clw_image *image, int source) {
  const clw_view *view = clw_to_view(L, source);
  const clw_context *context = image->block.context;
  // A new image has no part in what the default queue is busy with.
  bool quiet = view && clw_is_live(&view->object) && clw_is_quiet(view->block);
  clw_order order = {.queue = quiet ? clw_service_queue(L, context) : clw_default_queue(L, context)};
  clw_await(L, copy(L, image, &image->whole, source, "option 'data'", false, order));
}

void clw_clear_image(lua_State *L, clw_image *image, clw_queue *queue) {
  pixel_job job = {image, .region = image->whole};
  clw_enqueue_upkeep(L, &image->block,
                     request_for(&job, "clear", "clEnqueueFillImage", submit_fill, (clw_order){.queue = queue}));
  image->uncleared = false;
}

enum { SELF = 1, OTHER, OPTIONS };

static const char *const option_names[] = {CLW_ORDER_OPTIONS, "origin", "extent", NULL};

static int transfer(lua_State *L, bool reads, bool wait) {
  clw_image *image = clw_check(L, SELF, &clw_image_class, NULL);
  lua_settop(L, OPTIONS);
  if (reads && wait && lua_istable(L, OTHER) && lua_isnil(L, OPTIONS)) lua_rotate(L, OTHER, 1);
  clw_check_options(L, OPTIONS, option_names);
  clw_region region = clw_read_image_region(L, OPTIONS, image);
  clw_block *temporary = NULL;
  if (!reads && lua_istable(L, OTHER)) {
    temporary = clw_push_values(L, OTHER, image->format.channel, NULL, NULL)->block;
    lua_replace(L, OTHER);
  } else if (reads && wait && lua_isnil(L, OTHER)) {
    clw_shape shape = clw_pixel_array_shape(image, &region);
    clw_push_array(L, image->format.pixel, &shape, NULL);
    lua_replace(L, OTHER);
  }
  clw_order order = clw_read_order(L, OPTIONS, image->block.context);
  clw_check(L, SELF, &clw_image_class, NULL); // Reading the options may have released it.
  lua_pushvalue(L, reads ? OTHER : SELF);     // Kept apart, since a stream's array takes its place.
  int result = lua_gettop(L);
  clw_command *command = copy(L, image, &region, OTHER, reads ? "the destination" : "the source", reads, order);
  if (temporary) clw_revoke(temporary);
  if (wait) {
    clw_await(L, command);
    lua_pushvalue(L, result);
  } else {
    clw_push_event(L, command);
  }
  return 1;
}

static int image_read(lua_State *L) { return transfer(L, true, true); }

static int image_write(lua_State *L) { return transfer(L, false, true); }

static int image_read_async(lua_State *L) { return transfer(L, true, false); }

static int image_write_async(lua_State *L) { return transfer(L, false, false); }

static void enqueue_fill(lua_State *L, const pixel_job *job, clw_order order) {
  const clw_image *image = job->image;
  clw_request request = request_for(job, "fill", "clEnqueueFillImage", submit_fill, order);
  clw_access access = clw_image_access(image, &job->region, CLW_WRITES);
  if (clw_is_over_buffer(image)) {
    const unsigned char *pixel = clw_encode_colour(L, image, job->colour);
    clw_fill(L, image->bytes, access.begin, request.bytes, pixel, clw_pixel_size(&image->format), order);
    return;
  }
  request.accesses = &access;
  request.access_count = 1;
  clw_enqueue(L, &request);
}

static int image_fill(lua_State *L) {
  clw_image *image = clw_check(L, SELF, &clw_image_class, NULL);
  lua_settop(L, OPTIONS);
  clw_check_options(L, OPTIONS, option_names);
  clw_check_image_writable(L, image);
  pixel_job job = {image, .colour = clw_check_colour(L, OTHER, &image->format)};
  job.region = clw_read_image_region(L, OPTIONS, image);
  clw_order order = clw_read_order(L, OPTIONS, image->block.context);
  clw_check(L, SELF, &clw_image_class, NULL);
  if (clw_region_size(image, &job.region)) enqueue_fill(L, &job, order);
  lua_settop(L, SELF);
  return 1;
}

const luaL_Reg clw_image_transfer_methods[] = {{"read", image_read},
                                               {"write", image_write},
                                               {"read_async", image_read_async},
                                               {"write_async", image_write_async},
                                               {"fill", image_fill},
                                               {NULL, NULL}};
