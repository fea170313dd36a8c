// A movable buffer has a residence. While it is `away` it has no valid storage, and its contents are in its host copy;
// it has none if it was never written. The copy stays after the buffer has come back, and stays good until a change.
//
// A buffer that a call in progress has borrowed never leaves, so a command's arguments stay until it is enqueued; the
// command's own uses are waited for. Both moves wait for their copy, and change the state only after it has succeeded,
// so neither a failure nor Ctrl-C loses anything. A finalizer cannot use a buffer while it is copied.
//
// The copy is ordinary memory: pinning it would take as long as twenty moves.
#include "memory/spill.h"

#include <math.h>

#include "base/error.h"
#include "base/module.h"
#include "memory/buffer.h"
#include "memory/mapping.h"
#include "runtime/wait.h"

// Of the buffers used last, how many are weighed against the one unused for longest.
enum { MOST_WEIGHED = 8 };

typedef struct clw_residence {
  clw_link link; // In the context's `movable`, least recently used first, while it has storage.
  clw_block *block, *copy;
  bool away, changed, moving;
  uint64_t used_at, period; // By the context's `return_count`. The period is 0 until it is known.
} residence;

void clw_make_movable(lua_State *L, clw_block *block) {
  clw_context *context = block->context;
  if (!context->spills || block->residence || block->size == 0) return;
  residence *self = clw_alloc(L, sizeof *self);
  // Guard bytes are contents too.
  *self = (residence){.block = block, .changed = block->guard > 0, .used_at = context->return_count};
  clw_list_append(&context->movable, &self->link);
  block->residence = self;
}

void clw_make_immovable(clw_block *block) {
  residence *self = block->residence;
  if (!self) return;
  block->residence = NULL;
  if (self->away) block->context->ledger.spilled -= block->size;
  clw_list_remove(&self->link);
  clw_drop(self->copy);
  clw_free(block->resource.counted.state, self, sizeof *self);
}

void clw_note_change(clw_block *block) { block->residence->changed = true; }

static size_t stored_size(const clw_block *block) { return block->size + 2 * block->guard; }

// Takes the residence, and whether to copy out. Through the bare storage, since the buffer's own hooks must not run.
static int copy_storage(lua_State *L) {
  const residence *self = lua_touserdata(L, 1);
  bool out = lua_toboolean(L, 2);
  clw_block *block = self->block, *host = self->copy;
  const char *label = block->allocation.label;
  clw_borrow(L, host);
  label = clw_format(L, "%s%s%s", out ? "spill" : "unspill", label ? ": " : "", label ? label : "");
  clw_block *device = clw_bare_storage(L, block, label);
  clw_copy(L, clw_linear_copy(out ? host : device, 0, out ? device : host, 0, device->size),
           (clw_order){.queue = clw_service_queue(L, block->context)});
  return 0;
}

static void copy(lua_State *L, clw_block *block, bool out) {
  clw_need_stack(L, 3);
  lua_pushcfunction(L, copy_storage);
  lua_pushlightuserdata(L, block->residence);
  lua_pushboolean(L, out);
  block->residence->moving = true;
  size_t mark = clw_state_of(L)->borrowed.count;
  int status = lua_pcall(L, 2, 0, 0);
  clw_end_borrows(clw_state_of(L), mark);
  block->residence->moving = false;
  if (status != LUA_OK) lua_error(L);
}

// It stands for the same bytes wherever they are.
static void keeping_weight(lua_State *L, clw_block *block, void (*change)(lua_State *L, clw_block *block)) {
  size_t weight = block->resource.counted.weight;
  change(L, block);
  clw_set_weight(block, weight);
}

void clw_bring_back(lua_State *L, clw_block *block) {
  clw_context *context = block->context;
  if (block->residence->moving) {
    clw_fail(L, CLW_INVALID_ARGUMENT, "do not use buffers from a finalizer in a context that spills",
             "%s: the buffer is being moved", clw_state_of(L)->call);
  }
  if (!block->memory) {
    keeping_weight(L, block, clw_restore_storage);
    context->return_count++;
  }
  residence *self = block->residence; // A finalizer may have taken its handle.
  if (!self) return;
  clw_list_move(&context->movable, &self->link);
  if (self->away && self->copy) copy(L, block, false);
  if (self->away) context->ledger.spilled -= block->size;
  self->away = false;
  if (self->used_at < context->return_count) self->period = context->return_count - self->used_at;
  self->used_at = context->return_count;
}

// `own` is how often the caller has borrowed it.
static bool can_leave(clw_block *block, size_t own) {
  const clw_stack *borrowed = &block->resource.counted.state->borrowed;
  size_t count = 0;
  for (size_t i = 0; i < borrowed->count; i++) count += borrowed->items[i] == block;
  clw_access all = clw_block_access(block, 0, block->size, CLW_WRITES | CLW_STRICT);
  return count == own && !clw_is_mapped(&all) && !clw_is_in_use(&all, true);
}

static uint64_t next_use(const residence *self) { return self->used_at + self->period; }

// For how long its room would be free, over the copies that it costs: one back, and one out if it has changed.
static double worth_of_leaving(const residence *self, uint64_t now) {
  double time = (double)next_use(self) - (double)now + 1;
  return self->changed && time > 0 ? time / 2 : time;
}

// The one unused for longest, unless it is part of a loop. It would then be needed next, and each buffer of the loop
// would move in every round; so one whose turn has just passed goes instead.
static residence *choose(clw_context *context) {
  clw_link *list = &context->movable, *link = list->next;
  while (link != list && !can_leave(CLW_ITEM(link, residence, link)->block, 0)) link = link->next;
  if (link == list) return NULL;
  residence *chosen = CLW_ITEM(link, residence, link);
  if (chosen->period == 0 || context->return_count > next_use(chosen) + chosen->period) return chosen;
  link = list->prev;
  for (int weighed = 0; link != list && weighed < MOST_WEIGHED; weighed++, link = link->prev) {
    residence *other = CLW_ITEM(link, residence, link);
    bool is_better = worth_of_leaving(other, context->return_count) > worth_of_leaving(chosen, context->return_count);
    if (is_better && can_leave(other->block, 0)) chosen = other;
  }
  return chosen;
}

// What a finalizer does meanwhile can make it stay.
static void send_away(lua_State *L, clw_block *block) {
  clw_access all = clw_block_access(block, 0, block->size, CLW_WRITES | CLW_STRICT);
  if (block->residence->changed && !block->residence->copy) {
    clw_block *made = clw_array_new(L, stored_size(block), NULL);
    clw_set_weight(made, 0); // The buffer's own stands for it.
    if (block->residence && !block->residence->copy) block->residence->copy = clw_retain(made);
  }
  if (!block->residence || !can_leave(block, 1)) return;
  clw_prepare_mappings(L, &all, clw_service_queue(L, block->context));
  clw_await_access(L, &all);
  residence *self = block->residence;
  if (self && self->changed && self->copy) copy(L, block, true);
  if (!block->residence || (self->changed && !self->copy) || !can_leave(block, 1) || clw_is_in_use(&all, false)) return;
  if (!self->away) block->context->ledger.spilled += block->size;
  self->away = true;
  self->changed = false;
  clw_list_remove(&self->link);
  keeping_weight(L, block, clw_give_up_storage);
}

static bool spill(lua_State *L, clw_context *context) {
  residence *chosen = choose(context);
  // A held command keeps its memory where it is, but may be held only for a moment.
  if (!chosen && context->counted.state->scheduler->held_count) {
    clw_wait_for(L, &(clw_wait){clw_has_settled, NULL, HUGE_VAL, false});
    chosen = choose(context);
  }
  if (!chosen) return false;
  size_t mark = context->counted.state->borrowed.count;
  clw_borrow(L, chosen->block);
  send_away(L, chosen->block);
  clw_end_borrows(context->counted.state, mark);
  return true;
}

static size_t movable_size(const clw_context *context) {
  size_t size = 0;
  CLW_EACH(link, &context->movable) {
    clw_block *block = CLW_ITEM(link, residence, link)->block;
    if (can_leave(block, 0)) size += block->size;
  }
  return size;
}

void clw_open_spilling(lua_State *L) {
  static const clw_spill_operations operations = {spill, movable_size};
  clw_supply_operations(L, &clw_spill_operations_key, &operations);
}
