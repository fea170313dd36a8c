// OpenCL's one way onto a driver's threads is a native kernel. One is sent for each compute unit, and each waits for
// the others, so that no thread takes two. What is learnt lasts for the process, as those threads do.
#define _GNU_SOURCE // NOLINT: the C library's own switch
#include "check/workers.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/os.h"

// Busy threads come late or never.
#define MEETING_SECONDS 0.5
#define SIGNAL_STACK_SIZE (256 * CLW_KIB)
enum { MOST_WORKERS = 1024, NAP_MICROSECONDS = 100 };

typedef struct worker {
  atomic_uint thread; // Set last.
  uintptr_t stack_end;
  size_t stack_size;
} worker;

static worker workers[MOST_WORKERS];
static atomic_size_t worker_count, arrivals;
static atomic_bool has_strangers;

typedef struct meeting {
  size_t full_at; // Of `arrivals`.
  double end;
} meeting;

static const worker *find_worker(unsigned thread) {
  for (size_t i = 0; i < clw_min(worker_count, MOST_WORKERS); i++) {
    if (workers[i].thread == thread) return &workers[i];
  }
  return NULL;
}

static void enrol_this_thread(void) {
  stack_t second;
  if (sigaltstack(NULL, &second) == 0 && (second.ss_flags & SS_DISABLE)) {
    second = (stack_t){.ss_sp = clw_os_allocate(SIGNAL_STACK_SIZE), .ss_size = SIGNAL_STACK_SIZE};
    if (second.ss_sp) sigaltstack(&second, NULL);
  }
  size_t number = worker_count++;
  if (number >= MOST_WORKERS) return;
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
    void *end = NULL;
    pthread_attr_getstack(&attributes, &end, &workers[number].stack_size);
    workers[number].stack_end = (uintptr_t)end;
    pthread_attr_destroy(&attributes);
  }
  workers[number].thread = clw_os_thread_id();
}

static bool wait_for_all(const meeting *self) {
  while (arrivals < self->full_at && clw_os_now() < self->end) usleep(NAP_MICROSECONDS);
  return arrivals >= self->full_at;
}

static void CL_CALLBACK attend(void *data) {
  if (!find_worker(clw_os_thread_id())) enrol_this_thread();
  arrivals++;
  wait_for_all(data);
}

static bool hold_meeting(const clw_context *context, const clw_device *device, size_t count) {
  cl_command_queue queue =
      clCreateCommandQueue(context->handle, device->id, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
  if (!queue) return false;
  meeting self = {arrivals + count, clw_os_now() + MEETING_SECONDS};
  cl_int status = CL_SUCCESS;
  for (size_t i = 0; status == CL_SUCCESS && i < count; i++)
    status = clEnqueueNativeKernel(queue, attend, &self, sizeof self, 0, NULL, NULL, 0, NULL, NULL);
  bool complete = clFlush(queue) == CL_SUCCESS && status == CL_SUCCESS && wait_for_all(&self);
  if (complete) clFinish(queue);
  clReleaseCommandQueue(queue);
  return complete;
}

void clw_meet_workers(lua_State *L, const clw_context *context, clw_device *device) {
  cl_uint count = 0;
  clGetDeviceInfo(device->id, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof count, &count, NULL);
  bool reachable = clw_has_quirk(device, CLW_QUIRK_FIXED_WORKER_THREADS) &&
                   (clw_device_number(L, device, CL_DEVICE_EXECUTION_CAPABILITIES) & CL_EXEC_NATIVE_KERNEL);
  if (!reachable || !hold_meeting(context, device, count)) has_strangers = true;
}

bool clw_may_be_worker(const clw_trap *trap) { return has_strangers || find_worker(trap->thread); }

size_t clw_overflowed_stack(const clw_trap *trap) {
  const worker *self = find_worker(trap->thread);
  return self && trap->stack_pointer < self->stack_end + clw_os_page_size() ? self->stack_size : 0;
}
