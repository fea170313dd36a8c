-- ops.map and ops.reduce: an expression in OpenCL C, as one node of a tree.
local Call = require "clw.internal.ops.call"
local Variables = require "clw.internal.ops.variables"
local checks = require "clw.internal.checks"
local reduce = require "clw.internal.ops.reduce"
local stream = require "clw.internal.ops.stream"
local types = require "clw.internal.array.types"

local MAP = Call.accepting({ out = checks.any, dtype = checks.dtype }, { streams = true })
local REDUCE = Call.accepting({ op = checks.default(checks.choice("sum", "min", "max"), "sum") }, { streams = true })

---@class clw.ops
local ops = {}

---@param call clw.internal.Call
---@param variables clw.internal.Variables
---@param out clw.Memory
---@param dtype? string
local function admit_output(call, variables, out, dtype)
  call:admit("out", out)
  call:require_writable("out", out)
  if dtype and dtype ~= out.dtype then
    call:refuse(("out holds %s, but the option dtype is %s"):format(out.dtype, dtype), "leave dtype out, or match them")
  end
  if variables.shape then call:require_shape("out", out, variables.shape, variables.array_names[1]) end
  for at, array in ipairs(variables.arrays) do
    call:require_apart("out", out, variables.array_names[at], array, true)
  end
end

---@class clw.ops.MapOptions: clw.ops.Options
---@field out? clw.Memory Where the result goes. It may be exactly one of the inputs.
---@field dtype? clw.Dtype The result's type. Default: that of `out`, or else what the arrays promote to.

---Computes an OpenCL C expression for every element, in one kernel. In the expression an array's name stands for one
---of its elements, and `i` for that element's index from 0. All arrays have one shape.
---@param expression string Such as `"a * b + sin(c) * k"`.
---@param variables table<string, clw.Memory|number|clw.Value>
---@param options? clw.ops.MapOptions
---@return clw.Memory out
function ops.map(expression, variables, options)
  local call = Call.new("ops.map", MAP, options)
  local given, out = Variables.admit(call, expression, variables), call.options.out
  if out ~= nil then
    admit_output(call, given, out, call.options.dtype)
  elseif not given.shape then
    call:refuse("no variable is memory, so the length is unknown", "give the option out, or an array as a variable")
  end

  local asked = call.options.dtype and call:dtype("the option dtype", call.options.dtype)
  local dtype = asked or out and out.dtype
  local formula = given:formula(dtype)
  dtype = dtype or formula.common
  -- A fraction is cut off only when the caller asks for that.
  if not asked and not types.scalars[dtype].float and types.scalars[formula:type_of_value()].float then
    if out then
      call:refuse(("out holds %s, but the expression gives a %s"):format(dtype, formula:type_of_value()),
        ("to drop the fraction, cast the expression or add the option {dtype = %q}"):format(dtype))
    end
    dtype = formula:type_of_value()
  end

  out = out or call:output(dtype, given.shape)
  if #out == 0 then formula:type_of_value() end -- nothing else would find a mistake in it
  formula:attempt(function()
    stream(call, given.arrays, out, function(first, parts, part)
      call:assign(part, given:node(formula, dtype, first, parts, part))
    end)
  end)
  return out
end

---@class clw.ops.ReduceOptions: clw.ops.Options
---@field op? "sum"|"min"|"max" How the values combine. Default: "sum".

---The sum, least or greatest value of an expression as `ops.map` takes it, without storing the values. A comparison
---is an integer, so its sum is an exact count.
---@param expression string
---@param variables table<string, clw.Memory|number|clw.Value>
---@param options? clw.ops.ReduceOptions
---@return number
function ops.reduce(expression, variables, options)
  local call = Call.new("ops.reduce", REDUCE, options)
  local given, op = Variables.admit(call, expression, variables), call.options.op
  if not given.shape then call:refuse("no variable is memory, so the length is unknown", "pass an array") end
  local formula = given:formula()
  local term = op == "sum" and reduce.summed(formula:type_of_value()) or formula:type_of_value()
  return formula:attempt(function()
    return (reduce.arrays(call, op, term, given.arrays, function(first, parts)
      return given:node(formula, term, first, parts)
    end))
  end)
end

return { ops = ops }
