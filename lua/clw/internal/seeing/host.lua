-- Reduces data in host memory, with no device. Between pieces, Ctrl-C is heard and a file's pages are dropped.
local clw = require "clw"
local pieces = require "clw.internal.files.pieces"
local private = require("clw.core").private

local PIECE = 1 << 21
local NAN = 0 / 0
local LEAST, GREATEST, SUM, COUNT = 1, 2, 3, 4

---Evenly spaced numbers, from the start of `array`. Without one, the numbers from `offset` + 1.
---@class clw.internal.HostPiece
---@field array? clw.Memory
---@field offset integer
---@field stride? integer
---@field log? boolean
---@field origin? number With `span`, as on an axis.
---@field span? number
local Piece = {}

function Piece:__close()
  if self.array and self.array.path then self.array:evict() end
end

---@param of? clw.internal.Data
---@param first integer From 1, through all rows.
---@param last integer
---@param axis? clw.internal.Axis
---@return clw.internal.HostPiece
local function piece_of(of, first, last, axis)
  local piece = { offset = first - 1, log = (of or axis or {}).log, origin = axis and axis.origin,
    span = axis and axis.span }
  if of then
    piece.stride = of.whole[3]
    local function place(at) return (of.first + at - 1) * piece.stride + of.channel + 1 end
    piece.array = of.memory:slice(place(first), place(last))
  end
  return setmetatable(piece, Piece)
end

---@param of clw.internal.Data
---@param block clw.internal.Block
---@param guard? clw.internal.Data
---@param take fun(at: integer, tallies: number[], before: integer) For each block with something to draw.
---@return integer count Of blocks and channels.
local function each_tally(of, block, guard, take)
  local blocks = block.down * block.across
  local tallies, one = {}, { memory = of.memory, whole = of.whole, first = of.first, log = of.log }
  for channel = 1, of.channels do
    tallies[channel] = clw.array("double4", blocks):fill({ math.huge, -math.huge, 0, 0 }):reinterpret("double")
  end
  for first, last in pieces.each(of.height * of.width, PIECE // of.whole[3] + 1) do
    local job = { count = last - first + 1, before = first - 1, width = of.width, block_width = block.width,
      block_height = block.height, down = block.down, across = block.across }
    local guarding <close> = piece_of(guard, first, last)
    for channel = 1, of.channels do
      one.channel = of.channel + channel - 1
      local values <close> = piece_of(one, first, last)
      private.tally_blocks(job, values, guarding, tallies[channel])
    end
  end
  for channel, array in ipairs(tallies) do
    local list = array:totable()
    for at = 0, blocks - 1 do
      if list[4 * at + COUNT] > 0 then take(at * of.channels + channel, list, 4 * at) end
    end
  end
  return blocks * of.channels
end

---@param list number[]
---@param count integer
---@return number[]
local function with_nan(list, count)
  for at = 1, count do list[at] = list[at] or NAN end
  return list
end

local host = {}

function host.read(of)
  if of.width == 0 then return {} end
  local piece, out = piece_of(of, 1, of.width), clw.array("double", of.width)
  private.copy_strided(out, { offset = 0, strides = { 1 } }, piece.array, { offset = 0, strides = { piece.stride } },
    { of.width })
  return out:totable()
end

function host.means(of, block)
  local means = {}
  return with_nan(means, each_tally(of, block, nil, function(at, tallies, before)
    -- Rounding, or a sum that overflowed, must not take the mean outside the block's numbers.
    local mean = tallies[before + SUM] / tallies[before + COUNT]
    means[at] = math.min(math.max(mean, tallies[before + LEAST]), tallies[before + GREATEST])
  end))
end

function host.extremes(of, block, guard)
  local lows, highs = {}, {}
  local count = each_tally(of, block, guard, function(at, tallies, before)
    lows[at], highs[at] = tallies[before + LEAST], tallies[before + GREATEST]
  end)
  return with_nan(lows, count), with_nan(highs, count)
end

function host.mark(series, grid, marks)
  for first, last in pieces.each(series.y.width, PIECE) do
    local x <close> = piece_of(series.x, first, last, grid.x)
    local y <close> = piece_of(series.y, first, last, grid.y)
    local color <close> = piece_of(series.color, first, last, grid.color)
    private.mark_cells({ count = last - first + 1, across = grid.across, down = grid.down, bands = grid.bands }, x, y,
      color, marks)
  end
end

return host --[[@as clw.internal.Summarizer]]
