// Arithmetic on sizes and counts.
#ifndef CLW_SIZES_H
#define CLW_SIZES_H

#include <stddef.h>

#define CLW_KIB ((size_t)1 << 10)
#define CLW_MIB ((size_t)1 << 20)
#define CLW_HUGE_PAGE (2 * CLW_MIB) // Also the span of one page table.
#define CLW_GIB ((size_t)1 << 30)

#define CLW_COUNT(array) (sizeof(array) / sizeof((array)[0]))

static inline size_t clw_min(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t clw_max(size_t a, size_t b) { return a > b ? a : b; }
static inline size_t clw_round_up(size_t n, size_t step) { return (n + step - 1) / step * step; }

static inline ptrdiff_t clw_floor_divide(ptrdiff_t bytes, size_t unit) {
  return bytes / (ptrdiff_t)unit - (bytes % (ptrdiff_t)unit < 0);
}

#endif
