-- `sanitize`: tries a launch on Oclgrind before the device gets it, as thoroughly as bounded time and memory allow.
local clw = require "clw.core"
local finding = require "clw.internal.sanitize.finding"
local parts = require "clw.internal.sanitize.parts"
local record = require "clw.internal.sanitize.record"
local schedule = require "clw.internal.sanitize.schedule"
local source = require "clw.internal.program.source"
local trial = require "clw.internal.sanitize.trial"

local private = clw.private

local sanitize = {}

---Whether the kernels of clw.ops are tried too, as their specs want.
sanitize.includes_own_kernels = false

-- A larger launch runs its first and last group alone.
local MOST_ITEMS = 4096
-- The race detector takes about 50 bytes for each byte of memory. Buffers can be cut to fit, and images cannot.
local MOST_WATCHED, MOST_WATCHED_PIXELS = 2 << 20, 8 << 20

local NO_UNINITIALIZED = "not checked for uninitialized values, which Oclgrind cannot follow here"

---@param launch clw.internal.LaunchParts
---@return string?
local function obstacle(launch)
  if not launch.sources then return "its program has no OpenCL C source" end
  if launch.follows_pointers then return "its arguments hold stored pointers" end
  for _, argument in ipairs(launch.arguments) do
    if argument.kind == "pipe" then return "Oclgrind has no pipes" end
  end
end

---Whether a source may pick several later lanes of a vector, as in `v.hi` or `v.zw`. Oclgrind can lose track of whether
---those were set, and its reports do not show when. A wrong guess only turns a finding into a remark.
---@param launch clw.internal.LaunchParts
---@return boolean
local function picks_later_lanes(launch)
  for _, part in ipairs(launch.sources) do
    for name in source.code(part.text):gmatch("%.([%w_]+)") do
      if name == "hi" or name == "odd" or name == "even" then return true end
      local digits = name:match("^[sS](%x%x+)$")
      local lanes = digits or name:match("^[xyzw][xyzw]+$") or ""
      for lane in lanes:gmatch(".") do
        if (digits and tonumber(lane, 16) or ("xyzw"):find(lane) - 1) >= #lanes then return true end
      end
    end
  end
  return false
end

---Runs a plan, and again with less of it for as long as that may help. `plan` is left as it ran last.
---@param launch clw.internal.LaunchParts
---@param plan clw.internal.TrialPlan
---@param gaps string[]
---@return clw.internal.Trial
---@return table? fault
local function attempt(launch, plan, gaps)
  local result = trial.run(launch, plan)
  local fault = finding.of(launch, plan.memories, result)
  if fault and fault.kind == "uninitialized" and picks_later_lanes(launch) then
    plan.uninitialized = false
    gaps[#gaps + 1] = ("may use an uninitialized value at %s, but Oclgrind is unsure of lanes such as v.hi"):format(
      fault.kernel_where or "an unknown place")
    return attempt(launch, plan, gaps)
  end
  if fault or not result.started then return result, fault end
  local groups = parts.product(launch.items) // parts.product(launch.group)
  if result.timed_out and not plan.quick and groups > 2 then
    plan.quick = true
    return attempt(launch, plan, gaps)
  elseif result.timed_out and groups > 1 and not (plan.abreast or plan.longest) then
    -- The last group is the likeliest to stray, and may not have begun.
    result, fault = attempt(launch, { memories = plan.memories, quick = true, abreast = true }, gaps)
    result.timed_out = true
    return result, fault
  elseif result.failure and plan.uninitialized then
    plan.uninitialized = false
    gaps[#gaps + 1] = NO_UNINITIALIZED
    return attempt(launch, plan, gaps)
  end
  return result
end

---@param launch clw.internal.LaunchParts
---@return table? fault
---@return string[] gaps
---@return clw.internal.Trial result
local function examine(launch)
  local memories, parted = parts.memories(launch, false)
  local gaps, size, pixels = { parted and "not checked for races between views that overlap" or nil }, 0, 0
  for _, memory in ipairs(memories) do
    size, pixels = size + memory.size, pixels + (memory.layout and memory.size or 0)
  end
  local items, fits = parts.product(launch.items), size - pixels <= MOST_WATCHED and pixels <= MOST_WATCHED_PIXELS
  -- Oclgrind takes what a kernel reads from an image for uninitialized.
  gaps[#gaps + 1] = pixels > 0 and NO_UNINITIALIZED or nil
  local has_middle = items > 2 * parts.product(launch.group)
  local plan = { memories = memories, quick = items > MOST_ITEMS and has_middle, races = fits,
    uninitialized = fits and pixels == 0 }
  local result, fault = attempt(launch, plan, gaps)
  if fault or result.failure or not result.started then return fault, gaps, result end
  gaps[#gaps + 1] = plan.quick and "checked only in its first and last group" or nil
  gaps[#gaps + 1] = result.timed_out and ("checked only for its first %g s on Oclgrind"):format(trial.seconds) or nil
  if not fits then
    local cut = { memories = memories, quick = plan.quick, races = true, uninitialized = pixels == 0,
      longest = MOST_WATCHED // #memories }
    local second
    if pixels <= MOST_WATCHED_PIXELS then second, fault = attempt(launch, cut, gaps) end
    if not second or second.failure then
      gaps[#gaps + 1] = "not checked for races and uninitialized values: its memory is too large"
    elseif second.left_memory or second.timed_out then
      gaps[#gaps + 1] = "checked for races and uninitialized values only at the start of its large buffers"
    end
  end
  return fault, gaps, result
end

---Raises if the launch has a fault.
---@param kernel clw.Kernel
---@param ... any The range and the arguments.
function sanitize.try_launch(kernel, ...)
  if private.program_data(kernel.program).is_own and not sanitize.includes_own_kernels then return end
  local launch, name = parts.of(kernel, ...), kernel.name
  if parts.product(launch.items) == 0 then return end
  local reason = obstacle(launch)
  if reason then return record.skipped(name, reason) end
  local due, turn = schedule.next(launch)
  if not due then return record.skipped(name, turn.shape.hopeless or "it is like earlier launches") end
  if not private.await_arguments(kernel, ...) then
    schedule.postpone(turn)
    return record.skipped(name, "it waits for a user event, or for a kernel that is still running")
  end

  local started = clw.now()
  local fault, gaps, result = examine(launch)
  schedule.checked(turn, clw.now() - started, fault ~= nil)
  if fault then
    local err = private.new_error(fault)
    record.found(err)
    error(err)
  elseif result.failure or not result.started then
    turn.shape.hopeless = result.failure or "Oclgrind took too long to build it"
    return record.skipped(name, turn.shape.hopeless)
  elseif result.timed_out then
    turn.shape.hopeless = "an earlier launch like it took too long on Oclgrind"
  end
  gaps[#gaps + 1] = result.reports[1] and "Oclgrind remarks: " .. result.reports[1].headline or nil
  record.checked(name, gaps)
end

return sanitize
