-- A figure as the bytes of a PNG, SVG or PDF file.
local colormaps = require "clw.internal.colormaps"
local gnuplot = require "clw.internal.seeing.gnuplot"
local text = require "clw.internal.text"

local to_file = {}

-- The same page in three units. Each terminal has its own idea of a line's width and a point's size.
to_file.FORMATS = {
  png = { terminal = 'pngcairo size 1200,750 font "sans,15" linewidth 1.5 background "white"', point = 1.5 },
  svg = { terminal = 'svg size 800,500 dynamic font "sans-serif,13" background "white"', point = 0.9 },
  pdf = { terminal = 'pdfcairo size 8in,5in font "sans,13" background "white"', point = 0.65 },
}

-- Six of Okabe and Ito's colours, which the colour-blind can tell apart, and two more.
local COLOURS = { "0072b2", "d55e00", "009e73", "cc79a7", "e69f00", "56b4e9", "7a5195", "777777" }

local POINT_TYPES = { 7, 5, 9, 13 } -- filled: a circle, a square, a triangle and a diamond
local FEW, MANY = 200, 2000
local X_TICKS, Y_TICKS, X_CHARACTERS = 10, 8, 72
local LONGEST_LINE, LONGEST_YLABEL, LONGEST_LABEL = 80, 50, 60

-- gnuplot leaves some of these as they are in SVG. So it gets a noncharacter for each, which no legible text has.
local STAND_INS, ENTITIES = {}, {}
for at, character in ipairs { "&", "<", ">", '"', "\\" } do
  STAND_INS[character] = utf8.char(0xFDD0 + at)
  ENTITIES[STAND_INS[character]] = ({ "&amp;", "&lt;", "&gt;", "&quot;", "\\" })[at]
end

---@return string
local function palette()
  local colormap, entries = colormaps.option.accept("viridis"), {}
  for level = 0, 255, 15 do
    entries[#entries + 1] = ('%d "#%02x%02x%02x"'):format(level, table.unpack(colormap[level + 1]))
  end
  return ("set palette defined (%s)"):format(table.concat(entries, ", "))
end

---How something is drawn. The more points it has, the finer.
---@param kind "line"|"points"|"bars"
---@param count integer
---@param look {colour: string, round: integer, point: number, opaque: boolean} Each round of colours has its own marks.
---@return string
local function style(kind, count, look)
  if kind == "points" then
    local size = look.point * (count > MANY and 0.3 or count > FEW and 0.55 or 0.85)
    return ("with points pointtype %d pointsize %d/100. %s"):format(POINT_TYPES[look.round % #POINT_TYPES + 1],
      math.floor(100 * size), look.colour)
  elseif kind == "line" then
    return ("with lines linewidth %s dashtype %d %s"):format(count > MANY and "1" or "1.7", look.round % 5 + 1,
      look.colour)
  end
  return ("with boxxyerror %s fillstyle %s border"):format(look.colour,
    not look.opaque and "transparent solid 0.6" or count > FEW and "solid 1" or "solid 0.75")
end

---@param label string
---@return string
local function shortened(label)
  return text.width(label) > LONGEST_LABEL and label:sub(1, utf8.offset(label, LONGEST_LABEL) - 1) .. "…" or label
end

---@param figure clw.internal.Figure
---@param point number The terminal's size of a point.
---@param quote fun(s: string): string
---@return string
local function plot_command(figure, point, quote)
  local parts, bars = {}, 0
  for _, layer in ipairs(figure.layers) do bars = bars + (layer.kind == "bars" and 1 or 0) end
  for at, layer in ipairs(figure.layers) do
    local found, columns = gnuplot.rows(layer, figure.base, gnuplot.units), layer.right and "1:2:3:4:5:6" or "1:2"
    local look = { round = (at - 1) // #COLOURS, point = point, opaque = bars == 1,
      colour = layer.color and "linecolor palette" or ('linecolor rgb "#%s"'):format(COLOURS[(at - 1) % #COLOURS + 1]) }
    local using = not layer.color and columns or columns .. (layer.right and ":7" or ":3")
    for _, part in ipairs { { layer.kind, found.rows }, { "points", found.lone } } do
      parts[#parts + 1] = { rows = part[2],
        style = ("using %s %s notitle"):format(using, style(part[1], #found.rows, look)) }
    end
    if layer.label then -- an entry of its own, so that its sample is never too fine to see
      look.colour = look.colour .. (layer.color and " fraction 0.5" or "")
      parts[#parts + 1] = { rows = { "NaN NaN 0 0 0 0" }, style = ("using %s %s title %s"):format(columns,
        style(layer.kind, 1, look), quote(shortened(gnuplot.legible(layer.label)))) }
    end
  end
  return gnuplot.plot(parts)
end

---@param figure clw.internal.Figure
---@param options clw.PlotOptions
---@param format string
---@return string
function to_file.render(figure, options, format)
  local function quote(s) return gnuplot.quote(format == "svg" and s:gsub('[&<>"\\]', STAND_INS) or s) end
  local ticks = 'out nomirror scale 0.5 textcolor rgb "#333333"'
  local x_ticks = figure.x:ticks(X_TICKS, X_CHARACTERS)
  local commands = {
    ("set terminal %s rounded noenhanced"):format(to_file.FORMATS[format].terminal),
    'set border 3 back linecolor rgb "#555555"',
    'set grid back linetype 1 linecolor rgb "#e4e4e4"',
    "set key outside below center horizontal Left reverse samplen 2 width 1 height 1",
    gnuplot.axis("x", x_ticks, ticks, quote),
    gnuplot.axis("y", figure.y:ticks(Y_TICKS), ticks),
  }
  if figure.color then
    commands[#commands + 1] = palette() .. "\n" .. gnuplot.axis("cb", figure.color:ticks(Y_TICKS), ticks)
  else
    local last = x_ticks[#x_ticks]
    local overhang = last and text.width(last.label) // 2 - math.floor((1 - last.place) * X_CHARACTERS) or 0
    commands[#commands + 1] = ("set rmargin %d"):format(3 + math.max(overhang, 0))
  end
  for _, name in ipairs { "title", "xlabel", "ylabel" } do
    if options[name] then
      local lines = text.wrap(gnuplot.legible(options[name], true), name == "ylabel" and LONGEST_YLABEL or LONGEST_LINE)
      commands[#commands + 1] = ("set %s %s"):format(name, quote(table.concat(lines, "\n")))
    end
  end
  commands[#commands + 1] = plot_command(figure, to_file.FORMATS[format].point, quote) .. "unset output"
  local bytes = gnuplot.run(commands)
  return format == "svg" and bytes:gsub("\xEF\xB7[\x90-\x9F]", ENTITIES) or bytes
end

return to_file
