// From Lua values to bytes.
#include "base/args.h"
#include "base/module.h"
#include "types/element.h"
#include "types/number.h"

const char clw_pointer_codec_key = 0;

int clw_push_new_links(lua_State *L, const clw_dtype *dtype) {
  if (!dtype->has_pointers) return 0;
  lua_newtable(L);
  return lua_gettop(L);
}

void clw_raise_unfit(lua_State *L, const clw_encoding *encoding, const char *code, const char *hint,
                     const char *problem) {
  if (encoding->position) clw_fail(L, code, hint, "%s %zu: %s", encoding->what, encoding->position, problem);
  clw_fail(L, code, hint, "%s: %s", encoding->what, problem);
}

static _Noreturn void raise_wrong_kind(lua_State *L, int index, const clw_encoding *encoding, const char *type,
                                       const char *expected) {
  const char *problem = clw_format(L, "%s needs %s, got %s", type, expected, clw_describe(L, index));
  clw_raise_unfit(L, encoding, encoding->code, clw_format(L, "pass %s", expected), problem);
}

static void encode_number(lua_State *L, int index, clw_scalar scalar, unsigned char *to, const clw_encoding *encoding) {
  const char *name = clw_scalar_dtype(scalar)->name;
  if (lua_type(L, index) != LUA_TNUMBER) raise_wrong_kind(L, index, encoding, name, "a number");
  if (clw_store_number(L, index, scalar, to)) return;
  const char *problem = clw_format(L, "%s does not fit %s", clw_describe(L, index), name);
  clw_raise_unfit(L, encoding, encoding->code, clw_format(L, "%s holds %s", name, clw_scalar_range(scalar)), problem);
}

static void encode_bool(lua_State *L, int index, unsigned char *to, const clw_encoding *encoding) {
  lua_Integer number = lua_toboolean(L, index);
  if (!lua_isboolean(L, index) && !(clw_to_integer(L, index, &number) && (number == 0 || number == 1)))
    raise_wrong_kind(L, index, encoding, clw_bool_dtype.name, "true or false");
  *to = (unsigned char)number;
}

static void encode_list(lua_State *L, int index, const clw_member *list, unsigned char *to,
                        const clw_encoding *encoding) {
  bool is_table = lua_istable(L, index);
  size_t length = is_table ? clw_list_length(L, index, encoding->what) : 0;
  if (length != list->length) {
    const char *expected = clw_format(L, "a list of %zu %s", list->length, list->type->name);
    if (!is_table) raise_wrong_kind(L, index, encoding, list->name, expected);
    const char *problem = clw_format(L, "%s needs %s, got a list of %zu", list->name, expected, length);
    clw_raise_unfit(L, encoding, encoding->code, clw_format(L, "pass %s", expected), problem);
  }
  for (size_t i = 0; i < length; i++) {
    lua_geti(L, index, (lua_Integer)i + 1);
    clw_encode(L, lua_gettop(L), list->type, to + i * list->type->size, encoding);
    lua_pop(L, 1);
  }
}

void clw_encode_member(lua_State *L, int index, const clw_member *member, unsigned char *to,
                       const clw_encoding *encoding) {
  if (member->length) {
    encode_list(L, index, member, to, encoding);
  } else {
    clw_encode(L, index, member->type, to, encoding);
  }
}

static void encode_struct(lua_State *L, int index, const clw_dtype *type, unsigned char *to,
                          const clw_encoding *encoding) {
  if (!lua_istable(L, index)) raise_wrong_kind(L, index, encoding, type->name, "a table keyed by field");
  clw_push_unwrapped(L, index);
  int table = lua_gettop(L);
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1))
    clw_check_member(L, type, table + 1, encoding->code, encoding->what);
  for (const clw_member *member = type->members; member < type->members + type->member_count; member++) {
    if (lua_getfield(L, table, member->name) != LUA_TNIL)
      clw_encode_member(L, table + 1, member, to + member->offset, encoding);
    lua_pop(L, 1);
  }
  lua_pop(L, 1);
}

void clw_encode(lua_State *L, int index, const clw_dtype *type, unsigned char *to, const clw_encoding *encoding) {
  if (clw_is_number(type)) {
    encode_number(L, index, type->scalar, to, encoding);
    return;
  }
  clw_need_stack(L, LUA_MINSTACK);
  if (type == &clw_bool_dtype) {
    encode_bool(L, index, to, encoding);
  } else if (type->scalar == CLW_STRUCT) {
    encode_struct(L, index, type, to, encoding);
  } else if (type->scalar == CLW_POINTER) {
    const clw_pointer_codec *codec = clw_operations(L, &clw_pointer_codec_key);
    codec->encode(L, index, type, to, encoding);
  } else {
    encode_list(L, index, &(clw_member){type->name, clw_scalar_dtype(type->scalar), 0, type->width}, to, encoding);
  }
}

// Values are popped in batches, and each common type gets a loop of its own: both show in a table of millions.
static inline size_t store_numbers(lua_State *L, int index, clw_scalar scalar, size_t size, unsigned char *to,
                                   size_t count) {
  enum { BATCH = 64 };
  int top = lua_gettop(L);
  clw_need_stack(L, BATCH);
  size_t done = 0;
  for (bool fits = true; fits && done < count; lua_settop(L, top)) {
    for (size_t end = clw_min(count, done + BATCH); done < end; done++) {
      fits = lua_rawgeti(L, index, (lua_Integer)done + 1) == LUA_TNUMBER &&
             clw_store_number(L, -1, scalar, to + done * size);
      if (!fits) break;
    }
  }
  return done;
}

// As many of the list's first items as are plain numbers that fit.
static size_t store_plain_numbers(lua_State *L, int index, const clw_dtype *type, unsigned char *to, size_t count) {
  if (!clw_is_number(type)) return 0;
  switch (type->scalar) {
    case CLW_FLOAT: return store_numbers(L, index, CLW_FLOAT, sizeof(float), to, count);
    case CLW_DOUBLE: return store_numbers(L, index, CLW_DOUBLE, sizeof(double), to, count);
    case CLW_INT: return store_numbers(L, index, CLW_INT, sizeof(int32_t), to, count);
    default: return store_numbers(L, index, type->scalar, type->size, to, count);
  }
}

// `encoding->position` counts the elements stored so far.
static void encode_level(lua_State *L, int index, const clw_dtype *type, const clw_shape *shape, size_t level,
                         unsigned char *to, clw_encoding *encoding) {
  size_t count = shape->extents[level], done = 0;
  if (level > 0 && (!lua_istable(L, index) || clw_list_length(L, index, "a row") != count)) {
    clw_fail(L, encoding->code, "give every row the same length",
             "the row after element %zu is not a list of %zu like the first", encoding->position, count);
  }
  bool innermost = level + 1 == shape->rank;
  if (innermost) done = store_plain_numbers(L, index, type, to + encoding->position * type->size, count);
  encoding->position += done;
  clw_need_stack(L, LUA_MINSTACK);
  for (; done < count; done++) {
    lua_geti(L, index, (lua_Integer)done + 1);
    if (innermost) {
      unsigned char *element = to + encoding->position++ * type->size;
      clw_encode(L, lua_gettop(L), type, element, encoding);
    } else {
      encode_level(L, lua_gettop(L), type, shape, level + 1, to, encoding);
    }
    lua_pop(L, 1);
  }
}

void clw_encode_all(lua_State *L, int index, const clw_dtype *type, const clw_shape *shape, unsigned char *to,
                    clw_encoding *encoding) {
  encoding->position = 0;
  encode_level(L, index, type, shape, 0, to, encoding);
}

// Whether the value on top of the stack is a row rather than an element.
static bool is_row(lua_State *L, const clw_dtype *type) {
  if (!lua_istable(L, -1)) return false;
  if (type->width == 1 && type->scalar != CLW_STRUCT) return true;
  clw_push_unwrapped(L, -1);
  bool nested = lua_geti(L, -1, 1) == LUA_TTABLE;
  lua_pop(L, 2);
  return nested;
}

clw_shape clw_table_shape(lua_State *L, int index, const clw_dtype *type) {
  clw_shape shape = {0};
  int top = lua_gettop(L);
  clw_need_stack(L, CLW_MOST_DIMENSIONS + LUA_MINSTACK);
  lua_pushvalue(L, index);
  do {
    if (shape.rank == CLW_MOST_DIMENSIONS) clw_raise_too_many_dimensions(L);
    shape.extents[shape.rank++] = clw_list_length(L, -1, "the values");
    if (shape.extents[shape.rank - 1] == 0) {
      clw_check_list(L, -1, "the values");
      break;
    }
    if (lua_rawgeti(L, -1, 0) != LUA_TNIL) {
      clw_fail(L, CLW_INVALID_ARGUMENT, "number the values from 1",
               "the table has a value at index 0, which would be lost");
    }
    lua_pop(L, 1);
    lua_geti(L, -1, 1);
  } while (is_row(L, type));
  lua_settop(L, top);
  return shape;
}
