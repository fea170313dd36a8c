// Large host copies, and work like them, on several threads: one thread moves a fraction of what a GPU's bus can.
// Threads start at the first large job, and touch its memory only inside the call.
#ifndef CLW_COPY_THREADS_H
#define CLW_COPY_THREADS_H

#include "base/state.h"

// Work on a run of bytes, whose pieces can be done in any order and at once.
typedef struct clw_bulk_job {
  void (*run)(void *data, size_t offset, size_t size); // Calls no Lua.
  void *data;
  size_t size;
  size_t piece;    // A power of two.
  uint64_t origin; // Pieces end where this plus their offset is a multiple of `piece`.
  bool repeats;    // Another job is likely to follow at once.
} clw_bulk_job;

enum { CLW_BULK_FROM = 4 << 20 }; // A smaller job is one piece, on the calling thread.

void clw_run_in_bulk(clw_state *state, clw_bulk_job job);

// The piece for a job that changes page tables, where threads within one table would wait for each other.
size_t clw_paging_piece(size_t size);

typedef enum clw_copy_kind { CLW_COPY_PLAIN, CLW_COPY_TO_PINNED, CLW_COPY_FROM_PINNED } clw_copy_kind;

// Takes the page faults of a range in one go, as os_file.h's functions do.
typedef bool (*clw_prefault)(void *data, size_t size);

// Like memmove. `prefault`, unless NULL, is called for each piece of a large destination.
void clw_copy_bytes(clw_state *state, void *to, const void *from, size_t size, clw_copy_kind kind,
                    clw_prefault prefault);

void clw_copy_threads_stop(clw_state *state);

#endif
