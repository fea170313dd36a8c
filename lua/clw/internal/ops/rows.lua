-- The elementwise functions. A row is all that there is of one: it becomes `ops.name` and a method, and
-- `make reference` writes its help to types/elementwise.d.lua. See clw.internal.Row in array/tree.lua for its C text.
local sources = require "clw.internal.kernel_sources"

local VECTOR_MATH = { sources.vector_math }

---@class clw.internal.FunctionRow: clw.internal.Row
---@field [1] string Its name.
---@field [integer] string Those of its parameters.
---@field rule string How it is typed: one of the rules in apply.lua.
---@field help string

---@param symbol string
---@return clw.internal.Text
local function wrapping(symbol) return { float = "$1 " .. symbol .. " $2", "($U)$1 " .. symbol .. " ($U)$2" } end

---@param name string
---@param symbol string
---@param words string
---@return clw.internal.FunctionRow
local function comparison(name, symbol, words)
  return { name, "x1", "x2", rule = "comparison", c = "$1 " .. symbol .. " $2",
    help = ("Whether each element of `x1` is %s that of `x2`."):format(words) }
end

---A function of floats that OpenCL C has under the same name, and that takes tens of instructions.
---@param name string
---@param help string
---@return clw.internal.FunctionRow
local function of_one(name, help)
  return { name, "x", rule = "real", c = name .. "($1)", lanes = true, cost = 20, help = help }
end

---@param name string
---@param help string
---@return clw.internal.FunctionRow
local function of_two(name, help)
  return { name, "x1", "x2", rule = "real", c = name .. "($1, $2)", lanes = true, cost = 30, help = help }
end

---@param name string
---@param words string
---@return clw.internal.FunctionRow
local function of_angle(name, words)
  local row = of_one(name, ("The %s of each element, an angle in radians."):format(words))
  row.lanes, row.preludes = ("guarded_%s_$T($1)"):format(name), VECTOR_MATH
  return row
end

---@param name string
---@param builtin string
---@param words string
---@return clw.internal.FunctionRow
local function rounding(name, builtin, words)
  return { name, "x", rule = "arithmetic", c = { float = builtin .. "($1)", "$1" }, exact = true,
    help = ("Each element rounded %s. The type stays."):format(words) }
end

---@param name string
---@param symbol string
---@param words string
---@return clw.internal.FunctionRow
local function extreme(name, symbol, words)
  return { name, "x1", "x2", rule = "same", c = "$1 " .. symbol .. " $2 | $1 != $1 ? $1 : $2", exact = true,
    help = ("The %s of each pair of elements, or NaN if either is NaN."):format(words) }
end

---@param name string
---@param symbol string
---@param words string
---@return clw.internal.FunctionRow
local function logical(name, symbol, words)
  return { name, "x1", "x2", rule = "comparison", c = "($1 != 0) " .. symbol .. " ($2 != 0)",
    help = ("Whether %s true. Any number but 0 is."):format(words) }
end

local LOG_ADD_EXP = [[
HELPER $T log_add_exp_$T($T a, $T b) { return a == b ? a + LN2 : (a > b ? a : b) + log1p(exp(-fabs(a - b))); }]]

local NEXT_HALF = [[
HELPER $T next_half_$T($T from, $T to) {
  if (from != from || to != to || from == to) return from == to ? to : NAN;
  return from == 0 ? copysign(0x1p-24f, to) : from_half(to_half(from) + ((from < to) == (from > 0) ? 1 : -1));
}]]

-- The quotient is rounded down, and the remainder has the sign of the divisor, as in Lua and Python.
local FLOOR_DIVISION = {
  signed = [[
HELPER $T floor_remainder_$T($T a, $T b) {
  $T rest = a % (b == 0 || b == -1 ? 1 : b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}
HELPER $T floor_quotient_$T($T a, $T b) {
  $T safe = b == 0 || b == -1 ? 1 : b, quotient = a / safe;
  return b == 0 ? 0 : b == -1 ? ($T)-($U)a : quotient - (quotient * safe != a && (a < 0) != (b < 0));
}]],
  unsigned = [[
HELPER $T floor_remainder_$T($T a, $T b) { return a % (b == 0 ? 1 : b); }
HELPER $T floor_quotient_$T($T a, $T b) { return b == 0 ? 0 : a / (b == 0 ? 1 : b); }]],
  -- These take what fmod leaves, and work on vectors too.
  float = [[
HELPER $T floor_remainder_$T($T rest, $T b) {
  return rest == 0 ? copysign(($T)0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}
HELPER $T floor_quotient_$T($T rest, $T a, $T b) {
  $T above = (a - rest) / b, quotient = rest != 0 && (rest < 0) != (b < 0) ? above - 1 : above, whole = floor(quotient);
  whole = quotient == 0 ? copysign(($T)0, a / b) : quotient - whole > 0.5f ? whole + 1 : whole;
  return b == 0 || fabs(a) == INFINITY ? a / b : whole;
}]],
}

---@type clw.internal.FunctionRow[]
local rows = {
  { "add", "x1", "x2", rule = "arithmetic", c = wrapping("+"), help = "The sums, as `x1 + x2`. Integers wrap." },
  { "subtract", "x1", "x2", rule = "arithmetic", c = wrapping("-"),
    help = "The differences, as `x1 - x2`. Integers wrap." },
  { "multiply", "x1", "x2", rule = "arithmetic", c = wrapping("*"),
    help = "The products, as `x1 * x2`. Integers wrap." },
  { "divide", "x1", "x2", rule = "real", c = "$1 / $2", cost = 4,
    help = "The quotients, as `x1 / x2`. Integers give double." },
  { "negative", "x", rule = "arithmetic", c = { float = "-$1", "-($U)$1" }, exact = true,
    help = "Each element with the other sign, as `-x`. Integers wrap." },
  { "square", "x", rule = "arithmetic", c = { float = "$1 * $1", "($U)$1 * ($U)$1" },
    help = "Each element times itself. Integers wrap." },
  { "floor_divide", "x1", "x2", rule = "arithmetic", helper = FLOOR_DIVISION, cost = 30, preludes = VECTOR_MATH,
    c = { float = "floor_quotient_$T(fmod($1, $2), $1, $2)", "floor_quotient_$T($1, $2)" },
    lanes = "floor_quotient_$T(guarded_fmod_$T($1, $2), $1, $2)",
    help = "The quotients rounded down, as `x1 // x2`. An integer divided by 0 gives 0." },
  { "remainder", "x1", "x2", rule = "arithmetic", helper = FLOOR_DIVISION, cost = 30, preludes = VECTOR_MATH,
    c = { float = "floor_remainder_$T(fmod($1, $2), $2)", "floor_remainder_$T($1, $2)" },
    lanes = "floor_remainder_$T(guarded_fmod_$T($1, $2), $2)",
    help = "What `floor_divide` leaves, with the sign of `x2`, as `x1 % x2`. An integer divided by 0 leaves 0." },
  { "pow", "x1", "x2", rule = "real", c = "pow($1, $2)", lanes = "guarded_pow_$T($1, $2)", preludes = VECTOR_MATH,
    cost = 60, help = "`x1` to the power `x2`. Unlike in `x1 ^ x2`, integers keep their type: they wrap, and a "
      .. "negative power drops its fraction." },
  { "positive", "x", rule = "arithmetic", c = "$1", exact = true, help = "Each element as it is." },
  { "abs", "x", rule = "arithmetic", c = { float = "fabs($1)", "abs($1)" }, exact = true,
    help = "Each element without its sign. The type stays, so the least signed integer wraps to itself." },
  { "sign", "x", rule = "arithmetic", c = "$1 > 0 ? 1 : $1 < 0 ? -1 : $1 == 0 ? 0 : $1", exact = true,
    help = "-1, 0 or 1, as each element is negative, zero or positive. NaN stays." },
  { "reciprocal", "x", rule = "real", c = "1 / $1", cost = 4, help = "1 divided by each element." },
  { "sqrt", "x", rule = "real", c = "sqrt($1)", cost = 4, help = "The square root of each element." },
  extreme("maximum", ">", "greater"),
  extreme("minimum", "<", "lesser"),

  rounding("ceil", "ceil", "up"),
  rounding("floor", "floor", "down"),
  rounding("round", "rint", "to the nearest whole number, and from halfway to the even one"),
  rounding("trunc", "trunc", "towards zero"),

  of_one("exp", "e to the power of each element."),
  of_one("expm1", "`exp(x) - 1`, accurate also near 0."),
  of_one("log", "The natural logarithm of each element."),
  of_one("log1p", "`log(1 + x)`, accurate also near 0."),
  of_one("log2", "The logarithm of each element to the base 2."),
  of_one("log10", "The logarithm of each element to the base 10."),
  { "logaddexp", "x1", "x2", rule = "real", c = "log_add_exp_$T($1, $2)", lanes = true, cost = 40,
    helper = { double = LOG_ADD_EXP:gsub("LN2", "M_LN2"), (LOG_ADD_EXP:gsub("LN2", "M_LN2_F")) },
    help = "`log(exp(x1) + exp(x2))`, without overflow on the way." },

  of_angle("sin", "sine"),
  of_angle("cos", "cosine"),
  of_angle("tan", "tangent"),
  of_one("asin", "The angle whose sine each element is, from -pi/2 to pi/2."),
  of_one("acos", "The angle whose cosine each element is, from 0 to pi."),
  of_one("atan", "The angle whose tangent each element is, from -pi/2 to pi/2."),
  of_two("atan2", "The angle of each point at the height `x1` and the place `x2`, from -pi to pi."),
  of_two("hypot", "`sqrt(x1^2 + x2^2)`, without overflow on the way."),
  of_one("sinh", "The hyperbolic sine of each element."),
  of_one("cosh", "The hyperbolic cosine of each element."),
  of_one("tanh", "The hyperbolic tangent of each element."),
  of_one("asinh", "The inverse of `sinh`."),
  of_one("acosh", "The inverse of `cosh`, from 0 up."),
  of_one("atanh", "The inverse of `tanh`."),

  { "copysign", "x1", "x2", rule = "real", c = "copysign($1, $2)", exact = true,
    help = "Each element of `x1`, with the sign of that of `x2`." },
  { "nextafter", "x1", "x2", rule = "real", c = { half = "next_half_$T($1, $2)", "nextafter($1, $2)" },
    helper = { half = NEXT_HALF }, exact = true, cost = 4,
    help = "The next number of the type after `x1`, in the direction of `x2`." },
  { "signbit", "x", rule = "comparison", c = { float = "signbit($1) != 0", "$1 < 0" },
    help = "Whether each element has a minus sign, as -0.0 does too." },
  { "isnan", "x", rule = "comparison", c = "$1 != $1", help = "Whether each element is NaN." },
  { "isinf", "x", rule = "comparison", c = { float = "fabs($1) == INFINITY", "0" },
    help = "Whether each element is infinite." },
  { "isfinite", "x", rule = "comparison", c = { float = "fabs($1) < INFINITY", "1" },
    help = "Whether each element is neither infinite nor NaN." },

  { "bitwise_and", "x1", "x2", rule = "bitwise", c = "$1 & $2", help = "The bits that both have, as `x1 & x2`." },
  { "bitwise_or", "x1", "x2", rule = "bitwise", c = "$1 | $2", help = "The bits that either has, as `x1 | x2`." },
  { "bitwise_xor", "x1", "x2", rule = "bitwise", c = "$1 ^ $2", help = "The bits that only one has, as `x1 ~ x2`." },
  { "bitwise_invert", "x", rule = "bitwise", c = { bool = "!$1", "~$1" },
    help = "Each element with its bits flipped, as `~x`. Of a bool, its opposite." },
  { "bitwise_left_shift", "x1", "x2", rule = "integer", c = "($U)$2 < 8 * sizeof($T) ? ($U)$1 << $2 : 0",
    help = "The bits moved up, as `x1 << x2`. A shift by the type's width or more gives 0." },
  { "bitwise_right_shift", "x1", "x2", rule = "integer",
    c = { signed = "$1 >> (($U)$2 < 8 * sizeof($T) ? $2 : 8 * sizeof($T) - 1)", "$2 < 8 * sizeof($T) ? $1 >> $2 : 0" },
    help = "The bits moved down, as `x1 >> x2`. Signed types keep their sign." },

  comparison("equal", "==", "equal to"),
  comparison("not_equal", "!=", "different from"),
  comparison("less", "<", "less than"),
  comparison("less_equal", "<=", "at most"),
  comparison("greater", ">", "greater than"),
  comparison("greater_equal", ">=", "at least"),

  logical("logical_and", "&", "both elements are"),
  logical("logical_or", "|", "either element is"),
  logical("logical_xor", "^", "exactly one of the elements is"),
  { "logical_not", "x", rule = "comparison", c = "$1 == 0", help = "Whether each element is false or 0." },
}

return rows
