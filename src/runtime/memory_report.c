#include "runtime/memory_report.h"

#include <stdlib.h>
#include <string.h>

#include "base/module.h"
#include "base/os.h"
#include "base/status.h"
#include "base/table.h"
#include "device/free_memory.h"
#include "runtime/queue.h"

enum { MOST_NAMED = 5, MOST_LABELS_OF_A_LINE = 5 };

// One allocation, or those of one line and label.
typedef struct holding {
  clw_allocation first;
  size_t count, size;
} holding;

typedef struct holdings {
  holding *items;
  size_t count;
} holdings;

static int larger_first(const void *a, const void *b) {
  const holding *x = a, *y = b;
  return (x->size < y->size) - (x->size > y->size);
}

// Copies, with their holders borrowed, because making Lua values of them can run finalizers.
static holdings list_allocations(lua_State *L, const clw_context *context) {
  size_t room = 0;
  CLW_EACH(link, &context->ledger.allocations) room++;
  holdings list = {clw_scratch(L, room, sizeof(holding)), 0};
  CLW_EACH(link, &context->ledger.allocations) {
    const clw_allocation *allocation = CLW_ITEM(link, clw_allocation, link);
    if (!allocation->budgeted) continue;
    clw_borrow(L, allocation->holder);
    list.items[list.count++] = (holding){*allocation, 1, allocation->size};
  }
  qsort(list.items, list.count, sizeof(holding), larger_first);
  return list;
}

static int by_line(const holding *x, const holding *y) {
  const clw_site *a = &x->first.site, *b = &y->first.site;
  return a->line != b->line ? a->line - b->line : strcmp(a->file, b->file);
}

static int by_line_and_label(const void *a, const void *b) {
  const holding *x = a, *y = b;
  int order = by_line(x, y);
  return order ? order : strcmp(x->first.label ? x->first.label : "", y->first.label ? y->first.label : "");
}

static void merge_neighbours(holdings *list) {
  size_t kept = 0;
  for (const holding *item = list->items; item < list->items + list->count; item++) {
    if (kept == 0 || by_line_and_label(&list->items[kept - 1], item) != 0) {
      list->items[kept++] = *item;
    } else {
      list->items[kept - 1].count += item->count;
      list->items[kept - 1].size += item->size;
    }
  }
  list->count = kept;
}

// A line that numbers its labels would otherwise hide as many small entries.
static void drop_numerous_labels(holdings *list) {
  for (size_t first = 0, end = 0; first < list->count; first = end) {
    while (end < list->count && by_line(&list->items[first], &list->items[end]) == 0) end++;
    for (size_t i = first; end - first > MOST_LABELS_OF_A_LINE && i < end; i++) list->items[i].first.label = NULL;
  }
}

static holdings list_sites(lua_State *L, const clw_context *context) {
  holdings list = list_allocations(L, context);
  qsort(list.items, list.count, sizeof(holding), by_line_and_label);
  merge_neighbours(&list);
  drop_numerous_labels(&list);
  merge_neighbours(&list);
  qsort(list.items, list.count, sizeof(holding), larger_first);
  return list;
}

static const char *describe_largest(lua_State *L, const clw_context *context) {
  holdings sites = list_sites(L, context);
  lua_pushstring(L, sites.count ? "\n  largest: " : "");
  for (size_t i = 0; i < clw_min(sites.count, MOST_NAMED); i++) {
    const holding *site = &sites.items[i];
    const char *label = site->first.label;
    clw_format(L, "%s%s", i ? ", " : "", CLW_SIZE(site->size));
    if (site->count > 1) clw_format(L, " in %zu allocations", site->count);
    if (label) clw_format(L, " \"%.80s\"", label);
    clw_format(L, " (%s)", clw_site_text(&site->first.site).text);
    lua_concat(L, 3 + (site->count > 1) + (label != NULL));
  }
  return lua_tostring(L, -1);
}

// A card takes a buffer's memory at its first use. The host's answer has allowed for that already.
static size_t not_yet_taken(const clw_context *context) {
  size_t size = 0;
  CLW_EACH(link, &context->ledger.allocations) {
    const clw_allocation *allocation = CLW_ITEM(link, clw_allocation, link);
    if (allocation->budgeted && !allocation->reused && ((clw_resource *)allocation->holder)->version == 0)
      size += allocation->size;
  }
  return size;
}

static uint64_t free_for(const clw_context *context, const clw_device *device, const clw_device_memory *memory) {
  if (!memory->source) return CLW_UNKNOWN_SIZE;
  uint64_t free = memory->free + context->pool.device.bytes;
  free -= clw_uses_host_memory(device) ? 0 : clw_min(free, not_yet_taken(context));
  size_t total = device->limits[CLW_GLOBAL_MEM_SIZE];
  return clw_min(free, clw_less(total, context->ledger.used));
}

uint64_t clw_ask_free_memory(lua_State *L, clw_context *context) {
  uint64_t least = CLW_UNKNOWN_SIZE;
  for (size_t i = 0; i < context->device_count; i++) {
    clw_device_memory memory = clw_ask_device_memory(L, context->devices[i], false);
    least = clw_min(least, free_for(context, context->devices[i], &memory));
  }
  return least;
}

static const char *describe_others(lua_State *L, const clw_device_memory *memory) {
  lua_pushliteral(L, "");
  for (size_t i = 0, named = 0; i < memory->process_count && named < MOST_NAMED; i++) {
    const clw_process *process = &memory->processes[i];
    if (process->pid == clw_os_process_id()) continue;
    clw_format(L, "%s%s '%s' (pid %u)", named++ ? ", " : "\n  other processes: ", CLW_SIZE(process->size),
               process->name, process->pid);
    lua_concat(L, 2);
  }
  return lua_tostring(L, -1);
}

// A cure to add to a hint, if it is one. On a CPU device the host has no other memory to spill to.
static const char *spilling_cure(const clw_context *context, size_t size, bool over_budget) {
  if (context->spills)
    return " (spilling cannot move one command's arguments, SVM, images, or buffers that are mapped, wait for a user "
           "event or gave out their handle)";
  bool helps = size <= context->ledger.budget && context->ledger.used > 0 &&
               (over_budget || !clw_uses_host_memory(context->device));
  return helps ? ", make the context with spill = true" : "";
}

static const char *what_would_fit(lua_State *L, uint64_t size) {
  return size ? clw_format(L, "; %s would fit now", CLW_SIZE(size)) : "";
}

// By the system's word the memory is there, or nothing tells.
static _Noreturn void raise_unexplained(lua_State *L, clw_context *context, clw_error error, const char *others) {
  const clw_ledger *ledger = &context->ledger;
  const char *largest = describe_largest(L, context);
  error.hint =
      clw_format(L,
                 "other processes may hold device memory, or fragmentation may have split it; set a lower "
                 "`budget` (below %s) so that clw plans within what is really there%s, or stream the data with "
                 "ctx:stream or clw.tile.run",
                 CLW_SIZE(clw_min(ledger->used + error.requested, ledger->budget)),
                 spilling_cure(context, error.requested, false));
  clw_raise(L, &error, "the driver has no room for %s on '%s' (%s), although only %s of the %s budget is in use%s%s",
            CLW_SIZE(error.requested), error.device, clw_status_text(error.status).text, CLW_SIZE(ledger->used),
            CLW_SIZE(ledger->budget), others, largest);
}

void clw_raise_refused_memory(lua_State *L, clw_context *context, size_t size, cl_int status, const char *call) {
  const clw_ledger *ledger = &context->ledger;
  clw_device_memory memory = clw_ask_device_memory(L, context->device, true);
  clw_error error = {.code = CLW_GPU_OOM,
                     .call = call,
                     .device = context->device->name,
                     .status = status,
                     .limit = "global_mem_size",
                     .requested = size,
                     .available = clw_budget_left(ledger)};
  const char *others = describe_others(L, &memory);
  if (call && size <= memory.free) raise_unexplained(L, context, error, others);
  // A buffer that the driver has refused at its first use is in the ledger already.
  error.available = clw_min(error.available, call ? memory.free : free_for(context, context->device, &memory));
  size_t held = ledger->used - (clw_uses_host_memory(context->device) ? 0 : not_yet_taken(context));
  const char *largest = describe_largest(L, context), *place = "";
  if (memory.container_limit != CLW_UNKNOWN_SIZE)
    place = clw_format(L, " within the container's limit of %s", CLW_SIZE(memory.container_limit));
  error.hint = clw_format(L, "%s%s, or stream the data with ctx:stream or clw.tile.run%s",
                          *others  ? "end another process, release what is no longer needed"
                          : *place ? "raise the container's limit, release what is no longer needed"
                                   : "release what is no longer needed",
                          size <= error.available + held ? spilling_cure(context, size, false) : "",
                          what_would_fit(L, error.available));
  clw_raise(L, &error, "cannot allocate %s on '%s': only %s is free%s, and this context holds %s%s%s", CLW_SIZE(size),
            error.device, CLW_SIZE(error.available), place, CLW_SIZE(held), others, largest);
}

void clw_raise_over_budget(lua_State *L, clw_context *context, size_t size) {
  const clw_ledger *ledger = &context->ledger;
  const char *name = context->device->name, *largest = describe_largest(L, context);
  clw_error error = {.code = CLW_GPU_OOM,
                     .device = name,
                     .limit = "global_mem_size",
                     .requested = size,
                     .available = clw_budget_left(ledger)};
  error.hint = clw_format(
      L, "%s%s, or stream the data with ctx:stream or clw.tile.run%s",
      size > ledger->budget ? "raise the budget if the device has more" : "release what is no longer needed",
      spilling_cure(context, size, true), what_would_fit(L, clw_min(error.available, clw_ask_free_memory(L, context))));
  clw_raise(L, &error, "cannot allocate %s on '%s': %s of the %s budget is in use%s", CLW_SIZE(size), name,
            CLW_SIZE(ledger->used), CLW_SIZE(ledger->budget), largest);
}

static void set_list(lua_State *L, const char *key, holdings list, bool of_sites) {
  lua_newtable(L);
  for (const holding *item = list.items; item < list.items + list.count; item++) {
    lua_createtable(L, 0, 4);
    clw_set_count(L, "size", item->size);
    if (of_sites) clw_set_count(L, "count", item->count);
    if (!of_sites) clw_set_text(L, "kind", item->first.kind);
    clw_set_text(L, "label", item->first.label);
    clw_set_text(L, "where", clw_site_text(&item->first.site).text);
    clw_append(L, -2);
  }
  clw_set_printer(L, "list");
  lua_setfield(L, -2, key);
}

static size_t pinned_size(const clw_context *context) {
  size_t size = 0;
  CLW_EACH(link, &context->ledger.allocations) {
    const clw_allocation *allocation = CLW_ITEM(link, clw_allocation, link);
    if (!allocation->budgeted) size += allocation->size;
  }
  return size;
}

static int context_memory(lua_State *L) {
  clw_context *context = clw_check(L, 1, &clw_context_class, NULL);
  clw_state *state = context->counted.state;
  clw_poll(state->scheduler);
  clw_flush_all(state->scheduler);
  uint64_t free = clw_ask_free_memory(L, context);
  holdings allocations = list_allocations(L, context), sites = list_sites(L, context);
  lua_createtable(L, 0, 10);
  clw_set_count(L, "budget", context->ledger.budget);
  clw_set_count(L, "used", context->ledger.used);
  clw_set_count(L, "peak", context->ledger.peak);
  clw_set_count(L, "pooled", context->pool.device.bytes);
  clw_set_count(L, "spilled", context->ledger.spilled);
  clw_set_count(L, "pinned", pinned_size(context));
  clw_set_count(L, "collections", state->collections - context->ledger.collections_before);
  if (free != CLW_UNKNOWN_SIZE) clw_set_count(L, "free", free);
  set_list(L, "allocations", allocations, false);
  set_list(L, "sites", sites, true);
  clw_set_printer(L, "memory_report");
  return 1;
}

static int context_reset_peak(lua_State *L) {
  clw_context *context = clw_check(L, 1, &clw_context_class, NULL);
  clw_poll(context->counted.state->scheduler);
  context->ledger.peak = context->ledger.used;
  return 0;
}

static int private_free_memory(lua_State *L) {
  uint64_t free = clw_ask_free_memory(L, clw_check(L, 1, &clw_context_class, NULL));
  if (free != CLW_UNKNOWN_SIZE) lua_pushinteger(L, (lua_Integer)free);
  else lua_pushnil(L);
  return 1;
}

void clw_open_memory_reports(lua_State *L) {
  static const luaL_Reg methods[] = {{"memory", context_memory}, {"reset_peak", context_reset_peak}, {NULL, NULL}};
  static const luaL_Reg private_functions[] = {{"free_memory", private_free_memory}, {NULL, NULL}};
  clw_define_printer(L, "memory_report");
  clw_add_methods(L, &clw_context_class, methods);
  clw_add_private(L, private_functions);
}
