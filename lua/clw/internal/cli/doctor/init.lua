-- clw doctor. This process never calls a driver: children do, so that a crash or a hang is one more finding.
local EXIT = require("clw.internal.cli.commands").EXIT
local arguments = require "clw.internal.cli.arguments"
local extras = require "clw.internal.cli.doctor.extras"
local installation = require "clw.internal.cli.doctor.installation"
local process = require "clw.internal.cli.process"
local render = require "clw.internal.cli.doctor.render"
local round_trips = require "clw.internal.cli.doctor.round_trips"
local survey = require "clw.internal.cli.doctor.survey"

local VARIABLES = { "CLW_DEVICE", "CLW_BUDGET", "CLW_LIMITS", "CLW_DEBUG", "CLW_SPILL", "CLW_PROTECT",
  "CLW_SANITIZE", "OCL_ICD_VENDORS", "OCL_ICD_FILENAMES",
  "OPENCL_VENDOR_PATH", "OPENCL_LAYERS", "POCL_DEVICES", "POCL_CACHE_DIR", "CUDA_VISIBLE_DEVICES" }

---@class clw.internal.DoctorReport
---@field versions {clw: string?, lua: string, system: string}
---@field environment string[]
---@field optional clw.internal.Extra[]
---@field drivers clw.internal.Driver[]
---@field platforms table[]
---@field devices table[]
---@field findings clw.internal.Finding[]

---@return clw.internal.DoctorReport
local function new_report()
  local environment = {}
  for _, name in ipairs(VARIABLES) do
    environment[#environment + 1] = os.getenv(name) and name .. "=" .. os.getenv(name)
  end
  return { versions = { lua = _VERSION, system = (process.capture("uname -srm")) }, environment = environment,
    optional = {}, drivers = {}, platforms = {}, devices = {}, findings = {} }
end

---@param device table From the survey; it gets `tests`.
---@param run fun(source: string): clw.internal.ChildResult
---@return boolean passed
local function test_device(device, run)
  local passed = true
  device.tests = {}
  for index, trip in ipairs(round_trips.list) do
    -- The first one makes the context, without which the others would only fail in the same way.
    local possible = (index == 1 or device.tests[1].result == "ok")
      and (not trip.needs or device.capabilities[trip.needs])
    device.tests[index] = possible and round_trips.run(trip, device.index, run)
      or { name = trip.name, result = "skipped" }
    passed = passed and device.tests[index].result ~= "failed"
  end
  return passed
end

---@param report clw.internal.DoctorReport
---@param found clw.internal.Survey
local function explain_survey(report, found)
  local findings = report.findings
  for _, platform in ipairs(found.platforms) do
    findings[#findings + 1] = installation.check_platform(platform)
  end
  if #found.platforms == 0 and #findings == 0 then
    findings[1] = installation.explain_no_platform(report.drivers)
  elseif found.total > 0 and found.error then
    findings[#findings + 1] = { problem = found.error.message, cure = found.error.hint }
  end
end

---@param report clw.internal.DoctorReport
---@param selector? clw.Selector
---@param run fun(source: string): clw.internal.ChildResult
---@return integer status
local function examine(report, selector, run)
  local findings = report.findings
  local has_core, core = pcall(require, "clw.core")
  report.versions.clw = has_core and core.version or nil
  findings[1] = not has_core and installation.explain_core(tostring(core)) or nil
  report.drivers = installation.drivers(run)
  for _, driver in ipairs(report.drivers) do
    findings[#findings + 1] = driver.problem and installation.explain_driver(driver)
  end
  if not has_core then
    findings[#findings + 1] = #report.drivers == 0 and installation.explain_no_platform(report.drivers) or nil
    return EXIT.no_device
  end
  report.optional = extras(run)

  local found, child = survey.take(selector, run)
  if not found then
    findings[#findings + 1] = {
      problem = ("listing the devices %s%s"):format(child.failure, child.output ~= "" and ": " .. child.output or ""),
      cure = "find the driver at fault by setting OCL_ICD_VENDORS to each .icd file in turn, and remove or update it",
    }
    return EXIT.no_device
  end
  report.platforms, report.devices = found.platforms, found.devices
  explain_survey(report, found)
  local passed = true
  for _, device in ipairs(found.devices) do
    passed = test_device(device, run) and passed
  end
  return found.error and EXIT.no_device or passed and EXIT.ok or EXIT.failed
end

---@param request clw.internal.Request
---@return clw.internal.Outcome
return function(request)
  local seconds = tonumber(request.timeout or "60")
  if not (seconds and seconds > 0 and seconds < math.huge) then
    arguments.refuse(("--timeout needs a number of seconds, not '%s'"):format(request.timeout), "write --timeout 60")
  end
  local report = new_report()
  local status = examine(report, request.device, process.runner(request.argv, seconds --[[@as number]]))
  return { status = status, text = render(report), data = report }
end
