-- Times one build of a kernel for clw.tune, and keeps its arguments as they were.
local clw = require "clw"
local callbacks = require "clw.internal.callbacks"
local checks = require "clw.internal.checks"

---@class clw.internal.BenchSetup
---@field kernel clw.Kernel
---@field queue clw.Queue
---@field range clw.Range
---@field args any[]
---@field repeats integer
---@field check? fun(group: any): any

---@class clw.internal.Bench: clw.internal.BenchSetup
---@field private saved table<clw.Memory|clw.Image, clw.Memory> A copy of each written argument.
---@field private dirty boolean Whether a launch came after the last restoring.
local Bench = {}
Bench.__index = Bench

---A copy on the device, which is quick to put back, or else on the host.
---@param context clw.Context
---@param memory clw.Memory
---@return clw.Memory
local function snapshot(context, memory)
  -- Half of the free budget stays for `check`.
  local fits = checks.class_of(memory) == "memory" and 2 * memory.size <= context.budget - context:memory().used
  return fits and clw.try(context.buffer, context, memory) or memory:read()
end

---@param setup clw.internal.BenchSetup
---@return clw.internal.Bench
function Bench.new(setup)
  local self = setmetatable(setup, Bench) --[[@as clw.internal.Bench]]
  self.saved, self.dirty = {}, false
  for position, parameter in ipairs(self.kernel.args) do
    local argument = self.args[position]
    local class = checks.class_of(argument)
    local written = class == "memory" and argument.context and not argument.readonly and not parameter.const
        and parameter.address_space == "global"
      or class == "image" and parameter.access ~= "read_only"
    if written then self.saved[argument] = self.saved[argument] or snapshot(self.kernel.context, argument) end
  end
  return self
end

---@private
function Bench:restore()
  if not self.dirty then return end
  for argument, saved in pairs(self.saved) do argument:write(saved) end
  self.dirty = false
end

function Bench:__close()
  self:restore()
  for _, saved in pairs(self.saved) do saved:release() end
  self.kernel:release()
end

---@private
---@param range table
---@return number seconds
function Bench:launch(range)
  self:restore()
  self.dirty = true
  local event <close> = self.kernel:launch(range, table.unpack(self.args))
  return event:wait().duration
end

---Raises unless `check` returns nothing at all, as a function of assertions does, or a true value.
---@private
---@param group any
function Bench:verify(group)
  local outcome = table.pack(pcall(self.check, group))
  local returned, verdict, reason = table.unpack(outcome, 1, 3)
  if returned and (outcome.n == 1 or verdict) then return end
  if not returned then reason = verdict end
  if clw.is_error(reason) or checks.is_interruption(reason) or not returned and callbacks.raised(reason) then
    error(reason, 0)
  end
  checks.raise {
    code = "clw-check-failed",
    message = "the check failed" .. (reason ~= nil and ": " .. tostring(reason) or ""),
    hint = "the kernel gives wrong results for this combination; run it alone, with CLW_DEBUG=1",
  }
end

---Warms up, checks, and returns the median time of the repeats.
---@param group any
---@return number
function Bench:time(group)
  local given, range = self.range, {}
  for key, value in pairs(type(given) == "table" and given or { given }) do range[key] = value end
  range.group, range.queue = group, self.queue

  self:launch(range)
  if self.check then self:verify(group) end
  local times = {}
  for turn = 1, self.repeats do times[turn] = self:launch(range) end
  table.sort(times)
  return (times[(#times + 1) // 2] + times[#times // 2 + 1]) / 2
end

return Bench
