// The class of images, and its fields.
#include "image/image.h"

#include "base/args.h"
#include "base/module.h"
#include "base/table.h"

static size_t position_of(const clw_image *image, size_t x, size_t y, size_t z) {
  const size_t *lengths = image->whole.extent;
  return (z * lengths[1] + y) * lengths[0] + x;
}

clw_access clw_image_access(const clw_image *image, const clw_region *region, unsigned mode) {
  const size_t *origin = region->origin, *extent = region->extent;
  size_t pixel = clw_pixel_size(&image->format), first = position_of(image, origin[0], origin[1], origin[2]);
  size_t count = position_of(image, extent[0], extent[1] - 1, extent[2] - 1);
  return clw_block_access(image->bytes, image->offset + first * pixel, count * pixel, mode);
}

const char *clw_image_type_name(const clw_image *image) {
  bool depth = image->format.native.image_channel_order == CL_DEPTH;
  switch (image->layout.image_type) {
    case CL_MEM_OBJECT_IMAGE1D: return "image1d_t";
    case CL_MEM_OBJECT_IMAGE1D_ARRAY: return "image1d_array_t";
    case CL_MEM_OBJECT_IMAGE1D_BUFFER: return "image1d_buffer_t";
    case CL_MEM_OBJECT_IMAGE2D: return depth ? "image2d_depth_t" : "image2d_t";
    case CL_MEM_OBJECT_IMAGE2D_ARRAY: return depth ? "image2d_array_depth_t" : "image2d_array_t";
    default: return "image3d_t";
  }
}

void clw_check_image_writable(lua_State *L, const clw_image *image) {
  if (!image->readonly) return;
  clw_fail(L, CLW_INVALID_ARGUMENT, "make the image over writable memory, or with `data` in place of `buffer`",
           "%s: the image lies over a read-only buffer", clw_state_of(L)->call);
}

static void release(lua_State *L, void *image) {
  clw_revoke(image);
  lua_pushnil(L);
  lua_setiuservalue(L, 1, CLW_IMAGE_BUFFER);
}

static const char *describe(lua_State *L, const clw_object *object) {
  const clw_image *image = (const clw_image *)object->claim->target;
  return clw_format(L, "an %s of %s %s", clw_image_type_name(image), image->format.order_name, image->format.type_name);
}

static void get_format(lua_State *L, void *image) { lua_pushstring(L, ((clw_image *)image)->format.order_name); }

static void get_dtype(lua_State *L, void *image) { lua_pushstring(L, ((clw_image *)image)->format.type_name); }

static void get_pixel(lua_State *L, void *image) { lua_pushstring(L, ((clw_image *)image)->format.pixel->name); }

// Drivers disagree about the lengths that an image does not have.
#define LENGTH_FIELD(name, member)                                                                                     \
  static void get_##name(lua_State *L, void *image) {                                                                  \
    lua_pushinteger(L, (lua_Integer)((clw_image *)image)->layout.member);                                              \
  }
LENGTH_FIELD(width, image_width)
LENGTH_FIELD(height, image_height)
LENGTH_FIELD(depth, image_depth)
LENGTH_FIELD(layers, image_array_size)

static void get_shape(lua_State *L, void *image) {
  const clw_shape *shape = &((clw_image *)image)->whole.shape;
  clw_push_counts(L, shape->extents, shape->rank);
}

static void get_size(lua_State *L, void *image) { lua_pushinteger(L, (lua_Integer)((clw_block *)image)->size); }

static void get_label(lua_State *L, void *image) { lua_pushstring(L, ((clw_block *)image)->allocation.label); }

static void get_access(lua_State *L, void *image) {
  lua_pushstring(L, clw_mode_name(((clw_block *)image)->kernel_access));
}

static void get_buffer(lua_State *L, void *image) {
  (void)image;
  lua_getiuservalue(L, 1, CLW_IMAGE_BUFFER);
}

static void get_handle(lua_State *L, void *target) {
  clw_image *image = target;
  if (image->stand_in) {
    clw_raise_unsupported(L, image->block.context->device, "native images over a part of a buffer",
                          "make the image over a whole buffer, outside debug mode");
  }
  clw_access access = clw_image_access(image, &image->whole, CLW_READS | CLW_WRITES);
  clw_prepare_for_export(L, &access);
  lua_pushlightuserdata(L, image->block.memory);
}

static cl_int ask(void *image, cl_uint id, size_t size, void *value, size_t *size_returned) {
  bool of_image = id >= CL_IMAGE_FORMAT && id <= CL_IMAGE_NUM_SAMPLES;
  return (of_image ? clGetImageInfo : clGetMemObjectInfo)(((clw_block *)image)->memory, id, size, value, size_returned);
}

static const clw_query queries[] = {
    CLW_QUERY(CL_IMAGE_, FORMAT, CLW_NUMBER),
    CLW_QUERY(CL_IMAGE_, ELEMENT_SIZE, CLW_NUMBER),
    CLW_QUERY(CL_IMAGE_, ROW_PITCH, CLW_NUMBER),
    CLW_QUERY(CL_IMAGE_, SLICE_PITCH, CLW_NUMBER),
    CLW_QUERY(CL_IMAGE_, WIDTH, CLW_NUMBER),
    CLW_QUERY(CL_IMAGE_, HEIGHT, CLW_NUMBER),
    CLW_QUERY(CL_IMAGE_, DEPTH, CLW_NUMBER),
    CLW_QUERY(CL_IMAGE_, ARRAY_SIZE, CLW_NUMBER),
    CLW_QUERY(CL_IMAGE_, BUFFER, CLW_HANDLE),
    CLW_QUERY(CL_IMAGE_, NUM_MIP_LEVELS, CLW_NUMBER),
    CLW_QUERY(CL_IMAGE_, NUM_SAMPLES, CLW_NUMBER),
    CLW_MEMORY_QUERIES,
    {0},
};

static const clw_field fields[] = {{"format", get_format}, {"dtype", get_dtype},        {"pixel", get_pixel},
                                   {"width", get_width},   {"height", get_height},      {"depth", get_depth},
                                   {"layers", get_layers}, {"shape", get_shape},        {"size", get_size},
                                   {"label", get_label},   {"access", get_access},      {"buffer", get_buffer},
                                   {"handle", get_handle}, {"context", clw_get_parent}, {0}};

const clw_class clw_image_class = {.name = "image",
                                   .methods = clw_image_transfer_methods,
                                   .fields = fields,
                                   .queries = queries,
                                   .ask = ask,
                                   .user_values = CLW_IMAGE_BUFFER,
                                   .release = release,
                                   .describe = describe};

void clw_open_images(lua_State *L) {
  static const luaL_Reg methods[] = {{"map", clw_map_image}, {NULL, NULL}};
  static const luaL_Reg context_methods[] = {
      {"image", clw_create_image}, {"image_formats", clw_list_image_formats}, {NULL, NULL}};
  clw_push_printer(L, "image_formats"); // Made now, for Lua to fill in.
  lua_pop(L, 1);
  clw_define_class(L, &clw_image_class);
  clw_add_methods(L, &clw_image_class, methods);
  clw_add_methods(L, &clw_context_class, context_methods);
}
