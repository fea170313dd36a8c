// Whether a kernel would read an argument's elements as the script means them.
#include <string.h>

#include "base/args.h"
#include "launch/arguments.h"
#include "svm/pointer.h"

bool clw_takes_struct(const clw_parameter *parameter) {
  return parameter->dtype ? parameter->dtype->scalar == CLW_STRUCT : parameter->element && parameter->size;
}

const char *clw_element_name(const clw_parameter *parameter) {
  return parameter->dtype && !clw_takes_struct(parameter) ? parameter->dtype->name : parameter->element;
}

const char *clw_struct_hint(lua_State *L, const clw_parameter *parameter) {
  if (parameter->opaque) {
    return clw_format(L, "use an element type of %zu bytes, or declare the parameter with one such as long or double",
                      parameter->size);
  }
  if (clw_parameter_struct(parameter))
    return clw_format(L, "use the kernel's own struct as the type: kernel.args[%zu].struct", parameter->position);
  return clw_format(L, "use a clw.struct of %zu bytes as the type, with a field of uchar for what it cannot describe",
                    parameter->size);
}

static bool is_float(const clw_dtype *type) { return clw_is_numeric(type) && type->scalar >= CLW_HALF; }

// A source without cl_khr_fp16 has to keep a half in a short.
static bool holds_half(const clw_dtype *type) {
  return type->scalar == CLW_HALF || type->scalar == CLW_SHORT || type->scalar == CLW_USHORT;
}

static bool is_misread(const clw_dtype *wanted, const clw_dtype *given) {
  if (wanted->scalar == CLW_STRUCT || given->scalar == CLW_STRUCT || wanted->scalar == given->scalar) return false;
  return (is_float(wanted) || is_float(given)) && !(holds_half(wanted) && holds_half(given));
}

static const clw_member *find_member(const clw_dtype *type, const char *name) {
  for (size_t i = 0; i < type->member_count; i++) {
    if (strcmp(type->members[i].name, name) == 0) return &type->members[i];
  }
  return NULL;
}

// The first field that the two structs both name and disagree about, as "PATH' is ..."; NULL if there is none. Other
// fields are only another description of the same bytes.
static const char *find_conflict(lua_State *L, const clw_dtype *wanted, const clw_dtype *given) {
  for (const clw_member *ours = given->members; ours < given->members + given->member_count; ours++) {
    const clw_member *theirs = find_member(wanted, ours->name);
    if (!theirs) continue;
    if (theirs->offset != ours->offset) {
      return clw_format(L, "%s' is at byte %zu, and the kernel's at byte %zu", ours->name, ours->offset,
                        theirs->offset);
    }
    if (is_misread(theirs->type, ours->type))
      return clw_format(L, "%s' is %s, and the kernel's is %s", ours->name, ours->type->name, theirs->type->name);
    if (theirs->type->scalar != CLW_STRUCT || ours->type->scalar != CLW_STRUCT) continue;
    if (theirs->length > 1 && ours->length > 1 && theirs->type->size != ours->type->size) {
      return clw_format(L, "%s' has elements of %zu bytes, and the kernel's of %zu", ours->name, ours->type->size,
                        theirs->type->size);
    }
    const char *inner = find_conflict(L, theirs->type, ours->type);
    if (inner) return clw_format(L, "%s.%s", ours->name, inner);
  }
  return NULL;
}

void clw_check_fields(lua_State *L, const clw_parameter *parameter, const clw_dtype *given) {
  const clw_dtype *wanted = parameter->layout ? parameter->layout : parameter->dtype;
  const char *conflict = wanted && wanted != given ? find_conflict(L, wanted, given) : NULL;
  if (!conflict) return;
  clw_fail(L, CLW_INVALID_KERNEL_ARG,
           clw_parameter_struct(parameter) ? clw_struct_hint(L, parameter)
                                           : "give the fields the order and the types that the source gives them",
           "%s: in struct %s, the field '%s", parameter->title, given->name, conflict);
}

static bool names_every_key(lua_State *L, const clw_dtype *type, int table) {
  int top = lua_gettop(L);
  bool named = true;
  for (lua_pushnil(L); named && lua_next(L, table); lua_pop(L, 1))
    named = lua_type(L, -2) == LUA_TSTRING && find_member(type, lua_tostring(L, -2));
  lua_settop(L, top);
  return named;
}

const clw_dtype *clw_struct_for_value(lua_State *L, const clw_parameter *parameter, int index) {
  const clw_dtype *own = clw_parameter_struct(parameter), *namesake = clw_find_struct(L, parameter->element);
  if (!own || !namesake || namesake == own) return own ? own : namesake;
  bool fits = namesake->size == own->size && lua_istable(L, index) && names_every_key(L, namesake, index);
  return fits && !find_conflict(L, own, namesake) ? namesake : own;
}

static void check_struct(lua_State *L, clw_parameter *parameter, const clw_dtype *given, int index) {
  const clw_dtype *wanted = parameter->dtype;
  if (given->size != parameter->size) {
    clw_error error = {.code = CLW_INVALID_KERNEL_ARG,
                       .requested = given->size,
                       .available = parameter->size,
                       .hint = clw_struct_hint(L, parameter)};
    clw_raise(L, &error, "%s: struct %s has %zu bytes, and the kernel's %s has %zu", parameter->title, given->name,
              given->size, parameter->element, parameter->size);
  }
  if (wanted && (wanted->has_pointers || wanted == clw_find_struct(L, wanted->name))) {
    clw_raise_wrong_argument(
        L, parameter, index, clw_format(L, "struct %s", wanted->name),
        clw_format(L, "use the struct that the program was built with: kernel.args[%zu].struct", parameter->position));
  }
  clw_check_fields(L, parameter, given);
  if (!wanted) parameter->accepted = given;
}

static bool differ_only_in_sign(const clw_dtype *a, const clw_dtype *b) {
  return a->scalar < CLW_HALF && a->scalar / 2 == b->scalar / 2;
}

static bool stands_for(const clw_parameter *parameter, const clw_dtype *given) {
  const clw_dtype *wanted = parameter->dtype;
  bool by_value = parameter->kind == CLW_VALUE_PARAMETER;
  if (!wanted || (!by_value && clw_can_point_to(wanted, given))) return true;
  if (given == &clw_bool_dtype && wanted == clw_scalar_dtype(CLW_UCHAR)) return true;
  if (wanted->scalar == CLW_POINTER && given->scalar == CLW_POINTER) return true;
  return parameter->signless && differ_only_in_sign(wanted, given) &&
         (wanted->width == given->width || (given->width == 1 && !by_value));
}

// Only numbers of another kind are converted. A pointer to bytes, or to another sign or width, wants the same bits.
static const char *memory_hint(lua_State *L, const clw_dtype *wanted, const clw_dtype *given) {
  const char *name = wanted->name;
  if (!clw_is_numeric(wanted) || given->has_pointers) return clw_format(L, "make it of \"%s\"", name);
  if (wanted->size == 1 || wanted->scalar == given->scalar || differ_only_in_sign(wanted, given) ||
      !clw_is_numeric(given))
    return clw_format(L, "pass m:reinterpret(\"%s\"), which is the same bytes, or make it of \"%s\"", name, name);
  if (wanted->width != given->width) return clw_format(L, "make it of \"%s\"", name);
  return clw_format(L, "make it of \"%s\"; ctx:buffer(\"%s\", m) converts by value, and m:reinterpret keeps the bits",
                    name, name);
}

void clw_check_type(lua_State *L, const clw_arguments *arguments, const clw_parameter *parameter,
                    const clw_dtype *given, int index) {
  if (given == parameter->dtype || given == parameter->accepted) return;
  bool by_value = parameter->kind == CLW_VALUE_PARAMETER, is_struct = clw_takes_struct(parameter);
  if (parameter->unresolved) {
    clw_fail(L, CLW_INVALID_KERNEL_ARG, "give the type a name with a typedef before the kernel, and use that",
             "%s: the compiler does not say what this type is, so no argument can be checked against it",
             parameter->title);
  }
  if (is_struct && given->scalar == CLW_STRUCT) {
    check_struct(L, &arguments->kernel->parameters[parameter->position - 1], given, index);
    return;
  }
  if (is_struct ? parameter->opaque && given->size == parameter->size : stands_for(parameter, given)) return;
  const char *name = clw_element_name(parameter);
  const char *hint = is_struct                       ? clw_struct_hint(L, parameter)
                     : parameter->space == CLW_LOCAL ? clw_format(L, "pass clw.local_mem(\"%s\", count)", name)
                     : by_value ? clw_format(L, "pass a plain Lua value, or clw.value(\"%s\", v)", name)
                                : memory_hint(L, parameter->dtype, given);
  const char *expected = parameter->opaque ? clw_format(L, "%s (%zu bytes)", name, parameter->size) : name;
  clw_raise_wrong_argument(L, parameter, index, by_value ? expected : clw_format(L, "memory of %s", expected), hint);
}

void clw_check_triples(lua_State *L, const clw_parameter *parameter, const clw_dtype *given, const clw_shape *shape) {
  const clw_dtype *wanted = parameter->dtype;
  if (!wanted || wanted->width != 3 || given->width != 1) return;
  size_t count = clw_shape_count(shape), row = shape->rank ? shape->extents[shape->rank - 1] : 1;
  if (count <= 3 || (row != 3 && (count % 3 != 0 || count % 4 == 0))) return;
  const char *hint = clw_format(L, "make it of \"%s\", or declare a pointer to %s and use vload3 and vstore3",
                                wanted->name, given->c_name);
  clw_fail(L, CLW_INVALID_KERNEL_ARG, hint, "%s: got %zu %s in threes, but each %s takes the room of four",
           parameter->title, count, given->name, wanted->name);
}
