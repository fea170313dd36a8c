// How much of a device's memory is free, which OpenCL itself cannot tell.
#ifndef CLW_FREE_MEMORY_H
#define CLW_FREE_MEMORY_H

#include "base/os_memory.h"
#include "device/device.h"

typedef struct clw_process {
  unsigned pid;
  uint64_t size;
  char name[64];
} clw_process;

typedef struct clw_device_memory {
  const char *source; // Who told; NULL if nobody did.
  uint64_t free;      // Or CLW_UNKNOWN_SIZE.
  uint64_t container_limit;
  clw_process *processes; // Scratch memory, largest first; NULL if they are not known, or were not asked for.
  size_t process_count;
} clw_device_memory;

// It takes some tens of microseconds, and the first call can take a tenth of a second.
clw_device_memory clw_ask_device_memory(lua_State *L, clw_device *device, bool with_processes);

static inline bool clw_uses_host_memory(const clw_device *device) {
  return clw_is_cpu(device) && !clw_has_quirk(device, CLW_QUIRK_REMOTE);
}

// nvml.c: fills in what NVIDIA's management library tells, if that is installed and knows the device.
void clw_ask_nvml(lua_State *L, clw_device *device, bool with_processes, clw_device_memory *memory);

#endif
