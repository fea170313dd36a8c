// Blocks in device memory.
#ifndef CLW_BUFFER_H
#define CLW_BUFFER_H

#include "memory/binding.h"
#include "memory/copy.h"
#include "memory/sub_buffer.h"

typedef struct clw_buffer_options {
  const char *label;
  unsigned kernel_access;
  bool host_allocated, uninitialized;
  bool written_at_once;       // The script will wait for its first command, which must not stand behind other work.
  const clw_block_type *type; // Optional: another kind that is made of CLW_BUFFER_OPERATIONS.
} clw_buffer_options;

// Reads as zeros unless it is uninitialized.
clw_block *clw_buffer_new(lua_State *L, clw_context *context, size_t size, const clw_buffer_options *options);

// For a deferred result. Its allocation may be reserved meanwhile.
clw_block *clw_buffer_without_storage(lua_State *L, clw_context *context, size_t size, const char *label);
void clw_give_storage(lua_State *L, clw_block *block);

// For spilling. No command may be using the storage that is given up, and what is restored holds anything.
void clw_give_up_storage(lua_State *L, clw_block *block);
void clw_restore_storage(lua_State *L, clw_block *block);
// All of the storage, guards included, with the buffer's ordering and none of its hooks.
clw_block *clw_bare_storage(lua_State *L, clw_block *block, const char *label);

// Whether it is a buffer with storage of its own, to which there is no way but through clw's commands on it.
bool clw_is_plain_buffer(const clw_block *block);

// Call before making another way to a buffer's storage.
void clw_expose_buffer(lua_State *L, clw_block *block);

// For a plain buffer: another that holds anything, and with which it can trade its storage if clw_can_move_uses.
clw_block *clw_buffer_new_like(lua_State *L, const clw_block *model, const char *label);
void clw_swap_storage(clw_block *a, clw_block *b);

// A buffer over `size` bytes of host memory from `offset`, with which it shares its contents and its ordering.
clw_block *clw_shared_buffer_new(lua_State *L, clw_context *context, clw_block *host, size_t offset, size_t size,
                                 bool read_only, const clw_buffer_options *options);

// A buffer that C code made. It is retained, and not in the ledger.
clw_block *clw_outside_buffer_new(lua_State *L, clw_context *context, cl_mem memory);

// Raises clw-misaligned unless the devices can start a sub-buffer where this view of a buffer starts.
void clw_check_buffer_start(lua_State *L, const clw_view *view, const char *use);

// A buffer's operations, all but `bind`, for kinds that differ from it in little else.
#define CLW_BUFFER_OPERATIONS                                                                                          \
  .hooks = {clw_prepare_buffer, clw_buffer_written}, .destroy = clw_destroy_buffer, .unclaimed = clw_buffer_unclaimed, \
  .copy_route = clw_buffer_copy_route, .fill_route = clw_buffer_fill_route, .handle = clw_buffer_handle

void clw_prepare_buffer(lua_State *L, const clw_access *access, clw_queue *queue, bool will_run);
void clw_buffer_written(lua_State *L, const clw_access *access, clw_queue *queue);
void clw_buffer_unclaimed(clw_block *block);
void clw_destroy_buffer(clw_block *block);
void *clw_buffer_handle(lua_State *L, const clw_view *view);
bool clw_bind_buffer(lua_State *L, clw_bind_request *request);

// buffer_commands.c
const clw_copy_route *clw_buffer_copy_route(const clw_block *block, const clw_copy_plan *plan);
const clw_fill_route *clw_buffer_fill_route(const clw_block *block);

#endif
