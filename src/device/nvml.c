// NVIDIA's management library, which comes with the driver. It is loaded on first use, and stays.
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "device/free_memory.h"

enum { DEVICE_UUID = 0x106A, DEVICE_PCI_BUS_INFO = 0x410F };
enum { NVML_SUCCESS, MOST_PROCESSES = 1024 };

typedef struct nvml_memory {
  unsigned long long total, free, used;
} nvml_memory;

typedef struct nvml_process {
  unsigned pid;
  unsigned long long size; // All ones if it is not known.
  unsigned gpu_instance, compute_instance;
} nvml_process;

typedef int (*nvml_list)(void *card, unsigned *count, nvml_process *processes);

static struct {
  bool ready;
  int (*start)(void);
  int (*find_by_uuid)(const char *uuid, void **card);
  int (*find_by_bus)(const char *address, void **card);
  int (*read_memory)(void *card, nvml_memory *memory);
  nvml_list lists[2]; // Of compute and of graphics processes. Optional.
} nvml;

// ISO C has no conversion from dlsym's pointer to a function's.
static bool find(void *library, const char *name, void *function) {
  void *address = dlsym(library, name);
  memcpy(function, &address, sizeof address);
  return address != NULL;
}

static void load(void) {
  void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library) return;
  find(library, "nvmlDeviceGetComputeRunningProcesses_v3", &nvml.lists[0]);
  find(library, "nvmlDeviceGetGraphicsRunningProcesses_v3", &nvml.lists[1]);
  nvml.ready = find(library, "nvmlInit_v2", &nvml.start) &&
               find(library, "nvmlDeviceGetHandleByUUID", &nvml.find_by_uuid) &&
               find(library, "nvmlDeviceGetHandleByPciBusId_v2", &nvml.find_by_bus) &&
               find(library, "nvmlDeviceGetMemoryInfo", &nvml.read_memory) && nvml.start() == NVML_SUCCESS;
}

// The two number their cards differently.
static void *find_card(const clw_device *device) {
  void *card = NULL;
  char name[48] = "GPU";
  unsigned char uuid[16];
  if (clGetDeviceInfo(device->id, DEVICE_UUID, sizeof uuid, uuid, NULL) == CL_SUCCESS) {
    for (size_t i = 0; i < sizeof uuid; i++) {
      bool starts_group = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
      snprintf(name + strlen(name), 4, "%s%02x", starts_group ? "-" : "", uuid[i]);
    }
    if (nvml.find_by_uuid(name, &card) == NVML_SUCCESS) return card;
  }
  cl_uint bus[4];
  if (clGetDeviceInfo(device->id, DEVICE_PCI_BUS_INFO, sizeof bus, bus, NULL) != CL_SUCCESS) return NULL;
  snprintf(name, sizeof name, "%08x:%02x:%02x.%x", bus[0], bus[1], bus[2], bus[3]);
  return nvml.find_by_bus(name, &card) == NVML_SUCCESS ? card : NULL;
}

static void add_process(clw_device_memory *memory, const nvml_process *found) {
  for (size_t i = 0; i < memory->process_count; i++) {
    if (memory->processes[i].pid == found->pid) return; // It both computes and draws.
  }
  clw_process *added = &memory->processes[memory->process_count++];
  *added = (clw_process){found->pid, found->size > LUA_MAXINTEGER ? 0 : found->size, "?"};
  clw_os_process_name(found->pid, added->name, sizeof added->name);
}

static void list_processes(lua_State *L, void *card, clw_device_memory *memory) {
  nvml_process *found = clw_scratch(L, MOST_PROCESSES, sizeof *found);
  for (size_t kind = 0; kind < CLW_COUNT(nvml.lists); kind++) {
    unsigned count = MOST_PROCESSES;
    if (!nvml.lists[kind] || nvml.lists[kind](card, &count, found) != NVML_SUCCESS) continue;
    if (!memory->processes)
      memory->processes = clw_scratch(L, CLW_COUNT(nvml.lists) * MOST_PROCESSES, sizeof(clw_process));
    for (unsigned i = 0; i < count; i++) add_process(memory, &found[i]);
  }
}

void clw_ask_nvml(lua_State *L, clw_device *device, bool with_processes, clw_device_memory *memory) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  void *card = nvml.ready ? find_card(device) : NULL;
  nvml_memory answer;
  if (!card || nvml.read_memory(card, &answer) != NVML_SUCCESS) return;
  memory->source = "NVML";
  memory->free = answer.free;
  if (with_processes) list_processes(L, card, memory);
}
