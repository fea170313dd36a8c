// The option `protect`: which launch touched a guard page, and what the script is told.
//
// Every launch is listed from just before the driver gets it until it has ended. A thread that faults is stopped while
// its launch is looked for, so that launch is one that the driver calls running. The fault is noted on it, the page is
// opened, and the kernel goes on to its end, where the command fails. The list, and what the judge writes in a launch,
// are under CLW_LOCK_LAUNCHES.
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/module.h"
#include "base/os.h"
#include "check/guard_pages.h"
#include "check/workers.h"
#include "launch/arguments.h"
#include "launch/range.h"
#include "runtime/failure.h"

// A launch's first faults open one page each, so that the nearest is likely to be seen.
enum { CAREFUL_FAULTS = 32 };

typedef struct memory_argument {
  const clw_parameter *parameter;
  cl_mem memory;       // NULL for SVM.
  size_t offset, size; // Of what the parameter points to, in `memory`.
  char label[48];
} memory_argument;

// Of all reads, or all writes, the one nearest to its buffer.
typedef struct stray {
  size_t count;
  const memory_argument *argument; // NULL if it was near none of them.
  ptrdiff_t offset;                // From where the parameter points.
} stray;

typedef struct launch {
  clw_observer observer;
  clw_link link;
  cl_event event; // NULL while the driver is being given it.
  clw_kernel *kernel;
  clw_range range;
  clw_site site;
  unsigned thread; // That launched it.
  stray read, write;
  bool crashed;
  size_t argument_count;
  memory_argument arguments[];
} launch;

static clw_link launches = {&launches, &launches};

static size_t fault_count(const launch *self) { return self->read.count + self->write.count; }

static size_t element_size(const memory_argument *argument) { return clw_max(argument->parameter->size, 1); }

static const char *name_of(const memory_argument *argument) {
  return argument->parameter->name ? argument->parameter->name : "?";
}

static uintptr_t host_pointer(const memory_argument *argument) {
  void *pointer = NULL;
  if (argument->memory) clGetMemObjectInfo(argument->memory, CL_MEM_HOST_PTR, sizeof pointer, (void *)&pointer, NULL);
  return (uintptr_t)pointer;
}

// Where a buffer is passed twice, a write is blamed on a parameter that may write, and a read on one that may not.
static const memory_argument *argument_over(const launch *self, uintptr_t buffer, bool wrote) {
  const memory_argument *found = NULL;
  for (size_t i = 0; buffer && i < self->argument_count; i++) {
    const memory_argument *argument = &self->arguments[i];
    if (host_pointer(argument) != buffer) continue;
    if (argument->parameter->is_const != wrote) return argument;
    if (!found) found = argument;
  }
  return found;
}

typedef enum progress { ENDED, WAITING, STARTING, RUNNING } progress;

static progress progress_of(const launch *self) {
  cl_int status = CL_COMPLETE;
  if (!self->event) return STARTING;
  clGetEventInfo(self->event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
  return status == CL_RUNNING ? RUNNING : status > CL_RUNNING ? WAITING : ENDED;
}

// Best is one that runs and was given the buffer. One that waits can have crashed only in the driver's compiler.
static launch *find_culprit(uintptr_t buffer, progress least) {
  launch *best = NULL;
  unsigned best_score = 0;
  CLW_EACH(link, &launches) {
    launch *self = CLW_ITEM(link, launch, link);
    progress now = progress_of(self);
    if (now < least) continue;
    bool has_buffer = argument_over(self, buffer, false) != NULL;
    if (now == RUNNING && (has_buffer || !buffer)) return self;
    unsigned score = now + (has_buffer ? RUNNING : 0U);
    if (score <= best_score) continue;
    best = self;
    best_score = score;
  }
  return best;
}

static void CL_CALLBACK close_guards(cl_event event, cl_int status, void *unused) {
  (void)event;
  (void)status;
  (void)unused;
  clw_close_guards();
}

// The script may not look for a long time, and the launches behind this one must find the guards closed.
static void close_guards_after(const launch *self) {
  if (self->event) clSetEventCallback(self->event, CL_COMPLETE, close_guards, NULL);
}

static size_t distance(ptrdiff_t offset, const memory_argument *argument) {
  return offset < 0 ? (size_t)-offset : (size_t)offset - argument->size;
}

static void note_stray(launch *self, const clw_trap *trap, uintptr_t buffer) {
  if (fault_count(self) == 0) close_guards_after(self);
  stray *nearest = trap->wrote ? &self->write : &self->read;
  nearest->count++;
  const memory_argument *argument = argument_over(self, buffer, trap->wrote);
  if (!argument) return;
  ptrdiff_t offset = (ptrdiff_t)(trap->address - buffer - argument->offset);
  if (nearest->argument && distance(nearest->offset, nearest->argument) <= distance(offset, argument)) return;
  nearest->argument = argument;
  nearest->offset = offset;
}

static bool survive(const clw_trap *trap) {
  uintptr_t buffer = trap->address && !clw_overflowed_stack(trap) ? clw_guarded_buffer_near(trap->address) : 0;
  launch *self = buffer ? find_culprit(buffer, STARTING) : NULL;
  if (!self) return false;
  note_stray(self, trap, buffer);
  if (fault_count(self) <= CAREFUL_FAULTS)
    return clw_open_guard(trap->address, trap->wrote ? CLW_OPEN_PAGE : CLW_OPEN_PAGE_TO_READ);
  return clw_open_guard(trap->address, self->write.count ? CLW_OPEN_STRETCH : CLW_OPEN_GUARD_TO_READ);
}

// Past stdio and the heap, whose locks the thread that crashed may hold.
CLW_PRINTF(1, 2) static void say(const char *format, ...) {
  char text[512];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  if (write(STDERR_FILENO, text, strlen(text)) < 0) return;
}

static void report_crash(const clw_trap *trap) {
  size_t stack = clw_overflowed_stack(trap);
  // A driver may compile a launch on a worker, where recursion overflows the compiler's own stack.
  bool may_be_compiling = stack || trap->signal == SIGABRT;
  launch *self = clw_may_be_worker(trap) ? find_culprit(0, may_be_compiling ? WAITING : STARTING) : NULL;
  // The script's thread never waits in the driver, so it can run a kernel only while it hands it over.
  if (!self || self->crashed || (self->event && self->thread == trap->thread)) return;
  self->crashed = true;
  say("clw: %s: kernel '%s' crashed the process (SIG%s)\n", clw_site_text(&self->site).text, self->kernel->name,
      clw_trap_name(trap));
  say("  range: %s, in groups of %s\n", clw_sizes_text(self->range.items, self->range.rank).text,
      clw_sizes_text(self->range.group, self->range.rank).text);
  for (size_t i = 0; i < self->argument_count; i++) {
    const memory_argument *argument = &self->arguments[i];
    say("  %s: %zu %s\n", name_of(argument), argument->size / element_size(argument),
        argument->parameter->size ? "elements" : "bytes");
  }
  if (stack) {
    say("  hint: it overflowed a stack of %s: remove any recursion, and use smaller private arrays or groups\n",
        CLW_SIZE(stack));
  } else {
    say("  hint: look for a barrier that only some items reach, a wild pointer, or an overrun of local, private or "
        "shared memory; `clw sanitize` finds those\n");
  }
}

static bool judge(const clw_trap *trap) {
  clw_os_lock(CLW_LOCK_LAUNCHES);
  bool survives = survive(trap);
  if (!survives) report_crash(trap);
  clw_os_unlock(CLW_LOCK_LAUNCHES);
  return survives;
}

static void describe(const launch *self, clw_fault_report *report) {
  const stray *worst = self->write.count ? &self->write : &self->read;
  const memory_argument *argument = worst->argument;
  const char *kernel = self->kernel->name, *verb = self->write.count ? "wrote" : "read";
  report->wrote = self->write.count > 0;
  report->count = (lua_Integer)worst->count;
  report->site = self->site;
  snprintf(report->kernel, sizeof report->kernel, "%s", kernel);
  snprintf(report->hint, sizeof report->hint, "check the index, or the range: it is %s",
           clw_sizes_text(self->range.items, self->range.rank).text);
  if (!argument) {
    snprintf(report->message, sizeof report->message, "kernel '%s' %s far outside its buffers", kernel, verb);
    return;
  }
  const char *quote = argument->label[0] ? "\"" : "";
  report->index = clw_floor_divide(worst->offset, element_size(argument));
  snprintf(report->parameter, sizeof report->parameter, "%s", name_of(argument));
  snprintf(report->message, sizeof report->message, "kernel '%s' %s %s[%lld], but %s%s%s has %zu %s", kernel, verb,
           name_of(argument), (long long)report->index, quote, *quote ? argument->label : name_of(argument), quote,
           argument->size / element_size(argument), argument->parameter->size ? "elements" : "bytes");
}

static void starting(clw_observer *observer) {
  clw_renew_traps();
  clw_os_lock(CLW_LOCK_LAUNCHES);
  clw_list_append(&launches, &((launch *)observer)->link);
  clw_os_unlock(CLW_LOCK_LAUNCHES);
}

static void started(clw_observer *observer, cl_event event) {
  launch *self = (launch *)observer;
  clw_os_lock(CLW_LOCK_LAUNCHES);
  self->event = event;
  if (!event) clw_list_remove(&self->link);
  if (fault_count(self)) close_guards_after(self);
  clw_os_unlock(CLW_LOCK_LAUNCHES);
}

static cl_int ended(clw_observer *observer, const clw_command *command) {
  launch *self = (launch *)observer;
  clw_os_lock(CLW_LOCK_LAUNCHES);
  clw_list_remove(&self->link);
  clw_os_unlock(CLW_LOCK_LAUNCHES);
  if (fault_count(self) == 0) return CL_SUCCESS;
  clw_close_guards();
  clw_fault_report *report = clw_add_fault_report(command);
  if (report) describe(self, report);
  return CLW_KERNEL_STRAYED;
}

static void destroy(clw_counted *counted) { clw_drop(((launch *)counted)->kernel); }

static clw_observer *observe(lua_State *L, const clw_arguments *arguments, const clw_range *range) {
  static const clw_lifetime lifetime = {.destroy = destroy};
  static const clw_observer_operations operations = {starting, started, ended};
  launch *self = clw_new(L, &lifetime, sizeof *self + arguments->declared_from * sizeof(memory_argument), NULL);
  self->observer.operations = &operations;
  self->kernel = clw_retain(arguments->kernel);
  self->range = *range;
  clw_find_site(L, &self->site);
  self->thread = clw_os_thread_id();
  for (size_t i = 0; i < arguments->declared_from; i++) {
    const clw_parameter *parameter = arguments->accessors[i];
    const clw_access *access = &arguments->accesses[i];
    const clw_block *block = (clw_block *)access->resource;
    if (parameter->kind != CLW_POINTER_PARAMETER && parameter->kind != CLW_UNKNOWN_PARAMETER) continue;
    bool whole = self->kernel->binds_whole_buffers;
    memory_argument *argument = &self->arguments[self->argument_count++];
    *argument = (memory_argument){.parameter = parameter,
                                  .memory = block->memory,
                                  .offset = block->guard + (whole ? 0 : access->begin),
                                  .size = whole ? block->size : access->end - access->begin};
    const char *label = argument->size == block->size ? block->allocation.label : NULL;
    if (label && strlen(label) < sizeof argument->label) memcpy(argument->label, label, strlen(label));
  }
  return &self->observer;
}

static bool can_protect(const clw_device *device) {
  return clw_is_cpu(device) && device->shares_host_memory && clw_has_quirk(device, CLW_QUIRK_HOST_POINTERS_IN_PLACE) &&
         clw_has_quirk(device, CLW_QUIRK_KERNELS_RUN_NATIVELY);
}

static void start(lua_State *L, clw_context *context) {
  for (size_t i = 0; i < context->device_count; i++) {
    if (!can_protect(context->devices[i])) return;
  }
  if (!clw_hold_traps(judge)) return;
  context->protection = clw_operations(L, &clw_protection_key);
  for (size_t i = 0; i < context->device_count; i++) clw_meet_workers(L, context, context->devices[i]);
}

void clw_open_protection(lua_State *L) {
  static const clw_protection protection = {start, clw_release_traps, clw_create_guarded_buffer};
  static const clw_launch_observers observers = {observe};
  clw_supply_operations(L, &clw_protection_key, &protection);
  clw_supply_operations(L, &clw_launch_observers_key, &observers);
}
