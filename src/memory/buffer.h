// Blocks in device memory.
#ifndef CLW_BUFFER_H
#define CLW_BUFFER_H

#include "memory/window.h"

typedef struct clw_buffer_options {
  const char *label;
  unsigned kernel_access;
  bool host_allocated, uninitialized;
  bool stands_in_for_svm;
} clw_buffer_options;

// Reads as zeros unless it is uninitialized.
clw_block *clw_buffer_new(lua_State *L, clw_context *context, size_t size, const clw_buffer_options *options);

// A buffer over `size` bytes of host memory from `offset`, with which it shares its contents and its ordering.
clw_block *clw_shared_buffer_new(lua_State *L, clw_context *context, clw_block *host, size_t offset, size_t size,
                                 bool read_only, const clw_buffer_options *options);

// A buffer that C code made. It is retained, and not in the ledger.
clw_block *clw_outside_buffer_new(lua_State *L, clw_context *context, cl_mem memory);

bool clw_stands_in_for_svm(const clw_block *block);

// A cl_mem for C code, which may use it for as long as the block lives, without clw's ordering.
cl_mem clw_export_buffer(lua_State *L, clw_block *block, size_t offset, size_t size);

#endif
