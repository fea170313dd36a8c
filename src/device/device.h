#ifndef CLW_DEVICE_H
#define CLW_DEVICE_H

#include "base/error.h"
#include "base/object.h"
#include "device/quirks.h"

// The limits that `limits` and CLW_LIMITS can lower.
typedef enum clw_limit {
  CLW_GLOBAL_MEM_SIZE,
  CLW_MAX_MEM_ALLOC_SIZE,
  CLW_LOCAL_MEM_SIZE,
  CLW_MAX_CONSTANT_BUFFER_SIZE,
  CLW_MAX_CONSTANT_ARGS,
  CLW_MAX_PARAMETER_SIZE,
  CLW_MAX_COMPUTE_UNITS,
  CLW_MAX_WORK_GROUP_SIZE,
  CLW_IMAGE2D_MAX_WIDTH,
  CLW_IMAGE2D_MAX_HEIGHT,
  CLW_IMAGE3D_MAX_WIDTH,
  CLW_IMAGE3D_MAX_HEIGHT,
  CLW_IMAGE3D_MAX_DEPTH,
  CLW_IMAGE_MAX_ARRAY_SIZE,
  CLW_IMAGE_MAX_BUFFER_SIZE,
  CLW_PIPE_MAX_PACKET_SIZE,
  CLW_MAX_WORK_ITEM_SIZES, // One for each dimension, from here.
  CLW_LIMIT_COUNT = CLW_MAX_WORK_ITEM_SIZES + 3,
} clw_limit;

// The features that they can take away.
typedef enum clw_feature { CLW_SVM_FEATURE, CLW_DOUBLE_FEATURE, CLW_FEATURE_COUNT } clw_feature;

// A context has its own copy of each device, with its lowered limits.
typedef struct clw_device {
  clw_counted counted;
  cl_device_id id, parent;
  cl_platform_id platform;
  char name[128];
  int version; // 120, 200, 300
  cl_device_type type;
  cl_device_svm_capabilities svm;
  bool shares_host_memory;
  bool quirks[CLW_QUIRK_COUNT];
  size_t base_alignment; // In bytes.
  size_t real_max_alloc;
  size_t limits[CLW_LIMIT_COUNT];
  bool hides[CLW_FEATURE_COUNT];
} clw_device;

extern const clw_class clw_device_class;
extern const clw_query clw_device_queries[];
extern const clw_constant clw_queue_properties[];

clw_device *clw_device_new(lua_State *L, cl_device_id id);
void clw_push_device(lua_State *L, clw_device *device);

// A numeric or boolean query; 0 if the driver lacks it.
uint64_t clw_device_number(lua_State *L, clw_device *device, cl_device_info id);
const char *clw_device_string(lua_State *L, clw_device *device, cl_device_info id);
const char *clw_device_type_name(const clw_device *device);

static inline bool clw_is_cpu(const clw_device *device) { return (device->type & CL_DEVICE_TYPE_CPU) != 0; }

static inline bool clw_has_quirk(const clw_device *device, clw_quirk quirk) { return device->quirks[quirk]; }

// A request that is more than a device allows.
typedef struct clw_excess {
  const clw_device *device;
  const char *limit; // The name of the device's field, if one says how much it allows.
  uint64_t requested, available;
  const char *hint;
} clw_excess;

// Raises clw-gpu-limit-exceeded.
_Noreturn void clw_raise_excess(lua_State *L, clw_excess excess, const char *format, ...) CLW_PRINTF(3, 4);

// Raises clw-unsupported: "'DEVICE' lacks FEATURE".
_Noreturn void clw_raise_unsupported(lua_State *L, const clw_device *device, const char *feature, const char *hint);

// limits.c: the field name of a limit; reading a device's own; answering a query with the lowered ones.
const char *clw_limit_name(clw_limit limit);
void clw_read_limits(lua_State *L, clw_device *device);
void clw_answer_limit(const clw_device *device, cl_device_info id, void *value, size_t size);
// Takes the hidden features out of an answer, and returns its new size.
size_t clw_hide_features(const clw_device *device, cl_device_info id, void *value, size_t size);
// Lowers the limits by CLW_LIMITS and the option `limits`, which wins.
void clw_lower_limits(lua_State *L, clw_device *device, int options);

// selection.c: the device that the value names, which may be nil, a selector or a device.
clw_device *clw_select_device(lua_State *L, int index);

#endif
