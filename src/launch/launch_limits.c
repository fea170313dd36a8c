// What all the arguments of a launch together may take of a device.
#include "base/error.h"
#include "launch/arguments.h"

static const char *local_hint(lua_State *L, const clw_arguments *arguments, size_t excess) {
  const clw_kernel *kernel = arguments->kernel;
  for (size_t i = 0; i < kernel->parameter_count; i++) {
    const clw_binding *binding = &arguments->bindings[i];
    if (binding->kind != CLW_BIND_LOCAL) continue;
    const clw_dtype *dtype = ((const clw_explicit *)lua_touserdata(L, arguments->first + (int)i))->dtype;
    if (binding->size < dtype->size || binding->size - dtype->size < excess) continue;
    size_t count = (binding->size - excess) / dtype->size;
    return clw_format(L,
                      "pass at most clw.local_mem(\"%s\", %zu) (%s) as argument %zu; local memory is for a whole "
                      "group, not for each item",
                      dtype->name, count, CLW_SIZE(count * dtype->size), i + 1);
  }
  size_t most = arguments->device->limits[CLW_LOCAL_MEM_SIZE];
  return clw_format(
      L,
      "make the kernel's local arrays smaller, %s (%zu bytes) in all; clw.limits.of(ctx) has the limit to size them by",
      CLW_SIZE(most), most);
}

static size_t check_local_memory(lua_State *L, const clw_arguments *arguments) {
  const clw_device *device = arguments->device;
  size_t size = 0, most = device->limits[CLW_LOCAL_MEM_SIZE];
  if (__builtin_add_overflow(arguments->local_size, clw_kernel_fit(arguments->kernel, device)->local_size, &size))
    size = SIZE_MAX;
  if (size <= most) return size;
  const char *hint = local_hint(L, arguments, size - most);
  clw_raise_excess(L, (clw_excess){device, "local_mem_size", size, most, hint},
                   "kernel '%s' needs %s of local memory for a group, and '%s' has %s (local_mem_size)",
                   arguments->kernel->name, CLW_SIZE_BESIDE(size, most), device->name, CLW_SIZE_BESIDE(most, size));
}

static void check_total(lua_State *L, const clw_arguments *arguments, clw_limit limit, size_t requested,
                        const char *unit, const char *cure) {
  const clw_device *device = arguments->device;
  size_t most = device->limits[limit];
  if (requested <= most) return;
  const char *name = clw_limit_name(limit), *hint = clw_format(L, "keep to %zu: %s", most, cure);
  clw_raise_excess(L, (clw_excess){device, name, requested, most, hint},
                   "kernel '%s' has %zu %s, and '%s' allows %zu (%s)", arguments->kernel->name, requested, unit,
                   device->name, most, name);
}

size_t clw_check_launch_limits(lua_State *L, const clw_arguments *arguments) {
  clw_kernel *kernel = arguments->kernel;
  if (kernel->limits_met_on == arguments->device) return clw_kernel_fit(kernel, arguments->device)->local_size;
  size_t bytes = 0, constants = 0;
  bool fixed = arguments->local_size == 0;
  for (size_t i = 0; i < kernel->parameter_count; i++) {
    bytes += arguments->bindings[i].kind == CLW_BIND_VALUE ? arguments->bindings[i].size : sizeof(void *);
    fixed &= kernel->parameters[i].kind != CLW_UNKNOWN_PARAMETER &&
             kernel->parameters[i].value_room <= kernel->parameters[i].size;
    constants += kernel->parameters[i].space == CLW_CONSTANT_SPACE;
  }
  check_total(L, arguments, CLW_MAX_PARAMETER_SIZE, bytes, "bytes of arguments",
              "pass large structs in a buffer, by pointer");
  check_total(L, arguments, CLW_MAX_CONSTANT_ARGS, constants, "constant arguments",
              "declare the others `global const`");
  size_t local_size = check_local_memory(L, arguments);
  if (fixed) kernel->limits_met_on = arguments->device;
  return local_size;
}
