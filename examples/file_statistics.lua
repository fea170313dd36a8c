-- Statistics of a file that is larger than the device's budget. With the option `context`, clw.ops streams it.
--   lua5.4 examples/file_statistics.lua [DATA.npy [BUDGET]]
local clw = require "clw"
local ops = clw.ops

local path = arg[1] or "samples.npy"
local ctx <close> = clw.context { budget = arg[2] or arg[1] and "256MiB" or "64KiB" }

if not arg[1] then
  local samples <close> = clw.open(path, "w", { dtype = "float", shape = { 16, 4096 } })
  local row <close> = ctx:buffer("float", 4096)
  for number = 1, 16 do
    ops.random(row, { seed = number, dist = "normal" })
    ops.map("20 + 3 * x", { x = row }, { out = row }):read(samples:rows(number, number))
  end
end

local x <close> = clw.open(path)
local streamed = { context = ctx }
local mean = ops.mean(x, streamed) --[[@as number]]
local deviation = math.sqrt(ops.reduce("(x - mean) * (x - mean)", { x = x, mean = mean }, streamed) / #x)
local outliers = ops.reduce("fabs(x - mean) > limit", { x = x, mean = mean, limit = 3 * deviation }, streamed)
local peak = ops.argmax(x, streamed)

print(("%d values, %d bytes, through a budget of %d bytes"):format(#x, x.size, ctx.budget))
print(("mean %.4f, standard deviation %.4f, %d beyond three of those"):format(mean, deviation, outliers))
print(("least %.4f, greatest %.4f at index %d"):format(ops.min(x, streamed), x[peak], peak))

if not arg[1] then
  os.remove(path)
  assert(math.abs(mean - 20) < 0.1 and math.abs(deviation - 3) < 0.1 and x.size > ctx:memory().peak)
end
