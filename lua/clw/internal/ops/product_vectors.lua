-- Dot products along an axis of two trees: the products in which no element is used often enough to be worth a tile.
-- They are sums of a tree, except where a CPU can run along plain memory, which has a kernel of its own.
local Call = require "clw.internal.ops.call"
local apply = require "clw.internal.ops.apply"
local operands = require "clw.internal.ops.product_operands"
local reduction = require "clw.internal.ops.reduction"
local results = require "clw.internal.array.results"
local schedule = require "clw.internal.array.schedule"
local shapes = require "clw.internal.array.shapes"
local sizes = require "clw.internal.array.sizes"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"
local views = require "clw.internal.array.views"

local cover = Call.cover
local SUM = { op = "sum" }
local VECTOR_BYTES, STRIP_BYTES, LEAST_STRIP_VECTORS = 64, 16 * 1024, 16
-- The most terms that are added one after another. Longer sums are split, which keeps them accurate.
local LONGEST_CHAIN = 512
local LINES_AT_ONCE, DEPTHS_AT_ONCE, ITEMS_PER_UNIT = 4, 8, 8

local vectors = {}

---Stores the sums along one axis of a tree in `out`, or adds them to it.
---@param call clw.internal.Call
---@param terms clw.internal.Node
---@param axis integer
---@param out clw.Memory
---@param resume? boolean
function vectors.store_sums(call, terms, axis, out, resume)
  if not resume then return reduction.store(call, SUM, terms, { [axis] = true }, out) end
  local sums <close>, flat = call:buffer(terms.dtype, #out), out:slice(1)
  reduction.store(call, SUM, terms, { [axis] = true }, sums)
  local total = apply.named(call, "add", tree.cast(results.node(flat), sums.dtype), results.node(sums))
  schedule.store(call, tree.cast(total, out.dtype), out, out.offset)
end

---@param target clw.internal.Target
---@param a clw.internal.Form
---@param b clw.internal.Form
---@param out string
---@param along_depth boolean
local function plan_lines(target, a, b, out, along_depth)
  local size = types.size(a.dtype)
  local lanes = VECTOR_BYTES // size
  local lines = along_depth and LINES_AT_ONCE or math.min(target.private_memory, STRIP_BYTES) // size
  local defines = { SUM = a.dtype, WIDTH = lanes, LOOSE_PACKS = true, LINES = lines, DEPTHS = DEPTHS_AT_ONCE,
    ALONG_DEPTH = along_depth }
  local kernels = target:build { files = { "dot_cpu" }, defines = types.define(defines, "OUT", out),
    loaders = { a = a, b = b } }
  return { kernel = kernels.dot_lines, lines = lines }
end

---@param call clw.internal.Call
---@param a clw.internal.Node A load.
---@param b clw.internal.Node A load of the same shape.
---@param groups integer[][] The axes of the batch, the line and the depth.
---@param along_depth boolean
---@param out clw.Memory
---@param resume? boolean
local function multiply_lines(call, a, b, groups, along_depth, out, resume)
  local target, sum = call.target, types.accumulated(out.dtype)
  local loading = { groups = groups, along = along_depth and 3 or 2 }
  local lines, k = a.shape[groups[2][1]] or 1, a.shape[groups[3][1]]
  local count = #out // lines
  local lanes = VECTOR_BYTES // types.size(sum)
  local depth = LONGEST_CHAIN * (along_depth and lanes or DEPTHS_AT_ONCE)
  local parts = cover(k, depth)
  local partials <close> = (parts > 1 or resume) and call:buffer(sum, { parts, #out }) or nil
  local into = partials or out
  local left, right = call:loader(tree.cast(a, sum), loading), call:loader(tree.cast(b, sum), loading)
  local plan = target:plan(plan_lines, left.form, right.form, into.dtype, along_depth)
  local share = cover(lines, cover(target.units, count * parts) * lanes) * lanes
  local job_lines = math.min(plan.lines, math.max(share, LEAST_STRIP_VECTORS * lanes))
  local items = math.min(parts * count * cover(lines, job_lines), cover(a.shape.count, sizes.cpu.run),
    ITEMS_PER_UNIT * target.units)
  call:launch(plan.kernel, items, 1, count, lines, k, job_lines, depth, into, into.offset, left:arguments(right))
  if partials then vectors.store_sums(call, results.node(partials), 1, out, resume) end
end

---How a CPU can run along two loads of one shape, if it can.
---@param a clw.internal.Node
---@param b clw.internal.Node
---@param summed integer
---@return integer[][]? groups The axes of the batch, the line and the depth.
---@return boolean along_depth
local function find_lines(a, b, summed)
  local shape, batch = a.shape, {}
  local function is_run(axis) return axis ~= nil and (a.strides[axis] | b.strides[axis]) == 1 end
  for axis, length in ipairs(shape) do batch[#batch + 1] = axis ~= summed and length > 1 and axis or nil end
  local line = table.remove(batch)
  return (is_run(summed) or is_run(line)) and { batch, { line }, { summed } } or nil, is_run(summed)
end

---Stores the sums of the products along an axis in `out`, or adds them to it.
---@param call clw.internal.Call
---@param a clw.internal.Node
---@param b clw.internal.Node It broadcasts with `a`. Neither may be empty, or overlap `out`.
---@param axis integer Of the broadcast shape.
---@param out clw.Memory Its type decides that of the sums.
---@param resume? boolean
function vectors.multiply(call, a, b, axis, out, resume)
  local sum, shape = types.accumulated(out.dtype), shapes.broadcast(a.shape, b.shape)
  local left, _ <close> = operands.worth_loading(call, a, shape.count // a.shape.count)
  local right, _ <close> = operands.worth_loading(call, b, shape.count // b.shape.count)
  if call.target.shape == "cpu" and left.memory and right.memory then
    left, right = views.broadcast(left, shape), views.broadcast(right, shape)
    local groups, along_depth = find_lines(left, right, axis)
    if groups then return multiply_lines(call, left, right, groups, along_depth, out, resume) end
  end
  local terms = apply.named(call, "multiply", tree.cast(left, sum), tree.cast(right, sum))
  vectors.store_sums(call, terms, axis, out, resume)
end

return vectors
