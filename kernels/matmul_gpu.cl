// A work-group computes TILE_M by TILE_N elements, and each work-item ITEM_M by ITEM_N of them in registers. Slabs of
// TILE_K depths pass through two local buffers, so the next one loads while this one is multiplied. Everything moves in
// quads of 4 elements. A_PACKED, B_PACKED and OUT_PACKED are 1 if the quads in that memory are whole and aligned; the
// first two also say that TILE_K divides k.

#define DOWN (TILE_M / ITEM_M)
#define ACROSS (TILE_N / ITEM_N)
#define PATCH_ACROSS (ACROSS < 8 ? ACROSS : 8)

typedef VECTOR(SUM, 4) quad;

// The spare quad spreads the stores of a transposed operand over the banks.
typedef struct {
  quad a[TILE_K][TILE_M / 4 + A_ALONG_DEPTH];
  quad b[TILE_K][TILE_N / 4 + B_ALONG_DEPTH];
} slab;

// A work-item's share of the quads of an operand's slab, and where in the slab each begins.
#define A_SIDE TILE_M
#define B_SIDE TILE_N
#define QUADS(X) (X##_SIDE * TILE_K / 4)
#define SHARE(X) COVER(QUADS(X), GROUP)
#define QUAD_NUMBER(at) ((at)*GROUP + (uint)get_local_id(0))
#define IS_IN_SLAB(X, at) (QUADS(X) % GROUP == 0 || QUAD_NUMBER(at) < QUADS(X))
#define SIDE_OF(X, at) (X##_ALONG_DEPTH ? QUAD_NUMBER(at) / (TILE_K / 4) : QUAD_NUMBER(at) % (X##_SIDE / 4) * 4)
#define DEPTH_OF(X, at) (X##_ALONG_DEPTH ? QUAD_NUMBER(at) % (TILE_K / 4) * 4 : QUAD_NUMBER(at) / (X##_SIDE / 4))
#define UNROLLED _Pragma("unroll")

// Rows and columns past the edge repeat ones within it, and their sums are never stored. Depths past the end are 0.
#define FETCH(x, X, first, length, done)                                                                               \
  UNROLLED for (int at = 0; at < SHARE(X); at++) {                                                                     \
    if (!IS_IN_SLAB(X, at)) break;                                                                                     \
    INDEX side = first + SIDE_OF(X, at), depth = done + DEPTH_OF(X, at);                                               \
    if (X##_PACKED) {                                                                                                  \
      x##_pack(X##_ARGUMENTS, x##_fetched[at], place.batch, min(side, length - (X##_ALONG_DEPTH ? 1 : 4)), depth);     \
    } else {                                                                                                           \
      UNROLLED for (int lane = 0; lane < 4; lane++, X##_ALONG_DEPTH ? depth++ : side++) {                              \
        x##_fetched[at][lane] = depth < k ? x##_at(X##_ARGUMENTS, place.batch, min(side, length - 1), depth) : 0;      \
      }                                                                                                                \
    }                                                                                                                  \
  }

#define DEPOSIT(x, X, into)                                                                                            \
  UNROLLED for (int at = 0; at < SHARE(X); at++) {                                                                     \
    if (!IS_IN_SLAB(X, at)) break;                                                                                     \
    SUM lanes[4];                                                                                                      \
    UNROLLED for (int lane = 0; lane < 4; lane++) lanes[lane] = DECODE_##X(x##_fetched[at][lane]);                     \
    if (X##_ALONG_DEPTH) {                                                                                             \
      UNROLLED for (int lane = 0; lane < 4; lane++) {                                                                  \
        ((local SUM *)into.x[DEPTH_OF(X, at) + lane])[SIDE_OF(X, at)] = lanes[lane];                                   \
      }                                                                                                                \
    } else {                                                                                                           \
      into.x[DEPTH_OF(X, at)][SIDE_OF(X, at) / 4] = PACK_OF(SUM, lanes);                                               \
    }                                                                                                                  \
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

HELPER void store_quad(global OUT *to, quad sum, INDEX valid, bool resume) {
  SUM lanes[4] = {sum.x, sum.y, sum.z, sum.w};
#if OUT_PACKED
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
    if (at < valid) store_sum(to + at, lanes[at], resume);
#endif
}

KERNEL(GROUP) matmul(PRODUCT_PARAMETERS) {
  local slab slabs[2];
  tile_place place = place_tile(get_group_id(0), parts, batches, m, n, k);
  // Neighbouring work-items form patches of 32, which read few different quads at a time.
  uint id = get_local_id(0), patch = id / 32;
  uint down = patch / (ACROSS / PATCH_ACROSS) * (32 / PATCH_ACROSS) + id % 32 / PATCH_ACROSS;
  uint across = patch % (ACROSS / PATCH_ACROSS) * PATCH_ACROSS + id % PATCH_ACROSS;

  quad sums[ITEM_M][ITEM_N / 4];
#pragma unroll
  for (int at = 0; at < ITEM_M * ITEM_N / 4; at++) sums[at % ITEM_M][at / ITEM_M] = 0;

  a_value a_fetched[SHARE(A)][4];
  b_value b_fetched[SHARE(B)][4];
  factors picked[2];
  FETCH(a, A, place.top, m, place.start)
  FETCH(b, B, place.left, n, place.start)
  DEPOSIT(a, A, slabs[0])
  DEPOSIT(b, B, slabs[0])
  SYNC_GROUP();
  pick(&picked[0], &slabs[0], 0, down, across);
  uint turn = 0;
  for (INDEX next = place.start + TILE_K; next < place.end + TILE_K; next += TILE_K) {
    // The last slab is fetched twice. A branch here would cost the few registers that leave room for a second group.
    INDEX fetched = min(next, COVER(place.end, TILE_K) * TILE_K - TILE_K);
    FETCH(a, A, place.top, m, fetched)
    FETCH(b, B, place.left, n, fetched)
#pragma unroll
    for (int depth = 1; depth < TILE_K; depth++) {
      pick(&picked[depth % 2], &slabs[turn], depth, down, across);
      multiply(sums, &picked[(depth - 1) % 2]);
    }
    // The last product of this slab hides the wait for the first factors of the next.
    turn ^= 1;
    DEPOSIT(a, A, slabs[turn])
    DEPOSIT(b, B, slabs[turn])
    SYNC_GROUP();
    pick(&picked[0], &slabs[turn], 0, down, across);
    multiply(sums, &picked[1]);
  }

#pragma unroll
  for (int at = 0; at < ITEM_M * ITEM_N / 4; at++) {
    int item_row = at / (ITEM_N / 4), item_column = at % (ITEM_N / 4);
    INDEX row = place.top + (item_row / 4 * DOWN + down) * 4 + item_row % 4;
    INDEX column = place.left + (item_column * ACROSS + across) * 4;
    if (row < m)
      store_quad(OUT_ROW(place.part, place.batch, row) + column, sums[item_row][item_column], n - column, resume);
  }
}
