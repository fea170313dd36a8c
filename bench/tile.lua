-- Data going up, through a light kernel and back: clw.tile beside plain C and PyOpenCL.
--   make bench-tile [BENCH_ARGS="[sweep] [SIZE]"]     `sweep` tries tile sizes and depths instead
local clw = require "clw"
local baseline = require "bench.tile_baseline"
local support = require "bench.support"
local text = require "clw.internal.text"

local SOURCE = "kernel void increment(global uint *x) { x[get_global_id(0)] += 1; }"
local MiB = 1 << 20
local PYTHON_TILE = 32 * MiB

local sweep = arg[1] == "sweep" and table.remove(arg, 1)
local size = clw.size(arg[1] or "1GiB") // MiB * MiB
local ctx <close> = clw.context()
local discrete = not ctx.device.host_unified_memory
local increment, c_increment = ctx:kernel(SOURCE), ctx:kernel(SOURCE)

-- Every contender adds 1 to the whole array, so that its contents prove that each did all of its work.
local passes = {}

local function new_array(array)
  array:fill(0)
  passes[array] = 0
  return array
end

local function pass(array, contender)
  return function()
    passes[array] = passes[array] + 1
    return contender()
  end
end

local function verify(array)
  local expected = clw.array("uint", MiB // 4)
  expected:fill(passes[array])
  local bytes = expected:tobytes()
  for first = 1, #array, #expected do
    assert(array:slice(first, first + #expected - 1):tobytes() == bytes, "a contender gave a wrong result")
  end
end

local function call_c(name, array, ...)
  return baseline[name](ctx.handle, ctx.device.handle, c_increment.handle, array.address, array.size, ...)
end

local function in_c(name, array, tile_bytes, depth)
  return pass(array, function() return call_c(name, array, tile_bytes, depth) end)
end

local function tiled(array, options)
  options = options or {}
  options.progress = false
  return pass(array, support.timed(function() clw.tile.run(increment, options, array) end))
end

local function each(array)
  return pass(array, support.timed(function()
    for t, xs in clw.tile.each(ctx, { progress = false }, clw.tile.inout(array)) do increment(t.count, xs) end
  end))
end

local function untiled(array)
  return pass(array, support.timed(function()
    local buffer <close> = ctx:buffer(array)
    increment(#buffer, buffer)
    buffer:read(array)
  end))
end

local function rate(seconds) return text.rate(size / seconds) end

---An entry for `compare`: a C baseline at the fastest of these tile sizes and counts of queues or threads.
local function tuned_c(name, array, tile_sizes, counts, label)
  local contenders, settings, best = {}, {}, nil
  for _, mebibytes in ipairs(tile_sizes) do
    for _, count in ipairs(counts) do
      local key = label:format(count, mebibytes)
      contenders[key], settings[key] = in_c(name, array, mebibytes * MiB, count), { mebibytes * MiB, count }
    end
  end
  local seconds = support.interleave(contenders, { rounds = 3 })
  for key in pairs(seconds) do best = (not best or seconds[key] < seconds[best]) and key or best end
  return { best, contenders[best], is_rival = true }, table.unpack(settings[best])
end

---Runs `{label, contender, is_rival}` entries together, and shows how many times as fast as each the first one is.
---The target is for the fastest rival.
local function compare(title, entries, target, options)
  local contenders, rows, fastest = {}, {}, math.huge
  for _, entry in ipairs(entries) do contenders[entry[1]] = entry[2] end
  local seconds = support.interleave(contenders, options)
  for _, entry in ipairs(entries) do fastest = math.min(fastest, entry.is_rival and seconds[entry[1]] or fastest) end
  for _, entry in ipairs(entries) do
    local label, time = entry[1], seconds[entry[1]]
    local ratio = time and support.ratio(time / seconds[entries[1][1]], "at least", time == fastest and target or nil)
    rows[#rows + 1] = { label, time and rate(time) or "not installed", entry ~= entries[1] and ratio or "" }
  end
  support.report(title, { "", "rate", entries[1][1] .. " is" }, rows)
end

local function compare_transfers(array)
  local buffer <close> = ctx:buffer(array)
  ctx:finish()
  for _, direction in ipairs { "write", "read" } do
    compare(("A plain %s of an ordinary array"):format(direction), {
      { "buffer:" .. direction, support.timed(function() buffer[direction](buffer, array) end) },
      { "the driver's call", function() return call_c("transfer", array, buffer.handle, direction == "write") end,
        is_rival = true },
    }, discrete and 3 or nil, { rounds = 7, seconds = 3 })
  end
end

local function compare_all(ordinary, pinned)
  local python = support.python("pyopencl")
  local words = { python, "bench/tile_pyopencl.py", support.quote(ctx.device.name), support.quote(SOURCE), size }
  local peer <close> = python and support.peer(table.concat(words, " "))
  local function pyopencl(...) return peer and peer:contender(...) end

  if pinned then
    local pipeline, tile_bytes, depth = tuned_c("pipeline", pinned, { 8, 16, 32, 64 }, { 2, 3, 4 },
      "C pipeline, %d x %d MiB")
    compare("Pinned arrays", {
      { "tile.run", tiled(pinned) },
      { "tile.each", each(pinned) },
      pipeline,
      { "PyOpenCL pipeline", pyopencl("pipeline pinned", tile_bytes, depth), is_rival = true },
    }, 0.95, { rounds = 21, seconds = 5 })
  end
  -- Each rival does as clw.tile does: it copies through pinned memory where it must, and not at all where it need not.
  local entries = {
    { "tile.run", tiled(ordinary) },
    { "tile.each", each(ordinary) },
    { "C, in place", in_c("in_place", ordinary), is_rival = true },
    { "PyOpenCL, in place", pyopencl("in_place"), is_rival = true },
  }
  if discrete then
    entries[5] = tuned_c("staged", ordinary, { 2, 8 }, { 8, 16 }, "C, %d threads staging %d MiB")
    entries[6] = { "PyOpenCL pipeline", pyopencl("pipeline ordinary", PYTHON_TILE, 3), is_rival = true }
    entries[7] = { "clw, untiled", untiled(ordinary) }
  end
  compare("Ordinary arrays", entries, 0.95, { rounds = 15, seconds = 6 })
  compare_transfers(ordinary)
end

local function sweep_tiles(title, array)
  local contenders, rows = {}, {}
  for power = 1, 7 do
    rows[power] = { text.size(MiB << power) }
    for depth = 1, 3 do
      contenders[power .. "x" .. depth] = tiled(array, { rows = (MiB << power) // 4, memory = depth * (MiB << power) })
    end
  end
  local seconds = support.interleave(contenders, { rounds = 3 })
  for power, row in ipairs(rows) do
    for depth = 1, 3 do row[depth + 1] = rate(seconds[power .. "x" .. depth]) end
  end
  support.report(title, { "tile", "1 at a time", "2", "3" }, rows)
end

print(("%s up, through a kernel and back on '%s'"):format(text.size(size), ctx.device.name))
local ordinary = new_array(clw.array("uint", size // 4))
local pinned = discrete and new_array(ctx:pinned("uint", size // 4)) or nil
if sweep then
  if pinned then sweep_tiles("Pinned arrays", pinned) end
  sweep_tiles("Ordinary arrays", ordinary)
else
  compare_all(ordinary, pinned)
end
for array in pairs(passes) do verify(array) end
