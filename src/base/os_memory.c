#include "base/os_memory.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "base/os_file.h"

enum { KIB = 1024, USUAL_MOST_MAPS = 65530, NO_OVERCOMMIT = 2 };

// The number after `key` at the start of a line. "max", which is cgroup v2's word for no limit, is unknown too.
static uint64_t read_number(const char *folder, const char *name, const char *key, uint64_t unit) {
  char path[CLW_PATH_SIZE + 64], line[256];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  FILE *file = fopen(path, "re");
  if (!file) return CLW_UNKNOWN_SIZE;
  uint64_t number = CLW_UNKNOWN_SIZE;
  while (number == CLW_UNKNOWN_SIZE && fgets(line, sizeof line, file)) {
    if (strncmp(line, key, strlen(key)) != 0) continue;
    char *start = line + strlen(key), *end = NULL;
    uint64_t value = strtoull(start, &end, 10);
    if (end > start) number = value * unit;
  }
  fclose(file);
  return number;
}

static uint64_t or_zero(uint64_t size) { return size == CLW_UNKNOWN_SIZE ? 0 : size; }

typedef struct hierarchy {
  const char *controller; // As /proc/self/cgroup names it.
  const char *mount, *limit, *usage, *active_cache, *inactive_cache;
} hierarchy;

static const hierarchy hierarchies[] = {
    {"::", "/sys/fs/cgroup", "memory.max", "memory.current", "active_file ", "inactive_file "},
    {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_active_file ",
     "total_inactive_file "},
};

static void read_cgroup(clw_os_memory *memory, const hierarchy *kind, const char *folder) {
  uint64_t limit = read_number(folder, kind->limit, "", 1);
  if (limit >= INT64_MAX / 2) return; // Version 1's way to say none.
  // Cached files count as used, but give way before anything is killed.
  uint64_t cache = or_zero(read_number(folder, "memory.stat", kind->active_cache, 1)) +
                   or_zero(read_number(folder, "memory.stat", kind->inactive_cache, 1));
  uint64_t room = clw_less(limit, clw_less(or_zero(read_number(folder, kind->usage, "", 1)), cache));
  if (room >= memory->container_room) return;
  memory->container_room = room;
  memory->container_limit = limit;
}

// Every ancestor's limit holds too. A container may see only the last of them, which is then the mount itself.
static void read_ancestors(clw_os_memory *memory, const hierarchy *kind, const char *group) {
  char folder[CLW_PATH_SIZE];
  snprintf(folder, sizeof folder, "%s%.*s/", kind->mount, (int)strcspn(group, "\n"), group);
  for (char *slash; (slash = strrchr(folder + strlen(kind->mount), '/'));) {
    *slash = '\0';
    read_cgroup(memory, kind, folder);
  }
}

clw_os_memory clw_os_read_memory(void) {
  clw_os_memory memory = {.available = read_number("/proc", "meminfo", "MemAvailable:", KIB),
                          .free_swap = or_zero(read_number("/proc", "meminfo", "SwapFree:", KIB)),
                          .container_room = CLW_UNKNOWN_SIZE,
                          .container_limit = CLW_UNKNOWN_SIZE};
  memory.touched = or_zero(read_number("/proc/self", "status", "RssAnon:", KIB)) +
                   or_zero(read_number("/proc/self", "status", "VmSwap:", KIB));
  memory.untouched = clw_less(or_zero(read_number("/proc/self", "status", "VmData:", KIB)), memory.touched);
  FILE *groups = fopen("/proc/self/cgroup", "re");
  for (char line[CLW_PATH_SIZE / 2]; groups && fgets(line, sizeof line, groups);) {
    const char *rest = line + strspn(line, "0123456789");
    for (const hierarchy *kind = hierarchies; kind < hierarchies + 2; kind++) {
      size_t length = strlen(kind->controller);
      if (strncmp(rest, kind->controller, length) == 0) read_ancestors(&memory, kind, rest + length);
    }
  }
  if (groups) fclose(groups);
  return memory;
}

static uint64_t own_limit(int resource) {
  struct rlimit limit;
  return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY ? limit.rlim_cur : CLW_UNKNOWN_SIZE;
}

uint64_t clw_os_address_limit(void) { return own_limit(RLIMIT_AS); }

uint64_t clw_os_writable_limit(void) {
  bool strict = read_number("/proc/sys/vm", "overcommit_memory", "", 1) == NO_OVERCOMMIT;
  uint64_t own = own_limit(RLIMIT_DATA), shared = strict ? read_number("/proc", "meminfo", "CommitLimit:", KIB) : own;
  return own < shared ? own : shared;
}

uint64_t clw_os_most_maps(void) {
  uint64_t count = read_number("/proc/sys/vm", "max_map_count", "", 1);
  return count < USUAL_MOST_MAPS ? count : USUAL_MOST_MAPS;
}

uint64_t clw_os_thread_count(void) { return or_zero(read_number("/proc/self", "status", "Threads:", 1)); }

void clw_os_process_name(unsigned pid, char *name, int size) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%u/comm", pid);
  FILE *file = fopen(path, "re");
  if (!file) return;
  if (fgets(name, size, file)) name[strcspn(name, "\n")] = '\0';
  fclose(file);
}
