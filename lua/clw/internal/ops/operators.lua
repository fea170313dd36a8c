-- Lua's operators on device memory, each as one of the elementwise functions.
local Call = require "clw.internal.ops.call"
local apply = require "clw.internal.ops.apply"
local checks = require "clw.internal.checks"
local tree = require "clw.internal.array.tree"

local SIDES, OPERAND = { "left", "right" }, { "the operand" }

local BINARY = {
  add = { "+", "add" }, sub = { "-", "subtract" }, mul = { "*", "multiply" }, div = { "/", "divide" },
  idiv = { "//", "floor_divide" }, mod = { "%", "remainder" }, pow = { "^", "pow" },
  band = { "&", "bitwise_and" }, bor = { "|", "bitwise_or" }, bxor = { "~", "bitwise_xor" },
  shl = { "<<", "bitwise_left_shift" }, shr = { ">>", "bitwise_right_shift" },
}
local UNARY = { unm = { "-", "negative" }, bnot = { "~", "bitwise_invert" } }

local metamethods = {}

---@param call clw.internal.Call
---@param base clw.Memory
---@return clw.internal.Node
local function squared(call, base)
  local node = call:operand("left", base)
  local real = apply.RULES.real.operands(node.dtype, call.target.widest) --[[@as string]]
  return apply.named(call, "square", tree.cast(node, real))
end

for event, operator in pairs(BINARY) do
  local name, row = "operator " .. operator[1], apply.rows[operator[2]]
  metamethods["__" .. event] = function(left, right)
    local call = Call.new(name, Call.NO_OPTIONS)
    if left == nil or right == nil then
      call:refuse(("the %s side is nil"):format(left == nil and "left" or "right"),
        "each side is device memory or a number")
    elseif type(left) == "boolean" or type(right) == "boolean" then
      call:refuse(("%s is a boolean"):format(type(left) == "boolean" and "left" or "right"),
        "== never compares elements: write x:equal(y)")
    end
    if event == "pow" and right == 2 then return call:result(squared(call, left)) end
    return call:result(apply.row(call, row, SIDES, left, right))
  end
end

for event, operator in pairs(UNARY) do
  local name, row = "operator " .. operator[1], apply.rows[operator[2]]
  metamethods["__" .. event] = function(operand)
    local call = Call.new(name, Call.NO_OPTIONS)
    return call:result(apply.row(call, row, OPERAND, operand))
  end
end

for event, words in pairs { lt = { "<", "less", "greater" }, le = { "<=", "less_equal", "greater_equal" } } do
  metamethods["__" .. event] = function()
    checks.refuse(("operator %s: in Lua it gives one boolean, so it cannot compare elements"):format(words[1]),
      ("write x:%s(y) or x:%s(y), which give bool memory"):format(words[2], words[3]))
  end
end

return { metamethods = metamethods }
