-- A stable radix sort, one byte of the key in each pass.
local private = require("clw.core").private
local Job = require "clw.internal.ops.job"
local scan = require "clw.internal.ops.scan"
local sizes = require "clw.internal.ops.sizes"
local types = require "clw.internal.ops.types"

local OPTIONS = Job.accepting { "values", "descending" }
local DIGITS, TEAM = 256, 32 -- as in kernels/sort.cl and sort_gpu.cl
local INFINITY_BITS = { half = "0x7C00", float = "0x7F800000", double = "0x7FF0000000000000" }

local sort = {
  -- A 32-bit link spends two bits on its state, so longer arrays count in 64 bits.
  longest_short_index = (1 << 30) - 1,
}

---The largest group, and then the most keys for each work-item, whose tile fits in local memory.
---@param target clw.internal.Target
---@param size integer The bytes of a key, or of a part of a value if that is larger.
---@param has_values boolean
---@return integer group
---@return integer keys
local function fit_tile(target, size, has_values)
  local per_item = (target.ptx and 1 or 2) * DIGITS * 4 // TEAM + 2 * 4 -- counts, masks and scratch
  local spare, group = target.local_memory - DIGITS * 8 - 256, target.group -- less the shifts, the ticket and padding
  while group * per_item > spare // 2 do group = group // 2 end
  local fitting = (spare // group - per_item) // size
  local bytes = has_values and sizes.gpu.sort_pair_bytes or sizes.gpu.sort_key_bytes
  -- Portable ranking has barriers for every key, which makes long tiles slow to compile and no faster.
  local wanted = target.ptx and bytes // math.max(size, 4) or 8
  return group, math.min(fitting, wanted)
end

---@param target clw.internal.Target
---@param dtype string
---@param index "uint"|"ulong"
---@param value_size integer 0 without values.
---@param value_align integer
local function plan_sort(target, dtype, index, value_size, value_align)
  local facts = types.scalars[dtype]
  local defines = {
    KEY = types.unsigned(facts.size),
    INFINITY_BITS = INFINITY_BITS[dtype],
    SIGNED = facts.signed,
    INDEX = index,
    LONG_INDEX = index == "ulong",
  }
  if value_size > 0 then types.define_item(defines, value_size, value_align) end
  if target.shape == "cpu" then
    defines.RUN = sizes.cpu.sort_run
    local kernels = target:build { files = { "sort", "sort_cpu" }, defines = defines }
    return { kernels = kernels, group = 1, tile = defines.RUN }
  end
  defines.GROUP, defines.KEYS = fit_tile(target, math.max(facts.size, math.min(value_align, 8)), value_size > 0)
  defines.SUM, defines.LOOK_BACK = "uint", sizes.gpu.sort_look_back
  defines.CHAINED, defines.NVIDIA_PTX = target.chained, target.ptx
  local kernels = target:build { files = { "sort", "group_scan", "sort_gpu" }, defines = defines }
  return { kernels = kernels, group = defines.GROUP, tile = defines.GROUP * defines.KEYS }
end

---Sorts `keys` and `values`, which trade places with a spare copy in each pass.
---@param job clw.internal.OpsJob
---@param keys clw.Memory
---@param values clw.Memory?
---@param descending boolean
local function compute(job, keys, values, descending)
  local count, passes, chained = #keys, keys.element_size, job.target.chained
  local index = count > sort.longest_short_index and "ulong" or "uint"
  local value = values and private.dtype(values.struct or values.dtype) or { size = 0, align = 0 }
  local plan = job.target:plan(plan_sort, keys.dtype, index, value.size, value.align)
  local tally, scatter, tiles = plan.kernels.tally, plan.kernels.scatter, Job.cover(count, plan.tile)
  local flip = descending and -1 >> 64 - 8 * passes or 0

  -- Everything is allocated and built before the first pass, so a failure leaves the data as it was.
  local spare_keys <close> = job:buffer(keys.dtype, count)
  local spare_values <close> = values and job:buffer(values.struct or values.dtype, count)
  local starts <close> = job:buffer(index, DIGITS * (chained and passes or tiles))
  local links <close> = chained and job:buffer(index, DIGITS * (tiles + 1)) or nil

  if chained then
    local groups = math.min(tiles, sizes.gpu.sort_tally_groups_per_unit * job.target.units)
    job:launch(tally, groups, plan.group, count, 0, flip, keys.base, keys.offset, starts:fill(0, job:command()))
    scan.compute(job, starts, starts, true, 0)
  end
  local from, to = { keys, values }, { spare_keys, spare_values }
  for pass = 0, passes - 1 do
    local rest = { starts, links and links:fill(0, job:command()) }
    if not chained then
      job:launch(tally, tiles, plan.group, count, pass, flip, from[1].base, from[1].offset, starts)
      scan.compute(job, starts, starts, true, 0)
    end
    if values then table.move({ from[2].base, from[2].offset, to[2].base, to[2].offset }, 1, 4, #rest + 1, rest) end
    job:launch(scatter, tiles, plan.group, count, pass, flip, from[1].base, from[1].offset, to[1].base, to[1].offset,
      table.unpack(rest))
    from, to = to, from
  end
  if passes == 1 then
    for at, sorted in ipairs(from) do to[at]:slice(1):write_async(sorted, job:command()) end
  end
end

---@param keys clw.Memory
---@param options? clw.ops.SortOptions
---@return clw.Memory
function sort.run(keys, options)
  local job = Job.new("ops.sort", options, OPTIONS)
  local values, descending = job.options.values, job:flag("descending")
  job:admit("keys", keys, true)
  job:require_writable("keys", keys)
  if values ~= nil then
    job:admit_items("values", values)
    job:require_writable("values", values)
    job:require_shape("values", values, keys.shape, "keys")
    job:require_apart("values", values, "keys", keys)
  end
  job:start()
  if #keys > 1 then compute(job, keys, values, descending) end
  return keys
end

return sort
