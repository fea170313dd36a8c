// Host memory: ordinary, and page-locked by a driver.
#include <string.h>

#include "base/error.h"
#include "base/os.h"
#include "device/host_memory.h"
#include "memory/copy.h"

static void free_ordinary(clw_block *block) { clw_os_free(block->host, block->size); }

static void allocate_ordinary(lua_State *L, clw_block *block, size_t size) {
  block->size = size;
  for (int step = 0;; step++) {
    bool has_room = clw_take_host_room(block->resource.counted.state, size, true);
    if (has_room && (block->host = clw_os_allocate(size))) break;
    if (clw_reclaim(L, step)) continue;
    if (has_room) clw_raise_no_host_memory(L, size);
    clw_raise_no_host_room(L, size, NULL);
  }
  clw_set_weight(block, size + sizeof *block);
}

clw_block *clw_array_new(lua_State *L, size_t size, const char *label) {
  static const clw_block_type type = {.kind = "array", .shareable = true, .destroy = free_ordinary};
  clw_relieve_pressure(L, size);
  clw_block *block = clw_block_new(L, &type, sizeof *block, NULL, NULL, label);
  allocate_ordinary(L, block, size);
  return block;
}

typedef struct pinned_block {
  clw_block block;
  clw_storage storage;
} pinned_block;

static void free_pinned(clw_block *block) {
  if (block->host) clw_pool_give(block->context, &((pinned_block *)block)->storage);
}

static bool reuse_pinned(void *holder) {
  pinned_block *self = holder;
  return clw_pool_take(self->block.context, &self->storage, true);
}

// From cl_nv_create_buffer, which the standard headers lack.
typedef cl_mem(CL_API_CALL *create_buffer_nv)(cl_context, cl_mem_flags, cl_bitfield, size_t, void *, cl_int *);
enum { MEM_LOCATION_HOST_NV = 1 };

static cl_mem create_on_host(const clw_context *context, const clw_storage *storage, cl_int *status) {
  create_buffer_nv create = NULL;
  if (clw_has_quirk(context->device, CLW_QUIRK_PINNING_TAKES_CARD_MEMORY)) {
    void *address = clGetExtensionFunctionAddressForPlatform(context->device->platform, "clCreateBufferNV");
    memcpy(&create, &address, sizeof create);
  }
  return create ? create(context->handle, CL_MEM_READ_WRITE, MEM_LOCATION_HOST_NV, storage->size, NULL, status)
                : clCreateBuffer(context->handle, storage->flags, storage->size, NULL, status);
}

// Memory that the driver allocates on the host is locked, and mapping it once gives its address.
static cl_int create_pinned(void *holder) {
  clw_storage *storage = &((pinned_block *)holder)->storage;
  const clw_context *context = ((clw_block *)holder)->context;
  cl_int status = CL_SUCCESS;
  storage->memory = create_on_host(context, storage, &status);
  if (status != CL_SUCCESS) return status;
  storage->pinned = clEnqueueMapBuffer(context->service, storage->memory, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0,
                                       storage->size, 0, NULL, NULL, &status);
  if (status != CL_SUCCESS) clReleaseMemObject(storage->memory);
  return status;
}

clw_block *clw_pinned_new(lua_State *L, clw_context *context, size_t size, const char *label, bool *zeroed) {
  static const clw_block_type locked = {
      .kind = "pinned", .shareable = true, .destroy = free_pinned, .copy_route = clw_pinned_copy_route};
  static const clw_block_type unlocked = {.kind = "pinned", .shareable = true, .destroy = free_ordinary};
  static const clw_supply supply = {"clCreateBuffer", reuse_pinned, create_pinned, .on_host = true};
  *zeroed = size == 0 || size > context->device->real_max_alloc;
  if (*zeroed) {
    clw_relieve_pressure(L, size);
    clw_block *block = clw_block_new(L, &unlocked, sizeof *block, context, context, label);
    allocate_ordinary(L, block, size);
    return block;
  }
  pinned_block *self = clw_block_new(L, &locked, sizeof *self, context, context, label);
  self->storage = (clw_storage){.size = size, .flags = CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR};
  clw_allocate(L, context, &self->block.allocation, size, &supply);
  self->block.host = self->storage.pinned;
  self->block.size = size;
  return &self->block;
}
