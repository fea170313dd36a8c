// The loops that reduce host arrays for clw.show and clw.plot, which must work without a device. What they compute is
// described in lua/clw/internal/seeing/, where device.lua does the same with trees.
#include "base/args.h"
#include "base/module.h"
#include "memory/view.h"
#include "types/number.h"

// Evenly spaced numbers of an array. Without an array, the numbers that count up from `offset` + 1.
typedef struct column {
  const unsigned char *first;
  size_t offset, step;
  clw_scalar scalar;
  bool log;
  double origin, span;
} column;

typedef struct tally {
  double least, greatest, sum, count;
} tally;

static size_t size_field(lua_State *L, int table, const char *name, lua_Integer least) {
  lua_getfield(L, table, name);
  lua_Integer value = clw_check_integer(L, -1, name);
  if (value < least) clw_raise_expected(L, -1, name, "larger");
  lua_pop(L, 1);
  return (size_t)value;
}

static double number_field(lua_State *L, int table, const char *name) {
  lua_getfield(L, table, name);
  double value = lua_tonumber(L, -1);
  lua_pop(L, 1);
  return value;
}

static unsigned char *check_bytes(lua_State *L, int index, size_t size, unsigned mode) {
  const clw_view *view = clw_check_view(L, index, "the array");
  bool is_scalar = clw_is_number(view->dtype) || view->dtype == &clw_bool_dtype;
  if (!view->block->host || !is_scalar || size > view->count * view->dtype->size)
    clw_raise_expected(L, index, "the array", "enough numbers in host memory");
  if (mode == CLW_WRITES) clw_check_writable(L, view);
  return clw_host_access(L, view->block, view->offset, size, mode);
}

static column check_column(lua_State *L, int table, size_t count) {
  luaL_checktype(L, table, LUA_TTABLE);
  column made = {.offset = size_field(L, table, "offset", 0),
                 .origin = number_field(L, table, "origin"),
                 .span = number_field(L, table, "span")};
  lua_getfield(L, table, "log");
  made.log = lua_toboolean(L, -1);
  if (lua_getfield(L, table, "array") == LUA_TNIL) return made;
  int array = lua_gettop(L);
  const clw_dtype *type = clw_check_view(L, array, "the array")->dtype;
  made.scalar = type->scalar;
  made.step = size_field(L, table, "stride", 1) * type->size;
  made.first = check_bytes(L, array, (count - 1) * made.step + type->size, CLW_READS);
  return made;
}

// A callback may have released the array during a wait for another one.
static void check_still_live(lua_State *L, int table) {
  if (lua_getfield(L, table, "array") != LUA_TNIL) clw_check_view(L, lua_gettop(L), "the array");
  lua_pop(L, 1);
}

static size_t lesser(size_t a, size_t b) { return a < b ? a : b; }

static inline double value_at(const column *from, size_t i) {
  if (!from->first) return (double)(from->offset + i + 1);
  const unsigned char *at = from->first + i * from->step;
  if (from->scalar >= CLW_HALF) return clw_load_real(from->scalar, at);
  int64_t whole = clw_load_integer(from->scalar, at);
  return from->scalar == CLW_ULONG ? (double)(uint64_t)whole : (double)whole;
}

static inline bool is_drawable(const column *from, double value) {
  return isfinite(value) && (!from->log || value > 0);
}

// Which of `parts` equal parts of its axis a drawable value lies in.
static inline size_t part_of(const column *from, double value, size_t parts) {
  double part = ((from->log ? log10(value) : value) / 2 - from->origin) / from->span * (double)parts;
  return part >= (double)parts ? parts - 1 : part > 0 ? (size_t)part : 0;
}

static int private_tally_blocks(lua_State *L) {
  enum { JOB = 1, VALUES, GUARD, TALLIES };
  luaL_checktype(L, JOB, LUA_TTABLE);
  size_t count = size_field(L, JOB, "count", 1), before = size_field(L, JOB, "before", 0);
  size_t width = size_field(L, JOB, "width", 1), block_width = size_field(L, JOB, "block_width", 1);
  size_t block_height = size_field(L, JOB, "block_height", 1), down = size_field(L, JOB, "down", 1);
  size_t across = size_field(L, JOB, "across", 1);
  column values = check_column(L, VALUES, count), guard = check_column(L, GUARD, count);
  unsigned char *tallies = check_bytes(L, TALLIES, down * across * sizeof(tally), CLW_WRITES);
  check_still_live(L, VALUES);
  for (size_t i = 0; i < count;) {
    size_t along = (before + i) % width;
    size_t block_row = lesser((before + i) / width / block_height, down - 1);
    size_t block_column = lesser(along / block_width, across - 1);
    size_t end = lesser(i + (block_column + 1 < across ? (block_column + 1) * block_width : width) - along, count);
    unsigned char *place = tallies + (block_row * across + block_column) * sizeof(tally);
    tally block = CLW_GET(tally, place);
    for (; i < end; i++) {
      double value = value_at(&values, i);
      if (!is_drawable(&values, value) || (guard.first && !is_drawable(&guard, value_at(&guard, i)))) continue;
      block.least = value < block.least ? value : block.least;
      block.greatest = value > block.greatest ? value : block.greatest;
      block.sum += value;
      block.count++;
    }
    memcpy(place, &block, sizeof block);
  }
  return 0;
}

static int private_mark_cells(lua_State *L) {
  enum { JOB = 1, X, Y, COLOR, MARKS };
  luaL_checktype(L, JOB, LUA_TTABLE);
  size_t count = size_field(L, JOB, "count", 1), across = size_field(L, JOB, "across", 1);
  size_t down = size_field(L, JOB, "down", 1), bands = size_field(L, JOB, "bands", 1);
  column x = check_column(L, X, count), y = check_column(L, Y, count), color = check_column(L, COLOR, count);
  unsigned char *marks = check_bytes(L, MARKS, across * down * bands, CLW_WRITES);
  check_still_live(L, X);
  check_still_live(L, Y);
  for (size_t i = 0; i < count; i++) {
    double at_x = value_at(&x, i), at_y = value_at(&y, i), shade = color.first ? value_at(&color, i) : 0;
    if (!is_drawable(&x, at_x) || !is_drawable(&y, at_y) || !isfinite(shade)) continue;
    size_t level = color.first ? part_of(&color, shade, UINT8_MAX) : 0, band = level * bands / (UINT8_MAX + 1);
    marks[(band * down + part_of(&y, at_y, down)) * across + part_of(&x, at_x, across)] = (unsigned char)(level + 1);
  }
  return 0;
}

void clw_open_summary(lua_State *L) {
  static const luaL_Reg private_functions[] = {
      {"tally_blocks", private_tally_blocks}, {"mark_cells", private_mark_cells}, {NULL, NULL}};
  clw_add_private(L, private_functions);
}
