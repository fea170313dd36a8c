// read, write, their asynchronous forms, and fill.
#include "memory/transfer.h"

#include "base/args.h"
#include "base/copy_threads.h"
#include "base/module.h"
#include "memory/copy.h"
#include "memory/links.h"
#include "memory/rectangle.h"
#include "memory/stream.h"
#include "runtime/event.h"
#include "runtime/wait.h"
#include "types/element.h"

clw_view *clw_push_values(lua_State *L, int index, const clw_dtype *dtype, const clw_context *context,
                          const char *label) {
  clw_shape shape = clw_table_shape(L, index, dtype);
  clw_block *block = clw_array_new(L, clw_shape_size(L, &shape, dtype), label);
  clw_encoding encoding = {CLW_INVALID_ARGUMENT, "element", 0, clw_push_new_links(L, dtype), block->host, context};
  clw_encode_all(L, index, dtype, &shape, block->host, &encoding);
  clw_view *view = clw_push_memory(L, block, dtype, &shape);
  if (encoding.links) {
    clw_links(L)->store(L, lua_gettop(L), 0, dtype, view->count, encoding.links, false);
    lua_remove(L, encoding.links);
  }
  return view;
}

// Returns the command, or NULL if it has waited.
static clw_command *run_plan(lua_State *L, int to, int from, clw_copy_plan plan, clw_order order, bool wait) {
  const clw_dtype *dtype = clw_to_view(L, to)->dtype;
  if (dtype->has_pointers) {
    clw_links(L)->refresh(L, from);
    clw_links(L)->refresh(L, to);
  }
  clw_check_view(L, to, NULL); // Reading the options may have released either.
  clw_check_view(L, from, NULL);
  if (wait && !dtype->has_pointers) {
    clw_copy(L, plan, order);
    return NULL;
  }
  // The links change before the wait, which Ctrl-C can end while the copy goes on.
  clw_command *command = clw_enqueue_copy(L, plan, order);
  if (dtype->has_pointers) clw_links(L)->copy(L, to, from, &plan);
  if (wait) clw_await(L, command);
  return wait ? NULL : command;
}

void clw_assign(lua_State *L, int to, int from, clw_order order) {
  const clw_view *a = clw_check_view(L, to, NULL), *b = clw_check_view(L, from, NULL);
  run_plan(L, to, from, clw_linear_copy(a->block, a->offset, b->block, b->offset, clw_view_size(a)), order, true);
}

clw_view *clw_push_host_copy(lua_State *L, int index) {
  const clw_view *source = clw_check_view(L, index, NULL);
  clw_view *copy = clw_push_array(L, source->dtype, &source->shape, NULL);
  clw_assign(L, lua_gettop(L), index, clw_read_order(L, index, clw_copy_context(L, copy->block, source->block)));
  return copy;
}

enum { SELF = 1, OTHER, OPTIONS };

static void check_match(lua_State *L, const clw_view *self, const clw_view *other, size_t count) {
  const char *call = clw_state_of(L)->call;
  if (self->dtype != other->dtype) {
    const char *hint = clw_format(L, "convert by value with clw.array(\"%s\", m), or keep the bits with m:reinterpret",
                                  self->dtype->name);
    clw_fail(L, CLW_INVALID_ARGUMENT, hint, "%s: the types differ: %s and %s", call, self->dtype->name,
             other->dtype->name);
  }
  if (other->count == count) return;
  clw_error error = {.code = CLW_INVALID_ARGUMENT, .hint = "slice the longer one, so that both have as many elements"};
  clw_raise(L, &error, "%s: the lengths differ: %zu and %zu elements", call, count, other->count);
}

static int transfer_stream(lua_State *L, bool reads, bool wait) {
  for (int index = SELF; index <= OPTIONS; index++) lua_pushvalue(L, index);
  lua_pushboolean(L, reads);
  clw_ask_streams(L, "transfer", 4);
  if (wait) lua_pushvalue(L, reads ? OTHER : SELF);
  return 1;
}

static int transfer(lua_State *L, bool reads, bool wait) {
  static const char *const names[] = {CLW_ORDER_OPTIONS, "origin", "extent", NULL};
  const clw_view *self = clw_check_view_or_stream(L, SELF, NULL);
  lua_settop(L, OPTIONS);
  if (reads && wait && lua_istable(L, OTHER) && lua_isnil(L, OPTIONS)) lua_rotate(L, OTHER, 1);
  clw_check_options(L, OPTIONS, names);
  clw_rectangle part = clw_read_rectangle(L, OPTIONS, self);
  bool temporary = !reads && lua_istable(L, OTHER);
  if (temporary || (reads && wait && lua_isnil(L, OTHER))) {
    if (temporary) clw_push_values(L, OTHER, self->dtype, self->block->context, NULL);
    if (!temporary) clw_push_array(L, self->dtype, &part.shape, NULL);
    lua_replace(L, OTHER);
  }
  const clw_view *other = clw_check_view_or_stream(L, OTHER, reads ? "the destination" : "the source");
  check_match(L, self, other, clw_shape_count(&part.shape));
  clw_check_writable(L, reads ? other : self);
  if (clw_is_stream(self->block) || clw_is_stream(other->block)) return transfer_stream(L, reads, wait);
  clw_order order = clw_read_order(L, OPTIONS, clw_copy_context(L, self->block, other->block));
  clw_command *command =
      run_plan(L, reads ? OTHER : SELF, reads ? SELF : OTHER, clw_rectangle_copy(&part, other, reads), order, wait);
  if (temporary) clw_revoke(other->block);
  if (command) {
    clw_push_event(L, command);
  } else {
    lua_pushvalue(L, reads ? OTHER : SELF);
  }
  return 1;
}

static int memory_read(lua_State *L) { return transfer(L, true, true); }

static int memory_write(lua_State *L) { return transfer(L, false, true); }

static int memory_read_async(lua_State *L) { return transfer(L, true, false); }

static int memory_write_async(lua_State *L) { return transfer(L, false, false); }

static int memory_fill(lua_State *L) {
  static const char *const names[] = {CLW_ORDER_OPTIONS, NULL};
  clw_peek_view(L, SELF, NULL);
  lua_settop(L, OPTIONS);
  clw_check_options(L, OPTIONS, names);
  lua_pushvalue(L, SELF); // The result, even if a stream's array takes its place.
  const clw_view *view = clw_check_destination(L, SELF, NULL);
  const clw_dtype *dtype = view->dtype;
  unsigned char *pattern = clw_scratch(L, dtype->size, 1);
  clw_encoding encoding = {CLW_INVALID_ARGUMENT,         "fill",  0,
                           clw_push_new_links(L, dtype), pattern, view->block->context};
  // One number fills every component of a vector.
  const clw_dtype *part =
      dtype->width > 1 && lua_type(L, OTHER) == LUA_TNUMBER ? clw_scalar_dtype(dtype->scalar) : dtype;
  clw_encode(L, OTHER, part, pattern, &encoding);
  clw_order order = clw_read_order(L, OPTIONS, clw_copy_context(L, view->block, view->block));
  if (encoding.links) clw_links(L)->refresh(L, SELF);
  clw_check_view(L, SELF, NULL);
  clw_fill(L, view->block, view->offset, clw_view_size(view), pattern, part->size, order);
  if (encoding.links) clw_links(L)->store(L, SELF, view->offset, dtype, view->count, encoding.links, true);
  lua_settop(L, OPTIONS + 1);
  return 1;
}

// Only the kinds of memory whose destruction finishes the copy.
static int private_start_staging(lua_State *L) {
  const clw_view *stage = clw_check_view(L, 1, NULL), *source = clw_check_view(L, 2, NULL);
  check_match(L, stage, source, stage->count);
  bool possible = stage->block->type->shareable && source->block->type->shareable && !stage->dtype->has_pointers;
  lua_pushboolean(L, possible);
  if (!possible) return 1;
  size_t size = clw_view_size(stage);
  unsigned char *to = clw_host_access(L, stage->block, stage->offset, size, CLW_WRITES);
  clw_start_copy_to_pinned(clw_state_of(L), to, clw_host_access(L, source->block, source->offset, size, CLW_READS),
                           size);
  return 1;
}

static int private_finish_staging(lua_State *L) {
  clw_finish_copy(clw_state_of(L));
  return 0;
}

void clw_open_transfers(lua_State *L) {
  static const luaL_Reg methods[] = {{"read", memory_read},
                                     {"write", memory_write},
                                     {"read_async", memory_read_async},
                                     {"write_async", memory_write_async},
                                     {"fill", memory_fill},
                                     {NULL, NULL}};
  static const luaL_Reg private_functions[] = {
      {"start_staging", private_start_staging}, {"finish_staging", private_finish_staging}, {NULL, NULL}};
  clw_add_methods(L, &clw_memory_class, methods);
  clw_add_private(L, private_functions);
}
