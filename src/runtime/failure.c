#include "runtime/failure.h"

#include <string.h>

#include "base/error.h"
#include "base/status.h"
#include "runtime/queue.h"

// More than can be in flight on a queue.
enum { MOST_FAULT_REPORTS = 2048 };

static void free_oldest_report(clw_scheduler *scheduler) {
  clw_fault_report *report = CLW_ITEM(scheduler->fault_reports.next, clw_fault_report, link);
  clw_list_remove(&report->link);
  scheduler->fault_report_count--;
  clw_free(scheduler->state, report, sizeof *report);
}

void clw_free_fault_reports(clw_scheduler *scheduler) {
  while (scheduler->fault_report_count) free_oldest_report(scheduler);
}

clw_fault_report *clw_add_fault_report(const clw_command *command) {
  clw_scheduler *scheduler = clw_scheduler_of(command);
  if (scheduler->fault_report_count == MOST_FAULT_REPORTS) free_oldest_report(scheduler);
  clw_fault_report *report = clw_try_alloc(scheduler->state, sizeof *report);
  if (!report) return NULL;
  *report = (clw_fault_report){.serial = command->serial};
  clw_list_append(&scheduler->fault_reports, &report->link);
  scheduler->fault_report_count++;
  return report;
}

void clw_print_untold_fault(clw_scheduler *scheduler) {
  bool printed = false;
  CLW_EACH(link, &scheduler->fault_reports) {
    clw_fault_report *report = CLW_ITEM(link, clw_fault_report, link);
    if (!report->told && !printed)
      fprintf(stderr, "clw: never raised: %s: %s\n", clw_site_text(&report->site).text, report->message);
    printed |= !report->told;
    report->told = true;
  }
}

static _Noreturn void raise_report(lua_State *L, clw_fault_report report, const char *device) {
  clw_short_text where = clw_site_text(&report.site);
  clw_kernel_fault fault = {report.wrote ? "write" : "read", report.kernel,
                            report.parameter[0] ? report.parameter : NULL, report.index, report.count};
  clw_error error = {.code = report.wrote ? CLW_MEMORY_CORRUPTION : CLW_KERNEL_FAULT,
                     .hint = report.hint,
                     .device = device,
                     .where = where.text,
                     .fault = &fault};
  clw_raise(L, &error, "%s", report.message);
}

// Returns if no kernel's fault is behind the failure. Hearing of one stands for the others of the same line.
static void raise_if_kernel_strayed(lua_State *L, clw_failure failure, const char *device) {
  clw_link *reports = &clw_state_of(L)->scheduler->fault_reports;
  uint64_t culprit = failure.status == CLW_KERNEL_STRAYED ? failure.serial : failure.cause;
  CLW_EACH(link, reports) {
    const clw_fault_report *report = CLW_ITEM(link, clw_fault_report, link);
    if (report->serial != culprit) continue;
    CLW_EACH(other_link, reports) {
      clw_fault_report *other = CLW_ITEM(other_link, clw_fault_report, link);
      other->told |= other->site.line == report->site.line && strcmp(other->site.file, report->site.file) == 0;
    }
    raise_report(L, *report, device);
  }
  if (failure.status == CLW_KERNEL_STRAYED)
    clw_fail(L, CLW_KERNEL_FAULT, "wait for each launch to learn which", "a kernel went outside its buffers");
}

static clw_failure failure_of(const clw_command *command) {
  return (clw_failure){command->status,
                       command->batched,
                       command->call,
                       command->serial,
                       command->cause ? command->cause : command->serial,
                       command->context,
                       command->queue};
}

static void spoil(const clw_use *use, clw_failure failure) {
  clw_resource *root = use->root;
  if (clw_list_empty(&root->spoiled_link)) {
    clw_list_append(&root->counted.state->scheduler->spoiled, &root->spoiled_link);
    root->failure = failure;
    root->spoiled_begin = use->begin;
    root->spoiled_end = use->end;
    return;
  }
  // With two causes, hearing of one of them elsewhere does not clear it.
  if (root->failure.cause != failure.cause) root->failure.cause = root->failure.serial;
  root->spoiled_begin = clw_min(root->spoiled_begin, use->begin);
  root->spoiled_end = clw_max(root->spoiled_end, use->end);
}

void clw_record_failure(const clw_command *command) {
  clw_failure failure = failure_of(command);
  if (command->queue && !command->queue->failure.status) command->queue->failure = failure;
  if (command->queue && !command->context->failure.status) command->context->failure = failure;
  for (size_t i = 0; i < command->use_count; i++) {
    if (command->uses[i].mode & CLW_WRITES) spoil(&command->uses[i], failure);
  }
}

const clw_failure *clw_spoiled_by(const clw_resource *root, size_t begin, size_t end) {
  if (clw_list_empty(&root->spoiled_link)) return NULL;
  return clw_max(begin, root->spoiled_begin) < clw_min(end, root->spoiled_end) ? &root->failure : NULL;
}

void clw_raise_failure(lua_State *L, clw_failure failure, const clw_context *context) {
  CLW_EACH(link, &clw_state_of(L)->scheduler->spoiled) {
    const clw_failure *other = &CLW_ITEM(link, clw_resource, spoiled_link)->failure;
    if (other->cause == failure.cause || other->serial == failure.serial) clw_list_remove(link);
  }
  raise_if_kernel_strayed(L, failure, context ? context->device->name : NULL);
  clw_error error = {.code = CLW_EVENT_FAILED,
                     .call = failure.call,
                     .status = failure.status,
                     .device = context ? context->device->name : NULL};
  if (failure.status == CLW_NVIDIA_KERNEL_FAULT) {
    error.hint =
        "a kernel went outside its memory, and this driver's context stays unusable after that: run the script "
        "again with CLW_DEBUG=1, which names the launch";
  }
  const char *status = failure.status == CLW_NVIDIA_KERNEL_FAULT
                           ? "a kernel's fault (-9999)"
                           : clw_format(L, "%s", clw_status_text(failure.status).text);
  if (failure.batched) {
    if (!error.hint)
      error.hint = "run the script with CLW_DEBUG=1, which names the launch; what they wrote has no valid result";
    clw_raise(L, &error, "one of several launches, or the command after them, failed with %s", status);
  }
  if (failure.status != CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST) {
    clw_raise(L, &error, "a command (%s) failed with %s", failure.call ? failure.call : "a wrapped event", status);
  }
  error.hint = "a user event fails by fail(), or when it is released or collected before it is set; what depended on "
               "a failed event has no valid result, so make its input again and repeat it";
  if (!failure.call) clw_raise(L, &error, "a user event failed");
  clw_raise(L, &error, "a command (%s) failed, because an event that it depends on failed", failure.call);
}

void clw_raise_command_failure(lua_State *L, const clw_command *command) {
  clw_raise_failure(L, failure_of(command), command->context);
}

// The context's failure is one of its queues', unless that queue has gone.
static void forget(clw_queue *queue) {
  clw_context *context = queue->context;
  queue->failure = (clw_failure){0};
  if (context->failure.queue != queue) return;
  context->failure = (clw_failure){0};
  CLW_EACH(link, &context->queues) {
    const clw_queue *other = CLW_ITEM(link, clw_queue, link);
    if (other->failure.status) context->failure = other->failure;
  }
}

void clw_forget_failure(const clw_command *command) {
  uint64_t first = command->batched ? command->cause : command->serial;
  if (command->queue && command->queue->failure.serial == first) forget(command->queue);
}

void clw_report_failures(lua_State *L, clw_context *context, clw_queue *queue) {
  clw_failure first = queue ? queue->failure : context->failure;
  if (!first.status) return;
  if (queue) {
    forget(queue);
  } else {
    CLW_EACH(link, &context->queues) CLW_ITEM(link, clw_queue, link)->failure = (clw_failure){0};
    context->failure = (clw_failure){0};
  }
  CLW_EACH(link, &context->counted.state->scheduler->spoiled) {
    const clw_failure *other = &CLW_ITEM(link, clw_resource, spoiled_link)->failure;
    if (queue ? other->queue == queue : other->context == context) clw_list_remove(link);
  }
  clw_raise_failure(L, first, context);
}
