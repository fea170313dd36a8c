-- `m[{...}]` with numbers and ranges on host arrays, which needs no OpenCL.
local core = require "clw.core"
local shapes = require "clw.internal.array.shapes"
local tree = require "clw.internal.array.tree"
local checks = require "clw.internal.checks"
local views = require "clw.internal.array.views"

local host_indexing = {}

---@param memory clw.Memory
---@param places clw.internal.Node
---@param flat integer Which of the places, from 0.
---@return clw.Memory
local function element_view(memory, places, flat)
  local position = places.offset + 1
  for axis = #places.shape, 1, -1 do
    position, flat = position + flat % places.shape[axis] * places.strides[axis], flat // places.shape[axis]
  end
  return memory:slice(position, position)
end

---@param to clw.Memory
---@param to_places clw.internal.Node
---@param from clw.Memory
---@param from_places clw.internal.Node
local function copy(to, to_places, from, from_places)
  if not checks.type_facts(to.struct or to.dtype).has_pointers then
    return core.private.copy_strided(to, to_places, from, from_places, { table.unpack(to_places.shape) })
  end
  -- Only `write` keeps alive what a pointer leads to.
  for flat = 0, to_places.shape.count - 1 do
    element_view(to, to_places, flat):write(element_view(from, from_places, flat))
  end
end

---@param m clw.Memory
---@param places clw.internal.Node A view of `tree.index`, by numbers and ranges.
---@return clw.Memory
function host_indexing.read(m, places)
  local result = core.array(m.struct or m.dtype, { shape = { table.unpack(places.shape) } }, { uninitialized = true })
  copy(result, tree.index(places.shape), m, places)
  core.private.make_readonly(result)
  return result
end

---@param m clw.Memory
---@param places clw.internal.Node
---@param value clw.Memory Of any kind, and of a type that converts to that of `m`.
---@param shape clw.internal.Shape That of the value.
---@param name string For errors.
function host_indexing.assign(m, places, value, shape, name)
  shapes.check_stretches(shape, places.shape, name)
  local copied <close> = (value.kind == "buffer" or value.kind == "svm" or value:overlaps(m)) and value:read() or nil
  copy(m, places, copied or value, views.broadcast(tree.index(shape), places.shape))
end

return host_indexing
