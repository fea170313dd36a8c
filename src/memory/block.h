// One kind of memory: every array, buffer, file, map and SVM allocation is a block of bytes with a small table of
// operations. Each kind embeds a clw_block at the start of its own struct.
#ifndef CLW_BLOCK_H
#define CLW_BLOCK_H

#include "runtime/enqueue.h"

typedef struct clw_block clw_block;

struct clw_view;
struct clw_bind_request; // binding.h
struct clw_copy_plan;    // copy.h, with the next two
struct clw_copy_route;
struct clw_fill_route;

// All but `kind` are optional. Ordinary host memory needs nothing else.
typedef struct clw_block_type {
  const char *kind;    // What m.kind says.
  const char *noun;    // For messages; "a host array" without it.
  bool shareable;      // A buffer can be made over `host`.
  bool pointer_target; // Pointers can lead into it, so it needs an anchor.
  clw_resource_hooks hooks;
  void (*destroy)(clw_block *block);   // Frees what the kind holds; copes with a block that was only half made.
  void (*unclaimed)(clw_block *block); // Its last view has gone.
  void (*released)(lua_State *L, clw_block *block);     // After an explicit release. May raise.
  void (*open_to_host)(lua_State *L, clw_block *block); // Clears `host_closed`, waiting if it must.

  // How it would take part in this copy, and how it is filled now (NULL for on the host).
  const struct clw_copy_route *(*copy_route)(const clw_block *block, const struct clw_copy_plan *plan);
  const struct clw_fill_route *(*fill_route)(const clw_block *block);
  // Makes a kernel's argument of a part of it. False if the kernel must get a copy of that part instead.
  bool (*bind)(lua_State *L, struct clw_bind_request *request);
  // What C code gets for a view, if not its host address.
  void *(*handle)(lua_State *L, const struct clw_view *view);
  // Where the host always has the same bytes as `memory`, so that a map needs no others.
  unsigned char *(*host_twin)(const clw_block *block);
  const char *(*mode)(const clw_block *block); // What m.mode says.
} clw_block_type;

struct clw_block {
  clw_resource resource;
  const clw_block_type *type;
  clw_context *context; // NULL for memory that needs no device.
  uint64_t serial;      // Tells it from an earlier block at the same address.
  size_t size;

  // A block has one of these two.
  unsigned char *host;
  cl_mem memory;
  size_t guard;        // Debug mode: watched bytes on both sides. In `memory`, the data starts after the first of them.
  bool guard_in_doubt; // A launch has raised before they were checked.
  unsigned char guard_nan_size; // Of the type that they are NaNs of; 0 for none.

  bool host_closed;       // `host` cannot be used before `open_to_host`.
  bool maps_whole;        // While any part is mapped, no part can be used.
  unsigned kernel_access; // CLW_READS and CLW_WRITES.
  bool holds_pointers;
  bool links_stale; // A kernel may have moved the pointers in it; see links.h.
  const char *path; // Of a mapped file; owned by the kind.

  struct clw_pending *pending;   // It is a deferred result that is still to be computed; see deferred.h.
  struct clw_snapshot *snapshot; // The current one, which retains the block; see snapshot.h.

  clw_counted *unchecked_writer; // Debug mode: a held launch, whose overrun could not be looked for at once.
  clw_allocation allocation;
  struct clw_residence *residence; // Of a buffer that can spill; see spill.h.
  clw_link mappings, sub_buffers;
  clw_link host_pointers; // Of a root: the buffers that the driver has its bytes for.
  clw_command *upkeep;    // The last fill, map or unmap of clw's own, until its outcome is known.
};

// A borrowed, zeroed struct of `struct_size` bytes. `owner` is the context, another block or NULL; `label` may be NULL.
void *clw_block_new(lua_State *L, const clw_block_type *type, size_t struct_size, void *owner, clw_context *context,
                    const char *label);

// Makes the block a second way to the bytes of `other` from `offset`. The caller keeps `other` alive.
void clw_block_alias(clw_block *block, const clw_block *other, size_t offset);

static inline clw_access clw_block_access(clw_block *block, size_t offset, size_t size, unsigned mode) {
  return (clw_access){&block->resource, offset, offset + size, mode};
}

static inline cl_mem_flags clw_access_flags(unsigned kernel_access) {
  return kernel_access == CLW_READS    ? CL_MEM_READ_ONLY
         : kernel_access == CLW_WRITES ? CL_MEM_WRITE_ONLY
                                       : CL_MEM_READ_WRITE;
}

// The flag that makes a driver allocate at once, where it would otherwise abort at first use for lack of memory.
static inline cl_mem_flags clw_eager_flag(const clw_context *context) {
  const clw_device *device = context->device;
  return clw_has_quirk(device, CLW_QUIRK_LAZY_ALLOCATION_ABORTS) && device->shares_host_memory ? CL_MEM_ALLOC_HOST_PTR
                                                                                               : 0;
}

// Whether kernels can take it. Its commands then go to the queues of its context.
static inline bool clw_is_device_memory(const clw_block *block) { return block->type->bind != NULL; }

// Whether the host can use `host` with no more ado.
static inline bool clw_is_quiet(const clw_block *block) {
  const clw_resource *root = block->resource.root;
  return block->host && !block->host_closed && clw_is_unused(root) && clw_list_empty(&root->spoiled_link);
}

// For a block with `host`: waits until these bytes can be read (CLW_READS) or written (CLW_WRITES), and returns them.
unsigned char *clw_host_access(lua_State *L, clw_block *block, size_t offset, size_t size, unsigned mode);

// Brings device memory up to date for C code, which knows nothing of the commands that clw has put off or has running.
void clw_prepare_for_export(lua_State *L, const clw_access *access);

// Enqueues a CLW_STRICT write of the whole block, and remembers it as `upkeep`.
void clw_enqueue_upkeep(lua_State *L, clw_block *block, clw_request request);

// True, once, if the last upkeep has ended in failure, so that what it should have done is still to do.
bool clw_upkeep_failed(clw_block *block);

// What debug mode puts in uninitialized memory: NaN as a float, -1 as an integer.
enum { CLW_POISON = 0xFF };

// Debug mode's part in making device memory, which is supplied under clw_guard_operations_key.
typedef struct clw_guard_operations {
  size_t (*size)(const clw_context *context, size_t size);
  void (*write)(lua_State *L, const clw_block *block);
} clw_guard_operations;

extern const char clw_guard_operations_key;

// The `guard` that a block of `size` bytes gets, which is 0 outside debug mode; and its bytes, once it is allocated.
size_t clw_guard_size(lua_State *L, const clw_context *context, size_t size);
void clw_write_guards(lua_State *L, const clw_block *block);

// array.c: zeroed host memory, and page-locked memory that may hold anything.
clw_block *clw_array_new(lua_State *L, size_t size, const char *label);
clw_block *clw_pinned_new(lua_State *L, clw_context *context, size_t size, const char *label, bool *zeroed);

#endif
