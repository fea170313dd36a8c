// Invariants. `block.memory` is the whole storage, with the data after the first guard. It changes only by
// clw_swap_storage and by spilling, and a deferred result has none until it is computed. A buffer reads as its filler
// from the start, although the fill is enqueued only before the first command that does not overwrite it all. Storage
// goes back to the pool only if nothing can still refer to it: no handle was given out, and no unmap is under way. A
// shared buffer has the ordering of the host memory that it lies over. It is brought up to date before a command, and
// the host is after one that writes, so that either side sees what the other wrote.
#include "memory/buffer.h"

#include "base/error.h"
#include "memory/deferred.h"
#include "memory/mapping.h"
#include "memory/snapshot.h"
#include "memory/spill.h"
#include "runtime/trace.h"

// Drivers refuse a buffer of no bytes.
enum { SMALLEST_STORAGE = 1 };
// Of the released buffers, newest first.
enum { MOST_TRIED = 8 };

typedef struct buffer {
  clw_block block;
  clw_storage storage;
  bool poolable, exposed;
  clw_link released_link; // In the pool's `released`, once it has no view.

  // The first fill is put off until the first use, which often overwrites everything.
  bool unfilled;
  unsigned char filler;

  clw_block *host; // What it is a second way to: host memory, or the buffer whose bare storage it is.
  unsigned char *host_address;
  clw_link host_pointer; // In the root's host_pointers, unless it is only a copy.
  uint64_t host_version; // Of the host's bytes, when the device's last matched them.
} buffer;

static void drop_storage(buffer *self) {
  clw_block *block = &self->block;
  if (self->released_link.next) clw_list_remove(&self->released_link); // Zeroed in a block that was only half made.
  if (clw_discard_mappings(block)) self->poolable = false;
  clw_discard_sub_buffers(block);
  if (block->memory && self->poolable) {
    clw_pool_give(block->context, &self->storage);
  } else if (block->memory) {
    clReleaseMemObject(block->memory);
  }
  block->memory = NULL;
}

void clw_destroy_buffer(clw_block *block) {
  buffer *self = (buffer *)block;
  clw_end_pending(block);
  clw_make_immovable(block);
  drop_storage(self);
  if (self->host) clw_list_remove(&self->host_pointer);
  clw_drop(self->host);
}

static clw_link *released_like(const buffer *self) {
  return &self->block.context->pool.released[self->storage.size % CLW_POOL_BUCKETS];
}

void clw_buffer_unclaimed(clw_block *block) {
  buffer *self = (buffer *)block;
  clw_end_pending(block);
  if (block->snapshot) clw_orphan_snapshot(block);
  if (self->poolable && block->memory) clw_list_move(released_like(self), &self->released_link);
}

static cl_int submit_first_fill(const void *arguments, const clw_submission *to) {
  const buffer *self = *(buffer *const *)arguments;
  return clw_submit_byte_fill(&self->block, self->filler, to);
}

static bool covers(const clw_access *access) {
  return (access->mode & CLW_OVERWRITES) && access->end - access->begin == ((clw_block *)access->resource)->size;
}

void clw_prepare_buffer(lua_State *L, const clw_access *access, clw_queue *queue, bool will_run) {
  buffer *self = (buffer *)access->resource;
  if (self->block.snapshot && (access->mode & (CLW_WRITES | CLW_ON_HOST))) clw_preserve(L, &self->block, queue);
  clw_prepare_mappings(L, access, queue);
  if (clw_upkeep_failed(&self->block)) self->unfilled = true;
  if (self->block.residence && (self->unfilled || (access->mode & CLW_WRITES))) clw_note_change(&self->block);
  if (!self->unfilled || (will_run && covers(access))) return;
  // Behind a user event it would hold up users of the buffer on other queues.
  if (queue->held_count) queue = clw_service_queue(L, queue->context);
  clw_enqueue_upkeep(L, &self->block,
                     (clw_request){.call = "clEnqueueFillBuffer",
                                   .name = "clear",
                                   .order = {.queue = queue},
                                   .submit = submit_first_fill,
                                   .arguments = &self,
                                   .arguments_size = sizeof(buffer *)});
  self->unfilled = false;
}

void clw_buffer_written(lua_State *L, const clw_access *access, clw_queue *queue) {
  (void)L;
  (void)queue;
  ((buffer *)access->resource)->unfilled = false;
}

void clw_check_buffer_start(lua_State *L, const clw_view *view, const char *use) {
  const clw_context *context = view->block->context;
  if (view->offset == 0 || view->count == 0) return;
  for (size_t i = 0; i < context->device_count; i++) {
    const clw_device *device = context->devices[i];
    if (view->offset % device->base_alignment == 0) continue;
    const char *hint =
        clw_format(L,
                   "pass view.base and view.offset (%zu) as two arguments and add the offset in the kernel, or "
                   "start the view at a multiple of %zu bytes",
                   view->offset / view->dtype->size, device->base_alignment);
    clw_raise_misaligned(L, (clw_misalignment){device, view->offset, device->base_alignment, hint},
                         "%s: the view starts at byte %zu of its buffer, which is aligned to %zu bytes; '%s' needs %zu",
                         use, view->offset, clw_alignment_of(view->offset), device->name, device->base_alignment);
  }
}

static bool has_broken_sub_buffers(const clw_block *block) {
  return clw_has_quirk(block->context->device, CLW_QUIRK_BROKEN_SUB_BUFFERS);
}

bool clw_bind_buffer(lua_State *L, clw_bind_request *request) {
  const clw_view *part = request->part;
  size_t size = clw_view_size(part);
  if (clw_needs_sub_buffer(part->block, part->offset, size, request->exact)) {
    clw_check_buffer_start(L, part, request->title);
    if (has_broken_sub_buffers(part->block)) return false;
  }
  clw_sub_buffer sub = clw_get_sub_buffer(L, part->block, part->offset, size, request->exact);
  *request->binding = (clw_binding){.kind = CLW_BIND_HANDLE, .handle = sub.memory, .serial = sub.serial};
  request->kept = sub.holder;
  return true;
}

// C code may use it for as long as the block lives, without clw's ordering.
void *clw_buffer_handle(lua_State *L, const clw_view *view) {
  clw_check_buffer_start(L, view, "a native handle");
  if (has_broken_sub_buffers(view->block) &&
      clw_needs_sub_buffer(view->block, view->offset, clw_view_size(view), true)) {
    clw_raise_unsupported(L, view->block->context->device, "sub-buffers that work, so a view has no native handle",
                          "take view.base.handle, and add view.offset");
  }
  ((buffer *)view->block)->poolable = false;
  clw_make_immovable(view->block);
  clw_access access = clw_block_access(view->block, view->offset, clw_view_size(view), CLW_READS | CLW_WRITES);
  clw_prepare_for_export(L, &access);
  return clw_lasting_sub_buffer(L, view->block, view->offset, clw_view_size(view));
}

static const clw_block_type own_type = {
    .kind = "buffer", .noun = "a buffer", .bind = clw_bind_buffer, CLW_BUFFER_OPERATIONS};

static buffer *new_shell(lua_State *L, const clw_block_type *type, clw_context *context, size_t size,
                         const clw_buffer_options *options) {
  buffer *self = clw_block_new(L, type, sizeof *self, context, context, options->label);
  clw_list_init(&self->released_link);
  self->block.size = size;
  self->block.kernel_access = options->kernel_access;
  self->storage.size = clw_max(size, SMALLEST_STORAGE);
  self->storage.flags = clw_access_flags(options->kernel_access);
  return self;
}

static bool reuse(void *holder) {
  buffer *self = holder;
  if (clw_pool_take(self->block.context, &self->storage, false)) self->block.memory = self->storage.memory;
  return self->block.memory != NULL;
}

// Only from the queue that the script is working on, where the new buffer's commands would have waited anyway.
static bool inherit(void *holder) {
  buffer *self = holder;
  const clw_context *context = self->block.context;
  clw_link *released = released_like(self), *link = released->prev;
  for (int tried = 0; link != released && tried < MOST_TRIED; tried++, link = link->prev) {
    buffer *old = CLW_ITEM(link, buffer, released_link);
    bool alike = old->storage.size == self->storage.size && old->storage.flags == self->storage.flags;
    bool plain = old->poolable && clw_list_empty(&old->block.mappings) && clw_list_empty(&old->block.sub_buffers);
    if (!alike || !plain || !clw_can_hand_over(&old->block.resource, context->last_queue)) continue;
    clw_list_remove(link);
    self->block.memory = self->storage.memory = old->block.memory;
    old->block.memory = NULL;
    clw_allocation_cede(&old->block.allocation);
    clw_hand_over(&old->block.resource, &self->block.resource);
    return true;
  }
  return false;
}

static cl_int create(void *holder) {
  buffer *self = holder;
  clw_storage *storage = &self->storage;
  void *host = storage->flags & CL_MEM_USE_HOST_PTR ? self->host_address : NULL;
  cl_int status = CL_SUCCESS;
  const clw_context *context = self->block.context;
  storage->memory = context->protection && !self->host
                        ? context->protection->create_buffer(context, storage->flags, storage->size, &status)
                        : clCreateBuffer(context->handle, storage->flags, storage->size, host, &status);
  if (status == CL_SUCCESS) self->block.memory = storage->memory;
  return status;
}

static void allocate(lua_State *L, buffer *self, bool may_wait) {
  clw_context *context = self->block.context;
  // A kernel that waits for an atomic from the host could be what the new buffer would wait for.
  clw_supply supply = {"clCreateBuffer", reuse, create, .inherit = may_wait && !context->has_atomics ? inherit : NULL};
  clw_allocate(L, context, &self->block.allocation, self->block.size, &supply);
  if (self->block.type == &own_type) clw_make_movable(L, &self->block);
}

clw_block *clw_buffer_new(lua_State *L, clw_context *context, size_t size, const clw_buffer_options *options) {
  buffer *self = new_shell(L, options->type ? options->type : &own_type, context, size, options);
  self->storage.flags |= options->host_allocated ? CL_MEM_ALLOC_HOST_PTR : clw_eager_flag(context);
  // Kernels get the data between the guards as a sub-buffer.
  self->block.guard = has_broken_sub_buffers(&self->block) ? 0 : clw_guard_size(L, context, size);
  self->storage.size += 2 * self->block.guard;
  self->poolable = size > 0 && !context->debug;
  self->unfilled = size > 0 && (!options->uninitialized || context->debug);
  self->filler = options->uninitialized ? CLW_POISON : 0;
  allocate(L, self, !options->written_at_once);
  clw_write_guards(L, &self->block);
  return &self->block;
}

clw_block *clw_buffer_without_storage(lua_State *L, clw_context *context, size_t size, const char *label) {
  buffer *self =
      new_shell(L, &own_type, context, size, &(clw_buffer_options){label, .kernel_access = CLW_READS | CLW_WRITES});
  self->storage.flags |= clw_eager_flag(context);
  self->poolable = true;
  return &self->block;
}

void clw_give_storage(lua_State *L, clw_block *block) {
  if (block->allocation.context) clw_allocation_cede(&block->allocation);
  allocate(L, (buffer *)block, true);
}

void clw_give_up_storage(lua_State *L, clw_block *block) {
  (void)L;
  clw_allocation_cede(&block->allocation);
  drop_storage((buffer *)block);
  if (block->context->trace_id) clw_trace_memory(block->context);
}

clw_block *clw_bare_storage(lua_State *L, clw_block *block, const char *label) {
  buffer *bare = new_shell(L, &own_type, block->context, ((buffer *)block)->storage.size,
                           &(clw_buffer_options){label, .kernel_access = 0});
  clw_check_status(L, clRetainMemObject(block->memory), "clRetainMemObject", NULL);
  bare->block.memory = block->memory;
  clw_list_init(&bare->host_pointer);
  bare->host = clw_retain(block);
  clw_block_alias(&bare->block, block, 0);
  return &bare->block;
}

void clw_restore_storage(lua_State *L, clw_block *block) {
  buffer *self = (buffer *)block;
  // Made apart, because allocating can run a finalizer that brings this one back itself.
  buffer *fresh = new_shell(L, &own_type, block->context, block->size, &(clw_buffer_options){0});
  fresh->storage = self->storage;
  fresh->poolable = self->poolable;
  allocate(L, fresh, false);
  if (!block->memory) {
    block->memory = self->storage.memory = fresh->block.memory;
    block->serial = fresh->block.serial;
    fresh->block.memory = NULL;
    clw_allocation_pass(L, &fresh->block.allocation, &block->allocation);
  }
  clw_make_immovable(&fresh->block);
}

bool clw_is_plain_buffer(const clw_block *block) {
  return block->type == &own_type && ((const buffer *)block)->poolable && !((const buffer *)block)->exposed;
}

void clw_expose_buffer(lua_State *L, clw_block *block) {
  if (block->snapshot) clw_preserve(L, block, clw_default_queue(L, block->context));
  ((buffer *)block)->exposed = true;
  clw_make_immovable(block);
}

clw_block *clw_buffer_new_like(lua_State *L, const clw_block *model, const char *label) {
  buffer *self = new_shell(L, &own_type, model->context, model->size,
                           &(clw_buffer_options){label, .kernel_access = model->kernel_access});
  self->storage.flags = ((const buffer *)model)->storage.flags;
  self->block.allocation.site = model->allocation.site;
  self->poolable = true;
  allocate(L, self, true);
  return &self->block;
}

static void take_storage(buffer *self, const buffer *from) {
  self->block.memory = self->storage.memory = from->block.memory;
  self->block.serial = from->block.serial;
  self->block.upkeep = from->block.upkeep;
  self->unfilled = from->unfilled;
  self->filler = from->filler;
  if (self->block.residence) clw_note_change(&self->block);
}

void clw_swap_storage(clw_block *a, clw_block *b) {
  buffer first = *(buffer *)a;
  take_storage((buffer *)a, (buffer *)b);
  take_storage((buffer *)b, &first);
  clw_link sub_buffers;
  clw_list_init(&sub_buffers);
  clw_list_move_all(&sub_buffers, &a->sub_buffers);
  clw_list_move_all(&a->sub_buffers, &b->sub_buffers);
  clw_list_move_all(&b->sub_buffers, &sub_buffers);
  clw_swap_uses(&a->resource, &b->resource);
}

// A driver may keep a copy of shared memory on the device. Reading or writing the buffer at its own host address is
// the specification's way to make the two agree.
typedef struct synchronization {
  const buffer *self;
  size_t offset, size;
  bool to_host;
} synchronization;

static cl_int submit_synchronization(const void *arguments, const clw_submission *to) {
  const synchronization *sync = arguments;
  cl_mem memory = sync->self->block.memory;
  unsigned char *host = sync->self->host_address + sync->offset;
  if (sync->to_host)
    return clEnqueueReadBuffer(to->queue, memory, CL_FALSE, sync->offset, sync->size, host, CLW_EVENTS(to));
  return clEnqueueWriteBuffer(to->queue, memory, CL_FALSE, sync->offset, sync->size, host, CLW_EVENTS(to));
}

static bool uses_host_pointers_in_place(const clw_device *device) {
  return device->shares_host_memory && clw_has_quirk(device, CLW_QUIRK_HOST_POINTERS_IN_PLACE);
}

static bool has_no_copy(const buffer *self) {
  const clw_context *context = self->block.context;
  return (self->storage.flags & CL_MEM_USE_HOST_PTR) && context->device_count == 1 &&
         uses_host_pointers_in_place(context->device);
}

static void synchronize(lua_State *L, buffer *self, clw_queue *queue, synchronization sync) {
  clw_access access = clw_block_access(&self->block, sync.offset, sync.size,
                                       CLW_WRITES | CLW_STRICT | (sync.to_host ? 0U : CLW_READS | CLW_ON_HOST));
  clw_request request = {.call = sync.to_host ? "clEnqueueReadBuffer" : "clEnqueueWriteBuffer",
                         .name = "share",
                         .order = {.queue = queue},
                         .submit = submit_synchronization,
                         .arguments = &sync,
                         .arguments_size = sizeof sync,
                         .accesses = &access,
                         .access_count = 1};
  if (sync.size && !has_no_copy(self)) clw_enqueue(L, &request);
}

static void prepare_shared(lua_State *L, const clw_access *access, clw_queue *queue, bool will_run) {
  (void)will_run;
  buffer *self = (buffer *)access->resource;
  clw_prepare_mappings(L, access, queue);
  if (self->host_version == access->resource->root->version) return;
  synchronize(L, self, queue, (synchronization){self, 0, self->block.size, false});
  self->host_version = access->resource->root->version;
}

static void written_shared(lua_State *L, const clw_access *access, clw_queue *queue) {
  buffer *self = (buffer *)access->resource;
  synchronize(L, self, queue, (synchronization){self, access->begin, access->end - access->begin, true});
  // Unless the same command has also written the host's bytes through another buffer.
  if (self->host_version + 1 == access->resource->root->version) self->host_version++;
}

static unsigned char *host_twin(const clw_block *block) { return ((const buffer *)block)->host_address; }

static clw_link *host_pointers_of(const buffer *self) {
  return &((clw_block *)self->block.resource.root)->host_pointers;
}

// OpenCL leaves it undefined to use two buffers whose host pointers overlap.
static bool overlaps_host_pointer(const buffer *self) {
  size_t begin = self->block.resource.root_offset, end = begin + self->block.size;
  CLW_EACH(link, host_pointers_of(self)) {
    const clw_block *other = &CLW_ITEM(link, buffer, host_pointer)->block;
    if (clw_max(begin, other->resource.root_offset) < clw_min(end, other->resource.root_offset + other->size))
      return true;
  }
  return false;
}

static bool can_use_host_pointer(const buffer *self, bool read_only) {
  const clw_context *context = self->block.context;
  const clw_device *device = context->device;
  for (size_t i = 0; i < context->device_count; i++) {
    if ((uintptr_t)self->host_address % context->devices[i]->base_alignment) return false;
  }
  // A driver that keeps a copy may write it back, even to pages that are read-only.
  if (self->block.size == 0 || (read_only && !uses_host_pointers_in_place(device))) return false;
  return clw_has_quirk(device, CLW_QUIRK_OVERLAPPING_HOST_POINTERS) || !overlaps_host_pointer(self);
}

// A driver may refuse memory that it cannot lock or write, and with any status. The buffer is then a copy.
static cl_int create_shared(void *holder) {
  buffer *self = holder;
  if ((self->storage.flags & CL_MEM_USE_HOST_PTR) && create(self) == CL_SUCCESS) {
    clw_list_append(host_pointers_of(self), &self->host_pointer);
    return CL_SUCCESS;
  }
  self->storage.flags = clw_access_flags(self->block.kernel_access) | clw_eager_flag(self->block.context);
  return create(self);
}

clw_block *clw_shared_buffer_new(lua_State *L, clw_context *context, clw_block *host, size_t offset, size_t size,
                                 bool read_only, const clw_buffer_options *options) {
  static const clw_block_type type = {.kind = "buffer",
                                      .noun = "a buffer",
                                      .hooks = {prepare_shared, written_shared},
                                      .destroy = clw_destroy_buffer,
                                      .copy_route = clw_buffer_copy_route,
                                      .fill_route = clw_buffer_fill_route,
                                      .bind = clw_bind_buffer,
                                      .handle = clw_buffer_handle,
                                      .host_twin = host_twin};
  static const clw_supply supply = {"clCreateBuffer", .create = create_shared, .shares = true};
  buffer *self = new_shell(L, &type, context, size, options);
  clw_list_init(&self->host_pointer);
  self->host = clw_retain(host);
  self->host_address = host->host + offset;
  self->host_version = host->resource.root->version - 1;
  clw_block_alias(&self->block, host, offset);
  // A driver that keeps a copy may read the host's bytes at once.
  clw_access access = clw_block_access(host, offset, size, CLW_READS);
  if (!uses_host_pointers_in_place(context->device) && !clw_is_in_use(&access, true)) clw_await_access(L, &access);
  if (can_use_host_pointer(self, read_only)) self->storage.flags |= CL_MEM_USE_HOST_PTR;
  clw_allocate(L, context, &self->block.allocation, size, &supply);
  return &self->block;
}

clw_block *clw_outside_buffer_new(lua_State *L, clw_context *context, cl_mem memory) {
  size_t size = 0;
  cl_mem_flags flags = 0;
  cl_int status = clGetMemObjectInfo(memory, CL_MEM_SIZE, sizeof size, &size, NULL);
  if (status == CL_SUCCESS) status = clGetMemObjectInfo(memory, CL_MEM_FLAGS, sizeof flags, &flags, NULL);
  clw_check_status(L, status, "clGetMemObjectInfo", NULL);
  unsigned access = (flags & CL_MEM_WRITE_ONLY ? 0U : CLW_READS) | (flags & CL_MEM_READ_ONLY ? 0U : CLW_WRITES);
  buffer *self = new_shell(L, &own_type, context, size, &(clw_buffer_options){.kernel_access = access});
  clw_check_status(L, clRetainMemObject(memory), "clRetainMemObject", NULL);
  self->block.memory = memory;
  return &self->block;
}
