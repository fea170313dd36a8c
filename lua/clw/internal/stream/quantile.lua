-- Quantiles of a stream along axes. Short lines go whole into a box, and are sorted there. Long ones take a few
-- counting passes, which as many share as there is room to count for.
local lines_of = require "clw.internal.stream.lines"
local pass = require "clw.internal.stream.pass"
local results = require "clw.internal.array.results"
local shapes = require "clw.internal.array.shapes"
local sources = require "clw.internal.stream.sources"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"
local views = require "clw.internal.array.views"

-- A sort needs this many copies of its keys, and a line may take this part of the budget.
local SORT_COPIES, BUDGET_SHARE = 3, 32

---@class clw.internal.QuantileSteps
---@field count integer Of the fractions.
---@field store_sorted fun(part: clw.internal.Node, out: clw.Memory) For whole lines on the device.
---@field by_counting fun(part: clw.internal.Node, line: clw.internal.Node?): number[]
---@field most_lines integer That one counting takes.

---@param node clw.internal.Node
---@param chosen table<integer, true>
---@param steps clw.internal.QuantileSteps
---@param values clw.Memory With a row for each fraction.
---@param before integer The lines that come before the node's.
local function count_lines(node, chosen, steps, values, before)
  local lines = lines_of(node.shape, chosen).shape
  if lines.count > steps.most_lines then
    local axis = 1
    while lines[axis] == 1 do axis = axis + 1 end
    local half = lines[axis] // 2
    count_lines(views.slice(node, { [axis] = { 0, half } }), chosen, steps, values, before)
    return count_lines(views.slice(node, { [axis] = { half, lines[axis] - half } }), chosen, steps, values,
      before + half * lines.strides[axis])
  end
  for at, value in ipairs(steps.by_counting(node, lines.count > 1 and tree.cast(tree.index(lines), "int") or nil)) do
    values[(at - 1) // lines.count * (#values // steps.count) + before + (at - 1) % lines.count + 1] = value
  end
end

---@param call clw.internal.Call
---@param node clw.internal.Node With elements.
---@param chosen table<integer, true> The axes.
---@param to clw.internal.Destination
---@param steps clw.internal.QuantileSteps
local function store_quantiles(call, node, chosen, to, steps)
  local lines, size = lines_of(node.shape, chosen), types.size(node.dtype)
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
  count_lines(node, chosen, steps, values, 0)
  pass.store(call, views.reshape(results.node(values), found), to)
end

return store_quantiles
