// How an image stores its pixels, and what they are to the host.
#ifndef CLW_IMAGE_FORMAT_H
#define CLW_IMAGE_FORMAT_H

#include "runtime/context.h"
#include "types/dtype.h"

typedef struct clw_image_format {
  cl_image_format native;
  const char *order_name, *type_name; // The options `format` and `dtype`.
  const clw_dtype *channel;           // One stored number: a channel, or a whole packed pixel.
  size_t channel_count;               // Of stored numbers in a pixel.
  const clw_dtype *pixel;             // Their vector; just `channel` for three, as a 3-vector takes the room of four.
} clw_image_format;

static inline size_t clw_pixel_size(const clw_image_format *format) {
  return format->channel->size * format->channel_count;
}

// What clEnqueueFillImage takes: red, green, blue and alpha.
typedef union clw_colour {
  cl_float real[4];
  cl_uint whole[4];
} clw_colour;

// From the options `format` and `dtype`.
clw_image_format clw_read_image_format(lua_State *L, int options);

// Raises clw-unsupported unless every device of the context has images and samplers.
void clw_check_image_support(lua_State *L, const clw_context *context);

// The same for one format. `type` is a CL_MEM_OBJECT_IMAGE*, and `access` has CLW_READS and CLW_WRITES.
void clw_check_format_support(lua_State *L, const clw_context *context, const clw_image_format *format,
                              cl_mem_object_type type, unsigned access);

clw_colour clw_check_colour(lua_State *L, int index, const clw_image_format *format);

// ctx:image_formats
int clw_list_image_formats(lua_State *L);

#endif
