-- Streams a file that does not fit in device memory through a kernel, standardizes its columns and finds a quantile.
--   lua5.4 larger_than_memory.lua [FILE_SIZE [BUDGET [RESULT.npy]]]
-- `make demo` runs it with 1GiB and 64MiB. The result is kept only if it is given a name.
local clw = require "clw"

local size, budget, result_path = arg[1] or "2MiB", arg[2] or "512KiB", arg[3]
local count = clw.size(size) // 4

local ctx <close> = clw.context { budget = budget }
print(("Device: %s, with a budget of %s"):format(ctx.device.name, budget))

local scratch = os.tmpname()
local _cleanup <close> = setmetatable({}, {
  __close = function()
    for _, suffix in ipairs { "", "-x.npy", "-y.npy", "-z.npy" } do os.remove(scratch .. suffix) end
  end,
})

-- The data repeats with a prime period, which no tile boundary shares, so Lua can write and check it a block at a time.
local PERIOD = 100003
local block, expected = clw.array("float", PERIOD), clw.array("float", PERIOD)
for i = 1, PERIOD do
  block[i], expected[i] = i, 2 * i + 1
end

print(("\n1. Writing %s of floats to %s-x.npy"):format(size, scratch))
local x <close> = clw.open(scratch .. "-x.npy", "w", { dtype = "float", shape = { count } })
for first = 1, count, PERIOD do
  local part = x:slice(first, math.min(first + PERIOD - 1, count))
  part:write(block:slice(1, #part))
  part:evict()
end

print("\n2. Loading it whole")
local whole, err = clw.try(function() return ctx:buffer(x) end)
if whole then
  print("It fits within this budget.")
  whole:release()
else
  assert(err:is("clw-gpu-oom"), err)
  print(err)
end

print("\n3. Streaming it through a kernel, tile by tile")
local scale = ctx:kernel [[
  kernel void scale(float a, float b, global const float *x, global float *y) {
    size_t i = get_global_id(0);
    y[i] = a * x[i] + b;
  }]]
local y <close> = clw.open(result_path or scratch .. "-y.npy", "w", { dtype = "float", shape = { count } })
print(clw.tile.run(scale, { progress = true }, 2, 1, x, clw.tile.output(y)))
assert(ctx:memory().peak <= clw.size(budget))

print("\n4. Checking")
for first = 1, count, PERIOD do
  local part = y:slice(first, math.min(first + PERIOD - 1, count))
  assert(part:tobytes() == expected:slice(1, #part):tobytes(), "a wrong result in the block at " .. first)
  part:evict()
end
print(("All %d results are right."):format(count))

local COLUMNS = 32
local rows = count // COLUMNS
print(("\n5. Standardizing it as %d columns, with the lines that one would write for a small buffer"):format(COLUMNS))
local X = ctx:stream(x:slice(1, rows * COLUMNS):reshape(rows, COLUMNS))
clw.save(scratch .. "-z.npy", (X - X:mean { axis = 1 }) / X:std { axis = 1 })
local Z = ctx:stream(clw.open(scratch .. "-z.npy"))
local means = Z:mean({ axis = 1 }) --[[@as clw.Memory]]
local drift, spread = means:abs():max(), (Z:std { axis = 1 } - 1):abs():max()
assert(drift < 1e-4 and spread < 1e-4)
print(("In the new file, each mean is within %.0e of 0 and each deviation within %.0e of 1."):format(drift, spread))

print("\n6. Finding an exact quantile")
local quantile = X:quantile(0.99)
-- Each number of the period occurs equally often, and the first few once more.
local function sorted_at(place)
  local times, extra = #X // PERIOD, #X % PERIOD
  return 1 + (place < extra * (times + 1) and place // (times + 1) or (place - extra) // times)
end
local place = (#X - 1) * 0.99
local below, above = sorted_at(math.floor(place)), sorted_at(math.ceil(place))
assert(math.abs(quantile - (below + (above - below) * (place % 1))) < 1e-9)
print(("99%% of the elements are below %.14g, which is right."):format(quantile))
print(("\nThe most device memory in use was %.1f MiB."):format(ctx:memory().peak / 2 ^ 20))
