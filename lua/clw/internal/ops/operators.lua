-- Lua's operators on device memory, each as one of the elementwise functions.
local Call = require "clw.internal.ops.call"
local Target = require "clw.internal.array.target"
local apply = require "clw.internal.ops.apply"
local checks = require "clw.internal.checks"
local private = require("clw.core").private
local results = require "clw.internal.array.results"
local schedule = require "clw.internal.array.schedule"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"

local operand_of, defer, binary, floats = results.operand, private.defer, tree.binary, tree.floats
local MOST_NODES = schedule.MOST_NODES

local SIDES, OPERAND = { "left", "right" }, { "the operand" }

---@class clw.internal.Operator
---@field name string
---@field row clw.internal.FunctionRow
---@field sides string[]
---@field reserves? boolean On memory of one shape, its result counts against the budget at once.

local ROWS = {
  add = { "+", "add", reserves = true }, sub = { "-", "subtract", reserves = true },
  mul = { "*", "multiply", reserves = true }, div = { "/", "divide", reserves = true },
  unm = { "-", "negative", reserves = true }, bnot = { "~", "bitwise_invert" },
  idiv = { "//", "floor_divide" }, mod = { "%", "remainder" }, pow = { "^", "pow" },
  band = { "&", "bitwise_and" }, bor = { "|", "bitwise_or" }, bxor = { "~", "bitwise_xor" },
  shl = { "<<", "bitwise_left_shift" }, shr = { ">>", "bitwise_right_shift" },
}

---@param call clw.internal.Call
---@param side string
---@param value any
---@param node? clw.internal.Node
---@param context? clw.Context
---@return any operand As apply.lua takes it.
local function admitted(call, side, value, node, context)
  if value == nil then
    call:refuse(("the %s side is nil"):format(side), "each side is device memory or a number")
  elseif type(value) == "boolean" then
    call:refuse(side .. " is a boolean", "== never compares elements: write x:equal(y)")
  elseif not (node and types.scalars[node.dtype]) then
    return value
  end
  ---@cast node -nil
  ---@cast context -nil
  call:meet(side, context)
  call:dtype(side, node.dtype)
  return node
end

---@param operator clw.internal.Operator
---@param left any
---@param right any Nil for a unary operator.
---@return clw.internal.Node
---@return clw.Context
---@return boolean? reserves
local function build(operator, left, right)
  local x, y = floats[left], floats[right] ---@type any, any
  local a, a_context, a_counts, b, b_context, b_counts
  if not x then a, a_context, a_counts = operand_of(left) end
  if not y then b, b_context, b_counts = operand_of(right) end
  local row, node = operator.row, a or b
  local alike = operator.reserves and not (a and b and a.shape ~= b.shape)
  local reserves = alike and a_counts ~= false and b_counts ~= false

  -- The commonest case needs no promotion and no check.
  if alike and node and node.dtype == "float" then
    x = a or x or type(left) == "number" and tree.float(left)
    y = b or y or type(right) == "number" and tree.float(right)
    if x and y and (not (a and b) or a_context == b_context and b.dtype == "float") then
      return binary(row, "float", x, y, node.shape), a_context or b_context, reserves
    end
  end

  local call = Call.new(operator.name, Call.NO_OPTIONS)
  x = admitted(call, operator.sides[1], left, a, a_context)
  y = operator.sides[2] and admitted(call, operator.sides[2], right, b, b_context)
  if row[1] == "pow" and right == 2 and x == a then
    row, x = apply.rows.square, tree.cast(x, apply.RULES.real.operands(x.dtype, call.target.widest) --[[@as string]])
  end
  node = apply.row(call, row, #row == 2 and OPERAND or SIDES, x, y)
  return node, call.context, reserves and type(left) ~= "table" and type(right) ~= "table"
end

---Near the budget the operands are computed first, so that no tree holds memory that the result needs.
---@param operator clw.internal.Operator
---@param left any
---@param right any
---@return clw.Memory
local function step_by_step(operator, left, right)
  for _, side in pairs { left, right } do
    if checks.class_of(side) == "memory" then private.compute_if_room(side) end
  end
  local node, context = build(operator, left, right)
  return schedule.compute({ name = operator.name, target = Target.of(context) }, node)
end

---@param operator clw.internal.Operator
---@return fun(left: any, right: any): clw.Memory
local function function_of(operator)
  local name = operator.name
  return function(left, right)
    local node, context, reserves = build(operator, left, right)
    if node.streamed or node.size > MOST_NODES then
      return results.memory({ name = name, target = Target.of(context) }, node)
    end
    local result = defer(context, node, name, false, reserves)
    if result == false then return step_by_step(operator, left, right) end -- a tail call, which lets go of the tree
    return result or schedule.compute({ name = name, target = Target.of(context) }, node)
  end
end

local metamethods = {}

for event, entry in pairs(ROWS) do
  local row = apply.rows[entry[2]]
  local operate = function_of { name = "operator " .. entry[1], row = row, sides = #row == 2 and OPERAND or SIDES,
    reserves = entry.reserves }
  metamethods["__" .. event] = #row == 2 and function(x) return operate(x) end or operate
end

for event, words in pairs { lt = { "<", "less", "greater" }, le = { "<=", "less_equal", "greater_equal" } } do
  metamethods["__" .. event] = function()
    checks.refuse(("operator %s: in Lua it gives one boolean, so it cannot compare elements"):format(words[1]),
      ("write x:%s(y) or x:%s(y), which give bool memory"):format(words[2], words[3]))
  end
end

return { metamethods = metamethods }
