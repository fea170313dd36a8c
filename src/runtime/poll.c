// Learning from the driver which commands have ended.
//
// A batch ends when all of its events have, and fails if any has.
//
// A poll first gathers what has ended and then ends it, oldest first if anything has failed, so that a failure is known
// before the commands that took its output are judged.
#include "base/error.h"
#include "runtime/failure.h"
#include "runtime/held.h"
#include "runtime/pollfd.h"
#include "runtime/queue.h"
#include "runtime/signal.h"

static cl_int ask_event(const clw_command *command, cl_event event, cl_int *execution) {
  cl_int status = clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof *execution, execution, NULL);
  if (!clw_is_kernel_fault(command->context->device, status)) return status;
  *execution = status;
  return CL_SUCCESS;
}

// Joins their statuses to `execution`, which is running while any is, and otherwise failed if any has.
static cl_int ask_pieces(const clw_command *command, cl_int *execution) {
  cl_int status = CL_SUCCESS;
  for (size_t i = 0; status == CL_SUCCESS && *execution <= CL_COMPLETE && i < command->pieces.count; i++) {
    cl_int own = CL_QUEUED;
    status = ask_event(command, command->pieces.items[i], &own);
    if (own > CL_COMPLETE || *execution == CL_COMPLETE) *execution = own;
  }
  return status;
}

cl_int clw_ask_driver(const clw_command *command, cl_int *execution) {
  if (clw_query_would_block(command)) return CL_SUCCESS;
  cl_int status = ask_event(command, command->event, execution);
  return status == CL_SUCCESS ? ask_pieces(command, execution) : status;
}

static cl_int ask_batch(const clw_command *first, const clw_command *fence, cl_int *execution) {
  cl_int status = clw_ask_driver(fence, execution);
  for (; first != fence && status == CL_SUCCESS && *execution <= CL_COMPLETE;
       first = CLW_ITEM(first->link.next, clw_command, link))
    status = ask_pieces(first, execution);
  return status;
}

// A status alone does not make a command's writes visible to the host. This does, and returns at once.
static void synchronize(const clw_command *complete) {
  if (complete) clWaitForEvents(1, &complete->event);
}

typedef struct harvest {
  clw_link ended;
  size_t count;
  bool has_failure;
  cl_int failed_query;
} harvest;

static void gather_batch(harvest *found, clw_command *first, clw_command *fence, cl_int execution) {
  for (clw_command *command = first, *next = NULL;; command = next) {
    next = CLW_ITEM(command->link.next, clw_command, link);
    clw_list_move(&found->ended, &command->link);
    found->count++;
    if (execution != CL_COMPLETE) {
      found->has_failure = true;
      command->status = execution;
      command->batched = first != fence || fence->joined_count > 0;
      command->cause = first->serial;
    } else if (command->observer) {
      command->status = clw_dismiss_observer(command);
      found->has_failure |= command->status != CL_SUCCESS;
    }
    if (command == fence) return;
  }
}

static void gather(harvest *found, clw_queue *queue) {
  const clw_command *complete = NULL;
  if (!clw_has_sticky_failures(queue)) clw_queue_fence(queue); // There it asks nothing of the driver.
  for (clw_link *link = queue->running.next; link != &queue->running;) {
    clw_command *first = CLW_ITEM(link, clw_command, link), *fence = clw_fence_of(first);
    if (!fence) break;
    link = fence->link.next;
    cl_int execution = CL_QUEUED, status = ask_batch(first, fence, &execution);
    if (found->failed_query == CL_SUCCESS) found->failed_query = status;
    if (status != CL_SUCCESS || (execution > CL_COMPLETE && !queue->out_of_order)) break;
    if (execution > CL_COMPLETE) continue;
    gather_batch(found, first, fence, execution);
    if (execution != CL_COMPLETE) continue;
    if (queue->out_of_order) synchronize(complete);
    complete = fence;
  }
  synchronize(complete);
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

static clw_command *next_in_batch(const clw_command *command, const clw_link *ended) {
  for (clw_link *link = command->link.next; !command->event && link != ended; link = link->next) {
    if (CLW_ITEM(link, clw_command, link)->counted.batch == command->counted.batch)
      return CLW_ITEM(link, clw_command, link);
  }
  return NULL;
}

// A launch that joined a batch has no uses of its own, so it may have taken what any command of the batch read to
// what any wrote. `first` and the rest of its batch are in `ended`.
static void inherit_failure_together(clw_command *first, const clw_link *ended) {
  clw_command *heir = NULL;
  bool joined = false;
  for (clw_command *command = first; command; command = next_in_batch(command, ended)) {
    joined |= command->joined_count > 0;
    if (!heir && inherit_failure(command) != CL_SUCCESS) heir = command;
  }
  for (clw_command *command = first; joined && heir && command; command = next_in_batch(command, ended)) {
    command->status = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    command->cause = heir->cause;
  }
}

static uint64_t serial_of(clw_link *link) { return CLW_ITEM(link, clw_command, link)->serial; }

static cl_int poll_running(clw_scheduler *scheduler) {
  harvest found = {0};
  clw_list_init(&found.ended);
  // What was running when it was asked may have ended, and let a dependant end, before that one was asked.
  for (bool again = true; again;) {
    size_t before = found.count;
    again = scheduler->busy_count > 1;
    CLW_EACH(link, &scheduler->busy_queues) {
      clw_queue *queue = CLW_ITEM(link, clw_queue, busy_link);
      gather(&found, queue);
      again |= queue->out_of_order;
    }
    again &= found.count > before;
  }
  bool doubtful = found.has_failure || !clw_list_empty(&scheduler->spoiled);
  if (doubtful) clw_list_sort(&found.ended, serial_of);
  CLW_EACH(link, &found.ended) {
    clw_command *command = CLW_ITEM(link, clw_command, link);
    bool opens_batch = command->counted.batch == command->serial;
    if (doubtful && opens_batch && !command->status) inherit_failure_together(command, &found.ended);
    clw_command_end(command, command->status || !doubtful ? command->status : inherit_failure(command));
  }
  scheduler->busy_after_poll = scheduler->busy_count;
  return found.failed_query;
}

cl_int clw_command_refresh(clw_command *command) {
  if (!clw_is_outside(command)) return CL_SUCCESS;
  cl_int execution = CL_QUEUED, status = clw_ask_driver(command, &execution);
  if (status != CL_SUCCESS) {
    clw_scheduler_of(command)->failed_status = status;
    clw_scheduler_of(command)->failed_call = "clGetEventInfo";
  } else if (execution <= CL_COMPLETE) {
    if (execution == CL_COMPLETE) synchronize(command);
    clw_command_end(command, execution);
  }
  return status;
}

void clw_follow_if_outside(clw_command *command) {
  bool awaited = !clw_list_empty(&command->dependants) || !clw_list_empty(&command->callbacks);
  if (!awaited || !clw_is_outside(command)) return;
  clw_list_move(&clw_scheduler_of(command)->outside, &command->link);
  clw_pollfd_watch(command, CLW_ANY_END);
}

cl_int clw_poll(clw_scheduler *scheduler) {
  cl_int status = poll_running(scheduler);
  CLW_EACH(link, &scheduler->outside) clw_command_refresh(CLW_ITEM(link, clw_command, link));
  clw_move_held(scheduler);
  return status;
}

void clw_catch_up(lua_State *L, clw_scheduler *scheduler) {
  clw_check_status(L, clw_poll(scheduler), "clGetEventInfo", NULL);
  clw_check_status(L, clw_flush_all(scheduler), "clFlush", NULL);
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
