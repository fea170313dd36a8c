#ifndef CLW_LAUNCH_H
#define CLW_LAUNCH_H

#include "launch/arguments.h"

// Every check of the launch on the stack (kernel, range, ...), and no command. What it fills in lasts for the call.
clw_range clw_check_launch(lua_State *L, clw_arguments *arguments, clw_order *order);

#endif
