// A stream is memory with no storage at all. It has a type, a shape and views like any other; what its elements are is
// known only to lua/clw/internal/stream, which gets every request for them.
#ifndef CLW_STREAM_H
#define CLW_STREAM_H

#include "memory/view.h"

extern const clw_block_type clw_stream_type;

static inline bool clw_is_stream(const clw_block *block) { return block->type == &clw_stream_type; }

// Calls a function of `private.streams` with the `count` values on top of the stack, and leaves one result.
void clw_ask_streams(lua_State *L, const char *name, int count);

// Puts a read-only buffer with the stream's values in its place on the stack.
clw_view *clw_replace_by_buffer(lua_State *L, int index);

// clw_check_view for a caller that reads on the host: a stream is replaced by a host array.
clw_view *clw_check_host_readable(lua_State *L, int index, const char *what);

// clw_check_view for the memory that a method writes. A stream is replaced by its array.
clw_view *clw_check_destination(lua_State *L, int index, const char *what);

// clw_check_view for a caller that deals with streams itself.
clw_view *clw_check_view_or_stream(lua_State *L, int index, const char *what);

#endif
