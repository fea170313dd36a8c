// A profile is a plain userdata, listed in the scheduler while it runs. All contexts are `traced` while any is listed.
#include "runtime/profile.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/module.h"
#include "base/table.h"
#include "runtime/timeline.h"
#include "runtime/trace.h"
#include "runtime/wait.h"

#define METATABLE "clw.profiler"
// For work that may never end by itself.
#define PATIENCE_SECONDS 1.0

enum { MOST_ROWS = 4096, SAMPLES = 1023, BUCKETS = 512 };

typedef struct row {
  struct row *next; // In its bucket.
  const clw_device *device;
  clw_slice_kind kind;
  clw_site site; // Of the longest call.
  size_t size, calls, bytes;
  int64_t total, longest;
  float samples[SAMPLES]; // All durations, or a fair sample of them.
  char key[];             // The name, the kernel and the defines, each with its zero.
} row;

typedef struct worker {
  clw_device *device;
  clw_timeline timeline;
} worker;

typedef struct profile {
  clw_link link;
  clw_state *state;
  uint64_t after_serial, random;
  int64_t start;
  size_t row_count, untimed, unlisted;
  clw_stack workers;
  row *buckets[BUCKETS];
} profile;

static worker *worker_for(profile *self, clw_device *device) {
  for (size_t i = 0; i < self->workers.count; i++) {
    worker *known = self->workers.items[i];
    if (known->device->id == device->id) return known;
  }
  worker *added = clw_stack_reserve(self->state, &self->workers) ? clw_try_alloc(self->state, sizeof *added) : NULL;
  if (!added) return NULL;
  memset(added, 0, sizeof *added);
  added->device = clw_retain(device);
  self->workers.items[self->workers.count++] = added;
  return added;
}

static const char *after(const char *text) { return text + strlen(text) + 1; }

// An op has a row for each line that uses it. A script's own kernel has one, wherever it is launched.
static bool belongs_to(const clw_slice *slice, const row *known) {
  const char *kernel = after(known->key);
  if (known->kind != slice->kind || strcmp(known->key, slice->name) != 0) return false;
  if (strcmp(kernel, slice->kernel) != 0 || strcmp(after(kernel), slice->defines) != 0) return false;
  return !*kernel || (known->site.line == slice->site.line && strcmp(known->site.file, slice->site.file) == 0);
}

static row *row_for(profile *self, const clw_device *device, const clw_slice *slice) {
  const char *parts[] = {slice->name, slice->kernel, slice->defines};
  size_t hash = *slice->kernel ? (size_t)slice->site.line : 0, size = sizeof(row) + CLW_COUNT(parts);
  for (size_t i = 0; i < CLW_COUNT(parts); i++) {
    for (const char *at = parts[i]; *at; at++, size++) hash = 31 * hash + (unsigned char)*at;
  }
  row **bucket = &self->buckets[hash % BUCKETS];
  for (row *known = *bucket; known; known = known->next) {
    if (known->device == device && belongs_to(slice, known)) return known;
  }
  row *added = self->row_count < MOST_ROWS ? clw_try_alloc(self->state, size) : NULL;
  if (!added) return NULL;
  *added = (row){.next = *bucket, .device = device, .kind = slice->kind, .site = slice->site, .size = size};
  char *key = added->key;
  for (size_t i = 0; i < CLW_COUNT(parts); key += strlen(parts[i++]) + 1) memcpy(key, parts[i], strlen(parts[i]) + 1);
  self->row_count++;
  *bucket = added;
  return added;
}

static void count_call(profile *self, const clw_device *device, const clw_slice *slice) {
  row *into = row_for(self, device, slice);
  if (!into) {
    self->unlisted++;
    return;
  }
  // Reservoir sampling, with Knuth's linear congruential generator.
  self->random = self->random * 6364136223846793005U + 1442695040888963407U;
  size_t place = into->calls < SAMPLES ? into->calls : (size_t)(self->random >> 24) % (into->calls + 1);
  if (place < SAMPLES) into->samples[place] = (float)slice->duration;
  into->calls++;
  into->total += slice->duration;
  into->bytes += slice->bytes;
  if (slice->duration <= into->longest) return;
  into->longest = slice->duration;
  into->site = slice->site;
}

// Builds share a row, whatever their defines.
static void count_build(profile *self, const clw_device *device, clw_slice slice) {
  slice.kind = CLW_BUILD_SLICE;
  slice.kernel = slice.defines = "";
  slice.bytes = 0;
  count_call(self, device, &slice);
}

static void add(profile *self, const clw_slice *slice) {
  worker *by = worker_for(self, slice->device);
  if (!by || !slice->timed) {
    self->untimed++;
    return;
  }
  if (slice->kind == CLW_BUILD_SLICE) {
    clw_slice build = *slice;
    if (*slice->label) build.name = "build for clw.ops";
    count_build(self, by->device, build);
    return;
  }
  // The driver does not time its compiler, but the device stands still for it.
  int64_t ready = slice->queued > by->timeline.latest_end ? slice->queued : by->timeline.latest_end;
  if (slice->compiles && slice->start > ready) {
    clw_slice build = *slice;
    build.name = "build at first launch";
    build.duration = slice->start - ready;
    count_build(self, by->device, build);
  }
  count_call(self, by->device, slice);
  clw_timeline_add(&by->timeline, (clw_interval){slice->start, slice->start + slice->duration});
}

void clw_profile_add(clw_scheduler *scheduler, const clw_slice *slice) {
  if (slice->kind == CLW_OTHER_SLICE || (slice->status != CL_SUCCESS && slice->kind != CLW_BUILD_SLICE)) return;
  CLW_EACH(link, &scheduler->profiles) {
    profile *self = CLW_ITEM(link, profile, link);
    if (slice->serial > self->after_serial) add(self, slice);
  }
}

static void mark_contexts(clw_scheduler *scheduler) {
  CLW_EACH(link, &scheduler->contexts) {
    clw_context *context = CLW_ITEM(link, clw_context, link);
    context->traced = context->trace_id || !clw_list_empty(&scheduler->profiles);
  }
}

static void stop(profile *self) {
  if (clw_list_empty(&self->link)) return;
  clw_list_remove(&self->link);
  mark_contexts(self->state->scheduler);
}

static int profile_close(lua_State *L) {
  profile *self = luaL_checkudata(L, 1, METATABLE);
  stop(self);
  for (row **bucket = self->buckets; bucket < self->buckets + BUCKETS; bucket++) {
    for (row *first = NULL; (first = *bucket);) {
      *bucket = first->next;
      clw_free(self->state, first, first->size);
    }
  }
  while (self->workers.count) {
    worker *last = self->workers.items[--self->workers.count];
    clw_drop(last->device);
    clw_free(self->state, last, sizeof *last);
  }
  if (self->workers.items) clw_stack_free(self->state, &self->workers);
  return 0;
}

// As finish on every context, but a failed command is left for the script's own next wait to report.
static int private_settle(lua_State *L) {
  clw_scheduler *scheduler = clw_state_of(L)->scheduler;
  scheduler->state->call = "profile";
  double seconds = HUGE_VAL;
  for (clw_link *link = scheduler->contexts.next; link != &scheduler->contexts; link = link->next) {
    clw_context *context = CLW_ITEM(link, clw_context, link);
    clw_borrow(L, context);
    if (context->has_atomics || context->counted.abandoned) seconds = PATIENCE_SECONDS;
    if (!context->counted.revoked) clw_flush_results(L, context);
  }
  clw_wait_for(L, &(clw_wait){clw_has_settled, NULL, seconds, false});
  return 0;
}

static int private_start_profile(lua_State *L) {
  static const luaL_Reg metamethods[] = {{"__gc", profile_close}, {"__close", profile_close}, {NULL, NULL}};
  clw_state *state = clw_state_of(L);
  profile *self = lua_newuserdatauv(L, sizeof *self, 0);
  *self = (profile){.state = state, .after_serial = state->scheduler->serial, .start = clw_trace_now()};
  clw_list_init(&self->link);
  luaL_newmetatable(L, METATABLE);
  luaL_setfuncs(L, metamethods, 0);
  lua_setmetatable(L, -2);
  clw_list_append(&state->scheduler->profiles, &self->link);
  mark_contexts(state->scheduler);
  return 1;
}

static void set_seconds(lua_State *L, const char *key, double nanoseconds) {
  lua_pushnumber(L, nanoseconds / 1e9);
  lua_setfield(L, -2, key);
}

static int by_value(const void *a, const void *b) {
  return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static void push_row(lua_State *L, row *from) {
  static const char *const kinds[] = {"kernel", "copy", "build"};
  const char *kernel = after(from->key), *defines = after(kernel);
  size_t count = clw_min(from->calls, SAMPLES);
  qsort(from->samples, count, sizeof(float), by_value);
  lua_newtable(L);
  clw_set_text(L, "kind", kinds[from->kind]);
  clw_set_text(L, "name", from->key);
  clw_set_text(L, "kernel", *kernel ? kernel : NULL);
  clw_set_text(L, "defines", *defines ? defines : NULL);
  clw_set_text(L, "where", clw_site_text(&from->site).text);
  clw_set_count(L, "calls", from->calls);
  clw_set_count(L, "bytes", from->bytes);
  set_seconds(L, "seconds", (double)from->total);
  size_t lower = (count - 1) / 2, upper = count / 2;
  set_seconds(L, "median", ((double)from->samples[lower] + (double)from->samples[upper]) / 2);
}

static void push_worker(lua_State *L, profile *self, worker *from) {
  lua_newtable(L);
  clw_push_device(L, from->device);
  lua_setfield(L, -2, "device");
  set_seconds(L, "busy", (double)clw_timeline_length(&from->timeline));
  for (size_t i = 0; i < BUCKETS; i++) {
    for (row *next = self->buckets[i]; next; next = next->next) {
      if (next->device != from->device) continue;
      push_row(L, next);
      clw_append(L, -2);
    }
  }
}

static int private_stop_profile(lua_State *L) {
  profile *self = luaL_checkudata(L, 1, METATABLE);
  int64_t end = clw_trace_now();
  stop(self);
  lua_newtable(L);
  set_seconds(L, "seconds", (double)(end - self->start));
  clw_set_count(L, "untimed", self->untimed);
  clw_set_count(L, "unlisted", self->unlisted);
  for (size_t i = 0; i < self->workers.count; i++) {
    push_worker(L, self, self->workers.items[i]);
    clw_append(L, -2);
  }
  return 1;
}

static int private_untrace(lua_State *L) {
  clw_context *context = clw_check(L, 1, &clw_context_class, NULL);
  context->traced = false;
  context->trace_id = 0;
  return 0;
}

void clw_open_profiles(lua_State *L) {
  static const luaL_Reg private_functions[] = {{"settle", private_settle},
                                               {"start_profile", private_start_profile},
                                               {"stop_profile", private_stop_profile},
                                               {"untrace", private_untrace},
                                               {NULL, NULL}};
  clw_add_private(L, private_functions);
}
