// Reading and writing memory as Lua values: m[i], set, totable, tobytes.
#include <limits.h>

#include "base/args.h"
#include "memory/copy.h"
#include "memory/links.h"
#include "memory/stream.h"
#include "types/element.h"
#include "types/number.h"

const unsigned char *clw_read_bytes(lua_State *L, clw_block *block, size_t offset, size_t size) {
  if (block->host) return clw_host_access(L, block, offset, size, CLW_READS);
  clw_block *copy = clw_array_new(L, size, NULL);
  clw_copy(L, clw_linear_copy(copy, 0, block, offset, size),
           (clw_order){.queue = clw_default_queue(L, block->context)});
  return copy->host;
}

unsigned char *clw_host_numbers(lua_State *L, int index, unsigned mode, const clw_view **view) {
  *view = clw_check_view(L, index, "the array");
  if (!(*view)->block->host || !clw_is_numeric((*view)->dtype))
    clw_raise_expected(L, index, "the array", "numbers in host memory");
  if (mode & CLW_WRITES) clw_check_writable(L, *view);
  return clw_host_access(L, (*view)->block, (*view)->offset, clw_view_size(*view), mode);
}

static void write_bytes(lua_State *L, clw_block *block, size_t offset, const unsigned char *bytes, size_t size) {
  if (block->host) {
    memcpy(clw_host_access(L, block, offset, size, CLW_WRITES), bytes, size);
    return;
  }
  clw_block *copy = clw_array_new(L, size, NULL);
  memcpy(copy->host, bytes, size);
  clw_copy(L, clw_linear_copy(block, offset, copy, 0, size),
           (clw_order){.queue = clw_default_queue(L, block->context)});
}

// Making Lua values can run a finalizer that unmaps or changes the memory, so they are made from a copy.
static const unsigned char *read_for_decoding(lua_State *L, clw_block *block, const clw_dtype *dtype, size_t offset,
                                              size_t size) {
  const unsigned char *bytes = clw_read_bytes(L, block, offset, size);
  return block->host && !clw_is_number(dtype) ? memcpy(clw_scratch(L, size, 1), bytes, size) : bytes;
}

void clw_push_element(lua_State *L, int index, const clw_dtype *dtype, size_t offset) {
  clw_block *block = clw_check_view(L, index, NULL)->block;
  lua_getiuservalue(L, index, CLW_ANCHOR);
  clw_decoding decoding = {true, lua_gettop(L), read_for_decoding(L, block, dtype, offset, dtype->size),
                           block->resource.root_offset + offset};
  clw_decode(L, dtype, decoding.base, &decoding);
  lua_remove(L, -2);
}

// False if it is a whole number outside the view.
static bool find_element(lua_State *L, const clw_view *view, int key, size_t *offset) {
  lua_Integer position = 0;
  if (!clw_to_integer(L, key, &position)) {
    if (lua_type(L, key) == LUA_TNUMBER && fabs(lua_tonumber(L, key)) >= 0x1p63) return false;
    clw_raise_expected(L, key, "the index", "a whole number");
  }
  if ((size_t)position - 1 >= view->count) return false;
  *offset = view->offset + ((size_t)position - 1) * view->dtype->size;
  return true;
}

size_t clw_check_element(lua_State *L, const clw_view *view, int key) {
  size_t offset = 0;
  if (find_element(L, view, key, &offset)) return offset;
  const char *got = clw_describe(L, key);
  clw_fail(L, CLW_OUT_OF_RANGE, clw_format(L, "elements count from 1 to #m, which is %zu", view->count),
           "index %s is outside the %zu elements", got, view->count);
}

// The address of a plain number that nothing stands in the way of, or NULL.
static inline unsigned char *find_quickly(lua_State *L, const clw_view *view) {
  if (!view || !clw_is_live(&view->object) || !clw_is_number(view->dtype) || !clw_is_quiet(view->block)) return NULL;
  size_t position = (size_t)lua_tointeger(L, 2) - 1;
  return position < view->count ? view->block->host + view->offset + position * view->dtype->size : NULL;
}

static int get_slowly(lua_State *L) {
  const clw_view *view = clw_check_view_or_stream(L, 1, NULL);
  size_t offset = 0;
  if (!find_element(L, view, 2, &offset)) {
    lua_pushnil(L);
  } else if (clw_is_stream(view->block)) {
    clw_ask_streams(L, "element", lua_gettop(L));
  } else {
    clw_push_element(L, 1, view->dtype, offset);
  }
  return 1;
}

static int return_all(lua_State *L, int status, lua_KContext context) {
  (void)status;
  (void)context;
  return lua_gettop(L);
}

// Keys that are not numbers go to a function that lua/clw keeps in the metatable.
static int pass_to_lua(lua_State *L, const char *name) {
  if (!clw_to_view(L, 1) || luaL_getmetafield(L, 1, name) == LUA_TNIL) {
    clw_fail(L, CLW_INVALID_ARGUMENT, "index memory, after require \"clw\"", "cannot index %s with %s",
             clw_describe(L, 1), clw_describe(L, 2));
  }
  lua_insert(L, 1);
  lua_callk(L, lua_gettop(L) - 1, LUA_MULTRET, 0, return_all);
  return lua_gettop(L);
}

int clw_get_element(lua_State *L) {
  if (lua_type(L, 2) != LUA_TNUMBER) return pass_to_lua(L, "__pick");
  const clw_view *view = clw_to_view(L, 1);
  const unsigned char *element = find_quickly(L, view);
  if (!element) return clw_protected_call(L, clw_state_of(L), get_slowly, "m[i]");
  clw_push_number(L, view->dtype->scalar, element);
  return 1;
}

// Stores the value on top of the stack in one part of the element at `offset`.
static void store(lua_State *L, const clw_view *view, size_t offset, const clw_member *part) {
  int value = lua_gettop(L);
  size_t size = clw_max(part->length, 1) * part->type->size;
  unsigned char *bytes = clw_scratch(L, size, 1);
  clw_encoding encoding = {CLW_INVALID_ARGUMENT,
                           "element",
                           (offset - view->offset) / view->dtype->size + 1,
                           clw_push_new_links(L, part->type),
                           bytes,
                           view->block->context};
  clw_encode_member(L, value, part, bytes, &encoding);
  if (encoding.links) clw_links(L)->refresh(L, 1);
  clw_check_view(L, 1, NULL); // A metamethod may have released it.
  write_bytes(L, view->block, offset + part->offset, bytes, size);
  if (encoding.links)
    clw_links(L)->store(L, 1, offset + part->offset, part->type, clw_max(part->length, 1), encoding.links, false);
}

static int set_slowly(lua_State *L) {
  lua_settop(L, 3);
  const clw_view *view = clw_check_destination(L, 1, NULL);
  store(L, view, clw_check_element(L, view, 2), &(clw_member){.type = view->dtype});
  return 0;
}

int clw_set_element(lua_State *L) {
  if (lua_type(L, 2) != LUA_TNUMBER) return pass_to_lua(L, "__assign");
  const clw_view *view = clw_to_view(L, 1);
  unsigned char *element = find_quickly(L, view);
  if (!element || view->readonly || lua_type(L, 3) != LUA_TNUMBER ||
      !clw_list_empty(&view->block->resource.root->watches) || !clw_store_number(L, 3, view->dtype->scalar, element)) {
    return clw_protected_call(L, clw_state_of(L), set_slowly, "m[i] = v");
  }
  view->block->resource.root->version++;
  return 0;
}

static clw_member check_part(lua_State *L, const clw_dtype *type) {
  if (type->scalar == CLW_STRUCT) return *clw_check_member(L, type, 3, CLW_INVALID_ARGUMENT, "set");
  if (type->width == 1) {
    clw_fail(L, CLW_INVALID_ARGUMENT, "assign the element itself: m[i] = v", "set: %s has no fields", type->name);
  }
  size_t lane = clw_find_lane(L, 3, type->width);
  if (lane >= type->width) {
    const char *got = clw_describe(L, 3),
               *code = lua_type(L, 3) == LUA_TNUMBER ? CLW_OUT_OF_RANGE : CLW_INVALID_ARGUMENT;
    clw_fail(L, code, clw_format(L, "name it 1 to %zu, or as OpenCL C does: \"x\", \"y\", \"s0\"", type->width),
             "set: %s is not a component of %s", got, type->name);
  }
  const clw_dtype *scalar = clw_scalar_dtype(type->scalar);
  return (clw_member){.type = scalar, .offset = lane * scalar->size};
}

static int memory_set(lua_State *L) {
  lua_settop(L, 4);
  const clw_view *view = clw_check_destination(L, 1, NULL);
  size_t offset = clw_check_element(L, view, 2);
  clw_member part = check_part(L, view->dtype);
  store(L, view, offset, &part);
  lua_settop(L, 1);
  return 1;
}

static inline void push_numbers(lua_State *L, clw_scalar scalar, size_t size, const unsigned char *from, size_t count) {
  for (size_t i = 0; i < count; i++) {
    clw_push_number(L, scalar, from + i * size);
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
}

// Lua takes its memory unasked. Reading memory that is not the host's makes a copy first.
static void need_room_in_lua(lua_State *L, const clw_view *view, size_t element_size) {
  size_t size = view->count * element_size + (view->block->host ? 0 : clw_view_size(view));
  if (size < CLW_MIB) return; // The headroom is there for such values.
  clw_need_host_room(L, size, "convert it slice by slice");
  clw_check_view(L, 1, NULL); // A finalizer may have released it.
}

static int memory_totable(lua_State *L) {
  const clw_view *view = clw_check_host_readable(L, 1, NULL);
  const clw_dtype *type = view->dtype;
  if (view->count > INT_MAX / 2) {
    clw_fail(L, CLW_HOST_OOM, "convert it slice by slice", "totable: %zu elements are too many for a Lua table",
             view->count);
  }
  need_room_in_lua(L, view, clw_decoded_size(type));
  lua_getiuservalue(L, 1, CLW_ANCHOR);
  lua_createtable(L, (int)view->count, 0);
  clw_check_view(L, 1, NULL);
  const unsigned char *bytes = read_for_decoding(L, view->block, type, view->offset, clw_view_size(view));
  if (type == clw_scalar_dtype(CLW_FLOAT)) {
    push_numbers(L, CLW_FLOAT, sizeof(float), bytes, view->count);
  } else if (clw_is_number(type)) {
    push_numbers(L, type->scalar, type->size, bytes, view->count);
  } else {
    clw_decoding decoding = {false, lua_gettop(L) - 1, bytes, view->block->resource.root_offset + view->offset};
    for (size_t i = 0; i < view->count; i++) {
      clw_decode(L, type, bytes + i * type->size, &decoding);
      lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
  }
  return 1;
}

static int memory_tobytes(lua_State *L) {
  const clw_view *view = clw_check_host_readable(L, 1, NULL);
  size_t size = clw_view_size(view);
  need_room_in_lua(L, view, view->dtype->size);
  lua_pushlstring(L, (const char *)clw_read_bytes(L, view->block, view->offset, size), size);
  return 1;
}

const luaL_Reg clw_access_methods[] = {
    {"set", memory_set}, {"totable", memory_totable}, {"tobytes", memory_tobytes}, {NULL, NULL}};
