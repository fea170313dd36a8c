// Copies and fills between blocks of any kind.
#ifndef CLW_COPY_H
#define CLW_COPY_H

#include "memory/block.h"

// Where a box of bytes lies in a block.
typedef struct clw_place {
  clw_block *block;
  size_t offset, row_pitch, slice_pitch;
} clw_place;

typedef struct clw_copy_plan {
  clw_place to, from;
  size_t extent[3]; // Bytes in a row, rows in a slice, slices.
} clw_copy_plan;

static inline clw_copy_plan clw_linear_copy(clw_block *to, size_t to_offset, clw_block *from, size_t from_offset,
                                            size_t size) {
  return (clw_copy_plan){{to, to_offset, size, size}, {from, from_offset, size, size}, {size, 1, 1}};
}

static inline bool clw_is_linear(const clw_copy_plan *plan) { return plan->extent[1] * plan->extent[2] == 1; }

// The context whose queues serve a copy between the two, or NULL if both are host memory. Raises if they have two.
clw_context *clw_copy_context(lua_State *L, const clw_block *to, const clw_block *from);

// The order's queue must be of that context. The two sides may overlap.
clw_command *clw_enqueue_copy(lua_State *L, clw_copy_plan plan, clw_order order);

// staging.c: copies and waits. Large transfers of ordinary memory go through pinned memory, which is several times
// faster.
void clw_copy(lua_State *L, clw_copy_plan plan, clw_order order);

// fill.c: repeats `pattern`. It waits only if the block is host memory.
void clw_fill(lua_State *L, clw_block *block, size_t offset, size_t size, const unsigned char *pattern,
              size_t pattern_size, clw_order order);

// For a clw_submit function: sets every byte of a buffer.
cl_int clw_submit_byte_fill(const clw_block *block, unsigned char byte, const clw_submission *to);

#endif
