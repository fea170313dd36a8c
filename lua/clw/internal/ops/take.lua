-- Picks by indices of any integer type, from either base.
local Call = require "clw.internal.ops.call"
local checks = require "clw.internal.checks"
local core = require "clw.core"
local index_memory = require "clw.internal.ops.indices"
local results = require "clw.internal.array.results"
local shapes = require "clw.internal.array.shapes"
local tree = require "clw.internal.array.tree"
local views = require "clw.internal.array.views"

local OPTIONS = Call.accepting({ axis = checks.integer(), base = checks.default(checks.integer(0, 1), 1) },
  { deferred = true })

---@class clw.ops.Methods
local methods = {}

---Checked coordinates for index memory, or for Lua numbers, which may count from the end.
---@param call clw.internal.Call
---@param given any
---@param length integer
---@return clw.internal.Node
local function coordinates_of(call, given, length)
  local base = call.options.base
  if type(given) == "boolean" then
    call:refuse("indices is a boolean", "== never compares elements: write x:equal(y)")
  elseif type(given) ~= "table" and type(given) ~= "number" then
    return index_memory.checked(call, "the indices", call:operand("indices", given), length, base)
  end
  local list = type(given) == "table" and core.array("long", given) or core.array("long", { given }):reshape {}
  for at = 1, #list do
    local coordinate = list[at] < 0 and list[at] + length or list[at] - base
    if coordinate < 0 or coordinate >= length then
      call:refuse(("element %d of the indices is %d, which is outside the %d elements"):format(at, list[at], length),
        ("indices go from %d to %d, or from -1 backwards"):format(base, length + base - 1), "clw-out-of-range")
    end
    list[at] = coordinate
  end
  return results.node(call.context:buffer(list, { label = call.name }))
end

---@class clw.ops.TakeOptions
---@field axis? integer For `take`, needed unless `x` has one dimension; for `take_along_axis`, the last by default.
---@field base? 0|1 The index of the first element: 0 suits pixel values and data from Python. Default: 1.

---Picks along one axis, whose place the axes of `indices` take. The call waits for a check of index memory.
---@param x clw.Memory
---@param indices clw.Memory|integer|table Of any integer type.
---@param options? clw.ops.TakeOptions
---@return clw.Memory
function methods.take(x, indices, options)
  local call = Call.new("ops.take", OPTIONS, options)
  local node = call:items("x", x)
  if not call.options.axis and #node.shape > 1 then
    call:refuse(("x has the shape %s, so it needs an axis"):format(shapes.show(node.shape)),
      "give {axis = 1} for rows, or pick in flat order from x:reshape(-1)")
  end
  local axis = call:axis(call.options.axis or 1, #node.shape)
  return call:result(views.take(node, axis, coordinates_of(call, indices, node.shape[axis])), true)
end

---Picks along one axis with other indices for each line, such as those of `argsort`. The other axes broadcast.
---@param x clw.Memory
---@param indices clw.Memory|table With as many dimensions as `x`.
---@param options? clw.ops.TakeOptions
---@return clw.Memory
function methods.take_along_axis(x, indices, options)
  local call = Call.new("ops.take_along_axis", OPTIONS, options)
  local node = call:items("x", x)
  local axis = call:axis(call.options.axis or -1, #node.shape)
  local picked, coordinates = coordinates_of(call, indices, node.shape[axis]), {}
  local problem = #picked.shape ~= #node.shape and "their numbers of dimensions differ"
  for at, length in ipairs(problem and {} or node.shape) do
    local own = picked.shape[at]
    if at ~= axis and own ~= length and own ~= 1 and length ~= 1 then
      problem = ("axis %d has the lengths %d and %d"):format(at, length, own)
    end
    coordinates[at] = at == axis and picked or views.ramp(#node.shape, at, 0, length)
  end
  if problem then
    call:refuse(("x has the shape %s, and the indices %s: %s"):format(shapes.show(node.shape),
      shapes.show(picked.shape), problem),
      "the other axes must be equal or 1; keepdims = true or expand_dims keeps the axis that a reduction drops")
  end
  return call:result(tree.gather(node, table.unpack(coordinates)), true)
end

return { methods = methods }
