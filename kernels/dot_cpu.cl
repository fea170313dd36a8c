// For CPUs: out[part][batch][line] is the sum of a x b over one part of the depth. Both loaders have the coordinates
// (batch, line, depth). A job is LINES neighbouring lines of one batch and part, and a work-item takes a range of jobs.

#define COVER(count, size) (((count) + (size)-1) / (size))

typedef VECTOR(SUM, WIDTH) sums;

#define DEFINE_LANES(x, X)                                                                                             \
  HELPER sums x##_lanes(X##_PARAMETERS, long batch, long line, long depth) {                                           \
    SUM lanes[WIDTH];                                                                                                  \
    x##_pack(X##_ARGUMENTS, lanes, batch, line, depth);                                                                \
    return PACK_OF(SUM, lanes);                                                                                        \
  }
DEFINE_LANES(a, A)
DEFINE_LANES(b, B)

#define TERM(line, depth) (a_at(A_ARGUMENTS, batch, line, depth) * b_at(B_ARGUMENTS, batch, line, depth))
#define TERMS(line, depth) (a_lanes(A_ARGUMENTS, batch, line, depth) * b_lanes(B_ARGUMENTS, batch, line, depth))
#define JOB_PARAMETERS                                                                                                 \
  global OUT *to, long batch, long first, int count, long start, long end, A_PARAMETERS, B_PARAMETERS

#ifdef ALONG_DEPTH

HELPER SUM add_lanes(sums all) {
#if WIDTH == 16
  VECTOR(SUM, 8) eight = all.lo + all.hi;
#else
  sums eight = all;
#endif
  VECTOR(SUM, 4) four = eight.lo + eight.hi;
  return (four.x + four.z) + (four.y + four.w);
}

// Several lines at a time share the loads of a vector, and keep several streams from memory going.
HELPER void add_lines(JOB_PARAMETERS) {
  sums held[LINES] = {0};
  long depth = start;
  for (; depth + WIDTH <= end; depth += WIDTH) {
#pragma unroll
    for (int line = 0; line < LINES; line++) held[line] += TERMS(first + min(line, count - 1), depth);
  }
  SUM totals[LINES];
#pragma unroll
  for (int line = 0; line < LINES; line++) totals[line] = add_lanes(held[line]);
  for (int line = 0; line < count; line++) {
    for (long rest = depth; rest < end; rest++) totals[line] += TERM(first + line, rest);
    to[line] = ENCODE_OUT(totals[line]);
  }
}

#else

HELPER void add_depths(SUM *held, int count, long batch, long first, long depth, bool is_whole, A_PARAMETERS,
                       B_PARAMETERS) {
  int line = 0;
  for (; line + WIDTH <= count; line += WIDTH) {
    sums sum = 0;
#pragma unroll
    for (int step = 0; step < DEPTHS; step++)
      if (is_whole || step == 0) sum += TERMS(first + line, depth + step);
    *(sums *)(held + line) += sum;
  }
#pragma nounroll
  for (; line < count; line++) {
    SUM sum = 0;
    for (int step = 0; step < (is_whole ? DEPTHS : 1); step++) sum += TERM(first + line, depth + step);
    held[line] += sum;
  }
}

HELPER void add_lines(JOB_PARAMETERS) {
  sums vectors[LINES / WIDTH];
  SUM *held = (SUM *)vectors;
  for (int at = 0; at < COVER(count, WIDTH); at++) vectors[at] = 0;
  long depth = start;
  for (; depth + DEPTHS <= end; depth += DEPTHS)
    add_depths(held, count, batch, first, depth, true, A_ARGUMENTS, B_ARGUMENTS);
  for (; depth < end; depth++) add_depths(held, count, batch, first, depth, false, A_ARGUMENTS, B_ARGUMENTS);
  for (int line = 0; line < count; line++) to[line] = ENCODE_OUT(held[line]);
}

#endif

KERNEL(1)
dot_lines(long batches, long lines, long k, int job_lines, long part_depth, global void *out_base, long out_offset,
          A_PARAMETERS, B_PARAMETERS) {
  long blocks = COVER(lines, job_lines), jobs = COVER(k, part_depth) * batches * blocks;
  long share = COVER(jobs, get_global_size(0)), job = get_global_id(0) * share, last = min(job + share, jobs);
  long first = job % blocks * job_lines, batch = job / blocks % batches, part = job / blocks / batches;
  for (; job < last; job++) {
    add_lines(VIEW(OUT, out) + (part * batches + batch) * lines + first, batch, first,
              min(lines - first, (long)job_lines), part * part_depth, min(k, (part + 1) * part_depth), A_ARGUMENTS,
              B_ARGUMENTS);
    if ((first += job_lines) < lines) continue;
    first = 0;
    if (++batch == batches) batch = 0, part++;
  }
}
