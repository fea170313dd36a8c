// For a GPU, where matrices are too small to fill a work-group's tile. A work-item computes a tile by itself. The parts
// of the depth interleave, so that neighbouring work-items read neighbouring elements.

KERNEL(GROUP) matmul(PRODUCT_PARAMETERS) {
  INDEX part = (INDEX)get_global_id(0) % parts;
  tile_place place = place_tile((INDEX)get_global_id(0) / parts, 1, batches, m, n, k);
  if (place.part > 0) return; // past the last batch

  SUM sums[TILE_M][TILE_N] = {{0}};
#pragma unroll 2
  for (INDEX depth = part; depth < k; depth += parts) {
    // Rows and columns past the edge repeat the last one. Their sums are never stored.
    SUM a[TILE_M], b[TILE_N];
#pragma unroll
    for (int at = 0; at < TILE_M; at++)
      a[at] = DECODE_A(a_at(A_ARGUMENTS, place.batch, min(place.top + at, m - 1), depth));
#pragma unroll
    for (int at = 0; at < TILE_N; at++)
      b[at] = DECODE_B(b_at(B_ARGUMENTS, place.batch, min(place.left + at, n - 1), depth));
#pragma unroll
    for (int at = 0; at < TILE_M * TILE_N; at++) sums[at / TILE_N][at % TILE_N] += a[at / TILE_N] * b[at % TILE_N];
  }

#pragma unroll
  for (int at = 0; at < TILE_M * TILE_N; at++) {
    INDEX row = place.top + at / TILE_N, column = place.left + at % TILE_N;
    if (row < m && column < n)
      store_sum(OUT_ROW(part, place.batch, row) + column, sums[at / TILE_N][at % TILE_N], resume);
  }
}
