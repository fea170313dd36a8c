// A command that waits for a user event, for another context or for host work, or that is host work, is held back here
// and given to the driver only when nothing of that kind stands before it. Drivers hang, abort or run the command
// anyway when an event in a wait list fails, so none of them ever sees a user event.
//
// All that a held command waits for is a dependency, its place in its queue included. It is looked at again only when
// one of them has changed, and then from the first that was still open, so a line of any length costs linear time.
//
// A doomed command is one whose `status` is set while it is held. It never reaches the driver, but ends only after the
// work before it, because later commands are ordered by it alone.
#include "runtime/held.h"

#include <assert.h>
#include <string.h>

#include "runtime/pollfd.h"
#include "runtime/queue.h"
#include "runtime/wait.h"

typedef enum dependency_kind {
  IN_LINE,   // `before` must have left its hold.
  IN_DRIVER, // The driver may order the two, if it has both.
  ON_HOST,   // `before` must have ended.
} dependency_kind;

typedef struct dependency {
  clw_link link; // In the dependants of `before`.
  clw_command *before, *after;
  dependency_kind kind;
  bool feeds; // A failure of `before` dooms `after`.
} dependency;

// Its dependencies follow the arguments, with room for one more.
typedef struct clw_hold {
  clw_link link, woken_link;
  clw_command *command;
  size_t size, count, first_open;
  dependency *dependencies;
  bool behind_work;
  clw_submit submit;
  max_align_t arguments[];
} clw_hold;

static bool follows_all_before(const clw_command *command) {
  return command->after_all || !command->queue->out_of_order;
}

bool clw_is_behind_held(const clw_command *command) {
  return follows_all_before(command) ? command->queue->held_count > 0 : command->queue->held_barrier != NULL;
}

// The held commands of its queue that a new one stands behind, newest first; the older ones stand before those.
static clw_command *next_in_line(const clw_command *command, const clw_command *previous) {
  clw_queue *queue = command->queue;
  if (!queue || !follows_all_before(command)) return queue && !previous ? queue->held_barrier : NULL;
  if (previous && follows_all_before(previous)) return NULL;
  clw_link *link = previous ? previous->link.prev : queue->held.prev;
  assert(link); // The list is a ring.
  return link == &queue->held ? NULL : CLW_ITEM(link, clw_command, link);
}

static void add_dependency(clw_hold *hold, clw_command *before, dependency_kind kind, bool feeds) {
  dependency *added = &hold->dependencies[hold->count++];
  *added = (dependency){.before = clw_retain(before), .after = hold->command, .kind = kind, .feeds = feeds};
  clw_list_append(&before->dependants, &added->link);
  clw_follow_if_outside(before);
  if (feeds) clw_pollfd_watch(before, CLW_FAILURE_ONLY);
}

static void wake(clw_hold *hold) {
  if (clw_list_empty(&hold->woken_link)) clw_list_append(&clw_scheduler_of(hold->command)->woken, &hold->woken_link);
}

cl_int clw_hold_back(clw_command *command, clw_submit submit, const void *arguments, size_t size) {
  clw_scheduler *scheduler = clw_scheduler_of(command);
  size_t room = scheduler->dependencies.count + 1, padded = clw_round_up(size, sizeof(max_align_t));
  for (const clw_command *before = NULL; (before = next_in_line(command, before));) room++;
  size_t total = sizeof(clw_hold) + padded + room * sizeof(dependency);
  clw_hold *hold = clw_try_alloc(scheduler->state, total);
  if (!hold) return CL_OUT_OF_HOST_MEMORY;
  *hold = (clw_hold){.command = clw_retain(command), .size = total, .submit = submit};
  hold->dependencies = (void *)((char *)hold->arguments + padded);
  if (size) memcpy(hold->arguments, arguments, size);
  for (clw_command *before = NULL; (before = next_in_line(command, before));)
    add_dependency(hold, before, IN_LINE, false);
  for (size_t i = 0; i < scheduler->dependencies.count; i++) {
    clw_command *before = scheduler->dependencies.items[i];
    add_dependency(hold, before, before->host_stamp == command->serial ? ON_HOST : IN_DRIVER,
                   before->feeds_stamp == command->serial);
  }
  command->hold = hold;
  command->phase = CLW_HELD;
  clw_list_append(&scheduler->held, &hold->link);
  scheduler->held_count++;
  clw_list_init(&hold->woken_link);
  wake(hold);
  clw_queue *queue = command->queue;
  if (!queue) return CL_SUCCESS;
  clw_list_append(&queue->held, &command->link);
  queue->held_count++;
  if (command->barrier) queue->held_barrier = command;
  return CL_SUCCESS;
}

static void set_behind_work(clw_hold *hold, bool behind_work) {
  clw_scheduler_of(hold->command)->behind_work_count += (size_t)behind_work - (size_t)hold->behind_work;
  hold->behind_work = behind_work;
}

void clw_leave_hold(clw_command *command) {
  clw_hold *hold = command->hold;
  clw_queue *queue = command->queue;
  set_behind_work(hold, false);
  clw_list_remove(&hold->link);
  clw_list_remove(&hold->woken_link);
  clw_list_remove(&command->link);
  clw_scheduler_of(command)->held_count--;
  if (queue) queue->held_count--;
  if (queue && queue->held_barrier == command) queue->held_barrier = NULL;
  for (size_t i = 0; i < hold->count; i++) {
    clw_list_remove(&hold->dependencies[i].link);
    clw_drop(hold->dependencies[i].before);
  }
  clw_free(command->counted.state, hold, hold->size);
  command->hold = NULL;
}

static void doom(clw_command *command, cl_int status, uint64_t cause) {
  command->status = status;
  command->cause = cause;
  command->hold->first_open = 0;
}

void clw_wake_dependants(clw_command *command) {
  bool failed = command->phase == CLW_DONE && command->status != CL_SUCCESS;
  CLW_EACH(link, &command->dependants) {
    const dependency *edge = CLW_ITEM(link, dependency, link);
    if (failed && edge->feeds && edge->after->status == CL_SUCCESS) {
      doom(edge->after, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
           command->cause ? command->cause : command->serial);
    }
    if (edge->feeds) clw_pollfd_watch(command, CLW_FAILURE_ONLY);
    wake(edge->after->hold);
  }
  clw_pollfd_update(clw_scheduler_of(command));
}

static bool is_open(const dependency *edge) {
  const clw_command *before = edge->before;
  if (before->phase == CLW_DONE || edge->kind == IN_LINE) return before->phase == CLW_HELD;
  if (edge->after->status != CL_SUCCESS) return before->phase != CLW_UNSET;
  return edge->kind == ON_HOST || !clw_driver_can_order(before, edge->after);
}

static bool must_stay(clw_command *command) {
  clw_hold *hold = command->hold;
  const clw_queue *queue = command->queue;
  while (hold->first_open < hold->count && !is_open(&hold->dependencies[hold->first_open])) hold->first_open++;
  if (hold->first_open == hold->count) {
    if (command->status == CL_SUCCESS || !queue || queue->out_of_order || queue->running_count == 0) return false;
    // It is first in line, so nothing can start after this one.
    add_dependency(hold, CLW_ITEM(queue->running.prev, clw_command, link), ON_HOST, false);
  }
  clw_command *before = hold->dependencies[hold->first_open].before;
  set_behind_work(hold, before->phase == CLW_RUNNING || before->phase == CLW_OUTSIDE);
  clw_watch(before);
  clw_pollfd_watch(before, CLW_ANY_END);
  return true;
}

static cl_int let_go(clw_command *command) {
  const clw_hold *hold = command->hold;
  cl_int status = CL_SUCCESS;
  clw_scheduler_of(command)->events.count = 0;
  for (size_t i = 0; status == CL_SUCCESS && i < hold->count; i++) {
    if (hold->dependencies[i].kind != IN_LINE) status = clw_add_to_wait_list(command, hold->dependencies[i].before);
  }
  return status == CL_SUCCESS ? clw_give_to_driver(command, hold->submit, hold->arguments) : status;
}

static void move(clw_command *command) {
  if (must_stay(command)) return;
  if (command->status != CL_SUCCESS) {
    clw_command_end(command, command->status);
    return;
  }
  cl_int status = let_go(command);
  if (command->on_host) {
    clw_command_end(command, status);
  } else if (status != CL_SUCCESS) {
    doom(command, status, 0);
    wake(command->hold);
  }
}

void clw_move_held(clw_scheduler *scheduler) {
  while (!clw_list_empty(&scheduler->woken)) {
    clw_hold *hold = CLW_ITEM(scheduler->woken.next, clw_hold, woken_link);
    clw_list_remove(&hold->woken_link);
    move(hold->command);
  }
  clw_pollfd_update(scheduler);
}

void clw_fail_held(clw_scheduler *scheduler) {
  CLW_EACH(link, &scheduler->held) {
    clw_command_end(CLW_ITEM(link, clw_hold, link)->command, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
  }
}
