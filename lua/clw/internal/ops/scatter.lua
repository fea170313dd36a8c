-- Writes to places that may repeat. A stable sort brings equal places together, so that the result is the same on
-- every run, and the time depends neither on how the places are spread nor on the size of the memory.
local Call = require "clw.internal.ops.call"
local checks = require "clw.internal.checks"
local shapes = require "clw.internal.array.shapes"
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
  shapes.check_stretches(values.shape, places.shape, call.name)
  local keys = call:compute(tree.apply(AT_MOST, length < 1 << 32 and "uint" or "ulong", places,
    tree.scalar(length, "long")))
  local moved = call:compute(views.broadcast(values, places.shape))
  sort_rows.sort(call, { keys = keys, values = moved, greatest = length })
  return keys, moved
end

---Of the values for one place, the last stays. The trees may read the memory.
---@param call clw.internal.Call
---@param memory clw.Memory
---@param places clw.internal.Node Flat, from 0, and within the memory.
---@param values clw.internal.Node Of the memory's type. They stretch to the places' shape.
function scatter.set(call, memory, places, values)
  local keys, moved = sorted_pairs(call, places, values, #memory)
  local _ <close>, item = keys, checks.type_facts(values.dtype)
  local _ <close> = moved
  if #keys == 0 then return end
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
