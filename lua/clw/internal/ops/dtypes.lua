-- Questions about element types. None of them needs a device.
local Target = require "clw.internal.array.target"
local apply = require "clw.internal.ops.apply"
local checks = require "clw.internal.checks"
local strict = require "clw.internal.strict"
local text = require "clw.internal.text"
local types = require "clw.internal.array.types"

---@class clw.ops
local ops = {}

---@class clw.ops.Methods
local methods = {}

-- The bits of the fraction, and the greatest exponent.
local FORMATS = { half = { 10, 15 }, float = { 23, 127 }, double = { 52, 1023 } }

local KINDS = {
  ["bool"] = { bool = true },
  ["signed integer"] = { signed = true },
  ["unsigned integer"] = { unsigned = true },
  ["integral"] = { signed = true, unsigned = true },
  ["real floating"] = { float = true },
  ["complex floating"] = {},
  ["numeric"] = { signed = true, unsigned = true, float = true },
}
local KIND = checks.one_or_list(checks.kind(
  ('an element type, or one of "%s"'):format(table.concat(text.keys(KINDS), '", "')),
  function(value) return KINDS[value] and value or (require("clw").try(checks.dtype.accept, value)) end))

---The scalar type of this name, or of this memory.
---@param given any
---@param call string
---@return string
local function scalar_type(given, call)
  local class = checks.class_of(given)
  if class == "memory" or class == "value" then given = class == "memory" and given.struct or given.dtype end
  local dtype = checks.argument(checks.dtype, given, "the type", call)
  if not types.scalars[dtype] then
    checks.refuse(("%s: %s is not a scalar type"):format(call, checks.type_facts(dtype).name), 'give one like "float"')
  end
  return dtype
end

---The type that operands promote to, as in `x1 + x2`, except that bool beside bool stays bool.
---@param x clw.Dtype|clw.Memory|number|boolean
---@param ... clw.Dtype|clw.Memory|number|boolean At least one of them all must have a type.
---@return string
function methods.result_type(x, ...)
  local operands, values, dtypes, widest = table.pack(x, ...), {}, {}, "double"
  for at = 1, operands.n do
    local operand = operands[at]
    if type(operand) == "number" or type(operand) == "boolean" then
      values[#values + 1] = operand
    else
      dtypes[#dtypes + 1] = scalar_type(operand, "ops.result_type")
      if checks.class_of(operand) == "memory" and operand.context then widest = Target.of(operand.context).widest end
    end
  end
  if #dtypes == 0 then
    checks.refuse("ops.result_type: Lua values have no type of their own", 'add memory, or a type such as "float"')
  end
  local common
  for _, dtype in ipairs(dtypes) do common = types.promote(common, dtype, widest) end
  return apply.type_of_values(values, common, widest)
end

---Whether `from` promotes to `to`, which then holds its values. As in NumPy, double is said to hold every integer.
---@param from clw.Dtype|clw.Memory
---@param to clw.Dtype
---@return boolean
function methods.can_cast(from, to)
  local wanted = scalar_type(to, "ops.can_cast")
  return types.promote(scalar_type(from, "ops.can_cast"), wanted, "double") == wanted
end

---@class clw.ops.FloatInfo
---@field dtype string The name of the type.
---@field bits integer Its width.
---@field eps number The step from 1 to the next number.
---@field max number The greatest finite number.
---@field min number The least, which is `-max`.
---@field smallest_normal number The least positive number that has all its precision.

---The limits of half, float or double.
---@param type clw.Dtype|clw.Memory
---@return clw.ops.FloatInfo
function methods.finfo(type)
  local dtype = scalar_type(type, "ops.finfo")
  if not FORMATS[dtype] then
    checks.refuse(("ops.finfo: %s is not a float type"):format(dtype), "ops.iinfo describes integers")
  end
  local fraction, exponent = table.unpack(FORMATS[dtype])
  local max = (2 - 2 ^ -fraction) * 2 ^ exponent
  return strict({ dtype = dtype, bits = 8 * types.size(dtype), eps = 2 ^ -fraction, max = max, min = -max,
    smallest_normal = 2 ^ (1 - exponent) }, "ops.finfo's result")
end

---@class clw.ops.IntegerInfo
---@field dtype string The name of the type.
---@field bits integer Its width.
---@field max integer That of ulong is its bit pattern, -1, as memory gives it.
---@field min integer The least number.

---The limits of an integer type.
---@param type clw.Dtype|clw.Memory
---@return clw.ops.IntegerInfo
function methods.iinfo(type)
  local dtype = scalar_type(type, "ops.iinfo")
  if not KINDS.integral[types.kind(dtype)] then
    checks.refuse(("ops.iinfo: %s is not an integer type"):format(dtype), "ops.finfo describes floats")
  end
  local min, max = types.range(dtype)
  return strict({ dtype = dtype, bits = 8 * types.size(dtype), min = min, max = max }, "ops.iinfo's result")
end

---Whether a type is of a kind, or of any in a list.
---@param dtype clw.Dtype
---@param kind string|string[] A type, "signed integer", "unsigned integer", "integral", "real floating" or "numeric".
---@return boolean
function ops.isdtype(dtype, kind)
  dtype = checks.argument(checks.dtype, dtype, "the type", "ops.isdtype")
  for _, one in ipairs(checks.argument(KIND, kind, "the kind", "ops.isdtype")) do
    if one == dtype or KINDS[one] and types.scalars[dtype] and KINDS[one][types.kind(dtype)] then return true end
  end
  return false
end

return { ops = ops, methods = methods }
