// Pointers into SVM. A script can make one only from memory, so every one is aligned and leads somewhere known.
#ifndef CLW_POINTER_H
#define CLW_POINTER_H

#include "memory/view.h"
#include "types/element.h"

// Its CLW_PARENT is the anchor of its target: nil for clw.null, and for a stray address that a kernel stored.
typedef struct clw_pointer {
  clw_object object;
  const clw_dtype *dtype;
  uintptr_t address;
  size_t offset; // In the target's block.
  bool readonly;
} clw_pointer;

extern const clw_class clw_pointer_class;

static inline bool clw_is_null(const clw_pointer *pointer) { return !pointer->dtype; }

// Pushes the memory object that the pointer at `index` leads into. Raises if that is released or unknown.
clw_view *clw_push_pointee(lua_State *L, int index);

// Whether memory of `given` may stand behind a pointer to `wanted`: the same type, or the scalar of its vector.
bool clw_can_point_to(const clw_dtype *wanted, const clw_dtype *given);

// Raises clw-misaligned, with both alignments.
void clw_check_pointer_alignment(lua_State *L, uintptr_t address, size_t align, const char *type, const char *what);

#endif
