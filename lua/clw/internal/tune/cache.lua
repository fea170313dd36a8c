-- The option `cache` of clw.tune: decides whether a stored sweep is this one, and stores new ones. Trouble with the
-- file is said, and never fails the call.
local cache_file = require "clw.internal.tune.cache_file"
local checks = require "clw.internal.checks"
local describe = require "clw.internal.tune.describe"
local private = require("clw.core").private
local Runner = require "clw.internal.tune.runner"
local source = require "clw.internal.program.source"
local text = require "clw.internal.text"

local MOST_SWEEPS = 100

---@class clw.internal.TuneCache
---@field trouble string[]
---@field private path string
---@field private sweep clw.internal.Sweep
---@field private key string
local Cache = {}
Cache.__index = Cache

---What of an argument can change a kernel's speed, short of its contents. Integers are usually sizes.
---@param value any
---@return string
local function shape_of(value)
  local class = checks.class_of(value)
  if class == "memory" then return text.value { value.kind, value.dtype, value.shape } end
  if class == "image" then return text.value { value.format, value.dtype, value.shape } end
  if class == "local_mem" then return "local " .. value.size end
  if class == "value" then return value.dtype .. " " .. shape_of(value.value) end
  if type(value) == "number" then return tostring(math.tointeger(value) or "float") end
  if type(value) == "boolean" then return tostring(value) end
  if class or type(value) ~= "table" then return class or type(value) end
  local parts = {}
  for at, key in ipairs(text.keys(value)) do parts[at] = ("%s=%s"):format(key, shape_of(value[key])) end
  return "{" .. table.concat(parts, ",") .. "}"
end

---The range and the arguments of the first combination that has them.
---@param sweep clw.internal.Sweep
---@return string
local function launch_of(sweep)
  for _, trial in ipairs(sweep.trials) do
    local launch = not trial.error and Runner.attempt(function()
      return shape_of { sweep:range(trial), sweep:args(trial) }
    end)
    if launch then return launch end
  end
  return ""
end

---@param sweep clw.internal.Sweep
---@return string
local function key_of(sweep)
  local options = sweep.options
  local device, given, expected = options.context.device, options.source, {}
  for key, value in pairs(options.expect or {}) do expected[key] = type(key) ~= "string" or value end
  local parts = { text.value {
    source = type(given) == "string" and source.clean(given)
      or type(given.file) == "string" and source.read(given.file) or given,
    name = options.name,
    options = options.options,
    device = { device.platform.name, device.name, device.driver_version, device.max_compute_units },
    limits = { device.max_work_group_size, device.local_mem_size },
    debug = options.context.debug or nil,
    launch = launch_of(sweep),
    effort = { options.repeats, options.seconds and options.seconds + 0.0 },
    check = options.check ~= nil,
    expect = expected,
  } }
  for at, trial in ipairs(sweep.trials) do parts[at + 1] = describe.trial(trial) end
  return cache_file.digest(table.concat(parts, "\0"))
end

---The text that was compiled has the headers and the structs too. Where they lay does not matter.
---@param kernel clw.Kernel
---@return string
local function digest_of(kernel)
  return cache_file.digest(((kernel.program.source or ""):gsub("#line [^\n]*\n", "")))
end

---@param path string
---@param sweep clw.internal.Sweep
---@return clw.internal.TuneCache
function Cache.new(path, sweep)
  return setmetatable({ path = path, sweep = sweep, key = key_of(sweep), trouble = {} }, Cache)
end

---@private
---@param problem string
function Cache:complain(problem)
  self.trouble[#self.trouble + 1] = problem
  io.stderr:write("clw.tune: ", problem, "\n")
end

---@private
---@param stored clw.internal.StoredSweep
---@param runner clw.internal.Runner
---@return boolean
function Cache:is_current(stored, runner)
  local sweep, best = self.sweep, nil
  for _, entry in ipairs(stored) do
    if not sweep.trials[entry.index] then return false end
    if entry.seconds and (not best or entry.seconds < best.seconds) then best = entry end
  end
  local kernel = best and runner:build(sweep.build_of[sweep.trials[best.index]])
  return kernel ~= nil and digest_of(kernel) == stored.program
end

---Gives the trials their stored outcomes, if the file has this sweep. It builds the best one, and launches nothing.
---@param runner clw.internal.Runner
---@return boolean found
function Cache:recall(runner)
  local sweeps, _, problem = cache_file.read(self.path)
  if not sweeps then self:complain(("ignoring the cache '%s', which %s"):format(self.path, problem)) end
  for _, stored in ipairs(sweeps or {}) do
    if stored.key == self.key and self:is_current(stored, runner) then
      for _, entry in ipairs(stored) do
        local trial = self.sweep.trials[entry.index]
        trial.seconds, trial.spread = entry.seconds, entry.spread
        trial.error = entry.code and checks.new_error {
          code = entry.code,
          message = entry.remark,
          hint = "this was remembered; tune without the option cache to see the whole error",
        }
      end
      return true
    end
  end
  return false
end

---A file that does not even begin as a cache may be something else of the user's.
---@private
---@return boolean moved
function Cache:move_aside()
  local aside, number = self.path .. ".old", 1
  while private.file_info(aside) do aside, number = ("%s.old%d"):format(self.path, number + 1), number + 1 end
  local moved = os.rename(self.path, aside)
  if moved then self:complain(("kept what was in '%s' as '%s'"):format(self.path, aside)) end
  return moved == true
end

---@param kernel clw.Kernel Of the best trial.
function Cache:store(kernel)
  -- Another process may have added a sweep since the first reading.
  local old, fault = cache_file.read(self.path)
  if fault == "newer" or fault == "unreadable" or fault == "foreign" and not self:move_aside() then return end
  local sweeps, new = {}, { key = self.key, program = digest_of(kernel) }
  for index, trial in ipairs(self.sweep.trials) do
    local err, seconds = trial.error, trial.seconds
    new[#new + 1] = err and { index = index, code = err.code, remark = describe.failure(err) }
      or seconds and { index = index, seconds = seconds, spread = trial.spread, remark = describe.trial(trial) }
      or nil
  end
  for _, stored in ipairs(old or {}) do sweeps[#sweeps + 1] = stored.key ~= self.key and stored or nil end
  sweeps[#sweeps + 1] = new
  local failure = cache_file.write(self.path, { table.unpack(sweeps, math.max(1, #sweeps - MOST_SWEEPS + 1)) })
  if failure then self:complain(("the result is not kept: %s; %s"):format(failure.message, failure.hint)) end
end

return Cache
