#include "runtime/event.h"

#include <math.h>

#include "base/args.h"
#include "base/collector.h"
#include "base/module.h"
#include "runtime/callbacks.h"
#include "runtime/failure.h"
#include "runtime/pollfd.h"
#include "runtime/queue.h"
#include "runtime/signal.h"
#include "runtime/user_event.h"
#include "runtime/wait.h"

// About what a driver keeps for one.
#define EVENT_WEIGHT CLW_KIB

void clw_push_event(lua_State *L, clw_command *command) {
  clw_collect_if_due(L, EVENT_WEIGHT);
  clw_push_owned(L, &clw_event_class, sizeof(clw_object), command, command->context);
  clw_set_weight(command, EVENT_WEIGHT);
}

static void export_event(clw_command *command) {
  if (command->phase == CLW_UNSET && !command->exported) command->counted.state->scheduler->exported_user_count++;
  command->exported = true;
  clw_follow_if_outside(command);
}

void clw_push_outside_event(lua_State *L, clw_context *context, cl_event handle) {
  cl_command_type type = 0;
  clw_check_status(L, clGetEventInfo(handle, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL), "clGetEventInfo", NULL);
  clw_command *command = clw_command_new(L, context, NULL, 0);
  clw_check_status(L, clRetainEvent(handle), "clRetainEvent", NULL);
  command->event = handle;
  command->user = type == CL_COMMAND_USER;
  command->phase = command->user ? CLW_UNSET : CLW_OUTSIDE;
  export_event(command);
  clw_push_event(L, command);
}

clw_command **clw_check_events(lua_State *L, int index, const char *what, size_t *count) {
  bool single = clw_to_object(L, index, &clw_event_class) != NULL;
  if (!single && !lua_istable(L, index)) clw_raise_expected(L, index, what, "a list of events");
  *count = single ? 1 : clw_check_list(L, index, what);
  clw_command **commands = clw_scratch(L, *count, sizeof(clw_command *));
  for (size_t i = 0; i < *count; i++) {
    if (single) {
      lua_pushvalue(L, index);
    } else {
      lua_geti(L, index, (lua_Integer)i + 1);
    }
    commands[i] = clw_check(L, -1, &clw_event_class, "each item of a list of events");
    lua_pop(L, 1);
  }
  return commands;
}

typedef struct awaited {
  clw_command **commands;
  size_t count, position;
} awaited;

static bool has_ended(clw_command *command) {
  clw_command_refresh(command);
  clw_watch(command);
  return command->phase == CLW_DONE;
}

static bool all_ended(clw_scheduler *scheduler, void *data) {
  (void)scheduler;
  awaited *events = data;
  while (events->position < events->count && has_ended(events->commands[events->position])) events->position++;
  return events->position == events->count;
}

static bool any_ended(clw_scheduler *scheduler, void *data) {
  (void)scheduler;
  awaited *events = data;
  for (events->position = 0; events->position < events->count; events->position++) {
    if (has_ended(events->commands[events->position])) return true;
  }
  return false;
}

static void wait_for_all(lua_State *L, awaited *events, double seconds) {
  clw_wait_or_time_out(L, &(clw_wait){all_ended, events, seconds, .callbacks = true},
                       events->count == 1 ? "the event" : "the events");
  for (size_t i = 0; i < events->count; i++) {
    if (events->commands[i]->status != CL_SUCCESS) clw_raise_command_failure(L, events->commands[i]);
  }
}

static int event_wait(lua_State *L) {
  clw_command *command = clw_check(L, 1, &clw_event_class, NULL);
  wait_for_all(L, &(awaited){&command, 1, 0}, clw_check_seconds(L, 2, HUGE_VAL));
  lua_settop(L, 1);
  return 1;
}

static int lua_wait(lua_State *L) {
  awaited events = {0};
  lua_settop(L, 2);
  events.commands = clw_check_events(L, 1, "the events", &events.count);
  wait_for_all(L, &events, clw_check_seconds(L, 2, HUGE_VAL));
  return 0;
}

static int lua_wait_any(lua_State *L) {
  awaited events = {0};
  lua_settop(L, 2);
  events.commands = clw_check_events(L, 1, "the events", &events.count);
  if (events.count == 0) clw_raise_expected(L, 1, "the events", "a list of at least one event");
  double seconds = clw_check_seconds(L, 2, HUGE_VAL);
  clw_wait_or_time_out(L, &(clw_wait){any_ended, &events, seconds, .callbacks = true}, "any of the events");
  const clw_command *first = events.commands[events.position];
  if (first->status != CL_SUCCESS) clw_raise_command_failure(L, first);
  lua_pushinteger(L, (lua_Integer)events.position + 1);
  return 1;
}

static int lua_poll(lua_State *L) {
  clw_scheduler *scheduler = clw_state_of(L)->scheduler;
  clw_catch_up(L, scheduler);
  clw_pollfd_rearm(scheduler);
  lua_pushinteger(L, (lua_Integer)clw_run_callbacks(L, false));
  return 1;
}

static int context_user_event(lua_State *L) {
  clw_context *context = clw_check(L, 1, &clw_context_class, NULL);
  clw_command *command = clw_command_new(L, context, NULL, 0);
  clw_push_event(L, command); // First: an error after the event exists would release it unset.
  cl_int status = CL_SUCCESS;
  cl_event event = clCreateUserEvent(context->handle, &status);
  clw_check_status(L, status, "clCreateUserEvent", context->device->name);
  command->event = event;
  command->user = true;
  command->phase = CLW_UNSET;
  return 1;
}

static int set_user_event(lua_State *L, cl_int outcome) {
  clw_command *command = clw_check(L, 1, &clw_event_class, NULL);
  if (!command->user) {
    clw_fail(L, CLW_INVALID_ARGUMENT, "make one with ctx:user_event()", "only a user event can be completed or failed");
  }
  clw_command_refresh(command);
  if (command->phase != CLW_UNSET) {
    clw_fail(L, CLW_INVALID_ARGUMENT, "make a new one with ctx:user_event()", "the user event is already set");
  }
  clw_check_status(L, clSetUserEventStatus(command->event, outcome), "clSetUserEventStatus", NULL);
  clw_command_end(command, outcome);
  clw_catch_up(L, command->counted.state->scheduler);
  lua_settop(L, 1);
  return 1;
}

static int event_complete(lua_State *L) { return set_user_event(L, CL_COMPLETE); }

static int event_fail(lua_State *L) { return set_user_event(L, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST); }

static const struct {
  const char *name;
  cl_profiling_info id;
} moments[] = {{"queued", CL_PROFILING_COMMAND_QUEUED},
               {"submit", CL_PROFILING_COMMAND_SUBMIT},
               {"start", CL_PROFILING_COMMAND_START},
               {"finish", CL_PROFILING_COMMAND_END}};
enum { START = 2, FINISH };

// Waits for the command. One that was empty, or a copy on the host, has all zeros.
static void read_profile(lua_State *L, clw_command *command, cl_ulong *times) {
  if (command->user || (command->queue && !command->queue->profiling)) {
    clw_raise(L, &(clw_error){.status = CL_PROFILING_INFO_NOT_AVAILABLE}, "%s has no profile",
              command->user ? "a user event" : "a command on a queue without profiling");
  }
  wait_for_all(L, &(awaited){&command, 1, 0}, HUGE_VAL);
  for (size_t i = 0; command->event && i < CLW_COUNT(moments); i++) {
    clw_check_status(L, clGetEventProfilingInfo(command->event, moments[i].id, sizeof *times, &times[i], NULL),
                     "clGetEventProfilingInfo", NULL);
  }
}

static int event_profile(lua_State *L) {
  cl_ulong times[CLW_COUNT(moments)] = {0};
  read_profile(L, clw_check(L, 1, &clw_event_class, NULL), times);
  lua_createtable(L, 0, CLW_COUNT(moments));
  for (size_t i = 0; i < CLW_COUNT(moments); i++) {
    lua_pushinteger(L, (lua_Integer)times[i]);
    lua_setfield(L, -2, moments[i].name);
  }
  clw_set_printer(L, "profile");
  return 1;
}

static void get_duration(lua_State *L, void *command) {
  cl_ulong times[CLW_COUNT(moments)] = {0};
  read_profile(L, command, times);
  lua_pushnumber(L, times[FINISH] > times[START] ? (double)(times[FINISH] - times[START]) / 1e9 : 0);
}

static bool is_done(lua_State *L, clw_command *command) {
  if (command->phase != CLW_DONE) clw_catch_up(L, command->counted.state->scheduler);
  clw_check_status(L, clw_command_refresh(command), "clGetEventInfo", NULL);
  return command->phase == CLW_DONE;
}

static void get_done(lua_State *L, void *command) { lua_pushboolean(L, is_done(L, command)); }

static void get_status(lua_State *L, void *target) {
  clw_command *command = target;
  cl_int execution = CL_QUEUED;
  if (is_done(L, command)) {
    lua_pushstring(L, command->status == CL_SUCCESS ? "complete" : "failed");
    return;
  }
  if (clw_query_would_block(command)) {
    execution = CL_RUNNING;
  } else if (command->event) {
    clw_check_status(
        L, clGetEventInfo(command->event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof execution, &execution, NULL),
        "clGetEventInfo", NULL);
  }
  lua_pushstring(L, execution == CL_QUEUED ? "queued" : execution == CL_SUBMITTED ? "submitted" : "running");
}

static void get_queue(lua_State *L, void *target) {
  const clw_command *command = target;
  if (command->queue) {
    clw_push_queue(L, command->queue);
  } else {
    lua_pushnil(L);
  }
}

static void get_handle(lua_State *L, void *command) {
  export_event(command);
  is_done(L, command);
  clw_get_handle(L, command);
}

static cl_int ask(void *target, cl_uint id, size_t size, void *value, size_t *size_returned) {
  const clw_command *command = target;
  return command->event ? clGetEventInfo(command->event, id, size, value, size_returned) : CL_INVALID_EVENT;
}

static void *native(void *command) { return ((clw_command *)command)->event; }

// An on_complete entry has a claim of its own, which must not keep a released user event waiting.
static void release(lua_State *L, void *command) {
  (void)L;
  clw_abandon_user_event(command);
}

#define TYPE(name) CLW_CONSTANT(CL_COMMAND_, name)
static const clw_constant types[] = {TYPE(NDRANGE_KERNEL),
                                     TYPE(TASK),
                                     TYPE(NATIVE_KERNEL),
                                     TYPE(READ_BUFFER),
                                     TYPE(WRITE_BUFFER),
                                     TYPE(COPY_BUFFER),
                                     TYPE(READ_IMAGE),
                                     TYPE(WRITE_IMAGE),
                                     TYPE(COPY_IMAGE),
                                     TYPE(COPY_IMAGE_TO_BUFFER),
                                     TYPE(COPY_BUFFER_TO_IMAGE),
                                     TYPE(MAP_BUFFER),
                                     TYPE(MAP_IMAGE),
                                     TYPE(UNMAP_MEM_OBJECT),
                                     TYPE(MARKER),
                                     TYPE(READ_BUFFER_RECT),
                                     TYPE(WRITE_BUFFER_RECT),
                                     TYPE(COPY_BUFFER_RECT),
                                     TYPE(USER),
                                     TYPE(BARRIER),
                                     TYPE(MIGRATE_MEM_OBJECTS),
                                     TYPE(FILL_BUFFER),
                                     TYPE(FILL_IMAGE),
                                     TYPE(SVM_FREE),
                                     TYPE(SVM_MEMCPY),
                                     TYPE(SVM_MEMFILL),
                                     TYPE(SVM_MAP),
                                     TYPE(SVM_UNMAP),
                                     {0}};

static const clw_query queries[] = {
    CLW_QUERY_OF(CL_EVENT_, COMMAND_TYPE, CLW_ENUM, types), CLW_QUERY(CL_EVENT_, COMMAND_EXECUTION_STATUS, CLW_NUMBER),
    CLW_QUERY(CL_EVENT_, COMMAND_QUEUE, CLW_HANDLE),        CLW_QUERY(CL_EVENT_, CONTEXT, CLW_HANDLE),
    CLW_QUERY(CL_EVENT_, REFERENCE_COUNT, CLW_NUMBER),      {0},
};
static const luaL_Reg methods[] = {
    {"wait", event_wait},         {"profile", event_profile}, {"on_complete", clw_add_callback},
    {"complete", event_complete}, {"fail", event_fail},       {NULL, NULL}};
static const clw_field fields[] = {{"done", get_done},
                                   {"status", get_status},
                                   {"command_execution_status", get_status},
                                   {"duration", get_duration},
                                   {"command_queue", get_queue},
                                   {"context", clw_get_parent},
                                   {"handle", get_handle},
                                   {0}};

const clw_class clw_event_class = {.name = "event",
                                   .methods = methods,
                                   .fields = fields,
                                   .queries = queries,
                                   .ask = ask,
                                   .native = native,
                                   .release = release};

void clw_open_events(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"wait", lua_wait}, {"wait_any", lua_wait_any}, {"poll", lua_poll}, {"pollfd", clw_get_pollfd}, {NULL, NULL}};
  static const luaL_Reg context_methods[] = {{"user_event", context_user_event}, {NULL, NULL}};
  clw_define_class(L, &clw_event_class);
  clw_define_printer(L, "profile");
  clw_add_public(L, functions);
  clw_add_methods(L, &clw_context_class, context_methods);
}
