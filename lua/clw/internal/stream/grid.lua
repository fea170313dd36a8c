-- A pass as a task of the tile pipeline. Its rows are the elements of its shape, and its tiles are the boxes of a grid.
--
-- The grids on offer come from halving the whole shape again and again, each time along the axis that saves the most
-- memory for the least added traffic. That gives runs of rows for most trees, parts of a row where rows are long, and
-- blocks for transposes and products. The planner picks one of them.
local Window = require "clw.internal.stream.window"
local private = require("clw.core").private
local shapes = require "clw.internal.array.shapes"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"

-- The kernels of a tile, and the results that wait for them, have the rest of the budget.
local TILES_PERCENT = 50
-- In bytes moved: what it costs to begin a run, and to move a byte through a stage.
local RUN_COST, PACKED_COST = 4096, 1.5
-- Overwritten elements are kept for later tiles only if the reads lie this close to the writes.
local MOST_KEPT_BYTES = 32 << 20

---@class clw.internal.Cut
---@field extents integer[]
---@field count integer
---@field windows clw.internal.Window[] The output's comes last.
---@field sizes integer[]
---@field scratch integer
---@field score number

---@class clw.internal.PassGrid: clw.internal.Tiled
---@field job clw.internal.Job
---@field output? clw.internal.Window
---@field private loads clw.internal.Node[] From host arrays.
---@field private cuts clw.internal.Cut[] Ever smaller.
---@field private exhausted? boolean
local Grid = {}
Grid.__index = Grid

---@private
---@param extents integer[]
---@return clw.internal.Cut
function Grid:cut(extents)
  local job, windows, sizes, count = self.job, {}, {}, 1
  for _, extent in ipairs(extents) do count = count * extent end
  for _, load in ipairs(self.loads) do
    local window, absorbed = Window.for_input(load, job.shape, extents), false
    for _, other in ipairs(windows) do
      absorbed = absorbed or other:absorb(window, extents)
      window.overlaps_earlier = window.overlaps_earlier or window:overlaps(other)
    end
    windows[#windows + 1] = not absorbed and window or nil
  end
  windows[#windows + 1] = self.output

  local scratch, traffic, footprint = job.scratch and job.scratch(extents) or 0, 1, 1
  if job.output and not self.output then -- Device memory needs a buffer only for a box that is not all of a piece.
    local own, length = job.output.places.shape, 1
    local box = {}
    for axis, extent in ipairs(extents) do
      box[axis] = math.min(extent, own[axis])
      length = length * box[axis]
    end
    if shapes.run_of(box, job.output.places.strides) < length then
      scratch = scratch + length * types.size(job.output.dtype)
    end
  end
  for at, window in ipairs(windows) do
    local part, runs = window:measure({}, extents)
    sizes[at] = part.count * window.row_bytes
    footprint = footprint + sizes[at]
    traffic = traffic + (runs > 1 and PACKED_COST or 1) * sizes[at] + (runs - 1) * RUN_COST
  end
  return { extents = extents, count = count, windows = windows, sizes = sizes, scratch = scratch,
    score = traffic / count * (footprint + scratch) }
end

---About half, and round, so that boxes start at aligned addresses.
---@param extent integer
---@return integer
local function halved(extent)
  local half, step = (extent + 1) // 2, 1
  while step < 1024 and step * 16 <= half do step = step * 2 end
  return (half + step - 1) // step * step
end

---@private
---@param cut clw.internal.Cut
---@return clw.internal.Cut?
function Grid:halve(cut)
  local barred, is_later, best = {}, false, nil
  for _, axis in ipairs(self.job.flat or {}) do barred[axis], is_later = is_later, is_later or cut.extents[axis] > 1 end
  for axis, extent in ipairs(cut.extents) do
    if extent > 1 and not barred[axis] and not (self.job.whole and self.job.whole[axis]) then
      local extents = { table.unpack(cut.extents) }
      extents[axis] = halved(extent)
      local candidate = self:cut(extents)
      if not best or candidate.score < best.score * 0.999 then best = candidate end
    end
  end
  return best
end

---The largest cut with at most so many elements, or else the smallest.
---@param count integer
---@return clw.internal.Cut
function Grid:cut_for(count)
  local cuts = self.cuts
  while cuts[#cuts].count > count and not self.exhausted do
    local smaller = self:halve(cuts[#cuts])
    cuts[#cuts + 1], self.exhausted = smaller, not smaller
  end
  local at = #cuts
  while at > 1 and cuts[at - 1].count <= count do at = at - 1 end
  return cuts[at]
end

---@param count integer
---@return integer[]
---@return integer
function Grid:sizes(count)
  local cut = self:cut_for(count)
  return cut.sizes, cut.scratch
end

---@param count integer
---@return integer
function Grid:round(count) return self:cut_for(count).count end

---@return clw.Memory[]
function Grid:untiled()
  local list = { self.job.output and self.job.output.buffer }
  for _, input in ipairs(self.job.inputs) do
    tree.each_load(input, function(load) list[#list + 1] = not load.streamed and load.memory or nil end)
  end
  return list
end

---Whether a load is read at exactly the places to which its results go.
---@private
---@param load clw.internal.Node
---@param window clw.internal.Window
---@return boolean
function Grid:coincides(load, window)
  local output = assert(self.output)
  local places = output.leaves[1]
  return window.row_bytes == output.row_bytes and table.concat(load.strides, " ") == table.concat(places.strides, " ")
    and window.start + load.offset * window.row_bytes == output.start + places.offset * output.row_bytes
end

---Whether a window moves through the array in step with the output, and close to it.
---@private
---@param window clw.internal.Window
---@param extents integer[]
---@return boolean
function Grid:keeps_pace(window, extents)
  local output, moving = assert(self.output), 0
  for axis, extent in ipairs(extents) do
    local stride = window.leaves[1].strides[axis] * window.row_bytes
    if extent < self.job.shape[axis] then
      moving = moving + 1
      if stride <= 0 or stride ~= output.leaves[1].strides[axis] * output.row_bytes then return false end
    end
  end
  local read, written = window:measure({}, extents), output:measure({}, extents)
  local lead = output.start + written.stop * output.row_bytes - (window.start + read.stop * window.row_bytes)
  return moving == 1 and not read.places and lead <= MOST_KEPT_BYTES
end

---@param leaf clw.internal.Node
---@param array clw.Memory
---@return clw.Memory
local function span_of(leaf, array)
  local least, greatest = tree.span(leaf)
  return array:slice(least + 1, greatest + 1)
end

---Whether the output overwrites anything that the pass reads.
---@return boolean
function Grid:overwrites_input()
  local output = self.output
  for _, load in ipairs(output and not output.writer and self.loads or {}) do
    ---@cast output -nil
    if span_of(load, load.memory.array):overlaps(span_of(output.leaves[1], output.array)) then return true end
  end
  return false
end

---Whether the output and an input are a host array and a buffer over it. Tiles can protect neither from the other.
---@return boolean
function Grid:writes_shared_input()
  local to, read = self.job.output, {}
  if not to or to.writer then return false end
  for at, load in ipairs(to.buffer and self.loads or {}) do read[at] = load.memory.array end
  local root = private.locate(to.buffer or assert(to.array))
  for _, memory in pairs(to.buffer and read or self:untiled()) do
    if private.locate(memory) == root then return true end
  end
  return false
end

---Arranges for every box of so many elements to read what the arrays held before the pass. False if it cannot.
---@param count integer
---@return boolean
function Grid:protect_inputs(count)
  local cut, output = self:cut_for(count), assert(self.output)
  local written = span_of(output.leaves[1], output.array)
  output.aliased, output.replaces_input, self.keeps_tiles, self.options.rows = true, true, true, cut.count
  for _, window in ipairs(cut.windows) do
    for _, load in ipairs(window ~= output and cut.count < self.total and window.leaves or {}) do
      if span_of(load, window.array):overlaps(written) and not self:coincides(load, window) then
        if not self:keeps_pace(window, cut.extents) then return false end
        window.writers[1], window.bucket_rows = output, cut.count
      end
    end
  end
  return true
end

---The box that has `first` elements in those before it.
---@private
---@param cut clw.internal.Cut
---@param first integer
---@return clw.internal.Box
function Grid:box(cut, first)
  local shape, start, extents, before, left = self.job.shape, {}, {}, first, self.total
  for _, axis in ipairs(self.job.order) do
    local layer = left // shape[axis]
    start[axis] = before // layer // cut.extents[axis] * cut.extents[axis]
    extents[axis] = math.min(cut.extents[axis], shape[axis] - start[axis])
    before, left = before - start[axis] * layer, layer * extents[axis]
  end
  return { first = first, stop = first + left, offset = first, count = left, start = start,
    extents = shapes.of(extents), parts = {} }
end

---Whether no later box adds to this one's part of the output.
---@param box clw.internal.Box
---@return boolean
function Grid:completes(box)
  for axis, length in ipairs(self.job.output.places.shape) do
    if length == 1 and box.start[axis] + box.extents[axis] < self.job.shape[axis] then return false end
  end
  return true
end

---@param first integer
---@param count integer
---@return clw.internal.Box
function Grid:tile_at(first, count)
  local cut = self:cut_for(count)
  local box = self:box(cut, first)
  self.streams = cut.windows
  for _, window in ipairs(cut.windows) do
    box.parts[window] = (window ~= self.output or self:completes(box)) and window:measure(box.start, box.extents) or nil
  end
  function box.next() return box.stop < self.total and self:box(cut, box.stop) or nil end
  return box
end

---@param _ integer
---@param box clw.internal.Box
---@param buffers clw.Memory[]
---@return clw.internal.Box
---@return table<clw.internal.Node, table> loads As `Window:locate` makes them.
---@return clw.Memory? out
function Grid:turn(_, box, buffers)
  local loads = {}
  self.keeps_tiles = true
  for at, window in ipairs(self.streams --[[@as clw.internal.Window[] ]]) do
    if window ~= self.output then window:locate(box, buffers[at], loads) end
  end
  return box, loads, self.output and buffers[#self.streams]
end

---@param work clw.internal.Work
---@param job clw.internal.Job
---@param loads clw.internal.Node[]
---@param progress? boolean|function
---@return clw.internal.PassGrid
function Grid.new(work, job, loads, progress)
  local to = job.output
  local self = setmetatable({
    job = job, loads = loads, contexts = { work.target.context }, options = { progress = progress }, streams = {},
    label = work.name, unit = "element", total = job.shape.count, bytes = 0, halo = 0, multiple = 1,
    accumulates = true, share = TILES_PERCENT, queue = work.queue, only_reads = not (to and to.array),
    stages_ahead = true,
    output = to and to.array and Window.for_output(to.array, to.places, job.shape, to.writer),
  }, Grid)
  self.cuts = { self:cut { table.unpack(job.shape) } }
  for _, size in ipairs(self.cuts[1].sizes) do self.bytes = self.bytes + size end
  return self
end

return Grid
