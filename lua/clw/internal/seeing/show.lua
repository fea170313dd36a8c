-- clw.show: a matrix or a picture in the terminal. A character is about twice as high as wide, so it holds two pixels
-- in colour, and one tall pixel as a shade.
local Axis = require "clw.internal.seeing.axis"
local checks = require "clw.internal.checks"
local colormaps = require "clw.internal.colormaps"
local data = require "clw.internal.seeing.data"
local terminal = require "clw.internal.seeing.terminal"
local text = require "clw.internal.text"

local CALL = "clw.show"
local SPARE_LINES = 4 -- for the caption, the scale and the prompt
local MOST_ZOOM, LEAST_PIXELS = 6, 8
local WHITES = { uchar = 255, ushort = 65535, bool = 1 }
local CHECKER, CHECKER_SIDE = { 102, 153 }, 4
local UPPER_HALF, LOWER_HALF = "\u{2580}", "\u{2584}"

local read_options = checks.options { range = colormaps.range, colormap = colormaps.option }

---@param numbers clw.internal.Numbers
---@return clw.internal.Data
local function pixels_of(numbers)
  local shape = numbers.shape
  if #shape > 3 or #shape == 3 and shape[3] > 4 then
    checks.refuse(("%s: %s is neither a matrix nor a picture"):format(CALL, numbers.name),
      "give the shape {h, w}, {h, w, 3} or {h, w, 4}; m[{1}] picks the first matrix of several")
  elseif #shape == 3 then
    return data.with(data.new(numbers.memory, shape[1], shape[2], numbers.depth), { channels = shape[3] })
  elseif #shape == 2 and numbers.depth ~= shape[2] then
    return data.with(data.new(numbers.memory, 1, shape[1], numbers.depth), { channels = shape[2] })
  end
  return data.new(numbers.memory, shape[2] and shape[1] or 1, shape[#shape] or 1, 1)
end

---How many elements make a pixel, and how often a pixel is repeated. It keeps the aspect, unless that leaves a sliver.
---@param of clw.internal.Data
---@param columns integer
---@param lines integer
---@param in_colour boolean
---@return clw.internal.Block block
---@return {height: integer, width: integer} zoom
local function fit(of, columns, lines, in_colour)
  local scale = math.min(columns / of.width, 2 * lines / of.height, MOST_ZOOM)
  local times, tall = math.floor(scale), in_colour and 1 or 2
  if times >= tall then
    return data.blocks(of, 1, 1), { height = times // tall, width = times // tall * tall }
  end
  local side = math.max(-(-of.width // columns), -(-of.height // (2 * lines)))
  local function length(extent, wanted, room)
    return math.min(wanted, math.max(extent // LEAST_PIXELS, -(-extent // room)))
  end
  return data.blocks(of, length(of.height, side * tall, 2 * lines // tall), length(of.width, side, columns)),
    { height = 1, width = 1 }
end

---The value of full brightness.
---@param dtype string
---@param greatest? number
---@return number
local function white(dtype, greatest)
  return WHITES[dtype] or math.max(checks.type_facts(dtype).float and 1 or 255, greatest or 0)
end

---The colour of a picture's pixel, over a checkerboard where it is transparent. Nil where there is no number.
---@param of clw.internal.Data
---@param means number[]
---@param range? number[]
---@return fun(at: integer, row: integer, column: integer): integer[]?
local function picture_colours(of, means, range)
  local channels, dtype, colours, alphas = of.channels, of.memory.dtype, {}, {}
  local has_alpha = channels % 2 == 0
  for at, mean in ipairs(means) do table.insert(has_alpha and at % channels == 0 and alphas or colours, mean) end
  local found, opaque = data.widen({ 0, 0 }, colours), white(dtype, data.widen({}, alphas)[2])
  range = range or { found[1], white(dtype, found[2]) }
  return function(at, row, column)
    local colour, behind = {}, CHECKER[(row // CHECKER_SIDE + column // CHECKER_SIDE) % 2 + 1]
    local alpha = has_alpha and (colormaps.level(alphas[at], 0, opaque) or 0) / 255 or 1
    for channel = 1, 3 do
      local level = colormaps.level(means[(at - 1) * channels + (channels > 2 and channel or 1)], range[1], range[2])
      if not level then return nil end
      colour[channel] = math.floor(level * alpha + behind * (1 - alpha) + 0.5)
    end
    return colour
  end
end

---@param upper? integer[]
---@param lower? integer[]
---@return string
local function two_pixels(upper, lower)
  if upper and lower then return terminal.foreground(upper) .. terminal.background(lower) .. UPPER_HALF end
  local one = upper or lower
  return terminal.RESET .. (one and terminal.foreground(one) .. (upper and UPPER_HALF or LOWER_HALF) or " ")
end

---@param pixel fun(row: integer, column: integer): integer[]? Both count from 0.
---@param height integer
---@param width integer
---@param in_colour boolean
---@return string[]
local function draw(pixel, height, width, in_colour)
  local lines = {}
  for row = 0, height - 1, in_colour and 2 or 1 do
    local cells = {}
    for column = 0, width - 1 do
      local colour = pixel(row, column)
      cells[column + 1] = in_colour and two_pixels(colour, row + 1 < height and pixel(row + 1, column) or nil)
        or colour and terminal.shade((299 * colour[1] + 587 * colour[2] + 114 * colour[3]) / 1000) or " "
    end
    lines[#lines + 1] = table.concat(cells) .. (in_colour and terminal.RESET or "")
  end
  return lines
end

---@param name string
---@param range number[] Of all finite elements.
---@param block clw.internal.Block
---@param means number[]
---@return string
local function caption(name, range, block, means)
  local low, high = Axis.ends(range[1], range[2])
  local parts = { low == high and ("%s, all %s"):format(name, low) or ("%s, from %s to %s"):format(name, low, high) }
  if block.height * block.width > 1 then parts[2] = ("means of %d x %d"):format(block.height, block.width) end
  for _, mean in ipairs(means) do
    if mean ~= mean then return table.concat(parts, "; ") .. "; blank: not finite" end
  end
  return table.concat(parts, "; ")
end

---@param m any
---@param options? clw.ShowOptions
local function show(m, options)
  local checked, numbers = read_options(options, CALL), data.numbers(m, "the matrix", CALL)
  local of = pixels_of(numbers)
  if of.channels > 1 and checked.colormap then
    checks.refuse(("%s: %s is a picture, which has its own colours"):format(CALL, numbers.name),
      "leave the option colormap out, or pick one channel, as in m[{{}, {}, 1}]")
  end
  if #of.memory == 0 then return terminal.write { numbers.name .. ", empty" } end

  local columns, lines, in_colour = terminal.measure()
  local block, zoom = fit(of, columns, math.max(lines - SPARE_LINES, 1), in_colour)
  local summarizer = data.summarizer(CALL, of)
  local range = data.widen({}, summarizer.extremes(of, data.blocks(of, of.height, of.width)))
  if not range[1] then return terminal.write { numbers.name .. ", all NaN or infinite" } end
  local means = summarizer.means(of, block)
  for at, mean in ipairs(means) do means[at] = math.min(math.max(mean, range[1]), range[2]) end

  local colour_of, scale
  if of.channels > 1 then
    colour_of = picture_colours(of, means, checked.range)
  else
    local colormap = in_colour and checked.colormap or colormaps.option.accept(in_colour and "viridis" or "gray")
    local low, high = table.unpack(checked.range or of.memory.dtype == "bool" and { 0, 1 } or data.widen({}, means))
    function colour_of(at)
      local level = colormaps.level(means[at] / 2, low / 2, high / 2) -- halves cannot overflow
      return level and colormap[level + 1]
    end
    local first, last = Axis.ends(low, high)
    scale = low ~= high and terminal.scale(first, last, in_colour and colormap or nil) or nil
  end

  local drawn = draw(function(row, column)
    return colour_of(row // zoom.height * block.across + column // zoom.width + 1, row, column)
  end, block.down * zoom.height, block.across * zoom.width, in_colour)
  for _, line in ipairs(text.wrap(caption(numbers.name, range, block, means), columns)) do drawn[#drawn + 1] = line end
  drawn[#drawn + 1] = scale
  terminal.write(drawn)
end

return show
