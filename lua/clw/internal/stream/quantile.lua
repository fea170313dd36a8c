-- Quantiles of a stream along axes. Short lines go whole into a box, and are sorted there. Each long one is a stream of
-- its own, which takes a few counting passes.
local pass = require "clw.internal.stream.pass"
local reduce = require "clw.internal.stream.reduce"
local results = require "clw.internal.array.results"
local shapes = require "clw.internal.array.shapes"
local sources = require "clw.internal.stream.sources"
local types = require "clw.internal.array.types"
local views = require "clw.internal.array.views"

-- A sort needs this many copies of its keys, and a line may take this part of the budget.
local SORT_COPIES, BUDGET_SHARE = 3, 32

---@class clw.internal.QuantileSteps
---@field count integer Of the fractions.
---@field store_sorted fun(part: clw.internal.Node, out: clw.Memory) For whole lines on the device.
---@field of_all fun(line: clw.internal.Node): number[]

---@param call clw.internal.Call
---@param node clw.internal.Node With elements.
---@param chosen table<integer, true> The axes.
---@param to clw.internal.Destination
---@param steps clw.internal.QuantileSteps
local function store_quantiles(call, node, chosen, to, steps)
  local lines, size = reduce.lines(node.shape, chosen), types.size(node.dtype)
  local found = shapes.of { steps.count, table.unpack(lines.shape) }
  to = sources.at(to, views.reshape(to.places, found))
  if lines.length * size <= call.context.budget // BUDGET_SHARE then
    local whole = { true }
    for axis in pairs(chosen) do whole[axis + 1] = true end
    return pass.run(call, {
      shape = shapes.of { steps.count, table.unpack(node.shape) }, output = to, whole = whole,
      inputs = { views.reshape(node, shapes.of { 1, table.unpack(node.shape) }) },
      scratch = function(extents) return SORT_COPIES * size * shapes.of(extents).count // steps.count end,
    }, function(_, parts, out) steps.store_sorted(views.slice(parts[1], { 0 }), out) end)
  end

  local values <close> = require("clw").array(to.dtype, found.count)
  for line = 0, lines.shape.count - 1 do
    local picks = {}
    for axis, stride in ipairs(lines.shape.strides) do
      picks[axis] = stride > 0 and line // stride % lines.shape[axis] or nil
    end
    for at, value in ipairs(steps.of_all(views.slice(node, picks))) do
      values[(at - 1) * lines.shape.count + line + 1] = value
    end
  end
  pass.store(call, views.reshape(results.node(values), found), to)
end

return store_quantiles
