// out[column][row] = in[row][column], in square tiles of SIDE.

#define TRANSPOSE_PARAMETERS                                                                                           \
  ulong rows, ulong columns, global const void *in_base, ulong in_offset, global void *out_base, ulong out_offset

#define TILES_ACROSS (uint)((columns + SIDE - 1) / SIDE)
#define TOP ((ulong)((uint)get_group_id(0) / TILES_ACROSS) * SIDE)
#define LEFT ((ulong)((uint)get_group_id(0) % TILES_ACROSS) * SIDE)

#ifdef GROUP

// The tile turns in local memory, so that neighbouring work-items both read and write neighbouring elements.
KERNEL(GROUP) transpose(TRANSPOSE_PARAMETERS) {
  local item tile[SIDE][SIDE + 1]; // the spare column spreads a column over the banks
  ulong top = TOP, left = LEFT;
  uint fast = get_local_id(0) % SIDE, first = get_local_id(0) / SIDE;
#pragma unroll
  for (uint step = 0; step < SIDE; step += GROUP / SIDE) {
    uint slow = first + step;
    if (slow < SIDE && top + slow < rows && left + fast < columns)
      tile[slow][fast] = VIEW(const item, in)[(top + slow) * columns + left + fast];
  }
  SYNC_GROUP();
#pragma unroll
  for (uint step = 0; step < SIDE; step += GROUP / SIDE) {
    uint slow = first + step;
    if (slow < SIDE && left + slow < columns && top + fast < rows)
      VIEW(item, out)[(left + slow) * rows + top + fast] = tile[fast][slow];
  }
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
