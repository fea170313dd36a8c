// Elements of any type between Lua values and bytes.
#ifndef CLW_ELEMENT_H
#define CLW_ELEMENT_H

#include "runtime/context.h"
#include "types/shape.h"

typedef struct clw_encoding {
  const char *code; // Of its errors.
  const char *what; // Names the value in them ...
  size_t position;  // ... with this number after it, unless it is 0.

  // For types with pointers: the stack index of a table that gets the anchor of each target, by offset from `base`.
  int links;
  const unsigned char *base;
  const clw_context *context; // That the targets must be of, or NULL.
} clw_encoding;

// Pushes a table for `links` and returns its index, or returns 0 if the type has no pointers.
int clw_push_new_links(lua_State *L, const clw_dtype *dtype);

// Raises "WHAT: problem".
_Noreturn void clw_raise_unfit(lua_State *L, const clw_encoding *encoding, const char *code, const char *hint,
                               const char *problem);

// Stores the value at `index` (absolute) in zeroed bytes. Metamethods may run.
void clw_encode(lua_State *L, int index, const clw_dtype *type, unsigned char *to, const clw_encoding *encoding);

// The same for a struct's member, which may be an array.
void clw_encode_member(lua_State *L, int index, const clw_member *member, unsigned char *to,
                       const clw_encoding *encoding);

// Stores a nested list of this shape.
void clw_encode_all(lua_State *L, int index, const clw_dtype *type, const clw_shape *shape, unsigned char *to,
                    clw_encoding *encoding);

// The shape that a nested list of such elements has, going by its first items.
clw_shape clw_table_shape(lua_State *L, int index, const clw_dtype *type);

typedef struct clw_decoding {
  bool read_only; // Whether tables are read-only copies.
  // For types with pointers: the stack index of the anchor, and the offset in its memory that `base` is a copy of.
  int anchor;
  const unsigned char *base;
  size_t offset;
} clw_decoding;

void clw_decode(lua_State *L, const clw_dtype *type, const unsigned char *from, const clw_decoding *decoding);

// About how much of Lua's memory one decoded element takes in a list.
size_t clw_decoded_size(const clw_dtype *type);

// What a pointer leads to is not known here. These two are supplied under clw_pointer_codec_key.
typedef struct clw_pointer_codec {
  void (*encode)(lua_State *L, int index, const clw_dtype *type, unsigned char *to, const clw_encoding *encoding);
  void (*decode)(lua_State *L, const clw_dtype *type, const unsigned char *from, const clw_decoding *decoding);
} clw_pointer_codec;

extern const char clw_pointer_codec_key;

// The lane of a vector that "x", "s3" or 2 names, from 0; `width` or more if none.
size_t clw_find_lane(lua_State *L, int key, size_t width);

// If the value is a read-only copy, pushes the plain table behind it; otherwise pushes the value itself.
void clw_push_unwrapped(lua_State *L, int index);

#endif
