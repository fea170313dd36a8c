#include "image/pipe.h"

#include "base/args.h"
#include "base/module.h"
#include "memory/view.h"
#include "runtime/ending.h"

enum { CONTEXT = 1, DTYPE, PACKETS, OPTIONS };

static void destroy(clw_block *block) {
  if (block->memory) clReleaseMemObject(block->memory);
}

static cl_int create(void *holder) {
  clw_pipe *pipe = holder;
  cl_int status = CL_SUCCESS;
  cl_mem memory = clCreatePipe(pipe->block.context->handle, CL_MEM_READ_WRITE | CL_MEM_HOST_NO_ACCESS,
                               (cl_uint)pipe->dtype->size, (cl_uint)pipe->packets, NULL, &status);
  if (status == CL_SUCCESS) pipe->block.memory = memory;
  return status;
}

// Pipes came with OpenCL 2.0, and are optional from 3.0.
static void check_support(lua_State *L, const clw_context *context) {
  for (size_t i = 0; i < context->device_count; i++) {
    clw_device *device = context->devices[i];
    if (device->version >= 300 ? clw_device_number(L, device, CL_DEVICE_PIPE_SUPPORT) : device->version >= 200)
      continue;
    clw_raise_unsupported(L, device, "pipes (pipe_support)",
                          "pass the packets in a buffer, with a count that the kernels change by atomic_inc");
  }
}

static void check_packet(lua_State *L, const clw_context *context, const clw_dtype *dtype) {
  if (dtype->has_pointers) {
    clw_fail(L, CLW_INVALID_ARGUMENT, "send an index in place of the pointer",
             "pipe: %s holds pointers, and a pipe cannot keep their targets alive", dtype->name);
  }
  check_support(L, context);
  const clw_device *device = clw_tightest_device(context, CLW_PIPE_MAX_PACKET_SIZE);
  size_t most = device->limits[CLW_PIPE_MAX_PACKET_SIZE];
  if (dtype->size <= most) return;
  const char *limit = clw_limit_name(CLW_PIPE_MAX_PACKET_SIZE);
  const char *hint = clw_format(L, "split it into packets of at most %zu bytes, or send an index", most);
  clw_raise_excess(L, (clw_excess){device, limit, dtype->size, most, hint},
                   "pipe: a packet of %s has %zu bytes, and '%s' allows %zu (%s)", dtype->name, dtype->size,
                   device->name, most, limit);
}

static int context_pipe(lua_State *L) {
  static const char *const names[] = {"label", NULL};
  static const clw_block_type type = {.kind = "pipe", .destroy = destroy};
  static const clw_supply supply = {"clCreatePipe", .create = create};
  clw_context *context = clw_check(L, CONTEXT, &clw_context_class, NULL);
  lua_settop(L, OPTIONS);
  const clw_dtype *dtype = clw_check_dtype(L, DTYPE);
  size_t packets = clw_check_count(L, PACKETS, "the number of packets", CLW_INVALID_SIZE);
  if (packets == 0 || packets > CL_UINT_MAX) {
    clw_fail(L, CLW_INVALID_SIZE, "pass the most packets that will be in it at once",
             "pipe: it can hold from 1 to 2^32 - 1 packets, not %zu", packets);
  }
  clw_check_options(L, OPTIONS, names);
  const char *label = clw_option_string(L, OPTIONS, "label");
  check_packet(L, context, dtype);
  clw_pipe *pipe = clw_block_new(L, &type, sizeof *pipe, context, context, label);
  pipe->dtype = dtype;
  pipe->packets = packets;
  pipe->block.size = packets * dtype->size;
  clw_allocate(L, context, &pipe->block.allocation, pipe->block.size, &supply);
  if (context->debug) clw_list_leaks_at_close(L);
  clw_push_owned(L, &clw_pipe_class, sizeof(clw_object), pipe, context);
  return 1;
}

static const char *describe(lua_State *L, const clw_object *object) {
  return clw_format(L, "a pipe of %s", ((const clw_pipe *)object->claim->target)->dtype->name);
}

static void get_dtype(lua_State *L, void *pipe) { lua_pushstring(L, ((clw_pipe *)pipe)->dtype->name); }

static void get_packets(lua_State *L, void *pipe) { lua_pushinteger(L, (lua_Integer)((clw_pipe *)pipe)->packets); }

static void get_size(lua_State *L, void *pipe) { lua_pushinteger(L, (lua_Integer)((clw_block *)pipe)->size); }

static void get_label(lua_State *L, void *pipe) { lua_pushstring(L, ((clw_block *)pipe)->allocation.label); }

static void *native(void *pipe) { return ((clw_block *)pipe)->memory; }

static cl_int ask(void *pipe, cl_uint id, size_t size, void *value, size_t *size_returned) {
  bool of_pipe = id == CL_PIPE_PACKET_SIZE || id == CL_PIPE_MAX_PACKETS;
  return (of_pipe ? clGetPipeInfo : clGetMemObjectInfo)(native(pipe), id, size, value, size_returned);
}

// CL_PIPE_PROPERTIES has the name of CL_MEM_PROPERTIES, and both are always empty.
static const clw_query queries[] = {
    CLW_QUERY(CL_PIPE_, PACKET_SIZE, CLW_NUMBER),
    CLW_QUERY(CL_PIPE_, MAX_PACKETS, CLW_NUMBER),
    CLW_MEMORY_QUERIES,
    {0},
};

static const clw_field fields[] = {{"dtype", get_dtype},
                                   {"packets", get_packets},
                                   {"size", get_size},
                                   {"label", get_label},
                                   {"context", clw_get_parent},
                                   {"handle", clw_get_handle},
                                   {0}};

const clw_class clw_pipe_class = {
    .name = "pipe", .fields = fields, .queries = queries, .ask = ask, .native = native, .describe = describe};

void clw_open_pipes(lua_State *L) {
  static const luaL_Reg context_methods[] = {{"pipe", context_pipe}, {NULL, NULL}};
  clw_define_class(L, &clw_pipe_class);
  clw_add_methods(L, &clw_context_class, context_methods);
}
