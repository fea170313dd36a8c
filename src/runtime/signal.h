// What a waiting Lua thread shares with other threads: a bell that the drivers' callbacks ring.
#ifndef CLW_SIGNAL_H
#define CLW_SIGNAL_H

#include "runtime/command.h"

// If these fail, the bounded sleeps of a wait still end it.
void clw_ring_at_end(clw_scheduler *scheduler, cl_event event);
// Has a thread block in clWaitForEvents, unless it still does, for a driver that puts such a thread to work.
void clw_lend_thread(clw_scheduler *scheduler, cl_event event);

// Sleeps unless the bell has rung since the last call. True if it has rung.
bool clw_sleep(clw_scheduler *scheduler, double seconds);

// Gives the lent thread a moment to leave the driver, before that is torn down.
void clw_recall_thread(clw_scheduler *scheduler);

void clw_signal_close(clw_scheduler *scheduler);

#endif
