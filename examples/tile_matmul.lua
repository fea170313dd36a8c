-- A matrix product that is tiled twice: clw.tile streams rows of A and C through the device, and each work-group
-- keeps square blocks of A and B in local memory, whose size comes from clw.limits.
local clw = require "clw"

local ROWS, INNER, COLUMNS = 250, 48, 40
local ctx <close> = clw.context()
local matmul = ctx:kernel [[
  kernel void matmul(global const float *a, global const float *b, global float *c, int rows, int inner, int columns,
                     local float *a_block, local float *b_block) {
    int side = get_local_size(0), x = get_local_id(0), y = get_local_id(1);
    int column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int k = 0; k < inner; k += side) {
      a_block[y * side + x] = row < rows && k + x < inner ? a[row * inner + k + x] : 0;
      b_block[y * side + x] = k + y < inner && column < columns ? b[(k + y) * columns + column] : 0;
      barrier(CLK_LOCAL_MEM_FENCE);
      for (int i = 0; i < side; i++) sum += a_block[y * side + i] * b_block[i * side + x];
      barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (row < rows && column < columns) c[row * columns + column] = sum;
  }]]

-- The best square group that has room for two floats a work-item.
local side
for _, group in ipairs(clw.limits.groups(matmul, { COLUMNS, ROWS, round_up = true }, { local_bytes_per_item = 8 })) do
  if not side and group[1] == group[2] then side = group[1] end
end
print(("blocks of %d x %d, within %d bytes of local memory"):format(side, side, clw.limits.of(ctx).local_mem_size))

local function random_matrix(rows, columns)
  local matrix = clw.array("float", { shape = { rows, columns } })
  for i = 1, #matrix do matrix[i] = math.random(-9, 9) end
  return matrix
end
local a, b = random_matrix(ROWS, INNER), random_matrix(INNER, COLUMNS)
local c = clw.array("float", { shape = { ROWS, COLUMNS } })

-- A and C differ in width, so the range must be given. B is a buffer and reaches every tile whole.
local options = { memory = "64KiB", group = { side, side }, round_up = true }
function options.range(count) return { COLUMNS, count } end
local block = clw.local_mem("float", side * side)
print(clw.tile.run(matmul, options, a, ctx:buffer(b), clw.tile.output(c), clw.tile.count, INNER, COLUMNS, block, block))

for row = 0, ROWS - 1 do
  for column = 1, COLUMNS do
    local sum = 0
    for k = 1, INNER do sum = sum + a[row * INNER + k] * b[(k - 1) * COLUMNS + column] end
    assert(c[row * COLUMNS + column] == sum)
  end
end
