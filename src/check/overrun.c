// Debug mode: naming the kernel and parameter behind damaged guard bytes.
#include "base/error.h"
#include "base/module.h"
#include "check/guard.h"
#include "launch/arguments.h"

// A launch's use of a block.
typedef struct clw_suspect {
  clw_counted counted;
  clw_kernel *kernel;
  const clw_parameter *parameter; // NULL for a stored pointer.
  size_t start;                   // The byte that the parameter points to.
} clw_suspect;

static size_t element_size(const clw_parameter *parameter) {
  return parameter && parameter->size ? parameter->size : 1;
}

static void check_block(lua_State *L, const clw_block *block, const clw_suspect *suspect, const char *remark) {
  const clw_parameter *parameter = suspect->parameter;
  const char *kernel = suspect->kernel->name;
  clw_damage damage = clw_check_guards(L, block, element_size(parameter));
  if (!damage.count) return;
  ptrdiff_t index = clw_floor_divide(damage.nearest - (ptrdiff_t)suspect->start, element_size(parameter));
  clw_error error = {.code = CLW_MEMORY_CORRUPTION,
                     .device = block->context->device->name,
                     .hint = "check the range against the memory's length, and guard the kernel with `if (i < n)`",
                     .fault = &(clw_kernel_fault){"write", kernel, parameter ? parameter->name : NULL, index,
                                                  (lua_Integer)damage.count}};
  clw_raise(L, &error, "%s%s: wrote %s of the %s %s made at %s",
            parameter ? parameter->title : clw_format(L, "kernel '%s', through a stored pointer", kernel), remark,
            damage.reach, CLW_SIZE(block->size), block->type->kind, clw_site_text(&block->allocation.site).text);
}

static void drop_kernel(clw_counted *counted) { clw_drop(((clw_suspect *)counted)->kernel); }

static clw_suspect *new_suspect(lua_State *L, const clw_arguments *arguments, size_t access) {
  static const clw_lifetime lifetime = {.destroy = drop_kernel};
  clw_suspect *suspect = clw_new(L, &lifetime, sizeof *suspect, NULL);
  suspect->kernel = clw_retain(arguments->kernel);
  suspect->parameter = arguments->accessors[access];
  suspect->start = arguments->kernel->binds_whole_buffers ? 0 : arguments->accesses[access].begin;
  return suspect;
}

static void check_overruns(lua_State *L, const clw_arguments *arguments, const clw_command *launch) {
  // Writers first, in case the same memory was passed for a const parameter too.
  for (int writes = 1; writes >= 0; writes--) {
    for (size_t i = 0; i < arguments->access_count; i++) {
      clw_block *block = (clw_block *)arguments->accesses[i].resource;
      if (!block->guard || ((arguments->accesses[i].mode & CLW_WRITES) != 0) != writes) continue;
      if (launch->phase == CLW_DONE) {
        check_block(L, block, new_suspect(L, arguments, i), "");
      } else if (writes && !block->unchecked_writer) {
        block->unchecked_writer = clw_retain(new_suspect(L, arguments, i));
      }
      block->guard_in_doubt = false;
    }
  }
}

static void check_earlier_overrun(lua_State *L, clw_block *block) {
  clw_access all = clw_block_access(block, 0, block->size, CLW_WRITES | CLW_STRICT);
  if (!block->unchecked_writer || clw_is_in_use(&all, true)) return;
  clw_await_access(L, &all);
  clw_suspect *suspect = (clw_suspect *)block->unchecked_writer;
  if (!suspect) return;
  clw_borrow(L, suspect);
  block->unchecked_writer = NULL;
  clw_drop(suspect);
  check_block(L, block, suspect, ", which waited behind a user event");
}

static void prepare_guards(lua_State *L, const clw_arguments *arguments) {
  for (size_t i = 0; i < arguments->access_count; i++) {
    clw_block *block = (clw_block *)arguments->accesses[i].resource;
    const clw_parameter *parameter = arguments->accessors[i];
    check_earlier_overrun(L, block);
    if (parameter && !block->unchecked_writer) clw_suit_guards(L, block, parameter->dtype);
  }
  for (size_t i = 0; i < arguments->access_count; i++)
    ((clw_block *)arguments->accesses[i].resource)->guard_in_doubt = true;
}

void clw_open_overruns(lua_State *L) {
  static const clw_launch_checks checks = {prepare_guards, check_overruns};
  clw_supply_operations(L, &clw_launch_checks_key, &checks);
}
