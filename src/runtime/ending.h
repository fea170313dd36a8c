// The end of a Lua state, or of the process under it.
#ifndef CLW_ENDING_H
#define CLW_ENDING_H

#include "base/state.h"

// os.exit runs no finalizer, and a driver that is torn down under its own work crashes.
void clw_drain_at_exit(clw_state *state);

// Debug mode: call after pushing the object of an allocation, so that it is listed at the end if it is still there.
void clw_list_leaks_at_close(lua_State *L);

// Waits a bounded time for what is running, and frees everything that the device cannot still touch.
void clw_end_runtime(clw_state *state);

#endif
