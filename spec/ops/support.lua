-- What the specs of clw.ops share: contexts for every kernel shape, test data, and comparisons.
local assert = require "luassert"
local clw = require "clw"
local Target = require "clw.internal.array.target"
local h = require "spec.support.helper"

local support = {}

support.ALL_TYPES = { "char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "half", "float", "double" }

function support.needs_doubles(ctx) h.needs(ctx.device.extensions.cl_khr_fp64, "doubles") end

local LOW_LIMITS = { max_work_group_size = 64, local_mem_size = 16 * 1024 }

-- A device gets one set of kernels, so the others are forced on it here.
local VARIANTS = {
  { name = "as the device prefers", main = true },
  { name = "in portable groups of 64", limits = LOW_LIMITS, force = { shape = "gpu", chained = false, ptx = false } },
  { name = "with chained work-groups", only = "pocl", chains = true, force = { shape = "gpu", chained = true } },
  { name = "under low limits", only = "nvidia", limits = LOW_LIMITS },
  { name = "in groups of one", except = "pocl", limits = { max_work_group_size = 16 } },
}

--- Calls `define(variant)` for each set of kernels that this driver can run. `variant.open()` makes its context.
function support.each_variant(define, has_chains)
  for _, variant in ipairs(VARIANTS) do
    if (variant.only or h.driver) == h.driver and variant.except ~= h.driver
      and (has_chains or h.soak or not variant.chains) then
      local function open()
        local ctx = h.shared_context { limits = variant.limits }
        for key, value in pairs(variant.force or {}) do Target.of(ctx)[key] = value end
        return ctx
      end
      -- Builds are slow on CPUs, so every type is tried there only in a soak.
      local function types(main, others)
        local all = h.soak or h.driver == "nvidia" and variant.main
        return h.usable_types(all and support.ALL_TYPES or variant.main and main or others)
      end
      define { name = variant.name, main = variant.main, open = open, types = types }
    end
  end
end

--- None, one, a few, primes on both sides of a tile, and several whole tiles.
support.LENGTHS = h.driver == "oclgrind" and { 0, 1, 67, 2053 } or { 0, 1, 2, 67, 4099, 32768, 70001 }

local BITS = { char = 8, uchar = 8, short = 16, ushort = 16, int = 32, uint = 32, long = 64, ulong = 64 }

function support.is_float(dtype) return BITS[dtype] == nil end

--- An integer as the type would store it. Floats pass through.
function support.wrap(dtype, value)
  local bits = BITS[dtype] or 64
  if bits == 64 then return value end
  value = value & (1 << bits) - 1
  return dtype:sub(1, 1) ~= "u" and value >= 1 << bits - 1 and value - (1 << bits) or value
end

--- The order of the type's values; a ulong is held as its bit pattern.
function support.less(dtype)
  return dtype == "ulong" and math.ult or function(a, b) return a < b end
end

--- Seeded values: integers over their whole type, and for floats small whole numbers, whose sums are exact.
function support.values(dtype, count, seed)
  math.randomseed(count, seed or 0)
  return h.list(count, function()
    return support.is_float(dtype) and math.random(-4, 4) + 0.0 or support.wrap(dtype, math.random(0))
  end)
end

local GUARD, MARGIN = 77, 5

--- A buffer view of the values that starts `offset` elements into its memory, with guard values on both sides.
function support.view(ctx, dtype, values, offset)
  local all = table.move(values, 1, #values, offset + 1, h.list(offset + #values + MARGIN, GUARD))
  return ctx:buffer(dtype, all):slice(offset + 1, offset + #values)
end

--- Asserts that memory holds exactly these values, NaN being equal to NaN, or comes within `tolerance` of them.
function support.holds(expected, memory, tolerance)
  local actual = memory:totable()
  assert.equal(#expected, #actual)
  for at, wanted in ipairs(expected) do
    local got = actual[at]
    if not (got == wanted or got ~= got and wanted ~= wanted or tolerance and math.abs(got - wanted) <= tolerance) then
      error(("element %d of %d %s is %s instead of %s"):format(at, #expected, memory.dtype, got, wanted), 2)
    end
  end
end

--- Asserts that a view from `support.view` holds these values, and that nothing beside it was written.
function support.view_holds(expected, view)
  support.holds(table.move(expected, 1, #expected, view.offset + 1, h.list(#view.base, GUARD)), view.base)
end

--- Calls `try(length, offset)` for every length, both aligned and not.
function support.each_length(try)
  for _, length in ipairs(support.LENGTHS) do
    try(length, 0)
    try(length, 3)
  end
end

--- Runs Python with each of the memories as a NumPy array of its name, and returns what it prints.
function support.numpy(memories, source)
  local folder, lines = h.temp_dir(), { "import numpy as np" }
  for name, memory in pairs(memories) do
    local path = ("%s/%s.npy"):format(folder, name)
    clw.save(path, memory)
    lines[#lines + 1] = ("%s = np.load(%q, mmap_mode='r')"):format(name, path)
  end
  return h.python(table.concat(lines, "\n") .. "\n" .. source).stdout
end

return support
