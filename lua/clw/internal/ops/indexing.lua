-- Reading and assigning `m[{...}]`.
local Call = require "clw.internal.ops.call"
local clw = require "clw.core"
local results = require "clw.internal.array.results"
local shapes = require "clw.internal.array.shapes"
local subscript = require "clw.internal.ops.subscript"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"
local views = require "clw.internal.array.views"

local metamethods = {}

---@param call clw.internal.Call
---@param value any
---@param dtype clw.Dtype
---@return clw.internal.Node
local function assigned(call, value, dtype)
  if type(value) == "table" then return results.node(call.context:buffer(dtype, value)) end
  if type(value) == "userdata" then
    local node = call:items("the value", value)
    if node.dtype ~= dtype and types.kind(node.dtype) == "float" and types.kind(dtype) ~= "float" then
      call:refuse(("the value holds %s, but m holds %s"):format(node.dtype, dtype), "convert it with astype")
    end
    return tree.cast(node, dtype)
  end
  local cell = clw.array(dtype, 1)
  cell[1] = value
  return tree.scalar(cell[1], dtype)
end

function metamethods.__pick(m, key)
  if type(key) ~= "table" then subscript.refuse_kind("the key", key) end
  local picks, selectors, element = subscript.read(key, shapes.of(m.shape))
  if element then return m[element] end
  local call = Call.new(subscript.NAME, Call.NO_OPTIONS)
  if selectors then call:refuse("an entry is memory", "give numbers and ranges") end
  return call:result(views.slice(call:items("m", m), picks), true)
end

function metamethods.__assign(m, key, value)
  if type(key) ~= "table" then subscript.refuse_kind("the key", key) end
  local call = Call.new(subscript.NAME, Call.NO_OPTIONS)
  call:admit_items("m", m)
  call:require_writable("m", m)
  local node = assigned(call, value, m.struct or m.dtype)
  if next(key) == nil then return call:assign(m, node) end
  local shape = shapes.of(m.shape)
  local picks, selectors = subscript.read(key, shape)
  if selectors then call:refuse("an entry is memory", "give numbers and ranges") end
  call:assign(m, node, views.slice(tree.index(shape), picks))
end

return { metamethods = metamethods }
