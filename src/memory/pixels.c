// The work on each sample behind lua/clw/internal/files/picture, which passes host arrays and checks what users give.
#include "base/module.h"
#include "memory/view.h"
#include "types/number.h"

enum { LEVELS = 256, RGB = 3 };

static inline double load_value(const clw_dtype *type, const unsigned char *from) {
  if (type == &clw_bool_dtype) return *from != 0;
  if (type->scalar == CLW_ULONG) return (double)CLW_GET(uint64_t, from);
  return type->scalar < CLW_HALF ? (double)clw_load_integer(type->scalar, from) : clw_load_real(type->scalar, from);
}

// copy_samples(samples, values) stores integers as they are, without the padding of 3-vectors. It gives the first value
// that does not fit, if any.
static int private_copy_samples(lua_State *L) {
  const clw_view *samples = NULL, *values = NULL;
  unsigned char *to = clw_host_numbers(L, 1, CLW_WRITES, &samples);
  const unsigned char *from = clw_host_numbers(L, 2, CLW_READS, &values);
  const clw_dtype *type = values->dtype, *sample = samples->dtype;
  luaL_argcheck(L, samples->count == values->count * type->width, 1, "wrong length");
  if (type->scalar == sample->scalar && type->width != 3) {
    memcpy(to, from, clw_view_size(values));
    return 0;
  }
  size_t scalar_size = clw_scalar_dtype(type->scalar)->size;
  for (size_t i = 0; i < values->count; i++, from += type->size) {
    for (size_t component = 0; component < type->width; component++, to += sample->size) {
      double value = load_value(type, from + component * scalar_size);
      if (clw_store_real(sample->scalar, to, value)) continue;
      lua_pushnumber(L, value);
      return 1;
    }
  }
  return 0;
}

// As colormaps.level, with 0 for NaN.
static inline unsigned char level_of(double value, double low, double high) {
  double level = (value - low) / (high - low) * (LEVELS - 1), rounded = level + 0.5;
  return level >= LEVELS - 1 ? LEVELS - 1 : level > 0 ? (unsigned char)rounded : 0;
}

// scale_samples(samples, values, low, high [, colours]) stores the level of each value, or that level's colour. NaN is
// black.
static int private_scale_samples(lua_State *L) {
  static const char black[RGB] = {0};
  const clw_view *samples = NULL, *values = NULL;
  unsigned char *to = clw_host_numbers(L, 1, CLW_WRITES, &samples);
  const unsigned char *from = clw_host_numbers(L, 2, CLW_READS, &values);
  double low = luaL_checknumber(L, 3), high = luaL_checknumber(L, 4);
  size_t colours_size = 0;
  const char *colours = luaL_optlstring(L, 5, NULL, &colours_size);
  const clw_dtype *type = values->dtype;
  size_t count = values->count, scalar_size = clw_scalar_dtype(type->scalar)->size;
  luaL_argcheck(L, !colours || colours_size == (size_t)LEVELS * RGB, 5, "wrong length");
  luaL_argcheck(L, clw_view_size(samples) == count * type->width * (colours ? RGB : 1), 1, "wrong length");
  for (size_t i = 0; i < count; i++, from += type->size) {
    for (size_t component = 0; component < type->width; component++) {
      double value = load_value(type, from + component * scalar_size);
      size_t level = level_of(value, low, high);
      if (colours) {
        memcpy(to, isnan(value) ? black : colours + level * RGB, RGB);
        to += RGB;
      } else {
        *to++ = (unsigned char)level;
      }
    }
  }
  return 0;
}

// In PBM each row starts a new byte, the leftmost pixel is the highest bit, and a set bit is black.
typedef struct bitmap {
  unsigned char *bits, *pixels;
  size_t height, width, row_size;
} bitmap;

static bitmap check_bitmap(lua_State *L, unsigned bits_mode, unsigned pixels_mode) {
  const clw_view *bits = NULL, *pixels = NULL;
  bitmap map = {.bits = clw_host_numbers(L, 1, bits_mode, &bits)};
  map.pixels = clw_host_numbers(L, 2, pixels_mode, &pixels);
  luaL_argcheck(L, pixels->shape.rank == 2 && pixels->dtype->size == 1, 2, "not a matrix of bytes");
  map.height = pixels->shape.extents[0];
  map.width = pixels->shape.extents[1];
  map.row_size = (map.width + 7) / 8;
  luaL_argcheck(L, clw_view_size(bits) == map.height * map.row_size, 1, "wrong length");
  return map;
}

// pack_bits(bits, pixels), where `bits` is all zeros.
static int private_pack_bits(lua_State *L) {
  bitmap map = check_bitmap(L, CLW_READS | CLW_WRITES, CLW_READS);
  for (size_t y = 0; y < map.height; y++, map.bits += map.row_size, map.pixels += map.width)
    for (size_t x = 0; x < map.width; x++) map.bits[x / 8] |= (unsigned char)(!map.pixels[x] << (7 - x % 8));
  return 0;
}

// unpack_bits(bits, pixels)
static int private_unpack_bits(lua_State *L) {
  bitmap map = check_bitmap(L, CLW_READS, CLW_WRITES);
  for (size_t y = 0; y < map.height; y++, map.bits += map.row_size, map.pixels += map.width)
    for (size_t x = 0; x < map.width; x++) map.pixels[x] = !(map.bits[x / 8] >> (7 - x % 8) & 1);
  return 0;
}

static inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
static inline bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

static int push_progress(lua_State *L, size_t filled, const char *unfinished) {
  lua_pushinteger(L, (lua_Integer)filled);
  lua_pushstring(L, unfinished);
  return 2;
}

// parse_samples(samples, filled, text, largest) continues plain Netpbm data. It gives how many samples are then filled,
// and what to put before the next piece of text; or, in place of that, nil and the position of a word that is no
// sample.
static int private_parse_samples(lua_State *L) {
  const clw_view *samples = NULL;
  unsigned char *to = clw_host_numbers(L, 1, CLW_WRITES, &samples);
  size_t filled = (size_t)luaL_checkinteger(L, 2), count = samples->count, size = 0;
  const char *text = luaL_checklstring(L, 3, &size), *at = text, *end = text + size; // *end is a zero byte.
  int largest = (uint16_t)luaL_checkinteger(L, 4);
  bool bits = samples->dtype == &clw_bool_dtype, wide = samples->dtype->size == sizeof(uint16_t);

  while (filled < count) {
    while (is_space(*at)) at++;
    if (at == end) break;
    if (*at == '#') {
      while (at < end && *at != '\n' && *at != '\r') at++;
      if (at == end) return push_progress(L, filled, "#");
      continue;
    }
    const char *word = at;
    int value = 0;
    // The digits of a bitmap need nothing between them.
    while (is_digit(*at) && value <= largest && !(bits && at > word)) value = value * 10 + (*at++ - '0');
    bool is_sample = at > word && value <= largest;
    if (is_sample && !bits && at == end) return push_progress(L, filled, lua_pushfstring(L, "%d", value));
    if (!is_sample || !(bits || is_space(*at) || *at == '#')) {
      push_progress(L, filled, NULL);
      lua_pushinteger(L, word - text + 1);
      return 3;
    }
    if (wide) {
      memcpy(to + sizeof(uint16_t) * filled++, &(uint16_t){(uint16_t)value}, sizeof(uint16_t));
    } else {
      to[filled++] = (unsigned char)(bits ? !value : value);
    }
  }
  return push_progress(L, filled, "");
}

void clw_open_pixels(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"copy_samples", private_copy_samples},   {"scale_samples", private_scale_samples},
      {"pack_bits", private_pack_bits},         {"unpack_bits", private_unpack_bits},
      {"parse_samples", private_parse_samples}, {NULL, NULL}};
  clw_add_private(L, functions);
}
