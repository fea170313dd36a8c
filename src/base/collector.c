#include "base/collector.h"

#if LUA_VERSION_NUM >= 505
typedef size_t step_size;

// Once the heap has grown, generational mode takes incremental steps, which free nothing young, until one of their
// cycles ends; LUA_GCCOLLECT starts that cycle anew. Entering the mode collects fully too, and ends that phase.
static int collect_fully(lua_State *L) {
  return lua_gc(L, LUA_GCINC) == LUA_GCGEN ? lua_gc(L, LUA_GCGEN) : lua_gc(L, LUA_GCCOLLECT);
}
#else
typedef int step_size;

static int collect_fully(lua_State *L) { return lua_gc(L, LUA_GCCOLLECT); }
#endif

bool clw_collector_running(lua_State *L) { return lua_gc(L, LUA_GCISRUNNING) > 0; }

// A full collection costs in proportion to the Lua heap, so the weight between two grows with the heap as well.
static void plan_next(lua_State *L, clw_state *state, size_t coming) {
  size_t heap = (size_t)lua_gc(L, LUA_GCCOUNT) * CLW_KIB;
  size_t live = state->weight - state->unclaimed_weight + coming;
  state->live_weight = live;
  state->collect_at = live + clw_max(live, CLW_SLACK + heap);
}

bool clw_collect(lua_State *L) {
  if (collect_fully(L) < 0) return false;
  clw_state *state = clw_state_of(L);
  state->collections++;
  plan_next(L, state, 0);
  return true;
}

void clw_collect_young(lua_State *L) {
  clw_state *state = clw_state_of(L);
  size_t claimed = state->weight - state->unclaimed_weight;
  lua_gc(L, LUA_GCSTEP, (step_size)0);
  state->collections += state->weight - state->unclaimed_weight < claimed;
}

void clw_collect_if_due(lua_State *L, size_t weight) {
  clw_state *state = clw_state_of(L);
  size_t claimed = state->weight - state->unclaimed_weight;
  bool due = claimed + weight > state->collect_at;
  // After large releases the old threshold would let as much garbage pile up again.
  bool stale = claimed + weight < state->collect_at / 4 && state->collect_at > 4 * CLW_SLACK;
  if ((!due && !stale) || !clw_collector_running(L)) return;
  if (due && claimed >= CLW_SLACK / 4) {
    clw_collect_young(L);
    // Temporaries die young. If most of the growth was theirs, the old objects can wait until the next time.
    size_t left = state->weight - state->unclaimed_weight;
    if (left <= state->live_weight + (state->collect_at - state->live_weight) / 2 && left + weight <= state->collect_at)
      return;
    clw_collect(L);
  }
  plan_next(L, state, weight);
}
