// out[i] = expression, one run for each work-item. Follows operands.cl and store_cpu.cl.

HELPER void map_block(global OUT *out, ulong start, int length, bool uncached, OPERAND_PARAMETERS) {
  RESULT values[BLOCK];
  OUT encoded[BLOCK];
  evaluate_block(values, start, length, OPERAND_ARGUMENTS);
  for (int at = 0; at < length; at++) encoded[at] = ENCODE_OUT(values[at]);
  store_block(out + start, encoded, length, uncached);
}

KERNEL(1) map(ulong count, global void *out_base, ulong out_offset, OPERAND_PARAMETERS) {
  global OUT *out = VIEW(OUT, out);
  bool uncached = should_bypass_caches(out, count);
  ulong start = (ulong)get_global_id(0) * RUN, end = min(start + RUN, count);
  for (; start + BLOCK <= end; start += BLOCK) map_block(out, start, BLOCK, uncached, OPERAND_ARGUMENTS);
  map_block(out, start, end - start, false, OPERAND_ARGUMENTS);
  FINISH_STORES();
}
