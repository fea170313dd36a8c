-- The part of a host array that a box of a pass needs, and where its elements are once they are on the device.
--
-- Loads that lie close together and move together, as in a stencil or in X'X, share a window. Its inner axes make one
-- run of the array, small gaps included, and keep their strides. If there are other axes, the runs are packed side by
-- side. An output has no gaps: its box is dense on the device.
local private = require("clw.core").private
local Ranges = require "clw.internal.tile.ranges"
local Stream = require "clw.internal.tile.stream"
local shapes = require "clw.internal.array.shapes"
local tree = require "clw.internal.array.tree"

-- Moving this much that is not needed takes no longer than beginning another run.
local SMALL_GAP = 256
-- Runs are packed from this much of a mapped file at a time, so that no more of it is resident.
local MOST_PACKED_SPAN = 32 << 20

---@class clw.internal.Box: clw.internal.Tile
---@field start integer[] The coordinates of its first element.
---@field extents clw.internal.Shape
---@field parts table<clw.internal.Window, clw.internal.TilePart>
---@field next? fun(): clw.internal.Box?

---@class clw.internal.Window: clw.internal.Stream
---@field leaves clw.internal.Node[] With the rank of the pass. An output has one, which gives its places.
---@field outer integer[] The axes that are packed, outermost first.
---@field inner table<integer, true>
---@field whole clw.internal.Shape That of the pass.
---@field writer? clw.internal.Writer Takes an output, in place of the array.
local Window = setmetatable({}, { __index = Stream })
Window.__index = Window

---@param array clw.Memory Flat.
---@param leaf clw.internal.Node
---@param whole clw.internal.Shape
---@return clw.internal.Window
local function new(array, leaf, whole)
  local self = setmetatable(Stream.new(array, "a stream"), Window) --[[@as clw.internal.Window]]
  self.leaves, self.whole, self.outer, self.inner = { leaf }, whole, {}, {}
  return self
end

---@param leaf clw.internal.Node A load from a host array.
---@param whole clw.internal.Shape
---@param extents integer[] Of the largest box.
---@return clw.internal.Window
function Window.for_input(leaf, whole, extents)
  local self, strides, axes, run = new(leaf.memory.array, leaf, whole), assert(leaf.strides), {}, 1
  for axis, stride in ipairs(strides) do axes[#axes + 1] = stride ~= 0 and extents[axis] > 1 and axis or nil end
  table.sort(axes, function(a, b) return math.abs(strides[a]) < math.abs(strides[b]) end)
  for _, axis in ipairs(axes) do
    local stride = math.abs(strides[axis])
    if self.outer[1] or stride - run > math.max(run // 2, SMALL_GAP // self.row_bytes) then
      table.insert(self.outer, 1, axis)
    else
      self.inner[axis], run = true, run + (extents[axis] - 1) * stride
    end
  end
  self.uploaded = true
  return self
end

---@param array clw.Memory Flat. With a writer, it only gives the type.
---@param places clw.internal.Node
---@param whole clw.internal.Shape
---@param writer? clw.internal.Writer
---@return clw.internal.Window
function Window.for_output(array, places, whole, writer)
  local self = new(array, places, whole)
  self.downloaded, self.writable, self.writer = true, true, writer
  return self
end

---The place of a box's first element.
---@param leaf clw.internal.Node
---@param start integer[]
---@return integer
function Window.origin(leaf, start)
  local place = leaf.offset
  for axis, stride in ipairs(leaf.strides) do place = place + (start[axis] or 0) * stride end
  return place --[[@as integer]]
end

---The first run of a box.
---@private
---@param start integer[]
---@param extents integer[]
---@return integer first
---@return integer length
function Window:run(start, extents)
  local least, greatest = math.maxinteger, math.mininteger
  for _, leaf in ipairs(self.leaves) do
    local low = Window.origin(leaf, start)
    local high = low
    for axis, stride in ipairs(leaf.strides) do
      local reach = self.inner[axis] and (extents[axis] - 1) * stride or 0
      if reach < 0 then low = low + reach else high = high + reach end
    end
    least, greatest = math.min(least, low), math.max(greatest, high)
  end
  return least, greatest - least + 1
end

---Takes over the load of another window if that makes the two no larger.
---@param other clw.internal.Window
---@param extents integer[]
---@return boolean
function Window:absorb(other, extents)
  local own, leaf = assert(self.leaves[1].strides), other.leaves[1]
  if self.array ~= other.array or table.concat(self.outer, " ") ~= table.concat(other.outer, " ") then return false end
  for axis, stride in ipairs(leaf.strides) do
    local moves = extents[axis] < self.whole[axis]
    for _, outer in ipairs(self.outer) do moves = moves or outer == axis end
    if moves and stride ~= own[axis] then return false end
  end
  local first, length = self:run({}, extents)
  local other_first, other_length = other:run({}, extents)
  local joint = math.max(first + length, other_first + other_length) - math.min(first, other_first)
  if joint > length + other_length then return false end
  table.insert(self.leaves, leaf)
  for axis in pairs(other.inner) do self.inner[axis] = true end
  return true
end

---What a box needs of the array.
---@param start integer[]
---@param extents integer[]
---@return clw.internal.TilePart
---@return integer runs
function Window:measure(start, extents)
  local leaf, shape, strides = self.leaves[1], {}, {}
  local first, run
  if self.downloaded then
    for axis, extent in ipairs(extents) do shape[axis] = math.min(extent, leaf.shape[axis]) end
    first, strides, run = Window.origin(leaf, start), leaf.strides, shapes.run_of(shape, leaf.strides)
  else
    first, run = self:run(start, extents)
    for at, axis in ipairs(self.outer) do shape[at], strides[at] = extents[axis], leaf.strides[axis] end
    if run > 1 then shape[#shape + 1], strides[#shape + 1] = run, 1 end
  end
  local places, count = { offset = first, strides = strides, shape = shape }, 1
  for _, extent in ipairs(shape) do count = count * extent end
  local least, greatest = tree.span(places --[[@as any]])
  return { first = least, stop = greatest + 1, offset = least, count = count,
    places = (count > run or self.writer) and places or nil }, count // run
end

---@param box clw.internal.Box
---@return clw.internal.TilePart
function Window:part(box) return box.parts[self] end

---Makes the loads of a box from the device's copy of its part.
---@param box clw.internal.Box
---@param buffer clw.Memory
---@param loads table<clw.internal.Node, {memory: clw.Memory, offset: integer, strides: integer[]}>
function Window:locate(box, buffer, loads)
  local first, run = self:run(box.start, box.extents)
  for _, leaf in ipairs(self.leaves) do
    local strides, pitch = { table.unpack(leaf.strides) }, run
    for at = #self.outer, 1, -1 do strides[self.outer[at]], pitch = pitch, pitch * box.extents[self.outer[at]] end
    loads[leaf] = { memory = buffer, offset = buffer.offset + Window.origin(leaf, box.start) - first,
      strides = strides }
  end
end

---Copies between the array and a stage, a stretch of the array at a time.
---@private
---@param places {offset: integer, strides: integer[], shape: integer[]}
---@param stage clw.Memory
function Window:copy(places, stage)
  local shape, dense, widest = { table.unpack(places.shape) }, shapes.of(places.shape).strides, 1
  for axis, stride in ipairs(places.strides) do
    if shape[axis] > 1 and (shape[widest] == 1 or math.abs(stride) > math.abs(places.strides[widest])) then
      widest = axis
    end
  end
  local length, stride = shape[widest], places.strides[widest]
  local step = self.array.path and math.max(MOST_PACKED_SPAN // self.row_bytes // math.abs(stride), 1) or length
  for done = 0, length - 1, step do
    shape[widest] = math.min(step, length - done)
    local own = { offset = places.offset + done * stride, strides = places.strides, shape = shape }
    local staged = { offset = done * dense[widest], strides = dense }
    if self.downloaded then
      private.copy_strided(self.array, own, stage, staged, shape)
    else
      private.copy_strided(stage, staged, self.array, own, shape)
    end
    local least, greatest = tree.span(own --[[@as any]])
    self:evict(least, greatest + 1, stride < 0)
  end
end

---@param part clw.internal.TilePart
---@param stage clw.Memory
function Window:pack(part, stage) self:copy(part.places, stage) end

---@param part clw.internal.TilePart
---@param stage clw.Memory
function Window:unpack(part, stage)
  local places = assert(part.places)
  if not self.writer then return self:copy(places, stage) end
  local run, last = shapes.run_of(places.shape, places.strides)
  for number = 0, part.count // run - 1 do
    local place, rest = places.offset, number
    for axis = last, 1, -1 do
      place, rest = place + rest % places.shape[axis] * places.strides[axis], rest // places.shape[axis]
    end
    local piece <close> = stage:slice(number * run + 1, (number + 1) * run)
    self.writer:write(place + 1, piece)
  end
end

---@param box clw.internal.Box
function Window:leave(box)
  local part, backwards = box.parts[self], false
  if not part or part.places then return end
  for axis, stride in ipairs(self.leaves[1].strides) do
    backwards = backwards or stride < 0 and box.extents[axis] < self.whole[axis]
  end
  self:evict(part.first, part.stop, backwards)
end

---What later boxes read, of a window that only ever moves forwards.
---@private
---@param box clw.internal.Box
---@return clw.internal.Ranges
function Window:ahead_of(box)
  local later = box.next()
  return Ranges.new(later and self:measure(later.start, later.extents).first or #self.array, #self.array)
end

---@param box clw.internal.Box
function Window:save_originals(box) Stream.save_originals(self, box, self:ahead_of(box)) end

---@param box clw.internal.Box
function Window:drop_originals(box) Stream.drop_originals(self, box.parts[self], self:ahead_of(box)) end

return Window
