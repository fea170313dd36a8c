// A context owns everything made from it: releasing or collecting it revokes them all.
#ifndef CLW_CONTEXT_H
#define CLW_CONTEXT_H

#include "device/device.h"
#include "runtime/command.h"
#include "runtime/ledger.h"
#include "runtime/pool.h"

typedef struct clw_context {
  clw_counted counted;
  clw_link link; // In the scheduler's contexts.
  cl_context handle;
  bool debug, profiling, spills;
  bool sanitizes;
  bool has_atomics;                        // It has had SVM through which a running kernel can wait for the host.
  bool adopted;                            // C code made the handle.
  const struct clw_protection *protection; // NULL unless `protect` is in force.
  clw_ledger ledger;
  clw_pool pool;
  clw_link movable;      // memory/spill.c
  uint64_t return_count; // Of buffers that have come back from the host.
  clw_link queues;
  clw_link unused_results, used_results; // Deferred ones; see memory/deferred.c.
  struct clw_queue *last_queue;          // Of the last command, and not held.
  clw_link kept_user_events;             // user_event.c
  size_t kept_user_count, settle_user_events_at;
  clw_failure failure; // The first since the last finish.

  // Both are dropped when the context is revoked. The service queue takes clw's own commands that depend on nothing, so
  // that they never wait behind a script's work.
  struct clw_queue *default_queue, *service_queue;
  cl_command_queue service; // The service queue's handle, which lasts to the end for cleaning up.

  bool traced; // Its commands leave slices, for the trace or a profile.
  unsigned trace_id, build_track;
  int64_t trace_shift; // From the device's clock to the host's; 0 until it is known.

  clw_device *device; // The first.
  size_t device_count;
  clw_device *devices[];
} clw_context;

extern const clw_class clw_context_class;

// What the runtime needs of deferred results, which is supplied under clw_deferral_operations_key.
typedef struct clw_deferral_operations {
  void (*flush)(lua_State *L, clw_context *context); // Computes those that nothing has used as an operand.
  // Computes those that hold memory which the script has let go of. False if there are none.
  bool (*free_operands)(lua_State *L, clw_context *context);
} clw_deferral_operations;

extern const char clw_deferral_operations_key;

// What it needs of spilling, under clw_spill_operations_key.
typedef struct clw_spill_operations {
  bool (*spill)(lua_State *L, clw_context *context); // Moves one buffer to the host. False if none can go.
  size_t (*movable_size)(const clw_context *context);
} clw_spill_operations;

extern const char clw_spill_operations_key;

// What it needs of the sanitizer, under clw_sanitizer_operations_key.
typedef struct clw_sanitizer_operations {
  bool (*is_wanted)(lua_State *L, int options); // For a new context. Raises if it is, and cannot be had.
  void (*try_launch)(lua_State *L);             // The one on the stack. Runs Lua, and raises what it finds.
} clw_sanitizer_operations;

extern const char clw_sanitizer_operations_key;

// What it needs of the option `protect`, under clw_protection_key.
typedef struct clw_protection {
  void (*start)(lua_State *L, clw_context *context); // Sets `protection` if the devices allow it.
  void (*stop)(void);
  cl_mem (*create_buffer)(const clw_context *context, cl_mem_flags flags, size_t size, cl_int *status);
} clw_protection;

extern const char clw_protection_key;

// For whatever stands for all the work so far on the default queue.
void clw_flush_results(lua_State *L, clw_context *context);

// Pushes a context over `devices`, with the options of clw.context at `options`. It adopts `handle` if there is one.
clw_context *clw_push_new_context(lua_State *L, clw_device **devices, size_t count, cl_context handle, int options);

// Pushes the context's Lua object; nil for NULL.
void clw_push_context(lua_State *L, const clw_context *context);

// clw_push_object, with the context's object as the parent. `context` may be NULL.
void *clw_push_owned(lua_State *L, const clw_class *class, size_t size, void *target, const clw_context *context);

void clw_push_context_devices(lua_State *L, const clw_context *context);

// Raises if the context was released, as a finalizer can do in the middle of a call.
static inline void clw_check_open(lua_State *L, const clw_context *context) {
  if (context->counted.revoked) clw_raise_released(L, "context");
}

// Raises clw-invalid-context unless `other` is `context`. `what` is the thing that belongs to `other`.
void clw_check_same_context(lua_State *L, const clw_context *context, const clw_context *other, const char *what);

// The context's own copy of the device that the value names.
clw_device *clw_check_context_device(lua_State *L, const clw_context *context, int index);

// The device with the lowest value of this limit.
const clw_device *clw_tightest_device(const clw_context *context, clw_limit limit);

#endif
