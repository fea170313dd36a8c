-- Times a kernel by its event, which leaves out the time spent in Lua and in the queue.
local clw = require "clw"

local ctx <close> = clw.context()
local increment = ctx:kernel [[
  kernel void increment(global float *x) { x[get_global_id(0)] += 1; }]]
local x = ctx:buffer("float", 1 << 16)

increment(#x, x) -- a driver may finish compiling at the first launch

local RUNS = 5
local seconds = {}
for run = 1, RUNS do
  seconds[run] = increment:launch(#x, x):wait().duration
end
table.sort(seconds)
local median = seconds[(RUNS + 1) // 2]
print(("Median of %d runs: %.1f us, %.2f GB/s"):format(RUNS, median * 1e6, 2 * x.size / median / 1e9))

local profile = increment:launch(#x, x):wait():profile()
print(("The last one waited %.1f us before it started"):format((profile.start - profile.queued) / 1e3))

assert(profile.start <= profile.finish and x[#x] == RUNS + 2)
