// Scans in which a work-item works alone, on a `batch` of tasks. A task is one part of STRIP neighbouring lines.
// Follows scan.cl, and with BY_ROWS store_cpu.cl.

typedef struct {
  long outer, part, column, start, end;
} task;

#if defined(BY_ROWS) // for CPUs: a line whose elements are neighbours, 16 at a time

typedef VECTOR(SUM, 16) sums;

HELPER sums shifted_by_one(sums v) { return (sums)((SUM)IDENTITY, v.s012, v.s3456, v.s789abcde); }

HELPER sums scan_lanes(sums v) {
  const sums none = IDENTITY;
  v = v OPERATOR shifted_by_one(v);
  v = v OPERATOR(sums)(none.s01, v.s01, v.s2345, v.s6789abcd);
  v = v OPERATOR(sums)(none.s0123, v.s0123, v.s456789ab);
  return v OPERATOR(sums)(none.lo, v.lo);
}

// Returns `running` with the block's elements in it. The large `carry` comes last, so that they are not rounded away.
HELPER sums scan_block(SCAN_PARAMETERS, long outer, long at, int count, SUM carry, sums running, bool totals) {
  SUM values[BLOCK];
  OUT encoded[BLOCK];
  if (count < BLOCK) vstore16((sums)(IDENTITY), count / 16, values);
  x_run(X_ARGUMENTS, values, count, PLACE(outer, at, 0));
  for (int done = 0; done < count; done += 16) {
    sums sixteen = vload16(0, values + done);
    if (!totals) {
      sixteen = scan_lanes(sixteen);
      vstore16(carry OPERATOR(running OPERATOR(exclusive ? shifted_by_one(sixteen) : sixteen)), 0, values + done);
    }
    running = running OPERATOR(totals ? sixteen : (sums)(sixteen.sf));
  }
  if (totals) return running;
  for (int done = 0; done < count; done++) encoded[done] = ENCODE_OUT(values[done]);
  global OUT *out = VIEW(OUT, out) + OUT_PLACE(outer, at, 0);
  store_block(out, encoded, count, should_bypass_caches(out, outers * length));
  return running;
}

HELPER void scan_task(SCAN_PARAMETERS, task own, bool totals) {
  SUM carry = totals ? IDENTITY : SUM_BEFORE(own.outer, own.part, 0);
  sums running = IDENTITY;
  long at = own.start;
  for (; at + BLOCK <= own.end; at += BLOCK)
    running = scan_block(SCAN_ARGUMENTS, own.outer, at, BLOCK, carry, running, totals);
  if (at < own.end) running = scan_block(SCAN_ARGUMENTS, own.outer, at, own.end - at, carry, running, totals);
  if (totals) CARRY_OF(own.outer, own.part, 0) = scan_lanes(running).sf;
}

#elif STRIP > 1 // for CPUs: lines that are neighbours, side by side

HELPER void scan_task(SCAN_PARAMETERS, task own, bool totals) {
  int columns = min(inner - own.column, (long)STRIP);
  SUM carry[STRIP], running[STRIP];
  for (int column = 0; column < columns; column++) {
    carry[column] = totals ? IDENTITY : SUM_BEFORE(own.outer, own.part, own.column + column);
    running[column] = IDENTITY;
  }
  for (long at = own.start; at < own.end; at++) {
    global OUT *out = VIEW(OUT, out) + OUT_PLACE(own.outer, at, own.column);
    for (int block = 0; block < columns; block += BLOCK) {
      int count = min(columns - block, BLOCK);
      SUM values[BLOCK];
      x_run(X_ARGUMENTS, values, count, PLACE(own.outer, at, own.column + block));
      for (int column = block; column < block + count; column++) {
        SUM before = running[column], after = before OPERATOR values[column - block];
        running[column] = after;
        if (!totals) out[column] = ENCODE_OUT(carry[column] OPERATOR(exclusive ? before : after));
      }
    }
  }
  for (int column = 0; totals && column < columns; column++)
    CARRY_OF(own.outer, own.part, own.column + column) = running[column];
}

#else // one line, an element at a time

HELPER void scan_task(SCAN_PARAMETERS, task own, bool totals) {
  SUM carry = totals ? IDENTITY : SUM_BEFORE(own.outer, own.part, own.column), running = IDENTITY;
  for (long at = own.start; at < own.end; at += STEPS) {
    // The loads come first, since none may pass a store that could alias it.
    SUM values[STEPS];
#pragma unroll
    for (int step = 0; step < STEPS; step++)
      values[step] = at + step < own.end ? x_at(X_ARGUMENTS, PLACE(own.outer, at + step, own.column)) : IDENTITY;
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
      SUM before = running;
      running = running OPERATOR values[step];
      if (totals || at + step >= own.end) continue;
      SUM sum = carry OPERATOR(exclusive ? before : running);
      VIEW(OUT, out)[OUT_PLACE(own.outer, at + step, own.column)] = ENCODE_OUT(sum);
    }
  }
  if (totals) CARRY_OF(own.outer, own.part, own.column) = running;
}

#endif

HELPER void scan_batch(SCAN_PARAMETERS, bool totals) {
  long strips = (inner + STRIP - 1) / STRIP, first = get_global_id(0) * batch, rest = first / strips;
  task own = {rest / parts, rest % parts, first % strips * STRIP};
  for (long done = 0; done < batch && own.outer < outers; done++) {
    own.start = own.part * part_length, own.end = min(own.start + part_length, length);
    scan_task(SCAN_ARGUMENTS, own, totals);
    if ((own.column += STRIP) < inner) continue;
    own.column = 0;
    if (++own.part == parts) own.part = 0, own.outer++;
  }
}

KERNEL(GROUP) total(SCAN_PARAMETERS) { scan_batch(SCAN_ARGUMENTS, true); }

KERNEL(GROUP) scan(SCAN_PARAMETERS) {
  scan_batch(SCAN_ARGUMENTS, false);
#ifdef BY_ROWS
  FINISH_STORES();
#endif
}
