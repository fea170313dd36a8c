-- Which kernel, and which size of tile, suits a product of matrices.
local Call = require "clw.internal.ops.call"
local sizes = require "clw.internal.array.sizes"

local cover = Call.cover
local CPU_STRIP, CPU_SIDE, CPU_TILES_PER_UNIT = 6, 64, 8
-- Adding up the parts of a split depth takes another launch, which a shorter depth does not repay.
local LEAST_SPLIT_DEPTH, LEAST_PART_DEPTH = 2048, 64

local tiles = {}

---@class clw.internal.Sides
---@field batches integer
---@field m integer
---@field n integer
---@field k integer

---@class clw.internal.ProductTile
---@field file string Its kernel.
---@field defines table<string, integer> With TILE_M, TILE_N, TILE_K and GROUP.
---@field items integer The work-items that compute one tile.
---@field speed number

---@param target clw.internal.Target
---@param size integer The bytes of a sum.
---@return clw.internal.ProductTile[]
local function cpu_tiles(target, size)
  -- A strip's sums take three quarters of the vector registers: 32 of them with 64 bytes, and otherwise 16.
  local lanes, room = target.vector_bytes // size, target.private_memory // size
  local panel = lanes * (target.vector_bytes == 64 and 4 or 2)
  local depths = math.min(room // panel, CPU_SIDE)
  local columns = math.min(room // depths, CPU_SIDE) // panel * panel
  local rows = math.max(room // math.max(depths, columns) // CPU_STRIP, 1) * CPU_STRIP
  return { { file = "matmul_cpu", items = 1, speed = 1, defines = { TILE_M = rows, TILE_N = columns, TILE_K = depths,
    GROUP = 1, LANES = lanes, PANEL = panel, STRIP = CPU_STRIP } } }
end

---@param target clw.internal.Target
---@param size integer
---@return clw.internal.ProductTile[]
local function gpu_tiles(target, size)
  local small = sizes.gpu.matmul_small_tile
  local usable = { { file = "matmul_small", items = 1, speed = small.speed,
    defines = { TILE_M = small.TILE_M, TILE_N = small.TILE_N, TILE_K = 1, GROUP = math.min(target.group, 128) } } }
  for _, tile in ipairs(sizes.gpu.matmul_tiles) do
    local group = tile.TILE_M // tile.ITEM_M * (tile.TILE_N // tile.ITEM_N)
    local slabs = 2 * tile.TILE_K * (tile.TILE_M + tile.TILE_N + 8) * size
    if size <= tile.largest_sum and group <= target.group and slabs < target.local_memory then
      usable[#usable + 1] = { file = "matmul_gpu", items = group, speed = tile.speed,
        defines = { TILE_M = tile.TILE_M, TILE_N = tile.TILE_N, TILE_K = tile.TILE_K, ITEM_M = tile.ITEM_M,
          ITEM_N = tile.ITEM_N, GROUP = group, WIDTH = 4 } }
    end
  end
  return usable
end

---Into how many parts the depth is split, when there are too few tiles to keep the device busy.
---@param tile clw.internal.ProductTile
---@param sides clw.internal.Sides
---@param wanted integer
---@return integer
local function count_parts(tile, sides, wanted)
  local m, n, k, slab = sides.m, sides.n, sides.k, tile.defines.TILE_K
  if k < LEAST_SPLIT_DEPTH then return 1 end
  -- The parts' products take no more than an eighth of the operands' memory.
  local parts = math.max(math.min(wanted, k // LEAST_PART_DEPTH, (m + n) * k // (8 * m * n)), 1)
  return cover(k, cover(cover(k, parts), slab) * slab) -- each has whole slabs, and none is empty
end

---The fastest tile by estimate. It goes by the device and the sides alone, so every run adds in the same order.
---@param target clw.internal.Target
---@param size integer The bytes of a sum.
---@param sides clw.internal.Sides
---@return clw.internal.ProductTile
---@return integer parts Of the depth.
---@return integer groups To launch.
function tiles.choose(target, size, sides)
  local on_cpu = target.shape == "cpu"
  local busy = target.units * (on_cpu and CPU_TILES_PER_UNIT or sizes.gpu.matmul_items_per_unit)
  local least, best, best_parts, best_groups = math.huge, nil, 1, 1
  for _, tile in ipairs(target:plan(on_cpu and cpu_tiles or gpu_tiles, size)) do
    local defines = tile.defines
    local items = sides.batches * cover(sides.m, defines.TILE_M) * cover(sides.n, defines.TILE_N) * tile.items
    local parts = count_parts(tile, sides, busy // items)
    local groups = cover(items * parts, defines.GROUP)
    local depth = cover(cover(sides.k, parts), defines.TILE_K) * defines.TILE_K
    local time = cover(groups, target.units) / tile.speed * depth
      * (defines.TILE_M * defines.TILE_N * defines.GROUP // tile.items)
    if time < least then least, best, best_parts, best_groups = time, tile, parts, groups end
  end
  return best --[[@as clw.internal.ProductTile]], best_parts, on_cpu and math.min(best_groups, 4 * busy) or best_groups
end

return tiles
