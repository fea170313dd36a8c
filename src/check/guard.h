// Debug mode: known bytes on both sides of device memory, which show a kernel that wrote outside it.
#ifndef CLW_GUARD_H
#define CLW_GUARD_H

#include "memory/block.h"

// NULL if both are intact. Otherwise mends them, and says where the damage was. The device must be done with the block.
const char *clw_check_guards(lua_State *L, const clw_block *block);

#endif
