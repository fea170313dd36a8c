// Callbacks and the lent thread can outlive the Lua state, so each holds a reference, and none touches the state.
#include "runtime/signal.h"

#include <stdlib.h>

#include "base/os.h"

#define RECALL_SECONDS 1.0

// All under the monitor.
typedef struct clw_signal {
  clw_monitor *monitor;
  size_t references;
  uint64_t rings, rings_heard;
  clw_thread *thread;
  cl_event awaited; // By that thread, which releases it.
  bool closed;
} clw_signal;

static clw_signal *signal_of(clw_scheduler *scheduler) {
  if (scheduler->signal) return scheduler->signal;
  clw_signal *signal = malloc(sizeof *signal);
  if (!signal) return NULL;
  *signal = (clw_signal){.monitor = clw_monitor_new(), .references = 1};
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

void clw_ring_at_end(clw_scheduler *scheduler, cl_event event) {
  clw_signal *signal = signal_of(scheduler);
  if (!signal) return;
  clw_monitor_enter(signal->monitor);
  signal->references++;
  clw_monitor_leave(signal->monitor);
  if (clSetEventCallback(event, CL_COMPLETE, on_event_end, signal) != CL_SUCCESS) ring_and_drop(signal);
}

static void run_lent_thread(void *data) {
  clw_signal *signal = data;
  clw_monitor_enter(signal->monitor);
  while (signal->awaited || !signal->closed) {
    cl_event event = signal->awaited;
    if (!event) {
      clw_monitor_wait(signal->monitor, -1);
      continue;
    }
    clw_monitor_leave(signal->monitor);
    clWaitForEvents(1, &event);
    clReleaseEvent(event);
    clw_monitor_enter(signal->monitor);
    signal->awaited = NULL;
    signal->rings++;
    clw_monitor_wake_all(signal->monitor);
  }
  clw_monitor_leave(signal->monitor);
  ring_and_drop(signal);
}

void clw_lend_thread(clw_scheduler *scheduler, cl_event event) {
  clw_signal *signal = signal_of(scheduler);
  if (!signal) return;
  clw_monitor_enter(signal->monitor);
  if (!signal->thread && (signal->thread = clw_thread_start(run_lent_thread, signal))) signal->references++;
  if (signal->thread && !signal->awaited && clRetainEvent(event) == CL_SUCCESS) {
    signal->awaited = event;
    clw_monitor_wake_all(signal->monitor);
  }
  clw_monitor_leave(signal->monitor);
}

bool clw_sleep(clw_scheduler *scheduler, double seconds) {
  clw_signal *signal = signal_of(scheduler);
  if (!signal) return false;
  clw_monitor_enter(signal->monitor);
  if (signal->rings == signal->rings_heard) clw_monitor_wait(signal->monitor, seconds);
  bool rang = signal->rings != signal->rings_heard;
  signal->rings_heard = signal->rings;
  clw_monitor_leave(signal->monitor);
  return rang;
}

void clw_recall_thread(clw_scheduler *scheduler) {
  clw_signal *signal = scheduler->signal;
  if (!signal || !signal->thread) return;
  clw_monitor_enter(signal->monitor);
  for (double end = clw_os_now() + RECALL_SECONDS; signal->awaited && clw_os_now() < end;)
    clw_monitor_wait(signal->monitor, RECALL_SECONDS / 100);
  clw_monitor_leave(signal->monitor);
}

void clw_signal_close(clw_scheduler *scheduler) {
  clw_signal *signal = scheduler->signal;
  if (!signal) return;
  scheduler->signal = NULL;
  clw_monitor_enter(signal->monitor);
  signal->closed = true;
  clw_monitor_leave(signal->monitor);
  if (signal->thread) clw_thread_detach(signal->thread);
  ring_and_drop(signal);
}
