-- The functions of rows.lua, and those that need no row: where, astype and copy.
local Call = require "clw.internal.ops.call"
local apply = require "clw.internal.ops.apply"
local checks = require "clw.internal.checks"
local rows = require "clw.internal.ops.rows"
local shapes = require "clw.internal.array.shapes"
local tree = require "clw.internal.array.tree"

---Device memory; or beside it a Lua number, a boolean, or a list of them, which takes the memory's type where it can.
---@alias clw.ops.Operand clw.Memory|number|boolean|clw.Value|table

---@class clw.ops.Methods
local methods = {}

local CHOICES = { "x1", "x2" }

for _, row in ipairs(rows) do
  local name = "ops." .. row[1]
  local function run(...)
    local call = Call.new(name, Call.NO_OPTIONS)
    return call:result(apply.row(call, row, nil, ...))
  end
  methods[row[1]] = #row == 2 and function(x) return run(x) end or function(x1, x2) return run(x1, x2) end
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
  local chosen, otherwise = apply.promoted(call, CHOICES, x1, x2)
  local test = tree.cast(apply.promoted(call, { "the condition" }, operands[1]), "bool")
  shapes.broadcast(shapes.broadcast(test.shape, chosen.shape, call.name), otherwise.shape, call.name)
  return call:result(tree.select(test, chosen, otherwise))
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

---A writable copy.
---@param x clw.Memory
---@return clw.Memory
function methods.copy(x)
  local call = Call.new("ops.copy", Call.NO_OPTIONS)
  return call:result(call:items("x", x))
end

return { methods = methods }
