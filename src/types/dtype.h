// Element types. Each lives as long as the Lua state, and equal types are the same pointer.
#ifndef CLW_DTYPE_H
#define CLW_DTYPE_H

#include "base/object.h"

typedef enum clw_scalar {
  CLW_CHAR,
  CLW_UCHAR,
  CLW_SHORT,
  CLW_USHORT,
  CLW_INT,
  CLW_UINT,
  CLW_LONG,
  CLW_ULONG,
  CLW_HALF,
  CLW_FLOAT,
  CLW_DOUBLE,
  CLW_POINTER,
  CLW_STRUCT,
} clw_scalar;

typedef struct clw_dtype clw_dtype;

typedef struct clw_member {
  const char *name;
  const clw_dtype *type;
  size_t offset;
  size_t length; // Of an array; 0 for a single value.
} clw_member;

struct clw_dtype {
  const char *name;
  const char *c_name; // In OpenCL C.
  clw_scalar scalar;
  bool has_pointers;
  size_t width; // 1 unless it is a vector.
  size_t size, align;
  const char *target; // The name of what a pointer points to.
  size_t member_count;
  const clw_member *members;
};

// NULL if there is none of that name. A struct's name means its latest definition.
const clw_dtype *clw_find_dtype(lua_State *L, const char *name);

// By its name in OpenCL C, where "uint8" is a vector.
const clw_dtype *clw_find_c_dtype(const char *name);

// From a name or a clw.struct.
const clw_dtype *clw_check_dtype(lua_State *L, int index);

const clw_dtype *clw_scalar_dtype(clw_scalar scalar);

// Lua booleans, stored as uchar. Any byte but 0 is true.
extern const clw_dtype clw_bool_dtype;

enum { CLW_LONGEST_NAME = 64 };
bool clw_is_identifier(const char *text);

static inline bool clw_is_numeric(const clw_dtype *type) { return type->scalar < CLW_POINTER; }
static inline bool clw_is_number(const clw_dtype *type) {
  return clw_is_numeric(type) && type->width == 1 && type != &clw_bool_dtype;
}

// struct.c
extern const clw_class clw_struct_class;
const clw_dtype *clw_find_struct(lua_State *L, const char *name);
const clw_dtype *clw_to_struct(lua_State *L, int index);   // NULL for any other value.
void clw_push_struct(lua_State *L, const clw_dtype *type); // nil for any other type.
// Raises "WHAT: ..." with the nearest name.
const clw_member *clw_check_member(lua_State *L, const clw_dtype *type, int key, const char *code, const char *what);

#endif
