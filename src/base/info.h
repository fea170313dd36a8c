// clGet*Info queries as tables, from which the fields of objects come.
#ifndef CLW_INFO_H
#define CLW_INFO_H

#include "base/opencl.h"
#include "base/state.h"

typedef enum clw_answer {
  CLW_STRING,
  CLW_NUMBER, // Unsigned, of whatever width the driver answers with.
  CLW_BOOL,
  CLW_SIZES,    // A list of size_t.
  CLW_WORDS,    // Separated by spaces; a set.
  CLW_NAMES,    // Separated by semicolons; a list.
  CLW_BITS,     // A set of `constants`.
  CLW_ENUM,     // One of `constants`.
  CLW_ENUMS,    // A list of pointer-sized `constants` or numbers, without its closing 0.
  CLW_VERSION,  // "3.0.0"
  CLW_VERSIONS, // A list of {name, version}.
  CLW_HANDLE,   // Light userdata, or nil for NULL.
} clw_answer;

// Lists of these end with a NULL name. Names are written as in the headers, and shown in lower case.
typedef struct clw_constant {
  const char *name;
  cl_ulong value;
} clw_constant;

typedef struct clw_query {
  const char *name;
  cl_uint id;
  clw_answer answer;
  const clw_constant *constants;
} clw_query;

#define CLW_CONSTANT(prefix, name)                                                                                     \
  { #name, prefix##name }
#define CLW_QUERY(prefix, name, answer)                                                                                \
  { #name, prefix##name, answer, NULL }
#define CLW_QUERY_OF(prefix, name, answer, constants)                                                                  \
  { #name, prefix##name, answer, constants }

// A clGet*Info function, over an object's target.
typedef cl_int (*clw_ask)(void *target, cl_uint id, size_t size, void *value, size_t *size_returned);

// Pushes the answer, or nil if the driver lacks the query.
void clw_push_query(lua_State *L, const clw_query *query, clw_ask ask, void *target);

// The raw answer in scratch memory with a zero byte after it, or NULL if the driver lacks the query.
void *clw_ask_raw(lua_State *L, clw_ask ask, void *target, cl_uint id, size_t *size);

cl_ulong clw_answer_number(const void *answer, size_t size);

// Pushes the name of `value` in lower case, or the number if it has none.
void clw_push_constant(lua_State *L, const clw_constant *constants, cl_ulong value);

#endif
