#include "runtime/callbacks.h"

#include "base/args.h"
#include "base/table.h"
#include "runtime/event.h"
#include "runtime/wait.h"

// Two lists in the registry hold the entries: those that wait, and those that are due, last first.
static const char waiting_key = 0, due_key = 0;

// Callbacks that each wait would overflow the C stack if every wait ran the next one.
enum { DEEPEST_NESTING = 8 };

// An entry has an event object of its own, because the script may release the one that it has.
enum { ENTRY_FUNCTION = 1, ENTRY_EVENT, ENTRY_OWN_EVENT };

int clw_add_callback(lua_State *L) {
  clw_command *command = clw_check(L, 1, &clw_event_class, NULL);
  if (!lua_isfunction(L, 2)) clw_raise_expected(L, 2, "the callback", "a function");
  lua_settop(L, 2);
  lua_createtable(L, ENTRY_OWN_EVENT, 0);
  lua_pushvalue(L, 2);
  lua_rawseti(L, -2, ENTRY_FUNCTION);
  lua_pushvalue(L, 1);
  lua_rawseti(L, -2, ENTRY_EVENT);
  clw_push_event(L, command);
  lua_rawseti(L, -2, ENTRY_OWN_EVENT);
  clw_push_registry_table(L, &waiting_key, NULL);
  lua_insert(L, 3);
  clw_append(L, 3);
  command->counted.state->scheduler->callback_count++;
  lua_settop(L, 1);
  return 1;
}

// NULL if the event's context has been released.
static clw_command *command_of(lua_State *L, int entry) {
  lua_rawgeti(L, entry, ENTRY_OWN_EVENT);
  const clw_object *event = clw_to_object(L, -1, &clw_event_class);
  lua_pop(L, 1);
  return clw_is_live(event) ? (clw_command *)event->claim->target : NULL;
}

static bool is_due(lua_State *L, int entry) {
  clw_command *command = command_of(L, entry);
  if (!command) return true;
  clw_command_refresh(command);
  clw_watch(command);
  return command->phase == CLW_DONE;
}

// Both lists are made anew and put in place last, so running out of memory loses no entry.
static void sort_out(lua_State *L) {
  lua_newtable(L);
  lua_newtable(L);
  // Only now, because making a table can run a finalizer that comes back here.
  clw_push_registry_table(L, &waiting_key, NULL);
  lua_insert(L, -3);
  int due = lua_gettop(L), still = due - 1, waiting = due - 2;
  for (lua_Integer i = 1; lua_rawgeti(L, waiting, i) != LUA_TNIL; i++) clw_append(L, is_due(L, -1) ? due : still);
  lua_pop(L, 1);
  for (lua_Integer i = 1, j = (lua_Integer)lua_rawlen(L, due); i < j; i++, j--) {
    lua_rawgeti(L, due, i);
    lua_rawgeti(L, due, j);
    lua_rawseti(L, due, i);
    lua_rawseti(L, due, j);
  }
  lua_rawsetp(L, LUA_REGISTRYINDEX, &due_key);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &waiting_key);
  lua_pop(L, 1);
}

// Pushes the next due entry and takes it off its list, or pushes nothing.
static bool take_due(lua_State *L) {
  clw_push_registry_table(L, &due_key, NULL);
  lua_Integer last = (lua_Integer)lua_rawlen(L, -1);
  if (last > 0) {
    lua_rawgeti(L, -1, last);
    lua_pushnil(L);
    lua_rawseti(L, -3, last);
    lua_insert(L, -2);
  }
  lua_pop(L, 1);
  return last > 0;
}

static size_t run_due(lua_State *L, clw_scheduler *scheduler) {
  size_t count = 0;
  for (; take_due(L); lua_pop(L, 1)) {
    scheduler->callback_count--;
    if (!command_of(L, -1)) continue;
    lua_rawgeti(L, -1, ENTRY_FUNCTION);
    lua_rawgeti(L, -2, ENTRY_EVENT);
    scheduler->callback_depth++;
    int status = lua_pcall(L, 1, 0, 0);
    scheduler->callback_depth--;
    if (status != LUA_OK) lua_error(L);
    count++;
  }
  return count;
}

size_t clw_run_callbacks(lua_State *L, bool stuck) {
  clw_scheduler *scheduler = clw_state_of(L)->scheduler;
  if (scheduler->callback_count == 0 || scheduler->callback_depth >= (stuck ? DEEPEST_NESTING : 1)) return 0;
  clw_need_stack(L, LUA_MINSTACK);
  size_t count = run_due(L, scheduler);
  sort_out(L);
  return count + run_due(L, scheduler);
}
