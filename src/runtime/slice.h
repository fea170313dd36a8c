// What a command or a build did, and when. Each slice goes to the trace's file and to the profiles that are running.
#ifndef CLW_SLICE_H
#define CLW_SLICE_H

#include "runtime/enqueue.h"

// What only a launch has to tell.
typedef struct clw_launch_note {
  clw_short_text range, group;
  const char *defines; // Optional.
  bool generated;      // The kernel is one of clw.ops.
  bool compiles;       // The driver compiles the kernel for this launch.
} clw_launch_note;

typedef enum clw_slice_kind { CLW_KERNEL_SLICE, CLW_COPY_SLICE, CLW_BUILD_SLICE, CLW_OTHER_SLICE } clw_slice_kind;

typedef struct clw_slice {
  clw_slice_kind kind;
  const char *name, *call;
  const char *kernel, *defines, *label, *range, *group; // Empty if it has none. `kernel` is that of an op.
  clw_site site;
  clw_device *device;
  uint64_t serial;                 // Of the command; for a build, of the next.
  int64_t queued, start, duration; // Nanoseconds, on the host's clock.
  size_t bytes;
  bool timed, compiles;
  cl_int status;
} clw_slice;

// For a context that is `traced`.
void clw_begin_slice(lua_State *L, clw_command *command, const clw_request *request);
void clw_end_slice(clw_command *command);
void clw_discard_slice(clw_command *command);
void clw_record_build(lua_State *L, clw_context *context, const char *call, const char *defines, int64_t start,
                      cl_int status);

#endif
