#ifndef CLW_QUEUE_H
#define CLW_QUEUE_H

#include "runtime/context.h"

typedef struct clw_queue {
  clw_counted counted;
  clw_link link;                      // In the context's queues.
  clw_link busy_link, unflushed_link; // In the scheduler's lists.
  clw_context *context;
  clw_device *device;
  cl_command_queue handle;
  bool out_of_order, profiling;
  bool polled;   // It counts in the scheduler's `polled_count`.
  bool exported; // C code may enqueue on it too.
  unsigned trace_id;
  clw_failure failure; // The first since the last finish.

  clw_link running, held;
  size_t running_count, held_count; // The first includes launches that joined a batch.
  bool is_long;                     // When it was last given a command.
  uint64_t batch;                   // Names the open batch.
  size_t batch_length;              // Of the open batch; 0 if there is none.
  clw_command *held_barrier;        // The newest.
} clw_queue;

extern const clw_class clw_queue_class;

clw_queue *clw_queue_new(lua_State *L, clw_context *context, clw_device *device, bool out_of_order, bool profiling);
void clw_push_queue(lua_State *L, clw_queue *queue);

// Pushes a queue over a handle that C code made, and retains it.
void clw_push_outside_queue(lua_State *L, clw_context *context, cl_command_queue handle);

// Borrowed. They raise if the context was released.
clw_queue *clw_default_queue(lua_State *L, const clw_context *context);
clw_queue *clw_service_queue(lua_State *L, const clw_context *context);

static inline bool clw_has_sticky_failures(const clw_queue *queue) {
  return clw_has_quirk(queue->device, CLW_QUIRK_STICKY_FAILURES);
}

// Each costs nothing when there is nothing new. A fence gives the running commands an event, and a flush fences too.
cl_int clw_queue_fence(clw_queue *queue);
cl_int clw_queue_flush(clw_queue *queue);
cl_int clw_flush_all(clw_scheduler *scheduler);

// The command whose event tells when this one has ended, or NULL before a fence.
static inline clw_command *clw_fence_of(clw_command *command) {
  const clw_queue *queue = command->queue;
  if (command->event || !queue) return command;
  if (queue->batch_length == queue->running_count) return NULL;
  while (!command->event && command->link.next != &queue->running)
    command = CLW_ITEM(command->link.next, clw_command, link);
  return command->event ? command : NULL;
}

// A clw_condition.
bool clw_queue_is_idle(clw_scheduler *scheduler, void *queue);

// Makes a wait for the queue cover what C code has put on it.
void clw_include_outside_work(lua_State *L, clw_queue *queue);

// A clw_submit for a command that does nothing but follow its wait list.
cl_int clw_submit_marker(const void *unused, const clw_submission *to);

// Submits one command as `count` pieces, each after the one before. Its event is the last one's.
typedef cl_int (*clw_submit_piece)(const void *arguments, size_t number, const clw_submission *to);
cl_int clw_submit_chain(const void *arguments, size_t count, clw_submit_piece submit, const clw_submission *to);

#endif
