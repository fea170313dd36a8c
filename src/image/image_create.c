// ctx:image: from its options to an image of the right kind, within the device's limits.
#include "base/args.h"
#include "image/image.h"
#include "memory/mapping.h"
#include "memory/transfer.h"
#include "runtime/ending.h"

// DATA and BUFFER are those options, or nil.
enum { CONTEXT = 1, OPTIONS, DATA, BUFFER };

static void destroy(clw_block *block) {
  clw_image *image = (clw_image *)block;
  clw_discard_mappings(block);
  if (block->memory) clReleaseMemObject(block->memory);
  if (image->owns_buffer) clReleaseMemObject(image->layout.buffer);
  clw_drop(image->sub_buffer);
  clw_drop(image->stand_in);
  clw_drop(image->unsaved);
}

static void prepare(lua_State *L, const clw_access *access, clw_queue *queue, bool will_run) {
  (void)will_run;
  clw_image *image = (clw_image *)access->resource;
  clw_prepare_image_maps(L, access, queue);
  if (clw_upkeep_failed(&image->block)) image->uncleared = true;
  if (image->uncleared) clw_clear_image(L, image, queue);
}

static size_t read_length(lua_State *L, const char *name) {
  if (!clw_push_option(L, OPTIONS, name)) return 0;
  int value = lua_gettop(L);
  size_t length = clw_check_count(L, value, clw_format(L, "option '%s'", name), CLW_INVALID_SIZE);
  if (length == 0) {
    clw_fail(L, CLW_INVALID_SIZE, "pass at least 1, and leave out the lengths that the image does not have",
             "image: option '%s' is 0, and an image cannot be empty", name);
  }
  lua_settop(L, value - 1);
  return length;
}

static _Noreturn void raise_layout(lua_State *L, const char *problem) {
  clw_fail(L, CLW_INVALID_ARGUMENT,
           "give `width` for 1-D, `height` too for 2-D and `depth` too for 3-D; `layers` makes an array of 1-D or 2-D "
           "images, and `buffer` a 1-D image over that buffer",
           "image: %s", problem);
}

static void take_lengths_from_data(lua_State *L, const clw_image_format *format, cl_image_desc *layout) {
  if (clw_to_object(L, DATA, &clw_image_class)) {
    const cl_image_desc *model = &((clw_image *)clw_check(L, DATA, &clw_image_class, NULL))->layout;
    *layout = (cl_image_desc){.image_width = model->image_width,
                              .image_height = model->image_height,
                              .image_depth = model->image_depth,
                              .image_array_size = model->image_array_size};
    return;
  }
  const clw_view *data = clw_check_view(L, DATA, "option 'data'");
  clw_count_channels(L, format, data);
  size_t rank = data->shape.rank;
  const size_t *extents = data->shape.extents;
  bool has_channel_axis = data->dtype->size < clw_pixel_size(format);
  if (rank == 0 || (has_channel_axis && extents[--rank] != format->channel_count) || rank < 1 || rank > 3 ||
      data->count == 0) {
    raise_layout(L, "`width` is missing, and the shape of `data` is not that of an image of this format");
  }
  layout->image_width = extents[rank - 1];
  if (rank >= 2) layout->image_height = extents[rank - 2];
  if (rank == 3) layout->image_depth = extents[0];
}

static cl_image_desc read_layout(lua_State *L, const clw_image_format *format) {
  cl_image_desc layout = {0};
  layout.image_width = read_length(L, "width");
  layout.image_height = read_length(L, "height");
  layout.image_depth = read_length(L, "depth");
  layout.image_array_size = read_length(L, "layers");
  bool flat = !layout.image_height && !layout.image_depth && !layout.image_array_size;
  if (!lua_isnil(L, BUFFER)) {
    if (!flat) raise_layout(L, "an image over a buffer has only a width");
    if (!lua_isnil(L, DATA)) raise_layout(L, "an image over a buffer takes no `data`: it has the buffer's");
    layout.image_type = CL_MEM_OBJECT_IMAGE1D_BUFFER;
    return layout;
  }
  if (flat && !layout.image_width && !lua_isnil(L, DATA)) take_lengths_from_data(L, format, &layout);
  if (!layout.image_width) raise_layout(L, "`width` is missing");
  if (layout.image_depth && !layout.image_height) raise_layout(L, "`depth` needs `height`");
  if (layout.image_depth && layout.image_array_size) raise_layout(L, "a 3-D image cannot have `layers`");
  if (layout.image_array_size) {
    layout.image_type = layout.image_height ? CL_MEM_OBJECT_IMAGE2D_ARRAY : CL_MEM_OBJECT_IMAGE1D_ARRAY;
  } else if (layout.image_height) {
    layout.image_type = layout.image_depth ? CL_MEM_OBJECT_IMAGE3D : CL_MEM_OBJECT_IMAGE2D;
  } else {
    layout.image_type = CL_MEM_OBJECT_IMAGE1D;
  }
  return layout;
}

static void check_length(lua_State *L, const clw_context *context, const char *name, size_t length, clw_limit limit) {
  const clw_device *device = clw_tightest_device(context, limit);
  size_t most = device->limits[limit];
  if (length <= most) return;
  const char *hint =
      clw_format(L, "split it into images with %s = %zu at most, or keep the pixels in a buffer", name, most);
  clw_raise_excess(L, (clw_excess){device, clw_limit_name(limit), length, most, hint},
                   "image: %s = %zu is more than the %zu that '%s' allows (%s)", name, length, most, device->name,
                   clw_limit_name(limit));
}

static void check_limits(lua_State *L, const clw_context *context, const cl_image_desc *layout) {
  bool solid = layout->image_depth != 0, over_buffer = layout->image_type == CL_MEM_OBJECT_IMAGE1D_BUFFER;
  clw_limit width = solid ? CLW_IMAGE3D_MAX_WIDTH : CLW_IMAGE2D_MAX_WIDTH;
  check_length(L, context, "width", layout->image_width, over_buffer ? CLW_IMAGE_MAX_BUFFER_SIZE : width);
  check_length(L, context, "height", layout->image_height, solid ? CLW_IMAGE3D_MAX_HEIGHT : CLW_IMAGE2D_MAX_HEIGHT);
  check_length(L, context, "depth", layout->image_depth, CLW_IMAGE3D_MAX_DEPTH);
  check_length(L, context, "layers", layout->image_array_size, CLW_IMAGE_MAX_ARRAY_SIZE);
}

static clw_region whole_region(const cl_image_desc *layout) {
  const size_t lengths[] = {layout->image_width, layout->image_height, layout->image_depth, layout->image_array_size};
  clw_region whole = {.extent = {1, 1, 1}};
  size_t rank = 0;
  for (size_t i = 0; i < CLW_COUNT(lengths) && rank < 3; i++) {
    if (lengths[i]) whole.extent[rank++] = lengths[i];
  }
  whole.shape.rank = rank;
  for (size_t i = 0; i < rank; i++) whole.shape.extents[i] = whole.extent[rank - 1 - i];
  return whole;
}

cl_int clw_create_native_image(void *holder) {
  clw_image *image = holder;
  const clw_context *context = image->block.context;
  cl_mem_flags flags = clw_access_flags(image->block.kernel_access);
  if (!clw_is_over_buffer(image)) flags |= clw_eager_flag(context);
  cl_int status = CL_SUCCESS;
  cl_mem memory = clCreateImage(context->handle, flags, &image->format.native, &image->layout, NULL, &status);
  if (status == CL_SUCCESS) image->block.memory = memory;
  return status;
}

// Drivers differ on padding channels, and a copy of larger pixels than clw counts on would overrun the host's memory.
static void check_pixel_size(lua_State *L, const clw_image *image) {
  const clw_device *device = image->block.context->device;
  size_t size = 0, expected = clw_pixel_size(&image->format);
  cl_int status = clGetImageInfo(image->block.memory, CL_IMAGE_ELEMENT_SIZE, sizeof size, &size, NULL);
  clw_check_status(L, status, "clGetImageInfo", device->name);
  if (size == expected) return;
  const char *feature = clw_format(L, "the image format \"%s\" of \"%s\" with pixels of %zu bytes (it has %zu)",
                                   image->format.order_name, image->format.type_name, expected, size);
  clw_raise_unsupported(L, device, feature, "choose a format without padding, such as \"rgba\"");
}

// Of the image at index 1, from the data at index 2.
static int give_contents(lua_State *L) {
  clw_image *image = clw_check(L, 1, &clw_image_class, NULL);
  if (!lua_isnil(L, 2)) {
    clw_write_first_pixels(L, image, 2);
  } else if (!clw_is_over_buffer(image)) {
    clw_clear_image(L, image, clw_service_queue(L, image->block.context));
  }
  return 0;
}

static int push_image(lua_State *L, clw_image *image) {
  clw_push_owned(L, &clw_image_class, sizeof(clw_object), image, image->block.context);
  lua_pushvalue(L, BUFFER);
  lua_setiuservalue(L, -2, CLW_IMAGE_BUFFER);
  lua_pushcfunction(L, give_contents);
  lua_pushvalue(L, -2);
  lua_pushvalue(L, DATA);
  if (lua_pcall(L, 2, 0, 0) == LUA_OK) return 1;
  clw_revoke(image); // Or it would count against the budget until the next collection.
  return lua_error(L);
}

int clw_create_image(lua_State *L) {
  static const char *const names[] = {"format", "dtype", "width",  "height", "depth", "layers",
                                      "data",   "label", "access", "buffer", NULL};
  static const clw_block_type type = {.kind = "image", .hooks = {prepare, NULL}, .destroy = destroy};
  static const clw_supply supply = {"clCreateImage", .create = clw_create_native_image};
  clw_context *context = clw_check(L, CONTEXT, &clw_context_class, NULL);
  lua_settop(L, OPTIONS);
  clw_check_options(L, OPTIONS, names);
  if (!clw_push_option(L, OPTIONS, "data")) lua_pushnil(L);
  if (!clw_push_option(L, OPTIONS, "buffer")) lua_pushnil(L);
  clw_image_format format = clw_read_image_format(L, OPTIONS);
  const char *label = clw_option_string(L, OPTIONS, "label");
  unsigned access = clw_push_option(L, OPTIONS, "access") ? clw_check_mode(L, -1, "access") : 0;
  if (lua_istable(L, DATA)) {
    clw_push_values(L, DATA, format.channel, NULL, NULL);
    lua_replace(L, DATA);
  }
  cl_image_desc layout = read_layout(L, &format);
  const clw_view *buffer =
      lua_isnil(L, BUFFER) ? NULL : clw_check_image_buffer(L, BUFFER, context, &format, &layout.image_width, &access);
  if (!access) access = CLW_READS | CLW_WRITES;
  clw_check_image_support(L, context);
  check_limits(L, context, &layout);
  clw_check_format_support(L, context, &format, layout.image_type, access);

  clw_image *image = clw_block_new(L, &type, sizeof *image, buffer ? (void *)buffer->block : context, context, label);
  image->format = format;
  image->layout = layout;
  image->whole = whole_region(&layout);
  image->bytes = &image->block;
  image->block.size = clw_region_size(image, &image->whole);
  image->block.kernel_access = access;
  image->block.maps_whole = true;
  if (buffer) clw_lay_image_over(L, image, buffer);
  if (!buffer) clw_allocate(L, context, &image->block.allocation, image->block.size, &supply);
  check_pixel_size(L, image);
  if (context->debug) clw_list_leaks_at_close(L);
  return push_image(L, image);
}
