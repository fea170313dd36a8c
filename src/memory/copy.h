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

// Copy number `number` of the linear ones that make up a box.
clw_copy_plan clw_copy_row(const clw_copy_plan *plan, size_t number);

static inline unsigned char *clw_place_address(const clw_place *place) { return place->block->host + place->offset; }

// Each side of a copy offers a route, and the one that is later in this list is taken.
typedef enum clw_route_rank {
  CLW_ROUTE_PLAIN,
  CLW_ROUTE_PINNED,
  CLW_ROUTE_BY_ADDRESS, // The driver copies between addresses.
  CLW_ROUTE_MAPPED,     // An address that is for the host's use alone.
  CLW_ROUTE_BY_HANDLE,  // There is no address.
} clw_route_rank;

typedef struct clw_copy_route {
  clw_route_rank rank;
  const char *name, *linear_call, *box_call;
  clw_submit submit; // Of a clw_copy_plan.
  bool on_host;
} clw_copy_route;

// The `copy_route` of page-locked memory, and of memory that is mapped.
const clw_copy_route *clw_pinned_copy_route(const clw_block *block, const clw_copy_plan *plan);
const clw_copy_route *clw_mapped_copy_route(const clw_block *block, const clw_copy_plan *plan);

// The context whose queues serve a copy between the two, or NULL if both are host memory. Raises if they have two.
clw_context *clw_copy_context(lua_State *L, const clw_block *to, const clw_block *from);

// The order's queue must be of that context. The two sides may overlap.
clw_command *clw_enqueue_copy(lua_State *L, clw_copy_plan plan, clw_order order);

// staging.c: copies and waits. Large transfers of ordinary memory go through pinned memory, which is several times
// faster.
void clw_copy(lua_State *L, clw_copy_plan plan, clw_order order);

enum { CLW_LARGEST_PATTERN = 128 };

// Bytes of a block, and a pattern that drivers take.
typedef struct clw_fill_plan {
  const clw_block *block;
  size_t offset, size, pattern_size;
  unsigned char pattern[CLW_LARGEST_PATTERN];
} clw_fill_plan;

typedef struct clw_fill_route {
  const char *call;
  cl_int (*submit)(const clw_fill_plan *plan, const clw_submission *to); // Of 1 GiB at most.
} clw_fill_route;

// fill.c: repeats `pattern`. It waits only if the block is host memory.
void clw_fill(lua_State *L, clw_block *block, size_t offset, size_t size, const unsigned char *pattern,
              size_t pattern_size, clw_order order);

// For a clw_submit function: sets every byte of a buffer.
cl_int clw_submit_byte_fill(const clw_block *block, unsigned char byte, const clw_submission *to);

#endif
