#include "types/shape.h"

#include "base/args.h"

void clw_raise_too_many_dimensions(lua_State *L) {
  clw_fail(L, CLW_INVALID_ARGUMENT, "merge some dimensions, and check that the table does not contain itself",
           "a shape has at most %d dimensions", CLW_MOST_DIMENSIONS);
}

clw_shape clw_check_shape(lua_State *L, int index) {
  if (!lua_istable(L, index)) return clw_flat(clw_check_count(L, index, "the count", CLW_INVALID_SIZE));
  clw_shape shape = {.rank = clw_check_list(L, index, "the shape")};
  if (shape.rank > CLW_MOST_DIMENSIONS) clw_raise_too_many_dimensions(L);
  for (size_t i = 0; i < shape.rank; i++) {
    lua_geti(L, index, (lua_Integer)i + 1);
    shape.extents[i] = clw_check_count(L, -1, "each dimension of the shape", CLW_INVALID_SIZE);
    lua_pop(L, 1);
  }
  return shape;
}

size_t clw_shape_count(const clw_shape *shape) {
  size_t count = 1;
  for (size_t i = 0; i < shape->rank; i++) count *= shape->extents[i];
  return count;
}

size_t clw_shape_size(lua_State *L, const clw_shape *shape, const clw_dtype *dtype) {
  // A zero does not excuse the others: the size of a row must be a number too.
  size_t size = dtype->size;
  for (size_t i = 0; i < shape->rank; i++) {
    if (!__builtin_mul_overflow(size, clw_max(shape->extents[i], 1), &size) && size <= LUA_MAXINTEGER) continue;
    clw_fail(L, CLW_INVALID_SIZE, "check the arithmetic behind the count", "%s: that many %s take more than 2^63 bytes",
             clw_state_of(L)->call, dtype->name);
  }
  return clw_shape_count(shape) * dtype->size;
}
