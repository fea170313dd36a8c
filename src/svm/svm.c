#include "svm/svm.h"

#include <string.h>

#include "base/args.h"
#include "base/os.h"
#include "check/guard.h"
#include "memory/buffer.h"
#include "memory/copy.h"
#include "memory/mapping.h"
#include "runtime/wait.h"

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
  clw_pin(L, block->upkeep);
  clw_await(L, block->upkeep);
}

static void open_to_host(lua_State *L, clw_block *block) {
  settle(L, block, true);
  block->host_closed = false;
}

unsigned char *clw_export_svm(lua_State *L, clw_block *block) {
  clw_access whole = clw_block_access(block, 0, block->size, CLW_READS);
  clw_check_not_mapped(L, &whole);
  settle(L, block, false);
  return block->host;
}

static const clw_block_type svm_type = {
    .kind = "svm", .hooks = {prepare, NULL}, .destroy = destroy, .open_to_host = open_to_host};

const char *clw_svm_mode_name(const clw_block *block) {
  if (block->type == &svm_type) return mode_names[((const svm_block *)block)->mode];
  return clw_stands_in_for_svm(block) ? "buffer" : NULL;
}

bool clw_svm_is_with_host(const clw_block *block) { return ((const svm_block *)block)->with_host; }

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

clw_block *clw_svm_new(lua_State *L, const clw_svm_request *request, int options) {
  static const clw_supply supply = {"clSVMAlloc", NULL, create, false};
  clw_context *context = request->context;
  size_t page = clw_option_flag(L, options, "pages", false) ? clw_os_page_size() : 1;
  size_t align = clw_max(clw_max(read_alignment(L, options), page), DRIVER_ALIGNMENT);
  svm_mode mode = COARSE;
  if (!choose_mode(L, context, options, &mode)) {
    clw_buffer_options stand_in = {request->label, CLW_READS | CLW_WRITES, false, request->uninitialized, true};
    return clw_buffer_new(L, context, request->size, &stand_in);
  }
  svm_block *self = clw_block_new(L, &svm_type, sizeof *self, context, context, request->label);
  clw_block *block = &self->block;
  // The room that alignment needs is real memory, so it counts.
  size_t counted = clw_round_up(request->size, page) + (align - DRIVER_ALIGNMENT);
  self->mode = mode;
  block->size = request->size;
  block->guard = clw_guard_size(context, counted);
  self->allocation_size = clw_max(counted, 1) + 2 * block->guard;
  clw_allocate(L, context, &block->allocation, counted, &supply);
  block->host = self->allocation + block->guard;
  block->host += -(uintptr_t)block->host % align;
  block->is_svm = true;
  block->maps_whole = block->host_closed = mode == COARSE;
  list(L, self);
  clw_write_guards(L, block);
  if (!request->uninitialized || context->debug) {
    unsigned char filler = request->uninitialized ? CLW_POISON : 0;
    clw_fill(L, block, 0, block->size, &filler, 1, (clw_order){.queue = clw_service_queue(L, context)});
    // Atomics and unordered commands wait for nothing, so the zeros must be there before them.
    settle(L, block, false);
  }
  return block;
}
