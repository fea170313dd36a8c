-- Totals that grow by counting or by weights, over any number of inputs, and come out the same on every run.
local Call = require "clw.internal.ops.call"
local scatter = require "clw.internal.ops.scatter"
local sizes = require "clw.internal.array.sizes"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"
local views = require "clw.internal.array.views"

local CACHE_LINE = 16 -- totals
local MOST_FOR_A_GROUP = 1 << 31 -- it counts in 32 bits

local bins = {}

---The type of the totals for weights of this type, or for counts.
---@param call clw.internal.Call
---@param weight? string
---@return string
function bins.total_type(call, weight)
  local kind = weight and types.kind(weight)
  return kind == "float" and call.target.widest or kind == "unsigned" and "ulong" or "long"
end

---@param call clw.internal.Call
---@param count integer
---@param weight? string
---@return clw.Memory totals
function bins.zeros(call, count, weight)
  return call:buffer(bins.total_type(call, weight), count):fill(0, call:command())
end

---Whether weights go straight into totals of this type, one after another. A float would lose small ones that way.
---@param call clw.internal.Call
---@param dtype string
---@return boolean
function bins.adds_directly(call, dtype) return call.target.shape == "cpu" and dtype ~= "float" end

---@param target clw.internal.Target
---@param bin clw.internal.Form
---@param weight clw.internal.Form|false
---@param dtype string
local function plan_cpu(target, bin, weight, dtype)
  return target:build { files = { "bins_cpu" }, loaders = weight and { bin = bin, weight = weight } or { bin = bin },
    defines = { SUM = types.accumulated(dtype), WEIGHTED = weight and true, RUN = sizes.cpu.run } }
end

---@param call clw.internal.Call
---@param totals clw.Memory
---@param chosen clw.internal.Node
---@param weights? clw.internal.Node
local function add_on_cpu(call, totals, chosen, weights)
  local bin, count = call:loader(chosen), chosen.shape.count
  local weight = weights and call:loader(tree.cast(views.broadcast(weights, chosen.shape), totals.dtype))
  local kernels = call.target:plan(plan_cpu, bin.form, weight and weight.form or false, totals.dtype)
  -- A further row of totals must be worth clearing and merging.
  local parts = math.max(math.min(call.target.units, count // math.max(4 * #totals, sizes.cpu.run)), 1)
  local stride = #totals + CACHE_LINE
  local spare <close> = call:buffer(types.accumulated(totals.dtype), math.max((parts - 1) * stride, 1))
  call:launch(kernels.tally, parts, 1, count, #totals, totals, spare, stride, bin:arguments(weight))
  if parts > 1 then
    call:launch(kernels.merge, Call.cover(#totals, sizes.cpu.run), 1, parts - 1, #totals, totals, spare, stride)
  end
end

---@param target clw.internal.Target
---@param bin clw.internal.Form
---@param slots integer
---@param cached boolean
local function plan_gpu(target, bin, slots, cached)
  local defines = { GROUP = target.group, WIDTH = 4, PACKS = 2, SLOTS = slots, CACHED = cached }
  local kernels = target:build { files = { "group_tile", "bins_gpu" }, defines = defines, loaders = { bin = bin } }
  return { kernel = kernels.tally, tile = target.group * defines.WIDTH * defines.PACKS }
end

---@param call clw.internal.Call
---@param totals clw.Memory
---@param chosen clw.internal.Node
local function count_on_gpu(call, totals, chosen)
  local target, bin, count, slots = call.target, call:loader(chosen), chosen.shape.count, sizes.gpu.bin_slots
  while slots * 2 * 4 >= target.local_memory do slots = slots // 2 end -- a count and an owner
  local plan = target:plan(plan_gpu, bin.form, slots, #totals > slots)
  local groups = math.min(Call.cover(count, plan.tile), sizes.gpu.bin_groups_per_unit * target.units)
  call:launch(plan.kernel, math.max(groups, Call.cover(count, MOST_FOR_A_GROUP)), target.group, count, #totals, totals,
    bin:arguments())
end

---Adds 1, or its weight, to the total that each element names. One that names none is left out.
---@param call clw.internal.Call
---@param totals clw.Memory A whole buffer of `bins.total_type`.
---@param chosen clw.internal.Node Integers from 0.
---@param weights? clw.internal.Node They stretch to its shape.
function bins.add(call, totals, chosen, weights)
  if chosen.shape.count == 0 or #totals == 0 then return end
  if bins.adds_directly(call, totals.dtype) then
    add_on_cpu(call, totals, chosen, weights)
  elseif weights then
    scatter.add(call, totals, chosen, weights)
  else
    count_on_gpu(call, totals, chosen)
  end
end

return bins
