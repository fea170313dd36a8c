// One launch on Oclgrind, in a fork of this process. A fork can be stopped at a time limit, may crash or print without
// harm, has an environment of its own for Oclgrind's settings, and starts with Oclgrind's count of reports at zero.
//
// All that the fork says goes to one socket: Oclgrind's reports, and lines of its own that start with "@".
//   @need MEMORY OFFSET SIZE   It waits for these bytes. Memory is fetched as the kernel first touches it.
//   @running LOCAL_SIZE        The build has ended. The kernel's own local arrays have this size.
//   @failed CALL STATUS        After a failed build, its log follows.
//   @done
#ifndef CLW_SIMULATION_H
#define CLW_SIMULATION_H

#include <stdbool.h>

#include "base/opencl.h"

typedef struct clw_simulated_source {
  const char *text, *options;
} clw_simulated_source;

typedef struct clw_simulated_memory {
  size_t size;
  cl_image_format format;
  cl_image_desc layout; // Its type is 0 for a buffer.
  unsigned char *bytes; // This and the rest are the fork's.
  bool *fetched;
  cl_mem handle;
} clw_simulated_memory;

typedef enum clw_simulated_kind {
  CLW_SIMULATED_VALUE,
  CLW_SIMULATED_LOCAL,
  CLW_SIMULATED_MEMORY,
  CLW_SIMULATED_IMAGE,
  CLW_SIMULATED_SAMPLER,
  CLW_SIMULATED_NULL
} clw_simulated_kind;

typedef struct clw_simulated_argument {
  clw_simulated_kind kind;
  const char *bytes;
  size_t size; // Of a value or of local memory.
  clw_simulated_memory *memory;
  size_t offset;
  bool normalized;
  cl_uint addressing, filter;
} clw_simulated_argument;

typedef struct clw_simulation {
  clIcdGetPlatformIDsKHR_fn get_platforms;
  const char **settings; // "NAME=value", until NULL.
  size_t milliseconds;   // Of the processor's time, for the launch alone. SIGPROF then ends the fork.

  const clw_simulated_source *sources;
  size_t source_count;
  const char *link_options; // NULL for one source that needs no linking.
  const char *kernel;

  size_t rank, items[3], group[3], offset[3];
  clw_simulated_memory *memories; // Oclgrind numbers them from 1 in this order, in the top 16 bits of an address.
  size_t memory_count;
  const clw_simulated_argument *arguments;
  size_t argument_count;
} clw_simulation;

// All that the fork does.
_Noreturn void clw_simulate(const clw_simulation *wanted, int socket);

#endif
