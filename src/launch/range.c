#include "launch/range.h"

#include <stdio.h>
#include <string.h>

#include "base/args.h"
#include "program/cache.h"

clw_short_text clw_join_sizes(const size_t *sizes, size_t rank, const char *separator) {
  clw_short_text result = {""};
  for (size_t i = 0; i < rank; i++) {
    size_t length = strlen(result.text);
    snprintf(result.text + length, sizeof result.text - length, "%s%zu", i ? separator : "", sizes[i]);
  }
  return result;
}

static void read_items(lua_State *L, int list, size_t rank, size_t *sizes, const char *what, const char *code) {
  if (rank < 1 || rank > 3) {
    clw_fail(L, code, "pass a count, or a list such as {1024, 768}", "%s: %s has %zu dimensions, and OpenCL has 1 to 3",
             clw_state_of(L)->call, what, rank);
  }
  for (size_t i = 0; i < rank; i++) {
    lua_geti(L, list, (lua_Integer)i + 1);
    sizes[i] = clw_check_count(L, -1, what, code);
    lua_pop(L, 1);
  }
}

// A count or a list of them; returns how many, or 0 if the option is absent.
static size_t read_option(lua_State *L, int range, const char *name, size_t *sizes, const char *what,
                          const char *code) {
  if (!clw_push_option(L, range, name)) return 0;
  size_t rank = 1;
  if (lua_istable(L, -1)) {
    rank = clw_check_list(L, -1, what);
    read_items(L, lua_gettop(L), rank, sizes, what, code);
  } else {
    sizes[0] = clw_check_count(L, -1, what, code);
  }
  lua_pop(L, 1);
  return rank;
}

enum { HAS_GROUP = 1, HAS_OFFSET = 2, HAS_ROUND_UP = 4, HAS_ORDER = 8 | 16 | 32 };

// Returns which options there may be, because looking for the absent ones would show in the cost of a launch.
static unsigned check_keys(lua_State *L, int index, size_t *rank) {
  static const char *const names[] = {"group", "offset", "round_up", CLW_ORDER_OPTIONS, NULL};
  bool plain = !lua_getmetatable(L, index);
  if (!plain) lua_pop(L, 1);
  *rank = plain ? lua_rawlen(L, index) : clw_list_length(L, index, "the range");
  unsigned present = plain ? 0 : ~0U;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    if (lua_type(L, -2) == LUA_TSTRING) {
      present |= 1U << clw_check_choice(L, -2, "option", names);
    } else if ((size_t)lua_tointeger(L, -2) - 1 >= *rank) {
      clw_raise_expected(L, -2, "each key of a range", "a dimension with no nil before it, or an option");
    }
  }
  return present;
}

static _Noreturn void raise_too_large(lua_State *L, const clw_kernel *kernel, const clw_range *range) {
  clw_fail(L, CLW_INVALID_ARGUMENT, "check the arithmetic behind the range and its offset",
           "kernel '%s': the range %s, with its offset, goes beyond 2^63 items", kernel->name,
           clw_sizes_text(range->items, range->rank).text);
}

static void check_total(lua_State *L, const clw_kernel *kernel, const clw_range *range) {
  size_t total = 1;
  for (size_t i = 0; i < range->rank; i++) {
    bool overflows = __builtin_mul_overflow(total, clw_max(range->items[i], 1), &total) || total > LUA_MAXINTEGER;
    if (overflows || range->items[i] + range->offset[i] > LUA_MAXINTEGER) raise_too_large(L, kernel, range);
  }
}

// Drivers count groups in 32 bits, and beyond that they crash or run nothing.
static void check_group_count(lua_State *L, const clw_kernel *kernel, const clw_device *device,
                              const clw_range *range) {
  size_t groups = clw_product(range->items) / clw_product(range->group);
  if (groups <= UINT32_MAX) return;
  const char *hint = "use larger groups (round_up = true allows them for any range), or several launches with `offset`";
  clw_raise_excess(L, (clw_excess){device, NULL, groups, UINT32_MAX, hint},
                   "kernel '%s': %zu groups are more than the 2^32 - 1 that '%s' can count", kernel->name, groups,
                   device->name);
}

static void check_offset(lua_State *L, const clw_kernel *kernel, const clw_device *device, const clw_range *range) {
  size_t offset = clw_max(range->offset[0], clw_max(range->offset[1], range->offset[2]));
  if (offset <= INT32_MAX || !clw_has_quirk(device, CLW_QUIRK_INT_OFFSETS)) return;
  const char *hint = "pass the offset as a `long` argument, and add it to get_global_id in the kernel";
  clw_raise_excess(L, (clw_excess){device, NULL, offset, INT32_MAX, hint},
                   "kernel '%s': an offset of %zu is more than the %d that '%s' can hold", kernel->name, offset,
                   INT32_MAX, device->name);
}

// The usual table, of whole numbers and perhaps one for the group, in a single pass. False for any other.
static bool read_plain_table(lua_State *L, int index, clw_range_request *request) {
  if (lua_getmetatable(L, index)) {
    lua_pop(L, 1);
    return false;
  }
  size_t rank = 0;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    lua_Integer value = lua_isinteger(L, -1) ? lua_tointeger(L, -1) : -1;
    bool is_name = lua_type(L, -2) == LUA_TSTRING;
    if (value >= 0 && is_name && strcmp(lua_tostring(L, -2), "group") == 0) {
      request->range.group[0] = (size_t)value;
      request->group_rank = 1;
    } else if (value >= 0 && !is_name && rank < 3 && (size_t)lua_tointeger(L, -2) == rank + 1) {
      request->range.items[rank++] = (size_t)value;
    } else {
      lua_pop(L, 2);
      return false;
    }
  }
  request->range.rank = rank;
  return rank > 0;
}

// Returns which options there may be.
static unsigned read_table(lua_State *L, int index, const clw_kernel *kernel, clw_range_request *request) {
  clw_range *range = &request->range;
  unsigned present = check_keys(L, index, &range->rank);
  read_items(L, index, range->rank, range->items, "the range", CLW_INVALID_ARGUMENT);
  if (present & HAS_GROUP)
    request->group_rank = read_option(L, index, "group", range->group, "the group", CLW_INVALID_GROUP);
  size_t offset_rank =
      present & HAS_OFFSET ? read_option(L, index, "offset", range->offset, "the offset", CLW_INVALID_ARGUMENT) : 0;
  if (offset_rank && offset_rank != range->rank) {
    clw_fail(L, CLW_INVALID_ARGUMENT, "give the offset one number for each dimension of the range",
             "kernel '%s': the offset has %zu dimensions, and the range has %zu", kernel->name, offset_rank,
             range->rank);
  }
  request->round_up = (present & HAS_ROUND_UP) && clw_option_flag(L, index, "round_up", false);
  return present;
}

static clw_range check_range(lua_State *L, clw_kernel *kernel, const clw_range_request *request) {
  const clw_device *device = request->device;
  clw_range range = request->range;
  size_t group_rank = request->group_rank;
  if (!group_rank) clw_choose_group(kernel, device, &range, request->round_up);
  if (!group_rank && kernel->required_group[0])
    group_rank = clw_max(range.rank, range.group[2] > 1 ? 3 : range.group[1] > 1 ? 2 : 1);
  if (group_rank) clw_check_group(L, kernel, device, &range, group_rank, request->round_up);
  check_total(L, kernel, &range);
  if (request->round_up) {
    for (size_t i = 0; i < range.rank; i++) range.items[i] = clw_round_up(range.items[i], range.group[i]);
    check_total(L, kernel, &range);
  }
  check_group_count(L, kernel, device, &range);
  check_offset(L, kernel, device, &range);
  return range;
}

void clw_read_range(lua_State *L, int index, clw_kernel *kernel, clw_range *range, clw_order *order) {
  clw_range_request request = {.range = {1, {1, 1, 1}, {1, 1, 1}, {0, 0, 0}}};
  unsigned present = 0;
  int type = lua_type(L, index);
  if (type == LUA_TNUMBER) {
    request.range.items[0] = clw_check_count(L, index, "the range", CLW_INVALID_ARGUMENT);
  } else if (type != LUA_TTABLE) {
    clw_raise_expected(L, index, "the range, which comes before the kernel's own arguments,",
                       "a count or a table such as {1024, 768}");
  } else if (!read_plain_table(L, index, &request)) {
    present = read_table(L, index, kernel, &request);
  }
  *order = present & HAS_ORDER ? clw_read_order(L, index, kernel->context)
                               : (clw_order){.queue = clw_default_queue(L, kernel->context)};
  request.device = order->queue->device;
  if (memcmp(&request, &kernel->checked_request, sizeof request) != 0) {
    clw_range checked = check_range(L, kernel, &request);
    clw_check_cache_for_launch(L, kernel, request.device, checked.items, checked.group, checked.offset);
    kernel->checked_range = checked;
    kernel->checked_request = request;
  }
  *range = kernel->checked_range;
}
