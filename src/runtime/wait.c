#include "runtime/wait.h"

#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/os.h"
#include "runtime/callbacks.h"
#include "runtime/failure.h"
#include "runtime/queue.h"

// A GPU's work is often over before a sleeping thread would have woken. A CPU device needs the core itself.
#define SPIN_SECONDS 0.005
// A callback may come before the status shows, or never, so sleeps are bounded, and short at first.
#define SHORTEST_SLEEP 0.001
#define LONGEST_SLEEP 0.05
// NVIDIA's callbacks come milliseconds late, so a wait for a GPU looks again after this share of its time so far.
#define GPU_SLEEP_SHARE 0.01

// Shared with the drivers' threads, whose callbacks can outlive the Lua state.
typedef struct clw_signal {
  clw_monitor *monitor;
  size_t references;
  uint64_t rings;
} clw_signal;

static clw_signal *signal_of(clw_scheduler *scheduler) {
  if (scheduler->signal) return scheduler->signal;
  clw_signal *signal = malloc(sizeof *signal);
  if (!signal) return NULL;
  *signal = (clw_signal){clw_monitor_new(), 1, 0};
  if (signal->monitor) return scheduler->signal = signal;
  free(signal);
  return NULL;
}

static void ring_and_drop(clw_signal *signal) {
  clw_monitor_enter(signal->monitor);
  signal->rings++;
  bool last = --signal->references == 0;
  clw_monitor_wake_all(signal->monitor);
  clw_monitor_leave(signal->monitor);
  if (!last) return;
  clw_monitor_free(signal->monitor);
  free(signal);
}

static void CL_CALLBACK on_event_end(cl_event event, cl_int status, void *signal) {
  (void)event;
  (void)status;
  ring_and_drop(signal);
}

void clw_signal_close(clw_scheduler *scheduler) {
  if (scheduler->signal) ring_and_drop(scheduler->signal);
  scheduler->signal = NULL;
}

void clw_watch(clw_command *command) {
  clw_scheduler *scheduler = command->counted.state->scheduler;
  if (command->phase == CLW_DONE || command->phase == CLW_HELD) return;
  if (command->phase == CLW_GATE && !command->exported) return;
  // If either call fails, the bounded sleeps still end the wait.
  if (command->queue) clw_queue_flush(command->queue);
  if (command->queue && !clw_is_cpu(command->queue->device)) {
    scheduler->watches_gpu = true;
    if (scheduler->may_spin) return;
  }
  clw_signal *signal = command->watched ? NULL : signal_of(scheduler);
  if (!signal) return;
  command->watched = true;
  clw_monitor_enter(signal->monitor);
  signal->references++;
  clw_monitor_leave(signal->monitor);
  if (clSetEventCallback(command->event, CL_COMPLETE, on_event_end, signal) != CL_SUCCESS) ring_and_drop(signal);
}

// Sleeps unless the signal has rung since `*seen`. True if it has rung.
static bool sleep_on(clw_scheduler *scheduler, uint64_t *seen, double seconds) {
  clw_signal *signal = signal_of(scheduler);
  if (!signal) return false;
  clw_monitor_enter(signal->monitor);
  if (signal->rings == *seen) clw_monitor_wait(signal->monitor, seconds);
  bool rang = signal->rings != *seen;
  *seen = signal->rings;
  clw_monitor_leave(signal->monitor);
  return rang;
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

static void check_interrupt(lua_State *L, lua_State *main_thread, hook before) {
  hook now = hook_of(main_thread);
  bool changed = now.function && now.function != before.function;
  if (!changed && !is_interpreters_hook(L, now)) return;
  // The hook would raise a second error on top of this one.
  if (!changed) before = (hook){0};
  lua_sethook(main_thread, before.function, before.mask, before.count);
  clw_fail(L, CLW_INTERRUPTED, "the work goes on in the background, and can be waited for again",
           "the wait was interrupted");
}

// `L` is NULL when Lua must not run.
static bool wait_loop(lua_State *L, clw_scheduler *scheduler, const clw_wait *wait) {
  lua_State *main_thread = scheduler->state->main_thread;
  hook before = L ? hook_of(main_thread) : (hook){0};
  double start = clw_os_now(), elapsed = 0, sleep = SHORTEST_SLEEP, probed = 0;
  for (;;) {
    bool spun = scheduler->may_spin = elapsed < SPIN_SECONDS;
    scheduler->watches_gpu = false;
    scheduler->failed_query = CL_SUCCESS;
    cl_int status = clw_poll(scheduler);
    bool over = wait->is_over(scheduler, wait->data);
    scheduler->may_spin = false;
    // A callback may enqueue more, or set the user event that the wait is for.
    bool called = L && wait->callbacks && clw_run_callbacks(L, !over && clw_is_stuck(scheduler)) > 0;
    if (over && !called) return true;
    if (L) clw_check_status(L, status ? status : scheduler->failed_query, "clGetEventInfo", NULL);
    elapsed = clw_os_now() - start;
    if (elapsed >= wait->seconds) return called && wait->is_over(scheduler, wait->data);
    if (called) before = hook_of(main_thread);
    if (called || (scheduler->watches_gpu && spun)) continue;
    if (L) check_interrupt(L, main_thread, before);
    if (scheduler->watches_gpu) sleep = fmin(sleep, elapsed * GPU_SLEEP_SHARE);
    bool rang = sleep_on(scheduler, &scheduler->rings_seen, fmin(sleep, wait->seconds - elapsed));
    if (elapsed - probed >= 2 * LONGEST_SLEEP) {
      probed = elapsed;
      clw_fail_lost_queues(scheduler);
    }
    sleep = rang ? SHORTEST_SLEEP : fmin(2 * sleep, LONGEST_SLEEP);
  }
}

bool clw_wait_for(lua_State *L, const clw_wait *wait) { return wait_loop(L, clw_state_of(L)->scheduler, wait); }

bool clw_wait_quietly(clw_scheduler *scheduler, const clw_wait *wait) { return wait_loop(NULL, scheduler, wait); }

void clw_wait_or_time_out(lua_State *L, const clw_wait *wait, const char *what) {
  if (clw_wait_for(L, wait)) return;
  bool gated = clw_is_stuck(clw_state_of(L)->scheduler);
  lua_pushnumber(L, wait->seconds);
  const char *seconds = lua_tostring(L, -1);
  clw_fail(L, CLW_TIMEOUT,
           gated ? "it waits for a user event: complete() or fail() that first"
                 : "the work goes on: wait again, or allow longer",
           "%s did not finish within %s s", what, seconds);
}

bool clw_has_settled(clw_scheduler *scheduler, void *unused) {
  (void)unused;
  CLW_EACH(link, &scheduler->busy_queues) clw_queue_is_idle(scheduler, CLW_ITEM(link, clw_queue, busy_link));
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
