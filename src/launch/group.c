// Choosing and checking work-group sizes.
#include <string.h>

#include "base/error.h"
#include "launch/range.h"

// Enough to fill a GPU's scheduler, and modest enough for a CPU thread's stack, which holds every item's private
// memory.
enum { GOOD_GROUP = 256, GOOD_ROW = 32 };
// A launch below this cannot pay for a driver that compiles again for each new group size.
enum { SMALL_LAUNCH = 1 << 16 };

static size_t power_of_two_below(size_t n) {
  size_t power = 1;
  while (power <= n / 2) power *= 2;
  return power;
}

static size_t best_divisor(size_t items, size_t most, bool only_powers) {
  size_t power = clw_min(items & -items, power_of_two_below(most));
  if (only_powers || power >= GOOD_ROW) return power;
  while (items % most) most--;
  return most;
}

static size_t choose_side(const clw_range *range, size_t dimension, size_t most, bool round_up, bool only_powers) {
  size_t items = clw_max(range->items[dimension], 1);
  if (round_up) return clw_min(power_of_two_below(most), items > most ? most : power_of_two_below(2 * items - 1));
  return best_divisor(items, clw_min(most, items), only_powers);
}

static void choose(const clw_kernel *kernel, const clw_device *device, clw_range *range, bool round_up) {
  const size_t *most_side = &device->limits[CLW_MAX_WORK_ITEM_SIZES];
  size_t total = clw_product(range->items), most = clw_min(GOOD_GROUP, clw_kernel_fit(kernel, device)->most_items);
  bool only_powers = clw_has_quirk(device, CLW_QUIRK_COMPILES_EACH_GROUP_SIZE) && total < SMALL_LAUNCH;
  // A GPU does best with tiles, whose rows share cache lines; a CPU with long rows, which it vectorizes.
  size_t row = range->rank > 1 && !clw_is_cpu(device) ? clw_min(most, GOOD_ROW) : most;
  for (size_t i = 0; i < 3; i++) {
    range->group[i] = choose_side(range, i, clw_min(i == 0 ? row : most, most_side[i]), round_up, only_powers);
    most /= range->group[i];
  }
  // What the other dimensions could not use goes back to the first.
  size_t wider = choose_side(range, 0, clw_min(range->group[0] * most, most_side[0]), round_up, only_powers);
  range->group[0] = clw_max(range->group[0], wider);
}

void clw_choose_group(clw_kernel *kernel, const clw_device *device, clw_range *range, bool round_up) {
  if (kernel->required_group[0]) {
    memcpy(range->group, kernel->required_group, sizeof range->group);
  } else {
    choose(kernel, device, range, round_up);
  }
}

const char *clw_group_hint(lua_State *L, clw_kernel *kernel, const clw_device *device, clw_range range, bool round_up) {
  clw_choose_group(kernel, device, &range, round_up);
  bool list = range.rank > 1;
  return clw_format(L, "use group = %s%s%s, or leave `group` out; clw.limits.groups lists the legal ones",
                    list ? "{" : "", clw_join_sizes(range.group, range.rank, ", ").text, list ? "}" : "");
}

typedef struct launch_site {
  clw_kernel *kernel;
  const clw_device *device;
  const clw_range *range;
  bool round_up;
} launch_site;

static const char *hint_for(lua_State *L, const launch_site *at) {
  return clw_group_hint(L, at->kernel, at->device, *at->range, at->round_up);
}

static void check_limit(lua_State *L, const launch_site *at, size_t requested, int limit, const char *what) {
  size_t available = at->device->limits[limit];
  if (requested <= available) return;
  const char *name = clw_limit_name(limit > CLW_MAX_WORK_ITEM_SIZES ? CLW_MAX_WORK_ITEM_SIZES : (clw_limit)limit);
  const char *hint = at->kernel->required_group[0]
                         ? clw_format(L, "lower the kernel's reqd_work_group_size to at most %zu", available)
                         : clw_format(L, "at most %zu fit: %s", available, hint_for(L, at));
  clw_raise_excess(L, (clw_excess){at->device, name, requested, available, hint},
                   "kernel '%s': a group of %zu items%s is more than the %zu that '%s' allows (%s)", at->kernel->name,
                   requested, what, available, at->device->name, name);
}

static _Noreturn void raise_invalid(lua_State *L, const launch_site *at, size_t group_rank, const char *problem,
                                    const char *hint) {
  clw_raise(L, &(clw_error){.code = CLW_INVALID_GROUP, .hint = hint, .device = at->device->name},
            "kernel '%s': the group %s %s", at->kernel->name, clw_sizes_text(at->range->group, group_rank).text,
            problem);
}

void clw_check_group(lua_State *L, clw_kernel *kernel, const clw_device *device, const clw_range *range,
                     size_t group_rank, bool round_up) {
  static const char *const sides[] = {" in dimension 1", " in dimension 2", " in dimension 3"};
  const launch_site at = {kernel, device, range, round_up};
  const size_t *group = range->group, *required = kernel->required_group;
  size_t total = 0;
  if (__builtin_mul_overflow(group[0], group[1], &total) || __builtin_mul_overflow(total, group[2], &total))
    total = SIZE_MAX;
  check_limit(L, &at, total, CLW_MAX_WORK_GROUP_SIZE, "");
  if (total == 0) raise_invalid(L, &at, group_rank, "is empty", hint_for(L, &at));
  for (int i = 0; i < 3; i++) check_limit(L, &at, group[i], CLW_MAX_WORK_ITEM_SIZES + i, sides[i]);
  if (group_rank != range->rank) {
    const char *problem =
        clw_format(L, "does not have the dimensions of the range %s", clw_sizes_text(range->items, range->rank).text);
    raise_invalid(L, &at, group_rank, problem,
                  required[0] ? "give the range as many dimensions as reqd_work_group_size has" : hint_for(L, &at));
  }
  if (required[0] && memcmp(required, group, sizeof range->group) != 0) {
    raise_invalid(L, &at, group_rank,
                  clw_format(L, "is not the kernel's reqd_work_group_size, %s", clw_sizes_text(required, 3).text),
                  hint_for(L, &at));
  }
  for (size_t i = 0; !round_up && i < range->rank; i++) {
    if (range->items[i] % group[i] == 0) continue;
    const char *problem = clw_format(L, "does not divide the range %s", clw_sizes_text(range->items, range->rank).text);
    const char *other = required[0] ? "make the range a multiple of it" : hint_for(L, &at);
    raise_invalid(L, &at, group_rank, problem,
                  clw_format(L, "set round_up = true and have the kernel skip the extra items, or %s", other));
  }
}
