// What a waiting Lua thread shares with other threads: a bell that the drivers' callbacks ring.
#ifndef CLW_SIGNAL_H
#define CLW_SIGNAL_H

#include "runtime/command.h"

// If these fail, the bounded sleeps of a wait still end it.
void clw_ring_at_end(clw_command *command); // Harmless twice.
// Has a thread block in clWaitForEvents, unless it still does.
void clw_lend_thread(const clw_command *command);

// Whether the driver would answer no question about the command's event until it has ended.
bool clw_query_would_block(const clw_command *command);
void clw_drop_notice(struct clw_notice *notice);

// Sleeps unless the bell has rung since the last call. True if it has rung.
bool clw_sleep(clw_scheduler *scheduler, double seconds);

// Gives the lent thread a moment to release its event, once nothing runs or the driver is about to be torn down.
void clw_recall_thread(clw_scheduler *scheduler);

void clw_signal_close(clw_scheduler *scheduler);

#endif
