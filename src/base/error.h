// The one gate that errors leave by.
#ifndef CLW_ERROR_H
#define CLW_ERROR_H

#include "base/opencl.h"
#include "base/text.h"

#define CLW_BUILD_FAILED "clw-build-failed"
#define CLW_DESTRUCTION_FAILED "clw-context-destruction-failed"
#define CLW_EVENT_FAILED "clw-event-failed"
#define CLW_GPU_OOM "clw-gpu-oom"
#define CLW_HOST_OOM "clw-out-of-host-memory"
#define CLW_INTERRUPTED "clw-interrupted"
#define CLW_INVALID_ARGUMENT "clw-invalid-argument"
#define CLW_INVALID_CONTEXT "clw-invalid-context"
#define CLW_INVALID_GROUP "clw-invalid-work-group-size"
#define CLW_INVALID_KERNEL_ARG "clw-invalid-kernel-arg"
#define CLW_INVALID_SIZE "clw-invalid-buffer-size"
#define CLW_IO "clw-io"
#define CLW_KERNEL_FAULT "clw-kernel-fault"
#define CLW_LIMIT_EXCEEDED "clw-gpu-limit-exceeded"
#define CLW_MEMORY_CORRUPTION "clw-memory-corruption"
#define CLW_MEMORY_MAPPED "clw-memory-mapped"
#define CLW_MISALIGNED "clw-misaligned"
#define CLW_NO_DEVICE "clw-no-device"
#define CLW_NO_PLATFORM "clw-no-platform"
#define CLW_OUT_OF_RANGE "clw-out-of-range"
#define CLW_RELEASED "clw-released"
#define CLW_TIMEOUT "clw-timeout"
#define CLW_UNSUPPORTED "clw-unsupported"

// What a kernel did wrong. `parameter` is NULL where it is not known, and `index` counts only beside it.
typedef struct clw_kernel_fault {
  const char *kind, *kernel, *parameter;
  lua_Integer index, count;
} clw_kernel_fault;

// With a `status`, `code` and `hint` default to that status's.
typedef struct clw_error {
  const char *code, *hint;
  const char *call, *device, *limit;
  const char *where; // The script's line, if not the one that is running.
  cl_int status;
  uint64_t requested, available; // Both are set on the error object if `requested` is not 0.
  const clw_kernel_fault *fault;
} clw_error;

_Noreturn void clw_raise(lua_State *L, const clw_error *error, const char *format, ...) CLW_PRINTF(3, 4);

#define clw_fail(L, error_code, error_hint, ...)                                                                       \
  clw_raise(L, &(clw_error){.code = (error_code), .hint = (error_hint)}, __VA_ARGS__)

// `device` may be NULL.
_Noreturn void clw_raise_status(lua_State *L, cl_int status, const char *call, const char *device);

static inline void clw_check_status(lua_State *L, cl_int status, const char *call, const char *device) {
  if (status != CL_SUCCESS) clw_raise_status(L, status, call, device);
}

// `size` is 0 when it is not known.
_Noreturn void clw_raise_no_host_memory(lua_State *L, size_t size);

#endif
