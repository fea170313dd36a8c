/* What bench/files.lua measures clw against: the same jobs in plain C, each shared evenly among all processors.
 * Every function takes a .npy file of floats and the offset of its data, and returns the seconds that it took. */
#define _GNU_SOURCE /* NOLINT: the C library's own switch */
#include <errno.h>
#include <fcntl.h>
#include <lauxlib.h>
#include <lua.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

enum { COLUMNS = 64, MAX_THREADS = 64, ROWS_SUMMED_AS_FLOAT = 256, HUGE_PAGE = 2 << 20 };

typedef float Row[COLUMNS];

typedef struct {
  int file;
  size_t offset, size, row_count;
  char *pages;
  Row *in, *out;
  Row mean, scale;
  double sums[COLUMNS], squares[COLUMNS]; /* Of the differences from `mean`. */
} Job;

typedef struct Share {
  const Job *job;
  bool (*work)(struct Share *share);
  size_t first, stop;
  double sums[COLUMNS], squares[COLUMNS];
  bool done;
} Share;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void check(lua_State *L, bool ok) {
  if (!ok) luaL_error(L, "the C baseline failed: %s", strerror(errno)); /* NOLINT(concurrency-mt-unsafe) */
}

static void *run_share(void *data) {
  Share *share = data;
  share->done = share->work(share);
  return NULL;
}

static void run(lua_State *L, Job *job, bool (*work)(Share *share)) {
  cpu_set_t allowed;
  check(L, sched_getaffinity(0, sizeof allowed, &allowed) == 0);
  size_t count = CPU_COUNT(&allowed) < MAX_THREADS ? (size_t)CPU_COUNT(&allowed) : MAX_THREADS, started = 0;
  Share shares[MAX_THREADS];
  pthread_t threads[MAX_THREADS];
  for (; started < count; started++) {
    size_t first = job->row_count * started / count, stop = job->row_count * (started + 1) / count;
    shares[started] = (Share){.job = job, .work = work, .first = first, .stop = stop};
    if (pthread_create(&threads[started], NULL, run_share, &shares[started]) != 0) break;
  }
  bool done = started == count;
  for (size_t i = 0; i < started; i++) {
    pthread_join(threads[i], NULL);
    done &= shares[i].done;
    for (size_t j = 0; j < COLUMNS; j++) {
      job->sums[j] += shares[i].sums[j];
      job->squares[j] += shares[i].squares[j];
    }
  }
  if (!done) luaL_error(L, "a thread of the C baseline failed");
}

static char *map(lua_State *L, int file, size_t size) {
  char *room = mmap(NULL, size + HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  check(L, room != MAP_FAILED && munmap(room, size + HUGE_PAGE) == 0);
  void *pages = mmap(room + -(uintptr_t)room % HUGE_PAGE, size, PROT_READ | PROT_WRITE,
                     file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, file, 0);
  check(L, pages != MAP_FAILED);
  return pages;
}

static Job open_job(lua_State *L) {
  Job job = {.file = open(luaL_checkstring(L, 1), O_RDWR), .offset = luaL_checkinteger(L, 2)};
  check(L, job.file >= 0);
  job.size = lseek(job.file, 0, SEEK_END);
  job.row_count = (job.size - job.offset) / sizeof(Row);
  job.pages = map(L, job.file, job.size);
  job.in = (void *)(job.pages + job.offset);
  return job;
}

static int close_job(lua_State *L, const Job *job, double start) {
  munmap(job->pages, job->size);
  close(job->file);
  lua_pushnumber(L, now() - start);
  return 1;
}

/* A share's whole huge pages of the file. */
static size_t page_at(const Job *job, size_t row) {
  return row == job->row_count ? job->size : row * sizeof(Row) / HUGE_PAGE * HUGE_PAGE;
}

static bool take_huge_pages(Share *share) {
  const Job *job = share->job;
  char *pages = (char *)job->out - job->offset;
  size_t first = page_at(job, share->first), stop = page_at(job, share->stop);
  for (size_t at = first; at < stop; at += HUGE_PAGE) pages[at] = 0;
  madvise(pages + first, stop - first, MADV_COLLAPSE);
  return true;
}

/* Fills a new file, named by the third argument, that has the job's header. */
static void write_new(lua_State *L, Job *job, bool (*work)(Share *share)) {
  int file = open(luaL_checkstring(L, 3), O_RDWR | O_CREAT | O_EXCL, 0600);
  check(L, file >= 0 && ftruncate(file, (off_t)job->size) == 0);
  char *pages = map(L, file, job->size);
  job->out = (void *)(pages + job->offset);
  run(L, job, take_huge_pages);
  memcpy(pages, job->pages, job->offset);
  run(L, job, work);
  munmap(pages, job->size);
  check(L, fsync(file) == 0 && close(file) == 0);
}

static bool read_rows(Share *share) {
  const Job *job = share->job;
  for (size_t at = share->first * sizeof(Row), end = share->stop * sizeof(Row); at < end;) {
    ssize_t count = pread(job->file, (char *)job->out + at, end - at, (off_t)(job->offset + at));
    if (count <= 0) return false;
    at += (size_t)count;
  }
  return true;
}

static int load(lua_State *L) {
  double start = now();
  Job job = open_job(L);
  job.out = (void *)map(L, -1, job.size);
  madvise(job.out, job.size, MADV_HUGEPAGE);
  run(L, &job, read_rows);
  close_job(L, &job, start);
  munmap(job.out, job.size);
  return 1;
}

static bool copy_rows(Share *share) {
  memcpy(share->job->out + share->first, share->job->in + share->first, (share->stop - share->first) * sizeof(Row));
  return true;
}

/* save(path, offset, new_path, address): the rows come from memory at that address. */
static int save(lua_State *L) {
  double start = now();
  Job job = open_job(L);
  job.in = (Row *)(uintptr_t)luaL_checkinteger(L, 4); /* NOLINT(performance-no-int-to-ptr) */
  write_new(L, &job, copy_rows);
  return close_job(L, &job, start);
}

static bool sum_rows(Share *share) {
  for (size_t i = share->first; i < share->stop;) {
    Row sums = {0}, squares = {0};
    for (size_t end = i + ROWS_SUMMED_AS_FLOAT; i < end && i < share->stop; i++) {
      for (size_t j = 0; j < COLUMNS; j++) {
        float difference = share->job->in[i][j] - share->job->mean[j];
        sums[j] += difference;
        squares[j] += difference * difference;
      }
    }
    for (size_t j = 0; j < COLUMNS; j++) {
      share->sums[j] += (double)sums[j];
      share->squares[j] += (double)squares[j];
    }
  }
  return true;
}

/* Also returns the sum of the squares. */
static int reduce(lua_State *L) {
  double start = now(), total = 0;
  Job job = open_job(L);
  run(L, &job, sum_rows);
  for (size_t j = 0; j < COLUMNS; j++) total += job.squares[j];
  close_job(L, &job, start);
  lua_pushnumber(L, total);
  return 2;
}

/* A huge page at a time, which is cheapest to unmap just after it was written. */
static bool increment_rows(Share *share) {
  const Job *job = share->job;
  for (size_t at = page_at(job, share->first), stop = page_at(job, share->stop); at < stop; at += HUGE_PAGE) {
    size_t end = at + HUGE_PAGE < stop ? at + HUGE_PAGE : stop;
    madvise(job->pages + at, end - at, MADV_POPULATE_WRITE);
    for (size_t first = at ? at : job->offset; first < end; first += sizeof(Row) / 4) {
      uint32_t *numbers = (void *)(job->pages + first);
      for (size_t j = 0; j < COLUMNS / 4; j++) numbers[j]++;
    }
    madvise(job->pages + at, end - at, MADV_DONTNEED);
  }
  return true;
}

static int increment(lua_State *L) {
  double start = now();
  Job job = open_job(L);
  madvise(job.pages, job.size, MADV_HUGEPAGE);
  run(L, &job, increment_rows);
  return close_job(L, &job, start);
}

static bool scale_rows(Share *share) {
  const Job *job = share->job;
  for (size_t i = share->first; i < share->stop; i++) {
    Row row;
    for (size_t j = 0; j < COLUMNS; j++) row[j] = (job->in[i][j] - job->mean[j]) * job->scale[j];
    memcpy(job->out[i], row, sizeof row);
  }
  return true;
}

/* standardize(path, offset, new_path) */
static int standardize(lua_State *L) {
  double start = now();
  Job job = open_job(L);
  memcpy(job.mean, job.in[0], sizeof(Row));
  run(L, &job, sum_rows);
  for (size_t j = 0; j < COLUMNS; j++) {
    double shift = job.sums[j] / (double)job.row_count;
    job.mean[j] += (float)shift;
    job.scale[j] = (float)(1 / sqrt(job.squares[j] / (double)job.row_count - shift * shift));
  }
  write_new(L, &job, scale_rows);
  return close_job(L, &job, start);
}

int luaopen_bench_files_baseline(lua_State *L);
int luaopen_bench_files_baseline(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"load", load}, {"save", save}, {"reduce", reduce}, {"increment", increment}, {"standardize", standardize},
      {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
