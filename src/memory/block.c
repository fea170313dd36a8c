#include "memory/block.h"

#include "base/copy_threads.h"
#include "base/module.h"
#include "runtime/watch.h"

const char clw_guard_operations_key = 0;

static void destroy(clw_counted *counted) {
  clw_block *block = (clw_block *)counted;
  if (block->type->shareable) clw_finish_copy(counted->state);
  if (block->type->destroy) block->type->destroy(block);
  clw_allocation_end(&block->allocation);
  clw_resource_end(&block->resource);
  clw_drop(block->upkeep);
  clw_drop(block->unchecked_writer);
}

static void unclaimed(clw_counted *counted) {
  clw_block *block = (clw_block *)counted;
  if (block->type->unclaimed) block->type->unclaimed(block);
}

void *clw_block_new(lua_State *L, const clw_block_type *type, size_t struct_size, void *owner, clw_context *context,
                    const char *label) {
  static const clw_lifetime lifetime = {.destroy = destroy, .unclaimed = unclaimed};
  clw_block *block = clw_new(L, &lifetime, struct_size, owner);
  clw_resource_init(&block->resource, &type->hooks);
  clw_list_init(&block->mappings);
  clw_list_init(&block->sub_buffers);
  clw_list_init(&block->host_pointers);
  block->type = type;
  block->context = context;
  block->serial = ++block->resource.counted.state->scheduler->serial;
  block->kernel_access = CLW_READS | CLW_WRITES;
  clw_allocation_init(L, &block->allocation, block, type->kind, label);
  return block;
}

void clw_block_alias(clw_block *block, const clw_block *other, size_t offset) {
  block->resource.root = other->resource.root;
  block->resource.root_offset = other->resource.root_offset + offset;
}

unsigned char *clw_host_access(lua_State *L, clw_block *block, size_t offset, size_t size, unsigned mode) {
  if (block->host_closed) block->type->open_to_host(L, block);
  clw_access access = clw_block_access(block, offset, size, mode);
  clw_await_access(L, &access);
  if (mode & CLW_WRITES) clw_note_write(L, &access);
  return block->host + offset;
}

void clw_prepare_for_export(lua_State *L, const clw_access *access) {
  const clw_block *block = (clw_block *)access->resource;
  block->type->hooks.prepare(L, access, clw_default_queue(L, block->context), false);
  if (!clw_is_in_use(access, true)) clw_await_access(L, access);
}

void clw_enqueue_upkeep(lua_State *L, clw_block *block, clw_request request) {
  clw_access access = clw_block_access(block, 0, block->size, CLW_WRITES | CLW_STRICT);
  request.accesses = &access;
  request.access_count = 1;
  request.label = block->allocation.label;
  request.bytes = block->size;
  clw_command *command = clw_enqueue(L, &request);
  clw_drop(block->upkeep);
  block->upkeep = clw_retain(command);
}

bool clw_upkeep_failed(clw_block *block) {
  clw_command *command = block->upkeep;
  if (!command || command->phase != CLW_DONE) return false;
  bool failed = command->status != CL_SUCCESS;
  block->upkeep = NULL;
  clw_drop(command);
  return failed;
}

static const clw_guard_operations *guards(lua_State *L) { return clw_operations(L, &clw_guard_operations_key); }

size_t clw_guard_size(lua_State *L, const clw_context *context, size_t size) {
  return context->debug ? guards(L)->size(context, size) : 0;
}

void clw_write_guards(lua_State *L, const clw_block *block) {
  if (block->guard) guards(L)->write(L, block);
}
