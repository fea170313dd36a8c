// Kernel arguments and launches. The SVM pointers given to each kernel are kept, so that a launch can be checked.
#include "layer.h"

#include <pthread.h>
#include <stdlib.h>

// In place of an argument's index: the pointers declared through clSetKernelExecInfo, and all pointers.
enum { INDIRECT = -1, EVERY_INDEX = -2 };

typedef struct Binding {
  cl_kernel kernel;
  long index;
  const void *pointer;
  struct Binding *next;
} Binding;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Binding *bindings;

static void unbind(cl_kernel kernel, long index) {
  pthread_mutex_lock(&lock);
  for (Binding **link = &bindings; *link;) {
    Binding *binding = *link;
    if (binding->kernel == kernel && (index == EVERY_INDEX || binding->index == index)) {
      *link = binding->next;
      free(binding);
    } else {
      link = &binding->next;
    }
  }
  pthread_mutex_unlock(&lock);
}

static void bind(cl_kernel kernel, long index, const void *pointer) {
  if (!pointer) return;
  Binding *binding = allocate_zeroed(sizeof *binding);
  pthread_mutex_lock(&lock);
  *binding = (Binding){kernel, index, pointer, bindings};
  bindings = binding;
  pthread_mutex_unlock(&lock);
}

void kernel_forget_pointers(cl_kernel kernel) { unbind(kernel, EVERY_INDEX); }

bool kernel_writes_argument(cl_kernel kernel, cl_uint index) {
  cl_kernel_arg_type_qualifier qualifier = CL_KERNEL_ARG_TYPE_CONST;
  driver.clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_TYPE_QUALIFIER, sizeof qualifier, &qualifier, NULL);
  return !(qualifier & CL_KERNEL_ARG_TYPE_CONST);
}

HOOK(cl_int, clSetKernelArg, cl_kernel kernel, cl_uint index, size_t size, const void *value) {
  RETURN_IF_FAULT(clSetKernelArg, kernel);
  if (!object_check(SLOT(clSetKernelArg), kernel, KERNEL)) return CL_INVALID_KERNEL;
  unbind(kernel, index);
  return driver.clSetKernelArg(kernel, index, size, value);
}

HOOK(cl_int, clSetKernelArgSVMPointer, cl_kernel kernel, cl_uint index, const void *pointer) {
  RETURN_IF_FAULT(clSetKernelArgSVMPointer, kernel);
  unbind(kernel, index);
  bind(kernel, index, pointer);
  return driver.clSetKernelArgSVMPointer(kernel, index, pointer);
}

HOOK(cl_int, clSetKernelExecInfo, cl_kernel kernel, cl_kernel_exec_info name, size_t size, const void *value) {
  RETURN_IF_FAULT(clSetKernelExecInfo, kernel);
  cl_int status = driver.clSetKernelExecInfo(kernel, name, size, value);
  if (status || name != CL_KERNEL_EXEC_INFO_SVM_PTRS) return status;
  unbind(kernel, INDIRECT);
  for (size_t i = 0; i < size / sizeof(void *); i++) bind(kernel, INDIRECT, ((void *const *)value)[i]);
  return CL_SUCCESS;
}

static void use_pointers(const Command *command, cl_kernel kernel) {
  pthread_mutex_lock(&lock);
  for (const Binding *binding = bindings; binding; binding = binding->next) {
    if (binding->kernel != kernel) continue;
    bool is_argument = binding->index != INDIRECT;
    bool writes = is_argument && kernel_writes_argument(kernel, (cl_uint)binding->index);
    if (svm_use(command, binding->pointer, 1, writes ? DEVICE_WRITES : DEVICE_READS)) continue;
    violation("a kernel was launched with %s pointer that is not to live SVM",
              is_argument ? "an argument" : "a declared");
  }
  pthread_mutex_unlock(&lock);
}

HOOK(cl_int, clEnqueueNDRangeKernel, cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
     const size_t *range, const size_t *group, COMMAND_PARAMETERS) {
  Command command = COMMAND(clEnqueueNDRangeKernel, .blocking = false);
  if (!object_check(command.slot, kernel, KERNEL)) return CL_INVALID_KERNEL;
  if (command_begin(&command)) {
    use_pointers(&command, kernel);
    command.status = driver.clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, range, group, wait_count,
                                                   wait_list, &command.event);
  }
  return command_end(&command);
}
