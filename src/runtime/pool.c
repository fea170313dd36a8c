#include "runtime/pool.h"

#include "runtime/context.h"
#include "runtime/trace.h"

enum { MOST_ENTRIES = 1024 };
#define MOST_PINNED (256 * CLW_MIB)
#define MOST_HOST_MEMORY CLW_GIB

typedef struct entry {
  clw_link in_bucket, by_age;
  clw_storage storage;
} entry;

void clw_pool_init(clw_pool *pool) {
  for (size_t i = 0; i < CLW_POOL_BUCKETS; i++) {
    clw_list_init(&pool->buckets[i]);
    clw_list_init(&pool->released[i]);
  }
  clw_list_init(&pool->device.by_age);
  clw_list_init(&pool->pinned.by_age);
}

static clw_shelf *shelf_of(clw_context *context, const clw_storage *storage) {
  return storage->pinned ? &context->pool.pinned : &context->pool.device;
}

static clw_storage remove_entry(clw_context *context, entry *found) {
  clw_storage storage = found->storage;
  clw_shelf *shelf = shelf_of(context, &storage);
  shelf->count--;
  shelf->bytes -= storage.size;
  clw_list_remove(&found->in_bucket);
  clw_list_remove(&found->by_age);
  clw_free(context->counted.state, found, sizeof *found);
  return storage;
}

bool clw_pool_take(clw_context *context, clw_storage *storage, bool pinned) {
  clw_link *bucket = &context->pool.buckets[storage->size % CLW_POOL_BUCKETS];
  // Newest first: it is the likeliest to be in a cache still.
  for (clw_link *link = bucket->prev; link != bucket; link = link->prev) {
    entry *found = CLW_ITEM(link, entry, in_bucket);
    const clw_storage *kept = &found->storage;
    if (kept->size != storage->size || kept->flags != storage->flags || (kept->pinned != NULL) != pinned) continue;
    *storage = remove_entry(context, found);
    return true;
  }
  return false;
}

static void free_storage(clw_context *context, const clw_storage *storage) {
  if (storage->pinned) {
    clEnqueueUnmapMemObject(context->service, storage->memory, storage->pinned, 0, NULL, NULL);
    clFlush(context->service);
  }
  clReleaseMemObject(storage->memory);
}

static void shrink(clw_context *context, clw_shelf *shelf, size_t bytes) {
  CLW_EACH(link, &shelf->by_age) {
    if (shelf->bytes <= bytes && shelf->count < MOST_ENTRIES) break;
    clw_storage storage = remove_entry(context, CLW_ITEM(link, entry, by_age));
    free_storage(context, &storage);
  }
}

// Other processes need memory too.
static size_t capacity(const clw_context *context, const clw_storage *storage) {
  if (storage->pinned) return MOST_PINNED;
  size_t share = clw_max(context->device->limits[CLW_GLOBAL_MEM_SIZE] / 4, 64 * CLW_MIB);
  return context->device->shares_host_memory ? clw_min(share, MOST_HOST_MEMORY) : share;
}

void clw_pool_give(clw_context *context, const clw_storage *storage) {
  size_t room = capacity(context, storage);
  bool wanted = !context->counted.revoked && storage->size <= room;
  entry *added = wanted ? clw_try_alloc(context->counted.state, sizeof *added) : NULL;
  if (!added) {
    free_storage(context, storage);
    return;
  }
  clw_shelf *shelf = shelf_of(context, storage);
  shrink(context, shelf, room - storage->size);
  added->storage = *storage;
  clw_list_append(&context->pool.buckets[storage->size % CLW_POOL_BUCKETS], &added->in_bucket);
  clw_list_append(&shelf->by_age, &added->by_age);
  shelf->count++;
  shelf->bytes += storage->size;
}

void clw_pool_shrink(clw_context *context, size_t bytes) { shrink(context, &context->pool.device, bytes); }

void clw_pool_empty(clw_context *context) {
  shrink(context, &context->pool.device, 0);
  shrink(context, &context->pool.pinned, 0);
  if (context->trace_id) clw_trace_memory(context);
}
