// Large host copies, and work like them, on several threads: one thread moves a fraction of what a GPU's bus can.
// Threads start at the first large job.
#ifndef CLW_COPY_THREADS_H
#define CLW_COPY_THREADS_H

#include "base/state.h"

// Does `size` bytes from `offset`. Calls no Lua.
typedef void (*clw_piece_work)(void *data, size_t offset, size_t size);

// Work on the bytes from `first` to `stop`, whose pieces can be done in any order and at once.
typedef struct clw_bulk_job {
  clw_piece_work run;
  void *data;
  size_t first, stop;
  size_t piece;    // A power of two.
  uint64_t origin; // Pieces end where this plus their offset is a multiple of `piece`.
  bool repeats;    // Another job is likely to follow at once.
} clw_bulk_job;

enum { CLW_BULK_FROM = 4 << 20 }; // A smaller job is one piece, on the calling thread.

void clw_run_in_bulk(clw_state *state, clw_bulk_job job);

// A chore is a job that a few threads do while the caller goes on: paging, which the system does largely under one
// lock. Starting one finishes the last of its kind, with all threads. It must be finished before its data goes.
typedef enum clw_chore { CLW_CHORE_PREFAULT, CLW_CHORE_EVICT, CLW_CHORE_KINDS } clw_chore;

void clw_start_chore(clw_state *state, clw_chore kind, clw_bulk_job job);
void clw_finish_chore(clw_state *state, clw_chore kind);

// The piece for a job that changes page tables, where threads within one table would wait for each other.
size_t clw_paging_piece(size_t size);

typedef enum clw_copy_kind { CLW_COPY_PLAIN, CLW_COPY_TO_PINNED, CLW_COPY_FROM_PINNED } clw_copy_kind;

// Like memmove. `prefault`, unless NULL, is called with `to` for each piece of a large copy.
void clw_copy_bytes(clw_state *state, void *to, const void *from, size_t size, clw_copy_kind kind,
                    clw_piece_work prefault);

// The other threads copy while the caller goes on. It must be finished before either memory goes or changes.
void clw_start_copy_to_pinned(clw_state *state, void *to, const void *from, size_t size);
void clw_finish_copy(clw_state *state);

void clw_copy_threads_stop(clw_state *state);

#endif
