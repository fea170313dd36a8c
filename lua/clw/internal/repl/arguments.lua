-- Which argument or option of which call is being typed, and what the definitions say of it.
local api = require "clw.internal.help.api"
local resolve = require "clw.internal.repl.resolve"

local arguments = {}

local OPENS = { ["("] = true, ["["] = true, ["{"] = true }
local CLOSES = { [")"] = true, ["]"] = true, ["}"] = true }

---The innermost bracket that is open before `at`, and the first token of each item in it.
---@param tokens clw.internal.LuaToken[]
---@param at integer
---@return integer? opener
---@return integer[] starts
function arguments.enclosing(tokens, at)
  local depth, starts = 0, {}
  for index = at - 1, 1, -1 do
    local kind = tokens[index].kind
    if depth == 0 and (kind == "," or kind == ";" or OPENS[kind]) then table.insert(starts, 1, index + 1) end
    if depth == 0 and OPENS[kind] then return index, starts end
    depth = depth + (CLOSES[kind] and 1 or OPENS[kind] and -1 or 0)
  end
  return nil, starts
end

---The types of the parameters in each form of a call.
---@param callee clw.internal.Meaning
---@param is_method boolean
---@return string[][]
local function forms_of(callee, is_method)
  if callee.class and callee.class.name == "clw.Kernel" then return { { "clw.Range" } } end
  local fn, forms = callee.member and callee.member.same_as or callee.member, {}
  if not (fn and fn.params) then return forms end
  forms[1] = { fn.separator == ":" and "self" or nil }
  for _, param in ipairs(fn.params) do table.insert(forms[1], param.type) end
  for _, overload in ipairs(fn.overloads or {}) do
    local form = {}
    for type in overload:match("%b()"):sub(2, -2):gsub("%b()", ""):gsub("%b<>", ""):gmatch(":%s*([^,]+)") do
      form[#form + 1] = type
    end
    forms[#forms + 1] = form
  end
  for _, form in ipairs(is_method and forms or {}) do table.remove(form, 1) end
  return forms
end

---Whether the strings among the arguments so far stand where this form takes one.
---@param form string[]
---@param tokens clw.internal.LuaToken[]
---@param starts integer[]
---@return boolean
local function suits(form, tokens, starts)
  for position = 1, #starts - 1 do
    local type = resolve.expand(form[position] or "any")
    local takes_string = type:find("string") or type:find("any") or type:find('"')
    if tokens[starts[position]].kind == "string" and not takes_string then return false end
  end
  return true
end

---The fields of the plain tables that a type allows.
---@param type string
---@return clw.internal.Entry[]
function arguments.options(type)
  local options = {}
  for _, class in ipairs(resolve.classes(type)) do
    for _, member in ipairs(class.variable and {} or api.members(class)) do options[#options + 1] = member end
  end
  return options
end

---The type of the table or string that starts at `at`, which is "" if unknown.
---@param scope clw.internal.Scope
---@param tokens clw.internal.LuaToken[]
---@param at integer
---@return string type
---@return clw.internal.Meaning? callee If it is the first argument.
function arguments.type_at(scope, tokens, at)
  local opener, starts = at, { at }
  if not resolve.can_be_called(tokens[at - 1]) then
    local found, items = arguments.enclosing(tokens, at)
    if not found then return "" end
    opener, starts = found, items
  end
  local types, item = {}, starts[#starts]
  if opener < at and tokens[opener].kind == "{" then
    for _, option in ipairs(item == at - 2 and arguments.options((arguments.type_at(scope, tokens, opener))) or {}) do
      if option.name == tokens[item].text then types[#types + 1] = option.type end
    end
    return table.concat(types, "|")
  end
  local callee = item == at and resolve.expression(scope, tokens, opener - 1) or {}
  for _, form in ipairs(forms_of(callee, opener > 2 and tokens[opener - 2].kind == ":")) do
    if suits(form, tokens, starts) then types[#types + 1] = form[#starts] end
  end
  return table.concat(types, "|"), #starts == 1 and callee or nil
end

return arguments
