// Ctrl-C in `clw repl`. Any other host keeps the signal to itself, and wait.c hears of it through Lua's hook.
#ifndef CLW_INTERRUPT_H
#define CLW_INTERRUPT_H

#include "base/state.h"

// Whether this state has taken SIGINT over. The other two are only for one that has.
bool clw_catches_interrupts(const clw_state *state);

// Whether the running call should raise for a Ctrl-C. The press then counts as heard.
bool clw_take_interrupt(lua_State *L);

// Keeps the signal from this thread, and from the threads and processes that it starts meanwhile. Letting go also puts
// the handler back: a driver's compiler installs its own, under which a second press ends the process.
void clw_hold_interrupts(bool held);

#endif
