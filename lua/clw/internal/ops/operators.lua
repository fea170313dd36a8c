-- + - * / and unary minus on device memory, with NumPy's result types.
local private = require("clw.core").private
local Job = require "clw.internal.ops.job"
local Variables = require "clw.internal.ops.variables"
local map = require "clw.internal.ops.map"
local types = require "clw.internal.ops.types"

local NO_OPTIONS = Job.accepting({})

---@param operands table<string, any>
---@param widest "float"|"double"
---@param divides boolean
---@return string
local function result_type(operands, widest, divides)
  local dtype, fractional = nil, divides
  for _, operand in pairs(operands) do
    if private.class_of(operand) then
      dtype = types.promote(dtype, operand.dtype, widest)
    else
      fractional = fractional or math.type(operand) == "float"
    end
  end
  return fractional and not types.scalars[dtype].float and widest or dtype --[[@as string]]
end

---@param symbol string
---@param text string
---@param operands table<string, any>
---@return clw.Memory
local function apply(symbol, text, operands)
  local job = Job.new("operator " .. symbol, nil, NO_OPTIONS)
  local variables = Variables.admit(job, text, operands)
  if not variables.shape then job:refuse("no operand is device memory", "apply it to a buffer or to SVM") end
  local dtype = result_type(operands, job:start().widest, symbol == "/")
  -- Converting the left side is enough for C to work in the result's type. Integers become unsigned, which wrap.
  variables.text = ("(%s)%s"):format(types.accumulated(dtype), text)
  return map.compute(job, variables, variables:formula(dtype), dtype)
end

local operators = {}

for name, symbol in pairs { add = "+", sub = "-", mul = "*", div = "/" } do
  local text = "left " .. symbol .. " right"
  operators[name] = function(left, right)
    if left == nil or right == nil then
      private.raise {
        code = "clw-invalid-argument",
        message = ("operator %s: the %s side is nil"):format(symbol, left == nil and "left" or "right"),
        hint = "each side is device memory or a number",
      }
    end
    return apply(symbol, text, { left = left, right = right })
  end
end

---@param operand clw.Memory
---@return clw.Memory
function operators.unm(operand) return apply("-", "operand * -1", { operand = operand }) end

return operators
