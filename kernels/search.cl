// Looks for each element of the loader `x` in the loader `table`, which is sorted with NaN last and is not empty.
// With MEMBERSHIP it writes whether the element is there, or with `flag` whether it is not. Otherwise it writes the
// place from 1 before the equal elements, or with `flag` after them.

HELPER bool is_less(x_value a, x_value b) { return (a < b) | ((b != b) & (a == a)); }

// A work-item makes BATCH searches in step, so that their loads overlap.
KERNEL(GROUP) search(long count, long length, int flag, global void *out, X_PARAMETERS, TABLE_PARAMETERS) {
  long first = (long)get_group_id(0) * BATCH * GROUP + get_local_id(0), places[BATCH];
  x_value wanted[BATCH];
#ifdef MEMBERSHIP
  const bool after = true;
#else
  const bool after = flag;
#endif
  for (int own = 0; own < BATCH; own++) {
    wanted[own] = x_at(X_ARGUMENTS, min(first + own * GROUP, count - 1));
    places[own] = 0;
  }
  // Each answer is one of `left` places, from places[own] up.
  for (long left = length + 1; left > 1; left -= left / 2) {
    for (int own = 0; own < BATCH; own++) {
      x_value probe = table_at(TABLE_ARGUMENTS, places[own] + left / 2 - 1);
      places[own] += -(long)(after ? !is_less(wanted[own], probe) : is_less(probe, wanted[own])) & left / 2;
    }
  }
  for (int own = 0; own < BATCH; own++) {
    if (first + own * GROUP >= count) break;
#ifdef MEMBERSHIP
    bool found = table_at(TABLE_ARGUMENTS, max(places[own] - 1, 0L)) == wanted[own];
    ((global uchar *)out)[first + own * GROUP] = found != flag;
#else
    ((global long *)out)[first + own * GROUP] = places[own] + 1;
#endif
  }
}
