-- The right side of an assignment. A Lua value converts as in `m[i] = v`, and memory as by `astype`, except that
-- floats do not become integers.
local checks = require "clw.internal.checks"
local core = require "clw.core"
local results = require "clw.internal.array.results"
local shapes = require "clw.internal.array.shapes"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"
local views = require "clw.internal.array.views"

local context_of = core.private.deferral.context_of

local assigned = {}

---@param value any
---@param dtype clw.Dtype
---@return clw.Memory
local function cell_of(value, dtype)
  local cell = core.array(dtype, { shape = {} })
  cell[1] = value
  return cell
end

---@param call clw.internal.Call
---@param value clw.Memory
---@param dtype clw.Dtype
local function check_converts(call, value, dtype)
  local own = value.struct or value.dtype
  if own == dtype then return end
  local name = checks.type_facts(dtype).name
  if not (types.scalars[own] and types.scalars[dtype]) then
    call:refuse(("the value holds %s, which does not convert to %s"):format(value.dtype, name),
      "only scalar types convert; m:reinterpret views the same bytes as another type")
  elseif types.scalars[own].float and not types.scalars[dtype].float and dtype ~= "bool" then
    call:refuse(("the value holds %s, whose fractions %s would lose"):format(own, name),
      ("convert it first: x:astype(%q) truncates, and x:round():astype(%q) rounds"):format(name, name))
  end
end

---The value as memory: itself, or a host array of this type.
---@param call clw.internal.Call
---@param value any
---@param dtype clw.Dtype
---@return clw.Memory
function assigned.memory(call, value, dtype)
  if checks.class_of(value) == "memory" then
    check_converts(call, value, dtype)
    return value
  elseif type(value) ~= "table" then
    return cell_of(value, dtype)
  elseif types.scalars[dtype] then
    return core.array(dtype, value)
  end
  -- A table is one vector or struct if it can be.
  local cell, failure = core.try(cell_of, value, dtype)
  if not cell and type(value[1]) ~= "table" then error(failure) end
  return cell or core.array(dtype, value)
end

---A value's shape without the leading axes of length 1 that `rank` has no room for.
---@param shape integer[]
---@param rank integer
---@return clw.internal.Shape
function assigned.shape(shape, rank)
  local first = 1
  while #shape - first >= rank and shape[first] == 1 do first = first + 1 end
  return shapes.of { table.unpack(shape, first) }
end

---The tree without the leading axes of length 1 that the places' shape has no room for.
---@param node clw.internal.Node
---@param shape clw.internal.Shape
---@return clw.internal.Node
function assigned.fitted(node, shape)
  return #node.shape > #shape and views.reshape(node, assigned.shape(node.shape, #shape)) or node
end

---The value as a tree of this type.
---@param call clw.internal.Call
---@param value any
---@param dtype clw.Dtype
---@param to_stream? boolean A host array then streams too.
---@return clw.internal.Node
function assigned.node(call, value, dtype, to_stream)
  local memory = assigned.memory(call, value, dtype)
  local node
  if context_of(memory) or memory.kind == "stream" then
    node = call:items("the value", memory)
  elseif memory ~= value and type(value) ~= "table" and types.scalars[dtype] then
    return tree.scalar(memory[1], dtype --[[@as string]])
  elseif to_stream and memory == value then
    node = results.node(memory)
    call:require_movable("the value", node.dtype)
  else
    node = results.node(call.context:buffer(memory, { label = call.name }))
    call:require_movable("the value", node.dtype)
  end
  return tree.cast(node, dtype --[[@as string]])
end

return assigned
