// c = a * b, for square matrices. Each work-item computes ROWS x COLUMNS elements, and each group stages DEPTH columns
// of a and DEPTH rows of b at a time in local memory, whose size therefore depends on the group.
kernel void matmul(int side, global const float *a, global const float *b, global float *c, local float *a_tile,
                   local float *b_tile) {
  int x = get_local_id(0), y = get_local_id(1), across = get_local_size(0), down = get_local_size(1);
  int width = across * COLUMNS, height = down * ROWS;
  int left = get_group_id(0) * width, top = get_group_id(1) * height;
  float sums[ROWS][COLUMNS] = {{0}};

  for (int start = 0; start < side; start += DEPTH) {
    for (int at = y * across + x; at < height * DEPTH; at += across * down) {
      int row = top + at / DEPTH, k = start + at % DEPTH;
      a_tile[at] = row < side && k < side ? a[row * side + k] : 0;
    }
    for (int k = y; k < DEPTH; k += down)
      for (int j = x; j < width; j += across)
        b_tile[k * width + j] = start + k < side && left + j < side ? b[(start + k) * side + left + j] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < DEPTH; k++)
      for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < COLUMNS; j++)
          sums[i][j] += a_tile[(i * down + y) * DEPTH + k] * b_tile[k * width + j * across + x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  for (int i = 0; i < ROWS; i++)
    for (int j = 0; j < COLUMNS; j++) {
      int row = top + i * down + y, column = left + j * across + x;
      if (row < side && column < side) c[row * side + column] = sums[i][j];
    }
}
