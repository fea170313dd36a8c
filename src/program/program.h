// Programs as the driver builds them. Sources, diagnostics and signatures are the business of lua/clw/internal/program.
#ifndef CLW_PROGRAM_H
#define CLW_PROGRAM_H

#include "runtime/context.h"

typedef struct clw_program {
  clw_counted counted;
  clw_context *context;
  cl_program handle;
  char *defines; // "A=1 B=2", for slices; or NULL.
} clw_program;

extern const clw_class clw_program_class;

// Pushes a program over a handle that C code made, and retains it.
void clw_push_outside_program(lua_State *L, clw_context *context, cl_program handle);

#endif
