// Deferred results: buffers whose storage, and whose first fill by a tree of clw.ops, wait for their first use.
#ifndef CLW_DEFERRED_H
#define CLW_DEFERRED_H

#include "memory/view.h"

// Both are for a view, at `index`, of a block that is pending. The origin is the object that holds its tree.
void clw_push_origin(lua_State *L, int index);
void clw_compute(lua_State *L, int index);

// Computes one without a view. False if the script has lost the result, which the collector is about to finalize.
bool clw_compute_if_alive(lua_State *L, clw_block *block);

// Lets go of the operands of a result that was computed, or never will be. Harmless twice.
void clw_end_pending(clw_block *block);

#endif
