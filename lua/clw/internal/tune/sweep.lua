-- The options of clw.tune: checks them, lists their combinations, and builds the kernel of each.
local checks = require "clw.internal.checks"
local Bench = require "clw.internal.tune.bench"
local progress = require "clw.internal.progress"
local text = require "clw.internal.text"

local required, described, either = checks.required, checks.described, checks.either
local TABLE_OR_FUNCTION = either(checks.table, checks.func)

local read_options = checks.options {
  context = required(checks.object("context")),
  source = required(described(either(checks.string, checks.table), "OpenCL C as a string, or {file = path}")),
  name = described(checks.string, "the kernel's name"),
  range = required(described(either(checks.number(), TABLE_OR_FUNCTION), "a range, or a function of the defines")),
  args = described(TABLE_OR_FUNCTION, "a list, or a function of the defines"),
  defines = described(checks.table, "a list of values for each macro, as in {TILE = {8, 16}}"),
  groups = described(TABLE_OR_FUNCTION, "a list such as {64, 128} or {{8, 8}}"),
  check = described(checks.func, "a function that returns whether the results are right"),
  repeats = checks.default(checks.integer(1), 7),
  progress = progress.OPTION,
  include = checks.any,
  types = checks.any,
  options = checks.any,
}

---@class clw.internal.Sweep
---@field options clw.tune.Options
local Sweep = {}
Sweep.__index = Sweep

---@param message string
---@param hint string
local function refuse(message, hint) checks.refuse("clw.tune: " .. message, hint) end

---@param options any
---@return clw.internal.Sweep
function Sweep.new(options) return setmetatable({ options = read_options(options, "clw.tune") }, Sweep) end

---@param defines table
---@return table
local function copy(defines)
  local copied = {}
  for name, value in pairs(defines) do copied[name] = value end
  return copied
end

---@param option any
---@param defines table
---@return any
local function resolve(option, defines)
  if type(option) == "function" then return option(copy(defines)) end
  return option
end

---Every choice of one value for each macro, with the last name varying fastest.
---@param lists table<string, any>
---@return table[]
local function cross(lists)
  local choices = { {} }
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

---The defines of each build, with a trial for each of its groups.
---@return {defines: table, trials: clw.tune.Trial[]}[]
function Sweep:combinations()
  local combinations = {}
  for at, defines in ipairs(cross(self.options.defines or {})) do
    local groups, trials = resolve(self.options.groups, defines), {}
    if groups == nil then
      local range = resolve(self.options.range, defines)
      trials[1] = { defines = copy(defines), group = type(range) == "table" and range.group or nil }
    elseif type(groups) ~= "table" or #groups == 0 and groups == self.options.groups then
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
    combinations[at] = { defines = defines, trials = trials }
  end
  return combinations
end

---Builds the kernel for these defines, and saves the arguments that it writes.
---@param defines table
---@param queue clw.Queue
---@return clw.internal.Bench
function Sweep:prepare(defines, queue)
  local options = self.options
  local build = { defines = defines, include = options.include, types = options.types, options = options.options }
  local args = resolve(options.args, defines) or {}
  if type(args) ~= "table" then refuse("the function args returned a " .. type(args), "have it return a list") end
  local kernel = options.name and options.context:kernel(options.source, options.name, build)
    or options.context:kernel(options.source, build)
  return Bench.new {
    kernel = kernel,
    queue = queue,
    range = resolve(options.range, defines),
    args = args,
    repeats = options.repeats,
    check = options.check and function(group) return options.check(copy(defines), group, args) end,
  }
end

return Sweep
