// Invariants. A block lists every mapping that the driver has, open or closed, and keeps it until its unmap is
// enqueued. A mapping is open while its host array has a view, and no command may touch its bytes meanwhile. Closed
// ones are unmapped before the block's next command. Maps and unmaps are strict writes, so that nothing overtakes them.
#include "memory/mapping.h"

#include "base/args.h"
#include "base/collector.h"
#include "base/module.h"
#include "memory/links.h"
#include "memory/stream.h"
#include "runtime/wait.h"

static void destroy_mapping(clw_counted *counted) { clw_drop(((clw_mapping *)counted)->copy); }

clw_mapping *clw_mapping_new(lua_State *L, size_t offset, size_t size, unsigned mode) {
  static const clw_lifetime lifetime = {.destroy = destroy_mapping};
  clw_mapping *mapping = clw_new(L, &lifetime, sizeof *mapping, NULL);
  mapping->begin = offset;
  mapping->end = offset + size;
  mapping->mode = mode;
  return mapping;
}

static void forget(clw_mapping *mapping) {
  clw_list_remove(&mapping->link);
  clw_drop(mapping);
}

bool clw_is_mapped(const clw_access *access) {
  const clw_block *block = (clw_block *)access->resource;
  CLW_EACH(link, &block->mappings) {
    const clw_mapping *mapping = CLW_ITEM(link, clw_mapping, link);
    bool overlaps = clw_max(mapping->begin, access->begin) < clw_min(mapping->end, access->end);
    bool both_read_on_host = mapping->mode == CLW_READS && access->mode == (CLW_READS | CLW_ON_HOST);
    if (mapping->open && (overlaps || block->maps_whole) && !both_read_on_host) return true;
  }
  return false;
}

void clw_check_not_mapped(lua_State *L, const clw_access *access) {
  if (!clw_is_mapped(access)) return;
  // The script may have dropped the map, and only the collector knows.
  if (clw_collector_running(L) && clw_collect(L) && !clw_is_mapped(access)) return;
  clw_fail(L, CLW_MEMORY_MAPPED, "release the map first; `local v <close> = m:map()` does so at the end of its block",
           "%s: the %s is mapped", clw_state_of(L)->call, ((clw_block *)access->resource)->type->kind);
}

typedef struct mapping_call {
  const clw_block *block;
  clw_mapping *mapping;
} mapping_call;

static bool needs_unmap(const clw_mapping *mapping) {
  return mapping->address && (!mapping->is_copy || (mapping->mode & CLW_WRITES));
}

static cl_int submit_unmap(const void *arguments, const clw_submission *to) {
  const mapping_call *call = arguments;
  const clw_mapping *mapping = call->mapping;
  cl_mem memory = call->block->memory;
  if (!needs_unmap(mapping)) return clw_submit_marker(NULL, to);
  if (!mapping->is_copy) return clEnqueueUnmapMemObject(to->queue, memory, mapping->address, CLW_EVENTS(to));
  return clEnqueueWriteBuffer(to->queue, memory, CL_FALSE, call->block->guard + mapping->begin,
                              mapping->end - mapping->begin, mapping->address, CLW_EVENTS(to));
}

static clw_mapping *first_closed(const clw_block *block) {
  CLW_EACH(link, &block->mappings) {
    clw_mapping *mapping = CLW_ITEM(link, clw_mapping, link);
    if (!mapping->open) return mapping;
  }
  return NULL;
}

static void unmap_closed(lua_State *L, clw_block *block, clw_queue *queue) {
  for (clw_mapping *mapping; (mapping = first_closed(block));) {
    clw_borrow(L, mapping);
    clw_access access = clw_block_access(block, mapping->begin, mapping->end - mapping->begin, CLW_WRITES | CLW_STRICT);
    if (mapping->is_copy) access.mode |= CLW_READS | CLW_ON_HOST;
    clw_request request = {.call = mapping->is_copy ? "clEnqueueWriteBuffer" : "clEnqueueUnmapMemObject",
                           .name = "unmap",
                           .order = {.queue = queue},
                           .submit = submit_unmap,
                           .arguments = &(mapping_call){block, mapping},
                           .arguments_size = sizeof(mapping_call),
                           .accesses = &access,
                           .access_count = 1,
                           .kept = &(clw_counted *){&mapping->counted},
                           .kept_count = 1};
    if (block->memory && mapping->end > mapping->begin) clw_enqueue(L, &request);
    if (!clw_list_empty(&mapping->link)) forget(mapping);
  }
}

void clw_prepare_mappings(lua_State *L, const clw_access *access, clw_queue *queue) {
  clw_block *block = (clw_block *)access->resource;
  if (clw_list_empty(&block->mappings)) return;
  clw_check_not_mapped(L, access);
  unmap_closed(L, block, queue);
}

bool clw_discard_mappings(clw_block *block) {
  bool unmapped = false;
  CLW_EACH(link, &block->mappings) {
    clw_mapping *mapping = CLW_ITEM(link, clw_mapping, link);
    if (!needs_unmap(mapping)) continue;
    submit_unmap(&(mapping_call){block, mapping}, &(clw_submission){.queue = block->context->service});
    unmapped = true;
  }
  if (unmapped) clFinish(block->context->service); // The host's memory may be freed next.
  CLW_EACH(link, &block->mappings) forget(CLW_ITEM(link, clw_mapping, link));
  return unmapped;
}

typedef struct mapped_block {
  clw_block block;
  clw_mapping *mapping;
} mapped_block;

static void close_mapping(clw_block *block) { ((mapped_block *)block)->mapping->open = false; }

static void destroy_mapped(clw_block *block) {
  clw_mapping *mapping = ((mapped_block *)block)->mapping;
  if (!mapping) return;
  mapping->open = false;
  clw_drop(mapping);
}

// C code that holds the buffer's handle cannot wait for clw's next command.
static void unmap_now(lua_State *L, clw_block *block) {
  clw_block *parent = (clw_block *)block->resource.counted.owner;
  if (!parent->resource.counted.revoked) unmap_closed(L, parent, clw_default_queue(L, parent->context));
}

clw_block *clw_mapped_block_new(lua_State *L, clw_block *block, clw_mapping *mapping, unsigned char *host,
                                size_t size) {
  static const clw_block_type type = {.kind = "array",
                                      .destroy = destroy_mapped,
                                      .unclaimed = close_mapping,
                                      .released = unmap_now,
                                      .copy_route = clw_mapped_copy_route};
  mapped_block *self = clw_block_new(L, &type, sizeof *self, block, block->context, NULL);
  clw_block_alias(&self->block, block, mapping->begin);
  self->block.host = host;
  self->block.size = size;
  self->mapping = clw_retain(mapping);
  mapping->open = true;
  return &self->block;
}

static cl_int submit_map(const void *arguments, const clw_submission *to) {
  const mapping_call *call = arguments;
  clw_mapping *mapping = call->mapping;
  cl_map_flags flags =
      (mapping->mode & CLW_READS ? CL_MAP_READ : 0U) | (mapping->mode & CLW_WRITES ? CL_MAP_WRITE : 0U);
  cl_int status = CL_SUCCESS;
  void *address =
      clEnqueueMapBuffer(to->queue, call->block->memory, CL_FALSE, flags, call->block->guard + mapping->begin,
                         mapping->end - mapping->begin, CLW_EVENTS(to), &status);
  if (status == CL_SUCCESS) mapping->address = address;
  return status;
}

void clw_run_map(lua_State *L, clw_block *block, clw_mapping *mapping, clw_request request) {
  clw_access access =
      clw_block_access(block, mapping->begin, mapping->end - mapping->begin, mapping->mode | CLW_ON_HOST);
  block->type->hooks.prepare(L, &access, request.order.queue, false);
  // Strict, since the unmap must follow it whatever happens to the wait.
  access.mode = CLW_WRITES | CLW_STRICT;
  request.name = "map";
  request.label = block->allocation.label;
  request.bytes = access.end - access.begin;
  request.accesses = &access;
  request.access_count = 1;
  request.kept = &(clw_counted *){&mapping->counted};
  request.kept_count = 1;
  clw_command *command = clw_enqueue(L, &request);
  clw_list_append(&block->mappings, &((clw_mapping *)clw_retain(mapping))->link);
  clw_await(L, command);
}

static cl_int submit_copy(const void *arguments, const clw_submission *to) {
  const mapping_call *call = arguments;
  clw_mapping *mapping = call->mapping;
  if (!mapping->copy) return clw_submit_marker(NULL, to);
  return clEnqueueReadBuffer(to->queue, call->block->memory, CL_FALSE, call->block->guard + mapping->begin,
                             mapping->end - mapping->begin, mapping->copy->host, CLW_EVENTS(to));
}

// OpenCL leaves a command undefined while any part of its buffer is mapped. Where that matters, a part is copied.
static clw_block *map_buffer(lua_State *L, clw_block *block, clw_mapping *mapping, clw_order order) {
  size_t size = mapping->end - mapping->begin;
  clw_request request = {.call = "clEnqueueMapBuffer",
                         .order = order,
                         .submit = submit_map,
                         .arguments = &(mapping_call){block, mapping},
                         .arguments_size = sizeof(mapping_call)};
  bool has_twin = block->type->host_twin != NULL;
  if (!has_twin && (size == block->size || clw_has_quirk(order.queue->device, CLW_QUIRK_COMMANDS_BESIDE_MAPS))) {
    clw_run_map(L, block, mapping, request);
    return clw_mapped_block_new(L, block, mapping, mapping->address, size);
  }
  mapping->is_copy = true;
  if (!has_twin) mapping->copy = clw_retain(clw_array_new(L, size, NULL));
  request.call = has_twin ? "clEnqueueMarkerWithWaitList" : "clEnqueueReadBuffer";
  request.submit = submit_copy;
  clw_run_map(L, block, mapping, request);
  // Only now, so that a copy that failed is not written back.
  mapping->address = has_twin ? block->type->host_twin(block) + mapping->begin : mapping->copy->host;
  return clw_mapped_block_new(L, block, mapping, mapping->address, size);
}

static clw_block *map_block(lua_State *L, const clw_view *view, unsigned mode, clw_order order) {
  clw_block *block = view->block;
  size_t size = clw_view_size(view);
  clw_mapping *mapping = clw_mapping_new(L, view->offset, size, mode);
  if (block->memory && size > 0) return map_buffer(L, block, mapping, order);
  clw_await_waits(L, &order);
  // An empty array still needs an address.
  unsigned char *host = block->host ? clw_host_access(L, block, view->offset, size, mode) : (unsigned char *)block;
  clw_block *mapped = clw_mapped_block_new(L, block, mapping, host, size);
  clw_list_append(&block->mappings, &((clw_mapping *)clw_retain(mapping))->link);
  return mapped;
}

static int memory_map(lua_State *L) {
  static const char *const names[] = {CLW_ORDER_OPTIONS, NULL};
  const clw_view *view = clw_check_view_or_stream(L, 1, NULL);
  int options = lua_istable(L, 2) ? 2 : 3;
  unsigned mode = options == 3 && !lua_isnoneornil(L, 2) ? clw_check_mode(L, 2, "mode") : CLW_READS | CLW_WRITES;
  clw_check_options(L, options, names);
  if ((mode & CLW_WRITES) && view->readonly) {
    clw_fail(L, CLW_INVALID_ARGUMENT, "map it with mode \"r\", or map a writable copy from m:copy() or m:read()",
             "map: the memory is read-only");
  }
  if (clw_is_stream(view->block)) view = clw_check_host_readable(L, 1, NULL);
  bool on_device = clw_is_device_memory(view->block);
  clw_order order = clw_read_order(L, options, on_device ? view->block->context : NULL);
  clw_view model = *view;
  model.readonly = !(mode & CLW_WRITES);
  if (on_device) {
    clw_check_view(L, 1, NULL); // Reading the options may have released it.
    if (view->block->holds_pointers) clw_links(L)->refresh(L, 1);
    model.block = map_block(L, view, mode, order);
    model.offset = 0;
  } else {
    clw_await_waits(L, &order);
  }
  clw_push_view(L, &model, 1)->origin = on_device;
  return 1;
}

void clw_open_maps(lua_State *L) {
  static const luaL_Reg methods[] = {{"map", memory_map}, {NULL, NULL}};
  clw_add_methods(L, &clw_memory_class, methods);
}
