// The SVM that a kernel can reach through stored pointers. It is kept alive, ordered, and declared to the driver.
#include <string.h>

#include "base/args.h"
#include "base/table.h"
#include "compute/binding.h"
#include "memory/links.h"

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

void clw_reach_from(lua_State *L, clw_arguments *arguments, bool is_links) {
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  if (lua_isnil(L, arguments->reached)) {
    lua_newtable(L);
    lua_replace(L, arguments->reached);
  }
  if (!is_links) {
    add_anchor(L, arguments->reached, false);
    return;
  }
  for (lua_pushnil(L); lua_next(L, -2);) add_anchor(L, arguments->reached, true);
  lua_pop(L, 1);
}

static bool all_targets_live(lua_State *L, int anchor) {
  int top = lua_gettop(L);
  bool live = true;
  clw_push_targets(L, anchor);
  for (lua_pushnil(L); live && lua_istable(L, top + 1) && lua_next(L, top + 1); lua_settop(L, top + 2)) {
    live = clw_is_live(&clw_push_anchored(L, top + 2)->object);
  }
  lua_settop(L, top);
  return live;
}

static _Noreturn void raise_released_target(lua_State *L, const clw_kernel *kernel) {
  clw_fail(L, CLW_RELEASED,
           "store clw.null or another pointer in its place, or release the memory after the last launch",
           "kernel '%s': a stored pointer leads to memory that was released", kernel->name);
}

static void add_targets(lua_State *L, const clw_arguments *arguments, int anchor) {
  if (!clw_is_live(&clw_push_anchored(L, anchor)->object)) raise_released_target(L, arguments->kernel);
  // An earlier kernel may have unlinked the released one.
  if (!all_targets_live(L, anchor)) clw_refresh_links(L, anchor + 1);
  clw_push_targets(L, anchor);
  for (lua_pushnil(L); lua_istable(L, anchor + 2) && lua_next(L, anchor + 2);) {
    lua_copy(L, -2, -1);
    add_anchor(L, arguments->reached, true);
  }
}

void clw_follow_pointers(lua_State *L, clw_arguments *arguments) {
  int reached = arguments->reached, top = lua_gettop(L);
  arguments->declared_from = arguments->access_count;
  if (lua_isnil(L, reached)) return;
  for (lua_Integer i = 1; lua_rawgeti(L, reached, i) != LUA_TNIL; i++, lua_settop(L, top))
    add_targets(L, arguments, top + 1);
  lua_settop(L, top);

  size_t count = arguments->access_count, room = count + lua_rawlen(L, reached);
  arguments->accesses =
      memcpy(clw_scratch(L, room, sizeof(clw_access)), arguments->accesses, count * sizeof(clw_access));
  arguments->accessors = memcpy(clw_scratch(L, room, sizeof(void *)), arguments->accessors, count * sizeof(void *));
  for (lua_Integer i = 1; lua_rawgeti(L, reached, i) != LUA_TNIL; i++, lua_settop(L, top)) {
    clw_push_anchored(L, top + 1);
    clw_block *block = clw_check_view(L, top + 2, NULL)->block;
    lua_pushvalue(L, top + 1);
    lua_rawget(L, reached);
    if (!lua_toboolean(L, -1)) continue;
    clw_check_same_context(L, arguments->kernel->context, block->context, "memory that a stored pointer leads to");
    // Nothing says whether a kernel writes through a pointer that it finds.
    clw_add_access(arguments, NULL, clw_block_access(block, 0, block->size, CLW_READS | CLW_WRITES));
  }
  lua_settop(L, top);
}
