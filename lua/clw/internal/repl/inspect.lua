-- A result as the REPL prints it. Tables are spelled out, to a bounded size.
local lexer = require "clw.internal.repl.lexer"
local text = require "clw.internal.text"

local WIDTH, MOST_DEPTH, MOST_ITEMS, MOST_IN_ALL, LONGEST_STRING = 100, 5, 100, 300, 200
local MOST_SORTED = 10000

---@param a any
---@param b any
---@return boolean
local function comes_before(a, b)
  if type(a) ~= type(b) then return type(a) < type(b) end
  if type(a) == "number" or type(a) == "string" then return a < b end
  return a == false and b == true
end

---@param t table
---@return integer length Of the list at its start.
---@return any[] keys The others, or enough of them.
---@return integer count Of the others.
local function survey(t)
  local length, keys, count = 0, {}, 0
  while rawget(t, length + 1) ~= nil do length = length + 1 end
  for key in next, t do
    if math.type(key) ~= "integer" or key < 1 or key > length then
      count = count + 1
      if count <= MOST_SORTED then keys[count] = key end
    end
  end
  table.sort(keys, comes_before)
  return length, keys, count
end

---On one line if that fits. Otherwise the first `listed` parts fill their lines, and each other part has its own.
---@param parts string[]
---@param listed integer
---@param width integer
---@return string
local function layout(parts, listed, width)
  local line = "{" .. table.concat(parts, ", ") .. "}"
  if text.width(line) <= width and not line:find("\n") then return line end
  local lines = {}
  for index, part in ipairs(parts) do
    local joined = index > 1 and index <= listed and lines[#lines] .. ", " .. part
    if joined and text.width(joined) + 3 <= width and not joined:find("[\n{]") then
      lines[#lines] = joined
    else
      lines[#lines + 1] = part
    end
  end
  return "{\n" .. text.indent(table.concat(lines, ",\n"), "  ") .. "\n}"
end

---@param s string
---@return string
local function quoted(s)
  local shown = #s > LONGEST_STRING and s:sub(1, LONGEST_STRING):gsub("[\194-\244][\128-\191]*$", "") or s
  local literal = text.quote(shown)
  return #shown < #s and ("%s... (%d bytes)"):format(literal, #s) or literal
end

---@param result any
---@return string
return function(result)
  local open, room = {}, MOST_IN_ALL

  local function show(value, depth)
    if type(value) == "string" and depth > 0 then
      return quoted(value)
    elseif type(value) ~= "table" or rawget(debug.getmetatable(value) or {}, "__tostring") then
      return tostring(value)
    elseif open[value] then
      return "<cycle>"
    elseif (depth == MOST_DEPTH or room <= 0) and next(value) ~= nil then
      return "{...}"
    end
    open[value] = true
    local parts = {}
    local function add(count, show_part)
      for index = 1, count do
        if index > MOST_ITEMS or room <= 0 and depth > 0 then
          parts[#parts + 1] = ("... %d more"):format(count - index + 1)
          return
        end
        room = room - 1
        parts[#parts + 1] = show_part(index)
      end
    end
    local length, keys, count = survey(value)
    add(length, function(index) return show(rawget(value, index), depth + 1) end)
    local listed = #parts
    add(count, function(index)
      local key = keys[index]
      local is_name = type(key) == "string" and #key <= LONGEST_STRING and key:find("^[A-Za-z_][A-Za-z0-9_]*$")
        and not lexer.KEYWORDS[key]
      return (is_name and key or "[" .. show(key, depth + 1) .. "]") .. " = " .. show(rawget(value, key), depth + 1)
    end)
    open[value] = nil
    return layout(parts, listed, WIDTH - 2 * depth)
  end

  return show(result, 0)
end
