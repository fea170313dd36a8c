#include "check/guard.h"

#include <string.h>

#include "base/error.h"
#include "base/module.h"
#include "memory/spill.h"

enum { GUARD_SIZE = 16384 };

static size_t guard_size(const clw_context *context, size_t size) {
  return size + (size_t)2 * GUARD_SIZE <= context->device->real_max_alloc ? GUARD_SIZE : 0;
}

// The guards lie outside every range that commands are ordered by, so these calls go straight to the service queue.
static void transfer(lua_State *L, const clw_block *block, bool after, unsigned char *bytes, bool write) {
  cl_command_queue queue = block->context->service;
  size_t offset = after ? block->guard + block->size : 0;
  cl_int status = CL_SUCCESS;
  if (block->host) {
    unsigned char *guard = block->host - block->guard + offset;
    status =
        clEnqueueSVMMemcpy(queue, CL_TRUE, write ? guard : bytes, write ? bytes : guard, block->guard, 0, NULL, NULL);
  } else if (write) {
    status = clEnqueueWriteBuffer(queue, block->memory, CL_TRUE, offset, block->guard, bytes, 0, NULL, NULL);
  } else {
    status = clEnqueueReadBuffer(queue, block->memory, CL_TRUE, offset, block->guard, bytes, 0, NULL, NULL);
  }
  // A blocking write may return once it has taken the bytes, and they would then cover the next kernel's overrun.
  if (write && status == CL_SUCCESS) status = clFinish(queue);
  clw_check_status(L, status, "a copy of debug mode's guard bytes", block->context->device->name);
}

// Signalling NaNs, by their width. Arithmetic changes those, so `x[i] += 1` shows, as does a write of NAN or of -1.
static uint64_t pattern_of(size_t nan_size) {
  switch (nan_size) {
    case 2: return 0x7DC77DC77DC77DC7;
    case 4: return 0x7FA7C7C77FA7C7C7;
    case 8: return 0x7FF7C7C7C7C7C7C7;
    default: return 0xC7C7C7C7C7C7C7C7;
  }
}

static unsigned char *intact_guard(lua_State *L, const clw_block *block, bool after) {
  unsigned char *bytes = clw_scratch(L, block->guard, 1);
  uint64_t pattern = pattern_of(block->guard_nan_size);
  size_t phase = after ? block->size : 0;
  for (size_t i = 0; i < block->guard; i++) bytes[i] = ((const unsigned char *)&pattern)[(phase + i) % sizeof pattern];
  return bytes;
}

static void write_guards(lua_State *L, const clw_block *block) {
  transfer(L, block, false, intact_guard(L, block, false), true);
  transfer(L, block, true, intact_guard(L, block, true), true);
}

void clw_suit_guards(lua_State *L, clw_block *block, const clw_dtype *element) {
  bool is_integer = element && element->scalar < CLW_HALF;
  size_t nan_size = is_integer ? 0 : sizeof(float);
  if (element && (element->scalar == CLW_HALF || element->scalar == CLW_DOUBLE))
    nan_size = clw_scalar_dtype(element->scalar)->size;
  if (!block->guard || (nan_size == block->guard_nan_size && !block->guard_in_doubt)) return;
  block->guard_nan_size = (unsigned char)nan_size;
  write_guards(L, block);
  if (block->residence) clw_note_change(block);
}

static clw_damage check_guard(lua_State *L, const clw_block *block, bool after, size_t element_size) {
  const unsigned char *intact = intact_guard(L, block, after);
  unsigned char *bytes = clw_scratch(L, block->guard, 1);
  transfer(L, block, after, bytes, false);
  clw_damage damage = {0};
  if (memcmp(bytes, intact, block->guard) == 0) return damage;
  size_t farthest = 0;
  for (size_t distance = 0; distance < block->guard; distance += element_size) {
    size_t size = clw_min(element_size, block->guard - distance);
    size_t at = after ? distance : block->guard - distance - size;
    if (memcmp(bytes + at, intact + at, size) == 0) continue;
    if (damage.count++ == 0)
      damage.nearest = after ? (ptrdiff_t)(block->size + distance) : -(ptrdiff_t)(distance + size);
    farthest = distance + size;
  }
  write_guards(L, block);
  damage.reach = clw_format(L, "%s%zu bytes %s", farthest == block->guard ? "at least " : "", farthest,
                            after ? "past the end" : "before the start");
  return damage;
}

clw_damage clw_check_guards(lua_State *L, const clw_block *block, size_t element_size) {
  if (!block->guard) return (clw_damage){0};
  clw_damage damage = check_guard(L, block, true, element_size);
  return damage.count ? damage : check_guard(L, block, false, element_size);
}

void clw_open_guards(lua_State *L) {
  static const clw_guard_operations operations = {guard_size, write_guards};
  clw_supply_operations(L, &clw_guard_operations_key, &operations);
}
