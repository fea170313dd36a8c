-- Finds the best tile size for a matrix product. A size that the device cannot run is skipped, with the reason.
--   lua5.4 examples/tune_matmul.lua [SIDE]
local clw = require "clw"
local ops = clw.ops

local side = math.tointeger(arg[1]) or 32
local ctx <close> = clw.context { limits = { max_work_group_size = 1024 } }
local function matrix() return ctx:buffer("float", { shape = { side, side } }) end
local a, b, c = ops.random(matrix()), ops.random(matrix()), matrix()
local expected = ops.matmul(a, b)

local result = clw.tune {
  context = ctx,
  source = [[
    kernel void matmul(int side, global const float *a, global const float *b, global float *c) {
      local float a_tile[TILE][TILE], b_tile[TILE][TILE];
      int x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
      float sum = 0;
      for (int k = 0; k < side; k += TILE) {
        a_tile[y][x] = row < side && k + x < side ? a[row * side + k + x] : 0;
        b_tile[y][x] = k + y < side && column < side ? b[(k + y) * side + column] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = 0; i < TILE; i++) sum += a_tile[y][i] * b_tile[i][x];
        barrier(CLK_LOCAL_MEM_FENCE);
      }
      if (row < side && column < side) c[row * side + column] = sum;
    }]],
  defines = { TILE = { 4, 8, 16, 32, 64 } },
  range = { side, side, round_up = true },
  groups = function(defines) return { { defines.TILE, defines.TILE } } end,
  args = { side, a, b, c },
  check = function() return ops.reduce("fabs(c / e - 1)", { c = c, e = expected }, { op = "max" }) < 1e-4 end,
}

print(result)
print(("the best tile is %d, at %.1f GFLOP/s"):format(result.best.defines.TILE, 2e-9 * side ^ 3 / result.best.seconds))
for _, skipped in ipairs(result.skipped) do assert(skipped.error:is("clw-gpu-limit-exceeded"), skipped.error) end
