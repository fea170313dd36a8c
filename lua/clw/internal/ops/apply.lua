-- Promotion: gives the operands of an elementwise function one type, and applies its row to them.
--
-- An operand is a tree, memory, a clw.value, a Lua number or boolean, or a list of those Lua values. The Lua values
-- have no type of their own: they take that of the other operands, unless they are of a higher kind.
local checks = require "clw.internal.checks"
local rows = require "clw.internal.ops.rows"
local shapes = require "clw.internal.array.shapes"
local results = require "clw.internal.array.results"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"

local scalars = types.scalars

local apply = {}

---The rows of the elementwise functions, by name.
---@type table<string, clw.internal.FunctionRow>
apply.rows = {}
for _, row in ipairs(rows) do apply.rows[row[1]] = row end

---@class clw.internal.Rule
---@field operands fun(common: string, widest: string): string? The type in which it computes, or nil to refuse.
---@field result? string Default: that type.
---@field takes? string What it does not refuse.
---@field compares? boolean

---@param common string
---@return string
local function as_number(common) return common == "bool" and "int" or common end

---@type table<string, clw.internal.Rule>
apply.RULES = {
  same = { operands = function(common) return common end },
  arithmetic = { operands = as_number },
  real = { operands = function(common, widest) return scalars[common].float and common or widest end },
  comparison = { operands = function(common) return common end, result = "bool", compares = true },
  bitwise = { operands = function(common) return not scalars[common].float and common or nil end,
    takes = "integers and bool" },
  integer = { operands = function(common) return not scalars[common].float and as_number(common) or nil end,
    takes = "integers" },
}

local BOOLEAN, INTEGER, FLOAT = 1, 2, 3
local UNROUNDED = { add = true, subtract = true, multiply = true, divide = true }

---@param value any
---@return boolean
local function is_node(value) return type(value) == "table" and getmetatable(value) == nil and value.op ~= nil end

---The highest kind of Lua value in a list, which may be nested.
---@param list table
---@param depth integer
---@return integer
local function kind_of_list(list, depth)
  local kind = BOOLEAN
  for at = 1, depth <= shapes.MOST_DIMENSIONS and #list or 0 do
    local item = list[at]
    if item == nil then break end
    if math.type(item) == "float" then return FLOAT end
    kind = math.max(kind,
      type(item) == "table" and kind_of_list(item, depth + 1) or math.type(item) and INTEGER or kind)
  end
  return kind
end

---The type of operands that promote to `common`, beside Lua values of this highest kind.
---@param common string?
---@param kind integer
---@param widest string
---@return string
local function beside_kind(common, kind, widest)
  if kind == FLOAT and not (common and scalars[common].float) then
    return (common or "bool") == "bool" and "float" or widest
  end
  return kind == INTEGER and (common == "bool" and "int" or common or "long") or common or "bool"
end

---The type of Lua numbers and booleans, in a list that may be nested: alone, or beside operands of the type `common`.
---@param list table
---@param common string?
---@param widest string
---@return string
function apply.type_of_values(list, common, widest) return beside_kind(common, kind_of_list(list, 1), widest) end

---Two operands as memory, if one of them is and the other is a list. Otherwise they stay as they are.
---@param call clw.internal.Call
---@param names string[]
---@param a any
---@param b any
---@return clw.Memory a
---@return clw.Memory b
function apply.uploaded(call, names, a, b)
  local operands, listed = { a, b }, type(a) == "table" and 1 or 2
  local list, other = operands[listed], operands[3 - listed]
  if type(list) ~= "table" or list[1] == nil or checks.class_of(other) ~= "memory" then return a, b end
  local common = call:admit(names[3 - listed], other)
  operands[listed] = call.context:asarray(list, { dtype = apply.type_of_values(list, common, call.target.widest) })
  return operands[1], operands[2]
end

---Turns each operand that has a type into a tree, in place, and returns the type that all of them promote to.
---@param call clw.internal.Call
---@param names string[] For errors.
---@param operands any[] As many as there are names.
---@return string
function apply.common_type(call, names, operands)
  local common, kind = nil, 0
  for at = 1, #names do
    local operand = operands[at]
    if type(operand) == "userdata" and checks.class_of(operand) ~= "value" then
      operands[at] = call:operand(names[at], operand)
    end
  end
  for at, name in ipairs(names) do
    local operand = operands[at]
    local lua_type = type(operand) == "number" and math.type(operand) or type(operand)
    if is_node(operand) then
      common = types.promote(common, operand.dtype, call.target.widest)
    elseif lua_type == "integer" or lua_type == "float" or lua_type == "boolean" then
      kind = math.max(kind, lua_type == "float" and FLOAT or lua_type == "integer" and INTEGER or BOOLEAN)
    elseif lua_type == "table" and #operand > 0 then
      kind = math.max(kind, kind_of_list(operand, 1))
    elseif lua_type == "userdata" and scalars[operand.dtype] and operand.dtype ~= "half" then
      if call.target then
        operands[at] = tree.scalar(operand, call:dtype(name, operand.dtype))
        common = types.promote(common, operand.dtype, call.target.widest)
      end
    else
      local what = operand == nil and "nil" or "a " .. (lua_type == "userdata" and operand.dtype or lua_type)
      call:refuse(("%s is %s"):format(name, what), "an operand is device memory, a number, or a list of numbers")
    end
  end
  if not call.target then
    call:refuse("no operand is device memory", 'make device memory first, as in ctx:buffer("float", {1, 2, 3})')
  end
  return beside_kind(common, kind, call.target.widest)
end

---An operand that `common_type` has seen, as a tree of this type. Refuses a Lua integer that the type cannot hold.
---@param call clw.internal.Call
---@param name string
---@param operand any
---@param dtype string
---@return clw.internal.Node
function apply.converted(call, name, operand, dtype)
  if is_node(operand) then return tree.cast(operand, dtype) end
  if type(operand) == "table" then
    local stored = kind_of_list(operand, 1) == BOOLEAN and "bool" or dtype
    return tree.cast(results.node(call.context:buffer(stored, operand, { label = call.name })), dtype)
  end
  if type(operand) == "boolean" then operand = operand and 1 or 0 end
  if not scalars[dtype].float and not types.holds(dtype, operand) then
    call:refuse(("%s is %s, which does not fit its type here, %s"):format(name, operand, dtype),
      'pass a value that fits, or widen the other operand first, as in x:astype("long")')
  end
  return tree.scalar(operand, dtype)
end

---Operands as trees of the one type that they promote to.
---@param call clw.internal.Call
---@param names string[]
---@param ... any
---@return clw.internal.Node ...
function apply.promoted(call, names, ...)
  local operands = { ... }
  local dtype = apply.common_type(call, names, operands)
  for at, name in ipairs(names) do operands[at] = apply.converted(call, name, operands[at], dtype) end
  return table.unpack(operands, 1, #names)
end

---@type table<clw.internal.FunctionRow, string[]>
local parameter_names = setmetatable({}, { __index = function(known, row)
  known[row] = { table.unpack(row, 2) }
  return known[row]
end })

---The tree of an elementwise function.
---@param call clw.internal.Call
---@param row clw.internal.FunctionRow
---@param names string[]? What errors call the operands. Default: the row's own names.
---@param ... any
---@return clw.internal.Node
function apply.row(call, row, names, ...)
  names = names or parameter_names[row]
  local operands, rule, shape = { ... }, apply.RULES[row.rule], shapes.SCALAR
  local common = apply.common_type(call, names, operands)
  local dtype = rule.operands(common, call.target.widest)
  if not dtype then
    call:refuse(("it takes %s, but the operands give %s"):format(rule.takes, common),
      'convert them first, as in x:astype("int"), or compare them, as in x:greater(0)')
  end
  ---@cast dtype -nil
  for at = 1, rule.compares and not scalars[dtype].float and #names or 0 do
    if type(operands[at]) == "number" and not types.holds(dtype, operands[at]) then dtype = "long" end
  end
  for at, name in ipairs(names) do
    local operand = operands[at]
    -- Beside half, + - * and / see a Lua number as a float.
    local unrounded = dtype == "half" and type(operand) == "number" and UNROUNDED[row[1]]
    operands[at] = apply.converted(call, name, operand, unrounded and "float" or dtype)
    shape = shapes.broadcast(shape, operands[at].shape, call.name)
  end
  for at = 1, #names do operands[at] = results.before_stretching(call, operands[at], shape) end
  return tree.apply(row, rule.result or dtype, table.unpack(operands, 1, #names))
end

---@param call clw.internal.Call
---@param name string
---@param ... any
---@return clw.internal.Node
function apply.named(call, name, ...) return apply.row(call, apply.rows[name], nil, ...) end

return apply
