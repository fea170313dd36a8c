// out[column][row] = in[row][column], in square tiles of SIDE.

#define TRANSPOSE_PARAMETERS                                                                                           \
  ulong rows, ulong columns, global const void *in_base, ulong in_offset, global void *out_base, ulong out_offset

#define TILES_ACROSS (uint)((columns + SIDE - 1) / SIDE)
#define TOP ((ulong)((uint)get_group_id(0) / TILES_ACROSS) * SIDE)
#define LEFT ((ulong)((uint)get_group_id(0) % TILES_ACROSS) * SIDE)

#ifdef GROUP

#define STRIDE (GROUP / SIDE) // the rows that a group moves at a time
#define STEPS ((SIDE + STRIDE - 1) / STRIDE)

// The tile turns in local memory, so that neighbouring work-items both read and write neighbouring elements.
KERNEL(GROUP) transpose(TRANSPOSE_PARAMETERS) {
  local item tile[SIDE][SIDE + 1]; // the spare column spreads a column over the banks
  ulong top = TOP, left = LEFT;
  uint height = min(rows - top, (ulong)SIDE), width = min(columns - left, (ulong)SIDE);
  uint fast = get_local_id(0) % SIDE, first = get_local_id(0) / SIDE;

  // Places past the edge repeat ones within it, so that no branch keeps a load from starting early.
  global const item *from = VIEW(const item, in) + top * columns + left + min(fast, width - 1);
  item loaded[STEPS];
#pragma unroll
  for (uint step = 0; step < STEPS; step++) loaded[step] = from[min(first + step * STRIDE, height - 1) * columns];
#pragma unroll
  for (uint step = 0; step < STEPS; step++)
    if (first + step * STRIDE < SIDE) tile[first + step * STRIDE][fast] = loaded[step];
  SYNC_GROUP();

  global item *to = VIEW(item, out) + (left + first) * rows + top + fast;
#pragma unroll
  for (uint step = 0; step < STEPS; step++)
    if (first + step * STRIDE < width && fast < height) to[step * STRIDE * rows] = tile[fast][first + step * STRIDE];
}

#else

// The tile turns in private memory, since rows a power of two apart would evict each other from the cache.
KERNEL(1) transpose(TRANSPOSE_PARAMETERS) {
  item tile[SIDE][SIDE];
  ulong top = TOP, left = LEFT;
  uint height = min(rows - top, (ulong)SIDE), width = min(columns - left, (ulong)SIDE);
  for (uint row = 0; row < height; row++)
    for (uint column = 0; column < width; column++)
      tile[row][column] = VIEW(const item, in)[(top + row) * columns + left + column];
  for (uint column = 0; column < width; column++)
    for (uint row = 0; row < height; row++) VIEW(item, out)[(left + column) * rows + top + row] = tile[row][column];
}

#endif
