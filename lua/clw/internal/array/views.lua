-- Index maps: the same elements in another arrangement, as a new tree.
--
-- Ranges, flips, transposes, broadcasts and most reshapes only change the offsets and strides of the leaves, and so
-- cost nothing for each element. Every other arrangement is a gather, by coordinates that are trees of longs;
-- remap.lua pads, rolls and joins that way.
--
-- Nothing here checks its arguments. Axes count from 1, and coordinates from 0.
local division = require "clw.internal.array.division"
local shapes = require "clw.internal.array.shapes"
local tree = require "clw.internal.array.tree"

local type = type

local views = {}

---@param old integer[]
---@param rank integer
---@return integer[]
local function widened(old, rank)
  local strides = { nil, nil }
  for axis = 1, rank do strides[axis] = old[axis - rank + #old] or 0 end
  return strides
end

---A leaf's strides along the axes of a tree that has `rank` of them.
---@param leaf clw.internal.Node
---@param rank integer
---@return integer[]
function views.strides_in(leaf, rank)
  local own = leaf.strides --[[@as integer[] ]]
  return #own == rank and own or widened(own, rank)
end

---Gives every leaf the strides, and the further offset, that `map` makes of its own. Nil if `map` finds none.
---@param node clw.internal.Node
---@param from clw.internal.Shape The root's.
---@param shape clw.internal.Shape
---@param map fun(strides: integer[], how: any, from: clw.internal.Shape): integer[]?, integer?
---@param how any
---@param done? table<clw.internal.Node, clw.internal.Node>
---@return clw.internal.Node?
local function rearrange(node, from, shape, map, how, done)
  if node.strides then
    local strides, shift = map(views.strides_in(node, #from), how, from)
    if not strides then return nil end
    for axis = 1, #shape do
      if shape[axis] == 1 then strides[axis] = 0 end
    end
    local offset = node.offset + (shift or 0)
    return node.memory and tree.load(node.memory, node.dtype, shape, offset, strides)
      or tree.index(shape, offset, strides)
  elseif node.value then
    return tree.scalar(node.value, node.dtype --[[@as string]], shape)
  end
  local inputs = {}
  done = done or {}
  for at = 1, #node do
    local input = node[at]
    inputs[at] = done[input] or rearrange(input, from, shape, map, how, done)
    if not inputs[at] then return nil end
    if input.stamp then done[input] = inputs[at] end
  end
  return tree.rebuild(node, inputs, shape)
end

---@param old integer[]
---@param picks table<integer, integer|integer[]>
---@return integer[] strides
---@return integer shift
local function picked(old, picks)
  local strides, rank, shift = { nil, nil }, 0, 0
  for axis = 1, #old do
    local pick, stride = picks[axis], old[axis]
    if not pick then
      rank = rank + 1
      strides[rank] = stride
    elseif type(pick) == "table" then
      rank, shift = rank + 1, shift + pick[1] * stride
      strides[rank] = stride * (pick[3] or 1)
    else
      shift = shift + pick * stride
    end
  end
  return strides, shift
end

---For each axis, nil keeps it whole, a coordinate drops it, and `{first, count, step}` is a range. The step is 1 by
---default, and may be negative.
---@param node clw.internal.Node
---@param picks table<integer, integer|integer[]>
---@return clw.internal.Node
function views.slice(node, picks)
  local from, extents, rank = node.shape, { nil, nil }, 0
  for axis = 1, #from do
    local pick = picks[axis]
    local extent = not pick and from[axis] or type(pick) == "table" and pick[2]
    if extent then
      rank = rank + 1
      extents[rank] = extent
    end
  end
  return rearrange(node, from, shapes.of(extents), picked, picks) --[[@as clw.internal.Node]]
end

---@param list integer[]
---@param axes integer[]
---@return integer[]
local function permuted(list, axes)
  local result = { nil, nil }
  for at = 1, #axes do result[at] = list[axes[at]] end
  return result
end

---Axis k of the result is axis `axes[k]` of the node.
---@param node clw.internal.Node
---@param axes integer[]
---@return clw.internal.Node
function views.permute(node, axes)
  return rearrange(node, node.shape, shapes.of(permuted(node.shape, axes)), permuted, axes) --[[@as clw.internal.Node]]
end

---Swaps the last two axes.
---@param node clw.internal.Node
---@return clw.internal.Node
function views.transposed(node)
  local axes = shapes.axes(node.shape)
  axes[#axes - 1], axes[#axes] = #axes, #axes - 1
  return views.permute(node, axes)
end

---@param node clw.internal.Node
---@param shape clw.internal.Shape One that the node's stretches to.
---@return clw.internal.Node
function views.broadcast(node, shape)
  if node.shape == shape then return node end
  return rearrange(node, node.shape, shape, widened, #shape) --[[@as clw.internal.Node]]
end

---The strides that walk the same places in the same order under another shape, if there are any.
---@param old integer[]
---@param to clw.internal.Shape
---@param from clw.internal.Shape
---@return integer[]?
local function restride(old, to, from)
  if to.count == 0 then return { table.unpack(to.strides) } end
  local strides, axis, left, stride = {}, #from, 1, 0
  for new = #to, 1, -1 do
    -- `left` elements lie `stride` apart. Old axes join them for as long as they go on in the same steps.
    while left % to[new] ~= 0 do
      if left == 1 then
        stride = old[axis]
      elseif from[axis] > 1 and old[axis] ~= stride * left then
        return nil
      end
      left, axis = left * from[axis], axis - 1
    end
    strides[new], left, stride = stride, left // to[new], stride * to[new]
  end
  return strides
end

---@type table<string, clw.internal.Row>
local INDEX_ROWS = {
  quotient = { c = "DIVIDE_INT($1, $2, $3)", cost = 3 },
  long_quotient = { c = "DIVIDE_LONG($1, $2, $3)", cost = 6 },
  remainder = { c = "$1 - $2 * $3" },
  clamp = { c = "$1 < $2 ? $2 : $1 > $3 ? $3 : $1" },
}

---The quotient and the remainder of longs from 0 to below `bound`, without a division.
---@param index clw.internal.Node
---@param divisor integer 1 or more.
---@param bound? integer Default: any long. Up to 2^31 is faster.
---@return clw.internal.Node quotient
---@return clw.internal.Node remainder
function views.divide(index, divisor, bound)
  local short = bound ~= nil and math.max(bound, divisor) <= division.INT_LIMIT
  local multiplier, shift = division.magic(divisor, not short)
  local quotient = tree.apply(short and INDEX_ROWS.quotient or INDEX_ROWS.long_quotient, "long", index,
    tree.scalar(multiplier, short and "int" or "long"), tree.scalar(shift, "int"))
  return quotient, tree.apply(INDEX_ROWS.remainder, "long", index, quotient, tree.scalar(divisor, "long"))
end

---@param index clw.internal.Node
---@param least integer
---@param greatest integer
---@return clw.internal.Node
function views.clamp(index, least, greatest)
  return tree.apply(INDEX_ROWS.clamp, "long", index, tree.scalar(least, "long"), tree.scalar(greatest, "long"))
end

---The `count` numbers from `first` up, along one of `rank` axes.
---@param rank integer
---@param axis integer
---@param first integer
---@param count integer
---@return clw.internal.Node
function views.ramp(rank, axis, first, count)
  local extents = { count }
  for later = 2, rank - axis + 1 do extents[later] = 1 end
  return tree.index(shapes.of(extents), first)
end

---Each element's coordinate along one axis.
---@param shape clw.internal.Shape
---@param axis integer
---@return clw.internal.Node
function views.coordinate(shape, axis)
  local strides = {}
  for at = 1, #shape do strides[at] = at == axis and shape[at] > 1 and 1 or 0 end
  return tree.index(shape, 0, strides)
end

---The same elements in flat order. It also adds and removes axes of length 1.
---@param node clw.internal.Node
---@param shape clw.internal.Shape With as many elements.
---@return clw.internal.Node
function views.reshape(node, shape)
  local from = node.shape
  if from == shape then return node end
  local reshaped = rearrange(node, from, shape, restride, shape)
  if reshaped then return reshaped end
  local coordinates, rest = {}, tree.index(shape)
  for axis = #from, 2, -1 do rest, coordinates[axis] = views.divide(rest, from[axis], from.count) end
  coordinates[1] = rest
  return tree.gather(node, table.unpack(coordinates, 1, #from))
end

---@param node clw.internal.Node
---@return clw.internal.Node
function views.flattened(node) return views.reshape(node, shapes.of { node.shape.count }) end

---@param old integer[]
---@param window integer[]
---@return integer[]
local function with_window_axes(old, window)
  local strides = { table.unpack(old) }
  for axis, extent in ipairs(window) do strides[#strides + 1] = extent > 1 and old[axis] or nil end
  return strides
end

---A window at each place where it fits. Its axes that are longer than 1 follow the node's.
---@param node clw.internal.Node
---@param window integer[] An extent for each axis.
---@return clw.internal.Node
function views.slid(node, window)
  local extents = {}
  for axis, extent in ipairs(window) do extents[axis] = node.shape[axis] - extent + 1 end
  for _, extent in ipairs(window) do extents[#extents + 1] = extent > 1 and extent or nil end
  return rearrange(node, node.shape, shapes.of(extents), with_window_axes, window) --[[@as clw.internal.Node]]
end

---The elements that such windows cover, each once.
---@param node clw.internal.Node
---@param window integer[]
---@return clw.internal.Node
function views.unslid(node, window)
  local places, within = {}, {}
  for axis, extent in ipairs(window) do
    places[axis] = views.ramp(#window, axis, 0, node.shape[axis] + extent - 1)
    if extent > 1 then
      local last = node.shape[axis] - 1
      within[#within + 1] = views.clamp(views.ramp(#window, axis, -last, last + extent), 0, extent - 1)
      places[axis] = views.clamp(places[axis], 0, last)
    end
  end
  return tree.gather(node, table.unpack(table.move(within, 1, #within, #places + 1, places)))
end

---Picks along one axis, whose place the axes of `index` take.
---@param node clw.internal.Node
---@param axis integer
---@param index clw.internal.Node Longs within that axis.
---@return clw.internal.Node
function views.take(node, axis, index)
  local from, rank = node.shape, #index.shape
  local extents, own = table.move(from, 1, axis - 1, 1, {}), table.move(index.shape, 1, rank, 1, {})
  table.move(own, 1, rank, axis, extents)
  for later = axis + 1, #from do extents[#extents + 1], own[#own + 1] = from[later], 1 end
  local shape, coordinates = shapes.of(extents), {}
  for at = 1, #from do
    coordinates[at] = at == axis and views.reshape(index, shapes.of(own))
      or views.coordinate(shape, at < axis and at or at + rank - 1)
  end
  return tree.gather(node, table.unpack(coordinates))
end

return views
