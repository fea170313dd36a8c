// The room on the disk for a driver's own cache of compiled code (the quirk full_cache_is_fatal). The driver compiles
// at a build, for a binary, and at a kernel's first launch of each shape, so each of those checks first.
#ifndef CLW_CACHE_H
#define CLW_CACHE_H

#include "program/kernel.h"

bool clw_cache_has_room(const clw_device *device);

// Raises clw-io unless there is room to compile a source of this size.
void clw_check_cache(lua_State *L, const clw_device *device, size_t source_size);

void clw_check_cache_for_shape(lua_State *L, clw_kernel *kernel, const clw_device *device, uint64_t shape);

// Each of the sizes has three dimensions. Only a shape that is new to the kernel costs a system call.
static inline void clw_check_cache_for_launch(lua_State *L, clw_kernel *kernel, const clw_device *device,
                                              const size_t *items, const size_t *group, const size_t *offset) {
  if (!clw_has_quirk(device, CLW_QUIRK_FULL_CACHE_IS_FATAL)) return;
  // What PoCL specializes a kernel for. No side of a group reaches 2^20.
  uint64_t shifted = (offset[0] | offset[1] | offset[2]) != 0;
  uint64_t wide = items[0] >= UINT16_MAX || items[1] >= UINT16_MAX || items[2] >= UINT16_MAX;
  uint64_t shape = group[0] | (uint64_t)group[1] << 20 | (uint64_t)group[2] << 40 | shifted << 60 | wide << 61;
  if (shape != kernel->launched_shapes[0]) clw_check_cache_for_shape(L, kernel, device, shape);
}

#endif
