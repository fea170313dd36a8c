// Stores the loader `x`, whose coordinates are a matrix, a row and a column, in tiles of ROWS x COLUMNS. In the output,
// the rows of `between` matrices alternate.

#define TRANSPOSE_PARAMETERS long rows, long columns, long between, global void *out_base, long out_offset, X_PARAMETERS

typedef struct {
  long matrix, top, left;
  int height, width;
  long first, pitch; // In the output.
} tile_place;

HELPER tile_place find_tile(long rows, long columns, long between) {
  uint across = (columns + COLUMNS - 1) / COLUMNS, down = (rows + ROWS - 1) / ROWS,
       band = (uint)get_group_id(0) / across;
  uint matrix = band / down, outer = matrix / (uint)between;
  long top = (long)(band - matrix * down) * ROWS, left = (long)((uint)get_group_id(0) - band * across) * COLUMNS;
  long pitch = between * columns;
  tile_place place = {matrix,
                      top,
                      left,
                      min(rows - top, (long)ROWS),
                      min(columns - left, (long)COLUMNS),
                      (outer * rows + top) * pitch + (matrix - outer * between) * columns + left,
                      pitch};
  return place;
}

#ifdef GROUP

#define STEPS (ROWS * COLUMNS / GROUP)

// The tile turns in local memory, so that neighbouring work-items both read and write neighbouring elements.
KERNEL(GROUP) transpose(TRANSPOSE_PARAMETERS) {
  local OUT tile[ROWS][COLUMNS + (ROWS < 32 ? 32 / ROWS : 1)]; // spare columns spread a column over the banks
  tile_place place = find_tile(rows, columns, between);
  uint own = get_local_id(0);

  // Places past the edge repeat ones within it, so that no branch keeps a load from starting early.
  x_value loaded[STEPS];
#pragma unroll
  for (uint step = 0; step < STEPS; step++) {
    int row = (step * GROUP + own) % ROWS, column = (step * GROUP + own) / ROWS;
    loaded[step] = x_at(X_ARGUMENTS, place.matrix, place.top + min(row, place.height - 1),
                        place.left + min(column, place.width - 1));
  }
#pragma unroll
  for (uint step = 0; step < STEPS; step++)
    tile[(step * GROUP + own) % ROWS][(step * GROUP + own) / ROWS] = ENCODE_OUT(loaded[step]);
  SYNC_GROUP();

  global OUT *to = VIEW(OUT, out) + place.first;
#pragma unroll
  for (uint step = 0; step < STEPS; step++) {
    int row = (step * GROUP + own) / COLUMNS, column = (step * GROUP + own) % COLUMNS;
    if (row < place.height && column < place.width) to[row * place.pitch + column] = tile[row][column];
  }
}

#elif ROWS < COLUMNS

// Few rows: runs lie along them, and the first row brings the others into the cache.
KERNEL(1) transpose(TRANSPOSE_PARAMETERS) {
  tile_place place = find_tile(rows, columns, between);
  for (int row = 0; row < place.height; row++) {
    global OUT *to = VIEW(OUT, out) + place.first + row * place.pitch;
    for (int column = 0; column < place.width; column += BLOCK) {
      int length = min(place.width - column, BLOCK);
      x_value values[BLOCK];
      x_run(X_ARGUMENTS, values, length, place.matrix, place.top + row, place.left + column);
      for (int at = 0; at < length; at++) to[column + at] = ENCODE_OUT(values[at]);
    }
  }
}

#else

// The tile turns in private memory, since rows a power of two apart would evict each other from the cache.
KERNEL(1) transpose(TRANSPOSE_PARAMETERS) {
  tile_place place = find_tile(rows, columns, between);
  global OUT *to = VIEW(OUT, out) + place.first;
  x_value tile[COLUMNS][ROWS];
  for (int column = 0; column < place.width; column++)
    for (int row = 0; row < place.height; row += BLOCK)
      x_run(X_ARGUMENTS, tile[column] + row, min(place.height - row, BLOCK), place.matrix, place.top + row,
            place.left + column);
#if ROWS > COLUMNS
  for (int column = 0; column < place.width; column++)
    for (int row = 0; row < place.height; row++) to[row * place.pitch + column] = ENCODE_OUT(tile[column][row]);
#else
  for (int row = 0; row < place.height; row++)
    for (int column = 0; column < place.width; column++) to[row * place.pitch + column] = ENCODE_OUT(tile[column][row]);
#endif
}

#endif
