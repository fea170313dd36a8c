#include "svm/pointer.h"

#include <string.h>

#include "base/args.h"
#include "base/module.h"
#include "memory/stream.h"
#include "svm/links.h"
#include "svm/svm.h"

static const char null_key = 0;

// The anchor is on top of the stack, and is replaced.
static void push_pointer(lua_State *L, clw_pointer model) {
  clw_pointer *pointer = clw_push_object(L, &clw_pointer_class, sizeof *pointer, NULL, -1);
  model.object = pointer->object;
  *pointer = model;
  lua_remove(L, -2);
}

static int memory_pointer(lua_State *L) {
  const clw_view *view = clw_check_view_or_stream(L, 1, NULL);
  if (!view->block->type->pointer_target) {
    clw_fail(L, CLW_INVALID_ARGUMENT, "make the memory with ctx:svm; for part of a buffer, pass m:slice(i)",
             "pointer: only SVM has pointers, and this is %s", clw_describe(L, 1));
  }
  if (lua_isnoneornil(L, 2)) {
    lua_settop(L, 1);
    lua_pushinteger(L, 1);
  }
  size_t offset = clw_check_element(L, view, 2);
  lua_getiuservalue(L, 1, CLW_ANCHOR);
  push_pointer(L, (clw_pointer){.dtype = view->dtype,
                                .address = view->block->host ? (uintptr_t)view->block->host + offset : 0,
                                .offset = offset,
                                .readonly = view->readonly});
  return 1;
}

clw_view *clw_push_pointee(lua_State *L, int index) {
  const clw_pointer *pointer = lua_touserdata(L, index);
  if (lua_getiuservalue(L, index, CLW_PARENT) != LUA_TTABLE) {
    clw_fail(L, CLW_INVALID_ARGUMENT,
             clw_is_null(pointer) ? "compare it with clw.null first" : "check the kernel that stored it",
             "%s: the pointer %s", clw_state_of(L)->call,
             clw_is_null(pointer) ? "is null" : "does not lead into any SVM that is alive");
  }
  clw_push_anchored(L, -1);
  lua_remove(L, -2);
  return clw_check_view(L, -1, NULL);
}

bool clw_can_point_to(const clw_dtype *wanted, const clw_dtype *given) {
  return wanted == given || (clw_is_numeric(given) && given->width == 1 && wanted->scalar == given->scalar);
}

void clw_check_pointer_alignment(lua_State *L, uintptr_t address, size_t align, const char *type, const char *what) {
  if (address % align == 0) return;
  const char *hint = clw_format(L, "start the view or pointer at a multiple of %zu bytes", align);
  clw_raise_misaligned(L, (clw_misalignment){NULL, address, align, hint},
                       "%s: the address is aligned to %zu bytes, and %s needs %zu", what, clw_alignment_of(address),
                       type, align);
}

static _Noreturn void raise_unfit_pointer(lua_State *L, const clw_dtype *type, const clw_encoding *encoding,
                                          const char *got) {
  const char *hint =
      clw_format(L, "store svm:pointer(i) of memory made with ctx:svm(\"%s\", ...), or clw.null", type->target);
  clw_raise_unfit(L, encoding, encoding->code, hint,
                  clw_format(L, "%s needs a pointer to %s, got %s", type->name, type->target, got));
}

static void encode(lua_State *L, int index, const clw_dtype *type, unsigned char *to, const clw_encoding *encoding) {
  int top = lua_gettop(L);
  const clw_pointer *pointer = (clw_pointer *)clw_to_object(L, index, &clw_pointer_class);
  if (pointer && clw_is_null(pointer)) return;
  if (!pointer && !clw_to_view(L, index)) raise_unfit_pointer(L, type, encoding, clw_describe(L, index));
  size_t mark = clw_state_of(L)->borrowed.count;
  const clw_view *view = pointer ? clw_push_pointee(L, index) : clw_check_view(L, index, NULL);
  int memory = pointer ? lua_gettop(L) : index;
  if (view->block->type == &clw_svm_fallback_type) {
    clw_raise_unsupported(L, view->block->context->device,
                          "SVM, so this fallback memory is a plain buffer, and pointers to it cannot be stored",
                          "store indices instead of pointers, or run on a device with SVM");
  }
  if (!clw_is_svm(view->block)) raise_unfit_pointer(L, type, encoding, clw_describe(L, index));
  if (encoding->context) clw_check_same_context(L, encoding->context, view->block->context, "the pointer's memory");
  if (pointer ? pointer->readonly : view->readonly) raise_unfit_pointer(L, type, encoding, "one to read-only memory");

  const clw_dtype *given = pointer ? pointer->dtype : view->dtype;
  uintptr_t address = pointer ? pointer->address : (uintptr_t)view->block->host + view->offset;
  if (strcmp(type->target, "void") != 0 && strcmp(type->target, given->name) != 0) {
    const clw_dtype *wanted = clw_find_dtype(L, type->target);
    if (!wanted || !clw_can_point_to(wanted, given))
      raise_unfit_pointer(L, type, encoding, clw_format(L, "one to %s", given->name));
    clw_check_pointer_alignment(L, address, wanted->align, wanted->name, encoding->what);
  }
  memcpy(to, &address, sizeof address);
  lua_getiuservalue(L, memory, CLW_ANCHOR);
  lua_rawseti(L, encoding->links, to - encoding->base);
  lua_settop(L, top);
  clw_end_borrows(clw_state_of(L), mark);
}

static void decode(lua_State *L, const clw_dtype *type, const unsigned char *from, const clw_decoding *decoding) {
  clw_pointer model = {.dtype = type};
  memcpy(&model.address, from, sizeof model.address);
  if (!model.address) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, &null_key);
    return;
  }
  clw_push_target(L, model.address, decoding->anchor, decoding->offset + (size_t)(from - decoding->base));
  if (lua_istable(L, -1)) {
    model.offset = model.address - clw_anchor_address(L, -1);
    const clw_dtype *own = clw_push_anchored(L, -1)->dtype;
    const clw_dtype *named = strcmp(own->name, type->target) == 0 ? own : clw_find_dtype(L, type->target);
    lua_pop(L, 1);
    // Other bytes must not be taken for pointers.
    model.dtype = named && !named->has_pointers ? named : own;
  }
  push_pointer(L, model);
}

static int pointer_get(lua_State *L) {
  const clw_pointer *pointer = clw_check(L, 1, &clw_pointer_class, NULL);
  size_t size = clw_push_pointee(L, 1)->block->size;
  if (pointer->dtype->size > size - pointer->offset) {
    clw_fail(L, CLW_OUT_OF_RANGE, "check the kernel that stored it",
             "get: the pointer is too near the end of its memory for a %s", pointer->dtype->name);
  }
  if (pointer->offset % (pointer->dtype->has_pointers ? pointer->dtype->size : pointer->dtype->align)) {
    clw_fail(L, CLW_MISALIGNED, "check the kernel that stored it", "get: the pointer is not at the start of a %s",
             pointer->dtype->name);
  }
  clw_push_element(L, lua_gettop(L), pointer->dtype, pointer->offset);
  return 1;
}

static int pointer_eq(lua_State *L) {
  const clw_pointer *a = (clw_pointer *)clw_to_object(L, 1, &clw_pointer_class);
  const clw_pointer *b = (clw_pointer *)clw_to_object(L, 2, &clw_pointer_class);
  bool same = a && b && a->address == b->address && a->offset == b->offset;
  if (same) {
    lua_getiuservalue(L, 1, CLW_PARENT);
    lua_getiuservalue(L, 2, CLW_PARENT);
  }
  lua_pushboolean(L, same && lua_rawequal(L, -1, -2));
  return 1;
}

static void get_address(lua_State *L, void *self) {
  const clw_pointer *pointer = self;
  if (pointer->address || clw_is_null(pointer)) {
    lua_pushinteger(L, (lua_Integer)pointer->address);
  } else {
    lua_pushnil(L);
  }
}

static void get_dtype(lua_State *L, void *self) {
  const clw_pointer *pointer = self;
  lua_pushstring(L, clw_is_null(pointer) ? NULL : pointer->dtype->name);
}

static const char *describe(lua_State *L, const clw_object *object) {
  const clw_pointer *pointer = (const clw_pointer *)object;
  return clw_is_null(pointer) ? clw_format(L, "clw.null") : clw_format(L, "a pointer to %s", pointer->dtype->name);
}

static const luaL_Reg methods[] = {{"get", pointer_get}, {NULL, NULL}};
static const luaL_Reg metamethods[] = {{"__eq", pointer_eq}, {NULL, NULL}};
static const clw_field fields[] = {{"address", get_address}, {"dtype", get_dtype}, {0}};

const clw_class clw_pointer_class = {.name = "pointer",
                                     .methods = methods,
                                     .metamethods = metamethods,
                                     .fields = fields,
                                     .plain = true,
                                     .describe = describe};

void clw_open_pointers(lua_State *L) {
  static const luaL_Reg memory_methods[] = {{"pointer", memory_pointer}, {NULL, NULL}};
  static const clw_pointer_codec codec = {encode, decode};
  clw_supply_operations(L, &clw_pointer_codec_key, &codec);
  clw_define_class(L, &clw_pointer_class);
  clw_add_methods(L, &clw_memory_class, memory_methods);
  clw_push_module(L);
  clw_push_object(L, &clw_pointer_class, sizeof(clw_pointer), NULL, 0);
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &null_key);
  lua_setfield(L, -2, "null");
  lua_pop(L, 1);
}
