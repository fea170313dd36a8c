-- A filter over a stream. The inner part reads the stream itself, and only thin slabs along the edges are padded.
--
-- A pass has no halo. So the window's axes are added to its shape, with the strides of the axes that they slide along,
-- and each box then holds all of its neighbours.
local pass = require "clw.internal.stream.pass"
local pieces = require "clw.internal.stream.pieces"
local shapes = require "clw.internal.array.shapes"
local sources = require "clw.internal.stream.sources"
local types = require "clw.internal.array.types"
local views = require "clw.internal.array.views"

---@class clw.internal.Filter
---@field dtype string Of the result.
---@field weights clw.internal.Node
---@field store fun(around: clw.internal.Node, weights: clw.Memory, out: clw.Memory) Where the window fits `around`.

---The results for the places at which the window fits.
---@param call clw.internal.Call
---@param around clw.internal.Node
---@param filter clw.internal.Filter
---@return clw.internal.Node
local function where_it_fits(call, around, filter)
  local window, rank = filter.weights.shape, #around.shape
  local slid = views.slid(around, window)
  local shape, whole, units = shapes.of { table.unpack(slid.shape, 1, rank) }, {}, { table.unpack(slid.shape) }
  for axis = rank + 1, #slid.shape do whole[axis], units[axis] = true, 1 end
  -- A dense copy of the box and its neighbours, and as many sums.
  local function scratch(extents)
    local size = 2 * types.size(around.dtype)
    for axis = 1, rank do size = size * (extents[axis] + window[axis] - 1) end
    return size
  end
  return sources.later(call, { dtype = filter.dtype, shape = shape, inputs = { slid, filter.weights },
    write = function(to, input, kept_weights)
      local weights <close> = call:compute(kept_weights)
      pass.run(call, { shape = input.shape, inputs = { input }, whole = whole, scratch = scratch,
        output = sources.at(to, views.reshape(to.places, shapes.of(units))),
      }, function(_, parts, out) filter.store(views.unslid(parts[1], window), weights, out) end)
    end })
end

---Nil if the window has too many axes, or reaches too far beyond the edges.
---@param call clw.internal.Call
---@param node clw.internal.Node With elements.
---@param filter clw.internal.Filter
---@param mode clw.internal.PadMode
---@param fill? clw.internal.Node
---@return clw.internal.Node?
local function filtered(call, node, filter, mode, fill)
  local window, rest, boxes, rank = filter.weights.shape, {}, {}, #node.shape
  for axis, length in ipairs(node.shape) do rest[axis], rank = { 0, length }, rank + math.min(window[axis] - 1, 1) end
  if rank > shapes.MOST_DIMENSIONS then return nil end
  for axis, length in ipairs(node.shape) do
    local before, after, inner = window[axis] // 2, (window[axis] - 1) // 2, length - window[axis] + 1
    for _, side in ipairs(inner > 0 and { { 0, before }, { length - after, after } } or {}) do
      rest[axis] = side
      boxes[#boxes + 1] = side[2] > 0 and { table.unpack(rest) } or nil
      rest[axis] = { before, inner }
    end
  end
  boxes[#boxes + 1] = rest

  local parts = {}
  for at, box in ipairs(boxes) do
    local needed = {}
    for axis, extent in ipairs(window) do needed[axis] = { box[axis][1] - extent // 2, box[axis][2] + extent - 1 } end
    local around = pieces.extended(call, node, needed, mode, fill)
    if not around then return nil end
    parts[at] = where_it_fits(call, around, filter)
  end
  return pieces.joined(call, node.shape, parts, boxes)
end

return filtered
