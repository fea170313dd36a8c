-- The element types of clw.ops: how they combine, and how kernels store and compute them.
local checks = require "clw.internal.checks"

local types = {}

---The scalar types, by name.
---@type table<string, clw.core.Dtype>
types.scalars = {}
for name in ("bool char uchar short ushort int uint long ulong half float double"):gmatch("%a+") do
  types.scalars[name] = checks.type_facts(name)
end
local scalars = types.scalars

local SIGNED = { "char", "short", [4] = "int", [8] = "long" }
local FLOATS = { [2] = "half", [4] = "float", [8] = "double" }

---The unsigned type of this many bytes.
---@param size integer
---@return string
function types.unsigned(size) return "u" .. SIGNED[size] end

---NumPy's `promote_types`, with `widest` standing in for a double that the device lacks.
---@param a string?
---@param b string
---@param widest "float"|"double"
---@return string
function types.promote(a, b, widest)
  if a == nil or a == b or a == "bool" then return b end
  if b == "bool" then return a end
  local x, y = scalars[a], scalars[b]
  if x.float == y.float and (x.float or x.signed == y.signed) then return x.size > y.size and a or b end
  -- `x` becomes the type of the higher kind, which needs twice the size of `y` to hold all of its values.
  if y.float or y.signed and not x.float then x, y = y, x end
  local size = math.max(x.size, 2 * y.size)
  if size > 8 or x.float and size == 8 then return widest end
  return x.float and FLOATS[size] or SIGNED[size]
end

---@param dtype string
---@return "bool"|"signed"|"unsigned"|"float"
function types.kind(dtype)
  local facts = scalars[dtype]
  return dtype == "bool" and "bool" or facts.float and "float" or facts.signed and "signed" or "unsigned"
end

---The bytes of an element, which may be a vector or a struct.
---@param dtype clw.Dtype
---@return integer
function types.size(dtype) return (scalars[dtype] or checks.type_facts(dtype)).size end

---The C type that moves a vector or a struct as its bits, and its declaration.
---@param dtype clw.Dtype
---@return string name
---@return string declaration
function types.item(dtype)
  local facts = checks.type_facts(dtype)
  local part = math.min(facts.align, 8)
  local name = ("item_%dx%d"):format(facts.size // part, part)
  return name, ("typedef struct { %s part[%d]; } %s;"):format(types.unsigned(part), facts.size // part, name)
end

---The C type in which kernels hold an element's value. That of a bool is 0 or 1.
---@param dtype clw.Dtype
---@return string
function types.computed(dtype)
  if not scalars[dtype] then return (types.item(dtype)) end
  return dtype == "half" and "float" or dtype == "bool" and "uchar" or dtype --[[@as string]]
end

---The type in which sums bound for `dtype` are kept. It is unsigned for integers, so that overflow wraps.
---@param dtype string
---@return string
function types.accumulated(dtype)
  return scalars[dtype].float and types.computed(dtype) or types.unsigned(math.max(scalars[dtype].size, 4))
end

---The type under which a kernel reads an element, and the macro or function that gives its value.
---@param dtype clw.Dtype
---@return string stored
---@return string decode
function types.storage(dtype)
  if dtype == "half" then return "ushort", "from_half" end
  return types.computed(dtype), dtype == "bool" and "from_bool" or "AS_IS"
end

---Defines ROLE, DECODE_ROLE and ENCODE_ROLE for memory of this type.
---@param defines table
---@param role string
---@param dtype clw.Dtype
---@return table defines
function types.define(defines, role, dtype)
  defines[role], defines["DECODE_" .. role] = types.storage(dtype)
  defines["ENCODE_" .. role] = dtype == "half" and "to_half"
    or scalars[dtype] and "(" .. defines[role] .. ")" or "AS_IS"
  return defines
end

---Defines `item` for elements that are only moved.
---@param defines table
---@param size integer
---@param align integer
---@return table defines
function types.define_item(defines, size, align)
  local part = math.min(align, 8)
  defines.ITEM_PART, defines.ITEM_PARTS = types.unsigned(part), size // part
  return defines
end

---Whether an integer type holds a Lua integer. Like memory, ulong takes any as its bit pattern.
---@param dtype string
---@param value integer
---@return boolean
function types.holds(dtype, value)
  local bits = 8 * scalars[dtype].size
  return bits == 64 or (scalars[dtype].signed and value + (1 << bits - 1) or value) >> bits == 0
end

---The least and the greatest value of an integer type. That of ulong is its bit pattern.
---@param dtype string
---@return integer least
---@return integer greatest
function types.range(dtype)
  local bits = 8 * scalars[dtype].size
  if scalars[dtype].signed then return -1 << bits - 1, (1 << bits - 1) - 1 end
  return 0, (1 << bits) - 1
end

---Rounds as a kernel would, so that a number too large for a float becomes infinite instead of being refused.
---@param value number
---@return number
function types.to_float(value) return (("f"):unpack(("f"):pack(value))) end

---As in common.cl: a float whose last bit is set if anything was lost, so that rounding that to half rounds only once.
---@param value number
---@return number
function types.to_odd_float(value)
  local near = types.to_float(value)
  if near == value or near ~= near then return near end
  local bits = ("I4"):unpack(("f"):pack(near)) - (math.abs(near) > math.abs(value) and 1 or 0)
  return (("f"):unpack(("I4"):pack(bits | 1)))
end

return types
