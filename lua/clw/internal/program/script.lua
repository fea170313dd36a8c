-- Finds a source string in the Lua scripts that are running, so that messages can name the script's own line.
local source = require "clw.internal.program.source"

local script = {}

-- Lines shorter than this, such as a lone brace, would match by chance.
local MIN_DISTINCT_LENGTH, MAX_LEVELS = 8, 40

local library_folder = debug.getinfo(1, "S").source:match("^(@.*)internal/program/script%.lua$") or "\0"

---The user's script files on the stack, innermost first.
---@return {path: string, line: integer}[]
function script.callers()
  local callers = {}
  for level = 2, MAX_LEVELS do
    local frame = debug.getinfo(level, "Sl")
    if not frame then
      break
    elseif frame.source:sub(1, 1) == "@" and frame.source:sub(1, #library_folder) ~= library_folder then
      callers[#callers + 1] = { path = frame.source:sub(2), line = frame.currentline }
    end
  end
  return callers
end

---@param text string
---@param needle string
---@param near integer
---@return integer? line of the occurrence nearest to the line `near`
---@return integer column the bytes before it on that line
---@return integer count of occurrences
local function nearest_occurrence(text, needle, near)
  local best, best_distance, column, count = nil, math.huge, 0, 0
  local height, line, counted = source.count_lines(needle), 1, 0
  local at = text:find(needle, 1, true)
  while at do
    line, counted, count = line + source.count_lines(text:sub(counted + 1, at - 1)), at - 1, count + 1
    local distance = math.max(line - near, near - line - height, 0)
    if distance < best_distance then
      best, best_distance, column = line, distance, at - (text:sub(1, at - 1):match("^.*\n()") or 1)
    end
    at = text:find(needle, at + #needle, true)
  end
  return best, column, count
end

---Returns a function that places a line of the string `text` in a script. It gives the path, the line, and the bytes
---that stand before the string's own on that line; or nothing, if the line cannot be told for certain.
---@param text string
---@return fun(line: integer): string?, integer?, integer?
function script.locator(text)
  local callers, contents = script.callers(), {}
  local function search(needle, unique)
    for _, caller in ipairs(#needle >= MIN_DISTINCT_LENGTH and callers or {}) do
      contents[caller.path] = contents[caller.path] or source.read(caller.path) or ""
      local line, column, count = nearest_occurrence(contents[caller.path], needle, caller.line)
      if line and (count == 1 or not unique) then
        return caller.path, line, column
      end
    end
  end

  local path, first_line, first_column = search(text:sub(1, -2), false)
  return function(line)
    if path then
      return path, first_line + line - 1, line == 1 and first_column or 0
    end
    -- The string was put together from pieces, but the line itself may stand in the script as it is.
    local wanted = source.line(text, line) or ""
    return search(wanted:find("%w") and wanted or "", true)
  end
end

return script
