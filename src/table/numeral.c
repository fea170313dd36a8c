#include "table/numeral.h"

#include <string.h>

#include "table/word.h"

static inline bool is_digit(char c) { return (unsigned char)(c - '0') < 10; }

// The length of `prefix` if the text starts with it, or else 0.
static size_t starts_with(const char *at, const char *stop, const char *prefix) {
  size_t length = strlen(prefix);
  return (size_t)(stop - at) >= length && memcmp(at, prefix, length) == 0 ? length : 0;
}

static bool is_in_any_case(const char *at, const char *stop, const char *letters) {
  for (; at < stop && *letters && (*at | 0x20) == *letters; at++) letters++;
  return at == stop && !*letters;
}

static inline const char *read_sign(const char *at, const char *stop, bool *negative) {
  size_t typeset_minus = *at == '\xE2' ? starts_with(at, stop, "\xE2\x88\x92") : 0;
  *negative = *at == '-' || typeset_minus;
  return at + typeset_minus + (*at == '-' || *at == '+');
}

// Counts in `dropped` the digits that no longer fit, and notes in `lost` whether any was not zero.
static inline const char *read_digits(const char *at, const char *readable, uint64_t *digits, int64_t *dropped,
                                      bool *lost) {
  static const uint32_t tens[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000};
  uint64_t value = *digits;
  while (readable - at >= 8) {
    uint64_t word = clw_load_word(at) ^ CLW_EACH_BYTE('0');
    int count = clw_bytes_before(((word + CLW_EACH_BYTE(0x80 - 10)) | word) & CLW_EACH_BYTE(0x80));
    if (count == 0 || value >= (count <= 4 ? 100000000000000 : 100000000000)) break;
    // Neighbours are joined into pairs, fours and then all eight, with zeros in front of a shorter run.
    word <<= 64 - 8 * count;
    word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FF;
    word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFF;
    *digits = value = value * tens[count] + (uint32_t)(word * 10000 + (word >> 32));
    at += count;
    if (count < 8) return at;
  }
  for (; is_digit(*at) && value < UINT64_MAX / 10; at++) value = value * 10 + (uint64_t)(*at - '0');
  if (value == UINT64_MAX / 10 && !*dropped && *at >= '0' && *at <= '5') value = value * 10 + (uint64_t)(*at++ - '0');
  for (; is_digit(*at); at++, ++*dropped) *lost |= *at != '0';
  *digits = value;
  return at;
}

// Fortran writes 1.5D+03. Without the sign, that is more likely a code of some kind.
static inline const char *read_exponent(const char *start, const char *stop, int64_t *exponent) {
  if ((*start | 0x20) != 'e' && (*start | 0x20) != 'd') return start;
  bool negative = false;
  const char *at = read_sign(start + 1, stop, &negative);
  if (!is_digit(*at) || ((*start | 0x20) == 'd' && at == start + 1)) return start;
  int64_t value = 0;
  for (; is_digit(*at); at++) value = value < INT32_MAX ? value * 10 + (*at - '0') : value;
  *exponent += negative ? -value : value;
  return at;
}

// Digits with at most one mark, and an exponent.
static inline clw_form read_plain(const char *start, const char *stop, const char *readable, clw_decimal *number) {
  int64_t dropped = 0, places = 0;
  bool lost = false;
  number->digits = 0;
  const char *mark = read_digits(start, readable, &number->digits, &dropped, &lost), *end = mark;
  if (mark < stop && (*mark == '.' || *mark == ',')) {
    end = read_digits(mark + 1, readable, &number->digits, &dropped, &lost);
    places = end - mark - 1;
  }
  if (places == 0 && (mark == start || (end > mark && *mark == ','))) return CLW_NO_NUMBER;
  number->exponent = dropped - places;
  number->long_start = lost ? start : NULL;
  number->long_stop = end;
  if (end < stop && read_exponent(end, stop, &number->exponent) != stop) return CLW_NO_NUMBER;
  if (end == mark) return CLW_NO_MARK;
  bool doubtful = places == 3 && end == stop && mark - start <= 3 && *start > '0';
  if (*mark == '.') return doubtful ? CLW_DOUBTFUL_POINT : CLW_POINT;
  return doubtful ? CLW_DOUBTFUL_COMMA : CLW_COMMA;
}

static const char *find_group_mark(const clw_numerals *numerals, const char *at, const char *stop) {
  // After the apostrophe come the typeset one, and the no-break, narrow no-break and thin spaces.
  static const char *const marks[] = {",", ".", " ", "'", "\xE2\x80\x99", "\xC2\xA0", "\xE2\x80\xAF", "\xE2\x80\x89"};
  if (*at == numerals->decimal || (*at == ' ' && !numerals->spaces_group)) return NULL;
  for (size_t i = 0; i < sizeof marks / sizeof *marks; i++) {
    if (starts_with(at, stop, marks[i])) return marks[i];
  }
  return NULL;
}

// Up to three digits, and then groups of exactly three.
static clw_form read_grouped(clw_numerals *numerals, const char *at, const char *stop, clw_decimal *number) {
  size_t count = strspn(at, "0123456789");
  if (stop - at >= CLW_LONGEST_GROUPED || count < 1 || count > 3 || *at == '0') return CLW_NO_NUMBER;
  const char *mark = find_group_mark(numerals, at + count, stop);
  if (!mark) return CLW_NO_NUMBER;
  char *to = numerals->ungrouped;
  for (;; count = 3) {
    memcpy(to, at, count);
    to += count, at += count;
    if (!starts_with(at, stop, mark)) break;
    at += strlen(mark);
    if (strspn(at, "0123456789") != 3) return CLW_NO_NUMBER;
  }
  memcpy(to, at, (size_t)(stop - at));
  to += stop - at;
  *to = '\0';
  clw_form form = read_plain(numerals->ungrouped, to, to, number);
  if (form == CLW_NO_NUMBER || (form != CLW_NO_MARK && numerals->decimal && *at != numerals->decimal))
    return CLW_NO_NUMBER;
  return *mark == ',' ? CLW_COMMA_GROUPS : *mark == '.' ? CLW_POINT_GROUPS : form;
}

static bool is_missing(const char *start, const char *stop) {
  // In these cases only: Na is sodium.
  static const char *const words[] = {"NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None"};
  for (size_t i = 0; start < stop && i < sizeof words / sizeof *words; i++) {
    if (start + starts_with(start, stop, words[i]) == stop) return true;
  }
  return start == stop;
}

clw_form clw_read_numeral(clw_numerals *numerals, const char *start, const char *stop, clw_decimal *number) {
  *number = (clw_decimal){0};
  const char *at = start < stop ? read_sign(start, stop, &number->negative) : start;
  clw_form form = at < stop ? read_plain(at, stop, numerals->text_end, number) : CLW_NO_NUMBER;
  bool has_point = form == CLW_POINT || form == CLW_DOUBTFUL_POINT;
  if (form == CLW_NO_MARK || (form != CLW_NO_NUMBER && numerals->decimal != (has_point ? ',' : '.'))) return form;
  if (at < stop && is_digit(*at)) return read_grouped(numerals, at, stop, number);

  *number = (clw_decimal){.negative = number->negative, .digits = is_in_any_case(start, stop, "true")};
  if (number->digits || is_in_any_case(start, stop, "false")) return numerals->booleans ? CLW_NO_MARK : CLW_NO_NUMBER;
  bool infinite = is_in_any_case(at, stop, "inf") || is_in_any_case(at, stop, "infinity");
  number->kind = infinite ? CLW_INFINITE : CLW_NOT_A_NUMBER;
  if (infinite || is_in_any_case(at, stop, "nan")) return CLW_NO_MARK;
  return is_missing(start, stop) ? CLW_MISSING : CLW_NO_NUMBER;
}
