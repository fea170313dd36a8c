// Waits and event queries. An event that was chosen to fail says so wherever the driver would say that it is complete.
#include "layer.h"

#include <stdlib.h>

typedef void(CL_CALLBACK *EventCallback)(cl_event, cl_int, void *);

typedef struct {
  EventCallback callback;
  void *data;
  cl_int failure;
} FailingCallback;

static void CL_CALLBACK report_failure(cl_event event, cl_int status, void *data) {
  FailingCallback failing = *(FailingCallback *)data;
  free(data);
  failing.callback(event, status == CL_COMPLETE ? failing.failure : status, failing.data);
}

HOOK(cl_int, clSetEventCallback, cl_event event, cl_int trigger, EventCallback callback, void *data) {
  RETURN_IF_FAULT(clSetEventCallback, event);
  if (!object_check(SLOT(clSetEventCallback), event, EVENT)) return CL_INVALID_EVENT;
  cl_int failure = object_find(event).failure;
  if (!failure) return driver.clSetEventCallback(event, trigger, callback, data);
  FailingCallback *failing = allocate_zeroed(sizeof *failing);
  *failing = (FailingCallback){callback, data, failure};
  cl_int status = driver.clSetEventCallback(event, trigger, report_failure, failing);
  if (status) free(failing);
  return status;
}

HOOK(cl_int, clGetEventInfo, cl_event event, QUERY_PARAMETERS) {
  RETURN_IF_FAULT(clGetEventInfo, event);
  cl_int status = driver.clGetEventInfo(event, query, capacity, out, size_out);
  if (!status && out && query == CL_EVENT_COMMAND_EXECUTION_STATUS && *(cl_int *)out == CL_COMPLETE) {
    *(cl_int *)out = object_find(event).failure;
    svm_settle();
  }
  return status;
}

HOOK(cl_int, clGetEventProfilingInfo, cl_event event, QUERY_PARAMETERS) {
  RETURN_IF_FAULT(clGetEventProfilingInfo, event);
  if (object_find(event).failure) return CL_PROFILING_INFO_NOT_AVAILABLE;
  return driver.clGetEventProfilingInfo(event, query, capacity, out, size_out);
}

HOOK(cl_int, clWaitForEvents, cl_uint count, const cl_event *events) {
  RETURN_IF_FAULT(clWaitForEvents, count && events ? events[0] : NULL);
  bool any_failed = false;
  for (cl_uint i = 0; events && i < count; i++) {
    if (!object_check(SLOT(clWaitForEvents), events[i], EVENT)) return CL_INVALID_EVENT;
    if (object_find(events[i]).failure) any_failed = true;
  }
  cl_int status = driver.clWaitForEvents(count, events);
  svm_settle();
  return !status && any_failed ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST : status;
}

HOOK(cl_int, clSetUserEventStatus, cl_event event, cl_int status) {
  RETURN_IF_FAULT(clSetUserEventStatus, event);
  return driver.clSetUserEventStatus(event, status);
}

HOOK(cl_int, clFlush, cl_command_queue queue) {
  RETURN_IF_FAULT(clFlush, queue);
  return object_check(SLOT(clFlush), queue, QUEUE) ? driver.clFlush(queue) : CL_INVALID_COMMAND_QUEUE;
}

HOOK(cl_int, clFinish, cl_command_queue queue) {
  RETURN_IF_FAULT(clFinish, queue);
  if (!object_check(SLOT(clFinish), queue, QUEUE)) return CL_INVALID_COMMAND_QUEUE;
  cl_int status = driver.clFinish(queue);
  svm_settle();
  return status;
}
