// A launch taken apart into plain Lua values, from which the sanitizer and kernel:capture make it again elsewhere.
#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "base/args.h"
#include "base/module.h"
#include "base/table.h"
#include "image/image.h"
#include "image/pipe.h"
#include "image/sampler.h"
#include "launch/launch.h"
#include "memory/copy.h"
#include "memory/snapshot.h"
#include "runtime/wait.h"
#include "svm/pointer.h"

static void set_counts(lua_State *L, const char *key, const size_t *counts, size_t length) {
  clw_push_counts(L, counts, length);
  lua_setfield(L, -2, key);
}

// The memory that a kernel may use through the argument at `index`, and where in its block the argument points.
static clw_view memory_behind(lua_State *L, int index, size_t *start) {
  clw_view part;
  const clw_pointer *pointer = (clw_pointer *)clw_to_object(L, index, &clw_pointer_class);
  if (pointer) {
    part = (clw_view){.block = clw_push_pointee(L, index)->block, .dtype = clw_scalar_dtype(CLW_UCHAR)};
    lua_pop(L, 1);
    part.count = part.block->size;
  } else if (!clw_snapshot_part(L, index, &part)) {
    part = *clw_peek_view(L, index, "the argument");
  }
  *start = pointer ? pointer->offset : part.offset;
  return part;
}

static void describe_memory(lua_State *L, const clw_kernel *kernel, int index) {
  size_t start = 0;
  clw_view part = memory_behind(L, index, &start);
  bool whole = kernel->binds_whole_buffers;
  clw_set_text(L, "kind", "memory");
  clw_set_count(L, "block", part.block->serial);
  clw_set_count(L, "first", whole ? 0 : part.offset);
  clw_set_count(L, "size", whole ? part.block->size : clw_view_size(&part));
  clw_set_count(L, "start", whole ? 0 : start);
  clw_set_flag(L, "svm", part.block->host != NULL);
}

static void describe_image(lua_State *L, const clw_image *image) {
  const cl_image_desc *layout = &image->layout;
  clw_set_text(L, "kind", "image");
  clw_set_count(L, "block", image->block.serial);
  clw_set_count(L, "size", clw_region_size(image, &image->whole));
  clw_set_count(L, "first", 0);
  clw_set_count(L, "start", 0);
  clw_set_count(L, "element_size", clw_pixel_size(&image->format));
  lua_createtable(L, 0, 7);
  clw_set_count(L, "order", image->format.native.image_channel_order);
  clw_set_count(L, "channel", image->format.native.image_channel_data_type);
  clw_set_count(L, "type", layout->image_type);
  clw_set_count(L, "width", layout->image_width);
  clw_set_count(L, "height", layout->image_height);
  clw_set_count(L, "depth", layout->image_depth);
  clw_set_count(L, "layers", layout->image_array_size);
  lua_setfield(L, -2, "layout");
}

static void describe_sampler(lua_State *L, const clw_sampler *sampler) {
  clw_set_text(L, "kind", "sampler");
  clw_set_flag(L, "normalized", sampler->normalized);
  clw_set_count(L, "addressing", CL_ADDRESS_NONE + (size_t)sampler->addressing);
  clw_set_count(L, "filter", CL_FILTER_NEAREST + (size_t)sampler->filter);
}

static void push_argument(lua_State *L, const clw_arguments *arguments, size_t position) {
  const clw_parameter *parameter = &arguments->kernel->parameters[position];
  const clw_binding *binding = &arguments->bindings[position];
  int index = arguments->first + (int)position;
  const clw_pointer *pointer = (clw_pointer *)clw_to_object(L, index, &clw_pointer_class);
  lua_newtable(L);
  clw_set_text(L, "name", parameter->name);
  clw_set_flag(L, "writes", (parameter->mode & CLW_WRITES) != 0);
  clw_set_count(L, "element_size", clw_max(parameter->size, 1));
  lua_pushvalue(L, index);
  lua_setfield(L, -2, "given");
  if (binding->kind == CLW_BIND_VALUE) {
    clw_set_text(L, "kind", "value");
    lua_pushlstring(L, (const char *)arguments->bindings + parameter->value_offset, binding->size);
    lua_setfield(L, -2, "bytes");
  } else if (binding->kind == CLW_BIND_LOCAL) {
    clw_set_text(L, "kind", "local");
    clw_set_count(L, "size", binding->size);
  } else if (clw_to_object(L, index, &clw_image_class)) {
    describe_image(L, clw_check(L, index, &clw_image_class, NULL));
  } else if (clw_to_object(L, index, &clw_sampler_class)) {
    describe_sampler(L, clw_check(L, index, &clw_sampler_class, NULL));
  } else if (clw_to_object(L, index, &clw_pipe_class)) {
    clw_set_text(L, "kind", "pipe");
  } else if (pointer && clw_is_null(pointer)) {
    clw_set_text(L, "kind", "null");
  } else {
    describe_memory(L, arguments->kernel, index);
  }
}

static int private_launch_parts(lua_State *L) {
  clw_arguments arguments;
  clw_order order;
  clw_range range = clw_check_launch(L, &arguments, &order);
  lua_newtable(L);
  set_counts(L, "items", range.items, range.rank);
  set_counts(L, "group", range.group, range.rank);
  set_counts(L, "offset", range.offset, range.rank);
  clw_set_flag(L, "follows_pointers", arguments.follows_pointers);
  lua_newtable(L);
  for (size_t i = 0; i < arguments.kernel->parameter_count; i++) {
    push_argument(L, &arguments, i);
    clw_append(L, -2);
  }
  lua_setfield(L, -2, "arguments");
  return 1;
}

// Waits until the arguments hold what the launch would find. False if only the script can bring that about.
static int private_await_arguments(lua_State *L) {
  clw_arguments arguments;
  clw_order order;
  clw_check_launch(L, &arguments, &order);
  // Where a running kernel can wait for the host, waiting for it might never end.
  double seconds = arguments.kernel->context->has_atomics ? 1 : HUGE_VAL;
  clw_wait_for(L, &(clw_wait){clw_has_settled, NULL, seconds, false});
  bool ready = true;
  for (size_t i = 0; i < order.wait_count; i++) {
    clw_command_refresh(order.waits[i]);
    ready &= order.waits[i]->phase == CLW_DONE;
  }
  for (size_t i = 0; i < arguments.access_count; i++) {
    clw_access reading = arguments.accesses[i];
    reading.mode = CLW_READS | CLW_FIRM;
    ready &= !clw_is_in_use(&reading, false);
  }
  lua_pushboolean(L, ready && order.queue->held_count == 0);
  return 1;
}

// (memory or pointer, offset in its block, size)
static int private_argument_bytes(lua_State *L) {
  size_t start = 0, offset = (size_t)luaL_checkinteger(L, 2), size = (size_t)luaL_checkinteger(L, 3);
  clw_block *block = memory_behind(L, 1, &start).block;
  luaL_argcheck(L, offset <= block->size && size <= block->size - offset, 2, "outside the block");
  if (block->context) clw_check_open(L, block->context);
  clw_block *copy = clw_array_new(L, size, NULL);
  // The default queue may stand behind a user event that this memory has nothing to do with.
  clw_order order = {.queue = block->context ? block->context->service_queue : NULL, .firm = true};
  clw_copy(L, clw_linear_copy(copy, 0, block, offset, size), order);
  lua_pushlstring(L, (const char *)copy->host, size);
  return 1;
}

// Returns the reason if it fails. One that exists already is no failure.
static int private_make_folder(lua_State *L) {
  if (mkdir(clw_check_string(L, 1, "the folder"), 0777) == 0 || errno == EEXIST) return 0;
  lua_pushstring(L, strerror(errno));
  return 1;
}

void clw_open_launch_parts(lua_State *L) {
  static const luaL_Reg private_functions[] = {{"launch_parts", private_launch_parts},
                                               {"await_arguments", private_await_arguments},
                                               {"argument_bytes", private_argument_bytes},
                                               {"make_folder", private_make_folder},
                                               {NULL, NULL}};
  clw_add_private(L, private_functions);
}
