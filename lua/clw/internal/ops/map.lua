-- ops.map and ops.reduce: an expression in OpenCL C, as one node of a tree.
local Call = require "clw.internal.ops.call"
local Formula = require "clw.internal.ops.formula"
local checks = require "clw.internal.checks"
local is_free_name = require("clw.internal.ops.expression").is_free_name
local reduce = require "clw.internal.ops.reduce"
local results = require "clw.internal.array.results"
local shapes = require "clw.internal.array.shapes"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"

-- No device's kernels take more arguments.
local MOST_VARIABLES = 4096

local MAP = Call.accepting({ out = checks.any, dtype = checks.dtype }, { streams = true })
local REDUCE = Call.accepting({ op = checks.default(checks.choice("sum", "min", "max"), "sum") }, { streams = true })

---@class clw.ops
local ops = {}

---@class clw.internal.Variables
---@field text string The expression.
---@field arrays clw.Memory[] In the order of their names.
---@field array_names string[]
---@field scalars any[]
---@field shape? integer[] That of every array.
---@field described string[] What `Formula.new` takes.

---@param call clw.internal.Call
---@param values table
---@return string[]
local function sorted_names(call, values)
  local names = {}
  for name in pairs(values) do
    if type(name) ~= "string" or not is_free_name(name) then
      call:refuse(("a variable cannot be named '%s'"):format(tostring(name)),
        "name each one, as in {a = x, k = 2}, with a C identifier that is neither a keyword nor the index i")
    elseif #names == MOST_VARIABLES then
      call:refuse(("there are more than %d variables"):format(MOST_VARIABLES), "pass only those that it uses",
        "clw-limit-exceeded")
    end
    names[#names + 1] = name
  end
  table.sort(names)
  return names
end

---@param call clw.internal.Call
---@param given clw.internal.Variables
---@param name string
---@param value any
---@return string origin
---@return string dtype
local function admit_variable(call, given, name, value)
  local class = checks.class_of(value)
  if class == "memory" then
    local dtype = call:admit(name, value)
    if given.shape then call:require_shape(name, value, given.shape, given.array_names[1]) end
    given.shape = given.shape or value.shape
    given.arrays[#given.arrays + 1], given.array_names[#given.arrays + 1] = value, name
    return "array", dtype
  end
  given.scalars[#given.scalars + 1] = value
  if type(value) == "number" then return math.type(value) == "float" and "lua float" or "lua integer", "" end
  if class ~= "value" or not types.scalars[value.dtype] or value.dtype == "half" or value.dtype == "bool" then
    call:refuse(("%s is a %s"):format(name, class == "value" and value.dtype or class or type(value)),
      "a variable is memory, a number, or a clw.value of an integer type, float or double")
  end
  return "value", value.dtype
end

---@param call clw.internal.Call
---@param text any
---@param values any
---@return clw.internal.Variables
local function admit_variables(call, text, values)
  if type(text) ~= "string" or type(values) ~= "table" then
    call:refuse(("expected an expression and a table of variables, got a %s and a %s")
      :format(checks.class_of(text) or type(text), checks.class_of(values) or type(values)),
      ('call it as %s("a * k", {a = buffer, k = 2})'):format(call.name))
  end
  local described = {}
  local given = { text = text, arrays = {}, array_names = {}, scalars = {}, described = described }
  for at, name in ipairs(sorted_names(call, values)) do
    described[3 * at - 2] = name
    described[3 * at - 1], described[3 * at] = admit_variable(call, given, name, values[name])
  end
  return given
end

---A Lua integer that its type cannot hold is passed as a long where that is safe, and refused otherwise.
---@param call clw.internal.Call
---@param given clw.internal.Variables
---@param output? string
---@return clw.internal.Formula
local function formula_of(call, given, output)
  local described, widened = given.described, nil
  local formula = call.target:plan(Formula.new, call.name, given.text, output or false, table.unpack(described))
  for at, scalar in ipairs(formula.scalars) do
    local value = given.scalars[at]
    if type(value) == "number" and not types.scalars[scalar.dtype].float
      and not (math.tointeger(value) and types.holds(scalar.dtype, value)) then
      if not scalar.free then
        call:refuse(("%s is %s, which does not fit its type here, %s"):format(scalar.name, value, scalar.dtype),
          'pass a value that fits, or name a type, as in clw.value("long", n) or the option dtype of ops.map')
      end
      widened = widened or {}
      widened[scalar.name] = true
    end
  end
  if not widened then return formula end
  for at = 1, #described, 3 do
    if widened[described[at]] then described[at + 1], described[at + 2] = "value", "long" end
  end
  return formula_of(call, given, output)
end

---The tree of the expression.
---@param given clw.internal.Variables
---@param formula clw.internal.Formula
---@param dtype string
---@param out? clw.Memory
---@return clw.internal.Node
local function node_of(given, formula, dtype, out)
  local inputs = {}
  for at, array in ipairs(given.arrays) do inputs[at] = results.node(array) end
  for at, scalar in ipairs(formula.scalars) do inputs[#inputs + 1] = tree.scalar(given.scalars[at], scalar.dtype) end
  return formula:node(dtype, inputs, given.arrays[1] and inputs[1].shape or shapes.of(assert(out).shape))
end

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
  local given, out = admit_variables(call, expression, variables), call.options.out
  if out ~= nil then
    admit_output(call, given, out, call.options.dtype)
  elseif not given.shape then
    call:refuse("no variable is memory, so the length is unknown", "give the option out, or an array as a variable")
  end

  local asked = call.options.dtype and call:dtype("the option dtype", call.options.dtype)
  local dtype = asked or out and out.dtype
  local formula = formula_of(call, given, dtype)
  dtype = dtype or formula.common
  -- A fraction is cut off only when the caller asks for that.
  if not asked and not types.scalars[dtype].float and types.scalars[formula:type_of_value()].float then
    if out then
      call:refuse(("out holds %s, but the expression gives a %s"):format(dtype, formula:type_of_value()),
        ("to drop the fraction, cast the expression or add the option {dtype = %q}"):format(dtype))
    end
    dtype = formula:type_of_value()
  end

  for _, array in ipairs(not (out or call.streams) and given.arrays or {}) do
    if array.kind == "stream" then
      formula:type_of_value() -- so that a mistake in it is found here
      return call:result(node_of(given, formula, dtype))
    end
  end
  out = out or call:output(dtype, given.shape)
  if #out == 0 then formula:type_of_value() end -- nothing else would find a mistake in it
  return formula:attempt(function()
    if #out > 0 then call:assign(out, node_of(given, formula, dtype, out)) end
    return out
  end)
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
  local given, op = admit_variables(call, expression, variables), call.options.op
  if not given.shape then call:refuse("no variable is memory, so the length is unknown", "pass an array") end
  local formula = formula_of(call, given)
  local term = op == "sum" and reduce.summed(formula:type_of_value()) or formula:type_of_value()
  return formula:attempt(function() return reduce.value(call, op, node_of(given, formula, term)) end)
end

return { ops = ops }
