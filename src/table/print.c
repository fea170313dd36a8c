// The numbers of a table as text, for clw.save.
#include <string.h>

#include "base/args.h"
#include "base/module.h"
#include "memory/view.h"
#include "table/decimal.h"

enum { LONGEST_CELL = 32, MOST_DIGITS = 20 };

typedef struct style {
  char separator, mark;
  bool quoted;
  bool pads; // Whether 1.234 gets a fourth place, so that its mark cannot be taken for one between thousands.
} style;

static char *put(char *to, const char *text, int length) { return (char *)memcpy(to, text, (size_t)length) + length; }

// Returns the first digit.
static char *spell_before(char *stop, uint64_t value) {
  do *--stop = (char)('0' + value % 10);
  while (value /= 10);
  return stop;
}

static char *put_exponent(char *to, int exponent) {
  char digits[MOST_DIGITS], *stop = digits + MOST_DIGITS;
  const char *first = spell_before(stop, (uint64_t)(exponent < 0 ? -exponent : exponent));
  to = put(to, exponent < 0 ? "e-0" : "e+0", stop - first < 2 ? 3 : 2);
  return put(to, first, (int)(stop - first));
}

static char *put_number(char *to, const clw_decimal *number, const style *how) {
  if (number->negative) *to++ = '-';
  if (number->kind != CLW_FINITE) return put(to, number->kind == CLW_INFINITE ? "Inf" : "NaN", 3);
  char digits[MOST_DIGITS];
  const char *first = spell_before(digits + MOST_DIGITS, number->digits);
  int count = (int)(digits + MOST_DIGITS - first), whole = count + (int)number->exponent;
  // Readers take -0 for an integer, and lose the sign.
  if (number->negative && number->digits == 0) return put(to, (char[]){'0', how->mark, '0'}, 3);
  if (number->exponent == 0) return put(to, first, count);
  if (number->exponent > 0 || whole < -3) {
    *to++ = *first;
    if (count > 1) *to++ = how->mark;
    return put_exponent(put(to, first + 1, count - 1), whole - 1);
  }
  if (whole <= 0) return put(put(to, (char[]){'0', how->mark, '0', '0', '0'}, 2 - whole), first, count);
  to = put(to, first, whole);
  *to++ = how->mark;
  to = put(to, first + whole, count - whole);
  if (how->pads && whole <= 3 && count - whole == 3) *to++ = '0';
  return to;
}

// The elements of a host array as cells, of which `before` are already in rows of `width`.
static int private_print_cells(lua_State *L) {
  enum { ARRAY = 1, BEFORE, SETTINGS };
  const clw_view *view = clw_check_view(L, ARRAY, "the array");
  const clw_dtype *dtype = view->dtype;
  if (!view->block->host || !clw_is_numeric(dtype)) clw_raise_expected(L, ARRAY, "the array", "numbers");
  luaL_checktype(L, SETTINGS, LUA_TTABLE);
  size_t width = clw_max(clw_option_count(L, SETTINGS, "width", 1), 1);
  size_t column = clw_check_count(L, BEFORE, "the position", CLW_INVALID_ARGUMENT) % width;
  const char *separator = clw_option_string(L, SETTINGS, "separator");
  const char *mark = clw_option_string(L, SETTINGS, "decimal");
  luaL_argcheck(L, separator && mark, SETTINGS, "needs a separator and a decimal mark");
  // Alone in its line, 1,5 would be two cells.
  style how = {*separator, *mark, .quoted = *mark == ',' && width == 1, .pads = *mark == ',' || *separator == ';'};

  luaL_Buffer buffer;
  char *start = luaL_buffinitsize(L, &buffer, view->count * dtype->width * LONGEST_CELL), *to = start;
  const unsigned char *from = clw_host_access(L, view->block, view->offset, clw_view_size(view), CLW_READS);
  size_t scalar_size = clw_scalar_dtype(dtype->scalar)->size;
  clw_prepare_decimals();
  for (size_t i = 0; i < view->count; i++, from += dtype->size) {
    for (size_t lane = 0; lane < dtype->width; lane++) {
      clw_decimal number = clw_load_decimal(dtype->scalar, from + lane * scalar_size);
      if (dtype == &clw_bool_dtype) number.digits = number.digits != 0;
      if (how.quoted) *to++ = '"';
      to = put_number(to, &number, &how);
      if (how.quoted) *to++ = '"';
      column = column + 1 == width ? 0 : column + 1;
      *to++ = (char)(column ? how.separator : '\n');
    }
  }
  luaL_pushresultsize(&buffer, (size_t)(to - start));
  return 1;
}

void clw_open_table_printer(lua_State *L) {
  static const luaL_Reg functions[] = {{"print_cells", private_print_cells}, {NULL, NULL}};
  clw_add_private(L, functions);
}
