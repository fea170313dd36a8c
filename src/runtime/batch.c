#include "runtime/batch.h"

// An event costs about as much as two launches.
enum { LONGEST_EVENTLESS = 256 };
// Where each launch has an event anyway, a batch only saves bookkeeping. A few launches keep their exact errors.
enum { LONGEST_WITH_EVENTS = 64, SHALLOWEST_WITH_EVENTS = 32 };

static size_t longest_batch(const clw_queue *queue) {
  if (queue->out_of_order || queue->exported) return 0;
  if (clw_has_sticky_failures(queue)) return LONGEST_EVENTLESS;
  bool pays =
      queue->running_count >= SHALLOWEST_WITH_EVENTS && clw_has_quirk(queue->device, CLW_QUIRK_STARTS_UNFLUSHED);
  return pays ? LONGEST_WITH_EVENTS : 0;
}

bool clw_batch_has_room(const clw_queue *queue) { return queue->batch_length + 1 < longest_batch(queue); }

cl_int clw_submit_to_batch(clw_command *command, clw_submit submit, const void *arguments) {
  clw_submission to = {.queue = command->queue->handle, .command = command};
  if (clw_has_sticky_failures(command->queue)) return submit(arguments, &to);
  if (!clw_stack_reserve(command->counted.state, &command->pieces)) return CL_OUT_OF_HOST_MEMORY;
  cl_event event = NULL;
  to.event = &event;
  cl_int status = submit(arguments, &to);
  if (status == CL_SUCCESS) command->pieces.items[command->pieces.count++] = event;
  return status;
}

void clw_note_batched(clw_command *command) {
  for (size_t i = 0; i < command->use_count; i++) command->uses[i].kept->batch = command->queue->batch;
}

static bool covers(const clw_use *use, const clw_access *access, uint64_t batch) {
  size_t shift = access->resource->root_offset;
  return use && use->command->counted.batch == batch && !use->unordered && use->begin <= shift + access->begin &&
         use->end >= shift + access->end;
}

// Only the top of each tree is looked at, which is all of it for memory that is used whole.
static bool is_covered(const clw_access *access, const clw_queue *queue) {
  const clw_resource *root = access->resource->root;
  if (access->resource->counted.batch != queue->batch || root->line != queue || (access->mode & CLW_STRICT))
    return false;
  if (!clw_list_empty(&root->spoiled_link)) return false;
  return covers(root->writers, access, queue->batch) ||
         (!(access->mode & CLW_WRITES) && covers(root->readers, access, queue->batch));
}

clw_command *clw_join_batch(const clw_request *request) {
  clw_queue *queue = request->order.queue;
  if (!queue->batch_length || queue->held_count || request->order.wait_count || !clw_batch_has_room(queue)) return NULL;
  for (size_t i = 0; i < request->kept_count; i++) {
    if (request->kept[i]->batch != queue->batch) return NULL;
  }
  for (size_t i = 0; i < request->access_count; i++) {
    if (!is_covered(&request->accesses[i], queue)) return NULL;
  }
  clw_command *last = CLW_ITEM(queue->running.prev, clw_command, link);
  // After a refusal the usual way tries again, and explains.
  if (clw_submit_to_batch(last, request->submit, request->arguments)) return NULL;
  last->joined_count++;
  queue->batch_length++;
  queue->running_count++;
  return last;
}
