// A decimal becomes a float by one multiplication with the first 64 bits of a power of ten. The product is a little too
// small, by a known bound, so it rounds as the true value does unless it lies just under the middle between two floats.
// Those few cases go to strtod, in a spelling without a decimal mark, which no locale changes.
#include "table/decimal.h"

#include <fenv.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "types/number.h"

enum { MOST_POWER = 345, LIMBS = 5 };

// 10^n is significand * 2^exponent, rounded down.
static struct power {
  uint64_t significand;
  int exponent;
} powers[2 * MOST_POWER + 1];

static void scale(uint32_t limbs[LIMBS], uint32_t factor, uint32_t divisor) {
  uint64_t carry = 0;
  for (int i = 0; i < LIMBS; i++, carry >>= 32) limbs[i] = (uint32_t)(carry += (uint64_t)limbs[i] * factor);
  for (int i = LIMBS - 1; i >= 0; i--, carry %= divisor) {
    carry = carry << 32 | limbs[i];
    limbs[i] = (uint32_t)(carry / divisor);
  }
}

// In 128 bits, so that the errors of all the steps together stay far below the last bit that is kept.
static void compute_powers(void) {
  for (int step = -1; step <= 1; step += 2) {
    uint32_t limbs[LIMBS] = {[3] = 1U << 31};
    for (int n = 0, exponent = -63; abs(n) <= MOST_POWER; n += step) {
      powers[MOST_POWER + n] = (struct power){(uint64_t)limbs[3] << 32 | limbs[2], exponent};
      scale(limbs, step > 0 ? 10 : 16, step > 0 ? 1 : 10);
      if (step < 0) exponent -= 4;
      for (; limbs[4]; exponent++) scale(limbs, 1, 2);
    }
  }
}

void clw_prepare_decimals(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, compute_powers);
}

// Nonzero `factor` times 10^n, as result * 2^*exponent. The result has 63 or 64 bits, and is less than 3 too small.
static inline uint64_t times_power(uint64_t factor, int n, int *exponent) {
  int zeros = __builtin_clzll(factor);
  uint64_t a = factor << zeros, b = powers[MOST_POWER + n].significand;
  uint64_t middle = (a >> 32) * (uint32_t)b + ((uint64_t)(uint32_t)a * (uint32_t)b >> 32);
  *exponent = powers[MOST_POWER + n].exponent + 64 - zeros;
  return (a >> 32) * (b >> 32) + (middle >> 32) + (((uint32_t)a * (b >> 32) + (uint32_t)middle) >> 32);
}

typedef struct float_format {
  int fraction_bits, least_exponent;
  int safe_digits; // Every decimal of so many digits is a normal float of its own.
  uint64_t infinity, sign;
} float_format;

static const float_format *format_of(clw_scalar scalar) {
  static const float_format formats[] = {{10, -14, 3, 0x7C00, 0x8000},
                                         {23, -126, 6, 0x7F800000, 0x80000000},
                                         {52, -1022, 15, 0x7FF0000000000000, 0x8000000000000000}};
  return &formats[scalar - CLW_HALF];
}

// No middle between two doubles has more digits than this, so the later ones only count as zero or not.
enum { DECIDING_DIGITS = 770, SPELLING_SIZE = DECIDING_DIGITS + 32 };

static void spell(const clw_decimal *number, char text[SPELLING_SIZE]) {
  int length = snprintf(text, SPELLING_SIZE, "%" PRIu64, number->digits), kept = length;
  if (number->long_start) {
    length = 0;
    for (const char *at = number->long_start; at < number->long_stop && length <= DECIDING_DIGITS; at++) {
      bool counts = length == 0 || length == DECIDING_DIGITS ? *at > '0' : *at >= '0';
      if (counts) text[length++] = *at;
    }
  }
  snprintf(text + length, SPELLING_SIZE - (size_t)length, "e%d", (int)number->exponent - (length - kept));
}

static uint64_t strtod_bits(const char *text, int rounding) {
  int before = fegetround();
  fesetround(rounding);
  double value = strtod(text, NULL);
  fesetround(before);
  return CLW_GET(uint64_t, &value);
}

static uint64_t round_slowly(const clw_decimal *number, clw_scalar scalar) {
  char text[SPELLING_SIZE];
  spell(number, text);
  if (scalar == CLW_DOUBLE) return strtod_bits(text, FE_TONEAREST);
  // An inexact double with its last bit set is never a middle, so rounding twice does no harm.
  uint64_t below = strtod_bits(text, FE_DOWNWARD), odd = below | (below != strtod_bits(text, FE_UPWARD));
  double value = CLW_GET(double, &odd);
  if (scalar == CLW_HALF) return clw_to_half(fmin(value, 0x1p16));
  return CLW_GET(uint32_t, &(float){(float)value});
}

// The bits of the magnitude; those of infinity, or more, if it overflows.
static inline uint64_t round_to_float(const clw_decimal *number, clw_scalar scalar) {
  const float_format *format = format_of(scalar);
  if (number->digits == 0 || number->exponent < -MOST_POWER) return 0;
  if (number->exponent > DBL_MAX_10_EXP) return format->infinity;
  int exponent = 0;
  uint64_t product = times_power(number->digits, (int)number->exponent, &exponent);
  int leading = exponent + 62 + (int)(product >> 63);
  if (leading < format->least_exponent) leading = format->least_exponent;
  int dropped = leading - format->fraction_bits - exponent;
  if (dropped > 63) return round_slowly(number, scalar);
  uint64_t middle = (uint64_t)1 << (dropped - 1), rest = product & (2 * middle - 1);
  if (middle - rest <= (number->long_start ? 12 : 3)) return round_slowly(number, scalar);
  // The leading bit, and a carry out of the rounding, add themselves to the exponent.
  uint64_t significand = (product >> dropped) + (rest > middle);
  return ((uint64_t)(leading - format->least_exponent) << format->fraction_bits) + significand;
}

static bool store_whole(const clw_decimal *number, clw_scalar scalar, void *to) {
  if (number->kind != CLW_FINITE || number->long_start) return false;
  uint64_t value = number->digits;
  for (int64_t n = number->exponent; value && n < 0; n++, value /= 10) {
    if (value % 10) return false;
  }
  for (int64_t n = number->exponent; value && n > 0; n--, value *= 10) {
    if (value > UINT64_MAX / 10) return false;
  }
  if (scalar == CLW_ULONG) return !(number->negative && value) && CLW_PUT(uint64_t, to, value);
  if (value > (uint64_t)INT64_MAX + number->negative) return false;
  return clw_store_integer(scalar, to, (int64_t)(number->negative ? 0 - value : value));
}

bool clw_store_decimal(const clw_decimal *number, clw_scalar scalar, void *to) {
  if (scalar < CLW_HALF) return store_whole(number, scalar, to);
  const float_format *format = format_of(scalar);
  uint64_t bits = number->kind == CLW_FINITE ? round_to_float(number, scalar) : format->infinity;
  if (number->kind == CLW_FINITE && bits >= format->infinity) return false;
  if (number->kind == CLW_NOT_A_NUMBER) bits |= (uint64_t)1 << (format->fraction_bits - 1);
  if (number->negative) bits |= format->sign;
  if (scalar == CLW_DOUBLE) return CLW_PUT(uint64_t, to, bits);
  return scalar == CLW_FLOAT ? CLW_PUT(uint32_t, to, bits) : CLW_PUT(uint16_t, to, bits);
}

// Takes the first 18 digits of a positive float, and tries ever more of them until they give its bits.
static void find_digits(clw_decimal *number, clw_scalar scalar, uint64_t bits) {
  const float_format *format = format_of(scalar);
  uint64_t one = (uint64_t)1 << format->fraction_bits, significand = bits < one ? bits : one | (bits & (one - 1));
  int twos = (bits < one ? 0 : (int)(bits >> format->fraction_bits) - 1) + format->least_exponent;
  twos -= format->fraction_bits;
  int tens = (int)floor((twos + 63 - __builtin_clzll(significand)) * 0.30102999566398120) - 17, exponent = 0;
  uint64_t digits = times_power(significand, -tens, &exponent);
  digits >>= -(exponent + twos);
  if (digits >= 1000000000000000000) digits /= 10, tens++;

  uint64_t unit = 1;
  number->exponent = tens;
  for (int count = 18; count > (bits < one ? 1 : format->safe_digits); count--) unit *= 10, number->exponent++;
  for (;; unit /= 10, number->exponent--) {
    number->digits = (digits + unit / 2) / unit;
    if (unit == 1 || round_to_float(number, scalar) == bits) break;
  }
  for (; number->digits % 10 == 0; number->digits /= 10) number->exponent++;
}

clw_decimal clw_load_decimal(clw_scalar scalar, const void *from) {
  if (scalar < CLW_HALF) {
    int64_t value = clw_load_integer(scalar, from);
    bool negative = value < 0 && scalar != CLW_ULONG;
    return (clw_decimal){.negative = negative, .digits = negative ? 0 - (uint64_t)value : (uint64_t)value};
  }
  const float_format *format = format_of(scalar);
  clw_scalar same_size = scalar == CLW_DOUBLE ? CLW_ULONG : scalar == CLW_FLOAT ? CLW_UINT : CLW_USHORT;
  uint64_t bits = (uint64_t)clw_load_integer(same_size, from);
  clw_decimal number = {.negative = (bits & format->sign) != 0};
  bits &= ~format->sign;
  double size = fabs(clw_load_real(scalar, from));
  if (bits >= format->infinity) {
    number.kind = bits == format->infinity ? CLW_INFINITE : CLW_NOT_A_NUMBER;
  } else if (size < 1e16 && size == (double)(int64_t)size) {
    number.digits = (uint64_t)size;
  } else {
    find_digits(&number, scalar, bits);
  }
  return number;
}
