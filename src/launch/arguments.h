// From a launch's Lua arguments to what the driver is given, by the kernel's signature.
#ifndef CLW_ARGUMENTS_H
#define CLW_ARGUMENTS_H

#include "memory/binding.h"
#include "program/kernel.h"

// A part of a block that the kernel cannot be given, so that it gets a copy.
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

  // There is room for one of each for every parameter, and for the kernel; for two if `wary`.
  clw_access *accesses;
  const clw_parameter **accessors; // Through which each access is made.
  size_t access_count;
  clw_counted **kept;
  size_t kept_count;

  int first; // The stack index of the first argument.
  size_t local_size;
  int reached; // The stack index of a list of anchors that stored pointers lead from; nil while there are none.
  bool follows_pointers; // That list is not nil.
  size_t declared_from;  // The accesses from here on are SVM that only stored pointers lead to.
  clw_bounce *bounces;
  bool dry;
  bool wary; // Sub-buffers need care on this device; see bounce.c.
} clw_arguments;

// Binds the value at `index` (absolute).
void clw_bind(lua_State *L, clw_arguments *arguments, size_t position, int index);

// Raises clw-invalid-kernel-arg: "TITLE: needs EXPECTED, got ...". `hint` may be NULL.
_Noreturn void clw_raise_wrong_argument(lua_State *L, const clw_parameter *parameter, int index, const char *expected,
                                        const char *hint);

void clw_add_access(clw_arguments *arguments, const clw_parameter *parameter, clw_access access);

// elements.c: raises unless the kernel reads elements of the type `given` rightly.
void clw_check_type(lua_State *L, const clw_arguments *arguments, const clw_parameter *parameter,
                    const clw_dtype *given, int index);
// Raises if a struct has a field that the kernel's has too, in another place or of another kind.
void clw_check_fields(lua_State *L, const clw_parameter *parameter, const clw_dtype *given);
// Raises if scalars for a pointer to 3-vectors are packed in threes.
void clw_check_triples(lua_State *L, const clw_parameter *parameter, const clw_dtype *given, const clw_shape *shape);
// What encodes a table for a struct of the source: that, or the script's struct of the same name. May be NULL.
const clw_dtype *clw_struct_for_value(lua_State *L, const clw_parameter *parameter, int index);
bool clw_takes_struct(const clw_parameter *parameter); // Or another type that goes by its size.
const char *clw_element_name(const clw_parameter *parameter);
const char *clw_struct_hint(lua_State *L, const clw_parameter *parameter);

// bounce.c: what a launch does where the driver cannot take a view as it is.
// If `wary`: whether the other arguments rule a sub-buffer out. May make it exact.
bool clw_must_bounce(lua_State *L, const clw_arguments *arguments, clw_bind_request *request, int index, unsigned mode);
// If `wary`: orders a launch that uses a sub-buffer as if it used all of the buffer.
void clw_add_parent_access(clw_arguments *arguments, const clw_parameter *parameter, clw_block *block, unsigned mode);
// Turns `part` into a view of a copy of it, and returns the kernel's access to that.
clw_access clw_bounce_part(lua_State *L, clw_arguments *arguments, clw_view *part, unsigned mode);
// Enqueues the copies that come before the launch, or those that take its results back.
void clw_copy_bounces(lua_State *L, const clw_bounce *bounces, clw_order order, bool back);

// launch_limits.c: raises unless the device can take the bound arguments. Returns the local memory of a group.
size_t clw_check_launch_limits(lua_State *L, const clw_arguments *arguments);

// Debug mode's checks around a launch, which are supplied under clw_launch_checks_key.
typedef struct clw_launch_checks {
  void (*before)(lua_State *L, const clw_arguments *arguments);
  void (*after)(lua_State *L, const clw_arguments *arguments, const clw_command *launch);
} clw_launch_checks;

extern const char clw_launch_checks_key;

// The part of `protect` in a launch, under clw_launch_observers_key. The observer is borrowed.
typedef struct clw_launch_observers {
  clw_observer *(*observe)(lua_State *L, const clw_arguments *arguments, const clw_range *range);
} clw_launch_observers;

extern const char clw_launch_observers_key;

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

// explicit.c: clw.local_mem and clw.value.
typedef struct clw_explicit {
  clw_object object; // The CLW_PARENT of a value is its links table.
  const clw_dtype *dtype;
  size_t count;
  unsigned char bytes[];
} clw_explicit;

extern const clw_class clw_local_mem_class, clw_value_class;

#endif
