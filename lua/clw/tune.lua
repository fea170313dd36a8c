local clw = require "clw"
local callbacks = require "clw.internal.callbacks"
local chart = require "clw.internal.tune.chart"
local progress = require "clw.internal.progress"
local Sweep = require "clw.internal.tune.sweep"

---@class clw.tune.Options
---@field context clw.Context Where the kernel runs.
---@field source string|clw.ProgramSource What `ctx:program` takes.
---@field name? string The kernel, if the source has several.
---@field range clw.Range|fun(defines: table): clw.Range The range of each launch.
---@field args? any[]|fun(defines: table): any[] The kernel's arguments. Those that it writes are put back afterwards.
---@field defines? table<string, any> For each macro a list of values to try, or one fixed value.
---@field groups? (integer|integer[])[]|fun(defines: table): table A list of groups to try. Default: that of the range.
---@field check? fun(defines: table, group: any, args: any[]): any Runs after a launch. False, nil or an error skips.
---@field repeats? integer Timed launches of each combination, after one to warm up. Default: 7.
---@field progress? boolean|fun(done: integer, total: integer) Default: a bar on a terminal, if the sweep is long.
---@field include? string|string[] As for `ctx:program`.
---@field types? clw.Struct[] As for `ctx:program`.
---@field options? string As for `ctx:program`.

---@class clw.tune.Trial
---@field defines table<string, any> The value of each macro.
---@field group? integer|integer[] The group as it was given; `nil` if clw chose one.
---@field seconds? number The median time on the device, unless it was skipped.
---@field error? clw.Error Why it was skipped.

---@class clw.tune.Result
---@field [integer] clw.tune.Trial The combinations that ran, fastest first.
---@field best? clw.tune.Trial The first of them; `nil` if every one was skipped.
---@field skipped clw.tune.Trial[] Those that did not build, passed a limit or failed `check`.

---Times a kernel for every combination of macro values and groups, by its events. The result prints as a bar chart.
---@param options clw.tune.Options
---@return clw.tune.Result
local function tune(options)
  local sweep = Sweep.new(options)
  local combinations, result = sweep:combinations(), { skipped = {} }
  local total = 0
  for _, combination in ipairs(combinations) do total = total + #combination.trials end
  local bar <close> = progress.new(options.progress, { total = total, label = "tune" })
  local queue <close> = options.context:queue { profiling = true }

  for _, combination in ipairs(combinations) do
    local bench <close>, failure = clw.try(sweep.prepare, sweep, combination.defines, queue)
    for _, trial in ipairs(combination.trials) do
      trial.error = failure or trial.error
      if not trial.error then trial.seconds, trial.error = clw.try(bench.time, bench, trial.group) end
      if trial.error and (trial.error:is("clw-interrupted") or callbacks.raised(trial.error)) then
        error(trial.error, 0)
      end
      table.insert(trial.error and result.skipped or result, trial)
      bar:update(#result + #result.skipped)
    end
  end
  table.sort(result, function(a, b) return a.seconds < b.seconds end)
  result.best = result[1]
  return setmetatable(result, { __tostring = chart })
end

return tune
