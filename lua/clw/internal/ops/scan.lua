-- Running sums and products.
local Call = require "clw.internal.ops.call"
local checks = require "clw.internal.checks"
local prefix = require "clw.internal.ops.prefix"
local reduce = require "clw.internal.ops.reduce"
local results = require "clw.internal.array.results"
local shapes = require "clw.internal.array.shapes"
local streaming = require "clw.internal.array.streaming"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"
local views = require "clw.internal.array.views"

local OPTIONS = Call.accepting({ exclusive = checks.flag, out = checks.any }, { streams = true })
local CUMULATIVE = Call.accepting { axis = checks.integer(), dtype = checks.dtype, include_initial = checks.flag }

---@class clw.ops.Methods
local methods = {}

---@class clw.ops.ScanOptions: clw.ops.Options
---@field exclusive? boolean Leaves each element out of its own sum, so that the first sum is 0.
---@field out? clw.Memory Where the sums go, in the type of `x` or a wider one. It may be `x`.

---The prefix sums of the elements in flat order, in the shape of `x`. Without `out`, integers give long or ulong.
---@param x clw.Memory
---@param options? clw.ops.ScanOptions
---@return clw.Memory out
function methods.scan(x, options)
  local call = Call.new("ops.scan", OPTIONS, options)
  local dtype, out, exclusive = call:admit("x", x), call.options.out, call.options.exclusive
  if out ~= nil then call:admit("out", out) end
  if out then
    call:require_writable("out", out)
    call:require_shape("out", out, x.shape, "x")
    call:require_holds(out, dtype)
    call:require_apart("out", out, "x", x, true)
  end

  local node = results.node(x)
  local function write(to, terms) streaming.scan(call, terms, nil, to, "sum", exclusive) end
  if not out and node.streamed then
    return streaming.result(call,
      { dtype = reduce.widened(dtype), shape = node.shape, inputs = { node }, write = write }, true)
  elseif out and (node.streamed or call.streams or out.kind == "stream") then
    write(streaming.destination(out), node)
    return out
  end
  out = out or call:buffer(reduce.widened(dtype), x.shape)
  if #x > 0 then prefix.store(call, results.node(x), nil, out, { exclusive = exclusive }) end
  return out
end

---@class clw.ops.CumulativeOptions: clw.ops.DeviceOptions
---@field axis? integer Needed unless `x` has only one.
---@field dtype? clw.Dtype The type that the elements are converted to first, and that the result has.
---@field include_initial? boolean Begins with the result of no elements, which makes the axis one longer.

---@param name string
---@param op "sum"|"prod"
---@param x clw.Memory
---@param options? clw.ops.CumulativeOptions
---@return clw.Memory
local function cumulative(name, op, x, options)
  local call = Call.new(name, CUMULATIVE, options)
  local node, axis = call:operand("x", x), call.options.axis
  local dtype = reduce.result_type(call, x.dtype)
  if #node.shape == 0 then
    node = views.reshape(node, shapes.of { 1 })
  elseif #node.shape > 1 and not axis then
    call:refuse(("x has the shape %s, so it needs the option axis"):format(shapes.show(node.shape)),
      "give one, as in {axis = 1}; ops.scan sums in flat order")
  end
  axis = call:axis(axis or 1, #node.shape)
  if node.shape[axis] == 1 and not call.options.include_initial then
    return (node.streamed and call.result or call.compute)(call, tree.cast(node, dtype))
  end
  if types.scalars[dtype].float or types.scalars[x.dtype].float then node = tree.cast(node, dtype) end
  local extents = { table.unpack(node.shape) }
  extents[axis] = extents[axis] + (call.options.include_initial and 1 or 0)
  if node.streamed then
    return streaming.result(call, { dtype = dtype, shape = shapes.of(extents), inputs = { node },
      write = function(to, terms) streaming.scan(call, terms, axis, to, op) end }, true)
  end
  local out = call:buffer(dtype, extents)
  if call.options.include_initial then out:fill(op == "sum" and 0 or 1, call:command()) end
  if node.shape.count > 0 then
    prefix.store(call, node, axis, out, { op = op, margin = extents[axis] - node.shape[axis] })
  end
  return out
end

---The running sums along an axis. Integers give long or ulong.
---@param x clw.Memory
---@param options? clw.ops.CumulativeOptions
---@return clw.Memory
function methods.cumulative_sum(x, options) return cumulative("ops.cumulative_sum", "sum", x, options) end

---The running products along an axis. Integers give long or ulong.
---@param x clw.Memory
---@param options? clw.ops.CumulativeOptions
---@return clw.Memory
function methods.cumulative_prod(x, options) return cumulative("ops.cumulative_prod", "prod", x, options) end

return { methods = methods }
