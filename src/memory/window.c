// NVIDIA's driver crashes when sub-buffers that overlap are released in any order but newest first. So a block's
// windows are a stack, which is cleared from the top when it has grown.
#include "memory/window.h"

#include "base/error.h"

// From the first, idle windows are released; at the second, the script waits until they are idle.
enum { MANY_WINDOWS = 32, TOO_MANY_WINDOWS = 512 };

typedef struct sub_buffer {
  clw_counted counted;
  clw_link link;
  cl_mem memory;
  size_t offset, size;
  uint64_t serial;
  bool lasting;
} sub_buffer;

static sub_buffer *newest(const clw_block *block) {
  return clw_list_empty(&block->windows) ? NULL : CLW_ITEM(block->windows.prev, sub_buffer, link);
}

static void discard(sub_buffer *sub) {
  clReleaseMemObject(sub->memory);
  clw_list_remove(&sub->link);
  clw_drop(sub);
}

void clw_discard_windows(clw_block *block) {
  for (sub_buffer *sub; (sub = newest(block));) discard(sub);
}

static void make_room(lua_State *L, clw_block *block, size_t count) {
  if (count < MANY_WINDOWS) return;
  clw_access all = clw_block_access(block, 0, block->size, CLW_WRITES | CLW_STRICT);
  clw_poll(block->resource.counted.state->scheduler);
  if (count >= TOO_MANY_WINDOWS && !clw_is_in_use(&all, true)) clw_await_access(L, &all);
  for (sub_buffer *sub; (sub = newest(block)) && sub->counted.references == 1 && !sub->lasting;) discard(sub);
}

static sub_buffer *find_sub_buffer(lua_State *L, clw_block *block, size_t offset, size_t size) {
  static const clw_lifetime lifetime = {0};
  size_t count = 0;
  CLW_EACH(link, &block->windows) {
    sub_buffer *sub = CLW_ITEM(link, sub_buffer, link);
    count++;
    if (sub->offset != offset || sub->size != size) continue;
    clw_pin(L, sub);
    return sub;
  }
  make_room(L, block, count);
  sub_buffer *sub = clw_new(L, &lifetime, sizeof *sub, NULL);
  cl_int status = CL_SUCCESS;
  sub->memory =
      clCreateSubBuffer(block->memory, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){offset, size}, &status);
  clw_check_status(L, status, "clCreateSubBuffer", block->context->device->name);
  sub->offset = offset;
  sub->size = size;
  sub->serial = ++sub->counted.state->scheduler->serial;
  clw_list_append(&block->windows, &((sub_buffer *)clw_retain(sub))->link);
  return sub;
}

clw_window clw_buffer_window(lua_State *L, clw_block *block, size_t offset, size_t size, bool exact) {
  offset = block->guard + (size ? offset : 0);
  if (offset == 0 && (!exact || size == block->size || size == 0))
    return (clw_window){block->memory, block->serial, NULL};
  sub_buffer *sub = find_sub_buffer(L, block, offset, clw_max(size, 1));
  return (clw_window){sub->memory, sub->serial, &sub->counted};
}

cl_mem clw_lasting_window(lua_State *L, clw_block *block, size_t offset, size_t size) {
  clw_window window = clw_buffer_window(L, block, offset, size, true);
  if (window.holder) ((sub_buffer *)window.holder)->lasting = true;
  return window.memory;
}
