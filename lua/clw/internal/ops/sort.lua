-- A stable radix sort, one byte of the key in each pass.
local Call = require "clw.internal.ops.call"
local checks = require "clw.internal.checks"
local scan = require "clw.internal.ops.scan"
local sizes = require "clw.internal.array.sizes"
local types = require "clw.internal.array.types"

local OPTIONS = Call.accepting { values = checks.any, descending = checks.flag }
local DIGITS, TEAM = 256, 32 -- as in kernels/sort.cl and sort_gpu.cl
local INFINITY_BITS = { half = "0x7C00", float = "0x7F800000", double = "0x7FF0000000000000" }

local sort = {
  methods = {},
  -- A 32-bit link spends two bits on its state, so longer arrays count in 64 bits.
  longest_short_index = (1 << 30) - 1,
}

---@class clw.ops.Methods
local methods = sort.methods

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
---@param call clw.internal.Call
---@param keys clw.Memory
---@param values clw.Memory?
---@param descending boolean
local function compute(call, keys, values, descending)
  local count, passes, chained = #keys, keys.element_size, call.target.chained
  local index = count > sort.longest_short_index and "ulong" or "uint"
  local value = values and checks.type_facts(values.struct or values.dtype) or { size = 0, align = 0 }
  local plan = call.target:plan(plan_sort, keys.dtype, index, value.size, value.align)
  local tally, scatter, tiles = plan.kernels.tally, plan.kernels.scatter, Call.cover(count, plan.tile)
  local flip = descending and -1 >> 64 - 8 * passes or 0

  -- Everything is allocated and built before the first pass, so a failure leaves the data as it was.
  local spare_keys <close> = call:buffer(keys.dtype, count)
  local spare_values <close> = values and call:buffer(values.struct or values.dtype, count)
  local starts <close> = call:buffer(index, DIGITS * (chained and passes or tiles))
  local links <close> = chained and call:buffer(index, DIGITS * (tiles + 1)) or nil

  if chained then
    local groups = math.min(tiles, sizes.gpu.sort_tally_groups_per_unit * call.target.units)
    call:launch(tally, groups, plan.group, count, 0, flip, keys, keys.offset, starts:fill(0, call:command()))
    scan.compute(call, starts, starts, true, 0)
  end
  local from, to = { keys, values }, { spare_keys, spare_values }
  for pass = 0, passes - 1 do
    local rest = { starts, links and links:fill(0, call:command()) }
    if not chained then
      call:launch(tally, tiles, plan.group, count, pass, flip, from[1], from[1].offset, starts)
      scan.compute(call, starts, starts, true, 0)
    end
    if values then table.move({ from[2], from[2].offset, to[2], to[2].offset }, 1, 4, #rest + 1, rest) end
    call:launch(scatter, tiles, plan.group, count, pass, flip, from[1], from[1].offset, to[1], to[1].offset,
      table.unpack(rest))
    from, to = to, from
  end
  if passes == 1 then
    for at, sorted in ipairs(from) do to[at]:slice(1):write_async(sorted, call:command()) end
  end
end

---@class clw.ops.SortOptions: clw.ops.DeviceOptions
---@field values? clw.Memory Elements of any type that move with their keys.
---@field descending? boolean Puts the greatest key first.

---Sorts the elements in place, in flat order. Equal keys keep their order, and NaN comes last in both directions.
---@param keys clw.Memory
---@param options? clw.ops.SortOptions
---@return clw.Memory keys
function methods.sort(keys, options)
  local call = Call.new("ops.sort", OPTIONS, options)
  local values, descending = call.options.values, call.options.descending
  call:admit("keys", keys, true)
  call:require_writable("keys", keys)
  if values ~= nil then
    call:admit_items("values", values)
    call:require_writable("values", values)
    call:require_shape("values", values, keys.shape, "keys")
    call:require_apart("values", values, "keys", keys)
  end
  if #keys > 1 then compute(call, keys, values, descending) end
  return keys
end

return sort
