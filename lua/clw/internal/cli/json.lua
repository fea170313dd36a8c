-- JSON output. Keys are sorted, so that two reports can be compared line by line.
local text = require "clw.internal.text"

local json = {}

local ESCAPES = { ['"'] = '\\"', ["\\"] = "\\\\", ["\n"] = "\\n", ["\t"] = "\\t" }
local ERROR_FIELDS = { "code", "message", "hint", "call", "status", "status_name", "device", "limit", "requested",
  "available", "log", "diagnostics" }

---JSON is UTF-8, but a file name or a line of source may hold any bytes.
---@param s string
---@return string
local function as_utf8(s)
  local parts, position = {}, 1
  while true do
    local valid, bad = utf8.len(s, position)
    parts[#parts + 1] = s:sub(position, valid and -1 or bad - 1)
    if valid then
      return table.concat(parts, "\u{FFFD}")
    end
    position = bad + 1
  end
end

---@param s string
---@return string
local function quote(s)
  return '"' .. as_utf8(s):gsub('[\0-\31"\\]', function(c) return ESCAPES[c] or ("\\u%04x"):format(c:byte()) end) .. '"'
end

---An empty table is a list, unless it is one of the core's sets.
---@param t table
---@return boolean
local function is_list(t)
  local core = package.loaded["clw.core"]
  return #t > 0 or next(t) == nil and not (core and getmetatable(t) == core.private.printers.set)
end

---@param value any A device or a platform stands for its name.
---@param margin? string
---@return string
function json.encode(value, margin)
  if type(value) == "string" or type(value) == "userdata" then
    return quote(type(value) == "string" and value or value.name)
  elseif type(value) ~= "table" then
    return tostring(value)
  end
  margin = margin or ""
  local items, inner, brackets = {}, margin .. "  ", "{%s}"
  if is_list(value) then
    brackets = "[%s]"
    for index, item in ipairs(value) do
      items[index] = json.encode(item, inner)
    end
  else
    for index, key in ipairs(text.keys(value)) do
      items[index] = quote(tostring(key)) .. ": " .. json.encode(value[key], inner)
    end
  end
  if #items == 0 or type(value[1]) == "number" then
    return brackets:format(table.concat(items, ", "))
  end
  return brackets:format("\n" .. inner .. table.concat(items, ",\n" .. inner) .. "\n" .. margin)
end

---The fields of an error that mean something outside Lua.
---@param err table
---@return table
function json.error_fields(err)
  local fields = {}
  for _, name in ipairs(ERROR_FIELDS) do
    fields[name] = err[name]
  end
  return fields
end

return json
