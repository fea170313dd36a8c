-- Many points. The plot is a grid of cells, each smaller than a dot, and a cell that any point falls into gets a dot,
-- so no outlier is lost. With `color` there is a grid for each band of colours, and the rarest are drawn on top.
local clw = require "clw"

local ACROSS, DOWN, BANDS = 400, 250, 8

---A mark is a uchar for each band, row and column: 0, or 1 more than the level of colour (0 to 254) of its last point.
---@class clw.internal.CellGrid: clw.internal.Axes
---@field across integer
---@field down integer
---@field bands integer

---@param series clw.internal.Series
---@param summarizer clw.internal.Summarizer
---@param axes clw.internal.Axes
---@return clw.internal.Points
local function cells(series, summarizer, axes)
  local grid = { x = axes.x, y = axes.y, color = axes.color, across = ACROSS, down = DOWN,
    bands = series.color and BANDS or 1 }
  local marks <close> = clw.array("uchar", grid.bands * DOWN * ACROSS)
  summarizer.mark(series, grid, marks)

  local bands = {}
  for band = 1, grid.bands do
    local bytes = marks:slice((band - 1) * DOWN * ACROSS + 1, band * DOWN * ACROSS):tobytes()
    bands[band] = { bytes = bytes, count = select(2, bytes:gsub("[^\0]", "")), number = band }
  end
  table.sort(bands, function(a, b) return a.count > b.count or a.count == b.count and a.number < b.number end)
  local top = {}
  for _, band in ipairs(bands) do
    for at in band.bytes:gmatch("()[^\0]") do top[at] = band end
  end
  local points = { x = {}, y = {}, color = series.color and {} }
  for _, band in ipairs(bands) do
    for at in band.bytes:gmatch("()[^\0]") do
      if top[at] == band then
        local point = #points.x + 1
        points.x[point], points.y[point] = ((at - 1) % ACROSS + 0.5) / ACROSS, ((at - 1) // ACROSS + 0.5) / DOWN
        if points.color then points.color[point] = (band.bytes:byte(at) - 1) / 254 end
      end
    end
  end
  return points
end

return cells
