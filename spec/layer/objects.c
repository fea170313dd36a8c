// The objects that the application holds, with its references to each.
#include "layer.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>

enum { BUCKETS = 4093 };

typedef struct Entry {
  Object object;
  long long references;
  struct Entry *next;
} Entry;

const char *const kind_names[KINDS] = {"device",  "context", "queue",  "memory", "svm",
                                       "sampler", "program", "kernel", "event"};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Entry *buckets[BUCKETS];
static long long live[KINDS];
static size_t live_bytes, capacity = SIZE_MAX;
static atomic_bool leaks_are_reported;

static Entry **link_to(const void *handle) {
  Entry **link = &buckets[(uintptr_t)handle % BUCKETS];
  while (*link && (*link)->object.handle != handle) link = &(*link)->next;
  return link;
}

void object_add(Object object) {
  if (object.kind == CONTEXT) object.context = (cl_context)object.handle;
  pthread_mutex_lock(&lock);
  Entry **link = link_to(object.handle);
  if (!*link) {
    *link = allocate_zeroed(sizeof(Entry));
    (*link)->object = object;
    live[object.kind]++;
    live_bytes += object.bytes;
  }
  (*link)->references++;
  pthread_mutex_unlock(&lock);
}

// A query can hand out an object that only the driver still held, so it need not be known here.
void object_retain(const void *handle, Kind kind) { object_add((Object){.handle = handle, .kind = kind}); }

Object object_find(const void *handle) {
  pthread_mutex_lock(&lock);
  Entry *entry = *link_to(handle);
  Object object = entry ? entry->object : (Object){0};
  pthread_mutex_unlock(&lock);
  return object;
}

void object_set_failure(const void *handle, cl_int failure) {
  pthread_mutex_lock(&lock);
  Entry *entry = *link_to(handle);
  if (entry) entry->object.failure = failure;
  pthread_mutex_unlock(&lock);
}

bool object_release(const void *handle) {
  pthread_mutex_lock(&lock);
  Entry **link = link_to(handle), *entry = *link;
  bool held = entry != NULL;
  if (held && --entry->references == 0) {
    live[entry->object.kind]--;
    live_bytes -= entry->object.bytes;
    *link = entry->next;
    free(entry);
  }
  pthread_mutex_unlock(&lock);
  return held;
}

bool object_check(size_t slot, const void *handle, Kind kind) {
  Object object = object_find(handle);
  if (object.handle && object.kind == kind) return true;
  violation("%s was given a %s that the caller does not hold", call_names[slot], kind_names[kind]);
  return false;
}

long long objects_live(Kind kind) {
  pthread_mutex_lock(&lock);
  long long count = live[kind];
  pthread_mutex_unlock(&lock);
  return count;
}

size_t objects_bytes(void) {
  pthread_mutex_lock(&lock);
  size_t bytes = live_bytes;
  pthread_mutex_unlock(&lock);
  return bytes;
}

void objects_set_capacity(size_t bytes) { capacity = bytes; }

bool objects_have_room(size_t bytes) { return bytes <= capacity && objects_bytes() <= capacity - bytes; }

void objects_report_leaks_at_exit(void) { leaks_are_reported = true; }

__attribute__((destructor)) static void report_leaks(void) {
  if (!leaks_are_reported) return;
  for (Kind kind = 0; kind < KINDS; kind++) {
    long long count = objects_live(kind);
    if (count) violation("%lld %s object(s) were never released", count, kind_names[kind]);
  }
}
