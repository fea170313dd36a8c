// What the functions that make memory have in common: they all take `context, dtype, init, options`.
#ifndef CLW_CONSTRUCTORS_H
#define CLW_CONSTRUCTORS_H

#include "memory/view.h"

// The stack index of the options, once the arguments are read.
enum { CLW_CONSTRUCTOR_OPTIONS = 4 };

typedef struct clw_contents {
  clw_context *context;
  const clw_dtype *dtype;
  const char *label;
  bool uninitialized;
  clw_shape shape;
  size_t size;
  const clw_view *source; // NULL for zeros.
  bool source_is_own;     // It is a host array made here, which nothing else knows.
} clw_contents;

// `names` are the options, which include "label" and "uninitialized".
clw_contents clw_read_contents(lua_State *L, const char *const *names);

// Pushes the memory object of a new block, with the source copied into it. Returns 1.
int clw_push_contents(lua_State *L, const clw_contents *made, clw_block *block);

#endif
