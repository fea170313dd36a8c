-- The variables of one call of an expression: checks them, finds their formula, and turns them into kernel arguments.
local private = require("clw.core").private
local Formula = require "clw.internal.ops.formula"
local Job = require "clw.internal.ops.job"
local expression = require "clw.internal.ops.expression"
local types = require "clw.internal.ops.types"

---@class clw.internal.Variables
---@field arrays clw.Memory[] In the order of their names.
---@field array_names string[]
---@field scalars any[]
---@field shape? integer[] That of every array.
---@field text string The expression.
---@field private job clw.internal.OpsJob
---@field private described string[] What `Formula.new` takes.
local Variables = {}
Variables.__index = Variables

---@param job clw.internal.OpsJob
---@param values table
---@return string[]
local function sorted_names(job, values)
  local names = {}
  for name in pairs(values) do
    if type(name) ~= "string" or not expression.is_free_name(name) then
      job:refuse(("a variable cannot be named '%s'"):format(tostring(name)),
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
  local job, class = self.job, private.class_of(value)
  if class == "memory" then
    local dtype = job:admit(name, value)
    if self.shape then job:require_shape(name, value, self.shape, self.array_names[1]) end
    self.shape = self.shape or value.shape
    self.arrays[#self.arrays + 1], self.array_names[#self.arrays + 1] = value, name
    return "array", dtype
  end
  self.scalars[#self.scalars + 1] = value
  if type(value) == "number" then return "lua", math.type(value) --[[@as string]] end
  if class ~= "value" or not types.scalars[value.dtype] or value.dtype == "half" then
    job:refuse(("%s is a %s"):format(name, class == "value" and value.dtype or class or type(value)),
      "a variable is memory, a number, or a clw.value of an integer type, float or double")
  end
  return "value", value.dtype
end

---@param job clw.internal.OpsJob
---@param text any
---@param values any
---@return clw.internal.Variables
function Variables.admit(job, text, values)
  if type(text) ~= "string" or type(values) ~= "table" then
    job:refuse(("expected an expression and a table of variables, got a %s and a %s")
      :format(private.class_of(text) or type(text), private.class_of(values) or type(values)),
      ('call it as %s("a * k", {a = buffer, k = 2})'):format(job.call))
  end
  local described = {}
  local self = setmetatable({ job = job, text = text, arrays = {}, array_names = {}, scalars = {} }, Variables)
  for at, name in ipairs(sorted_names(job, values)) do
    described[3 * at - 2], described[3 * at - 1], described[3 * at] = name, self:add(name, values[name])
  end
  self.described = described
  return self
end

---The formula of these variables, once the job has started. Refuses a number that its type there cannot hold.
---@param output? string
---@return clw.internal.Formula
function Variables:formula(output)
  local job = self.job
  local formula = job.target:plan(Formula.new, job.call, self.text, output or false, table.unpack(self.described))
  for at, scalar in ipairs(formula.scalars) do
    local value = self.scalars[at]
    if type(value) == "number" and not types.scalars[scalar.dtype].float then
      local integer = math.tointeger(value)
      if not (integer and types.holds(scalar.dtype, integer)) then
        job:refuse(("%s is %s, which does not fit its type here, %s"):format(scalar.name, value, scalar.dtype),
          'pass a value that fits, or name a type, as in clw.value("long", n) or the option dtype of ops.map')
      end
    elseif type(value) == "number" and scalar.dtype == "float" then
      self.scalars[at] = types.to_float(value)
    end
  end
  return formula
end

---The arguments for the arrays and scalars of OPERAND_PARAMETERS.
---@param arrays clw.Memory[]
---@param scalars any[]
---@param done? integer The arrays to leave out.
---@return any ...
function Variables.arguments(arrays, scalars, done)
  done = done or 0
  if done == #arrays then return table.unpack(scalars) end
  local base, offset = Job.locate(arrays[done + 1])
  return base, offset, Variables.arguments(arrays, scalars, done + 1)
end

return Variables
