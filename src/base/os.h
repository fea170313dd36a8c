// The operating system: clocks, pages, threads and the end of the process. Files are in os_file.h.
#ifndef CLW_OS_H
#define CLW_OS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

double clw_os_now(void);
bool clw_os_is_terminal(FILE *file);
bool clw_os_terminal_size(FILE *file, int *columns, int *lines); // False if it has none.
unsigned clw_os_process_id(void);
unsigned clw_os_thread_id(void); // Safe in a signal handler.
size_t clw_os_page_size(void);
size_t clw_os_processors(void);

// Zeroed memory, aligned for any device; NULL if there is none.
void *clw_os_allocate(size_t size);
void clw_os_free(void *memory, size_t size);

// A mutex with its condition.
typedef struct clw_monitor clw_monitor;
clw_monitor *clw_monitor_new(void); // NULL on failure.
void clw_monitor_free(clw_monitor *monitor);
void clw_monitor_enter(clw_monitor *monitor);
void clw_monitor_leave(clw_monitor *monitor);
void clw_monitor_wait(clw_monitor *monitor, double seconds); // For ever if `seconds` is negative.
void clw_monitor_wake_all(clw_monitor *monitor);

typedef struct clw_thread clw_thread;
clw_thread *clw_thread_start(void (*run)(void *data), void *data); // NULL on failure. It takes only its own faults.
void clw_thread_join(clw_thread *thread);
void clw_thread_detach(clw_thread *thread);

// A descriptor that is readable while it is set. It never blocks, and other programs do not inherit it.
int clw_os_open_flag(void); // -1 on failure, with errno.
void clw_os_set_flag(int flag, bool set);
void clw_os_close_flag(int flag);

// Locks for what a process has only one of.
typedef enum clw_process_lock {
  CLW_LOCK_DISCOVERY,
  CLW_LOCK_STDERR,
  CLW_LOCK_TRACE,
  CLW_LOCK_EXIT,
  CLW_LOCK_TRAPS,
  CLW_LOCK_LAUNCHES,
  CLW_LOCK_GUARD_PAGES,
} clw_process_lock;
void clw_os_lock(clw_process_lock lock);
void clw_os_unlock(clw_process_lock lock);

bool clw_os_is_main_thread(void);

// For this thread, and so for those that it starts meanwhile. Returns whether it was blocked before.
bool clw_os_block_sigpipe(bool blocked);

// From the main thread: has `run` called when exit() begins, before the drivers' own exit handlers where the C library
// allows it.
void clw_os_before_exit(void (*run)(void));

// Calls `run` with stderr held back, and then passes on the lines that `keep` accepts.
void clw_os_filter_stderr(void (*run)(void *data), void *data, bool (*keep)(const char *line));

#endif
