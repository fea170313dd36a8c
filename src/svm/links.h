// What the pointers stored in memory lead to.
//
// Memory that can hold pointers or be pointed to has an anchor: a Lua table that its views and pointers share. It
// holds the memory's own object, and the anchor of the target of each stored pointer. These are Lua references and not
// C counts, so a cycle that nothing else reaches is collected.
#ifndef CLW_LINKS_H
#define CLW_LINKS_H

#include "memory/links.h"

// Pushes the memory object of an anchor. It may be released.
clw_view *clw_push_anchored(lua_State *L, int anchor);

// The address that the anchored memory has, or had before its release.
uintptr_t clw_anchor_address(lua_State *L, int anchor);

// Pushes the anchor of the SVM that holds `address`, or nil. The link at `slot` of `anchor` (0 for none) is asked
// first, because it still knows a released target whose address has been given out again.
void clw_push_target(lua_State *L, uintptr_t address, int anchor, size_t slot);

// A kernel can move pointers about. If one may have, this reads the memory and finds its links again.
void clw_refresh_links(lua_State *L, int memory);

// Pushes a table whose keys are the anchors that the anchor's pointers lead to, or nil.
void clw_push_targets(lua_State *L, int anchor);

// While an anchor's links are stale, its suspects are a list of all else that its pointers may lead to by now. Several
// anchors may share one list. The first pushes it, or nil; the second pops it.
void clw_push_suspects(lua_State *L, int anchor);
void clw_set_suspects(lua_State *L, int anchor);

#endif
