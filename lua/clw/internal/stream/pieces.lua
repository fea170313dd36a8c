-- Streams that are put together from ranges of others: joined, padded or rolled. On a buffer those are gathers, which
-- need their source whole. Here each piece is stored in a pass of its own.
local pass = require "clw.internal.stream.pass"
local shapes = require "clw.internal.array.shapes"
local sources = require "clw.internal.stream.sources"
local types = require "clw.internal.array.types"
local views = require "clw.internal.array.views"

-- More pieces than this come from a small array that is repeated, which is better gathered.
local MOST_PIECES = 256
-- A file is written run by run, and shorter ones cost more in calls than a temporary array does.
local LEAST_RUN_BYTES = 2048

local pieces = {}

---@alias clw.internal.Picks table<integer, integer[]> `{first, count}` by axis, as `views.slice` takes them.

---@param nodes clw.internal.Node[]
---@param array clw.Memory
---@return boolean
local function reads(nodes, array)
  local found = false
  sources.each_load(nodes, function(load)
    local read = load.streamed and load.memory.array
    found = found or read and not read.released and read:overlaps(array) or false
  end)
  return found
end

---Whether the pieces cannot go straight to their places, or only slowly.
---@param to clw.internal.Destination
---@param parts clw.internal.Node[]
---@param boxes clw.internal.Picks[]
---@return boolean
local function needs_temporary(to, parts, boxes)
  if not to.writer then return to.array ~= nil and not to.is_new and reads(parts, to.array) end
  local runs = 0
  for _, box in ipairs(boxes) do
    local places = views.slice(to.places, box)
    runs = runs + places.shape.count // shapes.run_of(places.shape, places.strides) - 1
  end
  return runs * LEAST_RUN_BYTES > to.places.shape.count * types.size(to.dtype)
end

---@param work clw.internal.Work
---@param shape clw.internal.Shape
---@param parts clw.internal.Node[] At least one. They have one type, and elements.
---@param boxes clw.internal.Picks[] Where each goes. Together they cover the shape once.
---@return clw.internal.Node
function pieces.joined(work, shape, parts, boxes)
  if #parts == 1 then return parts[1] end
  local function store(to, kept)
    for at, part in ipairs(kept) do pass.store(work, part, sources.at(to, views.slice(to.places, boxes[at]))) end
  end
  local function write(to, ...)
    local kept = { ... }
    if not needs_temporary(to, kept, boxes) then return store(to, kept) end
    pass.through_temporary(work, to, function(temporary) store(temporary, kept) end)
  end
  return sources.later(work, { dtype = parts[1].dtype, shape = shape, inputs = parts, write = write,
    stores_inputs = true })
end

---The run of an axis that begins at a coordinate, which may lie beyond either end.
---@param from integer
---@param length integer
---@param mode clw.internal.PadMode
---@return integer first
---@return integer most
---@return integer step
local function run_at(from, length, mode)
  if mode == "wrap" and length > 1 then return from % length, length - from % length, 1 end
  if mode == "reflect" and length > 1 then
    local period = 2 * (length - 1)
    local phase = from % period
    if phase < length then return phase, length - phase, 1 end
    return period - phase, period - phase, -1
  end
  if from < 0 then return 0, -from, 0 end
  if from >= length then return length - 1, math.maxinteger, 0 end
  return from, length - from, 1
end

---A box of a tree that goes on beyond its edges, as `pad` has it. Nil if that takes too many pieces.
---@param work clw.internal.Work
---@param node clw.internal.Node With elements.
---@param box clw.internal.Picks For all axes, with elements.
---@param mode clw.internal.PadMode
---@param fill? clw.internal.Node The constant.
---@return clw.internal.Node?
function pieces.extended(work, node, box, mode, fill)
  local parts, boxes, extents = {}, {}, {}
  local function divide(axis, picks, places, is_outside)
    if axis > #node.shape then
      local part = views.slice(node, picks)
      parts[#parts + 1] = is_outside and fill and views.broadcast(fill, part.shape) or part
      boxes[#parts] = { table.unpack(places) }
      return
    end
    local from, count, done = box[axis][1], box[axis][2], 0
    extents[axis] = count
    while done < count and #parts <= MOST_PIECES do
      local first, most, step = run_at(from + done, node.shape[axis], mode)
      most = math.min(most, count - done)
      picks[axis], places[axis] = { first, most, step }, { done, most }
      divide(axis + 1, picks, places, is_outside or step == 0)
      done = done + most
    end
  end
  divide(1, {}, {}, false)
  return #parts <= MOST_PIECES and pieces.joined(work, shapes.of(extents), parts, boxes) or nil
end

return pieces
