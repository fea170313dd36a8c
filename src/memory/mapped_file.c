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
  size_t prepared_from, prepared_to; // Probably writable without a fault.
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

// tmpfs need not know which pages are dirty, so there a read fault makes many of them writable at once.
static clw_piece_work prefault_for(file_map *self) {
  if (self->in_memory) return clw_prefault_reads;
  // Only once, since the advice waits for all paging on other threads.
  if (!self->expects_bulk) clw_os_expect_bulk(self->pages, self->mapped_size);
  self->expects_bulk = true;
  return clw_prefault_writes;
}

static file_map *map_for_bulk(clw_block *block, size_t size) {
  return size >= CLW_BULK_FROM && block->type->destroy == destroy_map ? (file_map *)block : NULL;
}

static bool is_prepared(const file_map *self, size_t offset, size_t size) {
  return self->prepared_from <= offset && offset + size <= self->prepared_to;
}

clw_piece_work clw_begin_bulk_write(clw_block *block, size_t offset, size_t size) {
  file_map *self = map_for_bulk(block, size);
  return self && !is_prepared(self, offset, size) ? prefault_for(self) : NULL;
}

void clw_prepare_to_write(clw_block *block, size_t offset, size_t size, size_t upcoming) {
  file_map *self = map_for_bulk(block, size);
  if (!self) return;
  clw_state *state = block->resource.counted.state;
  clw_finish_chore(state, CLW_CHORE_PREFAULT);
  if (!is_prepared(self, offset, size)) {
    clw_run_in_bulk(state, clw_paging_job(prefault_for(self), block->host + offset, size));
    self->prepared_from = offset;
  }
  clw_start_chore(state, CLW_CHORE_PREFAULT, clw_paging_job(prefault_for(self), block->host + offset + size, upcoming));
  self->prepared_to = offset + size + upcoming;
}

void clw_prepare_to_read(clw_block *block, size_t offset, size_t size) {
  const file_map *self = map_for_bulk(block, size);
  // Writing a huge page that is mapped for reading splits it.
  if (!self || self->prepared_from < self->prepared_to) return;
  clw_bulk_job job = clw_paging_job(clw_prefault_reads, block->host + offset, size);
  clw_start_chore(block->resource.counted.state, CLW_CHORE_PREFAULT, job);
}

void clw_evict_pages(clw_block *block, size_t offset, size_t size, bool now) {
  if (block->type->destroy != destroy_map) return;
  file_map *self = (file_map *)block;
  size_t end = offset + size;
  self->prepared_from = clw_max(self->prepared_from, end);
  // A huge page goes whole, and the rest of the last is about to be written.
  if (!now && end < self->prepared_to) size -= clw_min(size, (uintptr_t)(block->host + end) % CLW_HUGE_PAGE);
  clw_bulk_job job = clw_paging_job(clw_evict, block->host + offset, size);
  if (now) {
    clw_run_in_bulk(block->resource.counted.state, job);
    return;
  }
  job.piece = CLW_GIB; // Each piece interrupts every processor, and the others are copying.
  clw_start_chore(block->resource.counted.state, CLW_CHORE_EVICT, job);
}
