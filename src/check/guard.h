// Debug mode: known bytes on both sides of device memory, which show a kernel that wrote outside it.
#ifndef CLW_GUARD_H
#define CLW_GUARD_H

#include "memory/block.h"
#include "types/dtype.h"

typedef struct clw_damage {
  size_t count;      // Of changed elements; 0 if both guards are intact.
  ptrdiff_t nearest; // In bytes from the start of the block.
  const char *reach; // Of the farthest, as in "4 bytes past the end".
} clw_damage;

// Mends the guards if they are damaged. The device must be done with the block.
clw_damage clw_check_guards(lua_State *L, const clw_block *block, size_t element_size);

// Mends guards that are in doubt, and has them read as NaN to a kernel whose elements are not integers. `element` is
// NULL if it is not known.
void clw_suit_guards(lua_State *L, clw_block *block, const clw_dtype *element);

#endif
