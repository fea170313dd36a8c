// out[i] = expression, one tile for each work-group. Follows operands.cl.

KERNEL(GROUP) map(ulong count, global void *out_base, ulong out_offset, OPERAND_PARAMETERS) {
  global OUT *out = VIEW(OUT, out);
  ulong tile = (ulong)get_group_id(0) * TILE;

  RESULT values[PACKS * WIDTH];
  if (IS_WHOLE_AND_ALIGNED(tile, count) && IS_PACK_ALIGNED(out)) {
    evaluate_packs(values, tile, OPERAND_ARGUMENTS);
#pragma unroll
    for (int pack = 0; pack < PACKS; pack++) {
      OUT encoded[WIDTH];
#pragma unroll
      for (int lane = 0; lane < WIDTH; lane++) encoded[lane] = ENCODE_OUT(values[pack * WIDTH + lane]);
      PACK_AT(OUT, out + tile + PLACE_IN_TILE(pack, 0)) = PACK_OF(OUT, encoded);
    }
  } else {
    // The stores come last, since no load may pass a store that could alias it.
    ulong first = tile + get_local_id(0);
#pragma unroll
    for (int step = 0; step < PACKS * WIDTH; step++)
      if (first + step * GROUP < count) values[step] = VALUE_AT(first + step * GROUP);
#pragma unroll
    for (int step = 0; step < PACKS * WIDTH; step++)
      if (first + step * GROUP < count) out[first + step * GROUP] = ENCODE_OUT(values[step]);
  }
}
