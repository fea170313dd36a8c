-- Running sums and products of a stream. Each box begins with the totals of those before it along its lines, which a
-- reduction keeps, so that their rounding errors are carried along.
local lines_of = require "clw.internal.stream.lines"
local pass = require "clw.internal.stream.pass"
local prefix = require "clw.internal.ops.prefix"
local reduction = require "clw.internal.ops.reduction"
local results = require "clw.internal.array.results"
local sources = require "clw.internal.stream.sources"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"
local views = require "clw.internal.array.views"

---@param call clw.internal.Call
---@param node clw.internal.Node
---@param axis integer? Default: all elements, in flat order.
---@param to clw.internal.Destination If it is longer along the axis, it begins with the result of no elements.
---@param op "sum"|"prod"
---@param exclusive? boolean
local function store_scan(call, node, axis, to, op, exclusive)
  local chosen, sum, before = {}, types.accumulated(to.dtype --[[@as string]]), 0
  for at = 1, #node.shape do chosen[at] = (not axis or at == axis) or nil end
  local lines, places = lines_of(node.shape, chosen), to.places
  if axis and places.shape[axis] > node.shape[axis] then
    store_scan(call, node, axis, sources.at(to, views.slice(places, { [axis] = { 1, node.shape[axis] } })), op)
    return pass.store(call, tree.scalar(op == "sum" and 0 or 1, to.dtype --[[@as string]], lines.shape),
      sources.at(to, views.slice(places, { [axis] = { 0, 1 } })))
  end
  local held <close> = pass.holder()
  pass.run(call, {
    shape = node.shape, inputs = { node }, output = to, order = lines.order, flat = lines.along,
    scratch = lines.scratch,
  }, function(box, parts, out)
    local count, length = lines.within(box.extents)
    prefix.store(call, parts[1], axis, out,
      { op = op, exclusive = exclusive, initial = held.totals and results.load(held.totals) })
    if before + length == lines.length then
      before = 0
      return held()
    end
    held.state = held.state or reduction.state(call, { op = op }, count, sum)
    held.totals = held.totals or call:buffer(sum, count)
    held.state:add(tree.cast(parts[1], sum), axis and chosen, before)
    held.state:store(held.totals)
    before = before + length
  end)
end

return store_scan
