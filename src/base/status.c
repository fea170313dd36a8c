#include "base/status.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"

// By number, because many are declared only in headers of other systems or later versions.
static const struct {
  cl_int status;
  const char *name;
} names[] = {
    {-1, "CL_DEVICE_NOT_FOUND"},
    {-2, "CL_DEVICE_NOT_AVAILABLE"},
    {-3, "CL_COMPILER_NOT_AVAILABLE"},
    {-4, "CL_MEM_OBJECT_ALLOCATION_FAILURE"},
    {-5, "CL_OUT_OF_RESOURCES"},
    {-6, "CL_OUT_OF_HOST_MEMORY"},
    {-7, "CL_PROFILING_INFO_NOT_AVAILABLE"},
    {-8, "CL_MEM_COPY_OVERLAP"},
    {-9, "CL_IMAGE_FORMAT_MISMATCH"},
    {-10, "CL_IMAGE_FORMAT_NOT_SUPPORTED"},
    {-11, "CL_BUILD_PROGRAM_FAILURE"},
    {-12, "CL_MAP_FAILURE"},
    {-13, "CL_MISALIGNED_SUB_BUFFER_OFFSET"},
    {-14, "CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST"},
    {-15, "CL_COMPILE_PROGRAM_FAILURE"},
    {-16, "CL_LINKER_NOT_AVAILABLE"},
    {-17, "CL_LINK_PROGRAM_FAILURE"},
    {-18, "CL_DEVICE_PARTITION_FAILED"},
    {-19, "CL_KERNEL_ARG_INFO_NOT_AVAILABLE"},
    {-30, "CL_INVALID_VALUE"},
    {-31, "CL_INVALID_DEVICE_TYPE"},
    {-32, "CL_INVALID_PLATFORM"},
    {-33, "CL_INVALID_DEVICE"},
    {-34, "CL_INVALID_CONTEXT"},
    {-35, "CL_INVALID_QUEUE_PROPERTIES"},
    {-36, "CL_INVALID_COMMAND_QUEUE"},
    {-37, "CL_INVALID_HOST_PTR"},
    {-38, "CL_INVALID_MEM_OBJECT"},
    {-39, "CL_INVALID_IMAGE_FORMAT_DESCRIPTOR"},
    {-40, "CL_INVALID_IMAGE_SIZE"},
    {-41, "CL_INVALID_SAMPLER"},
    {-42, "CL_INVALID_BINARY"},
    {-43, "CL_INVALID_BUILD_OPTIONS"},
    {-44, "CL_INVALID_PROGRAM"},
    {-45, "CL_INVALID_PROGRAM_EXECUTABLE"},
    {-46, "CL_INVALID_KERNEL_NAME"},
    {-47, "CL_INVALID_KERNEL_DEFINITION"},
    {-48, "CL_INVALID_KERNEL"},
    {-49, "CL_INVALID_ARG_INDEX"},
    {-50, "CL_INVALID_ARG_VALUE"},
    {-51, "CL_INVALID_ARG_SIZE"},
    {-52, "CL_INVALID_KERNEL_ARGS"},
    {-53, "CL_INVALID_WORK_DIMENSION"},
    {-54, "CL_INVALID_WORK_GROUP_SIZE"},
    {-55, "CL_INVALID_WORK_ITEM_SIZE"},
    {-56, "CL_INVALID_GLOBAL_OFFSET"},
    {-57, "CL_INVALID_EVENT_WAIT_LIST"},
    {-58, "CL_INVALID_EVENT"},
    {-59, "CL_INVALID_OPERATION"},
    {-60, "CL_INVALID_GL_OBJECT"},
    {-61, "CL_INVALID_BUFFER_SIZE"},
    {-62, "CL_INVALID_MIP_LEVEL"},
    {-63, "CL_INVALID_GLOBAL_WORK_SIZE"},
    {-64, "CL_INVALID_PROPERTY"},
    {-65, "CL_INVALID_IMAGE_DESCRIPTOR"},
    {-66, "CL_INVALID_COMPILER_OPTIONS"},
    {-67, "CL_INVALID_LINKER_OPTIONS"},
    {-68, "CL_INVALID_DEVICE_PARTITION_COUNT"},
    {-69, "CL_INVALID_PIPE_SIZE"},
    {-70, "CL_INVALID_DEVICE_QUEUE"},
    {-71, "CL_INVALID_SPEC_ID"},
    {-72, "CL_MAX_SIZE_RESTRICTION_EXCEEDED"},
    {-1000, "CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR"},
    {-1001, "CL_PLATFORM_NOT_FOUND_KHR"},
    {-1002, "CL_INVALID_D3D10_DEVICE_KHR"},
    {-1003, "CL_INVALID_D3D10_RESOURCE_KHR"},
    {-1004, "CL_D3D10_RESOURCE_ALREADY_ACQUIRED_KHR"},
    {-1005, "CL_D3D10_RESOURCE_NOT_ACQUIRED_KHR"},
    {-1006, "CL_INVALID_D3D11_DEVICE_KHR"},
    {-1007, "CL_INVALID_D3D11_RESOURCE_KHR"},
    {-1008, "CL_D3D11_RESOURCE_ALREADY_ACQUIRED_KHR"},
    {-1009, "CL_D3D11_RESOURCE_NOT_ACQUIRED_KHR"},
    {-1010, "CL_INVALID_DX9_MEDIA_ADAPTER_KHR"},
    {-1011, "CL_INVALID_DX9_MEDIA_SURFACE_KHR"},
    {-1012, "CL_DX9_MEDIA_SURFACE_ALREADY_ACQUIRED_KHR"},
    {-1013, "CL_DX9_MEDIA_SURFACE_NOT_ACQUIRED_KHR"},
    {-1057, "CL_DEVICE_PARTITION_FAILED_EXT"},
    {-1058, "CL_INVALID_PARTITION_COUNT_EXT"},
    {-1059, "CL_INVALID_PARTITION_NAME_EXT"},
    {-1092, "CL_EGL_RESOURCE_NOT_ACQUIRED_KHR"},
    {-1093, "CL_INVALID_EGL_OBJECT_KHR"},
    {-1094, "CL_INVALID_ACCELERATOR_INTEL"},
    {-1095, "CL_INVALID_ACCELERATOR_TYPE_INTEL"},
    {-1096, "CL_INVALID_ACCELERATOR_DESCRIPTOR_INTEL"},
    {-1097, "CL_ACCELERATOR_TYPE_NOT_SUPPORTED_INTEL"},
    {-1098, "CL_INVALID_VA_API_MEDIA_ADAPTER_INTEL"},
    {-1099, "CL_INVALID_VA_API_MEDIA_SURFACE_INTEL"},
    {-1100, "CL_VA_API_MEDIA_SURFACE_ALREADY_ACQUIRED_INTEL"},
    {-1101, "CL_VA_API_MEDIA_SURFACE_NOT_ACQUIRED_INTEL"},
    {-1108, "CL_COMMAND_TERMINATED_ITSELF_WITH_FAILURE_ARM"},
    {-1121, "CL_CONTEXT_TERMINATED_KHR"},
    {-1138, "CL_INVALID_COMMAND_BUFFER_KHR"},
    {-1139, "CL_INVALID_SYNC_POINT_WAIT_LIST_KHR"},
    {-1140, "CL_INCOMPATIBLE_COMMAND_QUEUE_KHR"},
    {-1141, "CL_INVALID_MUTABLE_COMMAND_KHR"},
    {-1142, "CL_INVALID_SEMAPHORE_KHR"},
};

typedef struct advice {
  cl_int status;
  const char *code, *also, *hint;
} advice;

static const advice advices[] = {
    {CL_DEVICE_NOT_FOUND, CLW_NO_DEVICE, NULL, "see what there is with clw.devices(), or run `clw doctor`"},
    {CL_DEVICE_NOT_AVAILABLE, NULL, NULL,
     "another process may hold the device exclusively; close it, or pick another of clw.devices()"},
    {CL_COMPILER_NOT_AVAILABLE, NULL, NULL, "this device only runs binaries: use ctx:program{binary = ...}"},
    {CL_MEM_OBJECT_ALLOCATION_FAILURE, CLW_GPU_OOM, NULL,
     "other processes or fragmentation may have taken device memory; set a lower `budget`"},
    {CL_OUT_OF_RESOURCES, CLW_LIMIT_EXCEEDED, NULL,
     "use a smaller group or less local and private memory; a kernel that went outside its memory shows like this too, "
     "and CLW_DEBUG=1 finds it"},
    {CL_OUT_OF_HOST_MEMORY, CLW_HOST_OOM, NULL,
     "release host arrays, or map a file with clw.open instead of loading it"},
    {CL_PROFILING_INFO_NOT_AVAILABLE, NULL, NULL,
     "make the context and queue with profiling = true, and time a command, not a user event"},
    {CL_IMAGE_FORMAT_NOT_SUPPORTED, NULL, CLW_UNSUPPORTED, "pick one of ctx:image_formats()"},
    {CL_BUILD_PROGRAM_FAILURE, CLW_BUILD_FAILED, NULL, "read the error's log"},
    {CL_MAP_FAILURE, NULL, NULL, "map a smaller slice, or copy with read and write"},
    {CL_MISALIGNED_SUB_BUFFER_OFFSET, CLW_MISALIGNED, NULL, "pass the view's base and offset as two arguments"},
    {CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, CLW_EVENT_FAILED, NULL,
     "wait for the earlier commands to see which one failed"},
    {CL_COMPILE_PROGRAM_FAILURE, CLW_BUILD_FAILED, NULL, "read the error's log"},
    {CL_LINK_PROGRAM_FAILURE, CLW_BUILD_FAILED, NULL, "read the error's log"},
    {CL_DEVICE_PARTITION_FAILED, NULL, NULL, "ask for fewer compute units than device.max_compute_units"},
    {CL_INVALID_CONTEXT, CLW_INVALID_CONTEXT, NULL, "use objects of one context together"},
    {CL_INVALID_BINARY, NULL, NULL, "build the program from its source again"},
    {CL_INVALID_BUILD_OPTIONS, NULL, NULL, "check the `options` string against the OpenCL compiler options"},
    {CL_INVALID_PROGRAM_EXECUTABLE, NULL, NULL, "link a compile_only program with ctx:link before taking its kernels"},
    {CL_INVALID_KERNEL_NAME, NULL, NULL, "see program.kernel_names"},
    {CL_INVALID_ARG_SIZE, NULL, CLW_INVALID_KERNEL_ARG, "give the argument the parameter's exact type with clw.value"},
    {CL_INVALID_WORK_GROUP_SIZE, CLW_LIMIT_EXCEEDED, CLW_INVALID_GROUP, "pick one of clw.limits.groups(kernel, range)"},
    {CL_INVALID_WORK_ITEM_SIZE, CLW_LIMIT_EXCEEDED, CLW_INVALID_GROUP, "pick one of clw.limits.groups(kernel, range)"},
    {CL_INVALID_BUFFER_SIZE, CLW_LIMIT_EXCEEDED, CLW_GPU_OOM,
     "split the data into several buffers, or stream it with clw.tile.run"},
    {CL_PLATFORM_NOT_FOUND_KHR, CLW_NO_PLATFORM, NULL, "install an OpenCL driver, such as pocl-opencl-icd"},
};

static const advice *advice_for(cl_int status) {
  static const advice general = {
      0, NULL, NULL, "the driver refused what clw's checks let through; try CLW_DEBUG=1, and `clw doctor` to test it"};
  for (size_t i = 0; i < CLW_COUNT(advices); i++) {
    if (advices[i].status == status) return &advices[i];
  }
  return &general;
}

const char *clw_status_name(cl_int status) {
  for (size_t i = 0; i < CLW_COUNT(names); i++) {
    if (names[i].status == status) return names[i].name;
  }
  return NULL;
}

clw_short_text clw_status_text(cl_int status) {
  const char *name = clw_status_name(status);
  clw_short_text result;
  snprintf(result.text, sizeof result.text, "%s (%d)", name ? name : "an unknown status", status);
  return result;
}

// "clw-invalid-sampler": the name in clw's style.
static clw_short_text styled(cl_int status) {
  const char *name = clw_status_name(status);
  clw_short_text result = {"clw-opencl-error"};
  if (!name) return result;
  snprintf(result.text, sizeof result.text, "clw%s", name + strlen("CL"));
  for (char *c = result.text; *c; c++) {
    if (*c >= 'A' && *c <= 'Z') *c = (char)(*c - 'A' + 'a');
    if (*c == '_') *c = '-';
  }
  return result;
}

clw_short_text clw_status_code(cl_int status) {
  const char *code = advice_for(status)->code;
  clw_short_text result = styled(status);
  if (code) snprintf(result.text, sizeof result.text, "%s", code);
  return result;
}

const char *clw_status_hint(cl_int status) { return advice_for(status)->hint; }

bool clw_status_is(cl_int status, const char *code) {
  const char *also = advice_for(status)->also;
  return strcmp(code, clw_status_code(status).text) == 0 || strcmp(code, styled(status).text) == 0 ||
         (also && strcmp(code, also) == 0);
}
