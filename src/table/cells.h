// Splitting the text of a table into records and cells. A record is a line, or more if a quoted cell has line breaks.
#ifndef CLW_CELLS_H
#define CLW_CELLS_H

#include <stdbool.h>
#include <stddef.h>

#include "table/word.h"

typedef struct clw_cursor {
  const char *at, *end;
  size_t line;
  char separator;
  size_t gap; // If the separator is a space: how many in a row part two cells. One tab always does.
  bool ends_cell[256];
} clw_cursor;

// Without its quotes and the spaces round it. A quote inside it is still doubled.
typedef struct clw_cell {
  const char *start, *stop;
  bool quoted;
} clw_cell;

// What follows a cell. The last two leave the cursor in the middle of the record.
typedef enum clw_sequel { CLW_NEXT_CELL, CLW_NEXT_RECORD, CLW_OPEN_QUOTE, CLW_STRAY_QUOTE } clw_sequel;

// The text must have a zero byte after it. Unless it is the `last` of its file, an unfinished line is left out.
// `separator` is one character or two spaces; "\n" makes each line one cell.
void clw_start_cursor(clw_cursor *cursor, const char *text, size_t length, bool last, const char *separator);

clw_sequel clw_next_any_cell(clw_cursor *cursor, clw_cell *cell); // For clw_next_cell.

// Inline for the usual cell, which has no quotes and no spaces round it.
static inline clw_sequel clw_next_cell(clw_cursor *cursor, clw_cell *cell) {
  const char *start = cursor->at, *at = start;
  if ((signed char)*start <= '"') return clw_next_any_cell(cursor, cell);
  for (uint64_t marks = 0; !marks; at += clw_bytes_before(marks)) {
    if (cursor->end - at <= 8) return clw_next_any_cell(cursor, cell);
    uint64_t word = clw_load_word(at);
    marks = clw_mark_below(word, ' ') | clw_mark_below(word ^ CLW_EACH_BYTE(cursor->separator), 1);
  }
  bool ends_line = *at == '\n',
       ends_cell = *at == cursor->separator && !(cursor->gap && at[1] <= ' ') && cursor->gap < 2;
  if (!(ends_line || ends_cell) || at == start || (signed char)at[-1] <= ' ') return clw_next_any_cell(cursor, cell);
  *cell = (clw_cell){start, at, false};
  cursor->at = at + 1;
  cursor->line += ends_line;
  return ends_line ? CLW_NEXT_RECORD : CLW_NEXT_CELL;
}

void clw_skip_line(clw_cursor *cursor);

// The first character of the record that is not a space.
const char *clw_record_start(const clw_cursor *cursor);

// Moves past the record if all of its cells are empty. A lone "" is not: that is how a missing value is written in a
// table of one column.
bool clw_skip_empty_record(clw_cursor *cursor);

#endif
