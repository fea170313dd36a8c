// Debug mode: naming the kernel and parameter behind damaged guard bytes.
#include "base/error.h"
#include "base/module.h"
#include "check/guard.h"
#include "launch/arguments.h"

static void check_block(lua_State *L, const clw_block *block, const char *culprit) {
  const char *damage = clw_check_guards(L, block);
  if (!damage) return;
  clw_error error = {.code = CLW_MEMORY_CORRUPTION,
                     .device = block->context->device->name,
                     .hint = "check the range against the memory's length, and guard the kernel with `if (i < n)`"};
  clw_raise(L, &error, "%s: wrote %s of the %s %s made at %s", culprit, damage, CLW_SIZE(block->size),
            block->type->kind, clw_site_text(&block->allocation.site).text);
}

static const char *culprit(lua_State *L, const clw_arguments *arguments, size_t access) {
  const clw_parameter *parameter = arguments->accessors[access];
  return parameter ? parameter->title : clw_format(L, "kernel '%s', through a stored pointer", arguments->kernel->name);
}

static void check_overruns(lua_State *L, const clw_arguments *arguments, const clw_command *launch) {
  // Writers first, in case the same memory was passed for a const parameter too.
  for (int writes = 1; writes >= 0; writes--) {
    for (size_t i = 0; i < arguments->access_count; i++) {
      clw_block *block = (clw_block *)arguments->accesses[i].resource;
      if (!block->guard || ((arguments->accesses[i].mode & CLW_WRITES) != 0) != writes) continue;
      int top = lua_gettop(L);
      if (launch->phase == CLW_DONE) {
        check_block(L, block, culprit(L, arguments, i));
      } else if (writes && !block->unchecked_writer) {
        block->unchecked_writer = clw_copy_string(L, culprit(L, arguments, i));
      }
      lua_settop(L, top);
    }
  }
}

static void check_earlier_overruns(lua_State *L, const clw_arguments *arguments) {
  for (size_t i = 0; i < arguments->access_count; i++) {
    clw_block *block = (clw_block *)arguments->accesses[i].resource;
    clw_access all = clw_block_access(block, 0, block->size, CLW_WRITES | CLW_STRICT);
    if (!block->unchecked_writer || clw_is_in_use(&all, true)) continue;
    clw_await_access(L, &all);
    const char *writer = clw_format(L, "%s, which waited behind a user event", block->unchecked_writer);
    clw_free_string(clw_state_of(L), block->unchecked_writer);
    block->unchecked_writer = NULL;
    check_block(L, block, writer);
  }
}

void clw_open_overruns(lua_State *L) {
  static const clw_launch_checks checks = {check_earlier_overruns, check_overruns};
  clw_supply_operations(L, &clw_launch_checks_key, &checks);
}
