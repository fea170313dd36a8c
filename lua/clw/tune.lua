local clw = require "clw"
local Cache = require "clw.internal.tune.cache"
local chart = require "clw.internal.tune.chart"
local notes = require "clw.internal.tune.notes"
local progress = require "clw.internal.progress"
local Runner = require "clw.internal.tune.runner"
local search = require "clw.internal.tune.search"
local Sweep = require "clw.internal.tune.sweep"

---@class clw.tune.Options
---@field context clw.Context Where the kernel runs.
---@field source string|clw.ProgramSource What `ctx:program` takes.
---@field name? string The kernel, if the source has several.
---@field range clw.Range|fun(defines: table, group: any): clw.Range The range of each launch.
---@field args? any[]|fun(defines: table, group: any): any[] The kernel's arguments. Those that it writes are put back.
---@field defines? table<string, any> For each macro a list of values to try, or one fixed value.
---@field groups? (integer|integer[])[]|fun(defines: table): table A list of groups to try. Default: that of the range.
---@field where? fun(defines: table, group: any): any Leaves out, before any build, those for which it is false or nil.
---@field expect? clw.tune.Expected What arguments must hold after a launch. A combination that differs is skipped.
---@field check? fun(defines: table, group: any, args: any[]): any Runs after a launch. False, nil or an error skips.
---@field repeats? integer Timed launches of each combination, after one to warm up. Default: 7.
---@field seconds? number A time limit, within which it searches instead of trying everything.
---@field cache? string A file that keeps the result, so that the same call times nothing again.
---@field progress? boolean|fun(done: integer, total: integer) Default: a bar on a terminal, if the sweep is long.
---@field include? string|string[] As for `ctx:program`.
---@field types? clw.Struct[] As for `ctx:program`.
---@field options? string As for `ctx:program`.

---The right results of a launch, compared by `ops.compare`: `{[3] = product, rtol = 1e-4}`.
---@class clw.tune.Expected
---@field [integer] clw.ops.Operand What the argument of that number must hold.
---@field rtol? number As for `ops.compare`.
---@field atol? number As for `ops.compare`.

---@class clw.tune.Trial
---@field defines table<string, any> The value of each macro.
---@field group? integer|integer[] The group as it was given; `nil` if clw chose one.
---@field seconds? number The median time on the device, unless it was skipped.
---@field spread? number The seconds between the quartiles of its times.
---@field tied? boolean Whether it is behind the best by no more than their two spreads, which is noise.
---@field kernel? clw.Kernel Of the best only: its build, ready to call.
---@field range? clw.RangeTable Of the best only: its range, with its group.
---@field error? clw.Error Why it was skipped.

---@class clw.tune.Result
---@field [integer] clw.tune.Trial The combinations that ran, fastest first.
---@field best? clw.tune.Trial The first of them; `nil` if every one was skipped.
---@field skipped clw.tune.Trial[] Those that did not build, passed a limit, or failed `expect` or `check`.
---@field untried integer How many combinations `seconds` left no time for.
---@field cached boolean Whether the times come from the file `cache`.
---@field notes string[] What to know before trusting it: ties, defines without effect, trouble with the cache.

---Gives trials their times or their errors: all of them, or those that a search picks.
---@param sweep clw.internal.Sweep
---@param runner clw.internal.Runner
---@param deadline? number
local function measure(sweep, runner, deadline)
  local options, done = sweep.options, 0
  local by_time = deadline and type(options.progress) ~= "function"
  local bar <close> = progress.new(options.progress, { total = by_time and 100 or #sweep.trials, label = "tune" })
  local function try(trial)
    runner:try(trial, deadline)
    done = done + 1
    bar:update(by_time and math.floor(100 - 100 * math.max(deadline - clw.now(), 0) / options.seconds) or done)
  end

  if deadline then
    search(sweep, { now = clw.now, deadline = deadline, try = try, build = function(build) runner:build(build) end })
    if by_time then bar:update(100) end
    return
  end
  for _, build in ipairs(sweep.builds) do
    for _, trial in ipairs(build.trials) do try(trial) end
    runner:drop(build)
  end
end

---@param trials clw.tune.Trial[]
---@return clw.tune.Result
local function ranked(trials)
  local result, places = { skipped = {}, untried = 0 }, {}
  for place, trial in ipairs(trials) do
    places[trial] = place
    if trial.error or trial.seconds then
      table.insert(trial.error and result.skipped or result, trial)
    else
      result.untried = result.untried + 1
    end
  end
  table.sort(result, function(a, b)
    return a.seconds < b.seconds or a.seconds == b.seconds and places[a] < places[b]
  end)
  local best = result[1]
  for at, trial in ipairs(result) do
    trial.tied = at > 1 and trial.seconds - best.seconds <= trial.spread + best.spread
  end
  result.best = best
  return result
end

---Times a kernel for every combination of macro values and groups, by its events, or searches among them for `seconds`.
---The result prints as a bar chart.
---@param options clw.tune.Options
---@return clw.tune.Result
local function tune(options)
  local started = clw.now()
  local sweep = Sweep.new(options)
  options = sweep.options
  local runner <close> = Runner.new(sweep)
  local cache = options.cache and Cache.new(options.cache, sweep)
  local cached = cache and cache:recall(runner) or false
  if not cached then measure(sweep, runner, options.seconds and started + options.seconds) end

  local result = ranked(sweep.trials)
  local best = result.best
  if best then best.kernel, best.range = runner:hand_over(best), sweep:range(best) end
  if cache and best and not cached then cache:store(best.kernel) end
  result.cached = cached
  result.notes = notes(sweep, result, cache and cache.trouble)
  return setmetatable(result, { __tostring = chart })
end

return tune
