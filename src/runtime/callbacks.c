// A callback is in one list at a time: its command's until that ends or is revoked, and then the scheduler's. It is a
// userdata that the registry keeps until it is taken from there, so that running out of memory loses none.
#include "runtime/callbacks.h"

#include "base/args.h"
#include "runtime/event.h"
#include "runtime/pollfd.h"
#include "runtime/wait.h"

static const char callbacks_key = 0;

// Callbacks that each wait would overflow the C stack if every wait ran the next one.
enum { DEEPEST_NESTING = 8 };

typedef struct callback {
  clw_link link;
  uint64_t serial;
} callback;

// Its user values. It has an event object of its own, because the script may release the one that it has.
enum { FUNCTION = 1, EVENT, OWN_EVENT };

void clw_make_callbacks_due(clw_command *command) {
  if (clw_list_empty(&command->callbacks)) return;
  clw_scheduler *scheduler = clw_scheduler_of(command);
  clw_list_move_all(&scheduler->due_callbacks, &command->callbacks);
  scheduler->due_are_sorted = false;
  clw_pollfd_update(scheduler);
}

int clw_add_callback(lua_State *L) {
  clw_command *command = clw_check(L, 1, &clw_event_class, NULL);
  if (!lua_isfunction(L, 2)) clw_raise_expected(L, 2, "the callback", "a function");
  clw_push_registry_table(L, &callbacks_key, NULL);
  callback *added = lua_newuserdatauv(L, sizeof *added, OWN_EVENT);
  lua_pushvalue(L, 2);
  lua_setiuservalue(L, -2, FUNCTION);
  lua_pushvalue(L, 1);
  lua_setiuservalue(L, -2, EVENT);
  clw_push_event(L, command);
  lua_setiuservalue(L, -2, OWN_EVENT);
  lua_rawsetp(L, -2, added);
  added->serial = ++clw_scheduler_of(command)->serial;
  clw_list_append(&command->callbacks, &added->link);
  if (command->phase == CLW_DONE || command->counted.revoked) clw_make_callbacks_due(command);
  clw_follow_if_outside(command);
  clw_watch(command);
  clw_pollfd_watch(command, CLW_ANY_END);
  lua_settop(L, 1);
  return 1;
}

static uint64_t serial_of(clw_link *link) { return CLW_ITEM(link, callback, link)->serial; }

// False if its context has been released.
static bool run(lua_State *L, clw_scheduler *scheduler, int table, callback *due) {
  clw_list_remove(&due->link);
  clw_pollfd_update(scheduler);
  lua_settop(L, table);
  lua_rawgetp(L, table, due);
  lua_pushnil(L);
  lua_rawsetp(L, table, due);
  lua_getiuservalue(L, table + 1, OWN_EVENT);
  if (!clw_is_live(lua_touserdata(L, -1))) return false;
  lua_getiuservalue(L, table + 1, FUNCTION);
  lua_getiuservalue(L, table + 1, EVENT);
  scheduler->callback_depth++;
  int status = lua_pcall(L, 1, 0, 0);
  scheduler->callback_depth--;
  if (status != LUA_OK) lua_error(L);
  return true;
}

size_t clw_run_callbacks(lua_State *L, bool stuck) {
  clw_scheduler *scheduler = clw_state_of(L)->scheduler;
  clw_link *due = &scheduler->due_callbacks;
  if (clw_list_empty(due) || scheduler->callback_depth >= (stuck ? DEEPEST_NESTING : 1)) return 0;
  clw_need_stack(L, LUA_MINSTACK);
  clw_push_registry_table(L, &callbacks_key, NULL);
  int table = lua_gettop(L);
  if (!scheduler->due_are_sorted) clw_list_sort(due, serial_of);
  scheduler->due_are_sorted = true;
  size_t count = 0;
  // One that a callback adds waits for the next call, or a callback that adds itself would never let this return.
  for (uint64_t newest = scheduler->serial; !clw_list_empty(due) && serial_of(due->next) <= newest;)
    count += run(L, scheduler, table, CLW_ITEM(due->next, callback, link));
  lua_settop(L, table - 1);
  return count;
}
