// Large host copies on several threads: one thread moves a fraction of what a GPU's bus can.
#ifndef CLW_COPY_THREADS_H
#define CLW_COPY_THREADS_H

#include "base/state.h"

// Like memmove. Threads start at the first large copy, and run only inside this call.
void clw_copy_bytes(clw_state *state, void *to, const void *from, size_t size);

void clw_copy_threads_stop(clw_state *state);

#endif
