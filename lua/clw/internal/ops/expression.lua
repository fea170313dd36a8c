-- The text of an expression: its tokens, the source that they become, and errors that point into it.
--
-- Letters and spaces are spelt out in the patterns here, since Lua's classes follow the locale.
local checks = require "clw.internal.checks"

-- The compiler recurses into an expression, and crashes when its stack is full.
local MOST_TOKENS, MOST_PARENTHESES = 20000, 250
local NAME, NOT_SPACE = "^[A-Za-z_][0-9A-Za-z_]*", "[^ \t-\r]"
local FILE, UNDECLARED = "kernels/expression", "undeclared identifier '(.-)'"

---@param words string
---@return table<string, true>
local function set_of(words)
  local set = {}
  for word in words:gmatch("%S+") do set[word] = true end
  return set
end

local LONG_OPERATORS = set_of "<< >> && || <= >= == != ++ -- // /*"
local ARITHMETIC = set_of "+ - * / ( ) ,"
-- Functions that treat each lane of a vector as they treat a scalar. Of floats, they give floats.
local LANEWISE = set_of [[
  acos acosh acospi asin asinh asinpi atan atan2 atan2pi atanh atanpi cbrt ceil clamp copysign cos cosh cospi degrees
  erf erfc exp exp10 exp2 expm1 fabs fdim floor fma fmax fmin fmod hypot lgamma log log10 log1p log2 mad max min mix pow
  powr radians remainder rint round rsqrt sign sin sinh sinpi smoothstep sqrt step tan tanh tanpi tgamma trunc
]]
local GUARDED = set_of "sin cos tan pow powr fmod remainder" -- by kernels/vector_math.cl
local DOUBLE_CONSTANTS = set_of [[
  M_E M_LOG2E M_LOG10E M_LN2 M_LN10 M_PI M_PI_2 M_PI_4 M_1_PI M_2_PI M_2_SQRTPI M_SQRT2 M_SQRT1_2
]]
-- These give the type that C would give to the sum of their arguments. OpenCL's own refuse mixed types, or give
-- unsigned ones. Each call gets a last argument of that type, which is never evaluated: the same call as `like_...`.
-- No macro repeats any other argument, which would double the source with each nested call.
local UNIFIED = set_of "min max clamp abs abs_diff"
local UNIFYING_MACROS = [[
#define like_min(a, b) (1 ? (a) : (b))
#define like_max(a, b) (1 ? (a) : (b))
#define like_clamp(a, b, c) (1 ? (a) : 1 ? (b) : (c))
#define like_abs(a) (+(a))
#define like_abs_diff(a, b) (1 ? (a) : 1 ? (b) : 0L)
#define unified_min(a, b, like) min(1 ? (a) : like, 1 ? (b) : like)
#define unified_max(a, b, like) max(1 ? (a) : like, 1 ? (b) : like)
#define unified_clamp(a, b, c, like) clamp(1 ? (a) : like, 1 ? (b) : like, 1 ? (c) : like)
#define unified_abs(a, like) ((__typeof__(like))abs(a))
#define unified_abs_diff(a, b, like) ((__typeof__(like))abs_diff(a, b))
]]
local RESERVED = set_of [[
  auto bool break case char const constant continue default do double else enum extern false float for generic global
  goto half if inline int kernel local long pipe private read_only read_write register restrict return short signed
  sizeof static struct switch true typedef uchar uint ulong union unsigned ushort void volatile while write_only
]]

local expression = { MACROS = UNIFYING_MACROS, UNIFIED = UNIFIED, RESERVED = RESERVED }

---@class clw.internal.Token
---@field text string
---@field kind "name"|"number"|"operator"
---@field at integer
---@field closer? integer Of a "(", the position of its ")" among the tokens.
---@field written? string What stands for it in the source, if not its text.
---@field number? boolean It names a Lua number. roles.lua sets this and the next two.
---@field role? "integer"|"wide"
---@field free? boolean

---@class clw.internal.Expression
---@field call string
---@field text string
---@field tokens clw.internal.Token[]
local Expression = {}
Expression.__index = Expression

---@param what string
---@param most integer
function Expression:refuse_size(what, most)
  checks.refuse(("%s: the expression has more than %d %s"):format(self.call, most, what),
    "compute it in several steps, or write a kernel with a loop", "clw-invalid-size")
end

---Raises an error that shows the expression, with a mark under the byte `at`.
---@param problem string
---@param at integer?
---@param hint string
---@param log? string
function Expression:fail(problem, at, hint, log)
  local lines = { ("%s: %s"):format(self.call, problem) }
  for start, line in (self.text .. "\n"):gmatch("()(.-)\n") do
    lines[#lines + 1] = "    " .. line:gsub("[\0-\31\127]", " ")
    if at and at >= start and at <= start + #line then lines[#lines + 1] = (" "):rep(4 + at - start) .. "^" end
  end
  checks.raise { code = "clw-build-failed", message = table.concat(lines, "\n"), hint = hint, log = log or problem }
end

---@param text string
---@param at integer
---@return clw.internal.Token
local function token_at(text, at)
  local name = text:match(NAME, at)
  if name then return { text = name, kind = "name", at = at } end
  local number = text:match("^%.?%d[%d.]*[eE][+-][0-9A-Za-z]+", at) or text:match("^%.?%d[0-9A-Za-z.]*", at)
  if number then return { text = number, kind = "number", at = at } end
  local pair = text:sub(at, at + 1)
  return { text = LONG_OPERATORS[pair] and pair or text:sub(at, at), kind = "operator", at = at }
end

---Refuses what would reach beyond the expression, so that every later error lies within it.
---@package
function Expression:check_enclosed()
  local open = {}
  for position, token in ipairs(self.tokens) do
    if token.text == "(" then
      open[#open + 1] = token
      if #open > MOST_PARENTHESES then self:refuse_size("parentheses inside each other", MOST_PARENTHESES) end
    elseif token.text == ")" then
      if #open == 0 then self:fail("this ')' closes nothing", token.at, "balance the parentheses") end
      table.remove(open).closer = position
    elseif token.text == "=" or token.text == "," and #open == 0 or token.text:find("^/[/*]")
      or token.kind == "operator" and not token.text:find("^[-+*/%%&|^~!<>=?:(),.%[%]]") then
      local shown = token.text:find("^[!-~]") and "'" .. token.text .. "'" or "this character"
      self:fail(shown .. " cannot be part of the expression", token.at,
        "give one OpenCL C expression such as a * b + 1; comparisons are == and !=, and statements need ctx:kernel")
    end
  end
  if #open > 0 then self:fail("this '(' is not closed", open[#open].at, "balance the parentheses") end
  if #self.tokens == 0 then self:fail("the expression is empty", nil, "give an OpenCL C expression such as a + b") end
end

---@param call string
---@param text string
---@return clw.internal.Expression
function expression.parse(call, text)
  text = text:gsub("\r\n?", "\n")
  local tokens, at = {}, text:find(NOT_SPACE)
  local self = setmetatable({ call = call, text = text, tokens = tokens }, Expression)
  while at do
    if #tokens == MOST_TOKENS then self:refuse_size("names, numbers and symbols", MOST_TOKENS) end
    tokens[#tokens + 1] = token_at(text, at)
    at = text:find(NOT_SPACE, at + #tokens[#tokens].text)
  end
  self:check_enclosed()
  return self
end

---Whether a variable may have this name.
---@param name string
---@return boolean
function expression.is_free_name(name) return name:match(NAME) == name and name ~= "i" and not RESERVED[name] end

---Whether this is a math function or constant, and so needs no compiler to tell that it gives a float.
---@param name string
---@return boolean
function expression.is_math(name) return LANEWISE[name] or DOUBLE_CONSTANTS[(name:gsub("_F$", ""))] or false end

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
---@return boolean
function Expression:gains_from_vectors(variables)
  local calls = false
  for _, token in ipairs(self.tokens) do
    local word = token.text
    if not (token.kind == "number" or ARITHMETIC[word] or variables[word] or expression.is_math(word)) then
      return false
    end
    calls = calls or LANEWISE[word] and not variables[word]
  end
  return calls or false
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
  for _, token in ipairs(self.tokens) do
    local suffix = float_suffix(token)
    if suffix then token.written = token.text .. suffix end
  end
end

---Calls `put(text, token)` for each piece of the source of some tokens.
---@private
---@param first integer
---@param last integer
---@param put fun(text: string, token: clw.internal.Token)
---@param vector? string The type of its variables, if they are vectors.
---@param likeness? boolean Only its type matters.
function Expression:write(first, last, put, vector, likeness)
  local tokens, calls = self.tokens, {}
  for at = first, last do
    local token, before = tokens[at], tokens[at - 1]
    local text, closer = token.written or token.text, token.kind == "name" and (tokens[at + 1] or token).closer
    if closer and UNIFIED[text] then
      text, calls[closer] = (likeness and "like_" or "unified_") .. text, not likeness and at
    elseif closer and vector and GUARDED[text] then
      text = ("guarded_%s_%s"):format(text, vector)
    elseif calls[at] then
      put(", ", token)
      self:write(calls[at], at, put, vector, true)
    end
    if before and before.at + #before.text < token.at then put(" ", token) end
    put(text, token)
  end
end

---The expression as source, between parentheses. It needs `expression.MACROS`.
---@param vector? string The type of its variables, if they are vectors. It then needs vector_math.cl too.
---@param first? integer With `last`, the tokens of a part of it.
---@param last? integer
---@return string
function Expression:source(vector, first, last)
  local parts = {}
  self:write(first or 1, last or #self.tokens, function(text) parts[#parts + 1] = text end, vector)
  -- Without the comment, a failed build would find the line in the user's script and report its place there. It also
  -- marks the line for compilers whose logs ignore #line.
  return ('(\n#line 1 "%s"\n%s) // expression\n#line 1 "kernels/generated"\n'):format(FILE, table.concat(parts))
end

---The byte of the text that a column of the scalar source stands for.
---@private
---@param column integer
---@param name? string The one at fault. Within a macro's arguments, some compilers give only the macro's column.
---@return integer
function Expression:locate(column, name)
  local written, found = 0, nil
  self:write(1, #self.tokens, function(text, token)
    written = written + #text
    found = found or written >= column and (not name or token.text == name) and token.at
  end)
  local last = self.tokens[#self.tokens]
  return found or last.at + #last.text
end

---@param problem string
---@param names string[]
---@param marked? string The byte under the mark.
---@return string
local function hint_for(problem, names, marked)
  local unknown = problem:match(UNDECLARED)
  if unknown then
    local nearest = checks.nearest(unknown, names)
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

---Raises a failed build's first error against the expression.
---@param err clw.Error
---@param names string[] The variables.
function Expression:blame(err, names)
  for _, found in ipairs(err.diagnostics or {}) do
    if found.severity == "error" then
      if found.file ~= FILE and not (found.text or ""):find("// expression$") then break end
      local at = self:locate(found.column or 1, found.message:match(UNDECLARED))
      local problem = found.message:gsub("__private ", ""):gsub("; did you mean.*", "")
      self:fail(problem, at, hint_for(problem, names, self.text:sub(at, at)), err.log)
    end
  end
  -- Some compilers notice an unknown function only when they link, and then give no place.
  for position, token in ipairs(self.tokens) do
    local is_called = token.kind == "name" and (self.tokens[position + 1] or token).text == "("
    if is_called and (err.log or ""):find("[Uu]n[a-z ]+ ['`]" .. token.text .. "'") then
      self:fail(("there is no function '%s'"):format(token.text), token.at, hint_for("", names), err.log)
    end
  end
  error(err, 0)
end

return expression
