// Numbers between decimal digits and the bits of an element, correctly rounded and the same in every locale.
#ifndef CLW_DECIMAL_H
#define CLW_DECIMAL_H

#include "types/dtype.h"

// digits * 10^exponent.
typedef struct clw_decimal {
  enum { CLW_FINITE, CLW_INFINITE, CLW_NOT_A_NUMBER } kind;
  bool negative;
  uint64_t digits;
  int64_t exponent;
  // If digits that did not fit were not all zeros: the whole run of them, with the decimal mark wherever it stood.
  const char *long_start, *long_stop;
} clw_decimal;

// Must have been called before the other two.
void clw_prepare_decimals(void);

// False if the number is too large for the type, or not whole for an integer.
bool clw_store_decimal(const clw_decimal *number, clw_scalar scalar, void *to);

// The element in the fewest digits that are stored as the same bits. Integers, and floats that are whole numbers of up
// to 16 digits, have the exponent 0.
clw_decimal clw_load_decimal(clw_scalar scalar, const void *from);

#endif
