// The module clw.optional.jpeg, over libjpeg-turbo. picture.h describes its functions.
#include <errno.h>
// Each of these needs the one before.
// clang-format off
#include <stdio.h>
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "picture.h"

// Each scan goes over the whole picture, however few bytes it has. Encoders write about ten.
enum { MOST_SCANS = 100 };

// Cameras pad their data with a few bytes. More than that are the remains of data that was misread.
enum { MOST_PADDING = 8 };

enum { EXIF_MARKER = JPEG_APP0 + 1, RGB = 3, CMYK = 4 };

typedef struct coder {
  union {
    struct jpeg_common_struct common;
    struct jpeg_decompress_struct decoder;
    struct jpeg_compress_struct encoder;
  };
  struct jpeg_error_mgr errors;
  struct jpeg_progress_mgr progress;
  lua_State *L;
} coder;

static void on_error(j_common_ptr common) {
  lua_State *L = ((coder *)common)->L;
  int code = common->err->msg_code;
  if (code == JERR_FILE_WRITE) fail(L, strerror(errno), false);
  if (code == JWRN_JPEG_EOF || code == JERR_INPUT_EMPTY) fail(L, "it is truncated", false);
  char reason[JMSG_LENGTH_MAX];
  common->err->format_message(common, reason);
  fail(L, reason,
       code == JERR_BAD_PRECISION || code == JERR_SOF_UNSUPPORTED || code == JERR_NOT_COMPILED ||
           code == JERR_IMAGE_TOO_BIG || code == JERR_OUT_OF_MEMORY);
}

// After most warnings the library would go on with pixels that it makes up.
static void on_message(j_common_ptr common, int level) {
  if (level >= 0) return;
  switch (common->err->msg_code) {
    case JWRN_JFIF_MAJOR:
    case JWRN_ADOBE_XFORM:
    case JWRN_NOT_SEQUENTIAL: return;
    case JWRN_EXTRANEOUS_DATA:
      if (((coder *)common)->decoder.input_scan_number == 0 || common->err->msg_parm.i[0] <= MOST_PADDING) return;
      break;
    default: break;
  }
  on_error(common);
}

static void on_progress(j_common_ptr common) {
  const coder *self = (coder *)common;
  if (common->is_decompressor && self->decoder.input_scan_number > MOST_SCANS) {
    fail(self->L, lua_pushfstring(self->L, "it has over %d scans", (int)MOST_SCANS), true);
  }
  heed_interruption(self->L);
}

static int destroy(lua_State *L) {
  jpeg_destroy(lua_touserdata(L, 1));
  return 0;
}

static coder *push_coder(lua_State *L, bool decodes) {
  coder *self = push_guarded(L, sizeof *self, destroy);
  self->L = L;
  self->common.err = jpeg_std_error(&self->errors);
  self->errors.error_exit = on_error;
  self->errors.emit_message = on_message;
  if (decodes) {
    jpeg_create_decompress(&self->decoder);
  } else {
    jpeg_create_compress(&self->encoder);
  }
  self->progress.progress_monitor = on_progress;
  self->common.progress = &self->progress;
  return self;
}

// Keeps the first EXIF segment, in the header on top of the stack. jpeg_save_markers would keep any number of them.
static boolean read_exif(j_decompress_ptr decoder) {
  static const char signature[] = "Exif\0";
  lua_State *L = ((coder *)decoder)->L;
  struct jpeg_source_mgr *source = decoder->src;
  unsigned char segment[UINT16_MAX];
  size_t size = 2; // The segment starts with its size.
  for (size_t i = 0; i < size; i++, source->bytes_in_buffer--) {
    if (source->bytes_in_buffer == 0) source->fill_input_buffer(decoder);
    segment[i] = *source->next_input_byte++;
    if (i == 1) size = (size_t)segment[0] << 8 | segment[1];
  }
  size_t start = 2 + sizeof signature;
  if (decoder->input_scan_number > 0 || size < start || memcmp(segment + 2, signature, sizeof signature) != 0)
    return TRUE;
  if (lua_getfield(L, -1, "exif") == LUA_TNIL) {
    lua_pushlstring(L, (const char *)segment + start, size - start);
    lua_setfield(L, -3, "exif");
  }
  lua_pop(L, 1);
  return TRUE;
}

// In place. Adobe's files, which all others follow, hold 255 where there is no ink.
static void cmyk_to_rgb(unsigned char *row, size_t width) {
  for (size_t x = 0; x < width; x++) {
    unsigned brightness = row[x * CMYK + 3];
    for (size_t i = 0; i < RGB; i++) row[x * RGB + i] = (unsigned char)((row[x * CMYK + i] * brightness + 127) / 255);
  }
}

// `allocate` also gives, in pixels, the place of the first one, and the steps to the next `across` and `down`.
static int decode(lua_State *L) {
  FILE *file = check_stream(L);
  j_decompress_ptr decoder = &push_coder(L, true)->decoder;
  jpeg_stdio_src(decoder, file);
  jpeg_set_marker_processor(decoder, EXIF_MARKER, read_exif);
  lua_newtable(L);
  jpeg_read_header(decoder, TRUE);
  if (decoder->out_color_space == JCS_UNKNOWN) fail(L, "its colours are not grey, RGB or CMYK", true);

  lua_Integer width = decoder->image_width, height = decoder->image_height, blocks = 0;
  lua_Integer channels = decoder->num_components == 1 ? 1 : RGB;
  for (int i = 0; i < decoder->num_components; i++)
    blocks += (lua_Integer)decoder->comp_info[i].width_in_blocks * decoder->comp_info[i].height_in_blocks;
  set_integer(L, "width", width);
  set_integer(L, "height", height);
  set_integer(L, "channels", channels);
  set_integer(L, "bits", 8);
  // Huffman codes take a bit for each block at the very least.
  set_integer(L, "least_file_size", blocks / 8);
  lua_pushboolean(L, decoder->arith_code);
  lua_setfield(L, -2, "is_arithmetic");
  unsigned char *samples = allocate(L, (size_t)(width * height * channels));
  lua_Integer first = get_integer(L, -1, "first"), across = get_integer(L, -1, "across");
  lua_Integer down = get_integer(L, -1, "down");

  bool is_cmyk = decoder->out_color_space == JCS_CMYK, is_direct = across == 1 && !is_cmyk;
  unsigned char *spare_row = lua_newuserdatauv(L, (size_t)width * CMYK, 0);
  jpeg_start_decompress(decoder);
  for (lua_Integer y = 0; y < height; y++) {
    unsigned char *start = samples + (first + y * down) * channels, *row = is_direct ? start : spare_row;
    jpeg_read_scanlines(decoder, &row, 1);
    if (is_direct) continue;
    if (is_cmyk) cmyk_to_rgb(row, (size_t)width);
    for (lua_Integer x = 0; x < width; x++) {
      if (channels == RGB) {
        memcpy(start + x * across * RGB, row + x * RGB, RGB);
      } else {
        start[x * across] = row[x];
      }
    }
  }
  jpeg_finish_decompress(decoder);
  return 0;
}

static int encode(lua_State *L) {
  FILE *file = check_stream(L);
  j_compress_ptr encoder = &push_coder(L, false)->encoder;
  encoder->image_width = (JDIMENSION)get_integer(L, PICTURE, "width");
  encoder->image_height = (JDIMENSION)get_integer(L, PICTURE, "height");
  encoder->input_components = (int)get_integer(L, PICTURE, "channels");
  encoder->in_color_space = encoder->input_components == 1 ? JCS_GRAYSCALE : JCS_RGB;
  size_t row_size = (size_t)encoder->image_width * (size_t)encoder->input_components;
  unsigned char *samples = get_samples(L, PICTURE, row_size * encoder->image_height);

  jpeg_stdio_dest(encoder, file);
  jpeg_set_defaults(encoder);
  jpeg_set_quality(encoder, (int)get_integer(L, PICTURE, "quality"), TRUE);
  jpeg_start_compress(encoder, TRUE);
  for (size_t y = 0; y < encoder->image_height; y++)
    jpeg_write_scanlines(encoder, &(JSAMPROW){samples + y * row_size}, 1);
  jpeg_finish_compress(encoder);
  return 0;
}

__attribute__((visibility("default"))) int luaopen_clw_optional_jpeg(lua_State *L);

int luaopen_clw_optional_jpeg(lua_State *L) {
  static const luaL_Reg functions[] = {{"decode", decode}, {"encode", encode}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
