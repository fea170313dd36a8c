-- ops.compare: whether two arrays agree, and if not, a report of where they differ.
local Call = require "clw.internal.ops.call"
local apply = require "clw.internal.ops.apply"
local checks = require "clw.internal.checks"
local results = require "clw.internal.array.results"
local shapes = require "clw.internal.array.shapes"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"
local views = require "clw.internal.array.views"

local OPTIONS = Call.accepting({ rtol = checks.number(0), atol = checks.number(0) }, { deferred = true })
local SIDES = { "got", "want" }
local RTOL, ATOL, HALF_RTOL = 1e-5, 1e-8, 1e-3
local DIGITS = { half = 5, float = 9, double = 17 }

---0 for equal elements and for two NaNs, and infinite for one NaN. Integers are subtracted exactly.
---@type clw.internal.Row
local DISTANCE = { cost = 4, c = { float = "$1 == $2 || $1 != $1 && $2 != $2 ? 0 : fmin(fabs($1 - $2), ($T)INFINITY)",
  "$1 > $2 ? ($U)$1 - ($U)$2 : ($U)$2 - ($U)$1" } }

---Of a distance, the wanted value, rtol and atol: that distance, or 0 if it is allowed.
---@type clw.internal.Row
local EXCESS = { c = "$1 < INFINITY && $1 <= $4 + $3 * fabs($2) ? 0 : $1", cost = 4 }

---@class clw.ops.Methods
local methods = {}

---@class clw.ops.Difference
---@field index integer Its flat index.
---@field position integer[] Its index along each axis.
---@field got number|boolean The element of `got`.
---@field want number|boolean The element of `want`.
---@field error number How far apart they are; infinite if one is NaN.

---Why two arrays do not agree. It prints as its message.
---@class clw.ops.Report
---@field message string The report as text.
---@field count? integer How many elements differ. This and the rest are absent if the shapes differ.
---@field total? integer How many there are.
---@field first? clw.ops.Difference The first that differs.
---@field worst? clw.ops.Difference The one with the greatest error.

local REPORT = {
  __tostring = function(report) return report.message end,
  __concat = function(left, right) return tostring(left) .. tostring(right) end,
}

---Both sides as trees of one type. A host array is copied to the device of the other side.
---@param call clw.internal.Call
---@param sides any[]
---@return clw.internal.Node got
---@return clw.internal.Node want
local function admit(call, sides)
  for at, name in ipairs(SIDES) do
    local side = sides[at]
    if checks.class_of(side) == "memory" and not checks.is_host_array(side) then call:admit(name, side) end
  end
  if not call.context then
    call:refuse("neither side is device memory", "copy one to the device, with ctx:asarray(got)")
  end
  for at = 1, 2 do
    if checks.is_host_array(sides[at]) then sides[at] = call.context:buffer(sides[at], { label = call.name }) end
  end
  return apply.promoted(call, SIDES, sides[1], sides[2])
end

---@param call clw.internal.Call
---@param trees table<string, clw.internal.Node> By the fields that they give.
---@param scores clw.Memory The first element with the greatest score is the one.
---@return clw.ops.Difference
local function difference_at(call, trees, scores)
  local index = scores:argmax() --[[@as integer]]
  local shape, position, picks, rest = trees.error.shape, {}, {}, index - 1
  for axis = #shape, 1, -1 do
    picks[axis], rest = rest % shape[axis], rest // shape[axis]
    position[axis] = picks[axis] + 1
  end
  local difference = { index = index, position = position }
  for field, node in pairs(trees) do
    local element <close> = call:compute(views.slice(views.broadcast(node, shape), picks))
    difference[field] = element[1]
  end
  return difference
end

---@param difference clw.ops.Difference
---@param dtype string
---@return string
local function show(difference, dtype)
  local function value(number)
    if number ~= number then return "nan" end
    if DIGITS[dtype] then return ("%%.%dg"):format(DIGITS[dtype]):format(number) end
    return dtype == "ulong" and number < 0 and ("0x%x"):format(number) or tostring(number)
  end
  return ("at %s: got %s, want %s (off by %.3g)"):format(shapes.show(difference.position), value(difference.got),
    value(difference.want), difference.error)
end

---@class clw.ops.CompareOptions
---@field rtol? number Default: 1e-5, or 1e-3 if either side is half; 0 for integers.
---@field atol? number Default: 1e-8; 0 for integers.

---Whether the shapes are equal and each element of `got` is within `atol + rtol * abs(want)` of the one wanted. NaN
---agrees with NaN, and an infinity with itself. One side may be a host array or a list, and `want` may be one number.
---@param got clw.ops.Operand
---@param want clw.ops.Operand
---@param options? clw.ops.CompareOptions
---@return boolean agree
---@return clw.ops.Report? report If they do not.
function methods.compare(got, want, options)
  local call = Call.new("ops.compare", OPTIONS, options)
  local left, right = admit(call, { got, want })
  local dtype = left.dtype --[[@as string]]
  if left.shape ~= right.shape and type(want) ~= "number" and type(want) ~= "boolean" then
    return false, setmetatable({ message = ("the shapes differ: got %s, want %s"):format(shapes.show(left.shape),
      shapes.show(right.shape)) }, REPORT)
  end

  local rtol, atol = 0.0, 0.0
  if types.scalars[dtype].float then rtol, atol = RTOL, ATOL end
  for _, side in ipairs { got, want } do
    if type(side) == "userdata" and (side --[[@as clw.Memory]]).dtype == "half" then rtol = HALF_RTOL end
  end
  rtol, atol = call.options.rtol or rtol, call.options.atol or atol
  local real = types.size(dtype) == 8 and call.target.widest or "float"
  local excess = tree.apply(EXCESS, real, tree.apply(DISTANCE, real, left, right), tree.cast(right, real),
    tree.scalar(rtol, real), tree.scalar(atol, real))
  local differs <close> = call:compute(tree.cast(excess, "bool"))
  local count = differs:count_nonzero()
  if count == 0 then return true end

  local errors <close> = call:compute(excess)
  local trees = { got = left, want = right, error = results.node(errors) }
  local first, worst = difference_at(call, trees, differs), difference_at(call, trees, errors)
  local message = ("%d of %d elements differ (rtol %g, atol %g)\n  first %s\n  worst %s"):format(count, #differs, rtol,
    atol, show(first, dtype), show(worst, dtype))
  return false, setmetatable({ message = message, count = count, total = #differs, first = first, worst = worst },
    REPORT)
end

return { methods = methods }
