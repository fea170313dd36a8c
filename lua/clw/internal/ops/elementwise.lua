-- The functions of rows.lua, and those that need no row: where, clip, astype and copy.
local Call = require "clw.internal.ops.call"
local apply = require "clw.internal.ops.apply"
local checks = require "clw.internal.checks"
local rows = require "clw.internal.ops.rows"
local shapes = require "clw.internal.array.shapes"
local streaming = require "clw.internal.array.streaming"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"

---Device memory; or beside it a Lua number, a boolean, or a list of them, which takes the memory's type where it can.
---@alias clw.ops.Operand clw.Memory|number|boolean|clw.Value|table

---@class clw.ops.Methods
local methods = {}

local PAIR, CLIPPED = { "x1", "x2" }, { "x", "min", "max" }
local CLIP = Call.accepting({ min = checks.any, max = checks.any }, { positional = { "min", "max" }, deferred = true })

---@type clw.internal.Row
local INTEGER_POWER = { c = "power_$T($1, $2)", cost = 30, helper = [[
HELPER $T power_$T($T base, $T exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? (exponent & 1 ? base : 1) : 0;
  $U power = 1;
  for ($U factor = base; exponent; exponent >>= 1, factor *= factor) power *= exponent & 1 ? factor : 1;
  return power;
}]] }

---@param call clw.internal.Call
---@param row clw.internal.FunctionRow That of floats.
---@param x1 any
---@param x2 any
---@return clw.internal.Node
local function power(call, row, x1, x2)
  if math.type(x2) == "integer" and x2 < 0 and not types.scalars[apply.common_type(call, { "x1" }, { x1 })].float then
    call:refuse(("x1 holds integers, whose power %d has a fraction"):format(x2), "write x1 ^ x2, which gives floats")
  end
  local base, exponent = apply.promoted(call, PAIR, x1, x2)
  if x2 == 2 then return apply.named(call, "square", base) end
  if types.scalars[base.dtype].float then return apply.row(call, row, nil, base, exponent) end
  local dtype = base.dtype == "bool" and "int" or base.dtype --[[@as string]]
  shapes.broadcast(base.shape, exponent.shape, call.name)
  return tree.apply(INTEGER_POWER, dtype, tree.cast(base, dtype), tree.cast(exponent, dtype))
end

for _, row in ipairs(rows) do
  local name = "ops." .. row[1]
  local function run(extra, ...)
    local call = Call.new(name, Call.NO_OPTIONS)
    if extra ~= nil then
      call:refuse(("it takes %s and no options"):format(#row == 2 and "one operand" or "two operands"),
        row[1] == "round" and type(extra) == "number" and ("for decimals, write (x * 1e%s):round() / 1e%s"):format(
          math.tointeger(extra) or 2, math.tointeger(extra) or 2)
        or "to put a result into memory that you have, assign it: out[{}] = result")
    end
    return call:result(row[1] == "pow" and power(call, row, ...) or apply.row(call, row, nil, ...))
  end
  methods[row[1]] = #row == 2 and function(x, ...) return run(..., x) end
    or function(x1, x2, ...) return run(..., x1, x2) end
end

---For each element, that of `x1` where the condition is true, and otherwise that of `x2`. All three broadcast.
---@param condition clw.ops.Operand Of bool, or of numbers, where any but 0 is true.
---@param x1 clw.ops.Operand
---@param x2 clw.ops.Operand
---@return clw.Memory
function methods.where(condition, x1, x2)
  local call, operands = Call.new("ops.where", Call.NO_OPTIONS), { condition }
  if type(condition) == "boolean" then
    call:refuse("the condition is a Lua boolean", "== never compares elements: write x:equal(y)")
  elseif type(condition) == "userdata" then
    operands[1] = call:operand("the condition", condition)
  end
  local chosen, otherwise = apply.promoted(call, PAIR, x1, x2)
  local test = tree.cast(apply.promoted(call, { "the condition" }, operands[1]), "bool")
  shapes.broadcast(shapes.broadcast(test.shape, chosen.shape, call.name), otherwise.shape, call.name)
  return call:result(tree.select(test, chosen, otherwise))
end

---Whether a bound lies beyond all that an integer type holds, on the side where it changes nothing.
---@param dtype string
---@param bound any
---@param side integer -1 or 1.
---@return boolean
local function is_idle(dtype, bound, side)
  if math.type(bound) ~= "integer" or types.scalars[dtype].float or dtype == "bool" then return false end
  return (bound < 0) == (side < 0) and (not types.holds(dtype, bound) or dtype == "ulong" and bound < 0)
end

---@class clw.ops.ClipOptions
---@field min? clw.ops.Operand The least value to keep.
---@field max? clw.ops.Operand The greatest.

---Each element, raised to at least `min` and then lowered to at most `max`. NaN stays. Either bound may be left out or
---named, as in `x:clip{max = 1}`.
---@param x clw.Memory
---@param min? clw.ops.Operand|clw.ops.ClipOptions
---@param max? clw.ops.Operand|clw.ops.ClipOptions
---@param options? clw.ops.ClipOptions
---@return clw.Memory
function methods.clip(x, min, max, options)
  local call = Call.new("ops.clip", CLIP, min, max, options)
  local node = call:operand("x", x)
  min, max = call.options.min, call.options.max
  local has_min = min ~= nil and not is_idle(x.dtype, min, -1)
  local has_max = max ~= nil and not is_idle(x.dtype, max, 1)
  local value, least, most = apply.promoted(call, CLIPPED, node, has_min and min or node, has_max and max or node)
  if has_min then value = apply.named(call, "maximum", value, least) end
  return call:result(has_max and apply.named(call, "minimum", value, most) or value)
end

---The elements in another type. Floats become integers by dropping the fraction and saturating, with 0 for NaN.
---Between integers it wraps, and any number but 0 is true.
---@param x clw.Memory
---@param dtype clw.Dtype
---@return clw.Memory
function methods.astype(x, dtype)
  local call = Call.new("ops.astype", Call.NO_OPTIONS)
  local node = call:operand("x", x)
  dtype = call:dtype("the type", checks.argument(checks.dtype, dtype, "the type", call.name))
  return call:result(tree.cast(node, dtype))
end

---A writable copy. That of a stream is the stream of a temporary array or file.
---@param x clw.Memory
---@return clw.Memory
function methods.copy(x)
  local call = Call.new("ops.copy", Call.NO_OPTIONS)
  local node = call:items("x", x)
  return node.streamed and streaming.copy(call, node) or call:result(node)
end

return { methods = methods }
