// Counts calls, and decides which of them fail.
#include "layer.h"

#include <pthread.h>
#include <string.h>

enum { MAX_FAULTS = 16 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Fault faults[MAX_FAULTS];
static size_t fault_count, first_injected_slot;
static long long injected, counts[SLOTS];
static bool forbidden[SLOTS];
static cl_int refusals[SLOTS];

bool fault_add(Fault fault) {
  pthread_mutex_lock(&lock);
  bool fits = fault_count < MAX_FAULTS;
  if (fits) faults[fault_count++] = fault;
  pthread_mutex_unlock(&lock);
  return fits;
}

void faults_clear(void) {
  pthread_mutex_lock(&lock);
  fault_count = 0;
  injected = 0;
  pthread_mutex_unlock(&lock);
}

long long faults_injected(size_t *first_slot) {
  pthread_mutex_lock(&lock);
  long long count = injected;
  *first_slot = first_injected_slot;
  pthread_mutex_unlock(&lock);
  return count;
}

void call_forbid(size_t slot) { forbidden[slot] = true; }

void call_refuse(size_t slot, cl_int status) { refusals[slot] = status; }

long long call_count(size_t slot) {
  pthread_mutex_lock(&lock);
  long long count = counts[slot];
  pthread_mutex_unlock(&lock);
  return count;
}

void call_counts_reset(void) {
  pthread_mutex_lock(&lock);
  memset(counts, 0, sizeof counts);
  pthread_mutex_unlock(&lock);
}

static cl_int next_fault(size_t slot, const void *handle, bool in_event) {
  cl_context context = object_find(handle).context;
  cl_int status = CL_SUCCESS;
  pthread_mutex_lock(&lock);
  for (Fault *fault = faults; fault < faults + fault_count; fault++) {
    if (fault->in_event != in_event || (fault->slot != ANY_SLOT && fault->slot != slot)) continue;
    if (fault->context && fault->context != context) continue;
    if (fault->skip-- > 0 || fault->times-- <= 0) continue;
    status = fault->status;
  }
  if (status && injected++ == 0) first_injected_slot = slot;
  if (!in_event) counts[slot]++;
  pthread_mutex_unlock(&lock);
  return status;
}

cl_int call_begin(size_t slot, const void *handle) {
  cl_int status = next_fault(slot, handle, false);
  if (!forbidden[slot]) return status ? status : refusals[slot];
  violation("%s was called, which this device does not have", call_names[slot]);
  return CL_INVALID_OPERATION;
}

cl_int event_fault(size_t slot, cl_command_queue queue) { return next_fault(slot, queue, true); }
