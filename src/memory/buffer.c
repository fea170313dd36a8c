#include "memory/buffer.h"

#include "base/error.h"
#include "check/guard.h"
#include "memory/copy.h"
#include "memory/mapping.h"

// Drivers refuse a buffer of no bytes.
enum { SMALLEST_STORAGE = 1 };

typedef struct buffer {
  clw_block block;
  clw_storage storage;
  bool poolable;

  // The first fill is put off until the first use, which often overwrites everything.
  bool unfilled;
  unsigned char filler;

  clw_block *host; // What it shares memory with.
  unsigned char *host_address;
  uint64_t host_version; // Of the host's bytes, when the device's last matched them.
} buffer;

static void destroy(clw_block *block) {
  buffer *self = (buffer *)block;
  if (clw_discard_mappings(block)) self->poolable = false;
  clw_discard_windows(block);
  if (block->memory && self->poolable) {
    clw_pool_give(block->context, &self->storage);
  } else if (block->memory) {
    clReleaseMemObject(block->memory);
  }
  clw_drop(self->host);
}

static cl_int submit_first_fill(const void *arguments, const clw_submission *to) {
  const buffer *self = *(buffer *const *)arguments;
  return clw_submit_byte_fill(&self->block, self->filler, to);
}

static bool covers(const clw_access *access) {
  return (access->mode & CLW_OVERWRITES) && access->end - access->begin == ((clw_block *)access->resource)->size;
}

static void prepare_own(lua_State *L, const clw_access *access, clw_queue *queue, bool will_run) {
  buffer *self = (buffer *)access->resource;
  clw_prepare_mappings(L, access, queue);
  if (clw_upkeep_failed(&self->block)) self->unfilled = true;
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

static void written_own(lua_State *L, const clw_access *access, clw_queue *queue) {
  (void)L;
  (void)queue;
  ((buffer *)access->resource)->unfilled = false;
}

static const clw_block_type own_type = {.kind = "buffer", .hooks = {prepare_own, written_own}, .destroy = destroy};
static const clw_block_type svm_stand_in_type = {
    .kind = "svm", .hooks = {prepare_own, written_own}, .destroy = destroy};

bool clw_stands_in_for_svm(const clw_block *block) { return block->type == &svm_stand_in_type; }

static buffer *new_shell(lua_State *L, const clw_block_type *type, clw_context *context, size_t size,
                         const clw_buffer_options *options) {
  buffer *self = clw_block_new(L, type, sizeof *self, context, context, options->label);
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

static cl_int create(void *holder) {
  buffer *self = holder;
  clw_storage *storage = &self->storage;
  void *host = storage->flags & CL_MEM_USE_HOST_PTR ? self->host_address : NULL;
  cl_int status = CL_SUCCESS;
  storage->memory = clCreateBuffer(self->block.context->handle, storage->flags, storage->size, host, &status);
  if (status == CL_SUCCESS) self->block.memory = storage->memory;
  return status;
}

clw_block *clw_buffer_new(lua_State *L, clw_context *context, size_t size, const clw_buffer_options *options) {
  static const clw_supply supply = {"clCreateBuffer", reuse, create, false};
  buffer *self = new_shell(L, options->stands_in_for_svm ? &svm_stand_in_type : &own_type, context, size, options);
  self->storage.flags |= options->host_allocated ? CL_MEM_ALLOC_HOST_PTR : clw_eager_flag(context);
  self->block.guard = clw_guard_size(context, size);
  self->storage.size += 2 * self->block.guard;
  self->poolable = size > 0 && !context->debug;
  self->unfilled = size > 0 && (!options->uninitialized || context->debug);
  self->filler = options->uninitialized ? CLW_POISON : 0;
  clw_allocate(L, context, &self->block.allocation, size, &supply);
  clw_write_guards(L, &self->block);
  return &self->block;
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

static bool has_no_copy(const clw_context *context) {
  const clw_device *device = context->device;
  return context->device_count == 1 && clw_is_cpu(device) && device->shares_host_memory &&
         !clw_has_quirk(device, CLW_QUIRK_REMOTE);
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
  if (sync.size && !has_no_copy(self->block.context)) clw_enqueue(L, &request);
  self->host_version = self->block.resource.root->version;
}

static void prepare_shared(lua_State *L, const clw_access *access, clw_queue *queue, bool will_run) {
  (void)will_run;
  buffer *self = (buffer *)access->resource;
  clw_prepare_mappings(L, access, queue);
  if (self->host_version == access->resource->root->version) return;
  synchronize(L, self, queue, (synchronization){self, 0, self->block.size, false});
}

static void written_shared(lua_State *L, const clw_access *access, clw_queue *queue) {
  buffer *self = (buffer *)access->resource;
  synchronize(L, self, queue, (synchronization){self, access->begin, access->end - access->begin, true});
}

clw_block *clw_shared_buffer_new(lua_State *L, clw_context *context, clw_block *host, size_t offset, size_t size,
                                 bool read_only, const clw_buffer_options *options) {
  static const clw_block_type type = {.kind = "buffer", .hooks = {prepare_shared, written_shared}, .destroy = destroy};
  static const clw_supply supply = {"clCreateBuffer", NULL, create, false};
  buffer *self = new_shell(L, &type, context, size, options);
  self->host = clw_retain(host);
  self->host_address = host->host + offset;
  self->host_version = host->resource.root->version - 1;
  clw_block_alias(&self->block, host, offset);
  // A driver that keeps a copy may write it back, even to pages that are read-only.
  if (size > 0 && (!read_only || context->device->shares_host_memory)) self->storage.flags |= CL_MEM_USE_HOST_PTR;
  // Some drivers read the host's bytes at once.
  clw_access access = clw_block_access(host, offset, size, CLW_READS);
  if (!context->device->shares_host_memory && !clw_is_in_use(&access, true)) clw_await_access(L, &access);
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

cl_mem clw_export_buffer(lua_State *L, clw_block *block, size_t offset, size_t size) {
  ((buffer *)block)->poolable = false;
  clw_access access = clw_block_access(block, offset, size, CLW_READS | CLW_WRITES);
  clw_prepare_for_export(L, &access);
  return clw_lasting_window(L, block, offset, size);
}
