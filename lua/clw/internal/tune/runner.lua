-- Builds and times the trials of clw.tune. It owns the kernels until it hands the best one over.
local clw = require "clw"
local Bench = require "clw.internal.tune.bench"
local callbacks = require "clw.internal.callbacks"
local checks = require "clw.internal.checks"
local macros = require "clw.internal.tune.macros"
local text = require "clw.internal.text"

-- A search stops timing a combination whose launches all take this many times the best so far.
local HOPELESS = 1.5
local FEWEST_REPEATS = 2

---@class clw.internal.Runner
---@field private sweep clw.internal.Sweep
---@field private queue clw.Queue
---@field private kernels table<clw.internal.TuneBuild, clw.Kernel>
---@field private failures table<clw.internal.TuneBuild, clw.Error>
---@field private leader? clw.tune.Trial
local Runner = {}
Runner.__index = Runner

---@param sweep clw.internal.Sweep
---@return clw.internal.Runner
function Runner.new(sweep)
  local queue = sweep.options.context:queue { profiling = true }
  return setmetatable({ sweep = sweep, queue = queue, kernels = {}, failures = {} }, Runner)
end

function Runner:__close()
  for _, kernel in pairs(self.kernels) do kernel:release() end
  self.queue:release()
end

---Like `clw.try`, but lets through what is no fault of a combination.
---@param action function
---@return any value
---@return clw.Error? failure
function Runner.attempt(action)
  local value, failure = clw.try(action)
  if failure and (failure:is("clw-interrupted") or callbacks.raised(failure)) then error(failure, 0) end
  return value, failure
end

---Times that are listed by a value which the compiler never saw would be a wrong result.
---@param kernel clw.Kernel
---@param lists table<string, any>
local function refuse_overridden(kernel, lists)
  for _, name in ipairs(text.keys(lists)) do
    if type(lists[name]) == "table" and #lists[name] > 1 and macros.is_overridden(kernel.program, name) then
      kernel:release()
      checks.refuse(("clw.tune: the source overrides the define %s with its own #define"):format(name),
        "remove that line, or put it between #ifndef and #endif")
    end
  end
end

---Builds on the first call.
---@param build clw.internal.TuneBuild
---@return clw.Kernel? kernel
---@return clw.Error? failure
function Runner:build(build)
  if not self.kernels[build] and not self.failures[build] then
    local given = self.sweep.options
    local settings = { defines = build.defines, include = given.include, types = given.types, options = given.options }
    self.kernels[build], self.failures[build] = Runner.attempt(function()
      local kernel = given.context:kernel(given.source, given.name, settings)
      refuse_overridden(kernel, given.defines or {})
      return kernel
    end)
  end
  return self.kernels[build], self.failures[build]
end

---Releases a build's kernel, unless it is the fastest so far.
---@param build clw.internal.TuneBuild
function Runner:drop(build)
  if not self.kernels[build] or build == self.sweep.build_of[self.leader] then return end
  self.kernels[build]:release()
  self.kernels[build] = nil
end

---@param trial clw.tune.Trial One that ran.
---@return clw.Kernel kernel It is now the caller's.
function Runner:hand_over(trial)
  local build = self.sweep.build_of[trial]
  local kernel = assert(self:build(build))
  self.kernels[build] = nil
  return kernel
end

---@private
---@param trial clw.tune.Trial
---@param kernel clw.Kernel
---@param deadline? number
function Runner:time(trial, kernel, deadline)
  local sweep, leader = self.sweep, self.leader
  local args, range = sweep:args(trial), sweep:range(trial)
  range.queue = self.queue
  local bench <close> = Bench.new {
    kernel = kernel,
    range = range,
    args = args,
    repeats = sweep.options.repeats,
    check = sweep:judge(trial, args),
  }
  trial.seconds, trial.spread = bench:time(deadline and function(times)
    return #times >= FEWEST_REPEATS and (clw.now() > deadline or leader ~= nil and times[1] > HOPELESS * leader.seconds)
  end)
end

---Gives a trial its time or its error.
---@param trial clw.tune.Trial
---@param deadline? number Of a search, which may cut the repeats short.
function Runner:try(trial, deadline)
  local kernel, failure = self:build(self.sweep.build_of[trial])
  trial.error = failure or trial.error
  if kernel and not trial.error then
    trial.error = select(2, Runner.attempt(function() self:time(trial, kernel, deadline) end))
  end
  if trial.error then
    -- Or the script's next `finish` would raise a failed launch again.
    Runner.attempt(function() self.queue:finish() end)
    trial.seconds, trial.spread = nil, nil
  elseif not self.leader or trial.seconds < self.leader.seconds then
    self.leader = trial
  end
end

return Runner
