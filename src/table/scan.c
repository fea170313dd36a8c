// The byte work of loading a table, a piece of text at a time. lua/clw/internal/files/table decides what the text
// means, and words the errors. Every function takes the text, whether it is the file's last, and a table of settings.
#include <string.h>

#include "base/args.h"
#include "base/module.h"
#include "base/table.h"
#include "memory/view.h"
#include "table/cells.h"
#include "table/numeral.h"

enum { TEXT = 1, LAST, SETTINGS };

enum { MOST_MISSING = 32 }; // As in the option's check.

typedef struct scanner {
  const char *text;
  bool last;
  clw_cursor cursor;
  clw_numerals numerals;
  size_t missing_count;
  clw_cell missing[MOST_MISSING]; // The caller's words for a missing value, which the settings keep alive.
} scanner;

static void read_missing_words(lua_State *L, scanner *self) {
  self->missing_count = 0;
  size_t count = lua_getfield(L, SETTINGS, "missing") == LUA_TTABLE ? clw_min(lua_rawlen(L, -1), MOST_MISSING) : 0;
  while (self->missing_count < count) {
    luaL_argcheck(L, lua_rawgeti(L, -1, (lua_Integer)self->missing_count + 1) == LUA_TSTRING, SETTINGS, "not a word");
    const char *word = lua_tostring(L, -1);
    self->missing[self->missing_count++] = (clw_cell){word, word + lua_rawlen(L, -1), false};
    lua_pop(L, 1);
  }
  lua_pop(L, 1);
}

static inline bool is_declared_missing(const scanner *self, const clw_cell *cell) {
  ptrdiff_t length = cell->stop - cell->start;
  for (const clw_cell *word = self->missing; word < self->missing + self->missing_count; word++) {
    if (word->stop - word->start == length && memcmp(word->start, cell->start, (size_t)length) == 0) return true;
  }
  return false;
}

static inline clw_form read_numeral(scanner *self, const clw_cell *cell, clw_decimal *number) {
  if (!is_declared_missing(self, cell)) return clw_read_numeral(&self->numerals, cell->start, cell->stop, number);
  *number = (clw_decimal){.kind = CLW_NOT_A_NUMBER};
  return CLW_MISSING;
}

static void start_scanner(lua_State *L, scanner *self) {
  size_t length = 0;
  self->text = luaL_checklstring(L, TEXT, &length);
  self->last = lua_toboolean(L, LAST);
  luaL_checktype(L, SETTINGS, LUA_TTABLE);
  const char *separator = clw_option_string(L, SETTINGS, "separator");
  const char *decimal = clw_option_string(L, SETTINGS, "decimal");
  clw_start_cursor(&self->cursor, self->text, length, self->last, separator ? separator : "\n");
  self->cursor.line = clw_option_count(L, SETTINGS, "line", 1);
  self->numerals = (clw_numerals){.text_end = self->text + length,
                                  .decimal = *(decimal ? decimal : ""),
                                  .booleans = clw_option_flag(L, SETTINGS, "booleans", false),
                                  .spaces_group = !self->cursor.gap};
  read_missing_words(L, self);
}

static void push_unescaped(lua_State *L, clw_cell cell) {
  luaL_Buffer buffer;
  luaL_buffinit(L, &buffer);
  for (const char *at = cell.start; at < cell.stop; at += cell.quoted && *at == '"' ? 2 : 1) luaL_addchar(&buffer, *at);
  luaL_pushresult(&buffer);
}

// A quoted cell keeps the spaces inside its quotes.
static void push_cell(lua_State *L, clw_cell cell) {
  while (cell.quoted && cell.start[-1] != '"') cell.start--;
  while (cell.quoted && *cell.stop != '"') cell.stop++;
  push_unescaped(L, cell);
}

// The cells of the first record.
static int private_split_record(lua_State *L) {
  scanner self;
  start_scanner(L, &self);
  lua_newtable(L);
  clw_cell cell;
  for (clw_sequel sequel = CLW_NEXT_CELL; sequel == CLW_NEXT_CELL;) {
    sequel = clw_next_cell(&self.cursor, &cell);
    if (sequel > CLW_NEXT_RECORD) break;
    push_cell(L, cell);
    clw_append(L, -2);
  }
  return 1;
}

static char kind_of(scanner *self, const clw_cell *cell) {
  if (cell->start == cell->stop) return 'e';
  clw_decimal number;
  clw_form form = read_numeral(self, cell, &number);
  const char *kinds = cell->quoted ? "TMN" : "tmn";
  return kinds[form < CLW_NO_MARK ? form : CLW_NO_MARK];
}

// Pushes a letter for each cell. A comment, and a record whose quotes are amiss, end with their first line.
static bool push_kinds(lua_State *L, scanner *self) {
  clw_cursor *cursor = &self->cursor, line = *cursor;
  bool comment = *clw_record_start(cursor) == '#';
  clw_skip_line(&line);
  if (comment) cursor->end = line.at;
  luaL_Buffer kinds;
  luaL_buffinit(L, &kinds);
  clw_sequel sequel = CLW_NEXT_CELL;
  for (clw_cell cell; sequel == CLW_NEXT_CELL;) {
    sequel = clw_next_cell(cursor, &cell);
    luaL_addchar(&kinds, sequel > CLW_NEXT_RECORD ? 't' : kind_of(self, &cell));
  }
  luaL_pushresult(&kinds);
  if (comment || sequel != CLW_NEXT_RECORD) *cursor = line;
  return comment || self->last || sequel != CLW_OPEN_QUOTE;
}

// Describes the records that are not empty, up to `most`. Of a run of plain comments, only the last can matter.
static int private_survey_table(lua_State *L) {
  scanner self;
  start_scanner(L, &self);
  clw_cursor *cursor = &self.cursor;
  size_t most = clw_option_count(L, SETTINGS, "most", SIZE_MAX);
  lua_newtable(L);
  for (bool apart = false, after_remark = false; cursor->at < cursor->end && most > 0;) {
    if (clw_skip_empty_record(cursor)) {
      apart = true;
      continue;
    }
    const char *start = clw_record_start(cursor);
    bool comment = *start == '#', remark = comment && strchr(" #\r\n", start[1]);
    lua_createtable(L, 0, 6);
    clw_set_count(L, "line", cursor->line);
    clw_set_count(L, "first", (size_t)(cursor->at - self.text) + 1);
    clw_set_flag(L, "comment", comment);
    clw_set_flag(L, "apart", apart);
    if (!push_kinds(L, &self)) return lua_pop(L, 2), 1;
    lua_setfield(L, -2, "kinds");
    clw_set_count(L, "last", (size_t)(cursor->at - self.text));
    bool replaces = remark && after_remark;
    lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + !replaces);
    most -= !replaces;
    apart = false;
    after_remark = remark;
  }
  return 1;
}

// Rows can start with # too, as with #N/A or a colour. Those have no space after it, and have the table's cells.
// Where any remark would have enough, it takes a spreadsheet's error value.
static bool skip_comment(clw_cursor *cursor, size_t width) {
  const char *start = clw_record_start(cursor);
  if (*start != '#') return false;
  clw_cursor line = *cursor;
  clw_skip_line(cursor);
  line.end = cursor->at;
  size_t count = 1;
  for (clw_cell cell; clw_next_cell(&line, &cell) == CLW_NEXT_CELL;) count++;
  size_t length = 1 + strspn(start + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ/0");
  bool is_error = strncmp(start, "#N/A", 4) == 0 || (length > 3 && (start[length] == '!' || start[length] == '?'));
  // A spreadsheet fills a cell with # where its number cannot be shown.
  bool is_remark = start[1] == ' ' || (start[1] == '#' && start[strspn(start, "#")] != cursor->separator);
  if (is_remark || count < width || ((width == 1 || cursor->gap) && !is_error)) return true;
  cursor->at = start;
  cursor->line--;
  return false;
}

// False at the end of the text.
static inline bool find_row(clw_cursor *cursor, size_t width) {
  while (cursor->at < cursor->end) {
    if ((*cursor->at >= '0' && *cursor->at <= '9') || *cursor->at == '-') return true;
    if (!clw_skip_empty_record(cursor) && !skip_comment(cursor, width)) return true;
  }
  return false;
}

static clw_sequel skip_record(clw_cursor *cursor) {
  clw_sequel sequel = CLW_NEXT_CELL;
  const char *stop = NULL;
  for (clw_cell cell; sequel == CLW_NEXT_CELL; sequel = clw_next_cell(cursor, &cell)) {
    // Only a quote at the start of a cell can hide a line break, so the cells before the next one need no splitting.
    if (stop && stop >= cursor->at) continue;
    stop = cursor->at + strcspn(cursor->at, "\"\r\n");
    bool starts_cell = stop > cursor->at && stop[-1] == cursor->separator && cursor->gap < 2;
    if (*stop == '\r' || *stop == '\n' || starts_cell) cursor->at = stop;
  }
  return sequel;
}

// Notes in the settings where the next piece goes on, and pushes the number of bytes before that.
static void push_progress(lua_State *L, const scanner *self, const char *at, size_t line, size_t rows) {
  lua_pushvalue(L, SETTINGS);
  clw_set_count(L, "line", line);
  clw_set_count(L, "rows", rows);
  lua_pop(L, 1);
  lua_pushinteger(L, at - self->text);
}

// Adds to `rows`. A row with a faulty quote counts, and is the last: the second result is then true.
static int private_count_rows(lua_State *L) {
  scanner self;
  start_scanner(L, &self);
  clw_cursor *cursor = &self.cursor;
  size_t width = clw_option_count(L, SETTINGS, "width", 1), rows = clw_option_count(L, SETTINGS, "rows", 0);
  for (size_t most = clw_option_count(L, SETTINGS, "most", SIZE_MAX); rows < most && find_row(cursor, width); rows++) {
    const char *start = cursor->at;
    size_t line = cursor->line;
    clw_sequel sequel = skip_record(cursor);
    if (sequel == CLW_NEXT_RECORD) continue;
    bool faulty = self.last || sequel == CLW_STRAY_QUOTE;
    push_progress(L, &self, start, line, rows + faulty);
    lua_pushboolean(L, faulty);
    return 2;
  }
  push_progress(L, &self, cursor->at, cursor->line, rows);
  return 1;
}

// The place of a column that is not read, and of one in which every cell must be empty. The others count from 1.
enum { LEFT_OUT = 0, MARGIN = -1 };

typedef struct finding {
  const char *kind; // NULL for none.
  size_t line, column;
  clw_cell cell;
} finding;

typedef struct row_reader {
  scanner scanner;
  lua_State *L;
  int codes; // The index of the settings' `codes`, or 0.
  const int32_t *places;
  size_t place_count, width;
  clw_scalar scalar;
  size_t scalar_size;
  finding forms[CLW_FORM_COUNT]; // The first cell of each.
  finding fault;
  finding label; // The first cell of the last row that is left out or a category, and not empty.
} row_reader;

static inline const char *read_cell(row_reader *self, const finding *where, unsigned char *to) {
  static const char *const names[CLW_FORM_COUNT] = {"text",           "missing",      "no_mark",
                                                    "point",          "comma",        "doubtful_point",
                                                    "doubtful_comma", "comma_groups", "point_groups"};
  clw_decimal number;
  clw_form form = read_numeral(&self->scanner, &where->cell, &number);
  if (form == CLW_NO_NUMBER) return names[form];
  if (!self->forms[form].kind) self->forms[form] = (finding){names[form], where->line, where->column, where->cell};
  if (clw_store_decimal(&number, self->scalar, to) && !(self->scanner.numerals.booleans && *to > 1)) return NULL;
  return form == CLW_MISSING ? "missing" : "unfit";
}

static inline bool has_categories(const row_reader *self, int32_t place) {
  if (!self->codes) return false;
  bool found = lua_rawgeti(self->L, self->codes, place) == LUA_TTABLE;
  lua_pop(self->L, 1);
  return found;
}

// A column's table of codes has its texts as a list, and the number of each.
static uint64_t code_of(lua_State *L, int codes, int32_t place, clw_cell cell) {
  lua_rawgeti(L, codes, place);
  push_unescaped(L, cell);
  lua_pushvalue(L, -1);
  lua_Integer code = lua_rawget(L, -3) == LUA_TNUMBER ? lua_tointeger(L, -1) : 0;
  lua_pop(L, 1);
  if (!code) {
    code = (lua_Integer)lua_rawlen(L, -2) + 1;
    lua_pushvalue(L, -1);
    lua_rawseti(L, -3, code);
    lua_pushinteger(L, code);
    lua_rawset(L, -3);
    lua_pushnil(L);
  }
  lua_pop(L, 2);
  return (uint64_t)code;
}

// NA and None are text like any other here, since they may be Namibia and a treatment.
static const char *read_category(row_reader *self, const clw_cell *cell, int32_t place, unsigned char *to) {
  bool missing = cell->start == cell->stop || is_declared_missing(&self->scanner, cell);
  clw_decimal number = {.kind = CLW_NOT_A_NUMBER};
  if (!missing) number = (clw_decimal){.digits = code_of(self->L, self->codes, place, *cell)};
  uint64_t last_exact = self->scalar == CLW_HALF ? 1 << 11 : self->scalar == CLW_FLOAT ? 1 << 24 : UINT64_MAX;
  if (self->scanner.numerals.booleans) last_exact = 1;
  if (number.digits <= last_exact && clw_store_decimal(&number, self->scalar, to)) return NULL;
  return missing ? "missing" : "unfit_category";
}

// With no `row`, the cells are only checked. A row of the wrong length is reported as that, whatever is in it.
static bool read_row(row_reader *self, unsigned char *row) {
  clw_cursor *cursor = &self->scanner.cursor;
  unsigned char unused[sizeof(double)];
  finding here = {0};
  self->label.kind = NULL;
  for (clw_sequel sequel = CLW_NEXT_CELL; sequel == CLW_NEXT_CELL;) {
    int32_t place = here.column < self->place_count ? self->places[here.column] : MARGIN;
    here.line = cursor->line;
    here.column++;
    sequel = clw_next_cell(cursor, &here.cell);
    if (sequel > CLW_NEXT_RECORD) {
      self->fault = (finding){sequel == CLW_OPEN_QUOTE ? "open_quote" : "stray_quote", here.line, here.column, {0}};
      return false;
    }
    bool is_category = place > LEFT_OUT && has_categories(self, place);
    if ((place == LEFT_OUT || is_category) && !self->label.kind && here.cell.start < here.cell.stop) {
      self->label = (finding){"label", here.line, here.column, here.cell};
    }
    if (place > LEFT_OUT && !self->fault.kind) {
      unsigned char *to = row ? row + (size_t)(place - 1) * self->scalar_size : unused;
      here.kind = is_category ? read_category(self, &here.cell, place, to) : read_cell(self, &here, to);
      if (here.kind) self->fault = here;
    } else if (place == MARGIN && here.cell.start < here.cell.stop) {
      self->fault = (finding){"long_row", here.line, here.column, here.cell};
    }
  }
  if (here.column < self->width) self->fault = (finding){"short_row", here.line, here.column, here.cell};
  return !self->fault.kind;
}

static void push_finding(lua_State *L, const finding *found) {
  lua_createtable(L, 0, 4);
  clw_set_text(L, "kind", found->kind);
  clw_set_count(L, "line", found->line);
  clw_set_count(L, "column", found->column);
  push_cell(L, found->cell);
  lua_setfield(L, -2, "cell");
}

static void set_finding(lua_State *L, const char *key, const finding *found) {
  if (found->kind) {
    push_finding(L, found);
  } else {
    lua_pushnil(L);
  }
  lua_setfield(L, SETTINGS, key);
}

static void note_forms(lua_State *L, const row_reader *self) {
  luaL_getsubtable(L, SETTINGS, "forms");
  for (const finding *form = &self->forms[CLW_POINT]; form < self->forms + CLW_FORM_COUNT; form++) {
    if (!form->kind) continue;
    if (lua_getfield(L, -1, form->kind) == LUA_TNIL) {
      push_finding(L, form);
      lua_setfield(L, -3, form->kind);
    }
    lua_pop(L, 1);
  }
  lua_pop(L, 1);
}

// Reads rows into the matrix, after its first `rows`; with `dry`, those that do not fit are only checked. Returns the
// bytes that it used, and notes its findings in the settings.
static int private_read_rows(lua_State *L) {
  enum { PLACES = SETTINGS + 1, ARRAY };
  row_reader self = {.L = L};
  const clw_view *places = NULL, *array = NULL;
  self.places = (const int32_t *)clw_host_numbers(L, PLACES, CLW_READS, &places);
  unsigned char *bytes = clw_host_numbers(L, ARRAY, CLW_WRITES, &array);
  start_scanner(L, &self.scanner);
  self.codes = lua_getfield(L, SETTINGS, "codes") == LUA_TTABLE ? lua_gettop(L) : 0;
  self.place_count = clw_view_size(places) / sizeof *self.places;
  self.width = clw_option_count(L, SETTINGS, "width", 1);
  self.scalar = array->dtype->scalar;
  self.scalar_size = array->dtype->size;
  luaL_argcheck(L, array->shape.rank == 2 && array->dtype->width == 1, ARRAY, "not a matrix");
  size_t rows = clw_option_count(L, SETTINGS, "rows", 0), count = array->shape.extents[1];
  size_t row_size = count * array->dtype->size;
  bool dry = clw_option_flag(L, SETTINGS, "dry", false);
  for (size_t i = 0; i < self.place_count; i++) {
    luaL_argcheck(L, self.places[i] <= (int64_t)count, PLACES, "outside the row");
  }

  clw_prepare_decimals();
  clw_cursor *cursor = &self.scanner.cursor;
  finding next;
  size_t before = rows;
  for (size_t most = clw_option_count(L, SETTINGS, "most", SIZE_MAX);; rows++) {
    bool found = rows < most && find_row(cursor, self.width);
    next = (finding){"extra_row", cursor->line, 1, {cursor->at, cursor->at, false}};
    if (!found) break;
    bool has_room = rows < array->shape.extents[0];
    if (read_row(&self, has_room ? bytes + rows * row_size : NULL) && !has_room && !dry) self.fault = next;
    if (self.fault.kind) break;
  }
  note_forms(L, &self);
  push_progress(L, &self.scanner, next.cell.start, next.line, rows);
  if (rows > before) set_finding(L, "label", &self.label);
  bool unfinished = self.fault.kind && !self.scanner.last && strcmp(self.fault.kind, "open_quote") == 0;
  if (!unfinished) set_finding(L, "fault", &self.fault);
  return 1;
}

void clw_open_table_scanner(lua_State *L) {
  static const luaL_Reg functions[] = {{"split_record", private_split_record},
                                       {"survey_table", private_survey_table},
                                       {"count_rows", private_count_rows},
                                       {"read_rows", private_read_rows},
                                       {NULL, NULL}};
  clw_add_private(L, functions);
}
