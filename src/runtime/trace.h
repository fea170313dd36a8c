// CLW_TRACE: a Chrome trace of commands and device memory. A process has one file, whichever state writes to it.
#ifndef CLW_TRACE_H
#define CLW_TRACE_H

#include "runtime/enqueue.h"

// Opens the file if CLW_TRACE names one.
void clw_trace_open(lua_State *L);

// Gives the context a `trace_id` if tracing is on. Nothing below is called for a context without one.
void clw_trace_context(lua_State *L, clw_context *context);

void clw_trace_note_command(lua_State *L, clw_command *command, const clw_request *request);
void clw_trace_command(clw_command *command); // When it ends.
void clw_trace_discard(clw_command *command);
void clw_trace_memory(const clw_context *context);

// Leaves the file valid as it stands; more may follow.
void clw_trace_flush(void);

#endif
