-- The Python literals of a .npy header: dicts, lists, tuples, strings, whole numbers, True and False.
local literal = {}

local MAX_DEPTH = 32
local CLOSERS = { ["{"] = "}", ["["] = "]", ["("] = ")" }
local CONSTANTS = { True = true, False = false }

---@param text string
---@param at integer
---@return integer
local function skip_space(text, at)
  return text:find("[^ \t\r\n]", at) or #text + 1
end

local ESCAPES = {
  a = "\a", b = "\b", f = "\f", n = "\n", r = "\r", t = "\t", v = "\v", ["\\"] = "\\", ["'"] = "'", ['"'] = '"',
}
local CODE_DIGITS = { x = 2, u = 4, U = 8 }

---@param text string
---@param at integer of the opening quote
---@return string? value
---@return integer at
local function parse_string(text, at)
  local parts, run = {}, ("^([^\\%s]*)(.?)()"):format(text:sub(at, at))
  at = at + 1
  while true do
    local stop
    parts[#parts + 1], stop, at = text:match(run, at)
    if stop ~= "\\" then
      return stop ~= "" and table.concat(parts) or nil, at
    end
    local letter = text:sub(at, at)
    local digits = text:match("^" .. ("%x"):rep(CODE_DIGITS[letter] or 0), at + 1) or ""
    local code = tonumber(digits, 16)
    local character = ESCAPES[letter] or code and code <= 0x10FFFF and utf8.char(code)
    if not character then
      return nil, at
    end
    parts[#parts + 1], at = character, at + 1 + #digits
  end
end

local parse_value

---A list or tuple becomes a list; a dict becomes `{entries = {key = value}}`.
---@param text string
---@param at integer of the opening bracket
---@param depth integer
---@return table? value
---@return integer at
local function parse_collection(text, at, depth)
  local closer = CLOSERS[text:sub(at, at)]
  local collection = { entries = closer == "}" and {} or nil }
  at = skip_space(text, at + 1)
  while text:sub(at, at) ~= closer do
    local item, key
    item, at = parse_value(text, at, depth + 1)
    if collection.entries then
      if type(item) ~= "string" or text:sub(at, at) ~= ":" then
        return nil, at
      end
      key, item, at = item, parse_value(text, at + 1, depth + 1)
    end
    local separator = text:sub(at, at)
    if item == nil or separator ~= "," and separator ~= closer then
      return nil, at
    end
    (collection.entries or collection)[key or #collection + 1] = item
    at = separator == "," and skip_space(text, at + 1) or at
  end
  return collection, at + 1
end

---@param text string
---@param at integer
---@param depth integer
---@return any value nil if there is none
---@return integer at the next token, or the fault
function parse_value(text, at, depth)
  at = skip_space(text, at)
  local value, after
  if CLOSERS[text:sub(at, at)] and depth < MAX_DEPTH then
    value, after = parse_collection(text, at, depth)
  elseif text:find("^%d", at) then
    value, after = text:match("^(%d+)L?()", at) -- Python 2 marked long integers
    value = #value <= 19 and math.type(tonumber(value)) == "integer" and tonumber(value) or nil
  elseif text:find("^u?['\"]", at) then
    value, after = parse_string(text, text:match("^u?()", at))
  else
    value, after = text:match("^(%a*)()", at)
    value = CONSTANTS[value]
  end
  return value, skip_space(text, after or at)
end

---@param text string
---@return any value nil if the text is not one literal
---@return integer at where parsing stopped
function literal.parse(text)
  local value, at = parse_value(text, 1, 0)
  if at <= #text then
    return nil, at
  end
  return value, at
end

---@param text string in UTF-8
---@return string
function literal.quote(text)
  return "'" .. text:gsub("[\0-\31'\\\127]", function(byte) return ("\\x%02x"):format(byte:byte()) end) .. "'"
end

return literal
