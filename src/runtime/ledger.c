#include "runtime/ledger.h"

#include <math.h>
#include <stdlib.h>

#include "base/args.h"
#include "base/collector.h"
#include "base/module.h"
#include "base/status.h"
#include "base/table.h"
#include "runtime/queue.h"
#include "runtime/trace.h"
#include "runtime/user_event.h"
#include "runtime/wait.h"

// What a driver keeps beside the memory itself.
#define OVERHEAD CLW_KIB
// How far the pool may take the context beyond the most that it has ever used.
#define POOL_HEADROOM (64 * CLW_MIB)
// A dead reservation takes no memory, so a large one weighs less than its size.
enum { RESERVATIONS_PER_COLLECTION = 32 };

void clw_allocation_init(lua_State *L, clw_allocation *allocation, void *holder, const char *kind, const char *label) {
  allocation->holder = holder;
  allocation->kind = kind;
  allocation->label = clw_copy_string(L, label);
}

void clw_allocation_cede(clw_allocation *allocation) {
  clw_list_remove(&allocation->link);
  if (allocation->budgeted) allocation->context->ledger.used -= allocation->size;
  allocation->context = NULL;
  clw_set_weight(allocation->holder, 0);
}

void clw_allocation_end(clw_allocation *allocation) {
  clw_context *context = allocation->context;
  if (allocation->holder) clw_free_string(allocation->holder->state, allocation->label);
  if (!context) return;
  clw_allocation_cede(allocation);
  if (context->trace_id) clw_trace_memory(context);
}

static bool little_is_in_limbo(clw_scheduler *scheduler, void *unused) {
  const clw_state *state = scheduler->state;
  if (state->unclaimed_weight <= clw_max(CLW_SLACK, state->weight - state->unclaimed_weight)) return true;
  return clw_has_settled(scheduler, unused);
}

void clw_relieve_pressure(lua_State *L, size_t size) {
  clw_scheduler *scheduler = clw_state_of(L)->scheduler;
  clw_collect_if_due(L, size + OVERHEAD);
  if (scheduler->state->unclaimed_weight == 0 || clw_list_empty(&scheduler->busy_queues)) return;
  // Memory that the script has let go of is freed only when its commands end.
  clw_wait_for(L, &(clw_wait){little_is_in_limbo, NULL, HUGE_VAL, false});
}

enum { POLL, COLLECT, FINISH, COLLECT_AGAIN, STEP_COUNT };

static bool take_step(lua_State *L, int step, const clw_wait *finish) {
  if (step >= STEP_COUNT) return false;
  if (step == COLLECT && clw_collector_running(L)) clw_collect(L);
  // Twice, for what only a finalizer's own object kept alive.
  if (step == COLLECT_AGAIN && clw_collect(L)) clw_collect(L);
  if (step >= FINISH) clw_wait_for(L, finish);
  clw_poll(clw_state_of(L)->scheduler);
  return true;
}

bool clw_reclaim(lua_State *L, int step) {
  if (!take_step(L, step, &(clw_wait){clw_has_settled, NULL, HUGE_VAL, false})) return false;
  CLW_EACH(link, &clw_state_of(L)->scheduler->contexts) clw_pool_empty(CLW_ITEM(link, clw_context, link));
  return true;
}

static int larger_first(const void *a, const void *b) {
  const clw_allocation *x = a, *y = b;
  return (x->size < y->size) - (x->size > y->size);
}

// Copies, with their holders borrowed, because making Lua values of them can run finalizers.
static clw_allocation *list_allocations(lua_State *L, const clw_context *context, size_t *count) {
  *count = 0;
  CLW_EACH(link, &context->ledger.allocations)++ *count;
  clw_allocation *list = clw_scratch(L, *count, sizeof *list);
  *count = 0;
  CLW_EACH(link, &context->ledger.allocations) {
    const clw_allocation *allocation = CLW_ITEM(link, clw_allocation, link);
    if (!allocation->budgeted) continue;
    clw_borrow(L, allocation->holder);
    list[(*count)++] = *allocation;
  }
  qsort(list, *count, sizeof *list, larger_first);
  return list;
}

static const char *describe_largest(lua_State *L, const clw_context *context) {
  size_t count = 0;
  const clw_allocation *list = list_allocations(L, context, &count);
  lua_pushstring(L, count ? "\n  largest: " : "");
  for (size_t i = 0; i < clw_min(count, 5); i++) {
    const char *label = list[i].label;
    clw_format(L, "%s%s%s%.80s%s (%s)", i ? ", " : "", CLW_SIZE(list[i].size), label ? " \"" : "", label ? label : "",
               label ? "\"" : "", clw_site_text(&list[i].site).text);
    lua_concat(L, 2);
  }
  return lua_tostring(L, -1);
}

static size_t room_in(const clw_ledger *ledger) { return ledger->budget - ledger->used; }

void clw_raise_refused_memory(lua_State *L, clw_context *context, size_t size, cl_int status, const char *call) {
  const clw_ledger *ledger = &context->ledger;
  const char *name = context->device->name, *largest = describe_largest(L, context);
  clw_error error = {.code = CLW_GPU_OOM,
                     .call = call,
                     .device = name,
                     .status = status,
                     .limit = "global_mem_size",
                     .requested = size,
                     .available = room_in(ledger)};
  error.hint = clw_format(L,
                          "other processes may hold device memory, or fragmentation may have split it; set a lower "
                          "`budget` (below %s) so that clw plans within what is really there, or stream the data with "
                          "clw.tile.run",
                          CLW_SIZE(clw_min(ledger->used + size, ledger->budget)));
  clw_raise(L, &error, "the driver has no room for %s on '%s' (%s), although only %s of the %s budget is in use%s",
            CLW_SIZE(size), name, clw_status_text(status).text, CLW_SIZE(ledger->used), CLW_SIZE(ledger->budget),
            largest);
}

static _Noreturn void raise_over_budget(lua_State *L, clw_context *context, size_t size) {
  const clw_ledger *ledger = &context->ledger;
  const char *name = context->device->name, *largest = describe_largest(L, context);
  clw_error error = {
      .code = CLW_GPU_OOM, .device = name, .limit = "global_mem_size", .requested = size, .available = room_in(ledger)};
  error.hint =
      clw_format(L, "%s, or stream the data with clw.tile.run; %s would fit now",
                 size > ledger->budget ? "raise the budget if the device has more" : "release what is no longer needed",
                 CLW_SIZE(error.available));
  clw_raise(L, &error, "cannot allocate %s on '%s': %s of the %s budget is in use%s", CLW_SIZE(size), name,
            CLW_SIZE(ledger->used), CLW_SIZE(ledger->budget), largest);
}

static void check_largest_allocation(lua_State *L, const clw_context *context, size_t size) {
  const clw_device *device = clw_tightest_device(context, CLW_MAX_MEM_ALLOC_SIZE);
  size_t most = device->limits[CLW_MAX_MEM_ALLOC_SIZE];
  if (size <= most) return;
  clw_error error = {.code = CLW_LIMIT_EXCEEDED,
                     .device = device->name,
                     .limit = "max_mem_alloc_size",
                     .requested = size,
                     .available = most};
  error.hint = clw_format(L, "split it into parts of at most %s (%zu bytes), or stream the data with clw.tile.run",
                          CLW_SIZE(most), most);
  clw_raise(L, &error, "cannot allocate %s on '%s': its largest allocation (max_mem_alloc_size) is %s",
            CLW_SIZE_BESIDE(size, most), device->name, CLW_SIZE_BESIDE(most, size));
}

typedef struct need {
  const clw_ledger *ledger;
  size_t size;
} need;

// What commands hold, although the script has let go of it.
static size_t room_to_come(const clw_ledger *ledger) {
  size_t coming = 0;
  CLW_EACH(link, &ledger->allocations) {
    const clw_allocation *allocation = CLW_ITEM(link, clw_allocation, link);
    if (allocation->budgeted && !clw_is_claimed(allocation->holder)) coming += allocation->size;
  }
  return coming;
}

static bool fits_or_never_will(clw_scheduler *scheduler, void *data) {
  const need *wanted = data;
  size_t room = room_in(wanted->ledger);
  return wanted->size <= room || wanted->size > room + room_to_come(wanted->ledger) || clw_has_settled(scheduler, NULL);
}

static int private_free_room(lua_State *L) {
  const clw_context *context = clw_check(L, 1, &clw_context_class, NULL);
  const clw_ledger *ledger = &context->ledger;
  size_t wanted = clw_min(clw_check_size(L, 2, "the room"), room_in(ledger) + room_to_come(ledger));
  clw_wait_for(L, &(clw_wait){fits_or_never_will, &(need){ledger, wanted}, HUGE_VAL, false});
  lua_pushinteger(L, (lua_Integer)room_in(ledger));
  return 1;
}

static void make_room(lua_State *L, clw_context *context, size_t size) {
  const clw_ledger *ledger = &context->ledger;
  clw_wait finish = {fits_or_never_will, &(need){ledger, size}, HUGE_VAL, false};
  for (int step = 0; size > room_in(ledger); step++) {
    if (size > ledger->budget) raise_over_budget(L, context, size);
    if (take_step(L, step, &finish)) continue;
    const clw_deferral_operations *deferral = clw_operations(L, &clw_deferral_operations_key);
    if (!deferral->free_operands(L, context)) raise_over_budget(L, context, size);
    step = POLL;
  }
}

static cl_int obtain(clw_context *context, void *holder, size_t size, const clw_supply *supply) {
  if (supply->reuse && supply->reuse(holder)) return CL_SUCCESS;
  const clw_ledger *ledger = &context->ledger;
  if (!supply->on_host) {
    size_t used = ledger->used + size;
    clw_pool_shrink(context, clw_min(ledger->budget, clw_max(ledger->peak, used) + POOL_HEADROOM) - used);
  }
  return supply->create(holder);
}

static void obtain_or_raise(lua_State *L, clw_context *context, void *holder, size_t size, const clw_supply *supply) {
  clw_relieve_pressure(L, size);
  for (int step = 0;; step++) {
    if (!supply->on_host) make_room(L, context, size);
    clw_check_open(L, context);
    cl_int status = obtain(context, holder, size, supply);
    if (status == CL_SUCCESS) return;
    bool no_room = status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_RESOURCES;
    if ((no_room || status == CL_OUT_OF_HOST_MEMORY) && clw_reclaim(L, step)) continue;
    if (no_room) clw_raise_refused_memory(L, context, size, status, supply->call);
    clw_raise_status(L, status, supply->call, context->device->name);
  }
}

static void enter(lua_State *L, clw_context *context, clw_allocation *allocation, size_t size, size_t weight) {
  clw_ledger *ledger = &context->ledger;
  allocation->context = context;
  allocation->size = size;
  clw_list_append(&ledger->allocations, &allocation->link);
  if (!allocation->site.line) clw_find_site(L, &allocation->site);
  clw_set_weight(allocation->holder, weight + OVERHEAD);
  if (allocation->budgeted) ledger->used += size;
  ledger->peak = clw_max(ledger->peak, ledger->used);
  if (context->trace_id) clw_trace_memory(context);
}

bool clw_reserve(lua_State *L, clw_context *context, clw_allocation *allocation, size_t size) {
  check_largest_allocation(L, context, size);
  size_t weight = clw_min(size, clw_max(context->counted.state->collect_at, CLW_SLACK) / RESERVATIONS_PER_COLLECTION);
  clw_collect_if_due(L, weight + OVERHEAD);
  clw_wait finish = {fits_or_never_will, &(need){&context->ledger, size}, HUGE_VAL, false};
  for (int step = 0; size > room_in(&context->ledger); step++) {
    if (step > FINISH) return false;
    take_step(L, step, &finish);
  }
  clw_check_open(L, context);
  allocation->budgeted = true;
  enter(L, context, allocation, size, weight);
  return true;
}

void clw_allocate(lua_State *L, clw_context *context, clw_allocation *allocation, size_t size,
                  const clw_supply *supply) {
  if (!supply->on_host) check_largest_allocation(L, context, size);
  clw_collect_if_due(L, size + OVERHEAD);
  clw_check_open(L, context);
  if (!supply->inherit || !supply->inherit(allocation->holder))
    obtain_or_raise(L, context, allocation->holder, size, supply);
  allocation->budgeted = !supply->on_host;
  enter(L, context, allocation, size, size);
}

static int context_memory(lua_State *L) {
  clw_context *context = clw_check(L, 1, &clw_context_class, NULL);
  clw_poll(context->counted.state->scheduler);
  clw_flush_all(context->counted.state->scheduler);
  size_t count = 0;
  const clw_allocation *list = list_allocations(L, context, &count);
  lua_createtable(L, 0, 6);
  clw_set_count(L, "budget", context->ledger.budget);
  clw_set_count(L, "used", context->ledger.used);
  clw_set_count(L, "peak", context->ledger.peak);
  clw_set_count(L, "pooled", context->pool.device.bytes);
  clw_set_count(L, "collections", context->counted.state->collections - context->ledger.collections_before);
  lua_newtable(L);
  for (size_t i = 0; i < count; i++) {
    lua_createtable(L, 0, 4);
    clw_set_count(L, "size", list[i].size);
    clw_set_text(L, "kind", list[i].kind);
    clw_set_text(L, "label", list[i].label);
    clw_set_text(L, "where", clw_site_text(&list[i].site).text);
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  clw_set_printer(L, "list");
  lua_setfield(L, -2, "allocations");
  clw_set_printer(L, "memory_report");
  return 1;
}

static int context_trim(lua_State *L) {
  clw_context *context = clw_check(L, 1, &clw_context_class, NULL);
  clw_poll(context->counted.state->scheduler);
  clw_flush_all(context->counted.state->scheduler);
  clw_pool_empty(context);
  clw_settle_user_events(context, false);
  return 0;
}

void clw_open_ledger(lua_State *L) {
  static const luaL_Reg context_methods[] = {{"memory", context_memory}, {"trim", context_trim}, {NULL, NULL}};
  static const luaL_Reg private_functions[] = {{"free_room", private_free_room}, {NULL, NULL}};
  clw_add_private(L, private_functions);
  clw_define_printer(L, "memory_report");
  clw_add_methods(L, &clw_context_class, context_methods);
}
