// What the pointers stored in memory lead to.
//
// Memory that can hold pointers or be pointed to has an anchor: a Lua table that its views and pointers share. It
// holds the memory's own object, and the anchor of the target of each stored pointer. These are Lua references and not
// C counts, so a cycle that nothing else reaches is collected.
//
// Offsets passed here are bytes in the block of the memory named, and stack indices are absolute.
#ifndef CLW_LINKS_H
#define CLW_LINKS_H

#include "memory/copy.h"
#include "memory/view.h"

// Gives the new memory object on top of the stack its anchor.
void clw_add_anchor(lua_State *L);

// Pushes the memory object of an anchor. It may be released.
clw_view *clw_push_anchored(lua_State *L, int anchor);

// The address that the anchored memory has, or had before its release.
uintptr_t clw_anchor_address(lua_State *L, int anchor);

// Pushes the anchor of the SVM that holds `address`, or nil. The link at `slot` of `anchor` (0 for none) is asked
// first, because it still knows a released target whose address has been given out again.
void clw_push_target(lua_State *L, uintptr_t address, int anchor, size_t slot);

// Pushes a table for a clw_encoding's links and returns its index, or returns 0 if the type has no pointers.
int clw_push_new_links(lua_State *L, const clw_dtype *dtype);

// Notes that `count` encoded values were stored at `offset`. If `repeated`, `links` describes one, which they all are.
void clw_store_links(lua_State *L, int memory, size_t offset, const clw_dtype *dtype, size_t count, int links,
                     bool repeated);

void clw_copy_links(lua_State *L, int to, int from, const clw_copy_plan *plan);

// A kernel can move pointers about. If one may have, this reads the memory and finds its links again.
void clw_refresh_links(lua_State *L, int memory);

void clw_drop_links(lua_State *L, int memory);

// Pushes a table whose keys are the anchors that the anchor's pointers lead to, or nil.
void clw_push_targets(lua_State *L, int anchor);

// While an anchor's links are stale, its suspects are a list of all else that its pointers may lead to by now. Several
// anchors may share one list. The first pushes it, or nil; the second pops it.
void clw_push_suspects(lua_State *L, int anchor);
void clw_set_suspects(lua_State *L, int anchor);

#endif
