// out[i] = the sum over t of weights[t] * x[i + distances[t]]. A work-group takes TILES tiles, and in each a work-item
// keeps STEPS sums, which share the reading of a weight and a distance.

#define TILE (GROUP * STEPS)
// Terms are added in batches, so that the error grows slowly with their number.
#define BATCH 256

#define TERMS_PARAMETERS long terms, global const SUM *weights, global const long *distances, X_PARAMETERS
#define TERMS_ARGUMENTS terms, weights, distances, X_ARGUMENTS

HELPER void sum_windows(global OUT *out, long first, int steps, TERMS_PARAMETERS) {
  SUM totals[STEPS] = {0};
  for (long start = 0; start < terms; start += BATCH) {
    SUM sums[STEPS] = {0};
    for (long term = start, end = min(start + BATCH, terms); term < end; term++) {
      SUM weight = weights[term];
      long place = first + distances[term];
#pragma unroll
      for (int step = 0; step < steps; step++) sums[step] += weight * (SUM)x_at(X_ARGUMENTS, place + step * GROUP);
    }
#pragma unroll
    for (int step = 0; step < steps; step++) totals[step] += sums[step];
  }
#pragma unroll
  for (int step = 0; step < steps; step++) out[first + step * GROUP] = ENCODE_OUT(totals[step]);
}

KERNEL(GROUP) correlate(long count, global void *out_base, long out_offset, TERMS_PARAMETERS) {
  long start = (long)get_group_id(0) * TILES * TILE, end = min(start + TILES * TILE, count);
  for (; start + TILE <= end; start += TILE)
    sum_windows(VIEW(OUT, out), start + get_local_id(0), STEPS, TERMS_ARGUMENTS);
  for (long at = start + get_local_id(0); at < end; at += GROUP) sum_windows(VIEW(OUT, out), at, 1, TERMS_ARGUMENTS);
}
