-- Reads a compiler's log and restates it in terms of the user's own files.
local builtin = require "clw.internal.program.builtin"
local private = require("clw.core").private
local script = require "clw.internal.program.script"
local source = require "clw.internal.program.source"
local unit = require "clw.internal.program.unit"

local diagnostics = {}

local SEVERITIES = { error = "error", ["fatal error"] = "error", warning = "warning", note = "note" }
local MAX_QUOTED_ERRORS, MAX_QUOTED_WARNINGS, MAX_QUOTED_WIDTH = 3, 5, 160

-- By quirk, the lines that are neither a diagnostic nor the cause of a failure.
local CHATTER = {
  logs_noinline_warnings = { "is a kernel, so overriding noinline attribute" },
  logs_stale_remarks = { "^%S.-:%d+:%d+: " },
  logs_progress = {
    "^Compilation %l+$", "^Linking %l+$", "^Device build %l+$", "^Options used by backend compiler:", "^remark: ",
    '^Kernel ".*" was .*vectorized', "^Failed to build device program$", "^Done%.$",
  },
}

---@param line string
---@param quirks table<string, boolean>
---@return boolean
local function is_chatter(line, quirks)
  for quirk, patterns in pairs(CHATTER) do
    for _, pattern in ipairs(quirks[quirk] and patterns or {}) do
      if line:find(pattern) then
        return true
      end
    end
  end
  return false
end

---@param place string
---@return string
local function unescaped(place)
  return (place:gsub("\\([0-3][0-7][0-7])", function(octal)
    return string.char(tonumber(octal, 8))
  end))
end

---@param line string
---@return string? severity
---@return string? place "file:line:column"
---@return string? message
local function split_entry(line)
  local label, rest = line:match("^([%a ]+): (.*)")
  if SEVERITIES[label] then -- the severity may come first
    local place, message = rest:gsub(" <Spelling=.-:%d+:%d+>:", ":", 1):match("^(.-:%d+:%d+): (.*)")
    return SEVERITIES[label], place, message or rest
  end
  local place, severity, message = line:match("^(%S.-:%d+:%d+): ([%a ]+): (.*)")
  if not place then -- compilers built on EDG give no column
    local file, number
    file, number, severity, message = line:match('^"(.-)", line (%d+): [%a ]-(%a+): (.*)')
    place = file and file .. ":" .. number .. ":1"
  end
  return SEVERITIES[severity], place, message
end

---Whether this is what a driver calls the text that it was given. Some ignore #line in their logs.
---@param name string
---@return boolean
local function is_driver_name(name)
  return name == "input.cl"
    or name == "<kernel>"
    or name == "<program source>"
    or name:find("^%d*$") ~= nil
    or name:find("/tempfile[%w_-]+%.cl$") ~= nil
    or name:find("/OCL%w+%.cl$") ~= nil
    or name:find("/CompileSource$") ~= nil
end

---@param text string
---@return string
local function as_utf8(text)
  return utf8.len(text) and text or (text:gsub("[\128-\255]", "?"))
end

---@param joined? clw.internal.Unit
---@return fun(place: string): clw.Diagnostic
function diagnostics.place_resolver(joined)
  local locate = joined and joined.locate
  return function(place)
    local name, line, column = place:match("^(.*):(%d+):(%d+)$")
    line, column = math.tointeger(tonumber(line)) or 0, math.tointeger(tonumber(column)) or 0
    local file = joined and joined.files[name]
    if joined and not file and is_driver_name(name) then
      file, line = unit.origin(joined, line)
    end
    if not file then
      local text = private.file_info(name) == "file" and source.read(name)
      return { file = name, line = line, column = column, text = text and source.line(text, line) or nil }
    end
    -- What is missing at the end is reported on the empty line that follows each file.
    line = math.min(line, source.count_lines(file.text))
    local found = { file = file.name, line = line, column = column, text = source.line(file.text, line) }
    if joined and file == joined.main and not file.folder then
      locate = locate or script.locator(file.text)
      local path, script_line, indent = locate(line)
      if path then
        found.file, found.line = path, script_line
        found.text = source.line(source.read(path) or "", found.line)
        found.column = column + indent
      end
    end
    return found
  end
end

---@param log string
---@param joined? clw.internal.Unit
---@param quirks table<string, boolean>
---@return string log with true places, and without repeats or chatter
---@return clw.Diagnostic[]
function diagnostics.parse(log, joined, quirks)
  local resolve, lines, list, seen = diagnostics.place_resolver(joined), {}, {}, {}
  local repeated = false
  for line in builtin.as_written(log, quirks):gsub("\0", ""):gmatch("[^\r\n]+") do
    local severity, place, message = split_entry(line)
    if severity then
      local entry = place and resolve(quirks.logs_escaped_paths and unescaped(place) or place) or {}
      entry.severity, entry.message, entry.text = severity, message or "", entry.text and as_utf8(entry.text)
      local restated = place and ("%s:%d:%d: %s: %s"):format(entry.file, entry.line, entry.column, severity, message)
        or line
      repeated = seen[restated] and (severity ~= "note" or repeated)
      seen[restated] = true
      if not repeated then
        list[#list + 1], lines[#lines + 1] = entry, restated .. "\n"
      end
    elseif line:find("%S") and not is_chatter(line, quirks) then
      lines[#lines + 1] = line .. "\n"
    end
  end
  return table.concat(lines), list
end

---The line of source, with a caret under the column.
---@param entry clw.Diagnostic
---@return string
function diagnostics.quotation(entry)
  local text, column = entry.text, entry.column
  if not text or not column or not text:find("%S") then
    return ""
  end
  local first = math.max(math.min(text:find("%S") or 1, column), column - MAX_QUOTED_WIDTH // 2, 1)
  local shown = as_utf8(text:sub(first, first + MAX_QUOTED_WIDTH - 1)):gsub("%c", " ")
  local before = shown:sub(1, column - first)
  return ("\n    %s\n    %s^"):format(shown, (" "):rep(utf8.len(before) or #before))
end

---Whether warnings are printed outside debug mode too, as at the REPL.
diagnostics.always_warn = false

local printed = {}

---Prints the first warnings of a build that succeeded. A source that is built again does not repeat them.
---@param list clw.Diagnostic[]
function diagnostics.warn(list)
  local count = 0
  for _, entry in ipairs(list) do
    local place = entry.file and ("%s:%d:%d: "):format(entry.file, entry.line, entry.column) or ""
    local text = ("clw: %swarning: %s%s\n"):format(place, entry.message, diagnostics.quotation(entry))
    if entry.severity == "warning" and not printed[text] then
      printed[text], count = true, count + 1
      io.stderr:write(count <= MAX_QUOTED_WARNINGS and text or "")
    end
  end
  if count > MAX_QUOTED_WARNINGS then
    io.stderr:write(("clw: and %d more, in program.log\n"):format(count - MAX_QUOTED_WARNINGS))
  end
end

---The first errors with their source, or else the start of the log.
---@param log string
---@param list clw.Diagnostic[]
---@return string
function diagnostics.summary(log, list)
  local parts, errors = {}, 0
  for _, entry in ipairs(list) do
    errors = errors + (entry.severity == "error" and 1 or 0)
    if entry.severity == "error" and errors <= MAX_QUOTED_ERRORS then
      local place = entry.file and ("%s:%d:%d: "):format(entry.file, entry.line, entry.column) or ""
      parts[#parts + 1] = "\n  " .. place .. entry.message .. diagnostics.quotation(entry)
    end
  end
  if errors > MAX_QUOTED_ERRORS then
    parts[#parts + 1] = ("\n  and %d more"):format(errors - MAX_QUOTED_ERRORS)
  end
  for line in (errors == 0 and log or ""):gmatch("[^\n]+") do
    if #parts < MAX_QUOTED_ERRORS and not split_entry(line) then
      parts[#parts + 1] = "\n  " .. line
    end
  end
  return table.concat(parts)
end

return diagnostics
