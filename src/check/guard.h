// Debug mode: known bytes on both sides of device memory, which show a kernel that wrote outside it.
#ifndef CLW_GUARD_H
#define CLW_GUARD_H

#include "memory/block.h"

// What debug mode puts in uninitialized memory: NaN as a float, -1 as an integer.
enum { CLW_POISON = 0xFF };

// The guard that a block of `size` bytes gets; 0 outside debug mode.
size_t clw_guard_size(const clw_context *context, size_t size);

void clw_write_guards(lua_State *L, const clw_block *block);

// NULL if both are intact. Otherwise mends them, and says where the damage was. The device must be done with the block.
const char *clw_check_guards(lua_State *L, const clw_block *block);

#endif
