// The one gate that commands go through. It orders them, keeps their memory alive, traces them and explains refusals.
#ifndef CLW_ENQUEUE_H
#define CLW_ENQUEUE_H

#include "runtime/queue.h"

// The options that every command takes.
#define CLW_ORDER_OPTIONS "queue", "wait", "unordered"

typedef struct clw_order {
  clw_queue *queue; // NULL for host work.
  clw_command **waits;
  size_t wait_count;
  bool unordered;
  bool firm; // All of its accesses are CLW_FIRM.
} clw_order;

typedef struct clw_request {
  const char *call;                     // The OpenCL function.
  const char *name, *label;             // For its slice; the second is optional.
  const struct clw_launch_note *launch; // Only if the context is `traced`.
  size_t bytes;
  clw_order order;

  clw_submit submit;
  const void *arguments; // Copied if the command is held, so they may point only to what it keeps alive.
  size_t arguments_size;

  const clw_access *accesses;
  size_t access_count;
  clw_counted *const *kept; // Kept alive besides the resources.
  size_t kept_count;

  bool on_host; // `submit` does the work itself, as it must when there is no queue.
  bool is_launch;
  bool eventless;          // Nobody gets its event, and `submit` copes without one.
  bool after_all, barrier; // It follows all earlier commands of its queue; all later ones follow it.
  // Optional: may raise a better error than the bare status.
  void (*explain)(lua_State *L, const struct clw_request *request, cl_int status);
} clw_request;

// Reads CLW_ORDER_OPTIONS from the table at `options`, if it is one. `context` is NULL for host work.
clw_order clw_read_order(lua_State *L, int options, clw_context *context);

// Returns the command, borrowed.
clw_command *clw_enqueue(lua_State *L, const clw_request *request);

// What an empty command comes to: an event that follows the wait list, and takes no time.
clw_command *clw_enqueue_nothing(lua_State *L, clw_order order);

// Enqueues, waits, and raises if the command failed.
void clw_run(lua_State *L, const clw_request *request);

// Waits on the host for the order's wait list, and raises if one of them failed.
void clw_await_waits(lua_State *L, const clw_order *order);

// Waits until the host may touch these bytes. It runs no hooks.
void clw_await_access(lua_State *L, const clw_access *access);

// Whether a command that has not ended stands before this access; with `held_only`, one that clw holds back.
bool clw_is_in_use(const clw_access *access, bool held_only);

#endif
