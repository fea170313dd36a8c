// Memory of a type with pointers must keep their targets alive. The code that knows what pointers lead to does that,
// and is told here of every change. Offsets are bytes in the block of the memory named, and stack indices are absolute.
#ifndef CLW_MEMORY_LINKS_H
#define CLW_MEMORY_LINKS_H

#include "base/module.h"
#include "memory/copy.h"
#include "memory/view.h"

typedef struct clw_link_operations {
  // Gives the new memory object on top of the stack its anchor.
  void (*add_anchor)(lua_State *L);
  // `count` encoded values were stored at `offset`. If `repeated`, `links` describes one, which they all are.
  void (*store)(lua_State *L, int memory, size_t offset, const clw_dtype *dtype, size_t count, int links,
                bool repeated);
  void (*copy)(lua_State *L, int to, int from, const clw_copy_plan *plan);
  // Comes before a change. If a kernel may have moved the pointers, it reads the memory and finds their targets again.
  void (*refresh)(lua_State *L, int memory);
  void (*drop)(lua_State *L, int memory);
} clw_link_operations;

extern const char clw_link_operations_key;

static inline const clw_link_operations *clw_links(lua_State *L) { return clw_operations(L, &clw_link_operations_key); }

#endif
