-- Runs a launch on Oclgrind, and reads its reports. src/check/simulation.h says how the two sides talk.
local parts = require "clw.internal.sanitize.parts"
local private = require("clw.core").private

local trial = {}

local MOST_REPORTS = 1000

-- Without optimization every access stays where the source has it. A 3-vector must not be stored as four lanes, of
-- which one is uninitialized, and inlining can leave an intrinsic that Oclgrind lacks.
local OPTIONS = " -w -cl-opt-disable -fpreserve-vec3-type -Dalways_inline= -D__always_inline__="

---Of the processor's time, for one run.
trial.seconds = 3

---@class clw.internal.Access
---@field item? integer[]
---@field instruction? string In LLVM's notation.
---@field place? string "file:line:column"

---@class clw.internal.Report
---@field headline string
---@field detail? string The first line after it.
---@field [integer] clw.internal.Access A race and a divergence have two.

---@class clw.internal.TrialPlan
---@field memories clw.internal.LaunchMemory[]
---@field quick? boolean Runs the first and the last group alone.
---@field abreast? boolean Runs two groups at once.
---@field races? boolean
---@field uninitialized? boolean
---@field longest? integer Buffers are cut to this size, and the run ends where it leaves one.

---@class clw.internal.Trial
---@field reports clw.internal.Report[]
---@field has_local_arrays? boolean
---@field left_memory? boolean See `longest`.
---@field stopped_counting? boolean
---@field timed_out? boolean
---@field failure? string Why it could not run to its end.
---@field started? boolean Whether the kernel began to run.

---Files are marked with their source's number.
---@param launch clw.internal.LaunchParts
---@return {text: string, options: string}[]
local function sources_of(launch)
  local sources = {}
  for number, part in ipairs(launch.sources) do
    sources[number] = {
      text = ("\n" .. part.text):gsub('(\n#line %d+ ")', "%1/" .. number .. "/@"):sub(2),
      options = part.options:gsub("%-Werror%S*", "") .. OPTIONS,
    }
  end
  return sources
end

---@param launch clw.internal.LaunchParts
---@param plan clw.internal.TrialPlan
---@return table
local function request_for(launch, plan)
  local settings = { "OCLGRIND_NUM_THREADS=" .. (plan.abreast and 2 or 1), "OCLGRIND_MAX_ERRORS=2000000000",
    "OCLGRIND_MAX_WGSIZE=" .. parts.product(launch.group), "OCLGRIND_LOCAL_MEM_SIZE=2000000000",
    "OCLGRIND_CONSTANT_MEM_SIZE=2000000000" }
  settings[#settings + 1] = plan.quick and "OCLGRIND_QUICK=1" or nil
  settings[#settings + 1] = plan.races and "OCLGRIND_DATA_RACES=1" or nil
  settings[#settings + 1] = plan.uninitialized and "OCLGRIND_UNINITIALIZED=1" or nil
  local memories = {}
  for number, memory in ipairs(plan.memories) do
    local size = memory.size
    if plan.longest and not memory.layout then
      size = math.min(size, plan.longest)
    end
    for _, argument in ipairs(memory.arguments) do
      size = math.max(size, argument.offset + 1)
    end
    memories[number] = { size = size, layout = memory.layout }
  end
  return { settings = settings, milliseconds = math.ceil(1000 * trial.seconds), sources = sources_of(launch),
    kernel = launch.kernel.name, link_options = launch.link_options and "", items = launch.items, group = launch.group,
    offset = launch.offset, memories = memories, arguments = launch.arguments }
end

---@param report clw.internal.Report
---@param line string Without its indent.
local function add_line(report, line)
  local access = report[#report]
  local x, y, z = line:match("^[%a ]+: +Global%((%d+),(%d+),(%d+)%)")
  local number, column, file = line:match("^At line (%d+) %(column (%d+)%) of (.*):$")
  report.detail = report.detail or line
  if line:find("^[%a ]*[Ee]ntity:") or line:find("^Work%-group:") then
    report[#report + 1] = { item = x and { tonumber(x), tonumber(y), tonumber(z) } }
  elseif access and number and not access.place then
    access.place = ("%s:%d:%d"):format(file, number, column)
  elseif access and not access.instruction and line:find("!dbg") then
    access.instruction = line
  end
end

---@param report clw.internal.Report
---@return boolean
local function leaves_global_memory(report) return report.headline:find("^Invalid .* at global memory") ~= nil end

---@param reader? clw.internal.Access
---@param writer? clw.internal.Access
---@return boolean
local function is_atomic_idiom(reader, writer)
  local read, write = reader and reader.instruction or "", writer and writer.instruction or ""
  return read:find("= load ") ~= nil and write:find("call .*@_Z%d+atom") ~= nil
    and (read:find("= load volatile") or write:find("xchg")) ~= nil
end

---Oclgrind also objects to copying a struct that is set in part, to a function of a vector whose unset lanes are never
---used, and to the read that starts a compare-and-swap loop.
---@param report? clw.internal.Report
---@return boolean
local function is_harmless(report)
  if not report then return false end
  local headline, instruction = report.headline, report[1] and report[1].instruction or ""
  return headline:find("^Uninitialized value written to [pl]") ~= nil
    or headline:find("^Controlflow") ~= nil and instruction:find("call .*%(.*<%d+ x ") ~= nil
    or headline:find("^Read%-write") ~= nil
      and (is_atomic_idiom(report[1], report[2]) or is_atomic_idiom(report[2], report[1]))
end

---@param launch clw.internal.LaunchParts
---@param plan clw.internal.TrialPlan
---@return clw.internal.Trial
function trial.run(launch, plan)
  local result, done, compiler_said = { reports = {} }, false, nil
  local reports, report = result.reports, nil

  ---@param line string
  ---@return string|boolean|nil answer
  local function obey(line)
    local number, offset, size = line:match("^@need (%d+) (%d+) (%d+)$")
    if number then
      local memory = plan.memories[tonumber(number)]
      offset, size = tonumber(offset, 10), tonumber(size, 10)
      local bytes = parts.bytes(memory, offset, math.min(size, memory.size - offset))
      return bytes .. ("\0"):rep(size - #bytes)
    elseif line:find("^@running") then
      result.started, result.has_local_arrays = true, line ~= "@running 0"
    elseif line:find("^@failed") then
      result.failure = ("%s fails on Oclgrind with status %s"):format(line:match("^@failed (%S+) (%S+)"))
    end
    done = line == "@done"
    return done
  end

  local ending = private.simulate(request_for(launch, plan), function(line)
    if line:find("^@") then
      return obey(line)
    elseif not result.started then
      compiler_said = compiler_said or line:match("error: (.*)") or line:match("^Undefined external.*")
    elseif line:find("^%S") and not (report and report.headline:find("^OCLGRIND FATAL") and not report.detail) then
      if is_harmless(reports[#reports]) then reports[#reports] = nil end
      result.stopped_counting = #reports == MOST_REPORTS
      report = { headline = line }
      result.left_memory = plan.longest and leaves_global_memory(report)
      if result.stopped_counting or result.left_memory then return true end
      reports[#reports + 1] = report
    elseif report and line:find("%S") then
      add_line(report, line:match("^%s*(.*)"))
    end
  end)

  if is_harmless(reports[#reports]) then reports[#reports] = nil end
  for index = #reports, 1, -1 do
    if reports[index].headline:find("^OCLGRIND FATAL") then
      result.failure = "Oclgrind says: " .. (table.remove(reports, index).detail or "it cannot go on")
    end
  end
  if compiler_said and not result.started then
    result.failure = "it does not build on Oclgrind: " .. compiler_said
  elseif ending == "time" then
    result.timed_out = true
  elseif ending ~= "stopped" then
    result.failure = result.failure or ("Oclgrind could not run it (%s)"):format(ending)
  end
  return result
end

return trial
