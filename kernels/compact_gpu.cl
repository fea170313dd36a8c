// Keeps the elements of the loader `x` where the loader `mask` is true, one tile for each work-group: `tally` counts
// them, the counts are summed up to each tile's end, and `compact` writes them. Follows group_tile.cl and
// group_scan.cl.

// A work-item's count for each of its packs is a field of one SUM, so that a single scan serves them all.
#define FIELD_BITS (8 * sizeof(SUM) / PACKS)
#define FIELD(sum, pack) (uint)((sum) >> (FIELD_BITS * (pack)) & ((1U << FIELD_BITS) - 1))

KERNEL(GROUP) tally(long count, global long *counts, MASK_PARAMETERS) {
  local uint kept;
  long tile = (long)get_group_id(0) * TILE;
  uchar flags[STEPS];
  uint own = 0;
  if (get_local_id(0) == 0) kept = 0;
  LOAD_TILE(mask, MASK_ARGUMENTS, flags, tile, count);
#pragma unroll
  for (int step = 0; step < STEPS; step++) own += flags[step] & IS_INSIDE(step, tile, count);
  SYNC_GROUP();
  atomic_add(&kept, own);
  SYNC_GROUP();
  if (get_local_id(0) == 0) counts[get_group_id(0)] = kept;
}

KERNEL(GROUP) compact(long count, global const long *ends, global void *out_base, MASK_PARAMETERS, X_PARAMETERS) {
  local SUM scratch[GROUP_SCAN_SCRATCH];
  long tile = (long)get_group_id(0) * TILE;
  global OUT *out = (global OUT *)out_base + (tile > 0 ? ends[get_group_id(0) - 1] : 0);
  uchar flags[STEPS];
  x_value values[STEPS];
  LOAD_TILE(mask, MASK_ARGUMENTS, flags, tile, count);
  LOAD_TILE(x, X_ARGUMENTS, values, tile, count);
  SUM own = 0, total;
#pragma unroll
  for (int step = 0; step < STEPS; step++) {
    flags[step] &= IS_INSIDE(step, tile, count);
    own += (SUM)flags[step] << (FIELD_BITS * (step / WIDTH));
  }
  SUM before = group_scan(own, &total, scratch);
#pragma unroll
  for (int pack = 0; pack < PACKS; pack++) {
    uint place = FIELD(before, pack);
#pragma unroll
    for (int step = pack * WIDTH; step < (pack + 1) * WIDTH; step++)
      if (flags[step]) out[place++] = ENCODE_OUT(values[step]);
    out += FIELD(total, pack);
  }
}
