-- The results of `clw check` as text.
local needs = require "clw.internal.cli.check.needs"
local quotation = require("clw.internal.program.diagnostics").quotation
local text = require "clw.internal.text"

local render = {}

local SEVERITY_STYLES = { error = "red", warning = "yellow", note = "cyan" }

---In the form that editors jump to: `file:line:column: error: message`.
---@param diagnostics clw.Diagnostic[]
---@param file string Stands in where a message names no place.
---@return string
function render.diagnostics(diagnostics, file)
  local lines = {}
  for index, entry in ipairs(diagnostics) do
    local place = entry.file and ("%s:%d:%d"):format(entry.file, entry.line, entry.column) or file
    local severity = text.paint(SEVERITY_STYLES[entry.severity], entry.severity)
    lines[index] = ("%s: %s: %s%s"):format(place, severity, entry.message, quotation(entry))
  end
  return table.concat(lines, "\n")
end

---@param found clw.internal.Needs
---@return string
local function group_need(found)
  if not found.group then
    return "any"
  end
  local items = #found.group > 1 and (" = %.0f"):format(needs.items(found.group)) or ""
  return needs.shape(found.group) .. items .. (found.group == found.required_group and ", required" or "")
end

---@param found clw.internal.Needs
---@return string[]
local function remarks(found)
  local lines = {}
  for _, name in ipairs(found.unsized_locals) do
    lines[#lines + 1] = ("note: '%s' is not counted; give its size with --local %s=SIZE"):format(name, name)
  end
  -- Some drivers run larger groups than they promise, so this alone is no failure.
  if found.fits and found.group and needs.items(found.group) > found.work_group_size then
    lines[#lines + 1] = ("note: the driver promises this kernel groups of only %d, and may refuse")
      :format(found.work_group_size)
  end
  for _, problem in ipairs(found.problems) do
    lines[#lines + 1] = text.paint("red", "does not fit: ") .. problem.message
  end
  lines[#lines + 1] = found.fits and text.paint("green", "fits") or nil
  return lines
end

---@param found clw.internal.Needs
---@param device clw.Device
---@return string
function render.kernel(found, device)
  local rows = {
    { "local memory", text.size(found.local_mem_size), text.size(device.local_mem_size) .. " for a group" },
    { "private memory", text.size(found.private_mem_size), "none stated; for each work-item" },
    { "group", group_need(found), ("%d; for this kernel %d, best in multiples of %d")
      :format(device.max_work_group_size, found.work_group_size, found.preferred_work_group_size_multiple) },
  }
  if found.constant_args > 0 then
    rows[4] = { "constant parameters", found.constant_args,
      ("%d, of up to %s each"):format(device.max_constant_args, text.size(device.max_constant_buffer_size)) }
  end
  local body = text.columns(rows, { header = { "", "needs", "limit" } }) .. "\n" .. table.concat(remarks(found), "\n")
  return text.paint("bold", "kernel " .. found.signature) .. "\n" .. text.indent(body, "  ")
end

return render
