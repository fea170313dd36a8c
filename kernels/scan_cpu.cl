// Prefix sums, one run for each work-item: `total` sums each run, those sums are scanned, and `scan` adds them in.
// Follows store_cpu.cl.

typedef VECTOR(SUM, 16) sums;

HELPER sums load_sums(global const IN *in, int length) {
  SUM lanes[16];
#pragma unroll
  for (int lane = 0; lane < 16; lane++) lanes[lane] = lane < length ? (SUM)DECODE_IN(in[lane]) : 0;
  return vload16(0, lanes);
}

HELPER sums shifted_by_one(sums v) { return (sums)((SUM)0, v.s012, v.s3456, v.s789abcde); }

HELPER sums scan_lanes(sums v) {
  const sums zero = 0;
  v += shifted_by_one(v);
  v += (sums)(zero.s01, v.s01, v.s2345, v.s6789abcd);
  v += (sums)(zero.s0123, v.s0123, v.s456789ab);
  return v + (sums)(zero.lo, v.lo);
}

KERNEL(1) total(ulong count, global const void *in_base, ulong in_offset, global SUM *totals) {
  global const IN *in = VIEW(const IN, in);
  ulong at = (ulong)get_global_id(0) * RUN, end = min(at + RUN, count);
  sums all = 0;
  for (; at + 16 <= end; at += 16) all += load_sums(in + at, 16);
  totals[get_global_id(0)] = scan_lanes(all + load_sums(in + at, end - at)).sf;
}

// Returns the sum of the elements. The large `carry` is added last, so that small elements are not rounded away.
HELPER SUM scan_sixteen(global const IN *in, global OUT *out, int length, SUM carry, SUM running, bool exclusive,
                        bool uncached) {
  sums scanned = scan_lanes(load_sums(in, length));
  SUM lanes[16];
  OUT encoded[16];
  vstore16(carry + (running + (exclusive ? shifted_by_one(scanned) : scanned)), 0, lanes);
#pragma unroll
  for (int lane = 0; lane < 16; lane++) encoded[lane] = ENCODE_OUT(lanes[lane]);
  store_block(out, encoded, length, uncached);
  return scanned.sf;
}

// `carries` holds the sum before each run but the first.
KERNEL(1)
scan(ulong count, global const void *in_base, ulong in_offset, global void *out_base, ulong out_offset,
     global const SUM *carries, SUM initial, int exclusive) {
  global const IN *in = VIEW(const IN, in);
  global OUT *out = VIEW(OUT, out);
  bool uncached = should_bypass_caches(out, count);
  ulong at = (ulong)get_global_id(0) * RUN, end = min(at + RUN, count);
  SUM carry = initial + (at > 0 ? carries[get_global_id(0)] : 0), running = 0;
  for (; at + 16 <= end; at += 16) running += scan_sixteen(in + at, out + at, 16, carry, running, exclusive, uncached);
  scan_sixteen(in + at, out + at, end - at, carry, running, exclusive, false);
  FINISH_STORES();
}
