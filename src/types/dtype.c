#include "types/dtype.h"

#include <stdio.h>
#include <string.h>

#include "base/args.h"
#include "base/module.h"
#include "base/spelling.h"
#include "base/table.h"

#define TYPE(script_name, opencl_name, kind, bytes, lanes, room)                                                       \
  {                                                                                                                    \
    .name = (script_name), .c_name = (opencl_name), .scalar = (kind), .width = (lanes),                                \
    .size = (size_t)(bytes) * (room), .align = (size_t)(bytes) * (room)                                                \
  }

// A 3-vector takes the room of a 4-vector. Five of OpenCL C's vector names are scalars to NumPy, and to scripts as
// well, so those vectors are spelt with an x: "uintx8", "floatx16".
#define FAMILY(name, scalar, size, x8, x16)                                                                            \
  TYPE(name, name, scalar, size, 1, 1), TYPE(name "2", name "2", scalar, size, 2, 2),                                  \
      TYPE(name "3", name "3", scalar, size, 3, 4), TYPE(name "4", name "4", scalar, size, 4, 4),                      \
      TYPE(name x8 "8", name "8", scalar, size, 8, 8), TYPE(name x16 "16", name "16", scalar, size, 16, 16)
enum { FAMILY_SIZE = 6 };

static const clw_dtype builtins[] = {
    FAMILY("char", CLW_CHAR, 1, "", ""),     FAMILY("uchar", CLW_UCHAR, 1, "", ""),
    FAMILY("short", CLW_SHORT, 2, "", ""),   FAMILY("ushort", CLW_USHORT, 2, "", ""),
    FAMILY("int", CLW_INT, 4, "x", "x"),     FAMILY("uint", CLW_UINT, 4, "x", "x"),
    FAMILY("long", CLW_LONG, 8, "", ""),     FAMILY("ulong", CLW_ULONG, 8, "", ""),
    FAMILY("half", CLW_HALF, 2, "", ""),     FAMILY("float", CLW_FLOAT, 4, "", "x"),
    FAMILY("double", CLW_DOUBLE, 8, "", ""),
};

const clw_dtype clw_bool_dtype = TYPE("bool", "uchar", CLW_UCHAR, 1, 1, 1);

// In the order of clw_scalar.
static const char *const aliases[] = {"int8",  "uint8",  "int16",   "uint16",  "int32",  "uint32",
                                      "int64", "uint64", "float16", "float32", "float64"};

static const char names_key = 0;

const clw_dtype *clw_scalar_dtype(clw_scalar scalar) { return &builtins[(size_t)scalar * FAMILY_SIZE]; }

const clw_dtype *clw_find_c_dtype(const char *name) {
  for (size_t i = 0; i < CLW_COUNT(builtins); i++) {
    if (strcmp(builtins[i].c_name, name) == 0) return &builtins[i];
  }
  return NULL;
}

static const clw_dtype *look_up(lua_State *L, const char *name) {
  clw_push_registry_table(L, &names_key, NULL);
  lua_getfield(L, -1, name);
  const clw_dtype *type = lua_touserdata(L, -1);
  lua_pop(L, 2);
  return type;
}

bool clw_is_identifier(const char *text) {
  static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
  size_t length = strspn(text, letters);
  return length > 0 && length < CLW_LONGEST_NAME && text[length] == '\0' && !(text[0] >= '0' && text[0] <= '9');
}

typedef struct pointer_type {
  clw_dtype type;
  char name[2 * CLW_LONGEST_NAME], c_name[4 * CLW_LONGEST_NAME], target[2 * CLW_LONGEST_NAME];
} pointer_type;

// A struct may be pointed to before it is defined.
static const clw_dtype *make_pointer(lua_State *L, const char *target) {
  const clw_dtype *known = clw_find_dtype(L, target);
  if (!known && !clw_is_identifier(target)) return NULL;
  const char *name = clw_format(L, "%s*", known ? known->name : target);
  const clw_dtype *existing = look_up(L, name);
  if (existing) return existing;
  clw_push_registry_table(L, &names_key, NULL);
  pointer_type *made = lua_newuserdatauv(L, sizeof *made, 0);
  bool is_struct = known ? known->scalar == CLW_STRUCT : strcmp(target, "void") != 0;
  bool to_pointer = known && known->scalar == CLW_POINTER;
  snprintf(made->name, sizeof made->name, "%s", name);
  snprintf(made->target, sizeof made->target, "%s", known ? known->name : target);
  snprintf(made->c_name, sizeof made->c_name, to_pointer ? "%s%s global *" : "global %s%s *",
           is_struct ? "struct " : "", known ? known->c_name : target);
  made->type = (clw_dtype){.name = made->name,
                           .c_name = made->c_name,
                           .scalar = CLW_POINTER,
                           .width = 1,
                           .size = sizeof(void *),
                           .align = sizeof(void *),
                           .has_pointers = true,
                           .target = made->target};
  if (!look_up(L, name)) lua_setfield(L, -2, name);
  return look_up(L, name);
}

const clw_dtype *clw_find_dtype(lua_State *L, const char *name) {
  const clw_dtype *type = look_up(L, name);
  size_t length = strlen(name);
  if (type || length < 2 || length > CLW_LONGEST_NAME + 2 || name[length - 1] != '*') {
    return type ? type : clw_find_struct(L, name);
  }
  int top = lua_gettop(L);
  for (length--; length > 0 && name[length - 1] == ' ';) length--;
  type = make_pointer(L, clw_format(L, "%.*s", (int)length, name));
  lua_settop(L, top);
  return type;
}

const clw_dtype *clw_check_dtype(lua_State *L, int index) {
  const clw_dtype *type = clw_to_struct(L, index);
  if (type) return type;
  if (lua_type(L, index) != LUA_TSTRING) {
    clw_raise_expected(L, index, "the element type", "a name such as \"float\" or \"uchar4\", or a clw.struct");
  }
  const char *name = clw_check_string(L, index, "the element type");
  type = clw_find_dtype(L, name);
  if (type) return type;
  clw_nearest nearest = {.word = name};
  for (size_t i = 0; i < CLW_COUNT(builtins); i++) clw_nearest_offer(&nearest, builtins[i].name);
  for (size_t i = 0; i < CLW_COUNT(aliases); i++) clw_nearest_offer(&nearest, aliases[i]);
  clw_nearest_offer(&nearest, clw_bool_dtype.name);
  const char *hint = clw_format(L, "use '%s', another OpenCL C scalar or vector name, or a clw.struct",
                                nearest.name ? nearest.name : "float");
  clw_fail(L, CLW_INVALID_ARGUMENT, hint, "unknown element type '%.60s'%s", name, clw_did_you_mean(L, &nearest));
}

static int private_dtype(lua_State *L) {
  const clw_dtype *type = clw_check_dtype(L, 1);
  bool numeric = clw_is_numeric(type), is_float = numeric && type->scalar >= CLW_HALF;
  lua_createtable(L, 0, 8);
  clw_set_text(L, "name", type->name);
  clw_set_text(L, "scalar",
               type == &clw_bool_dtype ? type->name
               : numeric               ? clw_scalar_dtype(type->scalar)->name
                                       : NULL);
  clw_set_count(L, "size", type->size);
  clw_set_count(L, "align", type->align);
  clw_set_count(L, "width", type->width);
  clw_set_flag(L, "has_pointers", type->has_pointers);
  clw_set_flag(L, "float", is_float);
  clw_set_flag(L, "signed", is_float || (numeric && type->scalar % 2 == 0));
  return 1;
}

static void add_name(lua_State *L, const clw_dtype *type, const char *stem, size_t width) {
  clw_format(L, width > 1 ? "%sx%zu" : "%s", stem, width);
  lua_pushlightuserdata(L, (void *)(uintptr_t)type);
  lua_rawset(L, -3);
}

void clw_open_dtypes(lua_State *L) {
  static const luaL_Reg private_functions[] = {{"dtype", private_dtype}, {NULL, NULL}};
  clw_add_private(L, private_functions);
  clw_push_registry_table(L, &names_key, NULL);
  for (const clw_dtype *type = builtins; type < builtins + CLW_COUNT(builtins); type++) {
    add_name(L, type, type->name, 1);
    add_name(L, type, clw_scalar_dtype(type->scalar)->name, type->width);
    add_name(L, type, aliases[type->scalar], type->width);
  }
  add_name(L, &clw_bool_dtype, clw_bool_dtype.name, 1);
  lua_pop(L, 1);
}
