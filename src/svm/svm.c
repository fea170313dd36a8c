// Invariants. `with_host` is the side that coarse-grain memory will be on once the commands so far have run. Each
// change of side is a strict write of the whole block, and one that failed is taken back before the next. `host_closed`
// is clear only while a map is known to have ended. Fine-grain memory has no sides. The state lists every allocation by
// address, from when it has one until it is freed.
#include "svm/svm.h"

#include <string.h>

#include "base/args.h"
#include "base/module.h"
#include "base/os.h"
#include "memory/buffer.h"
#include "memory/constructors.h"
#include "memory/mapping.h"
#include "runtime/wait.h"
#include "svm/pointer.h"

typedef enum svm_mode { COARSE, FINE, ATOMICS, BEST } svm_mode;
static const char *const mode_names[] = {"coarse", "fine", "atomics", "best", NULL};

// PoCL's clSVMAlloc fails, without a reason, for any larger one.
enum { DRIVER_ALIGNMENT = 128 };

typedef struct svm_block {
  clw_block block;
  svm_mode mode;
  unsigned char *allocation;
  size_t allocation_size;
  bool with_host, listed;
} svm_block;

// The position of the first block that starts after `address`.
static size_t position_after(const clw_stack *blocks, uintptr_t address) {
  size_t low = 0, high = blocks->count;
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    if ((uintptr_t)((clw_block *)blocks->items[middle])->host <= address) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

clw_block *clw_find_svm(const clw_state *state, uintptr_t address) {
  size_t after = position_after(&state->svm_blocks, address);
  clw_block *block = after ? state->svm_blocks.items[after - 1] : NULL;
  return block && address - (uintptr_t)block->host <= block->size ? block : NULL;
}

static void list(lua_State *L, svm_block *self) {
  clw_state *state = clw_state_of(L);
  clw_stack *blocks = &state->svm_blocks;
  if (!clw_stack_reserve(state, blocks)) clw_raise_no_host_memory(L, 0);
  size_t at = position_after(blocks, (uintptr_t)self->block.host);
  memmove(&blocks->items[at + 1], &blocks->items[at], (blocks->count++ - at) * sizeof(void *));
  blocks->items[at] = self;
  self->listed = true;
}

static void destroy(clw_block *block) {
  svm_block *self = (svm_block *)block;
  clw_discard_mappings(block);
  if (self->listed) {
    clw_stack *blocks = &block->resource.counted.state->svm_blocks;
    size_t after = position_after(blocks, (uintptr_t)block->host);
    memmove(&blocks->items[after - 1], &blocks->items[after], (blocks->count-- - after) * sizeof(void *));
  }
  // No command is using it, and the specification does not ask for an unmap before this.
  if (self->allocation) clSVMFree(block->context->handle, self->allocation);
}

static cl_int submit_map(const void *arguments, const clw_submission *to) {
  const clw_block *block = *(clw_block *const *)arguments;
  return clEnqueueSVMMap(to->queue, CL_FALSE, CL_MAP_READ | CL_MAP_WRITE, block->host, block->size, CLW_EVENTS(to));
}

static cl_int submit_unmap(const void *arguments, const clw_submission *to) {
  return clEnqueueSVMUnmap(to->queue, (*(clw_block *const *)arguments)->host, CLW_EVENTS(to));
}

static void change_sides(lua_State *L, svm_block *self, bool to_host, clw_queue *queue) {
  clw_block *block = &self->block;
  if (clw_upkeep_failed(block)) self->with_host = !self->with_host;
  if (self->mode != COARSE || block->size == 0 || self->with_host == to_host) return;
  // With nothing to follow, it need not queue up behind the script's other work.
  clw_access whole = clw_block_access(block, 0, block->size, CLW_WRITES | CLW_STRICT);
  if ((!queue || queue->held_count) && !clw_is_in_use(&whole, false)) queue = clw_service_queue(L, block->context);
  if (!queue) queue = clw_default_queue(L, block->context);
  block->host_closed = true;
  clw_enqueue_upkeep(L, block,
                     (clw_request){.call = to_host ? "clEnqueueSVMMap" : "clEnqueueSVMUnmap",
                                   .name = to_host ? "map" : "unmap",
                                   .order = {.queue = queue},
                                   .submit = to_host ? submit_map : submit_unmap,
                                   .arguments = &block,
                                   .arguments_size = sizeof(clw_block *)});
  self->with_host = to_host;
}

static void prepare(lua_State *L, const clw_access *access, clw_queue *queue, bool will_run) {
  (void)will_run;
  clw_prepare_mappings(L, access, queue);
  change_sides(L, (svm_block *)access->resource, (access->mode & CLW_ON_HOST) != 0, queue);
}

static void settle(lua_State *L, clw_block *block, bool with_host) {
  clw_access whole = clw_block_access(block, 0, block->size, CLW_WRITES | CLW_STRICT);
  clw_await_access(L, &whole);
  change_sides(L, (svm_block *)block, with_host, NULL);
  if (!block->upkeep) return;
  clw_borrow(L, block->upkeep);
  clw_await(L, block->upkeep);
}

static void open_to_host(lua_State *L, clw_block *block) {
  settle(L, block, true);
  block->host_closed = false;
}

// C code gets it with nothing of clw's in flight, and coarse-grain memory unmapped.
static void *handle(lua_State *L, const clw_view *view) {
  clw_block *block = view->block;
  clw_access whole = clw_block_access(block, 0, block->size, CLW_READS);
  clw_check_not_mapped(L, &whole);
  settle(L, block, false);
  return block->host + view->offset;
}

static bool is_with_host(const clw_block *block) { return ((const svm_block *)block)->with_host; }

static cl_int submit_copy(const void *arguments, const clw_submission *to) {
  const clw_copy_plan *plan = arguments;
  return clEnqueueSVMMemcpy(to->queue, CL_FALSE, clw_place_address(&plan->to), clw_place_address(&plan->from),
                            plan->extent[0], CLW_EVENTS(to));
}

// It is copied where it is, and is mapped only when the other side or the shape leaves no choice.
static const clw_copy_route *copy_route(const clw_block *block, const clw_copy_plan *plan) {
  static const clw_copy_route route = {CLW_ROUTE_BY_ADDRESS, "copy", "clEnqueueSVMMemcpy", NULL, submit_copy, false};
  return is_with_host(block) || !clw_is_linear(plan) ? clw_mapped_copy_route(block, plan) : &route;
}

static cl_int submit_fill(const clw_fill_plan *plan, const clw_submission *to) {
  return clEnqueueSVMMemFill(to->queue, plan->block->host + plan->offset, plan->pattern, plan->pattern_size, plan->size,
                             CLW_EVENTS(to));
}

static const clw_fill_route *fill_route(const clw_block *block) {
  static const clw_fill_route route = {"clEnqueueSVMMemFill", submit_fill};
  return is_with_host(block) ? NULL : &route;
}

static bool bind(lua_State *L, clw_bind_request *request) {
  const clw_block *block = request->part->block;
  unsigned char *address = block->host + request->part->offset;
  clw_check_pointer_alignment(L, (uintptr_t)address, request->align, request->element, request->title);
  *request->binding = (clw_binding){.kind = CLW_BIND_ADDRESS, .handle = address, .serial = block->serial};
  return true;
}

static const char *mode_name(const clw_block *block) { return mode_names[((const svm_block *)block)->mode]; }

const clw_block_type clw_svm_type = {.kind = "svm",
                                     .noun = "SVM",
                                     .pointer_target = true,
                                     .hooks = {prepare, NULL},
                                     .destroy = destroy,
                                     .open_to_host = open_to_host,
                                     .copy_route = copy_route,
                                     .fill_route = fill_route,
                                     .bind = bind,
                                     .handle = handle,
                                     .mode = mode_name};

// A script written for SVM, where a view can start anywhere, runs unchanged: the kernel gets a copy if it must.
static bool bind_fallback(lua_State *L, clw_bind_request *request) {
  const clw_view *part = request->part;
  if (part->offset) clw_check_pointer_alignment(L, part->offset, request->align, request->element, request->title);
  if (part->count && part->offset % request->device->base_alignment) return false;
  return clw_bind_buffer(L, request);
}

static const char *fallback_mode_name(const clw_block *block) {
  (void)block;
  return "buffer";
}

const clw_block_type clw_svm_fallback_type = {.kind = "svm",
                                              .noun = "SVM",
                                              .pointer_target = true,
                                              .bind = bind_fallback,
                                              .mode = fallback_mode_name,
                                              CLW_BUFFER_OPERATIONS};

static const clw_device *device_without(const clw_context *context, svm_mode mode) {
  static const cl_device_svm_capabilities needs[] = {CL_DEVICE_SVM_COARSE_GRAIN_BUFFER, CL_DEVICE_SVM_FINE_GRAIN_BUFFER,
                                                     CL_DEVICE_SVM_FINE_GRAIN_BUFFER | CL_DEVICE_SVM_ATOMICS};
  for (size_t i = 0; i < context->device_count; i++) {
    if ((context->devices[i]->svm & needs[mode]) != needs[mode]) return context->devices[i];
  }
  return NULL;
}

// False for a plain buffer.
static bool choose_mode(lua_State *L, const clw_context *context, int options, svm_mode *mode) {
  static const char *const features[] = {"shared virtual memory (SVM), even of coarse grain", "fine-grain SVM",
                                         "fine-grain SVM with atomics"};
  svm_mode asked = (svm_mode)clw_option_choice(L, options, "mode", mode_names, COARSE);
  bool fallback = clw_option_flag(L, options, "fallback", false);
  for (*mode = asked == BEST ? ATOMICS : asked; device_without(context, *mode); --*mode) {
    if (*mode == COARSE && fallback) return false;
    if (*mode > COARSE && (fallback || asked == BEST)) continue;
    clw_raise_unsupported(L, device_without(context, *mode), features[*mode],
                          "pass fallback = true to get the best that the device has; svm.mode tells what that is");
  }
  return true;
}

static cl_int create(void *holder) {
  static const cl_svm_mem_flags flags[] = {0, CL_MEM_SVM_FINE_GRAIN_BUFFER,
                                           CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS};
  svm_block *self = holder;
  self->allocation = clSVMAlloc(self->block.context->handle, CL_MEM_READ_WRITE | flags[self->mode],
                                self->allocation_size, DRIVER_ALIGNMENT);
  return self->allocation ? CL_SUCCESS : CL_MEM_OBJECT_ALLOCATION_FAILURE;
}

static size_t read_alignment(lua_State *L, int options) {
  size_t align = 1;
  if (clw_push_option(L, options, "align")) {
    align = clw_check_size(L, -1, "option 'align'");
    if (align == 0 || (align & (align - 1))) clw_raise_expected(L, -1, "option 'align'", "a power of two");
  }
  return align;
}

static clw_block *new_block(lua_State *L, const clw_contents *request, int options) {
  static const clw_supply supply = {"clSVMAlloc", .create = create};
  clw_context *context = request->context;
  bool uninitialized = request->uninitialized || request->source;
  size_t page = clw_option_flag(L, options, "pages", false) ? clw_os_page_size() : 1;
  size_t align = clw_max(clw_max(read_alignment(L, options), page), DRIVER_ALIGNMENT);
  svm_mode mode = COARSE;
  if (!choose_mode(L, context, options, &mode)) {
    clw_buffer_options fallback = {request->label, CLW_READS | CLW_WRITES,  false,
                                   uninitialized,  request->source != NULL, &clw_svm_fallback_type};
    return clw_buffer_new(L, context, request->size, &fallback);
  }
  svm_block *self = clw_block_new(L, &clw_svm_type, sizeof *self, context, context, request->label);
  clw_block *block = &self->block;
  // The room that alignment needs is real memory, so it counts.
  size_t counted = clw_round_up(request->size, page) + (align - DRIVER_ALIGNMENT);
  self->mode = mode;
  context->has_atomics |= mode == ATOMICS;
  block->size = request->size;
  block->guard = clw_guard_size(L, context, counted);
  self->allocation_size = clw_max(counted, 1) + 2 * block->guard;
  clw_allocate(L, context, &block->allocation, counted, &supply);
  block->host = self->allocation + block->guard;
  block->host += -(uintptr_t)block->host % align;
  block->maps_whole = block->host_closed = mode == COARSE;
  list(L, self);
  clw_write_guards(L, block);
  if (!uninitialized || context->debug) {
    unsigned char filler = uninitialized ? CLW_POISON : 0;
    clw_fill(L, block, 0, block->size, &filler, 1, (clw_order){.queue = clw_service_queue(L, context)});
    // Atomics and unordered commands wait for nothing, so the zeros must be there before them.
    settle(L, block, false);
  }
  return block;
}

static int context_svm(lua_State *L) {
  static const char *const names[] = {"label", "mode", "align", "pages", "fallback", "uninitialized", NULL};
  clw_check(L, 1, &clw_context_class, NULL);
  clw_contents made = clw_read_contents(L, names);
  return clw_push_contents(L, &made, new_block(L, &made, CLW_CONSTRUCTOR_OPTIONS));
}

void clw_open_svm(lua_State *L) {
  static const luaL_Reg context_methods[] = {{"svm", context_svm}, {NULL, NULL}};
  clw_add_methods(L, &clw_context_class, context_methods);
}
