#include "base/bulk_file.h"

#include <stdatomic.h>
#include <string.h>

#include "base/os_file.h"

// Each call that makes some interrupts every processor.
enum { HUGE_PAGES_AT_ONCE = 8 };

void clw_prefault_reads(void *pages, size_t offset, size_t size) {
  clw_os_prefault_reads((char *)pages + offset, size);
}

void clw_prefault_writes(void *pages, size_t offset, size_t size) {
  clw_os_prefault_writes((char *)pages + offset, size);
}

void clw_evict(void *pages, size_t offset, size_t size) { clw_os_evict((char *)pages + offset, size); }

clw_bulk_job clw_paging_job(clw_piece_work run, void *pages, size_t size) {
  return (clw_bulk_job){run, pages, .stop = size, .piece = clw_paging_piece(size), .origin = (uintptr_t)pages};
}

typedef struct transfer {
  FILE *file;
  uint64_t offset;
  char *to;
  const char *from;
  _Atomic(const char *) failure; // Pieces that have not begun are then skipped.
} transfer;

static void note(transfer *job, const char *failure) {
  if (failure) job->failure = failure;
}

static void read_piece(void *data, size_t offset, size_t size) {
  transfer *job = data;
  if (!job->failure) note(job, clw_os_read_at(job->file, job->offset + offset, job->to + offset, size));
}

const char *clw_read_in_bulk(clw_state *state, FILE *file, uint64_t offset, void *data, size_t size) {
  transfer job = {.file = file, .offset = offset, .to = data};
  clw_run_in_bulk(state, (clw_bulk_job){read_piece, &job, 0, size, clw_paging_piece(size), .origin = (uintptr_t)data});
  return job.failure;
}

static void take_huge_pages(void *data, size_t offset, size_t size) {
  const transfer *job = data;
  // The system makes a huge page only of a span that has a small one.
  for (size_t at = offset; at < offset + size; at += CLW_HUGE_PAGE) clw_os_reserve(job->file, at, 1);
  clw_os_make_huge(job->to + offset, size);
  clw_os_evict(job->to + offset, size);
}

// tmpfs gives a file small pages, and getting them takes several times as long as writing them.
const char *clw_reserve_in_bulk(clw_state *state, FILE *file, size_t size) {
  void *pages = NULL;
  if (size >= CLW_BULK_FROM && clw_os_is_in_memory(file) && !clw_os_map(file, size, true, &pages)) {
    clw_run_in_bulk(state,
                    (clw_bulk_job){take_huge_pages, &(transfer){.file = file, .to = pages},
                                   .stop = size - size % CLW_HUGE_PAGE, .piece = HUGE_PAGES_AT_ONCE * CLW_HUGE_PAGE});
    clw_os_unmap(pages, size);
  }
  return clw_os_reserve(file, 0, size);
}

static void write_piece(void *data, size_t offset, size_t size) {
  transfer *job = data;
  if (job->failure) return;
  if (clw_os_prefault_writes(job->to + offset, size)) {
    memcpy(job->to + offset, job->from + offset, size);
    clw_os_evict(job->to + offset, size);
  } else {
    note(job, clw_os_write_at(job->file, job->offset + offset, job->from + offset, size));
  }
}

// Writes to one file take turns, so threads gain only through a map. That is for files in memory alone: a disk is
// slower than one thread, and one that copies on write can fill up under a map in spite of any reservation.
const char *clw_write_in_bulk(clw_state *state, FILE *file, uint64_t offset, const void *data, size_t size) {
  void *pages = NULL;
  if (size < CLW_BULK_FROM || !clw_os_is_in_memory(file) || clw_os_map(file, offset + size, true, &pages)) {
    const char *failure = clw_os_write_at(file, offset, data, size);
    if (!failure && size >= CLW_BULK_FROM) clw_os_start_sync(file, offset, size);
    return failure;
  }
  transfer job = {.file = file, .offset = offset, .to = (char *)pages + offset, .from = data};
  clw_run_in_bulk(state, (clw_bulk_job){write_piece, &job, 0, size, CLW_HUGE_PAGE, .origin = offset});
  clw_os_unmap(pages, offset + size);
  return job.failure;
}
