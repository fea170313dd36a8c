-- Many points. The plot is a grid of cells, each smaller than a dot, and a cell that any point falls into gets a dot,
-- so no outlier is lost. With `color` there is a grid for each band of colours, and rare ones are drawn on top.
local clw = require "clw"

local ACROSS, DOWN, BANDS = 400, 250, 8
local RARE = 0.25 -- of the cells of the commonest band
local GOLDEN_RATIO = 1.618033988749895

---A mark is a uchar for each band, row and column: 0, or 1 more than the level of colour (0 to 254) of its last point.
---@class clw.internal.CellGrid: clw.internal.Axes
---@field across integer
---@field down integer
---@field bands integer

---The marks by cell, in the order of drawing. Common bands share the first layer evenly, so that none of them seems to
---prevail, and each rare band has a layer above that.
---@param marks clw.Memory
---@param count integer Of bands.
---@return table<integer, integer>[]
local function layers_of(marks, count)
  local bands = {}
  for band = 1, count do
    local bytes = marks:slice((band - 1) * DOWN * ACROSS + 1, band * DOWN * ACROSS):tobytes()
    bands[band] = { bytes = bytes, cells = select(2, bytes:gsub("[^\0]", "")), number = band }
  end
  table.sort(bands, function(a, b) return a.cells > b.cells or a.cells == b.cells and a.number < b.number end)
  local layers, rivals = { {} }, {}
  for _, band in ipairs(bands) do
    local is_rare = band.cells < RARE * bands[1].cells
    if is_rare then layers[#layers + 1] = {} end
    for at in band.bytes:gmatch("()[^\0]") do
      rivals[at] = (rivals[at] or 0) + 1
      local lot = (at * BANDS + band.number) ^ 2 * GOLDEN_RATIO % 1 -- evenly spread, and the same on every run
      if is_rare or lot * rivals[at] < 1 then layers[#layers][at - 1] = band.bytes:byte(at) end
    end
  end
  return layers
end

---@param series clw.internal.Series
---@param summarizer clw.internal.Summarizer
---@param axes clw.internal.Axes
---@return clw.internal.Points
local function cells(series, summarizer, axes)
  local grid = { x = axes.x, y = axes.y, color = axes.color, across = ACROSS, down = DOWN,
    bands = series.color and BANDS or 1 }
  local marks <close> = clw.array("uchar", grid.bands * DOWN * ACROSS)
  summarizer.mark(series, grid, marks)

  local points = { x = {}, y = {}, color = series.color and {} }
  for _, layer in ipairs(layers_of(marks, grid.bands)) do
    for cell = 0, DOWN * ACROSS - 1 do
      if layer[cell] then
        local point = #points.x + 1
        points.x[point], points.y[point] = (cell % ACROSS + 0.5) / ACROSS, (cell // ACROSS + 0.5) / DOWN
        if points.color then points.color[point] = (layer[cell] - 1) / 254 end
      end
    end
  end
  return points
end

return cells
