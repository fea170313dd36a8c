// A device's limits, and lowering them so that a context behaves as a smaller device.
#include <string.h>

#include "base/args.h"
#include "base/table.h"
#include "device/device.h"

#define LIMITS(X)                                                                                                      \
  X(GLOBAL_MEM_SIZE, "global_mem_size")                                                                                \
  X(MAX_MEM_ALLOC_SIZE, "max_mem_alloc_size")                                                                          \
  X(LOCAL_MEM_SIZE, "local_mem_size")                                                                                  \
  X(MAX_CONSTANT_BUFFER_SIZE, "max_constant_buffer_size")                                                              \
  X(MAX_CONSTANT_ARGS, "max_constant_args")                                                                            \
  X(MAX_PARAMETER_SIZE, "max_parameter_size")                                                                          \
  X(MAX_COMPUTE_UNITS, "max_compute_units")                                                                            \
  X(MAX_WORK_GROUP_SIZE, "max_work_group_size")                                                                        \
  X(IMAGE2D_MAX_WIDTH, "image2d_max_width")                                                                            \
  X(IMAGE2D_MAX_HEIGHT, "image2d_max_height")                                                                          \
  X(IMAGE3D_MAX_WIDTH, "image3d_max_width")                                                                            \
  X(IMAGE3D_MAX_HEIGHT, "image3d_max_height")                                                                          \
  X(IMAGE3D_MAX_DEPTH, "image3d_max_depth")                                                                            \
  X(IMAGE_MAX_ARRAY_SIZE, "image_max_array_size")                                                                      \
  X(IMAGE_MAX_BUFFER_SIZE, "image_max_buffer_size")                                                                    \
  X(PIPE_MAX_PACKET_SIZE, "pipe_max_packet_size")                                                                      \
  X(MAX_WORK_ITEM_SIZES, "max_work_item_sizes")

#define NAME(limit, name) [CLW_##limit] = (name),
#define ID(limit, name) [CLW_##limit] = CL_DEVICE_##limit,
static const char *const names[] = {LIMITS(NAME) "svm", "double",
                                    NULL}; // The features are in the order of clw_feature.
static const cl_device_info ids[] = {LIMITS(ID)};

const char *clw_limit_name(clw_limit limit) { return names[limit]; }

void clw_read_limits(lua_State *L, clw_device *device) {
  for (int limit = 0; limit < CLW_MAX_WORK_ITEM_SIZES; limit++) {
    bool too_new = limit == CLW_PIPE_MAX_PACKET_SIZE && device->version < 200;
    device->limits[limit] = too_new ? 0 : clw_device_number(L, device, ids[limit]);
  }
  size_t sizes[16] = {1, 1, 1};
  clw_check_status(L, clGetDeviceInfo(device->id, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof sizes, sizes, NULL),
                   "clGetDeviceInfo", device->name);
  memcpy(&device->limits[CLW_MAX_WORK_ITEM_SIZES], sizes, 3 * sizeof(size_t));
}

void clw_answer_limit(const clw_device *device, cl_device_info id, void *value, size_t size) {
  for (size_t limit = 0; limit < CLW_COUNT(ids); limit++) {
    if (ids[limit] != id) continue;
    if (size == sizeof(cl_uint)) {
      *(cl_uint *)value = (cl_uint)device->limits[limit];
    } else {
      memcpy(value, &device->limits[limit], clw_min(size, (limit == CLW_MAX_WORK_ITEM_SIZES ? 3 : 1) * sizeof(size_t)));
    }
  }
}

static size_t without_doubles(cl_name_version *list, size_t size) {
  size_t kept = 0;
  for (size_t i = 0; i < size / sizeof *list; i++) {
    if (!strstr(list[i].name, "_fp64")) list[kept++] = list[i];
  }
  return kept * sizeof *list;
}

size_t clw_hide_features(const clw_device *device, cl_device_info id, void *value, size_t size) {
  if (device->hides[CLW_SVM_FEATURE] && id == CL_DEVICE_SVM_CAPABILITIES) memset(value, 0, size);
  if (!device->hides[CLW_DOUBLE_FEATURE]) return size;
  if (id == CL_DEVICE_EXTENSIONS_WITH_VERSION || id == CL_DEVICE_OPENCL_C_FEATURES) return without_doubles(value, size);
  for (char *found; id == CL_DEVICE_EXTENSIONS && (found = strstr(value, "_fp64"));) {
    for (char *letter = found + strlen("_fp64"); letter > (char *)value && letter[-1] != ' ';) *--letter = ' ';
  }
  if (id == CL_DEVICE_DOUBLE_FP_CONFIG || id == CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE ||
      id == CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE)
    memset(value, 0, size);
  return size;
}

// What read_wish notes for a feature, after the limits.
enum { KEEP = 1, HIDE };

static size_t check_feature(lua_State *L, const char *what) {
  static const char *const words[] = {"false", "true", "0", "1", "off", "on", "no", "yes", NULL};
  if (lua_isboolean(L, -1)) return lua_toboolean(L, -1) ? KEEP : HIDE;
  if (lua_type(L, -1) != LUA_TSTRING) clw_raise_expected(L, -1, what, "true or false");
  clw_push_lower(L, lua_tostring(L, -1));
  return clw_check_choice(L, -1, what, words) % 2 ? KEEP : HIDE;
}

static size_t check_limit(lua_State *L, const char *what) {
  size_t value = clw_check_size(L, -1, what);
  if (value == 0) clw_raise_expected(L, -1, what, "at least 1");
  return value;
}

// The name is below the value, on top of the stack.
static void read_wish(lua_State *L, size_t *wishes, const char *kind) {
  int top = lua_gettop(L);
  int limit = clw_check_choice(L, top - 1, kind, names);
  const char *what = clw_format(L, "%s '%s'", kind, names[limit]);
  if (limit > CLW_MAX_WORK_ITEM_SIZES) {
    lua_pushvalue(L, top);
    wishes[CLW_LIMIT_COUNT + limit - CLW_MAX_WORK_ITEM_SIZES - 1] = check_feature(L, what);
  }
  for (int i = 0; limit <= CLW_MAX_WORK_ITEM_SIZES && i < (limit == CLW_MAX_WORK_ITEM_SIZES ? 3 : 1); i++) {
    if (limit == CLW_MAX_WORK_ITEM_SIZES && lua_istable(L, top)) {
      if (lua_geti(L, top, i + 1) == LUA_TNIL && i > 0) break;
    } else {
      lua_pushvalue(L, top);
    }
    wishes[limit + i] = check_limit(L, what);
  }
  lua_settop(L, top);
}

// "1024x1024x64" is a list.
static void push_text_value(lua_State *L, const char *text, size_t length) {
  if (strcspn(text, "xX") >= length) {
    clw_push_trimmed(L, text, length);
    return;
  }
  lua_newtable(L);
  for (size_t at = 0, part = 0; at < length; at += part + 1) {
    part = strcspn(text + at, "xX,\n");
    clw_push_trimmed(L, text + at, part);
    clw_append(L, -2);
  }
}

// Entries of the form name=value, between commas or on lines of their own. `text` may be NULL.
static void read_text(lua_State *L, size_t *wishes, const char *text, const char *source, const char *kind) {
  while (text && *(text += strspn(text, ", \t\r\n"))) {
    size_t length = strcspn(text, ",\n"), name_length = strcspn(text, "=,\n");
    if (name_length == length) {
      clw_fail(L, CLW_INVALID_ARGUMENT, "write it as \"local_mem_size=48KiB,max_work_group_size=1024\"",
               "%s: '%.*s' is not of the form name=value", source, (int)length, text);
    }
    clw_push_trimmed(L, text, name_length);
    push_text_value(L, text + name_length + 1, length - name_length - 1);
    read_wish(L, wishes, kind);
    lua_pop(L, 2);
    text += length;
  }
}

void clw_lower_limits(lua_State *L, clw_device *device, int options) {
  size_t wishes[CLW_LIMIT_COUNT + CLW_FEATURE_COUNT] = {0}, *limits = device->limits;
  read_text(L, wishes, clw_environment("CLW_LIMITS"), "CLW_LIMITS", "CLW_LIMITS entry");
  if (clw_push_option(L, options, "limits")) {
    const char *what = "option 'limits'";
    if (lua_type(L, -1) == LUA_TSTRING) {
      read_text(L, wishes, clw_check_string(L, -1, what), what, "limit");
    } else if (lua_istable(L, -1)) {
      for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) read_wish(L, wishes, "limit");
    } else {
      clw_raise_expected(L, -1, what,
                         "a table such as {local_mem_size = '48KiB'}, or the string 'local_mem_size=48KiB'");
    }
    lua_pop(L, 1);
  }
  for (int limit = 0; limit < CLW_LIMIT_COUNT; limit++) {
    if (wishes[limit]) limits[limit] = clw_min(limits[limit], wishes[limit]);
  }
  for (int feature = 0; feature < CLW_FEATURE_COUNT; feature++)
    device->hides[feature] |= wishes[CLW_LIMIT_COUNT + feature] == HIDE;
  if (device->hides[CLW_SVM_FEATURE]) device->svm = 0;
  // No real device allows more in a part than in the whole.
  if (wishes[CLW_GLOBAL_MEM_SIZE]) {
    limits[CLW_MAX_MEM_ALLOC_SIZE] = clw_min(limits[CLW_MAX_MEM_ALLOC_SIZE], limits[CLW_GLOBAL_MEM_SIZE]);
  }
  for (int limit = CLW_MAX_WORK_ITEM_SIZES; wishes[CLW_MAX_WORK_GROUP_SIZE] && limit < CLW_LIMIT_COUNT; limit++) {
    limits[limit] = clw_min(limits[limit], limits[CLW_MAX_WORK_GROUP_SIZE]);
  }
}
