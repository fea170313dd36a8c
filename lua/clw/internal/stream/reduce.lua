-- Reductions of a stream along axes. The boxes go through all terms of some lines before they move on to other lines,
-- so only those lines have a state.
local pass = require "clw.internal.stream.pass"
local reduction = require "clw.internal.ops.reduction"
local reducers = require "clw.internal.ops.reducers"
local shapes = require "clw.internal.array.shapes"
local sources = require "clw.internal.stream.sources"
local views = require "clw.internal.array.views"

-- The largest partial result, that of a variance of doubles.
local STATE_BYTES = 40

local reduce = {}

---The lines of a job along some of its axes.
---@class clw.internal.Lines
---@field order integer[] The other axes, and then these.
---@field along integer[]
---@field shape clw.internal.Shape With the length 1 along these axes.
---@field length integer
---@field within fun(extents: integer[]): integer, integer How many lines a box has, and how long they are.

---@param shape clw.internal.Shape
---@param chosen table<integer, true>
---@return clw.internal.Lines
function reduce.lines(shape, chosen)
  local order, along, kept = {}, {}, {}
  for axis, extent in ipairs(shape) do
    table.insert(chosen[axis] and along or order, axis)
    kept[axis] = chosen[axis] and 1 or extent
  end
  local function within(extents)
    local count, length = 1, 1
    for axis, extent in ipairs(extents) do
      if chosen[axis] then length = length * extent else count = count * extent end
    end
    return count, length
  end
  return { order = table.move(along, 1, #along, #order + 1, order), along = along, shape = shapes.of(kept),
    length = select(2, within(shape)), within = within }
end

---What the states of a box take.
---@param lines clw.internal.Lines
---@return fun(extents: integer[]): integer
function reduce.scratch(lines)
  return function(extents)
    local count, length = lines.within(extents)
    return length < lines.length and 2 * count * STATE_BYTES or 0
  end
end

---@param call clw.internal.Call
---@param reducer clw.internal.Reducer
---@param node clw.internal.Node With elements.
---@param reduced table<integer, true>
---@param to clw.internal.Destination
function reduce.store(call, reducer, node, reduced, to)
  local lines, before = reduce.lines(node.shape, reduced), 0
  local held <close> = pass.holder()
  pass.run(call, {
    shape = node.shape, inputs = { node }, output = sources.at(to, views.reshape(to.places, lines.shape)),
    order = lines.order, flat = reducers.INDEXED[reducer.op] and lines.along or nil, scratch = reduce.scratch(lines),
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

return reduce
