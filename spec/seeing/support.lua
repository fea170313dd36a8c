-- Catches what clw.show and clw.plot write, on a terminal of a chosen size.
local h = require "spec.support.helper"
local terminal = require "clw.internal.seeing.terminal"

local support = {}

--- The lines that `draw(...)` writes. `screen` is {columns, lines, colour = boolean}.
function support.lines(screen, draw, ...)
  local measure, write, written = terminal.measure, terminal.write, nil
  terminal.measure = function() return screen[1], screen[2], screen.colour == true end
  terminal.write = function(lines) written = lines end
  local _ <close> = setmetatable({}, { __close = function() terminal.measure, terminal.write = measure, write end })
  draw(...)
  return written
end

--- The figure that clw.plot would draw.
function support.figure(series, log)
  return require "clw.internal.seeing.figure"(require("clw.internal.seeing.series").read(series, log or ""), log or "")
end

--- The value at a place of an axis.
function support.value(axis, place)
  local value = axis.low + place * (axis.high - axis.low)
  return axis.log and 10 ^ value or value
end

function support.matrix(height, width, element)
  return h.list(height, function(row) return h.list(width, function(column) return element(row, column) end) end)
end

return support
