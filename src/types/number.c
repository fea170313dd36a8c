#include "types/number.h"

#include "base/args.h"

enum { HALF_SIGN = 0x8000, HALF_INFINITY = 0x7C00, HALF_NAN = 0x7E00, HALF_ONE_UNIT = 0x400 };

uint16_t clw_to_half(double value) {
  unsigned sign = signbit(value) ? HALF_SIGN : 0;
  if (!isfinite(value)) return (uint16_t)(sign | (isnan(value) ? HALF_NAN : HALF_INFINITY));
  int exponent = value == 0 ? -14 : ilogb(value);
  if (exponent < -14) exponent = -14;
  // A significand that rounds up to 2048 carries into the exponent by itself.
  unsigned significand = (unsigned)nearbyint(ldexp(fabs(value), 10 - exponent));
  return (uint16_t)(sign | ((unsigned)(exponent + 14) * HALF_ONE_UNIT + significand));
}

double clw_from_half(uint16_t half) {
  int exponent = (half & HALF_INFINITY) / HALF_ONE_UNIT, fraction = half % HALF_ONE_UNIT;
  double magnitude = exponent ? ldexp(HALF_ONE_UNIT + fraction, exponent - 25) : ldexp(fraction, -24);
  if (exponent == 31) magnitude = fraction ? (double)NAN : HUGE_VAL;
  return half & HALF_SIGN ? -magnitude : magnitude;
}

const char *clw_scalar_range(clw_scalar scalar) {
  static const char *const ranges[] = {"whole numbers from -128 to 127",
                                       "whole numbers from 0 to 255",
                                       "whole numbers from -32768 to 32767",
                                       "whole numbers from 0 to 65535",
                                       "whole numbers from -2147483648 to 2147483647",
                                       "whole numbers from 0 to 4294967295",
                                       "whole numbers from -2^63 to 2^63 - 1",
                                       "whole numbers from 0 to 2^64 - 1",
                                       "numbers up to 65504 in size",
                                       "numbers up to 3.4e38 in size",
                                       "any number"};
  return ranges[scalar];
}

static bool convert(clw_scalar to_scalar, void *to, clw_scalar from_scalar, const void *from) {
  if (from_scalar >= CLW_HALF) return clw_store_real(to_scalar, to, clw_load_real(from_scalar, from));
  int64_t value = clw_load_integer(from_scalar, from);
  bool top_bit = from_scalar == CLW_ULONG && value < 0;
  if (to_scalar == CLW_FLOAT) return CLW_PUT(float, to, top_bit ? (float)(uint64_t)value : (float)value);
  if (to_scalar >= CLW_HALF) return clw_store_real(to_scalar, to, top_bit ? (double)(uint64_t)value : (double)value);
  // By value, so neither long nor ulong takes the other's bit pattern.
  return !top_bit && !(to_scalar == CLW_ULONG && value < 0) && clw_store_integer(to_scalar, to, value);
}

static int64_t wrapped(const clw_dtype *type, int64_t value) {
  switch (type->scalar) {
    case CLW_CHAR: return (int8_t)value;
    case CLW_SHORT: return (int16_t)value;
    case CLW_INT: return (int32_t)value;
    default: return (int64_t)((uint64_t)value & UINT64_MAX >> (64 - 8 * type->size));
  }
}

void clw_cast_number(const clw_dtype *to_type, void *to, const clw_dtype *from_type, const void *from) {
  clw_scalar source = from_type->scalar, target = to_type->scalar;
  double real = source < CLW_HALF ? (double)clw_load_integer(source, from) : clw_load_real(source, from);
  if (to_type == &clw_bool_dtype || from_type == &clw_bool_dtype) {
    clw_store_real(target, to, real != 0);
  } else if (target < CLW_HALF) {
    clw_store_integer(target, to, wrapped(to_type, clw_load_integer(source, from)));
  } else if (!convert(target, to, source, from)) {
    clw_store_real(target, to, real < 0 && source != CLW_ULONG ? -HUGE_VAL : HUGE_VAL);
  }
}

void clw_convert_numbers(lua_State *L, const clw_dtype *to_type, unsigned char *to, const clw_dtype *from_type,
                         const unsigned char *from, size_t count) {
  const clw_dtype *to_lane = clw_scalar_dtype(to_type->scalar), *from_lane = clw_scalar_dtype(from_type->scalar);
  for (size_t i = 0; i < count; i++, to += to_type->size, from += from_type->size) {
    if (to_type == &clw_bool_dtype || from_type == &clw_bool_dtype) {
      clw_scalar scalar = from_type->scalar;
      clw_store_real(to_type->scalar, to,
                     scalar < CLW_HALF ? clw_load_integer(scalar, from) != 0 : clw_load_real(scalar, from) != 0);
      continue;
    }
    for (size_t lane = 0; lane < to_type->width; lane++) {
      const unsigned char *value = from + lane * from_lane->size;
      if (convert(to_type->scalar, to + lane * to_lane->size, from_type->scalar, value)) continue;
      clw_push_number(L, from_type->scalar, value);
      const char *got = from_type->scalar == CLW_ULONG ? clw_format(L, "%llu", (unsigned long long)lua_tointeger(L, -1))
                                                       : clw_describe(L, -1);
      clw_fail(L, CLW_INVALID_ARGUMENT, clw_format(L, "%s holds %s", to_lane->name, clw_scalar_range(to_type->scalar)),
               "element %zu: %s does not fit %s", i + 1, got, to_lane->name);
    }
  }
}
