// The SVM that a kernel can reach through stored pointers, which must be kept alive, ordered, and declared to the
// driver.
//
// `reached` is the stack index of a place for one launch's list of anchors. It starts as nil, and the last two
// functions are needed only if it no longer is. `accesses` are those of the kernel's arguments, to blocks.
#ifndef CLW_REACH_H
#define CLW_REACH_H

#include "memory/block.h"

// Notes that the kernel can follow the pointers of the anchor (or the links table) on top of the stack, and pops it.
void clw_reach_from(lua_State *L, int reached, bool is_links);

typedef struct clw_reach {
  int reached;
  const char *kernel; // Its name.
  const clw_context *context;
  const clw_access *accesses;
  size_t access_count;
} clw_reach;

// All the SVM that those pointers lead to, through any depth. The list and the blocks last for the call.
clw_block **clw_follow_pointers(lua_State *L, const clw_reach *reach, size_t *count);

// After the launch: any memory that it could write may now point to any that it could see.
void clw_note_moved_pointers(lua_State *L, const clw_reach *reach);

#endif
