#include "device/quirks.h"

#include <stdlib.h>
#include <string.h>

#include "base/args.h"
#include "base/module.h"
#include "device/device.h"
#include "device/platform.h"

#define NAME(name, drivers) #name,
#define DRIVERS(name, drivers) (drivers),
static const char *const names[] = {CLW_QUIRKS(NAME) NULL};
static const unsigned drivers[] = {CLW_QUIRKS(DRIVERS)};

static unsigned identify(lua_State *L, clw_device *device) {
  const char *platform = clw_platform_name(L, device->platform);
  if (strcmp(platform, "Portable Computing Language") == 0) {
    if (strstr(clw_device_string(L, device, CL_DEVICE_VERSION), "pocl-remote")) return CLW_POCL_REMOTE;
    return strtol(clw_device_string(L, device, CL_DRIVER_VERSION), NULL, 10) < 7 ? CLW_OLD_POCL : CLW_NEW_POCL;
  }
  if (strcmp(platform, "Oclgrind") == 0) return CLW_OCLGRIND;
  if (strcmp(platform, "NVIDIA CUDA") == 0) return CLW_NVIDIA;
  if (strcmp(platform, "rusticl") == 0) return CLW_RUSTICL;
  return strcmp(platform, "Intel(R) OpenCL") == 0 && clw_is_cpu(device) ? CLW_INTEL_CPU : CLW_UNTESTED;
}

static clw_quirk find_quirk(lua_State *L, const char *word, size_t length) {
  for (clw_quirk quirk = 0; quirk < CLW_QUIRK_COUNT; quirk++) {
    const char *name = clw_push_lower(L, names[quirk]);
    bool found = strlen(name) == length && memcmp(name, word, length) == 0;
    lua_pop(L, 1);
    if (found) return quirk;
  }
  clw_fail(L, CLW_INVALID_ARGUMENT, "the manual's page on drivers lists the quirks", "there is no quirk named '%.*s'",
           (int)clw_min(length, 60), word);
}

// "one,-other" turns the first on and the second off.
static void force(lua_State *L, clw_device *device, const char *list) {
  for (size_t length = 0; list && *(list += strspn(list, ", ")); list += length) {
    bool on = *list != '-';
    list += !on;
    length = strcspn(list, ", ");
    device->quirks[find_quirk(L, list, length)] = on;
  }
}

void clw_read_quirks(lua_State *L, clw_device *device) {
  unsigned driver = identify(L, device);
  for (clw_quirk quirk = 0; quirk < CLW_QUIRK_COUNT; quirk++) device->quirks[quirk] = (drivers[quirk] & driver) != 0;
  force(L, device, clw_environment("CLW_FORCE_QUIRKS"));
}

static int private_quirks(lua_State *L) {
  const clw_device *device = clw_check(L, 1, &clw_device_class, "the device");
  lua_createtable(L, 0, CLW_QUIRK_COUNT);
  for (clw_quirk quirk = 0; quirk < CLW_QUIRK_COUNT; quirk++) {
    clw_push_lower(L, names[quirk]);
    lua_pushboolean(L, device->quirks[quirk]);
    lua_rawset(L, -3);
  }
  return 1;
}

static int private_force_quirks(lua_State *L) {
  force(L, clw_check(L, 1, &clw_device_class, "the device"), clw_check_string(L, 2, "the quirks"));
  return 0;
}

void clw_open_quirks(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"quirks", private_quirks}, {"force_quirks", private_force_quirks}, {NULL, NULL}};
  clw_add_private(L, functions);
}
