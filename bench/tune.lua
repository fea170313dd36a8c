-- clw.tune with `seconds` beside trying everything, on the matrix product of examples/tune_matmul.lua.
--   make bench-tune [BENCH_ARGS="side=1024 builds=100 record=FILE"]
-- Each build has ten groups, so 100 builds are all 1,000 combinations. `record` keeps all their times, as a cache.
local clw = require "clw"
local describe = require "clw.internal.tune.describe"
local support = require "bench.support"
local text = require "clw.internal.text"

local SHARE_OF_TIME, TARGET = 1 / 5, 1.10
local FINALISTS = 5
local SIDES, DEPTHS = { 1, 2, 4, 6, 8 }, { 4, 8, 16, 32 }
local GROUPS = { { 4, 4 }, { 8, 4 }, { 8, 8 }, { 8, 16 }, { 8, 32 }, { 16, 4 }, { 16, 8 }, { 16, 16 }, { 32, 4 },
  { 32, 8 } }

local ctx <close> = clw.context { profiling = true }
local on_cpu = ctx.device.type == "cpu"
local settings = { side = on_cpu and 256 or 1024, builds = on_cpu and 10 or 100, record = false }
for _, word in ipairs(arg) do
  local name, value = word:match("^(%a+)=(.+)")
  assert(settings[name] ~= nil, "the arguments are side=N, builds=N and record=FILE")
  settings[name] = name == "record" and value or assert(math.tointeger(value), name .. " must be a whole number")
end

local side = settings.side
local function matrix() return ctx:buffer("float", { shape = { side, side } }) end
local a, b, c = clw.ops.random(matrix()), clw.ops.random(matrix()), matrix()
local product = a:matmul(b)
local file <close> = assert(io.open("examples/tune_matmul.cl"))
local source = file:read("a")

-- Fewer builds are spread over all the values: 37 shares no factor with 100.
local chosen, count = {}, 0
for _, rows in ipairs(SIDES) do
  for _, columns in ipairs(SIDES) do
    for _, depth in ipairs(DEPTHS) do
      chosen[("%d %d %d"):format(rows, columns, depth)], count = count * 37 % 100 < settings.builds, count + 1
    end
  end
end

local function arguments(defines, group)
  return { side, a, b, c, clw.local_mem("float", defines.DEPTH * defines.ROWS * group[2]),
    clw.local_mem("float", defines.DEPTH * defines.COLUMNS * group[1]) }
end

---Each call gives the kernel a new name, so that no build comes from the driver's cache.
---@param options table What differs between the calls.
---@return clw.tune.Result
---@return number seconds
local function tune(options)
  options.context, options.args, options.expect = ctx, arguments, { [4] = product, rtol = 1e-4 }
  options.source = source:gsub("matmul", ("matmul_%x"):format(math.random(0)))
  if not options.defines then
    options.defines, options.groups = { ROWS = SIDES, COLUMNS = SIDES, DEPTH = DEPTHS }, GROUPS
    options.where = function(d) return chosen[("%d %d %d"):format(d.ROWS, d.COLUMNS, d.DEPTH)] end
  end
  options.range = function(d) return { math.ceil(side / d.COLUMNS), math.ceil(side / d.ROWS), round_up = true } end
  local started = clw.now()
  return clw.tune(options), clw.now() - started
end

---@param trial clw.tune.Trial
---@return fun(): number
local function contender(trial)
  local best = assert(tune { defines = trial.defines, groups = { trial.group }, repeats = 1 }.best)
  local args = arguments(best.defines, best.group)
  return function() return best.kernel:launch(best.range, table.unpack(args)):wait().duration end
end

-- The compiler's start and the comparison's kernels would count against whichever came first.
contender { defines = { ROWS = 1, COLUMNS = 1, DEPTH = 4 }, group = GROUPS[1] }
local all, all_seconds = tune { cache = settings.record or nil }
local found, found_seconds = tune { seconds = all_seconds * SHARE_OF_TIME }

-- The least of many noisy times is too low, so the winners are timed again, in turns.
local contenders = { found = contender(assert(found.best)) }
for place = 1, math.min(FINALISTS, #all) do contenders[tostring(place)] = contender(all[place]) end
local medians = support.interleave(contenders, { rounds = 31, seconds = 2 })
local winner = "1"
for name, seconds in pairs(medians) do
  if name ~= "found" and seconds < medians[winner] then winner = name end
end

local function row(name, result, seconds, trial, median)
  return { name, #result + #result.skipped, text.duration(seconds), describe.trial(trial), text.duration(median) }
end
support.report(("Tuning a product of side %d on %s"):format(side, ctx.device.name),
  { "", "Tried", "Took", "Best", "Its time" }, {
    row("everything", all, all_seconds, all[tonumber(winner)], medians[winner]),
    row("a search", found, found_seconds, found.best, medians.found),
  })
print(("The search took %.1f%% of the time, and its kernel %s"):format(100 * found_seconds / all_seconds,
  support.ratio(medians.found / medians[winner], "at most", TARGET)))
