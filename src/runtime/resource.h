// What commands read and write, and which of them a new one must follow.
#ifndef CLW_RESOURCE_H
#define CLW_RESOURCE_H

#include "base/counted.h"
#include "base/opencl.h"

struct clw_queue;
typedef struct clw_command clw_command;
typedef struct clw_resource clw_resource;

typedef struct clw_failure {
  cl_int status; // 0 for none.
  bool batched;  // The driver reported it for several commands together.
  const char *call;
  uint64_t serial, cause;      // The command's, and that of the one whose failure led to it.
  const void *context, *queue; // Only to compare: they may have gone.
} clw_failure;

enum {
  CLW_READS = 1,
  CLW_WRITES = 2,
  CLW_OVERWRITES = 4, // Every byte of the range is written, and none is read.
  CLW_ON_HOST = 8,    // Through the host address, not the device's.
  CLW_STRICT = 16,    // clw's own upkeep, which is ordered even against unordered commands, and skips the hooks.
  CLW_FIRM = 32,      // Work that the script cannot know the time of, which is ordered even against unordered commands.
};

// Bytes [begin, end) of a resource.
typedef struct clw_access {
  clw_resource *resource;
  size_t begin, end;
  unsigned mode;
} clw_access;

// Both may enqueue commands of their own, and raise. `queue` is NULL for host work.
typedef struct clw_resource_hooks {
  // Before a command is ordered. It may leave out work that an overwrite makes needless only if `will_run`.
  void (*prepare)(lua_State *L, const clw_access *access, struct clw_queue *queue, bool will_run);
  // After a command that writes was accepted.
  void (*written)(lua_State *L, const clw_access *access, struct clw_queue *queue);
} clw_resource_hooks;

// What a command keeps alive until it ends, and the range that later commands are ordered by.
typedef struct clw_use {
  clw_command *command;
  clw_counted *kept;
  clw_resource *root; // NULL for what is only kept.
  size_t begin, end;
  unsigned mode;
  bool unordered;

  bool listed; // In one of the root's trees, until a later use makes it redundant.
  struct clw_use *left, *right;
  size_t reach; // The greatest `end` here and below.
} clw_use;

struct clw_resource {
  clw_counted counted;
  const clw_resource_hooks *hooks; // Optional.
  clw_resource *root;              // Itself, unless it is a second way to the bytes of another, from `root_offset`.
  size_t root_offset;
  size_t use_count; // How many of its references are commands'.

  // Of a root.
  clw_use *writers, *readers;
  const struct clw_queue *line; // The in-order queue of all those uses, if they have one. Only to compare.
  uint64_t version;             // Grows with every write.
  clw_link watches;             // See watch.h.
  clw_link spoiled_link;        // See failure.h.
  clw_failure failure;
  size_t spoiled_begin, spoiled_end;

  // See clw_hand_over.
  clw_resource *heir, *testator;
  clw_use inherited;
};

void clw_resource_init(clw_resource *resource, const clw_resource_hooks *hooks);
void clw_resource_end(clw_resource *resource);

static inline bool clw_is_unused(const clw_resource *root) { return !root->writers && !root->readers; }

static inline void clw_describe_use(clw_use *use, const clw_access *access, bool unordered) {
  clw_resource *resource = access->resource;
  use->kept = &resource->counted;
  use->root = resource->root;
  use->begin = resource->root_offset + access->begin;
  use->end = resource->root_offset + access->end;
  use->mode = access->mode;
  use->unordered = unordered;
}

// The listed use after `previous` (NULL at first) that `use` must follow, or NULL.
clw_use *clw_next_conflict(const clw_use *use, const clw_use *previous);

void clw_list_use(clw_use *use);
void clw_unlist_use(clw_use *use); // Harmless twice.

// For two roots that trade their storage: each takes over the running commands of the other.
bool clw_can_move_uses(const clw_resource *root);
void clw_swap_uses(clw_resource *a, clw_resource *b);

// Whether nothing holds this root but commands that end, in order, on `queue`.
bool clw_can_hand_over(const clw_resource *root, const struct clw_queue *queue);

// For a new root that takes the storage of such a one: it is written only after those commands, and outlives them.
void clw_hand_over(clw_resource *old, clw_resource *heir);

#endif
