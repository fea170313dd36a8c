// Adds 1 to the 64-bit total that the loader `bin` names, unless there is no such total. Follows group_tile.cl.
//
// Each work-group counts in SLOTS slots of local memory. With CACHED there are more bins than slots: the first bin to
// ask for a slot owns it, and the others count in global memory. Frequent bins come early, so few atomics collide.

#define UNOWNED 0xFFFFFFFFU

#ifdef __ENDIAN_LITTLE__
#define LOW_WORD 0
#else
#define LOW_WORD 1
#endif

// 64-bit atomics are optional.
HELPER void add_to_total(global void *totals, ulong bin, uint amount) {
  global uint *words = (global uint *)totals + 2 * bin;
  if (atomic_add(words + LOW_WORD, amount) > ~amount) atomic_inc(words + 1 - LOW_WORD);
}

KERNEL(GROUP) tally(long count, ulong bins, global void *totals, BIN_PARAMETERS) {
  local uint seen[SLOTS];
#ifdef CACHED
  local uint owners[SLOTS]; // each a bin / SLOTS
#endif
  uint used = min(bins, (ulong)SLOTS);
  for (uint slot = get_local_id(0); slot < used; slot += GROUP) {
    seen[slot] = 0;
#ifdef CACHED
    owners[slot] = UNOWNED;
#endif
  }
  SYNC_GROUP();

  for (long tile = (long)get_group_id(0) * TILE; tile < count; tile += (long)get_num_groups(0) * TILE) {
    bin_value chosen[STEPS];
    LOAD_TILE(bin, BIN_ARGUMENTS, chosen, tile, count);
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
      ulong bin = chosen[step];
      if (bin >= bins || !IS_INSIDE(step, tile, count)) continue;
#ifdef CACHED
      uint own = bin / SLOTS, owner = atomic_cmpxchg(&owners[bin % SLOTS], UNOWNED, own);
      if (owner != UNOWNED && owner != own) {
        add_to_total(totals, bin, 1);
        continue;
      }
#endif
      atomic_inc(&seen[bin % SLOTS]);
    }
  }
  SYNC_GROUP();

  for (uint slot = get_local_id(0); slot < used; slot += GROUP) {
#ifdef CACHED
    if (seen[slot] > 0) add_to_total(totals, (ulong)owners[slot] * SLOTS + slot, seen[slot]);
#else
    if (seen[slot] > 0) add_to_total(totals, slot, seen[slot]);
#endif
  }
}
