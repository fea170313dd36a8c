// How much more memory the system would let this process touch.
#ifndef CLW_OS_MEMORY_H
#define CLW_OS_MEMORY_H

#include <stdint.h>

#define CLW_UNKNOWN_SIZE UINT64_MAX

static inline uint64_t clw_less(uint64_t size, uint64_t part) { return size > part ? size - part : 0; }

// In bytes, or CLW_UNKNOWN_SIZE.
typedef struct clw_os_memory {
  uint64_t available, free_swap;
  uint64_t container_room, container_limit; // Of the cgroup with the least room.
  uint64_t touched, untouched;              // Of this process's private memory: what it has written, and the rest.
} clw_os_memory;

clw_os_memory clw_os_read_memory(void);

// The most that this process may map, and map as private and writable, touched or not. CLW_UNKNOWN_SIZE for no limit.
uint64_t clw_os_address_limit(void);
uint64_t clw_os_writable_limit(void);

uint64_t clw_os_most_maps(void); // Never more than Linux's default.
uint64_t clw_os_thread_count(void);

// Leaves `name` as it is if the process cannot be seen.
void clw_os_process_name(unsigned pid, char *name, int size);

#endif
