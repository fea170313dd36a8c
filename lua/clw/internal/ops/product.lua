-- The product of two matrices on the device: picks a kernel and launches it.
local Call = require "clw.internal.ops.call"
local sizes = require "clw.internal.array.sizes"
local types = require "clw.internal.array.types"

local CPU_STRIP = 6

---@param tile table
---@return integer
local function group_of(tile) return tile.TILE_M // tile.ITEM_M * (tile.TILE_N // tile.ITEM_N) end

---The largest tile that the device can hold and that leaves no compute unit idle, or else the smallest.
---@param target clw.internal.Target
---@param sum_size integer
---@param m integer
---@param n integer
---@return table
local function gpu_tile(target, sum_size, m, n)
  local tiles = sizes.gpu.matmul_tiles
  for _, tile in ipairs(tiles) do
    local slabs = 2 * tile.TILE_K * (tile.TILE_M + 4 + tile.TILE_N) * sum_size
    local fits = sum_size <= tile.largest_sum and group_of(tile) <= target.group and slabs < target.local_memory
    if fits and Call.cover(m, tile.TILE_M) * Call.cover(n, tile.TILE_N) >= target.units then return tile end
  end
  return tiles[#tiles]
end

---@param target clw.internal.Target
---@param a string
---@param b string
---@param out string
---@param tile table|false
---@param aligned boolean
local function plan_product(target, a, b, out, tile, aligned)
  local sum = types.accumulated(out)
  local defines = types.define(types.define(types.define({ SUM = sum, ALIGNED = aligned }, "A", a), "B", b), "OUT", out)
  if tile then
    for _, name in ipairs { "TILE_M", "TILE_N", "TILE_K", "ITEM_M", "ITEM_N" } do defines[name] = tile[name] end
  else
    -- A strip's sums take three quarters of the vector registers: 32 of them with 64 bytes, and otherwise 16.
    local row_bytes = target.vector_bytes * (target.vector_bytes == 64 and 4 or 2)
    defines.WIDTH, defines.TILE_N = target.vector_bytes // types.scalars[sum].size, row_bytes // types.scalars[sum].size
    defines.STRIP, defines.TILE_K = CPU_STRIP, math.min(target.private_memory // row_bytes, 96)
    defines.TILE_M = 2 * defines.TILE_K
  end
  local kernel = target:build({ files = { "matmul_" .. target.shape }, defines = defines }).matmul
  return { kernel = kernel, group = tile and group_of(tile) or 1, rows = defines.TILE_M, columns = defines.TILE_N }
end

---@param memory clw.Memory
---@return boolean
local function starts_on_quad(memory)
  if memory.kind == "svm" then return memory.address % (4 * memory.element_size) == 0 end
  return memory.offset % 4 == 0
end

---Computes out = a x b, or adds that to out. All are device memory with two dimensions, and none is empty.
---@param call clw.internal.Call
---@param a clw.Memory
---@param b clw.Memory
---@param out clw.Memory
---@param resume boolean
local function product(call, a, b, out, resume)
  local target, m, k, n = call.target, a.shape[1], table.unpack(b.shape)
  local tile = target.shape == "gpu" and gpu_tile(target, types.scalars[types.accumulated(out.dtype)].size, m, n)
  local aligned = tile and k % tile.TILE_K == 0 and n % 4 == 0
    and starts_on_quad(a) and starts_on_quad(b) and starts_on_quad(out)
  local plan = target:plan(plan_product, a.dtype, b.dtype, out.dtype, tile, aligned)
  call:launch(plan.kernel, Call.cover(m, plan.rows) * Call.cover(n, plan.columns), plan.group, m, n, k,
    a, a.offset, b, b.offset, out, out.offset, resume and 1 or 0)
end

return product
