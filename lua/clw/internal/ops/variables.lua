-- The variables of one call of an expression: checks them, finds their formula, and turns them into its inputs.
local Formula = require "clw.internal.ops.formula"
local checks = require "clw.internal.checks"
local expression = require "clw.internal.ops.expression"
local results = require "clw.internal.array.results"
local shapes = require "clw.internal.array.shapes"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"

---@class clw.internal.Variables
---@field arrays clw.Memory[] In the order of their names.
---@field array_names string[]
---@field scalars any[]
---@field shape? integer[] That of every array.
---@field text string The expression.
---@field private call clw.internal.Call
---@field private described string[] What `Formula.new` takes.
local Variables = {}
Variables.__index = Variables

---@param call clw.internal.Call
---@param values table
---@return string[]
local function sorted_names(call, values)
  local names = {}
  for name in pairs(values) do
    if type(name) ~= "string" or not expression.is_free_name(name) then
      call:refuse(("a variable cannot be named '%s'"):format(tostring(name)),
        "name each one, as in {a = x, k = 2}, with a C identifier that is neither a keyword nor the index i")
    end
    names[#names + 1] = name
  end
  table.sort(names)
  return names
end

---@private
---@param name string
---@param value any
---@return string origin
---@return string dtype
function Variables:add(name, value)
  local call, class = self.call, checks.class_of(value)
  if class == "memory" then
    local dtype = call:admit(name, value)
    if self.shape then call:require_shape(name, value, self.shape, self.array_names[1]) end
    self.shape = self.shape or value.shape
    self.arrays[#self.arrays + 1], self.array_names[#self.arrays + 1] = value, name
    return "array", dtype
  end
  self.scalars[#self.scalars + 1] = value
  if type(value) == "number" then return "lua", math.type(value) --[[@as string]] end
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
function Variables.admit(call, text, values)
  if type(text) ~= "string" or type(values) ~= "table" then
    call:refuse(("expected an expression and a table of variables, got a %s and a %s")
      :format(checks.class_of(text) or type(text), checks.class_of(values) or type(values)),
      ('call it as %s("a * k", {a = buffer, k = 2})'):format(call.name))
  end
  local described = {}
  local self = setmetatable({ call = call, text = text, arrays = {}, array_names = {}, scalars = {} }, Variables)
  for at, name in ipairs(sorted_names(call, values)) do
    described[3 * at - 2], described[3 * at - 1], described[3 * at] = name, self:add(name, values[name])
  end
  self.described = described
  return self
end

---The formula of these variables. Refuses a number that its type there cannot hold.
---@param output? string
---@return clw.internal.Formula
function Variables:formula(output)
  local call = self.call
  local formula = call.target:plan(Formula.new, call.name, self.text, output or false, table.unpack(self.described))
  for at, scalar in ipairs(formula.scalars) do
    local value = self.scalars[at]
    if type(value) == "number" and not types.scalars[scalar.dtype].float then
      local integer = math.tointeger(value)
      if not (integer and types.holds(scalar.dtype, integer)) then
        call:refuse(("%s is %s, which does not fit its type here, %s"):format(scalar.name, value, scalar.dtype),
          'pass a value that fits, or name a type, as in clw.value("long", n) or the option dtype of ops.map')
      end
    end
  end
  return formula
end

---The tree of the expression, over one part of each array.
---@param formula clw.internal.Formula
---@param dtype string
---@param first integer The elements before these parts.
---@param parts clw.Memory[]
---@param out? clw.Memory
---@return clw.internal.Node
function Variables:node(formula, dtype, first, parts, out)
  local inputs = {}
  for at, part in ipairs(parts) do inputs[at] = results.node(part) end
  for at, scalar in ipairs(formula.scalars) do inputs[#inputs + 1] = tree.scalar(self.scalars[at], scalar.dtype) end
  return formula:node(dtype, inputs, parts[1] and inputs[1].shape or shapes.of(assert(out).shape), first)
end

return Variables
