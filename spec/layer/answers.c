// The queries, whose answers a spec can replace.
#include "layer.h"

#include <string.h>

// OpenCL numbers all its queries apart, so one list serves every clGet*Info. The newest entry wins.
typedef struct Override {
  struct Override *next;
  cl_uint query;
  bool is_known;
  size_t size;
  unsigned char value[];
} Override;

static Override *overrides;

void answer_override(cl_uint query, const void *value, size_t size) {
  Override *override = allocate_zeroed(sizeof *override + size);
  *override = (Override){.next = overrides, .query = query, .is_known = value != NULL, .size = size};
  if (value) memcpy(override->value, value, size);
  overrides = override;
}

cl_int answer(const void *value, size_t size, size_t capacity, void *out, size_t *size_out) {
  if (out && capacity < size) return CL_INVALID_VALUE;
  if (out) memcpy(out, value, size);
  if (size_out) *size_out = size;
  return CL_SUCCESS;
}

static bool answer_if_overridden(cl_int *status, QUERY_PARAMETERS) {
  const Override *found = overrides;
  while (found && found->query != query) found = found->next;
  if (!found) return false;
  *status = found->is_known ? answer(found->value, found->size, capacity, out, size_out) : CL_INVALID_VALUE;
  return true;
}

#define QUERY(name, parameters, arguments)                                                                             \
  HOOK(cl_int, name, UNPACK parameters, QUERY_PARAMETERS) {                                                            \
    cl_int status = call_begin(SLOT(name), handle);                                                                    \
    if (status || answer_if_overridden(&status, query, capacity, out, size_out)) return status;                        \
    return driver.name(UNPACK arguments, query, capacity, out, size_out);                                              \
  }

QUERY(clGetPlatformInfo, (cl_platform_id handle), (handle))
QUERY(clGetDeviceInfo, (cl_device_id handle), (handle))
QUERY(clGetContextInfo, (cl_context handle), (handle))
QUERY(clGetCommandQueueInfo, (cl_command_queue handle), (handle))
QUERY(clGetImageInfo, (cl_mem handle), (handle))
QUERY(clGetSamplerInfo, (cl_sampler handle), (handle))
QUERY(clGetProgramInfo, (cl_program handle), (handle))
QUERY(clGetProgramBuildInfo, (cl_program handle, cl_device_id device), (handle, device))
QUERY(clGetKernelInfo, (cl_kernel handle), (handle))
QUERY(clGetKernelWorkGroupInfo, (cl_kernel handle, cl_device_id device), (handle, device))

HOOK(cl_int, clGetKernelSubGroupInfo, cl_kernel kernel, cl_device_id device, cl_uint query, size_t input_size,
     const void *input, size_t capacity, void *out, size_t *size_out) {
  cl_int status = call_begin(SLOT(clGetKernelSubGroupInfo), kernel);
  if (status || answer_if_overridden(&status, query, capacity, out, size_out)) return status;
  return driver.clGetKernelSubGroupInfo(kernel, device, query, input_size, input, capacity, out, size_out);
}

HOOK(cl_int, clGetPlatformIDs, cl_uint capacity, cl_platform_id *platforms, cl_uint *count) {
  RETURN_IF_FAULT(clGetPlatformIDs, NULL);
  return driver.clGetPlatformIDs(capacity, platforms, count);
}

HOOK(cl_int, clGetDeviceIDs, cl_platform_id platform, cl_device_type type, cl_uint capacity, cl_device_id *devices,
     cl_uint *count) {
  RETURN_IF_FAULT(clGetDeviceIDs, platform);
  return driver.clGetDeviceIDs(platform, type, capacity, devices, count);
}

HOOK(cl_int, clGetSupportedImageFormats, cl_context context, cl_mem_flags flags, cl_mem_object_type type,
     cl_uint capacity, cl_image_format *formats, cl_uint *count) {
  RETURN_IF_FAULT(clGetSupportedImageFormats, context);
  return driver.clGetSupportedImageFormats(context, flags, type, capacity, formats, count);
}
