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
static const char *const names[] = {LIMITS(NAME) NULL};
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
  for (int i = 0; i < (limit == CLW_MAX_WORK_ITEM_SIZES ? 3 : 1); i++) {
    if (limit == CLW_MAX_WORK_ITEM_SIZES && lua_istable(L, top)) {
      if (lua_geti(L, top, i + 1) == LUA_TNIL && i > 0) break;
    } else {
      lua_pushvalue(L, top);
    }
    wishes[limit + i] = check_limit(L, what);
  }
  lua_settop(L, top);
}

static void push_trimmed(lua_State *L, const char *text, size_t length) {
  for (; length && *text == ' '; length--) text++;
  while (length && text[length - 1] == ' ') length--;
  lua_pushlstring(L, text, length);
}

// "1024x1024x64" is a list.
static void push_environment_value(lua_State *L, const char *text, size_t length) {
  if (!memchr(text, 'x', length)) {
    push_trimmed(L, text, length);
    return;
  }
  lua_newtable(L);
  for (size_t at = 0, part = 0; at < length; at += part + 1) {
    part = strcspn(text + at, "x,");
    push_trimmed(L, text + at, part);
    clw_append(L, -2);
  }
}

static void read_environment(lua_State *L, size_t *wishes) {
  for (const char *text = clw_environment("CLW_LIMITS"); text && *(text += strspn(text, ", "));) {
    size_t length = strcspn(text, ","), name_length = strcspn(text, "=,");
    if (name_length == length) {
      clw_fail(L, CLW_INVALID_ARGUMENT, "write it as CLW_LIMITS=\"local_mem_size=48KiB,max_work_group_size=1024\"",
               "CLW_LIMITS: '%.*s' is not of the form name=value", (int)length, text);
    }
    push_trimmed(L, text, name_length);
    push_environment_value(L, text + name_length + 1, length - name_length - 1);
    read_wish(L, wishes, "CLW_LIMITS entry");
    lua_pop(L, 2);
    text += length;
  }
}

void clw_lower_limits(lua_State *L, clw_device *device, int options) {
  size_t wishes[CLW_LIMIT_COUNT] = {0}, *limits = device->limits;
  read_environment(L, wishes);
  if (clw_push_option(L, options, "limits")) {
    if (!lua_istable(L, -1)) clw_raise_expected(L, -1, "option 'limits'", "a table such as {local_mem_size = '48KiB'}");
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) read_wish(L, wishes, "limit");
    lua_pop(L, 1);
  }
  for (int limit = 0; limit < CLW_LIMIT_COUNT; limit++) {
    if (wishes[limit]) limits[limit] = clw_min(limits[limit], wishes[limit]);
  }
  // No real device allows more in a part than in the whole.
  if (wishes[CLW_GLOBAL_MEM_SIZE]) {
    limits[CLW_MAX_MEM_ALLOC_SIZE] = clw_min(limits[CLW_MAX_MEM_ALLOC_SIZE], limits[CLW_GLOBAL_MEM_SIZE]);
  }
  for (int limit = CLW_MAX_WORK_ITEM_SIZES; wishes[CLW_MAX_WORK_GROUP_SIZE] && limit < CLW_LIMIT_COUNT; limit++) {
    limits[limit] = clw_min(limits[limit], limits[CLW_MAX_WORK_GROUP_SIZE]);
  }
}
