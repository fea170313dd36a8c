// A cl_mem that starts at a view's first byte: a sub-buffer that is kept for the next use, or else the buffer itself.
#ifndef CLW_SUB_BUFFER_H
#define CLW_SUB_BUFFER_H

#include "memory/block.h"

typedef struct clw_sub_buffer {
  cl_mem memory;
  uint64_t serial;
  clw_counted
      *holder; // Borrowed; NULL for the buffer itself. A command that uses `memory` must keep it, and the block.
} clw_sub_buffer;

static inline bool clw_needs_sub_buffer(const clw_block *block, size_t offset, size_t size, bool exact) {
  return block->guard || (size && (offset || (exact && size != block->size)));
}

// `offset` must be aligned for the device. Unless it is `exact`, the result may reach beyond `size`.
clw_sub_buffer clw_get_sub_buffer(lua_State *L, clw_block *block, size_t offset, size_t size, bool exact);

// An exact one that lasts as long as the block.
cl_mem clw_lasting_sub_buffer(lua_State *L, clw_block *block, size_t offset, size_t size);

// For the buffer's destroy function.
void clw_discard_sub_buffers(clw_block *block);

#endif
