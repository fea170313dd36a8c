-- Reductions of a stream along axes.
local lines_of = require "clw.internal.stream.lines"
local pass = require "clw.internal.stream.pass"
local reduction = require "clw.internal.ops.reduction"
local reducers = require "clw.internal.ops.reducers"
local sources = require "clw.internal.stream.sources"
local views = require "clw.internal.array.views"

---@param call clw.internal.Call
---@param reducer clw.internal.Reducer
---@param node clw.internal.Node With elements.
---@param reduced table<integer, true>
---@param to clw.internal.Destination
local function store_reduction(call, reducer, node, reduced, to)
  local lines, before = lines_of(node.shape, reduced), 0
  local held <close> = pass.holder()
  pass.run(call, {
    shape = node.shape, inputs = { node }, output = sources.at(to, views.reshape(to.places, lines.shape)),
    order = lines.order, flat = reducers.INDEXED[reducer.op] and lines.along or nil, scratch = lines.scratch,
  }, function(box, parts, out)
    local count, length = lines.within(box.extents)
    if length == lines.length then return reduction.store(call, reducer, parts[1], reduced, out) end
    held.state = held.state or reduction.state(call, reducer, count, to.dtype --[[@as string]])
    held.state:add(parts[1], reduced, before)
    before = (before + length) % lines.length
    if before > 0 then return end
    held.state:store(out)
    held()
  end)
end

return store_reduction
