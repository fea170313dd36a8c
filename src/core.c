// The module clw.core, and the life of its state.
#include "base/copy_threads.h"
#include "base/module.h"
#include "base/table.h"
#include "runtime/ending.h"
#include "runtime/trace.h"

#define CLW_VERSION "0.2.0"

// clang-format off
static void (*const openers[])(lua_State *) = {
    clw_open_errors,
    clw_open_utilities,
    clw_open_platforms,
    clw_open_devices,
    clw_open_quirks,
    clw_open_selection,
    clw_open_free_memory,
    clw_open_contexts,
    clw_open_ledger,
    clw_open_memory_reports,
    clw_open_queues,
    clw_open_events,
    clw_open_interrupts,
    clw_open_profiles,
    clw_open_dtypes,
    clw_open_structs,
    clw_open_elements,
    clw_open_memory,
    clw_open_spilling,
    clw_open_views,
    clw_open_snapshots,
    clw_open_deferred_results,
    clw_open_streams,
    clw_open_strided,
    clw_open_summary,
    clw_open_constructors,
    clw_open_transfers,
    clw_open_maps,
    clw_open_svm,
    clw_open_links,
    clw_open_atomics,
    clw_open_pointers,
    clw_open_files,
    clw_open_pixels,
    clw_open_table_scanner,
    clw_open_table_printer,
    clw_open_letter_case,
    clw_open_images,
    clw_open_samplers,
    clw_open_pipes,
    clw_open_programs,
    clw_open_kernels,
    clw_open_arguments,
    clw_open_launches,
    clw_open_guards,
    clw_open_overruns,
    clw_open_launch_parts,
    clw_open_sanitizer,
    clw_open_protection,
    clw_open_wrapping,
};
// clang-format on

static int close_state(lua_State *L) {
  clw_state *state = lua_touserdata(L, 1);
  if (state->closed) return 0;
  state->closed = true;
  if (state->scheduler) clw_end_runtime(state);
  clw_copy_threads_stop(state);
  clw_stack_free(state, &state->svm_blocks);
  clw_stack_free(state, &state->mapped_files);
  return 0;
}

__attribute__((visibility("default"))) int luaopen_clw_core(lua_State *L);

int luaopen_clw_core(lua_State *L) {
  luaL_checkversion(L);
  clw_state *state = clw_state_of(L);
  if (!state) state = clw_state_open(L, close_state);
  clw_push_module(L);
  // A second require, after package.loaded was cleared, gets the same module: the first one's objects may be in use.
  bool complete = lua_getfield(L, -1, "version") != LUA_TNIL;
  lua_pop(L, 1);
  if (complete) return 1;
  if (!state->scheduler) clw_scheduler_open(L, state);
  for (size_t i = 0; i < CLW_COUNT(openers); i++) openers[i](L);
  clw_trace_open(L);
  clw_set_text(L, "version", CLW_VERSION);
  return 1;
}
