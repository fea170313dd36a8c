#include "program/compiler_room.h"

#include "base/error.h"
#include "device/host_memory.h"
#include "runtime/ledger.h"

// For an ordinary kernel. Nothing tells what a very large one will take.
#define BUILD_SIZE (32 * CLW_MIB)

// The library stays once it is loaded, but a build that the driver finds in its cache does not load it.
static uint64_t unloaded_library_size(const clw_state *state, const clw_device *device) {
  if (state->has_kernel_library) return 0;
  if (clw_has_quirk(device, CLW_QUIRK_HUGE_KERNEL_LIBRARY)) return 320 * CLW_MIB;
  return clw_has_quirk(device, CLW_QUIRK_LARGE_KERNEL_LIBRARY) ? 112 * CLW_MIB : 0;
}

uint64_t clw_check_compiler_room(lua_State *L, const clw_device *device) {
  clw_state *state = clw_state_of(L);
  for (int step = 0;; step++) {
    clw_os_memory memory = clw_os_read_memory();
    uint64_t room = clw_container_room(state, &memory), needed = BUILD_SIZE + unloaded_library_size(state, device);
    if (needed <= room) return memory.touched;
    if (clw_reclaim(L, step)) continue;
    clw_error error = {.code = CLW_HOST_OOM,
                       .device = device->name,
                       .requested = needed,
                       .available = room,
                       .hint = "raise the container's limit, or release what is no longer needed"};
    clw_raise(L, &error,
              "cannot compile: the compiler may need %s, and only %s is free within the container's limit of %s",
              CLW_SIZE(needed), CLW_SIZE(room), CLW_SIZE(memory.container_limit));
  }
}

void clw_note_build(clw_state *state, const clw_device *device, uint64_t touched_before) {
  uint64_t size = unloaded_library_size(state, device);
  if (size) state->has_kernel_library = clw_os_read_memory().touched > touched_before + size / 2;
}
