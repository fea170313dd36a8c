// The atomic_* methods of SVM, which share a value with a running kernel and so never wait.
#include <stdatomic.h>

#include "base/args.h"
#include "base/module.h"
#include "memory/stream.h"
#include "types/element.h"
#include "types/number.h"

typedef union word {
  uint32_t narrow;
  uint64_t wide;
  unsigned char bytes[sizeof(uint64_t)];
} word;

typedef struct cell {
  void *address;
  const clw_dtype *type;
} cell;

static cell check_cell(lua_State *L, bool writes) {
  const clw_view *view = clw_check_view_or_stream(L, 1, NULL);
  const char *mode = view->block->type->mode ? view->block->type->mode(view->block) : NULL;
  const char *call = clw_state_of(L)->call;
  if (!mode || strcmp(mode, "atomics") != 0) {
    clw_fail(L, CLW_UNSUPPORTED,
             "make the memory with ctx:svm(dtype, init, {mode = \"atomics\"}), on a device that has it",
             "%s needs SVM of the mode \"atomics\", and this is %s", call,
             mode ? clw_format(L, "\"%s\"", mode) : clw_describe(L, 1));
  }
  if (!clw_is_number(view->dtype) || view->dtype->size < sizeof(uint32_t)) {
    clw_fail(L, CLW_INVALID_ARGUMENT, "use int, uint, long, ulong, float or double", "%s: OpenCL has no atomic %s",
             call, view->dtype->name);
  }
  if (writes) clw_check_writable(L, view);
  lua_settop(L, 3);
  // A kernel that is still in the queue would never see the value that it is meant to answer.
  clw_scheduler *scheduler = view->object.state->scheduler;
  if (scheduler->held_count) clw_poll(scheduler);
  clw_flush_all(scheduler);
  return (cell){view->block->host + clw_check_element(L, view, 2), view->dtype};
}

static bool is_wide(cell target) { return target.type->size == sizeof(uint64_t); }

static word load(cell target) {
  word value = {0};
  if (is_wide(target)) {
    value.wide = atomic_load((_Atomic uint64_t *)target.address);
  } else {
    value.narrow = atomic_load((_Atomic uint32_t *)target.address);
  }
  return value;
}

static bool exchange(cell target, word *expected, word value) {
  if (is_wide(target))
    return atomic_compare_exchange_weak((_Atomic uint64_t *)target.address, &expected->wide, value.wide);
  return atomic_compare_exchange_weak((_Atomic uint32_t *)target.address, &expected->narrow, value.narrow);
}

static word check_value(lua_State *L, const clw_dtype *type) {
  word value = {.wide = 0};
  clw_encode(L, 3, type, value.bytes, &(clw_encoding){.code = CLW_INVALID_ARGUMENT, .what = clw_state_of(L)->call});
  return value;
}

static int push_word(lua_State *L, cell target, word value) {
  clw_push_number(L, target.type->scalar, value.bytes);
  return 1;
}

static int svm_atomic_load(lua_State *L) {
  cell target = check_cell(L, false);
  return push_word(L, target, load(target));
}

static int svm_atomic_store(lua_State *L) {
  cell target = check_cell(L, true);
  word value = check_value(L, target.type);
  if (is_wide(target)) {
    atomic_store((_Atomic uint64_t *)target.address, value.wide);
  } else {
    atomic_store((_Atomic uint32_t *)target.address, value.narrow);
  }
  return 0;
}

// Integers wrap around, as they do in a kernel.
static word sum(cell target, word a, word b) {
  clw_scalar scalar = target.type->scalar;
  if (scalar == CLW_FLOAT) {
    memcpy(a.bytes, &(float){CLW_GET(float, a.bytes) + CLW_GET(float, b.bytes)}, sizeof(float));
  } else if (scalar == CLW_DOUBLE) {
    memcpy(a.bytes, &(double){CLW_GET(double, a.bytes) + CLW_GET(double, b.bytes)}, sizeof(double));
  } else if (is_wide(target)) {
    a.wide += b.wide;
  } else {
    a.narrow += b.narrow;
  }
  return a;
}

static int svm_atomic_add(lua_State *L) {
  cell target = check_cell(L, true);
  bool subtracts = target.type->scalar == CLW_UINT && lua_tonumber(L, 3) < 0;
  word step = check_value(L, subtracts ? clw_scalar_dtype(CLW_INT) : target.type), old = load(target);
  while (!exchange(target, &old, sum(target, old, step))) continue;
  return push_word(L, target, old);
}

void clw_open_atomics(lua_State *L) {
  static const luaL_Reg methods[] = {{"atomic_load", svm_atomic_load},
                                     {"atomic_store", svm_atomic_store},
                                     {"atomic_add", svm_atomic_add},
                                     {NULL, NULL}};
  clw_add_methods(L, &clw_memory_class, methods);
}
