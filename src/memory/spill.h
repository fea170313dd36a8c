// Spilling: when device memory runs short, buffers move to the host, and come back when they are used.
#ifndef CLW_SPILL_H
#define CLW_SPILL_H

#include "memory/block.h"

// Lets a buffer move, if its context spills. Call when it first has storage.
void clw_make_movable(lua_State *L, clw_block *block);

// For good: something else now refers to its storage, or it is being destroyed.
void clw_make_immovable(clw_block *block);

// Call before the contents of a block with `residence` change.
void clw_note_change(clw_block *block);

void clw_bring_back(lua_State *L, clw_block *block);

// Call before any use of a borrowed block's `memory`, which then stays until the call from Lua ends.
static inline void clw_need_storage(lua_State *L, clw_block *block) {
  if (block->residence) clw_bring_back(L, block);
}

#endif
