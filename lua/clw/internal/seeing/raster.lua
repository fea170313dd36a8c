-- A figure's layers as dots. gnuplot draws them on its text terminal, one character for a dot, in colours that are
-- really the numbers of the layer and of the level of `color`.
local gnuplot = require "clw.internal.seeing.gnuplot"

---@alias clw.internal.Dot {layer: integer, level: integer}

---Bars as the upright lines that fill them, since that terminal fills nothing.
---@param layer clw.internal.Layer
---@param base number
---@param width integer
---@return clw.internal.Layer
local function filled(layer, base, width)
  local lines = { kind = "line", x = {}, y = {}, color = layer.color and {} }
  for at, left in ipairs(layer.x) do
    local right, top = layer.right[at], layer.y[at]
    if left == left and right == right and top == top and top ~= base then
      local first = math.floor(math.min(left, right) * (width - 1) + 0.5)
      for column = first, math.max(math.floor(math.max(left, right) * (width - 1) + 0.5) - 1, first) do
        for _, y in ipairs { base, top, 0 / 0 } do
          local point = #lines.x + 1
          lines.x[point], lines.y[point] = column / (width - 1), y
          if lines.color then lines.color[point] = layer.color[at] end
        end
      end
    end
  end
  return lines
end

---@param figure clw.internal.Figure
---@param width integer
---@param height integer
---@return table<integer, clw.internal.Dot>[] rows From the top.
local function raster(figure, width, height)
  local parts = {}
  for at, layer in ipairs(figure.layers) do
    local function code(color) return at << 8 | math.floor(color * 255 + 0.5) end
    local found = gnuplot.rows(layer.kind == "bars" and filled(layer, figure.base, width) or layer, figure.base, code)
    local function add(rows, style)
      parts[#parts + 1] = { rows = rows, style = ("using 1:2:%s with %s linecolor rgb variable"):format(
        layer.color and "3" or ("(%d)"):format(code(0)), style) }
    end
    add(found.rows, layer.kind == "points" and 'points pointtype "o"' or "lines")
    add(found.lone, 'points pointtype "o"')
  end
  local drawn = gnuplot.run {
    ("set terminal dumb nofeed size %d,%d ansirgb noenhanced"):format(width, height),
    "unset border; unset key; set lmargin at screen 0; set rmargin at screen 1",
    "set bmargin at screen 0; set tmargin at screen 1",
    gnuplot.axis("x", {}, ""), gnuplot.axis("y", {}, ""), gnuplot.plot(parts),
  }
  local rows, dot = {}, nil
  for line in (drawn:gsub("\f", "") .. "\n"):gmatch("(.-)\n") do
    local row, column = {}, 0
    for escape, characters in ("\27[m" .. line):gmatch("\27%[([%d;]*)m([^\27]*)") do
      local layer, level = escape:match("^38;2;0;(%d+);(%d+)$")
      dot = layer and { layer = tonumber(layer), level = tonumber(level) } or dot
      for at in characters:gmatch("()%S") do row[column + at] = dot end
      column = column + #characters
    end
    rows[#rows + 1] = row
  end
  return rows
end

return raster
