// Kernel arguments that are images, samplers and pipes. Drivers take any handle for these on trust, and crash.
#include <string.h>

#include "base/args.h"
#include "image/image.h"
#include "image/pipe.h"
#include "image/sampler.h"
#include "launch/arguments.h"

static const char *image_hint(lua_State *L, const char *type) {
  static const struct {
    const char *type, *options;
  } recipes[] = {{"image1d_t", "width = ..."},
                 {"image1d_array_t", "width = ..., layers = ..."},
                 {"image1d_buffer_t", "buffer = ..."},
                 {"image2d_t", "width = ..., height = ..."},
                 {"image2d_array_t", "width = ..., height = ..., layers = ..."},
                 {"image2d_depth_t", "format = \"depth\", width = ..., height = ..."},
                 {"image2d_array_depth_t", "format = \"depth\", width = ..., height = ..., layers = ..."},
                 {"image3d_t", "width = ..., height = ..., depth = ..."}};
  for (size_t i = 0; type && i < CLW_COUNT(recipes); i++) {
    if (strcmp(type, recipes[i].type) == 0) return clw_format(L, "make it with ctx:image{%s}", recipes[i].options);
  }
  return "make it with ctx:image";
}

// The target of the object at `index`, with the parameter's name in the error if it was released.
static void *check_alive(lua_State *L, const clw_parameter *parameter, int index) {
  const clw_object *object = lua_touserdata(L, index);
  if (!clw_is_live(object)) clw_state_of(L)->call = parameter->title;
  return clw_check(L, index, object->class, NULL);
}

static void bind_block(lua_State *L, clw_arguments *arguments, const clw_parameter *parameter, clw_binding *binding,
                       clw_block *block, clw_access access) {
  clw_check_same_context(L, arguments->kernel->context, block->context, parameter->title);
  *binding = (clw_binding){.kind = CLW_BIND_HANDLE, .handle = block->memory, .serial = block->serial};
  clw_add_access(arguments, parameter, access);
  if (access.resource != &block->resource) arguments->kept[arguments->kept_count++] = &block->resource.counted;
}

static bool is_memory_object(lua_State *L, int index) {
  const clw_view *view = clw_to_view(L, index);
  if (view) return !clw_is_live(&view->object) || view->block->memory;
  return clw_to_object(L, index, &clw_image_class) || clw_to_object(L, index, &clw_pipe_class);
}

static void check_not_alone(lua_State *L, const clw_arguments *arguments, const clw_parameter *parameter, int index) {
  const clw_kernel *kernel = arguments->kernel;
  int first = index - (int)(parameter - kernel->parameters);
  for (int other = first; other < first + (int)kernel->parameter_count; other++) {
    if (other != index && is_memory_object(L, other)) return;
  }
  clw_error error = {.code = CLW_UNSUPPORTED,
                     .device = arguments->device->name,
                     .hint = "give the kernel a buffer as well, even one that it does not use, or use PoCL 7 or later"};
  clw_raise(L, &error, "%s: this PoCL would crash on an image over a buffer that is the kernel's only memory object",
            parameter->title);
}

// What the kernel touches: the image's bytes, or a stand-in that the launch copies them to and from.
static clw_access access_to(lua_State *L, clw_arguments *arguments, const clw_image *image, unsigned mode) {
  if (!image->stand_in || arguments->dry) return clw_image_access(image, &image->whole, mode);
  clw_bounce *added = clw_scratch(L, 1, sizeof *added);
  *added = (clw_bounce){arguments->bounces, image->bytes, image->stand_in, image->offset, image->block.size, mode};
  arguments->bounces = added;
  return clw_block_access(image->stand_in, 0, image->block.size, mode);
}

static void bind_image(lua_State *L, clw_arguments *arguments, const clw_parameter *parameter, clw_binding *binding,
                       int index) {
  clw_image *image = clw_to_object(L, index, &clw_image_class) ? check_alive(L, parameter, index) : NULL;
  bool declared = parameter->kind == CLW_IMAGE_PARAMETER;
  const char *type = declared ? parameter->element : NULL;
  if (!image || (type && strcmp(type, clw_image_type_name(image)) != 0)) {
    clw_raise_wrong_argument(L, parameter, index, clw_format(L, "an %s", type ? type : "image"), image_hint(L, type));
  }
  unsigned mode = declared ? parameter->mode : image->block.kernel_access;
  unsigned refused = mode & ~image->block.kernel_access;
  if (refused) {
    clw_fail(L, CLW_INVALID_KERNEL_ARG, "make the image with access = \"rw\", or change the parameter's qualifier",
             "%s: %s %s that is %s", parameter->title, refused & CLW_WRITES ? "writes to" : "reads",
             clw_describe(L, index), refused & CLW_WRITES ? "read-only" : "write-only");
  }
  bind_block(L, arguments, parameter, binding, &image->block, access_to(L, arguments, image, mode));
  if (arguments->wary && image->sub_buffer) clw_add_parent_access(arguments, parameter, image->bytes, mode);
  if (clw_is_over_buffer(image) && clw_has_quirk(arguments->device, CLW_QUIRK_LONE_BUFFER_IMAGE_CRASHES))
    check_not_alone(L, arguments, parameter, index);
}

static void bind_sampler(lua_State *L, clw_arguments *arguments, const clw_parameter *parameter, clw_binding *binding,
                         int index) {
  if (!clw_to_object(L, index, &clw_sampler_class)) {
    clw_raise_wrong_argument(L, parameter, index, "a sampler", "make it with ctx:sampler()");
  }
  clw_sampler *sampler = check_alive(L, parameter, index);
  clw_check_same_context(L, arguments->kernel->context, sampler->context, parameter->title);
  *binding = (clw_binding){.kind = CLW_BIND_HANDLE, .handle = sampler->handle, .serial = sampler->serial};
  arguments->kept[arguments->kept_count++] = &sampler->counted;
}

// Structs go by size and fields, because the kernel may know the same one by another name.
static bool carries(const clw_parameter *parameter, const clw_dtype *packet) {
  const clw_dtype *wanted = parameter->dtype;
  if (wanted && clw_is_numeric(wanted))
    return wanted == packet || (parameter->signless && wanted->size == packet->size);
  if (parameter->size == 0) return !parameter->unresolved;
  return (packet->scalar == CLW_STRUCT || parameter->opaque) && packet->size == parameter->size;
}

static void bind_pipe(lua_State *L, clw_arguments *arguments, const clw_parameter *parameter, clw_binding *binding,
                      int index) {
  clw_pipe *pipe = clw_to_object(L, index, &clw_pipe_class) ? check_alive(L, parameter, index) : NULL;
  if (!pipe || !carries(parameter, pipe->dtype)) {
    const char *packet = parameter->dtype ? parameter->dtype->name : parameter->element;
    clw_raise_wrong_argument(L, parameter, index, packet ? clw_format(L, "a pipe of %s", packet) : "a pipe",
                             "make it with ctx:pipe(dtype, packets), of the type that the kernel declares");
  }
  clw_check_fields(L, parameter, pipe->dtype);
  // Taking a packet out changes the pipe too.
  clw_access access = clw_block_access(&pipe->block, 0, pipe->block.size, CLW_READS | CLW_WRITES);
  bind_block(L, arguments, parameter, binding, &pipe->block, access);
}

static clw_parameter_kind kind_of_value(lua_State *L, int index) {
  if (clw_to_object(L, index, &clw_image_class)) return CLW_IMAGE_PARAMETER;
  if (clw_to_object(L, index, &clw_sampler_class)) return CLW_SAMPLER_PARAMETER;
  return clw_to_object(L, index, &clw_pipe_class) ? CLW_PIPE_PARAMETER : CLW_UNKNOWN_PARAMETER;
}

bool clw_bind_object(lua_State *L, clw_arguments *arguments, const clw_parameter *parameter, clw_binding *binding,
                     int index) {
  switch (parameter->kind == CLW_UNKNOWN_PARAMETER ? kind_of_value(L, index) : parameter->kind) {
    case CLW_IMAGE_PARAMETER: bind_image(L, arguments, parameter, binding, index); return true;
    case CLW_SAMPLER_PARAMETER: bind_sampler(L, arguments, parameter, binding, index); return true;
    case CLW_PIPE_PARAMETER: bind_pipe(L, arguments, parameter, binding, index); return true;
    default: return false;
  }
}
