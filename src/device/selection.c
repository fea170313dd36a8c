// Listing devices, and picking one.
#include <string.h>

#include "base/args.h"
#include "base/module.h"
#include "base/table.h"
#include "device/device.h"
#include "device/platform.h"

typedef struct device_list {
  clw_device **items;
  size_t count, platform_count;
} device_list;

static void add_devices(lua_State *L, device_list *list, cl_platform_id platform) {
  cl_uint count = 0;
  cl_device_id *ids = clw_device_ids(L, platform, &count);
  clw_device **items = clw_scratch(L, list->count + count, sizeof(clw_device *));
  for (size_t i = 0; i < list->count; i++) items[i] = list->items[i];
  for (cl_uint i = 0; i < count; i++) items[list->count++] = clw_device_new(L, ids[i]);
  list->items = items;
  list->platform_count++;
}

static device_list all_devices(lua_State *L) {
  cl_uint count = 0;
  cl_platform_id *platforms = clw_platform_ids(L, &count);
  device_list list = {0};
  for (cl_uint i = 0; i < count; i++) add_devices(L, &list, platforms[i]);
  return list;
}

static bool contains(lua_State *L, const char *text, const char *part) {
  bool found = strstr(clw_push_lower(L, text), part) != NULL;
  lua_pop(L, 1);
  return found;
}

static bool matches(lua_State *L, clw_device *device, const char *word) {
  if (strcmp(word, "gpu") == 0 || strcmp(word, "cpu") == 0 || strcmp(word, "accelerator") == 0) {
    return strcmp(word, clw_device_type_name(device)) == 0;
  }
  const char *platform = clw_platform_name(L, device->platform);
  bool pocl = strcmp(word, "pocl") == 0 && strcmp(platform, "Portable Computing Language") == 0;
  return pocl || contains(L, device->name, word) || contains(L, platform, word) ||
         contains(L, clw_device_string(L, device, CL_DEVICE_VENDOR), word);
}

static device_list filter_by_one(lua_State *L, device_list all, int selector) {
  lua_Integer position = 0;
  const char *word = NULL;
  if (lua_type(L, selector) == LUA_TSTRING) {
    word = clw_push_lower(L, clw_check_string(L, selector, "the selector"));
  } else if (!clw_to_integer(L, selector, &position)) {
    clw_raise_expected(L, selector, "the selector",
                       "\"gpu\", \"cpu\", \"accelerator\", an index, part of a name, or a list of those");
  }
  device_list chosen = {clw_scratch(L, all.count, sizeof(clw_device *)), 0, all.platform_count};
  for (size_t i = 0; i < all.count; i++) {
    if (word ? matches(L, all.items[i], word) : position == (lua_Integer)i + 1) {
      chosen.items[chosen.count++] = all.items[i];
    }
  }
  if (word) lua_pop(L, 1);
  return chosen;
}

static void push_text_selector(lua_State *L, const char *text, size_t length) {
  text = clw_push_trimmed(L, text, length);
  if (text[strspn(text, "0123456789")] == '\0' && lua_stringtonumber(L, text)) lua_remove(L, -2);
}

static void push_split(lua_State *L, const char *text) {
  lua_newtable(L);
  for (size_t length = 0; *(text += strspn(text, ", ")); text += length) {
    push_text_selector(L, text, length = strcspn(text, ","));
    clw_append(L, -2);
  }
}

// Of a list of selectors, the first that matches any device counts.
static device_list filter(lua_State *L, device_list all, int selector) {
  if (lua_isnoneornil(L, selector)) return all;
  if (!lua_istable(L, selector)) {
    device_list whole = filter_by_one(L, all, selector);
    const char *text = lua_type(L, selector) == LUA_TSTRING ? lua_tostring(L, selector) : "";
    // A device's name may have a comma in it, so the text is split only if it matches nothing whole.
    if (whole.count || !strchr(text, ',') || !text[strspn(text, ", ")]) return whole;
    push_split(L, text);
    selector = lua_gettop(L);
  }
  size_t count = clw_check_list(L, selector, "the selectors");
  if (count == 0) clw_raise_expected(L, selector, "the selectors", "a list of at least one");
  device_list first = {0};
  for (size_t i = 1; i <= count; i++) {
    lua_geti(L, selector, (lua_Integer)i);
    device_list chosen = filter_by_one(L, all, lua_gettop(L));
    lua_pop(L, 1);
    if (first.count == 0) first = chosen;
  }
  return first;
}

static const char *describe_selector(lua_State *L, int selector) {
  if (!lua_istable(L, selector)) return clw_describe(L, selector);
  lua_pushliteral(L, "any of");
  for (lua_Integer i = 1; lua_rawgeti(L, selector, i) != LUA_TNIL; i++) {
    clw_format(L, "%s '%.40s'", i > 1 ? "," : "", lua_tostring(L, -1));
    lua_remove(L, -2);
    lua_concat(L, 2);
  }
  lua_pop(L, 1);
  return lua_tostring(L, -1);
}

static _Noreturn void raise_none(lua_State *L, device_list all, int selector, const char *source) {
  if (all.platform_count == 0) {
    clw_fail(L, CLW_NO_PLATFORM,
             "install an OpenCL driver: your GPU vendor's, or PoCL for the CPU (apt install pocl-opencl-icd); "
             "`clw doctor` says what is missing",
             "there is no OpenCL platform on this machine");
  }
  if (all.count == 0) {
    clw_fail(L, CLW_NO_DEVICE,
             "install a driver for this hardware (apt install pocl-opencl-icd); PoCL also hides its device when "
             "POCL_CACHE_DIR is not writable; `clw doctor` says more",
             "no OpenCL platform has a device");
  }
  const char *asked = describe_selector(L, selector);
  lua_pushliteral(L, "the devices are:");
  for (size_t i = 0; i < all.count; i++) {
    clw_format(L, "%s %zu '%s' (%s)", i ? "," : "", i + 1, all.items[i]->name, clw_device_type_name(all.items[i]));
    lua_concat(L, 2);
  }
  const char *hint = lua_tostring(L, -1);
  clw_fail(L, CLW_NO_DEVICE, hint, "no device matches %s%s", asked, source);
}

static size_t gpu_memory(const clw_device *device) {
  return strcmp(clw_device_type_name(device), "gpu") == 0 ? device->limits[CLW_GLOBAL_MEM_SIZE] : 0;
}

clw_device *clw_select_device(lua_State *L, int index) {
  if (clw_to_object(L, index, &clw_device_class)) return clw_check(L, index, &clw_device_class, "the device");
  int top = lua_gettop(L);
  const char *variable = lua_isnoneornil(L, index) ? clw_environment("CLW_DEVICE") : NULL;
  device_list all = all_devices(L);
  if (variable) push_text_selector(L, variable, strlen(variable));
  index = lua_absindex(L, variable ? -1 : index);
  device_list chosen = filter(L, all, index);
  if (chosen.count == 0) raise_none(L, all, index, variable ? ", from CLW_DEVICE" : "");
  clw_device *best = chosen.items[0];
  for (size_t i = 1; i < chosen.count; i++) {
    if (gpu_memory(chosen.items[i]) > gpu_memory(best)) best = chosen.items[i];
  }
  lua_settop(L, top);
  return best;
}

static int push_list(lua_State *L, device_list list) {
  lua_newtable(L);
  for (size_t i = 0; i < list.count; i++) {
    clw_push_device(L, list.items[i]);
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  clw_set_printer(L, "devices");
  return 1;
}

static int lua_devices(lua_State *L) { return push_list(L, filter(L, all_devices(L), 1)); }

static int lua_device(lua_State *L) {
  lua_settop(L, 1);
  clw_push_device(L, clw_select_device(L, 1));
  return 1;
}

static int platform_devices(lua_State *L) {
  const clw_platform *platform = clw_check(L, 1, &clw_platform_class, NULL);
  device_list list = {0};
  add_devices(L, &list, platform->id);
  return push_list(L, filter(L, list, 2));
}

void clw_open_selection(lua_State *L) {
  static const luaL_Reg functions[] = {{"devices", lua_devices}, {"device", lua_device}, {NULL, NULL}};
  static const luaL_Reg platform_methods[] = {{"devices", platform_devices}, {NULL, NULL}};
  clw_add_public(L, functions);
  clw_add_methods(L, &clw_platform_class, platform_methods);
}
