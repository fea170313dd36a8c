-- The terminal as a place to draw: its size, its colours, and the characters that stand in for them.
local private = require("clw.core").private
local text = require "clw.internal.text"

local terminal = { RESET = "\27[0m" }

local SHADES = ".:-=+*#%@"
local SCALE_WIDTH = 2 * #SHADES

---@param variable string
---@param measured? integer
---@param default integer
---@return integer
local function extent(variable, measured, default)
  local given = math.tointeger(tonumber(os.getenv(variable) or ""))
  return math.min(given and given > 0 and given or measured or default, 1000)
end

---@return integer columns
---@return integer lines
---@return boolean in_colour
function terminal.measure()
  local columns, lines = private.terminal_size()
  return extent("COLUMNS", columns, 80), extent("LINES", lines, 24), text.shows_colour(io.stdout)
end

---@param colour integer[]
---@return string
function terminal.foreground(colour) return ("\27[38;2;%d;%d;%dm"):format(table.unpack(colour)) end

---@param colour integer[]
---@return string
function terminal.background(colour) return ("\27[48;2;%d;%d;%dm"):format(table.unpack(colour)) end

---@param level number From 0 to 255.
---@return string
function terminal.shade(level)
  local at = math.floor(level * #SHADES / 256) + 1
  return SHADES:sub(at, at)
end

---Which colour or shade stands for which value.
---@param low string
---@param high string
---@param colormap? clw.internal.Colormap Without one, the shades.
---@return string
function terminal.scale(low, high, colormap)
  if not colormap then return ("%s %s %s"):format(low, SHADES, high) end
  local cells = {}
  for at = 1, SCALE_WIDTH do
    cells[at] = terminal.background(colormap[(at - 1) * 255 // (SCALE_WIDTH - 1) + 1]) .. " "
  end
  return ("%s %s %s"):format(low, table.concat(cells) .. terminal.RESET, high)
end

---@param lines string[]
function terminal.write(lines) io.stdout:write(table.concat(lines, "\n"), "\n"):flush() end

return terminal
