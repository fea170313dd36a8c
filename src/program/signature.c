// A kernel's parameters: as the driver tells them, and as lua/clw/internal/program hands them back resolved.
#include <string.h>

#include "base/args.h"
#include "base/table.h"
#include "program/kernel.h"
#include "runtime/command.h"

static const char *const kinds[] = {"value", "pointer", "image", "sampler", "pipe", "unknown", NULL};
static const char *const spaces[] = {"global", "constant", "local", "private", NULL};
static const char *const accesses[] = {"none", "read_only", "write_only", "read_write",
                                       NULL}; // By CLW_READS and CLW_WRITES.

typedef struct argument_query {
  cl_kernel kernel;
  cl_uint position;
} argument_query;

static cl_int ask_argument(void *target, cl_uint id, size_t size, void *value, size_t *size_returned) {
  const argument_query *query = target;
  return clGetKernelArgInfo(query->kernel, query->position, id, size, value, size_returned);
}

static void set_answer(lua_State *L, const char *key, argument_query *query, cl_uint id, clw_answer answer,
                       const clw_constant *constants) {
  clw_push_query(L, &(clw_query){key, id, answer, constants}, ask_argument, query);
  lua_setfield(L, -2, key);
}

static bool push_argument(lua_State *L, argument_query query) {
  static const clw_constant space_names[] = {CLW_CONSTANT(CL_KERNEL_ARG_ADDRESS_, GLOBAL),
                                             CLW_CONSTANT(CL_KERNEL_ARG_ADDRESS_, LOCAL),
                                             CLW_CONSTANT(CL_KERNEL_ARG_ADDRESS_, CONSTANT),
                                             CLW_CONSTANT(CL_KERNEL_ARG_ADDRESS_, PRIVATE),
                                             {0}};
  static const clw_constant access_names[] = {CLW_CONSTANT(CL_KERNEL_ARG_ACCESS_, READ_ONLY),
                                              CLW_CONSTANT(CL_KERNEL_ARG_ACCESS_, WRITE_ONLY),
                                              CLW_CONSTANT(CL_KERNEL_ARG_ACCESS_, READ_WRITE),
                                              CLW_CONSTANT(CL_KERNEL_ARG_ACCESS_, NONE),
                                              {0}};
  cl_kernel_arg_type_qualifier qualifiers = 0;
  cl_int status = ask_argument(&query, CL_KERNEL_ARG_TYPE_QUALIFIER, sizeof qualifiers, &qualifiers, NULL);
  if (status == CL_KERNEL_ARG_INFO_NOT_AVAILABLE) return false;
  clw_check_status(L, status, "clGetKernelArgInfo", NULL);
  lua_createtable(L, 0, 6);
  set_answer(L, "name", &query, CL_KERNEL_ARG_NAME, CLW_STRING, NULL);
  set_answer(L, "type", &query, CL_KERNEL_ARG_TYPE_NAME, CLW_STRING, NULL);
  set_answer(L, "address_space", &query, CL_KERNEL_ARG_ADDRESS_QUALIFIER, CLW_ENUM, space_names);
  set_answer(L, "access", &query, CL_KERNEL_ARG_ACCESS_QUALIFIER, CLW_ENUM, access_names);
  clw_set_flag(L, "const", (qualifiers & CL_KERNEL_ARG_TYPE_CONST) != 0);
  clw_set_flag(L, "pipe", (qualifiers & CL_KERNEL_ARG_TYPE_PIPE) != 0);
  return true;
}

int clw_describe_kernel(lua_State *L) {
  clw_state_of(L)->call = "kernel";
  const clw_program *program = clw_check(L, 1, &clw_program_class, NULL);
  cl_kernel kernel = clw_create_kernel_handle(L, program, clw_check_string(L, 2, "the kernel's name"));
  cl_uint count = 0;
  clw_check_status(L, clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL), "clGetKernelInfo", NULL);
  lua_createtable(L, 0, 3);
  clw_set_count(L, "num_args", count);
  lua_newtable(L);
  for (cl_uint i = 0; i < count; i++) {
    if (!push_argument(L, (argument_query){kernel, i})) {
      lua_pop(L, 1);
      return 1;
    }
    clw_append(L, -2);
  }
  lua_setfield(L, -2, "args");
  return 1;
}

static const clw_dtype *find_element_type(lua_State *L, int table, const clw_parameter *parameter) {
  if (clw_push_option(L, table, "struct")) return clw_check_dtype(L, -1);
  if (!parameter->element) return NULL;
  const clw_dtype *type = clw_find_c_dtype(parameter->element);
  return type || !strchr(parameter->element, '*') ? type : clw_find_dtype(L, parameter->element);
}

void clw_read_parameter(lua_State *L, const clw_kernel *kernel, clw_parameter *parameter) {
  int table = lua_gettop(L);
  size_t position = parameter->position = (size_t)(parameter - kernel->parameters) + 1;
  parameter->name = clw_copy_string(L, clw_option_string(L, table, "name"));
  parameter->type = clw_copy_string(L, clw_option_string(L, table, "type"));
  parameter->element = clw_copy_string(L, clw_option_string(L, table, "element"));
  parameter->kind = (clw_parameter_kind)clw_option_choice(L, table, "kind", kinds, CLW_UNKNOWN_PARAMETER);
  parameter->space = (clw_address_space)clw_option_choice(L, table, "address_space", spaces, CLW_PRIVATE);
  parameter->is_const = clw_option_flag(L, table, "const", false) || parameter->space == CLW_CONSTANT_SPACE;
  parameter->signless = clw_option_flag(L, table, "signless", false);
  parameter->partial = clw_option_flag(L, table, "partial", false);
  parameter->opaque = clw_option_flag(L, table, "opaque", false);
  parameter->unresolved = clw_option_flag(L, table, "unresolved", false);
  if (clw_push_option(L, table, "layout")) parameter->accepted = parameter->layout = clw_check_dtype(L, -1);
  parameter->mode = parameter->is_const ? CLW_READS : CLW_READS | CLW_WRITES;
  if (parameter->kind == CLW_IMAGE_PARAMETER || parameter->kind == CLW_PIPE_PARAMETER) {
    parameter->mode = (unsigned)clw_max((size_t)clw_option_choice(L, table, "access", accesses, 0), CLW_READS);
  }
  const clw_dtype *dtype = parameter->dtype = find_element_type(L, table, parameter);
  parameter->size = clw_option_count(L, table, "size", dtype ? dtype->size : 0);
  parameter->align = clw_max(clw_option_count(L, table, "align", dtype ? dtype->align : 1), 1);

  const char *declaration = "";
  if (parameter->name && parameter->type) {
    bool pointer = parameter->kind == CLW_POINTER_PARAMETER && strchr(parameter->type, '*');
    bool says_const = pointer && parameter->is_const && parameter->space != CLW_CONSTANT_SPACE;
    declaration = clw_format(L, " '%s' (%s%s%s%s)", parameter->name, pointer ? spaces[parameter->space] : "",
                             pointer ? " " : "", says_const ? "const " : "", parameter->type);
  }
  parameter->title =
      clw_copy_string(L, clw_format(L, "kernel '%s', argument %zu%s", kernel->name, position, declaration));
  lua_settop(L, table);
}

void clw_free_parameter(clw_state *state, clw_parameter *parameter) {
  clw_free_string(state, parameter->name);
  clw_free_string(state, parameter->type);
  clw_free_string(state, parameter->element);
  clw_free_string(state, parameter->title);
}

void clw_push_parameter(lua_State *L, const clw_parameter *parameter) {
  const clw_dtype *dtype = parameter->dtype;
  bool is_image = parameter->kind == CLW_IMAGE_PARAMETER;
  lua_createtable(L, 0, 6);
  clw_set_text(L, "name", parameter->name);
  clw_set_text(L, "type", parameter->type);
  clw_set_text(L, "address_space",
               parameter->kind == CLW_UNKNOWN_PARAMETER && !parameter->type ? NULL : spaces[parameter->space]);
  clw_set_flag(L, "const", parameter->is_const);
  clw_set_text(L, "element", is_image ? NULL : dtype && clw_is_numeric(dtype) ? dtype->name : parameter->element);
  if (is_image || parameter->kind == CLW_PIPE_PARAMETER) clw_set_text(L, "access", accesses[parameter->mode]);
  if (!clw_parameter_struct(parameter)) return;
  clw_push_struct(L, clw_parameter_struct(parameter));
  lua_setfield(L, -2, "struct");
}
