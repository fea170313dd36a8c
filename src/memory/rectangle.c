#include "memory/rectangle.h"

#include "base/args.h"

static bool read_numbers(lua_State *L, int options, const char *name, size_t rank, lua_Integer *numbers) {
  if (!clw_push_option(L, options, name)) return false;
  int list = lua_gettop(L);
  const char *what = clw_format(L, "option '%s'", name);
  bool single = rank == 1 && lua_type(L, list) == LUA_TNUMBER;
  if (!single && clw_check_list(L, list, what) != rank) {
    clw_raise_expected(L, list, what, clw_format(L, "a list of %zu numbers, in the order of the shape", rank));
  }
  for (size_t i = 0; i < rank; i++) {
    if (!single) lua_geti(L, list, (lua_Integer)i + 1);
    numbers[i] = clw_check_integer(L, single ? list : -1, what);
  }
  lua_settop(L, list - 1);
  return true;
}

clw_shape clw_read_region(lua_State *L, int options, const clw_shape *whole, size_t *corner) {
  lua_Integer origin[CLW_MOST_DIMENSIONS] = {0}, extent[CLW_MOST_DIMENSIONS] = {0};
  bool has_origin = read_numbers(L, options, "origin", whole->rank, origin);
  bool has_extent = read_numbers(L, options, "extent", whole->rank, extent);
  clw_shape part = *whole;
  for (size_t i = 0; i < whole->rank; i++) {
    size_t length = whole->extents[i];
    corner[i] = has_origin ? (size_t)origin[i] - 1 : 0;
    part.extents[i] = has_extent ? (size_t)extent[i] : length - clw_min(corner[i], length);
    if (corner[i] <= length && part.extents[i] <= length - corner[i]) continue;
    clw_fail(L, CLW_OUT_OF_RANGE, "`origin` counts from 1, and both it and `extent` are in the order of the shape",
             "%s: in dimension %zu, an extent of %lld from %lld is outside the %zu there are", clw_state_of(L)->call,
             i + 1, (long long)part.extents[i], has_origin ? (long long)origin[i] : 1, length);
  }
  return part;
}

clw_rectangle clw_read_rectangle(lua_State *L, int options, const clw_view *view) {
  size_t corner[CLW_MOST_DIMENSIONS] = {0}, pitch = view->dtype->size, used = 0;
  clw_rectangle result = {clw_read_region(L, options, &view->shape, corner),
                          {.block = view->block, .offset = view->offset},
                          {view->dtype->size, 1, 1}};
  size_t pitches[3] = {1, 0, 0};
  if (clw_shape_count(&result.shape) == 0) result.extent[0] = 0;
  // From the innermost dimension out, merging each into the one before where no gap lies between them.
  for (size_t i = view->shape.rank; i-- > 0 && result.extent[0]; pitch *= view->shape.extents[i]) {
    size_t count = result.shape.extents[i];
    result.place.offset += corner[i] * pitch;
    if (count == 1) continue;
    if (pitch != result.extent[used] * pitches[used]) {
      if (++used == 3) {
        clw_fail(L, CLW_UNSUPPORTED, "copy it in several parts", "a rectangle can have gaps in at most two dimensions");
      }
      pitches[used] = pitch;
    }
    result.extent[used] *= count;
  }
  result.place.row_pitch = used >= 1 ? pitches[1] : result.extent[0];
  result.place.slice_pitch = used == 2 ? pitches[2] : result.place.row_pitch * result.extent[1];
  return result;
}

clw_copy_plan clw_rectangle_copy(const clw_rectangle *rectangle, const clw_view *other, bool to_other) {
  const size_t *extent = rectangle->extent;
  clw_place dense = {other->block, other->offset, extent[0], extent[0] * extent[1]};
  return (clw_copy_plan){
      to_other ? dense : rectangle->place, to_other ? rectangle->place : dense, {extent[0], extent[1], extent[2]}};
}
