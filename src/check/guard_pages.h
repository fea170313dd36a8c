// Buffers that lie between pages which nothing may touch. Any thread may call these.
#ifndef CLW_GUARD_PAGES_H
#define CLW_GUARD_PAGES_H

#include "runtime/context.h"

// Like clCreateBuffer. The buffer has smaller guards, or none, where the process could not spare them.
cl_mem clw_create_guarded_buffer(const clw_context *context, cl_mem_flags flags, size_t size, cl_int *status);

// The host pointer of the buffer in whose guards `address` lies, or 0.
uintptr_t clw_guarded_buffer_near(uintptr_t address);

typedef enum clw_opening {
  CLW_OPEN_PAGE_TO_READ,
  CLW_OPEN_PAGE,
  CLW_OPEN_GUARD_TO_READ, // All of it, since reading takes no memory.
  CLW_OPEN_STRETCH,       // For a kernel that will go on writing.
} clw_opening;

// Puts scratch memory at an address in a guard, so that a kernel can get to its end. Only so much is open at a time.
bool clw_open_guard(uintptr_t address, clw_opening opening);

// Always safe: a kernel that still needs them faults again.
void clw_close_guards(void);

#endif
