-- Arrangements that strides cannot give, as gathers: padding, rolling, repeating and joining. Nothing here checks its
-- arguments. ../stream/pieces.lua does the same for streams.
local shapes = require "clw.internal.array.shapes"
local tree = require "clw.internal.array.tree"
local views = require "clw.internal.array.views"

local remap = {}

---@alias clw.internal.PadMode "constant"|"edge"|"reflect"|"wrap"

---@type table<string, clw.internal.Row>
local ROWS = {
  within = { c = "(ulong)$1 < (ulong)$2" },
  folded = { c = "$1 < $2 - $1 ? $1 : $2 - $1" },
  wrapped_once = { c = "$1 < $2 ? $1 : $1 - $2" },
}

---@param name string
---@param dtype string
---@param index clw.internal.Node
---@param number integer
---@return clw.internal.Node
local function with_number(name, dtype, index, number)
  return tree.apply(ROWS[name], dtype, index, tree.scalar(number, "long"))
end

---@param node clw.internal.Node
---@param along table<integer, clw.internal.Node> The coordinates for the axes that change.
---@return clw.internal.Node
local function gathered(node, along)
  if next(along) == nil then return node end
  local rank = #node.shape
  for axis = 1, rank do along[axis] = along[axis] or views.ramp(rank, axis, 0, node.shape[axis]) end
  return tree.gather(node, table.unpack(along, 1, rank))
end

---`first` and the numbers after it, modulo `period`.
---@param rank integer
---@param axis integer
---@param first integer
---@param count integer
---@param period integer
---@return clw.internal.Node
local function cycle(rank, axis, first, count, period)
  local index = views.ramp(rank, axis, first % period, count)
  if first % period + count <= 2 * period then return with_number("wrapped_once", "long", index, period) end
  return (select(2, views.divide(index, period, period + count)))
end

---@param node clw.internal.Node With elements, unless the mode is "constant".
---@param widths integer[][] `{before, after}` for each axis.
---@param mode clw.internal.PadMode
---@param fill? clw.internal.Node The constant, of the node's type.
---@return clw.internal.Node
function remap.pad(node, widths, mode, fill)
  local rank, extents, along, insides = #node.shape, {}, {}, {}
  for axis, width in ipairs(widths) do extents[axis] = node.shape[axis] + width[1] + width[2] end
  local shape = shapes.of(extents)
  if node.shape.count == 0 then
    return shape.count == 0 and views.reshape(node, shape) or views.broadcast(fill --[[@as clw.internal.Node]], shape)
  end
  for axis, length in ipairs(node.shape) do
    local first, count = -widths[axis][1], extents[axis]
    if count > length and mode == "wrap" then
      along[axis] = cycle(rank, axis, first, count, length)
    elseif count > length and mode == "reflect" and length > 1 then
      local period = 2 * (length - 1)
      along[axis] = with_number("folded", "long", cycle(rank, axis, first, count, period), period)
    elseif count > length then
      local index = views.ramp(rank, axis, first, count)
      along[axis] = views.clamp(index, 0, length - 1)
      insides[#insides + 1] = mode == "constant" and with_number("within", "bool", index, length) or nil
    end
  end
  node = gathered(node, along)
  for _, inside in ipairs(insides) do node = tree.select(inside, node, fill --[[@as clw.internal.Node]]) end
  return node
end

---@param node clw.internal.Node
---@param shifts table<integer, integer> By axis.
---@return clw.internal.Node
function remap.roll(node, shifts)
  local along = {}
  for axis, shift in pairs(node.shape.count > 0 and shifts or {}) do
    local length = node.shape[axis]
    along[axis] = cycle(#node.shape, axis, length - shift % length, length, length)
  end
  return gathered(node, along)
end

---Repeats each element along an axis.
---@param node clw.internal.Node
---@param axis integer
---@param times integer
---@return clw.internal.Node
function remap.repeated(node, axis, times)
  local count = node.shape[axis] * times
  local index = views.ramp(#node.shape, axis, 0, count)
  return gathered(node, { [axis] = views.divide(index, math.max(times, 1), count) })
end

---Every part is read for every element, so this suits only a few.
---@param parts clw.internal.Node[] Of one type, with elements, and of one shape but for the axis.
---@param axis integer
---@param shape clw.internal.Shape Of the result.
---@return clw.internal.Node
function remap.concat(parts, axis, shape)
  local joined, start = nil, shape[axis]
  for at = #parts, 1, -1 do
    local part, length = parts[at], parts[at].shape[axis]
    start = start - length
    local index = views.ramp(#shape, axis, -start, shape[axis])
    if length > 1 and #parts > 1 then part = gathered(part, { [axis] = views.clamp(index, 0, length - 1) }) end
    joined = joined and tree.select(with_number("within", "bool", index, length), part, joined) or part
  end
  return joined --[[@as clw.internal.Node]]
end

return remap
