// Runs Lua's collector by the weight behind the handles, which Lua cannot see.
#ifndef CLW_COLLECTOR_H
#define CLW_COLLECTOR_H

#include "base/state.h"

// How much dead weight is never worth a collection or a wait.
#define CLW_SLACK (128 * CLW_MIB)

// Call before adding `weight`. Respects collectgarbage("stop").
void clw_collect_if_due(lua_State *L, size_t weight);

// A full collection, even if the collector is stopped. False inside a finalizer, where Lua allows none.
bool clw_collect(lua_State *L);

// In generational mode, which the stand-alone interpreter has, a collection of what is new. Otherwise one small step.
void clw_collect_young(lua_State *L);

bool clw_collector_running(lua_State *L);

#endif
