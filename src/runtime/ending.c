#include "runtime/ending.h"

#include "base/copy_threads.h"
#include "base/os.h"
#include "runtime/context.h"
#include "runtime/failure.h"
#include "runtime/held.h"
#include "runtime/pollfd.h"
#include "runtime/signal.h"
#include "runtime/trace.h"
#include "runtime/wait.h"

#define EXIT_SECONDS 5.0

// The schedulers of the main thread's states, under CLW_LOCK_EXIT. Another thread's may be in use during exit().
static clw_link exit_list = {&exit_list, &exit_list};

static const char witness_key = 0;

static void drain(clw_scheduler *scheduler) {
  clw_finish_copy(scheduler->state);
  clw_pollfd_close(scheduler);
  clw_wait_quietly(scheduler, &(clw_wait){clw_has_settled, NULL, EXIT_SECONDS, false});
  clw_fail_held(scheduler);
  clw_recall_thread(scheduler);
  clw_print_untold_fault(scheduler);
}

static void list_leaks(const clw_scheduler *scheduler) {
  CLW_EACH(context_link, &scheduler->contexts) {
    const clw_context *context = CLW_ITEM(context_link, clw_context, link);
    CLW_EACH(link, &context->ledger.allocations) {
      const clw_allocation *leak = CLW_ITEM(link, clw_allocation, link);
      if (!context->debug || !clw_is_claimed(leak->holder)) continue;
      const char *label = leak->label;
      fprintf(stderr, "clw: never released: %s of %s%s%s%s, made at %s\n", leak->kind, CLW_SIZE(leak->size),
              label ? " \"" : "", label ? label : "", label ? "\"" : "", clw_site_text(&leak->site).text);
    }
  }
}

static void before_exit(void) {
  clw_os_lock(CLW_LOCK_EXIT);
  CLW_EACH(link, &exit_list) {
    clw_scheduler *scheduler = CLW_ITEM(link, clw_scheduler, exit_link);
    drain(scheduler);
    list_leaks(scheduler);
  }
  clw_os_unlock(CLW_LOCK_EXIT);
}

void clw_drain_at_exit(clw_state *state) {
  static bool registered = false;
  if (!clw_os_is_main_thread()) return;
  clw_os_lock(CLW_LOCK_EXIT);
  if (!registered) clw_os_before_exit(before_exit);
  registered = true;
  clw_list_move(&exit_list, &state->scheduler->exit_link);
  clw_os_unlock(CLW_LOCK_EXIT);
}

static int witness_gc(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &witness_key);
  const clw_state *state = clw_state_of(L);
  if (lua_rawequal(L, 1, -1) && !state->closed) list_leaks(state->scheduler);
  return 0;
}

// The newest witness is collected only by lua_close, which finalizes it before every object older than it.
void clw_list_leaks_at_close(lua_State *L) {
  clw_need_stack(L, 3);
  lua_newuserdatauv(L, 0, 0);
  lua_createtable(L, 0, 1);
  lua_pushcfunction(L, witness_gc);
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &witness_key);
}

void clw_end_runtime(clw_state *state) {
  clw_os_lock(CLW_LOCK_EXIT);
  clw_list_remove(&state->scheduler->exit_link);
  clw_os_unlock(CLW_LOCK_EXIT);
  drain(state->scheduler);
  clw_revoke_all(state);
  clw_scheduler_close(state);
  clw_trace_flush();
}
