// A binding is what the driver is given for one parameter of a kernel. Each kind of device memory makes its own.
#ifndef CLW_BINDING_H
#define CLW_BINDING_H

#include "memory/view.h"

typedef enum clw_binding_kind {
  CLW_UNBOUND,
  CLW_BIND_VALUE,
  CLW_BIND_HANDLE,
  CLW_BIND_ADDRESS,
  CLW_BIND_LOCAL
} clw_binding_kind;

typedef struct clw_binding {
  size_t kind;     // A clw_binding_kind.
  size_t size;     // Of a value or of local memory.
  void *handle;    // A cl_mem, a cl_sampler or an SVM address.
  uint64_t serial; // Tells a handle from an earlier one at the same address.
} clw_binding;

// A view for a pointer parameter.
typedef struct clw_bind_request {
  const clw_view *part;
  const clw_device *device;
  const char *title, *element; // Of the parameter, for messages.
  size_t align;                // Of what it points to.
  bool exact;                  // The driver must not see the memory beyond the view.

  clw_binding *binding; // The answer ...
  clw_counted *kept;    // ... and what the launch must keep alive besides the block, if anything.
} clw_bind_request;

#endif
