// Writes each element of the loader `x` where the loader `place` says, one after another.

KERNEL(1) set(long count, global void *out_base, long out_offset, X_PARAMETERS, PLACE_PARAMETERS) {
  for (long start = 0; start < count; start += BLOCK) {
    int length = min(count - start, (long)BLOCK);
    x_value values[BLOCK];
    place_value places[BLOCK];
    x_run(X_ARGUMENTS, values, length, start);
    place_run(PLACE_ARGUMENTS, places, length, start);
    for (int at = 0; at < length; at++) VIEW(OUT, out)[places[at]] = ENCODE_OUT(values[at]);
  }
}
