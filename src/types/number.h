// Single numbers between Lua and memory. Inline, because a table of millions goes through here.
#ifndef CLW_NUMBER_H
#define CLW_NUMBER_H

#include <float.h>
#include <math.h>
#include <string.h>

#include "types/dtype.h"

uint16_t clw_to_half(double value);
double clw_from_half(uint16_t half);

// Data in a file may lie at any address.
#define CLW_PUT(type, to, value) (memcpy(to, &(type){(type)(value)}, sizeof(type)), true)
#define CLW_GET(type, from) (*(type *)memcpy(&(type){0}, from, sizeof(type)))

static inline bool clw_store_integer(clw_scalar scalar, void *to, int64_t value) {
  switch (scalar) {
    case CLW_CHAR: return value >= INT8_MIN && value <= INT8_MAX && CLW_PUT(int8_t, to, value);
    case CLW_UCHAR: return value >= 0 && value <= UINT8_MAX && CLW_PUT(uint8_t, to, value);
    case CLW_SHORT: return value >= INT16_MIN && value <= INT16_MAX && CLW_PUT(int16_t, to, value);
    case CLW_USHORT: return value >= 0 && value <= UINT16_MAX && CLW_PUT(uint16_t, to, value);
    case CLW_INT: return value >= INT32_MIN && value <= INT32_MAX && CLW_PUT(int32_t, to, value);
    case CLW_UINT: return value >= 0 && value <= UINT32_MAX && CLW_PUT(uint32_t, to, value);
    default: return CLW_PUT(int64_t, to, value);
  }
}

// Rounding to the nearest float is no error; overflowing to infinity is.
static inline bool clw_store_real(clw_scalar scalar, void *to, double value) {
  switch (scalar) {
    case CLW_FLOAT: return (!isinf((float)value) || isinf(value)) && CLW_PUT(float, to, value);
    case CLW_DOUBLE: return CLW_PUT(double, to, value);
    case CLW_HALF: return !(isfinite(value) && fabs(value) >= 65520) && CLW_PUT(uint16_t, to, clw_to_half(value));
    case CLW_ULONG: return value >= 0 && value < 0x1p64 && value == floor(value) && CLW_PUT(uint64_t, to, value);
    default:
      return value >= -0x1p63 && value < 0x1p63 && value == floor(value) &&
             clw_store_integer(scalar, to, (int64_t)value);
  }
}

// The value must be a number. False, with nothing stored, if it does not fit.
static inline bool clw_store_number(lua_State *L, int index, clw_scalar scalar, void *to) {
  if (scalar < CLW_HALF) {
    int exact = 0;
    lua_Integer value = lua_tointegerx(L, index, &exact);
    if (exact) return clw_store_integer(scalar, to, value);
  }
  return clw_store_real(scalar, to, lua_tonumber(L, index));
}

static inline int64_t clw_load_integer(clw_scalar scalar, const void *from) {
  switch (scalar) {
    case CLW_CHAR: return CLW_GET(int8_t, from);
    case CLW_UCHAR: return CLW_GET(uint8_t, from);
    case CLW_SHORT: return CLW_GET(int16_t, from);
    case CLW_USHORT: return CLW_GET(uint16_t, from);
    case CLW_INT: return CLW_GET(int32_t, from);
    case CLW_UINT: return CLW_GET(uint32_t, from);
    default: return CLW_GET(int64_t, from);
  }
}

static inline double clw_load_real(clw_scalar scalar, const void *from) {
  if (scalar == CLW_FLOAT) return (double)CLW_GET(float, from);
  return scalar == CLW_DOUBLE ? CLW_GET(double, from) : clw_from_half(CLW_GET(uint16_t, from));
}

static inline void clw_push_number(lua_State *L, clw_scalar scalar, const void *from) {
  if (scalar < CLW_HALF) {
    lua_pushinteger(L, clw_load_integer(scalar, from));
  } else {
    lua_pushnumber(L, clw_load_real(scalar, from));
  }
}

// Converts `count` elements by value between numeric types of one width. Raises for one that does not fit.
void clw_convert_numbers(lua_State *L, const clw_dtype *to_type, unsigned char *to, const clw_dtype *from_type,
                         const unsigned char *from, size_t count);

// Converts one scalar as `astype` does, so integers wrap and floats overflow. A float may not become an integer.
void clw_cast_number(const clw_dtype *to_type, void *to, const clw_dtype *from_type, const void *from);

// "whole numbers from 0 to 255"
const char *clw_scalar_range(clw_scalar scalar);

#endif
