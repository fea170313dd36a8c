#include "runtime/context.h"

#include <math.h>
#include <string.h>

#include "base/args.h"
#include "base/collector.h"
#include "base/module.h"
#include "runtime/ending.h"
#include "runtime/failure.h"
#include "runtime/queue.h"
#include "runtime/trace.h"
#include "runtime/user_event.h"
#include "runtime/wait.h"

// A GPU context takes hundreds of MiB by itself, so dropped ones must not pile up.
#define CONTEXT_WEIGHT (32 * CLW_MIB)
#define RELEASE_SECONDS 10.0

enum { DEVICE_VALUE = CLW_PARENT, QUEUE_VALUE };

const char clw_sanitizer_operations_key = 0, clw_protection_key = 0;

static const char objects_key = 0, interactive_key = 0;
static const char *const option_names[] = {"device",    "devices", "budget",   "limits",  "debug",
                                           "profiling", "spill",   "sanitize", "protect", NULL};

static void close_context(clw_counted *counted) {
  clw_context *context = (clw_context *)counted;
  clw_drop(context->default_queue);
  clw_drop(context->service_queue);
  context->default_queue = context->service_queue = NULL;
  clw_pool_empty(context);
}

static void destroy(clw_counted *counted) {
  clw_context *context = (clw_context *)counted;
  clw_list_remove(&context->link);
  clw_settle_user_events(context, true);
  if (context->service) {
    clFinish(context->service); // Nothing is left on it but unmaps.
    clReleaseCommandQueue(context->service);
  }
  if (context->protection) context->protection->stop();
  if (context->handle) clReleaseContext(context->handle);
  for (size_t i = 0; i < context->device_count; i++) clw_drop(context->devices[i]);
}

// Every object keeps its context's object alive, so once that has gone nothing can be in use by a script.
static void revoke(clw_counted *counted) { clw_revoke(counted); }

const clw_device *clw_tightest_device(const clw_context *context, clw_limit limit) {
  const clw_device *tightest = context->device;
  for (size_t i = 1; i < context->device_count; i++) {
    if (context->devices[i]->limits[limit] < tightest->limits[limit]) tightest = context->devices[i];
  }
  return tightest;
}

static size_t read_budget(lua_State *L, const clw_context *context, int options) {
  size_t memory = clw_tightest_device(context, CLW_GLOBAL_MEM_SIZE)->limits[CLW_GLOBAL_MEM_SIZE];
  bool given = clw_push_option(L, options, "budget");
  if (!given && !clw_environment("CLW_BUDGET")) return memory;
  if (!given) lua_pushstring(L, clw_environment("CLW_BUDGET"));
  size_t budget = clw_check_share(L, -1, memory, given ? "option 'budget'" : "CLW_BUDGET");
  lua_pop(L, 1);
  return clw_min(budget, memory);
}

static void add_device(lua_State *L, clw_context *context, const clw_device *model, int options) {
  for (size_t i = 0; i < context->device_count; i++) {
    if (context->devices[i]->id == model->id) {
      clw_fail(L, CLW_INVALID_ARGUMENT, "list each device once", "'%s' is in the list twice", model->name);
    }
    if (context->devices[i]->platform != model->platform) {
      clw_fail(L, CLW_INVALID_ARGUMENT, "make one context for each platform; clw.tile.run can use them together",
               "'%s' and '%s' are of different platforms", context->devices[i]->name, model->name);
    }
  }
  clw_device *device = clw_device_new(L, model->id);
  memcpy(device->limits, model->limits, sizeof device->limits);
  memcpy(device->hides, model->hides, sizeof device->hides);
  clw_lower_limits(L, device, options);
  context->devices[context->device_count++] = clw_retain(device);
  context->device = context->devices[0];
}

static void create_handle(lua_State *L, clw_context *context) {
  cl_device_id *ids = clw_scratch(L, context->device_count, sizeof(cl_device_id));
  for (size_t i = 0; i < context->device_count; i++) ids[i] = context->devices[i]->id;
  cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)context->device->platform, 0};
  cl_int status = CL_SUCCESS;
  cl_context handle = clCreateContext(properties, (cl_uint)context->device_count, ids, NULL, NULL, &status);
  clw_check_status(L, status, "clCreateContext", context->device->name);
  context->handle = handle;
}

static void create_queues(lua_State *L, clw_context *context) {
  clw_queue *queue = clw_queue_new(L, context, context->device, false, context->profiling);
  clw_queue *service = clw_queue_new(L, context, context->device, false, context->profiling);
  clw_check_status(L, clRetainCommandQueue(service->handle), "clRetainCommandQueue", context->device->name);
  context->service = service->handle;
  // These close a cycle, which only the object's claim can break, so they come after it.
  clw_push_object(L, &clw_context_class, sizeof(clw_object), context, 0);
  context->default_queue = clw_retain(queue);
  context->service_queue = clw_retain(service);
}

static bool protects_by_default(lua_State *L, const clw_context *context) {
  if (clw_environment("CLW_PROTECT")) return clw_environment_flag(L, "CLW_PROTECT");
  bool interactive = lua_rawgetp(L, LUA_REGISTRYINDEX, &interactive_key) != LUA_TNIL;
  lua_pop(L, 1);
  return interactive && !context->debug;
}

clw_context *clw_push_new_context(lua_State *L, clw_device **devices, size_t count, cl_context handle, int options) {
  static const clw_lifetime lifetime = {.destroy = destroy, .unclaimed = revoke, .revoked = close_context};
  clw_collect_if_due(L, CONTEXT_WEIGHT);
  clw_context *context = clw_new(L, &lifetime, sizeof *context + count * sizeof(clw_device *), NULL);
  clw_list_init(&context->ledger.allocations);
  clw_list_init(&context->queues);
  clw_list_init(&context->movable);
  clw_list_init(&context->kept_user_events);
  clw_list_init(&context->unused_results);
  clw_list_init(&context->used_results);
  clw_pool_init(&context->pool);
  clw_list_append(&context->counted.state->scheduler->contexts, &context->link);
  for (size_t i = 0; i < count; i++) add_device(L, context, devices[i], options);
  context->debug = clw_option_flag(L, options, "debug", clw_environment_flag(L, "CLW_DEBUG"));
  context->spills = clw_option_flag(L, options, "spill", clw_environment_flag(L, "CLW_SPILL"));
  const clw_sanitizer_operations *sanitizer = clw_operations(L, &clw_sanitizer_operations_key);
  context->sanitizes = sanitizer->is_wanted(L, options);
  bool protect = clw_option_flag(L, options, "protect", protects_by_default(L, context));
  context->profiling = clw_option_flag(L, options, "profiling", true);
  context->ledger.budget = read_budget(L, context, options);
  context->ledger.collections_before = context->counted.state->collections;
  clw_trace_context(L, context);

  if (handle) {
    clw_check_status(L, clRetainContext(handle), "clRetainContext", NULL);
    context->handle = handle;
    context->adopted = true;
  } else {
    create_handle(L, context);
  }
  if (protect) ((const clw_protection *)clw_operations(L, &clw_protection_key))->start(L, context);
  create_queues(L, context);
  clw_set_weight(context, CONTEXT_WEIGHT);
  clw_drain_at_exit(context->counted.state);
  clw_push_registry_table(L, &objects_key, "v");
  lua_pushvalue(L, -2);
  lua_rawsetp(L, -2, context);
  lua_pop(L, 1);
  return context;
}

static int lua_context(lua_State *L) {
  // clw.context("gpu", {budget = ...}) is accepted too, since options come last everywhere else.
  lua_settop(L, 2);
  if (lua_istable(L, 1) && lua_isnil(L, 2)) lua_rotate(L, 1, 1);
  clw_check_options(L, 2, option_names);
  int named = !lua_isnil(L, 1);
  if (clw_push_option(L, 2, "device")) {
    lua_replace(L, 1);
    named++;
  }
  bool several = clw_push_option(L, 2, "devices");
  if (named + several > 1) {
    clw_fail(L, CLW_INVALID_ARGUMENT, "give a selector, 'device' or 'devices'", "context: the device is named twice");
  }
  size_t count = several ? clw_check_list(L, 3, "option 'devices'") : 1;
  if (count == 0) clw_raise_expected(L, 3, "option 'devices'", "a list of at least one device");
  clw_device **devices = clw_scratch(L, count, sizeof(clw_device *));
  for (size_t i = 0; i < count; i++) {
    if (several) {
      lua_geti(L, 3, (lua_Integer)i + 1);
      lua_replace(L, 1);
    }
    devices[i] = clw_select_device(L, 1);
  }
  clw_push_new_context(L, devices, count, NULL, 2);
  return 1;
}

void clw_push_context(lua_State *L, const clw_context *context) {
  clw_push_registry_table(L, &objects_key, "v");
  lua_rawgetp(L, -1, context);
  lua_remove(L, -2);
}

void *clw_push_owned(lua_State *L, const clw_class *class, size_t size, void *target, const clw_context *context) {
  clw_push_context(L, context);
  void *object = clw_push_object(L, class, size, target, -1);
  lua_remove(L, -2);
  return object;
}

void clw_check_same_context(lua_State *L, const clw_context *context, const clw_context *other, const char *what) {
  if (context == other) return;
  clw_error error = {.code = CLW_INVALID_CONTEXT,
                     .device = context->device->name,
                     .hint =
                         "make them from one context; to move data across, go through a host array: b:write(a:read())"};
  clw_raise(L, &error, "%s: %s belongs to another context", clw_state_of(L)->call, what);
}

clw_device *clw_check_context_device(lua_State *L, const clw_context *context, int index) {
  const clw_device *device = clw_select_device(L, index);
  for (size_t i = 0; i < context->device_count; i++) {
    if (context->devices[i]->id == device->id) return context->devices[i];
  }
  clw_fail(L, CLW_INVALID_CONTEXT, "pass one of ctx.devices", "'%s' is not a device of this context", device->name);
}

// From the newest queue, whose work is likely to end last.
static bool is_idle(clw_scheduler *scheduler, void *context) {
  clw_link *queues = &((clw_context *)context)->queues;
  for (clw_link *link = queues->prev; link != queues; link = link->prev) {
    if (!clw_queue_is_idle(scheduler, CLW_ITEM(link, clw_queue, link))) return false;
  }
  return true;
}

// Only the script itself could set the user event that the rest waits for, and it is in this call.
static bool is_idle_or_stuck(clw_scheduler *scheduler, void *context) {
  return is_idle(scheduler, context) || (clw_is_stuck(scheduler) && !scheduler->exported_user_count);
}

const char clw_deferral_operations_key = 0;

void clw_flush_results(lua_State *L, clw_context *context) {
  if (clw_list_empty(&context->unused_results)) return;
  const clw_deferral_operations *deferral = clw_operations(L, &clw_deferral_operations_key);
  deferral->flush(L, context);
}

static int context_finish(lua_State *L) {
  clw_context *context = clw_check(L, 1, &clw_context_class, NULL);
  double seconds = clw_check_seconds(L, 2, HUGE_VAL);
  clw_flush_results(L, context);
  for (clw_link *link = context->queues.next; link != &context->queues; link = link->next) {
    clw_borrow(L, CLW_ITEM(link, clw_queue, link));
    clw_include_outside_work(L, CLW_ITEM(link, clw_queue, link));
  }
  clw_wait_or_time_out(L, &(clw_wait){is_idle, context, seconds, .callbacks = true}, "the context's work");
  clw_report_failures(L, context, NULL);
  return 0;
}

static void release(lua_State *L, void *target) {
  clw_context *context = target;
  double seconds = clw_check_seconds(L, 2, RELEASE_SECONDS);
  clw_scheduler *scheduler = context->counted.state->scheduler;
  clw_wait_for(L, &(clw_wait){is_idle_or_stuck, context, seconds, .callbacks = true});
  if (!is_idle(scheduler, context)) {
    bool stuck = clw_is_stuck(scheduler);
    clw_error error = {
        .code = CLW_DESTRUCTION_FAILED,
        .device = context->device->name,
        .hint = stuck ? "complete() or fail() the user event, then release again; the context is still usable"
                      : "allow longer, as in ctx:release(60), or call ctx:finish() first; the context is still usable"};
    clw_raise(L, &error, "cannot release the context: %s",
              stuck ? "its commands wait for a user event that is not set" : "its work did not finish in time");
  }
  clw_revoke(context);
}

// The same object every time, unless a script has released it.
static bool push_kept(lua_State *L, int slot) {
  lua_getiuservalue(L, 1, slot);
  const clw_object *kept = clw_to_object(L, -1, NULL);
  return kept && clw_is_live(kept);
}

static void keep(lua_State *L, int slot) {
  lua_pushvalue(L, -1);
  lua_setiuservalue(L, 1, slot);
}

static void get_device(lua_State *L, void *context) {
  if (push_kept(L, DEVICE_VALUE)) return;
  clw_push_device(L, ((clw_context *)context)->device);
  keep(L, DEVICE_VALUE);
}

static void get_default_queue(lua_State *L, void *context) {
  if (push_kept(L, QUEUE_VALUE)) return;
  clw_push_queue(L, clw_default_queue(L, context));
  keep(L, QUEUE_VALUE);
}

void clw_push_context_devices(lua_State *L, const clw_context *context) {
  lua_newtable(L);
  for (size_t i = 0; i < context->device_count; i++) {
    clw_push_device(L, context->devices[i]);
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  clw_set_printer(L, "devices");
}

static void get_devices(lua_State *L, void *context) { clw_push_context_devices(L, context); }

static void get_budget(lua_State *L, void *context) {
  lua_pushinteger(L, (lua_Integer)((clw_context *)context)->ledger.budget);
}

static void get_spill(lua_State *L, void *context) { lua_pushboolean(L, ((clw_context *)context)->spills); }

static void get_sanitize(lua_State *L, void *context) { lua_pushboolean(L, ((clw_context *)context)->sanitizes); }

static void get_protect(lua_State *L, void *context) {
  lua_pushboolean(L, ((clw_context *)context)->protection != NULL);
}

static void get_debug(lua_State *L, void *context) { lua_pushboolean(L, ((clw_context *)context)->debug); }

static cl_int ask(void *context, cl_uint id, size_t size, void *value, size_t *size_returned) {
  return clGetContextInfo(((clw_context *)context)->handle, id, size, value, size_returned);
}

static void *native(void *context) { return ((clw_context *)context)->handle; }

static const luaL_Reg methods[] = {{"finish", context_finish}, {NULL, NULL}};
static const clw_field fields[] = {{"device", get_device},
                                   {"devices", get_devices},
                                   {"default_queue", get_default_queue},
                                   {"budget", get_budget},
                                   {"debug", get_debug},
                                   {"spill", get_spill},
                                   {"sanitize", get_sanitize},
                                   {"protect", get_protect},
                                   {"handle", clw_get_handle},
                                   {0}};
static const clw_constant properties[] = {
    CLW_CONSTANT(CL_CONTEXT_, PLATFORM), CLW_CONSTANT(CL_CONTEXT_, INTEROP_USER_SYNC), {0}};
static const clw_query queries[] = {
    CLW_QUERY(CL_CONTEXT_, REFERENCE_COUNT, CLW_NUMBER),
    CLW_QUERY(CL_CONTEXT_, NUM_DEVICES, CLW_NUMBER),
    CLW_QUERY(CL_CONTEXT_, DEVICES, CLW_HANDLE),
    CLW_QUERY_OF(CL_CONTEXT_, PROPERTIES, CLW_ENUMS, properties),
    {0},
};

const clw_class clw_context_class = {.name = "context",
                                     .methods = methods,
                                     .fields = fields,
                                     .queries = queries,
                                     .ask = ask,
                                     .user_values = QUEUE_VALUE,
                                     .native = native,
                                     .release = release};

static int private_abandon(lua_State *L) {
  clw_context *context = clw_check(L, 1, &clw_context_class, NULL);
  context->counted.abandoned = true;
  return 0;
}

static int private_protect_by_default(lua_State *L) {
  lua_pushboolean(L, true);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &interactive_key);
  return 0;
}

void clw_open_contexts(lua_State *L) {
  static const luaL_Reg private_functions[] = {
      {"abandon", private_abandon}, {"protect_by_default", private_protect_by_default}, {NULL, NULL}};
  static const luaL_Reg functions[] = {{"context", lua_context}, {NULL, NULL}};
  clw_define_class(L, &clw_context_class);
  clw_add_public(L, functions);
  clw_add_private(L, private_functions);
}
