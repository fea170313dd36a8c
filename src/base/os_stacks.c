#define _GNU_SOURCE // NOLINT: the C library's own switch
#include "base/os_stacks.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/os_memory.h"
#include "base/sizes.h"

// 256 MiB of private arrays, and what the compiler adds for each item.
#define LARGE_STACK (288 * CLW_MIB)
// Where address space is limited, all the stacks together take this part of it at most.
enum { SHARES_IN_LIMIT = 16 };

static _Atomic uint64_t taken;

static size_t affordable_size(void) {
  long processors = sysconf(_SC_NPROCESSORS_ONLN);
  uint64_t limit = clw_min(clw_os_address_limit(), clw_os_writable_limit());
  size_t size = limit / SHARES_IN_LIMIT / (size_t)(processors > 0 ? processors : 1);
  return clw_min(LARGE_STACK, size / CLW_MIB * CLW_MIB);
}

void clw_os_with_large_stacks(void (*run)(void *data), void *data) {
  pthread_attr_t defaults;
  size_t usual = 0, usual_guard = 0, large = affordable_size();
  if (pthread_getattr_default_np(&defaults) != 0) {
    run(data);
    return;
  }
  pthread_attr_getstacksize(&defaults, &usual);
  pthread_attr_getguardsize(&defaults, &usual_guard);
  uint64_t before = clw_os_thread_count();
  pthread_attr_setstacksize(&defaults, clw_max(usual, large));
  // A frame that is too large steps over a guard of one page, into the next thread's stack.
  if (large == LARGE_STACK) pthread_attr_setguardsize(&defaults, clw_max(usual_guard, large));
  pthread_setattr_default_np(&defaults);
  run(data);
  pthread_attr_setstacksize(&defaults, usual);
  pthread_attr_setguardsize(&defaults, usual_guard);
  pthread_setattr_default_np(&defaults);
  pthread_attr_destroy(&defaults);
  uint64_t after = clw_os_thread_count();
  if (after > before) taken += (after - before) * clw_max(usual, large);
}

uint64_t clw_os_large_stacks_size(void) { return taken; }
