// Stores the loader `x`, one tile for each work-group. With PLACED, the loader `place` says where each element goes.

#define STEPS (PACKS * WIDTH)
#define TILE (STEPS * GROUP)

#ifdef PLACED
#define PLACE_OF(at) place_at(PLACE_ARGUMENTS, at)
#define LOADERS X_PARAMETERS, PLACE_PARAMETERS
#else
#define PLACE_OF(at) (at)
#define LOADERS X_PARAMETERS
#endif

// The stores come last, since no load may pass a store that could alias it.
KERNEL(GROUP) map(long count, global void *out_base, long out_offset, long row, LOADERS) {
  global OUT *out = VIEW(OUT, out);
  long tile = (long)get_group_id(0) * TILE;
  uint length = min(count - tile, (long)TILE), own = get_local_id(0);
  x_value values[STEPS];

#if !defined(PLACED) && !defined(ITEMS)
  if (length == TILE && IS_PACK_ALIGNED(out) && x_is_packed(X_ARGUMENTS)) {
#pragma unroll
    for (int pack = 0; pack < PACKS; pack++)
      x_pack(X_ARGUMENTS, values + pack * WIDTH, tile + (pack * GROUP + own) * WIDTH);
#pragma unroll
    for (int pack = 0; pack < PACKS; pack++) {
      OUT encoded[WIDTH];
#pragma unroll
      for (int lane = 0; lane < WIDTH; lane++) encoded[lane] = ENCODE_OUT(values[pack * WIDTH + lane]);
      PACK_AT(OUT, out + tile + (pack * GROUP + own) * WIDTH) = PACK_OF(OUT, encoded);
    }
    return;
  }
#endif

  if (own >= length) return;
#pragma unroll
  for (int step = 0; step < STEPS; step++) {
    // Past the end an item repeats its first element, so that no branch keeps a load from starting early.
    uint at = own + step * GROUP;
    values[step] = x_at(X_ARGUMENTS, tile + (at < length ? at : own));
  }
#pragma unroll
  for (int step = 0; step < STEPS; step++)
    if (own + step * GROUP < length) out[PLACE_OF(tile + own + step * GROUP)] = ENCODE_OUT(values[step]);
}
