-- The options of clw.tune: checks them, lists their combinations, and gives the range and the arguments of each.
local checks = require "clw.internal.checks"
local expect = require "clw.internal.tune.expect"
local progress = require "clw.internal.progress"
local text = require "clw.internal.text"

local required, described, either = checks.required, checks.described, checks.either
local TABLE_OR_FUNCTION = either(checks.table, checks.func)

local MOST_COMBINATIONS = 1000000

local PATH = checks.kind("the path of a file", function(value)
  return type(value) == "string" and value:find("^[^\0]+$") and value or nil
end)
local DURATION = checks.kind("a number of seconds above 0", function(value)
  return type(value) == "number" and value > 0 and value < math.huge and value or nil
end)

local read_options = checks.options {
  context = required(checks.object("context")),
  source = required(described(either(checks.string, checks.table), "OpenCL C as a string, or {file = path}")),
  name = described(checks.string, "the kernel's name"),
  range = required(described(either(checks.number(), TABLE_OR_FUNCTION), "a range, or a function of the defines")),
  args = described(TABLE_OR_FUNCTION, "a list, or a function of the defines"),
  defines = described(checks.table, "a list of values for each macro, as in {TILE = {8, 16}}"),
  groups = described(TABLE_OR_FUNCTION, "a list such as {64, 128} or {{8, 8}}"),
  check = described(checks.func, "a function that returns whether the results are right"),
  where = described(checks.func, "a function of the defines and the group that returns whether to try them"),
  expect = described(checks.table, "the right values by argument number, as in {[3] = memory, rtol = 1e-4}"),
  seconds = DURATION,
  cache = PATH,
  repeats = checks.default(checks.integer(1), 7),
  progress = progress.OPTION,
  include = checks.any,
  types = checks.any,
  options = checks.any,
}

---The trials that share their defines, and so one program.
---@class clw.internal.TuneBuild
---@field defines table
---@field trials clw.tune.Trial[]

---@class clw.internal.Sweep
---@field options clw.tune.Options
---@field builds clw.internal.TuneBuild[]
---@field trials clw.tune.Trial[] Those of all the builds, in order.
---@field build_of table<clw.tune.Trial, clw.internal.TuneBuild>
---@field pruned integer How many `where` left out.
---@field private latest table<string, {owner: table, value: any}> What each function last returned.
local Sweep = {}
Sweep.__index = Sweep

---@param message string
---@param hint string
local function refuse(message, hint) checks.refuse("clw.tune: " .. message, hint) end

---@param defines table
---@return table
local function copy(defines)
  local copied = {}
  for name, value in pairs(defines) do copied[name] = value end
  return copied
end

---@param option any
---@param defines table
---@param ... any
---@return any
local function resolve(option, defines, ...)
  if type(option) == "function" then return option(copy(defines), ...) end
  return option
end

---@param count number
local function check_count(count)
  if count <= MOST_COMBINATIONS then return end
  refuse(("there are more than %d combinations"):format(MOST_COMBINATIONS), "give fewer values, or fix some defines")
end

---Every choice of one value for each macro, with the last name varying fastest.
---@param lists table<string, any>
---@return table[]
local function cross(lists)
  local choices, count = { {} }, 1.0
  for _, values in pairs(lists) do count = count * (type(values) == "table" and #values or 1) end
  check_count(count)
  for _, name in ipairs(text.keys(lists)) do
    local values, longer = type(lists[name]) == "table" and lists[name] or { lists[name] }, {}
    if type(name) ~= "string" or #values == 0 then
      refuse(("the define %s has no name or no values"):format(text.value(name)), "write {TILE = {8, 16, 32}}")
    end
    for _, choice in ipairs(choices) do
      for _, value in ipairs(values) do
        longer[#longer + 1] = copy(choice)
        longer[#longer][name] = value
      end
    end
    choices = longer
  end
  return choices
end

---A trial for each group of these defines.
---@param options clw.tune.Options
---@param defines table
---@return clw.tune.Trial[]
local function trials_of(options, defines)
  local groups, trials = resolve(options.groups, defines), {}
  if groups == nil then
    local range = resolve(options.range, defines)
    trials[1] = { defines = copy(defines), group = type(range) == "table" and range.group or nil }
  elseif type(groups) ~= "table" or #groups == 0 and groups == options.groups then
    refuse("the groups are " .. text.value(groups), "give a list such as {64, 128} or {{8, 8}, {16, 16}}")
  elseif #groups == 0 then
    -- As from limits.groups, when no group is legal for these defines.
    trials[1] = { defines = copy(defines), error = checks.new_error {
      code = "clw-invalid-work-group-size",
      message = "clw.tune: there are no groups to try for " .. text.value(defines),
      hint = "have the function groups return at least one",
    } }
  end
  for position, group in ipairs(groups or {}) do trials[position] = { defines = copy(defines), group = group } end
  return trials
end

---@param options any
---@return clw.internal.Sweep
function Sweep.new(options)
  options = read_options(options, "clw.tune")
  if options.expect then expect.validate(options.expect, type(options.args) ~= "function" and (options.args or {})) end
  local self = setmetatable({ options = options, builds = {}, trials = {}, build_of = {}, latest = {} }, Sweep)
  self.pruned = 0
  for _, defines in ipairs(cross(options.defines or {})) do
    local build = { defines = defines, trials = {} }
    for _, trial in ipairs(trials_of(options, defines)) do
      if trial.error or not options.where or options.where(copy(defines), trial.group) then
        build.trials[#build.trials + 1], self.trials[#self.trials + 1], self.build_of[trial] = trial, trial, build
      else
        self.pruned = self.pruned + 1
      end
    end
    check_count(#self.trials)
    self.builds[#self.builds + 1] = build.trials[1] and build or nil
  end
  return self
end

---An option's value for a trial. A function may allocate, so one that takes no group serves all the groups of a build.
---@private
---@param name "range"|"args"
---@param trial clw.tune.Trial
---@return any
function Sweep:value(name, trial)
  local option = self.options[name]
  if type(option) ~= "function" then return option end
  local info = debug.getinfo(option, "u")
  local owner = (info.nparams >= 2 or info.isvararg) and trial or self.build_of[trial]
  if not self.latest[name] or self.latest[name].owner ~= owner then
    self.latest[name] = nil -- its memory may be needed for the next
    self.latest[name] = { owner = owner, value = resolve(option, trial.defines, trial.group) }
  end
  return self.latest[name].value
end

---@param trial clw.tune.Trial
---@return clw.RangeTable range A new table, with the trial's group.
function Sweep:range(trial)
  local given = self:value("range", trial)
  local range = type(given) == "table" and copy(given) or { given }
  range.group, range.queue = trial.group, nil
  return range
end

---@param trial clw.tune.Trial
---@return any[]
function Sweep:args(trial)
  local args = self:value("args", trial) or {}
  if type(args) ~= "table" then refuse("the function args returned a " .. type(args), "have it return a list") end
  return args
end

---What judges a launch with these arguments, as `check` does.
---@param trial clw.tune.Trial
---@param args any[]
---@return function?
function Sweep:judge(trial, args)
  local options = self.options
  if options.expect then expect.validate(options.expect, args) end
  return (options.expect or options.check) and function()
    local difference = options.expect and expect.difference(options.expect, args, options.context)
    if difference then return false, difference end
    if options.check then return options.check(copy(trial.defines), trial.group, args) end
  end
end

return Sweep
