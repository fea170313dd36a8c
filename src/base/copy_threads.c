// A job is open from when it is posted until its poster has come to finish it and has run out of pieces. A worker
// counts itself `busy` before it looks whether one is open, and the poster closes it before it looks whether any is
// busy. So the job never changes under a worker, and the monitor is only for sleeping. In the same way a worker is
// `busy` with a chore before it takes a seat.
#include "base/copy_threads.h"

#include <stdatomic.h>
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "base/os.h"

enum { MOST_WORKERS = 15, WORKERS_PER_PREFAULTER = 4 };
#define SMALL_PIECE (128 * CLW_KIB)
// Staged copies come in quick succession, and waking a thread takes about as long as one of them.
#define LINGER_SECONDS 0.0005

typedef struct task {
  clw_bulk_job job;   // With an origin below `piece`.
  atomic_size_t next; // The piece that nobody has taken yet, counted from the origin.
} task;

typedef struct chore {
  task task;
  bool posted;
  atomic_size_t seats, busy;
} chore;

typedef struct copy {
  char *to;
  const char *from;
  clw_copy_kind kind;
  clw_piece_work prefault;
} copy;

typedef struct clw_copy_threads {
  clw_monitor *monitor;
  clw_thread *workers[MOST_WORKERS];
  size_t worker_count;
  bool stopping; // Guarded by the monitor.
  atomic_bool open;
  atomic_uint_fast64_t job_number; // Counts chores too.
  atomic_size_t busy;
  task shared;
  copy started; // The data of a shared job that outlasts the call that posted it.
  chore chores[CLW_CHORE_KINDS];
} clw_copy_threads;

static void set_task(task *self, clw_bulk_job job) {
  job.origin %= job.piece;
  self->job = job;
  self->next = (job.origin + job.first) / job.piece;
}

// Where a piece starts, or `stop` if the job has none of that number.
static size_t piece_start(const clw_bulk_job *job, size_t number) {
  return clw_min(clw_max(number * job->piece, job->origin + job->first) - job->origin, job->stop);
}

static void take_pieces(task *self) {
  const clw_bulk_job job = self->job;
  for (;;) {
    size_t number = self->next++, first = piece_start(&job, number);
    if (first == job.stop) return;
    job.run(job.data, first, piece_start(&job, number + 1) - first);
  }
}

static bool keep_spinning(double since) {
#ifdef __SSE2__
  _mm_pause();
#endif
  return clw_os_now() - since < LINGER_SECONDS;
}

static void wake_all(clw_copy_threads *threads) {
  clw_monitor_enter(threads->monitor);
  clw_monitor_leave(threads->monitor); // Whoever saw the old state is asleep by now.
  clw_monitor_wake_all(threads->monitor);
}

static void await_zero(clw_copy_threads *threads, const atomic_size_t *value) {
  for (double since = clw_os_now(); *value && keep_spinning(since);) {
  }
  if (!*value) return;
  clw_monitor_enter(threads->monitor);
  while (*value) clw_monitor_wait(threads->monitor, -1);
  clw_monitor_leave(threads->monitor);
}

static bool take_seat(chore *self) {
  size_t seats = self->seats;
  while (seats && !atomic_compare_exchange_weak(&self->seats, &seats, seats - 1)) continue;
  return seats > 0;
}

static void do_chores(clw_copy_threads *threads) {
  for (chore *each = threads->chores; each < threads->chores + CLW_CHORE_KINDS; each++) {
    if (!each->seats) continue;
    each->busy++;
    if (take_seat(each)) take_pieces(&each->task);
    if (--each->busy == 0) wake_all(threads);
  }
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
    do_chores(threads);
    threads->busy++;
    if (threads->open) {
      linger |= threads->shared.job.repeats;
      take_pieces(&threads->shared);
    }
    if (--threads->busy == 0 && !threads->open) wake_all(threads);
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

// NULL if the job is not for them, and is then done.
static clw_copy_threads *threads_for(clw_state *state, const clw_bulk_job *job) {
  size_t size = job->stop - job->first;
  if (size >= CLW_BULK_FROM && !state->copy_threads) state->copy_threads = start(state);
  if (size >= CLW_BULK_FROM && state->copy_threads) return state->copy_threads;
  if (size) job->run(job->data, job->first, size);
  return NULL;
}

static void finish_job(clw_copy_threads *threads) {
  if (!threads || !threads->open) return;
  take_pieces(&threads->shared);
  threads->open = false; // A worker that has not woken yet is not waited for.
  await_zero(threads, &threads->busy);
}

static void post(clw_copy_threads *threads, clw_bulk_job job) {
  set_task(&threads->shared, job);
  threads->open = true;
  threads->job_number++;
  wake_all(threads);
}

void clw_run_in_bulk(clw_state *state, clw_bulk_job job) {
  clw_copy_threads *threads = threads_for(state, &job);
  if (!threads) return;
  finish_job(threads);
  post(threads, job);
  finish_job(threads);
}

void clw_start_chore(clw_state *state, clw_chore kind, clw_bulk_job job) {
  clw_finish_chore(state, kind);
  clw_copy_threads *threads = threads_for(state, &job);
  if (!threads) return;
  set_task(&threads->chores[kind].task, job);
  threads->chores[kind].posted = true;
  threads->chores[kind].seats = 1 + (kind == CLW_CHORE_PREFAULT ? threads->worker_count / WORKERS_PER_PREFAULTER : 0);
  threads->job_number++;
  wake_all(threads);
  if (!threads->worker_count) clw_finish_chore(state, kind);
}

void clw_finish_chore(clw_state *state, clw_chore kind) {
  clw_copy_threads *threads = state->copy_threads;
  if (!threads || !threads->chores[kind].posted) return;
  chore *self = &threads->chores[kind];
  clw_bulk_job rest = self->task.job;
  rest.first = piece_start(&rest, atomic_exchange(&self->task.next, (rest.origin + rest.stop) / rest.piece + 1));
  self->posted = false;
  self->seats = 0;
  clw_run_in_bulk(state, rest);
  await_zero(threads, &self->busy);
}

size_t clw_paging_piece(size_t size) {
  size_t piece = CLW_HUGE_PAGE;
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

static void copy_piece(void *data, size_t offset, size_t size) {
  const copy *job = data;
  if (job->prefault) job->prefault(job->to, offset, size);
  if (job->kind == CLW_COPY_TO_PINNED) { // A staging slot is reused, and the bus reads it from the cache.
    memcpy(job->to + offset, job->from + offset, size);
  } else {
    copy_past_cache(job->to + offset, job->from + offset, size);
  }
}

void clw_copy_bytes(clw_state *state, void *to, const void *from, size_t size, clw_copy_kind kind,
                    clw_piece_work prefault) {
  bool apart = (uintptr_t)to - (uintptr_t)from >= size && (uintptr_t)from - (uintptr_t)to >= size;
  if (size < CLW_BULK_FROM || !apart) {
    if (size) memmove(to, from, size);
    return;
  }
  bool may_fault = kind == CLW_COPY_PLAIN || prefault;
  clw_run_in_bulk(state, (clw_bulk_job){.run = copy_piece,
                                        .data = &(copy){to, from, kind, prefault},
                                        .stop = size,
                                        .piece = may_fault ? clw_paging_piece(size) : SMALL_PIECE,
                                        .origin = (uintptr_t)to,
                                        .repeats = kind != CLW_COPY_PLAIN});
}

void clw_start_copy_to_pinned(clw_state *state, void *to, const void *from, size_t size) {
  copy data = {to, from, .kind = CLW_COPY_TO_PINNED};
  clw_bulk_job job = {copy_piece, &data, 0, size, SMALL_PIECE, (uintptr_t)to, .repeats = true};
  clw_copy_threads *threads = threads_for(state, &job);
  if (!threads) return;
  finish_job(threads);
  threads->started = data;
  job.data = &threads->started;
  post(threads, job);
}

void clw_finish_copy(clw_state *state) { finish_job(state->copy_threads); }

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
