-- Joins arrays along an axis, and takes differences along one.
local Call = require "clw.internal.ops.call"
local apply = require "clw.internal.ops.apply"
local checks = require "clw.internal.checks"
local remap = require "clw.internal.array.remap"
local shapes = require "clw.internal.array.shapes"
local streaming = require "clw.internal.array.streaming"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"
local views = require "clw.internal.array.views"
local private = require("clw.core").private
local results = require "clw.internal.array.results"

local DEFERRED = { deferred = true }
local AXIS_OR_FLAT = checks.either(checks.integer(), checks.kind("false", function(value)
  if value == false then return false end
end))
local CONCAT = Call.accepting({ axis = checks.default(AXIS_OR_FLAT, 1) }, DEFERRED)
local STACK = Call.accepting({ axis = checks.default(checks.integer(), 1) }, DEFERRED)
local DIFF = Call.accepting({ axis = checks.default(checks.integer(), -1), n = checks.default(checks.integer(0), 1),
  prepend = checks.any, append = checks.any }, DEFERRED)
local ARRAYS = checks.described(checks.list_of(checks.any), "a list of memory, as in {a, b}")

-- More parts than this are copied one by one.
local MOST_FUSED_PARTS = 4
-- Each difference doubles its tree.
local LARGEST_DIFFERENCED = 16

---@class clw.ops
local ops = {}

---@class clw.ops.Methods
local methods = {}

---The trees of a list of arrays, in the type that they promote to.
---@param call clw.internal.Call
---@param arrays any
---@return clw.internal.Node[]
local function parts_of(call, arrays)
  local parts, dtype = checks.argument(ARRAYS, arrays, "the list of arrays", call.name), nil
  if #parts == 0 then call:refuse("the list of arrays is empty", "give at least one") end
  for at, array in ipairs(parts) do
    parts[at] = call:items("array " .. at, array)
    local own = parts[at].dtype
    if dtype and own ~= dtype and not (types.scalars[own] and types.scalars[dtype]) then
      call:refuse(("array %d holds %s, but array 1 holds %s"):format(at, array.dtype, arrays[1].dtype),
        "only scalar types convert; m:reinterpret views the same bytes as another type")
    end
    dtype = types.promote(dtype, own, call.target.widest)
  end
  for at, part in ipairs(parts) do parts[at] = tree.cast(part, dtype --[[@as string]]) end
  return parts
end

---The shape of the parts together, and those of them that have elements.
---@param call clw.internal.Call
---@param parts clw.internal.Node[]
---@param axis integer
---@return clw.internal.Shape
---@return clw.internal.Node[]
local function measure(call, parts, axis)
  local first, filled = parts[1].shape, {}
  local extents = { table.unpack(first) }
  extents[axis] = 0
  for _, part in ipairs(parts) do
    local problem = #part.shape ~= #first and "their numbers of dimensions differ"
    for other = #first, 1, -1 do
      if not problem and other ~= axis and part.shape[other] ~= first[other] then
        problem = ("axis %d has the lengths %d and %d"):format(other, first[other], part.shape[other])
      end
    end
    if problem then
      call:refuse(("the shapes %s and %s do not join along axis %d: %s"):format(shapes.show(first),
        shapes.show(part.shape), axis, problem), "all other axes must have the same lengths; expand_dims adds one")
    end
    extents[axis], filled[#filled + 1] = extents[axis] + part.shape[axis], part.shape.count > 0 and part or nil
  end
  return shapes.of(extents), filled
end

---Where each part goes, as `views.slice` takes it.
---@param parts clw.internal.Node[]
---@param axis integer
---@return table<integer, integer[]>[]
local function boxes_of(parts, axis)
  local boxes, start = {}, 0
  for at, part in ipairs(parts) do
    boxes[at], start = { [axis] = { start, part.shape[axis] } }, start + part.shape[axis]
  end
  return boxes
end

---@param call clw.internal.Call
---@param parts clw.internal.Node[]
---@param filled clw.internal.Node[]
---@param axis integer
---@param shape clw.internal.Shape
---@return clw.internal.Node
local function fused(call, parts, filled, axis, shape)
  if tree.any_streamed(filled) then return streaming.joined(call, shape, filled, boxes_of(filled, axis)) end
  return filled[1] and remap.concat(filled, axis, shape) or views.reshape(parts[1], shape)
end

---@param call clw.internal.Call
---@param parts clw.internal.Node[]
---@param axis integer
---@return clw.Memory
local function join(call, parts, axis)
  local shape, filled = measure(call, parts, axis)
  if #filled <= MOST_FUSED_PARTS or tree.any_streamed(filled) then
    return call:result(fused(call, parts, filled, axis, shape), true)
  end
  local out, places = call:buffer(parts[1].dtype, shape), tree.index(shape)
  for at, box in ipairs(boxes_of(filled, axis)) do call:assign(out, filled[at], views.slice(places, box)) end
  private.make_readonly(out)
  return out
end

---@class clw.ops.ConcatOptions
---@field axis? integer|false Default: 1. With `false`, the arrays are flattened first.

---Joins arrays along an axis that they have. Their types promote.
---@param arrays clw.Memory[]
---@param options? clw.ops.ConcatOptions
---@return clw.Memory
function ops.concat(arrays, options)
  local call = Call.new("ops.concat", CONCAT, options)
  local parts, axis = parts_of(call, arrays), call.options.axis
  for at, part in ipairs(axis and {} or parts) do parts[at] = call:flattened(part) end
  return join(call, parts, call:axis(axis or 1, #parts[1].shape))
end

---Joins arrays of one shape along a new axis. Their types promote.
---@param arrays clw.Memory[]
---@param options? clw.ops.FirstAxisOption
---@return clw.Memory
function ops.stack(arrays, options)
  local call = Call.new("ops.stack", STACK, options)
  local parts = parts_of(call, arrays)
  local shape, extents = parts[1].shape, { table.unpack(parts[1].shape) }
  local axis = call:axis(call.options.axis, #shape + 1)
  table.insert(extents, axis, 1)
  for at, part in ipairs(parts) do
    if part.shape ~= shape then
      call:refuse(("array %d has the shape %s, but array 1 has %s"):format(at, shapes.show(part.shape),
        shapes.show(shape)), "give arrays of one shape, or join them along an axis that they have with ops.concat")
    end
    parts[at] = views.reshape(part, shapes.of(extents))
  end
  return join(call, parts, axis)
end

---`x` between the options prepend and append.
---@param call clw.internal.Call
---@param x clw.internal.Node
---@param axis integer
---@return clw.internal.Node
local function extended(call, x, axis)
  local names, given = { "x" }, { x }
  if call.options.prepend ~= nil then names, given = { "prepend", "x" }, { call.options.prepend, x } end
  if call.options.append ~= nil then names[#names + 1], given[#given + 1] = "append", call.options.append end
  local parts, edge = { apply.promoted(call, names, table.unpack(given)) }, { table.unpack(x.shape) }
  edge[axis] = 1
  for at, part in ipairs(parts) do
    if #part.shape == 0 then parts[at] = views.broadcast(part, shapes.of(edge)) end
  end
  table.insert(parts, 1, views.slice(parts[names[1] == "x" and 1 or 2], { [axis] = { 0, 0 } })) -- sets the shape
  local shape, filled = measure(call, parts, axis)
  return fused(call, parts, filled, axis, shape)
end

---@class clw.ops.DiffOptions
---@field axis? integer Default: the last.
---@field n? integer How many times differences are taken. Default: 1.
---@field prepend? clw.ops.Operand Goes before `x` along the axis first.
---@field append? clw.ops.Operand Goes after it.

---The differences between neighbours along an axis: each element minus the one before it.
---@param x clw.Memory
---@param options? clw.ops.DiffOptions
---@return clw.Memory
function methods.diff(x, options)
  local call = Call.new("ops.diff", DIFF, options)
  local node = call:operand("x", x)
  local axis, n = call:axis(call.options.axis, #node.shape), call.options.n
  node = extended(call, node, axis)
  if n > 0 and n >= node.shape[axis] then node, n = views.slice(node, { [axis] = { 0, 0 } }), 1 end
  for _ = 1, n do
    if node.size > LARGEST_DIFFERENCED then
      node = node.streamed and streaming.as_recipe(call, node) or results.node(call:compute(node))
    end
    local count = math.max(node.shape[axis] - 1, 0)
    node = apply.named(call, "subtract", views.slice(node, { [axis] = { 1, count } }),
      views.slice(node, { [axis] = { 0, count } }))
  end
  return call:result(node)
end

return { ops = ops, methods = methods }
