// The Lua module spec.support.misuse: raw OpenCL calls with no checks, with which a spec breaks the layer's rules on
// purpose to show that it notices.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <lauxlib.h>
#include <lua.h>

enum { SIZE = 256 };

static const char *const steps[] = {"map", "unmap", "poke", "peek", "fill", "hold", "finish", "free", NULL};
enum { MAP, UNMAP, POKE, PEEK, FILL, HOLD, FINISH, FREE };

// svm(step, ...) takes the steps on one coarse-grain allocation, and returns the byte that "peek" last saw.
// "hold" keeps later commands from running until the end.
static int svm(lua_State *L) {
  cl_platform_id platform;
  cl_device_id device;
  clGetPlatformIDs(1, &platform, NULL);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
  cl_event gate = clCreateUserEvent(context, NULL);
  unsigned char *memory = clSVMAlloc(context, CL_MEM_READ_WRITE, SIZE, 0), seen = 0, pattern = 7;
  if (!memory) return luaL_error(L, "no SVM");

  for (int i = 1; i <= lua_gettop(L); i++) {
    switch (luaL_checkoption(L, i, NULL, steps)) {
      case MAP: clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE, memory, SIZE, 0, NULL, NULL); break;
      case UNMAP: clEnqueueSVMUnmap(queue, memory, 0, NULL, NULL); break;
      case POKE: memory[0] = 1; break;
      case PEEK: seen = memory[0]; break;
      case FILL: clEnqueueSVMMemFill(queue, memory, &pattern, 1, SIZE, 0, NULL, NULL); break;
      case HOLD: clEnqueueBarrierWithWaitList(queue, 1, &gate, NULL); break;
      case FINISH: clFinish(queue); break;
      default: clSVMFree(context, memory); break;
    }
  }
  clSetUserEventStatus(gate, CL_COMPLETE);
  clFinish(queue);
  clReleaseEvent(gate);
  clReleaseCommandQueue(queue);
  clReleaseContext(context);
  lua_pushinteger(L, seen);
  return 1;
}

int luaopen_spec_support_misuse(lua_State *L);
int luaopen_spec_support_misuse(lua_State *L) {
  lua_pushcfunction(L, svm);
  return 1;
}
