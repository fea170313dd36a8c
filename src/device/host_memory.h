// The host's real room. Linux grants memory that it does not have, and kills the process that then touches it.
#ifndef CLW_HOST_MEMORY_H
#define CLW_HOST_MEMORY_H

#include "base/os_memory.h"
#include "base/state.h"

// What clw could still allocate and fill. CLW_UNKNOWN_SIZE if nothing tells.
typedef struct clw_host_room {
  uint64_t bytes;
  uint64_t container_limit; // If that is what sets it.
} clw_host_room;

clw_host_room clw_ask_host_room(clw_state *state);

// With the headroom, which the other functions keep for the compiler and the script. Unknown outside a container.
uint64_t clw_container_room(clw_state *state, const clw_os_memory *memory);

// Call before taking new host memory. It asks the system only after half of the last answer has been taken. Outside a
// container `sparse` memory always passes, since much of it may never be touched.
bool clw_take_host_room(clw_state *state, size_t size, bool sparse);

// After that has said no. The hint may be NULL.
_Noreturn void clw_raise_no_host_room(lua_State *L, size_t size, const char *hint);

#endif
