-- The tables that tile.run and tile.plan return.
local text = require "clw.internal.text"

local report = {}

local ORDER = { "tiles", "rows", "total_rows", "bytes", "copied", "seconds", "peak", "retries", "devices" }

local FORMATS = {
  copied = text.size,
  rows = function(rows) return rows .. " in a tile" end,
  seconds = function(seconds, fields)
    return ("%s (%s)"):format(text.duration(seconds), text.rate(fields.bytes / seconds))
  end,
  devices = function(devices)
    local lines = {}
    for i, share in ipairs(devices) do
      lines[i] = ("%s: %s"):format(share.name, text.count(share.tiles, "tile"))
        .. (share.error and ", then " .. share.error.code or "")
    end
    return table.concat(lines, "\n")
  end,
}

---@param pipeline clw.internal.Pipeline
---@param seconds number
---@return clw.tile.Report
function report.of_run(pipeline, seconds)
  local task = pipeline.task --[[@as clw.internal.TileTask]]
  local fields = {
    tiles = 0, rows = 0, total_rows = task.total, bytes = task.bytes, copied = 0, seconds = seconds, peak = 0,
    retries = pipeline.retries, devices = text.list {},
  }
  for i, lane in ipairs(pipeline.lanes) do
    fields.tiles, fields.copied = fields.tiles + lane.tiles, fields.copied + lane.copied
    fields.rows, fields.peak = math.max(fields.rows, lane.plan.rows), math.max(fields.peak, lane.peak)
    fields.devices[i] = text.record({ name = lane.name, tiles = lane.tiles, rows = lane.rows, error = lane.failure })
  end
  local title = ("tiled run of '%s'"):format(task.kernels[1].name)
  return text.record(fields, { title = title, order = ORDER, format = FORMATS })
end

---@param plan clw.internal.Plan
---@return clw.tile.Plan
function report.of_plan(plan)
  local fields = { tiles = plan.tiles, rows = plan.rows, peak = plan.peak }
  return text.record(fields, { title = "tile plan", order = ORDER, format = FORMATS })
end

return report
