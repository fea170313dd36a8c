-- The functions that make arrays: constants, ramps, grids, triangles, and copies of Lua values.
local clw = require "clw"
local Call = require "clw.internal.ops.call"
local apply = require "clw.internal.ops.apply"
local checks = require "clw.internal.checks"
local shapes = require "clw.internal.array.shapes"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"
local views = require "clw.internal.array.views"

local LENGTH = checks.integer(0)
local SHAPE = checks.described(checks.one_or_list(LENGTH),
  'a length or a list of lengths, with any options after it, as in ctx:zeros({3, 4}, {dtype = "int"})')
local FINITE = checks.kind("a finite number", function(value)
  return type(value) == "number" and value - value == 0 and value or nil
end)
local DIAGONAL = checks.default(checks.integer(), 0)

---@param own table<string, clw.internal.Kind>
---@param ... string The optional positional arguments.
---@return clw.internal.Accepted
local function accepting(own, ...) return Call.accepting(own, { deferred = true, positional = ... and { ... } }) end

local TYPED = accepting { dtype = checks.dtype }
local ARANGE = accepting({ dtype = checks.dtype, stop = FINITE, step = checks.default(FINITE, 1) }, "stop", "step")
local LINSPACE = accepting { dtype = checks.dtype, endpoint = checks.default(checks.flag, true) }
local EYE = accepting({ dtype = checks.dtype, n_cols = LENGTH, k = DIAGONAL }, "n_cols")
local TRIANGLE = accepting { k = DIAGONAL }
local MESHGRID = accepting { indexing = checks.default(checks.choice("xy", "ij"), "xy") }

---@class clw.ops.Creation
local creation = {}

---@class clw.ops.Methods
local methods = {}

---@class clw.ops.TypeOptions
---@field dtype? clw.Dtype The result's type.

---@param name string
---@param accepted clw.internal.Accepted
---@param ctx any
---@param ... any
---@return clw.internal.Call
local function in_context(name, accepted, ctx, ...)
  if checks.class_of(ctx) ~= "context" then
    checks.refuse(("ops.%s: it takes a context first, but got %s"):format(name, checks.show(ctx)),
      ("call it as ctx:%s(...), with a colon"):format(name))
  end
  local call = Call.new("ops." .. name, accepted, ...)
  call:join("ctx", ctx)
  return call
end

---@param call clw.internal.Call
---@param default clw.Dtype
---@return string
local function result_type(call, default) return call:dtype("the type", call.options.dtype or default) end

---@param call clw.internal.Call
---@param shape any
---@return clw.internal.Shape
local function shape_of(call, shape) return shapes.of(checks.argument(SHAPE, shape, "the shape", call.name)) end

---A Lua value as `m[i] = value` would store it.
---@param call clw.internal.Call
---@param name string
---@param value number|boolean
---@param dtype string
---@return number|boolean
local function element(call, name, value, dtype)
  if type(value) == "boolean" then value = value and 1 or 0 end
  local array, err = clw.try(clw.array, dtype, { value })
  if err then call:refuse(("%s is %s, which does not fit %s"):format(name, value, dtype), err.hint) end
  return array[1]
end

---@param call clw.internal.Call
---@param shape clw.internal.Shape
---@param value any
---@param default? clw.Dtype Without it, the value's own type.
---@return clw.Memory
local function filled(call, shape, value, default)
  if checks.class_of(value) == "memory" then
    local node = call:operand("the value", value)
    shapes.check_stretches(node.shape, shape, call.name)
    return call:result(views.broadcast(tree.cast(node, result_type(call, default or node.dtype)), shape))
  elseif type(value) ~= "number" and type(value) ~= "boolean" then
    call:refuse("the value is " .. checks.show(value), "give a number or a boolean, and the options after it")
  end
  local dtype = result_type(call, default or apply.type_of_values({ value }, nil, call.target.widest))
  return call:result(tree.scalar(element(call, "the value", value, dtype), dtype, shape))
end

---A plain buffer, which needs no kernel and may hold any element type.
---@param call clw.internal.Call
---@param shape integer[]
---@param default clw.Dtype
---@param uninitialized? boolean
---@return clw.Memory
local function allocated(call, shape, default, uninitialized)
  return call.context:buffer(call.options.dtype or default, { shape = { table.unpack(shape) } },
    { label = call.name, uninitialized = uninitialized })
end

---An array of zeros. Default type: float.
---@param ctx clw.Context
---@param shape integer|integer[]
---@param options? clw.ops.TypeOptions
---@return clw.Memory
function creation.zeros(ctx, shape, options)
  local call = in_context("zeros", TYPED, ctx, options)
  return allocated(call, shape_of(call, shape), "float")
end

---An array that holds anything until you write it. Default type: float.
---@param ctx clw.Context
---@param shape integer|integer[]
---@param options? clw.ops.TypeOptions
---@return clw.Memory
function creation.empty(ctx, shape, options)
  local call = in_context("empty", TYPED, ctx, options)
  return allocated(call, shape_of(call, shape), "float", true)
end

---An array of ones. Default type: float.
---@param ctx clw.Context
---@param shape integer|integer[]
---@param options? clw.ops.TypeOptions
---@return clw.Memory
function creation.ones(ctx, shape, options)
  local call = in_context("ones", TYPED, ctx, options)
  return filled(call, shape_of(call, shape), 1, "float")
end

---An array of one value. Default type: float for a Lua float, long for an integer, and bool for a boolean.
---@param ctx clw.Context
---@param shape integer|integer[]
---@param fill_value number|boolean|clw.Memory
---@param options? clw.ops.TypeOptions
---@return clw.Memory
function creation.full(ctx, shape, fill_value, options)
  local call = in_context("full", TYPED, ctx, options)
  return filled(call, shape_of(call, shape), fill_value)
end

---@param name string
---@param x any
---@param options any
---@return clw.internal.Call
---@return clw.internal.Shape
---@return clw.Dtype
local function like(name, x, options)
  local call = Call.new(name, TYPED, options)
  call:admit_items("x", x)
  return call, shapes.of(x.shape), x.struct or x.dtype
end

---Zeros in the shape of `x`, and by default its type.
---@param x clw.Memory
---@param options? clw.ops.TypeOptions
---@return clw.Memory
function methods.zeros_like(x, options) return allocated(like("ops.zeros_like", x, options)) end

---An array in the shape of `x`, and by default its type, that holds anything until you write it.
---@param x clw.Memory
---@param options? clw.ops.TypeOptions
---@return clw.Memory
function methods.empty_like(x, options)
  local call, shape, dtype = like("ops.empty_like", x, options)
  return allocated(call, shape, dtype, true)
end

---Ones in the shape of `x`, and by default its type.
---@param x clw.Memory
---@param options? clw.ops.TypeOptions
---@return clw.Memory
function methods.ones_like(x, options)
  local call, shape, dtype = like("ops.ones_like", x, options)
  return filled(call, shape, 1, dtype)
end

---One value in the shape of `x`, and by default its type.
---@param x clw.Memory
---@param fill_value number|boolean|clw.Memory
---@param options? clw.ops.TypeOptions
---@return clw.Memory
function methods.full_like(x, fill_value, options)
  local call, shape, dtype = like("ops.full_like", x, options)
  return filled(call, shape, fill_value, dtype)
end

---@param call clw.internal.Call
---@param memory clw.Memory
---@return clw.Memory
local function from_memory(call, memory)
  local dtype, on_host = call.options.dtype, checks.is_host_array(memory)
  local converts = dtype ~= nil and dtype ~= (memory.struct or memory.dtype)
  if on_host and converts and memory.dtype == "double" and call.target.widest ~= "double" then
    memory, converts = clw.array(dtype, memory), false
  end
  if on_host then memory = call.context:buffer(memory, { label = call.name }) end
  call:admit_items("the array", memory)
  if not converts then return memory end
  local _upload <close> = on_host and memory or nil
  return call:result(tree.cast(call:operand("the array", memory), result_type(call, dtype)))
end

---Device memory with the values of a Lua number, a boolean, a list of those that may be nested, or memory. By default
---Lua floats give float, integers long and booleans bool. Memory keeps its type or converts as by `astype`, and is
---returned as it is if it needs neither converting nor uploading.
---@param ctx clw.Context
---@param obj any
---@param options? clw.ops.TypeOptions
---@return clw.Memory
function creation.asarray(ctx, obj, options)
  local call = in_context("asarray", TYPED, ctx, options)
  if checks.class_of(obj) == "memory" then return from_memory(call, obj --[[@as clw.Memory]]) end
  if type(obj) ~= "table" then return filled(call, shapes.SCALAR, obj) end
  for key in pairs(obj) do
    if math.type(key) ~= "integer" then
      call:refuse("the list has the key " .. checks.show(key),
        'give a plain list, and the options after it, as in ctx:asarray({1, 2}, {dtype = "int"})')
    end
  end
  local first = obj
  for _ = 1, shapes.MOST_DIMENSIONS do
    if type(first) == "table" then first = first[1] end
  end
  local own = first == nil and "float" or apply.type_of_values(obj, nil, call.target.widest)
  local dtype, label = call.options.dtype or own, { label = call.name }
  if dtype == own or dtype ~= "bool" and own ~= "bool" then return ctx:buffer(dtype, obj, label) end
  local given <close> = ctx:buffer(own, obj, label)
  return from_memory(call, given)
end

---`start + i * step` for `count` values of i from 0, computed in `dtype`.
---@param count integer
---@param start number
---@param step number
---@param dtype string
---@return clw.internal.Node
local function ramp(count, start, step, dtype)
  local place = tree.cast(tree.index(shapes.of { count }), dtype)
  return tree.apply(apply.rows.add, dtype, tree.scalar(start, dtype),
    tree.apply(apply.rows.multiply, dtype, place, tree.scalar(step, dtype)))
end

---How many steps begin before `stop`. It is a float if it is too large for an integer.
---@param start number
---@param stop number
---@param step number
---@param whole boolean
---@return number
local function count_steps(start, stop, step, whole)
  if start == stop or (start < stop) ~= (step > 0) then return 0 end
  local span = stop - start
  if whole and (span > 0) == (step > 0) then return span // step + (span % step ~= 0 and 1 or 0) end
  return math.max(math.ceil((stop + 0.0 - start) / step), 1)
end

---@class clw.ops.ArangeOptions: clw.ops.TypeOptions
---@field stop? number The end, which is left out.
---@field step? number From one number to the next. Default: 1.

---The numbers from `start` to before `stop`: `ctx:arange(2, 5)` is 2, 3, 4, and `ctx:arange(3)` is 0, 1, 2. Default
---type: long if all three are Lua integers, and otherwise float.
---@param ctx clw.Context
---@param start number
---@param stop? number|clw.ops.ArangeOptions
---@param step? number|clw.ops.ArangeOptions Default: 1.
---@param options? clw.ops.ArangeOptions
---@return clw.Memory
function creation.arange(ctx, start, stop, step, options)
  local call = in_context("arange", ARANGE, ctx, stop, step, options)
  local from, to, by = checks.argument(FINITE, start, "start", call.name), call.options.stop, call.options.step
  if not to then from, to = 0, from end
  if by == 0 then call:refuse("the step is 0", "give a positive step, or a negative one to count down") end
  local own = apply.type_of_values({ from, to, by }, nil, call.target.widest)
  local count, dtype = count_steps(from, to, by, own == "long"), result_type(call, own)
  if count > 2 ^ 59 then
    call:refuse(("from %s to %s by %s is too many elements"):format(from, to, by), "take larger steps",
      "clw-invalid-size")
  end
  ---@cast count integer
  if types.scalars[dtype].float then
    return call:result(tree.cast(ramp(count, from, by, own == "long" and own or call.target.widest), dtype))
  end
  from, by = element(call, "start", from, "long"), element(call, "the step", by, "long")
  if count > 0 then
    element(call, "start", from, dtype)
    element(call, "the last element", from + (count - 1) * by, dtype)
  end
  return call:result(tree.cast(ramp(count, from --[[@as integer]], by --[[@as integer]], "long"), dtype))
end

---The indices 1 to `n`. Default type: long.
---@param ctx clw.Context
---@param n integer
---@param options? clw.ops.TypeOptions
---@return clw.Memory
function creation.indices(ctx, n, options)
  local call = in_context("indices", TYPED, ctx, options)
  local count, dtype = checks.argument(LENGTH, n, "n", call.name), result_type(call, "long")
  element(call, "n", count, dtype)
  return call:result(tree.cast(tree.index(shapes.of { count }, 1), dtype))
end

---@class clw.ops.LinspaceOptions: clw.ops.TypeOptions
---@field endpoint? boolean Whether the last element is `stop`, or one step before it. Default: true.

---`num` evenly spaced numbers from `start` to `stop`. Default type: float. An integer type rounds them down.
---@param ctx clw.Context
---@param start number
---@param stop number
---@param num integer
---@param options? clw.ops.LinspaceOptions
---@return clw.Memory
function creation.linspace(ctx, start, stop, num, options)
  local call = in_context("linspace", LINSPACE, ctx, options)
  start = checks.argument(FINITE, start, "start", call.name) + 0.0
  stop = checks.argument(FINITE, stop, "stop", call.name) + 0.0
  num = checks.argument(LENGTH, num, "num", call.name)
  local dtype, widest = result_type(call, "float"), call.target.widest
  local steps = math.max(call.options.endpoint and num - 1 or num, 1)
  local line = ramp(num, start, (stop - start) / steps, widest)
  line = tree.select(apply.named(call, "equal", tree.index(line.shape), steps), tree.scalar(stop, widest), line)
  return call:result(tree.cast(types.scalars[dtype].float and line or apply.named(call, "floor", line), dtype))
end

---Compares each element's column, less its row, with the option `k`.
---@param call clw.internal.Call
---@param comparison string
---@param rows integer
---@param columns integer
---@return clw.internal.Node
local function beside_diagonal(call, comparison, rows, columns)
  local shape = shapes.of { rows, columns }
  local diagonal = apply.named(call, "subtract", views.coordinate(shape, 2), views.coordinate(shape, 1))
  return apply.named(call, comparison, diagonal, call.options.k)
end

---@class clw.ops.DiagonalOptions
---@field k? integer The diagonal: 0 is the main one, 1 the one above it, and -1 the one below. Default: 0.

---@class clw.ops.EyeOptions: clw.ops.TypeOptions, clw.ops.DiagonalOptions
---@field n_cols? integer The number of columns. Default: `n_rows`.

---A matrix with ones on a diagonal, and zeros elsewhere. Default type: float.
---@param ctx clw.Context
---@param n_rows integer
---@param n_cols? integer|clw.ops.EyeOptions Default: `n_rows`.
---@param options? clw.ops.EyeOptions
---@return clw.Memory
function creation.eye(ctx, n_rows, n_cols, options)
  local call = in_context("eye", EYE, ctx, n_cols, options)
  local rows = checks.argument(LENGTH, n_rows, "n_rows", call.name)
  local ones = beside_diagonal(call, "equal", rows, call.options.n_cols or rows)
  return call:result(tree.cast(ones, result_type(call, "float")))
end

---@param name string
---@param comparison string
---@param x any
---@param options any
---@return clw.Memory
local function triangle(name, comparison, x, options)
  local call = Call.new(name, TRIANGLE, options)
  local node = call:operand("x", x)
  local shape = node.shape
  if #shape < 2 then
    call:refuse(("x has the shape %s, which is not that of a matrix"):format(shapes.show(shape)),
      "give it two or more dimensions, with m:reshape")
  end
  local kept = beside_diagonal(call, comparison, shape[#shape - 1], shape[#shape])
  return call:result(tree.select(kept, node, tree.scalar(0, x.dtype)))
end

---A matrix, or each in a stack of them, with zeros above a diagonal.
---@param x clw.Memory
---@param options? clw.ops.DiagonalOptions
---@return clw.Memory
function methods.tril(x, options) return triangle("ops.tril", "less_equal", x, options) end

---A matrix, or each in a stack of them, with zeros below a diagonal.
---@param x clw.Memory
---@param options? clw.ops.DiagonalOptions
---@return clw.Memory
function methods.triu(x, options) return triangle("ops.triu", "greater_equal", x, options) end

---@class clw.ops.MeshgridOptions
---With "xy", the default, the first vector runs along each row and the second down each column. With "ij", vector k
---runs along axis k.
---@field indexing? "xy"|"ij"

---For vectors of coordinates, a list of arrays that give each of those coordinates at every point of their grid.
---@param x clw.Memory
---@param ... clw.Memory|clw.ops.MeshgridOptions More vectors, and then the options.
---@return clw.Memory[]
function methods.meshgrid(x, ...)
  local vectors = table.pack(x, ...)
  local has_options = vectors.n > 1 and type(vectors[vectors.n]) ~= "userdata"
  local call = Call.new("ops.meshgrid", MESHGRID, has_options and vectors[vectors.n] or nil)
  local rank = vectors.n - (has_options and 1 or 0)
  local nodes, axes, extents, grids = {}, {}, {}, {}
  for at = 1, rank do
    nodes[at] = call:operand("vector " .. at, vectors[at])
    if #nodes[at].shape ~= 1 then
      call:refuse(("vector %d has the shape %s"):format(at, shapes.show(nodes[at].shape)),
        "give it one dimension, with m:reshape(-1)")
    end
    axes[at] = call.options.indexing == "xy" and rank > 1 and at <= 2 and 3 - at or at
    extents[axes[at]] = nodes[at].shape.count
  end
  local shape = shapes.of(extents)
  for at, node in ipairs(nodes) do
    local own = {}
    for axis = 1, rank do own[axis] = axis == axes[at] and shape[axis] or 1 end
    grids[at] = call:result(views.broadcast(views.reshape(node, shapes.of(own)), shape))
  end
  return grids
end

return { creation = creation, methods = methods }
