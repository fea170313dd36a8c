// Large host copies on several threads: one thread moves a fraction of what a GPU's bus can.
#ifndef CLW_COPY_THREADS_H
#define CLW_COPY_THREADS_H

#include "base/state.h"

typedef enum clw_copy_kind { CLW_COPY_PLAIN, CLW_COPY_TO_PINNED, CLW_COPY_FROM_PINNED } clw_copy_kind;

// Like memmove. Threads start at the first large copy, and touch the memory only inside this call.
void clw_copy_bytes(clw_state *state, void *to, const void *from, size_t size, clw_copy_kind kind);

void clw_copy_threads_stop(clw_state *state);

#endif
