// Pipes: queues of packets in device memory, which only kernels can use.
#ifndef CLW_PIPE_H
#define CLW_PIPE_H

#include "memory/block.h"
#include "types/dtype.h"

typedef struct clw_pipe {
  clw_block block;
  const clw_dtype *dtype;
  size_t packets;
} clw_pipe;

extern const clw_class clw_pipe_class;

#endif
