-- An expression with a type for each of its variables, as a row of the tree.
local clw = require "clw"
local assign_roles = require "clw.internal.ops.roles"
local expression = require "clw.internal.ops.expression"
local sources = require "clw.internal.kernel_sources"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"

-- The size of a value's type, whether it is a float, and whether it is signed. The first line finds its mistakes.
local DESCRIBE = [[
static int3 describe(%s) {
  if (0) return (int3)(int)%s;
  return (int3)((int)sizeof%s, (0 ? %s : 1) / 2 > 0, (0 ? %s : -1) < 0);
}]]

---@class clw.internal.Variable
---@field name string
---@field dtype string An array's element type, or the type in which a scalar is passed.
---@field seen_as string Its type in the expression.
---@field free? boolean A Lua integer that may be passed as a long, if its type cannot hold it.

---@class clw.internal.Formula
---@field target clw.internal.Target
---@field expression clw.internal.Expression
---@field arrays clw.internal.Variable[]
---@field scalars clw.internal.Variable[]
---@field common string The type that all arrays promote to.
---@field doubles boolean Whether it may compute in double.
---@field private rows table<string, clw.internal.Row>
---@field private scalar_only? boolean It does not build on vectors.
---@field private names string[]
---@field private own_type? string
local Formula = {}
Formula.__index = Formula

---The types in which integers and floats are computed. The output takes part within its own kind.
---@param arrays clw.internal.Variable[]
---@param output string|false
---@param widest "float"|"double"
---@return string common
---@return string integer
---@return string? real
local function working_types(arrays, output, widest)
  local common, integer, real
  for _, array in ipairs(arrays) do
    common = types.promote(common, array.dtype, widest)
    if types.scalars[array.dtype].float then
      real = array.dtype
    else
      integer = types.promote(integer, array.dtype, widest)
    end
  end
  if common == "bool" then common = "int" end
  if integer == "bool" then integer = "int" end
  real = real and common
  if output and types.scalars[output].float then
    real = types.promote(real, output, widest)
  elseif output and integer and not types.scalars[types.promote(integer, output, "double")].float then
    integer = types.promote(integer, output, widest)
  end
  return common or output, integer or "long", real and types.computed(real)
end

---Gives each Lua number among the scalars the type in which to pass it. Each use that needs another gets a cast, so
---none affects the others.
---@private
---@param numbers table<string, clw.internal.Variable>
---@param real string
function Formula:type_numbers(numbers, real)
  local widest, needs = self.target.widest, {}
  for _, number in pairs(numbers) do number.dtype = real end
  for _, token in ipairs(self.expression.tokens) do
    local number = token.number and numbers[token.text]
    if number then
      needs[token] = token.role == "integer" and "long" or token.role == "wide" and widest or real
      if needs[token] ~= real and number.dtype ~= "long" then number.dtype = needs[token] end
    end
  end
  for _, number in pairs(numbers) do number.seen_as = number.dtype end
  for token, dtype in pairs(needs) do
    token.written = dtype ~= numbers[token.text].dtype and ("((%s)%s)"):format(dtype, token.text) or nil
  end
end

---@private
---@param origins table<string, string> By name: "array", "value", "lua integer" or "lua float".
---@param integer string
---@param real? string
function Formula:type_scalars(origins, integer, real)
  local kinds, numbers, by_name = { i = "integer" }, {}, {}
  for _, array in ipairs(self.arrays) do
    kinds[array.name] = types.scalars[array.dtype].float and "float" or "narrow"
  end
  for _, scalar in ipairs(self.scalars) do
    local origin = origins[scalar.name]
    kinds[scalar.name] = origin ~= "value" and origin or types.scalars[scalar.dtype].float and "float" or "integer"
    if origin == "lua integer" and not real then
      scalar.dtype, scalar.free, by_name[scalar.name] = integer, true, scalar
    elseif origin ~= "value" then
      numbers[scalar.name] = scalar
    end
    scalar.seen_as = scalar.dtype
  end
  assign_roles(self.expression, kinds, function(first, last)
    if not real then return false end -- no number's type then depends on the answer
    self:type_numbers(numbers, real)
    local dtype, err = clw.try(self.describe, self, self.expression:source(nil, first, last))
    if err and not err:is("clw-build-failed") then error(err, 0) end
    return not dtype or types.scalars[dtype].float
  end)
  self:type_numbers(numbers, real or self.target.widest)
  for _, token in ipairs(self.expression.tokens) do
    if token.number and by_name[token.text] and not token.free then by_name[token.text].free = false end
  end
end

---@param target clw.internal.Target
---@param call string
---@param text string
---@param output string|false The output's type, if it is known.
---@param ... string For each variable its name, then "array", "value", "lua integer" or "lua float", then its type.
---@return clw.internal.Formula
function Formula.new(target, call, text, output, ...)
  local parsed, described, origins = expression.parse(call, text), { ... }, {}
  local self = setmetatable({ target = target, expression = parsed, arrays = {}, scalars = {}, names = {}, rows = {} },
    Formula)
  for at = 1, #described, 3 do
    local name, origin, dtype = table.unpack(described, at, at + 2)
    self.names[#self.names + 1], origins[name] = name, origin
    table.insert(origin == "array" and self.arrays or self.scalars, { name = name, dtype = dtype })
  end

  local common, integer, real = working_types(self.arrays, output, target.widest)
  for _, array in ipairs(self.arrays) do array.seen_as = types.scalars[array.dtype].float and real or integer end
  self.common = common
  self.doubles = (real or target.widest) == "double" or integer == "double" or parsed:mentions("double")
  for _, scalar in ipairs(self.scalars) do self.doubles = self.doubles or scalar.dtype == "double" end
  if not self.doubles then parsed:narrow_constants() end
  self:type_scalars(origins, integer, real)
  return self
end

---@private
---@param lanes string "" or "16".
---@return string
function Formula:parameters(lanes)
  local parameters = { "const long i" }
  for _, list in ipairs { self.arrays, self.scalars } do
    for _, variable in ipairs(list) do
      parameters[#parameters + 1] = ("const %s%s %s"):format(variable.seen_as, lanes, variable.name)
    end
  end
  return table.concat(parameters, ", ")
end

---@private
---@param result string
---@return boolean
function Formula:suits_vectors(result)
  if self.scalar_only or #self.names == 0 or self.target.shape ~= "cpu" then return false end
  if not (self.target.has_vectors and types.scalars[result].float) then return false end
  local variables = {}
  for _, list in ipairs { self.arrays, self.scalars } do
    for _, variable in ipairs(list) do
      if variable.dtype ~= result then return false end
      variables[variable.name] = true
    end
  end
  return self.expression:gains_from_vectors(variables)
end

---@private
---@param result string
---@return clw.internal.Row
function Formula:row(result)
  local on_vectors = self:suits_vectors(result)
  local inputs = { self.expression:mentions("i") and "$" .. #self.names + 1 or "0" }
  for at = 1, #self.names do inputs[at + 1] = "$" .. at end
  local lanes = on_vectors and "16" or ""
  local evaluator = ("%sstatic inline __attribute__((always_inline)) %s%s evaluate(%s) { return %s; }"):format(
    expression.MACROS, result, lanes, self:parameters(lanes),
    self.expression:source(on_vectors and result .. lanes or nil))
  return { c = ("evaluate(%s)"):format(table.concat(inputs, ", ")), lanes = on_vectors or nil,
    preludes = on_vectors and { sources.vector_math, evaluator } or { evaluator } }
end

---The expression as a tree of the type `dtype`, to which its value is converted as in C.
---@param dtype string
---@param inputs clw.internal.Node[] The arrays, then the scalars.
---@param shape clw.internal.Shape
---@return clw.internal.Node
function Formula:node(dtype, inputs, shape)
  local result = dtype ~= "half" and dtype or self.doubles and "double" or "float"
  self.rows[result] = self.rows[result] or self:row(result)
  inputs[#inputs + 1] = self.expression:mentions("i") and tree.index(shape) or nil
  -- A constant has no inputs, but a row takes its type from one.
  inputs[1] = inputs[1] or tree.scalar(0, "int")
  return tree.cast(tree.rebuild(tree.apply(self.rows[result], result, table.unpack(inputs)), inputs, shape), dtype)
end

---Returns what `work` does, which builds kernels from this formula. Their errors are blamed on the expression.
---@generic T
---@param work fun(): T
---@return T
function Formula:attempt(work)
  local value, err = clw.try(work)
  if not err then return value end
  if err:is("clw-build-failed") then
    for _, row in pairs(self.rows) do
      if row.lanes then
        self.rows, self.scalar_only = {}, true
        return self:attempt(work)
      end
    end
    self.expression:blame(err, self.names)
  end
  error(err, 0)
end

---The type that the compiler gives to source over the variables: "float", "double", or "long" or "ulong" for any
---integer.
---@private
---@param value string
---@return string
function Formula:describe(value)
  local kernels = self.target:build {
    files = { "probe" },
    prelude = expression.MACROS .. DESCRIBE:format(self:parameters(""), value, value, value, value),
    defines = { ZEROS = ("0, "):rep(#self.names) .. "0" },
  }
  -- A queue of its own keeps the answer from waiting for the user's work.
  local queue <close> = self.target.context:queue()
  local facts <close> = self.target.context:buffer("int", 3, { uninitialized = true })
  kernels.probe({ 1, queue = queue }, facts)
  local size, is_float, is_signed = table.unpack(facts:read(clw.array("int", 3), { queue = queue }):totable())
  return is_float == 1 and (size == 8 and "double" or "float") or is_signed == 1 and "long" or "ulong"
end

---@return string
function Formula:type_of_value()
  self.own_type = self.own_type or self:attempt(function() return self:describe(self.expression:source()) end)
  return self.own_type
end

return Formula
