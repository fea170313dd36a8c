#define _GNU_SOURCE // NOLINT: the C library's own switch
#include "base/os.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
  DEVICE_ALIGNMENT = 512,   // NVIDIA's mem_base_addr_align, the largest known.
  OWN_PAGES_FROM = 1 << 18, // From here up, memory is zeroed on first touch and goes straight back to the system.
  HUGE_PAGES_FROM = 1 << 22,
};

double clw_os_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

bool clw_os_is_terminal(FILE *file) { return isatty(fileno(file)) == 1; }

bool clw_os_terminal_size(FILE *file, int *columns, int *lines) {
  struct winsize size = {0};
  ioctl(fileno(file), TIOCGWINSZ, &size);
  *columns = size.ws_col;
  *lines = size.ws_row;
  return size.ws_col > 0 && size.ws_row > 0;
}

unsigned clw_os_process_id(void) { return (unsigned)getpid(); }

unsigned clw_os_thread_id(void) { return (unsigned)syscall(SYS_gettid); }

size_t clw_os_page_size(void) { return (size_t)sysconf(_SC_PAGESIZE); }

size_t clw_os_processors(void) {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed) : 1;
}

void *clw_os_allocate(size_t size) {
  void *memory = NULL;
  if (size < OWN_PAGES_FROM) {
    return posix_memalign(&memory, DEVICE_ALIGNMENT, size ? size : 1) == 0 ? memset(memory, 0, size) : NULL;
  }
  memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return NULL;
  if (size >= HUGE_PAGES_FROM) madvise(memory, size, MADV_HUGEPAGE);
  return memory;
}

void clw_os_free(void *memory, size_t size) {
  if (size < OWN_PAGES_FROM) {
    free(memory);
  } else if (memory) {
    munmap(memory, size);
  }
}

struct clw_monitor {
  pthread_mutex_t mutex;
  pthread_cond_t condition;
};

clw_monitor *clw_monitor_new(void) {
  clw_monitor *monitor = malloc(sizeof *monitor);
  if (!monitor) return NULL;
  pthread_condattr_t attributes;
  pthread_condattr_init(&attributes);
  pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
  pthread_cond_init(&monitor->condition, &attributes);
  pthread_condattr_destroy(&attributes);
  pthread_mutex_init(&monitor->mutex, NULL);
  return monitor;
}

void clw_monitor_free(clw_monitor *monitor) {
  pthread_cond_destroy(&monitor->condition);
  pthread_mutex_destroy(&monitor->mutex);
  free(monitor);
}

void clw_monitor_enter(clw_monitor *monitor) { pthread_mutex_lock(&monitor->mutex); }

void clw_monitor_leave(clw_monitor *monitor) { pthread_mutex_unlock(&monitor->mutex); }

void clw_monitor_wait(clw_monitor *monitor, double seconds) {
  if (seconds < 0) {
    pthread_cond_wait(&monitor->condition, &monitor->mutex);
    return;
  }
  double end = clw_os_now() + seconds;
  struct timespec deadline = {.tv_sec = (time_t)end};
  deadline.tv_nsec = (long)((end - (double)deadline.tv_sec) * 1e9);
  pthread_cond_timedwait(&monitor->condition, &monitor->mutex, &deadline);
}

void clw_monitor_wake_all(clw_monitor *monitor) { pthread_cond_broadcast(&monitor->condition); }

int clw_os_open_flag(void) { return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK); }

void clw_os_set_flag(int flag, bool set) {
  eventfd_t count = 0;
  if (set) eventfd_write(flag, 1);
  else eventfd_read(flag, &count);
}

void clw_os_close_flag(int flag) { close(flag); }

struct clw_thread {
  pthread_t id;
  void (*run)(void *data);
  void *data;
  atomic_bool half_released; // By the thread or by its starter; the second frees it.
};

static void release_thread(clw_thread *thread) {
  if (atomic_exchange(&thread->half_released, true)) free(thread);
}

static void *run_thread(void *argument) {
  clw_thread *thread = argument;
  thread->run(thread->data);
  release_thread(thread);
  return NULL;
}

clw_thread *clw_thread_start(void (*run)(void *data), void *data) {
  clw_thread *thread = malloc(sizeof *thread);
  if (!thread) return NULL;
  *thread = (clw_thread){.run = run, .data = data};
  sigset_t all, before;
  sigfillset(&all);
  // A driver may run kernels on it, and a fault that is blocked kills without any handler.
  const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP};
  for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) sigdelset(&all, faults[i]);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  int failure = pthread_create(&thread->id, NULL, run_thread, thread);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (!failure) return thread;
  free(thread);
  return NULL;
}

bool clw_os_block_sigpipe(bool blocked) {
  sigset_t only_sigpipe, before;
  sigemptyset(&only_sigpipe);
  sigaddset(&only_sigpipe, SIGPIPE);
  pthread_sigmask(blocked ? SIG_BLOCK : SIG_UNBLOCK, &only_sigpipe, &before);
  return sigismember(&before, SIGPIPE) == 1;
}

void clw_thread_join(clw_thread *thread) {
  pthread_join(thread->id, NULL);
  release_thread(thread);
}

void clw_thread_detach(clw_thread *thread) {
  pthread_detach(thread->id);
  release_thread(thread);
}

static pthread_mutex_t process_locks[] = {
    [CLW_LOCK_DISCOVERY] = PTHREAD_MUTEX_INITIALIZER,   [CLW_LOCK_STDERR] = PTHREAD_MUTEX_INITIALIZER,
    [CLW_LOCK_TRACE] = PTHREAD_MUTEX_INITIALIZER,       [CLW_LOCK_EXIT] = PTHREAD_MUTEX_INITIALIZER,
    [CLW_LOCK_TRAPS] = PTHREAD_MUTEX_INITIALIZER,       [CLW_LOCK_LAUNCHES] = PTHREAD_MUTEX_INITIALIZER,
    [CLW_LOCK_GUARD_PAGES] = PTHREAD_MUTEX_INITIALIZER,
};

void clw_os_lock(clw_process_lock lock) { pthread_mutex_lock(&process_locks[lock]); }

void clw_os_unlock(clw_process_lock lock) { pthread_mutex_unlock(&process_locks[lock]); }

bool clw_os_is_main_thread(void) { return clw_os_thread_id() == clw_os_process_id(); }

#ifdef __GLIBC__
// exit() runs the calling thread's destructors first. An atexit handler would run after PoCL's compiler has been torn
// down under a kernel that it is still compiling.
extern int __cxa_thread_atexit_impl(void (*destructor)(void *), void *data, void *module); // NOLINT: glibc's name
extern void *__dso_handle;                                                                 // NOLINT: the linker's name

static void (*before_exit)(void);

static void run_before_exit(void *unused) {
  (void)unused;
  before_exit();
}

void clw_os_before_exit(void (*run)(void)) {
  before_exit = run;
  __cxa_thread_atexit_impl(run_before_exit, NULL, &__dso_handle);
}
#else
void clw_os_before_exit(void (*run)(void)) { atexit(run); }
#endif

static void pass_on(int held, bool (*keep)(const char *line)) {
  FILE *lines = fdopen(held, "r");
  if (!lines) {
    close(held);
    return;
  }
  rewind(lines);
  char line[1024];
  while (fgets(line, sizeof line, lines)) {
    if (keep(line)) fputs(line, stderr);
  }
  fclose(lines);
}

void clw_os_filter_stderr(void (*run)(void *data), void *data, bool (*keep)(const char *line)) {
  clw_os_lock(CLW_LOCK_STDERR);
  fflush(stderr);
  int original = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  int held = original < 0 ? -1 : memfd_create("clw-stderr", MFD_CLOEXEC);
  if (held >= 0) dup2(held, STDERR_FILENO);
  run(data);
  if (held >= 0) {
    fflush(stderr);
    dup2(original, STDERR_FILENO);
    pass_on(held, keep);
  }
  if (original >= 0) close(original);
  clw_os_unlock(CLW_LOCK_STDERR);
}
