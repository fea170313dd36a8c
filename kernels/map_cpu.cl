// Stores the loader `x`, one run for each work-item. With PLACED, the loader `place` says where each element goes; with
// IN_ROWS too, those places lie in rows of `row` neighbours. Follows store_cpu.cl.

HELPER void map_block(global OUT *to, long start, int length, bool uncached, X_PARAMETERS) {
  x_value values[BLOCK];
  x_run(X_ARGUMENTS, values, length, start);
#ifdef HALVES
  OUT encoded[BLOCK];
  for (int at = 0; at < length; at++) encoded[at] = ENCODE_OUT(values[at]);
  store_block(to, encoded, length, uncached);
#else
  store_block(to, values, length, uncached);
#endif
}

#ifndef PLACED

KERNEL(1) map(long count, global void *out_base, long out_offset, long row, X_PARAMETERS) {
  global OUT *out = VIEW(OUT, out);
  bool uncached = should_bypass_caches(out, count);
  long start = (long)get_global_id(0) * RUN, end = min(start + RUN, count);
  for (; start + BLOCK <= end; start += BLOCK) map_block(out + start, start, BLOCK, uncached, X_ARGUMENTS);
  map_block(out + start, start, end - start, false, X_ARGUMENTS);
  FINISH_STORES();
}

#elif defined(IN_ROWS)

KERNEL(1) map(long count, global void *out_base, long out_offset, long row, X_PARAMETERS, PLACE_PARAMETERS) {
  long start = (long)get_global_id(0) * RUN, end = min(start + RUN, count);
  for (long row_end = start - start % row + row; start < end; row_end += row) {
    global OUT *to = VIEW(OUT, out) + place_at(PLACE_ARGUMENTS, start);
    for (long left; (left = min(row_end, end) - start) > 0;) {
      int length = min(left, (long)BLOCK);
      map_block(to, start, length, false, X_ARGUMENTS);
      start += length, to += length;
    }
  }
}

#else

KERNEL(1) map(long count, global void *out_base, long out_offset, long row, X_PARAMETERS, PLACE_PARAMETERS) {
  for (long start = (long)get_global_id(0) * RUN, end = min(start + RUN, count); start < end; start += BLOCK) {
    int length = min(end - start, (long)BLOCK);
    x_value values[BLOCK];
    long places[BLOCK];
    x_run(X_ARGUMENTS, values, length, start);
    place_run(PLACE_ARGUMENTS, places, length, start);
    for (int at = 0; at < length; at++) VIEW(OUT, out)[places[at]] = ENCODE_OUT(values[at]);
  }
}

#endif
