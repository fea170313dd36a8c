// out[i] = expression, one tile for each work-group. Follows operands.cl.

KERNEL(GROUP) map(ulong count, global void *out_base, ulong out_offset, OPERAND_PARAMETERS) {
  global OUT *out = VIEW(OUT, out);
  ulong tile = (ulong)get_group_id(0) * TILE;

  if (IS_WHOLE_AND_ALIGNED(tile, count) && IS_PACK_ALIGNED(out)) {
    RESULT values[PACKS * WIDTH];
    evaluate_packs(values, tile, OPERAND_ARGUMENTS);
#pragma unroll
    for (int pack = 0; pack < PACKS; pack++) {
      OUT encoded[WIDTH];
#pragma unroll
      for (int lane = 0; lane < WIDTH; lane++) encoded[lane] = ENCODE_OUT(values[pack * WIDTH + lane]);
      PACK_AT(OUT, out + tile + PLACE_IN_TILE(pack, 0)) = PACK_OF(OUT, encoded);
    }
  } else {
    ulong end = min(tile + TILE, count);
    for (ulong at = tile + get_local_id(0); at < end; at += GROUP) out[at] = ENCODE_OUT(VALUE_AT(at));
  }
}
