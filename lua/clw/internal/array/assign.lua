-- Writes a tree into memory that exists, however the two overlap.
--
-- The memory's old values may still be needed, by the tree itself or by pending results. If most of its buffer is about
-- to be written, they keep the old storage and the buffer gets new storage, so that a step such as
-- `u[{{2, -2}}] = u[{{1, -3}}] + u[{{3}}]` is one pass over the data. Otherwise the tree goes through a temporary.
local Target = require "clw.internal.array.target"
local private = require("clw.core").private
local results = require "clw.internal.array.results"
local schedule = require "clw.internal.array.schedule"
local shapes = require "clw.internal.array.shapes"
local streaming = require "clw.internal.array.streaming"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"
local views = require "clw.internal.array.views"

local locate, context_of = private.locate, private.deferral.context_of

local assign = {}

-- One copy of this many bytes takes no longer than several of its edges.
local SMALL_BUFFER = 128 * 1024

---Whether the tree reads a byte that is written for another of its elements.
---@param value clw.internal.Node
---@param target clw.internal.Node The whole of the memory, as a load.
---@param place clw.internal.Node?
---@return boolean
local function overlaps(value, target, place)
  local root, start = locate(target.memory)
  local size, found = types.size(target.dtype), false
  local least, greatest, strides, first = 0, target.shape.count - 1, target.strides, 0
  if place then strides, first = place.strides, place.offset end
  if place and strides then least, greatest = tree.span(place) end
  start = start + target.offset * size
  tree.each_load(value, function(load, gathered)
    local load_root, load_start = locate(load.memory)
    if found or load_root ~= root then return end
    local load_size, from, to = types.size(load.dtype), tree.span(load)
    if load_start + (to + 1) * load_size <= start + least * size then return end
    if load_start + from * load_size >= start + (greatest + 1) * size then return end
    found = gathered or not strides or load_size ~= size or load_start + load.offset * size ~= start + first * size
      or table.concat(views.strides_in(load, #strides), " ") ~= table.concat(strides, " ")
  end)
  return found
end

---Adds rows of bytes to a list for `private.renew`. None may cross a multiple of the pitch, which some drivers refuse.
---@param kept integer[]
---@param offset integer
---@param length integer
---@param rows integer
---@param pitch integer
local function keep(kept, offset, length, rows, pitch)
  local part = rows > 1 and math.min(length, pitch - offset % pitch) or length
  if part == 0 then return end
  table.move({ offset, part, rows, pitch }, 1, 4, #kept + 1, kept)
  keep(kept, offset + part, length - part, rows, pitch)
end

---The bytes of a buffer that lie outside a box of its elements. Nil if the places are no such box.
---@param place clw.internal.Node
---@param offset integer Of place 0.
---@param size integer Of an element.
---@param bytes integer Of the buffer.
---@return integer[]?
local function around(place, offset, size, bytes)
  if not place.strides then return nil end
  local least, greatest = tree.span(place)
  local first, stop = (offset + least) * size, (offset + greatest + 1) * size
  local kept, inner, inner_pitch = {}, size, size
  keep(kept, 0, first, 1, first)
  keep(kept, stop, bytes - stop, 1, bytes - stop)
  for axis = #place.shape, 1, -1 do
    local pitch = math.abs(place.strides[axis]) * size
    if place.shape[axis] > 1 then
      if pitch < inner or pitch % inner_pitch ~= 0 or 2 * inner <= pitch then return nil end
      keep(kept, first + inner, pitch - inner, (stop - first - inner) // pitch, pitch)
      inner, inner_pitch = inner + (place.shape[axis] - 1) * pitch, pitch == inner and inner_pitch or pitch
    end
  end
  return kept
end

---@param work clw.internal.Work
---@param memory clw.Memory
---@param target clw.internal.Node Its load.
---@param value clw.internal.Node
---@param place? clw.internal.Node
local function write(work, memory, target, value, place)
  local shape, offset = (place or target).shape, target.offset --[[@as integer]]
  if value.shape ~= shape then
    shapes.check_stretches(value.shape, shape, work.name)
    value = views.broadcast(results.before_stretching(work, value, shape), shape)
  end
  if shape.count == 0 then return end

  local _, _, bytes, is_read = locate(memory)
  local size, overlapping = types.size(target.dtype), nil
  if not is_read then overlapping = overlaps(value, target, place) end
  if (is_read or overlapping) and not work.wait then
    local whole, kept = shape.count * size == bytes, nil
    if not whole and not work.queue then
      kept = bytes <= SMALL_BUFFER and { 0, bytes, 1, bytes }
        or 2 * shape.count * size >= bytes and around(place or tree.index(shape), offset, size, bytes) or nil
    end
    if (whole or kept) and schedule.store(work, value, memory, offset, place, true, kept) then return end
  end

  if overlapping == nil then overlapping = overlaps(value, target, place) end
  local copy <close> = overlapping and schedule.compute(work, value) or nil
  schedule.store(work, copy and results.node(copy) or value, memory, offset, place)
end

---@param work clw.internal.Work
---@param memory clw.Memory
---@param value clw.internal.Node Of the memory's type. It stretches to the places' shape.
---@param place? clw.internal.Node Flat positions in the memory, from 0, of which no two are equal: any view of
---`tree.index(shape)`. Default: all of them.
function assign.tree(work, memory, value, place)
  if value.streamed or not context_of(memory) then
    local whole = streaming.assign(work, memory, value, place)
    if not whole then return end
    value = whole
  end
  write(work, memory, results.load(memory), value, place)
end

---Assigns to all of `memory` with less ado, if the value is memory just like it. Otherwise it does nothing.
---@param name string
---@param memory clw.Memory
---@param value any
---@return true?
function assign.alike(name, memory, value)
  local context, writable = context_of(memory)
  if not writable or context_of(value) ~= context then return end
  ---@cast context -nil
  local node = results.operand(value)
  local target, work = results.load(memory), { name = name, target = Target.of(context) }
  ---@cast node -nil
  if node.shape ~= target.shape or node.dtype ~= target.dtype then return end
  if not types.scalars[node.dtype] or node.dtype == "double" and work.target.widest ~= "double" then return end
  write(work, memory, target, node)
  return true
end

return assign
