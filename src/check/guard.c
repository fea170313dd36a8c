#include "check/guard.h"

#include <string.h>

#include "base/error.h"
#include "base/module.h"

enum { GUARD_SIZE = 16384, GUARD_BYTE = 0xC7 };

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
  clw_check_status(L, status, "a copy of debug mode's guard bytes", block->context->device->name);
}

static void write_guards(lua_State *L, const clw_block *block) {
  unsigned char *bytes = memset(clw_scratch(L, block->guard, 1), GUARD_BYTE, block->guard);
  transfer(L, block, false, bytes, true);
  transfer(L, block, true, bytes, true);
}

const char *clw_check_guards(lua_State *L, const clw_block *block) {
  if (!block->guard) return NULL;
  unsigned char *bytes = clw_scratch(L, block->guard, 1);
  for (int after = 1; after >= 0; after--) {
    transfer(L, block, after, bytes, false);
    for (size_t distance = block->guard; distance > 0; distance--) {
      if (bytes[after ? distance - 1 : block->guard - distance] == GUARD_BYTE) continue;
      write_guards(L, block);
      return clw_format(L, "%s%zu bytes %s", distance == block->guard ? "at least " : "", distance,
                        after ? "past the end" : "before the start");
    }
  }
  return NULL;
}

void clw_open_guards(lua_State *L) {
  static const clw_guard_operations operations = {guard_size, write_guards};
  clw_supply_operations(L, &clw_guard_operations_key, &operations);
}
