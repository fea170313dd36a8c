// A work-item computes tiles of TILE_M by TILE_N elements. It copies TILE_K depths of a and b into blocks that stay in
// the nearest caches, and multiplies STRIP rows by PANEL columns at a time, with all of their sums in vector registers.
// Lanes past the edge hold zeros or earlier values. Their sums are never stored.

#define VECTORS (PANEL / LANES)

typedef VECTOR(SUM, LANES) sums;

typedef union {
  sums vector[TILE_N / LANES];
  SUM lane[TILE_N];
} tile_row;

#if A_ALONG_DEPTH
#define A_PLACE(row, depth) ((row)*TILE_K + (depth))
#else
#define A_PLACE(row, depth) ((depth)*TILE_M + (row))
#endif

HELPER void multiply_strip(tile_row *strip, const SUM *a, const tile_row *b, int first, int depths, bool is_new) {
  sums held[STRIP][VECTORS];
#pragma unroll
  for (int at = 0; at < STRIP * VECTORS; at++) held[at / VECTORS][at % VECTORS] = 0;
#pragma unroll 4
  for (int depth = 0; depth < depths; depth++) {
#pragma unroll
    for (int row = 0; row < STRIP; row++) {
#pragma unroll
      for (int at = 0; at < VECTORS; at++) held[row][at] += a[A_PLACE(row, depth)] * b[depth].vector[first + at];
    }
  }
#pragma unroll
  for (int at = 0; at < STRIP * VECTORS; at++) {
    sums *to = &strip[at / VECTORS].vector[first + at % VECTORS];
    *to = is_new ? held[at / VECTORS][at % VECTORS] : *to + held[at / VECTORS][at % VECTORS];
  }
}

// A run of a constant length is straight code.
#define COPY_RUN(x, X, to, length, usual, side, depth)                                                                 \
  if (length == usual) x##_run(X##_ARGUMENTS, to, usual, place.batch, side, depth);                                    \
  else x##_run(X##_ARGUMENTS, to, length, place.batch, side, depth)

KERNEL(1) matmul(PRODUCT_PARAMETERS) {
  tile_row tile[TILE_M], b[TILE_K];
  SUM a[TILE_M * TILE_K];
  for (int at = 0; at < TILE_M * TILE_K; at++) a[at] = 0;
  for (int at = 0; at < TILE_K * TILE_N; at++) b[at / TILE_N].lane[at % TILE_N] = 0;

  long tiles = (long)parts * batches * COVER(m, TILE_M) * COVER(n, TILE_N), share = COVER(tiles, get_global_size(0));
  for (long number = get_global_id(0) * share, last = min(number + share, tiles); number < last; number++) {
    tile_place place = place_tile(number, parts, batches, m, n, k);
    int rows = min(m - place.top, (INDEX)TILE_M), columns = min(n - place.left, (INDEX)TILE_N);

    for (INDEX done = place.start; done < place.end; done += TILE_K) {
      int depths = min(place.end - done, (INDEX)TILE_K);
#if A_ALONG_DEPTH
      for (int row = 0; row < rows; row++) {
        COPY_RUN(a, A, a + A_PLACE(row, 0), depths, TILE_K, place.top + row, done);
      }
#else
      for (int depth = 0; depth < depths; depth++) {
        COPY_RUN(a, A, a + A_PLACE(0, depth), rows, TILE_M, place.top, done + depth);
      }
#endif
#if B_ALONG_DEPTH
      for (int column = 0; column < columns; column++) {
        SUM run[TILE_K];
        COPY_RUN(b, B, run, depths, TILE_K, place.left + column, done);
        for (int depth = 0; depth < depths; depth++) b[depth].lane[column] = run[depth];
      }
#else
      for (int depth = 0; depth < depths; depth++) {
        COPY_RUN(b, B, b[depth].lane, columns, TILE_N, place.left, done + depth);
      }
#endif
      for (int column = 0; column < columns; column += PANEL)
        for (int row = 0; row < rows; row += STRIP)
          multiply_strip(&tile[row], a + A_PLACE(row, 0), b, column / LANES, depths, done == place.start);
    }

    for (int row = 0; row < rows; row++) {
      global OUT *to = OUT_ROW(place.part, place.batch, place.top + row) + place.left;
      for (int column = 0; column < columns; column++) store_sum(to + column, tile[row].lane[column], resume);
    }
  }
}
