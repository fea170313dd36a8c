#include "table/cells.h"

#include <string.h>

static inline bool is_break(char c) { return c == '\n' || c == '\r'; }

// Ctrl-Z ends the files of some DOS programs.
static inline bool is_space(char c) { return c == ' ' || c == '\t' || c == '\x1A'; }

static inline bool is_no_break_space(const char *at) { return at[0] == '\xC2' && at[1] == '\xA0'; }

void clw_start_cursor(clw_cursor *cursor, const char *text, size_t length, bool last, const char *separator) {
  const char *end = text + length;
  if (!last && end > text && end[-1] == '\r') end--; // Its \n may be still to come.
  while (!last && end > text && !is_break(end[-1])) end--;
  *cursor = (clw_cursor){text, end, 1, *separator, *separator == ' ' ? strlen(separator) : 0, {false}};
  cursor->ends_cell['\0'] = cursor->ends_cell['\n'] = cursor->ends_cell['\r'] = true;
  cursor->ends_cell[(unsigned char)*separator] = true;
  if (cursor->gap) cursor->ends_cell['\t'] = true;
}

static inline const char *skip_spaces(const clw_cursor *cursor, const char *at) {
  while (at < cursor->end && is_space(*at) && (cursor->gap || *at != cursor->separator)) at++;
  return at;
}

const char *clw_record_start(const clw_cursor *cursor) { return skip_spaces(cursor, cursor->at); }

static inline const char *find_cell_end(const clw_cursor *cursor, const char *at) {
  for (; at < cursor->end; at++) {
    while (!cursor->ends_cell[(unsigned char)*at]) at++;
    if (at == cursor->end || (*at && !(*at == ' ' && cursor->gap > 1 && !is_space(at[1])))) break;
  }
  return at;
}

static inline void pass_break(clw_cursor *cursor, const char *at) {
  cursor->at = at == cursor->end ? at : at + 1 + (at[0] == '\r' && at[1] == '\n');
  cursor->line++;
}

void clw_skip_line(clw_cursor *cursor) {
  const char *at = cursor->at;
  while (at < cursor->end && !is_break(*at)) at++;
  pass_break(cursor, at);
}

static const char *find_closing_quote(clw_cursor *cursor, const char *at) {
  for (; at < cursor->end; at++) {
    if (*at == '"' && *++at != '"') return at - 1;
    cursor->line += *at == '\n' || (*at == '\r' && at[1] != '\n');
  }
  return NULL;
}

static inline void trim(clw_cell *cell) {
  while (cell->start < cell->stop && (is_space(*cell->start) || is_no_break_space(cell->start))) {
    cell->start += is_space(*cell->start) ? 1 : 2;
  }
  while (cell->start < cell->stop) {
    bool wide = cell->stop - cell->start > 1 && is_no_break_space(cell->stop - 2);
    if (!wide && !is_space(cell->stop[-1])) break;
    cell->stop -= wide ? 2 : 1;
  }
}

clw_sequel clw_next_any_cell(clw_cursor *cursor, clw_cell *cell) {
  const char *start = skip_spaces(cursor, cursor->at), *closing = NULL;
  size_t line = cursor->line;
  if (start < cursor->end && *start == '"') {
    closing = find_closing_quote(cursor, start + 1);
    if (!closing) return CLW_OPEN_QUOTE;
  }
  const char *at = find_cell_end(cursor, closing ? closing + 1 : start);
  if (closing && skip_spaces(cursor, closing + 1) >= at) {
    *cell = (clw_cell){start + 1, closing, true};
  } else if (cursor->line == line) {
    *cell = (clw_cell){start, at, false};
  } else {
    return CLW_STRAY_QUOTE; // It has swallowed rows, up to another one.
  }
  trim(cell);
  if (cursor->gap) at = skip_spaces(cursor, at);
  if (at == cursor->end || is_break(*at)) {
    pass_break(cursor, at);
    return CLW_NEXT_RECORD;
  }
  cursor->at = cursor->gap ? at : at + 1;
  return CLW_NEXT_CELL;
}

bool clw_skip_empty_record(clw_cursor *cursor) {
  const char *start = cursor->at;
  size_t line = cursor->line;
  clw_cell cell;
  for (bool first = true;; first = false) {
    clw_sequel sequel = clw_next_cell(cursor, &cell);
    if (sequel > CLW_NEXT_RECORD || cell.start < cell.stop) break;
    if (sequel == CLW_NEXT_CELL) continue;
    if (first && cell.quoted) break;
    return true;
  }
  cursor->at = start;
  cursor->line = line;
  return false;
}
