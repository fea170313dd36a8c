#include "runtime/queue.h"

#include <math.h>

#include "base/args.h"
#include "base/module.h"
#include "runtime/enqueue.h"
#include "runtime/event.h"
#include "runtime/failure.h"
#include "runtime/wait.h"

#define QUEUE_WEIGHT (256 * CLW_KIB)

static void destroy(clw_counted *counted) {
  clw_queue *queue = (clw_queue *)counted;
  clw_list_remove(&queue->link);
  if (queue->context->last_queue == queue) queue->context->last_queue = NULL;
  if (!queue->handle) return;
  // Every command of clw's has ended, so this does not wait.
  if (queue->out_of_order && !queue->exported && clw_has_quirk(queue->device, CLW_QUIRK_QUEUE_RELEASE_HANGS))
    clFinish(queue->handle);
  clReleaseCommandQueue(queue->handle);
}

// So that a poll can see its commands end, and free it.
static void unclaimed(clw_counted *counted) { clw_queue_flush((clw_queue *)counted); }

static clw_queue *new_shell(lua_State *L, clw_context *context, clw_device *device) {
  static const clw_lifetime lifetime = {.destroy = destroy, .unclaimed = unclaimed};
  clw_queue *queue = clw_new(L, &lifetime, sizeof *queue, context);
  clw_list_append(&context->queues, &queue->link);
  clw_list_init(&queue->busy_link);
  clw_list_init(&queue->unflushed_link);
  clw_list_init(&queue->running);
  clw_list_init(&queue->held);
  queue->context = context;
  queue->device = device;
  return queue;
}

clw_queue *clw_queue_new(lua_State *L, clw_context *context, clw_device *device, bool out_of_order, bool profiling) {
  clw_queue *queue = new_shell(L, context, device);
  queue->out_of_order = out_of_order;
  queue->profiling = profiling || context->traced;
  cl_command_queue_properties properties = (out_of_order ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0U) |
                                           (queue->profiling ? CL_QUEUE_PROFILING_ENABLE : 0U);
  cl_int status = CL_SUCCESS;
  cl_command_queue handle = clCreateCommandQueue(context->handle, device->id, properties, &status);
  if (status == CL_INVALID_QUEUE_PROPERTIES && out_of_order) {
    clw_raise_unsupported(L, device, "out-of-order queues", "use several queues; clw orders them where it must");
  }
  clw_check_status(L, status, "clCreateCommandQueue", device->name);
  queue->handle = handle;
  return queue;
}

void clw_push_queue(lua_State *L, clw_queue *queue) {
  clw_push_owned(L, &clw_queue_class, sizeof(clw_object), queue, queue->context);
}

static clw_queue *adopt(lua_State *L, clw_context *context, cl_command_queue handle) {
  cl_device_id id = NULL;
  cl_command_queue_properties properties = 0;
  cl_int status = clGetCommandQueueInfo(handle, CL_QUEUE_DEVICE, sizeof(cl_device_id), &id, NULL);
  if (status == CL_SUCCESS)
    status = clGetCommandQueueInfo(handle, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL);
  clw_check_status(L, status, "clGetCommandQueueInfo", NULL);
  clw_push_device(L, clw_device_new(L, id));
  clw_queue *queue = new_shell(L, context, clw_check_context_device(L, context, -1));
  lua_pop(L, 1);
  clw_check_status(L, clRetainCommandQueue(handle), "clRetainCommandQueue", NULL);
  queue->handle = handle;
  queue->out_of_order = (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0;
  queue->profiling = (properties & CL_QUEUE_PROFILING_ENABLE) != 0;
  queue->exported = true;
  return queue;
}

void clw_push_outside_queue(lua_State *L, clw_context *context, cl_command_queue handle) {
  CLW_EACH(link, &context->queues) {
    clw_queue *known = CLW_ITEM(link, clw_queue, link);
    if (known->handle != handle) continue;
    clw_borrow(L, known);
    clw_push_queue(L, known);
    return;
  }
  clw_push_queue(L, adopt(L, context, handle));
}

clw_queue *clw_default_queue(lua_State *L, const clw_context *context) {
  clw_check_open(L, context);
  clw_borrow(L, context->default_queue);
  return context->default_queue;
}

clw_queue *clw_service_queue(lua_State *L, const clw_context *context) {
  clw_check_open(L, context);
  clw_borrow(L, context->service_queue);
  return context->service_queue;
}

cl_int clw_queue_fence(clw_queue *queue) {
  if (queue->batch_length == 0) return CL_SUCCESS;
  clw_command *last = CLW_ITEM(queue->running.prev, clw_command, link);
  cl_event event = last->pieces.count ? last->pieces.items[--last->pieces.count] : NULL;
  cl_int status = event ? CL_SUCCESS : clEnqueueMarkerWithWaitList(queue->handle, 0, NULL, &event);
  if (status != CL_SUCCESS) return status;
  last->event = event;
  queue->batch_length = 0;
  return CL_SUCCESS;
}

cl_int clw_queue_flush(clw_queue *queue) {
  if (clw_list_empty(&queue->unflushed_link)) return CL_SUCCESS;
  cl_int status = clw_queue_fence(queue);
  if (status == CL_SUCCESS) status = clFlush(queue->handle);
  // The events tell of a kernel's fault too, and better.
  if (clw_is_kernel_fault(queue->device, status)) status = CL_SUCCESS;
  if (status == CL_SUCCESS) clw_list_remove(&queue->unflushed_link);
  return status;
}

cl_int clw_flush_all(clw_scheduler *scheduler) {
  cl_int first_failure = CL_SUCCESS;
  CLW_EACH(link, &scheduler->unflushed_queues) {
    cl_int status = clw_queue_flush(CLW_ITEM(link, clw_queue, unflushed_link));
    if (first_failure == CL_SUCCESS) first_failure = status;
  }
  return first_failure;
}

bool clw_queue_is_idle(clw_scheduler *scheduler, void *data) {
  (void)scheduler;
  clw_queue *queue = data;
  if (queue->running_count) clw_watch(CLW_ITEM(queue->running.prev, clw_command, link));
  return queue->running_count == 0 && queue->held_count == 0;
}

cl_int clw_submit_marker(const void *unused, const clw_submission *to) {
  (void)unused;
  return to->queue ? clEnqueueMarkerWithWaitList(to->queue, CLW_EVENTS(to)) : CL_SUCCESS;
}

cl_int clw_submit_chain(const void *arguments, size_t count, clw_submit_piece submit, const clw_submission *to) {
  clw_command *command = to->command;
  cl_int status = submit(arguments, 0, to);
  for (size_t number = 1; status == CL_SUCCESS && number < count; number++) {
    cl_event before = *to->event;
    bool kept = clw_stack_reserve(command->counted.state, &command->pieces);
    if (kept) command->pieces.items[command->pieces.count++] = before;
    status = kept ? submit(arguments, number, &(clw_submission){to->queue, 1, &before, to->event, command})
                  : CL_OUT_OF_HOST_MEMORY;
    // Nothing will keep the memory alive for the pieces so far.
    if (status != CL_SUCCESS && clWaitForEvents(1, &before) != CL_SUCCESS) clFinish(to->queue);
    if (!kept) clReleaseEvent(before);
  }
  return status;
}

static cl_int submit_barrier(const void *unused, const clw_submission *to) {
  (void)unused;
  return clEnqueueBarrierWithWaitList(to->queue, CLW_EVENTS(to));
}

static clw_command *enqueue_marker(lua_State *L, clw_order order, bool barrier) {
  clw_request request = {.call = barrier ? "clEnqueueBarrierWithWaitList" : "clEnqueueMarkerWithWaitList",
                         .name = barrier ? "barrier" : "marker",
                         .order = order,
                         .submit = barrier ? submit_barrier : clw_submit_marker,
                         .after_all = order.wait_count == 0,
                         .barrier = barrier};
  return clw_enqueue(L, &request);
}

void clw_include_outside_work(lua_State *L, clw_queue *queue) {
  if (queue->exported) enqueue_marker(L, (clw_order){.queue = queue}, false);
}

static void flush_results(lua_State *L, const clw_queue *queue) {
  if (queue == queue->context->default_queue) clw_flush_results(L, queue->context);
}

static int push_marker(lua_State *L, bool barrier) {
  static const char *const names[] = {"wait", NULL};
  clw_queue *queue = clw_check(L, 1, &clw_queue_class, NULL);
  clw_check_options(L, 2, names);
  clw_order order = clw_read_order(L, 2, queue->context);
  order.queue = queue;
  flush_results(L, queue);
  clw_push_event(L, enqueue_marker(L, order, barrier));
  return 1;
}

static int queue_marker(lua_State *L) { return push_marker(L, false); }

static int queue_barrier(lua_State *L) { return push_marker(L, true); }

static int queue_flush(lua_State *L) {
  clw_queue *queue = clw_check(L, 1, &clw_queue_class, NULL);
  flush_results(L, queue);
  if (queue->held_count) clw_poll(queue->counted.state->scheduler);
  // Also for what C code has put on it.
  cl_int status = clw_list_empty(&queue->unflushed_link) ? clFlush(queue->handle) : clw_queue_flush(queue);
  clw_check_status(L, status, "clFlush", queue->device->name);
  return 0;
}

static int queue_finish(lua_State *L) {
  clw_queue *queue = clw_check(L, 1, &clw_queue_class, NULL);
  double seconds = clw_check_seconds(L, 2, HUGE_VAL);
  flush_results(L, queue);
  clw_include_outside_work(L, queue);
  clw_wait_or_time_out(L, &(clw_wait){clw_queue_is_idle, queue, seconds, .callbacks = true}, "the queue's work");
  clw_report_failures(L, queue->context, queue);
  return 0;
}

static int context_queue(lua_State *L) {
  static const char *const names[] = {"device", "out_of_order", "profiling", NULL};
  clw_context *context = clw_check(L, 1, &clw_context_class, NULL);
  clw_check_options(L, 2, names);
  lua_settop(L, 2);
  clw_device *device = clw_push_option(L, 2, "device") ? clw_check_context_device(L, context, 3) : context->device;
  bool out_of_order = clw_option_flag(L, 2, "out_of_order", false);
  bool profiling = clw_option_flag(L, 2, "profiling", context->profiling);
  // A closed queue goes only when a poll has seen its commands end.
  clw_scheduler *scheduler = context->counted.state->scheduler;
  if (scheduler->busy_count > 2 * scheduler->busy_after_poll) clw_poll(scheduler);
  clw_relieve_pressure(L, QUEUE_WEIGHT);
  clw_queue *queue = clw_queue_new(L, context, device, out_of_order, profiling);
  clw_push_queue(L, queue);
  clw_set_weight(queue, QUEUE_WEIGHT);
  return 1;
}

static void get_device(lua_State *L, void *queue) { clw_push_device(L, ((clw_queue *)queue)->device); }

static void get_out_of_order(lua_State *L, void *queue) { lua_pushboolean(L, ((clw_queue *)queue)->out_of_order); }

static void get_profiling(lua_State *L, void *queue) { lua_pushboolean(L, ((clw_queue *)queue)->profiling); }

static void get_handle(lua_State *L, void *queue) {
  clw_check_status(L, clw_queue_fence(queue), "clEnqueueMarkerWithWaitList", NULL);
  ((clw_queue *)queue)->exported = true;
  clw_get_handle(L, queue);
}

static cl_int ask(void *target, cl_uint id, size_t size, void *value, size_t *size_returned) {
  // These are about on-device queues, which clw does not make, and PoCL 3 aborts on them.
  if (id == CL_QUEUE_SIZE || id == CL_QUEUE_DEVICE_DEFAULT) return CL_INVALID_COMMAND_QUEUE;
  return clGetCommandQueueInfo(((clw_queue *)target)->handle, id, size, value, size_returned);
}

static void *native(void *queue) { return ((clw_queue *)queue)->handle; }

static const luaL_Reg methods[] = {{"flush", queue_flush},
                                   {"finish", queue_finish},
                                   {"marker", queue_marker},
                                   {"barrier", queue_barrier},
                                   {NULL, NULL}};
static const clw_field fields[] = {
    {"context", clw_get_parent},  {"device", get_device}, {"out_of_order", get_out_of_order},
    {"profiling", get_profiling}, {"handle", get_handle}, {0}};
static const clw_query queries[] = {
    CLW_QUERY(CL_QUEUE_, CONTEXT, CLW_HANDLE),
    CLW_QUERY(CL_QUEUE_, DEVICE, CLW_HANDLE),
    CLW_QUERY(CL_QUEUE_, REFERENCE_COUNT, CLW_NUMBER),
    CLW_QUERY_OF(CL_QUEUE_, PROPERTIES, CLW_BITS, clw_queue_properties),
    CLW_QUERY(CL_QUEUE_, PROPERTIES_ARRAY, CLW_ENUMS),
    CLW_QUERY(CL_QUEUE_, SIZE, CLW_NUMBER),
    CLW_QUERY(CL_QUEUE_, DEVICE_DEFAULT, CLW_HANDLE),
    {0},
};

const clw_class clw_queue_class = {
    .name = "queue", .methods = methods, .fields = fields, .queries = queries, .ask = ask, .native = native};

void clw_open_queues(lua_State *L) {
  static const luaL_Reg context_methods[] = {{"queue", context_queue}, {NULL, NULL}};
  clw_define_class(L, &clw_queue_class);
  clw_add_methods(L, &clw_context_class, context_methods);
}
