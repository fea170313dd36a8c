// Pipes for drivers that have none. A pipe is a buffer that answers as a pipe, and a kernel parameter `global T
// *pipe_x` describes itself as `write_only pipe T` (`read_only` if it is const). That tests the host calls, and no
// more.
#include "layer.h"

#include <string.h>

bool pipes_are_emulated;

static cl_int check_pipe(cl_mem_flags flags, cl_uint packet_size, cl_uint packets, const void *properties) {
  if (properties || (flags & ~(cl_mem_flags)(CL_MEM_READ_WRITE | CL_MEM_HOST_NO_ACCESS))) return CL_INVALID_VALUE;
  if (packet_size == 0 || packets == 0) return CL_INVALID_PIPE_SIZE;
  return objects_have_room((size_t)packet_size * packets) ? CL_SUCCESS : CL_MEM_OBJECT_ALLOCATION_FAILURE;
}

HOOK(cl_mem, clCreatePipe, cl_context context, cl_mem_flags flags, cl_uint packet_size, cl_uint packets,
     const cl_pipe_properties *properties, cl_int *status_out) {
  Object pipe = {.kind = MEMORY, .context = context, .bytes = (size_t)packet_size * packets};
  cl_int status = call_begin(SLOT(clCreatePipe), context);
  if (!status && pipes_are_emulated) {
    pipe.packet_size = packet_size;
    pipe.packets = packets;
    status = check_pipe(flags, packet_size, packets, properties);
    if (!status) pipe.handle = driver.clCreateBuffer(context, CL_MEM_READ_WRITE, pipe.bytes, NULL, &status);
  } else if (!status) {
    pipe.handle = driver.clCreatePipe(context, flags, packet_size, packets, properties, &status);
  }
  return created(pipe, status, status_out);
}

HOOK(cl_int, clGetPipeInfo, cl_mem handle, QUERY_PARAMETERS) {
  RETURN_IF_FAULT(clGetPipeInfo, handle);
  if (!pipes_are_emulated) return driver.clGetPipeInfo(handle, query, capacity, out, size_out);
  Object pipe = object_find(handle);
  if (!pipe.packets) return CL_INVALID_MEM_OBJECT;
  switch (query) {
    case CL_PIPE_PACKET_SIZE: return answer(&pipe.packet_size, sizeof(cl_uint), capacity, out, size_out);
    case CL_PIPE_MAX_PACKETS: return answer(&pipe.packets, sizeof(cl_uint), capacity, out, size_out);
    case CL_PIPE_PROPERTIES: return answer("", 0, capacity, out, size_out);
    default: return CL_INVALID_VALUE;
  }
}

HOOK(cl_int, clGetMemObjectInfo, cl_mem handle, QUERY_PARAMETERS) {
  RETURN_IF_FAULT(clGetMemObjectInfo, handle);
  cl_mem_object_type type = CL_MEM_OBJECT_PIPE;
  if (query == CL_MEM_TYPE && object_find(handle).packets) return answer(&type, sizeof type, capacity, out, size_out);
  return driver.clGetMemObjectInfo(handle, query, capacity, out, size_out);
}

static bool poses_as_pipe(cl_kernel kernel, cl_uint index) {
  char name[256] = "";
  if (pipes_are_emulated) driver.clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_NAME, sizeof name, name, NULL);
  return strncmp(name, "pipe_", strlen("pipe_")) == 0;
}

HOOK(cl_int, clGetKernelArgInfo, cl_kernel kernel, cl_uint index, QUERY_PARAMETERS) {
  RETURN_IF_FAULT(clGetKernelArgInfo, kernel);
  if (!poses_as_pipe(kernel, index)) return driver.clGetKernelArgInfo(kernel, index, query, capacity, out, size_out);

  cl_kernel_arg_type_qualifier qualifier = CL_KERNEL_ARG_TYPE_PIPE;
  cl_kernel_arg_access_qualifier access =
      kernel_writes_argument(kernel, index) ? CL_KERNEL_ARG_ACCESS_WRITE_ONLY : CL_KERNEL_ARG_ACCESS_READ_ONLY;
  char type[256] = "";
  driver.clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_TYPE_NAME, sizeof type, type, NULL);
  type[strcspn(type, "*")] = '\0';
  switch (query) {
    case CL_KERNEL_ARG_TYPE_QUALIFIER: return answer(&qualifier, sizeof qualifier, capacity, out, size_out);
    case CL_KERNEL_ARG_ACCESS_QUALIFIER: return answer(&access, sizeof access, capacity, out, size_out);
    case CL_KERNEL_ARG_TYPE_NAME: return answer(type, strlen(type) + 1, capacity, out, size_out);
    default: return driver.clGetKernelArgInfo(kernel, index, query, capacity, out, size_out);
  }
}
