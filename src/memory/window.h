// A cl_mem that starts at a view's first byte: the buffer itself, or a sub-buffer that is kept for the next use.
#ifndef CLW_WINDOW_H
#define CLW_WINDOW_H

#include "memory/block.h"

typedef struct clw_window {
  cl_mem memory;
  uint64_t serial;
  clw_counted *holder; // Pinned, or NULL. A command that uses the window must keep it, and the block.
} clw_window;

// `offset` must be aligned for the device. Unless it is `exact`, the window may reach beyond `size`.
clw_window clw_buffer_window(lua_State *L, clw_block *block, size_t offset, size_t size, bool exact);

// An exact one that lasts as long as the block.
cl_mem clw_lasting_window(lua_State *L, clw_block *block, size_t offset, size_t size);

// For the buffer's destroy function.
void clw_discard_windows(clw_block *block);

#endif
