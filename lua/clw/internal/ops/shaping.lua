-- The functions that add, remove, stretch, reverse and reorder axes. Each only changes the strides of a tree.
local Call = require "clw.internal.ops.call"
local checks = require "clw.internal.checks"
local shapes = require "clw.internal.array.shapes"
local views = require "clw.internal.array.views"

local AXES, EXTENTS = checks.one_or_list(checks.integer()), checks.one_or_list(checks.integer(0))
local DEFERRED = { deferred = true }
local EXPAND = Call.accepting({ axis = checks.default(AXES, { 1 }) }, { positional = { "axis" }, deferred = true })
local SQUEEZE = Call.accepting({ axis = AXES }, { positional = { "axis" }, deferred = true })
local FLIP = Call.accepting({ axis = AXES }, DEFERRED)
local UNSTACK = Call.accepting({ axis = checks.default(checks.integer(), 1) }, DEFERRED)

---@class clw.ops
local ops = {}

---@class clw.ops.Methods
local methods = {}

---@class clw.ops.AxesOption
---@field axis? integer|integer[] One axis or several.

---@class clw.ops.FirstAxisOption
---@field axis? integer Default: 1.

---A view of the same elements in another shape, as `x:reshape(shape)` gives.
---@param x clw.Memory
---@param ... integer|integer[] The length of each dimension. One may be -1, for whatever is left.
---@return clw.Memory
function ops.reshape(x, ...)
  checks.check_object(x, "memory", "x of ops.reshape")
  return x:reshape(...)
end

---The shape to which all of these shapes broadcast.
---@param ... integer[]
---@return integer[]
function ops.broadcast_shapes(...)
  local name, shape = "ops.broadcast_shapes", shapes.SCALAR
  for at = 1, select("#", ...) do
    shape = shapes.broadcast(shape, shapes.of(checks.argument(EXTENTS, select(at, ...), "shape " .. at, name)), name)
  end
  return { table.unpack(shape) }
end

---A list of the arrays, each stretched to the shape to which they all broadcast.
---@param ... clw.Memory
---@return clw.Memory[]
function methods.broadcast_arrays(...)
  local call, list, shape = Call.new("ops.broadcast_arrays", Call.NO_OPTIONS), {}, shapes.SCALAR
  for at = 1, select("#", ...) do
    list[at] = call:items("array " .. at, (select(at, ...)))
    shape = shapes.broadcast(shape, list[at].shape, call.name)
  end
  for at, node in ipairs(list) do list[at] = call:result(views.broadcast(node, shape), true) end
  return list
end

---Stretches axes of length 1, and adds axes in front, to reach a shape.
---@param x clw.Memory
---@param shape integer|integer[]
---@return clw.Memory
function methods.broadcast_to(x, shape)
  local call = Call.new("ops.broadcast_to", Call.NO_OPTIONS)
  local node, wanted = call:items("x", x), shapes.of(checks.argument(EXTENTS, shape, "the shape", call.name))
  shapes.check_stretches(node.shape, wanted, call.name)
  return call:result(views.broadcast(node, wanted), true)
end

---Adds axes of length 1.
---@param x clw.Memory
---@param axis? integer|integer[]|clw.ops.AxesOption Where they are in the result. Default: 1.
---@param options? clw.ops.AxesOption
---@return clw.Memory
function methods.expand_dims(x, axis, options)
  local call = Call.new("ops.expand_dims", EXPAND, axis, options)
  local node = call:items("x", x)
  local rank, extents, kept = #node.shape + #call.options.axis, {}, 0
  local _, added = call:axes(call.options.axis, rank)
  for at = 1, rank do
    if not added[at] then kept = kept + 1 end
    extents[at] = added[at] and 1 or node.shape[kept]
  end
  return call:result(views.reshape(node, shapes.of(extents)), true)
end

---Removes axes of length 1.
---@param x clw.Memory
---@param axis? integer|integer[]|clw.ops.AxesOption Default: all that have that length.
---@param options? clw.ops.AxesOption
---@return clw.Memory
function methods.squeeze(x, axis, options)
  local call = Call.new("ops.squeeze", SQUEEZE, axis, options)
  local node, picks = call:items("x", x), {}
  for _, at in ipairs((call:axes(call.options.axis, #node.shape))) do
    if node.shape[at] == 1 then
      picks[at] = 0
    elseif call.options.axis then
      call:refuse(("axis %d of the shape %s does not have the length 1"):format(at, shapes.show(node.shape)),
        "a number drops a longer axis, as in x[{{}, 1}]")
    end
  end
  return call:result(views.slice(node, picks), true)
end

---Reverses the order of the elements along the given axes, or along all.
---@param x clw.Memory
---@param options? clw.ops.AxesOption
---@return clw.Memory
function methods.flip(x, options)
  local call = Call.new("ops.flip", FLIP, options)
  local node, picks = call:items("x", x), {}
  for _, axis in ipairs((call:axes(call.options.axis, #node.shape))) do
    picks[axis] = { node.shape[axis] - 1, node.shape[axis], -1 }
  end
  return call:result(views.slice(node, picks), true)
end

---Reorders the axes: axis `k` of the result is axis `axes[k]` of `x`.
---@param x clw.Memory
---@param axes integer[]
---@return clw.Memory
function methods.permute_dims(x, axes)
  local call = Call.new("ops.permute_dims", Call.NO_OPTIONS)
  local node = call:items("x", x)
  axes = call:axes(checks.argument(AXES, axes, "the list of axes", call.name), #node.shape)
  if #axes ~= #node.shape then
    call:refuse(("the axes %s are too few for the shape %s"):format(shapes.show(axes), shapes.show(node.shape)),
      "name each axis once, or move some with moveaxis")
  end
  return call:result(views.permute(node, axes), true)
end

---Moves axes to new places. The others keep their order.
---@param x clw.Memory
---@param source integer|integer[]
---@param destination integer|integer[]
---@return clw.Memory
function methods.moveaxis(x, source, destination)
  local call = Call.new("ops.moveaxis", Call.NO_OPTIONS)
  local node = call:items("x", x)
  local from, moved = call:axes(checks.argument(AXES, source, "the source", call.name), #node.shape)
  local to = call:axes(checks.argument(AXES, destination, "the destination", call.name), #node.shape)
  if #from ~= #to then
    call:refuse(("the source is %s, but the destination is %s"):format(shapes.show(from), shapes.show(to)),
      "give a place for each axis that moves")
  end
  local axes, free = {}, 1
  for at, axis in ipairs(to) do axes[axis] = from[at] end
  for axis = 1, #node.shape do
    while axes[free] do free = free + 1 end
    if not moved[axis] then axes[free] = axis end
  end
  return call:result(views.permute(node, axes), true)
end

---Swaps the last two axes, and so transposes each matrix of a stack.
---@param x clw.Memory
---@return clw.Memory
function methods.matrix_transpose(x)
  local call = Call.new("ops.matrix_transpose", Call.NO_OPTIONS)
  local node = call:items("x", x)
  if #node.shape < 2 then
    call:refuse(("x has the shape %s, which holds no matrix"):format(shapes.show(node.shape)),
      "give it two dimensions with x:reshape(rows, columns)")
  end
  return call:result(views.transposed(node), true)
end

---A list of the slices along an axis, which they lack.
---@param x clw.Memory
---@param options? clw.ops.FirstAxisOption
---@return clw.Memory[]
function methods.unstack(x, options)
  local call = Call.new("ops.unstack", UNSTACK, options)
  local node, list = call:items("x", x), {}
  local axis = call:axis(call.options.axis, #node.shape)
  for at = 1, node.shape[axis] do list[at] = call:result(views.slice(node, { [axis] = at - 1 }), true) end
  return list
end

return { ops = ops, methods = methods }
