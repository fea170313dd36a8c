// What the text of one cell says: a number in any of its usual spellings, a missing value, or neither.
#ifndef CLW_NUMERAL_H
#define CLW_NUMERAL_H

#include "table/decimal.h"

// From CLW_NO_MARK on, the cell is a number, and the form is what it shows of the table's decimal mark.
typedef enum clw_form {
  CLW_NO_NUMBER,
  CLW_MISSING,
  CLW_NO_MARK,
  CLW_POINT,          // 1.5
  CLW_COMMA,          // 1,5
  CLW_DOUBTFUL_POINT, // 1.234, which is read as a fraction and may be a thousand times that.
  CLW_DOUBTFUL_COMMA, // 1,234
  CLW_COMMA_GROUPS,   // 1,234.5 and 1,234,567
  CLW_POINT_GROUPS,   // 1.234,5 and 1.234.567
  CLW_FORM_COUNT,
} clw_form;

enum { CLW_LONGEST_GROUPED = 64 };

typedef struct clw_numerals {
  const char *text_end;                // Of all the text that the cells are in.
  char decimal;                        // The mark, if it is known; the other one can then only group thousands.
  bool booleans;                       // Whether true and false are numbers.
  bool spaces_group;                   // Whether 1 234 is one number.
  char ungrouped[CLW_LONGEST_GROUPED]; // The number that was last read may point into this.
} clw_numerals;

// The byte at `stop` must be readable, and no digit. A missing value is given as NaN.
clw_form clw_read_numeral(clw_numerals *numerals, const char *start, const char *stop, clw_decimal *number);

#endif
