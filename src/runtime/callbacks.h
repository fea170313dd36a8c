// The functions given to event:on_complete, which run on the Lua thread and only where the script waits or polls.
#ifndef CLW_CALLBACKS_H
#define CLW_CALLBACKS_H

#include "runtime/command.h"

// event:on_complete(fn)
int clw_add_callback(lua_State *L);

// When the command ends, or its context is released.
void clw_make_callbacks_due(clw_command *command);

// Runs those whose events have ended, and returns how many. An error in one leaves the rest for next time.
// Inside a callback none runs, unless the wait is `stuck` behind a user event that another might set.
size_t clw_run_callbacks(lua_State *L, bool stuck);

#endif
