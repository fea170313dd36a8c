-- The product of two trees of matrices, on the device. Their loads fuse into the kernel.
--
-- Where a row or a column stands alone, no element is used twice, and the product is a sum along an axis. All others go
-- tile by tile, with the depth split into parts if that leaves the device idle. The parts are added in a fixed order.
local Call = require "clw.internal.ops.call"
local Loader = require "clw.internal.array.loader"
local apply = require "clw.internal.ops.apply"
local batches = require "clw.internal.ops.batches"
local checks = require "clw.internal.checks"
local reduction = require "clw.internal.ops.reduction"
local results = require "clw.internal.array.results"
local schedule = require "clw.internal.array.schedule"
local shapes = require "clw.internal.array.shapes"
local tiles = require "clw.internal.ops.product_tiles"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"
local views = require "clw.internal.array.views"

-- A computed operand that would be loaded more often than this is computed into a buffer first.
local MOST_FUSED_PASSES = 2
-- Kernels count in ints while every number stays below this, which leaves room to round up to a tile.
local INT_SIDE = 1 << 30
local SUM = { op = "sum" }

local product = {}

---@param node clw.internal.Node
---@return clw.internal.Node
local function transposed(node)
  local axes = {}
  for axis = 1, #node.shape do axes[axis] = axis end
  axes[#axes - 1], axes[#axes] = #axes, #axes - 1
  return views.permute(node, axes)
end

---The tree to load, for an operand whose every element is loaded `passes` times.
---@param call clw.internal.Call
---@param node clw.internal.Node
---@param passes integer
---@return clw.internal.Node
---@return clw.Memory? temporary
local function worth_loading(call, node, passes)
  if passes <= MOST_FUSED_PASSES or node.size <= 2 then return node end
  local turn = #node.shape > 1 and Loader.contiguous_axis(node) == #node.shape - 1
  local temporary = call:compute(turn and transposed(node) or node)
  return turn and transposed(results.node(temporary)) or results.node(temporary), temporary
end

---Stores the sums along one axis of a tree in `out`, or adds them to it.
---@param call clw.internal.Call
---@param terms clw.internal.Node
---@param axis integer
---@param out clw.Memory
---@param resume? boolean
local function store_sums(call, terms, axis, out, resume)
  if not resume then return reduction.store(call, SUM, terms, { [axis] = true }, out) end
  local sums <close>, flat = call:buffer(terms.dtype, #out), out:slice(1)
  reduction.store(call, SUM, terms, { [axis] = true }, sums)
  local total = apply.named(call, "add", tree.cast(results.node(flat), terms.dtype), results.node(sums))
  schedule.store(call, tree.cast(total, out.dtype), out, out.offset)
end

---The sums of the products along an axis of two trees that broadcast together, as `product.matrices` stores them.
---@param call clw.internal.Call
---@param a clw.internal.Node
---@param b clw.internal.Node
---@param axis integer Of the broadcast shape.
---@param out clw.Memory
---@param resume? boolean
function product.vectors(call, a, b, axis, out, resume)
  local sum, count = types.accumulated(out.dtype), shapes.broadcast(a.shape, b.shape).count
  local left, _ <close> = worth_loading(call, a, count // a.shape.count)
  local right, _ <close> = worth_loading(call, b, count // b.shape.count)
  store_sums(call, apply.named(call, "multiply", tree.cast(left, sum), tree.cast(right, sum)), axis, out, resume)
end

---@param memory clw.Memory Or a snapshot of a buffer.
---@param offset integer From the start of its whole buffer.
---@return boolean
local function is_on_quad(memory, offset)
  if checks.class_of(memory) ~= "memory" or memory.kind ~= "svm" then return offset % 4 == 0 end
  return (memory.address // memory.element_size - memory.offset + offset) % 4 == 0
end

---Whether a loader's packs of 4 can be used along this axis. A kernel that asked for itself would need more registers.
---@param node clw.internal.Node
---@param axis integer
---@return boolean
local function has_quads(node, axis)
  local whole = node.shape[axis] % 4 == 0
  tree.each_load(node, function(load, gathered)
    local strides = views.strides_in(load, #node.shape)
    if gathered or strides[axis] ~= 1 then return end
    whole = whole and is_on_quad(load.memory, load.offset)
    for other, stride in ipairs(strides) do whole = whole and (other == axis or stride % 4 == 0) end
  end)
  return whole
end

---How a kernel reads an operand.
---@param call clw.internal.Call
---@param node clw.internal.Node Its last axes are the side and the depth.
---@param batch clw.internal.Shape
---@param sum string
---@param quads boolean Whether the kernel can take them.
---@return clw.internal.Loader
---@return string decode
---@return boolean along_depth
---@return boolean packed
local function load_operand(call, node, batch, sum, quads)
  local rank, decode = #batch + 2, "AS_IS"
  local along_depth = Loader.contiguous_axis(node) == #node.shape
  if call.target.shape == "cpu" then
    node = tree.cast(node, sum)
  elseif node.dtype == "half" and node.memory then
    -- The kernel decodes it later, since to do so at once would be to wait for the load.
    node, decode = tree.load(node.memory, "ushort", node.shape, node.offset, node.strides), "from_half"
  end
  node = views.broadcast(node, batches.shape(batch, table.unpack(node.shape, #node.shape - 1)))
  local groups = { {}, { rank - 1 }, { rank } }
  for axis = 1, #batch do groups[1][axis] = axis end
  return call:loader(node, { groups = groups, along = along_depth and 3 or 2 }), decode, along_depth,
    quads and has_quads(node, along_depth and rank or rank - 1)
end

---@param target clw.internal.Target
---@param tile clw.internal.Tile
---@param index "int"|"long"
---@param out string
---@param out_packed boolean
---@param ... any For a and then b, its form and the rest of what `load_operand` gives.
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
---@param b clw.internal.Node Its last axes are {n, k}.
---@param batch clw.internal.Shape
---@param out clw.Memory
---@param resume? boolean
local function multiply_tiles(call, a, b, batch, out, resume)
  local m, n, k = a.shape[#a.shape - 1], table.unpack(b.shape, #b.shape - 1)
  local sum, count = types.accumulated(out.dtype), batch.count
  local tile, parts, groups = tiles.choose(call.target, types.size(sum), { batches = count, m = m, n = n, k = k })
  local defines = tile.defines
  local left, _ <close> = worth_loading(call, a, Call.cover(n, defines.TILE_N) * count * m * k // a.shape.count)
  local right, _ <close> = worth_loading(call, b, Call.cover(m, defines.TILE_M) * count * n * k // b.shape.count)
  local partials <close> = parts > 1 and call:buffer(sum, { parts, #out }) or nil
  local into, quads = partials or out, defines.WIDTH ~= nil

  local whole_slabs = quads and k % defines.TILE_K == 0
  local a_loader, a_decode, a_along, a_packed = load_operand(call, left, batch, sum, whole_slabs)
  local b_loader, b_decode, b_along, b_packed = load_operand(call, right, batch, sum, whole_slabs)
  local index = math.max(m, n, k, #into) < INT_SIDE and "int" or "long"
  local kernel = call.target:plan(plan_tiles, tile, index, into.dtype,
    quads and n % 4 == 0 and is_on_quad(into, into.offset),
    a_loader.form, a_decode, a_along, a_packed, b_loader.form, b_decode, b_along, b_packed)
  call:launch(kernel, groups, defines.GROUP, parts, count, m, n, k, into, into.offset,
    resume and not partials and 1 or 0, a_loader:arguments(b_loader))
  if partials then store_sums(call, results.node(partials), 1, out, resume) end
end

---Stores a x b in `out`, or adds it to what is there. No operand may be empty, or overlap `out`.
---@param call clw.internal.Call
---@param a clw.internal.Node Its last axes are {m, k}, and those before them broadcast with b's.
---@param b clw.internal.Node Its last axes are {k, n}.
---@param out clw.Memory Of any shape with that many elements. Its type decides that of the sums.
---@param resume? boolean Add to `out`.
function product.matrices(call, a, b, out, resume)
  local m, k, n = a.shape[#a.shape - 1], table.unpack(b.shape, #b.shape - 1)
  local batch = shapes.broadcast(batches.of(a.shape), batches.of(b.shape))
  if n == 1 then return product.vectors(call, a, transposed(b), #batch + 2, out, resume) end
  if #batch > 0 and b.shape.count == k * n then
    -- Matrices that all meet the same b are one tall matrix, unless it takes a gather to say so.
    local tall = views.reshape(a, shapes.of { batch.count * m, k })
    if tall.size == a.size then
      a, b, m, batch = tall, views.reshape(b, shapes.of { k, n }), batch.count * m, shapes.SCALAR
    end
  end
  if m == 1 then return product.vectors(call, transposed(a), b, #batch + 1, out, resume) end
  multiply_tiles(call, a, transposed(b), batch, out, resume)
end

return product
