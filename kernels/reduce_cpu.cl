// `reduce` leaves one partial result for each work-item, and `finish` merges those. Follows reduce.cl.

KERNEL(1) reduce(ulong count, global void *partials, long first_index, X_PARAMETERS) {
  ulong blocks = (count + BLOCK - 1) / BLOCK, run = (blocks + get_global_size(0) - 1) / get_global_size(0) * BLOCK;
  ulong start = get_global_id(0) * run, end = min(start + run, count);
  partial own = nothing();
  for (; start + BLOCK <= end; start += BLOCK) {
    RESULT terms[BLOCK];
    x_run(X_ARGUMENTS, terms, BLOCK, start);
    own = absorb(own, terms, first_index + start);
  }
  if (start < end) {
    RESULT terms[BLOCK];
    for (int term = 0; term < BLOCK; term++) terms[term] = IDENTITY;
    x_run(X_ARGUMENTS, terms, end - start, start);
    own = absorb(own, terms, first_index + start);
  }
  ((global partial *)partials)[get_global_id(0)] = own;
}

// With `resume`, the result already holds that of earlier data.
KERNEL(1) finish(uint count, global const void *partials, global void *result, int resume) {
  partial all = resume ? *(global partial *)result : nothing();
  for (uint at = 0; at < count; at++) all = merge(all, ((global const partial *)partials)[at]);
  *(global partial *)result = all;
}
