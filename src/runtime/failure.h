// Failed commands. Until the script has been told of one, the bytes that it should have written are spoiled: using them
// raises instead of giving stale data.
#ifndef CLW_FAILURE_H
#define CLW_FAILURE_H

#include "device/device.h"
#include "runtime/command.h"

enum { CLW_NVIDIA_KERNEL_FAULT = -9999 };

// Whether a call has failed only because a kernel did.
static inline bool clw_is_kernel_fault(const clw_device *device, cl_int status) {
  return status == CLW_NVIDIA_KERNEL_FAULT && clw_has_quirk(device, CLW_QUIRK_FAULT_FAILS_QUERIES);
}

// Notes the failure of a command that is ending, for finish and for the memory that it writes.
void clw_record_failure(const clw_command *command);

// The failure that spoiled some of these bytes of a root, or NULL.
const clw_failure *clw_spoiled_by(const clw_resource *root, size_t begin, size_t end);

// Raise clw-event-failed, which counts as telling the script. `context` may be NULL.
_Noreturn void clw_raise_failure(lua_State *L, clw_failure failure, const struct clw_context *context);
_Noreturn void clw_raise_command_failure(lua_State *L, const clw_command *command);

// Takes a command's failure out of what finish will report.
void clw_forget_failure(const clw_command *command);

// For finish: raises the first failure since the last call, on `queue` or, if that is NULL, on all of the context's.
void clw_report_failures(lua_State *L, struct clw_context *context, struct clw_queue *queue);

#endif
