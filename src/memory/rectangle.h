// The options `origin` and `extent`, which pick a rectangle out of shaped memory.
#ifndef CLW_RECTANGLE_H
#define CLW_RECTANGLE_H

#include "memory/copy.h"
#include "memory/view.h"

typedef struct clw_rectangle {
  clw_shape shape; // In elements.
  clw_place place;
  size_t extent[3]; // As a clw_copy_plan has it.
} clw_rectangle;

// Reads both options against `whole` into a corner (from 0) and a shape. Without them it is everything.
clw_shape clw_read_region(lua_State *L, int options, const clw_shape *whole, size_t *corner);

clw_rectangle clw_read_rectangle(lua_State *L, int options, const clw_view *view);

// A copy from the rectangle to the whole of `other`, or the other way.
clw_copy_plan clw_rectangle_copy(const clw_rectangle *rectangle, const clw_view *other, bool to_other);

#endif
