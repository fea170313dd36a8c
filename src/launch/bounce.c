// A view reaches a kernel as a sub-buffer. Where that cannot be, the kernel gets a copy, which is written back after
// it.
//
// OpenCL leaves it undefined to use a sub-buffer at the same time as its buffer, or as one that overlaps it, unless
// both only read. Between commands, ordering prevents that. Within one launch only a copy can, and no copy can stand
// for memory that the kernel also writes by another argument.
#include "base/error.h"
#include "launch/arguments.h"
#include "memory/buffer.h"

// What the launch may do through its views of other ranges of a part's block.
typedef struct neighbours {
  unsigned overlapping; // The modes of those that share bytes with the part.
  bool has_sub_buffer;  // One starts after offset 0.
} neighbours;

static neighbours find_neighbours(lua_State *L, const clw_arguments *arguments, const clw_view *part, int index) {
  const clw_kernel *kernel = arguments->kernel;
  size_t begin = part->offset, end = begin + clw_view_size(part);
  neighbours found = {0};
  for (size_t i = 0; i < kernel->parameter_count; i++) {
    const clw_parameter *parameter = &kernel->parameters[i];
    const clw_view *other = clw_to_view(L, arguments->first + (int)i);
    if (!other || arguments->first + (int)i == index || other->block != part->block) continue;
    size_t other_end = other->offset + clw_view_size(other);
    if (other->offset == begin && other_end == end) continue;
    found.has_sub_buffer |= other->offset > 0;
    if (clw_max(begin, other->offset) >= clw_min(end, other_end)) continue;
    found.overlapping |= parameter->kind == CLW_UNKNOWN_PARAMETER ? CLW_READS | CLW_WRITES : parameter->mode;
  }
  return found;
}

bool clw_must_bounce(lua_State *L, const clw_arguments *arguments, clw_bind_request *request, int index,
                     unsigned mode) {
  const clw_view *part = request->part;
  if (arguments->kernel->binds_whole_buffers || clw_view_size(part) == part->block->size) return false;
  neighbours others = find_neighbours(L, arguments, part, index);
  bool broken = clw_has_quirk(request->device, CLW_QUIRK_BROKEN_SUB_BUFFERS);
  // A view at offset 0 is the buffer itself, which does no harm unless a sub-buffer is beside it.
  if (part->offset == 0) {
    request->exact |= others.has_sub_buffer && !broken;
    return false;
  }
  // What a misaligned view comes to is for its own kind to say.
  if (part->offset % request->device->base_alignment) return false;
  if (!others.overlapping || !((others.overlapping | mode) & CLW_WRITES)) return false;
  if (!(others.overlapping & mode & CLW_WRITES)) return !part->block->holds_pointers;
  if (!broken) return false;
  clw_error error = {
      .code = CLW_UNSUPPORTED,
      .device = request->device->name,
      .hint = "declare the one that is only read `const`, or pass view.base and view.offset in place of the view"};
  clw_raise(L, &error,
            "%s: '%s' takes a view only as a copy, and the kernel may write the same bytes by another argument",
            request->title, request->device->name);
}

void clw_add_parent_access(clw_arguments *arguments, const clw_parameter *parameter, clw_block *block, unsigned mode) {
  if (!arguments->dry) clw_add_access(arguments, parameter, clw_block_access(block, 0, block->size, mode | CLW_STRICT));
}

// One range has one copy, however often it is passed.
static clw_bounce *find_bounce(lua_State *L, clw_arguments *arguments, const clw_view *part) {
  size_t size = clw_view_size(part);
  for (clw_bounce *known = arguments->bounces; known; known = known->next) {
    if (known->block == part->block && known->offset == part->offset && known->size == size) return known;
  }
  clw_buffer_options options = {.kernel_access = CLW_READS | CLW_WRITES, .uninitialized = true};
  clw_block *copy = clw_buffer_new(L, part->block->context, size, &options);
  clw_bounce *added = clw_scratch(L, 1, sizeof *added);
  *added = (clw_bounce){arguments->bounces, part->block, copy, part->offset, size, 0};
  return arguments->bounces = added;
}

clw_access clw_bounce_part(lua_State *L, clw_arguments *arguments, clw_view *part, unsigned mode) {
  if (!arguments->dry) {
    clw_bounce *bounce = find_bounce(L, arguments, part);
    bounce->mode |= mode;
    part->block = bounce->copy;
    part->offset = 0;
  }
  return clw_block_access(part->block, part->offset, clw_view_size(part), mode);
}

void clw_copy_bounces(lua_State *L, const clw_bounce *bounces, clw_order order, bool back) {
  order.unordered = false;
  for (const clw_bounce *bounce = bounces; bounce; bounce = bounce->next) {
    if (!back) {
      clw_enqueue_copy(L, clw_linear_copy(bounce->copy, 0, bounce->block, bounce->offset, bounce->size), order);
    } else if (bounce->mode & CLW_WRITES) {
      clw_enqueue_copy(L, clw_linear_copy(bounce->block, bounce->offset, bounce->copy, 0, bounce->size), order);
    }
  }
}
