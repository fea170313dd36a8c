-- Writes values at a script's indices.
local Call = require "clw.internal.ops.call"
local assigned = require "clw.internal.ops.assigned"
local bins = require "clw.internal.ops.bins"
local checks = require "clw.internal.checks"
local indices_of = require "clw.internal.ops.indices"
local results = require "clw.internal.array.results"
local scatter = require "clw.internal.ops.scatter"
local shapes = require "clw.internal.array.shapes"
local tree = require "clw.internal.array.tree"

local OPTIONS = Call.accepting { op = checks.default(checks.choice("set", "add"), "set"),
  base = checks.default(checks.integer(0, 1), 1) }
local NUMBERS = checks.described(checks.one_or_list(checks.integer()), "memory of integers, or a list of them")

---@class clw.ops.Methods
local methods = {}

---@param call clw.internal.Call
---@param x clw.Memory
---@param indices any
---@return clw.internal.Node
local function indices_for(call, x, indices)
  if checks.class_of(indices) == "memory" then return call:operand("indices", indices) end
  local list = checks.argument(NUMBERS, indices, "the indices", call.name)
  for at, index in ipairs(list) do list[at] = index < 0 and index >= -#x and #x + index + call.options.base or index end
  return results.node(call.context:buffer("long", list, { label = call.name }))
end

---@param call clw.internal.Call
---@param x clw.Memory
---@param places clw.internal.Node
---@param values clw.internal.Node
local function add(call, x, places, values)
  local dtype = bins.total_type(call, x.dtype)
  if #x > places.shape.count or not bins.adds_directly(call, dtype) then return scatter.add(call, x, places, values) end
  local totals <close> = call:compute(tree.cast(results.node(x), dtype))
  bins.add(call, totals, places, values)
  call:assign(x, tree.cast(results.node(totals), x.dtype))
end

---@class clw.ops.PutOptions: clw.ops.DeviceOptions
---@field op? "set"|"add" With "set", the default, the last value for an index stays. "add" adds them all.
---@field base? 0|1 The index of the first element. Default: 1.

---Writes values into `x` at flat indices, which may repeat. The result is the same on every run.
---@param x clw.Memory
---@param indices clw.Memory|integer[]|integer A negative Lua number counts from the end.
---@param values clw.Memory|table|number|boolean They broadcast to the shape of the indices.
---@param options? clw.ops.PutOptions
---@return clw.Memory x
function methods.put(x, indices, values, options)
  local call = Call.new("ops.put", OPTIONS, options)
  call:admit_items("x", x)
  call:require_writable("x", x)
  local dtype, adds = x.struct or x.dtype, call.options.op == "add"
  call:require_movable("x", dtype)
  if values == nil then call:refuse("the values are missing", "give memory, a list or one value") end
  if adds and call:admit("x", x) == "bool" then
    call:refuse("x holds bool, which cannot be added to", 'add into x:astype("int"), or set the elements to true')
  end
  local places = indices_of.checked(call, "indices", indices_for(call, x, indices), #x, call.options.base)
  local node = assigned.fitted(assigned.node(call, values, dtype), places.shape)
  shapes.check_stretches(node.shape, places.shape, call.name)
  if places.shape.count == 0 then return x end
  node = results.before_stretching(call, node, places.shape)
  if adds then add(call, x, places, node) else scatter.set(call, x, places, node) end
  return x
end

return { methods = methods }
