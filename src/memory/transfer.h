// Copies between memory objects, which carry stored pointers along.
#ifndef CLW_TRANSFER_H
#define CLW_TRANSFER_H

#include "memory/view.h"

// Pushes a host array of the nested list at `index`.
clw_view *clw_push_values(lua_State *L, int index, const clw_dtype *dtype, const clw_context *context,
                          const char *label);

// Pushes a host copy of the memory at `index`.
clw_view *clw_push_host_copy(lua_State *L, int index);

// Copies and waits. Both must have the same type and count.
void clw_assign(lua_State *L, int to, int from, clw_order order);

#endif
