-- The text of an expression: what it is made of, and errors that point into it.
local private = require("clw.core").private

local expression = {}

---@param words string
---@return table<string, true>
local function set_of(words)
  local set = {}
  for word in words:gmatch("%S+") do set[word] = true end
  return set
end

local LONG_OPERATORS = set_of "<< >> && || <= >= == != ++ -- // /*"
local ARITHMETIC = set_of "+ - * / ( ) ,"
-- Functions that treat each lane of a vector as they treat a scalar.
local LANEWISE = set_of [[
  acos acosh acospi asin asinh asinpi atan atan2 atan2pi atanh atanpi cbrt ceil clamp copysign cos cosh cospi degrees
  erf erfc exp exp10 exp2 expm1 fabs fdim floor fma fmax fmin hypot lgamma log log10 log1p log2 mad max min mix radians
  rint round rsqrt sign sin sinh sinpi smoothstep sqrt step tan tanh tanpi tgamma trunc
]]
local LANEWISE_FOR_FLOAT = set_of "fmod pow powr remainder" -- on vectors of double, PoCL gets these wrong
local DOUBLE_CONSTANTS = set_of [[
  M_E M_LOG2E M_LOG10E M_LN2 M_LN10 M_PI M_PI_2 M_PI_4 M_1_PI M_2_PI M_2_SQRTPI M_SQRT2 M_SQRT1_2
]]
-- These functions need arguments of one type. A conditional gives each the type that C would give to their sum.
local UNIFIED = set_of "min max clamp"
local UNIFYING_MACROS = [[
#define unified_min(a, b) min(1 ? (a) : (b), 1 ? (b) : (a))
#define unified_max(a, b) max(1 ? (a) : (b), 1 ? (b) : (a))
#define unified_clamp(a, b, c) clamp(1 ? (a) : 1 ? (b) : (c), 1 ? (b) : 1 ? (c) : (a), 1 ? (c) : 1 ? (a) : (b))
]]
local MACRO_LINES = select(2, UNIFYING_MACROS:gsub("\n", ""))
local RESERVED = set_of [[
  auto bool break case char const constant continue default do double else enum extern false float for generic global
  goto half if inline int kernel local long pipe private read_only read_write register restrict return short signed
  sizeof static struct switch true typedef uchar uint ulong union unsigned ushort void volatile while write_only
]]

---@class clw.internal.Token
---@field text string
---@field kind "name"|"number"|"operator"
---@field at integer
---@field prefix? string What goes before it in the source.
---@field suffix? string What follows it there.
---@field role? "integer"|"wide" For a Lua number; see roles.lua.

---@class clw.internal.Expression
---@field call string
---@field text string
---@field macros string What must stand before its source.
---@field tokens clw.internal.Token[]
local Expression = { macros = UNIFYING_MACROS }
Expression.__index = Expression

---Raises an error that shows the expression, with a mark under the byte `at`.
---@param problem string
---@param at integer?
---@param hint string
---@param log? string
function Expression:fail(problem, at, hint, log)
  local lines = { ("%s: %s"):format(self.call, problem) }
  for start, line in (self.text .. "\n"):gmatch("()(.-)\n") do
    lines[#lines + 1] = "    " .. line:gsub("%c", " ")
    if at and at >= start and at <= start + #line then lines[#lines + 1] = (" "):rep(4 + at - start) .. "^" end
  end
  private.raise { code = "clw-build-failed", message = table.concat(lines, "\n"), hint = hint, log = log or problem }
end

---@param text string
---@param at integer
---@return clw.internal.Token
local function token_at(text, at)
  local name = text:match("^[%a_][%w_]*", at)
  if name then return { text = name, kind = "name", at = at } end
  local number = text:match("^[%d.]*%d%.?[eE][+-]%w+", at) or text:match("^%.?%d[%w.]*", at)
  if number then return { text = number, kind = "number", at = at } end
  local pair = text:sub(at, at + 1)
  return { text = LONG_OPERATORS[pair] and pair or text:sub(at, at), kind = "operator", at = at }
end

---Refuses what would reach beyond the expression, so that every later error lies within it.
---@package
function Expression:check_enclosed()
  local open = {}
  for _, token in ipairs(self.tokens) do
    if token.text == "(" then
      open[#open + 1] = token.at
    elseif token.text == ")" and not table.remove(open) then
      self:fail("this ')' closes nothing", token.at, "balance the parentheses")
    elseif token.text == "=" or token.text == "," and #open == 0 or token.text:find("^/[/*]")
      or token.kind == "operator" and not token.text:find("^[-+*/%%&|^~!<>=?:(),.%[%]]") then
      local shown = token.text:find("^[!-~]") and "'" .. token.text .. "'" or "this character"
      self:fail(shown .. " cannot be part of the expression", token.at,
        "give one OpenCL C expression such as a * b + 1; comparisons are == and !=, and statements need ctx:kernel")
    end
  end
  if #open > 0 then self:fail("this '(' is not closed", open[#open], "balance the parentheses") end
  if #self.tokens == 0 then self:fail("the expression is empty", nil, "give an OpenCL C expression such as a + b") end
end

---@param call string
---@param text string
---@return clw.internal.Expression
function expression.parse(call, text)
  text = text:gsub("\r\n?", "\n")
  local tokens, at = {}, text:find("%S")
  while at do
    tokens[#tokens + 1] = token_at(text, at)
    at = text:find("%S", at + #tokens[#tokens].text)
  end
  for position, token in ipairs(tokens) do
    token.prefix = UNIFIED[token.text] and (tokens[position + 1] or token).text == "(" and "unified_" or nil
  end
  local self = setmetatable({ call = call, text = text, tokens = tokens }, Expression)
  self:check_enclosed()
  return self
end

---Whether a variable may have this name.
---@param name string
---@return boolean
function expression.is_free_name(name)
  return name:find("^[%a_][%w_]*$") ~= nil and name ~= "i" and not RESERVED[name]
end

---@param name string
---@return boolean
function Expression:mentions(name)
  for _, token in ipairs(self.tokens) do
    if token.text == name then return true end
  end
  return false
end

---Whether it calls a math function, and means the same when its variables are vectors.
---@param variables table<string, any>
---@param dtype string Their type.
---@return boolean
function Expression:gains_from_vectors(variables, dtype)
  local calls = false
  for _, token in ipairs(self.tokens) do
    local word = token.text
    if LANEWISE[word] or dtype == "float" and LANEWISE_FOR_FLOAT[word] then
      calls = true
    elseif not (token.kind == "number" or ARITHMETIC[word] or variables[word] or word:find("^M_")) then
      return false
    end
  end
  return calls
end

---The suffix that makes a token a float, if it is a double constant.
---@param token clw.internal.Token
---@return string?
local function float_suffix(token)
  if token.kind == "number" then
    return token.text:find("[.eE]") and token.text:find("^[%d.eE+-]+$") and "f" or nil
  end
  return DOUBLE_CONSTANTS[token.text] and "_F" or nil
end

---Makes its constants floats, so that 0.1 or M_PI does not drag a computation into doubles.
function Expression:narrow_constants()
  for _, token in ipairs(self.tokens) do token.suffix = token.suffix or float_suffix(token) end
end

---@private
---@return string
function Expression:amended()
  local parts, copied = {}, 0
  for _, token in ipairs(self.tokens) do
    local space = self.text:sub(copied + 1, token.at - 1)
    parts[#parts + 1] = space .. (token.prefix or "") .. token.text .. (token.suffix or "")
    copied = token.at + #token.text - 1
  end
  return table.concat(parts) .. "\n"
end

---The expression as source, between parentheses on lines of their own.
---@return string
function Expression:source()
  -- Without the comment, a failed build would find the line in the user's script and report its place there.
  return "(\n" .. self:amended():gsub("\n", " // expression\n") .. ")"
end

---The byte of the text that a place in `source` stands for. False outside the source.
---@private
---@param line integer
---@param column integer
---@return integer|false
function Expression:locate(line, column)
  local starts = { 1 }
  for start in self:amended():gmatch("\n()") do starts[#starts + 1] = math.tointeger(start) end
  if line > #starts + 1 then return false end
  local at = line > 1 and starts[line - 1] + column - 1 or 1
  for _, token in ipairs(self.tokens) do
    if token.at < at then at = math.max(at - #(token.prefix or "") - #(token.suffix or ""), token.at) end
  end
  return math.min(at, #self.text + 1)
end

---@param problem string
---@param names string[]
---@param marked? string The byte under the mark.
---@return string
local function hint_for(problem, names, marked)
  local unknown = problem:match("undeclared identifier '(.-)'")
  if unknown then
    local nearest = private.nearest(unknown, names)
    return ("%sthe variables are %s and the index i"):format(nearest and "did you mean '" .. nearest .. "'? " or "",
      table.concat(names, ", "))
  elseif problem:find("'abs'") then
    return "abs takes integers; for floats it is fabs"
  elseif problem:find("ambiguous") then
    return "cast the arguments to one type that the function takes, as in sin((float)i)"
  elseif marked == "^" then
    return "^ is exclusive or in C; for a power, write pow(x, 2) or x * x"
  elseif problem:find("subscript") then
    return "a variable stands for one element; for its neighbours, pass shifted views made with m:slice"
  elseif problem:find("invalid operands") then
    return 'integer operators need integers: use fmod for floats, a cast, or a scalar like clw.value("int", 3)'
  end
  return "the expression is OpenCL C, over the variables " .. table.concat(names, ", ") .. " and the index i"
end

---Raises a failed build's first error against the expression, whose `source` began on the line after `macros`.
---@param err clw.Error
---@param names string[] The variables.
function Expression:blame(err, names)
  for _, found in ipairs(err.diagnostics or {}) do
    if found.severity == "error" then
      local at = found.line and not found.file:find("^kernels/")
        and self:locate(found.line - MACRO_LINES, found.column or 1)
      if not at then break end
      local problem = found.message:gsub("__private ", ""):gsub("; did you mean.*", "")
      self:fail(problem, at, hint_for(problem, names, self.text:sub(at, at)), err.log)
    end
  end
  -- Some compilers notice an unknown function only when they link, and then give no place.
  for position, token in ipairs(self.tokens) do
    local is_called = token.kind == "name" and (self.tokens[position + 1] or token).text == "("
    if is_called and (err.log or ""):find("[Uu]n[%a ]+ ['`]" .. token.text .. "'") then
      self:fail(("there is no function '%s'"):format(token.text), token.at, hint_for("", names), err.log)
    end
  end
  error(err, 0)
end

return expression
