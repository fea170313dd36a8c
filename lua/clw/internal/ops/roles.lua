-- Finds what each use of a Lua number meets in an expression, and marks its token with the role that follows:
--   "integer"  it meets only integers, such as the index, and so must stay exact and divide as they do
--   "wide"     it is compared with an integer or cast to double, and so needs the widest float
--   none       it meets a float, or nothing but other numbers
-- A use is also `free` unless it computes with the integer arrays alone, and so has to fit their type.
--
-- Only C's operators and math functions are known here. The compiler is asked about any other name, when a number
-- meets it. A malformed expression is walked as far as it goes, and left to the compiler too.
local expression = require "clw.internal.ops.expression"
local types = require "clw.internal.array.types"

-- Of casts, signs and conditionals. The compiler's stack holds about twice as many.
local MOST_DEPTH = 1024

local PRECEDENCE, INTEGER_ONLY, TESTS = {}, {}, {}
for level, operators in ipairs { "||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %" } do
  for operator in operators:gmatch("[^ ]+") do PRECEDENCE[operator] = level end
end
for operator in ("% & | ^ << >>"):gmatch("[^ ]+") do INTEGER_ONLY[operator] = true end
for operator in ("== != < <= > >= && ||"):gmatch("[^ ]+") do TESTS[operator] = true end
local END = { text = "" }

---A subexpression. A "narrow" one is an integer made of the arrays alone. One of numbers alone is "open", and lists
---the tokens that still wait for their role. An "unknown" one is a float if any of its questions says so.
---@class clw.internal.Term
---@field kind "float"|"integer"|"narrow"|"open"|"unknown"
---@field fraction? boolean One of those tokens is a Lua float.
---@field questions? (fun(): boolean)[]
---@field [integer] clw.internal.Token

local FLOAT, INTEGER, NARROW = { kind = "float" }, { kind = "integer" }, { kind = "narrow" }
local OF_KIND = { float = FLOAT, integer = INTEGER, narrow = NARROW }

---@param term clw.internal.Term
---@param role? string
---@param free boolean
local function settle(term, role, free)
  for _, token in ipairs(term) do token.role, token.free = role, free end
end

---@param term clw.internal.Term
---@return clw.internal.Term
local function known(term)
  if term.kind ~= "unknown" then return term end
  for _, is_float in ipairs(term.questions) do
    if is_float() then return FLOAT end
  end
  return NARROW
end

---@param a clw.internal.Term
---@param b clw.internal.Term
---@param compares? boolean
---@return clw.internal.Term
local function meet(a, b, compares)
  if b.kind == "open" then a, b = b, a end
  if b.kind == "open" then
    b.fraction = a.fraction or b.fraction
    return table.move(a, 1, #a, #b + 1, b)
  elseif a.kind == "open" then
    if #a > 0 and (compares or not a.fraction) then b = known(b) end
    local role = b ~= FLOAT and (not a.fraction and "integer" or compares and "wide") or nil
    settle(a, role, compares or a.fraction or b ~= NARROW)
    return a.fraction and FLOAT or b
  elseif a == FLOAT or b == FLOAT then
    return FLOAT
  elseif a.questions and b.questions then
    table.move(b.questions, 1, #b.questions, #a.questions + 1, a.questions)
  end
  return a.questions and a or b.questions and b or a == NARROW and b or a
end

---@param a clw.internal.Term
---@param b clw.internal.Term
---@return clw.internal.Term
local function meet_as_integers(a, b)
  local wide = a == INTEGER or b == INTEGER
  settle(a, "integer", wide)
  settle(b, "integer", wide)
  return wide and INTEGER or NARROW
end

---@param parsed clw.internal.Expression
---@param variables table<string, "float"|"integer"|"narrow"|"lua float"|"lua integer">
---@param is_float fun(first: integer, last: integer): boolean Asks the compiler about a run of tokens.
local function assign_roles(parsed, variables, is_float)
  local tokens, at, depth, answers = parsed.tokens, 1, 0, {}
  local whole ---@type fun(): clw.internal.Term
  local operand ---@type fun(): clw.internal.Term
  local function peek() return (tokens[at] or END).text end
  local function take(text)
    if peek() ~= text then return false end
    at = at + 1
    return true
  end

  local function nested(read)
    depth = depth + 1
    if depth > MOST_DEPTH then parsed:refuse_size("operators inside each other", MOST_DEPTH) end
    local term = read()
    depth = depth - 1
    return term
  end

  -- The tokens from `first` to here. Those with the same key have the same kind, so the compiler is asked once.
  local function unknown(first, key)
    local last = math.min(at - 1, #tokens)
    return { kind = "unknown", questions = { function()
      if answers[key] == nil then answers[key] = is_float(first, last) end
      return answers[key]
    end } }
  end

  local function call(name)
    local first, unified, key, met = at - 2, expression.UNIFIED[name], name, nil
    repeat
      local argument = peek() == ")" and FLOAT or whole()
      key = ("%s %s"):format(key, argument.questions and first or argument.kind)
      if unified then met = met and meet(met, argument) or argument else settle(argument, nil, true) end
    until not take(",")
    take(")")
    return met or expression.is_math(name) and FLOAT or unknown(first, key)
  end

  -- The words of a type, if the parenthesis before them opens a cast.
  local function type_name()
    local closer, words = tokens[at - 1].closer, {}
    for position = at, closer - 1 do
      if tokens[position].kind ~= "name" or variables[tokens[position].text] then return nil end
      words[#words + 1] = tokens[position].text
    end
    local next, name = tokens[closer + 1] or END, table.concat(words, " ")
    local is_type = expression.RESERVED[words[1]] or name:find("_t$") or next.kind ~= "operator" or next.closer
    return #words > 0 and is_type and name or nil
  end

  local function cast(name)
    local first, facts = at - 1, types.scalars[name]
    at = tokens[first].closer + 1
    local inner = nested(operand)
    local result = facts and (facts.float and FLOAT or INTEGER) or unknown(first, name)
    if #inner > 0 then result = known(result) == FLOAT and FLOAT or INTEGER end
    local is_exact = result == INTEGER and not inner.fraction
    settle(inner, is_exact and "integer" or (result == INTEGER or name == "double") and "wide" or nil, true)
    return result
  end

  function operand()
    local token = tokens[at] or END
    local text, variable = token.text, variables[token.text]
    at = at + 1
    if text == "(" then
      local name = type_name()
      if name then return cast(name) end
      local inner = whole()
      while take(",") do inner = whole() end
      take(")")
      return inner
    elseif text == "-" or text == "+" then
      return nested(operand)
    elseif text == "~" then
      return meet_as_integers(nested(operand), NARROW)
    elseif text == "!" then
      settle(nested(operand), nil, true)
      return NARROW
    elseif token.kind == "name" and take("(") then
      return call(text)
    elseif variable then
      token.number = not OF_KIND[variable]
      return OF_KIND[variable] or { kind = "open", fraction = variable == "lua float", token }
    elseif token.kind == "name" then
      if text == "sizeof" then nested(operand) end
      return text == "sizeof" and INTEGER or expression.is_math(text) and FLOAT or unknown(at - 1, text)
    elseif token.kind == "operator" and text ~= ")" then
      nested(operand) -- such as * and &, which the compiler refuses only once it has recursed into them
    end
    return (text:find("^%d+[uUlL]*$") or text:find("^0[xX]%x+[uUlL]*$")) and { kind = "open" } or FLOAT
  end

  local function binary(least)
    local left = operand()
    while (PRECEDENCE[peek()] or 0) >= least do
      local operator = peek()
      take(operator)
      local right = binary(PRECEDENCE[operator] + 1)
      left = INTEGER_ONLY[operator] and meet_as_integers(left, right) or meet(left, right, TESTS[operator])
      if TESTS[operator] then
        settle(left, nil, true)
        left = NARROW
      end
    end
    return left
  end

  function whole()
    local condition = binary(1)
    if not take("?") then return condition end
    settle(condition, not condition.fraction and "integer" or nil, true)
    local chosen = nested(whole)
    take(":")
    return meet(chosen, nested(whole))
  end

  while at <= #tokens do whole() end
end

return assign_roles
