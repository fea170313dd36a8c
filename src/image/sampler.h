// Samplers, which say how a kernel reads an image.
#ifndef CLW_SAMPLER_H
#define CLW_SAMPLER_H

#include "runtime/context.h"

typedef struct clw_sampler {
  clw_counted counted;
  clw_context *context;
  cl_sampler handle;
  uint64_t serial; // Tells it from an earlier sampler at the same address.
  bool normalized;
  int addressing, filter; // Positions among their names.
} clw_sampler;

extern const clw_class clw_sampler_class;

#endif
