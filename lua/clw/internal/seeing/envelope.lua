-- Long lines. A line is cut into blocks of consecutive points, and one that is no wider than a pixel is drawn from its
-- least to its greatest y, so no spike is lost. Wider blocks are cut again: x may be uneven, logarithmic, or turn back.
local data = require "clw.internal.seeing.data"

local COLUMNS = 1200 -- of the widest picture
local FIRST_BLOCKS = 2 * COLUMNS
local FINER, LEAST_BLOCKS = 16, 64
local MOST_EXACT, MOST_TRIED = 20000, 150000
local MOST_CROSSINGS = 1000 -- of the whole width

local envelope = {}

---Consecutive points of a series, as blocks: the ends of each along the axes, and its mean colour.
---@class clw.internal.Blocks
---@field first integer The points before them.
---@field count integer Of points.
---@field length integer The points in each block but the last. With 1, the lows are the highs.
---@field x number[][] The lows and the highs.
---@field y number[][]
---@field color? number[]

---@param value number
---@param log? boolean
---@return number value Or NaN.
local function drawable(value, log) return value - value == 0 and not (log and value <= 0) and value or 0 / 0 end

---@param series clw.internal.Series
---@param summarizer clw.internal.Summarizer
---@param first integer
---@param count integer
---@param length integer
---@return clw.internal.Blocks
local function cut(series, summarizer, first, count, length)
  local window = { first = first, width = count }
  local x, y = series.x and data.with(series.x, window), data.with(series.y, window)
  local color = series.color and data.with(series.color, window)
  local blocks = { first = first, count = count, length = length, x = { {}, {} } }
  if length == 1 then
    local xs, ys = x and summarizer.read(x) or {}, summarizer.read(y)
    blocks.color = color and summarizer.read(color)
    for at = 1, count do
      xs[at] = x and drawable(xs[at], x.log) or first + at
      ys[at] = xs[at] == xs[at] and drawable(ys[at], y.log) or 0 / 0
      if blocks.color then blocks.color[at] = drawable(blocks.color[at]) end
    end
    blocks.x, blocks.y = { xs, xs }, { ys, ys }
    return blocks
  end
  local block = data.blocks(y, 1, length)
  blocks.y = { summarizer.extremes(y, block, x) }
  blocks.color = color and series.kind ~= "points" and summarizer.means(color, block) or nil
  if x then blocks.x = { summarizer.extremes(x, block) } end
  for at = 1, x and 0 or block.across do
    blocks.x[1][at] = first + (at - 1) * length + 1
    blocks.x[2][at] = first + (at < block.across and at * length or count)
  end
  return blocks
end

---A whole series as blocks, or as its points if they are few. The axes follow from this.
---@param series clw.internal.Series
---@param summarizer clw.internal.Summarizer
---@return clw.internal.Blocks
function envelope.survey(series, summarizer)
  local count = series.y.width
  return cut(series, summarizer, 0, count, count <= MOST_EXACT and 1 or -(-count // FIRST_BLOCKS))
end

---Places on the axes. A line breaks where one is NaN.
---@alias clw.internal.Points {x: number[], y: number[], color: number[]?}

---@param series clw.internal.Series
---@param summarizer clw.internal.Summarizer
---@param survey clw.internal.Blocks
---@param axes clw.internal.Axes
---@return clw.internal.Points? points Nil if the line goes to and fro too often to be followed.
function envelope.trace(series, summarizer, survey, axes)
  local xs, ys, colors, tried = {}, {}, series.color and {}, 0

  local function add(blocks, at)
    local color = colors and axes.color:place(blocks.color[at])
    local left, right = axes.x:place(blocks.x[1][at]), axes.x:place(blocks.x[2][at])
    local low, high, last = axes.y:place(blocks.y[1][at]), axes.y:place(blocks.y[2][at]), #xs
    -- It starts at the corner that is nearest to where the line was.
    if last > 0 and xs[last] > (left + right) / 2 then left, right = right, left end
    if last > 0 and ys[last] > (low + high) / 2 then low, high = high, low end
    xs[last + 1], ys[last + 1] = left, low
    if blocks.length > 1 then xs[last + 2], ys[last + 2] = right, high end
    for point = last + 1, colors and #xs or 0 do colors[point] = color end
  end

  local function follow(blocks)
    local at, count = 1, #blocks.y[1]
    local function is_wide(block)
      return blocks.length > 1 and block <= count and blocks.y[1][block] == blocks.y[1][block]
        and axes.x:place(blocks.x[2][block]) - axes.x:place(blocks.x[1][block]) > 1 / COLUMNS
    end
    while at <= count do
      local wide = 0
      while is_wide(at + wide) do wide = wide + 1 end
      if wide == 0 then
        add(blocks, at)
      else
        local before, wanted = (at - 1) * blocks.length, math.max(wide * FINER, LEAST_BLOCKS)
        local points = at + wide > count and blocks.count - before or wide * blocks.length
        local length = points <= 4 * wanted and 1 or -(-points // wanted)
        tried = tried + points // length
        if tried > MOST_TRIED or not follow(cut(series, summarizer, blocks.first + before, points, length)) then
          return false
        end
      end
      at = at + math.max(wide, 1)
    end
    return true
  end

  if not follow(survey) then return nil end
  local crossings = 0
  for at = 2, survey.length > 1 and #xs or 0 do
    local step = math.abs(xs[at] - xs[at - 1])
    if step == step then crossings = crossings + step end
  end
  return crossings <= MOST_CROSSINGS and { x = xs, y = ys, color = colors } or nil
end

return envelope
