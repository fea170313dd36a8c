-- Writes to places that may repeat. A stable sort brings equal places together, so that the result is the same on
-- every run, and the time depends neither on how the places are spread nor on the size of the memory. A CPU only sorts
-- for sums: it sets elements faster one after another.
local Call = require "clw.internal.ops.call"
local checks = require "clw.internal.checks"
local locate = require("clw.core").private.locate
local results = require "clw.internal.array.results"
local sizes = require "clw.internal.array.sizes"
local sort_rows = require "clw.internal.ops.sort_rows"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"
local views = require "clw.internal.array.views"

---@type clw.internal.Row
local AT_MOST = { c = "min((ulong)$1, (ulong)$2)" }

local scatter = {}

---@param target clw.internal.Target
---@param place string
---@param defines table
local function build(target, place, defines)
  defines.PLACE, defines.CHUNK = place, sizes[target.shape].scatter_chunk
  defines.GROUP = target.shape == "cpu" and 1 or target.group
  return { kernels = target:build { files = { "scatter" }, defines = defines }, group = defines.GROUP,
    chunk = defines.CHUNK }
end

---@param target clw.internal.Target
---@param place string
---@param size integer
---@param align integer
local function plan_set(target, place, size, align) return build(target, place, types.define_item({}, size, align)) end

---@param target clw.internal.Target
---@param place string
---@param dtype string
local function plan_add(target, place, dtype)
  return build(target, place, types.define({ SUM = types.accumulated(dtype) }, "OUT", dtype))
end

---Computes both trees, in the order of the places. Those outside become `length`.
---@param call clw.internal.Call
---@param places clw.internal.Node
---@param values clw.internal.Node
---@param length integer
---@return clw.Memory places
---@return clw.Memory values
local function sorted_pairs(call, places, values, length)
  local keys = call:compute(tree.apply(AT_MOST, length < 1 << 32 and "uint" or "ulong", places,
    tree.scalar(length, "long")))
  local moved = call:compute(views.broadcast(values, places.shape))
  sort_rows.sort(call, { keys = keys, values = moved, greatest = length })
  return keys, moved
end

---@param target clw.internal.Target
---@param x clw.internal.Form
---@param place clw.internal.Form
local function plan_serial(target, x, place)
  return target:build { files = { "scatter_serial" }, defines = types.define({}, "OUT", x.dtype),
    loaders = { x = x, place = place } }.set
end

---The tree's values in a new buffer, if it reads the one that is about to be written.
---@param call clw.internal.Call
---@param node clw.internal.Node
---@param memory clw.Memory
---@return clw.Memory?
local function copy_if_reads(call, node, memory)
  local root, reads = locate(memory), false
  tree.each_load(node, function(load) reads = reads or locate(load.memory) == root end)
  return reads and call:compute(node) or nil
end

---@param call clw.internal.Call
---@param memory clw.Memory
---@param places clw.internal.Node
---@param values clw.internal.Node
local function set_serially(call, memory, places, values)
  local own_places <close> = copy_if_reads(call, places, memory)
  local own_values <close> = copy_if_reads(call, values, memory)
  local place = call:loader(own_places and results.node(own_places) or places)
  local x = call:loader(views.broadcast(own_values and results.node(own_values) or values, places.shape))
  call:launch(call.target:plan(plan_serial, x.form, place.form), 1, 1, places.shape.count, memory, memory.offset,
    x:arguments(place))
end

---Of the values for one place, the last stays. The trees may read the memory.
---@param call clw.internal.Call
---@param memory clw.Memory
---@param places clw.internal.Node Flat, from 0, and within the memory.
---@param values clw.internal.Node Of the memory's type. They stretch to the places' shape.
function scatter.set(call, memory, places, values)
  if places.shape.count == 0 then return end
  if call.target.shape == "cpu" then return set_serially(call, memory, places, values) end
  local keys, moved = sorted_pairs(call, places, values, #memory)
  local _ <close> = keys
  local _ <close> = moved
  local item = checks.type_facts(values.dtype)
  local plan = call.target:plan(plan_set, keys.dtype, item.size, item.align)
  call:launch(plan.kernels.set, Call.cover(#keys, plan.chunk * plan.group), plan.group, #keys, keys, moved, #memory,
    memory, memory.offset)
end

---Takes over the places and the values, and releases them.
---@param call clw.internal.Call
---@param memory clw.Memory
---@param places clw.Memory
---@param values clw.Memory
local function add_sorted(call, memory, places, values)
  local _ <close> = places
  local _ <close> = values
  if #places == 0 then return end
  local plan = call.target:plan(plan_add, places.dtype, memory.dtype)
  local chunks = Call.cover(#places, plan.chunk)
  local carried_places <close> = call:buffer(places.dtype, chunks)
  local carried_sums <close> = call:buffer(values.dtype, chunks)
  call:launch(plan.kernels.add, Call.cover(chunks, plan.group), plan.group, #places, places, values, #memory, memory,
    memory.offset, carried_places, carried_sums)
  if chunks > 1 then add_sorted(call, memory, carried_places, carried_sums) end
end

---Adds each value at its place, summing those of one place as a tree. The trees may read the memory.
---@param call clw.internal.Call
---@param memory clw.Memory
---@param places clw.internal.Node Flat, from 0. Those outside the memory are left out.
---@param values clw.internal.Node They stretch to the places' shape.
function scatter.add(call, memory, places, values)
  add_sorted(call, memory, sorted_pairs(call, places, tree.cast(values, types.accumulated(memory.dtype)), #memory))
end

return scatter
