// Commands that clw holds back from the driver.
#ifndef CLW_HELD_H
#define CLW_HELD_H

#include "runtime/command.h"

// Whether a held command of its queue stands before a new one.
bool clw_is_behind_held(const clw_command *command);

// Holds a new command until the scheduler's `dependencies` and its queue allow it. `arguments` are copied.
cl_int clw_hold_back(clw_command *command, clw_submit submit, const void *arguments, size_t size);
void clw_leave_hold(clw_command *command);

// Call when a command has reached the driver, or ended.
void clw_wake_dependants(clw_command *command);

// Lets go of, or fails, every woken command that nothing stands before any more.
void clw_move_held(clw_scheduler *scheduler);

void clw_fail_held(clw_scheduler *scheduler);

#endif
