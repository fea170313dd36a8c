// Large stacks for the threads that a driver starts. A CPU driver keeps a whole group's private memory on one.
#ifndef CLW_OS_STACKS_H
#define CLW_OS_STACKS_H

#include <stdint.h>

// Calls `run` with a larger default for new threads, and then puts the old one back. One call at a time.
void clw_os_with_large_stacks(void (*run)(void *data), void *data);

// The address space that such threads have taken so far. Next to none of it is ever touched.
uint64_t clw_os_large_stacks_size(void);

#endif
