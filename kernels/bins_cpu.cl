// Adds 1, or with WEIGHTED the loader `weight`, to the total that the loader `bin` names, unless there is no such
// total. The first work-item adds to the totals themselves, and each other one to a row of `spare`, which `merge` adds
// in.

#ifdef WEIGHTED
#define LOADERS BIN_PARAMETERS, WEIGHT_PARAMETERS
#else
#define LOADERS BIN_PARAMETERS
#endif

KERNEL(1) tally(long count, ulong bins, global void *totals, global SUM *spare, ulong stride, LOADERS) {
  long part = get_global_id(0), run = (count + get_global_size(0) - 1) / get_global_size(0);
  global SUM *own = part > 0 ? spare + (part - 1) * stride : (global SUM *)totals;
  for (ulong bin = 0; part > 0 && bin < bins; bin++) own[bin] = -(SUM)0;
  for (long start = part * run, end = min(start + run, count); start < end; start += BLOCK) {
    int length = min(end - start, (long)BLOCK);
    bin_value chosen[BLOCK];
    bin_run(BIN_ARGUMENTS, chosen, length, start);
#ifdef WEIGHTED
    weight_value weights[BLOCK];
    weight_run(WEIGHT_ARGUMENTS, weights, length, start);
    for (int at = 0; at < length; at++)
      if ((ulong)chosen[at] < bins) own[chosen[at]] += weights[at];
#else
    for (int at = 0; at < length; at++)
      if ((ulong)chosen[at] < bins) own[chosen[at]]++;
#endif
  }
}

KERNEL(1) merge(uint rows, ulong bins, global void *totals, global const SUM *spare, ulong stride) {
  ulong start = (ulong)get_global_id(0) * RUN, end = min(start + RUN, bins);
  for (uint row = 0; row < rows; row++)
    for (ulong bin = start; bin < end; bin++) ((global SUM *)totals)[bin] += spare[row * stride + bin];
}
