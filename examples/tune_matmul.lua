-- Searches 1,000 ways to run a matrix product, for a few seconds. With CACHE, a file, a second run times nothing.
--   lua5.4 examples/tune_matmul.lua [SIDE [SECONDS [CACHE]]]
local clw = require "clw"
local ops = clw.ops

local side, seconds = math.tointeger(arg[1]) or 32, tonumber(arg[2]) or 2
local ctx <close> = clw.context()
local function matrix() return ctx:buffer("float", { shape = { side, side } }) end
local a, b, c = ops.random(matrix()), ops.random(matrix()), matrix()
local product = ops.matmul(a, b)

local function arguments(defines, group)
  return { side, a, b, c, clw.local_mem("float", defines.DEPTH * defines.ROWS * group[2]),
    clw.local_mem("float", defines.DEPTH * defines.COLUMNS * group[1]) }
end

local result = clw.tune {
  context = ctx,
  source = { file = (arg[0]:gsub("lua$", "cl")) },
  defines = { ROWS = { 1, 2, 4, 6, 8 }, COLUMNS = { 1, 2, 4, 6, 8 }, DEPTH = { 4, 8, 16, 32 } },
  groups = { { 4, 4 }, { 8, 4 }, { 8, 8 }, { 8, 16 }, { 8, 32 }, { 16, 4 }, { 16, 8 }, { 16, 16 },
    { 32, 4 }, { 32, 8 } },
  where = function(defines, group)
    local args = arguments(defines, group)
    return args[5].size + args[6].size <= ctx.device.local_mem_size
  end,
  range = function(defines)
    return { math.ceil(side / defines.COLUMNS), math.ceil(side / defines.ROWS), round_up = true }
  end,
  args = arguments,
  expect = { [4] = product, rtol = 1e-4 },
  seconds = seconds,
  cache = arg[3],
}
print(result)

local best = assert(result.best)
best.kernel(best.range, table.unpack(arguments(best.defines, best.group)))
assert(ops.compare(c, product, { rtol = 1e-4 }))
print(("the best runs at %.1f GFLOP/s"):format(2e-9 * side ^ 3 / best.seconds))
