// out = a x b, where a is m by k and b is k by n; with `resume`, out += a x b.
//
// A work-group computes TILE_M by TILE_N elements, and each work-item ITEM_M by ITEM_N of them in registers. Slabs of
// TILE_K pass through two local buffers, so the next one loads while this one is multiplied. Everything moves in
// quads of 4 elements; ALIGNED says that the quads in global memory are aligned and that TILE_K divides k.

#define WIDTH 4
#define DOWN (TILE_M / ITEM_M)
#define ACROSS (TILE_N / ITEM_N)
#define GROUP (DOWN * ACROSS)
#define A_QUADS (TILE_M * TILE_K / 4 / GROUP) // what one work-item loads of each slab
#define B_QUADS (TILE_N * TILE_K / 4 / GROUP)

typedef VECTOR(SUM, 4) quad;

#define QUAD_OF(decode, v) (quad)((SUM)decode(v.x), (SUM)decode(v.y), (SUM)decode(v.z), (SUM)decode(v.w))

// Of the 4 elements at `from`, those from number `valid` on lie outside the matrix and count as 0.
#ifdef ALIGNED
#define LOAD_QUAD(type, from, valid) PACK_AT(const type, from)
#else
#define LOAD_ONE(type, from, valid, at) (valid > at ? from[at] : (type)0)
#define LOAD_QUAD(type, from, valid)                                                                                   \
  (VECTOR(type, 4))(LOAD_ONE(type, from, valid, 0), LOAD_ONE(type, from, valid, 1), LOAD_ONE(type, from, valid, 2),    \
                    LOAD_ONE(type, from, valid, 3))
#endif

typedef struct {
  quad a[TILE_K][TILE_M / 4 + 1]; // transposed; the spare quad spreads the stores over the banks
  quad b[TILE_K][TILE_N / 4];
} slab;

// A work-item's share of the loading: where it reads next, and what it has read.
typedef struct {
  global const A *a_from[A_QUADS];
  global const B *b_from;
  VECTOR(A, 4) a[A_QUADS];
  VECTOR(B, 4) b[B_QUADS];
} loader;

#define A_ROW(at) (((at)*GROUP + (uint)get_local_id(0)) / (TILE_K / 4))
#define A_COLUMN ((uint)get_local_id(0) % (TILE_K / 4) * 4)
#define B_ROW(at) (((at)*GROUP + (uint)get_local_id(0)) / (TILE_N / 4))
#define B_COLUMN ((uint)get_local_id(0) % (TILE_N / 4) * 4)

HELPER void fetch(loader *own, long k_left, long n, int columns_left) {
  int depths = min(k_left, (long)TILE_K);
#pragma unroll
  for (int at = 0; at < A_QUADS; at++) {
    own->a[at] = LOAD_QUAD(A, own->a_from[at], depths - (int)A_COLUMN);
    own->a_from[at] += TILE_K;
  }
#pragma unroll
  for (int at = 0; at < B_QUADS; at++) {
    global const B *from = own->b_from + at * (TILE_K / B_QUADS) * n;
    own->b[at] = LOAD_QUAD(B, from, (B_ROW(at) < depths ? columns_left : 0));
  }
  own->b_from += TILE_K * n;
}

HELPER void deposit(const loader *own, local slab *into) {
#pragma unroll
  for (int at = 0; at < A_QUADS; at++) {
    quad loaded = QUAD_OF(DECODE_A, own->a[at]);
    ((local SUM *)into->a[A_COLUMN])[A_ROW(at)] = loaded.x;
    ((local SUM *)into->a[A_COLUMN + 1])[A_ROW(at)] = loaded.y;
    ((local SUM *)into->a[A_COLUMN + 2])[A_ROW(at)] = loaded.z;
    ((local SUM *)into->a[A_COLUMN + 3])[A_ROW(at)] = loaded.w;
  }
#pragma unroll
  for (int at = 0; at < B_QUADS; at++) into->b[B_ROW(at)][B_COLUMN / 4] = QUAD_OF(DECODE_B, own->b[at]);
}

// The quads of a and b that a work-item multiplies for one value of k.
typedef struct {
  quad a[ITEM_M / 4], b[ITEM_N / 4];
} factors;

HELPER void pick(factors *into, local const slab *from, int depth, uint down, uint across) {
#pragma unroll
  for (int at = 0; at < ITEM_M / 4; at++) into->a[at] = from->a[depth][at * DOWN + down];
#pragma unroll
  for (int at = 0; at < ITEM_N / 4; at++) into->b[at] = from->b[depth][at * ACROSS + across];
}

HELPER void multiply(quad sums[ITEM_M][ITEM_N / 4], const factors *by) {
#pragma unroll
  for (int row = 0; row < ITEM_M / 4; row++) {
#pragma unroll
    for (int column = 0; column < ITEM_N / 4; column++) {
      sums[4 * row][column] += by->a[row].x * by->b[column];
      sums[4 * row + 1][column] += by->a[row].y * by->b[column];
      sums[4 * row + 2][column] += by->a[row].z * by->b[column];
      sums[4 * row + 3][column] += by->a[row].w * by->b[column];
    }
  }
}

HELPER void store_quad(global OUT *to, quad sum, long valid, bool resume) {
  SUM lanes[4] = {sum.x, sum.y, sum.z, sum.w};
#ifdef ALIGNED
  if (valid <= 0) return;
  OUT stored[4];
  PACK(OUT) before = resume ? PACK_AT(OUT, to) : (PACK(OUT))0;
  UNPACK(stored, before);
#pragma unroll
  for (int at = 0; at < 4; at++) stored[at] = ENCODE_OUT(lanes[at] + DECODE_OUT(stored[at]));
  PACK_AT(OUT, to) = PACK_OF(OUT, stored);
#else
#pragma unroll
  for (int at = 0; at < 4; at++)
    if (at < valid) to[at] = ENCODE_OUT(lanes[at] + (resume ? (SUM)DECODE_OUT(to[at]) : 0));
#endif
}

KERNEL(GROUP)
matmul(long m, long n, long k, global const void *a_base, ulong a_offset, global const void *b_base, ulong b_offset,
       global void *out_base, ulong out_offset, int resume) {
  local slab slabs[2];
  uint id = get_local_id(0), tiles_across = (n + TILE_N - 1) / TILE_N;
  long top = (long)((uint)get_group_id(0) / tiles_across) * TILE_M;
  long left = (long)((uint)get_group_id(0) % tiles_across) * TILE_N;
  // Neighbouring work-items form patches of 4 by 8, which read few different quads at a time.
  uint patch = id / 32, down = patch / (ACROSS / 8) * 4 + id / 8 % 4, across = patch % (ACROSS / 8) * 8 + id % 8;

  // Rows and columns past the edge repeat ones within it. Their sums are never stored.
  loader own;
  long b_column = left + B_COLUMN < n ? left + B_COLUMN : 0;
  int b_columns = min(n - b_column, 4L);
#pragma unroll
  for (int at = 0; at < A_QUADS; at++) own.a_from[at] = VIEW(const A, a) + min(top + A_ROW(at), m - 1) * k + A_COLUMN;
  own.b_from = VIEW(const B, b) + B_ROW(0) * n + b_column;

  quad sums[ITEM_M][ITEM_N / 4];
#pragma unroll
  for (int at = 0; at < ITEM_M * ITEM_N / 4; at++) sums[at % ITEM_M][at / ITEM_M] = 0;

  factors picked[2];
  fetch(&own, k, n, b_columns);
  deposit(&own, &slabs[0]);
  SYNC_GROUP();
  pick(&picked[0], &slabs[0], 0, down, across);
  uint side = 0;
  for (long k_left = k - TILE_K; k_left > -TILE_K; k_left -= TILE_K) {
    if (k_left > 0) fetch(&own, k_left, n, b_columns);
#pragma unroll
    for (int depth = 1; depth < TILE_K; depth++) {
      pick(&picked[depth % 2], &slabs[side], depth, down, across);
      multiply(sums, &picked[(depth - 1) % 2]);
    }
    // The last product of this slab hides the wait for the first factors of the next.
    side ^= 1;
    deposit(&own, &slabs[side]);
    SYNC_GROUP();
    pick(&picked[0], &slabs[side], 0, down, across);
    multiply(sums, &picked[1]);
  }

#pragma unroll
  for (int at = 0; at < ITEM_M * ITEM_N / 4; at++) {
    int item_row = at / (ITEM_N / 4), item_column = at % (ITEM_N / 4);
    long row = top + (item_row / 4 * DOWN + down) * 4 + item_row % 4;
    long column = left + (item_column * ACROSS + across) * 4;
    if (row < m) store_quad(VIEW(OUT, out) + row * n + column, sums[item_row][item_column], n - column, resume);
  }
}
