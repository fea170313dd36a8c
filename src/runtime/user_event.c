#include "runtime/user_event.h"

typedef struct kept_event {
  clw_link link;
  cl_event event;
  bool exported; // C code may still set it. Any other is one that the driver refused to fail.
} kept_event;

static bool fail(cl_event event) {
  return clSetUserEventStatus(event, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST) == CL_SUCCESS;
}

static bool is_set(cl_event event) {
  cl_int execution = CL_SUBMITTED;
  clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof execution, &execution, NULL);
  return execution <= CL_COMPLETE;
}

void clw_abandon_user_event(clw_command *command) {
  if (command->phase != CLW_UNSET || command->exported) return;
  command->left_unset = !fail(command->event);
  clw_command_end(command, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
}

void clw_settle_user_events(clw_context *context, bool ending) {
  CLW_EACH(link, &context->kept_user_events) {
    kept_event *kept = CLW_ITEM(link, kept_event, link);
    bool settled = kept->exported && !ending ? is_set(kept->event) : fail(kept->event);
    if (!settled && !ending) continue;
    clReleaseEvent(kept->event);
    clw_list_remove(link);
    clw_free(context->counted.state, kept, sizeof *kept);
    context->kept_user_count--;
  }
}

void clw_release_user_event(clw_command *command) {
  clw_context *context = command->context;
  bool exported = command->phase == CLW_UNSET, unset = exported || command->left_unset;
  bool would_hang = unset && !context->adopted && clw_has_quirk(context->device, CLW_QUIRK_UNSET_USER_EVENT_HANGS);
  kept_event *kept = would_hang ? clw_try_alloc(context->counted.state, sizeof *kept) : NULL;
  if (!kept) {
    if (would_hang) fail(command->event);
    clReleaseEvent(command->event);
    return;
  }
  if (context->kept_user_count >= context->settle_user_events_at) {
    clw_settle_user_events(context, false);
    context->settle_user_events_at = 2 * context->kept_user_count + 1;
  }
  *kept = (kept_event){.event = command->event, .exported = exported};
  clw_list_append(&context->kept_user_events, &kept->link);
  context->kept_user_count++;
}
