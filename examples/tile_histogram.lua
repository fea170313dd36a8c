-- A histogram of more samples than the device can hold. tile.each lets two kernels work on each tile.
local clw = require "clw"

local SAMPLES, BINS = 100000, 16
local ctx <close> = clw.context { budget = "256KiB" }
local program = ctx:program [[
  kernel void fold(global float *x) {
    x[get_global_id(0)] = fabs(x[get_global_id(0)]);
  }

  kernel void count(global const float *x, int bins, global int *counts) {
    atomic_inc(&counts[min((int)(x[get_global_id(0)] * bins), bins - 1)]);
  }]]
local fold, count = program:kernel("fold"), program:kernel("count")

local samples = clw.array("float", SAMPLES)
for i = 1, SAMPLES do samples[i] = math.random() - math.random() end

-- tile.input lets kernels write a tile, and leaves the array as it is. The counts stay on the device and add up.
local counts = ctx:buffer("int", BINS)
for t, xs in clw.tile.each(ctx, {}, clw.tile.input(samples)) do
  fold(t.count, xs)
  count(t.count, xs, BINS, counts)
end

local expected = clw.array("int", BINS)
for _, sample in ipairs(samples) do
  local bin = math.min(math.floor(math.abs(sample) * BINS) + 1, BINS)
  expected[bin] = expected[bin] + 1
end
for bin, found in ipairs(counts:totable()) do
  print(("%.3f  %6d  %s"):format((bin - 1) / BINS, found, ("#"):rep(found * BINS * 25 // SAMPLES)))
  assert(found == expected[bin])
end
