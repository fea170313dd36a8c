// A wait never blocks in the driver, whose own waits know neither a timeout nor Ctrl-C, and hang on some failures. It
// polls, asks its condition, and sleeps until a callback rings or a short time has passed. So a lost callback, or a
// condition that watches too little, costs time but never correctness.
//
// A wait that is over at its first poll enqueues nothing. One that is not flushes and fences every queue.
#include "runtime/wait.h"

#include <math.h>

#include "base/error.h"
#include "base/os.h"
#include "runtime/callbacks.h"
#include "runtime/failure.h"
#include "runtime/interrupt.h"
#include "runtime/queue.h"
#include "runtime/signal.h"

// Without callbacks, a wait does not sleep at all at first.
#define SPIN_SECONDS 0.005

void clw_watch(clw_command *command) {
  if (command->phase == CLW_DONE || command->phase == CLW_HELD) return;
  if (command->phase == CLW_UNSET && !command->exported) return;
  if (command->queue && (clw_queue_flush(command->queue) != CL_SUCCESS || command->queue->polled)) return;
  clw_ring_at_end(command->queue ? clw_fence_of(command) : command);
}

// Whatever the wait is for may stand behind any queue's work. Only a missing fence is sure to keep it from ending,
// or a missing flush where no event can be asked what is wrong.
static void start_all(clw_scheduler *scheduler) {
  CLW_EACH(link, &scheduler->unflushed_queues) {
    clw_queue *queue = CLW_ITEM(link, clw_queue, unflushed_link);
    cl_int status = clw_queue_flush(queue);
    bool unfenced = queue->batch_length > 0;
    if (status == CL_SUCCESS || !(unfenced || clw_has_quirk(queue->device, CLW_QUIRK_EVENT_QUERIES_BLOCK))) continue;
    scheduler->failed_status = status;
    scheduler->failed_call = unfenced ? "clEnqueueMarkerWithWaitList" : "clFlush";
  }
}

void clw_lend_thread_if_needed(clw_scheduler *scheduler) {
  if (scheduler->busy_count == 0) return;
  const clw_queue *queue = CLW_ITEM(scheduler->busy_queues.next, clw_queue, busy_link);
  const clw_command *first = CLW_ITEM(queue->running.next, clw_command, link);
  const clw_command *last = CLW_ITEM(queue->running.prev, clw_command, link);
  if (last->event && clw_has_quirk(queue->device, CLW_QUIRK_WAITING_THREAD_WORKS)) clw_lend_thread(last);
  // Its callback may be lost, and nothing else would tell.
  if (clw_query_would_block(first)) clw_lend_thread(first);
}

typedef struct hook {
  lua_Hook function;
  int mask, count;
} hook;

static hook hook_of(lua_State *L) { return (hook){lua_gethook(L), lua_gethookmask(L), lua_gethookcount(L)}; }

// A Lua host's signal handler can only set a hook. The stand-alone interpreter's is known by its shape, and so is seen
// even if it came before the wait; debug.sethook's are listed in the registry.
static bool is_interpreters_hook(lua_State *L, hook now) {
  if (now.mask != (LUA_MASKCALL | LUA_MASKRET | LUA_MASKLINE | LUA_MASKCOUNT) || now.count != 1) return false;
  bool debugged = lua_getfield(L, LUA_REGISTRYINDEX, "_HOOKKEY") != LUA_TNIL;
  lua_pop(L, 1);
  return !debugged;
}

static bool take_hosts_interrupt(lua_State *L, lua_State *main_thread, hook before) {
  hook now = hook_of(main_thread);
  bool changed = now.function && now.function != before.function;
  if (!changed && !is_interpreters_hook(L, now)) return false;
  // The hook would raise a second error on top of this one.
  if (!changed) before = (hook){0};
  lua_sethook(main_thread, before.function, before.mask, before.count);
  return true;
}

static void check_interrupt(lua_State *L, const clw_state *state, hook before) {
  if (!(clw_catches_interrupts(state) ? clw_take_interrupt(L) : take_hosts_interrupt(L, state->main_thread, before)))
    return;
  clw_fail(L, CLW_INTERRUPTED, "the work goes on in the background, and can be waited for again",
           "the wait was interrupted");
}

// `L` is NULL when Lua must not run.
static bool wait_loop(lua_State *L, clw_scheduler *scheduler, const clw_wait *wait) {
  lua_State *main_thread = scheduler->state->main_thread;
  hook before = L ? hook_of(main_thread) : (hook){0};
  double start = clw_os_now(), elapsed = 0, sleep = CLW_SHORTEST_SLEEP, probed = 0;
  for (;;) {
    scheduler->failed_status = CL_SUCCESS;
    cl_int status = clw_poll(scheduler);
    bool over = wait->is_over(scheduler, wait->data);
    // A callback may enqueue more, or set the user event that the wait is for.
    bool called = L && wait->callbacks && clw_run_callbacks(L, !over && clw_is_stuck(scheduler)) > 0;
    if (over && !called) return true;
    start_all(scheduler);
    if (L) clw_check_status(L, status, "clGetEventInfo", NULL);
    if (L) clw_check_status(L, scheduler->failed_status, scheduler->failed_call, NULL);
    elapsed = clw_os_now() - start;
    if (elapsed >= wait->seconds) return called && wait->is_over(scheduler, wait->data);
    if (called) before = hook_of(main_thread);
    if (called || !clw_list_empty(&scheduler->woken) || (scheduler->polled_count && elapsed < SPIN_SECONDS)) continue;
    if (L) check_interrupt(L, scheduler->state, before);
    if (scheduler->polled_count) sleep = fmin(sleep, elapsed * CLW_POLLED_SLEEP_SHARE);
    clw_lend_thread_if_needed(scheduler);
    bool rang = clw_sleep(scheduler, fmin(sleep, wait->seconds - elapsed));
    if (elapsed - probed >= 2 * CLW_LONGEST_SLEEP) {
      probed = elapsed;
      clw_fail_lost_queues(scheduler);
    }
    sleep = rang ? CLW_SHORTEST_SLEEP : fmin(2 * sleep, CLW_LONGEST_SLEEP);
  }
}

bool clw_wait_for(lua_State *L, const clw_wait *wait) {
  clw_scheduler *scheduler = clw_state_of(L)->scheduler;
  bool over = wait_loop(L, scheduler, wait);
  if (scheduler->busy_count == 0) clw_recall_thread(scheduler);
  return over;
}

bool clw_wait_quietly(clw_scheduler *scheduler, const clw_wait *wait) { return wait_loop(NULL, scheduler, wait); }

void clw_wait_or_time_out(lua_State *L, const clw_wait *wait, const char *what) {
  if (clw_wait_for(L, wait)) return;
  bool stuck = clw_is_stuck(clw_state_of(L)->scheduler);
  lua_pushnumber(L, wait->seconds);
  const char *seconds = lua_tostring(L, -1);
  clw_fail(L, CLW_TIMEOUT,
           stuck ? "it waits for a user event: complete() or fail() that first"
                 : "the work goes on: wait again, or allow longer",
           "%s did not finish within %s s", what, seconds);
}

bool clw_has_settled(clw_scheduler *scheduler, void *unused) {
  (void)unused;
  if (scheduler->busy_count) clw_queue_is_idle(scheduler, CLW_ITEM(scheduler->busy_queues.prev, clw_queue, busy_link));
  return clw_is_stuck(scheduler);
}

static bool is_done(clw_scheduler *scheduler, void *data) {
  (void)scheduler;
  clw_command *command = data;
  clw_watch(command);
  return command->phase == CLW_DONE;
}

void clw_await(lua_State *L, clw_command *command) {
  if (command->phase != CLW_DONE) clw_wait_for(L, &(clw_wait){is_done, command, HUGE_VAL, false});
  if (command->status == CL_SUCCESS) return;
  // The script hears of it now, so finish need not tell it again.
  clw_forget_failure(command);
  clw_raise_command_failure(L, command);
}
