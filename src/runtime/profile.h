// The running profiles of a state, which add up slices as they end. Their memory is bounded.
#ifndef CLW_PROFILE_H
#define CLW_PROFILE_H

#include "runtime/slice.h"

// Never raises or calls Lua.
void clw_profile_add(clw_scheduler *scheduler, const clw_slice *slice);

#endif
