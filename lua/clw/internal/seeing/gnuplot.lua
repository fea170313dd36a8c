-- Talking to gnuplot. Nothing of a user's reaches it but as a string of octal escapes, which can hold no quote,
-- backquote or macro. It gets no file name, reads no start-up file, and runs in the C locale.
local checks = require "clw.internal.checks"
local process = require "clw.internal.cli.process"

local NOT_FOUND, INTERRUPTED = 127, 2
local UNITS = 1000000
-- A long line goes as strokes of so many points: the time to draw one grows with the square of its length.
-- They overlap by a segment, since gnuplot joins strokes that only touch.
local STROKE = 32

local gnuplot = {}

---Text with every byte that is a control character or no UTF-8 spelt out, as in \x1B.
---@param s string
---@param keeps_lines? boolean Otherwise a line break becomes a space.
---@return string
function gnuplot.legible(s, keeps_lines)
  local parts, at = {}, 1
  s = s:gsub("\r\n", "\n"):gsub(keeps_lines and "\t" or "[\t\n]", " ")
  while at <= #s do
    local code = utf8.len(s, at, at) and utf8.codepoint(s, at)
    local character = code and utf8.char(code) or s:sub(at, at)
    local shows = code and (code == 10 or code >= 0x20 and code < 0x7F or code >= 0xA0)
      and code & 0xFFFE ~= 0xFFFE and (code < 0xFDD0 or code > 0xFDEF)
    parts[#parts + 1] = shows and character
      or character:gsub(".", function(byte) return ("\\x%02X"):format(byte:byte()) end)
    at = at + #character
  end
  return table.concat(parts)
end

---@param s string
---@return string
function gnuplot.quote(s)
  return '"' .. s:gsub(".", function(byte) return ("\\%03o"):format(byte:byte()) end) .. '"'
end

---A place from 0 to 1 as a whole number, which no locale changes.
---@param place number
---@return integer
function gnuplot.units(place) return math.floor(place * UNITS + 0.5) end

---@param axis "x"|"y"|"cb"
---@param ticks clw.internal.Tick[]
---@param style string
---@param quote? fun(s: string): string
---@return string
function gnuplot.axis(axis, ticks, style, quote)
  local entries = {}
  for at, tick in ipairs(ticks) do
    local format = tick.label:gsub("%%", "%%%%") -- gnuplot prints the tick's value through it
    entries[at] = ("%s %d"):format((quote or gnuplot.quote)(format), gnuplot.units(tick.place))
  end
  local tics = ticks[1] and "set %stics %s (%s)" or "unset %stics"
  return ("set %srange [0:%d]; "):format(axis, UNITS) .. tics:format(axis, style, table.concat(entries, ", "))
end

---@class clw.internal.Rows
---@field rows string[] Each is x and y, for bars their two sides and two ends, and last what `extra` gives.
---@field lone string[] The points of a line that have no neighbour, and so would not show.

---@param layer clw.internal.Layer
---@param base number
---@param extra? fun(color: number): string|integer
---@return clw.internal.Rows
function gnuplot.rows(layer, base, extra)
  local rows, lone, run, units = {}, {}, 0, gnuplot.units
  for at = 1, #layer.x + 1 do
    local x, y = layer.x[at], layer.y[at]
    local right, color = layer.right and layer.right[at], layer.color and layer.color[at]
    if x and x == x and y == y and right == right and color == color then
      local row = ("%d %d"):format(units(x), units(y))
      if right then row = ("%s %d %d %d %d"):format(row, units(x), units(right), units(base), units(y)) end
      rows[#rows + 1], run = color and extra and row .. " " .. extra(color) or row, run + 1
      if run % STROKE == 0 and layer.kind == "line" then
        table.move({ "", rows[#rows - 1], rows[#rows] }, 1, 3, #rows + 1, rows)
      end
    elseif run > 0 and layer.kind == "line" then
      lone[#lone + 1] = run == 1 and rows[#rows] or nil
      rows[#rows + 1], run = "", 0
    end
  end
  return { rows = rows, lone = lone }
end

---The command that draws these parts, with their data. Those without any are left out.
---@param parts {style: string, rows: string[]}[]
---@return string
function gnuplot.plot(parts)
  local styles, blocks = { "NaN notitle" }, {} -- gnuplot refuses a plot of nothing
  for _, part in ipairs(parts) do
    if part.rows[1] then
      styles[#styles + 1], blocks[#blocks + 1] = "'-' " .. part.style, table.concat(part.rows, "\n") .. "\ne\n"
    end
  end
  return ("plot %s\n%s"):format(table.concat(styles, ", "), table.concat(blocks))
end

---@return {path: string} file It is removed when closed.
local function temporary()
  local made, path = pcall(os.tmpname)
  if not made then checks.refuse("clw.plot cannot make a temporary file", "check that /tmp is writable", "clw-io") end
  return setmetatable({ path = path }, { __close = function() os.remove(path) end })
end

---@param commands string[]
---@return string output
function gnuplot.run(commands)
  local script <close> = temporary()
  local messages <close> = temporary()
  local file <close> = assert(io.open(script.path, "wb"))
  if not (file:write("set encoding utf8\n", table.concat(commands, "\n"), "\n") and file:flush()) then
    checks.refuse("clw.plot cannot write a temporary file", "free some space in /tmp", "clw-io")
  end
  local line = "exec 2>%s </dev/null; unset GNUTERM GNUPLOT_LIB; LC_ALL=C exec gnuplot --default-settings %s"
  local pipe <close> = assert(io.popen(line:format(process.quote(messages.path), process.quote(script.path))))
  local output = pipe:read("a")
  local ended_well, how, status = pipe:close()
  if how == "exit" and status == NOT_FOUND then
    checks.refuse("clw.plot needs the program gnuplot, which is not on the PATH",
      "install it (gnuplot-nox on Debian and Ubuntu); clw.show works without it", "clw-unsupported")
  elseif how == "signal" and status == INTERRUPTED then
    checks.refuse("clw.plot was interrupted", "a file that it was to replace is unchanged", "clw-interrupted")
  elseif not ended_well or output == "" then
    local said <close> = assert(io.open(messages.path, "rb"))
    local reason = said:read("a"):match("([^\n]*%S)%s*$") or ("it ended by %s %s"):format(how, status)
    checks.refuse("clw.plot: gnuplot failed: " .. gnuplot.legible(reason:gsub('^.-" line %d+: ', ""):sub(1, 200)),
      "install gnuplot 5.2 or later with its cairo terminals (gnuplot-nox on Debian and Ubuntu)", "clw-unsupported")
  end
  return output
end

return gnuplot
