// Goes before each kernel for products. For every batch, out = a x b, where a is m by k and b is k by n; with `resume`,
// out += a x b. Both loaders have the coordinates (batch, side, depth): a's side is a row of out, and b's is a column.
// A_ALONG_DEPTH is 1 if the neighbours in a's memory differ in depth, and 0 if in side; so for b.
//
// The depth may be split into `parts`, whose products lie one after another in out, to be added up later.

#define PRODUCT_PARAMETERS                                                                                             \
  INDEX parts, INDEX batches, INDEX m, INDEX n, INDEX k, global void *out_base, long out_offset, int resume,           \
      A_PARAMETERS, B_PARAMETERS

#define COVER(count, size) (((count) + (size)-1) / (size))

// Where a row of one part and batch begins.
#define OUT_ROW(part, batch, row) (VIEW(OUT, out) + (((long)(part)*batches + (batch)) * m + (row)) * n)

HELPER void store_sum(global OUT *to, SUM sum, bool resume) {
  *to = ENCODE_OUT(resume ? sum + (SUM)DECODE_OUT(*to) : sum);
}

typedef struct {
  INDEX part, batch, top, left, start, end; // the last two are depths
} tile_place;

HELPER tile_place place_tile(INDEX number, INDEX parts, INDEX batches, INDEX m, INDEX n, INDEX k) {
  INDEX across = COVER(n, TILE_N), down = COVER(m, TILE_M), depths = COVER(COVER(k, parts), TILE_K) * TILE_K;
  INDEX matrix = number / across / down, part = matrix / batches;
  INDEX top = number / across % down * TILE_M, left = number % across * TILE_N;
  return (tile_place){part, matrix % batches, top, left, part * depths, min(k, (part + 1) * depths)};
}
