// The driver's side of user events, which only C code and the info queries ever see.
#ifndef CLW_USER_EVENT_H
#define CLW_USER_EVENT_H

#include "runtime/context.h"

// Fails an unset user event that nobody is left to set: what waits for it would wait for ever.
void clw_abandon_user_event(clw_command *command);

// For the destroy function. A driver that hangs on an event that is never set does not get it back yet.
void clw_release_user_event(clw_command *command);

// Releases those kept events that have been set, or can be now; if the context is `ending`, all.
void clw_settle_user_events(clw_context *context, bool ending);

#endif
