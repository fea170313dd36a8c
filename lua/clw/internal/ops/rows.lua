-- The elementwise functions. A row is all that there is of one: it becomes `ops.name` and a method, and
-- `make reference` writes its help to types/elementwise.d.lua. See clw.internal.Row in array/tree.lua for its C text.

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
  float = [[
HELPER $T floor_remainder_$T($T a, $T b) {
  $T rest = fmod(a, b);
  return rest == 0 ? copysign(($T)0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}
HELPER $T floor_quotient_$T($T a, $T b) {
  $T rest = fmod(a, b), quotient = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0)), whole = floor(quotient);
  if (b == 0 || isinf(a)) return a / b;
  return quotient == 0 ? copysign(($T)0, a / b) : quotient - whole > 0.5f ? whole + 1 : whole;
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
  { "floor_divide", "x1", "x2", rule = "arithmetic", c = "floor_quotient_$T($1, $2)", helper = FLOOR_DIVISION,
    cost = 30, help = "The quotients rounded down, as `x1 // x2`. An integer divided by 0 gives 0." },
  { "remainder", "x1", "x2", rule = "arithmetic", c = "floor_remainder_$T($1, $2)", helper = FLOOR_DIVISION, cost = 30,
    help = "What `floor_divide` leaves, with the sign of `x2`, as `x1 % x2`. An integer divided by 0 leaves 0." },
  { "pow", "x1", "x2", rule = "real", c = "pow($1, $2)", cost = 60,
    help = "`x1` to the power `x2`, as `x1 ^ x2`. Integers give double." },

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
}

return rows
