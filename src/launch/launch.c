// kernel(range, ...), kernel:launch, and their dry run.
#include "launch/launch.h"

#include <string.h>

#include "base/args.h"
#include "base/module.h"
#include "base/status.h"
#include "launch/range.h"
#include "memory/mapping.h"
#include "runtime/event.h"
#include "runtime/slice.h"
#include "svm/reach.h"

enum { KERNEL = 1, RANGE, FIRST_ARGUMENT };

// Less than this for an item is not why a driver refuses a launch.
#define MUCH_PRIVATE_MEMORY (16 * CLW_KIB)

const char clw_launch_checks_key = 0, clw_launch_observers_key = 0;

// All that the driver is told, since a held launch is submitted long after other launches have changed the kernel.
typedef struct launch {
  clw_kernel *kernel;
  clw_range range;
  clw_declared *declared;
  clw_observer *observer;
  size_t local_size;
  clw_binding bindings[];
} launch;

static cl_int submit(const void *arguments, const clw_submission *to) {
  const launch *job = arguments;
  clw_kernel *kernel = job->kernel;
  cl_int status = clw_set_arguments(kernel, job->bindings, job->declared);
  if (status != CL_SUCCESS) return status;
  const clw_range *range = &job->range;
  bool shifted = range->offset[0] || range->offset[1] || range->offset[2];
  clw_observer *observer = job->observer;
  if (observer) observer->operations->starting(observer);
  status = clEnqueueNDRangeKernel(to->queue, kernel->handle, (cl_uint)range->rank, shifted ? range->offset : NULL,
                                  range->items, range->group, CLW_EVENTS(to));
  if (!observer) return status;
  observer->operations->started(observer, status == CL_SUCCESS ? *to->event : NULL);
  if (status == CL_SUCCESS) to->command->observer = observer;
  return status;
}

// OpenCL has no query for how much a device allows.
static void explain_private_memory(lua_State *L, const clw_kernel *kernel, const clw_device *device, clw_error error) {
  cl_ulong size = 0;
  clGetKernelWorkGroupInfo(kernel->handle, device->id, CL_KERNEL_PRIVATE_MEM_SIZE, sizeof size, &size, NULL);
  if (size < MUCH_PRIVATE_MEMORY) return;
  error.limit = "private_mem_size";
  error.hint = "make the kernel's private arrays smaller, or give each item its own part of a buffer instead";
  clw_raise(L, &error,
            "kernel '%s' needs %s of private memory for each item (private_mem_size), and '%s' refused it: %s",
            kernel->name, CLW_SIZE(size), device->name, clw_status_text(error.status).text);
}

// A kernel's own limit is only advice on some drivers, so it is named only once the driver has refused.
static void explain(lua_State *L, const clw_request *request, cl_int status) {
  const launch *job = request->arguments;
  clw_kernel *kernel = job->kernel;
  const clw_device *device = request->order.queue->device;
  if (kernel->refused_call && status != CL_MEM_OBJECT_ALLOCATION_FAILURE)
    clw_raise_status(L, status, kernel->refused_call, device->name);
  if (status != CL_OUT_OF_RESOURCES && status != CL_INVALID_WORK_GROUP_SIZE && status != CL_INVALID_WORK_ITEM_SIZE)
    return;
  size_t items = clw_product(job->range.group), most = clw_kernel_fit(kernel, device)->most_items;
  clw_error error = {.status = status, .call = request->call, .device = device->name};
  if (items <= most) {
    if (status == CL_OUT_OF_RESOURCES) explain_private_memory(L, kernel, device, error);
    clw_raise(L, &error, "kernel '%s': '%s' refused groups of %zu items with %s of local memory: %s", kernel->name,
              device->name, items, CLW_SIZE(job->local_size), clw_status_text(status).text);
  }
  error.limit = "work_group_size";
  error.requested = items;
  error.available = most;
  error.hint =
      clw_format(L, "at most %zu are sure to fit: %s", most, clw_group_hint(L, kernel, device, job->range, false));
  clw_raise(L, &error,
            "kernel '%s': a group of %zu items is more than the %zu that this kernel allows on '%s' (work_group_size)",
            kernel->name, items, most, device->name);
}

static void check_count(lua_State *L, const clw_kernel *kernel) {
  size_t given = (size_t)lua_gettop(L) - RANGE, wanted = kernel->parameter_count;
  if (given == wanted) return;
  lua_pushfstring(L, "call it as %s(range", kernel->name);
  for (size_t i = 0; i < wanted; i++) {
    lua_pushfstring(L, ", %s", kernel->parameters[i].name ? kernel->parameters[i].name : "?");
    lua_concat(L, 2);
  }
  const char *hint = clw_format(L, "%s): the range comes first", lua_tostring(L, -1));
  if (given > wanted) {
    clw_fail(L, CLW_INVALID_KERNEL_ARG, hint, "kernel '%s' takes %zu arguments after the range, got %zu", kernel->name,
             wanted, given);
  }
  clw_fail(L, CLW_INVALID_KERNEL_ARG, hint, "%s is missing: it takes %zu arguments after the range, got %zu",
           kernel->parameters[given].title, wanted, given);
}

static clw_reach reach_of(const clw_arguments *arguments) {
  return (clw_reach){arguments->reached, arguments->kernel->name, arguments->kernel->context, arguments->accesses,
                     arguments->access_count};
}

static void follow_pointers(lua_State *L, clw_arguments *arguments) {
  clw_reach reach = reach_of(arguments);
  size_t found = 0, count = arguments->access_count;
  clw_block **blocks = clw_follow_pointers(L, &reach, &found);
  arguments->accesses =
      memcpy(clw_scratch(L, count + found, sizeof(clw_access)), arguments->accesses, count * sizeof(clw_access));
  arguments->accessors =
      memcpy(clw_scratch(L, count + found, sizeof(void *)), arguments->accessors, count * sizeof(void *));
  // Nothing says whether a kernel writes through a pointer that it finds.
  for (size_t i = 0; i < found; i++)
    clw_add_access(arguments, NULL, clw_block_access(blocks[i], 0, blocks[i]->size, CLW_READS | CLW_WRITES));
}

static clw_declared *declare_pointers(lua_State *L, clw_arguments *arguments) {
  static const clw_lifetime lifetime = {0};
  size_t count = arguments->access_count - arguments->declared_from;
  if (count == 0) return NULL;
  clw_declared *declared = clw_new(L, &lifetime, sizeof *declared + count * sizeof(void *), NULL);
  for (; declared->count < count; declared->count++) {
    declared->addresses[declared->count] =
        ((clw_block *)arguments->accesses[arguments->declared_from + declared->count].resource)->host;
  }
  arguments->kept[arguments->kept_count++] = &declared->counted;
  return declared;
}

// Enough for a dozen parameters.
typedef struct small_space {
  max_align_t words[1536 / sizeof(max_align_t)];
} small_space;

// Every check of a launch, and no command. It all lies in `space` or in scratch memory, so there is no garbage.
static launch *read_launch(lua_State *L, clw_arguments *arguments, clw_order *order, small_space *space) {
  clw_kernel *kernel = arguments->kernel = clw_check(L, KERNEL, &clw_kernel_class, NULL);
  if (kernel->context->sanitizes && !arguments->dry) {
    const clw_sanitizer_operations *sanitizer = clw_operations(L, &clw_sanitizer_operations_key);
    sanitizer->try_launch(L);
  }
  kernel->counted.state->call = kernel->name;
  clw_range range;
  clw_read_range(L, RANGE, kernel, &range, order);
  check_count(L, kernel);
  arguments->wary = !clw_has_quirk(order->queue->device, CLW_QUIRK_CONCURRENT_SUB_BUFFERS);
  size_t room = (arguments->wary ? 2 : 1) * kernel->parameter_count + 3, size = sizeof(launch) + kernel->bindings_size;
  size_t total = size + room * (sizeof(clw_access) + 2 * sizeof(void *));
  launch *job = total <= sizeof *space ? memset(space, 0, size) : clw_scratch(L, total, 1);
  arguments->device = order->queue->device;
  arguments->bindings = job->bindings;
  arguments->first = FIRST_ARGUMENT;
  arguments->accesses = (clw_access *)(void *)((char *)job + size);
  arguments->accessors = (const clw_parameter **)(void *)(arguments->accesses + room);
  arguments->kept = (clw_counted **)(void *)(arguments->accessors + room);
  lua_pushnil(L);
  arguments->reached = lua_gettop(L);
  for (size_t i = 0; i < kernel->parameter_count; i++) clw_bind(L, arguments, i, FIRST_ARGUMENT + (int)i);
  arguments->declared_from = arguments->access_count;
  if (arguments->follows_pointers) follow_pointers(L, arguments);
  arguments->kept[arguments->kept_count++] = &kernel->counted;
  job->kernel = kernel;
  job->range = range;
  job->local_size = clw_check_launch_limits(L, arguments);
  job->declared = declare_pointers(L, arguments);
  return job;
}

static void add_observer(lua_State *L, clw_arguments *arguments, launch *job) {
  const clw_launch_observers *observers = clw_operations(L, &clw_launch_observers_key);
  job->observer = observers->observe(L, arguments, &job->range);
  arguments->kept[arguments->kept_count++] = &job->observer->counted;
}

// The bytes that the kernel is given, each once. What only stored pointers lead to is left out.
static size_t size_of_arguments(const clw_arguments *arguments) {
  size_t size = 0;
  for (const clw_access *next = arguments->accesses; next < arguments->accesses + arguments->declared_from; next++) {
    bool is_new = !(next->mode & CLW_STRICT);
    for (const clw_access *earlier = arguments->accesses; is_new && earlier < next; earlier++)
      is_new = earlier->resource != next->resource || earlier->begin != next->begin || earlier->end != next->end;
    if (is_new) size += next->end - next->begin;
  }
  return size;
}

static void describe_launch(const clw_arguments *arguments, const clw_range *range, clw_request *request,
                            clw_launch_note *note) {
  const clw_kernel *kernel = arguments->kernel;
  *note = (clw_launch_note){.range = clw_sizes_text(range->items, range->rank),
                            .group = clw_sizes_text(range->group, range->rank),
                            .defines = kernel->program->defines,
                            .generated = kernel->binds_whole_buffers,
                            .compiles = kernel->has_new_shape};
  request->launch = note;
  request->bytes = size_of_arguments(arguments);
}

static clw_command *enqueue(lua_State *L, bool eventless) {
  clw_arguments arguments = {0};
  clw_request request = {.call = "clEnqueueNDRangeKernel",
                         .submit = submit,
                         .explain = explain,
                         .is_launch = true,
                         .eventless = eventless};
  small_space space;
  launch *job = read_launch(L, &arguments, &request.order, &space);
  const clw_context *context = job->kernel->context;
  if (clw_product(job->range.items) == 0) return clw_enqueue_nothing(L, request.order);
  if (context->protection) {
    add_observer(L, &arguments, job);
    request.eventless = false;
  }
  clw_launch_note note;
  if (context->traced) describe_launch(&arguments, &job->range, &request, &note);
  job->kernel->has_new_shape = false;
  request.name = job->kernel->name;
  request.arguments = job;
  request.arguments_size = sizeof *job + job->kernel->bindings_size;
  request.accesses = arguments.accesses;
  request.access_count = arguments.access_count;
  request.kept = arguments.kept;
  request.kept_count = arguments.kept_count;
  if (arguments.bounces) request.order.unordered = false;
  const clw_launch_checks *checks = context->debug ? clw_operations(L, &clw_launch_checks_key) : NULL;
  if (checks) checks->before(L, &arguments);
  if (arguments.bounces) clw_copy_bounces(L, arguments.bounces, request.order, false);
  clw_command *command = clw_enqueue(L, &request);
  if (arguments.follows_pointers) {
    clw_reach reach = reach_of(&arguments);
    clw_note_moved_pointers(L, &reach);
  }
  if (checks) checks->after(L, &arguments, command);
  if (arguments.bounces) clw_copy_bounces(L, arguments.bounces, request.order, true);
  return command;
}

static int kernel_call(lua_State *L) {
  enqueue(L, true);
  return 0;
}

static int kernel_launch(lua_State *L) {
  clw_push_event(L, enqueue(L, false));
  return 1;
}

clw_range clw_check_launch(lua_State *L, clw_arguments *arguments, clw_order *order) {
  *arguments = (clw_arguments){.dry = true};
  const launch *job = read_launch(L, arguments, order, clw_scratch(L, 1, sizeof(small_space)));
  for (size_t i = 0; i < arguments->access_count && clw_product(job->range.items); i++)
    clw_check_not_mapped(L, &arguments->accesses[i]);
  return job->range;
}

static int private_check_launch(lua_State *L) {
  clw_arguments arguments;
  clw_order order;
  clw_check_launch(L, &arguments, &order);
  return 0;
}

static int private_bind_whole_buffers(lua_State *L) {
  ((clw_kernel *)clw_check(L, 1, &clw_kernel_class, "the kernel"))->binds_whole_buffers = true;
  lua_settop(L, 1);
  return 1;
}

void clw_open_launches(lua_State *L) {
  static const luaL_Reg methods[] = {{"launch", kernel_launch}, {NULL, NULL}};
  static const luaL_Reg metamethods[] = {{"__call", kernel_call}, {NULL, NULL}};
  static const luaL_Reg private_functions[] = {
      {"check_launch", private_check_launch}, {"bind_whole_buffers", private_bind_whole_buffers}, {NULL, NULL}};
  clw_add_methods(L, &clw_kernel_class, methods);
  clw_add_metamethods(L, &clw_kernel_class, metamethods);
  clw_add_private(L, private_functions);
}
