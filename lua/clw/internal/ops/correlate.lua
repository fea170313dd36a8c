-- Filters. In flat order each weight meets the element at a fixed distance, so one flat kernel serves any number of
-- dimensions. Its sums are wrong only near an edge, where they run into the next row. Those parts come from padded
-- copies: of the whole array if it is small or mostly border, and otherwise of a thin slab along each side.
local Call = require "clw.internal.ops.call"
local checks = require "clw.internal.checks"
local remap = require "clw.internal.array.remap"
local repeating = require "clw.internal.ops.repeating"
local results = require "clw.internal.array.results"
local schedule = require "clw.internal.array.schedule"
local shapes = require "clw.internal.array.shapes"
local sizes = require "clw.internal.array.sizes"
local streaming = require "clw.internal.array.streaming"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"
local views = require "clw.internal.array.views"

local OPTIONS = Call.accepting { mode = repeating.MODE, value = checks.any }

-- Slabs take more launches, and their padding is several times their size.
local LEAST_FOR_SLABS, MOST_SLAB_SHARE = 1 << 20, 1 / 16
local SUMS_AT_A_TIME = 8

---@class clw.ops.Methods
local methods = {}

---@param target clw.internal.Target
---@param source string
---@param sum string
local function plan_correlate(target, source, sum)
  local defines = { IN = source, SUM = sum, STEPS = SUMS_AT_A_TIME, GROUP = target.group, LANES = 1, TILES = 1 }
  if target.shape == "cpu" then
    defines.GROUP, defines.LANES = 1, target.vector_bytes // types.size(sum)
    defines.TILES = sizes.cpu.run // 4 // (defines.LANES * defines.STEPS)
  end
  return { kernel = target:build({ files = { "correlate" }, defines = defines }).correlate, group = defines.GROUP,
    run = defines.GROUP * defines.LANES * defines.STEPS * defines.TILES }
end

---How far each weight's element lies from the first one's, in an array of this shape.
---@param window integer[]
---@param shape clw.internal.Shape
---@return integer[]
local function distances_in(window, shape)
  local distances = { 0 }
  for axis = #window, 1, -1 do
    local known = #distances
    for at = known + 1, known * window[axis] do distances[at] = distances[at - known] + shape.strides[axis] end
  end
  return distances
end

---Writes the sum of each window that fits `source` in flat order, at its first element's place plus `shift`.
---@param call clw.internal.Call
---@param source clw.internal.Node A dense load.
---@param weights clw.Memory
---@param out clw.Memory
---@param shift integer
local function filter(call, source, weights, out, shift)
  local list = distances_in(weights.shape, source.shape)
  local distances <close> = call.context:buffer("long", list, { label = call.name })
  local plan, count = call.target:plan(plan_correlate, source.dtype, out.dtype), source.shape.count - list[#list]
  call:launch(plan.kernel, Call.cover(count, plan.run), plan.group, count, out, shift, source.memory, source.offset,
    #list, weights, distances)
end

---The tree of one box of the result, from the padded array.
---@param call clw.internal.Call
---@param padded clw.internal.Node
---@param weights clw.Memory
---@param box integer[][] `{first, count}` for each axis.
---@return clw.internal.Node
---@return clw.Memory sums What that tree reads.
local function filter_box(call, padded, weights, box)
  local needed, valid = {}, {}
  for axis, extent in ipairs(weights.shape) do
    needed[axis], valid[axis] = { box[axis][1], box[axis][2] + extent - 1 }, { 0, box[axis][2] }
  end
  local copy <close> = call:compute(views.slice(padded, needed))
  local sums = call:buffer(weights.dtype, copy.shape)
  filter(call, results.node(copy), weights, sums, 0)
  return views.slice(results.node(sums), valid), sums
end

---@param call clw.internal.Call
---@param weights clw.internal.Node
---@param dtype string
---@return clw.internal.Filter
local function for_tiles(call, weights, dtype)
  return { dtype = dtype, weights = weights, store = function(around, factors, out)
    local box = {}
    for axis, extent in ipairs(weights.shape) do box[axis] = { 0, around.shape[axis] - extent + 1 } end
    local inner, sums = filter_box(call, around, factors, box)
    local _ <close> = sums
    schedule.store(call, tree.cast(inner, dtype), out, out.offset)
  end }
end

---@param call clw.internal.Call
---@param x clw.internal.Node
---@param weights any
---@return clw.internal.Node weights
---@return string dtype Of the result.
local function read_weights(call, x, weights)
  local dtype = types.scalars[x.dtype].float and x.dtype or "float" --[[@as string]]
  local is_list = type(weights) == "table"
  local node = is_list and results.node(call.context:buffer(types.computed(dtype), weights, { label = call.name }))
    or call:operand("weights", weights)
  if #node.shape ~= #x.shape or node.shape.count == 0 then
    call:refuse(("the weights have the shape %s, and x has %s"):format(shapes.show(node.shape), shapes.show(x.shape)),
      "give weights with as many dimensions as x, none of them empty; for a picture with channels, use "
      .. "weights:expand_dims(3)")
  end
  if not is_list and types.scalars[node.dtype].float then
    dtype = types.promote(dtype, node.dtype --[[@as string]], call.target.widest)
  end
  return tree.cast(node, types.computed(dtype)), dtype
end

---What lies beyond the edges, as for `pad`.
---@class clw.ops.CorrelateOptions: clw.ops.PadOptions, clw.ops.DeviceOptions

---Filters `x`: each element becomes the sum of its neighbourhood times the weights, whose element `n // 2 + 1` along
---each axis lies on it. The result has the shape of `x`, and integers compute as `float`. Flipped weights convolve.
---@param x clw.Memory
---@param weights clw.Memory|table With as many dimensions as `x`.
---@param options? clw.ops.CorrelateOptions What lies beyond the edges.
---@return clw.Memory
function methods.correlate(x, weights, options)
  local call = Call.new("ops.correlate", OPTIONS, options)
  local node = call:operand("x", x)
  local window, dtype = read_weights(call, node, weights)
  local summed = types.computed(dtype)
  local shape, widths, box, centre, border = node.shape, {}, {}, 0, 0
  for axis, extent in ipairs(window.shape) do
    widths[axis], box[axis] = shape[axis] > 0 and { extent // 2, (extent - 1) // 2 } or { 0, 0 }, { 0, shape[axis] }
    centre, border = centre + extent // 2 * shape.strides[axis], border + (extent - 1) / shape[axis]
  end
  local mode, fill = call.options.mode, repeating.read_fill(call, tree.cast(node, summed), widths)
  if shape.count == 0 then return call:buffer(dtype, shape) end
  local streamed = node.streamed
    and streaming.filtered(call, tree.cast(node, summed), for_tiles(call, window, dtype), mode, fill)
  if streamed then return call:result(streamed) end

  local use_slabs = shape.count >= LEAST_FOR_SLABS and border <= MOST_SLAB_SHARE
  -- The kernel reads each element many times.
  local is_plain = node.memory and not node.streamed and node.dense and node.dtype ~= "half" and node.dtype ~= "bool"
  local copy <close> = use_slabs and not is_plain and call:compute(tree.cast(node, summed)) or nil
  if copy then node = results.node(copy) end
  local padded = remap.pad(tree.cast(node, summed), widths, mode, fill)
  local factors <close> = call:compute(window)
  if not use_slabs then
    local inner, sums = filter_box(call, padded, factors, box)
    local _ <close> = sums
    return call:compute(tree.cast(inner, dtype))
  end
  local out = call:buffer(summed, shape)
  filter(call, node, factors, out, centre)
  for axis, width in ipairs(widths) do
    for side, first in ipairs { 0, shape[axis] - width[2] } do
      box[axis] = { first, width[side] }
      if width[side] > 0 then
        local slab, sums = filter_box(call, padded, factors, box)
        local _ <close> = sums
        call:assign(out, slab, views.slice(tree.index(shape), box))
      end
    end
    box[axis] = { 0, shape[axis] }
  end
  return out.dtype == dtype and out or call:result(tree.cast(results.node(out), dtype))
end

return { methods = methods }
