-- The product of matrices that stream, as a pass over the batch, the rows, the columns and the depth. A tall matrix
-- goes by runs of rows, X'X by runs of the depth with one window for both sides, and two large matrices by blocks.
local batches = require "clw.internal.ops.batches"
local pass = require "clw.internal.stream.pass"
local product = require "clw.internal.ops.product"
local results = require "clw.internal.array.results"
local schedule = require "clw.internal.array.schedule"
local shapes = require "clw.internal.array.shapes"
local sources = require "clw.internal.stream.sources"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"
local views = require "clw.internal.array.views"

---A batch of matrices with the axes of the pass.
---@param node clw.internal.Node
---@param rank integer Of the pass.
---@param ... integer Its last three extents.
---@return clw.internal.Node
local function spread(node, rank, ...)
  local extents = { table.unpack(node.shape, 1, #node.shape - 2) }
  while #extents < rank - 3 do table.insert(extents, 1, 1) end
  return views.reshape(node, batches.shape(extents, ...))
end

---@param call clw.internal.Call
---@param a clw.internal.Node Its last axes are {m, k}, and those before them broadcast with b's. It has elements.
---@param b clw.internal.Node Its last axes are {k, n}.
---@param to clw.internal.Destination
local function store_product(call, a, b, to)
  local m, k, n = a.shape[#a.shape - 1], table.unpack(b.shape, #b.shape - 1)
  local batch = shapes.broadcast(batches.of(a.shape), batches.of(b.shape))
  -- Halves are rounded once, when a block is complete.
  local rank, summed = #batch + 3, types.computed(to.dtype)
  local inputs = { spread(a, rank, m, 1, k), spread(views.transposed(b), rank, 1, n, k) }

  -- The sums and the parts that are added to them, and an operand that is computed before it is multiplied.
  local function scratch(extents)
    local all = shapes.of(extents).count
    return (extents[rank] < k and 3 * all // extents[rank] * types.size(summed) or 0)
      + (a.size > 2 and all // extents[rank - 1] * types.size(a.dtype) or 0)
      + (b.size > 2 and all // extents[rank - 2] * types.size(b.dtype) or 0)
  end

  local held <close> = pass.holder()
  pass.run(call, {
    shape = batches.shape(batch, m, n, k), inputs = inputs, scratch = scratch,
    output = sources.at(to, views.reshape(to.places, batches.shape(batch, m, n, 1))),
  }, function(box, parts, out)
    local left = views.slice(parts[1], { [rank - 1] = 0 })
    local right = views.transposed(views.slice(parts[2], { [rank - 2] = 0 }))
    if box.extents[rank] == k then return product.matrices(call, left, right, out) end
    held.sums = held.sums or call:buffer(summed, box.count // box.extents[rank])
    product.matrices(call, left, right, held.sums, box.start[rank] > 0)
    if not out then return end
    schedule.store(call, tree.cast(results.load(held.sums), to.dtype --[[@as string]]), out, out.offset)
    held()
  end)
end

return store_product
