// out[i] = the sum over t of weights[t] * in[i + distances[t]]. A work-group takes TILES tiles, and in each a work-item
// keeps STEPS sums of LANES neighbours, which share the reading of a weight and a distance.

#define STRIDE (GROUP * LANES)
#define TILE (STRIDE * STEPS)
// Terms are added in batches, so that the error grows slowly with their number.
#define BATCH 256

#if LANES > 1
#define SUMS VECTOR(SUM, LANES)
#define LOAD_LANES(from) JOIN(convert_, SUMS)(VECTOR(vload, LANES)(0, from))
#define STORE_LANES(sums, to) VECTOR(vstore, LANES)(sums, 0, to)
#else
#define SUMS SUM
#define LOAD_LANES(from) (SUM)(from)[0]
#define STORE_LANES(sums, to) (to)[0] = sums
#endif

#define TERMS_PARAMETERS long terms, global const SUM *weights, global const long *distances

HELPER void sum_tile(global SUM *out, global const IN *in, TERMS_PARAMETERS) {
  SUMS totals[STEPS] = {0};
  for (long start = 0; start < terms; start += BATCH) {
    SUMS sums[STEPS] = {0};
    for (long term = start, end = min(start + BATCH, terms); term < end; term++) {
      SUM weight = weights[term];
      global const IN *from = in + distances[term];
#pragma unroll
      for (int step = 0; step < STEPS; step++) sums[step] += weight * LOAD_LANES(from + step * STRIDE);
    }
#pragma unroll
    for (int step = 0; step < STEPS; step++) totals[step] += sums[step];
  }
#pragma unroll
  for (int step = 0; step < STEPS; step++) STORE_LANES(totals[step], out + step * STRIDE);
}

HELPER SUM sum_window(global const IN *in, TERMS_PARAMETERS) {
  SUM total = 0;
  for (long start = 0; start < terms; start += BATCH) {
    SUM sum = 0;
    for (long term = start, end = min(start + BATCH, terms); term < end; term++)
      sum += weights[term] * (SUM)in[distances[term]];
    total += sum;
  }
  return total;
}

KERNEL(GROUP)
correlate(long count, global void *out_base, long out_offset, global const void *in_base, long in_offset,
          TERMS_PARAMETERS) {
  global SUM *out = VIEW(SUM, out);
  global const IN *in = VIEW(const IN, in);
  long start = (long)get_group_id(0) * TILES * TILE, end = min(start + TILES * TILE, count), own = get_local_id(0);
  for (; start + TILE <= end; start += TILE)
    sum_tile(out + start + own * LANES, in + start + own * LANES, terms, weights, distances);
  for (long at = start + own; at < end; at += GROUP) out[at] = sum_window(in + at, terms, weights, distances);
}
