// slice, rows, reshape, reinterpret: other ways to see the same memory.
#include <math.h>

#include "base/args.h"
#include "base/module.h"
#include "memory/view.h"

static lua_Integer check_position(lua_State *L, int index, size_t count) {
  lua_Integer position = 0;
  if (!clw_to_integer(L, index, &position)) {
    // A whole number too large for an integer is outside, like any other that is too large.
    bool whole =
        lua_type(L, index) == LUA_TNUMBER && fabs(lua_tonumber(L, index)) >= 0x1p63 && isfinite(lua_tonumber(L, index));
    return whole ? -1 : clw_check_integer(L, index, "a position");
  }
  return position < 0 ? position + 1 + (lua_Integer)count : position;
}

// Narrows the first dimension of `model` to the positions in arguments 2 and 3.
static int push_part(lua_State *L, clw_view model, const char *items) {
  size_t count = model.shape.extents[0];
  lua_settop(L, 3);
  lua_Integer first = check_position(L, 2, count),
              last = lua_isnil(L, 3) ? (lua_Integer)count : check_position(L, 3, count);
  if (first < 1 || last < first - 1 || last > (lua_Integer)count) {
    const char *from = clw_describe(L, 2), *to = lua_isnil(L, 3) ? "the end" : clw_describe(L, 3);
    const char *hint =
        clw_format(L, "positions go from 1 to %zu, or from -1 backwards; j = i - 1 gives an empty view", count);
    clw_fail(L, CLW_OUT_OF_RANGE, hint, "%s: from %s to %s is outside the %zu %s", clw_state_of(L)->call, from, to,
             count, items);
  }
  model.shape.extents[0] = 1;
  model.offset += (size_t)(first - 1) * clw_shape_count(&model.shape) * model.dtype->size;
  model.shape.extents[0] = (size_t)(last - (first - 1));
  clw_push_view(L, &model, 1);
  return 1;
}

static int memory_slice(lua_State *L) {
  clw_view model = *clw_peek_view(L, 1, NULL);
  model.shape = clw_flat(model.count);
  return push_part(L, model, "elements");
}

static int memory_rows(lua_State *L) {
  clw_view model = *clw_peek_view(L, 1, NULL);
  if (model.shape.rank == 0) model.shape = clw_flat(1);
  return push_part(L, model, "rows");
}

// Gathers the dimensions into a list at index 2, with a -1 worked out from the others.
static void gather_dimensions(lua_State *L, size_t count) {
  bool listed = lua_gettop(L) == 2 && lua_istable(L, 2);
  size_t rank = listed ? clw_check_list(L, 2, "the shape") : (size_t)lua_gettop(L) - 1, known = 1;
  if (rank > CLW_MOST_DIMENSIONS) clw_raise_too_many_dimensions(L);
  if (!listed && rank == 0) clw_raise_expected(L, 2, "the shape", "one or more dimensions");
  lua_newtable(L);
  lua_Integer open = 0;
  for (lua_Integer i = 1; i <= (lua_Integer)rank; i++) {
    lua_Integer extent = 0;
    if (listed) {
      lua_geti(L, 2, i);
    } else {
      lua_pushvalue(L, (int)i + 1);
    }
    if (clw_to_integer(L, -1, &extent) && extent == -1 && !open) {
      open = i;
    } else {
      known *= clw_check_count(L, -1, "each dimension", CLW_INVALID_SIZE);
    }
    lua_rawseti(L, -2, i);
  }
  if (open) {
    lua_pushinteger(L, known ? (lua_Integer)(count / known) : 0);
    lua_rawseti(L, -2, open);
  }
  lua_replace(L, 2);
}

static int memory_reshape(lua_State *L) {
  clw_view model = *clw_peek_view(L, 1, NULL);
  gather_dimensions(L, model.count);
  model.shape = clw_check_shape(L, 2);
  if (clw_shape_size(L, &model.shape, model.dtype) != clw_view_size(&model)) {
    clw_fail(L, CLW_INVALID_ARGUMENT, "the dimensions must multiply to #m; one of them may be -1, and is worked out",
             "reshape: the new shape has %zu elements, and the memory has %zu", clw_shape_count(&model.shape),
             model.count);
  }
  clw_push_view(L, &model, 1);
  return 1;
}

static int memory_reinterpret(lua_State *L) {
  clw_view model = *clw_peek_view(L, 1, NULL);
  const clw_dtype *old = model.dtype, *type = clw_check_dtype(L, 2);
  size_t size = clw_view_size(&model);
  if (type != old && type->has_pointers) {
    clw_fail(L, CLW_INVALID_ARGUMENT, "make memory of that type, and store svm:pointer(i) in it",
             "reinterpret: %s holds pointers, which cannot be made from other bytes", type->name);
  }
  if (size % type->size) {
    clw_fail(L, CLW_INVALID_ARGUMENT, clw_format(L, "slice it to a multiple of %zu bytes first", type->size),
             "reinterpret: %zu bytes are not a whole number of %s", size, type->name);
  }
  if (model.offset % type->size) {
    const char *hint = "reinterpret the whole memory first, and then take the slice";
    clw_raise_misaligned(L, (clw_misalignment){NULL, model.offset, type->size, hint},
                         "reinterpret: the view starts at byte %zu, which is not a multiple of the %zu bytes of %s",
                         model.offset, type->size, type->name);
  }
  size_t *last = model.shape.rank ? &model.shape.extents[model.shape.rank - 1] : NULL;
  if (last && *last * old->size % type->size == 0) {
    *last = *last * old->size / type->size;
  } else if (type->size != old->size) {
    model.shape = clw_flat(size / type->size);
  }
  model.dtype = type;
  if (type != old && old->has_pointers) model.readonly = true;
  clw_push_view(L, &model, 1);
  return 1;
}

static int memory_overlaps(lua_State *L) {
  const clw_view *a = clw_peek_view(L, 1, NULL), *b = clw_peek_view(L, 2, "the other memory");
  const clw_resource *x = &a->block->resource, *y = &b->block->resource;
  size_t a_begin = x->root_offset + a->offset, b_begin = y->root_offset + b->offset;
  bool shared = clw_max(a_begin, b_begin) < clw_min(a_begin + clw_view_size(a), b_begin + clw_view_size(b));
  lua_pushboolean(L, x->root == y->root && shared);
  return 1;
}

static int private_root_offset(lua_State *L) {
  const clw_view *view = clw_peek_view(L, 1, "the memory");
  lua_pushinteger(L, (lua_Integer)view->block->resource.root_offset + (lua_Integer)view->offset);
  return 1;
}

void clw_open_views(lua_State *L) {
  static const luaL_Reg methods[] = {{"slice", memory_slice},       {"rows", memory_rows},
                                     {"reshape", memory_reshape},   {"reinterpret", memory_reinterpret},
                                     {"overlaps", memory_overlaps}, {NULL, NULL}};
  static const luaL_Reg private_functions[] = {{"root_offset", private_root_offset}, {NULL, NULL}};
  clw_add_methods(L, &clw_memory_class, methods);
  clw_add_private(L, private_functions);
}
