// NVIDIA's driver crashes when sub-buffers that overlap are released in any order but newest first. So a block's
// sub-buffers are a stack, which is cleared from the top when it has grown.
#include "memory/sub_buffer.h"

#include "base/error.h"

// From the first, idle sub-buffers are released; at the second, the script waits until they are idle.
enum { MANY_SUB_BUFFERS = 32, TOO_MANY_SUB_BUFFERS = 512 };

typedef struct entry {
  clw_counted counted;
  clw_link link;
  cl_mem memory;
  size_t offset, size;
  uint64_t serial;
  bool lasting;
} entry;

static entry *newest(const clw_block *block) {
  return clw_list_empty(&block->sub_buffers) ? NULL : CLW_ITEM(block->sub_buffers.prev, entry, link);
}

static void discard(entry *sub) {
  clReleaseMemObject(sub->memory);
  clw_list_remove(&sub->link);
  clw_drop(sub);
}

void clw_discard_sub_buffers(clw_block *block) {
  for (entry *sub; (sub = newest(block));) discard(sub);
}

static void make_room(lua_State *L, clw_block *block, size_t count) {
  if (count < MANY_SUB_BUFFERS) return;
  clw_access all = clw_block_access(block, 0, block->size, CLW_WRITES | CLW_STRICT);
  clw_poll(block->resource.counted.state->scheduler);
  if (count >= TOO_MANY_SUB_BUFFERS && !clw_is_in_use(&all, true)) clw_await_access(L, &all);
  for (entry *sub; (sub = newest(block)) && sub->counted.references == 1 && !sub->lasting;) discard(sub);
}

static entry *find_entry(lua_State *L, clw_block *block, size_t offset, size_t size) {
  static const clw_lifetime lifetime = {0};
  size_t count = 0;
  CLW_EACH(link, &block->sub_buffers) {
    entry *sub = CLW_ITEM(link, entry, link);
    count++;
    if (sub->offset != offset || sub->size != size) continue;
    clw_borrow(L, sub);
    return sub;
  }
  make_room(L, block, count);
  entry *sub = clw_new(L, &lifetime, sizeof *sub, NULL);
  cl_int status = CL_SUCCESS;
  sub->memory =
      clCreateSubBuffer(block->memory, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){offset, size}, &status);
  clw_check_status(L, status, "clCreateSubBuffer", block->context->device->name);
  sub->offset = offset;
  sub->size = size;
  sub->serial = ++sub->counted.state->scheduler->serial;
  clw_list_append(&block->sub_buffers, &((entry *)clw_retain(sub))->link);
  return sub;
}

clw_sub_buffer clw_get_sub_buffer(lua_State *L, clw_block *block, size_t offset, size_t size, bool exact) {
  if (!clw_needs_sub_buffer(block, offset, size, exact)) return (clw_sub_buffer){block->memory, block->serial, NULL};
  entry *sub = find_entry(L, block, block->guard + (size ? offset : 0), clw_max(size, 1));
  return (clw_sub_buffer){sub->memory, sub->serial, &sub->counted};
}

cl_mem clw_lasting_sub_buffer(lua_State *L, clw_block *block, size_t offset, size_t size) {
  clw_sub_buffer sub = clw_get_sub_buffer(L, block, offset, size, true);
  if (sub.holder) ((entry *)sub.holder)->lasting = true;
  return sub.memory;
}
