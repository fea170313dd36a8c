// Arguments that say what they are: clw.local_mem and clw.value.
#include "base/args.h"
#include "base/module.h"
#include "launch/arguments.h"
#include "types/element.h"

static int lua_local_mem(lua_State *L) {
  const clw_dtype *dtype = clw_check_dtype(L, 1);
  clw_shape shape = clw_flat(clw_check_count(L, 2, "the count", CLW_INVALID_SIZE));
  if (clw_shape_size(L, &shape, dtype) == 0) {
    clw_fail(L, CLW_INVALID_SIZE, "ask for at least one element", "local_mem: OpenCL has no empty local memory");
  }
  clw_explicit *self = clw_push_object(L, &clw_local_mem_class, sizeof *self, NULL, 0);
  self->dtype = dtype;
  self->count = shape.extents[0];
  return 1;
}

static int lua_value(lua_State *L) {
  const clw_dtype *dtype = clw_check_dtype(L, 1);
  lua_settop(L, 2);
  int links = clw_push_new_links(L, dtype);
  clw_explicit *self = clw_push_object(L, &clw_value_class, sizeof *self + dtype->size, NULL, links);
  self->dtype = dtype;
  clw_encode(L, 2, dtype, self->bytes, &(clw_encoding){CLW_INVALID_ARGUMENT, "value", 0, links, self->bytes, NULL});
  return 1;
}

static void get_dtype(lua_State *L, void *self) { lua_pushstring(L, ((clw_explicit *)self)->dtype->name); }

static void get_count(lua_State *L, void *self) { lua_pushinteger(L, (lua_Integer)((clw_explicit *)self)->count); }

static void get_size(lua_State *L, void *target) {
  const clw_explicit *self = target;
  lua_pushinteger(L, (lua_Integer)self->count * (lua_Integer)self->dtype->size);
}

static void get_value(lua_State *L, void *target) {
  const clw_explicit *self = target;
  clw_decode(L, self->dtype, self->bytes, &(clw_decoding){.read_only = true, .base = self->bytes});
}

static const char *describe(lua_State *L, const clw_object *object) {
  return clw_format(L, "a clw.%s of %s", object->class->name, ((const clw_explicit *)object)->dtype->name);
}

static const clw_field local_mem_fields[] = {{"dtype", get_dtype}, {"count", get_count}, {"size", get_size}, {0}};
static const clw_field value_fields[] = {{"dtype", get_dtype}, {"value", get_value}, {0}};

const clw_class clw_local_mem_class = {
    .name = "local_mem", .fields = local_mem_fields, .plain = true, .describe = describe};
const clw_class clw_value_class = {.name = "value", .fields = value_fields, .plain = true, .describe = describe};

void clw_open_arguments(lua_State *L) {
  static const luaL_Reg functions[] = {{"local_mem", lua_local_mem}, {"value", lua_value}, {NULL, NULL}};
  clw_define_class(L, &clw_local_mem_class);
  clw_define_class(L, &clw_value_class);
  clw_add_public(L, functions);
}
