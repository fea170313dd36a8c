#include <string.h>

#include "launch/arguments.h"

static cl_int set_argument(clw_kernel *kernel, const clw_binding *bindings, cl_uint position) {
  const clw_binding *binding = &bindings[position];
  clw_binding *bound = &kernel->bound[position];
  size_t offset = kernel->parameters[position].value_offset, size = binding->kind == CLW_BIND_VALUE ? binding->size : 0;
  const char *value = (const char *)bindings + offset;
  char *bound_value = (char *)kernel->bound + offset;
  bool same = binding->serial == bound->serial && binding->handle == bound->handle && binding->kind == bound->kind &&
              binding->size == bound->size;
  if (same && !kernel->exported && (!size || memcmp(value, bound_value, size) == 0)) return CL_SUCCESS;
  cl_int status = CL_SUCCESS;
  switch (binding->kind) {
    case CLW_BIND_ADDRESS: status = clSetKernelArgSVMPointer(kernel->handle, position, binding->handle); break;
    case CLW_BIND_HANDLE: status = clSetKernelArg(kernel->handle, position, sizeof(void *), &binding->handle); break;
    default: status = clSetKernelArg(kernel->handle, position, binding->size, size ? value : NULL); break;
  }
  if (status != CL_SUCCESS) {
    bound->serial = UINT64_MAX; // Matches nothing, so that it is set again.
    kernel->refused_call = binding->kind == CLW_BIND_ADDRESS ? "clSetKernelArgSVMPointer" : "clSetKernelArg";
    return status;
  }
  *bound = *binding;
  if (size) memcpy(bound_value, value, size);
  return CL_SUCCESS;
}

// Two things cannot be taken back from a cl_kernel: a list of declared pointers, whose memory may have gone, and on
// NVIDIA whether a parameter is SVM or a buffer.
static bool is_spent(const clw_kernel *kernel, const clw_binding *bindings, const clw_declared *declared) {
  for (size_t i = 0; i < kernel->parameter_count; i++) {
    size_t before = kernel->bound[i].kind;
    if (before != CLW_UNBOUND && (before == CLW_BIND_ADDRESS) != (bindings[i].kind == CLW_BIND_ADDRESS)) return true;
  }
  return kernel->has_declared && !declared;
}

static cl_int renew(clw_kernel *kernel) {
  cl_int status = CL_SUCCESS;
  cl_kernel handle = clCreateKernel(kernel->program->handle, kernel->driver_name, &status);
  if (status != CL_SUCCESS) {
    kernel->refused_call = "clCreateKernel";
    return status;
  }
  clReleaseKernel(kernel->handle);
  kernel->handle = handle;
  kernel->has_declared = false;
  memset(kernel->bound, 0, kernel->bindings_size);
  return CL_SUCCESS;
}

cl_int clw_set_arguments(clw_kernel *kernel, const clw_binding *bindings, const clw_declared *declared) {
  kernel->refused_call = NULL;
  cl_int status = !kernel->exported && is_spent(kernel, bindings, declared) ? renew(kernel) : CL_SUCCESS;
  for (cl_uint i = 0; status == CL_SUCCESS && i < kernel->parameter_count; i++)
    status = set_argument(kernel, bindings, i);
  if (status != CL_SUCCESS || !declared) return status;
  kernel->has_declared = true;
  status = clSetKernelExecInfo(kernel->handle, CL_KERNEL_EXEC_INFO_SVM_PTRS, declared->count * sizeof(void *),
                               declared->addresses);
  if (status != CL_SUCCESS) kernel->refused_call = "clSetKernelExecInfo";
  return status;
}
