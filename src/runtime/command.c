#include "runtime/command.h"

#include <string.h>

#include "base/error.h"
#include "runtime/failure.h"
#include "runtime/queue.h"
#include "runtime/trace.h"
#include "runtime/wait.h"

// What a held command needs to be submitted later. Its dependencies follow the arguments.
typedef struct clw_hold {
  size_t size, dependency_count;
  clw_dependency *dependencies;
  clw_submit submit;
  max_align_t arguments[];
} clw_hold;

void clw_scheduler_open(lua_State *L, clw_state *state) {
  clw_scheduler *scheduler = clw_alloc(L, sizeof *scheduler);
  *scheduler = (clw_scheduler){.state = state};
  clw_list_init(&scheduler->contexts);
  clw_list_init(&scheduler->busy_queues);
  clw_list_init(&scheduler->held);
  clw_list_init(&scheduler->spoiled);
  clw_list_init(&scheduler->exit_link);
  state->scheduler = scheduler;
}

void clw_scheduler_close(clw_state *state) {
  clw_scheduler *scheduler = state->scheduler;
  clw_signal_close(scheduler);
  clw_stack_free(state, &scheduler->dependencies);
  clw_stack_free(state, &scheduler->events);
  clw_free(state, scheduler, sizeof *scheduler);
  state->scheduler = NULL;
}

void clw_resource_init(clw_resource *resource, const clw_resource_hooks *hooks) {
  resource->hooks = hooks;
  resource->root = resource;
  clw_list_init(&resource->uses);
  clw_list_init(&resource->spoiled_link);
}

void clw_resource_end(clw_resource *resource) { clw_list_remove(&resource->spoiled_link); }

static clw_scheduler *scheduler_of(const clw_command *command) { return command->counted.state->scheduler; }

static void destroy(clw_counted *counted) {
  clw_command *command = (clw_command *)counted;
  if (command->phase == CLW_GATE) scheduler_of(command)->gates_exported--; // Any other has ended by now.
  if (command->event) clReleaseEvent(command->event);
  for (size_t i = 0; i < command->pieces.count; i++) clReleaseEvent(command->pieces.items[i]);
  clw_stack_free(counted->state, &command->pieces);
  clw_trace_discard(command);
  clw_drop(command->queue);
}

void clw_abandon_gate(clw_command *command) {
  if (command->phase != CLW_GATE || command->exported) return;
  if (command->event) clSetUserEventStatus(command->event, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
  clw_command_end(command, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
}

static void unclaimed(clw_counted *counted) { clw_abandon_gate((clw_command *)counted); }

clw_command *clw_command_new(lua_State *L, clw_context *context, clw_queue *queue, size_t use_count) {
  static const clw_lifetime lifetime = {.destroy = destroy, .unclaimed = unclaimed};
  clw_command *command = clw_new(L, &lifetime, sizeof *command + use_count * sizeof(clw_use), context);
  clw_list_init(&command->link);
  command->context = context;
  command->queue = queue ? clw_retain(queue) : NULL;
  command->serial = ++scheduler_of(command)->serial;
  command->phase = CLW_DONE;
  return command;
}

static void leave_hold(clw_command *command) {
  clw_hold *hold = command->hold;
  clw_list_remove(&command->link);
  scheduler_of(command)->held_count--;
  if (command->queue) {
    command->queue->held_count--;
    command->queue->held_barriers -= command->barrier;
  }
  for (size_t i = 0; i < hold->dependency_count; i++) clw_drop(hold->dependencies[i].command);
  clw_free(command->counted.state, hold, hold->size);
  command->hold = NULL;
}

void clw_command_end(clw_command *command, cl_int status) {
  bool pending = command->phase == CLW_HELD || command->phase == CLW_RUNNING;
  if (command->phase == CLW_HELD) leave_hold(command);
  if (command->phase == CLW_GATE && command->exported) scheduler_of(command)->gates_exported--;
  if (command->phase == CLW_RUNNING) {
    clw_list_remove(&command->link);
    if (--command->queue->running_count == 0) clw_list_remove(&command->queue->busy_link);
  }
  command->phase = CLW_DONE;
  command->status = status;
  if (status != CL_SUCCESS) clw_record_failure(command);
  if (command->note) clw_trace_command(command);
  for (size_t i = 0; i < command->use_count; i++) clw_list_remove(&command->uses[i].link);
  for (size_t i = 0; i < command->use_count; i++) clw_drop(command->uses[i].kept);
  command->use_count = 0;
  if (pending) clw_drop(command);
}

// Some drivers run a command, and call it a success, although the one that made its input failed.
static cl_int inherit_failure(clw_command *command) {
  for (size_t i = 0; i < command->use_count; i++) {
    const clw_use *use = &command->uses[i];
    const clw_failure *failure = use->root ? clw_spoiled_by(use->root, use->begin, use->end) : NULL;
    if (!failure || failure->serial > command->serial) continue;
    command->cause = failure->cause;
    return CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
  }
  return CL_SUCCESS;
}

static cl_int ask_driver(clw_command *command, bool *ended) {
  cl_int execution = CL_QUEUED;
  cl_int status = clGetEventInfo(command->event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof execution, &execution, NULL);
  for (size_t i = 0; status == CL_SUCCESS && execution == CL_COMPLETE && i < command->pieces.count; i++) {
    status =
        clGetEventInfo(command->pieces.items[i], CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof execution, &execution, NULL);
  }
  *ended = status == CL_SUCCESS && execution <= CL_COMPLETE;
  if (!*ended) return status;
  if (execution == CL_COMPLETE) execution = inherit_failure(command);
  clw_command_end(command, execution);
  return CL_SUCCESS;
}

static clw_command *next_to_ask(const clw_scheduler *scheduler) {
  clw_command *oldest = NULL;
  CLW_EACH(link, &scheduler->busy_queues) {
    clw_queue *queue = CLW_ITEM(link, clw_queue, busy_link);
    clw_command *command = queue->cursor == &queue->running ? NULL : CLW_ITEM(queue->cursor, clw_command, link);
    if (command && (!oldest || command->serial < oldest->serial)) oldest = command;
  }
  return oldest;
}

// Oldest first across all queues, so that a failure is known before the commands that took its output are judged.
static cl_int poll_running(clw_scheduler *scheduler) {
  cl_int first_failure = CL_SUCCESS;
  CLW_EACH(link, &scheduler->busy_queues) {
    clw_queue *queue = CLW_ITEM(link, clw_queue, busy_link);
    queue->cursor = queue->running.next;
  }
  for (clw_command *command; (command = next_to_ask(scheduler));) {
    clw_queue *queue = command->queue;
    queue->cursor = command->link.next;
    bool ended = false;
    cl_int status = ask_driver(command, &ended);
    if (!ended && (status != CL_SUCCESS || !queue->out_of_order)) queue->cursor = &queue->running;
    if (first_failure == CL_SUCCESS) first_failure = status;
  }
  return first_failure;
}

static bool is_outside(const clw_command *command) {
  return command->phase == CLW_OUTSIDE || (command->phase == CLW_GATE && command->exported);
}

cl_int clw_command_refresh(clw_command *command) {
  bool ended = false;
  cl_int status = is_outside(command) ? ask_driver(command, &ended) : CL_SUCCESS;
  if (status != CL_SUCCESS) scheduler_of(command)->failed_query = status;
  return status;
}

static bool driver_can_order(clw_dependency dependency, const clw_command *command) {
  const clw_command *before = dependency.command;
  bool in_driver = before->phase == CLW_RUNNING || before->phase == CLW_OUTSIDE;
  return in_driver && !dependency.on_host && !command->on_host && before->context == command->context;
}

static clw_dependency dependency_on(clw_command *before, const clw_command *command) {
  return (clw_dependency){before, before->host_stamp == command->serial, before->binding_stamp == command->serial};
}

// Adds `before` to the scheduler's wait list, unless the queue's own order covers it.
static cl_int add_to_wait_list(const clw_command *command, const clw_command *before) {
  clw_scheduler *scheduler = scheduler_of(command);
  bool same_line = before->queue && before->queue == command->queue && !before->queue->out_of_order;
  if (before->phase == CLW_DONE || same_line) return CL_SUCCESS;
  if (!clw_stack_reserve(scheduler->state, &scheduler->events)) return CL_OUT_OF_HOST_MEMORY;
  scheduler->events.items[scheduler->events.count++] = before->event;
  return before->queue && before->queue != command->queue ? clw_queue_flush(before->queue) : CL_SUCCESS;
}

// With the scheduler's wait list.
static cl_int give_to_driver(clw_command *command, clw_submit submit, const void *arguments) {
  clw_scheduler *scheduler = scheduler_of(command);
  clw_queue *queue = command->on_host ? NULL : command->queue;
  cl_event event = NULL;
  cl_uint count = (cl_uint)scheduler->events.count;
  clw_submission to = {queue ? queue->handle : NULL, count, count ? (cl_event *)scheduler->events.items : NULL, &event,
                       command};
  cl_int status = submit(arguments, &to);
  if (status != CL_SUCCESS || !queue) return status;
  if (command->phase == CLW_HELD) {
    leave_hold(command);
  } else {
    clw_retain(command);
  }
  command->event = event;
  command->phase = CLW_RUNNING;
  clw_list_append(&queue->running, &command->link);
  if (queue->running_count++ == 0) clw_list_append(&scheduler->busy_queues, &queue->busy_link);
  queue->unflushed = true;
  return CL_SUCCESS;
}

static cl_int hold_back(clw_command *command, clw_submit submit, const void *arguments, size_t size) {
  clw_scheduler *scheduler = scheduler_of(command);
  size_t count = scheduler->dependencies.count, padded = clw_round_up(size, sizeof(max_align_t));
  size_t total = sizeof(clw_hold) + padded + count * sizeof(clw_dependency);
  clw_hold *hold = clw_try_alloc(scheduler->state, total);
  if (!hold) return CL_OUT_OF_HOST_MEMORY;
  *hold = (clw_hold){total, count, (void *)((char *)hold->arguments + padded), submit};
  if (size) memcpy(hold->arguments, arguments, size);
  for (size_t i = 0; i < count; i++) {
    clw_command *before = scheduler->dependencies.items[i];
    hold->dependencies[i] = dependency_on(clw_retain(before), command);
  }
  command->hold = hold;
  command->phase = CLW_HELD;
  clw_list_append(&scheduler->held, &((clw_command *)clw_retain(command))->link);
  scheduler->held_count++;
  scheduler->held_can_move = true; // Until a poll finds otherwise.
  if (command->queue) {
    command->queue->held_count++;
    command->queue->held_barriers += command->barrier;
  }
  return CL_SUCCESS;
}

static bool waits_for_all_before(const clw_command *command) {
  return command->after_all || !command->queue->out_of_order;
}

cl_int clw_command_start(clw_command *command, clw_submit submit, const void *arguments, size_t size) {
  clw_scheduler *scheduler = scheduler_of(command);
  const clw_queue *queue = command->queue;
  clw_command **dependencies = (clw_command **)scheduler->dependencies.items;
  bool held = queue && (waits_for_all_before(command) ? queue->held_count : queue->held_barriers) > 0;
  for (size_t i = 0; !held && i < scheduler->dependencies.count; i++) {
    held = !driver_can_order(dependency_on(dependencies[i], command), command);
  }
  if (held) return hold_back(command, submit, arguments, size);
  scheduler->events.count = 0;
  for (size_t i = 0; i < scheduler->dependencies.count; i++) {
    cl_int status = add_to_wait_list(command, dependencies[i]);
    if (status != CL_SUCCESS) return status;
  }
  return give_to_driver(command, submit, arguments);
}

static void wait_behind(clw_scheduler *scheduler, clw_command *before) {
  if (before->phase == CLW_RUNNING || before->phase == CLW_OUTSIDE) scheduler->held_can_move = true;
  if (before->phase != CLW_HELD) clw_watch(before);
}

static void inherit_doom(clw_command *command) {
  const clw_hold *hold = command->hold;
  for (size_t i = 0; i < hold->dependency_count; i++) {
    clw_command *before = hold->dependencies[i].command;
    clw_command_refresh(before);
    if (command->status || !hold->dependencies[i].binding || before->phase != CLW_DONE || !before->status) continue;
    command->status = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    command->cause = before->cause ? before->cause : before->serial;
  }
}

// A doomed command still ends only after the work before it, because later commands are ordered by it alone.
static bool must_stay(clw_command *command, bool doomed) {
  clw_scheduler *scheduler = scheduler_of(command);
  const clw_queue *queue = command->queue;
  if (queue && (waits_for_all_before(command) ? queue->one_stays : queue->barrier_stays)) return true;
  for (size_t i = 0; i < command->hold->dependency_count; i++) {
    clw_command *before = command->hold->dependencies[i].command;
    if (before->phase == CLW_DONE ||
        (doomed ? before->phase == CLW_GATE : driver_can_order(command->hold->dependencies[i], command)))
      continue;
    wait_behind(scheduler, before);
    return true;
  }
  if (!doomed || !queue || queue->out_of_order || queue->running_count == 0) return false;
  wait_behind(scheduler, CLW_ITEM(queue->running.prev, clw_command, link));
  return true;
}

static cl_int let_go(clw_command *command) {
  const clw_hold *hold = command->hold;
  cl_int status = CL_SUCCESS;
  scheduler_of(command)->events.count = 0;
  for (size_t i = 0; status == CL_SUCCESS && i < hold->dependency_count; i++) {
    status = add_to_wait_list(command, hold->dependencies[i].command);
  }
  return status == CL_SUCCESS ? give_to_driver(command, hold->submit, hold->arguments) : status;
}

static void move_held(clw_scheduler *scheduler) {
  scheduler->held_can_move = false;
  CLW_EACH(link, &scheduler->held) {
    clw_queue *queue = CLW_ITEM(link, clw_command, link)->queue;
    if (queue) queue->one_stays = queue->barrier_stays = false;
  }
  CLW_EACH(link, &scheduler->held) {
    clw_command *command = CLW_ITEM(link, clw_command, link);
    inherit_doom(command);
    if (command->status == CL_SUCCESS && !must_stay(command, false)) {
      command->status = let_go(command);
      if (command->phase == CLW_RUNNING) continue;
      if (command->on_host) {
        clw_command_end(command, command->status);
        continue;
      }
    }
    if (command->status != CL_SUCCESS && !must_stay(command, true)) {
      clw_command_end(command, command->status);
    } else if (command->queue) {
      command->queue->one_stays = true;
      command->queue->barrier_stays |= command->barrier;
    }
  }
}

cl_int clw_poll(clw_scheduler *scheduler) {
  cl_int status = poll_running(scheduler);
  if (scheduler->held_count) move_held(scheduler);
  return status;
}

void clw_fail_lost_queues(clw_scheduler *scheduler) {
  CLW_EACH(busy, &scheduler->busy_queues) {
    clw_queue *queue = CLW_ITEM(busy, clw_queue, busy_link);
    if (clFlush(queue->handle) != CL_DEVICE_NOT_AVAILABLE) continue;
    clw_retain(queue);
    CLW_EACH(link, &queue->running) clw_command_end(CLW_ITEM(link, clw_command, link), CL_DEVICE_NOT_AVAILABLE);
    clw_drop(queue);
  }
}

void clw_fail_held(clw_scheduler *scheduler) {
  CLW_EACH(link, &scheduler->held) {
    clw_command_end(CLW_ITEM(link, clw_command, link), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
  }
}
