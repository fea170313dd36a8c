#include "device/device.h"

#include <stdio.h>
#include <string.h>

#include "base/args.h"
#include "base/module.h"
#include "device/platform.h"

static cl_int ask_driver(void *device, cl_uint id, size_t size, void *value, size_t *size_returned) {
  return clGetDeviceInfo(((clw_device *)device)->id, id, size, value, size_returned);
}

static cl_int ask(void *device, cl_uint id, size_t size, void *value, size_t *size_returned) {
  cl_int status = ask_driver(device, id, size, value, size_returned);
  if (status != CL_SUCCESS || !value) return status;
  clw_answer_limit(device, id, value, size);
  size_t left = clw_hide_features(device, id, value, size);
  if (size_returned && left < size) *size_returned = left;
  return status;
}

uint64_t clw_device_number(lua_State *L, clw_device *device, cl_device_info id) {
  size_t size = 0;
  const void *answer = clw_ask_raw(L, ask_driver, device, id, &size);
  return answer ? clw_answer_number(answer, size) : 0;
}

const char *clw_device_string(lua_State *L, clw_device *device, cl_device_info id) {
  size_t size = 0;
  const char *answer = clw_ask_raw(L, ask_driver, device, id, &size);
  return answer ? answer : "";
}

static void destroy(clw_counted *counted) {
  clw_device *device = (clw_device *)counted;
  if (device->parent) clReleaseDevice(device->id);
}

static int parse_version(const char *text) {
  const char *dot = strchr(text, '.');
  return dot && dot > text && dot[1] ? (dot[-1] - '0') * 100 + (dot[1] - '0') * 10 : 120;
}

clw_device *clw_device_new(lua_State *L, cl_device_id id) {
  static const clw_lifetime lifetime = {.destroy = destroy};
  clw_device *device = clw_new(L, &lifetime, sizeof *device, NULL);
  size_t mark = device->counted.state->borrowed.count, size = 0;
  device->id = id;
  clw_check_status(L, ask_driver(device, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &device->platform, NULL),
                   "clGetDeviceInfo", NULL);
  cl_device_id *parent = clw_ask_raw(L, ask_driver, device, CL_DEVICE_PARENT_DEVICE, &size);
  if (parent && *parent) {
    clw_check_status(L, clRetainDevice(id), "clRetainDevice", NULL);
    device->parent = *parent;
  }
  snprintf(device->name, sizeof device->name, "%s", clw_device_string(L, device, CL_DEVICE_NAME));
  device->version = parse_version(clw_device_string(L, device, CL_DEVICE_VERSION));
  device->type = clw_device_number(L, device, CL_DEVICE_TYPE);
  device->svm = device->version >= 200 ? clw_device_number(L, device, CL_DEVICE_SVM_CAPABILITIES) : 0;
  device->shares_host_memory = clw_device_number(L, device, CL_DEVICE_HOST_UNIFIED_MEMORY) != 0;
  device->base_alignment = clw_max(clw_device_number(L, device, CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8, 1);
  clw_read_quirks(L, device);
  clw_read_limits(L, device);
  device->real_max_alloc = device->limits[CLW_MAX_MEM_ALLOC_SIZE];
  clw_end_borrows(device->counted.state, mark);
  return device;
}

void clw_push_device(lua_State *L, clw_device *device) {
  clw_push_object(L, &clw_device_class, sizeof(clw_object), device, 0);
}

const char *clw_device_type_name(const clw_device *device) {
  // Oclgrind claims every type at once, and is a CPU program.
  if (clw_is_cpu(device)) return "cpu";
  if (device->type & CL_DEVICE_TYPE_GPU) return "gpu";
  return device->type & CL_DEVICE_TYPE_ACCELERATOR ? "accelerator" : "custom";
}

void clw_raise_unsupported(lua_State *L, const clw_device *device, const char *feature, const char *hint) {
  clw_raise(L, &(clw_error){.code = CLW_UNSUPPORTED, .hint = hint, .device = device->name}, "'%s' lacks %s",
            device->name, feature);
}

void clw_raise_excess(lua_State *L, clw_excess excess, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *message = clw_vformat(L, format, arguments);
  va_end(arguments);
  clw_error error = {.code = CLW_LIMIT_EXCEEDED,
                     .device = excess.device->name,
                     .limit = excess.limit,
                     .requested = excess.requested,
                     .available = excess.available,
                     .hint = excess.hint};
  clw_raise(L, &error, "%s", message);
}

static void check_units(lua_State *L, clw_device *device, size_t units) {
  size_t available = clw_device_number(L, device, CL_DEVICE_MAX_COMPUTE_UNITS);
  if (units <= available) return;
  const char *hint = clw_format(L, "share out at most %zu", available);
  clw_raise_excess(L, (clw_excess){device, "max_compute_units", units, available, hint},
                   "cannot partition '%s': %zu compute units were asked for, and it has %zu", device->name, units,
                   available);
}

static cl_device_partition_property check_share(lua_State *L, clw_device *device) {
  lua_Integer units = clw_check_integer(L, -1, "a number of compute units");
  if (units < 1) clw_raise_expected(L, -1, "a number of compute units", "at least 1");
  check_units(L, device, (size_t)units);
  lua_pop(L, 1);
  return (cl_device_partition_property)units;
}

static cl_device_partition_property *read_partition(lua_State *L, clw_device *device) {
  static const char *const names[] = {"equally", "counts", NULL};
  clw_check_options(L, 2, names);
  bool equally = clw_push_option(L, 2, "equally");
  if (equally == clw_push_option(L, 2, "counts")) {
    clw_fail(L, CLW_INVALID_ARGUMENT, "pass {equally = n} or {counts = {a, b, ...}}",
             "partition needs exactly one of the options 'equally' and 'counts'");
  }
  size_t count = equally ? 1 : clw_check_list(L, -1, "option 'counts'"), total = 0;
  if (count == 0) clw_raise_expected(L, -1, "option 'counts'", "a list of at least one count");
  cl_device_partition_property *properties = clw_scratch(L, count + 3, sizeof *properties);
  properties[0] = equally ? CL_DEVICE_PARTITION_EQUALLY : CL_DEVICE_PARTITION_BY_COUNTS;
  for (size_t i = 1; i <= count; i++) {
    if (!equally) lua_geti(L, -1, (lua_Integer)i);
    properties[i] = check_share(L, device);
    total += (size_t)properties[i];
  }
  check_units(L, device, total);
  return properties;
}

typedef struct new_devices {
  clw_counted counted;
  cl_uint count;
  cl_device_id ids[];
} new_devices;

static void release_new_devices(clw_counted *counted) {
  new_devices *made = (new_devices *)counted;
  for (cl_uint i = 0; i < made->count; i++) clReleaseDevice(made->ids[i]);
}

static int device_partition(lua_State *L) {
  static const clw_lifetime lifetime = {.destroy = release_new_devices};
  clw_device *device = clw_check(L, 1, &clw_device_class, NULL);
  lua_settop(L, 2);
  if (clw_device_number(L, device, CL_DEVICE_PARTITION_MAX_SUB_DEVICES) < 2) {
    clw_raise_unsupported(L, device, "sub-devices (partition)", "use several queues on the whole device");
  }
  const cl_device_partition_property *properties = read_partition(L, device);
  cl_uint count = 0;
  clw_check_status(L, clCreateSubDevices(device->id, properties, 0, NULL, &count), "clCreateSubDevices", device->name);
  new_devices *made = clw_new(L, &lifetime, sizeof *made + count * sizeof(cl_device_id), NULL);
  clw_check_status(L, clCreateSubDevices(device->id, properties, count, made->ids, NULL), "clCreateSubDevices",
                   device->name);
  made->count = count;
  lua_newtable(L);
  for (cl_uint i = 0; i < count; i++) {
    clw_push_device(L, clw_device_new(L, made->ids[i]));
    lua_rawseti(L, -2, i + 1);
  }
  clw_set_printer(L, "devices");
  return 1;
}

static void get_type(lua_State *L, void *device) { lua_pushstring(L, clw_device_type_name(device)); }

static void get_platform(lua_State *L, void *device) { clw_push_platform(L, ((clw_device *)device)->platform); }

static void get_parent_device(lua_State *L, void *target) {
  const clw_device *device = target;
  if (device->parent) {
    clw_push_device(L, clw_device_new(L, device->parent));
  } else {
    lua_pushnil(L);
  }
}

static void *native(void *device) { return ((clw_device *)device)->id; }

static const luaL_Reg methods[] = {{"partition", device_partition}, {NULL, NULL}};
static const clw_field fields[] = {{"type", get_type},
                                   {"platform", get_platform},
                                   {"parent_device", get_parent_device},
                                   {"handle", clw_get_handle},
                                   {0}};

const clw_class clw_device_class = {.name = "device",
                                    .methods = methods,
                                    .fields = fields,
                                    .queries = clw_device_queries,
                                    .ask = ask,
                                    .native = native};

static int private_hides_double(lua_State *L) {
  lua_pushboolean(L, ((clw_device *)clw_check(L, 1, &clw_device_class, "the device"))->hides[CLW_DOUBLE_FEATURE]);
  return 1;
}

void clw_open_devices(lua_State *L) {
  static const luaL_Reg private_functions[] = {{"hides_double", private_hides_double}, {NULL, NULL}};
  clw_add_private(L, private_functions);
  clw_define_class(L, &clw_device_class);
  clw_define_printer(L, "devices");
}
