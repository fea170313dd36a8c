-- A profile as text.
local text = require "clw.internal.text"

local MOST_ROWS, MOST_DEFINES = 20, 40
local HEADER = { "share", "time", "calls", "median", "rate", "of copy", "name", "where" }
-- These cross a bus, or might.
local TRANSFERS = { read = true, write = true }

---@param share number
---@return string
local function percent(share) return (share < 0.0995 and "%.1f%%" or "%.0f%%"):format(100 * share) end

---@param row clw.ProfileRow
---@return string
local function title(row)
  local detail = row.kernel or row.defines
  if detail and #detail > MOST_DEFINES then detail = detail:sub(1, MOST_DEFINES):gsub(" ?%S*$", " ...", 1) end
  return detail and ("%s (%s)"):format(row.name, detail) or row.name
end

---@param report clw.ProfileReport
---@param use clw.ProfileDevice
---@return string
local function section(report, use)
  local cells, rest, rest_seconds = {}, 0, 0
  for _, row in ipairs(report) do
    if row.device == use.device and #cells == MOST_ROWS then
      rest, rest_seconds = rest + 1, rest_seconds + row.seconds
    elseif row.device == use.device then
      local compares = row.rate and use.copy_rate and not TRANSFERS[row.kind == "copy" and row.name]
      cells[#cells + 1] = { percent(row.share), text.duration(row.seconds), row.calls, text.duration(row.median),
        row.rate and text.rate(row.rate) or "", compares and percent(row.rate / use.copy_rate) or "", title(row),
        row.where }
    end
  end
  if rest > 0 then
    cells[#cells + 1] = { percent(rest_seconds / report.seconds), text.duration(rest_seconds), "", "", "", "",
      ("%d more"):format(rest), "" }
  end
  local heading = ("%s on '%s', which was idle for %s of it%s"):format(text.duration(report.seconds), use.device.name,
    percent(use.idle), use.copy_rate and " and copies at " .. text.rate(use.copy_rate) or "")
  if #cells == 0 then return heading end
  return heading .. "\n" .. text.indent(text.columns(cells, { header = HEADER, align = "rrrrrr" }), "  ")
end

---@param report clw.ProfileReport
---@return string
return function(report)
  local parts = {}
  for index, use in ipairs(report.devices) do parts[index] = section(report, use) end
  parts[1] = parts[1] or text.duration(report.seconds) .. ", in which no device worked"
  if report.untimed > 0 then
    parts[#parts + 1] = ("left out, as if idle: %s without times; make contexts and queues with profiling = true")
      :format(text.count(report.untimed, "command"))
  end
  if report.unlisted > 0 then
    parts[#parts + 1] = ("left out: %s that came after the list was full"):format(text.count(report.unlisted, "call"))
  end
  return table.concat(parts, "\n")
end
