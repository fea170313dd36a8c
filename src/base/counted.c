#include "base/counted.h"

#include <string.h>

#include "base/error.h"

void clw_reserve_borrow(lua_State *L, clw_state *state) {
  if (state->borrowed.count == state->borrowed.capacity && !clw_stack_reserve(state, &state->borrowed))
    clw_raise_no_host_memory(L, 0);
}

void *clw_new(lua_State *L, const clw_lifetime *lifetime, size_t size, void *owner) {
  clw_counted *parent = owner;
  clw_state *state = parent ? parent->state : clw_state_of(L);
  clw_reserve_borrow(L, state);
  clw_counted *self = clw_try_alloc(state, size);
  if (!self) clw_raise_no_host_memory(L, size);
  memset(self, 0, size);
  self->lifetime = lifetime;
  self->state = state;
  self->owner = parent ? clw_retain(parent) : NULL;
  self->references = 1;
  self->size = size;
  self->revoked = parent && parent->revoked;
  clw_list_init(&self->children);
  clw_list_init(&self->claims);
  clw_list_append(parent ? &parent->children : &state->roots, &self->sibling);
  state->borrowed.items[state->borrowed.count++] = self;
  return self;
}

void *clw_scratch(lua_State *L, size_t count, size_t item_size) {
  static const clw_lifetime plain = {0};
  typedef struct {
    clw_counted counted;
    max_align_t data[];
  } scratch;
  if (item_size && count > SIZE_MAX / 2 / item_size) clw_raise_no_host_memory(L, 0);
  scratch *self = clw_new(L, &plain, sizeof(scratch) + count * item_size, NULL);
  return self->data;
}

static bool is_abandoned(const clw_counted *self) {
  while (self && !self->abandoned) self = self->owner;
  return self != NULL;
}

void clw_destroy(clw_counted *counted) {
  for (clw_counted *self = counted; self && !is_abandoned(self);) {
    clw_counted *owner = self->owner;
    clw_list_remove(&self->sibling);
    if (self->lifetime->destroy) self->lifetime->destroy(self);
    if (self->weight) clw_set_weight(self, 0);
    clw_free(self->state, self, self->size);
    self = owner && --owner->references == 0 ? owner : NULL;
  }
}

void clw_end_borrows(clw_state *state, size_t mark) {
  while (state->borrowed.count > mark) clw_drop(state->borrowed.items[--state->borrowed.count]);
}

clw_claim *clw_claim_new(lua_State *L, clw_counted *target) {
  clw_claim *claim = clw_try_alloc(target->state, sizeof *claim);
  if (!claim) clw_raise_no_host_memory(L, sizeof *claim);
  if (!clw_is_claimed(target)) target->state->unclaimed_weight -= target->weight;
  claim->target = clw_retain(target);
  clw_list_append(&target->claims, &claim->link);
  return claim;
}

static void spend(clw_claim *claim, clw_counted *target) {
  claim->target = NULL;
  clw_list_move(&target->state->spent_claims, &claim->link);
  if (!clw_is_claimed(target)) {
    target->state->unclaimed_weight += target->weight;
    if (target->lifetime->unclaimed) target->lifetime->unclaimed(target);
  }
  clw_drop(target);
}

void clw_claim_free(clw_state *state, clw_claim *claim) {
  if (claim->target) spend(claim, claim->target);
  clw_list_remove(&claim->link);
  clw_free(state, claim, sizeof *claim);
}

// Revoking one item can destroy any other, so the list is taken apart from its head.
static void revoke_each(clw_link *list) {
  clw_link done;
  clw_list_init(&done);
  while (!clw_list_empty(list)) {
    clw_link *link = list->next;
    clw_list_move(&done, link);
    clw_revoke(CLW_ITEM(link, clw_counted, sibling));
  }
  while (!clw_list_empty(&done)) clw_list_move(list, done.next);
}

void clw_revoke(void *counted) {
  clw_counted *self = counted;
  if (self->revoked) return;
  self->revoked = true;
  clw_retain(self);
  revoke_each(&self->children);
  while (clw_is_claimed(self)) spend(CLW_ITEM(self->claims.next, clw_claim, link), self);
  if (self->lifetime->revoked && !is_abandoned(self)) self->lifetime->revoked(self);
  clw_drop(self);
}

void clw_revoke_all(clw_state *state) {
  clw_end_borrows(state, 0);
  revoke_each(&state->roots);
  CLW_EACH(link, &state->spent_claims) clw_claim_free(state, CLW_ITEM(link, clw_claim, link));
  clw_stack_free(state, &state->borrowed);
}

void clw_set_weight(void *counted, size_t weight) {
  clw_counted *self = counted;
  self->state->weight += weight - self->weight;
  if (!clw_is_claimed(self)) self->state->unclaimed_weight += weight - self->weight;
  self->weight = weight;
}
