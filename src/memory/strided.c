// Copies between evenly spaced elements of host arrays, for m[{...}] with numbers and ranges.
#include "base/args.h"
#include "base/copy_threads.h"
#include "base/module.h"
#include "memory/view.h"
#include "types/number.h"

enum { TO = 1, TO_PLACES, FROM, FROM_PLACES, SHAPE };

typedef struct side {
  const clw_dtype *type;
  unsigned char *first;
  ptrdiff_t strides[CLW_MOST_DIMENSIONS]; // In bytes.
} side;

// Reads the memory at `index`, and after it a table of `offset` and `strides` in elements.
static side check_side(lua_State *L, int index, const clw_shape *shape, unsigned mode) {
  const clw_view *view = clw_check_view(L, index, "the array");
  if (!view->block->host || view->dtype->has_pointers) clw_raise_expected(L, index, "the array", "plain host memory");
  if (mode == CLW_WRITES) clw_check_writable(L, view);
  side made = {.type = view->dtype};
  ptrdiff_t size = (ptrdiff_t)view->dtype->size;
  lua_getfield(L, index + 1, "offset");
  lua_Integer offset = clw_check_integer(L, -1, "the offset"), least = offset, greatest = offset;
  lua_getfield(L, index + 1, "strides");
  for (size_t axis = 0; axis < shape->rank; axis++) {
    lua_geti(L, -1, (lua_Integer)axis + 1);
    lua_Integer stride = clw_check_integer(L, -1, "a stride");
    lua_pop(L, 1);
    *(stride < 0 ? &least : &greatest) += stride * (lua_Integer)(shape->extents[axis] - 1);
    made.strides[axis] = stride * size;
  }
  if (least < 0 || greatest >= (lua_Integer)view->count) clw_raise_expected(L, index + 1, "the places", "in the array");
  size_t start = view->offset + (size_t)(least * size), span = (size_t)((greatest - least + 1) * size);
  made.first = clw_host_access(L, view->block, start, span, mode) + (offset - least) * size;
  return made;
}

// An inlined constant `size` turns each memcpy into one move.
static inline void move_each(unsigned char *to, ptrdiff_t to_step, const unsigned char *from, ptrdiff_t from_step,
                             ptrdiff_t count, size_t size) {
  for (ptrdiff_t i = 0; i < count; i++) memcpy(to + i * to_step, from + i * from_step, size);
}

static void copy_row(lua_State *L, const side *to, const side *from, size_t axis, ptrdiff_t count) {
  ptrdiff_t to_step = to->strides[axis], from_step = from->strides[axis];
  size_t size = to->type->size;
  if (to->type != from->type) {
    for (ptrdiff_t i = 0; i < count; i++)
      clw_cast_number(to->type, to->first + i * to_step, from->type, from->first + i * from_step);
  } else if (to_step == (ptrdiff_t)size && from_step == to_step) {
    clw_copy_bytes(clw_state_of(L), to->first, from->first, (size_t)count * size, CLW_COPY_PLAIN, NULL);
  } else {
    switch (size) {
      case 1: move_each(to->first, to_step, from->first, from_step, count, 1); break;
      case 2: move_each(to->first, to_step, from->first, from_step, count, 2); break;
      case 4: move_each(to->first, to_step, from->first, from_step, count, 4); break;
      case 8: move_each(to->first, to_step, from->first, from_step, count, 8); break;
      default: move_each(to->first, to_step, from->first, from_step, count, size);
    }
  }
}

// Gives the last axis as long a run as both sides allow, and at least one element.
static void merge_last_axes(clw_shape *shape, side *to, side *from) {
  if (shape->rank == 0) *shape = clw_flat(1);
  for (; shape->rank > 1; shape->rank--) {
    size_t last = shape->rank - 1, before = last - 1;
    ptrdiff_t length = (ptrdiff_t)shape->extents[last];
    if (length == 1) continue;
    bool goes_on =
        to->strides[before] == to->strides[last] * length && from->strides[before] == from->strides[last] * length;
    if (!goes_on && shape->extents[before] > 1) return;
    shape->extents[before] *= shape->extents[last];
    to->strides[before] = to->strides[last];
    from->strides[before] = from->strides[last];
  }
}

static int private_copy_strided(lua_State *L) {
  clw_shape shape = clw_check_shape(L, SHAPE);
  if (clw_shape_count(&shape) == 0) return 0;
  side from = check_side(L, FROM, &shape, CLW_READS), to = check_side(L, TO, &shape, CLW_WRITES);
  clw_check_view(L, FROM, "the array"); // A callback may have released it during a wait.
  merge_last_axes(&shape, &to, &from);
  size_t last = shape.rank - 1, at[CLW_MOST_DIMENSIONS] = {0};
  for (size_t rows = clw_shape_count(&shape) / shape.extents[last]; rows > 0; rows--) {
    copy_row(L, &to, &from, last, (ptrdiff_t)shape.extents[last]);
    for (size_t axis = last; axis-- > 0;) {
      bool wraps = ++at[axis] == shape.extents[axis];
      ptrdiff_t steps = wraps ? 1 - (ptrdiff_t)shape.extents[axis] : 1;
      to.first += steps * to.strides[axis];
      from.first += steps * from.strides[axis];
      if (!wraps) break;
      at[axis] = 0;
    }
  }
  return 0;
}

void clw_open_strided(lua_State *L) {
  static const luaL_Reg private_functions[] = {{"copy_strided", private_copy_strided}, {NULL, NULL}};
  clw_add_private(L, private_functions);
}
