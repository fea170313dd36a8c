// CLW_TRACE: a Chrome trace of slices and device memory. A process has one file, whichever state writes to it.
#ifndef CLW_TRACE_H
#define CLW_TRACE_H

#include "runtime/slice.h"

// Opens the file if CLW_TRACE names one.
void clw_trace_open(lua_State *L);

// The host's clock, in nanoseconds.
int64_t clw_trace_now(void);

// Gives the context a `trace_id` if there is a file, and makes it `traced` if there is that or a profile.
void clw_trace_context(lua_State *L, clw_context *context);

// For a context that has a `trace_id`. `queue` is NULL for a build.
void clw_trace_name_queue(clw_queue *queue);
void clw_trace_write(clw_context *context, clw_queue *queue, const clw_slice *slice);
void clw_trace_memory(const clw_context *context);

// Leaves the file valid as it stands; more may follow.
void clw_trace_flush(void);

#endif
