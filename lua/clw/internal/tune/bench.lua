-- Times one combination for clw.tune, and keeps its arguments as they were.
local clw = require "clw"
local callbacks = require "clw.internal.callbacks"
local checks = require "clw.internal.checks"

---@class clw.internal.BenchSetup
---@field kernel clw.Kernel
---@field range clw.RangeTable With its group and a queue that profiles.
---@field args any[]
---@field repeats integer
---@field check? fun(): any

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
end

---@private
---@return number seconds
function Bench:launch()
  self:restore()
  self.dirty = true
  local event <close> = self.kernel:launch(self.range, table.unpack(self.args))
  return event:wait().duration
end

---Raises unless `check` returns nothing at all, as a function of assertions does, or a true value.
---@private
function Bench:verify()
  local outcome = table.pack(pcall(self.check))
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

---@param sorted number[]
---@param share number
---@return number
local function quantile(sorted, share)
  local place = 1 + share * (#sorted - 1)
  local below, above = sorted[math.floor(place)], sorted[math.ceil(place)]
  return below + place % 1 * (above - below)
end

---Warms up, checks, and times the repeats.
---@param enough? fun(sorted: number[]): boolean Whether these times make the other repeats needless.
---@return number median
---@return number spread The distance between the quartiles.
function Bench:time(enough)
  self:launch()
  if self.check then self:verify() end
  local times = {}
  for turn = 1, self.repeats do
    times[turn] = self:launch()
    if enough then
      table.sort(times)
      if enough(times) then break end
    end
  end
  table.sort(times)
  return quantile(times, 0.5), quantile(times, 0.75) - quantile(times, 0.25)
end

return Bench
