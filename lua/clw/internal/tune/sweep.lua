-- The options of clw.tune: checks them, lists their combinations, and builds the kernel of each.
local private = require("clw.core").private
local Bench = require "clw.internal.tune.bench"
local text = require "clw.internal.text"

local OPTIONS = {
  "context", "source", "name", "range", "args", "defines", "groups", "check", "repeats", "progress", "include", "types",
  "options",
}
local EXPECTED = {
  { "source", { string = true, table = true }, "OpenCL C as a string, or {file = path}" },
  { "name", { string = true, ["nil"] = true }, "the kernel's name" },
  { "range", { number = true, table = true, ["function"] = true }, "a range, or a function of the defines" },
  { "args", { table = true, ["function"] = true, ["nil"] = true }, "a list, or a function of the defines" },
  { "defines", { table = true, ["nil"] = true }, "a list of values for each macro, as in {TILE = {8, 16}}" },
  { "groups", { table = true, ["function"] = true, ["nil"] = true }, "a list such as {64, 128} or {{8, 8}}" },
  { "check", { ["function"] = true, ["nil"] = true }, "a function that returns whether the results are right" },
}
local DEFAULT_REPEATS = 7

---@class clw.internal.Sweep
---@field private options clw.tune.Options
---@field private repeats integer
local Sweep = {}
Sweep.__index = Sweep

---@param message string
---@param hint string
local function refuse(message, hint)
  private.raise { code = "clw-invalid-argument", message = "clw.tune: " .. message, hint = hint }
end

---@param options any
---@return clw.internal.Sweep
function Sweep.new(options)
  options = private.check_options(options, OPTIONS, "clw.tune")
  private.check(options.context, "context", "the option context of clw.tune")
  for _, expected in ipairs(EXPECTED) do
    local name, kinds, wanted = table.unpack(expected)
    local value = options[name]
    if not kinds[type(value)] then
      refuse(("the option %s is %s"):format(name, value == nil and "missing" or "a " .. type(value)), "give " .. wanted)
    end
  end
  local repeats = options.repeats == nil and DEFAULT_REPEATS or options.repeats
  repeats = type(repeats) == "number" and math.tointeger(repeats) or 0
  if repeats < 1 then refuse("the option repeats is " .. text.value(options.repeats), "give a count of 1 or more") end
  return setmetatable({ options = options, repeats = repeats }, Sweep)
end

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
      trials[1] = { defines = copy(defines), error = private.new_error {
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
    repeats = self.repeats,
    check = options.check and function(group) return options.check(copy(defines), group, args) end,
  }
end

return Sweep
