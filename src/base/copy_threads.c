#include "base/copy_threads.h"

#include <stdatomic.h>
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "base/os.h"

enum { MOST_WORKERS = 15 };
#define SHARED_FROM (4 * CLW_MIB)
#define PIECE (128 * CLW_KIB)
// Staged copies come in quick succession, and waking a thread takes about as long as one of them.
#define LINGER_SECONDS 0.0005

typedef struct clw_copy_threads {
  clw_monitor *monitor; // Guards every change but to `next`. The job changes only while no worker is `busy`.
  clw_thread *workers[MOST_WORKERS];
  size_t worker_count;
  atomic_size_t busy;
  bool open, stopping;
  atomic_uint_fast64_t job_number;
  clw_copy_kind kind;
  char *to;
  const char *from;
  size_t size;
  atomic_size_t next;
} clw_copy_threads;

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

static void take_pieces(clw_copy_threads *threads) {
  for (size_t at; (at = atomic_fetch_add(&threads->next, PIECE)) < threads->size;) {
    size_t size = clw_min(PIECE, threads->size - at);
    if (threads->kind == CLW_COPY_TO_PINNED) { // A staging slot is reused, and the bus reads it from the cache.
      memcpy(threads->to + at, threads->from + at, size);
    } else {
      copy_past_cache(threads->to + at, threads->from + at, size);
    }
  }
}

static bool keep_spinning(double since) {
#ifdef __SSE2__
  _mm_pause();
#endif
  return clw_os_now() - since < LINGER_SECONDS;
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
    bool linger = threads->kind != CLW_COPY_PLAIN;
    threads->busy++;
    clw_monitor_leave(threads->monitor);
    take_pieces(threads);
    clw_monitor_enter(threads->monitor);
    if (--threads->busy == 0 && !threads->open) clw_monitor_wake_all(threads->monitor);
    clw_monitor_leave(threads->monitor);
    for (double since = clw_os_now(); linger && threads->job_number == last_job && keep_spinning(since);) {
    }
    clw_monitor_enter(threads->monitor);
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

void clw_copy_bytes(clw_state *state, void *to, const void *from, size_t size, clw_copy_kind kind) {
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
  threads->kind = kind;
  atomic_store(&threads->next, 0);
  threads->job_number++;
  threads->open = true;
  clw_monitor_leave(threads->monitor);
  clw_monitor_wake_all(threads->monitor);

  take_pieces(threads);
  for (double since = clw_os_now(); threads->busy && keep_spinning(since);) {
  }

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
