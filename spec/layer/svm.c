// The specification's rules for shared virtual memory, which CPU drivers do not enforce.
//
// On a CPU the host can always reach coarse-grain memory, which hides a missing map. So while such memory is neither
// mapped nor in use, its contents are parked elsewhere and poison takes their place, as if they lived on a card.
#include "layer.h"

#include <assert.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { POISON = 0xA5, MAX_PARKED_SIZE = 1 << 20 };

typedef struct Map {
  uintptr_t start, end;
  bool writes;
  struct Map *next;
} Map;

typedef struct Use {
  cl_event event;
  bool touches_contents;
  struct Use *next;
} Use;

typedef struct Allocation {
  unsigned char *memory, *parked;
  size_t size;
  bool is_coarse, can_park;
  Map *maps;
  Use *uses;
  const Command *claimed_by; // a command on its way to the driver
  struct Allocation *next;
} Allocation;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Allocation *allocations;

static Allocation **link_to(const void *pointer) {
  Allocation **link = &allocations;
  while (*link && (uintptr_t)pointer - (uintptr_t)(*link)->memory >= (*link)->size) link = &(*link)->next;
  return link;
}

static bool has_ended(cl_event event) {
  cl_int status = CL_COMPLETE;
  driver.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
  return status <= CL_COMPLETE;
}

static void drop_uses(Allocation *allocation, bool unfinished_too) {
  for (Use **link = &allocation->uses; *link;) {
    Use *use = *link;
    if (unfinished_too || has_ended(use->event)) {
      *link = use->next;
      driver.clReleaseEvent(use->event);
      free(use);
    } else {
      link = &use->next;
    }
  }
}

static void park_if_idle(Allocation *allocation) {
  drop_uses(allocation, false);
  if (!allocation->can_park || allocation->parked || allocation->maps || allocation->claimed_by) return;
  for (const Use *use = allocation->uses; use; use = use->next) {
    if (use->touches_contents) return;
  }
  allocation->parked = memcpy(allocate_zeroed(allocation->size), allocation->memory, allocation->size);
  memset(allocation->memory, POISON, allocation->size);
}

static void unpark(Allocation *allocation) {
  if (!allocation->parked) return;
  size_t intact = 0;
  while (intact < allocation->size && allocation->memory[intact] == POISON) intact++;
  if (intact < allocation->size) violation("coarse-grain SVM was written with neither a map nor a declared pointer");
  memcpy(allocation->memory, allocation->parked, allocation->size);
  free(allocation->parked);
  allocation->parked = NULL;
}

static Allocation *claim(const Command *command, const void *pointer, size_t size) {
  Allocation *allocation = *link_to(pointer);
  if (!allocation) return NULL;
  if (size > allocation->size - ((uintptr_t)pointer - (uintptr_t)allocation->memory)) {
    violation("%s reaches past the end of an SVM allocation", call_names[command->slot]);
  }
  unpark(allocation);
  allocation->claimed_by = command;
  return allocation;
}

static bool overlaps_map(const Allocation *allocation, const void *pointer, size_t size, bool read_maps_too) {
  for (const Map *map = allocation->maps; map; map = map->next) {
    bool overlaps = (uintptr_t)pointer < map->end && map->start < (uintptr_t)pointer + size;
    if (overlaps && (read_maps_too || map->writes)) return true;
  }
  return false;
}

bool svm_use(const Command *command, const void *pointer, size_t size, Access access) {
  pthread_mutex_lock(&lock);
  const Allocation *allocation = claim(command, pointer, size);
  if (allocation && allocation->is_coarse) {
    const char *call = call_names[command->slot];
    bool is_mapped = overlaps_map(allocation, pointer, size, access != DEVICE_READS);
    if (access == HOST_ACCESSES && !is_mapped) violation("%s takes unmapped coarse-grain SVM for host memory", call);
    if (access != HOST_ACCESSES && is_mapped) violation("%s uses coarse-grain SVM that is mapped", call);
  }
  pthread_mutex_unlock(&lock);
  return allocation != NULL;
}

void svm_command_end(const Command *command) {
  pthread_mutex_lock(&lock);
  for (Allocation *allocation = allocations; allocation; allocation = allocation->next) {
    if (allocation->claimed_by != command) continue;
    allocation->claimed_by = NULL;
    if (command->status) continue;
    Use *use = allocate_zeroed(sizeof *use);
    bool is_mapping = command->slot == SLOT(clEnqueueSVMMap) || command->slot == SLOT(clEnqueueSVMUnmap);
    *use = (Use){command->event, !is_mapping, allocation->uses};
    driver.clRetainEvent(use->event);
    allocation->uses = use;
    park_if_idle(allocation);
  }
  pthread_mutex_unlock(&lock);
}

void svm_settle(void) {
  pthread_mutex_lock(&lock);
  for (Allocation *allocation = allocations; allocation; allocation = allocation->next) {
    if (allocation->uses) park_if_idle(allocation);
  }
  pthread_mutex_unlock(&lock);
}

static bool is_on_cpu(cl_context context) {
  cl_device_id devices[64];
  cl_device_type type = 0;
  if (driver.clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof devices, devices, NULL)) return false;
  driver.clGetDeviceInfo(devices[0], CL_DEVICE_TYPE, sizeof type, &type, NULL);
  return type & CL_DEVICE_TYPE_CPU;
}

HOOK(void *, clSVMAlloc, cl_context context, cl_svm_mem_flags flags, size_t size, cl_uint alignment) {
  if (call_begin(SLOT(clSVMAlloc), context) || !objects_have_room(size)) return NULL;
  void *memory = driver.clSVMAlloc(context, flags, size, alignment);
  if (!memory) return NULL;
  object_add((Object){.handle = memory, .kind = SVM, .context = context, .bytes = size});
  Allocation *allocation = allocate_zeroed(sizeof *allocation);
  bool is_coarse = !(flags & CL_MEM_SVM_FINE_GRAIN_BUFFER);
  bool can_park = is_coarse && size <= MAX_PARKED_SIZE && is_on_cpu(context);
  pthread_mutex_lock(&lock);
  *allocation =
      (Allocation){.memory = memory, .size = size, .is_coarse = is_coarse, .can_park = can_park, .next = allocations};
  allocations = allocation;
  park_if_idle(allocation);
  pthread_mutex_unlock(&lock);
  return memory;
}

// Removes the map that starts at `pointer`, or any map if it is NULL.
static bool remove_map(Allocation *allocation, const void *pointer) {
  Map **link = &allocation->maps;
  while (*link && pointer && (*link)->start != (uintptr_t)pointer) link = &(*link)->next;
  Map *map = *link;
  if (!map) return false;
  *link = map->next;
  free(map);
  return true;
}

HOOK(void, clSVMFree, cl_context context, void *memory) {
  call_begin(SLOT(clSVMFree), context);
  if (!memory || !object_check(SLOT(clSVMFree), memory, SVM)) return;
  if (object_find(memory).context != context) violation("clSVMFree was given another context than clSVMAlloc");
  object_check(SLOT(clSVMFree), context, CONTEXT);
  object_release(memory);

  pthread_mutex_lock(&lock);
  Allocation **link = link_to(memory), *allocation = *link;
  assert(allocation);
  *link = allocation->next;
  pthread_mutex_unlock(&lock);

  unpark(allocation);
  drop_uses(allocation, false);
  if (allocation->uses) violation("clSVMFree was called while a command still uses the memory");
  else driver.clSVMFree(context, memory);
  drop_uses(allocation, true);
  while (remove_map(allocation, NULL)) continue;
  free(allocation);
}

HOOK(cl_int, clEnqueueSVMMap, cl_command_queue queue, cl_bool blocking, cl_map_flags flags, void *pointer, size_t size,
     COMMAND_PARAMETERS) {
  Command command = COMMAND(clEnqueueSVMMap, .blocking = blocking, .must_run = true);
  if (!command_begin(&command)) return command_end(&command);
  bool writes = flags != CL_MAP_READ;
  pthread_mutex_lock(&lock);
  Allocation *allocation = claim(&command, pointer, size);
  if (!allocation) {
    violation("clEnqueueSVMMap was given a pointer that is not to live SVM");
  } else {
    if (overlaps_map(allocation, pointer, size, writes)) violation("clEnqueueSVMMap overlaps a map, and one writes");
    Map *map = allocate_zeroed(sizeof *map);
    *map = (Map){(uintptr_t)pointer, (uintptr_t)pointer + size, writes, allocation->maps};
    allocation->maps = map;
  }
  pthread_mutex_unlock(&lock);
  command.status = driver.clEnqueueSVMMap(queue, blocking, flags, pointer, size, wait_count, wait_list, &command.event);
  return command_end(&command);
}

HOOK(cl_int, clEnqueueSVMUnmap, cl_command_queue queue, void *pointer, COMMAND_PARAMETERS) {
  Command command = COMMAND(clEnqueueSVMUnmap, .must_run = true);
  if (!command_begin(&command)) return command_end(&command);
  pthread_mutex_lock(&lock);
  Allocation *allocation = claim(&command, pointer, 1);
  bool was_mapped = allocation && remove_map(allocation, pointer);
  pthread_mutex_unlock(&lock);
  if (was_mapped) {
    command.status = driver.clEnqueueSVMUnmap(queue, pointer, wait_count, wait_list, &command.event);
  } else {
    violation("clEnqueueSVMUnmap has no matching map");
    command.status = CL_INVALID_VALUE; // It crashes PoCL 7.
  }
  return command_end(&command);
}

HOOK(cl_int, clEnqueueSVMMemcpy, cl_command_queue queue, cl_bool blocking, void *to, const void *from, size_t size,
     COMMAND_PARAMETERS) {
  Command command = COMMAND(clEnqueueSVMMemcpy, .blocking = blocking);
  if (!command_begin(&command)) return command_end(&command);
  svm_use(&command, to, size, DEVICE_WRITES);
  svm_use(&command, from, size, DEVICE_READS);
  command.status = driver.clEnqueueSVMMemcpy(queue, blocking, to, from, size, wait_count, wait_list, &command.event);
  return command_end(&command);
}

HOOK(cl_int, clEnqueueSVMMemFill, cl_command_queue queue, void *pointer, const void *pattern, size_t pattern_size,
     size_t size, COMMAND_PARAMETERS) {
  Command command = COMMAND(clEnqueueSVMMemFill, .blocking = false);
  if (!command_begin(&command)) return command_end(&command);
  if (!svm_use(&command, pointer, size, DEVICE_WRITES)) violation("clEnqueueSVMMemFill was not given live SVM");
  command.status =
      driver.clEnqueueSVMMemFill(queue, pointer, pattern, pattern_size, size, wait_count, wait_list, &command.event);
  return command_end(&command);
}
