#include "base/copy_threads.h"

#include <stdatomic.h>
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "base/os.h"

enum { MOST_WORKERS = 15 };
#define SHARED_FROM (4 * CLW_MIB)
#define PIECE (256 * CLW_KIB)

typedef struct clw_copy_threads {
  clw_monitor *monitor; // Guards all but `next`. The job changes only while no worker is `busy`.
  clw_thread *workers[MOST_WORKERS];
  size_t worker_count, busy;
  bool open, stopping;
  uint64_t job_number;
  char *to;
  const char *from;
  size_t size;
  atomic_size_t next;
} clw_copy_threads;

// The destination is next read by a device or much later, so it is written past the cache.
static void copy_piece(char *to, const char *from, size_t size) {
#ifdef __SSE2__
  enum { LINE = 64 };
  size_t done = clw_min(size, -(uintptr_t)to % LINE);
  memcpy(to, from, done);
  for (; done + LINE <= size; done += LINE) {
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

static void take_pieces(clw_copy_threads *threads) {
  for (size_t at; (at = atomic_fetch_add(&threads->next, PIECE)) < threads->size;) {
    copy_piece(threads->to + at, threads->from + at, clw_min(PIECE, threads->size - at));
  }
}

static void work(void *data) {
  clw_copy_threads *threads = data;
  uint64_t last_job = 0;
  clw_monitor_enter(threads->monitor);
  while (!threads->stopping) {
    if (!threads->open || threads->job_number == last_job) {
      clw_monitor_wait(threads->monitor, -1);
      continue;
    }
    last_job = threads->job_number;
    threads->busy++;
    clw_monitor_leave(threads->monitor);
    take_pieces(threads);
    clw_monitor_enter(threads->monitor);
    if (--threads->busy == 0 && !threads->open) clw_monitor_wake_all(threads->monitor);
  }
  clw_monitor_leave(threads->monitor);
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

void clw_copy_bytes(clw_state *state, void *to, const void *from, size_t size) {
  bool apart = (uintptr_t)to - (uintptr_t)from >= size && (uintptr_t)from - (uintptr_t)to >= size;
  bool shared = size >= SHARED_FROM && apart;
  if (shared && !state->copy_threads) state->copy_threads = start(state);
  clw_copy_threads *threads = state->copy_threads;
  if (!shared || !threads) {
    if (size) memmove(to, from, size);
    return;
  }
  clw_monitor_enter(threads->monitor);
  threads->to = to;
  threads->from = from;
  threads->size = size;
  atomic_store(&threads->next, 0);
  threads->job_number++;
  threads->open = true;
  clw_monitor_leave(threads->monitor);
  clw_monitor_wake_all(threads->monitor);

  take_pieces(threads);

  // A worker that has not woken yet is not waited for.
  clw_monitor_enter(threads->monitor);
  threads->open = false;
  while (threads->busy) clw_monitor_wait(threads->monitor, -1);
  clw_monitor_leave(threads->monitor);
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
