-- The typed tree. A node says how to compute each element of an array, and computes nothing itself.
--
--   load    memory[offset + the sum of coordinate x stride]
--   index   that sum itself, as a long: a ramp, a coordinate, or a place in an array
--   scalar  one Lua number, which is an argument of the kernel and no part of its text
--   apply   a row of C text, on the values of its inputs; casts, selections and the text of ops.map are rows too
--   gather  the element of `source` at the coordinates that its inputs give, one input for each axis
--
-- Nodes never change, and may be shared. An input may have fewer or shorter axes than its parent, and then stretches
-- to it. Ranges, transposes and the like (views.lua) end up in the offsets and strides of the leaves, so the part of
-- an operand that a box of the result needs is what the loads of `views.slice(node, box)` cover. Nothing here asks
-- where a load's memory is. Reductions, scans, sorts and products are not nodes: they end a tree, and read it through
-- a loader (loader.lua).
--
-- Constructors convert nothing and trust their types: promotion is in ops/apply.lua. Axes count from 1, and
-- coordinates and offsets from 0.
local shapes = require "clw.internal.array.shapes"
local types = require "clw.internal.array.types"

local type = type

local tree = {}

---C text for one function of elements. In it $1, $2 and so on are the inputs, which may be repeated; $T is the C type
---of the last one, and $U the unsigned type in which arithmetic on such integers wraps. The result is converted and
---rounded to the node's type; a bool must be 0 or 1. A row always takes the same number of inputs.
---@class clw.internal.Row
---@field c clw.internal.Text
---@field helper? clw.internal.Text Definitions that the text needs. Their names must contain $T.
---@field preludes? string[] Definitions that go before all of clw's macros.
---@field lanes? true|string The function is slow on a CPU one float at a time. There it only ever runs on 16, with $T a
---vector type, by this text or else by `c`. Inputs and result then have one type.
---@field exact? boolean The result needs no rounding.
---@field cost? integer In additions. Default: 1.

---One text, or one for each type or kind of the last input: its name, "bool", "signed", "unsigned", "integer", "float"
---(any float), or 1 for the rest. Or a function of that type and the result's.
---@alias clw.internal.Text string|table<string|integer, string>|fun(operand: string, result: string): string

---What a node does. Nodes that need the same code have the same table.
---@class clw.internal.Op
---@field kind "load"|"index"|"scalar"|"apply"|"gather"
---@field dtype clw.Dtype
---@field arity integer
---@field row? clw.internal.Row

---@class clw.internal.Node
---@field [integer] clw.internal.Node Its inputs.
---@field op clw.internal.Op
---@field dtype clw.Dtype A scalar type's name, unless the elements are vectors or structs that are only moved.
---@field shape clw.internal.Shape
---@field size integer The nodes in it, with a shared one counted each time.
---@field dense boolean Every load and index in it runs through its elements in flat order.
---@field uniform? boolean It is made of scalars alone.
---@field streamed? boolean One of its loads is a stream's: its `memory` is a source of stream/sources.lua.
---@field stamp? integer For loader.lua. A node without one counts as a new node at each of its uses.
---@field serial? integer For results.lua.
---@field first_use? integer For results.lua.
---@field memory? any Memory or its snapshot, for a `const` parameter of a kernel and nothing else.
---@field offset? integer For a load, from the start of the memory's whole buffer.
---@field strides? integer[]
---@field value? number|clw.Value
---@field source? clw.internal.Node

local WEAK_KEYS = { __mode = "k" }

local LOADS = setmetatable({}, WEAK_KEYS)

---@type table<any, table<clw.Dtype, clw.internal.Op>>
local ops_by_key = setmetatable({ load = LOADS }, WEAK_KEYS)

---@param key any
---@param kind string
---@param dtype clw.Dtype
---@param arity integer
---@return clw.internal.Op
local function op_for(key, kind, dtype, arity)
  local by_type = ops_by_key[key]
  if not by_type then
    by_type = setmetatable({}, WEAK_KEYS)
    ops_by_key[key] = by_type
  end
  local op = by_type[dtype]
  if not op then
    op = { kind = kind, dtype = dtype, arity = arity, row = kind == "apply" and key or nil }
    by_type[dtype] = op
  end
  return op
end

---@param shape clw.internal.Shape
---@param strides integer[]
---@return boolean
local function is_dense(shape, strides)
  local dense = shape.strides
  for axis = 1, #shape do
    if strides[axis] ~= dense[axis] then return false end
  end
  return true
end

---@param memory any Memory, its snapshot, or a stream's source.
---@param dtype clw.Dtype
---@param shape clw.internal.Shape
---@param offset integer
---@param strides integer[] With 0 for each axis of length 1.
---@return clw.internal.Node
function tree.load(memory, dtype, shape, offset, strides)
  return { op = LOADS[dtype] or op_for("load", "load", dtype, 0), dtype = dtype, shape = shape, size = 1, stamp = 0,
    dense = strides == shape.strides or is_dense(shape, strides), memory = memory, offset = offset,
    strides = strides, streamed = type(memory) == "table" or nil }
end

---By default, the place of each element in flat order.
---@param shape clw.internal.Shape
---@param offset? integer
---@param strides? integer[] With 0 for each axis of length 1.
---@return clw.internal.Node
function tree.index(shape, offset, strides)
  strides = strides or shape.strides
  return { op = op_for("index", "index", "long", 0), dtype = "long", shape = shape, size = 1, stamp = 0,
    dense = strides == shape.strides or is_dense(shape, strides), offset = offset or 0, strides = strides }
end

---@param value number|boolean|clw.Value It must fit the type, but a float may overflow.
---@param dtype string
---@param shape? clw.internal.Shape
---@return clw.internal.Node
function tree.scalar(value, dtype, shape)
  if dtype == "half" then
    return tree.cast(tree.scalar(type(value) == "number" and types.to_odd_float(value) or value, "float", shape), dtype)
  end
  if dtype == "bool" then
    value = (value == true or value == 1) and 1 or 0
  elseif dtype == "float" and type(value) == "number" and (value > 3e38 or value < -3e38) then
    value = types.to_float(value)
  end
  return { op = op_for("scalar", "scalar", dtype, 0), dtype = dtype, shape = shape or shapes.SCALAR, size = 1,
    stamp = 0, dense = true, uniform = true, value = value }
end

---The float scalars that `tree.float` made lately, by value.
---@type table<any, clw.internal.Node>
tree.floats = setmetatable({}, { __mode = "v" })

---A float scalar that trees may share. It has no stamp, so a kernel does not depend on which numbers are equal.
---@param value number
---@return clw.internal.Node
function tree.float(value)
  local node = tree.scalar(value, "float")
  node.stamp = nil
  if value == value and value ~= 0 then tree.floats[value] = node end -- as keys, the two zeros are one
  return node
end

---Makes a node of a list of inputs, which it takes over.
---@param node table
---@param op clw.internal.Op
---@param shape clw.internal.Shape
---@param source? clw.internal.Node
---@return clw.internal.Node
local function join(node, op, shape, source)
  local size, dense, uniform = source and source.size + 1 or 1, not source, not source
  for at = 1, #node do
    local input = node[at]
    size = size + input.size
    if input.streamed then node.streamed = true end
    if not input.uniform then dense, uniform = dense and input.dense and input.shape == shape, false end
  end
  node.op, node.dtype, node.shape, node.size, node.dense, node.uniform = op, op.dtype, shape, size, dense, uniform
  if source then node.source, node.streamed = source, node.streamed or source.streamed end
  return node
end

---@param ... clw.internal.Node
---@return table inputs With room for a node's fields.
---@return clw.internal.Shape
local function inputs_of(...)
  local node = { op = false, dtype = false, shape = false, size = 0, dense = false, uniform = false, stamp = 0, ... }
  local shape = shapes.SCALAR
  for at = 1, #node do
    if node[at].shape ~= shape then shape = shapes.broadcast(shape, node[at].shape) end
  end
  return node, shape
end

---@param row clw.internal.Row
---@param dtype clw.Dtype Of the result.
---@param ... clw.internal.Node
---@return clw.internal.Node
function tree.apply(row, dtype, ...)
  local node, shape = inputs_of(...)
  return join(node, op_for(row, "apply", dtype, #node), shape)
end

---`tree.apply` in half the time, for two inputs that have the given shape or are scalars.
---@param row clw.internal.Row
---@param dtype clw.Dtype
---@param a clw.internal.Node
---@param b clw.internal.Node
---@param shape clw.internal.Shape
---@return clw.internal.Node
function tree.binary(row, dtype, a, b, shape)
  local ops = ops_by_key[row]
  return { a, b, op = ops and ops[dtype] or op_for(row, "apply", dtype, 2), dtype = dtype, shape = shape,
    size = a.size + b.size + 1, dense = a.dense and b.dense, streamed = a.streamed or b.streamed, stamp = 0 }
end

---The inputs must lie within the source's shape: nothing checks them later. ops/indices.lua checks those of a script.
---@param source clw.internal.Node
---@param ... clw.internal.Node A long for each axis of the source. They broadcast together, to the result's shape.
---@return clw.internal.Node
function tree.gather(source, ...)
  local node, shape = inputs_of(...)
  return join(node, op_for(#node, "gather", source.dtype, #node), shape, source)
end

---The same operation on other inputs, which stretch to `shape`.
---@param node clw.internal.Node An apply or a gather.
---@param inputs clw.internal.Node[]
---@param shape clw.internal.Shape
---@param source? clw.internal.Node
---@return clw.internal.Node
function tree.rebuild(node, inputs, shape, source)
  return join(inputs_of(table.unpack(inputs)), node.op, shape, source or node.source)
end

---@type clw.internal.Row
local CAST = {
  c = function(from, to)
    if to == "bool" then return "$1 != 0" end
    if to == "half" and from == "double" then return "to_odd_float($1)" end
    if types.scalars[from].float and not types.scalars[to].float then return ("saturate_%s_$T($1)"):format(to) end
    return "$1"
  end,
  -- Drivers differ on what convert_int_sat does with NaN, and with floats just outside the range.
  helper = function(from, to)
    if to == "bool" or not types.scalars[from].float or types.scalars[to].float then return "" end
    local bits, signed = 8 * types.scalars[to].size, types.scalars[to].signed
    local power = signed and bits - 1 or bits
    return (([[
HELPER TO saturate_TO_$T($T x) {
  bool inside = x > LEAST && x < 0x1pPOWERf;
  return inside ? (TO)x : x > 0 ? (TO)(~0UL >> SPARE) : x < 0 ? (TO)LEAST : 0;
}]]):gsub("TO", to):gsub("LEAST", signed and "-0x1pPOWERf" or "0"):gsub("POWER", power):gsub("SPARE", 64 - power))
  end,
}

---As `astype`: floats become integers by truncating and saturating, with 0 for NaN, and integers wrap.
---@param node clw.internal.Node
---@param dtype string
---@return clw.internal.Node
function tree.cast(node, dtype) return node.dtype == dtype and node or tree.apply(CAST, dtype, node) end

---@type clw.internal.Row
local SELECT = { c = "$1 ? $2 : $3", exact = true }

---Both choices are computed for every element, so neither may read out of range.
---@param condition clw.internal.Node
---@param chosen clw.internal.Node
---@param otherwise clw.internal.Node Of the same type.
---@return clw.internal.Node
function tree.select(condition, chosen, otherwise)
  return tree.apply(SELECT, chosen.dtype, condition, chosen, otherwise)
end

---Calls `visit(load, gathered)` for each load. One in a gather's source is read at any of its coordinates.
---@param node clw.internal.Node
---@param visit fun(load: clw.internal.Node, gathered: boolean)
---@param gathered? boolean
function tree.each_load(node, visit, gathered)
  if node.memory then return visit(node, gathered or false) end
  for at = 1, #node do tree.each_load(node[at], visit, gathered) end
  if node.source then tree.each_load(node.source, visit, true) end
end

---@param nodes clw.internal.Node[]
---@return boolean
function tree.any_streamed(nodes)
  for _, node in ipairs(nodes) do
    if node.streamed then return true end
  end
  return false
end

---The least and the greatest place that a load reads, or that an index gives. It must have elements.
---@param leaf clw.internal.Node
---@return integer least
---@return integer greatest
function tree.span(leaf)
  local least, greatest = leaf.offset, leaf.offset
  for axis, stride in ipairs(leaf.strides) do
    local reach = (leaf.shape[axis] - 1) * stride
    if reach < 0 then least = least + reach else greatest = greatest + reach end
  end
  return least --[[@as integer]], greatest --[[@as integer]]
end

return tree
