// Invariants. When the walk ends, the list holds every anchor that the kernel could arrive at, once each. It may hold
// more, because stale links are followed by their suspects where that spares a wait, but never fewer, and nothing that
// is released. After the launch that same list is the suspects of all the memory in it that the kernel could write. So
// a loop of launches over one structure neither waits nor makes the list grow.
#include "svm/reach.h"

#include <string.h>

#include "base/args.h"
#include "base/table.h"
#include "svm/links.h"
#include "svm/svm.h"

// The table at `reached` lists the anchors, and maps each to whether a stored pointer leads to it.
static void add_anchor(lua_State *L, int reached, bool pointed_to) {
  lua_pushvalue(L, -1);
  bool known = lua_rawget(L, reached) != LUA_TNIL;
  lua_pop(L, 1);
  if (!known) {
    lua_pushvalue(L, -1);
    clw_append(L, reached);
  }
  if (known && !pointed_to) {
    lua_pop(L, 1);
    return;
  }
  lua_pushboolean(L, pointed_to);
  lua_rawset(L, reached);
}

void clw_reach_from(lua_State *L, int reached, bool is_links) {
  clw_need_stack(L, LUA_MINSTACK);
  if (lua_isnil(L, reached)) {
    lua_newtable(L);
    lua_replace(L, reached);
  }
  if (!is_links) {
    add_anchor(L, reached, false);
    return;
  }
  for (lua_pushnil(L); lua_next(L, -2);) add_anchor(L, reached, true);
  lua_pop(L, 1);
}

static bool is_released(lua_State *L, int anchor) {
  bool released = !clw_is_live(&clw_push_anchored(L, anchor)->object);
  lua_pop(L, 1);
  return released;
}

static bool has_released_target(lua_State *L, int anchor) {
  int top = lua_gettop(L);
  bool found = false;
  clw_push_targets(L, anchor);
  for (lua_pushnil(L); !found && lua_istable(L, top + 1) && lua_next(L, top + 1); lua_pop(L, 1))
    found = is_released(L, top + 2);
  lua_settop(L, top);
  return found;
}

// The places on the stack, and the number of anchors that came from the arguments.
typedef struct walk {
  const char *kernel;
  int reached, verdicts;
  lua_Integer roots;
} walk;

// Following suspects spares a wait. It is given up when one is released, and when the launch brings new memory, since
// the list would then grow with every launch.
static bool can_follow(lua_State *L, const walk *at, int suspects) {
  int top = lua_gettop(L);
  bool fine = true;
  for (lua_Integer i = 1; fine && lua_rawgeti(L, suspects, i) != LUA_TNIL; i++, lua_pop(L, 1))
    fine = !is_released(L, -1);
  for (lua_Integer i = 1; fine && i <= at->roots; i++, lua_pop(L, 1)) {
    lua_rawgeti(L, at->reached, i);
    fine = lua_rawget(L, suspects) != LUA_TNIL;
  }
  lua_settop(L, top);
  return fine;
}

static void add_all(lua_State *L, const walk *at, int suspects) {
  for (lua_Integer i = 1; lua_rawgeti(L, suspects, i) != LUA_TNIL; i++) {
    // A buffer can be among them, as one of a launch's arguments, but nothing points to it.
    bool is_target = !is_released(L, -1) && clw_anchor_address(L, -1) != 0;
    if (!is_target) {
      lua_pop(L, 1);
    } else {
      add_anchor(L, at->reached, true);
    }
  }
}

// The memory's object is just above its anchor. A list that many share is judged, and followed, only once.
static void add_suspects(lua_State *L, const walk *at, int anchor) {
  int suspects = anchor + 2;
  clw_push_suspects(L, anchor);
  if (lua_isnil(L, suspects)) return;
  lua_pushvalue(L, suspects);
  if (lua_rawget(L, at->verdicts) != LUA_TNIL && lua_toboolean(L, -1)) return;
  bool follow = lua_isnil(L, -1) && can_follow(L, at, suspects);
  if (!follow) {
    clw_refresh_links(L, anchor + 1);
    follow = clw_to_view(L, anchor + 1)->block->links_stale;
  }
  lua_pushvalue(L, suspects);
  lua_pushboolean(L, follow);
  lua_rawset(L, at->verdicts);
  if (follow) add_all(L, at, suspects);
}

static _Noreturn void raise_released_target(lua_State *L, const char *kernel) {
  clw_fail(L, CLW_RELEASED,
           "store clw.null or another pointer in its place, or release the memory after the last launch",
           "kernel '%s': a stored pointer leads to memory that was released", kernel);
}

static void add_targets(lua_State *L, const walk *at, int anchor) {
  if (!clw_is_live(&clw_push_anchored(L, anchor)->object)) raise_released_target(L, at->kernel);
  // An earlier kernel may have unlinked the released one.
  if (has_released_target(L, anchor)) clw_refresh_links(L, anchor + 1);
  add_suspects(L, at, anchor);
  lua_settop(L, anchor + 1);
  clw_push_targets(L, anchor);
  for (lua_pushnil(L); lua_istable(L, anchor + 2) && lua_next(L, anchor + 2);) {
    lua_copy(L, -2, -1);
    add_anchor(L, at->reached, true);
  }
}

static bool has_pointer_to(const clw_dtype *holder, const clw_dtype *target) {
  if (holder->scalar == CLW_POINTER)
    return strcmp(holder->target, "void") == 0 || strcmp(holder->target, target->name) == 0;
  for (size_t i = 0; holder->has_pointers && i < holder->member_count; i++) {
    if (has_pointer_to(holder->members[i].type, target)) return true;
  }
  return false;
}

// The kernel may store a pointer to an argument that holds none itself.
static void add_possible_targets(lua_State *L, const clw_reach *reach) {
  int top = lua_gettop(L), reached = reach->reached;
  for (size_t i = 0; i < reach->access_count; i++, lua_settop(L, top)) {
    const clw_block *block = (clw_block *)reach->accesses[i].resource;
    if (!clw_is_svm(block) || block->holds_pointers) continue;
    clw_push_target(L, (uintptr_t)block->host, 0, 0);
    const clw_dtype *type = lua_istable(L, -1) ? clw_push_anchored(L, -1)->dtype : NULL;
    bool possible = false;
    for (lua_Integer j = 1; type && !possible && lua_rawgeti(L, reached, j) != LUA_TNIL; j++, lua_pop(L, 2)) {
      possible = has_pointer_to(clw_push_anchored(L, -1)->dtype, type);
    }
    lua_settop(L, top + 1);
    if (possible) add_anchor(L, reached, false);
  }
}

void clw_note_moved_pointers(lua_State *L, const clw_reach *reach) {
  int top = lua_gettop(L), reached = reach->reached;
  for (size_t i = 0; i < reach->access_count; i++) {
    clw_block *block = (clw_block *)reach->accesses[i].resource;
    if (reach->accesses[i].mode & CLW_WRITES) block->links_stale = block->holds_pointers;
  }
  for (lua_Integer i = 1; lua_rawlen(L, reached) > 1 && lua_rawgeti(L, reached, i) != LUA_TNIL;
       i++, lua_settop(L, top)) {
    const clw_view *memory = clw_push_anchored(L, top + 1);
    if (!clw_is_live(&memory->object) || !memory->block->links_stale) continue;
    lua_pushvalue(L, reached);
    clw_set_suspects(L, top + 1);
  }
  lua_settop(L, top);
}

clw_block **clw_follow_pointers(lua_State *L, const clw_reach *reach, size_t *count) {
  int reached = reach->reached;
  add_possible_targets(L, reach);
  lua_newtable(L);
  int top = lua_gettop(L);
  walk at = {reach->kernel, reached, top, (lua_Integer)lua_rawlen(L, reached)};
  for (lua_Integer i = 1; lua_rawgeti(L, reached, i) != LUA_TNIL; i++, lua_settop(L, top)) add_targets(L, &at, top + 1);
  lua_settop(L, top);

  clw_block **blocks = clw_scratch(L, lua_rawlen(L, reached), sizeof(clw_block *));
  *count = 0;
  for (lua_Integer i = 1; lua_rawgeti(L, reached, i) != LUA_TNIL; i++, lua_settop(L, top)) {
    clw_push_anchored(L, top + 1);
    clw_block *block = clw_check_view(L, top + 2, NULL)->block;
    lua_pushvalue(L, top + 1);
    lua_rawget(L, reached);
    if (!lua_toboolean(L, -1) || !clw_is_svm(block)) continue;
    clw_check_same_context(L, reach->context, block->context, "memory that a stored pointer leads to");
    blocks[(*count)++] = block;
  }
  lua_settop(L, top);
  return blocks;
}
