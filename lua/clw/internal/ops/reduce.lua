-- The reductions: of all elements to a Lua value, or along axes to memory.
local Call = require "clw.internal.ops.call"
local apply = require "clw.internal.ops.apply"
local checks = require "clw.internal.checks"
local reducers = require "clw.internal.ops.reducers"
local reduction = require "clw.internal.ops.reduction"
local results = require "clw.internal.array.results"
local shapes = require "clw.internal.array.shapes"
local streaming = require "clw.internal.array.streaming"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"

local scalars = types.scalars

local NAN, GREATEST_FLOAT = 0 / 0, 0x1.fffffep127
local FEW, FEW_FORMATS = 128, {}
for dtype in ("char uchar short ushort int uint long ulong float"):gmatch("%a+") do
  FEW_FORMATS[dtype] = reducers.format_of(dtype)
end

---@param own table<string, clw.internal.Kind>
---@return clw.internal.Accepted
local function along_axes(own)
  own.axis, own.keepdims = checks.one_or_list(checks.integer()), checks.flag
  return Call.accepting(own, { streams = true })
end

local WHOLE = Call.accepting({}, { streams = true })
local LOGICAL, NUMERIC = along_axes {}, along_axes { skip_nan = checks.flag }
local TYPED = along_axes { skip_nan = checks.flag, dtype = checks.dtype }
local SPREAD = along_axes { skip_nan = checks.flag, correction = checks.number(0) }

local reduce = { methods = {} }

---@class clw.ops.Methods
local methods = reduce.methods

---@param call clw.internal.Call
local function refuse_nothing(call) call:refuse("there are no elements", "check that #x > 0 first") end

---@param call clw.internal.Call
---@param reducer clw.internal.Reducer
---@param node clw.internal.Node With elements.
---@return number
---@return integer?
local function value_of(call, reducer, node)
  local state <close> = reduction.state(call, reducer, 1)
  state:add(node, nil, 0)
  return state:value()
end

---The least or the greatest element of a tree that has any, and its index from 1.
---@param call clw.internal.Call
---@param op "min"|"max"
---@param node clw.internal.Node
---@return number
---@return integer?
function reduce.extreme(call, op, node) return value_of(call, { op = "arg" .. op }, node) end

---Reduces a tree in its own type. Only a sum may have no elements.
---@param call clw.internal.Call
---@param op "sum"|"min"|"max"
---@param node clw.internal.Node
---@return number
function reduce.value(call, op, node)
  if node.shape.count > 0 then return (value_of(call, { op = op }, node)) end
  if op ~= "sum" then refuse_nothing(call) end
  return scalars[node.dtype].float and 0.0 or 0
end

---The type in which elements are added up.
---@param dtype string
---@return string
function reduce.summed(dtype) return scalars[dtype].float and types.computed(dtype) or "ulong" end

---The type of a sum or a product of such elements.
---@param dtype string
---@return string
function reduce.widened(dtype)
  return scalars[dtype].float and dtype or (scalars[dtype].signed or dtype == "bool") and "long" or "ulong"
end

---The sum of one array, or of the products of two, in the type `term`.
---@param call clw.internal.Call
---@param arrays clw.Memory[]
---@param term string
---@return number
local function total(call, arrays, term)
  local x = tree.cast(results.node(arrays[1]), term)
  return reduce.value(call, "sum",
    arrays[2] and apply.named(call, "multiply", x, tree.cast(results.node(arrays[2]), term)) or x)
end

---One call's reduction.
---@class clw.internal.Reducing: clw.internal.Reducer
---@field [integer] string The types that the elements are converted to, in turn.
---@field dtype string Of the result.
---@field empty? any The result of no elements. Without one, they are refused.
---@field averages? boolean

---@param memory clw.Memory
---@param how clw.internal.Reducing
---@return clw.internal.Node
local function terms_of(memory, how)
  local node = results.node(memory)
  for at = 1, #how do node = tree.cast(node, how[at]) end
  return node
end

---@param call clw.internal.Call
---@param x clw.Memory
---@param how clw.internal.Reducing
---@return clw.Memory
local function to_memory(call, x, how)
  local node, extents, length = terms_of(x, how), {}, 1
  local _, reduced = call:axes(call.options.axis, #node.shape)
  for axis, extent in ipairs(node.shape) do
    extents[#extents + 1] = not reduced[axis] and extent or call.options.keepdims and 1 or nil
    if reduced[axis] then length = length * extent end
  end
  if length == 0 and how.empty == nil then
    call:refuse(("there are no elements along that axis of the shape %s"):format(shapes.show(node.shape)),
      "check that its length is not 0 first")
  end
  if how.averages then how.adjustment = length end
  if node.streamed and node.shape.count > 0 then
    return streaming.result(call, { dtype = how.dtype, shape = shapes.of(extents), inputs = { node },
      write = function(to, terms) streaming.reduce(call, how, terms, reduced, to) end })
  end
  local out = call:output(how.dtype, extents)
  if length == 1 and #out > 0 and reducers.INDEXED[how.op] then
    out:fill(1, call:command())
  elseif node.shape.count > 0 then
    reduction.store(call, how, node, reduced, out)
  elseif #out > 0 then
    out:fill(how.empty, call:command())
  end
  return out
end

---@param call clw.internal.Call
---@param x clw.Memory
---@param how clw.internal.Reducing
---@return any
local function run(call, x, how)
  local options = call.options
  how.skip_nan = options.skip_nan and scalars[x.dtype].float and scalars[how[#how] or x.dtype].float
  if how.averages and how.skip_nan then how.op = "counted_mean" end
  if options.axis or options.keepdims then return to_memory(call, x, how) end
  if #x == 0 then
    if how.empty == nil then refuse_nothing(call) end
    return how.empty
  end
  if how.averages then how.adjustment = #x end
  local value, index = value_of(call, how, terms_of(x, how))
  if how.dtype == "bool" then return value ~= 0 end
  return index or value
end

---@class clw.ops.AxisOptions: clw.ops.Options
---@field axis? integer|integer[] Reduces along these axes only, and gives memory instead of a Lua value.
---@field keepdims? boolean Gives memory in which the reduced axes stay, with length 1, so that it broadcasts to `x`.

---@class clw.ops.NumericOptions: clw.ops.AxisOptions
---@field skip_nan? boolean Leaves NaNs out.

---@class clw.ops.SumOptions: clw.ops.NumericOptions
---@field dtype? clw.Dtype The type that the elements are converted to first, and that the result has.

---@class clw.ops.SpreadOptions: clw.ops.NumericOptions
---@field correction? number What is taken from the count before dividing by it: 1 for a sample. Default: 0.

---The type that the option dtype asks a sum or a product to have, or else the default.
---@param call clw.internal.Call
---@param dtype string Of the elements.
---@return string
function reduce.result_type(call, dtype)
  local asked = call.options.dtype
  if asked == "bool" then call:refuse("the option dtype is bool, which has no arithmetic", "use any or all") end
  return asked and call:dtype("the option dtype", asked) or reduce.widened(dtype)
end

---@param call clw.internal.Call
---@param op "sum"|"prod"
---@param x clw.Memory
---@param from string Its type.
---@return any
local function accumulate(call, op, x, from)
  local dtype, empty = reduce.result_type(call, from), op == "sum" and 0 or 1
  local facts = scalars[dtype]
  if facts.float then return run(call, x, { dtype, op = op, dtype = dtype, empty = empty + 0.0 }) end
  if call.options.skip_nan and scalars[from].float and op == "prod" then
    call:refuse("skip_nan needs a float dtype, since integers have no NaN", "leave dtype out")
  end
  local result = run(call, x, { scalars[from].float and dtype or from, "ulong", op = op, dtype = dtype, empty = empty })
  if facts.size == 8 or not math.type(result) then return result end
  local bits = 8 * facts.size
  local least = facts.signed and -1 << bits - 1 or 0
  return (result - least) % (1 << bits) + least
end

---Adds up a few elements in Lua, since reading them takes half the time of a launch and a read of its result. Lua's
---numbers are wider than a float, so it leaves to the device what would overflow there.
---@param x clw.Memory
---@param dtype string
---@return number?
local function sum_of_few(x, dtype)
  local count, format = #x, FEW_FORMATS[dtype]
  if not format or count == 0 or count > FEW then return nil end
  local elements, sum = { format:rep(count):unpack(x:tobytes()) }, 0
  for at = 1, count do sum = sum + elements[at] end
  return math.abs(sum) <= GREATEST_FLOAT and sum or nil
end

---The sum of the elements. Integers add in 64 bits, and floats with their rounding errors carried along.
---@param x clw.Memory
---@param options? clw.ops.SumOptions
---@return number|clw.Memory
function methods.sum(x, options)
  local call = Call.new("ops.sum", TYPED, options)
  local from = call:admit("x", x)
  return options == nil and sum_of_few(x, from) or accumulate(call, "sum", x, from)
end

---The product of the elements. Integers multiply in 64 bits, and wrap.
---@param x clw.Memory
---@param options? clw.ops.SumOptions
---@return number|clw.Memory
function methods.prod(x, options)
  local call = Call.new("ops.prod", TYPED, options)
  return accumulate(call, "prod", x, call:admit("x", x))
end

---The mean of the elements, as a float. That of no elements is NaN.
---@param x clw.Memory
---@param options? clw.ops.NumericOptions
---@return number|clw.Memory
function methods.mean(x, options)
  local call = Call.new("ops.mean", NUMERIC, options)
  local from = call:admit("x", x)
  local facts = scalars[from]
  -- Smaller integers add exactly, but a sum of 64-bit ones could wrap.
  if not (facts.float or facts.size == 8 or call.options.axis or call.options.keepdims) then
    local sum = total(call, { x }, "ulong")
    return (sum < 0 and not facts.signed and sum + 2 ^ 64 or sum) / #x
  end
  local dtype = facts.float and from or call.target.widest
  return run(call, x, { dtype, op = "sum", averages = true, dtype = dtype, empty = NAN })
end

---@param call clw.internal.Call
---@param op "var"|"std"
---@param x clw.Memory
---@return any
local function spread(call, op, x)
  local from = call:admit("x", x)
  local dtype = scalars[from].float and from or call.target.widest
  return run(call, x, { dtype, op = op, adjustment = call.options.correction or 0, dtype = dtype, empty = NAN })
end

---The variance of the elements, as a float. It is NaN unless there are more of them than `correction`.
---@param x clw.Memory
---@param options? clw.ops.SpreadOptions
---@return number|clw.Memory
function methods.var(x, options) return spread(Call.new("ops.var", SPREAD, options), "var", x) end

---The standard deviation of the elements: the square root of `var`.
---@param x clw.Memory
---@param options? clw.ops.SpreadOptions
---@return number|clw.Memory
function methods.std(x, options) return spread(Call.new("ops.std", SPREAD, options), "std", x) end

---@param name string
---@param op "min"|"max"|"argmin"|"argmax"
---@param x clw.Memory
---@param options? clw.ops.NumericOptions
---@return any
local function extreme(name, op, x, options)
  local call = Call.new(name, NUMERIC, options)
  local dtype = call:admit("x", x)
  return run(call, x, { op = op, dtype = (op == "min" or op == "max") and dtype or "long" })
end

---The least element, or NaN if there is one. It raises when there are no elements.
---@param x clw.Memory
---@param options? clw.ops.NumericOptions
---@return number|boolean|clw.Memory
function methods.min(x, options) return extreme("ops.min", "min", x, options) end

---The greatest element, or NaN if there is one. It raises when there are no elements.
---@param x clw.Memory
---@param options? clw.ops.NumericOptions
---@return number|boolean|clw.Memory
function methods.max(x, options) return extreme("ops.max", "max", x, options) end

---The index from 1 of the first least element, or of the first NaN. Several axes count in flat order.
---@param x clw.Memory
---@param options? clw.ops.NumericOptions
---@return integer|clw.Memory
function methods.argmin(x, options) return extreme("ops.argmin", "argmin", x, options) end

---The index from 1 of the first greatest element, or of the first NaN. Several axes count in flat order.
---@param x clw.Memory
---@param options? clw.ops.NumericOptions
---@return integer|clw.Memory
function methods.argmax(x, options) return extreme("ops.argmax", "argmax", x, options) end

---@param name string
---@param x clw.Memory
---@param options? clw.ops.AxisOptions
---@param how clw.internal.Reducing
---@return any
local function logical(name, x, options, how)
  local call = Call.new(name, LOGICAL, options)
  call:admit("x", x)
  return run(call, x, how)
end

---Whether every element is true, or not zero. It is true of no elements.
---@param x clw.Memory
---@param options? clw.ops.AxisOptions
---@return boolean|clw.Memory
function methods.all(x, options)
  return logical("ops.all", x, options, { "bool", op = "min", dtype = "bool", empty = true })
end

---Whether any element is true, or not zero.
---@param x clw.Memory
---@param options? clw.ops.AxisOptions
---@return boolean|clw.Memory
function methods.any(x, options)
  return logical("ops.any", x, options, { "bool", op = "max", dtype = "bool", empty = false })
end

---How many elements are true, or not zero.
---@param x clw.Memory
---@param options? clw.ops.AxisOptions
---@return integer|clw.Memory
function methods.count_nonzero(x, options)
  return logical("ops.count_nonzero", x, options, { "bool", "ulong", op = "sum", dtype = "long", empty = 0 })
end

---The sum of the products of two arrays of one shape. Integers multiply and add in 64 bits.
---@param x clw.Memory|table
---@param y clw.Memory|table
---@param options? clw.ops.Options
---@return number
function methods.dot(x, y, options)
  local call = Call.new("ops.dot", WHOLE, options)
  x, y = apply.uploaded(call, { "x", "y" }, x, y)
  local x_type, y_type = call:admit("x", x), call:admit("y", y)
  call:require_shape("y", y, x.shape, "x")
  return total(call, { x, y }, reduce.summed(types.promote(x_type, y_type, call.target.widest)))
end

return reduce
