-- The distinct elements, found as the runs of equal ones in a sorted copy.
local Call = require "clw.internal.ops.call"
local compact = require "clw.internal.ops.compact"
local prefix = require "clw.internal.ops.prefix"
local results = require "clw.internal.array.results"
local sort = require "clw.internal.ops.sort"
local sort_rows = require "clw.internal.ops.sort_rows"
local tree = require "clw.internal.array.tree"
local views = require "clw.internal.array.views"

local OPTIONS = Call.accepting {}

---@type table<string, clw.internal.Row>
local ROWS = {
  starts_run = { c = "($1 == 0) | ($2 != $3)" },
  run_length = { c = "($1 == $2 ? $3 : $4) - $5" },
}

---@class clw.ops.Methods
local methods = {}

---Each element's neighbour, or at the end itself.
---@param node clw.internal.Node
---@param step 1|-1
---@return clw.internal.Node
local function neighbours(node, step)
  return tree.gather(node, views.clamp(tree.index(node.shape, step), 0, node.shape.count - 1))
end

---@class clw.internal.Runs
---@field shape clw.internal.Shape That of the input.
---@field origins clw.internal.Node The flat place in the input of each sorted element.
---@field is_start clw.internal.Node
---@field starts clw.internal.Node

---@type table<string, fun(call: clw.internal.Call, runs: clw.internal.Runs): clw.Memory>
local PARTS = {}

function PARTS.indices(call, runs) return call:compute(sort.from_one(tree.gather(runs.origins, runs.starts))) end

function PARTS.inverse(call, runs)
  local numbers <close>, inverse = call:compute(tree.cast(runs.is_start, "long")), call:buffer("long", runs.shape)
  if #numbers > 0 then prefix.sum_in_place(call, numbers) end
  call:assign(inverse, results.node(numbers), tree.cast(runs.origins, "long"))
  return inverse
end

function PARTS.counts(call, runs)
  local shape = runs.starts.shape
  return call:compute(tree.apply(ROWS.run_length, "long", tree.index(shape, 1), tree.scalar(shape.count, "long"),
    tree.scalar(runs.shape.count, "long"), neighbours(runs.starts, 1), runs.starts))
end

---@param name string
---@param x clw.Memory
---@param options? clw.ops.DeviceOptions
---@param parts string[] What is wanted besides the values.
---@return clw.Memory ...
local function unique(name, x, options, parts)
  local call = Call.new(name, OPTIONS, options)
  local node = call:operand("x", x)
  local flat = views.flattened(node)
  local keys, origins
  if parts[1] and parts[1] ~= "counts" then
    keys, origins = sort.with_origins(call, flat, 1)
  else
    keys = call:compute(flat)
    sort_rows.sort(call, { keys = keys })
  end
  local _ <close> = keys
  local _ <close> = origins
  local sorted = results.node(keys)
  local is_start = tree.apply(ROWS.starts_run, "bool", tree.index(sorted.shape), sorted, neighbours(sorted, -1))
  local starts <close> = compact.places(call, is_start)
  local runs = { shape = node.shape, origins = origins and results.node(origins), is_start = is_start,
    starts = results.node(starts) }
  local found = { call:compute(tree.gather(sorted, runs.starts)) }
  for at, part in ipairs(parts) do found[at + 1] = PARTS[part](call, runs) end
  return table.unpack(found)
end

---The distinct elements, in ascending order. The two zeros are one, and every NaN is distinct.
---@param x clw.Memory
---@param options? clw.ops.DeviceOptions
---@return clw.Memory values
function methods.unique_values(x, options) return (unique("ops.unique_values", x, options, {})) end

---The distinct elements, and how often each occurs.
---@param x clw.Memory
---@param options? clw.ops.DeviceOptions
---@return clw.Memory values
---@return clw.Memory counts
function methods.unique_counts(x, options) return unique("ops.unique_counts", x, options, { "counts" }) end

---The distinct elements, and for each element of `x` its index from 1 among them.
---@param x clw.Memory
---@param options? clw.ops.DeviceOptions
---@return clw.Memory values
---@return clw.Memory inverse_indices
function methods.unique_inverse(x, options) return unique("ops.unique_inverse", x, options, { "inverse" }) end

---The distinct elements, the flat index at which each first occurs, and what `unique_inverse` and `unique_counts` add.
---@param x clw.Memory
---@param options? clw.ops.DeviceOptions
---@return clw.Memory values
---@return clw.Memory indices
---@return clw.Memory inverse_indices
---@return clw.Memory counts
function methods.unique_all(x, options)
  return unique("ops.unique_all", x, options, { "indices", "inverse", "counts" })
end

return { methods = methods }
