-- Stable sorts of dense rows, in place. Long rows get a radix sort, one byte of the key in each pass, and short ones
-- a single launch that takes many at a time.
local Call = require "clw.internal.ops.call"
local checks = require "clw.internal.checks"
local prefix = require "clw.internal.ops.prefix"
local sizes = require "clw.internal.array.sizes"
local types = require "clw.internal.array.types"

local DIGITS, TEAM = 256, 32 -- as in kernels/sort.cl and sort_gpu.cl
local INFINITY_BITS = { half = "0x7C00", float = "0x7F800000", double = "0x7FF0000000000000" }
local NO_VALUES = { size = 0, align = 0 }

local sort_rows = {
  -- A 32-bit link spends two bits on its state, so longer arrays count in 64 bits.
  longest_short_index = (1 << 30) - 1,
}

---@class clw.internal.Sorting
---@field keys clw.Memory
---@field values? clw.Memory As many as there are keys, and they move with those.
---@field length? integer Of a row. Default: all keys are one row.
---@field descending? boolean
---@field greatest? integer What no key exceeds, if they are unsigned. It can save passes.

---@param dtype string
---@param value_size integer 0 without values.
---@param value_align integer
---@return table
local function defines_for(dtype, value_size, value_align)
  local facts = types.scalars[dtype]
  local defines = { KEY = types.unsigned(facts.size), INFINITY_BITS = INFINITY_BITS[dtype], SIGNED = facts.signed }
  return value_size > 0 and types.define_item(defines, value_size, value_align) or defines
end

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
---@param value_size integer
---@param value_align integer
local function plan_radix(target, dtype, index, value_size, value_align)
  local defines = defines_for(dtype, value_size, value_align)
  defines.INDEX, defines.LONG_INDEX = index, index == "ulong"
  if target.shape == "cpu" then
    defines.RUN = sizes.cpu.sort_run
    local kernels = target:build { files = { "sort", "sort_cpu" }, defines = defines }
    return { kernels = kernels, group = 1, tile = defines.RUN }
  end
  defines.GROUP, defines.KEYS = fit_tile(target, math.max(types.size(dtype), math.min(value_align, 8)), value_size > 0)
  defines.SUM, defines.LOOK_BACK = "uint", sizes.gpu.sort_look_back
  defines.CHAINED, defines.NVIDIA_PTX = target.chained, target.ptx
  local kernels = target:build { files = { "sort", "group_scan", "sort_gpu" }, defines = defines }
  return { kernels = kernels, group = defines.GROUP, tile = defines.GROUP * defines.KEYS }
end

---The keys and values trade places with a spare copy in each pass.
---@param call clw.internal.Call
---@param sorting clw.internal.Sorting
---@param length integer
---@param flip integer
---@param value {size: integer, align: integer}
local function sort_long(call, sorting, length, flip, value)
  local keys, values, chained = sorting.keys, sorting.values, call.target.chained
  local count, passes = #keys, keys.element_size
  while sorting.greatest and passes > 1 and sorting.greatest >> 8 * (passes - 1) == 0 do passes = passes - 1 end
  local index = count > sort_rows.longest_short_index and "ulong" or "uint"
  local plan = call.target:plan(plan_radix, keys.dtype, index, value.size, value.align)
  local tally, scatter = plan.kernels.tally, plan.kernels.scatter
  local rows, row_tiles = count // length, Call.cover(length, plan.tile)
  local tiles = rows * row_tiles

  -- Everything is allocated and built before the first pass, so a failure leaves the data as it was.
  local spare_keys <close> = call:buffer(keys.dtype, count)
  local spare_values <close> = values and call:buffer(values.struct or values.dtype, count)
  local starts <close> = call:buffer(index, DIGITS * (chained and rows * keys.element_size or tiles))
  local links <close> = chained and call:buffer(index, DIGITS * (tiles + 1)) or nil

  if chained then
    local parts = math.min(row_tiles, Call.cover(sizes.gpu.sort_tally_groups_per_unit * call.target.units, rows))
    call:launch(tally, rows * parts, plan.group, length, parts, 0, flip, keys, keys.offset,
      starts:fill(0, call:command()))
    prefix.sum_in_place(call, starts, true)
  end
  local from, to = { keys, values }, { spare_keys, spare_values }
  for pass = 0, passes - 1 do
    local rest = { starts, links and links:fill(0, call:command()) }
    if not chained then
      call:launch(tally, tiles, plan.group, length, row_tiles, pass, flip, from[1], from[1].offset, starts)
      prefix.sum_in_place(call, starts, true)
    end
    if values then table.move({ from[2], from[2].offset, to[2], to[2].offset }, 1, 4, #rest + 1, rest) end
    call:launch(scatter, tiles, plan.group, length, row_tiles, pass, flip, from[1], from[1].offset, to[1], to[1].offset,
      table.unpack(rest))
    from, to = to, from
  end
  if passes % 2 == 1 then
    for at, sorted in ipairs(from) do to[at]:slice(1):write_async(sorted, call:command()) end
  end
end

---@param target clw.internal.Target
---@return integer
local function longest_short_row(target)
  if target.shape == "cpu" then return sizes.cpu.sort_short_row end
  local longest = sizes.gpu.sort_short_keys * target.group
  while longest * (8 + 2) > target.local_memory do longest = longest // 2 end -- a rank and an origin
  return longest
end

---@param target clw.internal.Target
---@param dtype string
---@param value_size integer
---@param value_align integer
local function plan_short(target, dtype, value_size, value_align)
  local defines = defines_for(dtype, value_size, value_align)
  defines.LONGEST, defines.GROUP = longest_short_row(target), target.shape == "cpu" and 1 or target.group
  local kernels = target:build { files = { "sort", "sort_short_" .. target.shape }, defines = defines }
  return { kernel = kernels.sort_short, group = defines.GROUP,
    tile = target.shape == "cpu" and sizes.cpu.run or defines.LONGEST }
end

---@param call clw.internal.Call
---@param sorting clw.internal.Sorting
---@param length integer
---@param flip integer
---@param value {size: integer, align: integer}
local function sort_short(call, sorting, length, flip, value)
  local keys, values = sorting.keys, sorting.values
  local plan = call.target:plan(plan_short, keys.dtype, value.size, value.align)
  local rows = plan.tile
  while rows * length > plan.tile do rows = rows // 2 end
  call:launch(plan.kernel, Call.cover(#keys, rows * length), plan.group, #keys, length, rows, flip, keys, keys.offset,
    table.unpack { values, values and values.offset })
end

---@param call clw.internal.Call
---@param sorting clw.internal.Sorting
function sort_rows.sort(call, sorting)
  local keys, values = sorting.keys, sorting.values
  local length = sorting.length or #keys
  if #keys == 0 or length == 1 then return end
  local sort = length <= longest_short_row(call.target) and sort_short or sort_long
  sort(call, sorting, length, sorting.descending and -1 >> 64 - 8 * keys.element_size or 0,
    values and checks.type_facts(values.struct or values.dtype) or NO_VALUES)
end

return sort_rows
