// The descriptor of clw.pollfd. Until a script asks for it, all but the first of these functions do nothing.
#ifndef CLW_POLLFD_H
#define CLW_POLLFD_H

#include "runtime/command.h"

// clw.pollfd()
int clw_get_pollfd(lua_State *L);

// Has the descriptor become readable at this outcome of a command that the driver or C code has.
void clw_pollfd_watch(clw_command *command, clw_interest interest);

// Before a command ends or is freed.
void clw_pollfd_forget(clw_command *command);

// After a change to the due callbacks or to the held commands that can move.
void clw_pollfd_update(clw_scheduler *scheduler);

// After clw.poll has asked the driver.
void clw_pollfd_rearm(clw_scheduler *scheduler);

void clw_pollfd_close(clw_scheduler *scheduler);

#endif
