// Commands from their making to their end, and the memory that they use meanwhile.
//
// A command that waits for a user event, for another context, or that is host work, is held back here and given to the
// driver only when nothing of that kind stands before it. Drivers hang, abort or run the command anyway when an event
// in a wait list fails, so none of them ever sees a user event.
#ifndef CLW_COMMAND_H
#define CLW_COMMAND_H

#include "base/counted.h"
#include "base/opencl.h"

struct clw_context;
struct clw_queue;
typedef struct clw_command clw_command;
typedef struct clw_resource clw_resource;

typedef struct clw_failure {
  cl_int status; // 0 for none.
  const char *call;
  uint64_t serial, cause;      // The command's, and that of the one whose failure led to it.
  const void *context, *queue; // Only to compare: they may have gone.
} clw_failure;

enum {
  CLW_READS = 1,
  CLW_WRITES = 2,
  CLW_OVERWRITES = 4, // Every byte of the range is written, and none is read.
  CLW_ON_HOST = 8,    // Through the host address, not the device's.
  CLW_STRICT = 16,    // clw's own upkeep, which is ordered even against unordered commands, and skips the hooks.
};

// Bytes [begin, end) of a resource.
typedef struct clw_access {
  clw_resource *resource;
  size_t begin, end;
  unsigned mode;
} clw_access;

// Both may enqueue commands of their own, and raise. `queue` is NULL for host work.
typedef struct clw_resource_hooks {
  // Before a command is ordered. It may leave out work that an overwrite makes needless only if `will_run`.
  void (*prepare)(lua_State *L, const clw_access *access, struct clw_queue *queue, bool will_run);
  // After a command that writes was accepted.
  void (*written)(lua_State *L, const clw_access *access, struct clw_queue *queue);
} clw_resource_hooks;

// Anything that commands read or write.
struct clw_resource {
  clw_counted counted;
  const clw_resource_hooks *hooks; // Optional.
  clw_resource *root;              // Itself, unless it is a second way to the bytes of another, from `root_offset`.
  size_t root_offset;

  // Of a root.
  clw_link uses;
  uint64_t version;      // Grows with every write.
  clw_link spoiled_link; // See failure.h.
  clw_failure failure;
  size_t spoiled_begin, spoiled_end;
};

// What a command keeps alive until it ends, and the range that later commands are ordered by.
typedef struct clw_use {
  clw_link link; // In the root's uses, until a later use makes it redundant.
  clw_command *command;
  clw_counted *kept;
  clw_resource *root; // NULL for what is only kept.
  size_t begin, end;
  unsigned mode;
  bool unordered;
} clw_use;

typedef struct clw_submission {
  cl_command_queue queue;
  cl_uint wait_count;
  const cl_event *waits;
  cl_event *event;
  clw_command *command;
} clw_submission;

// Makes the one clEnqueue* call, non-blocking; for host work, does it. Never calls Lua.
typedef cl_int (*clw_submit)(const void *arguments, const clw_submission *to);

// The last three arguments of every clEnqueue* function.
#define CLW_EVENTS(to) (to)->wait_count, (to)->waits, (to)->event

typedef enum clw_phase {
  CLW_HELD,
  CLW_RUNNING,
  CLW_GATE,    // A user event that is not set.
  CLW_OUTSIDE, // A wrapped event of a command that clw did not enqueue.
  CLW_DONE,
} clw_phase;

typedef struct clw_dependency {
  clw_command *command;
  bool on_host; // It must have ended before the driver is given this command.
  bool binding; // Its failure is this command's too.
} clw_dependency;

struct clw_command {
  clw_counted counted;
  clw_link link; // In its queue's running commands, or the scheduler's held ones.
  struct clw_context *context;
  struct clw_queue *queue; // NULL for user events, outside events, and work on host memory alone.
  cl_event event;
  clw_stack pieces; // The events before that one, if it went to the driver as a chain.
  const char *call;
  uint64_t serial, cause; // `cause` is set if it failed because another did.
  // The serial of the last command that listed this as a dependency; as a binding one; as one to wait for on the host.
  uint64_t stamp, binding_stamp, host_stamp;
  clw_phase phase;
  cl_int status; // Negative if it failed; a held command may know that before it is done.
  bool on_host;  // It runs on the Lua thread, and has a queue only for its place in line and for finish.
  bool user, exported, watched, after_all, barrier;
  struct clw_hold *hold;
  struct clw_trace_note *note;
  size_t use_count;
  clw_use uses[];
};

typedef struct clw_scheduler {
  clw_state *state;
  clw_link contexts, busy_queues, held, spoiled;
  size_t held_count;
  bool held_can_move;    // As of the last poll, a held command waits for something that is running.
  size_t gates_exported; // Unset user events that C code may set.
  uint64_t serial;
  clw_stack dependencies, events; // Scratch space, used while no Lua can run.

  struct clw_signal *signal; // wait.c
  cl_int failed_query;       // Of an event that C code controls, in the current round of a wait.
  uint64_t rings_seen;
  bool may_spin, watches_gpu;
  size_t callback_count, callback_depth; // callbacks.c
  clw_link exit_link;                    // ending.c
} clw_scheduler;

void clw_scheduler_open(lua_State *L, clw_state *state);
void clw_scheduler_close(clw_state *state);

void clw_resource_init(clw_resource *resource, const clw_resource_hooks *hooks);
void clw_resource_end(clw_resource *resource);

// A borrowed command that is done, with room for `use_count` uses. `context` and `queue` may be NULL.
clw_command *clw_command_new(lua_State *L, struct clw_context *context, struct clw_queue *queue, size_t use_count);

// Starts the command after the scheduler's `dependencies`, now or once they allow it. On failure nothing has changed.
cl_int clw_command_start(clw_command *command, clw_submit submit, const void *arguments, size_t size);

// Ends a user event, or any command that the driver does not have.
void clw_command_end(clw_command *command, cl_int status);

// Fails an unset user event that nobody is left to set: what waits for it would wait for ever.
void clw_abandon_gate(clw_command *command);

// Bring an event that C code controls, and all of clw's commands, up to date. The status is that of a failed query.
cl_int clw_command_refresh(clw_command *command);
cl_int clw_poll(clw_scheduler *scheduler);

// Fails the running commands of queues whose device has gone: their events never change.
void clw_fail_lost_queues(clw_scheduler *scheduler);
void clw_fail_held(clw_scheduler *scheduler);

// Nothing runs, and so whatever is held waits for a user event.
static inline bool clw_is_stuck(const clw_scheduler *scheduler) {
  return clw_list_empty(&scheduler->busy_queues) && !(scheduler->held_count && scheduler->held_can_move);
}

#endif
