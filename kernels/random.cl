// Random numbers. The seed is the key, and counter c gives the DRAWN elements from c * DRAWN on, each from one word of
// the type BITS. So an element depends only on the seed and its index. Follows philox.cl, and normal.cl with NORMAL.

#define DRAWN (16 / (int)sizeof(BITS))

// Floats come halved, so that their span cannot overflow. Integers take `span` values, or with 0 all of them.
#if !defined(RANGED)
#define RANGE_PARAMETERS
#define RANGE_ARGUMENTS
#elif defined(REAL)
#define RANGE_PARAMETERS , REAL half_low, REAL half_span, REAL least, REAL most
#define RANGE_ARGUMENTS , half_low, half_span, least, most
#else
#define RANGE_PARAMETERS , BITS low, BITS span
#define RANGE_ARGUMENTS , low, span
#endif

HELPER void draw_words(BITS *bits, ulong counter, uint series, ulong seed) {
  uint words[4] = {(uint)counter, (uint)(counter >> 32), series, 0};
  philox(words, (uint)seed, (uint)(seed >> 32));
#pragma unroll
  for (int at = 0; at < DRAWN; at++)
    bits[at] = DRAWN == 4 ? words[at] : (ulong)words[2 * at % 4 + 1] << 32 | words[2 * at % 4];
}

HELPER void draw(OUT *drawn, ulong counter, ulong seed RANGE_PARAMETERS) {
  BITS bits[DRAWN];
  draw_words(bits, counter, 0, seed);
#if defined(NORMAL)
#pragma unroll
  for (int at = 0; at < DRAWN; at += 2) {
    REAL pair[2];
    box_muller(bits[at], bits[at + 1], pair);
    drawn[at] = ENCODE_OUT(pair[0]);
    drawn[at + 1] = ENCODE_OUT(pair[1]);
  }
#elif defined(RANGED) && !defined(REAL)
  // The span times a fraction of two words. With one word, some values of a long span would come twice as often.
  BITS further[DRAWN];
  draw_words(further, counter, 1, seed);
#pragma unroll
  for (int at = 0; at < DRAWN; at++) {
    BITS rest = bits[at] * span, carry = rest + mul_hi(further[at], span) < rest;
    drawn[at] = ENCODE_OUT(low + (span == 0 ? bits[at] : mul_hi(bits[at], span) + carry));
  }
#else
#pragma unroll
  for (int at = 0; at < DRAWN; at++) {
    // The top KEPT_BITS are the integer itself, or the numerator of a fraction below 1.
    BITS top = bits[at] >> (8 * sizeof(BITS) - KEPT_BITS);
#ifdef REAL
    REAL value = top * ((REAL)1 / ((BITS)1 << KEPT_BITS));
#ifdef RANGED
    value = 2 * fma(value, half_span, half_low);
    value = value < least ? least : value > most ? most : value;
#endif
    drawn[at] = ENCODE_OUT(value);
#else
    drawn[at] = ENCODE_OUT(top);
#endif
  }
#endif
}

// The kernels count elements from the first of the counter `first`. Those from `skip` to before `end` are the output.
#define PARAMETERS                                                                                                     \
  ulong end, global void *out_base, ulong out_offset, ulong seed, ulong first, uint skip RANGE_PARAMETERS

#ifdef GROUP

// WIDTH equals DRAWN.
KERNEL(GROUP) random(PARAMETERS) {
  global OUT *out = VIEW(OUT, out) - skip;
  ulong tile = (ulong)get_group_id(0) * PACKS * GROUP;
  bool whole = (tile + PACKS * GROUP) * WIDTH <= end && tile * WIDTH >= skip && IS_PACK_ALIGNED(out);
#pragma unroll
  for (int pack = 0; pack < PACKS; pack++) {
    ulong counter = tile + pack * GROUP + get_local_id(0);
    OUT drawn[WIDTH];
    draw(drawn, first + counter, seed RANGE_ARGUMENTS);
    if (whole) {
      PACK_AT(OUT, out + counter * WIDTH) = PACK_OF(OUT, drawn);
    } else {
#pragma unroll
      for (int lane = 0; lane < WIDTH; lane++)
        if (counter * WIDTH + lane >= skip && counter * WIDTH + lane < end) out[counter * WIDTH + lane] = drawn[lane];
    }
  }
}

#else // follows store_cpu.cl

#undef BLOCK
#define BLOCK 256

KERNEL(1) random(PARAMETERS) {
  global OUT *out = VIEW(OUT, out) - skip;
  bool uncached = should_bypass_caches(out, end);
  ulong start = (ulong)get_global_id(0) * RUN, stop = min(start + RUN, end);
  for (; start < stop; start += BLOCK) {
    OUT block[BLOCK];
    for (int at = 0; at < BLOCK / DRAWN; at++)
      draw(block + at * DRAWN, first + start / DRAWN + at, seed RANGE_ARGUMENTS);
    int from = start == 0 ? skip : 0, length = min(stop - start, (ulong)BLOCK);
    store_block(out + start + from, block + from, length - from, uncached && from == 0);
  }
  FINISH_STORES();
}

#endif
