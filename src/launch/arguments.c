#include "launch/arguments.h"

#include "base/args.h"
#include "memory/buffer.h"
#include "memory/deferred.h"
#include "memory/snapshot.h"
#include "memory/spill.h"
#include "memory/stream.h"
#include "svm/pointer.h"
#include "svm/reach.h"
#include "types/number.h"

void clw_raise_wrong_argument(lua_State *L, const clw_parameter *parameter, int index, const char *expected,
                              const char *hint) {
  const char *got = clw_describe(L, index);
  clw_fail(L, CLW_INVALID_KERNEL_ARG,
           hint ? hint
                : clw_format(L, "pass %s; kernel.args lists the parameters, and the range comes first", expected),
           "%s: needs %s, got %s", parameter->title, expected, got);
}

void clw_add_access(clw_arguments *arguments, const clw_parameter *parameter, clw_access access) {
  arguments->accessors[arguments->access_count] = parameter;
  arguments->accesses[arguments->access_count++] = access;
}

static void reach_from(lua_State *L, clw_arguments *arguments, bool is_links) {
  clw_reach_from(L, arguments->reached, is_links);
  arguments->follows_pointers = true;
}

static void bind_explicit_value(lua_State *L, clw_arguments *arguments, const clw_parameter *parameter,
                                clw_binding *binding, int index) {
  const clw_explicit *value = lua_touserdata(L, index);
  clw_check_type(L, arguments, parameter, value->dtype, index);
  if (value->dtype->size > parameter->value_room)
    clw_raise_wrong_argument(L, parameter, index, "a smaller value", NULL);
  *binding = (clw_binding){.kind = CLW_BIND_VALUE, .size = value->dtype->size};
  memcpy((char *)arguments->bindings + parameter->value_offset, value->bytes, binding->size);
  if (!value->dtype->has_pointers) return;
  lua_getiuservalue(L, index, CLW_PARENT);
  reach_from(L, arguments, true);
}

static void bind_value(lua_State *L, clw_arguments *arguments, const clw_parameter *parameter, clw_binding *binding,
                       int index) {
  const clw_dtype *dtype = parameter->dtype;
  unsigned char *bytes = (unsigned char *)arguments->bindings + parameter->value_offset;
  *binding = (clw_binding){.kind = CLW_BIND_VALUE, .size = parameter->size};
  if (dtype && clw_is_number(dtype) && lua_type(L, index) == LUA_TNUMBER) {
    if (clw_store_number(L, index, dtype->scalar, bytes)) return;
    if (parameter->signless && dtype->scalar < CLW_HALF && clw_store_number(L, index, dtype->scalar ^ 1, bytes)) return;
  }
  if (clw_to_object(L, index, &clw_value_class)) {
    bind_explicit_value(L, arguments, parameter, binding, index);
    return;
  }
  bool is_struct = clw_takes_struct(parameter);
  if (!dtype && is_struct) dtype = clw_struct_for_value(L, parameter, index);
  if (!dtype) {
    const char *hint = is_struct ? clw_format(L, "pass clw.value(dtype, v): %s", clw_struct_hint(L, parameter))
                                 : "pass clw.value(dtype, v)";
    clw_raise_wrong_argument(L, parameter, index, "a clw.value", hint);
  }
  clw_check_type(L, arguments, parameter, dtype, index);
  int links = clw_push_new_links(L, dtype);
  clw_encode(L, index, dtype, bytes,
             &(clw_encoding){CLW_INVALID_KERNEL_ARG, parameter->title, 0, links, bytes, arguments->kernel->context});
  if (links) reach_from(L, arguments, true);
}

static void bind_local(lua_State *L, clw_arguments *arguments, const clw_parameter *parameter, clw_binding *binding,
                       int index) {
  const clw_explicit *local = (clw_explicit *)clw_to_object(L, index, &clw_local_mem_class);
  if (!local) {
    const char *name = clw_element_name(parameter);
    clw_raise_wrong_argument(L, parameter, index, clw_format(L, "clw.local_mem(\"%s\", count)", name ? name : "uchar"),
                             NULL);
  }
  clw_check_type(L, arguments, parameter, local->dtype, index);
  if (local->dtype != parameter->dtype) clw_check_triples(L, parameter, local->dtype, &(clw_shape){1, {local->count}});
  *binding = (clw_binding){.kind = CLW_BIND_LOCAL, .size = local->count * local->dtype->size};
  if (__builtin_add_overflow(arguments->local_size, binding->size, &arguments->local_size))
    arguments->local_size = SIZE_MAX;
}

static void check_constant_size(lua_State *L, const clw_arguments *arguments, const clw_parameter *parameter,
                                const clw_view *part) {
  const clw_device *device = arguments->device;
  size_t size = clw_view_size(part), most = device->limits[CLW_MAX_CONSTANT_BUFFER_SIZE];
  if (size <= most) return;
  const char *hint = clw_format(L, "pass at most %zu %s (%s), or declare the parameter `global const`",
                                most / part->dtype->size, part->dtype->name, CLW_SIZE(most));
  clw_raise_excess(L, (clw_excess){device, "max_constant_buffer_size", size, most, hint},
                   "%s: %s of constant memory is more than the %s that '%s' has (max_constant_buffer_size)",
                   parameter->title, CLW_SIZE_BESIDE(size, most), CLW_SIZE_BESIDE(most, size), device->name);
}

static unsigned check_mode(lua_State *L, const clw_parameter *parameter, const clw_view *part, int index) {
  unsigned allowed = part->readonly ? CLW_READS : part->block->kernel_access;
  if (parameter->kind == CLW_UNKNOWN_PARAMETER) return allowed;
  if (parameter->is_const && !(allowed & CLW_READS)) {
    clw_fail(L, CLW_INVALID_KERNEL_ARG, "make the buffer with access = \"rw\" or \"r\"",
             "%s: reads %s that is write-only", parameter->title, clw_describe(L, index));
  }
  if (!parameter->is_const && !(allowed & CLW_WRITES)) {
    clw_fail(L, CLW_INVALID_KERNEL_ARG,
             "declare the parameter `const` if the kernel only reads it, or pass writable memory",
             "%s: may write to %s that is read-only", parameter->title, clw_describe(L, index));
  }
  return parameter->mode;
}

// `part` is what the kernel gets of the memory object at `memory`.
static void bind_part(lua_State *L, clw_arguments *arguments, const clw_parameter *parameter, clw_binding *binding,
                      clw_view *part, int memory, int index) {
  if (!clw_is_device_memory(part->block)) {
    clw_raise_wrong_argument(
        L, parameter, index, "device memory",
        "copy it to the device with ctx:buffer(array), make it with ctx:svm, or stream it with clw.tile.run");
  }
  clw_check_same_context(L, arguments->kernel->context, part->block->context, parameter->title);
  clw_check_type(L, arguments, parameter, part->dtype, index);
  bool is_view = memory == index;
  if (is_view && !arguments->kernel->binds_whole_buffers) clw_check_triples(L, parameter, part->dtype, &part->shape);
  unsigned mode = check_mode(L, parameter, part, index);
  clw_need_storage(L, part->block);
  // A kernel may step back from a pointer, but a view says where its memory ends.
  clw_access access =
      clw_block_access(part->block, is_view ? part->offset : 0, is_view ? clw_view_size(part) : part->block->size,
                       part->unseen ? mode | CLW_FIRM : mode);
  if (is_view && arguments->kernel->binds_whole_buffers) {
    part->offset = 0;
    part->count = part->block->size / part->dtype->size;
  }
  if (parameter->space == CLW_CONSTANT_SPACE) check_constant_size(L, arguments, parameter, part);
  clw_bind_request request = {part,
                              arguments->device,
                              parameter->title,
                              clw_element_name(parameter),
                              parameter->align,
                              parameter->space == CLW_CONSTANT_SPACE,
                              binding,
                              NULL};
  bool wary = arguments->wary && part->block->memory;
  const clw_block *original = part->block;
  if ((wary && clw_must_bounce(L, arguments, &request, index, mode)) || !part->block->type->bind(L, &request)) {
    access = clw_bounce_part(L, arguments, part, mode);
    if (!arguments->dry) clw_bind_buffer(L, &request);
  }
  clw_add_access(arguments, parameter, access);
  if (request.kept) {
    arguments->kept[arguments->kept_count++] = request.kept;
    if (wary) clw_add_parent_access(arguments, parameter, part->block, mode);
  }
  if (!original->holds_pointers) return;
  lua_getiuservalue(L, memory, CLW_ANCHOR);
  reach_from(L, arguments, false);
}

// What bind_part comes to for the usual argument: the start of an ordinary buffer of the declared type.
static bool bind_plainly(clw_arguments *arguments, const clw_parameter *parameter, clw_binding *binding,
                         const clw_view *view) {
  clw_block *block = view->block;
  bool typed = view->dtype == parameter->dtype || view->dtype == parameter->accepted;
  bool allowed = typed && parameter->space == CLW_GLOBAL && !view->readonly &&
                 block->kernel_access == (CLW_READS | CLW_WRITES) && block->context == arguments->kernel->context;
  bool ordinary = block->type->bind == clw_bind_buffer && !block->guard && !block->residence && !block->holds_pointers;
  if (!allowed || !ordinary || view->offset || arguments->wary || parameter->kind != CLW_POINTER_PARAMETER)
    return false;
  *binding = (clw_binding){.kind = CLW_BIND_HANDLE, .handle = block->memory, .serial = block->serial};
  clw_add_access(arguments, parameter, clw_block_access(block, 0, clw_view_size(view), parameter->mode));
  return true;
}

static const clw_view *compute_stream(lua_State *L, const clw_parameter *parameter, int index) {
  if (parameter->kind != CLW_UNKNOWN_PARAMETER && !parameter->is_const) {
    clw_fail(L, CLW_INVALID_KERNEL_ARG,
             "declare the parameter `const` if the kernel only reads it; to write a stream's array, use clw.tile.run",
             "%s: may write to a stream, which a launch can only read", parameter->title);
  }
  return clw_replace_by_buffer(L, index);
}

static void bind_memory(lua_State *L, clw_arguments *arguments, const clw_parameter *parameter, clw_binding *binding,
                        int index) {
  const clw_view *view = clw_to_view(L, index);
  clw_view part;
  if (view) {
    if (!clw_is_live(&view->object)) view->object.state->call = parameter->title;
    clw_check_live(L, &view->object);
    if (view->block->pending && !view->unseen) clw_compute(L, index);
    if (clw_is_stream(view->block)) view = compute_stream(L, parameter, index);
    if (bind_plainly(arguments, parameter, binding, view)) return;
    part = *view;
  }
  if (view || clw_snapshot_part(L, index, &part)) {
    bind_part(L, arguments, parameter, binding, &part, index, index);
    return;
  }
  const clw_pointer *pointer = (clw_pointer *)clw_to_object(L, index, &clw_pointer_class);
  if (!pointer) {
    bool unknown = parameter->kind == CLW_UNKNOWN_PARAMETER;
    clw_raise_wrong_argument(
        L, parameter, index, unknown ? "memory, a clw.value or a clw.local_mem" : "a buffer or SVM",
        unknown ? "the driver tells nothing of this kernel's parameters, so give each number its type with clw.value"
        : lua_istable(L, index) ? "copy the table to the device with ctx:buffer(dtype, t)"
                                : NULL);
  }
  if (clw_is_null(pointer)) {
    *binding = (clw_binding){.kind = CLW_BIND_HANDLE};
    return;
  }
  part = *clw_push_pointee(L, index);
  part.dtype = pointer->dtype;
  part.offset = pointer->offset;
  part.count = (part.block->size - part.offset) / part.dtype->size;
  part.readonly |= pointer->readonly;
  bind_part(L, arguments, parameter, binding, &part, lua_gettop(L), index);
  lua_pop(L, 1);
}

void clw_bind(lua_State *L, clw_arguments *arguments, size_t position, int index) {
  const clw_parameter *parameter = &arguments->kernel->parameters[position];
  clw_binding *binding = &arguments->bindings[position];
  bool unknown = parameter->kind == CLW_UNKNOWN_PARAMETER;
  if (parameter->kind > CLW_POINTER_PARAMETER && clw_bind_object(L, arguments, parameter, binding, index)) return;
  if (parameter->kind == CLW_VALUE_PARAMETER || (unknown && clw_to_object(L, index, &clw_value_class))) {
    bind_value(L, arguments, parameter, binding, index);
  } else if (unknown ? clw_to_object(L, index, &clw_local_mem_class) != NULL : parameter->space == CLW_LOCAL) {
    bind_local(L, arguments, parameter, binding, index);
  } else {
    bind_memory(L, arguments, parameter, binding, index);
  }
}
