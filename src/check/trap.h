// The process's handler for the signals of a crash. It stops the thread, and has another one decide what to do.
#ifndef CLW_TRAP_H
#define CLW_TRAP_H

#include <stdbool.h>
#include <stdint.h>

typedef struct clw_trap {
  int signal;
  unsigned thread;
  uintptr_t address; // Of an access that a page's protection refused; otherwise 0.
  uintptr_t stack_pointer;
  bool wrote;
} clw_trap;

// Runs on a thread of its own, outside any handler. True lets the stopped thread try again; false passes the signal on.
typedef bool (*clw_trap_judge)(const clw_trap *trap);

// The handler exists from the first hold to the last release. False if it cannot, as on an unknown processor.
bool clw_hold_traps(clw_trap_judge judge);
void clw_release_traps(void);

// Puts the handler first again if another has taken its place. That one then gets what is passed on.
void clw_renew_traps(void);

const char *clw_trap_name(const clw_trap *trap); // "SEGV"

#endif
