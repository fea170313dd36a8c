// The descriptor is readable exactly while clw.poll has work: a callback is due, a held command can move, or the driver
// has ended a command that one of those waits for. The Lua thread knows the first two. A watcher thread learns the
// third as a wait does, by asking the driver between bounded sleeps that its callbacks cut short, so a callback that is
// late, early or lost neither loses a wake-up nor causes one.
//
// The watcher holds the monitor while it asks, and a command leaves its lists before it ends, so it needs no reference.
// It makes no call that blocks, and no driver's thread takes this monitor.
#include "runtime/pollfd.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/os.h"
#include "runtime/held.h"
#include "runtime/queue.h"
#include "runtime/signal.h"
#include "runtime/wait.h"

typedef struct clw_pollfd {
  int descriptor;
  clw_thread *watcher;
  struct clw_signal *signal;
  bool missed_one; // A command could not be watched, because its queue refused a fence or a flush.

  clw_monitor *monitor; // For the rest, and for the commands' `pollfd_link` and `interest`.
  clw_link watched, ended;
  double last_added;
  bool lua_has_work, readable, device_lost, closing;
} clw_pollfd;

static void set_readable(clw_pollfd *self, bool readable) {
  if (readable != self->readable) clw_os_set_flag(self->descriptor, readable);
  self->readable = readable;
}

static void publish(clw_pollfd *self) { set_readable(self, self->lua_has_work || !clw_list_empty(&self->ended)); }

static bool stands_behind(const clw_command *command, const clw_command *other) {
  return other && command->queue && command->queue == other->queue && !command->queue->out_of_order &&
         command->serial > other->serial;
}

// The events of a server that has gone never change.
static bool is_lost(const clw_queue *queue) {
  return queue && clw_has_quirk(queue->device, CLW_QUIRK_REMOTE) && clFlush(queue->handle) == CL_DEVICE_NOT_AVAILABLE;
}

// Stops at the first command that gives clw.poll work. Returns whether one that runs on will call back too late.
static bool look(clw_pollfd *self, bool for_lost_devices) {
  const clw_command *running = NULL;
  bool polled = false;
  CLW_EACH(link, &self->watched) {
    clw_command *command = CLW_ITEM(link, clw_command, pollfd_link);
    if (stands_behind(command, running)) continue;
    cl_int execution = CL_QUEUED, status = clw_ask_driver(command, &execution);
    bool lost = for_lost_devices && execution > CL_COMPLETE && is_lost(command->queue);
    self->device_lost |= lost;
    if (lost || status != CL_SUCCESS || execution < CL_COMPLETE ||
        (execution == CL_COMPLETE && command->interest == CLW_ANY_END)) {
      clw_list_move(&self->ended, link);
      break;
    }
    if (execution == CL_COMPLETE) {
      clw_list_remove(link);
    } else {
      running = command;
      polled |= command->queue && command->queue->polled;
    }
  }
  publish(self);
  return polled;
}

static void run_watcher(void *data) {
  clw_pollfd *self = data;
  uint64_t rings_heard = 0;
  double sleep = CLW_SHORTEST_SLEEP, probed = 0;
  clw_monitor_enter(self->monitor);
  while (!self->closing) {
    if (clw_list_empty(&self->watched) || !clw_list_empty(&self->ended)) {
      clw_monitor_wait(self->monitor, -1);
      sleep = CLW_SHORTEST_SLEEP;
      continue;
    }
    clw_monitor_leave(self->monitor);
    bool rang = clw_listen(self->signal, &rings_heard, sleep);
    double now = clw_os_now();
    bool probing = now - probed >= 2 * CLW_LONGEST_SLEEP;
    if (probing) probed = now;
    sleep = rang ? CLW_SHORTEST_SLEEP : fmin(2 * sleep, CLW_LONGEST_SLEEP);
    clw_monitor_enter(self->monitor);
    if (look(self, probing))
      sleep = fmin(sleep, fmax((now - self->last_added) * CLW_POLLED_SLEEP_SHARE, CLW_SHORTEST_SLEEP / 10));
  }
  clw_monitor_leave(self->monitor);
}

void clw_pollfd_update(clw_scheduler *scheduler) {
  clw_pollfd *self = scheduler->pollfd;
  if (!self) return;
  clw_monitor_enter(self->monitor);
  self->lua_has_work =
      self->missed_one || !clw_list_empty(&scheduler->due_callbacks) || !clw_list_empty(&scheduler->woken);
  publish(self);
  clw_monitor_leave(self->monitor);
}

void clw_pollfd_watch(clw_command *command, clw_interest interest) {
  clw_scheduler *scheduler = clw_scheduler_of(command);
  clw_pollfd *self = scheduler->pollfd;
  if (!self || (command->phase != CLW_RUNNING && !clw_is_outside(command))) return;
  if (command->queue && clw_queue_flush(command->queue) != CL_SUCCESS) {
    self->missed_one = true;
    clw_pollfd_update(scheduler);
    return;
  }
  clw_command *fence = clw_fence_of(command);
  if (fence->interest >= interest) return;
  clw_watch(fence);
  clw_lend_thread_if_needed(scheduler);
  clw_monitor_enter(self->monitor);
  if (fence->interest == CLW_NO_INTEREST) clw_list_init(&fence->pollfd_link);
  if (clw_list_empty(&fence->pollfd_link)) clw_list_append(&self->watched, &fence->pollfd_link);
  fence->interest = interest;
  self->last_added = clw_os_now();
  clw_monitor_wake_all(self->monitor);
  clw_monitor_leave(self->monitor);
  clw_ring(self->signal);
}

void clw_pollfd_forget(clw_command *command) {
  clw_pollfd *self = command->interest == CLW_NO_INTEREST ? NULL : clw_scheduler_of(command)->pollfd;
  if (!self) return;
  clw_monitor_enter(self->monitor);
  clw_list_remove(&command->pollfd_link);
  command->interest = CLW_NO_INTEREST;
  publish(self);
  clw_monitor_wake_all(self->monitor);
  clw_monitor_leave(self->monitor);
}

static void watch_all(clw_scheduler *scheduler) {
  scheduler->pollfd->missed_one = false;
  CLW_EACH(busy, &scheduler->busy_queues) {
    CLW_EACH(link, &CLW_ITEM(busy, clw_queue, busy_link)->running) {
      clw_command *command = CLW_ITEM(link, clw_command, link);
      if (!clw_list_empty(&command->callbacks)) clw_pollfd_watch(command, CLW_ANY_END);
      // Each then watches what it waits for.
      clw_wake_dependants(command);
    }
  }
  CLW_EACH(link, &scheduler->outside) clw_pollfd_watch(CLW_ITEM(link, clw_command, link), CLW_ANY_END);
  clw_move_held(scheduler);
}

void clw_pollfd_rearm(clw_scheduler *scheduler) {
  clw_pollfd *self = scheduler->pollfd;
  if (!self) return;
  clw_monitor_enter(self->monitor);
  bool device_lost = self->device_lost;
  self->device_lost = false;
  // The poll did not find these ended, so they are asked again.
  clw_list_move_all(&self->watched, &self->ended);
  // Work that is left makes a new edge, for the loops that wait for one.
  set_readable(self, false);
  clw_monitor_wake_all(self->monitor);
  clw_monitor_leave(self->monitor);
  if (device_lost) clw_fail_lost_queues(scheduler);
  if (self->missed_one) watch_all(scheduler);
  clw_move_held(scheduler);
  clw_lend_thread_if_needed(scheduler);
}

void clw_pollfd_close(clw_scheduler *scheduler) {
  clw_pollfd *self = scheduler->pollfd;
  if (!self) return;
  scheduler->pollfd = NULL;
  if (self->watcher) {
    clw_monitor_enter(self->monitor);
    self->closing = true;
    clw_monitor_wake_all(self->monitor);
    clw_monitor_leave(self->monitor);
    clw_ring(self->signal);
    clw_thread_join(self->watcher);
  }
  if (self->monitor) clw_monitor_free(self->monitor);
  if (self->descriptor >= 0) clw_os_close_flag(self->descriptor);
  clw_free(scheduler->state, self, sizeof *self);
}

static void open_pollfd(lua_State *L, clw_scheduler *scheduler) {
  clw_pollfd *self = scheduler->pollfd = clw_alloc(L, sizeof *self);
  *self = (clw_pollfd){.signal = clw_signal_of(scheduler), .monitor = clw_monitor_new()};
  clw_list_init(&self->watched);
  clw_list_init(&self->ended);
  self->descriptor = clw_os_open_flag();
  int refusal = self->descriptor < 0 ? errno : 0;
  if (!refusal && self->signal && self->monitor) self->watcher = clw_thread_start(run_watcher, self);
  if (self->watcher) return;
  clw_pollfd_close(scheduler);
  if (!refusal) clw_raise_no_host_memory(L, 0);
  clw_fail(L, CLW_IO, "close some files, or raise the limit with ulimit -n", "cannot make a descriptor: %s",
           strerror(refusal));
}

int clw_get_pollfd(lua_State *L) {
  clw_scheduler *scheduler = clw_state_of(L)->scheduler;
  if (!scheduler->pollfd) {
    open_pollfd(L, scheduler);
    watch_all(scheduler);
  }
  lua_pushinteger(L, scheduler->pollfd->descriptor);
  return 1;
}
