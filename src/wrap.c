// clw.wrap: objects over handles that C code made. It is the one call that trusts its caller.
#include "base/args.h"
#include "base/module.h"
#include "device/platform.h"
#include "memory/buffer.h"
#include "memory/view.h"
#include "program/kernel.h"
#include "runtime/event.h"

enum { KIND = 1, HANDLE, OPTIONS };

static cl_int ask_context(void *handle, cl_uint id, size_t size, void *value, size_t *size_returned) {
  return clGetContextInfo(handle, id, size, value, size_returned);
}

// Pushes the object that this state has for the context, or pushes nothing.
static clw_context *push_known_context(lua_State *L, cl_context handle, bool adopted_only) {
  CLW_EACH(link, &clw_state_of(L)->scheduler->contexts) {
    clw_context *known = CLW_ITEM(link, clw_context, link);
    if (known->handle != handle || known->counted.revoked || (adopted_only && !known->adopted)) continue;
    clw_borrow(L, known);
    clw_push_context(L, known);
    if (!lua_isnil(L, -1)) return known;
    lua_pop(L, 1); // It is being collected.
  }
  return NULL;
}

static clw_context *push_adopted_context(lua_State *L, cl_context handle, int options) {
  size_t size = 0;
  cl_device_id *ids = clw_ask_raw(L, ask_context, handle, CL_CONTEXT_DEVICES, &size);
  size_t count = size / sizeof(cl_device_id);
  if (!ids || count == 0) clw_raise_status(L, CL_INVALID_CONTEXT, "clGetContextInfo", NULL);
  clw_device **devices = clw_scratch(L, count, sizeof(clw_device *));
  for (size_t i = 0; i < count; i++) devices[i] = clw_device_new(L, ids[i]);
  return clw_push_new_context(L, devices, count, handle, options);
}

// From a clGet*Info call that has asked for a context.
static clw_context *push_owner(lua_State *L, cl_int status, const char *call, const cl_context *handle) {
  clw_check_status(L, status, call, NULL);
  if (clw_push_option(L, OPTIONS, "context")) {
    clw_context *given = clw_check(L, -1, &clw_context_class, "option 'context'");
    if (given->handle != *handle) clw_check_same_context(L, given, NULL, "the handle");
    return given;
  }
  clw_context *known = push_known_context(L, *handle, false);
  return known ? known : push_adopted_context(L, *handle, KIND);
}

#define PUSH_OWNER(L, function, handle, id, owner)                                                                     \
  push_owner(L, function(handle, id, sizeof(cl_context), owner, NULL), #function, owner)

static void wrap_buffer(lua_State *L, clw_context *context, cl_mem handle) {
  cl_mem_object_type type = 0;
  clw_check_status(L, clGetMemObjectInfo(handle, CL_MEM_TYPE, sizeof type, &type, NULL), "clGetMemObjectInfo", NULL);
  if (type != CL_MEM_OBJECT_BUFFER)
    clw_raise_expected(L, HANDLE, "the handle", "a buffer's, not an image's or a pipe's");
  const clw_dtype *dtype = clw_push_option(L, OPTIONS, "dtype") ? clw_check_dtype(L, -1) : clw_scalar_dtype(CLW_UCHAR);
  clw_block *block = clw_outside_buffer_new(L, context, handle);
  clw_shape shape =
      clw_push_option(L, OPTIONS, "shape") ? clw_check_shape(L, lua_gettop(L)) : clw_flat(block->size / dtype->size);
  size_t size = clw_shape_size(L, &shape, dtype);
  if (size > block->size) {
    clw_fail(L, CLW_OUT_OF_RANGE, "leave `shape` out to take all of it",
             "wrap: that shape takes %zu bytes, and the buffer has %zu", size, block->size);
  }
  block->size = size;
  clw_push_memory(L, block, dtype, &shape);
}

static cl_int ask_kernel(void *handle, cl_uint id, size_t size, void *value, size_t *size_returned) {
  return clGetKernelInfo(handle, id, size, value, size_returned);
}

// Its program and name, from which Lua makes the kernel.
static int wrap_kernel(lua_State *L, clw_context *context, cl_kernel handle) {
  cl_program program = NULL;
  clw_check_status(L, ask_kernel(handle, CL_KERNEL_PROGRAM, sizeof(cl_program), &program, NULL), "clGetKernelInfo",
                   NULL);
  clw_push_outside_program(L, context, program);
  clw_push_query(L, &(clw_query)CLW_QUERY(CL_KERNEL_, FUNCTION_NAME, CLW_STRING), ask_kernel, handle);
  return 2;
}

static int private_wrap(lua_State *L) {
  enum { PLATFORM, DEVICE, CONTEXT, QUEUE, BUFFER, PROGRAM, KERNEL, EVENT };
  static const char *const kinds[] = {"platform", "device", "context", "queue", "buffer",
                                      "program",  "kernel", "event",   NULL};
  static const char *const context_options[] = {"budget", "limits", "debug", "profiling", "spill", NULL};
  static const char *const buffer_options[] = {"dtype", "shape", "context", NULL};
  static const char *const other_options[] = {"context", NULL};
  lua_settop(L, OPTIONS);
  int kind = clw_check_choice(L, KIND, "kind", kinds);
  void *handle = lua_islightuserdata(L, HANDLE) ? lua_touserdata(L, HANDLE) : NULL;
  if (!handle) clw_raise_expected(L, HANDLE, "the handle", "light userdata that is not NULL");
  clw_check_options(L, OPTIONS, kind == CONTEXT ? context_options : kind == BUFFER ? buffer_options : other_options);
  cl_context owner = NULL;
  switch (kind) {
    case PLATFORM: clw_push_platform(L, handle); break;
    case DEVICE: clw_push_device(L, clw_device_new(L, handle)); break;
    case CONTEXT:
      // One that the script made itself is not handed out again, where releasing the wrapper would release it.
      if (!lua_isnil(L, OPTIONS) || !push_known_context(L, handle, true)) push_adopted_context(L, handle, OPTIONS);
      break;
    case QUEUE:
      clw_push_outside_queue(L, PUSH_OWNER(L, clGetCommandQueueInfo, handle, CL_QUEUE_CONTEXT, &owner), handle);
      break;
    case BUFFER: wrap_buffer(L, PUSH_OWNER(L, clGetMemObjectInfo, handle, CL_MEM_CONTEXT, &owner), handle); break;
    case PROGRAM:
      clw_push_outside_program(L, PUSH_OWNER(L, clGetProgramInfo, handle, CL_PROGRAM_CONTEXT, &owner), handle);
      break;
    case KERNEL: return wrap_kernel(L, PUSH_OWNER(L, clGetKernelInfo, handle, CL_KERNEL_CONTEXT, &owner), handle);
    default: clw_push_outside_event(L, PUSH_OWNER(L, clGetEventInfo, handle, CL_EVENT_CONTEXT, &owner), handle); break;
  }
  return 1;
}

void clw_open_wrapping(lua_State *L) {
  static const luaL_Reg private_functions[] = {{"wrap", private_wrap}, {NULL, NULL}};
  clw_add_private(L, private_functions);
}
