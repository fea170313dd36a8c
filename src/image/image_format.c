#include "image/image_format.h"

#include <stdio.h>
#include <string.h>

#include "base/args.h"
#include "base/module.h"
#include "base/table.h"
#include "memory/view.h"
#include "types/number.h"

// The name, the channels that are stored, and how far into red, green, blue and alpha they reach.
#define ORDERS(X)                                                                                                      \
  X("r", CL_R, 1, 1)                                                                                                   \
  X("a", CL_A, 1, 4)                                                                                                   \
  X("rg", CL_RG, 2, 2)                                                                                                 \
  X("ra", CL_RA, 2, 4)                                                                                                 \
  X("rgb", CL_RGB, 3, 3)                                                                                               \
  X("rgba", CL_RGBA, 4, 4)                                                                                             \
  X("bgra", CL_BGRA, 4, 4)                                                                                             \
  X("argb", CL_ARGB, 4, 4)                                                                                             \
  X("abgr", CL_ABGR, 4, 4)                                                                                             \
  X("intensity", CL_INTENSITY, 1, 1)                                                                                   \
  X("luminance", CL_LUMINANCE, 1, 1)                                                                                   \
  X("rx", CL_Rx, 1, 1)                                                                                                 \
  X("rgx", CL_RGx, 2, 2)                                                                                               \
  X("rgbx", CL_RGBx, 3, 3)                                                                                             \
  X("depth", CL_DEPTH, 1, 1)                                                                                           \
  X("srgb", CL_sRGB, 3, 3)                                                                                             \
  X("srgbx", CL_sRGBx, 4, 3)                                                                                           \
  X("srgba", CL_sRGBA, 4, 4)                                                                                           \
  X("sbgra", CL_sBGRA, 4, 4)

// What a kernel makes of a stored number.
typedef enum meaning { ITSELF, FROM_ZERO_TO_ONE, FROM_MINUS_ONE_TO_ONE } meaning;

// The name, the stored number, its meaning, and how many channels are packed into it (0 if it is just one).
#define TYPES(X)                                                                                                       \
  X("unorm_int8", CL_UNORM_INT8, CLW_UCHAR, FROM_ZERO_TO_ONE, 0)                                                       \
  X("unorm_int16", CL_UNORM_INT16, CLW_USHORT, FROM_ZERO_TO_ONE, 0)                                                    \
  X("snorm_int8", CL_SNORM_INT8, CLW_CHAR, FROM_MINUS_ONE_TO_ONE, 0)                                                   \
  X("snorm_int16", CL_SNORM_INT16, CLW_SHORT, FROM_MINUS_ONE_TO_ONE, 0)                                                \
  X("signed_int8", CL_SIGNED_INT8, CLW_CHAR, ITSELF, 0)                                                                \
  X("signed_int16", CL_SIGNED_INT16, CLW_SHORT, ITSELF, 0)                                                             \
  X("signed_int32", CL_SIGNED_INT32, CLW_INT, ITSELF, 0)                                                               \
  X("unsigned_int8", CL_UNSIGNED_INT8, CLW_UCHAR, ITSELF, 0)                                                           \
  X("unsigned_int16", CL_UNSIGNED_INT16, CLW_USHORT, ITSELF, 0)                                                        \
  X("unsigned_int32", CL_UNSIGNED_INT32, CLW_UINT, ITSELF, 0)                                                          \
  X("half_float", CL_HALF_FLOAT, CLW_HALF, ITSELF, 0)                                                                  \
  X("float", CL_FLOAT, CLW_FLOAT, ITSELF, 0)                                                                           \
  X("unorm_short_565", CL_UNORM_SHORT_565, CLW_USHORT, FROM_ZERO_TO_ONE, 3)                                            \
  X("unorm_short_555", CL_UNORM_SHORT_555, CLW_USHORT, FROM_ZERO_TO_ONE, 3)                                            \
  X("unorm_int_101010", CL_UNORM_INT_101010, CLW_UINT, FROM_ZERO_TO_ONE, 3)                                            \
  X("unorm_int_101010_2", CL_UNORM_INT_101010_2, CLW_UINT, FROM_ZERO_TO_ONE, 4)

typedef struct channel_order {
  cl_channel_order id;
  size_t channels, components;
} channel_order;

typedef struct channel_type {
  cl_channel_type id;
  clw_scalar scalar;
  meaning meaning;
  size_t packed;
} channel_type;

#define NAME(name, ...) (name),
#define FACTS(name, ...) {__VA_ARGS__},
static const char *const order_names[] = {ORDERS(NAME) NULL};
static const char *const type_names[] = {TYPES(NAME) NULL};
static const channel_order orders[] = {ORDERS(FACTS)};
static const channel_type types[] = {TYPES(FACTS)};

static const channel_order *find_order(cl_channel_order id) {
  for (size_t i = 0; i < CLW_COUNT(orders); i++) {
    if (orders[i].id == id) return &orders[i];
  }
  return NULL;
}

static const channel_type *find_type(cl_channel_type id) {
  for (size_t i = 0; i < CLW_COUNT(types); i++) {
    if (types[i].id == id) return &types[i];
  }
  return NULL;
}

static clw_image_format make_format(const channel_order *order, const channel_type *type) {
  clw_image_format format = {
      {order->id, type->id},          order_names[order - orders],        type_names[type - types],
      clw_scalar_dtype(type->scalar), type->packed ? 1 : order->channels, NULL};
  format.pixel = format.channel;
  if (format.channel_count % 2 == 0) {
    char name[CLW_LONGEST_NAME];
    snprintf(name, sizeof name, "%s%zu", format.channel->c_name, format.channel_count);
    format.pixel = clw_find_c_dtype(name);
  }
  return format;
}

// An element type's name, such as "half" or "uint8", stands for the channel type that holds just that.
static const channel_type *check_type(lua_State *L, int index) {
  const clw_dtype *element = clw_find_dtype(L, clw_check_string(L, index, "dtype"));
  for (size_t i = 0; i < CLW_COUNT(types); i++) {
    if (types[i].meaning == ITSELF && clw_scalar_dtype(types[i].scalar) == element) return &types[i];
  }
  return &types[clw_check_choice(L, index, "dtype", type_names)];
}

clw_image_format clw_read_image_format(lua_State *L, int options) {
  int rgba = (int)(find_order(CL_RGBA) - orders);
  const channel_order *order = &orders[clw_option_choice(L, options, "format", order_names, rgba)];
  bool typed = clw_push_option(L, options, "dtype");
  return make_format(order, typed ? check_type(L, lua_gettop(L)) : find_type(CL_UNORM_INT8));
}

void clw_check_image_support(lua_State *L, const clw_context *context) {
  for (size_t i = 0; i < context->device_count; i++) {
    if (clw_device_number(L, context->devices[i], CL_DEVICE_IMAGE_SUPPORT)) continue;
    clw_raise_unsupported(L, context->devices[i], "images and samplers (image_support)",
                          "keep the pixels in a buffer, or choose a device whose image_support is true");
  }
}

// The driver's formats that are in the tables above, in their order, in memory that lasts for the call.
static clw_image_format *supported_formats(lua_State *L, const clw_context *context, cl_mem_object_type type,
                                           unsigned access, size_t *count) {
  cl_uint listed = 0;
  cl_int status = clGetSupportedImageFormats(context->handle, clw_access_flags(access), type, 0, NULL, &listed);
  cl_image_format *natives = clw_scratch(L, status == CL_SUCCESS ? listed : 0, sizeof *natives);
  if (status == CL_SUCCESS && listed) {
    status = clGetSupportedImageFormats(context->handle, clw_access_flags(access), type, listed, natives, NULL);
  }
  clw_check_status(L, status, "clGetSupportedImageFormats", context->device->name);
  bool present[CLW_COUNT(orders)][CLW_COUNT(types)] = {0};
  for (size_t i = 0; i < listed; i++) {
    const channel_order *order = find_order(natives[i].image_channel_order);
    const channel_type *stored = find_type(natives[i].image_channel_data_type);
    if (order && stored && (!stored->packed || stored->packed == order->channels)) {
      present[order - orders][stored - types] = true;
    }
  }
  clw_image_format *formats = clw_scratch(L, listed, sizeof *formats);
  *count = 0;
  for (size_t i = 0; i < CLW_COUNT(orders); i++) {
    for (size_t j = 0; j < CLW_COUNT(types); j++) {
      if (present[i][j]) formats[(*count)++] = make_format(&orders[i], &types[j]);
    }
  }
  return formats;
}

void clw_check_format_support(lua_State *L, const clw_context *context, const clw_image_format *format,
                              cl_mem_object_type type, unsigned access) {
  size_t count = 0;
  const clw_image_format *formats = supported_formats(L, context, type, access, &count);
  for (size_t i = 0; i < count; i++) {
    if (memcmp(&formats[i].native, &format->native, sizeof format->native) == 0) return;
  }
  clw_push_constant(L, clw_memory_types, type);
  const char *type_name = lua_tostring(L, -1);
  lua_pushliteral(L, "");
  for (size_t i = 0; i < count; i++) {
    if (formats[i].type_name != format->type_name) continue;
    clw_format(L, "%s \"%s\"", lua_rawlen(L, -1) ? "," : "; with that dtype it has", formats[i].order_name);
    lua_concat(L, 2);
  }
  const char *hint = clw_format(L, "choose from ctx:image_formats{type = \"%s\"}%s", type_name, lua_tostring(L, -1));
  const char *feature =
      clw_format(L, "the image format \"%s\" of \"%s\" for an %s", format->order_name, format->type_name, type_name);
  clw_raise_unsupported(L, context->device, feature, hint);
}

int clw_list_image_formats(lua_State *L) {
  static const char *const names[] = {"type", "access", NULL};
  // In the order of their numbers.
  static const char *const kinds[] = {"image2d",        "image3d", "image2d_array", "image1d", "image1d_array",
                                      "image1d_buffer", NULL};
  const clw_context *context = clw_check(L, 1, &clw_context_class, NULL);
  lua_settop(L, 2);
  clw_check_options(L, 2, names);
  cl_mem_object_type type = CL_MEM_OBJECT_IMAGE2D + (cl_uint)clw_option_choice(L, 2, "type", kinds, 0);
  unsigned access = clw_push_option(L, 2, "access") ? clw_check_mode(L, -1, "access") : CLW_READS | CLW_WRITES;
  bool has_images = true;
  for (size_t i = 0; i < context->device_count; i++) {
    has_images = has_images && clw_device_number(L, context->devices[i], CL_DEVICE_IMAGE_SUPPORT);
  }
  size_t count = 0;
  const clw_image_format *formats = has_images ? supported_formats(L, context, type, access, &count) : NULL;
  lua_createtable(L, (int)count, 0);
  for (size_t i = 0; i < count; i++) {
    lua_createtable(L, 0, 2);
    clw_set_text(L, "format", formats[i].order_name);
    clw_set_text(L, "dtype", formats[i].type_name);
    clw_append(L, -2);
  }
  clw_set_printer(L, "image_formats");
  return 1;
}

// Of the number on top of the stack. Drivers would clamp it, which hides a colour given from 0 to 255.
static void store_component(lua_State *L, const channel_type *type, clw_colour *colour, size_t position) {
  const char *range = type->meaning == FROM_ZERO_TO_ONE        ? "numbers from 0 to 1"
                      : type->meaning == FROM_MINUS_ONE_TO_ONE ? "numbers from -1 to 1"
                                                               : clw_scalar_range(type->scalar);
  double value = lua_tonumber(L, -1);
  int64_t stored = 0;
  bool fits = lua_type(L, -1) == LUA_TNUMBER &&
              (type->meaning == ITSELF ? clw_store_number(L, -1, type->scalar, &stored)
                                       : value <= 1 && value >= (type->meaning == FROM_ZERO_TO_ONE ? 0 : -1));
  if (!fits) {
    const char *got = clw_describe(L, -1);
    clw_fail(L, CLW_INVALID_ARGUMENT, clw_format(L, "give the colour as a kernel sees it, in %s", range),
             "fill: a colour for \"%s\" has %s, got %s", type_names[type - types], range, got);
  }
  if (type->meaning == ITSELF && type->scalar < CLW_HALF) {
    colour->whole[position] = (cl_uint)clw_load_integer(type->scalar, &stored);
  } else {
    colour->real[position] = (float)value;
  }
}

clw_colour clw_check_colour(lua_State *L, int index, const clw_image_format *format) {
  size_t least = find_order(format->native.image_channel_order)->components;
  bool single = lua_type(L, index) == LUA_TNUMBER;
  size_t count = single ? 4 : lua_istable(L, index) ? clw_check_list(L, index, "the colour") : 0;
  if (count < least || count > 4) {
    const char *list = least == 4 ? "a list of 4" : clw_format(L, "a list of %zu to 4", least);
    clw_raise_expected(L, index, "the colour", clw_format(L, "a number or %s: red, green, blue, alpha", list));
  }
  clw_colour colour = {0};
  for (size_t i = 0; i < count; i++) {
    if (!single) lua_geti(L, index, (lua_Integer)i + 1);
    if (single) lua_pushvalue(L, index);
    store_component(L, find_type(format->native.image_channel_data_type), &colour, i);
    lua_pop(L, 1);
  }
  return colour;
}
