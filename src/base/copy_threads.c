// A job is open from when it is posted until its poster has run out of pieces. A worker counts itself `busy` before it
// looks whether one is open, and the poster closes it before it looks whether any is busy. So the job never changes
// under a worker, and the monitor is only for sleeping.
#include "base/copy_threads.h"

#include <stdatomic.h>
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "base/os.h"

enum { MOST_WORKERS = 15 };
#define SMALL_PIECE (128 * CLW_KIB)
#define PAGE_TABLE_SPAN (2 * CLW_MIB) // Also a huge page.
// Staged copies come in quick succession, and waking a thread takes about as long as one of them.
#define LINGER_SECONDS 0.0005

typedef struct clw_copy_threads {
  clw_monitor *monitor;
  clw_thread *workers[MOST_WORKERS];
  size_t worker_count;
  bool stopping; // Guarded by the monitor.
  atomic_bool open;
  atomic_uint_fast64_t job_number;
  atomic_size_t busy, next;
  clw_bulk_job job;
} clw_copy_threads;

static void take_pieces(clw_copy_threads *threads) {
  const clw_bulk_job job = threads->job;
  size_t lead = job.origin % job.piece, end = lead + job.size;
  for (size_t at; (at = atomic_fetch_add(&threads->next, job.piece)) < end;) {
    size_t first = clw_max(at, lead);
    job.run(job.data, first - lead, clw_min(at + job.piece, end) - first);
  }
}

static bool keep_spinning(double since) {
#ifdef __SSE2__
  _mm_pause();
#endif
  return clw_os_now() - since < LINGER_SECONDS;
}

// False if the threads are stopping.
static bool sleep_until_job(clw_copy_threads *threads, uint64_t last_job) {
  clw_monitor_enter(threads->monitor);
  while (!threads->stopping && threads->job_number == last_job) clw_monitor_wait(threads->monitor, -1);
  bool stopping = threads->stopping;
  clw_monitor_leave(threads->monitor);
  return !stopping;
}

static void work(void *data) {
  clw_copy_threads *threads = data;
  uint64_t last_job = 0;
  for (bool linger = false;;) {
    for (double since = clw_os_now(); linger && threads->job_number == last_job;) linger = keep_spinning(since);
    if (!linger && !sleep_until_job(threads, last_job)) return;
    last_job = threads->job_number;
    threads->busy++;
    if (threads->open) {
      linger |= threads->job.repeats;
      take_pieces(threads);
    }
    if (--threads->busy > 0 || threads->open) continue;
    clw_monitor_enter(threads->monitor);
    clw_monitor_wake_all(threads->monitor);
    clw_monitor_leave(threads->monitor);
  }
}

static clw_copy_threads *start(clw_state *state) {
  clw_copy_threads *threads = clw_try_alloc(state, sizeof *threads);
  if (!threads) return NULL;
  *threads = (clw_copy_threads){.monitor = clw_monitor_new()};
  if (!threads->monitor) {
    clw_free(state, threads, sizeof *threads);
    return NULL;
  }
  for (size_t wanted = clw_min(clw_os_processors() - 1, MOST_WORKERS); wanted > 0; wanted--) {
    clw_thread *worker = clw_thread_start(work, threads);
    if (worker) threads->workers[threads->worker_count++] = worker;
  }
  return threads;
}

void clw_run_in_bulk(clw_state *state, clw_bulk_job job) {
  if (job.size >= CLW_BULK_FROM && !state->copy_threads) state->copy_threads = start(state);
  clw_copy_threads *threads = state->copy_threads;
  if (job.size < CLW_BULK_FROM || !threads) {
    if (job.size) job.run(job.data, 0, job.size);
    return;
  }
  threads->job = job;
  threads->next = 0;
  threads->open = true;
  clw_monitor_enter(threads->monitor);
  threads->job_number++;
  clw_monitor_leave(threads->monitor);
  clw_monitor_wake_all(threads->monitor);

  take_pieces(threads);
  threads->open = false; // A worker that has not woken yet is not waited for.
  for (double since = clw_os_now(); threads->busy && keep_spinning(since);) {
  }
  if (!threads->busy) return;
  clw_monitor_enter(threads->monitor);
  while (threads->busy) clw_monitor_wait(threads->monitor, -1);
  clw_monitor_leave(threads->monitor);
}

size_t clw_paging_piece(size_t size) {
  size_t piece = PAGE_TABLE_SPAN;
  while (piece > SMALL_PIECE && size / piece <= MOST_WORKERS / 2) piece /= 2;
  return piece;
}

// For a destination that is not read soon.
static void copy_past_cache(char *to, const char *from, size_t size) {
#ifdef __SSE2__
  enum { LINE = 64, AHEAD = 2048 };
  size_t done = clw_min(size, -(uintptr_t)to % LINE);
  memcpy(to, from, done);
  for (; done + LINE <= size; done += LINE) {
    if (done + AHEAD < size) _mm_prefetch(from + done + AHEAD, _MM_HINT_T1);
    for (size_t i = done; i < done + LINE; i += sizeof(__m128i)) {
      _mm_stream_si128((void *)(to + i), _mm_loadu_si128((const void *)(from + i)));
    }
  }
  _mm_sfence();
  memcpy(to + done, from + done, size - done);
#else
  memcpy(to, from, size);
#endif
}

typedef struct copy {
  char *to;
  const char *from;
  clw_copy_kind kind;
  clw_prefault prefault;
} copy;

static void copy_piece(void *data, size_t offset, size_t size) {
  const copy *job = data;
  if (job->prefault) job->prefault(job->to + offset, size);
  if (job->kind == CLW_COPY_TO_PINNED) { // A staging slot is reused, and the bus reads it from the cache.
    memcpy(job->to + offset, job->from + offset, size);
  } else {
    copy_past_cache(job->to + offset, job->from + offset, size);
  }
}

void clw_copy_bytes(clw_state *state, void *to, const void *from, size_t size, clw_copy_kind kind,
                    clw_prefault prefault) {
  bool apart = (uintptr_t)to - (uintptr_t)from >= size && (uintptr_t)from - (uintptr_t)to >= size;
  if (size < CLW_BULK_FROM || !apart) {
    if (size) memmove(to, from, size);
    return;
  }
  bool may_fault = kind == CLW_COPY_PLAIN || prefault;
  clw_run_in_bulk(state, (clw_bulk_job){.run = copy_piece,
                                        .data = &(copy){to, from, kind, prefault},
                                        .size = size,
                                        .piece = may_fault ? clw_paging_piece(size) : SMALL_PIECE,
                                        .origin = (uintptr_t)to,
                                        .repeats = kind != CLW_COPY_PLAIN});
}

void clw_copy_threads_stop(clw_state *state) {
  clw_copy_threads *threads = state->copy_threads;
  if (!threads) return;
  clw_monitor_enter(threads->monitor);
  threads->stopping = true;
  clw_monitor_wake_all(threads->monitor);
  clw_monitor_leave(threads->monitor);
  for (size_t i = 0; i < threads->worker_count; i++) clw_thread_join(threads->workers[i]);
  clw_monitor_free(threads->monitor);
  clw_free(state, threads, sizeof *threads);
  state->copy_threads = NULL;
}
