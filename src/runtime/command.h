// Commands from their making to their end, and the scheduler that has all of a Lua state's.
#ifndef CLW_COMMAND_H
#define CLW_COMMAND_H

#include "runtime/resource.h"

struct clw_context;

typedef struct clw_submission {
  cl_command_queue queue;
  cl_uint wait_count;
  const cl_event *waits;
  cl_event *event; // NULL only for a command that was requested as `eventless`.
  clw_command *command;
} clw_submission;

// Makes the one clEnqueue* call, non-blocking; for host work, does it. Never calls Lua.
typedef cl_int (*clw_submit)(const void *arguments, const clw_submission *to);

// The last three arguments of every clEnqueue* function.
#define CLW_EVENTS(to) (to)->wait_count, (to)->waits, (to)->event

// Follows a launch through the driver, and may find that it has failed although the driver says that it has not.
typedef struct clw_observer {
  clw_counted counted;
  const struct clw_observer_operations *operations;
} clw_observer;

typedef struct clw_observer_operations {
  void (*starting)(clw_observer *self);
  void (*started)(clw_observer *self, cl_event event); // NULL if the driver has refused it.
  cl_int (*ended)(clw_observer *self, const clw_command *command);
} clw_observer_operations;

typedef enum clw_phase {
  CLW_DONE,
  CLW_HELD,
  CLW_RUNNING,
  CLW_UNSET,   // A user event that is not set.
  CLW_OUTSIDE, // A wrapped event of a command that clw did not enqueue.
} clw_phase;

// Which ends of a command give clw.poll work.
typedef enum clw_interest { CLW_NO_INTEREST, CLW_FAILURE_ONLY, CLW_ANY_END } clw_interest;

struct clw_command {
  clw_counted counted;
  clw_link link; // In its queue's running or held commands, or the scheduler's outside events.
  struct clw_context *context;
  struct clw_queue *queue; // NULL for user events, outside events, and work on host memory alone.
  cl_event event;          // Its own, or its fence's if it is the last of a batch; see batch.h.
  clw_stack pieces;        // The events before that one: of a chain, or of its launches in a batch.
  const char *call;
  uint64_t serial, cause; // `cause` is set if it failed because another did.
  // The serial of the last command that listed this as a dependency; as one whose failure it shares; as one that must
  // have ended before the driver is given it.
  uint64_t stamp, feeds_stamp, host_stamp;
  clw_phase phase;
  cl_int status; // Negative if it failed; a held command may know that before it is done.
  bool on_host;  // It runs on the Lua thread, and has a queue only for its place in line and for finish.
  bool user, exported, left_unset, after_all, barrier, is_launch, eventless, batched;
  size_t joined_count;       // Launches that have no command of their own, and end with this one.
  struct clw_notice *notice; // signal.c
  struct clw_hold *hold;
  clw_observer *observer; // While the driver has it. One of its uses keeps this.
  clw_link dependants;    // held.c
  clw_link callbacks;     // callbacks.c
  clw_link pollfd_link;   // pollfd.c; set only while there is an interest.
  clw_interest interest;
  struct clw_trace_note *note;
  size_t use_count;
  clw_use uses[];
};

typedef struct clw_scheduler {
  clw_state *state;
  clw_link contexts, spoiled;
  clw_link fault_reports; // failure.c
  size_t fault_report_count;
  uint64_t serial;
  clw_stack dependencies, events; // Scratch space, used while no Lua can run.

  clw_link busy_queues, unflushed_queues;
  size_t busy_count, busy_after_poll;
  size_t polled_count;        // Busy queues whose driver's callbacks come too late to wait for.
  clw_link outside;           // Events that C code controls, and that a held command or a callback waits for.
  size_t exported_user_count; // Unset user events that C code may set.

  clw_link held, woken; // held.c
  size_t held_count;
  size_t behind_work_count; // Held commands that wait for something that is running.

  struct clw_signal *signal; // signal.c
  cl_int failed_status;      // Of a call without which the wait in progress would not end.
  const char *failed_call;

  clw_link due_callbacks; // callbacks.c
  bool due_are_sorted;
  size_t callback_depth;

  struct clw_pollfd *pollfd; // pollfd.c

  clw_link exit_link; // ending.c

  clw_link profiles;                            // profile.c
  const struct clw_allocation *computed_result; // The deferred one whose kernels are being launched.
} clw_scheduler;

void clw_scheduler_open(lua_State *L, clw_state *state);
void clw_scheduler_close(clw_state *state);

static inline clw_scheduler *clw_scheduler_of(const clw_command *command) { return command->counted.state->scheduler; }

// A borrowed command that is done, with room for `use_count` uses. `context` and `queue` may be NULL.
clw_command *clw_command_new(lua_State *L, struct clw_context *context, struct clw_queue *queue, size_t use_count);

// Starts the command after the scheduler's `dependencies`, now or once they allow it. On failure nothing has changed.
cl_int clw_command_start(clw_command *command, clw_submit submit, const void *arguments, size_t size);

// Ends a user event, or any command that the driver does not have.
void clw_command_end(clw_command *command, cl_int status);

// The verdict of the command's observer, the first time that it is asked for.
static inline cl_int clw_dismiss_observer(clw_command *command) {
  clw_observer *observer = command->observer;
  command->observer = NULL;
  return observer ? observer->operations->ended(observer, command) : CL_SUCCESS;
}

// For held.c, which lets a command go by the same steps: the wait list is emptied, added to, and submitted.
bool clw_driver_can_order(const clw_command *before, const clw_command *command);
cl_int clw_add_to_wait_list(const clw_command *command, clw_command *before);
cl_int clw_give_to_driver(clw_command *command, clw_submit submit, const void *arguments);

// poll.c: bring all of clw's commands up to date, as far as their events tell. The status is that of a failed query.
cl_int clw_poll(clw_scheduler *scheduler);
// The same with a flush first, for a script that asks: only then can every command be seen to end.
void clw_catch_up(lua_State *L, clw_scheduler *scheduler);
// The status of the query. Leaves `execution` as it is for a command that is known not to have ended.
cl_int clw_ask_driver(const clw_command *command, cl_int *execution);
// Brings an event that C code controls up to date, and has every poll do so while anything waits for it.
cl_int clw_command_refresh(clw_command *command);
void clw_follow_if_outside(clw_command *command);
// Fails the running commands of queues whose device has gone: their events never change.
void clw_fail_lost_queues(clw_scheduler *scheduler);

// Whether C code controls its event.
static inline bool clw_is_outside(const clw_command *command) {
  return command->phase == CLW_OUTSIDE || (command->phase == CLW_UNSET && command->exported);
}

// Nothing runs, and so whatever is held waits for a user event.
static inline bool clw_is_stuck(const clw_scheduler *scheduler) {
  return scheduler->busy_count == 0 && scheduler->behind_work_count == 0 && clw_list_empty(&scheduler->woken);
}

#endif
