#ifndef CLW_KERNEL_H
#define CLW_KERNEL_H

#include "program/program.h"
#include "types/dtype.h"

typedef enum clw_parameter_kind {
  CLW_VALUE_PARAMETER,
  CLW_POINTER_PARAMETER,
  CLW_IMAGE_PARAMETER,
  CLW_SAMPLER_PARAMETER,
  CLW_PIPE_PARAMETER,
  CLW_UNKNOWN_PARAMETER, // The driver tells nothing of it, so the argument must say what it is.
} clw_parameter_kind;

typedef enum clw_address_space { CLW_GLOBAL, CLW_CONSTANT_SPACE, CLW_LOCAL, CLW_PRIVATE } clw_address_space;

typedef struct clw_parameter {
  char *name, *type; // As declared.
  char *title;       // For messages: "argument 2 (global float* x) of kernel 'saxpy'".
  char *element;     // What the value is or the pointer points to, typedefs resolved; NULL for void or unresolved.
  clw_parameter_kind kind;
  clw_address_space space;
  unsigned mode; // CLW_READS and CLW_WRITES: what the kernel may do with the memory.
  bool is_const;
  bool signless; // SPIR-V does not say whether an integer is signed.

  // Of `element`. A struct that the script has not declared has a size but no dtype.
  const clw_dtype *dtype;
  size_t size, align;
  const clw_dtype *layout;   // Of a struct that only the source declares, as far as the compiler has confirmed it.
  const clw_dtype *accepted; // The last struct that was found to agree with it.
  bool partial;              // `layout` lacks some of the fields.
  bool opaque;               // `element` is neither a struct nor a type of clw's, as a 128-bit integer is.
  bool unresolved;           // The compiler was asked about the type, and had no answer.
  size_t position;           // From 1.
  size_t value_offset, value_room; // Where its bytes go, counted from a launch's first clw_binding.
} clw_parameter;

// The element type, if it is a struct of which every field is known.
static inline const clw_dtype *clw_parameter_struct(const clw_parameter *parameter) {
  if (parameter->dtype) return parameter->dtype->scalar == CLW_STRUCT ? parameter->dtype : NULL;
  return parameter->partial ? NULL : parameter->layout;
}

// What a kernel needs and allows on one device.
typedef struct clw_fit {
  size_t most_items, local_size;
} clw_fit;

enum { CLW_REMEMBERED_SHAPES = 16 };

typedef struct clw_range {
  size_t rank;
  size_t items[3], group[3], offset[3]; // Beyond `rank`: 1, 1 and 0.
} clw_range;

// A range as the script gave it. Compared as bytes.
typedef struct clw_range_request {
  clw_range range;
  size_t group_rank, round_up;
  const clw_device *device;
} clw_range_request;

typedef struct clw_kernel {
  clw_counted counted;
  clw_context *context;
  clw_program *program;
  cl_kernel handle;
  char *driver_name;
  const char *name;
  size_t required_group[3]; // Zeros if there is none.
  bool binds_whole_buffers; // A view stands for all of its block, and the kernel is told its offset.
  clw_fit *fits;            // For each device of the context.

  // What the driver has been told, so that an unchanged argument is not set again.
  struct clw_binding *bound;
  size_t bindings_size;
  bool exported;            // C code may set arguments too.
  bool has_declared;        // SVM pointers.
  const char *refused_call; // Set when the driver refuses a launch before its enqueue.

  uint64_t launched_shapes[CLW_REMEMBERED_SHAPES]; // The latest first; see program/cache.h.
  bool has_new_shape;                              // Until it is launched with it.
  // What the last launch has passed, so that the next need not be checked for it again.
  clw_range_request checked_request;
  clw_range checked_range;
  const clw_device *limits_met_on; // Only if its arguments have the same sizes at every launch.

  size_t parameter_count;
  clw_parameter parameters[];
} clw_kernel;

extern const clw_class clw_kernel_class;

const clw_fit *clw_kernel_fit(const clw_kernel *kernel, const clw_device *device);

// signature.c: private.describe_kernel, and reading and showing the parameters that Lua makes of its answer.
int clw_describe_kernel(lua_State *L);
void clw_read_parameter(lua_State *L, const clw_kernel *kernel, clw_parameter *parameter); // From the table on top.
void clw_free_parameter(clw_state *state, clw_parameter *parameter);
void clw_push_parameter(lua_State *L, const clw_parameter *parameter);

// Creates a handle that lasts for the call.
cl_kernel clw_create_kernel_handle(lua_State *L, const clw_program *program, const char *name);

#endif
