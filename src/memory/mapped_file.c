// All maps of one file are the same memory, whatever their paths, offsets and addresses. So each is an alias of one
// root, whose offsets are the file's, and that is what commands are ordered by. The root lasts as long as any of them,
// and so does the file's identity, which the system cannot give to another while it is mapped.
#include "memory/mapped_file.h"

#include <string.h>

#include "base/bulk_file.h"
#include "base/collector.h"
#include "base/error.h"
#include "base/os_file.h"

// A map costs the process little, but their number is limited and each keeps a replaced file on the disk.
#define LEAST_MAP_WEIGHT (CLW_MIB / 8)
#define MOST_MAP_WEIGHT (16 * CLW_MIB)
#define MOST_KEPT_RESIDENT (32 * CLW_MIB)

typedef struct file_root {
  clw_block block;
  clw_file_id id;
  bool listed;
} file_root;

typedef struct file_map {
  clw_block block;
  file_root *root;
  void *pages;
  size_t mapped_size;
  bool in_memory, expects_bulk;
  char path[];
} file_map;

static int compare(const file_root *root, const clw_file_id *id) { return memcmp(&root->id, id, sizeof *id); }

// Where this file is in the sorted list, or would go.
static size_t position_of(const clw_stack *roots, const clw_file_id *id) {
  size_t low = 0, high = roots->count;
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    if (compare(roots->items[middle], id) < 0) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

static void destroy_root(clw_block *block) {
  const file_root *self = (file_root *)block;
  if (!self->listed) return;
  clw_stack *roots = &block->resource.counted.state->mapped_files;
  size_t at = position_of(roots, &self->id);
  memmove(&roots->items[at], &roots->items[at + 1], (--roots->count - at) * sizeof(void *));
}

// Retained.
static file_root *root_of(lua_State *L, const clw_file_id *id) {
  static const clw_block_type type = {.kind = "file", .destroy = destroy_root};
  // Made before the search, because making it can run a finalizer that changes the list.
  file_root *made = clw_block_new(L, &type, sizeof *made, NULL, NULL, NULL);
  clw_state *state = clw_state_of(L);
  clw_stack *roots = &state->mapped_files;
  size_t at = position_of(roots, id);
  if (at < roots->count && compare(roots->items[at], id) == 0) return clw_retain(roots->items[at]);
  if (!clw_stack_reserve(state, roots)) clw_raise_no_host_memory(L, 0);
  memmove(&roots->items[at + 1], &roots->items[at], (roots->count++ - at) * sizeof(void *));
  roots->items[at] = made;
  made->id = *id;
  made->listed = true;
  return clw_retain(made);
}

static void destroy_map(clw_block *block) {
  const file_map *self = (file_map *)block;
  clw_finish_chore(block->resource.counted.state, CLW_CHORE_PREFAULT);
  clw_finish_chore(block->resource.counted.state, CLW_CHORE_EVICT);
  if (self->pages) clw_os_unmap(self->pages, self->mapped_size);
  clw_drop(self->root);
}

const char *clw_map_file(lua_State *L, FILE *file, const char *path, size_t offset, size_t size, bool writable,
                         clw_block **block) {
  static const clw_block_type type = {.kind = "array", .shareable = true, .destroy = destroy_map};
  size_t path_size = strlen(path) + 1, weight = LEAST_MAP_WEIGHT + clw_min(size, MOST_MAP_WEIGHT);
  clw_collect_if_due(L, weight);
  file_map *self = clw_block_new(L, &type, sizeof *self + path_size, NULL, NULL, NULL);
  self->mapped_size = clw_max(offset + size, 1);
  const char *reason = clw_os_map(file, self->mapped_size, writable, &self->pages);
  if (reason && clw_collect(L)) reason = clw_os_map(file, self->mapped_size, writable, &self->pages);
  clw_file_id id;
  if (!reason) reason = clw_os_file_id(file, &id);
  if (reason) return reason;
  self->in_memory = writable && size >= CLW_BULK_FROM && clw_os_is_in_memory(file);
  self->root = root_of(L, &id);
  clw_block_alias(&self->block, &self->root->block, offset);
  self->block.host = (unsigned char *)self->pages + offset;
  self->block.size = size;
  self->block.path = memcpy(self->path, path, path_size);
  if (!writable) self->block.kernel_access = CLW_READS;
  clw_set_weight(self, weight);
  *block = &self->block;
  return NULL;
}

// tmpfs need not know which pages are dirty, so there a read fault makes many of them writable at once. A disk's file
// system goes through the records of a written page again when it is unmapped, under one lock for the whole file. That
// takes a tenth of the time while they are still in the writer's cache.
clw_paging clw_begin_bulk_write(clw_block *block, size_t size) {
  if (size < CLW_BULK_FROM || block->type->destroy != destroy_map) return (clw_paging){0};
  file_map *self = (file_map *)block;
  if (self->in_memory) return (clw_paging){clw_prefault_reads, NULL};
  // Only once, since the advice waits for all paging on other threads.
  if (!self->expects_bulk) clw_os_expect_bulk(self->pages, self->mapped_size);
  self->expects_bulk = true;
  return (clw_paging){clw_prefault_writes, block->size > MOST_KEPT_RESIDENT ? clw_evict : NULL};
}
