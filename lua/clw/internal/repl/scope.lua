-- Keeps the top-level `local` variables of one chunk for the next ones.
--
-- Each such statement is followed by a call that hands over a closure for each of its variables. A later chunk becomes
-- a function inside a declaration of the same names, whose upvalues are then joined to those closures'. So they stay
-- real locals: old functions share them, a new `local` shadows them, and Lua itself guards the constants.
local lexer = require "clw.internal.repl.lexer"

---@class clw.internal.Scope
---@field variables table<string, {get: function, constant: boolean}> The first upvalue of `get` is the variable.
---@field private to_close any[]
local Scope = {}
Scope.__index = Scope

local KEEP = "_clw_keep"

---@param words string
---@return table<string, true>
local function set_of(words)
  local set = {}
  for word in words:gmatch("%S+") do set[word] = true end
  return set
end

local OPENS, CLOSES = set_of "( [ { do if function repeat", set_of ") ] } end until"
local ENDS_VALUE = set_of "name number string ) ] } end nil true false ..."
local STARTS_STATEMENT = set_of "name ; :: break do for function goto if local repeat return while"

---@param token clw.internal.LuaToken
---@return integer
local function nesting(token) return OPENS[token.kind] and 1 or CLOSES[token.kind] and -1 or 0 end

---The last token of the expressions, or of the function, that begin at `at`.
---@param tokens clw.internal.LuaToken[]
---@param at integer
---@param is_function? boolean
---@return integer
local function end_of_values(tokens, at, is_function)
  local depth = 0
  for index = at, #tokens - 1 do
    depth = depth + nesting(tokens[index])
    if depth == 0 and (is_function or ENDS_VALUE[tokens[index].kind] and STARTS_STATEMENT[tokens[index + 1].kind]) then
      return index
    end
  end
  return #tokens
end

---Reads the statement whose `local` is at `at`.
---@param tokens clw.internal.LuaToken[]
---@param at integer
---@return {name: string, attribute: clw.internal.LuaToken?}[] declared
---@return integer last
local function read_local(tokens, at)
  local function is(kind) return tokens[at + 1] ~= nil and tokens[at + 1].kind == kind end
  local function take_attribute()
    if not is("<") then return nil end
    at = at + 3
    return tokens[at - 1]
  end
  if is("function") then return { { name = tokens[at + 2].text } }, end_of_values(tokens, at + 1, true) end
  local declared, for_all = {}, take_attribute() -- Lua 5.5 takes one before the names.
  repeat
    at = at + (declared[1] and 2 or 1)
    local name = tokens[at].text
    declared[#declared + 1] = { name = name, attribute = take_attribute() or for_all }
  until not is(",")
  return declared, is("=") and end_of_values(tokens, at + 2) or at
end

---The source with the calls that keep its variables. No line moves, and no comment ends it.
---@param source string It must be valid.
---@param tokens clw.internal.LuaToken[]
---@return string
local function with_keeping(source, tokens)
  local parts, copied, depth = {}, 0, 0
  local function replace(first, last, text)
    parts[#parts + 1], copied = source:sub(copied + 1, first - 1) .. text, last
  end
  for at, token in ipairs(tokens) do
    depth = depth + nesting(token)
    if token.kind == "local" and depth == 0 then
      local declared, last = read_local(tokens, at)
      local calls = {}
      for index, variable in ipairs(declared) do
        local attribute = variable.attribute
        if attribute and attribute.first > copied then replace(attribute.first, attribute.last, "const") end
        calls[index] = (" ;%s(%q, function() return %s end, %q);")
          :format(KEEP, variable.name, variable.name, attribute and attribute.text)
      end
      replace(tokens[last].last + 1, tokens[last].last, table.concat(calls))
    end
  end
  return table.concat(parts) .. source:sub(copied + 1, tokens[1] and tokens[#tokens].last or 0)
end

---@param value any
---@return function?
local function closer_of(value) return rawget(debug.getmetatable(value) or {}, "__close") end

---@return clw.internal.Scope
function Scope.new() return setmetatable({ variables = {}, to_close = {} }, Scope) end

---@param name string
---@param get function
---@param attribute? string
function Scope:keep(name, get, attribute)
  if attribute then
    local value = get() -- A constant may have no upvalue.
    get = function() return value end
    if attribute == "close" and value then
      if not closer_of(value) then error(("variable '%s' got a non-closable value"):format(name), 2) end
      table.insert(self.to_close, value)
    end
  end
  -- `local _, err = ...` must not hide the last result.
  if name ~= "_" then self.variables[name] = { get = get, constant = attribute ~= nil } end
end

---Like `load`.
---@param source string
---@param chunk_name string
---@return function?
---@return string? problem
function Scope:load(source, chunk_name)
  local valid, problem = load(source, chunk_name, "t")
  if not valid then return nil, problem end
  local tokens, head, declared = lexer.tokens(source), { ("local %s = ...;"):format(KEEP) }, {}
  for _, token in ipairs(tokens) do
    local variable = token.kind == "name" and not declared[token.text] and self.variables[token.text]
    if variable then
      declared[token.text] = variable
      head[#head + 1] = ("local %s %s = ...;"):format(token.text, variable.constant and "<const>" or "")
    end
  end
  local wrapped = table.concat(head) .. " return function(...) " .. with_keeping(source, tokens) .. " end"
  local outer, refusal = load(wrapped, chunk_name, "t")
  if not outer then return nil, refusal end
  local chunk = outer(function(...) return self:keep(...) end)
  for index = 1, debug.getinfo(chunk, "u").nups do
    local variable = declared[debug.getupvalue(chunk, index)]
    if variable then debug.upvaluejoin(chunk, index, variable.get, 1) end
  end
  return chunk
end

---What a name stands for. No metamethod runs.
---@param name string
---@return any
function Scope:value_of(name)
  local variable = self.variables[name]
  if variable then return variable.get() end
  return rawget(_G, name)
end

---Closes the `<close>` variable that was declared last, and says whether there was one.
---@return boolean
function Scope:close_last()
  local value = table.remove(self.to_close)
  local _closed <close> = value
  return value ~= nil
end

return Scope
