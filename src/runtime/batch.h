// Plain launches that end together. A queue's open batch is those that it has had since its last command with an
// `event`. Where a failure also fails every later command, they ask for no events, and the next command with one, or a
// marker, is the batch's fence. Elsewhere their events are kept as `pieces`, and the last of those becomes the fence.
#ifndef CLW_BATCH_H
#define CLW_BATCH_H

#include "runtime/enqueue.h"

// Whether the next command of this queue, if it is `eventless`, may join the open batch rather than fence it.
bool clw_batch_has_room(const clw_queue *queue);

cl_int clw_submit_to_batch(clw_command *command, clw_submit submit, const void *arguments);

// After the uses of a command without an event are recorded.
void clw_note_batched(clw_command *command);

// Submits the request with no command of its own, if the open batch already keeps and orders all that it uses, as it
// does from the second round of a loop. Returns the command that it will end with, or NULL if nothing was done.
clw_command *clw_join_batch(const clw_request *request);

#endif
