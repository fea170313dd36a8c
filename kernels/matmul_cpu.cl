// out = a x b, where a is m by k and b is k by n; with `resume`, out += a x b.
//
// A work-item computes TILE_M by TILE_N elements. It copies TILE_K rows of b into a panel that stays in the nearest
// cache, and multiplies STRIP rows of a by it at a time, with all of their sums in vector registers.

#define VECTORS (TILE_N / WIDTH)

typedef VECTOR(SUM, WIDTH) sums;

typedef union {
  sums vector[VECTORS];
  SUM lane[TILE_N];
} tile_row;

HELPER void multiply_strip(tile_row *strip, global const A *a_rows[STRIP], const tile_row *panel, int depths) {
  sums held[STRIP][VECTORS];
#pragma unroll
  for (int at = 0; at < STRIP * VECTORS; at++) held[at / VECTORS][at % VECTORS] = 0;
  for (int depth = 0; depth < depths; depth++) {
#pragma unroll
    for (int row = 0; row < STRIP; row++) {
      SUM factor = DECODE_A(a_rows[row][depth]);
#pragma unroll
      for (int at = 0; at < VECTORS; at++) held[row][at] += factor * panel[depth].vector[at];
    }
  }
#pragma unroll
  for (int at = 0; at < STRIP * VECTORS; at++)
    strip[at / VECTORS].vector[at % VECTORS] += held[at / VECTORS][at % VECTORS];
}

HELPER void fill_row(tile_row *row, global const B *from, int columns) {
  for (int column = 0; column < columns; column++) row->lane[column] = DECODE_B(from[column]);
  for (int column = columns; column < TILE_N; column++) row->lane[column] = 0;
}

KERNEL(1)
matmul(long m, long n, long k, global const void *a_base, ulong a_offset, global const void *b_base, ulong b_offset,
       global void *out_base, ulong out_offset, int resume) {
  long tiles_across = (n + TILE_N - 1) / TILE_N;
  long top = get_global_id(0) / tiles_across * TILE_M, left = get_global_id(0) % tiles_across * TILE_N;
  int rows = min(m - top, (long)TILE_M), columns = min(n - left, (long)TILE_N);

  tile_row tile[TILE_M], panel[TILE_K];
  for (int row = 0; row < (rows + STRIP - 1) / STRIP * STRIP; row++) fill_row(&tile[row], 0, 0);

  for (long done = 0; done < k; done += TILE_K) {
    int depths = min(k - done, (long)TILE_K);
    for (int depth = 0; depth < depths; depth++) {
      global const B *from = VIEW(const B, b) + (done + depth) * n + left;
      if (columns == TILE_N) fill_row(&panel[depth], from, TILE_N); // a constant length makes straight code
      else fill_row(&panel[depth], from, columns);
    }
    for (int row = 0; row < rows; row += STRIP) {
      // Rows past the edge repeat the last one. Their sums are never stored.
      global const A *a_rows[STRIP];
#pragma unroll
      for (int at = 0; at < STRIP; at++) a_rows[at] = VIEW(const A, a) + min(top + row + at, m - 1) * k + done;
      multiply_strip(&tile[row], a_rows, panel, depths);
    }
  }

  for (int row = 0; row < rows; row++) {
    global OUT *to = VIEW(OUT, out) + (top + row) * n + left;
    for (int column = 0; column < columns; column++)
      to[column] = ENCODE_OUT(tile[row].lane[column] + (resume ? (SUM)DECODE_OUT(to[column]) : 0));
  }
}
