// clw.array, ctx:pinned and ctx:buffer.
#include "memory/constructors.h"

#include <string.h>

#include "base/args.h"
#include "base/module.h"
#include "memory/buffer.h"
#include "memory/copy.h"
#include "memory/stream.h"
#include "memory/transfer.h"
#include "types/number.h"

// Where the arguments are, once they are in order. CONTEXT is nil for clw.array.
enum { CONTEXT = 1, DTYPE, INIT, OPTIONS = CLW_CONSTRUCTOR_OPTIONS };

static void take_own(lua_State *L, clw_contents *made) {
  lua_replace(L, INIT);
  made->source = clw_check_view(L, INIT, NULL);
  made->source_is_own = true;
}

static void read_bytes(lua_State *L, clw_contents *made, bool shaped) {
  if (lua_type(L, -1) != LUA_TSTRING) clw_raise_expected(L, -1, "'bytes'", "a string");
  if (made->dtype->has_pointers) {
    clw_fail(L, CLW_INVALID_ARGUMENT, "pass a table of values, with svm:pointer(i) for the pointers",
             "%s holds pointers, which cannot be made from bytes", made->dtype->name);
  }
  size_t length = 0;
  const char *bytes = lua_tolstring(L, -1, &length);
  if (!shaped) made->shape = clw_flat(length / made->dtype->size);
  if (clw_shape_size(L, &made->shape, made->dtype) != length) {
    const char *hint = clw_format(L, "each %s takes %zu bytes", made->dtype->name, made->dtype->size);
    clw_fail(L, CLW_INVALID_ARGUMENT, hint, "%zu bytes are not %s of %s", length,
             shaped ? "that shape" : "a whole number", made->dtype->name);
  }
  memcpy(clw_push_array(L, made->dtype, &made->shape, made->label)->block->host, bytes, length);
  take_own(L, made);
}

static bool has_named_key(lua_State *L) {
  lua_pushnil(L);
  if (lua_rawlen(L, INIT) > 0 || luaL_getmetafield(L, INIT, "__len") != LUA_TNIL) return false;
  return lua_next(L, INIT) && lua_type(L, -2) == LUA_TSTRING;
}

static void read_table(lua_State *L, clw_contents *made) {
  static const char *const names[] = {"bytes", "shape", NULL};
  if (!has_named_key(L)) {
    lua_pushliteral(L, "shape");
    if (lua_rawget(L, INIT) != LUA_TNIL) {
      clw_fail(L, CLW_INVALID_ARGUMENT, "nest the values in rows, or call :reshape on the result",
               "a table of values cannot have a 'shape' too");
    }
    made->shape = clw_push_values(L, INIT, made->dtype, made->context, made->label)->shape;
    take_own(L, made);
    return;
  }
  clw_check_options(L, INIT, names);
  bool shaped = clw_push_option(L, INIT, "shape");
  if (shaped) made->shape = clw_check_shape(L, lua_gettop(L));
  if (clw_push_option(L, INIT, "bytes")) read_bytes(L, made, shaped);
}

static void read_memory(lua_State *L, clw_contents *made) {
  const clw_view *source = made->source = clw_check_view_or_stream(L, INIT, "init");
  made->shape = source->shape;
  if (source->dtype == made->dtype) return;
  if (!clw_is_numeric(source->dtype) || !clw_is_numeric(made->dtype) || source->dtype->width != made->dtype->width) {
    clw_fail(L, CLW_INVALID_ARGUMENT, "to keep the bits instead, pass m:reinterpret(dtype)",
             "cannot convert %s to %s by value", source->dtype->name, made->dtype->name);
  }
  clw_block *block = clw_array_new(L, clw_shape_size(L, &made->shape, made->dtype), made->label);
  source = clw_check_host_readable(L, INIT, "init");
  const unsigned char *from = clw_read_bytes(L, source->block, source->offset, clw_view_size(source));
  clw_convert_numbers(L, made->dtype, block->host, source->dtype, from, source->count);
  clw_push_memory(L, block, made->dtype, &made->shape);
  take_own(L, made);
}

clw_contents clw_read_contents(lua_State *L, const char *const *names) {
  clw_contents made = {.context = lua_isnil(L, CONTEXT) ? NULL : clw_check(L, CONTEXT, &clw_context_class, NULL)};
  const clw_view *model = clw_to_view(L, DTYPE);
  if (model) {
    lua_pushnil(L);
    lua_insert(L, DTYPE);
  }
  lua_settop(L, OPTIONS);
  made.dtype = model ? model->dtype : clw_check_dtype(L, DTYPE);
  clw_check_options(L, OPTIONS, names);
  made.label = clw_option_string(L, OPTIONS, "label");
  made.uninitialized = clw_option_flag(L, OPTIONS, "uninitialized", false) && !made.dtype->has_pointers;
  if (lua_type(L, INIT) == LUA_TNUMBER) {
    made.shape = clw_check_shape(L, INIT);
  } else if (lua_istable(L, INIT)) {
    read_table(L, &made);
  } else if (clw_to_view(L, INIT)) {
    read_memory(L, &made);
  } else {
    clw_raise_expected(L, INIT, "init", "a count, a table of values, {bytes = s}, {shape = {...}} or other memory");
  }
  made.size = clw_shape_size(L, &made.shape, made.dtype);
  return made;
}

static int copy_source(lua_State *L) {
  const clw_block *block = clw_check_view(L, 1, NULL)->block, *source = clw_check_view_or_stream(L, 2, "init")->block;
  if (clw_is_stream(source)) return clw_ask_streams(L, "transfer", 2), 0;
  int from = 2;
  if (clw_is_device_memory(source) && clw_is_device_memory(block) && source->context != block->context) {
    source = clw_push_host_copy(L, 2)->block;
    from = lua_gettop(L);
  }
  clw_context *context = clw_copy_context(L, block, source);
  clw_order order = {0};
  // New memory has no part in what the default queue is busy with.
  if (context) order.queue = clw_is_quiet(source) ? clw_service_queue(L, context) : clw_default_queue(L, context);
  clw_assign(L, 1, from, order);
  return 0;
}

int clw_push_contents(lua_State *L, const clw_contents *made, clw_block *block) {
  clw_push_memory(L, block, made->dtype, &made->shape);
  if (!made->source) return 1;
  lua_pushcfunction(L, copy_source);
  lua_pushvalue(L, -2);
  lua_pushvalue(L, INIT);
  int status = lua_pcall(L, 2, 0, 0);
  if (made->source_is_own) clw_revoke(made->source->block);
  if (status == LUA_OK) return 1;
  clw_revoke(block); // Or it would count against the budget until the next collection.
  return lua_error(L);
}

static const char *const host_options[] = {"label", "uninitialized", NULL};

static int lua_array(lua_State *L) {
  lua_pushnil(L);
  lua_insert(L, CONTEXT);
  clw_contents made = clw_read_contents(L, host_options);
  if (!made.source_is_own) return clw_push_contents(L, &made, clw_array_new(L, made.size, made.label));
  lua_settop(L, INIT);
  return 1;
}

static int context_pinned(lua_State *L) {
  const clw_context *context = clw_check(L, CONTEXT, &clw_context_class, NULL);
  clw_contents made = clw_read_contents(L, host_options);
  bool zeroed = false;
  clw_block *block = clw_pinned_new(L, made.context, made.size, made.label, &zeroed);
  if (!made.source && (made.uninitialized ? context->debug : !zeroed)) {
    memset(block->host, made.uninitialized ? CLW_POISON : 0, made.size);
  }
  return clw_push_contents(L, &made, block);
}

static int push_shared_buffer(lua_State *L, const clw_contents *made, clw_buffer_options options) {
  const clw_view *source = made->source;
  if (!source || made->source_is_own || !source->block->type->shareable || made->dtype->has_pointers) {
    clw_fail(L, CLW_INVALID_ARGUMENT, "pass a clw.array, a pinned array or an open file as init, or leave `host` out",
             "buffer: host = \"use\" needs a host array of the same type, without pointers, to share");
  }
  uintptr_t address = (uintptr_t)(source->block->host + source->offset);
  bool is_pinned = source->block->context != NULL;
  for (size_t i = 0; made->size && i < made->context->device_count; i++) {
    const clw_device *device = made->context->devices[i];
    // Where pinned memory starts is up to its driver. If that does not suit the device, the buffer is a copy.
    if (address % device->base_alignment == 0 || (is_pinned && source->offset % device->base_alignment == 0)) continue;
    const char *hint = "share a whole clw.array, or leave `host` out to copy the data";
    clw_raise_misaligned(L, (clw_misalignment){device, address, device->base_alignment, hint},
                         "buffer: the array is aligned to %zu bytes, and '%s' can share only memory aligned to %zu",
                         clw_alignment_of(address), device->name, device->base_alignment);
  }
  if (source->readonly && options.kernel_access != CLW_READS) {
    if (clw_push_option(L, OPTIONS, "access")) clw_check_writable(L, source);
    options.kernel_access = CLW_READS;
  }
  clw_block *block =
      clw_shared_buffer_new(L, made->context, source->block, source->offset, made->size, source->readonly, &options);
  clw_push_memory(L, block, made->dtype, &made->shape)->readonly = source->readonly;
  return 1;
}

static int context_buffer(lua_State *L) {
  static const char *const names[] = {"label", "access", "host", "uninitialized", NULL};
  static const char *const host_choices[] = {"alloc", "use", NULL};
  enum { ALLOC, USE, NEITHER };
  clw_check(L, CONTEXT, &clw_context_class, NULL);
  clw_contents made = clw_read_contents(L, names);
  int host = clw_option_choice(L, OPTIONS, "host", host_choices, NEITHER);
  clw_buffer_options options = {made.label, CLW_READS | CLW_WRITES, host == ALLOC, made.uninitialized || made.source,
                                .written_at_once = made.source != NULL};
  if (clw_push_option(L, OPTIONS, "access")) options.kernel_access = clw_check_mode(L, -1, "access");
  if (host == USE) return push_shared_buffer(L, &made, options);
  return clw_push_contents(L, &made, clw_buffer_new(L, made.context, made.size, &options));
}

void clw_open_constructors(lua_State *L) {
  static const luaL_Reg functions[] = {{"array", lua_array}, {NULL, NULL}};
  static const luaL_Reg context_methods[] = {{"pinned", context_pinned}, {"buffer", context_buffer}, {NULL, NULL}};
  clw_add_public(L, functions);
  clw_add_methods(L, &clw_context_class, context_methods);
}
