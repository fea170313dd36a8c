// NVIDIA's clCreateBufferNV, which counts and fails as clCreateBuffer does. It is emulated where the driver lacks it.
#include "layer.h"

#include <string.h>

typedef cl_mem(CL_API_CALL *CreateBufferNV)(cl_context, cl_mem_flags, cl_bitfield, size_t, void *, cl_int *);
enum { MEM_LOCATION_HOST_NV = 1 };

static _Atomic(CreateBufferNV) drivers_own;

static cl_mem CL_API_CALL create_buffer(cl_context context, cl_mem_flags flags, cl_bitfield place, size_t size,
                                        void *host, cl_int *status_out) {
  if (place != MEM_LOCATION_HOST_NV || host) violation("clCreateBufferNV was not asked for new memory on the host");
  Object buffer = {.kind = MEMORY, .context = object_find(context).context};
  CreateBufferNV create = drivers_own;
  cl_int status = call_begin(SLOT(clCreateBuffer), context);
  if (!status) {
    buffer.handle = create ? create(context, flags, place, size, host, &status)
                           : driver.clCreateBuffer(context, flags | CL_MEM_ALLOC_HOST_PTR, size, host, &status);
  }
  return created(buffer, status, status_out);
}

HOOK(void *, clGetExtensionFunctionAddressForPlatform, cl_platform_id platform, const char *name) {
  if (call_begin(SLOT(clGetExtensionFunctionAddressForPlatform), NULL)) return NULL;
  void *address = driver.clGetExtensionFunctionAddressForPlatform(platform, name);
  if (strcmp(name, "clCreateBufferNV") != 0) return address;
  CreateBufferNV create = NULL;
  memcpy(&create, &address, sizeof create);
  drivers_own = create;
  create = create_buffer;
  memcpy(&address, &create, sizeof address);
  return address;
}
