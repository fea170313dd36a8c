-- Runs the search of clw.tune on given times, with a clock that only builds and trials move.
local search = require "clw.internal.tune.search"

local landscape = {}

local SIDES, DEPTHS = { 1, 2, 4, 6, 8 }, { 4, 8, 16, 32 }
local GROUPS = { { 4, 4 }, { 8, 4 }, { 8, 8 }, { 8, 16 }, { 8, 32 }, { 16, 4 }, { 16, 8 }, { 16, 16 }, { 32, 4 },
  { 32, 8 } }

--- The 1,000 combinations of examples/tune_matmul.lua, in their order.
function landscape.sweep()
  local sweep = { trials = {}, build_of = {}, builds = {} }
  for _, columns in ipairs(SIDES) do
    for _, depth in ipairs(DEPTHS) do
      for _, rows in ipairs(SIDES) do
        local build = { defines = { COLUMNS = columns, DEPTH = depth, ROWS = rows } }
        table.insert(sweep.builds, build)
        for _, group in ipairs(GROUPS) do
          local trial = { defines = build.defines, group = group }
          sweep.trials[#sweep.trials + 1], sweep.build_of[trial] = trial, build
        end
      end
    end
  end
  return sweep
end

--- `time_of(trial, index)` is nil for one that fails. Returns the time found over the best, and the share of the time
--- of trying everything that the search took.
function landscape.search(time_of, costs, share)
  local sweep, times, best, clock, found = landscape.sweep(), {}, math.huge, 0, math.huge
  for index, trial in ipairs(sweep.trials) do
    times[trial] = time_of(trial, index)
    best = math.min(best, times[trial] or best)
  end
  local everything = #sweep.builds * costs.build + #sweep.trials * costs.trial
  search(sweep, {
    deadline = share * everything,
    now = function() return clock end,
    build = function(build)
      assert(not build.built, "built twice")
      clock, build.built = clock + costs.build, true
    end,
    try = function(trial)
      assert(sweep.build_of[trial].built and not trial.tried, "tried unbuilt, or twice")
      clock, trial.seconds, trial.tried = clock + costs.trial, times[trial], true
      found = math.min(found, trial.seconds or found)
    end,
  })
  return found / best, clock / everything
end

--- A valley at a random place, which is askew to the axes, rough by 8%, and cut by a cliff and by failures.
function landscape.synthetic(seed)
  local state = seed
  local function random()
    state = state * 6364136223846793005 + 1442695040888963407
    return (state >> 11) / 2 ^ 53
  end
  random()
  local ideal = { 3 * random(), 3 * random(), 2 + 3 * random(), 2 + 3 * random(), 2 + 3 * random() }
  local cliff, room = 24 + 40 * random(), 2000 + 6000 * random()
  return function(trial)
    local d, group = trial.defines, trial.group
    local off, loss = {}, 0.08 * random()
    for axis, value in ipairs { d.ROWS, d.COLUMNS, d.DEPTH, group[1], group[2] } do
      off[axis] = math.log(value, 2) - ideal[axis]
      loss = loss + 0.05 * off[axis] ^ 2
    end
    loss = loss + 0.08 * (off[1] + off[2]) ^ 2 + 0.08 * (off[4] + off[5]) ^ 2 + 0.05 * (off[2] + off[4]) ^ 2
    if d.DEPTH * (d.ROWS * group[2] + d.COLUMNS * group[1]) > room then return nil end
    return 1e-3 * math.exp(loss + (d.ROWS * d.COLUMNS > cliff and 1 or 0))
  end
end

return landscape
