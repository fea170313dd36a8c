#ifndef CLW_QUEUE_H
#define CLW_QUEUE_H

#include "runtime/context.h"

typedef struct clw_queue {
  clw_counted counted;
  clw_link link, busy_link; // In the context's queues; in the scheduler's, while a command is running.
  clw_context *context;
  clw_device *device;
  cl_command_queue handle;
  bool out_of_order, profiling, unflushed;
  bool exported; // C code may enqueue on it too.
  unsigned trace_id;
  clw_failure failure; // The first since the last finish.

  clw_link running, *cursor; // The cursor is where a poll has got to.
  size_t running_count, held_count, held_barriers;
  bool one_stays, barrier_stays; // While held commands are being let go.
} clw_queue;

extern const clw_class clw_queue_class;

clw_queue *clw_queue_new(lua_State *L, clw_context *context, clw_device *device, bool out_of_order, bool profiling);
void clw_push_queue(lua_State *L, clw_queue *queue);

// Pushes a queue over a handle that C code made, and retains it.
void clw_push_outside_queue(lua_State *L, clw_context *context, cl_command_queue handle);

// Borrowed. They raise if the context was released.
clw_queue *clw_default_queue(lua_State *L, const clw_context *context);
clw_queue *clw_service_queue(lua_State *L, const clw_context *context);

// Costs nothing when there is nothing new.
cl_int clw_queue_flush(clw_queue *queue);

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
