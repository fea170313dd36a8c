// Images. To the ordering of commands an image is its pixels, packed row after row.
#ifndef CLW_IMAGE_H
#define CLW_IMAGE_H

#include "image/image_format.h"
#include "memory/view.h"

// A box of pixels, as OpenCL takes it: x first, and the layers after the last dimension.
typedef struct clw_region {
  size_t origin[3], extent[3];
  clw_shape shape; // The extent as scripts give it: outermost first.
} clw_region;

typedef struct clw_image {
  clw_block block;
  clw_image_format format;
  cl_image_desc layout; // A length that it does not have is 0.
  clw_region whole;

  // Whose bytes the pixels are: its own block, or the buffer that it lies over, which is then its owner.
  clw_block *bytes;
  size_t offset;
  clw_counted *sub_buffer; // Keeps the sub-buffer that it was made from.
  clw_block *stand_in;     // Where the driver refused that: the buffer that kernels get, with a copy of the pixels.
  bool owns_buffer;        // It holds a reference to `layout.buffer`, which is that of `stand_in`.
  bool readonly;
  bool uncleared; // Its zeros are still to be written.

  // image_map.c
  size_t mapped_row_pitch, mapped_slice_pitch;
  clw_block *unsaved; // The pixels of a map that is a copy, until they are written back.
  clw_region unsaved_region;
} clw_image;

extern const clw_class clw_image_class;

// The user value beside the context: the memory object that the image lies over, or nil.
enum { CLW_IMAGE_BUFFER = CLW_PARENT + 1 };

static inline bool clw_is_over_buffer(const clw_image *image) { return image->bytes != &image->block; }

// The bytes from the region's first pixel to its last.
clw_access clw_image_access(const clw_image *image, const clw_region *region, unsigned mode);

// "image2d_t", as a kernel declares it.
const char *clw_image_type_name(const clw_image *image);

void clw_check_image_writable(lua_State *L, const clw_image *image);

// image_create.c: ctx:image
int clw_create_image(lua_State *L);
cl_int clw_create_native_image(void *holder); // For a clw_supply.

// image_buffer.c: checks the option `buffer`, and completes a width or an access that is 0 from it.
const clw_view *clw_check_image_buffer(lua_State *L, int index, const clw_context *context,
                                       const clw_image_format *format, size_t *width, unsigned *access);
void clw_lay_image_over(lua_State *L, clw_image *image, const clw_view *buffer);
// The bytes of a pixel of this colour, which last for the call.
const unsigned char *clw_encode_colour(lua_State *L, const clw_image *image, clw_colour colour);

// image_transfer.c
extern const luaL_Reg clw_image_transfer_methods[];
// From the options `origin` and `extent`.
clw_region clw_read_image_region(lua_State *L, int options, const clw_image *image);
static inline size_t clw_region_size(const clw_image *image, const clw_region *region) {
  return clw_shape_count(&region->shape) * clw_pixel_size(&image->format);
}
// Of the host array that holds the region.
clw_shape clw_pixel_array_shape(const clw_image *image, const clw_region *region);
// Raises unless the memory holds pixels or channels of this format, and returns how many channels.
size_t clw_count_channels(lua_State *L, const clw_image_format *format, const clw_view *view);
// Copies between a region and packed pixels at `offset` in `other`. `strict` is 0 or CLW_STRICT.
clw_command *clw_enqueue_pixels(lua_State *L, clw_image *image, const clw_region *region, clw_block *other,
                                size_t offset, bool to_other, clw_order order, unsigned strict);
// Gives a new image the pixels of the memory or image at `source`, and waits.
void clw_write_first_pixels(lua_State *L, clw_image *image, int source);
// Writes zeros, which every later command follows.
void clw_clear_image(lua_State *L, clw_image *image, clw_queue *queue);

// image_map.c: image:map, and what must come before the next command on an image that was mapped.
int clw_map_image(lua_State *L);
void clw_prepare_image_maps(lua_State *L, const clw_access *access, clw_queue *queue);

#endif
