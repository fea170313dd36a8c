// The memory that a driver's compiler needs. It takes it unasked, and a container then kills the process.
#ifndef CLW_COMPILER_ROOM_H
#define CLW_COMPILER_ROOM_H

#include "device/device.h"

// Call before a build. Raises clw-out-of-host-memory if the container has too little, even after reclaiming. Returns
// what `clw_note_build` takes.
uint64_t clw_check_compiler_room(lua_State *L, const clw_device *device);

void clw_note_build(clw_state *state, const clw_device *device, uint64_t touched_before);

#endif
