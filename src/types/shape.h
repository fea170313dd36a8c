// The extents of an array, outermost first.
#ifndef CLW_SHAPE_H
#define CLW_SHAPE_H

#include "types/dtype.h"

enum { CLW_MOST_DIMENSIONS = 8 };

typedef struct clw_shape {
  size_t rank;
  size_t extents[CLW_MOST_DIMENSIONS];
} clw_shape;

static inline clw_shape clw_flat(size_t count) { return (clw_shape){1, {count}}; }
clw_shape clw_check_shape(lua_State *L, int index); // From a count or a list of them.
size_t clw_shape_count(const clw_shape *shape);
size_t clw_shape_size(lua_State *L, const clw_shape *shape, const clw_dtype *dtype); // Raises if it overflows.
_Noreturn void clw_raise_too_many_dimensions(lua_State *L);

#endif
