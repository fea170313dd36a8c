// Random numbers. The seed is the key, and counter c gives the DRAWN elements from c * DRAWN on, each from one word of
// the type BITS. So an element depends only on the seed and its index. Follows philox.cl, and normal.cl with NORMAL.

#define DRAWN (16 / (int)sizeof(BITS))

HELPER void draw(OUT *drawn, ulong counter, ulong seed) {
  uint words[4] = {(uint)counter, (uint)(counter >> 32), 0, 0};
  philox(words, (uint)seed, (uint)(seed >> 32));
  BITS bits[DRAWN];
#pragma unroll
  for (int at = 0; at < DRAWN; at++)
    bits[at] = DRAWN == 4 ? words[at] : (ulong)words[2 * at % 4 + 1] << 32 | words[2 * at % 4];

#pragma unroll
  for (int at = 0; at < DRAWN; at += 2) {
#ifdef NORMAL
    REAL pair[2];
    box_muller(bits[at], bits[at + 1], pair);
#else
    // The top KEPT_BITS are the integer itself, or the numerator of a fraction below 1.
    const int dropped = 8 * sizeof(BITS) - KEPT_BITS;
#ifdef REAL
    const REAL unit = (REAL)1 / ((BITS)1 << KEPT_BITS);
    REAL pair[2] = {(bits[at] >> dropped) * unit, (bits[at + 1] >> dropped) * unit};
#else
    BITS pair[2] = {bits[at] >> dropped, bits[at + 1] >> dropped};
#endif
#endif
    drawn[at] = ENCODE_OUT(pair[0]);
    drawn[at + 1] = ENCODE_OUT(pair[1]);
  }
}

#ifdef GROUP

// WIDTH equals DRAWN.
KERNEL(GROUP) random(ulong count, global void *out_base, ulong out_offset, ulong seed) {
  global OUT *out = VIEW(OUT, out);
  ulong tile = (ulong)get_group_id(0) * PACKS * GROUP;
  bool whole = (tile + PACKS * GROUP) * WIDTH <= count && IS_PACK_ALIGNED(out);
#pragma unroll
  for (int pack = 0; pack < PACKS; pack++) {
    ulong counter = tile + pack * GROUP + get_local_id(0);
    OUT drawn[WIDTH];
    draw(drawn, counter, seed);
    if (whole) {
      PACK_AT(OUT, out + counter * WIDTH) = PACK_OF(OUT, drawn);
    } else {
#pragma unroll
      for (int lane = 0; lane < WIDTH; lane++)
        if (counter * WIDTH + lane < count) out[counter * WIDTH + lane] = drawn[lane];
    }
  }
}

#else // follows store_cpu.cl

#define BLOCK 256

KERNEL(1) random(ulong count, global void *out_base, ulong out_offset, ulong seed) {
  global OUT *out = VIEW(OUT, out);
  bool uncached = should_bypass_caches(out, count);
  ulong start = (ulong)get_global_id(0) * RUN, end = min(start + RUN, count);
  for (; start < end; start += BLOCK) {
    OUT block[BLOCK];
    for (int at = 0; at < BLOCK / DRAWN; at++) draw(block + at * DRAWN, start / DRAWN + at, seed);
    store_block(out + start, block, min(end - start, (ulong)BLOCK), uncached);
  }
  FINISH_STORES();
}

#endif
