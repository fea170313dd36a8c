// The memory object: a type and a shape over part of a block.
#ifndef CLW_VIEW_H
#define CLW_VIEW_H

#include "memory/block.h"
#include "types/shape.h"

typedef struct clw_view {
  clw_object object;
  clw_block *block; // Valid only while the object is live or the block is borrowed.
  const clw_dtype *dtype;
  size_t offset; // In bytes.
  size_t count;
  clw_shape shape;
  bool readonly;
  bool origin; // The memory itself, whose release releases its views.
  bool unseen; // clw's own way to a deferred result or its operand. Its accesses are CLW_FIRM.
} clw_view;

// The user value beside the context; see links.h. It is nil for memory that no pointer can be in or lead to.
enum { CLW_ANCHOR = CLW_PARENT + 1 };
// The next one is nil unless the memory is a deferred result or a stream; see deferred.c and stream.h.
enum { CLW_TREE = CLW_ANCHOR + 1 };

extern const clw_class clw_memory_class;

// clw_check for memory; it borrows the block. It computes a deferred result, and puts a buffer in the
// place of a stream, and so may run Lua.
clw_view *clw_check_view(lua_State *L, int index, const char *what);

// The same for a caller that needs no storage: a deferred result stays pending.
clw_view *clw_peek_view(lua_State *L, int index, const char *what);

static inline clw_view *clw_to_view(lua_State *L, int index) {
  return (clw_view *)clw_to_object(L, index, &clw_memory_class);
}

// Pushes the object of a new block. Set `readonly` on the result if it is.
clw_view *clw_push_memory(lua_State *L, clw_block *block, const clw_dtype *dtype, const clw_shape *shape);

// Pushes new zeroed host memory.
clw_view *clw_push_array(lua_State *L, const clw_dtype *dtype, const clw_shape *shape, const char *label);

// Pushes a view like `model` that belongs with the memory at `source`.
clw_view *clw_push_view(lua_State *L, const clw_view *model, int source);

static inline size_t clw_view_size(const clw_view *view) { return view->count * view->dtype->size; }

void clw_check_writable(lua_State *L, const clw_view *view);

// The largest power of two that divides a nonzero address or offset.
static inline size_t clw_alignment_of(uintptr_t address) { return address & -address; }

typedef struct clw_misalignment {
  const clw_device *device; // If it is the device that asks for the alignment, and not a type.
  uintptr_t address;        // Or offset.
  size_t needed;
  const char *hint;
} clw_misalignment;

_Noreturn void clw_raise_misaligned(lua_State *L, clw_misalignment fault, const char *format, ...) CLW_PRINTF(3, 4);

// "r", "w" or "rw" as CLW_READS and CLW_WRITES.
unsigned clw_check_mode(lua_State *L, int index, const char *what);
const char *clw_mode_name(unsigned mode);

// The clGetMemObjectInfo queries, which images and pipes have too.
extern const clw_constant clw_memory_types[], clw_memory_flags[];
#define CLW_MEMORY_QUERIES                                                                                             \
  CLW_QUERY_OF(CL_MEM_, TYPE, CLW_ENUM, clw_memory_types), CLW_QUERY_OF(CL_MEM_, FLAGS, CLW_BITS, clw_memory_flags),   \
      CLW_QUERY(CL_MEM_, SIZE, CLW_NUMBER), CLW_QUERY(CL_MEM_, OFFSET, CLW_NUMBER),                                    \
      CLW_QUERY(CL_MEM_, CONTEXT, CLW_HANDLE), CLW_QUERY(CL_MEM_, HOST_PTR, CLW_HANDLE),                               \
      CLW_QUERY(CL_MEM_, MAP_COUNT, CLW_NUMBER), CLW_QUERY(CL_MEM_, REFERENCE_COUNT, CLW_NUMBER),                      \
      CLW_QUERY(CL_MEM_, ASSOCIATED_MEMOBJECT, CLW_HANDLE), CLW_QUERY(CL_MEM_, USES_SVM_POINTER, CLW_BOOL),            \
      CLW_QUERY(CL_MEM_, PROPERTIES, CLW_ENUMS)

// access.c: m[i], m[i] = v, and the bytes of any memory on the host (its own, or a copy that lasts for the call).
int clw_get_element(lua_State *L);
int clw_set_element(lua_State *L);
const unsigned char *clw_read_bytes(lua_State *L, clw_block *block, size_t offset, size_t size);
// The bytes of the host array of numbers at `index`, for private functions that work on all of them.
unsigned char *clw_host_numbers(lua_State *L, int index, unsigned mode, const clw_view **view);
// Pushes the element of type `dtype` at a byte offset in the block of the memory at `index`.
void clw_push_element(lua_State *L, int index, const clw_dtype *dtype, size_t offset);
// The byte offset in the block of element number `key`; raises if it is outside the view.
size_t clw_check_element(lua_State *L, const clw_view *view, int key);
extern const luaL_Reg clw_access_methods[];

#endif
