-- ops.matmul, ops.tensordot and ops.vecdot: their checks and shapes. product.lua does the work.
local Call = require "clw.internal.ops.call"
local apply = require "clw.internal.ops.apply"
local batches = require "clw.internal.ops.batches"
local checks = require "clw.internal.checks"
local private = require("clw.core").private
local product = require "clw.internal.ops.product"
local results = require "clw.internal.array.results"
local shapes = require "clw.internal.array.shapes"
local streaming = require "clw.internal.array.streaming"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"
local vectors = require "clw.internal.ops.product_vectors"
local views = require "clw.internal.array.views"

local MATMUL = Call.accepting({ out = checks.any }, { streams = true })
local TENSORDOT = Call.accepting {
  axes = checks.default(checks.described(
    checks.either(checks.integer(0), checks.list_of(checks.one_or_list(checks.integer()))),
    "a number of axes, or two lists of axes"), 2),
}
local VECDOT = Call.accepting { axis = checks.default(checks.integer(), -1) }

---@class clw.ops.Methods
local methods = {}

---@param call clw.internal.Call
---@param a string
---@param b string
---@return string
local function product_type(call, a, b)
  local dtype = types.promote(a, b, call.target.widest)
  return dtype == "bool" and "int" or dtype
end

---A new result as a script gets it: one with no axes is a Lua number.
---@param call clw.internal.Call
---@param out clw.Memory
---@return clw.Memory|number
local function returned(call, out)
  if #out > 1 or #out.shape > 0 then return out end
  local single <close> = out
  return (single.kind ~= "buffer" and single or single:read(nil, call:command()))[1]
end

---@param a integer[]
---@param b integer[]
---@param names? string[]
---@return string
local function both(a, b, names)
  return ("%s has the shape %s and %s has %s"):format(names and names[1] or "a", shapes.show(a),
    names and names[2] or "b", shapes.show(b))
end

---The shapes of a and b as matrices, where a vector is one row of a or one column of b, and that of their product.
---@param call clw.internal.Call
---@param a integer[]
---@param b integer[]
---@return clw.internal.Shape left
---@return clw.internal.Shape right
---@return clw.internal.Shape result Without the axis that a vector was given.
local function measure(call, a, b)
  if #a == 0 or #b == 0 then
    call:refuse(both(a, b) .. ", but each needs an axis", "a * b multiplies by a single number")
  end
  local left, right = shapes.of(#a == 1 and { 1, a[1] } or a), shapes.of(#b == 1 and { b[1], 1 } or b)
  local m, k, n = left[#left - 1], left[#left], right[#right]
  if k ~= right[#right - 1] then
    call:refuse(("%s, so rows of %d meet columns of %d"):format(both(a, b), k, right[#right - 1]),
      "a needs as many columns as b has rows; ops.transpose turns a matrix")
  end
  local batch, kept = batches.broadcast(call, a, b), { #a > 1 and m or nil }
  kept[#kept + 1] = #b > 1 and n or nil
  return left, right, batches.shape(batch, table.unpack(kept))
end

---Refuses an operand that overlaps `out`. It gives a tree that reads nothing of `out`, if that is device memory.
---@param call clw.internal.Call
---@param name string
---@param memory clw.Memory
---@param out? clw.Memory
---@return clw.internal.Node
local function operand_beside(call, name, memory, out)
  if out and call.streams then call:require_apart("out", out, name, memory) end
  if not out or call.streams or out.kind == "stream" or memory.kind == "stream" then return results.node(memory) end
  local written, node, is_near = private.locate(results.load(out).memory), results.node(memory), false
  tree.each_load(node, function(load) is_near = is_near or private.locate(load.memory) == written end)
  if not is_near then return node end
  call:require_apart("out", out, name, memory)
  return results.load(memory)
end

---The product of matrices that have elements, in memory of this type and shape.
---@param call clw.internal.Call
---@param a clw.internal.Node
---@param b clw.internal.Node
---@param dtype string
---@param shape clw.internal.Shape
---@param out? clw.Memory
---@return clw.Memory
local function multiply(call, a, b, dtype, shape, out)
  local function write(to, left, right) streaming.multiply(call, left, right, to) end
  if not (a.streamed or b.streamed or call.streams or out and out.kind == "stream") then
    out = out or call:buffer(dtype, shape)
    product.matrices(call, a, b, out)
  elseif out then
    write(streaming.destination(out), a, b)
  end
  return out or streaming.result(call, { dtype = dtype, shape = shape, inputs = { a, b }, write = write })
end

---@class clw.ops.MatmulOptions: clw.ops.Options
---@field out? clw.Memory Where the product goes, in the type that `a` and `b` promote to or a wider one.

---The product of two matrices. A vector stands for one row of `a` or one column of `b`, and two vectors give a Lua
---number. Axes before the last two are a batch of matrices, and broadcast. Integers wrap.
---@param a clw.Memory|table
---@param b clw.Memory|table
---@param options? clw.ops.MatmulOptions
---@return clw.Memory|number
function methods.matmul(a, b, options)
  local call = Call.new("ops.matmul", MATMUL, options)
  a, b = apply.uploaded(call, { "a", "b" }, a, b)
  local a_type, b_type, given = call:admit("a", a), call:admit("b", b), call.options.out
  if given ~= nil then call:admit("out", given) end
  local left, right, shape = measure(call, results.shape(a), results.shape(b))
  local dtype = product_type(call, a_type, b_type)
  if given then
    call:require_writable("out", given)
    call:require_shape("out", given, shape, "the product")
    call:require_holds(given, dtype)
  end
  local a_node, b_node = operand_beside(call, "a", a, given), operand_beside(call, "b", b, given)
  local out = (left.count == 0 or right.count == 0) and (given or call:output(dtype, shape)):fill(0, call:command())
    or multiply(call, views.reshape(a_node, left), views.reshape(b_node, right), dtype, shape, given)
  return given or returned(call, out)
end

---The axes of each operand that a contraction sums over, in pairs.
---@param call clw.internal.Call
---@param a integer[]
---@param b integer[]
---@return integer[]
---@return integer[]
local function contracted_axes(call, a, b)
  local axes, lists = call.options.axes, { {}, {} }
  if type(axes) == "table" then
    if #axes ~= 2 or #axes[1] ~= #axes[2] then
      call:refuse("axes is not two lists of one length", "pair the axes of x1 and x2, as in axes = {{1, 2}, {2, 1}}")
    end
    lists = axes
  elseif axes > math.min(#a, #b) then
    call:refuse(("%s, so they cannot share %d axes"):format(both(a, b, { "x1", "x2" }), axes),
      "give fewer; axes = 1 sums over the last axis of x1 and the first of x2")
  else
    for at = 1, axes do lists[1][at], lists[2][at] = #a - axes + at, at end
  end
  return call:axes(lists[1], #a), (call:axes(lists[2], #b))
end

---@param call clw.internal.Call
---@param a integer[]
---@param b integer[]
---@param a_axis integer
---@param b_axis integer
local function require_same_length(call, a, b, a_axis, b_axis)
  if a[a_axis] == b[b_axis] then return end
  call:refuse(("%s, so axis %d, of length %d, meets axis %d, of length %d")
    :format(both(a, b, { "x1", "x2" }), a_axis, a[a_axis], b_axis, b[b_axis]),
    "the axes that are summed over need equal lengths, and do not broadcast")
end

---A tree as a matrix, whose rows run through the summed axes. It adds the lengths of the others to `extents`.
---@param node clw.internal.Node
---@param summed integer[]
---@param extents integer[]
---@return clw.internal.Node
local function as_rows(node, summed, extents)
  local order, is_summed, rows, columns = {}, {}, 1, 1
  for _, axis in ipairs(summed) do is_summed[axis], columns = true, columns * node.shape[axis] end
  for axis, length in ipairs(node.shape) do
    if not is_summed[axis] then order[#order + 1], extents[#extents + 1], rows = axis, length, rows * length end
  end
  table.move(summed, 1, #summed, #order + 1, order)
  return views.reshape(views.permute(node, order), shapes.of { rows, columns })
end

---@class clw.ops.TensordotOptions: clw.ops.DeviceOptions
---@field axes? integer|integer[][] A list for each array, or how many of the last of `x1` meet the first of `x2` (2).

---The sums of products over pairs of axes. The result has the other axes of `x1` and then those of `x2`, and is a Lua
---number if none is left.
---@param x1 clw.Memory|table
---@param x2 clw.Memory|table
---@param options? clw.ops.TensordotOptions
---@return clw.Memory|number
function methods.tensordot(x1, x2, options)
  local call = Call.new("ops.tensordot", TENSORDOT, options)
  x1, x2 = apply.uploaded(call, { "x1", "x2" }, x1, x2)
  local a, b = call:operand("x1", x1), call:operand("x2", x2)
  local a_axes, b_axes = contracted_axes(call, a.shape, b.shape)
  for at, axis in ipairs(a_axes) do require_same_length(call, a.shape, b.shape, axis, b_axes[at]) end
  local extents = {}
  a, b = as_rows(a, a_axes, extents), views.permute(as_rows(b, b_axes, extents), { 2, 1 })
  local dtype, shape = product_type(call, x1.dtype, x2.dtype), shapes.of(extents)
  return returned(call, (a.shape.count == 0 or b.shape.count == 0) and call:buffer(dtype, shape):fill(0, call:command())
    or multiply(call, a, b, dtype, shape))
end

---@class clw.ops.VecdotOptions: clw.ops.DeviceOptions
---@field axis? integer Where the vectors lie. A positive one needs arrays with equally many axes. Default: -1.

---The dot products of the vectors along an axis. The other axes broadcast, and two vectors give a Lua number.
---@param x1 clw.Memory|table
---@param x2 clw.Memory|table
---@param options? clw.ops.VecdotOptions
---@return clw.Memory|number
function methods.vecdot(x1, x2, options)
  local call = Call.new("ops.vecdot", VECDOT, options)
  x1, x2 = apply.uploaded(call, { "x1", "x2" }, x1, x2)
  local a, b, axis = call:operand("x1", x1), call:operand("x2", x2), call.options.axis
  if axis > 0 and #a.shape ~= #b.shape then
    call:refuse(("%s, so axis %d is not the same in both"):format(both(a.shape, b.shape, { "x1", "x2" }), axis),
      "count from the end, where shapes line up: the last axis is -1")
  end
  local a_axis, b_axis = call:axis(axis, #a.shape), call:axis(axis, #b.shape)
  require_same_length(call, a.shape, b.shape, a_axis, b_axis)
  local shape, summed = shapes.broadcast(a.shape, b.shape, call.name), math.max(a_axis, b_axis)
  local extents = { table.unpack(shape) }
  table.remove(extents, summed)
  local dtype = product_type(call, x1.dtype, x2.dtype)
  if (a.streamed or b.streamed) and shape.count > 0 then
    local sum = types.accumulated(dtype)
    return returned(call, streaming.result(call, { dtype = dtype, shape = shapes.of(extents),
      inputs = { apply.named(call, "multiply", tree.cast(a, sum), tree.cast(b, sum)) },
      write = function(to, terms) streaming.reduce(call, { op = "sum" }, terms, { [summed] = true }, to) end }))
  end
  local out = call:buffer(dtype, extents)
  if shape.count == 0 then out:fill(0, call:command()) else vectors.multiply(call, a, b, summed, out) end
  return returned(call, out)
end

return { methods = methods }
