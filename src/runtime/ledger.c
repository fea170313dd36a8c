#include "runtime/ledger.h"

#include <math.h>

#include "base/args.h"
#include "base/collector.h"
#include "base/module.h"
#include "device/free_memory.h"
#include "device/host_memory.h"
#include "runtime/memory_report.h"
#include "runtime/queue.h"
#include "runtime/trace.h"
#include "runtime/user_event.h"
#include "runtime/wait.h"

const char clw_spill_operations_key = 0;

// What a spilling context leaves free on a card, for the driver and for kernels.
#define CARD_HEADROOM (128 * CLW_MIB)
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

// From the cheapest. A full collection costs in proportion to the whole Lua heap, and a young one only to its new part.
enum { POLL, COLLECT_YOUNG, FINISH, COLLECT, COLLECT_AGAIN, STEP_COUNT };

static bool take_step(lua_State *L, int step, const clw_wait *finish) {
  if (step >= STEP_COUNT) return false;
  if (step == COLLECT_YOUNG && clw_collector_running(L)) clw_collect_young(L);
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

void clw_need_host_room(lua_State *L, size_t size, const char *hint) {
  for (int step = 0; !clw_take_host_room(clw_state_of(L), size, false); step++) {
    if (!clw_reclaim(L, step)) clw_raise_no_host_room(L, size, hint);
  }
}

static bool spill(lua_State *L, clw_context *context) {
  if (!context->spills) return false;
  return ((const clw_spill_operations *)clw_operations(L, &clw_spill_operations_key))->spill(L, context);
}

static size_t movable_size(lua_State *L, const clw_context *context) {
  return ((const clw_spill_operations *)clw_operations(L, &clw_spill_operations_key))->movable_size(context);
}

bool clw_reclaim_for(lua_State *L, clw_context *context, int *step) {
  if (*step != COLLECT || !spill(L, context)) return clw_reclaim(L, (*step)++);
  clw_pool_empty(context);
  return true;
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
  error.hint =
      clw_format(L, "split it into parts of at most %s (%zu bytes), or stream the data with ctx:stream or clw.tile.run",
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
  size_t room = clw_budget_left(wanted->ledger);
  return wanted->size <= room || wanted->size > room + room_to_come(wanted->ledger) || clw_has_settled(scheduler, NULL);
}

static int private_free_room(lua_State *L) {
  clw_context *context = clw_check(L, 1, &clw_context_class, NULL);
  const clw_ledger *ledger = &context->ledger;
  size_t wanted = clw_min(clw_check_size(L, 2, "the room"), clw_budget_left(ledger) + room_to_come(ledger));
  clw_wait_for(L, &(clw_wait){fits_or_never_will, &(need){ledger, wanted}, HUGE_VAL, false});
  size_t room = clw_min(clw_budget_left(ledger), clw_ask_free_memory(L, context));
  room += movable_size(L, context);
  lua_pushinteger(L, (lua_Integer)room);
  return 1;
}

static void make_room(lua_State *L, clw_context *context, size_t size) {
  const clw_ledger *ledger = &context->ledger;
  clw_wait finish = {fits_or_never_will, &(need){ledger, size}, HUGE_VAL, false};
  for (int step = 0; size > clw_budget_left(ledger); step++) {
    if (size > ledger->budget) clw_raise_over_budget(L, context, size);
    while (step == COLLECT && size > clw_budget_left(ledger) && spill(L, context)) continue;
    if (size <= clw_budget_left(ledger) || take_step(L, step, &finish)) continue;
    const clw_deferral_operations *deferral = clw_operations(L, &clw_deferral_operations_key);
    if (!deferral->free_operands(L, context)) clw_raise_over_budget(L, context, size);
    step = POLL;
  }
}

// A card that is full says so only at a buffer's first use, and each refusal is slow.
static void spill_to_what_is_free(lua_State *L, clw_context *context, size_t size) {
  clw_ledger *ledger = &context->ledger;
  if (size <= ledger->unasked_room) {
    ledger->unasked_room -= size;
    return;
  }
  uint64_t free = clw_ask_free_memory(L, context);
  size_t headroom = clw_min(CARD_HEADROOM, (clw_min(free, ledger->budget) + ledger->used) / 16);
  while (size + headroom > free && spill(L, context)) free = clw_ask_free_memory(L, context);
  ledger->unasked_room = free > size + headroom ? clw_min((free - size - headroom) / 2, CLW_GIB) : 0;
}

// Raises what allocating that much would, after reclaiming as it would.
static int private_check_room(lua_State *L) {
  clw_context *context = clw_check(L, 1, &clw_context_class, NULL);
  size_t size = clw_check_size(L, 2, "the size");
  if (context->spills &&
      size <= clw_min(clw_budget_left(&context->ledger), clw_ask_free_memory(L, context)) + movable_size(L, context))
    return 0;
  make_room(L, context, size);
  for (int step = 0; size > clw_ask_free_memory(L, context); step++) {
    if (!clw_reclaim(L, step)) clw_raise_refused_memory(L, context, size, CL_SUCCESS, NULL);
  }
  return 0;
}

// No status of OpenCL's: the driver was not asked.
enum { NO_HOST_ROOM = 1 };

static cl_int obtain(clw_context *context, clw_allocation *allocation, size_t size, const clw_supply *supply) {
  allocation->reused = supply->reuse && supply->reuse(allocation->holder);
  if (allocation->reused) return CL_SUCCESS;
  const clw_ledger *ledger = &context->ledger;
  if (!supply->on_host) {
    size_t used = ledger->used + size;
    clw_pool_shrink(context, clw_min(ledger->budget, clw_max(ledger->most_used, used) + POOL_HEADROOM) - used);
  }
  bool takes_host_memory = !supply->shares && (supply->on_host || clw_uses_host_memory(context->device));
  if (takes_host_memory && !clw_take_host_room(context->counted.state, size, false)) return NO_HOST_ROOM;
  return supply->create(allocation->holder);
}

static void obtain_or_raise(lua_State *L, clw_context *context, clw_allocation *allocation, size_t size,
                            const clw_supply *supply) {
  clw_relieve_pressure(L, size);
  if (context->spills && !supply->on_host && !clw_uses_host_memory(context->device))
    spill_to_what_is_free(L, context, size);
  for (int step = 0;;) {
    if (!supply->on_host) make_room(L, context, size);
    clw_check_open(L, context);
    cl_int status = obtain(context, allocation, size, supply);
    if (status == CL_SUCCESS) return;
    bool no_room = status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_RESOURCES;
    bool no_host_room = status == CL_OUT_OF_HOST_MEMORY || status == NO_HOST_ROOM;
    if (no_room && !supply->on_host ? clw_reclaim_for(L, context, &step)
                                    : (no_room || no_host_room) && clw_reclaim(L, step++))
      continue;
    if (status == NO_HOST_ROOM && supply->on_host) clw_raise_no_host_room(L, size, NULL);
    if (status == NO_HOST_ROOM) clw_raise_refused_memory(L, context, size, CL_SUCCESS, NULL);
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
  ledger->most_used = clw_max(ledger->most_used, ledger->used);
  if (context->trace_id) clw_trace_memory(context);
}

void clw_allocation_pass(lua_State *L, clw_allocation *from, clw_allocation *to) {
  clw_context *context = from->context;
  clw_allocation_cede(from);
  enter(L, context, to, from->size, from->size);
}

bool clw_reserve(lua_State *L, clw_context *context, clw_allocation *allocation, size_t size) {
  check_largest_allocation(L, context, size);
  size_t weight = clw_min(size, clw_max(context->counted.state->collect_at, CLW_SLACK) / RESERVATIONS_PER_COLLECTION);
  clw_collect_if_due(L, weight + OVERHEAD);
  clw_wait finish = {fits_or_never_will, &(need){&context->ledger, size}, HUGE_VAL, false};
  for (int step = 0; size > clw_budget_left(&context->ledger); step++) {
    if (step > COLLECT) return false;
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
  allocation->reused = supply->inherit && supply->inherit(allocation->holder);
  if (!allocation->reused) obtain_or_raise(L, context, allocation, size, supply);
  allocation->budgeted = !supply->on_host;
  enter(L, context, allocation, size, size);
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
  static const luaL_Reg context_methods[] = {{"trim", context_trim}, {NULL, NULL}};
  static const luaL_Reg private_functions[] = {
      {"free_room", private_free_room}, {"check_room", private_check_room}, {NULL, NULL}};
  clw_add_private(L, private_functions);
  clw_add_methods(L, &clw_context_class, context_methods);
}
