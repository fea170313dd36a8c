-- Text for people: sizes, times, colour and aligned tables.
-- The core is required only where it is used, so that `clw doctor` can report a core that does not load.
local text = {}

local LINE_WIDTH = 100
local GAP = "  "
local STYLES = { bold = 1, dim = 2, red = 31, green = 32, yellow = 33, blue = 34, magenta = 35, cyan = 36 }

-- A name does not tell: max_work_group_size counts work-items, and image_max_buffer_size pixels.
local BYTE_FIELDS = {}
for name in ([[
  budget bytes free free_memory peak pinned pooled safe_alloc safe_memory size spilled total used
  global_mem_cache_size global_mem_cacheline_size global_mem_size global_variable_preferred_total_size local_mem_size
  max_constant_buffer_size max_global_variable_size max_mem_alloc_size max_parameter_size min_data_type_align_size
  packet_size pipe_max_packet_size printf_buffer_size private_mem_size queue_on_device_max_size
  queue_on_device_preferred_size build_global_variable_total_size
]]):gmatch("%S+") do
  BYTE_FIELDS[name] = true
end

---Three significant digits, with no exponent and no trailing zeros.
---@param value number
---@return string
local function rounded(value)
  return (math.abs(value) >= 100 and "%.0f" or "%.3g"):format(value)
end

---"1.5 GiB", exactly as errors put it.
---@param bytes number
---@return string
function text.size(bytes)
  return require("clw.core").private.format_size(math.floor(bytes))
end

---"12.5 ms", "3 min 20 s".
---@param seconds number
---@return string
function text.duration(seconds)
  if not (seconds > 0 and seconds < 2 ^ 53) then
    return seconds == 0 and "0 s" or "-"
  elseif seconds < 0.9995e-6 then
    return rounded(seconds * 1e9) .. " ns"
  elseif seconds < 0.9995e-3 then
    return rounded(seconds * 1e6) .. " us"
  elseif seconds < 0.9995 then
    return rounded(seconds * 1e3) .. " ms"
  elseif seconds < 59.95 then
    return rounded(seconds) .. " s"
  end
  local whole = math.floor(seconds + 0.5)
  if whole < 3600 then
    return ("%d min %d s"):format(whole // 60, whole % 60)
  end
  return ("%d h %d min"):format(whole // 3600, whole % 3600 // 60)
end

---"34.1 GB/s", in decimal units as buses are rated.
---@param bytes_per_second number
---@return string
function text.rate(bytes_per_second)
  if not (bytes_per_second >= 0 and bytes_per_second < math.huge) then
    return "-"
  end
  for _, unit in ipairs { "B/s", "kB/s", "MB/s", "GB/s" } do
    if bytes_per_second < 999.5 then
      return rounded(bytes_per_second) .. " " .. unit
    end
    bytes_per_second = bytes_per_second / 1000
  end
  return rounded(bytes_per_second) .. " TB/s"
end

---"1 tile", "3 tiles".
---@param count integer
---@param noun string
---@return string
function text.count(count, noun)
  return ("%d %s%s"):format(count, noun, count == 1 and "" or "s")
end

---Whether `file` is a terminal, and NO_COLOR is not set.
---@param file file*
---@return boolean
function text.shows_colour(file)
  local core = package.loaded["clw.core"]
  return core ~= nil and (os.getenv("NO_COLOR") or "") == "" and os.getenv("TERM") ~= "dumb"
    and io.type(file) == "file" and core.isatty(file)
end

---Colours `s` if `file` is a terminal and NO_COLOR is not set.
---@param style "bold"|"dim"|"red"|"green"|"yellow"|"blue"|"magenta"|"cyan"
---@param s string
---@param file? file* Where the text will go; stdout by default.
---@return string
function text.paint(style, s, file)
  if s == "" or not text.shows_colour(file or io.stdout) then
    return s
  end
  return ("\27[%dm%s\27[0m"):format(STYLES[style], s)
end

---The number of terminal cells that `s` takes, one for each character.
---@param s string
---@return integer
function text.width(s)
  local plain = s:gsub("\27%[%d+m", "")
  return utf8.len(plain) or #plain
end

local LOWER, UPPER = {}, {}
for code = ("A"):byte(), ("Z"):byte() do
  LOWER[string.char(code)], UPPER[string.char(code + 32)] = string.char(code + 32), string.char(code)
end

---For ASCII. `string.lower` follows the locale, in which "I" need not become "i".
---@param s string
---@return string
function text.lower(s) return (s:gsub("[A-Z]", LOWER)) end

---@param s string
---@return string
function text.upper(s) return (s:gsub("[a-z]", UPPER)) end

---`s` in double quotes, on one line and with nothing that a terminal would act on.
---@param s string
---@return string
function text.quote(s)
  local literal = ("%q"):format(s):gsub("\\\n", "\\n")
  -- UTF-8 has control characters beyond ASCII's, and other bytes may be taken for them.
  return (literal:gsub(utf8.len(s) and "\xC2[\x80-\x9F]" or "[\x80-\xFF]", function(bytes)
    return ("\\%d"):rep(#bytes):format(bytes:byte(1, -1))
  end))
end

---Breaks `s` at spaces into lines of at most `width` cells; a longer word gets a line of its own.
---@param s string
---@param width integer
---@return string[]
function text.wrap(s, width)
  local lines = {}
  for line in (s .. "\n"):gmatch("(.-)\n") do
    local current
    for spaces, word in line:gmatch("( *)([^ ]+)") do
      if current and text.width(current .. spaces .. word) > width then
        lines[#lines + 1], current = current, word
      else
        current = (current or "") .. spaces .. word
      end
    end
    lines[#lines + 1] = current or ""
  end
  return lines
end

---Puts `prefix` before every line of `s` that is not empty.
---@param s string
---@param prefix string
---@return string
function text.indent(s, prefix)
  return (s:gsub("[^\n]+", function(line) return prefix .. line end))
end

---@class (exact) clw.internal.ColumnOptions
---@field header? string[] A first row, in bold.
---@field align? string For each column "l" or "r", as in "lrr". Default: "l".
---@field wrap? boolean Wraps the last column to the width of a line.

---Lays out rows of cells as aligned lines, with no final newline.
---@param rows any[][]
---@param options? clw.internal.ColumnOptions
---@return string
function text.columns(rows, options)
  options = options or {}
  local all, widths = { options.header }, {}
  table.move(rows, 1, #rows, #all + 1, all)
  for _, row in ipairs(all) do
    for column, cell in ipairs(row) do
      widths[column] = math.max(widths[column] or 0, text.width(tostring(cell)))
    end
  end
  local lines = {}
  for index, row in ipairs(all) do
    local line = ""
    for column, value in ipairs(row) do
      local cell = tostring(value)
      local padding = (" "):rep(widths[column] - text.width(cell))
      if options.wrap and column == #widths then
        local margin = text.width(line)
        cell = table.concat(text.wrap(cell, math.max(LINE_WIDTH - margin, 40)), "\n" .. (" "):rep(margin))
      end
      local on_right = options.align and options.align:sub(column, column) == "r"
      line = line .. (on_right and padding .. cell or cell .. padding) .. GAP
    end
    line = line:gsub(" +$", "")
    lines[index] = row == options.header and text.paint("bold", line) or line
  end
  return table.concat(lines, "\n")
end

---The keys of `t`: those in `order` first, then the others sorted.
---@param t table
---@param order? any[]
---@return any[]
function text.keys(t, order)
  local keys, rest, listed = {}, {}, {}
  for _, key in ipairs(order or {}) do
    if rawget(t, key) ~= nil and not listed[key] then
      keys[#keys + 1], listed[key] = key, true
    end
  end
  for key in next, t do
    rest[#rest + 1] = not listed[key] and key or nil
  end
  table.sort(rest, function(a, b) return tostring(a) < tostring(b) end)
  return table.move(rest, 1, #rest, #keys + 1, keys)
end

local MAX_DEPTH = 4 -- also ends a cycle

---A value on one line, with plain tables spelled out.
---@param value any
---@param depth? integer
---@return string
function text.value(value, depth)
  depth = depth or 1
  local metatable = getmetatable(value)
  if type(value) ~= "table" or type(metatable) == "string" or metatable and metatable.__tostring then
    return tostring(value)
  elseif depth > MAX_DEPTH then
    return "{...}"
  end
  local parts = {}
  for index, item in ipairs(value) do
    parts[index] = text.value(item, depth + 1)
  end
  local length = #parts
  for _, key in ipairs(text.keys(value)) do
    if math.type(key) ~= "integer" or key < 1 or key > length then
      parts[#parts + 1] = ("%s = %s"):format(key, text.value(value[key], depth + 1))
    end
  end
  return "{" .. table.concat(parts, ", ") .. "}"
end

local MOST_ITEMS = 40

---A list on one line, cut short if it is long.
---@param list any[]
---@return string
function text.items(list)
  local shown = table.move(list, 1, math.min(#list, MOST_ITEMS), 1, {})
  shown[#shown + 1] = #list > MOST_ITEMS and ("... %d more"):format(#list - MOST_ITEMS) or nil
  return text.value(shown)
end

---Makes a list print as `text.items` shows it.
---@generic T: table
---@param list T
---@return T
function text.list(list)
  return setmetatable(list, { __tostring = text.items })
end

---A field's value, with the unit that its name implies.
---@param key any
---@param value any
---@return string
function text.field(key, value)
  if type(value) == "number" and value >= 0 and value < 2 ^ 63 then
    if BYTE_FIELDS[key] then
      return text.size(value)
    elseif key == "seconds" or key == "duration" then
      return text.duration(value)
    end
  end
  return text.value(value)
end

---@class (exact) clw.internal.RecordOptions
---@field title? string A first line, under which the fields are indented.
---@field order? string[] The keys that come first; the others follow, sorted.
---@field format? table<string, fun(value: any, record: table): string?> Formats a key's value; nil hides the line.

---The fields of `t` as aligned `key  value` lines.
---@param t table
---@param options? clw.internal.RecordOptions
---@return string
function text.fields(t, options)
  options = options or {}
  local rows = {}
  for _, key in ipairs(text.keys(t, options.order)) do
    local format = options.format and options.format[key] or function(value) return text.field(key, value) end
    -- A script may have put anything in the table, and printing must not raise.
    local formatted, shown = pcall(format, t[key], t)
    if not formatted then
      shown = text.field(key, t[key])
    end
    rows[#rows + 1] = shown and { key, shown } or nil
  end
  local body = text.columns(rows, { wrap = true })
  if not options.title then
    return body
  end
  return text.paint("bold", options.title) .. (body == "" and "" or "\n" .. text.indent(body, "  "))
end

---Makes `t` print as `text.fields` shows it.
---@generic T: table
---@param t T
---@param options? clw.internal.RecordOptions
---@return T
function text.record(t, options)
  local metatable = { __tostring = function(self) return text.fields(self, options) end }
  if options and options.order then
    metatable.__index = require("clw.internal.unknown_field")(options.title or "the table", options.order)
  end
  return setmetatable(t, metatable)
end

return text
