-- Finds what each use of a Lua number meets in an expression, and marks its token with the role that follows:
--   "integer"  it meets only integers, such as the index, and so must stay exact and divide as they do
--   "wide"     it is compared with an integer or cast to double, and so needs the widest float
--   none       it meets a float, or nothing but other numbers
-- A malformed expression is walked as far as it goes, and left to the compiler.

local PRECEDENCE, INTEGER_ONLY, TESTS = {}, {}, {}
for level, operators in ipairs { "||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %" } do
  for operator in operators:gmatch("%S+") do PRECEDENCE[operator] = level end
end
for operator in ("% & | ^ ~ << >>"):gmatch("%S+") do INTEGER_ONLY[operator] = true end
for operator in ("== != < <= > >= && ||"):gmatch("%S+") do TESTS[operator] = true end
local OF_ANY_TYPE = { min = true, max = true, clamp = true }
local END = { text = "" }

---A subexpression. One of numbers alone is "open", and lists the tokens that still wait for their role.
---@class clw.internal.Term
---@field kind "float"|"integer"|"open"
---@field fraction? boolean One of those tokens is a Lua float.
---@field [integer] clw.internal.Token

local FLOAT, INTEGER = { kind = "float" }, { kind = "integer" }

---@param role? string
---@param result clw.internal.Term
---@param ... clw.internal.Term
---@return clw.internal.Term result
local function settle(role, result, ...)
  for _, term in ipairs { ... } do
    for _, token in ipairs(term) do token.role = role end
  end
  return result
end

---@param a clw.internal.Term
---@param b clw.internal.Term
---@param compares? boolean
---@return clw.internal.Term
local function meet(a, b, compares)
  local fraction = a.fraction or b.fraction
  if a.kind == "open" and b.kind == "open" then
    return table.move(b, 1, #b, #a + 1, { kind = "open", fraction = fraction, table.unpack(a) })
  elseif a.kind == "float" or b.kind == "float" then
    return FLOAT
  elseif fraction then
    return settle(compares and "wide" or nil, FLOAT, a, b)
  end
  return settle("integer", INTEGER, a, b)
end

---@param name string
---@return clw.internal.Term? What a cast to this type gives, if it is a type.
local function cast_to(name)
  local base = name:match("^(%a+)%d*$") or ""
  if base == "float" or base == "double" then return FLOAT end
  return (" char short int long "):find(" " .. base:gsub("^u", "") .. " ") and INTEGER or nil
end

---@param tokens clw.internal.Token[]
---@param variables table<string, "float"|"integer"|"lua float"|"lua integer">
local function assign_roles(tokens, variables)
  local at = 1
  local whole ---@type fun(): clw.internal.Term
  local function peek(ahead) return (tokens[at + (ahead or 0)] or END).text end
  local function take(text)
    if peek() ~= text then return false end
    at = at + 1
    return true
  end

  local function call(name)
    local met, integers = whole(), true
    while true do
      integers = integers and met.kind == "integer"
      if not take(",") then break end
      met = OF_ANY_TYPE[name] and meet(met, whole()) or whole()
    end
    take(")")
    if OF_ANY_TYPE[name] then return met end
    return cast_to(name:match("^convert_(%w+)") or name:match("^as_(%w+)") or "") or integers and INTEGER or FLOAT
  end

  local function operand()
    local token = tokens[at] or END
    local text, variable = token.text, variables[token.text]
    at = at + 1
    if text == "(" and cast_to(peek()) and peek(1) == ")" then
      local name = peek()
      at = at + 2
      local result, inner = cast_to(name) or FLOAT, operand()
      local is_exact = result == INTEGER and not inner.fraction
      return settle(is_exact and "integer" or (result == INTEGER or name == "double") and "wide" or nil, result, inner)
    elseif text == "(" then
      local inner = whole()
      while take(",") do inner = whole() end
      take(")")
      return inner
    elseif text == "-" or text == "+" then
      return operand()
    elseif text == "~" or text == "!" then
      return settle(text == "~" and "integer" or nil, INTEGER, operand())
    elseif token.kind == "name" and take("(") then
      return call(text)
    elseif variable and variable:find("^lua") then
      return { kind = "open", fraction = variable == "lua float", token }
    elseif token.kind == "number" and (text:find("^%d+%a*$") or text:find("^0[xX]%x+[uUlL]*$")) then
      return { kind = "open" }
    end
    return variable == "integer" and INTEGER or FLOAT
  end

  local function binary(least)
    local left = operand()
    while (PRECEDENCE[peek()] or 0) >= least do
      local operator = peek()
      take(operator)
      local right = binary(PRECEDENCE[operator] + 1)
      left = INTEGER_ONLY[operator] and settle("integer", INTEGER, left, right) or meet(left, right, TESTS[operator])
      if TESTS[operator] then left = INTEGER end
    end
    return left
  end

  function whole()
    local condition = binary(1)
    if not take("?") then return condition end
    if not condition.fraction then settle("integer", INTEGER, condition) end
    local chosen = whole()
    take(":")
    return meet(chosen, whole())
  end

  while at <= #tokens do whole() end
end

return assign_roles
