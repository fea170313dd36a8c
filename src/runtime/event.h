// Events: the objects that scripts hold for commands.
#ifndef CLW_EVENT_H
#define CLW_EVENT_H

#include "base/object.h"
#include "runtime/command.h"

extern const clw_class clw_event_class;

void clw_push_event(lua_State *L, clw_command *command);

// Pushes an event over a handle that C code made, and retains it.
void clw_push_outside_event(lua_State *L, struct clw_context *context, cl_event handle);

// The commands, borrowed, of a list of events or of a single one. `index` is absolute.
clw_command **clw_check_events(lua_State *L, int index, const char *what, size_t *count);

#endif
