#include "program/kernel.h"

#include <string.h>

#include "base/args.h"
#include "base/collector.h"
#include "base/module.h"
#include "base/table.h"
#include "memory/binding.h"

#define KERNEL_WEIGHT (16 * CLW_KIB)
// The room for a value whose size the signature does not tell: the least max_parameter_size that OpenCL allows.
enum { UNKNOWN_VALUE_ROOM = 1024 };
enum { PROGRAM_VALUE = CLW_PARENT + 1 };

typedef struct handle_holder {
  clw_counted counted;
  cl_kernel handle;
} handle_holder;

static void release_held_handle(clw_counted *counted) {
  handle_holder *holder = (handle_holder *)counted;
  if (holder->handle) clReleaseKernel(holder->handle);
}

cl_kernel clw_create_kernel_handle(lua_State *L, const clw_program *program, const char *name) {
  static const clw_lifetime lifetime = {.destroy = release_held_handle};
  handle_holder *holder = clw_new(L, &lifetime, sizeof *holder, NULL);
  cl_int status = CL_SUCCESS;
  cl_kernel handle = clCreateKernel(program->handle, name, &status);
  clw_check_status(L, status, "clCreateKernel", program->context->device->name);
  return holder->handle = handle;
}

static void destroy(clw_counted *counted) {
  clw_kernel *kernel = (clw_kernel *)counted;
  clw_state *state = counted->state;
  if (kernel->handle) clReleaseKernel(kernel->handle);
  for (size_t i = 0; i < kernel->parameter_count; i++) clw_free_parameter(state, &kernel->parameters[i]);
  clw_free(state, kernel->fits, kernel->context->device_count * sizeof(clw_fit));
  clw_free(state, kernel->bound, kernel->bindings_size);
  clw_free_string(state, kernel->driver_name);
  clw_drop(kernel->program);
}

static void ask_group(lua_State *L, const clw_kernel *kernel, const clw_device *device, cl_uint id, size_t size,
                      void *value) {
  clw_check_status(L, clGetKernelWorkGroupInfo(kernel->handle, device->id, id, size, value, NULL),
                   "clGetKernelWorkGroupInfo", device->name);
}

// Before any argument is set, so that `local_size` is the kernel's own.
static void read_fits(lua_State *L, clw_kernel *kernel) {
  const clw_context *context = kernel->context;
  kernel->fits = clw_alloc(L, context->device_count * sizeof(clw_fit));
  for (size_t i = 0; i < context->device_count; i++) {
    const clw_device *device = context->devices[i];
    clw_fit *fit = &kernel->fits[i];
    cl_ulong local_size = 0;
    ask_group(L, kernel, device, CL_KERNEL_WORK_GROUP_SIZE, sizeof(size_t), &fit->most_items);
    ask_group(L, kernel, device, CL_KERNEL_LOCAL_MEM_SIZE, sizeof local_size, &local_size);
    fit->most_items = clw_max(clw_min(fit->most_items, device->limits[CLW_MAX_WORK_GROUP_SIZE]), 1);
    fit->local_size = local_size;
  }
  ask_group(L, kernel, context->device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof kernel->required_group,
            kernel->required_group);
}

const clw_fit *clw_kernel_fit(const clw_kernel *kernel, const clw_device *device) {
  size_t i = 0;
  while (kernel->context->devices[i] != device) i++;
  return &kernel->fits[i];
}

static void read_parameters(lua_State *L, clw_kernel *kernel, int list) {
  size_t size = kernel->parameter_count * sizeof(clw_binding);
  for (size_t i = 0; i < kernel->parameter_count; i++) {
    clw_parameter *parameter = &kernel->parameters[i];
    lua_rawgeti(L, list, (lua_Integer)i + 1);
    clw_read_parameter(L, kernel, parameter);
    lua_pop(L, 1);
    if (parameter->kind != CLW_VALUE_PARAMETER && parameter->kind != CLW_UNKNOWN_PARAMETER) continue;
    parameter->value_offset = size;
    parameter->value_room =
        parameter->kind == CLW_VALUE_PARAMETER && parameter->size ? parameter->size : UNKNOWN_VALUE_ROOM;
    size += clw_round_up(parameter->value_room, sizeof(max_align_t));
  }
  kernel->bindings_size = size;
  kernel->bound = memset(clw_alloc(L, size), 0, size);
}

static int private_create_kernel(lua_State *L) {
  static const clw_lifetime lifetime = {.destroy = destroy};
  enum { PROGRAM = 1, NAME, PARAMETERS, HANDLE };
  clw_state_of(L)->call = "kernel";
  clw_program *program = clw_check(L, PROGRAM, &clw_program_class, NULL);
  const char *name = clw_check_string(L, NAME, "the kernel's name");
  size_t count = clw_list_length(L, PARAMETERS, "the parameters");
  clw_collect_if_due(L, KERNEL_WEIGHT);
  clw_kernel *kernel = clw_new(L, &lifetime, sizeof *kernel + count * sizeof(clw_parameter), program->context);
  kernel->context = program->context;
  kernel->program = clw_retain(program);
  kernel->parameter_count = count;
  kernel->driver_name = clw_copy_string(L, name);
  bool renames = clw_has_quirk(kernel->context->device, CLW_QUIRK_RENAMES_BUILTIN_NAMESAKES);
  kernel->name = kernel->driver_name + (renames && strncmp(name, "_cl_", 4) == 0 ? 4 : 0);
  kernel->exported = lua_islightuserdata(L, HANDLE);
  cl_kernel handle = kernel->exported ? lua_touserdata(L, HANDLE) : clw_create_kernel_handle(L, program, name);
  clw_check_status(L, clRetainKernel(handle), "clRetainKernel", NULL);
  kernel->handle = handle;
  read_fits(L, kernel);
  read_parameters(L, kernel, PARAMETERS);
  clw_push_owned(L, &clw_kernel_class, sizeof(clw_object), kernel, kernel->context);
  clw_set_weight(kernel, KERNEL_WEIGHT);
  lua_pushvalue(L, PROGRAM);
  lua_setiuservalue(L, -2, PROGRAM_VALUE);
  return 1;
}

static void get_name(lua_State *L, void *kernel) { lua_pushstring(L, ((clw_kernel *)kernel)->name); }

static void get_program(lua_State *L, void *kernel) {
  (void)kernel;
  lua_getiuservalue(L, 1, PROGRAM_VALUE);
}

static void get_args(lua_State *L, void *target) {
  const clw_kernel *kernel = target;
  lua_newtable(L);
  for (size_t i = 0; i < kernel->parameter_count; i++) {
    clw_push_parameter(L, &kernel->parameters[i]);
    clw_append(L, -2);
  }
  clw_set_printer(L, "args");
}

static void get_work_group_size(lua_State *L, void *kernel) {
  lua_pushinteger(L, (lua_Integer)((clw_kernel *)kernel)->fits->most_items);
}

static void get_local_mem_size(lua_State *L, void *kernel) {
  lua_pushinteger(L, (lua_Integer)((clw_kernel *)kernel)->fits->local_size);
}

static void get_handle(lua_State *L, void *kernel) {
  ((clw_kernel *)kernel)->exported = true;
  clw_get_handle(L, kernel);
}

static cl_int ask(void *target, cl_uint id, size_t size, void *value, size_t *size_returned) {
  const clw_kernel *kernel = target;
  const clw_device *device = kernel->context->device;
  if (id == CL_KERNEL_MAX_NUM_SUB_GROUPS || id == CL_KERNEL_COMPILE_NUM_SUB_GROUPS) {
    cl_uint sub_groups = 0;
    cl_int status = device->version < 210 ? CL_INVALID_OPERATION
                                          : clGetDeviceInfo(device->id, CL_DEVICE_MAX_NUM_SUB_GROUPS, sizeof sub_groups,
                                                            &sub_groups, NULL);
    if (status != CL_SUCCESS) return status;
    return sub_groups ? clGetKernelSubGroupInfo(kernel->handle, device->id, id, 0, NULL, size, value, size_returned)
                      : CL_INVALID_OPERATION;
  }
  if (id >= CL_KERNEL_WORK_GROUP_SIZE)
    return clGetKernelWorkGroupInfo(kernel->handle, device->id, id, size, value, size_returned);
  return clGetKernelInfo(kernel->handle, id, size, value, size_returned);
}

static void *native(void *kernel) { return ((clw_kernel *)kernel)->handle; }

static const clw_query queries[] = {
    CLW_QUERY(CL_KERNEL_, FUNCTION_NAME, CLW_STRING),
    CLW_QUERY(CL_KERNEL_, NUM_ARGS, CLW_NUMBER),
    CLW_QUERY(CL_KERNEL_, REFERENCE_COUNT, CLW_NUMBER),
    CLW_QUERY(CL_KERNEL_, CONTEXT, CLW_HANDLE),
    CLW_QUERY(CL_KERNEL_, PROGRAM, CLW_HANDLE),
    CLW_QUERY(CL_KERNEL_, ATTRIBUTES, CLW_STRING),
    CLW_QUERY(CL_KERNEL_, WORK_GROUP_SIZE, CLW_NUMBER),
    CLW_QUERY(CL_KERNEL_, COMPILE_WORK_GROUP_SIZE, CLW_SIZES),
    CLW_QUERY(CL_KERNEL_, LOCAL_MEM_SIZE, CLW_NUMBER),
    CLW_QUERY(CL_KERNEL_, PREFERRED_WORK_GROUP_SIZE_MULTIPLE, CLW_NUMBER),
    CLW_QUERY(CL_KERNEL_, PRIVATE_MEM_SIZE, CLW_NUMBER),
    CLW_QUERY(CL_KERNEL_, GLOBAL_WORK_SIZE, CLW_SIZES),
    CLW_QUERY(CL_KERNEL_, MAX_NUM_SUB_GROUPS, CLW_NUMBER),
    CLW_QUERY(CL_KERNEL_, COMPILE_NUM_SUB_GROUPS, CLW_NUMBER),
    {0},
};
static const clw_field fields[] = {{"name", get_name},
                                   {"args", get_args},
                                   {"program", get_program},
                                   {"context", clw_get_parent},
                                   {"work_group_size", get_work_group_size},
                                   {"local_mem_size", get_local_mem_size},
                                   {"handle", get_handle},
                                   {0}};

const clw_class clw_kernel_class = {
    .name = "kernel", .fields = fields, .queries = queries, .ask = ask, .user_values = PROGRAM_VALUE, .native = native};

void clw_open_kernels(lua_State *L) {
  static const luaL_Reg private_functions[] = {
      {"create_kernel", private_create_kernel}, {"describe_kernel", clw_describe_kernel}, {NULL, NULL}};
  clw_define_class(L, &clw_kernel_class);
  clw_define_printer(L, "args");
  clw_add_private(L, private_functions);
}
