// A pending result has no storage. Its tree is a Lua table, the CLW_TREE of its first memory object, whose loads hold
// snapshots (snapshot.h); the result is listed as a reader of each. Its other views hold that first object. Nothing in
// C keeps the object alive, so one collection frees a dead temporary together with the operands that only it held.
//
// clw_check_view computes a pending result, so no other code meets a buffer without storage. Until something has used
// it as an operand, finish and markers compute it too: they stand for all the work that the script has asked for.
#include "memory/deferred.h"

#include "base/args.h"
#include "base/module.h"
#include "memory/buffer.h"
#include "memory/snapshot.h"

// Of one result. A larger tree is computed at once.
enum { MOST_READINGS = 96 };

static const char results_key = 0;

typedef struct clw_pending {
  clw_link link; // In the context's unused_results or used_results.
  clw_block *block;
  size_t uses;
  bool computing;
  size_t reading_count;
  clw_reading readings[];
} pending;

static size_t size_of(size_t reading_count) { return sizeof(pending) + reading_count * sizeof(clw_reading); }

void clw_end_pending(clw_block *block) {
  pending *self = block->pending;
  if (!self) return;
  block->pending = NULL;
  clw_list_remove(&self->link);
  for (size_t i = 0; i < self->reading_count; i++) {
    clw_list_remove(&self->readings[i].link);
    clw_drop(self->readings[i].snapshot);
  }
  clw_free(block->resource.counted.state, self, size_of(self->reading_count));
}

static bool is_reserved(const clw_block *block) { return block->allocation.context != NULL; }

static bool has_room(const clw_block *block) {
  const clw_context *context = block->context;
  return is_reserved(block) || (block->size <= clw_budget_left(&context->ledger) &&
                                block->size <= context->device->limits[CLW_MAX_MEM_ALLOC_SIZE]);
}

// Takes the result's first object.
static int fill(lua_State *L) {
  const clw_view *origin = lua_touserdata(L, 1);
  clw_block *block = origin->block;
  if (!block->memory) clw_give_storage(L, block);
  clw_push_private_table(L, "deferral");
  lua_getfield(L, -1, "fill");
  lua_getiuservalue(L, 1, CLW_TREE);
  clw_view *out = clw_push_view(L, origin, 1);
  out->readonly = false;
  out->unseen = true;
  lua_pushvalue(L, -1);
  lua_insert(L, 2);
  // When the script wrote the result, the queue was not waiting for a user event.
  if (clw_default_queue(L, block->context)->held_count) {
    clw_push_queue(L, clw_service_queue(L, block->context));
  } else {
    lua_pushnil(L);
  }
  lua_call(L, 3, 0);
  clw_claim_free(out->object.state, out->object.claim);
  out->object.claim = NULL;
  return 0;
}

// Takes the result's first object from the top of the stack.
static void compute_origin(lua_State *L, clw_block *block) {
  if (block->pending->computing) {
    clw_fail(L, CLW_INVALID_ARGUMENT, "do not use it, or change its operands, from a finalizer",
             "%s: the result is being computed", clw_state_of(L)->call);
  }
  clw_borrow(L, block);
  lua_pushcfunction(L, fill);
  lua_pushvalue(L, -2);
  block->pending->computing = true;
  clw_scheduler *scheduler = block->resource.counted.state->scheduler;
  const clw_allocation *outer = scheduler->computed_result;
  scheduler->computed_result = &block->allocation;
  int status = lua_pcall(L, 1, 0, 0);
  scheduler->computed_result = outer;
  if (block->pending) block->pending->computing = false;
  if (status != LUA_OK) lua_error(L);
  clw_end_pending(block);
  lua_pushnil(L);
  lua_setiuservalue(L, -2, CLW_TREE);
  lua_pop(L, 1);
}

void clw_push_origin(lua_State *L, int index) {
  if (((const clw_view *)lua_touserdata(L, index))->origin) {
    lua_pushvalue(L, index);
  } else {
    lua_getiuservalue(L, index, CLW_TREE);
  }
}

void clw_compute(lua_State *L, int index) {
  const clw_view *view = lua_touserdata(L, index);
  clw_need_stack(L, 4);
  clw_push_origin(L, index);
  compute_origin(L, view->block);
  clw_check_live(L, &view->object);
}

bool clw_compute_if_alive(lua_State *L, clw_block *block) {
  clw_push_registry_table(L, &results_key, "v");
  lua_rawgetp(L, -1, block);
  lua_remove(L, -2);
  const clw_view *origin = lua_touserdata(L, -1);
  if (origin && origin->block == block && clw_is_live(&origin->object)) {
    compute_origin(L, block);
    return true;
  }
  lua_pop(L, 1);
  return false;
}

static void flush(lua_State *L, clw_context *context) {
  while (!clw_list_empty(&context->unused_results)) {
    pending *self = CLW_ITEM(context->unused_results.next, pending, link);
    clw_list_move(&context->used_results, &self->link);
    // One that does not fit raises when it is used. It may have been meant for a reduction.
    if (!self->computing && has_room(self->block)) clw_compute_if_alive(L, self->block);
  }
}

// Whether it holds more memory that the script has let go of than computing it would take.
static bool would_free_memory(const pending *self) {
  size_t held = 0;
  for (size_t i = 0; i < self->reading_count; i++) {
    const clw_block *operand = self->readings[i].snapshot->block;
    if (operand && !clw_is_claimed(&operand->resource.counted)) held += operand->size;
  }
  return held > (is_reserved(self->block) ? 0 : self->block->size);
}

static bool free_operands(lua_State *L, clw_context *context) {
  clw_link *lists[] = {&context->unused_results, &context->used_results};
  size_t count = 0;
  for (size_t i = 0; i < CLW_COUNT(lists); i++) CLW_EACH(link, lists[i]) count++;
  // Computing runs finalizers, which change the lists.
  clw_block **holders = clw_scratch(L, count, sizeof(clw_block *));
  count = 0;
  for (size_t i = 0; i < CLW_COUNT(lists); i++) {
    CLW_EACH(link, lists[i]) {
      const pending *self = CLW_ITEM(link, pending, link);
      if (self->computing || !would_free_memory(self)) continue;
      clw_borrow(L, self->block);
      holders[count++] = self->block;
    }
  }
  bool any = false;
  for (size_t i = 0; i < count; i++) {
    if (holders[i]->pending && has_room(holders[i])) any |= clw_compute_if_alive(L, holders[i]);
  }
  return any;
}

enum { CONTEXT = 1, NODE, LABEL, READONLY, RESERVE };

typedef struct operands {
  size_t count;
  clw_snapshot *snapshots[MOST_READINGS];
} operands;

static bool add_operand(clw_snapshot *snapshot, operands *found) {
  for (size_t i = 0; i < found->count; i++) {
    if (found->snapshots[i] == snapshot) return true;
  }
  if (!snapshot || found->count == MOST_READINGS) return false;
  found->snapshots[found->count++] = snapshot;
  return true;
}

// The names of a node's fields, which lie on the stack since a lookup by a C string takes twice as long.
enum { MEMORY_KEY = RESERVE + 1, SOURCE_KEY };

static int push_field(lua_State *L, int node, int key) {
  lua_pushvalue(L, key);
  return lua_rawget(L, node);
}

// Of the node at the top of the stack, which is at `node`. False if it loads memory that can change unseen.
static bool find_operands(lua_State *L, int node, bool may_gather, operands *found) {
  lua_Integer inputs = (lua_Integer)lua_rawlen(L, node);
  if (inputs == 0 && push_field(L, node, MEMORY_KEY) != LUA_TNIL) return add_operand(clw_to_snapshot(L, -1), found);
  if (inputs) clw_need_stack(L, 6);
  for (lua_Integer input = 1; input <= inputs; input++) {
    if (input > 1) lua_settop(L, node);
    lua_rawgeti(L, node, input);
    if (!find_operands(L, node + 1, may_gather, found)) return false;
  }
  if (!may_gather) return true;
  lua_settop(L, node);
  return push_field(L, node, SOURCE_KEY) != LUA_TTABLE || find_operands(L, node + 1, true, found);
}

static clw_shape shape_of_node(lua_State *L) {
  lua_getfield(L, NODE, "shape");
  clw_shape shape = {.rank = clw_min(lua_rawlen(L, -1), CLW_MOST_DIMENSIONS)};
  for (size_t i = 0; i < shape.rank; i++) {
    lua_rawgeti(L, -1, (lua_Integer)i + 1);
    shape.extents[i] = (size_t)lua_tointeger(L, -1);
    lua_pop(L, 1);
  }
  return shape;
}

static void begin_pending(lua_State *L, clw_block *block, const operands *found) {
  pending *self = clw_alloc(L, size_of(found->count));
  *self = (pending){.block = block, .reading_count = found->count};
  clw_list_append(&block->context->unused_results, &self->link);
  for (size_t i = 0; i < found->count; i++) {
    self->readings[i] = (clw_reading){.snapshot = clw_retain(found->snapshots[i]), .reader = block};
    clw_list_append(&found->snapshots[i]->readings, &self->readings[i].link);
  }
  block->pending = self;
}

// A fused kernel needs all its operands on the device at once, which the steps by themselves would not.
static bool crowds_the_budget(const clw_context *context, const operands *found, size_t size) {
  size_t total = 0, budget = context->ledger.budget;
  for (size_t i = 0; i < found->count; i++) total += found->snapshots[i]->block->size;
  return total > budget / 4 && total + size <= budget;
}

static int private_defer(lua_State *L) {
  clw_context *context = clw_check(L, CONTEXT, &clw_context_class, NULL);
  lua_settop(L, RESERVE);
  // A kernel that waits for the host's atomics could stand before the result, by the time that it is computed.
  if (context->debug || context->has_atomics || context->default_queue->held_count) return 0;
  lua_pushliteral(L, "memory");
  lua_pushliteral(L, "source");
  clw_shape shape = shape_of_node(L);
  lua_getfield(L, NODE, "dtype");
  const clw_dtype *dtype = clw_check_dtype(L, lua_gettop(L));
  size_t size = clw_shape_size(L, &shape, dtype);
  operands found;
  found.count = 0;
  lua_getfield(L, NODE, "dense");
  bool may_gather = !lua_toboolean(L, -1);
  lua_settop(L, SOURCE_KEY);
  lua_pushvalue(L, NODE);
  if (size == 0 || !find_operands(L, SOURCE_KEY + 1, may_gather, &found)) return 0;
  lua_settop(L, RESERVE);

  if (context->spills && crowds_the_budget(context, &found, size)) return 0;

  clw_block *block = clw_buffer_without_storage(L, context, size, lua_tostring(L, LABEL));
  begin_pending(L, block, &found);
  if (!lua_toboolean(L, RESERVE) || context->spills) {
    clw_find_site(L, &block->allocation.site);
  } else if (!clw_reserve(L, context, &block->allocation, size)) {
    lua_pushboolean(L, false);
    return 1;
  }
  clw_push_memory(L, block, dtype, &shape)->readonly = lua_toboolean(L, READONLY);
  lua_pushvalue(L, NODE);
  lua_setiuservalue(L, -2, CLW_TREE);
  clw_push_registry_table(L, &results_key, "v");
  lua_pushvalue(L, -2);
  lua_rawsetp(L, -2, block);
  lua_pop(L, 1);
  return 1;
}

// This and the next are not protected, for speed: they neither raise nor allocate.
static int private_as_operand(lua_State *L) {
  const clw_view *view = clw_to_view(L, 1);
  if (!view || !clw_is_live(&view->object) || !clw_is_device_memory(view->block)) return 0;
  const clw_block *block = view->block;
  pending *self = block->pending;
  lua_getiuservalue(L, 1, CLW_PARENT);
  if (!self) {
    lua_pushinteger(L, block->snapshot && clw_can_snapshot(block) ? (lua_Integer)block->snapshot->serial : 0);
    return 2;
  }
  clw_list_move(&block->context->used_results, &self->link);
  lua_pushinteger(L, (lua_Integer)++self->uses);
  clw_push_origin(L, 1);
  lua_getiuservalue(L, -1, CLW_TREE);
  lua_remove(L, -2);
  lua_pushboolean(L, view->origin);
  lua_pushboolean(L, is_reserved(block));
  return 5;
}

static int private_context_of(lua_State *L) {
  const clw_view *view = clw_to_view(L, 1);
  if (!view || !clw_is_live(&view->object) || !clw_is_device_memory(view->block)) return 0;
  lua_getiuservalue(L, 1, CLW_PARENT);
  lua_pushboolean(L, !view->readonly && (view->block->kernel_access & CLW_WRITES));
  return 2;
}

static int private_compute_if_room(lua_State *L) {
  const clw_block *block = clw_peek_view(L, 1, "the memory")->block;
  if (block->pending && has_room(block)) clw_compute(L, 1);
  lua_pushboolean(L, !block->pending);
  return 1;
}

void clw_open_deferred_results(lua_State *L) {
  static const clw_deferral_operations operations = {flush, free_operands};
  static const luaL_Reg private_functions[] = {
      {"defer", private_defer}, {"compute_if_room", private_compute_if_room}, {NULL, NULL}};
  static const luaL_Reg unprotected[] = {
      {"as_operand", private_as_operand}, {"context_of", private_context_of}, {NULL, NULL}};
  clw_supply_operations(L, &clw_deferral_operations_key, &operations);
  clw_add_private(L, private_functions);
  clw_push_private_table(L, "deferral");
  luaL_setfuncs(L, unprotected, 0);
  lua_pop(L, 1);
}
