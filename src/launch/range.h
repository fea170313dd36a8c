// A launch's range and group, checked against the device before the driver sees them.
#ifndef CLW_RANGE_H
#define CLW_RANGE_H

#include "program/kernel.h"
#include "runtime/enqueue.h"

// Reads a count or a range table, and the order in it. The group is always set.
void clw_read_range(lua_State *L, int index, clw_kernel *kernel, clw_range *range, clw_order *order);

static inline size_t clw_product(const size_t *sizes) { return sizes[0] * sizes[1] * sizes[2]; }

clw_short_text clw_join_sizes(const size_t *sizes, size_t rank, const char *separator);

// "1024 x 768"
static inline clw_short_text clw_sizes_text(const size_t *sizes, size_t rank) {
  return clw_join_sizes(sizes, rank, " x ");
}

// group.c. A good legal group for a range whose own is not set.
void clw_choose_group(clw_kernel *kernel, const clw_device *device, clw_range *range, bool round_up);

// Raises unless the range's group, given with `group_rank` dimensions, is legal.
void clw_check_group(lua_State *L, clw_kernel *kernel, const clw_device *device, const clw_range *range,
                     size_t group_rank, bool round_up);

// Pushes and returns "use group = {16, 16}", with a group that would work.
const char *clw_group_hint(lua_State *L, clw_kernel *kernel, const clw_device *device, clw_range range, bool round_up);

#endif
