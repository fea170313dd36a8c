// What clw keeps for one Lua state, and the frame that every call from Lua runs in.
#ifndef CLW_STATE_H
#define CLW_STATE_H

#include <lauxlib.h>
#include <lua.h>
#include <stdint.h>

#include "base/list.h"
#include "base/sizes.h"

// A growing array of pointers.
typedef struct clw_stack {
  void **items;
  size_t count, capacity;
} clw_stack;

typedef struct clw_state {
  lua_State *main_thread;
  lua_Alloc allocator;
  void *allocator_data;
  bool closed;
  const char *call;       // The function that the script is in, for messages.
  char library_root[512]; // Lua sources under this prefix are clw's own, and never a script's position.

  clw_stack borrowed;    // What the calls in progress hold; see counted.h.
  clw_link roots;        // Counted things without an owner.
  clw_link spent_claims; // Claims that were revoked while their handles live on.

  size_t weight;           // Bytes outside the Lua heap that counted things stand for.
  size_t unclaimed_weight; // The part of it that no handle refers to any more.
  size_t collect_at;       // The weight at which the next collection is due.
  size_t live_weight;      // When that was planned.
  size_t collections;
  size_t unasked_room, least_untouched, known_stacks; // device/host_memory.h
  bool has_kernel_library;                            // program/compiler_room.h

  struct clw_scheduler *scheduler;       // runtime/command.h
  struct clw_copy_threads *copy_threads; // base/copy_threads.h
  clw_stack svm_blocks;                  // By address; svm/svm.h
  clw_stack mapped_files;                // By identity; memory/mapped_file.c
} clw_state;

// Makes the state of `L`. `close` is its finalizer, which runs after that of every clw object.
clw_state *clw_state_open(lua_State *L, lua_CFunction close);

// NULL before clw_state_open.
clw_state *clw_state_of(lua_State *L);

// Bookkeeping memory comes from Lua's allocator, but never runs the collector. It is not zeroed.
void *clw_try_alloc(clw_state *state, size_t size);
void *clw_alloc(lua_State *L, size_t size);
void clw_free(clw_state *state, void *memory, size_t size);
char *clw_copy_string(lua_State *L, const char *text); // NULL stays NULL.
void clw_free_string(clw_state *state, char *text);

// Unlike luaL_checkstack, it raises Lua's own memory error, which a protected call turns into clw's.
static inline void clw_need_stack(lua_State *L, int slots) {
  if (lua_checkstack(L, slots)) return;
  lua_settop(L, 0);
  lua_pushliteral(L, "not enough memory");
  lua_error(L);
}

// Makes room for one more item.
bool clw_stack_reserve(clw_state *state, clw_stack *stack);
void clw_stack_free(clw_state *state, clw_stack *stack);

// Calls `function` with the whole stack as its arguments, and drops what it borrowed however it ends.
int clw_protected_call(lua_State *L, clw_state *state, lua_CFunction function, const char *name);

// Sets protected `functions` as fields of the table on top of the stack.
void clw_set_functions(lua_State *L, const luaL_Reg *functions);

// Pushes the registry's table for `key`, made on first use with the weak `mode` (or NULL).
void clw_push_registry_table(lua_State *L, const void *key, const char *mode);

#endif
