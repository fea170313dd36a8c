// How much more memory the system would let this process touch.
#ifndef CLW_OS_MEMORY_H
#define CLW_OS_MEMORY_H

#include <stdint.h>

#define CLW_UNKNOWN_SIZE UINT64_MAX

// In bytes, or CLW_UNKNOWN_SIZE.
typedef struct clw_os_memory {
  uint64_t available, free_swap;
  uint64_t container_room, container_limit; // Of the cgroup with the least room.
  uint64_t untouched;                       // Private memory that this process has mapped and not yet written.
} clw_os_memory;

clw_os_memory clw_os_read_memory(void);

// Leaves `name` as it is if the process cannot be seen.
void clw_os_process_name(unsigned pid, char *name, int size);

#endif
