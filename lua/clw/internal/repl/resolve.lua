-- What an expression stands for, found without running it. Tables are read raw. What a call or a field of a clw object
-- would give is known only by its type in the definitions.
local api = require "clw.internal.help.api"
local builtin = require "clw.internal.program.builtin"
local clw = require "clw"
local private = require("clw.core").private
local topics = require "clw.internal.help.topics"

local resolve = {}

local MOST_PARENTS = 20
local OPENERS = { [")"] = "(", ["]"] = "[", ["}"] = "{" }
local ENDS_PREFIX = { name = true, string = true, [")"] = true, ["]"] = true, ["}"] = true }

---@class clw.internal.Meaning Empty if nothing is known.
---@field value? any
---@field class? clw.internal.Entry Its class in the definitions.
---@field member? clw.internal.Entry The field or function that it is.
---@field owner? clw.internal.Meaning What it is a field of.

---A type with its aliases spelled out.
---@param type string
---@return string
function resolve.expand(type)
  return (type:gsub("clw%.[%w_.]+", function(name)
    local entry = api.by_name[name]
    return entry and entry.kind == "alias" and resolve.expand(entry.type) or nil
  end))
end

---The classes that a value of this type may have.
---@param type string
---@return clw.internal.Entry[]
function resolve.classes(type)
  local classes = {}
  for choice in resolve.expand(type):gsub("%b()", "()"):gsub("%b{}", ""):gsub("%b<>", ""):gmatch("[^|?%s]+") do
    classes[#classes + 1] = api.by_name[choice]
  end
  return classes
end

---@param value any
---@return clw.internal.Meaning
local function of_value(value)
  local described, entries = pcall(topics.find, type(value) ~= "string" and value)
  local entry = described and entries[1] or {}
  return { value = value, class = entry.kind == "class" and entry or nil, member = entry.params and entry or nil }
end

---The tables in which Lua would look a key up.
---@param value any
---@return table[]
local function tables_of(value)
  local tables = {}
  for _ = 1, MOST_PARENTS do
    if type(value) == "table" then tables[#tables + 1] = value end
    value = rawget(debug.getmetatable(value) or {}, "__index")
  end
  return tables
end

---@param owner clw.internal.Meaning
---@param key any
---@return clw.internal.Meaning
local function field_of(owner, key)
  local member = owner.class and api.member(owner.class, key)
  local class = member and member.type and resolve.classes(member.type)[1]
  local value
  for _, t in ipairs(tables_of(owner.value)) do
    if value == nil then value = rawget(t, key) end
  end
  -- The one field that is read, for the names of the program's kernels.
  if key == "program" and private.class_of(owner.value) == "kernel" and not owner.value.released then
    value = owner.value.program
  end
  local found = of_value(value)
  return { value = value, class = found.class or class, member = member or found.member, owner = owner }
end

---@param meaning clw.internal.Meaning
---@return string[]
function resolve.kernel_names(meaning)
  local program, names = meaning.value, {}
  if private.class_of(program) ~= "program" then return names end
  for index, name in ipairs(clw.try(function() return program.kernel_names or {} end) or {}) do
    names[index] = builtin.as_written(name, private.quirks(program.context.device))
  end
  return names
end

---@param callee clw.internal.Meaning
---@return clw.internal.Meaning
local function result_of(callee)
  local member = callee.member
  if member and member.name == "kernels" and callee.owner then
    local kernels = {}
    for _, name in ipairs(resolve.kernel_names(callee.owner)) do kernels[name] = true end
    return { value = kernels }
  end
  local result = member and member.returns and member.returns[1]
  return { class = result and resolve.classes(result.type)[1] }
end

---The bracket that the one at `at` closes.
---@param tokens clw.internal.LuaToken[]
---@param at integer
---@return integer
local function opener_of(tokens, at)
  local closer, depth = tokens[at].kind, 0
  for index = at, 1, -1 do
    depth = depth + (tokens[index].kind == closer and 1 or tokens[index].kind == OPENERS[closer] and -1 or 0)
    if depth == 0 then return index end
  end
  return 0
end

---@param token? clw.internal.LuaToken
---@return boolean
function resolve.can_be_called(token) return token ~= nil and ENDS_PREFIX[token.kind] == true end

---The meaning of the name, field, index or call whose last token is at `last`.
---@param scope clw.internal.Scope
---@param tokens clw.internal.LuaToken[]
---@param last integer
---@return clw.internal.Meaning
function resolve.expression(scope, tokens, last)
  local token = tokens[last]
  if not resolve.can_be_called(token) then return {} end
  local first = OPENERS[token.kind] and opener_of(tokens, last) or last
  local before = tokens[first - 1]
  if token.kind == "name" then
    if before and (before.kind == "." or before.kind == ":") then
      return field_of(resolve.expression(scope, tokens, last - 2), token.text)
    end
    return of_value(scope:value_of(token.text))
  elseif not resolve.can_be_called(before) then
    if token.kind == "string" then return { value = "" } end
    local inner = token.kind == ")" and resolve.expression(scope, tokens, last - 1) or {}
    -- In `(x * 2):`, the operand that is memory tells the result.
    for index = first + 1, last - 1 do
      local class = tokens[index].kind == "name" and not inner.class and resolve.expression(scope, tokens, index).class
      if class and class.name == "clw.Memory" then inner = { class = class } end
    end
    return inner
  end
  local prefix = resolve.expression(scope, tokens, first - 1)
  if token.kind ~= "]" then return result_of(prefix) end
  local key = last - first == 2 and tokens[last - 1]
  if not key then return {} end
  return field_of(prefix, key.kind == "name" and scope:value_of(key.text) or key.kind == "number" and tonumber(key.text)
    or key.text)
end

---The names that may follow a dot, or a colon.
---@param meaning clw.internal.Meaning
---@param separator string
---@return string[]
function resolve.names(meaning, separator)
  local names = {}
  for _, member in ipairs(meaning.class and api.members(meaning.class) or {}) do
    if member.separator == separator then names[#names + 1] = member.name end
  end
  for _, t in ipairs(tables_of(meaning.value)) do
    for key, value in next, t do
      if type(key) == "string" and (separator == "." or type(value) == "function") then names[#names + 1] = key end
    end
  end
  return names
end

return resolve
