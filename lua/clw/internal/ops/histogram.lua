-- Histograms. The edges alone decide an element's bin: where they are evenly spaced a guess from its value is checked
-- against them, and otherwise they are searched.
local Call = require "clw.internal.ops.call"
local apply = require "clw.internal.ops.apply"
local bins = require "clw.internal.ops.bins"
local checks = require "clw.internal.checks"
local indices_of = require "clw.internal.ops.indices"
local reduce = require "clw.internal.ops.reduce"
local results = require "clw.internal.array.results"
local search = require "clw.internal.ops.search"
local shapes = require "clw.internal.array.shapes"
local streaming = require "clw.internal.array.streaming"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"
local views = require "clw.internal.array.views"

local DEFAULT_BINS, MOST_BINS = 10, 1 << 40
local MOST_EDGES_FROM_HOST = 4096
-- For each element of a stream's tile: its place among the edges, or what it takes to sort it by its bin.
local PART_BYTES = 8
local LARGEST = { half = 65504, float = 0x1.fffffep127, double = 0x1.fffffffffffffp1023 }
local SMALLEST_NORMAL = { half = 0x1p-14, float = 0x1p-126, double = 0x1p-1022 }
local EPSILON = { half = 0x1p-10, float = 0x1p-23, double = 0x1p-52 }

local MEMORY = checks.kind("memory", function(value) return checks.class_of(value) == "memory" and value or nil end)
local RANGE = checks.kind("two finite numbers, the lesser first, as in {0, 1}", function(value)
  local ends = checks.list_of(checks.number(-LARGEST.double, LARGEST.double)).accept(value)
  return ends and #ends == 2 and ends[1] <= ends[2] and ends or nil
end)
local BINS = checks.described(checks.either(checks.integer(1, MOST_BINS), checks.list_of(checks.number()), MEMORY),
  "a number of bins, 1 or more, or their edges as a list or as memory")
local HISTOGRAM = Call.accepting { bins = checks.default(BINS, DEFAULT_BINS), range = RANGE, weights = checks.any }
local BINCOUNT = Call.accepting { length = checks.integer(0), weights = checks.any,
  base = checks.default(checks.integer(0, 1), 1) }

---@type table<string, clw.internal.Row>
local ROWS = {
  edge = { c = "$1 == $2 ? $3 : $1 * $4 + $5" },
  -- NaN goes to the last bin, and from there out.
  guess = { c = "($1 - $2) * $3 < $4 ? (int)max(($1 - $2) * $3, ($T)0) : (int)$4" },
  corrected = { c = "$1 - ($2 < $3) + !(($2 < $4) | ($2 == $5))" },
  searched = { c = "$2 <= $3 ? $1 - 2 : -1" },
  descends = { c = "!($1 <= $2)" },
}

local histogram = { methods = {} }

---@class clw.ops.Methods
local methods = histogram.methods

---@class clw.internal.Binning
---@field edges clw.Memory
---@field dtype string In which elements are compared with the edges.
---@field first? number With `scale`, what gives a guess that is off by at most one bin.
---@field scale? number

---NumPy's `linspace`, which computes in doubles.
---@param call clw.internal.Call
---@param dtype string
---@param first number
---@param last number
---@param count integer Of bins.
---@return clw.Memory
local function even_edges(call, dtype, first, last, count)
  local step = (last - first) / count
  if count > MOST_EDGES_FROM_HOST and call.target.widest == "double" then
    return call:compute(tree.cast(tree.apply(ROWS.edge, "double", tree.index(shapes.of { count + 1 }),
      tree.scalar(count, "long"), tree.scalar(last, "double"), tree.scalar(step, "double"),
      tree.scalar(first, "double")), dtype))
  end
  local edges = require("clw").array(dtype, count + 1)
  for at = 0, count - 1 do edges[at + 1] = at * step + first end
  edges[count + 1] = last
  return call.context:buffer(edges, { label = call.name })
end

---@param call clw.internal.Call
---@param dtype string A float type.
---@param each_part clw.internal.EachPart
---@return number least
---@return number greatest
local function range_of(call, dtype, each_part)
  local least, greatest = math.huge, -math.huge
  each_part(function(part)
    if part.shape.count == 0 then return end
    local values = tree.cast(part, dtype)
    local low, high = reduce.extreme(call, "min", values), reduce.extreme(call, "max", values)
    if low - low ~= 0 or high - high ~= 0 then
      call:refuse(("x holds %s, so it has no finite range"):format(low ~= low and "NaN" or "an infinity"),
        "give one, as in {range = {0, 1}}; elements outside it are left out")
    end
    least, greatest = math.min(least, low), math.max(greatest, high)
  end)
  if least > greatest then return 0, 1 end
  return least, greatest
end

---@param call clw.internal.Call
---@param dtype string
---@param count integer
---@param each_part clw.internal.EachPart
---@return clw.internal.Binning
local function even_bins(call, dtype, count, each_part)
  dtype = types.scalars[dtype].float and dtype or call.target.widest
  local first, last = table.unpack(call.options.range or { range_of(call, dtype, each_part) })
  first, last = first + 0.0, last + 0.0
  if first == last then first, last = first - 0.5, last + 0.5 end
  local magnitude, width = math.max(-first, last), (last - first) / count
  if magnitude > LARGEST[dtype] then dtype = magnitude > LARGEST.float and call.target.widest or "float" end
  if magnitude > LARGEST[dtype] or width == math.huge then
    call:refuse(("the range from %g to %g is too wide for %s"):format(first, last, dtype), "give a narrower range")
  end
  local binning = { edges = even_edges(call, dtype, first, last, count), dtype = dtype }
  -- Rounding moves an edge, and the guess, by a few times this much.
  local rounding = math.max(magnitude * EPSILON[dtype], SMALLEST_NORMAL[dtype])
  if width > 6 * rounding and last - first < LARGEST[dtype] / 4 and count < 1 << 31 then
    binning.first, binning.scale = first, 1 / width
  end
  return binning
end

---@param call clw.internal.Call
---@param dtype string
---@param given number[]|clw.Memory
---@return clw.internal.Binning
local function given_bins(call, dtype, given)
  local edges
  if type(given) == "table" then
    local whole = true
    for _, edge in ipairs(given) do whole = whole and math.type(edge) == "integer" end
    edges = call.context:buffer(whole and "long" or call.target.widest, given, { label = call.name })
  else
    edges = call:compute(call:operand("bins", given))
  end
  if #edges.shape ~= 1 or #edges < 2 then
    call:refuse(("the edges in bins have the shape %s"):format(shapes.show(edges.shape)),
      "give two or more, in one dimension")
  end
  local node, count = results.node(edges), #edges - 1
  local descends, at = reduce.extreme(call, "max",
    tree.apply(ROWS.descends, "int", views.slice(node, { { 0, count } }), views.slice(node, { { 1, count } })))
  if descends ~= 0 then
    call:refuse(("edge %d in bins is %s, and the next is %s"):format(at, edges[at], edges[at + 1]),
      "give the edges in ascending order")
  end
  return { edges = edges, dtype = types.promote(dtype, edges.dtype, call.target.widest) }
end

---@param call clw.internal.Call
---@param totals clw.Memory
---@param binning clw.internal.Binning
---@param part clw.internal.Node
---@param weights? clw.internal.Node
local function add_part(call, totals, binning, part, weights)
  local count, x = #totals, tree.cast(part, binning.dtype)
  local edges = tree.cast(results.node(binning.edges), binning.dtype)
  local last = views.slice(edges, { count }) -- The last bin holds its upper edge too.
  if not binning.scale then
    local places <close> = search.places(call, views.slice(edges, { { 0, count } }), x, true)
    return bins.add(call, totals, tree.apply(ROWS.searched, "long", results.node(places), x, last), weights)
  end
  local real = types.computed(binning.dtype)
  local guess = tree.apply(ROWS.guess, "int", x, tree.scalar(binning.first, real), tree.scalar(binning.scale, real),
    tree.scalar(count - 1, real))
  local lower, upper = tree.gather(edges, guess), tree.gather(views.slice(edges, { { 1, count } }), guess)
  bins.add(call, totals, tree.apply(ROWS.corrected, "int", guess, x, lower, upper, last), weights)
end

---Takes over the totals, and gives sums of floats the type of their weights.
---@param call clw.internal.Call
---@param totals clw.Memory
---@param weight? string
---@return clw.Memory
local function finished(call, totals, weight)
  if not weight or weight == totals.dtype or not types.scalars[weight].float then return totals end
  local wide <close> = totals
  return call:compute(tree.cast(results.node(wide), weight))
end

---The histogram, by the call's options, of an input that comes in parts. Only finding a range takes a second pass.
---@param call clw.internal.Call
---@param dtype string
---@param weight? string The type of the weights, if the parts have any.
---@param each_part clw.internal.EachPart
---@return clw.Memory counts
---@return clw.Memory edges
function histogram.of_parts(call, dtype, weight, each_part)
  local given = call.options.bins
  local binning = math.type(given) and even_bins(call, dtype, given, each_part) or given_bins(call, dtype, given)
  local totals = bins.zeros(call, #binning.edges - 1, weight)
  each_part(function(part, weights) add_part(call, totals, binning, part, weights) end)
  return finished(call, totals, weight), binning.edges
end

---@param call clw.internal.Call
---@param shape clw.internal.Shape
---@return clw.internal.Node? weights
---@return string? dtype
local function weights_for(call, shape)
  if call.options.weights == nil then return nil end
  local weights = apply.promoted(call, { "weights" }, call.options.weights)
  shapes.check_stretches(weights.shape, shape, call.name)
  return weights, weights.dtype --[[@as string]]
end

---@class clw.ops.HistogramOptions: clw.ops.DeviceOptions
---@field bins? integer|number[]|clw.Memory How many bins of equal width, or their ascending edges. Default: 10.
---@field range? number[] The first and the last edge, for a number of bins. Default: the least and greatest element.
---@field weights? clw.Memory|number[] What each element adds to its bin, instead of 1.

---How many elements fall into each bin, and the edges of the bins, as in NumPy. A bin holds its lower edge, and the
---last one its upper edge too. Elements outside the edges, and NaN, are left out.
---@param x clw.Memory
---@param options? clw.ops.HistogramOptions
---@return clw.Memory counts
---@return clw.Memory edges
function methods.histogram(x, options)
  local call = Call.new("ops.histogram", HISTOGRAM, options)
  local node = call:operand("x", x)
  local weights, weight = weights_for(call, node.shape)
  return histogram.of_parts(call, node.dtype --[[@as string]], weight,
    function(take) streaming.each_part(call, { node, weights }, take, { scratch = PART_BYTES }) end)
end

---How many counts it takes to hold each of these longs from 0.
---@param call clw.internal.Call
---@param chosen clw.internal.Node
---@return integer
local function length_for(call, chosen)
  -- As unsigned numbers, those below 0 are the greatest.
  local greatest, position = reduce.extreme(call, "max", tree.cast(chosen, "ulong"))
  local base = call.options.base
  if greatest < 0 or greatest >= MOST_BINS then
    call:refuse(("element %d of indices is %d, which is outside %d to 2^40"):format(position, greatest + base, base),
      greatest + base == 0 and "give {base = 0} for indices that count from 0" or "unique_counts counts any values",
      "clw-out-of-range")
  end
  return greatest + 1 --[[@as integer]]
end

---@class clw.ops.BincountOptions: clw.ops.DeviceOptions
---@field length? integer How many counts there are; an index beyond them raises. Default: up to the greatest index.
---@field weights? clw.Memory|number[] What each index adds to its count, instead of 1.
---@field base? 0|1 The index that the first element counts. Default: 1.

---How often each index occurs: element k counts the ks.
---@param indices clw.Memory Of any integer type.
---@param options? clw.ops.BincountOptions
---@return clw.Memory counts
function methods.bincount(indices, options)
  local call = Call.new("ops.bincount", BINCOUNT, options)
  local node, length, base = call:operand("indices", indices), call.options.length, call.options.base
  local weights, weight = weights_for(call, node.shape)
  local chosen
  if length or node.shape.count == 0 or node.dtype == "bool" or types.scalars[node.dtype].float then
    chosen, length = indices_of.checked(call, "indices", node, length or 0, base), length or 0
  else
    chosen = apply.named(call, "subtract", tree.cast(node, "long"), base)
    length = length_for(call, chosen)
  end
  local totals = bins.zeros(call, length, weight)
  streaming.each_part(call, { chosen, weights }, function(...) bins.add(call, totals, ...) end,
    { scratch = PART_BYTES })
  return finished(call, totals, weight)
end

return histogram
