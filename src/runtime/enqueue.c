#include "runtime/enqueue.h"
#include "runtime/watch.h"

#include <math.h>

#include "base/args.h"
#include "runtime/batch.h"
#include "runtime/event.h"
#include "runtime/failure.h"
#include "runtime/held.h"
#include "runtime/memory_report.h"
#include "runtime/slice.h"
#include "runtime/wait.h"

// A script that never waits is held back here, before the driver's queue eats the host.
enum { MOST_IN_FLIGHT = 1024 };
// On a CPU, brief commands run sooner from a short queue, which stays in the cache. Longer ones outlast this pause.
enum { BRIEF_IN_FLIGHT = 256 };
#define BRIEF_SECONDS 0.002

clw_order clw_read_order(lua_State *L, int options, clw_context *context) {
  clw_order order = {0};
  if (clw_push_option(L, options, "queue")) {
    clw_queue *queue = clw_check(L, -1, &clw_queue_class, "option 'queue'");
    lua_pop(L, 1);
    if (context) clw_check_same_context(L, context, queue->context, "the queue");
    if (context) order.queue = queue;
  } else if (context) {
    order.queue = clw_default_queue(L, context);
  }
  if (clw_push_option(L, options, "wait")) {
    order.waits = clw_check_events(L, lua_gettop(L), "option 'wait'", &order.wait_count);
    lua_pop(L, 1);
    for (size_t i = 0; context && i < order.wait_count; i++) {
      const clw_context *other = order.waits[i]->context;
      if (other) clw_check_same_context(L, context, other, "an event in the wait list");
    }
  }
  order.unordered = clw_option_flag(L, options, "unordered", false);
  return order;
}

static void depend_on(lua_State *L, clw_command *command, clw_command *before, bool feeds, bool on_host) {
  clw_scheduler *scheduler = command->counted.state->scheduler;
  if (feeds) before->feeds_stamp = command->serial;
  if (on_host) before->host_stamp = command->serial;
  if (before->stamp == command->serial) return;
  before->stamp = command->serial;
  if (!clw_stack_reserve(scheduler->state, &scheduler->dependencies)) clw_raise_no_host_memory(L, 0);
  scheduler->dependencies.items[scheduler->dependencies.count++] = before;
}

static void check_not_spoiled(lua_State *L, const clw_use *use, const clw_context *context) {
  const clw_failure *failure = clw_spoiled_by(use->root, use->begin, use->end);
  if (failure) clw_raise_failure(L, *failure, context);
}

static bool is_read_early(const clw_use *use, const clw_command *command) {
  bool reads_host = (use->mode & (CLW_READS | CLW_ON_HOST)) == (CLW_READS | CLW_ON_HOST);
  return reads_host && command->queue && clw_has_quirk(command->queue->device, CLW_QUIRK_EARLY_HOST_READS);
}

static void find_dependencies(lua_State *L, const clw_request *request, clw_command *command) {
  command->counted.state->scheduler->dependencies.count = 0;
  for (size_t i = 0; i < request->order.wait_count; i++) {
    clw_command *before = request->order.waits[i];
    clw_command_refresh(before);
    if (before->status != CL_SUCCESS) clw_raise_command_failure(L, before);
    if (before->phase != CLW_DONE) depend_on(L, command, before, true, false);
  }
  const clw_queue *line = command->on_host || command->queue->held_count ? NULL : command->queue;
  for (size_t i = 0; i < request->access_count; i++) {
    const clw_resource *root = request->accesses[i].resource->root;
    bool in_line = line && root->line == line && !(request->accesses[i].mode & CLW_ON_HOST);
    if ((in_line || clw_is_unused(root)) && clw_list_empty(&root->spoiled_link)) continue;
    clw_use use;
    clw_describe_use(&use, &request->accesses[i], request->order.unordered);
    check_not_spoiled(L, &use, command->context);
    for (const clw_use *earlier = NULL; (earlier = clw_next_conflict(&use, earlier));) {
      bool feeds = (earlier->mode & CLW_WRITES) != 0;
      if (earlier->command->phase != CLW_DONE)
        depend_on(L, command, earlier->command, feeds, feeds && is_read_early(&use, command));
    }
  }
}

static void record_uses(const clw_request *request, clw_command *command) {
  for (size_t i = 0; i < request->access_count; i++) {
    clw_use *use = &command->uses[command->use_count++];
    clw_describe_use(use, &request->accesses[i], request->order.unordered);
    use->command = command;
    if (request->order.firm) use->mode |= CLW_FIRM;
    clw_retain(use->kept);
    request->accesses[i].resource->use_count++;
    clw_list_use(use);
  }
  for (size_t i = 0; i < request->kept_count; i++) {
    command->uses[command->use_count++].kept = clw_retain(request->kept[i]);
  }
}

typedef struct backlog {
  clw_queue *queue;
  size_t most;
} backlog;

static bool has_shrunk(clw_scheduler *scheduler, void *data) {
  (void)scheduler;
  clw_queue *queue = ((backlog *)data)->queue;
  size_t most = ((backlog *)data)->most;
  if (queue->running_count <= most) return true;
  clw_link *link = queue->running.next;
  for (size_t left = queue->running_count; link->next != &queue->running; link = link->next) {
    left -= 1 + CLW_ITEM(link, clw_command, link)->joined_count;
    if (left <= most) break;
  }
  clw_watch(CLW_ITEM(link, clw_command, link));
  return false;
}

static void await_half(lua_State *L, clw_queue *queue, size_t count, double seconds) {
  clw_wait_for(L, &(clw_wait){has_shrunk, &(backlog){queue, count / 2}, seconds, false});
}

static bool held_have_settled(clw_scheduler *scheduler, void *unused) {
  (void)unused;
  return scheduler->behind_work_count == 0;
}

static void hold_script_back(lua_State *L, clw_scheduler *scheduler, clw_queue *queue) {
  size_t held = scheduler->held_count;
  if (held >= MOST_IN_FLIGHT && held % MOST_IN_FLIGHT == 0) {
    clw_wait_for(L, &(clw_wait){held_have_settled, NULL, HUGE_VAL, false});
  }
  if (!queue) return;
  if (queue->running_count >= MOST_IN_FLIGHT) await_half(L, queue, MOST_IN_FLIGHT, HUGE_VAL);
  bool was_long = queue->is_long;
  queue->is_long = queue->running_count >= BRIEF_IN_FLIGHT;
  if (queue->is_long && !was_long && clw_is_cpu(queue->device)) await_half(L, queue, BRIEF_IN_FLIGHT, BRIEF_SECONDS);
}

static void prepare(lua_State *L, const clw_request *request, const clw_scheduler *scheduler) {
  bool will_run = request->order.wait_count == 0 && scheduler->held_count == 0 && !request->order.unordered;
  for (size_t i = 0; i < request->access_count; i++) {
    const clw_access *access = &request->accesses[i];
    const clw_resource_hooks *hooks = access->resource->hooks;
    if (hooks && hooks->prepare && !(access->mode & CLW_STRICT))
      hooks->prepare(L, access, request->order.queue, will_run);
  }
}

static void announce_writes(lua_State *L, const clw_request *request) {
  for (size_t i = 0; i < request->access_count; i++) {
    const clw_access *access = &request->accesses[i];
    const clw_resource_hooks *hooks = access->resource->hooks;
    if ((access->mode & (CLW_WRITES | CLW_STRICT)) != CLW_WRITES) continue;
    clw_note_write(L, access);
    if (hooks && hooks->written) hooks->written(L, access, request->order.queue);
  }
}

static _Noreturn void raise_refusal(lua_State *L, const clw_request *request, cl_int status) {
  const clw_queue *queue = request->order.queue;
  if (request->explain) request->explain(L, request, status);
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE && queue) {
    size_t size = 0;
    for (size_t i = 0; i < request->access_count; i++) size += request->accesses[i].end - request->accesses[i].begin;
    clw_raise_refused_memory(L, queue->context, size, status, request->call);
  }
  clw_raise_status(L, status, request->call, queue ? queue->device->name : NULL);
}

static clw_command *start(lua_State *L, const clw_request *request) {
  clw_queue *queue = request->order.queue;
  clw_context *context = queue ? queue->context : NULL;
  clw_command *command = NULL;
  // Lazy drivers find out only now that a buffer has no memory.
  for (int step = 0;;) {
    if (context) clw_check_open(L, context);
    command = clw_command_new(L, context, queue, request->access_count + request->kept_count);
    command->call = request->call;
    command->on_host = request->on_host || !queue;
    command->after_all = request->after_all;
    command->barrier = request->barrier;
    command->is_launch = request->is_launch;
    command->eventless = context && request->eventless && !context->debug && !context->traced;
    if (context && context->traced) clw_begin_slice(L, command, request);
    find_dependencies(L, request, command);
    cl_int status = clw_command_start(command, request->submit, request->arguments, request->arguments_size);
    if (status == CL_SUCCESS) break;
    if (status != CL_MEM_OBJECT_ALLOCATION_FAILURE || !context || !clw_reclaim_for(L, context, &step))
      raise_refusal(L, request, status);
  }
  if (command->phase != CLW_DONE) record_uses(request, command);
  if (command->phase == CLW_RUNNING && !command->event) clw_note_batched(command);
  return command;
}

clw_command *clw_enqueue(lua_State *L, const clw_request *request) {
  clw_queue *queue = request->order.queue;
  clw_context *context = queue ? queue->context : NULL;
  clw_scheduler *scheduler = (queue ? queue->counted.state : clw_state_of(L))->scheduler;
  if (scheduler->held_count > 0 && scheduler->held_count < 16) clw_poll(scheduler);
  hold_script_back(L, scheduler, queue);
  prepare(L, request, scheduler);
  if (context) clw_check_open(L, context);
  clw_command *command = context && request->eventless && !context->traced ? clw_join_batch(request) : NULL;
  if (command) clw_borrow(L, command);
  else command = start(L, request);
  if (context) context->last_queue = queue;
  // An event loop polls only when told to, so what the command waits for must be watched from now on.
  if (command->phase == CLW_HELD && scheduler->pollfd) clw_move_held(scheduler);
  announce_writes(L, request);
  if (context && context->debug && command->phase == CLW_RUNNING) clw_await(L, command);
  return command;
}

void clw_run(lua_State *L, const clw_request *request) { clw_await(L, clw_enqueue(L, request)); }

clw_command *clw_enqueue_nothing(lua_State *L, clw_order order) {
  return clw_enqueue(
      L,
      &(clw_request){
          .call = "an empty command", .name = "nothing", .order = order, .submit = clw_submit_marker, .on_host = true});
}

void clw_await_waits(lua_State *L, const clw_order *order) {
  if (order->wait_count)
    clw_await(L, clw_enqueue_nothing(L, (clw_order){.waits = order->waits, .wait_count = order->wait_count}));
}

static clw_command *first_conflict(const clw_access *access, bool held_only) {
  clw_use use;
  clw_describe_use(&use, access, false);
  for (const clw_use *earlier = NULL; (earlier = clw_next_conflict(&use, earlier));) {
    if (!held_only || earlier->command->phase == CLW_HELD) return earlier->command;
  }
  return NULL;
}

bool clw_is_in_use(const clw_access *access, bool held_only) { return first_conflict(access, held_only) != NULL; }

static bool is_free(clw_scheduler *scheduler, void *access) {
  (void)scheduler;
  clw_command *command = first_conflict(access, false);
  if (command) clw_watch(command);
  return !command;
}

void clw_await_access(lua_State *L, const clw_access *access) {
  clw_access copy = *access;
  if (clw_is_in_use(access, false)) clw_wait_for(L, &(clw_wait){is_free, &copy, HUGE_VAL, false});
  clw_use use;
  clw_describe_use(&use, access, false);
  check_not_spoiled(L, &use, NULL);
}
