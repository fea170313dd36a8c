// The calls that create, retain and release objects.
#include "layer.h"

#include <stdatomic.h>

void *created(Object object, cl_int status, cl_int *status_out) {
  if (object.handle) object_add(object);
  if (status_out) *status_out = status;
  return (void *)object.handle;
}

// `parent` is the object in whose context the new one lives, and `size` is the device memory that it takes.
#define CREATE(type, name, object_kind, parent, size, parameters, arguments)                                           \
  HOOK(type, name, UNPACK parameters, cl_int *status_out) {                                                            \
    Object object = {.kind = (object_kind), .context = object_find(parent).context, .bytes = (size)};                  \
    cl_int status = call_begin(SLOT(name), parent);                                                                    \
    if (!status && object.bytes && !objects_have_room(object.bytes)) status = CL_MEM_OBJECT_ALLOCATION_FAILURE;        \
    if (!status) object.handle = driver.name(UNPACK arguments, &status);                                               \
    return created(object, status, status_out);                                                                        \
  }

typedef void(CL_CALLBACK *ContextCallback)(const char *, const void *, size_t, void *);
typedef void(CL_CALLBACK *ProgramCallback)(cl_program, void *);

// Pinned and shared host memory is not the device's.
static size_t device_bytes(cl_mem_flags flags, size_t size) {
  return flags & (CL_MEM_ALLOC_HOST_PTR | CL_MEM_USE_HOST_PTR) ? 0 : size;
}

// clang-format off
CREATE(cl_context, clCreateContext, CONTEXT, NULL, 0,
       (const cl_context_properties *properties, cl_uint count, const cl_device_id *devices, ContextCallback callback,
        void *data),
       (properties, count, devices, callback, data))
CREATE(cl_context, clCreateContextFromType, CONTEXT, NULL, 0,
       (const cl_context_properties *properties, cl_device_type type, ContextCallback callback, void *data),
       (properties, type, callback, data))
CREATE(cl_command_queue, clCreateCommandQueue, QUEUE, context, 0,
       (cl_context context, cl_device_id device, cl_command_queue_properties properties),
       (context, device, properties))
CREATE(cl_command_queue, clCreateCommandQueueWithProperties, QUEUE, context, 0,
       (cl_context context, cl_device_id device, const cl_queue_properties *properties),
       (context, device, properties))
CREATE(cl_mem, clCreateBuffer, MEMORY, context, device_bytes(flags, size),
       (cl_context context, cl_mem_flags flags, size_t size, void *host),
       (context, flags, size, host))
CREATE(cl_mem, clCreateSubBuffer, MEMORY, buffer, 0,
       (cl_mem buffer, cl_mem_flags flags, cl_buffer_create_type type, const void *region),
       (buffer, flags, type, region))
CREATE(cl_mem, clCreateImage, MEMORY, context, 0,
       (cl_context context, cl_mem_flags flags, const cl_image_format *format, const cl_image_desc *shape, void *host),
       (context, flags, format, shape, host))
CREATE(cl_sampler, clCreateSampler, SAMPLER, context, 0,
       (cl_context context, cl_bool normalized, cl_addressing_mode addressing, cl_filter_mode filter),
       (context, normalized, addressing, filter))
CREATE(cl_sampler, clCreateSamplerWithProperties, SAMPLER, context, 0,
       (cl_context context, const cl_sampler_properties *properties),
       (context, properties))
CREATE(cl_program, clCreateProgramWithSource, PROGRAM, context, 0,
       (cl_context context, cl_uint count, const char **strings, const size_t *lengths),
       (context, count, strings, lengths))
CREATE(cl_program, clCreateProgramWithBinary, PROGRAM, context, 0,
       (cl_context context, cl_uint count, const cl_device_id *devices, const size_t *lengths,
        const unsigned char **binaries, cl_int *statuses),
       (context, count, devices, lengths, binaries, statuses))
CREATE(cl_program, clCreateProgramWithIL, PROGRAM, context, 0,
       (cl_context context, const void *il, size_t length),
       (context, il, length))
CREATE(cl_program, clLinkProgram, PROGRAM, context, 0,
       (cl_context context, cl_uint device_count, const cl_device_id *devices, const char *options, cl_uint count,
        const cl_program *programs, ProgramCallback callback, void *data),
       (context, device_count, devices, options, count, programs, callback, data))
CREATE(cl_kernel, clCreateKernel, KERNEL, program, 0, (cl_program program, const char *name), (program, name))
CREATE(cl_event, clCreateUserEvent, EVENT, context, 0, (cl_context context), (context))
// clang-format on

HOOK(cl_int, clBuildProgram, cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
     ProgramCallback callback, void *data) {
  RETURN_IF_FAULT(clBuildProgram, program);
  return driver.clBuildProgram(program, count, devices, options, callback, data);
}

HOOK(cl_int, clCompileProgram, cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
     cl_uint header_count, const cl_program *headers, const char **names, ProgramCallback callback, void *data) {
  RETURN_IF_FAULT(clCompileProgram, program);
  return driver.clCompileProgram(program, count, devices, options, header_count, headers, names, callback, data);
}

HOOK(cl_int, clCreateSubDevices, cl_device_id device, const cl_device_partition_property *properties, cl_uint capacity,
     cl_device_id *devices, cl_uint *count_out) {
  RETURN_IF_FAULT(clCreateSubDevices, device);
  cl_uint count = 0;
  cl_int status = driver.clCreateSubDevices(device, properties, capacity, devices, &count);
  for (cl_uint i = 0; !status && devices && i < count; i++) object_retain(devices[i], DEVICE);
  if (count_out) *count_out = count;
  return status;
}

// A root device has no reference count.
static bool is_counted(const void *handle, Kind kind) {
  if (kind != DEVICE) return true;
  cl_device_id parent = NULL;
  driver.clGetDeviceInfo((cl_device_id)handle, CL_DEVICE_PARENT_DEVICE, sizeof parent, &parent, NULL);
  return parent != NULL;
}

static atomic_llong left_unset;

long long user_events_left_unset(void) { return left_unset; }

static bool is_unset_user_event(cl_event event) {
  cl_command_type type = 0;
  cl_int status = CL_COMPLETE;
  driver.clGetEventInfo(event, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL);
  driver.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
  return type == CL_COMMAND_USER && status > CL_COMPLETE;
}

// The record goes before the object does, since another thread's next object may get the same address.
static bool drop_reference(size_t slot, const void *handle, Kind kind) {
  if (!is_counted(handle, kind)) return true;
  if (!object_check(slot, handle, kind)) return false;
  object_release(handle);
  if (kind == KERNEL && !object_find(handle).handle) kernel_forget_pointers((cl_kernel)handle);
  if (kind == EVENT && !object_find(handle).handle) left_unset += is_unset_user_event((cl_event)handle);
  return true;
}

// A release that is made to fail still releases: its caller could do nothing about the leak.
#define REFERENCES(type, suffix, kind)                                                                                 \
  HOOK(cl_int, clRetain##suffix, type handle) {                                                                        \
    RETURN_IF_FAULT(clRetain##suffix, handle);                                                                         \
    cl_int status = driver.clRetain##suffix(handle);                                                                   \
    if (!status && is_counted(handle, kind)) object_retain(handle, kind);                                              \
    return status;                                                                                                     \
  }                                                                                                                    \
  HOOK(cl_int, clRelease##suffix, type handle) {                                                                       \
    cl_int fault = call_begin(SLOT(clRelease##suffix), handle);                                                        \
    if (!drop_reference(SLOT(clRelease##suffix), handle, kind)) return CL_INVALID_VALUE;                               \
    cl_int status = driver.clRelease##suffix(handle);                                                                  \
    return fault ? fault : status;                                                                                     \
  }

REFERENCES(cl_device_id, Device, DEVICE)
REFERENCES(cl_context, Context, CONTEXT)
REFERENCES(cl_command_queue, CommandQueue, QUEUE)
REFERENCES(cl_mem, MemObject, MEMORY)
REFERENCES(cl_sampler, Sampler, SAMPLER)
REFERENCES(cl_program, Program, PROGRAM)
REFERENCES(cl_kernel, Kernel, KERNEL)
REFERENCES(cl_event, Event, EVENT)

HOOK(cl_int, clSetMemObjectDestructorCallback, cl_mem memory, void(CL_CALLBACK *callback)(cl_mem, void *), void *data) {
  RETURN_IF_FAULT(clSetMemObjectDestructorCallback, memory);
  return driver.clSetMemObjectDestructorCallback(memory, callback, data);
}
