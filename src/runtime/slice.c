#include "runtime/slice.h"

#include <string.h>

#include "runtime/profile.h"
#include "runtime/trace.h"

typedef struct clw_trace_note {
  size_t size;
  clw_slice slice;
  char texts[];
} clw_trace_note;

static bool is_work(const char *name) { return strcmp(name, "work") == 0 || strcmp(name, "call") == 0; }

// Pushes the name of the op that is running, or nil. Ops pay nothing for this: it is read from the clw.internal.Work
// that they pass around, in the innermost of clw's own frames that has one.
static const char *push_running_op(lua_State *L, int script_level) {
  clw_need_stack(L, 3);
  lua_Debug frame;
  for (int level = 1; level < script_level && lua_getstack(L, level, &frame); level++) {
    const char *name = NULL;
    for (int number = 1; (name = lua_getlocal(L, &frame, number)); number++) {
      if (is_work(name) && lua_istable(L, -1)) {
        lua_getfield(L, -1, "name");
        lua_remove(L, -2);
        if (lua_type(L, -1) == LUA_TSTRING) return lua_tostring(L, -1);
      }
      lua_pop(L, 1);
    }
  }
  lua_pushnil(L);
  return NULL;
}

// Finds the slice's line, and pushes its op's name or nil. A deferred result has those of the call that wrote it.
static const char *push_origin(lua_State *L, clw_slice *slice, bool may_be_op) {
  const clw_allocation *result = clw_state_of(L)->scheduler->computed_result;
  int level = clw_find_site(L, &slice->site);
  if (may_be_op && !result) return push_running_op(L, level);
  clw_need_stack(L, 1);
  lua_pushnil(L);
  if (!may_be_op) return NULL;
  if (result->site.line) slice->site = result->site;
  return result->label;
}

static clw_trace_note *new_note(lua_State *L, clw_slice slice) {
  const char **texts[] = {&slice.name, &slice.kernel, &slice.defines, &slice.label, &slice.range, &slice.group};
  size_t size = sizeof(clw_trace_note);
  for (size_t i = 0; i < CLW_COUNT(texts); i++) {
    if (!*texts[i]) *texts[i] = "";
    size += strlen(*texts[i]) + 1;
  }
  clw_trace_note *note = clw_alloc(L, size);
  char *next = note->texts;
  for (size_t i = 0; i < CLW_COUNT(texts); i++) {
    size_t length = strlen(*texts[i]) + 1;
    *texts[i] = memcpy(next, *texts[i], length);
    next += length;
  }
  note->size = size;
  note->slice = slice;
  return note;
}

void clw_begin_slice(lua_State *L, clw_command *command, const clw_request *request) {
  const clw_launch_note *launch = request->launch;
  clw_slice slice = {.kind = request->bytes ? CLW_COPY_SLICE : CLW_OTHER_SLICE,
                     .name = request->name,
                     .call = request->call,
                     .label = request->label,
                     .device = command->queue->device,
                     .serial = command->serial,
                     .queued = clw_trace_now(),
                     .bytes = request->bytes};
  const char *op = push_origin(L, &slice, launch && launch->generated);
  if (launch) {
    slice.kind = CLW_KERNEL_SLICE;
    slice.name = op ? op : request->name;
    slice.kernel = launch->generated ? request->name : NULL;
    slice.defines = launch->defines;
    slice.range = launch->range.text;
    slice.group = launch->group.text;
    slice.compiles = launch->compiles;
  }
  command->note = new_note(L, slice);
  lua_pop(L, 1);
  if (command->context->trace_id) clw_trace_name_queue(command->queue);
}

void clw_discard_slice(clw_command *command) {
  clw_free(command->counted.state, command->note, command->note->size);
  command->note = NULL;
}

static int64_t device_time(cl_event event, cl_profiling_info moment) {
  cl_ulong time = 0;
  clGetEventProfilingInfo(event, moment, sizeof time, &time, NULL);
  return (int64_t)time;
}

static void read_times(const clw_command *command, clw_slice *slice) {
  clw_context *context = command->context;
  cl_event first = command->pieces.count ? command->pieces.items[0] : command->event;
  int64_t start = device_time(first, CL_PROFILING_COMMAND_START);
  if (!start) return;
  int64_t end = device_time(command->event, CL_PROFILING_COMMAND_END);
  // One shift for the whole context keeps the commands' order and overlap exactly as the device measured them.
  if (!context->trace_shift) context->trace_shift = slice->queued - device_time(first, CL_PROFILING_COMMAND_QUEUED);
  if (slice->compiles) slice->queued = device_time(first, CL_PROFILING_COMMAND_QUEUED) + context->trace_shift;
  slice->start = start + context->trace_shift;
  slice->duration = end > start ? end - start : 0;
  slice->timed = true;
}

static void record(clw_context *context, clw_queue *queue, const clw_slice *slice) {
  if (context->trace_id) clw_trace_write(context, queue, slice);
  clw_profile_add(context->counted.state->scheduler, slice);
}

void clw_end_slice(clw_command *command) {
  clw_slice *slice = &command->note->slice;
  slice->status = command->status;
  slice->start = slice->queued;
  if (command->on_host) slice->kind = CLW_OTHER_SLICE;
  if (command->event && command->status == CL_SUCCESS && command->queue->profiling) read_times(command, slice);
  record(command->context, command->queue, slice);
  clw_discard_slice(command);
}

void clw_record_build(lua_State *L, clw_context *context, const char *call, const char *defines, int64_t start,
                      cl_int status) {
  clw_slice slice = {.kind = CLW_BUILD_SLICE,
                     .name = "build",
                     .call = call,
                     .kernel = "",
                     .defines = defines ? defines : "",
                     .range = "",
                     .group = "",
                     .device = context->device,
                     .serial = context->counted.state->scheduler->serial + 1,
                     .start = start,
                     .duration = clw_trace_now() - start,
                     .timed = true,
                     .status = status};
  const char *op = push_origin(L, &slice, true);
  slice.label = op ? op : "";
  record(context, NULL, &slice);
  lua_pop(L, 1);
}
