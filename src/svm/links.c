// Invariants. SLOTS has an entry for every stored pointer whose target is known, and TARGETS counts those entries by
// target. While a block's links are not stale, they are exact. While they are stale, because a kernel or a held write
// may have changed the pointers, every target is in TARGETS or among the SUSPECTS. So no update may drop a target that
// the memory could still point to: one that stops halfway leaves too many, never too few.
#include "svm/links.h"

#include <string.h>

#include "base/table.h"
#include "svm/svm.h"

// SLOTS maps the offset of each pointer to its target's anchor; TARGETS maps each such anchor to its number of slots.
enum { MEMORY = 1, ADDRESS, SIZE, SLOTS, TARGETS, SUSPECTS };

static const char anchors_key = 0;

static void add_anchor(lua_State *L) {
  const clw_view *view = lua_touserdata(L, -1);
  clw_need_stack(L, LUA_MINSTACK);
  lua_createtable(L, SUSPECTS, 0);
  lua_pushvalue(L, -2);
  lua_rawseti(L, -2, MEMORY);
  lua_pushinteger(L, (lua_Integer)(uintptr_t)view->block->host);
  lua_rawseti(L, -2, ADDRESS);
  lua_pushinteger(L, (lua_Integer)view->block->size);
  lua_rawseti(L, -2, SIZE);
  for (int part = SLOTS; view->dtype->has_pointers && part <= TARGETS; part++) {
    lua_newtable(L);
    lua_rawseti(L, -2, part);
  }
  if (clw_is_svm(view->block)) {
    clw_push_registry_table(L, &anchors_key, "v");
    lua_pushvalue(L, -2);
    lua_rawseti(L, -2, (lua_Integer)view->block->serial);
    lua_pop(L, 1);
  }
  lua_setiuservalue(L, -2, CLW_ANCHOR);
}

clw_view *clw_push_anchored(lua_State *L, int anchor) {
  lua_rawgeti(L, anchor, MEMORY);
  return lua_touserdata(L, -1);
}

static size_t get_number(lua_State *L, int anchor, int part) {
  lua_rawgeti(L, anchor, part);
  size_t number = (size_t)lua_tointeger(L, -1);
  lua_pop(L, 1);
  return number;
}

uintptr_t clw_anchor_address(lua_State *L, int anchor) { return get_number(L, anchor, ADDRESS); }

void clw_push_targets(lua_State *L, int anchor) { lua_rawgeti(L, anchor, TARGETS); }

void clw_push_suspects(lua_State *L, int anchor) { lua_rawgeti(L, anchor, SUSPECTS); }

void clw_set_suspects(lua_State *L, int anchor) { lua_rawseti(L, anchor, SUSPECTS); }

void clw_push_target(lua_State *L, uintptr_t address, int anchor, size_t slot) {
  int result = lua_gettop(L) + 1;
  bool linked = anchor && lua_istable(L, anchor) && lua_rawgeti(L, anchor, SLOTS) == LUA_TTABLE &&
                lua_rawgeti(L, -1, (lua_Integer)slot) == LUA_TTABLE &&
                address - get_number(L, -1, ADDRESS) <= get_number(L, -1, SIZE);
  if (!linked) {
    const clw_block *block = clw_find_svm(clw_state_of(L), address);
    clw_push_registry_table(L, &anchors_key, "v");
    lua_rawgeti(L, -1, block ? (lua_Integer)block->serial : 0);
  }
  lua_copy(L, -1, result);
  lua_settop(L, result);
}

// The offsets of the pointers in one element.
typedef struct layout {
  size_t *offsets, count;
} layout;

static void add_pointers(layout *found, const clw_dtype *dtype, size_t at) {
  if (dtype->scalar == CLW_POINTER) {
    if (found->offsets) found->offsets[found->count] = at;
    found->count++;
  }
  for (const clw_member *member = dtype->members; member < dtype->members + dtype->member_count; member++) {
    for (size_t i = 0; member->type->has_pointers && i < clw_max(member->length, 1); i++) {
      add_pointers(found, member->type, at + member->offset + i * member->type->size);
    }
  }
}

static layout layout_of(lua_State *L, const clw_dtype *dtype) {
  layout counted = {0};
  add_pointers(&counted, dtype, 0);
  layout found = {clw_scratch(L, counted.count, sizeof(size_t)), 0};
  add_pointers(&found, dtype, 0);
  return found;
}

// The tables of one anchor, on the stack.
typedef struct holder {
  int anchor, slots, targets;
  size_t shift; // From offsets in the view's block to those in the anchored one.
} holder;

static holder push_holder(lua_State *L, int memory) {
  clw_need_stack(L, LUA_MINSTACK);
  lua_getiuservalue(L, memory, CLW_ANCHOR);
  int anchor = lua_gettop(L);
  lua_rawgeti(L, anchor, SLOTS);
  lua_rawgeti(L, anchor, TARGETS);
  return (holder){anchor, anchor + 1, anchor + 2, clw_to_view(L, memory)->block->resource.root_offset};
}

static void add_to_count(lua_State *L, const holder *self, int target, lua_Integer change) {
  if (lua_isnil(L, target)) return;
  lua_pushvalue(L, target);
  lua_pushvalue(L, target);
  lua_rawget(L, self->targets);
  lua_Integer count = lua_tointeger(L, -1) + change;
  lua_pop(L, 1);
  if (count > 0) {
    lua_pushinteger(L, count);
  } else {
    lua_pushnil(L);
  }
  lua_rawset(L, self->targets);
}

// Pops an anchor, or nil, into a slot. The order errs on the side of keeping a target if memory runs out.
static void set_slot(lua_State *L, const holder *self, size_t offset) {
  int target = lua_gettop(L);
  lua_Integer slot = (lua_Integer)self->shift + (lua_Integer)offset;
  lua_rawgeti(L, self->slots, slot);
  if (!lua_rawequal(L, target, target + 1)) {
    add_to_count(L, self, target, 1);
    lua_pushvalue(L, target);
    lua_rawseti(L, self->slots, slot);
    add_to_count(L, self, target + 1, -1);
  }
  lua_pop(L, 2);
}

static bool is_empty(lua_State *L, int table) {
  lua_pushnil(L);
  if (!lua_next(L, table)) return true;
  lua_pop(L, 2);
  return false;
}

// Pushes a list of the holder's targets and suspects.
static int push_known(lua_State *L, const holder *self) {
  lua_newtable(L);
  int known = lua_gettop(L);
  for (lua_pushnil(L); lua_next(L, self->targets);) {
    lua_copy(L, -2, -1);
    clw_append(L, known);
  }
  clw_push_suspects(L, self->anchor);
  for (lua_Integer i = 1; lua_istable(L, known + 1) && lua_rawgeti(L, known + 1, i) != LUA_TNIL; i++) {
    lua_pushvalue(L, -1);
    bool listed = lua_rawget(L, self->targets) != LUA_TNIL;
    lua_pop(L, listed ? 2 : 1);
    if (!listed) clw_append(L, known);
  }
  lua_settop(L, known);
  return known;
}

// A write that waits behind a user event may yet fail, and leave the old pointers where they are.
static void doubt_held_write(lua_State *L, const holder *self, clw_block *block) {
  clw_access all = clw_block_access(block, 0, block->size, CLW_READS);
  if (!clw_is_in_use(&all, true)) return;
  push_known(L, self);
  clw_set_suspects(L, self->anchor);
  block->links_stale = true;
}

static void store_links(lua_State *L, int memory, size_t offset, const clw_dtype *dtype, size_t count, int links,
                        bool repeated) {
  holder self = push_holder(L, memory);
  layout pointers = layout_of(L, dtype);
  doubt_held_write(L, &self, clw_to_view(L, memory)->block);
  if (is_empty(L, links) && is_empty(L, self.targets)) count = 0;
  for (size_t at = 0; at < count * dtype->size; at += dtype->size) {
    for (size_t i = 0; i < pointers.count; i++) {
      lua_rawgeti(L, links, (lua_Integer)(repeated ? 0 : at) + (lua_Integer)pointers.offsets[i]);
      set_slot(L, &self, offset + at + pointers.offsets[i]);
    }
  }
  lua_settop(L, self.anchor - 1);
}

// The offset in its block of a byte of the copy, counted as if the copy were linear.
static size_t place_of(const clw_copy_plan *plan, const clw_place *place, size_t byte) {
  size_t row = byte / plan->extent[0];
  return place->offset + row / plan->extent[1] * place->slice_pitch + row % plan->extent[1] * place->row_pitch +
         byte % plan->extent[0];
}

// The source could not be read yet, so its links may not be what arrives.
static void inherit_suspects(lua_State *L, const holder *self, const holder *source, clw_block *block) {
  int own = push_known(L, self), other = push_known(L, source);
  for (lua_Integer i = 1; lua_rawgeti(L, other, i) != LUA_TNIL; i++) clw_append(L, own);
  lua_settop(L, own);
  clw_set_suspects(L, self->anchor);
  block->links_stale = true;
}

static void copy_links(lua_State *L, int to, int from, const clw_copy_plan *plan) {
  const clw_dtype *dtype = clw_to_view(L, to)->dtype;
  lua_newtable(L); // All are read before any is written, since the two sides may overlap.
  int carried = lua_gettop(L);
  holder source = push_holder(L, from), target = push_holder(L, to);
  layout pointers = layout_of(L, dtype);
  size_t size = plan->extent[0] * plan->extent[1] * plan->extent[2];
  doubt_held_write(L, &target, plan->to.block);
  if (plan->from.block->links_stale) inherit_suspects(L, &target, &source, plan->to.block);
  if (is_empty(L, source.targets) && is_empty(L, target.targets)) size = 0;
  for (int writing = 0; writing <= 1; writing++) {
    for (size_t at = 0; at < size; at += dtype->size) {
      for (size_t i = 0; i < pointers.count; i++) {
        size_t byte = at + pointers.offsets[i];
        if (writing) {
          lua_rawgeti(L, carried, (lua_Integer)byte);
          set_slot(L, &target, place_of(plan, &plan->to, byte));
        } else {
          lua_rawgeti(L, source.slots, (lua_Integer)source.shift + (lua_Integer)place_of(plan, &plan->from, byte));
          lua_rawseti(L, carried, (lua_Integer)byte);
        }
      }
    }
  }
  lua_settop(L, carried - 1);
}

// Replaces the nil on top of the stack by the anchor in the list, released or not, whose memory had this address.
static void find_former_target(lua_State *L, int list, uintptr_t address) {
  for (lua_Integer i = 1; lua_pop(L, 1), lua_rawgeti(L, list, i) != LUA_TNIL; i++) {
    if (address - get_number(L, -1, ADDRESS) <= get_number(L, -1, SIZE)) return;
  }
}

static void find_links(lua_State *L, const holder *self, const clw_view *whole) {
  int former = push_known(L, self); // Also keeps the old targets alive while their slots change.
  layout pointers = layout_of(L, whole->dtype);
  const unsigned char *bytes = clw_read_bytes(L, whole->block, 0, whole->block->size);
  for (size_t at = 0; at < whole->block->size; at += whole->dtype->size) {
    for (size_t i = 0; i < pointers.count; i++) {
      size_t slot = at + pointers.offsets[i];
      uintptr_t address = 0;
      memcpy(&address, bytes + slot, sizeof address);
      clw_push_target(L, address, self->anchor, slot);
      if (address && lua_isnil(L, -1)) find_former_target(L, former, address);
      set_slot(L, self, slot);
    }
  }
}

void clw_refresh_links(lua_State *L, int memory) {
  const clw_view *view = clw_check_view(L, memory, NULL);
  if (!view->block->links_stale) return;
  holder self = push_holder(L, memory);
  clw_access all = clw_block_access(view->block, 0, view->block->size, CLW_WRITES | CLW_STRICT);
  // Behind a user event it could not be read yet, and the kernel has not moved anything.
  if (!clw_is_in_use(&all, true)) {
    find_links(L, &self, clw_push_anchored(L, self.anchor));
    view->block->links_stale = false;
    lua_pushnil(L);
    clw_set_suspects(L, self.anchor);
  }
  lua_settop(L, self.anchor - 1);
}

static void drop_links(lua_State *L, int memory) {
  if (lua_getiuservalue(L, memory, CLW_ANCHOR) == LUA_TTABLE) {
    for (int part = SLOTS; part <= SUSPECTS; part++) {
      if (lua_rawgeti(L, -1, part) == LUA_TTABLE) {
        lua_newtable(L);
        lua_rawseti(L, -3, part);
      }
      lua_pop(L, 1);
    }
  }
  lua_pop(L, 1);
}

void clw_open_links(lua_State *L) {
  static const clw_link_operations operations = {add_anchor, store_links, copy_links, clw_refresh_links, drop_links};
  clw_supply_operations(L, &clw_link_operations_key, &operations);
}
