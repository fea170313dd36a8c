-- Data going up, through a light kernel and back: clw.tile beside plain C and PyOpenCL.
--   make bench-tile [BENCH_ARGS="[sweep] [SIZE]"]     `sweep` tries tile sizes and depths instead
local clw = require "clw"
local baseline = require "bench.tile_baseline"
local support = require "bench.support"
local text = require "clw.internal.text"

local SOURCE = "kernel void increment(global uint *x) { x[get_global_id(0)] += 1; }"
local MiB = 1 << 20
local LOOP_TILE = 32 * MiB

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

---The tile size and depth at which the C pipeline is fastest.
local function tune_c(array)
  local contenders, settings, best = {}, {}, nil
  for _, tile_bytes in ipairs { 8 * MiB, 16 * MiB, 32 * MiB, 64 * MiB } do
    for depth = 2, 4 do
      local name = tile_bytes .. "x" .. depth
      contenders[name], settings[name] = in_c("pipeline", array, tile_bytes, depth), { tile_bytes, depth }
    end
  end
  local seconds = support.interleave(contenders, { rounds = 3 })
  for name in pairs(seconds) do best = (not best or seconds[name] < seconds[best]) and name or best end
  return table.unpack(settings[best])
end

---Runs `{label, contender, bound}` entries together, and shows how many times as fast as each the first one is.
local function compare(title, entries, options)
  local contenders, rows = {}, {}
  for _, entry in ipairs(entries) do contenders[entry[1]] = entry[2] end
  local seconds = support.interleave(contenders, options)
  for _, entry in ipairs(entries) do
    local label = entry[1]
    local ratio = seconds[label] and support.ratio(seconds[label] / seconds[entries[1][1]], "at least", entry[3])
    rows[#rows + 1] = { label, ratio and rate(seconds[label]) or "not installed", entry ~= entries[1] and ratio or "" }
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
        discrete and 3 or nil },
    }, { rounds = 7, seconds = 3 })
  end
end

local function compare_all(ordinary, pinned)
  local python = support.python("pyopencl")
  local words = { python, "bench/tile_pyopencl.py", support.quote(ctx.device.name), support.quote(SOURCE), size }
  local peer <close> = python and support.peer(table.concat(words, " "))
  local function pyopencl(...) return peer and peer:contender(...) end

  if pinned then
    local tile_bytes, depth = tune_c(pinned)
    local c_label = ("C pipeline, %d x %s"):format(depth, text.size(tile_bytes))
    compare("Pinned arrays", {
      { "tile.run", tiled(pinned) },
      { "tile.each", each(pinned) },
      { c_label, in_c("pipeline", pinned, tile_bytes, depth), 0.95 },
      { "PyOpenCL pipeline", pyopencl("pipeline pinned", tile_bytes, depth) },
    }, { rounds = 21, seconds = 5 })
  end
  compare("Ordinary arrays", {
    { "tile.run", tiled(ordinary) },
    { "tile.each", each(ordinary) },
    { "C, untiled", in_c("loop", ordinary, size), discrete and 5 or 1 },
    { "clw, untiled", untiled(ordinary), not discrete and 1 or nil },
    { "C, hand-written tile loop", in_c("loop", ordinary, LOOP_TILE) },
    { "PyOpenCL, untiled", pyopencl("untiled") },
    { "PyOpenCL pipeline", pyopencl("pipeline ordinary", LOOP_TILE, 3) },
  }, { rounds = 7, seconds = 12 })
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
