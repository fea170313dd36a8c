// From a launch's Lua arguments to what the driver is given, by the kernel's signature.
#ifndef CLW_BINDING_H
#define CLW_BINDING_H

#include "memory/view.h"
#include "program/kernel.h"

typedef enum clw_binding_kind {
  CLW_UNBOUND,
  CLW_BIND_VALUE,
  CLW_BIND_HANDLE,
  CLW_BIND_SVM,
  CLW_BIND_LOCAL
} clw_binding_kind;

// Compared as bytes with the one that the driver has.
typedef struct clw_binding {
  size_t kind;     // A clw_binding_kind.
  size_t size;     // Of a value or of local memory.
  void *handle;    // A cl_mem, a cl_sampler or an SVM address.
  uint64_t serial; // Tells a handle from an earlier one at the same address.
} clw_binding;

// Fallback SVM that starts where no sub-buffer can: the kernel gets a copy.
typedef struct clw_bounce {
  struct clw_bounce *next;
  clw_block *block, *copy;
  size_t offset, size;
  unsigned mode;
} clw_bounce;

typedef struct clw_arguments {
  clw_kernel *kernel;
  const clw_device *device;
  clw_binding *bindings; // One for each parameter, followed by the values' bytes.

  // Room for one of each for every parameter, and for the kernel.
  clw_access *accesses;
  const clw_parameter **accessors; // Through which each access is made.
  size_t access_count;
  clw_counted **kept;
  size_t kept_count;

  int first; // The stack index of the first argument.
  size_t local_size;
  int reached; // The stack index of a list of anchors that stored pointers lead from; nil while there are none.
  size_t declared_from; // The accesses from here on are SVM that only stored pointers lead to.
  clw_bounce *bounces;
  bool dry;
} clw_arguments;

// Binds the value at `index` (absolute).
void clw_bind(lua_State *L, clw_arguments *arguments, size_t position, int index);

// Raises clw-invalid-kernel-arg: "TITLE: needs EXPECTED, got ...". `hint` may be NULL.
_Noreturn void clw_raise_wrong_argument(lua_State *L, const clw_parameter *parameter, int index, const char *expected,
                                        const char *hint);

void clw_add_access(clw_arguments *arguments, const clw_parameter *parameter, clw_access access);

// launch_limits.c: raises unless the device can take the bound arguments. Returns the local memory of a group.
size_t clw_check_launch_limits(lua_State *L, const clw_arguments *arguments);

// overrun.c: debug mode's checks after a launch, and before it for held launches that have run since.
void clw_check_overruns(lua_State *L, const clw_arguments *arguments, const clw_command *launch);
void clw_check_earlier_overruns(lua_State *L, const clw_arguments *arguments);

typedef struct clw_declared {
  clw_counted counted;
  size_t count;
  void *addresses[];
} clw_declared;

// set_arguments.c: tells the driver what has changed since the last launch. `declared` may be NULL.
cl_int clw_set_arguments(clw_kernel *kernel, const clw_binding *bindings, const clw_declared *declared);

// bind_objects.c: images, samplers and pipes. False if the value is none of those and the parameter asks for none.
bool clw_bind_object(lua_State *L, clw_arguments *arguments, const clw_parameter *parameter, clw_binding *binding,
                     int index);

// reach.c: notes that the kernel can follow the pointers of the anchor (or the links table) on top of the stack, which
// is popped; and adds all that they lead to, through any depth, to the accesses.
void clw_reach_from(lua_State *L, clw_arguments *arguments, bool is_links);
void clw_follow_pointers(lua_State *L, clw_arguments *arguments);
// After the launch: any memory that it could write may now point to any that it could see.
void clw_note_moved_pointers(lua_State *L, const clw_arguments *arguments);

// explicit.c: clw.local_mem and clw.value.
typedef struct clw_explicit {
  clw_object object; // The CLW_PARENT of a value is its links table.
  const clw_dtype *dtype;
  size_t count;
  unsigned char bytes[];
} clw_explicit;

extern const clw_class clw_local_mem_class, clw_value_class;

#endif
