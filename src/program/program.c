#include "program/program.h"

#include <string.h>

#include "base/args.h"
#include "base/collector.h"
#include "base/module.h"
#include "base/os.h"
#include "base/table.h"
#include "program/cache.h"
#include "program/compiler_room.h"
#include "runtime/interrupt.h"
#include "runtime/trace.h"

// Compiled code, and the compiler's state that drivers keep with it.
#define PROGRAM_WEIGHT CLW_MIB

enum { DATA_VALUE = CLW_PARENT + 1 };
enum { CONTEXT = 1, INPUT, OPTIONS, COMPILE_ONLY };

static void destroy(clw_counted *counted) {
  clw_program *program = (clw_program *)counted;
  if (program->handle) clReleaseProgram(program->handle);
  clw_free_string(counted->state, program->defines);
}

static clw_program *new_shell(lua_State *L, clw_context *context) {
  static const clw_lifetime lifetime = {.destroy = destroy};
  clw_collect_if_due(L, PROGRAM_WEIGHT);
  clw_program *program = clw_new(L, &lifetime, sizeof *program, context);
  program->context = context;
  return program;
}

static void push_program(lua_State *L, clw_program *program) {
  clw_push_owned(L, &clw_program_class, sizeof(clw_object), program, program->context);
  clw_set_weight(program, PROGRAM_WEIGHT);
  lua_newtable(L);
  lua_setiuservalue(L, -2, DATA_VALUE);
}

void clw_push_outside_program(lua_State *L, clw_context *context, cl_program handle) {
  clw_program *program = new_shell(L, context);
  clw_check_status(L, clRetainProgram(handle), "clRetainProgram", NULL);
  program->handle = handle;
  push_program(L, program);
}

typedef struct build {
  clw_program *program;
  const char *options, *call;
  cl_device_id *devices;
  cl_uint device_count, input_count;
  cl_program *inputs; // To link.
  bool compile_only;
  cl_int status;
} build;

static cl_program create_from_binaries(lua_State *L, build *job) {
  const unsigned char **binaries = clw_scratch(L, job->device_count, sizeof *binaries);
  size_t *sizes = clw_scratch(L, job->device_count, sizeof *sizes), total = 0;
  for (cl_uint i = 0; i < job->device_count; i++) {
    lua_rawgeti(L, -1, i + 1);
    binaries[i] = (const unsigned char *)luaL_checklstring(L, -1, &sizes[i]);
    total += sizes[i];
    lua_pop(L, 1);
  }
  clw_check_cache(L, job->program->context->device, total);
  job->call = "clCreateProgramWithBinary";
  return clCreateProgramWithBinary(job->program->context->handle, job->device_count, job->devices, sizes, binaries,
                                   NULL, &job->status);
}

static cl_program create_from_il(lua_State *L, build *job) {
  const clw_context *context = job->program->context;
  for (size_t i = 0; i < context->device_count; i++) {
    clw_device *device = context->devices[i];
    if (device->version >= 210 && *clw_device_string(L, device, CL_DEVICE_IL_VERSION)) continue;
    clw_raise_unsupported(L, device, "SPIR-V (il_version)", "build the program from its OpenCL C source");
  }
  size_t size = 0;
  const char *il = luaL_checklstring(L, -1, &size);
  clw_check_cache(L, context->device, size);
  job->call = "clCreateProgramWithIL";
  return clCreateProgramWithIL(context->handle, il, size, &job->status);
}

static void read_inputs(lua_State *L, build *job) {
  job->input_count = (cl_uint)clw_check_list(L, -1, "the programs");
  job->inputs = clw_scratch(L, job->input_count, sizeof(cl_program));
  for (cl_uint i = 0; i < job->input_count; i++) {
    lua_rawgeti(L, -1, i + 1);
    const clw_program *input = clw_check(L, -1, &clw_program_class, "each program to link");
    clw_check_same_context(L, job->program->context, input->context, "a program to link");
    job->inputs[i] = input->handle;
    lua_pop(L, 1);
  }
}

static void create(lua_State *L, build *job) {
  cl_program handle = NULL;
  if (clw_push_option(L, INPUT, "link")) {
    read_inputs(L, job);
    clw_check_cache(L, job->program->context->device, 0);
  } else if (clw_push_option(L, INPUT, "binaries")) {
    handle = create_from_binaries(L, job);
  } else if (clw_push_option(L, INPUT, "il")) {
    handle = create_from_il(L, job);
  } else {
    lua_getfield(L, INPUT, "source");
    size_t size = 0;
    const char *source = luaL_checklstring(L, -1, &size);
    clw_check_cache(L, job->program->context->device, size);
    job->call = "clCreateProgramWithSource";
    handle = clCreateProgramWithSource(job->program->context->handle, 1, &source, &size, &job->status);
  }
  clw_check_status(L, job->status, job->call, job->program->context->device->name);
  job->program->handle = handle;
}

static void run_compiler(void *data) {
  build *job = data;
  clw_program *program = job->program;
  if (job->inputs) {
    job->call = "clLinkProgram";
    program->handle = clLinkProgram(program->context->handle, job->device_count, job->devices, job->options,
                                    job->input_count, job->inputs, NULL, NULL, &job->status);
  } else if (job->compile_only) {
    job->call = "clCompileProgram";
    job->status =
        clCompileProgram(program->handle, job->device_count, job->devices, job->options, 0, NULL, NULL, NULL, NULL);
  } else {
    job->call = "clBuildProgram";
    job->status = clBuildProgram(program->handle, job->device_count, job->devices, job->options, NULL, NULL);
  }
}

// Such as "2 warnings generated."
static bool is_not_chatter(const char *line) {
  return !(line[0] >= '1' && line[0] <= '9' && strstr(line, " generated.\n"));
}

typedef struct build_query {
  cl_program program;
  cl_device_id device;
} build_query;

static cl_int ask_build(void *target, cl_uint id, size_t size, void *value, size_t *size_returned) {
  const build_query *query = target;
  return clGetProgramBuildInfo(query->program, query->device, id, size, value, size_returned);
}

// The first that has anything to say; devices of one platform say the same.
static const char *read_log(lua_State *L, const build *job) {
  for (cl_uint i = 0; job->program->handle && i < job->device_count; i++) {
    size_t size = 0;
    const char *log =
        clw_ask_raw(L, ask_build, &(build_query){job->program->handle, job->devices[i]}, CL_PROGRAM_BUILD_LOG, &size);
    if (log && log[strspn(log, " \n")]) return log;
  }
  return "";
}

static bool is_compilers_refusal(cl_int status) {
  return status == CL_BUILD_PROGRAM_FAILURE || status == CL_COMPILE_PROGRAM_FAILURE ||
         status == CL_LINK_PROGRAM_FAILURE || status == CL_INVALID_BUILD_OPTIONS ||
         status == CL_INVALID_COMPILER_OPTIONS || status == CL_INVALID_LINKER_OPTIONS;
}

static int private_build_program(lua_State *L) {
  clw_state_of(L)->call = "program";
  clw_context *context = clw_check(L, CONTEXT, &clw_context_class, NULL);
  lua_settop(L, COMPILE_ONLY);
  uint64_t touched = clw_check_compiler_room(L, context->device);
  build job = {.program = new_shell(L, context),
               .options = luaL_optstring(L, OPTIONS, ""),
               .devices = clw_scratch(L, context->device_count, sizeof(cl_device_id)),
               .device_count = (cl_uint)context->device_count,
               .compile_only = lua_toboolean(L, COMPILE_ONLY)};
  for (cl_uint i = 0; i < job.device_count; i++) job.devices[i] = context->devices[i]->id;
  if (clw_push_option(L, INPUT, "defines")) job.program->defines = clw_copy_string(L, lua_tostring(L, -1));
  int64_t start = clw_trace_now();
  create(L, &job);
  bool in_repl = clw_catches_interrupts(clw_state_of(L));
  if (in_repl) clw_hold_interrupts(true);
  if (clw_has_quirk(context->device, CLW_QUIRK_BUILDS_WRITE_TO_STDERR)) {
    clw_os_filter_stderr(run_compiler, &job, is_not_chatter);
  } else {
    run_compiler(&job);
  }
  if (in_repl) clw_hold_interrupts(false);
  clw_note_build(clw_state_of(L), context->device, touched);
  if (context->traced) clw_record_build(L, context, job.call, job.program->defines, start, job.status);
  if (job.status == CL_SUCCESS) {
    const char *log = read_log(L, &job);
    push_program(L, job.program);
    lua_pushstring(L, log);
    return 2;
  }
  if (!is_compilers_refusal(job.status)) clw_raise_status(L, job.status, job.call, context->device->name);
  lua_pushnil(L);
  lua_pushstring(L, read_log(L, &job));
  lua_pushinteger(L, job.status);
  lua_pushstring(L, job.call);
  return 4;
}

static int private_program_data(lua_State *L) {
  clw_state_of(L)->call = "program";
  clw_check(L, 1, &clw_program_class, NULL);
  lua_getiuservalue(L, 1, DATA_VALUE);
  return 1;
}

static int private_lowers_constant_limit(lua_State *L) {
  const clw_device *device = ((const clw_context *)clw_check(L, 1, &clw_context_class, NULL))->device;
  cl_ulong own = 0;
  clw_check_status(L, clGetDeviceInfo(device->id, CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE, sizeof own, &own, NULL),
                   "clGetDeviceInfo", device->name);
  lua_pushboolean(L, device->limits[CLW_MAX_CONSTANT_BUFFER_SIZE] < own);
  return 1;
}

static cl_int ask(void *target, cl_uint id, size_t size, void *value, size_t *size_returned) {
  const clw_program *program = target;
  const clw_device *device = program->context->device;
  if (id >= CL_PROGRAM_BUILD_STATUS) {
    return ask_build(&(build_query){program->handle, device->id}, id, size, value, size_returned);
  }
  // The answer takes a compilation, so the field is absent while there is no room for one.
  if (id == CL_PROGRAM_BINARY_SIZES && !clw_cache_has_room(device)) return CL_INVALID_OPERATION;
  if (id == CL_PROGRAM_KERNEL_NAMES && clw_has_quirk(device, CLW_QUIRK_NO_KERNEL_NAMES_FAILS)) {
    size_t kernels = 0;
    cl_int status = clGetProgramInfo(program->handle, CL_PROGRAM_NUM_KERNELS, sizeof kernels, &kernels, NULL);
    if (size_returned) *size_returned = 0;
    if (status != CL_SUCCESS || kernels == 0) return status;
  }
  return clGetProgramInfo(program->handle, id, size, value, size_returned);
}

static void get_binaries(lua_State *L, void *target) {
  clw_program *program = target;
  clw_check_cache(L, program->context->device, 0);
  size_t count = program->context->device_count;
  size_t *sizes = clw_scratch(L, count, sizeof *sizes);
  char **binaries = clw_scratch(L, count, sizeof *binaries);
  clw_check_status(L, ask(program, CL_PROGRAM_BINARY_SIZES, count * sizeof *sizes, sizes, NULL), "clGetProgramInfo",
                   NULL);
  for (size_t i = 0; i < count; i++) binaries[i] = clw_scratch(L, sizes[i], 1);
  clw_check_status(L, ask(program, CL_PROGRAM_BINARIES, count * sizeof *binaries, binaries, NULL), "clGetProgramInfo",
                   NULL);
  lua_newtable(L);
  for (size_t i = 0; i < count; i++) {
    lua_pushlstring(L, binaries[i], sizes[i]);
    clw_append(L, -2);
  }
}

static int private_program_binaries(lua_State *L) {
  get_binaries(L, clw_check(L, 1, &clw_program_class, NULL));
  return 1;
}

static void get_log(lua_State *L, void *program) {
  (void)program;
  lua_getiuservalue(L, 1, DATA_VALUE);
  if (lua_getfield(L, -1, "log") == LUA_TNIL) lua_pushliteral(L, "");
}

static void get_devices(lua_State *L, void *program) { clw_push_context_devices(L, ((clw_program *)program)->context); }

static void get_il(lua_State *L, void *target) {
  clw_program *program = target;
  size_t size = 0;
  const char *il = program->context->device->version >= 210 ? clw_ask_raw(L, ask, program, CL_PROGRAM_IL, &size) : NULL;
  if (il && size) {
    lua_pushlstring(L, il, size);
  } else {
    lua_pushnil(L);
  }
}

static void *native(void *program) { return ((clw_program *)program)->handle; }

static const clw_constant build_statuses[] = {{"success", CL_BUILD_SUCCESS},
                                              {"none", (cl_uint)CL_BUILD_NONE},
                                              {"error", (cl_uint)CL_BUILD_ERROR},
                                              {"in_progress", (cl_uint)CL_BUILD_IN_PROGRESS},
                                              {0}};
static const clw_constant binary_types[] = {CLW_CONSTANT(CL_PROGRAM_BINARY_TYPE_, NONE),
                                            CLW_CONSTANT(CL_PROGRAM_BINARY_TYPE_, COMPILED_OBJECT),
                                            CLW_CONSTANT(CL_PROGRAM_BINARY_TYPE_, LIBRARY),
                                            CLW_CONSTANT(CL_PROGRAM_BINARY_TYPE_, EXECUTABLE),
                                            {0}};
static const clw_query queries[] = {
    CLW_QUERY(CL_PROGRAM_, REFERENCE_COUNT, CLW_NUMBER),
    CLW_QUERY(CL_PROGRAM_, CONTEXT, CLW_HANDLE),
    CLW_QUERY(CL_PROGRAM_, NUM_DEVICES, CLW_NUMBER),
    CLW_QUERY(CL_PROGRAM_, DEVICES, CLW_HANDLE),
    CLW_QUERY(CL_PROGRAM_, SOURCE, CLW_STRING),
    CLW_QUERY(CL_PROGRAM_, IL, CLW_STRING),
    CLW_QUERY(CL_PROGRAM_, BINARY_SIZES, CLW_SIZES),
    CLW_QUERY(CL_PROGRAM_, NUM_KERNELS, CLW_NUMBER),
    CLW_QUERY(CL_PROGRAM_, KERNEL_NAMES, CLW_NAMES),
    CLW_QUERY(CL_PROGRAM_, SCOPE_GLOBAL_CTORS_PRESENT, CLW_BOOL),
    CLW_QUERY(CL_PROGRAM_, SCOPE_GLOBAL_DTORS_PRESENT, CLW_BOOL),
    CLW_QUERY_OF(CL_PROGRAM_, BUILD_STATUS, CLW_ENUM, build_statuses),
    CLW_QUERY(CL_PROGRAM_, BUILD_OPTIONS, CLW_STRING),
    CLW_QUERY(CL_PROGRAM_, BUILD_LOG, CLW_STRING),
    CLW_QUERY_OF(CL_PROGRAM_, BINARY_TYPE, CLW_ENUM, binary_types),
    CLW_QUERY(CL_PROGRAM_, BUILD_GLOBAL_VARIABLE_TOTAL_SIZE, CLW_NUMBER),
    {0},
};
static const clw_field fields[] = {{"log", get_log},
                                   {"context", clw_get_parent},
                                   {"devices", get_devices},
                                   {"il", get_il},
                                   {"binaries", get_binaries},
                                   {"handle", clw_get_handle},
                                   {0}};

const clw_class clw_program_class = {
    .name = "program", .fields = fields, .queries = queries, .ask = ask, .user_values = DATA_VALUE, .native = native};

void clw_open_programs(lua_State *L) {
  static const luaL_Reg private_functions[] = {{"build_program", private_build_program},
                                               {"program_data", private_program_data},
                                               {"program_binaries", private_program_binaries},
                                               {"lowers_constant_limit", private_lowers_constant_limit},
                                               {NULL, NULL}};
  clw_define_class(L, &clw_program_class);
  clw_add_private(L, private_functions);
}
