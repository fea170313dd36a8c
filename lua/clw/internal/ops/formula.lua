-- An expression with a type for each of its variables, as a row of the tree.
local clw = require "clw"
local assign_roles = require "clw.internal.ops.roles"
local expression = require "clw.internal.ops.expression"
local sources = require "clw.internal.kernel_sources"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"

-- The size of a value's type, whether it is a float, and whether it is signed.
local DESCRIBE = "static int3 describe(%s) { return (int3)((int)sizeof%s, (0 ? %s : 1) / 2 > 0, (0 ? %s : -1) < 0); }"
local GUARDED = { sin = true, cos = true, tan = true } -- by kernels/vector_math.cl

---@class clw.internal.Variable
---@field name string
---@field dtype string An array's element type, or the type in which a scalar is passed.
---@field seen_as string Its type in the expression.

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

---The type in which to pass a Lua number. Each use that needs another one gets a cast, so none affects the others.
---@param tokens clw.internal.Token[]
---@param name string
---@param real string
---@param widest string
---@return string
local function type_by_roles(tokens, name, real, widest)
  local needs, needed = {}, {}
  for _, token in ipairs(tokens) do
    if token.text == name and not token.prefix then
      needs[token] = token.role == "integer" and "long" or token.role == "wide" and widest or real
      needed[needs[token]] = true
    end
  end
  local passed = needed.long and "long" or needed[widest] and widest or real
  for token, dtype in pairs(needs) do
    if dtype ~= passed then token.prefix, token.suffix = "((" .. dtype .. ")", ")" end
  end
  return passed
end

---@param target clw.internal.Target
---@param call string
---@param text string
---@param output string|false The output's type, if it is known.
---@param ... string For each variable its name, then "array", "value" or "lua", then its type or `math.type`.
---@return clw.internal.Formula
function Formula.new(target, call, text, output, ...)
  local parsed, arrays, scalars, names, described = expression.parse(call, text), {}, {}, {}, { ... }
  local kinds = { i = "integer" }
  for at = 1, #described, 3 do
    local name, origin, dtype = table.unpack(described, at, at + 2)
    names[#names + 1] = name
    table.insert(origin == "array" and arrays or scalars, { name = name, dtype = dtype })
    kinds[name] = origin == "lua" and "lua " .. dtype or types.scalars[dtype].float and "float" or "integer"
  end

  local common, integer, real = working_types(arrays, output, target.widest)
  for _, array in ipairs(arrays) do array.seen_as = types.scalars[array.dtype].float and real or integer end
  local doubles = (real or target.widest) == "double" or integer == "double" or parsed:mentions("double")
  assign_roles(parsed.tokens, kinds)
  for _, scalar in ipairs(scalars) do
    doubles = doubles or scalar.dtype == "double"
    if kinds[scalar.name] == "lua integer" and not real then
      scalar.dtype = integer
    elseif kinds[scalar.name]:find("^lua") then
      scalar.dtype = type_by_roles(parsed.tokens, scalar.name, real or target.widest, target.widest)
    end
    scalar.seen_as = scalar.dtype
  end
  if not doubles then parsed:narrow_constants() end
  return setmetatable({
    target = target,
    expression = parsed,
    arrays = arrays,
    scalars = scalars,
    names = names,
    common = common,
    doubles = doubles,
    rows = {},
  }, Formula)
end

---@private
---@param lanes string "" or "16".
---@return string
function Formula:parameters(lanes)
  local parameters = { "const long i" }
  for _, array in ipairs(self.arrays) do
    parameters[#parameters + 1] = ("const %s%s %s"):format(array.seen_as, lanes, array.name)
  end
  for _, scalar in ipairs(self.scalars) do
    parameters[#parameters + 1] = ("const %s %s"):format(scalar.seen_as, scalar.name)
  end
  return table.concat(parameters, ", ")
end

---@private
---@param result string
---@param lanes string
---@return string
function Formula:evaluator(result, lanes)
  return ("%sstatic inline __attribute__((always_inline)) %s%s evaluate(%s) { return %s; }")
    :format(self.expression.macros, result, lanes, self:parameters(lanes), self.expression:source())
end

---@private
---@param result string
---@return boolean
function Formula:suits_vectors(result)
  if self.scalar_only or #self.names == 0 or self.target.shape ~= "cpu" then return false end
  if not types.scalars[result].float then return false end
  local variables = {}
  for _, list in ipairs { self.arrays, self.scalars } do
    for _, variable in ipairs(list) do
      if variable.dtype ~= result then return false end
      variables[variable.name] = true
    end
  end
  return self.expression:gains_from_vectors(variables, result)
end

---@private
---@param result string
---@return clw.internal.Row
function Formula:row(result)
  local on_vectors = self:suits_vectors(result)
  local inputs = { self.expression:mentions("i") and "$" .. #self.names + 1 or "0" }
  for at = 1, #self.names do inputs[at + 1] = "$" .. at end
  local evaluator = self:evaluator(result, on_vectors and "16" or "")
  if on_vectors then
    evaluator = evaluator:gsub("%f[%w_](%a+)%s*%(", function(name)
      return GUARDED[name] and ("guarded_%s_%s16("):format(name, result) or nil
    end)
  end
  return { c = ("evaluate(%s)"):format(table.concat(inputs, ", ")), lanes = on_vectors or nil,
    preludes = on_vectors and { sources.vector_math, evaluator } or { evaluator } }
end

---The expression as a tree of the type `dtype`, to which its value is converted as in C.
---@param dtype string
---@param inputs clw.internal.Node[] The arrays, then the scalars.
---@param shape clw.internal.Shape
---@param first integer The index of the first element.
---@return clw.internal.Node
function Formula:node(dtype, inputs, shape, first)
  local result = dtype ~= "half" and dtype or self.doubles and "double" or "float"
  self.rows[result] = self.rows[result] or self:row(result)
  inputs[#inputs + 1] = self.expression:mentions("i") and tree.index(shape, first) or nil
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

---The type that the compiler gives to the expression: "float", "double", or "long" or "ulong" for any integer.
---@return string
function Formula:type_of_value()
  if self.own_type then return self.own_type end
  local value = self.expression:source()
  local describe = DESCRIBE:format(self:parameters(""), value, value, value)
  local kernels = self:attempt(function()
    return self.target:build {
      files = { "probe" },
      prelude = self:evaluator("float", "") .. "\n" .. describe,
      defines = { ZEROS = ("0, "):rep(#self.names) .. "0" },
    }
  end)
  -- A queue of its own keeps the answer from waiting for the user's work.
  local queue <close> = self.target.context:queue()
  local facts <close> = self.target.context:buffer("int", 3, { uninitialized = true })
  kernels.probe({ 1, queue = queue }, facts)
  local size, is_float, is_signed = table.unpack(facts:read(clw.array("int", 3), { queue = queue }):totable())
  self.own_type = is_float == 1 and (size == 8 and "double" or "float") or is_signed == 1 and "long" or "ulong"
  return self.own_type
end

return Formula
