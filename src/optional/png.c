// The module clw.optional.png, over libpng. picture.h describes its functions.
#include <errno.h>
#include <png.h>

#include "picture.h"

// Deflate can shrink nothing further than this.
enum { BEST_COMPRESSION = 1032 };

typedef struct coder {
  png_structp png;
  png_infop info;
} coder;

static void on_error(png_structp png, png_const_charp reason) { fail(png_get_error_ptr(png), reason, false); }

static void on_warning(png_structp png, png_const_charp reason) {
  (void)png;
  (void)reason;
}

static void read_bytes(png_structp png, png_bytep bytes, size_t size) {
  FILE *file = png_get_io_ptr(png);
  if (fread(bytes, 1, size, file) != size) png_error(png, ferror(file) ? strerror(errno) : "it is truncated");
}

static void write_bytes(png_structp png, png_bytep bytes, size_t size) {
  if (fwrite(bytes, 1, size, png_get_io_ptr(png)) != size) png_error(png, strerror(errno));
}

static int destroy_decoder(lua_State *L) {
  coder *self = lua_touserdata(L, 1);
  png_destroy_read_struct(&self->png, &self->info, NULL);
  return 0;
}

static int destroy_encoder(lua_State *L) {
  coder *self = lua_touserdata(L, 1);
  png_destroy_write_struct(&self->png, &self->info);
  return 0;
}

static void finish_creating(lua_State *L, coder *self) {
  self->info = png_create_info_struct(self->png);
  if (!self->info) fail(L, "libpng could not start", true);
  png_set_user_limits(self->png, PNG_UINT_31_MAX, PNG_UINT_31_MAX); // The caller has its own.
}

static void use_native_order(png_structp png) {
  if (*(const unsigned char *)&(uint16_t){1}) png_set_swap(png);
}

static int decode(lua_State *L) {
  FILE *file = check_stream(L);
  coder *self = push_guarded(L, sizeof *self, destroy_decoder);
  png_structp png = self->png = png_create_read_struct(PNG_LIBPNG_VER_STRING, L, on_error, on_warning);
  finish_creating(L, self);
  png_infop info = self->info;
  png_set_read_fn(png, file, read_bytes);
  png_set_crc_action(png, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);
  // Text, profiles and the like are passed over without being unpacked or kept, so their size does not matter.
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
  png_set_chunk_malloc_max(png, 0);
  png_read_info(png, info);

  size_t width = png_get_image_width(png, info), height = png_get_image_height(png, info);
  int depth = png_get_bit_depth(png, info), stored_channels = png_get_channels(png, info);
  bool has_palette = png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE;
  int channels = (has_palette ? 3 : stored_channels) + (png_get_valid(png, info, PNG_INFO_tRNS) != 0);
  int bits = depth == 16 || (depth == 1 && channels == 1) ? depth : 8;
  size_t row_size = width * (size_t)channels * (bits == 16 ? 2 : 1);
  lua_newtable(L);
  set_integer(L, "width", (lua_Integer)width);
  set_integer(L, "height", (lua_Integer)height);
  set_integer(L, "channels", channels);
  set_integer(L, "bits", bits);
  set_integer(L, "least_file_size", (lua_Integer)(width * height / BEST_COMPRESSION * depth * stored_channels / 8));
  unsigned char *samples = allocate(L, row_size * height);

  (bits == 1 ? png_set_packing : png_set_expand)(png);
  use_native_order(png);
  int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  if (png_get_rowbytes(png, info) != row_size) png_error(png, "its transparency does not suit its colours");
  png_set_benign_errors(png, false); // A wrong checksum of the pixels counts as one of those.
  for (int pass = 0; pass < passes; pass++) {
    for (size_t y = 0; y < height; y++) {
      png_read_row(png, samples + y * row_size, NULL);
      heed_interruption(L);
    }
  }
  png_set_benign_errors(png, true);
  png_read_end(png, NULL);
  return 0;
}

static int encode(lua_State *L) {
  static const int colour_types[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GA, PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGBA};
  FILE *file = check_stream(L);
  size_t width = (size_t)get_integer(L, PICTURE, "width"), height = (size_t)get_integer(L, PICTURE, "height");
  size_t channels = (size_t)get_integer(L, PICTURE, "channels");
  int bits = (int)get_integer(L, PICTURE, "bits");
  if (channels < 1 || channels > 4) return luaL_argerror(L, PICTURE, "wrong number of channels");
  size_t row_size = width * channels * (bits == 16 ? 2 : 1);
  const unsigned char *samples = get_samples(L, PICTURE, row_size * height);

  coder *self = push_guarded(L, sizeof *self, destroy_encoder);
  png_structp png = self->png = png_create_write_struct(PNG_LIBPNG_VER_STRING, L, on_error, on_warning);
  finish_creating(L, self);
  png_set_write_fn(png, file, write_bytes, NULL);
  png_set_IHDR(png, self->info, (png_uint_32)width, (png_uint_32)height, bits, colour_types[channels - 1],
               PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  png_write_info(png, self->info);
  png_set_packing(png);
  use_native_order(png);
  for (size_t y = 0; y < height; y++) {
    png_write_row(png, samples + y * row_size);
    heed_interruption(L);
  }
  png_write_end(png, NULL);
  return 0;
}

__attribute__((visibility("default"))) int luaopen_clw_optional_png(lua_State *L);

int luaopen_clw_optional_png(lua_State *L) {
  static const luaL_Reg functions[] = {{"decode", decode}, {"encode", encode}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
