// The threads on which a CPU driver runs kernels.
#ifndef CLW_WORKERS_H
#define CLW_WORKERS_H

#include "check/trap.h"
#include "runtime/context.h"

// Gets to know them, and gives each a second stack, without which no handler can run once the first has overflowed.
// It does what it can in a moment, and cannot fail.
void clw_meet_workers(lua_State *L, const clw_context *context, clw_device *device);

// False if the thread is known not to be one.
bool clw_may_be_worker(const clw_trap *trap);

// The size of the thread's stack if it has run off its end; otherwise 0.
size_t clw_overflowed_stack(const clw_trap *trap);

#endif
