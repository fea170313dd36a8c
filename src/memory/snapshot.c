// A buffer has at most one current snapshot, which shares its storage. While no pending result reads that snapshot, a
// write to the buffer simply shows in it. Otherwise the write first parts the two, in one of three ways: the readers
// are computed; the snapshot gets a copy; or, when clw.ops is about to write most of the buffer, the snapshot keeps the
// storage and the buffer gets new storage.
//
// A dead temporary is a reader until it is collected, and most readers are such. So computing them, which may even
// need a build, is chosen only where it is much less work than a copy, or where a copy has no room.
#include "memory/snapshot.h"

#include "base/args.h"
#include "base/collector.h"
#include "base/module.h"
#include "memory/buffer.h"
#include "memory/deferred.h"

// Copying this much is never worth avoiding.
#define SMALL_COPY CLW_MIB
// A launch takes as long as moving this many bytes, and a collection as long as moving the Lua heap this many times.
#define LAUNCH_BYTES (64 * CLW_KIB)
enum { COLLECTION_FACTOR = 8 };

static const char metatable_key = 0;

// What Lua holds: a range of a snapshot.
typedef struct handle {
  const void *tag;
  clw_state *state;
  clw_claim *claim;
  const clw_dtype *dtype;
  size_t offset, count;
} handle;

static void let_go(clw_snapshot *self) {
  clw_block *block = self->block;
  self->block = NULL;
  if (!block) return;
  if (block->snapshot == self) block->snapshot = NULL;
  clw_set_weight(block, block->resource.counted.weight + self->counted.weight);
  clw_set_weight(self, 0);
  if (!clw_is_claimed(&block->resource.counted)) clw_buffer_unclaimed(block);
  clw_drop(block);
}

static void destroy(clw_counted *counted) { let_go((clw_snapshot *)counted); }

// So that the collector knows that there is something to gain, and no allocation waits for it to come free.
static void take_weight(clw_snapshot *self) {
  clw_set_weight(self, self->counted.weight + self->block->resource.counted.weight);
  clw_set_weight(self->block, 0);
}

void clw_orphan_snapshot(clw_block *block) {
  clw_snapshot *self = block->snapshot;
  if (block->resource.counted.revoked && clw_list_empty(&self->readings)) {
    let_go(self);
  } else {
    take_weight(self);
  }
}

bool clw_can_snapshot(const clw_block *block) {
  return clw_is_plain_buffer(block) && (block->kernel_access & CLW_READS) && clw_list_empty(&block->mappings) &&
         clw_list_empty(&block->resource.spoiled_link);
}

static handle *to_handle(lua_State *L, int index) {
  handle *held = lua_touserdata(L, index);
  return held && lua_rawlen(L, index) == sizeof *held && held->tag == &metatable_key ? held : NULL;
}

clw_snapshot *clw_to_snapshot(lua_State *L, int index) {
  const handle *held = to_handle(L, index);
  clw_snapshot *self = held && held->claim ? (clw_snapshot *)held->claim->target : NULL;
  if (held && !(self && self->block)) clw_raise_released(L, "memory");
  return self;
}

bool clw_snapshot_part(lua_State *L, int index, clw_view *part) {
  const clw_snapshot *self = clw_to_snapshot(L, index);
  if (!self) return false;
  const handle *held = lua_touserdata(L, index);
  clw_borrow(L, self->block);
  *part = (clw_view){.block = self->block,
                     .dtype = held->dtype,
                     .offset = held->offset,
                     .count = held->count,
                     .readonly = true,
                     .unseen = true};
  return true;
}

static int handle_gc(lua_State *L) {
  handle *held = to_handle(L, 1);
  if (!held) return 0;
  if (held->claim && !held->state->closed) clw_claim_free(held->state, held->claim);
  held->claim = NULL;
  return 0;
}

static clw_snapshot *current_snapshot(lua_State *L, clw_block *block) {
  static const clw_lifetime lifetime = {.destroy = destroy};
  if (block->snapshot) return block->snapshot;
  clw_snapshot *self = clw_new(L, &lifetime, sizeof *self, block->context);
  clw_list_init(&self->readings);
  self->block = clw_retain(block);
  self->serial = ++self->counted.state->scheduler->serial;
  block->snapshot = self;
  return self;
}

static int private_snapshot(lua_State *L) {
  const clw_view *view = clw_check_view(L, 1, "the memory");
  if (!clw_can_snapshot(view->block)) return 0;
  handle *held = lua_newuserdatauv(L, sizeof *held, 0);
  *held = (handle){&metatable_key, view->object.state, NULL, view->dtype, view->offset, view->count};
  lua_rawgetp(L, LUA_REGISTRYINDEX, &metatable_key);
  lua_setmetatable(L, -2);
  clw_check_live(L, &view->object);
  clw_snapshot *self = current_snapshot(L, view->block);
  held->claim = clw_claim_new(L, &self->counted);
  lua_pushinteger(L, (lua_Integer)self->serial);
  return 2;
}

static bool is_read(const clw_block *block) { return block->snapshot && !clw_list_empty(&block->snapshot->readings); }

static bool has_room_for_copy(const clw_block *block) {
  return block->size <= clw_budget_left(&block->context->ledger);
}

static clw_block *new_keeper(lua_State *L, const clw_block *block) {
  return clw_buffer_new_like(L, block, "earlier values");
}

// From now on the block's snapshot, if it still has one, is that of `keeper`.
static void move_snapshot(clw_block *block, clw_block *keeper) {
  clw_snapshot *self = block->snapshot;
  if (!self) return;
  let_go(self);
  self->block = clw_retain(keeper);
  take_weight(self);
}

// Whether computing the readers moves at most this many bytes.
static bool readers_cost_at_most(const clw_snapshot *self, size_t bytes) {
  CLW_EACH(link, &self->readings) {
    size_t cost = CLW_ITEM(link, clw_reading, link)->reader->size + LAUNCH_BYTES;
    if (cost > bytes) return false;
    bytes -= cost;
  }
  return true;
}

static bool should_compute_readers(lua_State *L, const clw_block *block) {
  bool large = block->size > SMALL_COPY;
  if (large && readers_cost_at_most(block->snapshot, block->size / COLLECTION_FACTOR)) return true;
  size_t heap = (size_t)lua_gc(L, LUA_GCCOUNT) * CLW_KIB;
  if (!has_room_for_copy(block) || (large && block->size / COLLECTION_FACTOR >= heap && clw_collector_running(L)))
    clw_collect(L);
  return !is_read(block) || !has_room_for_copy(block) ||
         (large && readers_cost_at_most(block->snapshot, block->size + LAUNCH_BYTES));
}

void clw_preserve(lua_State *L, clw_block *block, clw_queue *queue) {
  if (!is_read(block)) return;
  if (should_compute_readers(L, block)) {
    // One that is dead, but not yet finalized, cannot be computed.
    while (is_read(block) &&
           clw_compute_if_alive(L, CLW_ITEM(block->snapshot->readings.next, clw_reading, link)->reader))
      continue;
    if (!is_read(block)) return;
  }
  clw_block *keeper = new_keeper(L, block);
  if (!is_read(block)) return;
  // Behind a user event it would hold up the readers.
  clw_order order = {.queue = queue->held_count ? clw_service_queue(L, block->context) : queue, .firm = true};
  clw_enqueue_copy(L, clw_linear_copy(keeper, 0, block, 0, block->size), order);
  move_snapshot(block, keeper);
}

static int private_locate(lua_State *L) {
  clw_view part;
  const clw_view *view = clw_snapshot_part(L, 1, &part) ? &part : clw_peek_view(L, 1, "the memory");
  const clw_block *block = view->block;
  lua_pushlightuserdata(L, block->resource.root);
  lua_pushinteger(L, (lua_Integer)block->resource.root_offset);
  lua_pushinteger(L, (lua_Integer)block->size);
  lua_pushboolean(L, is_read(block));
  return 4;
}

enum { TARGET = 1, KEPT, WRITER };

static size_t number_at(lua_State *L, lua_Integer position) {
  lua_rawgeti(L, KEPT, position);
  size_t number = (size_t)lua_tointeger(L, -1);
  lua_pop(L, 1);
  return number;
}

static int copy_kept_and_write(lua_State *L) {
  clw_block *block = clw_check_view(L, TARGET, NULL)->block, *keeper = lua_touserdata(L, lua_upvalueindex(1));
  for (lua_Integer at = 0; at < (lua_Integer)lua_rawlen(L, KEPT); at += 4) {
    clw_place place = {block, number_at(L, at + 1), number_at(L, at + 4), number_at(L, at + 3) * number_at(L, at + 4)};
    clw_copy_plan plan = {place, place, {number_at(L, at + 2), number_at(L, at + 3), 1}};
    plan.from.block = keeper;
    clw_enqueue_copy(L, plan, (clw_order){.queue = clw_default_queue(L, block->context)});
  }
  lua_call(L, lua_gettop(L) - WRITER, 0);
  return 0;
}

static bool can_renew(lua_State *L, const clw_block *block) {
  int views = 0;
  for (int index = WRITER; index <= lua_gettop(L); index++) {
    const clw_view *view = lua_type(L, index) == LUA_TUSERDATA ? clw_to_view(L, index) : NULL;
    views += view && view->block == block;
  }
  return views == 1 && block->snapshot && clw_can_snapshot(block) && clw_can_move_uses(&block->resource);
}

static int private_renew(lua_State *L) {
  clw_block *block = clw_check_view(L, TARGET, "the memory")->block;
  // In a loop, this frees the storage of the step before last while it is still in a cache.
  if (block->size >= SMALL_COPY / 2 && clw_collector_running(L)) clw_collect_young(L);
  if (!can_renew(L, block) || !has_room_for_copy(block)) return 0;
  clw_block *keeper = new_keeper(L, block);
  // With nothing to keep, the writer needs no help.
  int function = lua_isnil(L, KEPT) ? WRITER : TARGET;
  if (function == TARGET) {
    lua_pushlightuserdata(L, keeper);
    lua_pushcclosure(L, copy_kept_and_write, 1);
    lua_insert(L, TARGET);
  }
  // Allocating can run finalizers.
  if (!block->snapshot || !clw_can_snapshot(block) || !clw_can_move_uses(&block->resource)) return 0;
  clw_snapshot *self = block->snapshot;
  clw_borrow(L, self);
  clw_swap_storage(block, keeper);
  move_snapshot(block, keeper);
  if (lua_pcall(L, lua_gettop(L) - function, 0, 0) == LUA_OK) {
    lua_pushboolean(L, true);
    return 1;
  }
  // Nothing was written, so the buffer takes its values back.
  clw_swap_storage(block, keeper);
  let_go(self);
  self->block = clw_retain(block);
  block->snapshot = self;
  return lua_error(L);
}

void clw_open_snapshots(lua_State *L) {
  static const luaL_Reg private_functions[] = {
      {"snapshot", private_snapshot}, {"locate", private_locate}, {"renew", private_renew}, {NULL, NULL}};
  clw_add_private(L, private_functions);
  lua_createtable(L, 0, 1);
  lua_pushcfunction(L, handle_gc);
  lua_setfield(L, -2, "__gc");
  lua_rawsetp(L, LUA_REGISTRYINDEX, &metatable_key);
}
