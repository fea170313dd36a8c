// Keeps the elements of the loader `x` where the loader `mask` is true, one run for each work-item: `tally` counts
// them, the counts are summed up to each run's end, and `compact` writes them.

KERNEL(1) tally(long count, global long *counts, MASK_PARAMETERS) {
  uint kept = 0;
  for (long start = (long)get_global_id(0) * RUN, end = min(start + RUN, count); start < end; start += BLOCK) {
    int length = min(end - start, (long)BLOCK);
    uchar flags[BLOCK], in_block = 0;
    mask_run(MASK_ARGUMENTS, flags, length, start);
    for (int at = 0; at < length; at++) in_block += flags[at];
    kept += in_block;
  }
  counts[get_global_id(0)] = kept;
}

KERNEL(1) compact(long count, global const long *ends, global void *out_base, MASK_PARAMETERS, X_PARAMETERS) {
  long run = get_global_id(0);
  global OUT *out = (global OUT *)out_base + (run > 0 ? ends[run - 1] : 0), *full = (global OUT *)out_base + ends[run];
  for (long start = run * RUN; out < full; start += BLOCK) {
    int length = min(count - start, (long)BLOCK);
    uchar flags[BLOCK];
    x_value values[BLOCK];
    mask_run(MASK_ARGUMENTS, flags, length, start);
    x_run(X_ARGUMENTS, values, length, start);
    // Every element is written, and the next one replaces it unless it is kept: a branch would be unpredictable.
    for (int at = 0; at < length && out < full; at++) {
      *out = ENCODE_OUT(values[at]);
      out += flags[at];
    }
  }
}
