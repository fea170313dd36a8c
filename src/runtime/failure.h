// Failed commands. Until the script has been told of one, the bytes that it should have written are spoiled: using them
// raises instead of giving stale data.
#ifndef CLW_FAILURE_H
#define CLW_FAILURE_H

#include "device/device.h"
#include "runtime/command.h"

enum { CLW_NVIDIA_KERNEL_FAULT = -9999, CLW_KERNEL_STRAYED = -9998 };

// Whether a call has failed only because a kernel did.
static inline bool clw_is_kernel_fault(const clw_device *device, cl_int status) {
  return status == CLW_NVIDIA_KERNEL_FAULT && clw_has_quirk(device, CLW_QUIRK_FAULT_FAILS_QUERIES);
}

// What to tell of a launch that has failed with CLW_KERNEL_STRAYED. It outlives the launch, its kernel and its memory.
typedef struct clw_fault_report {
  clw_link link;
  uint64_t serial;
  bool wrote, told;
  lua_Integer index, count;
  clw_site site;
  char kernel[128], parameter[64], message[384], hint[128]; // `parameter` is empty if it is not known.
} clw_fault_report;

// An empty report to fill in, or NULL for want of memory. Only so many are kept.
clw_fault_report *clw_add_fault_report(const clw_command *command);
// Prints the first one that the script has not been told of.
void clw_print_untold_fault(clw_scheduler *scheduler);
void clw_free_fault_reports(clw_scheduler *scheduler);

// Notes the failure of a command that is ending, for finish and for the memory that it writes.
void clw_record_failure(const clw_command *command);

// The failure that spoiled some of these bytes of a root, or NULL.
const clw_failure *clw_spoiled_by(const clw_resource *root, size_t begin, size_t end);

// Raise clw-event-failed, or the kernel's fault behind it, which counts as telling the script. `context` may be NULL.
_Noreturn void clw_raise_failure(lua_State *L, clw_failure failure, const struct clw_context *context);
_Noreturn void clw_raise_command_failure(lua_State *L, const clw_command *command);

// Takes a command's failure out of what finish will report.
void clw_forget_failure(const clw_command *command);

// For finish: raises the first failure since the last call, on `queue` or, if that is NULL, on all of the context's.
void clw_report_failures(lua_State *L, struct clw_context *context, struct clw_queue *queue);

#endif
