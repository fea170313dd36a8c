-- Parses the Python literals of a .npy header: dicts, lists, tuples, strings, whole numbers, True and False.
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
    value, after = select(2, text:match("^u?(['\"])(.-)%1()", at))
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

return literal
