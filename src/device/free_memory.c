#include "device/free_memory.h"

#include <stdlib.h>
#include <string.h>

#include "base/module.h"
#include "base/table.h"
#include "device/host_memory.h"

enum { GLOBAL_FREE_MEMORY_AMD = 0x4039 };

static void ask_amd(lua_State *L, clw_device *device, clw_device_memory *memory) {
  size_t kibibytes[8] = {0}; // All that is free, and then the largest free blocks.
  if (!strstr(clw_device_string(L, device, CL_DEVICE_EXTENSIONS), "cl_amd_device_attribute_query")) return;
  if (clGetDeviceInfo(device->id, GLOBAL_FREE_MEMORY_AMD, sizeof kibibytes, kibibytes, NULL) != CL_SUCCESS) return;
  memory->source = "AMD";
  memory->free = kibibytes[0] * CLW_KIB;
}

static void ask_host(lua_State *L, clw_device_memory *memory) {
  clw_host_room room = clw_ask_host_room(clw_state_of(L));
  if (room.bytes == CLW_UNKNOWN_SIZE) return;
  memory->source = room.container_limit == CLW_UNKNOWN_SIZE ? "host" : "container";
  memory->free = room.bytes;
  memory->container_limit = room.container_limit;
}

static int larger_first(const void *a, const void *b) {
  const clw_process *x = a, *y = b;
  return (x->size < y->size) - (x->size > y->size);
}

clw_device_memory clw_ask_device_memory(lua_State *L, clw_device *device, bool with_processes) {
  clw_device_memory memory = {.free = CLW_UNKNOWN_SIZE, .container_limit = CLW_UNKNOWN_SIZE};
  if (clw_has_quirk(device, CLW_QUIRK_NVML)) {
    clw_ask_nvml(L, device, with_processes, &memory);
  } else if (clw_uses_host_memory(device)) {
    ask_host(L, &memory);
  } else {
    ask_amd(L, device, &memory);
  }
  if (memory.source) memory.free = clw_min(memory.free, device->limits[CLW_GLOBAL_MEM_SIZE]);
  if (memory.processes) qsort(memory.processes, memory.process_count, sizeof(clw_process), larger_first);
  return memory;
}

static void set_processes(lua_State *L, const clw_device_memory *memory) {
  lua_newtable(L);
  for (const clw_process *process = memory->processes; process < memory->processes + memory->process_count; process++) {
    lua_createtable(L, 0, 3);
    clw_set_count(L, "pid", process->pid);
    clw_set_text(L, "name", process->name);
    clw_set_count(L, "size", process->size);
    clw_append(L, -2);
  }
  clw_set_printer(L, "list");
  lua_setfield(L, -2, "processes");
}

static int device_memory(lua_State *L) {
  clw_device *device = clw_check(L, 1, &clw_device_class, NULL);
  clw_device_memory memory = clw_ask_device_memory(L, device, true);
  lua_createtable(L, 0, 4);
  clw_set_count(L, "total", device->limits[CLW_GLOBAL_MEM_SIZE]);
  clw_set_text(L, "source", memory.source);
  if (memory.source) clw_set_count(L, "free", memory.free);
  if (memory.processes) set_processes(L, &memory);
  clw_set_printer(L, "device_memory");
  return 1;
}

void clw_open_free_memory(lua_State *L) {
  static const luaL_Reg methods[] = {{"memory", device_memory}, {NULL, NULL}};
  clw_define_printer(L, "device_memory");
  clw_add_methods(L, &clw_device_class, methods);
}
