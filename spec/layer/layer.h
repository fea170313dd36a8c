// An OpenCL ICD layer for the specs. It stands in front of the real driver, where it counts calls and objects, injects
// failures, checks rules that drivers do not, and changes answers. spec/support/layer.lua controls it.
#ifndef LAYER_H
#define LAYER_H

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_icd.h>
#include <stdbool.h>
#include <stddef.h>

#define EXPORT __attribute__((visibility("default")))

// layer.c -------------------------------------------------------------------------------------------------------------

// A call is known by its slot in the dispatch table.
#define SLOT(name) (offsetof(cl_icd_dispatch, name) / sizeof(void *))
#define SLOTS (sizeof(cl_icd_dispatch) / sizeof(void *))
#define ANY_SLOT SLOTS

extern cl_icd_dispatch hooks, driver;
extern const char *call_names[SLOTS];
extern bool layer_is_active;

// Begins the definition of the function that takes the place of an OpenCL call.
#define HOOK(type, name, ...)                                                                                          \
  static type CL_API_CALL hook_##name(__VA_ARGS__);                                                                    \
  __attribute__((constructor)) static void install_##name(void) {                                                      \
    hooks.name = hook_##name;                                                                                          \
    call_names[SLOT(name)] = #name;                                                                                    \
  }                                                                                                                    \
  static type CL_API_CALL hook_##name(__VA_ARGS__)

#define UNPACK(...) __VA_ARGS__

// Reports a broken rule on stderr, and in the file that CLW_LAYER_LOG names.
__attribute__((format(printf, 1, 2))) void violation(const char *format, ...);
void *allocate_zeroed(size_t size);

// faults.c ------------------------------------------------------------------------------------------------------------

typedef struct {
  size_t slot;        // or ANY_SLOT
  cl_context context; // or NULL for any
  bool in_event;      // the call succeeds, and its event fails
  cl_int status;
  long long skip, times;
} Fault;

bool fault_add(Fault fault);
void faults_clear(void);
long long faults_injected(size_t *first_slot);
void call_forbid(size_t slot);
void call_refuse(size_t slot, cl_int status);
long long call_count(size_t slot);
void call_counts_reset(void);
// Counts a call on this object, and returns the status with which it must fail, or CL_SUCCESS.
cl_int call_begin(size_t slot, const void *handle);
// The status with which the event of this command must fail, or CL_SUCCESS.
cl_int event_fault(size_t slot, cl_command_queue queue);

#define RETURN_IF_FAULT(name, handle)                                                                                  \
  do {                                                                                                                 \
    cl_int fault = call_begin(SLOT(name), handle);                                                                     \
    if (fault) return fault;                                                                                           \
  } while (0)

// objects.c -----------------------------------------------------------------------------------------------------------

typedef enum { DEVICE, CONTEXT, QUEUE, MEMORY, SVM, SAMPLER, PROGRAM, KERNEL, EVENT, KINDS } Kind;
extern const char *const kind_names[KINDS];

// What the application holds. The driver's own references do not count.
typedef struct {
  const void *handle;
  Kind kind;
  cl_context context;
  size_t bytes;
  cl_int failure;               // events; queues, after a launch without an event has failed
  cl_uint packet_size, packets; // pipes
} Object;

void object_add(Object object);
// A copy of the record, whose `handle` is NULL if the application does not hold the object.
Object object_find(const void *handle);
void object_set_failure(const void *handle, cl_int failure);
void object_retain(const void *handle, Kind kind);
// False if the application did not hold the object.
bool object_release(const void *handle);
// Reports a violation unless the application holds the object.
bool object_check(size_t slot, const void *handle, Kind kind);
long long objects_live(Kind kind);
size_t objects_bytes(void);
void objects_set_capacity(size_t bytes);
bool objects_have_room(size_t bytes);
void objects_report_leaks_at_exit(void);

// create.c ------------------------------------------------------------------------------------------------------------

// Ends a call that creates `object`, whose handle is NULL after a failure.
void *created(Object object, cl_int status, cl_int *status_out);

// User events that were released without ever having been set. They make NVIDIA's clReleaseContext hang.
long long user_events_left_unset(void);

// commands.c ----------------------------------------------------------------------------------------------------------

typedef struct {
  size_t slot;
  cl_command_queue queue;
  cl_uint wait_count;
  const cl_event *wait_list;
  cl_event *event_out;
  bool blocking;
  bool must_run; // also when its event is to fail, as a map must
  cl_event event;
  cl_int status, failure;
} Command;

#define COMMAND_PARAMETERS cl_uint wait_count, const cl_event *wait_list, cl_event *event_out
#define COMMAND(name, ...)                                                                                             \
  {                                                                                                                    \
    .slot = SLOT(name), .queue = queue, .wait_count = wait_count, .wait_list = wait_list, .event_out = event_out,      \
    __VA_ARGS__                                                                                                        \
  }

// True if the command goes on to the driver, whose answers then belong in `status` and `event`.
bool command_begin(Command *command);
cl_int command_end(Command *command);

// svm.c ---------------------------------------------------------------------------------------------------------------

typedef enum { DEVICE_READS, DEVICE_WRITES, HOST_ACCESSES } Access;

// Declares that a command touches this range. False if it is not shared virtual memory.
bool svm_use(const Command *command, const void *pointer, size_t size, Access access);
void svm_command_end(const Command *command);
// Called whenever the application may have learnt that commands have ended.
void svm_settle(void);

// kernels.c -----------------------------------------------------------------------------------------------------------

void kernel_forget_pointers(cl_kernel kernel);
// False for a const parameter, and where the driver cannot tell.
bool kernel_writes_argument(cl_kernel kernel, cl_uint index);

// answers.c -----------------------------------------------------------------------------------------------------------

// Replaces the answer to a clGet*Info query. Without a value, the query becomes unknown.
void answer_override(cl_uint query, const void *value, size_t size);
cl_int answer(const void *value, size_t size, size_t capacity, void *out, size_t *size_out);

#define QUERY_PARAMETERS cl_uint query, size_t capacity, void *out, size_t *size_out

// pipes.c -------------------------------------------------------------------------------------------------------------

extern bool pipes_are_emulated;

#endif
