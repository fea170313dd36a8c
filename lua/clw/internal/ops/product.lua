-- The product of two trees of matrices, on the device. Their loads fuse into the kernel.
--
-- A single row or column makes dot products (product_vectors.lua). All else goes tile by tile, with the depth split
-- into parts if the tiles alone would leave the device idle. The parts are added in a fixed order.
local Call = require "clw.internal.ops.call"
local batches = require "clw.internal.ops.batches"
local operands = require "clw.internal.ops.product_operands"
local results = require "clw.internal.array.results"
local shapes = require "clw.internal.array.shapes"
local tiles = require "clw.internal.ops.product_tiles"
local types = require "clw.internal.array.types"
local vectors = require "clw.internal.ops.product_vectors"
local views = require "clw.internal.array.views"

-- Kernels count in ints while every number stays below this, which leaves room to round up to a tile.
local INT_SIDE = 1 << 30
-- On a CPU, so few rows or columns are quicker one by one, since a tile would copy the other operand for little use.
local FEW_VECTORS, LONG_SIDE = 4, 256

local product = {}

---@param target clw.internal.Target
---@param tile clw.internal.ProductTile
---@param index "int"|"long"
---@param out string
---@param out_packed boolean
---@param ... any For a and then b, its form and the rest of what `operands.load` gives.
---@return clw.Kernel
local function plan_tiles(target, tile, index, out, out_packed, ...)
  local defines, loaders = { INDEX = index, SUM = types.accumulated(out), OUT_PACKED = out_packed and 1 or 0 }, {}
  for name, value in pairs(tile.defines) do defines[name] = value end
  for at, role in ipairs { "A", "B" } do
    local form, decode, along_depth, packed = select(4 * at - 3, ...)
    loaders[at == 1 and "a" or "b"], defines["DECODE_" .. role] = form, decode
    defines[role .. "_ALONG_DEPTH"], defines[role .. "_PACKED"] = along_depth and 1 or 0, packed and 1 or 0
  end
  types.define(defines, "OUT", out)
  return target:build({ files = { "matmul", tile.file }, defines = defines, loaders = loaders }).matmul
end

---@param call clw.internal.Call
---@param a clw.internal.Node Its last axes are {m, k}.
---@param b clw.internal.Node Its last axes are {k, n}.
---@param batch clw.internal.Shape
---@param out clw.Memory
---@param resume? boolean
local function multiply_tiles(call, a, b, batch, out, resume)
  local m, k, n = a.shape[#a.shape - 1], table.unpack(b.shape, #b.shape - 1)
  local dtype = out.dtype
  local sum, count = types.accumulated(dtype), batch.count
  local tile, parts, groups = tiles.choose(call.target, types.size(sum), { batches = count, m = m, n = n, k = k })
  local defines = tile.defines
  local across, down = Call.cover(n, defines.TILE_N), Call.cover(m, defines.TILE_M)
  local left, _ <close> = operands.worth_loading(call, a, across * (count * m * k // a.shape.count))
  local right, _ <close> = operands.worth_loading(call, b, down * (count * n * k // b.shape.count))
  local partials <close> = parts > 1 and call:buffer(sum, { parts, #out }) or nil
  local into, quads = partials or out, defines.WIDTH ~= nil
  local offset = into.offset

  local whole_slabs = quads and k % defines.TILE_K == 0
  local a_loader, a_decode, a_along, a_packed = operands.load(call, left, true, batch, sum, whole_slabs)
  local b_loader, b_decode, b_along, b_packed = operands.load(call, right, false, batch, sum, whole_slabs)
  local index = math.max(m, n, k, #into) < INT_SIDE and "int" or "long"
  local kernel = call.target:plan(plan_tiles, tile, index, partials and sum or dtype,
    quads and n % 4 == 0 and operands.is_on_quad(into, offset),
    a_loader.form, a_decode, a_along, a_packed, b_loader.form, b_decode, b_along, b_packed)
  call:launch(kernel, groups, defines.GROUP, parts, count, m, n, k, into, offset,
    resume and not partials and 1 or 0, a_loader:arguments(b_loader))
  if partials then vectors.store_sums(call, results.node(partials), 1, out, resume) end
end

---@param call clw.internal.Call
---@param a clw.internal.Node A matrix.
---@param b clw.internal.Node A matrix.
---@param out clw.Memory
---@param resume? boolean
local function multiply_thin(call, a, b, out, resume)
  local m, k, n = a.shape[1], table.unpack(b.shape)
  local rows, columns = views.reshape(a, shapes.of { m, 1, k }), views.transposed(b)
  local dense <close> = n < m and not columns.dense and call:compute(columns) or nil
  vectors.multiply(call, rows, dense and results.node(dense) or columns, 3, out, resume)
end

---Stores a x b in `out`, or adds it to what is there. No operand may be empty, or overlap `out`.
---@param call clw.internal.Call
---@param a clw.internal.Node Its last axes are {m, k}, and those before them broadcast with b's.
---@param b clw.internal.Node Its last axes are {k, n}.
---@param out clw.Memory Of any shape with that many elements. Its type decides that of the sums.
---@param resume? boolean Add to `out`.
function product.matrices(call, a, b, out, resume)
  local m, k, n = a.shape[#a.shape - 1], table.unpack(b.shape, #b.shape - 1)
  local batch = batches.broadcast(call, a.shape, b.shape)
  if n == 1 then return vectors.multiply(call, a, views.transposed(b), #batch + 2, out, resume) end
  if #batch > 0 and b.shape.count == k * n then
    -- Matrices that all meet the same b are one tall matrix, unless it takes a gather to say so.
    local tall = views.reshape(a, shapes.of { batch.count * m, k })
    if tall.size == a.size then
      a, b, m, batch = tall, views.reshape(b, shapes.of { k, n }), batch.count * m, shapes.SCALAR
    end
  end
  if m == 1 then return vectors.multiply(call, views.transposed(a), b, #batch + 1, out, resume) end
  local is_thin = math.min(m, n) <= FEW_VECTORS and math.min(math.max(m, n), k) >= LONG_SIDE
  if is_thin and call.target.shape == "cpu" and #batch == 0 and a.memory and b.memory then
    return multiply_thin(call, a, b, out, resume)
  end
  multiply_tiles(call, a, b, batch, out, resume)
end

return product
