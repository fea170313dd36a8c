// What all commands share, and the commands on buffers and images.
#include "layer.h"

static cl_int check_handles(const Command *command) {
  if (!object_check(command->slot, command->queue, QUEUE)) return CL_INVALID_COMMAND_QUEUE;
  for (cl_uint i = 0; command->wait_list && i < command->wait_count; i++) {
    if (!object_check(command->slot, command->wait_list[i], EVENT)) return CL_INVALID_EVENT_WAIT_LIST;
  }
  return CL_SUCCESS;
}

bool command_begin(Command *command) {
  command->status = call_begin(command->slot, command->queue);
  if (!command->status) command->status = check_handles(command);
  if (command->status) return false;
  command->failure = event_fault(command->slot, command->queue);
  if (!command->failure) command->failure = object_find(command->queue).failure;
  if (!command->failure) return true;
  if (command->blocking) {
    command->status = command->failure;
    return false;
  }
  if (command->must_run) return true;
  // A failed command does none of its work, so a marker takes its place.
  command->status =
      driver.clEnqueueMarkerWithWaitList(command->queue, command->wait_count, command->wait_list, &command->event);
  return false;
}

cl_int command_end(Command *command) {
  svm_command_end(command);
  if (command->status) return command->status;
  // As on NVIDIA, later commands fail too. Unlike there, the queue recovers once an event has told of it.
  if (command->event_out || command->slot == SLOT(clEnqueueNDRangeKernel))
    object_set_failure(command->queue, command->event_out ? CL_SUCCESS : command->failure);
  if (!command->event_out) return driver.clReleaseEvent(command->event);
  cl_context context = object_find(command->queue).context;
  object_add((Object){.handle = command->event, .kind = EVENT, .context = context, .failure = command->failure});
  *command->event_out = command->event;
  return CL_SUCCESS;
}

// `host` is the host memory that the command reads or writes, or NULL.
#define ENQUEUE(name, is_blocking, host, parameters, arguments)                                                        \
  HOOK(cl_int, name, UNPACK parameters, COMMAND_PARAMETERS) {                                                          \
    Command command = COMMAND(name, .blocking = (is_blocking));                                                        \
    if (command_begin(&command)) {                                                                                     \
      svm_use(&command, host, 1, HOST_ACCESSES);                                                                       \
      command.status = driver.name(UNPACK arguments, wait_count, wait_list, &command.event);                           \
    }                                                                                                                  \
    return command_end(&command);                                                                                      \
  }

// clang-format off
#define TRANSFERS(direction, Host)                                                                                     \
  ENQUEUE(clEnqueue##direction##Buffer, blocking, host,                                                                \
          (cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t size, Host host),            \
          (queue, buffer, blocking, offset, size, host))                                                               \
  ENQUEUE(clEnqueue##direction##BufferRect, blocking, host,                                                            \
          (cl_command_queue queue, cl_mem buffer, cl_bool blocking, const size_t *origin, const size_t *host_origin,   \
           const size_t *region, size_t row, size_t slice, size_t host_row, size_t host_slice, Host host),             \
          (queue, buffer, blocking, origin, host_origin, region, row, slice, host_row, host_slice, host))              \
  ENQUEUE(clEnqueue##direction##Image, blocking, host,                                                                 \
          (cl_command_queue queue, cl_mem image, cl_bool blocking, const size_t *origin, const size_t *region,         \
           size_t row, size_t slice, Host host),                                                                       \
          (queue, image, blocking, origin, region, row, slice, host))

TRANSFERS(Read, void *)
TRANSFERS(Write, const void *)

ENQUEUE(clEnqueueCopyBuffer, false, NULL,
        (cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset, size_t to_offset, size_t size),
        (queue, from, to, from_offset, to_offset, size))
ENQUEUE(clEnqueueCopyBufferRect, false, NULL,
        (cl_command_queue queue, cl_mem from, cl_mem to, const size_t *from_origin, const size_t *to_origin,
         const size_t *region, size_t from_row, size_t from_slice, size_t to_row, size_t to_slice),
        (queue, from, to, from_origin, to_origin, region, from_row, from_slice, to_row, to_slice))
ENQUEUE(clEnqueueCopyImage, false, NULL,
        (cl_command_queue queue, cl_mem from, cl_mem to, const size_t *from_origin, const size_t *to_origin,
         const size_t *region),
        (queue, from, to, from_origin, to_origin, region))
ENQUEUE(clEnqueueCopyImageToBuffer, false, NULL,
        (cl_command_queue queue, cl_mem from, cl_mem to, const size_t *origin, const size_t *region, size_t offset),
        (queue, from, to, origin, region, offset))
ENQUEUE(clEnqueueCopyBufferToImage, false, NULL,
        (cl_command_queue queue, cl_mem from, cl_mem to, size_t offset, const size_t *origin, const size_t *region),
        (queue, from, to, offset, origin, region))
ENQUEUE(clEnqueueFillBuffer, false, NULL,
        (cl_command_queue queue, cl_mem buffer, const void *pattern, size_t pattern_size, size_t offset, size_t size),
        (queue, buffer, pattern, pattern_size, offset, size))
ENQUEUE(clEnqueueFillImage, false, NULL,
        (cl_command_queue queue, cl_mem image, const void *color, const size_t origin[3], const size_t region[3]),
        (queue, image, color, origin, region))
ENQUEUE(clEnqueueMigrateMemObjects, false, NULL,
        (cl_command_queue queue, cl_uint count, const cl_mem *objects, cl_mem_migration_flags flags),
        (queue, count, objects, flags))
ENQUEUE(clEnqueueNativeKernel, false, NULL,
        (cl_command_queue queue, void(CL_CALLBACK *function)(void *), void *data, size_t size, cl_uint count,
         const cl_mem *objects, const void **places),
        (queue, function, data, size, count, objects, places))
ENQUEUE(clEnqueueMarkerWithWaitList, false, NULL, (cl_command_queue queue), (queue))
ENQUEUE(clEnqueueBarrierWithWaitList, false, NULL, (cl_command_queue queue), (queue))

#define MAP(name, parameters, arguments)                                                                               \
  HOOK(void *, name, cl_command_queue queue, cl_mem memory, cl_bool blocking, cl_map_flags flags, UNPACK parameters,   \
       COMMAND_PARAMETERS, cl_int *status_out) {                                                                       \
    Command command = COMMAND(name, .blocking = blocking, .must_run = true);                                           \
    void *pointer = NULL;                                                                                              \
    if (command_begin(&command)) {                                                                                     \
      pointer = driver.name(queue, memory, blocking, flags, UNPACK arguments, wait_count, wait_list, &command.event,   \
                            &command.status);                                                                          \
    }                                                                                                                  \
    cl_int status = command_end(&command);                                                                             \
    if (status_out) *status_out = status;                                                                              \
    return pointer;                                                                                                    \
  }

MAP(clEnqueueMapBuffer, (size_t offset, size_t size), (offset, size))
MAP(clEnqueueMapImage, (const size_t *origin, const size_t *region, size_t *row, size_t *slice),
    (origin, region, row, slice))
// clang-format on

HOOK(cl_int, clEnqueueUnmapMemObject, cl_command_queue queue, cl_mem memory, void *pointer, COMMAND_PARAMETERS) {
  Command command = COMMAND(clEnqueueUnmapMemObject, .must_run = true);
  if (command_begin(&command)) {
    command.status = driver.clEnqueueUnmapMemObject(queue, memory, pointer, wait_count, wait_list, &command.event);
  }
  return command_end(&command);
}
