// 1-D images over buffers. The host uses only the buffer, because drivers get these images wrong in many ways.
#include <string.h>

#include "base/args.h"
#include "image/image.h"
#include "memory/buffer.h"
#include "memory/copy.h"

const clw_view *clw_check_image_buffer(lua_State *L, int index, const clw_context *context,
                                       const clw_image_format *format, size_t *width, unsigned *access) {
  const clw_view *buffer = clw_check_view(L, index, "option 'buffer'");
  if (strcmp(buffer->block->type->kind, "buffer") != 0) {
    clw_raise_expected(L, index, "option 'buffer'", "a buffer from ctx:buffer (`data` copies other memory)");
  }
  clw_check_same_context(L, context, buffer->block->context, "the buffer");
  size_t channels = clw_count_channels(L, format, buffer);
  if (!*width) *width = clw_max((channels + format->channel_count - 1) / format->channel_count, 1);
  if (*width > channels / format->channel_count) {
    clw_fail(L, CLW_OUT_OF_RANGE, "pass a buffer that holds all the pixels, or a smaller `width`",
             "image: the buffer has %zu %s, too few for %zu pixels of %zu each", channels, format->channel->name,
             *width, format->channel_count);
  }
  clw_check_buffer_start(L, buffer, "an image over a buffer");
  unsigned allowed = buffer->readonly ? CLW_READS : buffer->block->kernel_access;
  if (*access & ~allowed) {
    clw_fail(L, CLW_INVALID_ARGUMENT, "leave `access` out to take the buffer's",
             "image: option 'access' allows more than the buffer does");
  }
  if (!*access) *access = allowed;
  clw_expose_buffer(L, buffer->block);
  return buffer;
}

static cl_int create_with_stand_in(void *holder) {
  clw_image *image = holder;
  const clw_context *context = image->block.context;
  cl_int status = CL_SUCCESS;
  cl_mem memory =
      clCreateBuffer(context->handle, CL_MEM_READ_WRITE | clw_eager_flag(context), image->block.size, NULL, &status);
  if (status != CL_SUCCESS) return status;
  image->layout.buffer = memory;
  status = clw_create_native_image(image);
  if (status != CL_SUCCESS) clReleaseMemObject(memory);
  image->owns_buffer = status == CL_SUCCESS;
  return status;
}

// False if the driver makes no image of a sub-buffer, which a view is, and in debug mode every buffer.
static bool lay_directly(lua_State *L, clw_image *image) {
  const clw_device *device = image->block.context->device;
  bool is_part = clw_needs_sub_buffer(image->bytes, image->offset, image->block.size, false);
  if (is_part && clw_has_quirk(device, CLW_QUIRK_BROKEN_SUB_BUFFER_IMAGES)) return false;
  clw_sub_buffer sub = clw_get_sub_buffer(L, image->bytes, image->offset, image->block.size, false);
  image->layout.buffer = sub.memory;
  cl_int status = clw_create_native_image(image);
  if (is_part && status == CL_INVALID_MEM_OBJECT) return false;
  clw_check_status(L, status, "clCreateImage", device->name);
  image->sub_buffer = is_part ? clw_retain(sub.holder) : NULL;
  return true;
}

void clw_lay_image_over(lua_State *L, clw_image *image, const clw_view *buffer) {
  static const clw_supply supply = {"clCreateImage", .create = create_with_stand_in};
  clw_context *context = image->block.context;
  image->bytes = buffer->block;
  image->offset = buffer->offset;
  image->readonly = buffer->readonly;
  if (lay_directly(L, image)) return;
  clw_allocate(L, context, &image->block.allocation, image->block.size, &supply);
  image->stand_in = clw_retain(clw_outside_buffer_new(L, context, image->layout.buffer));
}

// An image of one pixel, for the driver to turn a colour into bytes.
typedef struct sample {
  clw_counted counted;
  cl_mem image;
  clw_colour colour;
  unsigned char pixel[sizeof(clw_colour)];
} sample;

static void destroy_sample(clw_counted *counted) {
  if (((sample *)counted)->image) clReleaseMemObject(((sample *)counted)->image);
}

static const size_t corner[3] = {0}, one_pixel[3] = {1, 1, 1};

static cl_int submit_colour(const void *arguments, const clw_submission *to) {
  const sample *self = *(sample *const *)arguments;
  return clEnqueueFillImage(to->queue, self->image, &self->colour, corner, one_pixel, CLW_EVENTS(to));
}

static cl_int submit_read(const void *arguments, const clw_submission *to) {
  sample *self = *(sample *const *)arguments;
  return clEnqueueReadImage(to->queue, self->image, CL_FALSE, corner, one_pixel, 0, 0, self->pixel, CLW_EVENTS(to));
}

const unsigned char *clw_encode_colour(lua_State *L, const clw_image *image, clw_colour colour) {
  static const clw_lifetime lifetime = {.destroy = destroy_sample};
  static const cl_image_desc layout = {.image_type = CL_MEM_OBJECT_IMAGE1D, .image_width = 1};
  clw_context *context = image->block.context;
  sample *self = clw_new(L, &lifetime, sizeof *self, context);
  cl_int status = CL_SUCCESS;
  cl_mem memory = clCreateImage(context->handle, clw_access_flags(image->block.kernel_access), &image->format.native,
                                &layout, NULL, &status);
  clw_check_status(L, status, "clCreateImage", context->device->name);
  self->image = memory;
  self->colour = colour;
  clw_request request = {.call = "clEnqueueFillImage",
                         .name = "colour",
                         .order = {.queue = clw_service_queue(L, context)},
                         .submit = submit_colour,
                         .arguments = &self,
                         .arguments_size = sizeof(sample *),
                         .kept = &(clw_counted *){&self->counted},
                         .kept_count = 1};
  clw_run(L, &request);
  request.call = "clEnqueueReadImage";
  request.submit = submit_read;
  clw_run(L, &request);
  return self->pixel;
}
