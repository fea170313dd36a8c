// What a waiting Lua thread shares with other threads: a bell that the drivers' callbacks ring.
#ifndef CLW_SIGNAL_H
#define CLW_SIGNAL_H

#include "runtime/command.h"

// A callback may come before the status shows, or never, so sleeps are bounded, and short at first.
#define CLW_SHORTEST_SLEEP 0.001
#define CLW_LONGEST_SLEEP 0.05
// Without callbacks, a sleep is this share of the time so far.
#define CLW_POLLED_SLEEP_SHARE 0.01

// If these fail, the bounded sleeps of a wait still end it.
void clw_ring_at_end(clw_command *command); // Harmless twice.
// Has a thread block in clWaitForEvents, unless it still does.
void clw_lend_thread(const clw_command *command);

// Whether the driver would answer no question about the command's event until it has ended.
bool clw_query_would_block(const clw_command *command);
void clw_drop_notice(struct clw_notice *notice);

// Sleeps unless the bell has rung since the last call. True if it has rung.
bool clw_sleep(clw_scheduler *scheduler, double seconds);

// The same for another thread, which has its own count of the rings that it has heard.
struct clw_signal *clw_signal_of(clw_scheduler *scheduler); // NULL on failure.
bool clw_listen(struct clw_signal *signal, uint64_t *rings_heard, double seconds);
void clw_ring(struct clw_signal *signal);

// Gives the lent thread a moment to release its event, once nothing runs or the driver is about to be torn down.
void clw_recall_thread(clw_scheduler *scheduler);

void clw_signal_close(clw_scheduler *scheduler);

#endif
