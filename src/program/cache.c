#include "program/cache.h"

#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/args.h"
#include "base/os_file.h"

// A build writes about 1 MiB of preprocessed headers beside a few forms of its source, and a launch tens of KiB. The
// rest is for the launches that are enqueued but not yet compiled.
#define LEAST_ROOM (4 * CLW_MIB)
enum { FORMS_OF_SOURCE = 4, LEAST_FILES = 64 };

typedef struct cache {
  char folder[CLW_PATH_SIZE];
  uint64_t room;
  bool out_of_files;
} cache;

static void find_folder(char folder[CLW_PATH_SIZE]) {
  const char *own = clw_environment("POCL_CACHE_DIR"), *caches = clw_environment("XDG_CACHE_HOME");
  const char *home = clw_environment("HOME"), *keeps = clw_environment("POCL_KERNEL_CACHE");
  if (own) {
    snprintf(folder, CLW_PATH_SIZE, "%s", own);
    return;
  }
  const char *fallback = home ? home : "/tmp";
  snprintf(folder, CLW_PATH_SIZE, "%s%s/pocl/%s", caches ? caches : fallback, !caches && home ? "/.cache" : "",
           keeps && *keeps == '0' ? "uncached" : "kcache");
}

// A disk that does not tell its size is taken to have room.
static bool has_room(cache *found, uint64_t needed) {
  struct statvfs disk;
  find_folder(found->folder);
  if (statvfs(found->folder, &disk) != 0 || disk.f_blocks == 0) return true;
  found->room = (uint64_t)(geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_frsize;
  found->out_of_files = disk.f_files != 0 && disk.f_favail < LEAST_FILES;
  return found->room >= needed && !found->out_of_files;
}

bool clw_cache_has_room(const clw_device *device) {
  cache found;
  return !clw_has_quirk(device, CLW_QUIRK_FULL_CACHE_IS_FATAL) || has_room(&found, LEAST_ROOM);
}

void clw_check_cache(lua_State *L, const clw_device *device, size_t source_size) {
  cache found;
  uint64_t needed = LEAST_ROOM + FORMS_OF_SOURCE * (uint64_t)source_size;
  if (!clw_has_quirk(device, CLW_QUIRK_FULL_CACHE_IS_FATAL) || has_room(&found, needed)) return;
  clw_error error = {.code = CLW_IO,
                     .device = device->name,
                     .hint = "free some room on that disk, or start the script with POCL_CACHE_DIR set to a folder on "
                             "another"};
  if (found.out_of_files)
    clw_raise(L, &error, "cannot compile: the disk of the driver's cache '%s' can hold no more files", found.folder);
  error.requested = needed;
  error.available = found.room;
  clw_raise(L, &error, "cannot compile: the disk of the driver's cache '%s' has %s free, and %s is needed",
            found.folder, CLW_SIZE(found.room), CLW_SIZE(needed));
}

void clw_check_cache_for_shape(lua_State *L, clw_kernel *kernel, const clw_device *device, uint64_t shape) {
  uint64_t *shapes = kernel->launched_shapes;
  size_t at = 0;
  while (at < CLW_REMEMBERED_SHAPES - 1 && shapes[at] != shape) at++;
  if (shapes[at] != shape) {
    clw_check_cache(L, device, 0);
    kernel->has_new_shape = true;
  }
  memmove(shapes + 1, shapes, at * sizeof *shapes);
  shapes[0] = shape;
}
