-- Chooses which combinations clw.tune tries within a time limit.
--
-- A combination is a point, with an axis for each define and for each side of the group. The search starts in the
-- middle, and then mostly takes the untried point that lies nearest to a fast one, preferring values that were fast
-- elsewhere. Every few steps it jumps to the point farthest from all that it knows, so that one valley cannot hold it.
-- After a build it goes on with that build's groups for as long as the build took, since they need no other.
-- Nothing is random: the same times give the same search.
local text = require "clw.internal.text"

-- Times are compared by their logarithms, in which these are given too.
local STEP = 0.3 -- what a point is taken to lose by each step away from a known one
local WORST = 2 -- how far behind the best a point can count, and a failure does
local TREND = 0.2 -- the weight of how a point's values did elsewhere

local FARTHER = 0.25 -- the steps that each place along an axis adds, after the first
local FIRST_JUMPS, JUMP_EVERY = 3, 5

---@class clw.internal.SearchPoint
---@field [integer] integer Its place along each axis.
---@field trial clw.tune.Trial
---@field build clw.internal.TuneBuild
---@field nearest number The steps to the nearest point that was tried.
---@field promise number The least, over the points that ran, of their time and what the steps from there lose.
---@field time? number
---@field tried? boolean

---Each value's place on its axis: numbers by size, and the rest as they come.
---@param values any[] Of every point.
---@return table<any, integer> places
---@return integer count
local function places_of(values)
  local places, numbers, others = {}, {}, {}
  for _, value in ipairs(values) do
    if not places[value] then table.insert(type(value) == "number" and numbers or others, value) end
    places[value] = 0
  end
  table.sort(numbers)
  for place, value in ipairs(table.move(others, 1, #others, #numbers + 1, numbers)) do places[value] = place end
  return places, #numbers
end

---@param trials clw.tune.Trial[]
---@return (fun(trial: clw.tune.Trial): any)[] axes Each gives a trial's value.
local function axes_of(trials)
  local axes = {}
  for at, name in ipairs(text.keys(trials[1].defines)) do axes[at] = function(trial) return trial.defines[name] end end
  for side = 1, 3 do
    axes[#axes + 1] = function(trial)
      local group = trial.group
      return (type(group) == "table" and group or { group })[side] or 1
    end
  end
  return axes
end

---@class clw.internal.Landscape
---@field points clw.internal.SearchPoint[]
---@field points_of table<clw.internal.TuneBuild, clw.internal.SearchPoint[]>
---@field private lengths integer[] Of the axes that have several values.
---@field private known clw.internal.SearchPoint[]
---@field private best number
local Landscape = {}
Landscape.__index = Landscape

---@param sweep clw.internal.Sweep
---@return clw.internal.Landscape
function Landscape.new(sweep)
  local points, points_of, lengths = {}, {}, {}
  for at, trial in ipairs(sweep.trials) do
    local build = sweep.build_of[trial]
    points[at] = { trial = trial, build = build, nearest = math.huge, promise = math.huge }
    points_of[build] = points_of[build] or {}
    table.insert(points_of[build], points[at])
  end
  for _, axis in ipairs(axes_of(sweep.trials)) do
    local values = {}
    for at, trial in ipairs(sweep.trials) do
      local value = axis(trial)
      values[at] = value ~= value and "nan" or value
    end
    local places, length = places_of(values)
    if length > 1 then
      lengths[#lengths + 1] = length
      for at, point in ipairs(points) do point[#lengths] = places[values[at]] end
    end
  end
  local self = { points = points, points_of = points_of, lengths = lengths, known = {}, best = math.huge }
  return setmetatable(self, Landscape)
end

---Takes in the outcome of a point's trial.
---@param tried clw.internal.SearchPoint
function Landscape:record(tried)
  local seconds = tried.trial.seconds
  local time = seconds and math.log(math.max(seconds, 1e-9))
  tried.tried, tried.time, self.known[#self.known + 1] = true, time, tried
  self.best = math.min(self.best, time or math.huge)
  for _, point in ipairs(self.points) do
    local steps = 0
    for axis = 1, #tried do
      local apart = point[axis] - tried[axis]
      if apart ~= 0 then steps = steps + 1 + FARTHER * ((apart < 0 and -apart or apart) - 1) end
    end
    if steps < point.nearest then point.nearest = steps end
    if time and time + STEP * steps < point.promise then point.promise = time + STEP * steps end
  end
end

---For each place of each axis, how much slower than the average its points were. Places next to it count a little.
---@private
---@return number[][]
function Landscape:trends()
  local losses, mean, trends = {}, 0, {}
  for at, point in ipairs(self.known) do
    losses[at] = point.time and math.min(point.time - self.best, WORST) or WORST
    mean = mean + losses[at] / #self.known
  end
  for axis, length in ipairs(self.lengths) do
    local sums, counts, trend = {}, {}, {}
    for place = 0, length + 1 do sums[place], counts[place] = 0, 0 end
    for at, point in ipairs(self.known) do
      local place = point[axis]
      sums[place], counts[place] = sums[place] + losses[at] - mean, counts[place] + 1
    end
    for place = 1, length do
      trend[place] = (sums[place] + (sums[place - 1] + sums[place + 1]) / 4)
        / (1 + counts[place] + (counts[place - 1] + counts[place + 1]) / 4)
    end
    trends[axis] = trend
  end
  return trends
end

---@private
---@param jump boolean
---@return fun(point: clw.internal.SearchPoint): number score The lower, the sooner.
function Landscape:scorer(jump)
  local lengths, trends = self.lengths, self:trends()
  if not self.known[1] then
    return function(point)
      local score = 0
      for axis, length in ipairs(lengths) do score = score + math.abs(point[axis] - (length + 1) / 2) end
      return score
    end
  end
  jump = jump or self.best == math.huge
  return function(point)
    local trend = 0
    for axis = 1, #trends do trend = trend + trends[axis][point[axis]] end
    return jump and trend - point.nearest or point.promise + TREND * trend
  end
end

---@param among clw.internal.SearchPoint[]
---@param jump boolean
---@return clw.internal.SearchPoint? point Nil if all were tried.
function Landscape:choose(among, jump)
  local score, lowest = self:scorer(jump), math.huge
  local chosen
  for _, point in ipairs(among) do
    if not point.tried then
      local own = score(point)
      if own < lowest then chosen, lowest = point, own end
    end
  end
  return chosen
end

---@class clw.internal.SearchMeans
---@field now fun(): number
---@field deadline number
---@field build fun(build: clw.internal.TuneBuild)
---@field try fun(trial: clw.tune.Trial) Sets its `seconds`, unless it fails.

---Tries at least one combination, and starts no other that would probably end after the deadline.
---@param sweep clw.internal.Sweep
---@param means clw.internal.SearchMeans
local function search(sweep, means)
  if not sweep.trials[1] then return end
  local landscape, now = Landscape.new(sweep), means.now
  local built, builds, building, trials, trying = {}, 0, 0, 0, 0
  local function has_time(point)
    return trials == 0 or now() + trying / trials + (built[point.build] and 0 or building / builds) <= means.deadline
  end

  for step = 0, math.huge do
    local point = landscape:choose(landscape.points, step <= FIRST_JUMPS or step % JUMP_EVERY == 0)
    if not point or not has_time(point) then return end
    local build, credit = point.build, 0
    if not built[build] then
      local started = now()
      means.build(build)
      credit = now() - started
      built[build], builds, building = true, builds + 1, building + credit
    end
    repeat
      local started = now()
      means.try(point.trial)
      landscape:record(point)
      local spent = now() - started
      trials, trying, credit = trials + 1, trying + spent, credit - spent
      point = credit > 0 and landscape:choose(landscape.points_of[build], false) or nil
    until not point or not has_time(point)
  end
end

return search
