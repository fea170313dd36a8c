-- clw.plot: reads the series, reduces them to a figure, and has gnuplot draw that.
local checks = require "clw.internal.checks"
local disk = require "clw.internal.files.disk"
local figure = require "clw.internal.seeing.figure"
local series = require "clw.internal.seeing.series"
local terminal = require "clw.internal.seeing.terminal"
local text = require "clw.internal.text"
local to_file = require "clw.internal.seeing.to_file"
local to_terminal = require "clw.internal.seeing.to_terminal"

local CALL = "clw.plot"

local PATH = checks.kind('a path that ends in ".png", ".svg" or ".pdf"', function(value)
  local format = type(value) == "string" and not value:find("\0") and text.lower(value:match("%.([^./]*)$") or "")
  return to_file.FORMATS[format] and { path = value, format = format } or nil
end)

local read_options = checks.options { title = series.TEXT, xlabel = series.TEXT, ylabel = series.TEXT, file = PATH,
  log = checks.default(checks.choice("x", "y", "xy"), "") }

---@param given any
---@param options? clw.PlotOptions
local function plot(given, options)
  if checks.class_of(options) == "memory" or type(options) == "table" and rawget(options, 1) ~= nil then
    checks.refuse(CALL .. ": the second argument is for options, but it has data",
      'write clw.plot {x = x, y = y}, or for a histogram clw.plot {x = edges, y = counts, kind = "bars"}')
  end
  local checked = read_options(options, CALL)
  local list, file = series.read(given, checked.log), checked.file
  if not file then return terminal.write(to_terminal(figure(list, checked.log), checked)) end
  -- Opened first, so that a wrong folder shows before the passes over the data.
  local replacement <close> = disk.replace(file.path, "", 0)
  replacement:check("written", replacement.file:write(to_file.render(figure(list, checked.log), checked, file.format)))
  replacement:commit()
end

return plot
