-- Reading and assigning `m[{...}]`, `m[mask]` and `m[indices]`. The same view picks a tree's values for reading, and
-- the places of `tree.index` for assigning.
local Call = require "clw.internal.ops.call"
local assign = require "clw.internal.array.assign"
local assigned = require "clw.internal.ops.assigned"
local checks = require "clw.internal.checks"
local compact = require "clw.internal.ops.compact"
local host_indexing = require "clw.internal.ops.host_indexing"
local indices = require "clw.internal.ops.indices"
local private = require("clw.core").private
local results = require "clw.internal.array.results"
local scatter = require "clw.internal.ops.scatter"
local shapes = require "clw.internal.array.shapes"
local subscript = require "clw.internal.ops.subscript"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"
local views = require "clw.internal.array.views"

local context_of = private.deferral.context_of

local metamethods = {}

---@param memory clw.Memory
---@return boolean
local function is_on_device(memory) return context_of(memory) ~= nil or memory.kind == "stream" end

---@param call clw.internal.Call
---@param index clw.Memory
local function refuse_bytes(call, index)
  if index.dtype ~= "uchar" and index.dtype ~= "char" then return end
  call:refuse(("the index holds %s, which could be a mask or positions"):format(index.dtype),
    'for a mask, write x:astype("bool"); for positions, m:take(x), with {base = 0} if they count from 0')
end

---The list that a key stands for.
---@param call clw.internal.Call
---@param key any
---@param shape clw.internal.Shape
---@return table
local function as_list(call, key, shape)
  if type(key) == "table" then return key end
  if checks.class_of(key) ~= "memory" then subscript.refuse_kind("the key", key) end
  refuse_bytes(call, key)
  if key.dtype == "bool" and shapes.of(key.shape) ~= shape then
    call:refuse(("the mask has the shape %s, but m has %s"):format(shapes.show(key.shape), shapes.show(shape)),
      "m[mask] picks elements; to pick along one dimension, write m[{mask}] or m[{{}, mask}]")
  elseif key.dtype ~= "bool" and #shape ~= 1 then
    call:refuse(("m[indices] needs one dimension, but m has the shape %s"):format(shapes.show(shape)),
      "to pick rows, write m[{indices}]; to pick elements in flat order, m:reshape(-1)[indices]")
  end
  return { key }
end

---@param call clw.internal.Call
---@param selector clw.internal.Selector
---@param shape clw.internal.Shape
---@return clw.internal.Node
local function mask_of(call, selector, shape)
  local mask = call:operand("the mask", selector.memory)
  for at, length in ipairs(mask.shape) do
    local axis = selector.axis + at - 1
    if length ~= shape[axis] then
      call:refuse(("the mask has the shape %s, and m has %s: axis %d has the lengths %d and %d")
        :format(shapes.show(mask.shape), shapes.show(shape), axis, length, shape[axis]),
        "a mask has an element for each position along its axis; m[{{}, mask}] picks columns")
    end
  end
  return mask
end

---The coordinates that the selectors give, by axis, and the shape to which they broadcast.
---@param call clw.internal.Call
---@param selectors clw.internal.Selector[]
---@param shape clw.internal.Shape
---@return table<integer, clw.internal.Node>
---@return clw.internal.Shape
local function points_of(call, selectors, shape)
  local along, points = {}, shapes.SCALAR
  for _, selector in ipairs(selectors) do
    local axis = selector.axis
    if selector.memory.dtype == "bool" then
      local mask = mask_of(call, selector, shape)
      if #mask.shape == 0 then call:refuse("the mask has no dimensions", "give it one with mask:reshape(1)") end
      local rest = results.node(compact.places(call, mask))
      for at = #mask.shape, 2, -1 do
        rest, along[axis + at - 1] = views.divide(rest, math.max(mask.shape[at], 1), mask.shape.count)
      end
      along[axis] = rest
    else
      local name = #shape > 1 and ("the indices for axis %d"):format(axis) or "the indices"
      refuse_bytes(call, selector.memory)
      along[axis] = indices.checked(call, name, call:operand(name, selector.memory), shape[axis], 1)
    end
    points = shapes.broadcast(points, along[axis].shape, call.name)
  end
  return along, points
end

---As in NumPy, the axes of the points stand where the numbers and the selectors stood if those are neighbours, and
---otherwise first.
---@param node clw.internal.Node
---@param picks table<integer, integer|integer[]>
---@param along table<integer, clw.internal.Node>
---@param points clw.internal.Shape
---@return clw.internal.Node
local function pick_points(node, picks, along, points)
  local source, kept, extents, before = views.slice(node, picks), {}, {}, nil
  for axis = 1, #node.shape do
    local is_number = math.type(picks[axis]) ~= nil
    if not is_number then kept[#kept + 1] = along[axis] or #extents + 1 end
    if is_number or along[axis] then
      before = (before == nil or before == #extents) and #extents or 0
    else
      extents[#extents + 1] = source.shape[#kept]
    end
  end
  local stretched = { table.unpack(points) }
  for _ = before + 1, #extents do stretched[#stretched + 1] = 1 end
  for at, length in ipairs(points) do table.insert(extents, before + at, length) end
  local shape = shapes.of(extents)
  for at, own in ipairs(kept) do
    kept[at] = math.type(own) and views.coordinate(shape, own > before and own + #points or own)
      or views.reshape(views.broadcast(own, points), shapes.of(stretched))
  end
  return tree.gather(source, table.unpack(kept))
end

---The one selector, if it is a mask.
---@param selectors clw.internal.Selector[]
---@return clw.internal.Selector?
local function only_mask(selectors)
  return #selectors == 1 and selectors[1].memory.dtype == "bool" and selectors[1] or nil
end

---@param call clw.internal.Call
local function refuse_selectors_on_host(call)
  call:refuse("m is a host array, which takes only numbers and ranges",
    "for masks and index arrays, copy it to the device with ctx:buffer(array)")
end

---@param m any
---@return clw.internal.Shape
local function shape_of(m)
  if not context_of(m) then checks.check_object(m, "memory", "what is indexed") end
  return results.shape(m)
end

function metamethods.__pick(m, key)
  local call, shape = Call.new(subscript.NAME, Call.NO_OPTIONS), shape_of(m)
  local picks, selectors, element = subscript.read(as_list(call, key, shape), shape)
  if element then return m[element] end
  if not is_on_device(m) then
    if selectors then refuse_selectors_on_host(call) end
    return host_indexing.read(m, views.slice(tree.index(shape), picks))
  end
  local node = call:items("m", m)
  if not selectors then return call:result(views.slice(node, picks), true) end
  local mask = only_mask(selectors)
  if mask and #mask.memory.shape == #shape then
    local selected = compact.selected(call, mask_of(call, mask, shape), node)
    private.make_readonly(selected)
    return selected
  end
  return call:result(pick_points(node, picks, points_of(call, selectors, shape)), true)
end

---Writes one value wherever a mask is true. That needs no list of the places, and so no wait.
---@param call clw.internal.Call
---@param m clw.Memory
---@param picks table<integer, integer|integer[]>
---@param selector clw.internal.Selector
---@param value clw.internal.Node
local function fill_where(call, m, picks, selector, value)
  local node = call:items("m", m)
  local mask = mask_of(call, selector, node.shape)
  local extents = { table.unpack(mask.shape) }
  for axis = selector.axis + #mask.shape, #node.shape do
    if not math.type(picks[axis]) then extents[#extents + 1] = 1 end
  end
  local chosen = tree.select(views.reshape(mask, shapes.of(extents)), value, views.slice(node, picks))
  call:assign(m, chosen, next(picks) and views.slice(tree.index(node.shape), picks))
end

function metamethods.__assign(m, key, value)
  if type(key) == "table" and next(key) == nil and assign.alike(subscript.NAME, m, value) then return end
  local call, shape, dtype = Call.new(subscript.NAME, Call.NO_OPTIONS), shape_of(m), m.struct or m.dtype
  local picks, selectors, element = subscript.read(as_list(call, key, shape), shape)
  if element and checks.class_of(value) ~= "memory" and not (type(value) == "table" and types.scalars[dtype]) then
    m[element] = value
    return
  end
  call:require_writable("m", m)
  local places = next(picks) and not selectors and views.slice(tree.index(shape), picks) or nil
  local on_host = not is_on_device(m)
  if on_host and selectors then refuse_selectors_on_host(call) end
  if on_host and checks.class_of(value) == "memory" and value.kind == "stream" then
    m = value.context:stream(m)
  elseif on_host then
    local memory = assigned.memory(call, value, dtype)
    places = places or tree.index(shape)
    return host_indexing.assign(m, places, memory, assigned.shape(memory.shape, #places.shape), call.name)
  end
  call:admit_items("m", m)
  call:require_movable("m", dtype)
  local node = assigned.node(call, value, dtype, m.kind == "stream")
  if not selectors then return call:assign(m, assigned.fitted(node, places and places.shape or shape), places) end
  local mask = only_mask(selectors)
  if mask and node.shape.count == 1 then return fill_where(call, m, picks, mask, views.reshape(node, shapes.SCALAR)) end
  if m.kind == "stream" then
    call:refuse("m is a stream, which is written tile by tile, and so not at positions that memory gives",
      "assign to ranges, or choose each element, as in m[{}] = mask:where(x, m)", "clw-unsupported")
  end
  places = pick_points(tree.index(shape), picks, points_of(call, selectors, shape))
  node = assigned.fitted(node, places.shape)
  shapes.check_stretches(node.shape, places.shape, call.name)
  if mask then return call:assign(m, node, places) end
  scatter.set(call, m, places, node)
end

return { metamethods = metamethods }
