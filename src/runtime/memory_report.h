// Telling the script who holds a context's memory: ctx:memory, and the errors for a lack of it.
#ifndef CLW_MEMORY_REPORT_H
#define CLW_MEMORY_REPORT_H

#include "runtime/context.h"

// What the system would still give the context, the budget aside; CLW_UNKNOWN_SIZE if nothing tells.
uint64_t clw_ask_free_memory(lua_State *L, clw_context *context);

_Noreturn void clw_raise_over_budget(lua_State *L, clw_context *context, size_t size);

// For a device that has no memory although the budget has. `call` is NULL, and `status` 0, if no driver was asked.
_Noreturn void clw_raise_refused_memory(lua_State *L, clw_context *context, size_t size, cl_int status,
                                        const char *call);

#endif
