// The one gate that waits.
#ifndef CLW_WAIT_H
#define CLW_WAIT_H

#include "runtime/command.h"

// True when the wait is over. Otherwise it has called clw_watch on a command whose end may change that.
typedef bool (*clw_condition)(clw_scheduler *scheduler, void *data);

typedef struct clw_wait {
  clw_condition is_over;
  void *data;
  double seconds;
  bool callbacks; // Whether on_complete functions run meanwhile.
} clw_wait;

// False if the time ran out. Raises on Ctrl-C.
bool clw_wait_for(lua_State *L, const clw_wait *wait);

// Raises clw-timeout instead. `what` is what was waited for.
void clw_wait_or_time_out(lua_State *L, const clw_wait *wait, const char *what);

// Without Lua, for the end of the state or the process.
bool clw_wait_quietly(clw_scheduler *scheduler, const clw_wait *wait);

// Waits for a command that the script has no event for, and raises if it failed.
void clw_await(lua_State *L, clw_command *command);

// Has the end of this command wake the wait in progress.
void clw_watch(clw_command *command);

// A condition: everything has ended that can end without a user event being set.
bool clw_has_settled(clw_scheduler *scheduler, void *unused);

// For the drivers that need a thread in clWaitForEvents while the Lua thread is elsewhere.
void clw_lend_thread_if_needed(clw_scheduler *scheduler);

#endif
