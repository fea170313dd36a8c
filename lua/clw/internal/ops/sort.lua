-- Sorts along an axis. That axis is moved to the end, where sort_rows.lua works.
local Call = require "clw.internal.ops.call"
local checks = require "clw.internal.checks"
local results = require "clw.internal.array.results"
local sort_rows = require "clw.internal.ops.sort_rows"
local tree = require "clw.internal.array.tree"
local views = require "clw.internal.array.views"

local IN_PLACE = Call.accepting { values = checks.any, axis = checks.integer(), descending = checks.flag }
local COPYING = Call.accepting { axis = checks.default(checks.integer(), -1), descending = checks.flag,
  stable = checks.flag }

---@type clw.internal.Row
local FROM_ONE = { c = "(long)$1 + 1" }

local sort = { methods = {} }

---@class clw.ops.Methods
local methods = sort.methods

---Whether the elements along an axis are neighbours.
---@param shape integer[]
---@param axis integer
---@return boolean
local function is_innermost(shape, axis)
  for later = axis + 1, shape[axis] > 1 and #shape or 0 do
    if shape[later] > 1 then return false end
  end
  return true
end

---Exchanges an axis with the last one, unless it is as good as last. Doing so twice with one shape undoes it.
---@param node clw.internal.Node
---@param shape integer[]
---@param axis integer
---@return clw.internal.Node
local function exchanged(node, shape, axis)
  if is_innermost(shape, axis) then return node end
  local axes = {}
  for at = 1, #shape do axes[at] = at == axis and #shape or at == #shape and axis or at end
  return views.permute(node, axes)
end

---The tree's elements, sorted along an axis, and the coordinate that each had there. Both are new buffers, with that
---axis exchanged for the last one.
---@param call clw.internal.Call
---@param node clw.internal.Node
---@param axis integer
---@param descending? boolean
---@return clw.Memory keys
---@return clw.Memory origins
function sort.with_origins(call, node, axis, descending)
  local shape, length = node.shape, node.shape[axis]
  local coordinates = tree.cast(views.coordinate(shape, axis), length <= 1 << 32 and "uint" or "long")
  local keys, origins = call:compute(exchanged(node, shape, axis)), call:compute(exchanged(coordinates, shape, axis))
  sort_rows.sort(call, { keys = keys, values = origins, length = length, descending = descending })
  return keys, origins
end

---@param coordinates clw.internal.Node
---@return clw.internal.Node indices
function sort.from_one(coordinates) return tree.apply(FROM_ONE, "long", coordinates) end

---@class clw.ops.SortOptions: clw.ops.DeviceOptions
---@field axis? integer Sorts each line along this axis by itself. Default: all elements, in flat order.
---@field values? clw.Memory Elements of any type that move with their keys.
---@field descending? boolean Puts the greatest key first.

---Sorts the elements in place. Equal keys keep their order, and NaN comes last in both directions.
---@param keys clw.Memory
---@param options? clw.ops.SortOptions
---@return clw.Memory keys
function methods.sort(keys, options)
  local call = Call.new("ops.sort", IN_PLACE, options)
  local values, descending = call.options.values, call.options.descending
  call:admit("keys", keys, true)
  call:require_writable("keys", keys)
  local shape = keys.shape
  if values ~= nil then
    call:admit_items("values", values)
    call:require_writable("values", values)
    call:require_shape("values", values, shape, "keys")
    call:require_apart("values", values, "keys", keys)
  end
  local axis = call.options.axis and call:axis(call.options.axis, #shape)
  if not axis or is_innermost(shape, axis) then
    sort_rows.sort(call, { keys = keys, values = values, length = shape[axis], descending = descending })
    return keys
  end
  local key_rows <close> = call:compute(exchanged(call:operand("keys", keys), shape, axis))
  local value_rows <close> = values and call:compute(exchanged(call:items("values", values), shape, axis))
  sort_rows.sort(call, { keys = key_rows, values = value_rows, length = shape[axis], descending = descending })
  call:assign(keys, exchanged(results.node(key_rows), shape, axis))
  if values and value_rows then call:assign(values, exchanged(results.node(value_rows), shape, axis)) end
  return keys
end

---@class clw.ops.SortedOptions: clw.ops.DeviceOptions
---@field axis? integer Default: the last.
---@field descending? boolean Puts the greatest element first.
---@field stable? boolean Changes nothing: equal elements always keep their order.

---A copy that is sorted along an axis. NaN comes last in both directions.
---@param x clw.Memory
---@param options? clw.ops.SortedOptions
---@return clw.Memory
function methods.sorted(x, options)
  local call = Call.new("ops.sorted", COPYING, options)
  local node = call:operand("x", x)
  local shape, axis = node.shape, call:axis(call.options.axis, #node.shape)
  local keys = call:compute(exchanged(node, shape, axis))
  sort_rows.sort(call, { keys = keys, length = shape[axis], descending = call.options.descending })
  if is_innermost(shape, axis) then return keys end
  local rows <close> = keys
  return call:compute(exchanged(results.node(rows), shape, axis))
end

---The indices from 1 that sort `x` along an axis. Equal elements keep their order, and NaN comes last.
---@param x clw.Memory
---@param options? clw.ops.SortedOptions
---@return clw.Memory
function methods.argsort(x, options)
  local call = Call.new("ops.argsort", COPYING, options)
  local node = call:operand("x", x)
  local shape, axis = node.shape, call:axis(call.options.axis, #node.shape)
  if shape[axis] == 1 then return call:compute(tree.scalar(1, "long", shape)) end
  local keys, origins <close> = sort.with_origins(call, node, axis, call.options.descending)
  keys:release()
  return call:compute(sort.from_one(exchanged(results.node(origins), shape, axis)))
end

return sort
