-- Exact quantiles: of all elements by selection, and along axes by a sort.
local Call = require "clw.internal.ops.call"
local checks = require "clw.internal.checks"
local radix_select = require "clw.internal.ops.radix_select"
local results = require "clw.internal.array.results"
local schedule = require "clw.internal.array.schedule"
local shapes = require "clw.internal.array.shapes"
local sort_rows = require "clw.internal.ops.sort_rows"
local streaming = require "clw.internal.array.streaming"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"
local views = require "clw.internal.array.views"

local OPTIONS = Call.accepting { axis = checks.one_or_list(checks.integer()), keepdims = checks.flag }
local FRACTIONS = checks.one_or_list(checks.number(0, 1))
local NAN = 0 / 0

-- As `between`, and NaN if the row's last element is.
---@type clw.internal.Row
local BETWEEN = { c = "$1 != $1 ? $1 : between_$T($2, $3, $4, $5)", helper = [[
HELPER $T between_$T(int is_median, $T a, $T b, $T t) {
#pragma OPENCL FP_CONTRACT OFF
  if (t == 0 || a == b) return a;
  return is_median || isinf(b - a) ? a * (1 - t) + b * t : t < 0.5f ? a + (b - a) * t : b - (b - a) * (1 - t);
}]] }

local quantile = { methods = {} }

---@class clw.ops.Methods
local methods = quantile.methods

---Interpolates with NumPy's roundings, which for a median are those of a mean. An infinite end stays infinite.
---@param is_median boolean
---@param a number
---@param b number
---@param t number
---@return number
local function between(is_median, a, b, t)
  if t == 0 or a == b then return a end
  if is_median or b - a == math.huge then return a * (1 - t) + b * t end
  return t < 0.5 and a + (b - a) * t or b - (b - a) * (1 - t)
end

---Between which two of `count` sorted elements a quantile lies, from 0, and how far.
---@param fraction number
---@param count integer
---@return integer lower
---@return integer upper
---@return number weight
local function position(fraction, count)
  local exact = (count - 1) * fraction
  return math.floor(exact), math.ceil(exact), exact - math.floor(exact)
end

---Quantiles of an input that comes in parts, in a few passes over those.
---@param call clw.internal.Call
---@param dtype string
---@param count integer How many elements there are in each line.
---@param fractions number[]? Nil for the median.
---@param each_part clw.internal.EachPart With several lines, it also gives each element's line: an int from 0.
---@param lines? integer Default: 1.
---@return number[] found Those of one fraction together.
function quantile.of_parts(call, dtype, count, fractions, each_part, lines)
  local is_median, places, value_at, found = not fractions, {}, {}, {}
  fractions, lines = fractions or { 0.5 }, lines or 1
  for line = 0, lines - 1 do
    for _, fraction in ipairs(fractions) do
      local lower, upper = position(fraction, count)
      table.move({ line * count + lower, line * count + upper }, 1, 2, #places + 1, places)
    end
    places[#places + 1] = lines > 1 and (line + 1) * count - 1 or nil -- where a NaN would be
  end
  table.sort(places)
  local values = count > 0 and places[1]
    and radix_select.values_at(call, dtype, lines * count, places, each_part, lines > 1 and lines or nil)
  for at, value in ipairs(values or {}) do
    value_at[places[at]] = dtype == "ulong" and value < 0 and (value >> 1 | value & 1) * 2.0 or value * 1.0
  end
  for _, fraction in ipairs(fractions) do
    local lower, upper, weight = position(fraction, count)
    for line = 0, lines - 1 do
      local first, last = line * count, value_at[(line + 1) * count - 1]
      found[#found + 1] = values and last == last
        and between(is_median, value_at[first + lower], value_at[first + upper], weight) or NAN
    end
  end
  return found
end

---The quantiles of each row, as a tree with a row for each fraction.
---@param call clw.internal.Call
---@param rows clw.internal.Node A sorted matrix with elements.
---@param fractions number[]?
---@return clw.internal.Node
local function of_rows(call, rows, fractions)
  local length, real, lowers, uppers, weights = rows.shape[2], call.target.widest, {}, {}, {}
  for at, fraction in ipairs(fractions or { 0.5 }) do
    lowers[at], uppers[at], weights[at] = position(fraction, length)
  end
  local function column(dtype, list)
    return views.reshape(results.node(call.context:buffer(dtype, list, { label = call.name })), shapes.of { #list, 1 })
  end
  local values, each_row = tree.cast(rows, real), tree.index(shapes.of { rows.shape[1] })
  return tree.apply(BETWEEN, real, views.slice(values, { nil, length - 1 }), tree.scalar(fractions and 0 or 1, "int"),
    tree.gather(values, each_row, column("long", lowers)), tree.gather(values, each_row, column("long", uppers)),
    column(real, weights))
end

---@param call clw.internal.Call
---@param x clw.Memory
---@param fractions number[]? Nil for the median.
---@param listed? boolean The result has an axis for the fractions.
---@return number|clw.Memory
local function quantiles(call, x, fractions, listed)
  local node, options = call:operand("x", x), call.options
  local axes, chosen = call:axes(options.axis, #node.shape)
  local order, extents, length = {}, { listed and #fractions or nil }, 1
  for axis, extent in ipairs(node.shape) do
    if chosen[axis] then length = length * extent else order[#order + 1] = axis end
    extents[#extents + 1] = not chosen[axis] and extent or options.keepdims and 1 or nil
  end
  local own = node.dtype --[[@as string]]
  local shape, dtype = shapes.of(extents), types.scalars[own].float and own or call.target.widest

  local function by_counting(part, line)
    return quantile.of_parts(call, own, length, fractions,
      function(take) streaming.each_part(call, { part, line }, take) end, line and line.shape.count)
  end
  if length == node.shape.count and shape.count == (fractions and #fractions or 1) then
    local found = by_counting(node)
    if not (listed or options.axis or options.keepdims) then return found[1] end
    local out = call:buffer(dtype, shape)
    if #out > 0 then out:slice(1):write(found, call:command()) end
    return out
  elseif length == 0 or shape.count == 0 then
    return call:compute(tree.scalar(NAN, dtype, shape))
  end

  table.move(axes, 1, #axes, #order + 1, order)
  local function store_sorted(part, out)
    local keys <close> = call:compute(views.permute(part, order))
    sort_rows.sort(call, { keys = keys, length = length })
    local rows = views.reshape(results.node(keys), shapes.of { #keys // length, length })
    schedule.store(call, tree.cast(of_rows(call, rows, fractions), dtype), out, out.offset)
    return out
  end
  if not node.streamed then return store_sorted(node, call:buffer(dtype, shape)) end
  local count = fractions and #fractions or 1
  local steps = { count = count, store_sorted = store_sorted, by_counting = by_counting,
    most_lines = radix_select.most_lines(call, 2 * count + 1) }
  return streaming.result(call, { dtype = dtype, shape = shape, inputs = { node },
    write = function(to, values) streaming.quantiles(call, values, chosen, to, steps) end })
end

---@class clw.ops.QuantileOptions: clw.ops.DeviceOptions
---@field axis? integer|integer[] The axes along which to look. Default: all.
---@field keepdims? boolean Keeps those axes, with the length 1.

---The value that has the fraction `q` of the elements below it, interpolated between the two nearest as in NumPy. It is
---NaN if they hold NaN, or if there are none. A list of fractions gives memory whose first axis goes through them.
---@param x clw.Memory
---@param q number|number[] From 0 to 1.
---@param options? clw.ops.QuantileOptions
---@return number|clw.Memory
function methods.quantile(x, q, options)
  local call = Call.new("ops.quantile", OPTIONS, options)
  return quantiles(call, x, checks.argument(FRACTIONS, q, "q", call.name), type(q) == "table")
end

---The middle element, or the mean of the middle two. It is NaN if the elements hold NaN, or if there are none.
---@param x clw.Memory
---@param options? clw.ops.QuantileOptions
---@return number|clw.Memory
function methods.median(x, options) return quantiles(Call.new("ops.median", OPTIONS, options), x) end

return quantile
