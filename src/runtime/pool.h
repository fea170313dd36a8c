// Driver memory that nothing uses any more, kept for the next request of exactly its size.
#ifndef CLW_POOL_H
#define CLW_POOL_H

#include "base/opencl.h"
#include "base/state.h"

struct clw_context;

typedef struct clw_storage {
  cl_mem memory;
  void *pinned; // Its mapped address, for pinned host memory.
  size_t size;
  cl_mem_flags flags;
} clw_storage;

enum { CLW_POOL_BUCKETS = 61 };

typedef struct clw_shelf {
  clw_link by_age;
  size_t count, bytes;
} clw_shelf;

typedef struct clw_pool {
  clw_link buckets[CLW_POOL_BUCKETS];
  clw_link released[CLW_POOL_BUCKETS]; // Buffers that only commands hold, by size; see memory/buffer.c.
  clw_shelf device, pinned;
} clw_pool;

void clw_pool_init(clw_pool *pool);

// Fills in storage whose size and flags are set, if the pool has such.
bool clw_pool_take(struct clw_context *context, clw_storage *storage, bool pinned);

// No command may be using the storage. What the pool has no room for goes back to the driver.
void clw_pool_give(struct clw_context *context, const clw_storage *storage);

// Gives the oldest device memory back until at most `bytes` are left.
void clw_pool_shrink(struct clw_context *context, size_t bytes);
void clw_pool_empty(struct clw_context *context);

#endif
