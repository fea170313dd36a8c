// Maps: host arrays over device memory. Letting go of one only marks it; the unmap comes with the memory's next
// command, because a finalizer can neither wait nor raise.
#ifndef CLW_MAPPING_H
#define CLW_MAPPING_H

#include "memory/block.h"

typedef struct clw_mapping {
  clw_counted counted;
  clw_link link; // In the block's mappings.
  size_t begin, end;
  unsigned mode;
  void *address;   // What the driver's map call gave; NULL for memory that needs none.
  bool is_copy;    // The driver has no map: `address` is other memory, which is written back.
  clw_block *copy; // That memory, if it is the mapping's own.
  bool open;
} clw_mapping;

// Closed until clw_mapped_block_new opens it.
clw_mapping *clw_mapping_new(lua_State *L, size_t offset, size_t size, unsigned mode);

// Runs a map command, of which `request` has the call, the order, and a submit function that sets `address`.
void clw_run_map(lua_State *L, clw_block *block, clw_mapping *mapping, clw_request request);

// The block of the host array, which keeps the mapping open while it has views.
clw_block *clw_mapped_block_new(lua_State *L, clw_block *block, clw_mapping *mapping, unsigned char *host, size_t size);

// Raises clw-memory-mapped if a map stands in the way of this access.
void clw_check_not_mapped(lua_State *L, const clw_access *access);
bool clw_is_mapped(const clw_access *access);

// For a prepare hook: the check above, and the unmaps that are due.
void clw_prepare_mappings(lua_State *L, const clw_access *access, clw_queue *queue);

// For a destroy function. True if an unmap was enqueued, so that the memory is not yet fit for the pool.
bool clw_discard_mappings(clw_block *block);

#endif
