-- The doctor's report as text, fit to paste into a bug report.
local text = require "clw.internal.text"

local RESULT_STYLES = { ok = "green", skipped = "dim", failed = "red" }
local DEVICE_FIELDS = { "platform", "vendor", "type", "version", "opencl_c_version", "driver_version",
  "max_compute_units", "global_mem_size", "free_memory", "max_mem_alloc_size", "local_mem_size",
  "max_work_group_size" }

---@param report clw.internal.DoctorReport
---@return string
local function machine(report)
  local versions = report.versions
  local rows = { { "clw", versions.clw or "does not load" }, { "lua", versions.lua }, { "system", versions.system } }
  for _, assignment in ipairs(report.environment) do
    rows[#rows + 1] = { "environment", assignment }
  end
  for _, driver in ipairs(report.drivers) do
    local names = driver.file and driver.library and driver.file .. ": " .. driver.library
    rows[#rows + 1] = { "driver", (names or driver.file or driver.library) .. (driver.problem and " (broken)" or "") }
  end
  for _, platform in ipairs(report.platforms) do
    rows[#rows + 1] = { "platform", platform.name .. ": " .. platform.version }
  end
  return text.columns(rows, { wrap = true })
end

---@param extras clw.internal.Extra[]
---@return string
local function optional_section(extras)
  local rows = {}
  for index, extra in ipairs(extras) do
    local cure = "missing: install " .. extra.package .. (extra.built_in and ", and then clw again" or "")
    rows[index] = { extra.name, extra.present and text.paint("green", "present") or cure }
  end
  return text.paint("bold", "optional") .. "\n" .. text.indent(text.columns(rows, { wrap = true }), "  ")
end

---@param device table
---@return string
local function device_section(device)
  local rows = {}
  for _, field in ipairs(DEVICE_FIELDS) do
    rows[#rows + 1] = device[field] ~= nil and { field, text.field(field, device[field]) } or nil
  end
  rows[#rows + 1] = { "capabilities", table.concat(text.keys(device.capabilities), ", ") }
  for _, test in ipairs(device.tests) do
    rows[#rows + 1] = { "test " .. test.name, text.paint(RESULT_STYLES[test.result], test.failure or test.result) }
  end
  local title = ("device %d: %s"):format(device.index, device.name)
  return text.paint("bold", title) .. "\n" .. text.indent(text.columns(rows, { wrap = true }), "  ")
end

---@param device table
---@param test clw.internal.RoundTripResult
---@return string
local function failure_section(device, test)
  local title = ("the %s test %s on device %d"):format(test.name, test.failure, device.index)
  return text.paint("red", title) .. "\n  The smallest script that fails:\n" .. text.indent(test.script, "    ")
    .. (test.output ~= "" and "\n  Its output:\n" .. text.indent(test.output, "    ") or "")
end

---@param report clw.internal.DoctorReport
---@return string
return function(report)
  local sections, troubles = { machine(report) }, {}
  sections[2] = #report.optional > 0 and optional_section(report.optional) or nil
  for _, device in ipairs(report.devices) do
    sections[#sections + 1] = device_section(device)
    for _, test in ipairs(device.tests) do
      troubles[#troubles + 1] = test.failure and failure_section(device, test)
    end
  end
  for _, finding in ipairs(report.findings) do
    troubles[#troubles + 1] = text.columns({ { text.paint("red", "problem:"), finding.problem },
      { "cure:", finding.cure } }, { wrap = true })
  end
  sections[#sections + 1] = #troubles > 0 and table.concat(troubles, "\n\n") or text.paint("green", "No problem found.")
  return table.concat(sections, "\n\n")
end
