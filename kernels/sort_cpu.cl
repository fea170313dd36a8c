// One pass of the radix sort, one run for each work-item: `tally` counts the digits of each run, the counts are scanned
// digit by digit, and `scatter` moves the keys. Follows sort.cl.

KERNEL(1) tally(KEY_PARAMETERS, global INDEX *counts) {
  global const KEY *keys = VIEW(const KEY, keys);
  ulong row = get_global_id(0) / row_parts, part = get_global_id(0) % row_parts;
  ulong at = row * count + part * RUN, end = min(at + RUN, (row + 1) * count);
  // Two tables, so that equal neighbours do not wait for each other's increment.
  uint even[DIGITS] = {0}, odd[DIGITS] = {0};
  for (; at + 2 <= end; at += 2) {
    even[digit_of(keys[at], flip, pass)]++;
    odd[digit_of(keys[at + 1], flip, pass)]++;
  }
  if (at < end) even[digit_of(keys[at], flip, pass)]++;
  for (uint digit = 0; digit < DIGITS; digit++) counts[COUNT_OF(row, part, digit)] = even[digit] + odd[digit];
}

KERNEL(1)
scatter(KEY_PARAMETERS, global void *sorted_base, ulong sorted_offset, global const INDEX *starts VALUE_PARAMETERS) {
  global const KEY *keys = VIEW(const KEY, keys);
  ulong row = get_global_id(0) / row_parts, part = get_global_id(0) % row_parts;
  ulong start = row * count + part * RUN, end = min(start + RUN, (row + 1) * count);
  INDEX next[DIGITS];
  for (uint digit = 0; digit < DIGITS; digit++) next[digit] = starts[COUNT_OF(row, part, digit)];
  for (ulong at = start; at < end; at++) {
    KEY key = keys[at];
    INDEX place = next[digit_of(key, flip, pass)]++;
    VIEW(KEY, sorted)[place] = key;
#ifdef ITEM_PART
    VIEW(item, moved)[place] = VIEW(const item, values)[at];
#endif
  }
}
