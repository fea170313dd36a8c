// Callbacks and the lent thread can outlive the Lua state, so each holds a reference, and none touches the state.
#include "runtime/signal.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/os.h"
#include "runtime/queue.h"

#define RECALL_SECONDS 1.0

// Of one command's end. The command, the driver's callback and the lent thread may each hold it.
typedef struct clw_notice {
  struct clw_signal *signal;
  atomic_int references;
  atomic_bool given;
} clw_notice;

// All under the monitor.
typedef struct clw_signal {
  clw_monitor *monitor;
  size_t references;
  uint64_t rings, rings_heard;
  clw_thread *thread;
  cl_event awaited; // By that thread, which releases it.
  clw_notice *awaited_notice;
  bool closed;
} clw_signal;

clw_signal *clw_signal_of(clw_scheduler *scheduler) {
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

void clw_drop_notice(clw_notice *notice) {
  if (--notice->references == 0) free(notice);
}

static void CL_CALLBACK give_notice(cl_event event, cl_int status, void *data) {
  (void)event;
  (void)status;
  clw_notice *notice = data;
  notice->given = true;
  ring_and_drop(notice->signal);
  clw_drop_notice(notice);
}

void clw_ring_at_end(clw_command *command) {
  clw_signal *signal = command->notice ? NULL : clw_signal_of(clw_scheduler_of(command));
  clw_notice *notice = signal ? malloc(sizeof *notice) : NULL;
  if (!notice) return;
  *notice = (clw_notice){.signal = signal, .references = 2};
  command->notice = notice;
  clw_monitor_enter(signal->monitor);
  signal->references++;
  clw_monitor_leave(signal->monitor);
  cl_int status = clSetEventCallback(command->event, CL_COMPLETE, give_notice, notice);
  if (status != CL_SUCCESS) give_notice(command->event, status, notice);
}

bool clw_query_would_block(const clw_command *command) {
  return command->notice && command->is_launch &&
         clw_has_quirk(command->queue->device, CLW_QUIRK_EVENT_QUERIES_BLOCK) && !command->notice->given;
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
    if (signal->awaited_notice) {
      signal->awaited_notice->given = true;
      clw_drop_notice(signal->awaited_notice);
    }
    signal->awaited = NULL;
    signal->rings++;
    clw_monitor_wake_all(signal->monitor);
  }
  clw_monitor_leave(signal->monitor);
  ring_and_drop(signal);
}

void clw_lend_thread(const clw_command *command) {
  clw_signal *signal = clw_signal_of(clw_scheduler_of(command));
  if (!signal) return;
  clw_monitor_enter(signal->monitor);
  if (!signal->thread && (signal->thread = clw_thread_start(run_lent_thread, signal))) signal->references++;
  if (signal->thread && !signal->awaited && clRetainEvent(command->event) == CL_SUCCESS) {
    signal->awaited = command->event;
    signal->awaited_notice = command->notice;
    if (command->notice) command->notice->references++;
    clw_monitor_wake_all(signal->monitor);
  }
  clw_monitor_leave(signal->monitor);
}

void clw_ring(clw_signal *signal) {
  clw_monitor_enter(signal->monitor);
  signal->rings++;
  clw_monitor_wake_all(signal->monitor);
  clw_monitor_leave(signal->monitor);
}

bool clw_listen(clw_signal *signal, uint64_t *rings_heard, double seconds) {
  clw_monitor_enter(signal->monitor);
  if (signal->rings == *rings_heard) clw_monitor_wait(signal->monitor, seconds);
  bool rang = signal->rings != *rings_heard;
  *rings_heard = signal->rings;
  clw_monitor_leave(signal->monitor);
  return rang;
}

bool clw_sleep(clw_scheduler *scheduler, double seconds) {
  clw_signal *signal = clw_signal_of(scheduler);
  return signal && clw_listen(signal, &signal->rings_heard, seconds);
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
