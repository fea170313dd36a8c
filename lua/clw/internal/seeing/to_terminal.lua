-- A figure as lines of text. In colour a character holds 2 by 4 dots, as Braille. Without colour it is one dot, and
-- the series are told apart by their marks, all in ASCII.
local Axis = require "clw.internal.seeing.axis"
local colormaps = require "clw.internal.colormaps"
local gnuplot = require "clw.internal.seeing.gnuplot"
local raster = require "clw.internal.seeing.raster"
local terminal = require "clw.internal.seeing.terminal"
local text = require "clw.internal.text"

local LEAST_WIDTH, MOST_WIDTH, LEAST_HEIGHT, MOST_HEIGHT = 16, 150, 6, 28
local SPARE_LINES = 4 -- for the x axis and the prompt
local FEW_POINTS = 200
local GAP = "   "

-- Bright enough on black, and dark enough on white.
local COLOURS = { { 59, 142, 234 }, { 232, 118, 44 }, { 31, 168, 124 }, { 204, 121, 167 }, { 196, 160, 0 },
  { 64, 190, 210 }, { 150, 112, 220 }, { 140, 140, 140 } }
local MARKS, BAR_MARKS = "*o+x#%@=", "#%@=*o+x"
local BRAILLE = { { 0x01, 0x08 }, { 0x02, 0x10 }, { 0x04, 0x20 }, { 0x40, 0x80 } }
local QUADRANTS = { "▘", "▝", "▀", "▖", "▌", "▞", "▛", "▗", "▚", "▐", "▜", "▄", "▙", "▟", "█" }
local FRAMES = {
  [true] = { side = "│", side_tick = "┤", corner = "└", floor = "─", floor_tick = "┬" },
  [false] = { side = "|", side_tick = "+", corner = "+", floor = "-", floor_tick = "+" },
}

---@param layer clw.internal.Layer
---@param at integer
---@return string
local function mark_of(layer, at)
  local place = (at - 1) % #MARKS + 1
  return (layer.kind == "bars" and BAR_MARKS or MARKS):sub(place, place)
end

---@param at integer
---@return string
local function colour_of(at) return terminal.foreground(COLOURS[(at - 1) % #COLOURS + 1]) end

---A character has one colour: that of its last layer, and there the one nearest to an end, as an outlier's is.
---@param dot clw.internal.Dot
---@return integer
local function prominence(dot) return 256 * dot.layer + math.abs(dot.level - 128) end

---@param figure clw.internal.Figure
---@param dots table<integer, clw.internal.Dot>[]
---@param row integer
---@param column integer
---@param colormap clw.internal.Colormap
---@return string
local function coloured_cell(figure, dots, row, column, colormap)
  local top, braille, quadrants = nil, 0, 0
  for down, bits in ipairs(BRAILLE) do
    for across, bit in ipairs(bits) do
      local dot = dots[4 * (row - 1) + down][2 * (column - 1) + across]
      if dot then
        top = (not top or prominence(dot) > prominence(top)) and dot or top
        braille, quadrants = braille | bit, quadrants | 1 << (down - 1) // 2 * 2 + across - 1
      end
    end
  end
  if not top then return " " end
  local layer = figure.layers[top.layer]
  local is_sparse = #layer.x <= (layer.kind == "points" and FEW_POINTS or 1)
  return (layer.color and terminal.foreground(colormap[top.level + 1]) or colour_of(top.layer))
    .. (layer.kind == "bars" and QUADRANTS[quadrants] or is_sparse and "•" or utf8.char(0x2800 + braille))
end

---@param figure clw.internal.Figure
---@param width integer
---@param height integer
---@param colormap? clw.internal.Colormap Only in colour.
---@return string[]
local function canvas(figure, width, height, colormap)
  local dots, lines = raster(figure, colormap and 2 * width or width, colormap and 4 * height or height), {}
  for row = 1, height do
    local cells = {}
    for column = 1, width do
      local dot = dots[row][column]
      local layer = dot and figure.layers[dot.layer]
      cells[column] = colormap and coloured_cell(figure, dots, row, column, colormap) or not layer and " "
        or layer.color and terminal.shade(dot.level) or mark_of(layer, dot.layer)
    end
    lines[row] = table.concat(cells):gsub(" +$", "") .. (colormap and terminal.RESET or "")
  end
  return lines
end

---@param figure clw.internal.Figure
---@param width integer
---@param colormap? clw.internal.Colormap Only in colour.
---@return string[]
local function legend(figure, width, colormap)
  local lines, used = {}, math.huge
  for at, layer in ipairs(figure.layers) do
    if layer.label then
      local label = gnuplot.legible(layer.label)
      local sample = not colormap and mark_of(layer, at)
        or colour_of(at) .. ({ line = "━", points = "•", bars = "█" })[layer.kind] .. terminal.RESET
      local entry, length = layer.color and label or sample .. " " .. label, 2 + text.width(label)
      if used + #GAP + length > width then
        lines[#lines + 1], used = entry, length
      else
        lines[#lines], used = lines[#lines] .. GAP .. entry, used + #GAP + length
      end
    end
  end
  if figure.color then
    local low, high = Axis.ends(figure.color.low, figure.color.high)
    lines[#lines + 1] = "color: " .. terminal.scale(low, high, colormap)
  end
  return lines
end

---The character that a place falls into, from 1.
---@param place number
---@param extent integer In characters.
---@param dots integer In each character.
---@return integer
local function character_at(place, extent, dots) return math.floor(place * (extent * dots - 1) + 0.5) // dots + 1 end

---@param axis clw.internal.Axis
---@param margin integer
---@param width integer
---@param in_colour boolean
---@return string floor
---@return string labels
local function x_axis(axis, margin, width, in_colour)
  local frame, floor, labels = FRAMES[in_colour], {}, ""
  for column = 1, width do floor[column] = frame.floor end
  for _, tick in ipairs(axis:ticks(math.max(width // 9, 3), width)) do
    local column = character_at(tick.place, width, in_colour and 2 or 1)
    local length, used = text.width(tick.label), text.width(labels)
    local before = math.max(margin + math.min(column - (length - 1) // 2, width + 2 - length), 0)
    if before > used or labels == "" then
      floor[column], labels = frame.floor_tick, labels .. (" "):rep(before - used) .. tick.label
    end
  end
  return (" "):rep(margin) .. frame.corner .. table.concat(floor), labels
end

---Viridis without its darkest part, where a dot would vanish on a dark background.
---@return clw.internal.Colormap
local function point_colours()
  return colormaps.option.accept(table.move(colormaps.option.accept("viridis"), 56, 256, 1, {}))
end

---@param s? string
---@param width integer
---@return string[]
local function wrapped(s, width) return s and text.wrap(gnuplot.legible(s, true), width) or {} end

---@param figure clw.internal.Figure
---@param options clw.PlotOptions
---@return string[]
local function to_terminal(figure, options)
  local columns, screen_lines, in_colour = terminal.measure()
  local colormap, frame = in_colour and point_colours() or nil, FRAMES[in_colour]
  columns = math.min(columns, MOST_WIDTH)
  local title, xlabel, ylabel = wrapped(options.title, columns), wrapped(options.xlabel, columns),
    wrapped(options.ylabel, columns)
  local key = legend(figure, columns, colormap)
  local height = screen_lines - SPARE_LINES - #title - #xlabel - #ylabel - #key
  height = math.min(math.max(height, LEAST_HEIGHT), MOST_HEIGHT)

  local labels, margin = {}, 0
  for _, tick in ipairs(figure.y:ticks(math.max(height * 2 // 5, 3))) do
    labels[height + 1 - character_at(tick.place, height, in_colour and 4 or 1)] = tick.label
    margin = math.max(margin, #tick.label + 1)
  end
  local width, lines = math.max(columns - margin - 2, LEAST_WIDTH), {}
  local function centred(line)
    local room = columns - text.width(line)
    return (" "):rep(math.min((room + margin) // 2, room)) .. line
  end

  for _, line in ipairs(title) do lines[#lines + 1] = text.paint("bold", centred(line)) end
  table.move(ylabel, 1, #ylabel, #lines + 1, lines)
  for row, drawn in ipairs(canvas(figure, width, height, colormap)) do
    local label = labels[row] and labels[row] .. " " or ""
    lines[#lines + 1] = (" "):rep(margin - #label) .. label .. (labels[row] and frame.side_tick or frame.side) .. drawn
  end
  lines[#lines + 1], lines[#lines + 2] = x_axis(figure.x, margin, width, in_colour)
  for _, line in ipairs(xlabel) do lines[#lines + 1] = centred(line) end
  return table.move(key, 1, #key, #lines + 1, lines)
end

return to_terminal
