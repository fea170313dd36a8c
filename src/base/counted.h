// Lifetimes, counted in C because Lua finalizes in no useful order.
//
// Three things hold a counted thing: other counted things, the claims of Lua handles, and the calls that have borrowed
// it. A borrow lasts until the call from Lua ends, by return or by error. Whatever a call makes or takes from a handle
// is borrowed, so a raise leaks nothing, and no finalizer or metamethod that runs in the middle of a call can free what
// the call is using.
#ifndef CLW_COUNTED_H
#define CLW_COUNTED_H

#include "base/state.h"

typedef struct clw_counted clw_counted;

// Each is optional. None may wait for a script's work, raise or call Lua.
typedef struct clw_lifetime {
  void (*destroy)(clw_counted *self);   // Must cope with a thing that was only half made.
  void (*unclaimed)(clw_counted *self); // The last handle has gone.
  void (*revoked)(clw_counted *self);
} clw_lifetime;

struct clw_counted {
  const clw_lifetime *lifetime;
  clw_state *state;
  clw_counted *owner; // Held; revoking it revokes this too.
  clw_link sibling, children, claims;
  size_t references, size, weight;
  uint64_t batch; // The last batch of launches that kept it; see runtime/batch.h.
  bool revoked;
  bool abandoned; // Neither it nor anything that it owns is destroyed, because the driver would hang.
};

// A handle's hold on its target. It is not part of the userdata, which Lua frees even if its finalizer could not run.
typedef struct clw_claim {
  clw_link link;
  clw_counted *target; // NULL once revoked.
} clw_claim;

// A zeroed struct of `size` bytes that starts with a clw_counted. Its only reference is a borrow.
void *clw_new(lua_State *L, const clw_lifetime *lifetime, size_t size, void *owner);

// Zeroed memory that lasts until the call ends, and is no garbage for Lua.
void *clw_scratch(lua_State *L, size_t count, size_t item_size);

static inline void *clw_retain(void *counted) {
  ((clw_counted *)counted)->references++;
  return counted;
}

void clw_destroy(clw_counted *counted); // For clw_drop.

// Takes NULL.
static inline void clw_drop(void *counted) {
  if (counted && --((clw_counted *)counted)->references == 0) clw_destroy(counted);
}

void clw_reserve_borrow(lua_State *L, clw_state *state); // For clw_borrow.

static inline void clw_borrow(lua_State *L, void *counted) {
  clw_state *state = ((clw_counted *)counted)->state;
  if (state->borrowed.count == state->borrowed.capacity) clw_reserve_borrow(L, state);
  state->borrowed.items[state->borrowed.count++] = clw_retain(counted);
}

// Drops what was borrowed since `state->borrowed.count` was `mark`.
void clw_end_borrows(clw_state *state, size_t mark);

clw_claim *clw_claim_new(lua_State *L, clw_counted *target);
void clw_claim_free(clw_state *state, clw_claim *claim);

// Releases every handle of `counted` and of all that it owns. What is still in use is destroyed later.
void clw_revoke(void *counted);

// Revokes everything, when the state closes.
void clw_revoke_all(clw_state *state);

// Says how many bytes outside the Lua heap this stands for; see collector.h.
void clw_set_weight(void *counted, size_t weight);

static inline bool clw_is_claimed(const clw_counted *counted) { return !clw_list_empty(&counted->claims); }

#endif
