// A command is made done, and becomes held or running only when it is started, so a raise before that leaves nothing to
// undo. While it is held or running it holds a reference to itself, and through its uses to all that it touches.
// clw_command_end is the only way out, and the only place where memory is let go and a failure is recorded.
//
// The running commands of a queue are listed in the order in which the driver got them. A queue is busy exactly while
// that list is not empty. Nothing here calls Lua or raises, but for clw_command_new.
#include "runtime/command.h"

#include "base/error.h"
#include "runtime/batch.h"
#include "runtime/callbacks.h"
#include "runtime/failure.h"
#include "runtime/held.h"
#include "runtime/pollfd.h"
#include "runtime/queue.h"
#include "runtime/signal.h"
#include "runtime/slice.h"
#include "runtime/user_event.h"
#include "runtime/wait.h"

void clw_scheduler_open(lua_State *L, clw_state *state) {
  clw_scheduler *scheduler = clw_alloc(L, sizeof *scheduler);
  *scheduler = (clw_scheduler){.state = state};
  clw_link *lists[] = {
      &scheduler->contexts,  &scheduler->spoiled,       &scheduler->busy_queues, &scheduler->unflushed_queues,
      &scheduler->outside,   &scheduler->held,          &scheduler->woken,       &scheduler->due_callbacks,
      &scheduler->exit_link, &scheduler->fault_reports, &scheduler->profiles};
  for (size_t i = 0; i < CLW_COUNT(lists); i++) clw_list_init(lists[i]);
  state->scheduler = scheduler;
}

void clw_scheduler_close(clw_state *state) {
  clw_scheduler *scheduler = state->scheduler;
  clw_signal_close(scheduler);
  clw_free_fault_reports(scheduler);
  clw_stack_free(state, &scheduler->dependencies);
  clw_stack_free(state, &scheduler->events);
  clw_free(state, scheduler, sizeof *scheduler);
  state->scheduler = NULL;
}

static void destroy(clw_counted *counted) {
  clw_command *command = (clw_command *)counted;
  if (command->interest) clw_pollfd_forget(command);
  // Only an event that C code controls can be left unended.
  if (command->phase != CLW_DONE) clw_list_remove(&command->link);
  if (command->phase == CLW_UNSET) clw_scheduler_of(command)->exported_user_count--;
  if (command->event && command->user) {
    clw_release_user_event(command);
  } else if (command->event) {
    clReleaseEvent(command->event);
  }
  for (size_t i = 0; i < command->pieces.count; i++) clReleaseEvent(command->pieces.items[i]);
  if (command->pieces.items) clw_stack_free(counted->state, &command->pieces);
  if (command->notice) clw_drop_notice(command->notice);
  if (command->note) clw_discard_slice(command);
  clw_drop(command->queue);
}

static void unclaimed(clw_counted *counted) { clw_abandon_user_event((clw_command *)counted); }

static void revoked(clw_counted *counted) { clw_make_callbacks_due((clw_command *)counted); }

clw_command *clw_command_new(lua_State *L, clw_context *context, clw_queue *queue, size_t use_count) {
  static const clw_lifetime lifetime = {destroy, unclaimed, revoked};
  clw_command *command = clw_new(L, &lifetime, sizeof *command + use_count * sizeof(clw_use), context);
  clw_list_init(&command->link);
  clw_list_init(&command->dependants);
  clw_list_init(&command->callbacks);
  command->context = context;
  command->queue = queue ? clw_retain(queue) : NULL;
  command->serial = ++clw_scheduler_of(command)->serial;
  return command;
}

static void set_busy(clw_queue *queue, bool busy) {
  clw_scheduler *scheduler = queue->counted.state->scheduler;
  if (busy) {
    clw_list_append(&scheduler->busy_queues, &queue->busy_link);
    queue->polled = clw_has_quirk(queue->device, CLW_QUIRK_LATE_CALLBACKS);
  } else {
    clw_list_remove(&queue->busy_link);
    clw_list_remove(&queue->unflushed_link);
    queue->batch_length = 0;
  }
  size_t step = busy ? 1 : SIZE_MAX;
  scheduler->busy_count += step;
  if (queue->polled) scheduler->polled_count += step;
}

void clw_command_end(clw_command *command, cl_int status) {
  bool pending = command->phase == CLW_HELD || command->phase == CLW_RUNNING;
  if (command->interest) clw_pollfd_forget(command);
  if (command->observer) clw_dismiss_observer(command);
  if (command->phase == CLW_HELD) clw_leave_hold(command);
  if (command->phase == CLW_UNSET && command->exported) clw_scheduler_of(command)->exported_user_count--;
  if (command->phase == CLW_RUNNING && (command->queue->running_count -= 1 + command->joined_count) == 0)
    set_busy(command->queue, false);
  clw_list_remove(&command->link);
  command->phase = CLW_DONE;
  command->status = status;
  if (status != CL_SUCCESS) clw_record_failure(command);
  if (command->note) clw_end_slice(command);
  if (!clw_list_empty(&command->dependants)) clw_wake_dependants(command);
  if (!clw_list_empty(&command->callbacks)) clw_make_callbacks_due(command);
  clw_use *end = command->uses + command->use_count;
  for (clw_use *use = command->uses; use < end; use++) {
    if (use->listed) clw_unlist_use(use);
    if (use->root) ((clw_resource *)use->kept)->use_count--;
  }
  for (clw_use *use = command->uses; use < end; use++) clw_drop(use->kept);
  command->use_count = 0;
  if (pending) clw_drop(command);
}

bool clw_driver_can_order(const clw_command *before, const clw_command *command) {
  bool in_driver = before->phase == CLW_RUNNING || before->phase == CLW_OUTSIDE;
  return in_driver && !command->on_host && before->context == command->context;
}

cl_int clw_add_to_wait_list(const clw_command *command, clw_command *before) {
  clw_scheduler *scheduler = clw_scheduler_of(command);
  bool same_line = before->queue && before->queue == command->queue && !before->queue->out_of_order;
  if (before->phase == CLW_DONE || same_line) return CL_SUCCESS;
  if (!clw_stack_reserve(scheduler->state, &scheduler->events)) return CL_OUT_OF_HOST_MEMORY;
  cl_int status = before->queue && before->queue != command->queue ? clw_queue_flush(before->queue) : CL_SUCCESS;
  if (status == CL_SUCCESS) scheduler->events.items[scheduler->events.count++] = clw_fence_of(before)->event;
  return status;
}

static void note_running(clw_command *command, clw_queue *queue) {
  if (command->phase == CLW_HELD) {
    clw_leave_hold(command);
  } else {
    clw_retain(command);
  }
  command->phase = CLW_RUNNING;
  clw_list_append(&queue->running, &command->link);
  if (queue->running_count++ == 0) set_busy(queue, true);
  if (queue->batch_length == 0) queue->batch = command->serial;
  queue->batch_length = command->event ? 0 : queue->batch_length + 1;
  command->counted.batch = queue->batch;
  // Before the flush, since this call would block too.
  if (clw_has_quirk(queue->device, CLW_QUIRK_EVENT_QUERIES_BLOCK) && command->is_launch && command->event)
    clw_ring_at_end(command);
  if (clw_list_empty(&queue->unflushed_link))
    clw_list_append(&clw_scheduler_of(command)->unflushed_queues, &queue->unflushed_link);
  // A wait flushes again if this fails.
  if (!clw_has_quirk(queue->device, CLW_QUIRK_STARTS_UNFLUSHED)) clw_queue_flush(queue);
  if (!clw_list_empty(&command->dependants)) clw_wake_dependants(command);
  if (clw_list_empty(&command->callbacks)) return;
  clw_watch(command);
  clw_pollfd_watch(command, CLW_ANY_END);
}

cl_int clw_give_to_driver(clw_command *command, clw_submit submit, const void *arguments) {
  clw_queue *queue = command->queue;
  if (!queue || command->on_host) return submit(arguments, &(clw_submission){.command = command});
  const clw_stack *waits = &clw_scheduler_of(command)->events;
  bool batched = command->eventless && command->phase != CLW_HELD && !waits->count && clw_batch_has_room(queue);
  // The commands before it must not have to wait, to be seen to end, for whatever it waits for.
  bool is_fence = !waits->count && clw_has_sticky_failures(queue);
  cl_int status = batched || is_fence ? CL_SUCCESS : clw_queue_fence(queue);
  if (status != CL_SUCCESS) return status;
  cl_event event = NULL;
  clw_submission to = {queue->handle, (cl_uint)waits->count, waits->count ? (cl_event *)waits->items : NULL, &event,
                       command};
  status = batched ? clw_submit_to_batch(command, submit, arguments) : submit(arguments, &to);
  if (status != CL_SUCCESS) return status;
  command->event = event;
  note_running(command, queue);
  return CL_SUCCESS;
}

cl_int clw_command_start(clw_command *command, clw_submit submit, const void *arguments, size_t size) {
  clw_scheduler *scheduler = clw_scheduler_of(command);
  clw_command **dependencies = (clw_command **)scheduler->dependencies.items;
  bool held = command->queue && command->queue->held_count && clw_is_behind_held(command);
  for (size_t i = 0; !held && i < scheduler->dependencies.count; i++) {
    held = dependencies[i]->host_stamp == command->serial || !clw_driver_can_order(dependencies[i], command);
  }
  if (held) return clw_hold_back(command, submit, arguments, size);
  scheduler->events.count = 0;
  for (size_t i = 0; i < scheduler->dependencies.count; i++) {
    cl_int status = clw_add_to_wait_list(command, dependencies[i]);
    if (status != CL_SUCCESS) return status;
  }
  return clw_give_to_driver(command, submit, arguments);
}
