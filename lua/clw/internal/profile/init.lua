-- clw.profile. src/runtime/profile.c adds up the times; this makes a report of its sums.
local checks = require "clw.internal.checks"
local copy_rate = require "clw.internal.profile.copy_rate"
local private = require("clw.core").private
local render = require "clw.internal.profile.render"
local unknown_field = require "clw.internal.unknown_field"

local profile = {}

local REPORT = { __tostring = render, __index = unknown_field("the profile", { "copy_rate" }) }
local ROW = { __tostring = require("clw.internal.text").fields,
  __index = unknown_field("the profile's row", { "rate", "kernel", "defines" }) }
-- A map need not move the bytes that it covers.
local MOVES_NOTHING = { map = true, unmap = true, share = true }

---@param row clw.ProfileRow
---@return number?
local function rate_of(row)
  if row.bytes == 0 or row.seconds == 0 or row.kind == "copy" and MOVES_NOTHING[row.name] then return nil end
  -- A copy within the device both reads and writes its bytes there.
  return (row.kind == "copy" and row.name == "copy" and 2 or 1) * row.bytes / row.seconds
end

---@param a clw.ProfileRow
---@param b clw.ProfileRow
local function takes_longer(a, b) return a.seconds > b.seconds end

---@param sums clw.core.ProfileSums
---@return clw.ProfileReport
function profile.report(sums)
  local report = { seconds = sums.seconds, untimed = sums.untimed, unlisted = sums.unlisted, devices = {} }
  table.sort(sums, function(a, b) return a.busy > b.busy end)
  for index, rows in ipairs(sums) do
    local has_rates = false
    for _, row in ipairs(rows) do
      row.device, row.share, row.rate = rows.device, row.seconds / sums.seconds, rate_of(row)
      has_rates = has_rates or row.rate ~= nil
      report[#report + 1] = setmetatable(row, ROW)
    end
    report.devices[index] = { device = rows.device, idle = math.max(1 - rows.busy / sums.seconds, 0),
      copy_rate = has_rates and copy_rate(rows.device) or nil }
  end
  table.sort(report, takes_longer)
  local busiest = report.devices[1] or { idle = 1.0 }
  report.idle, report.copy_rate = busiest.idle, busiest.copy_rate
  return setmetatable(report, REPORT)
end

---@param fn function
---@param ... any
---@return clw.ProfileReport
---@return any ...
function profile.run(fn, ...)
  local metatable = debug.getmetatable(fn)
  if type(fn) ~= "function" and not (metatable and rawget(metatable, "__call")) then
    checks.refuse(("clw.profile needs a function, not %s"):format(checks.show(fn)),
      "pass the function without calling it, and then its arguments: clw.profile(f, x)")
  end
  private.settle()
  local profiler <close> = private.start_profile()
  local results = table.pack(fn(...))
  private.settle()
  return profile.report(private.stop_profile(profiler)), table.unpack(results, 1, results.n)
end

return profile
