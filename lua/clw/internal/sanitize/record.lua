-- What the sanitizer has found, and what it has left unchecked.
local text = require "clw.internal.text"

local record = {}

---@class clw.internal.Gap
---@field kernel string
---@field what string
---@field count integer

---How many launches there were, by outcome.
record.counts = { clean = 0, partly = 0, skipped = 0, faulty = 0 }

---@type clw.internal.Gap[]
record.gaps = {}

---One for each place and kind of fault.
---@type clw.Error[]
record.findings = {}

---Whether a gap is told on stderr when it first comes. `clw sanitize` has its summary instead.
record.announces = true

local known = {}

---@param kernel string
---@param what string
local function note_gap(kernel, what)
  local key = kernel .. "\0" .. what
  if not known[key] then
    known[key] = { kernel = kernel, what = what, count = 0 }
    record.gaps[#record.gaps + 1] = known[key]
    if record.announces then io.stderr:write(("clw: sanitize: kernel '%s': %s\n"):format(kernel, what)) end
  end
  known[key].count = known[key].count + 1
end

---@param kernel string
---@param reason string
function record.skipped(kernel, reason)
  record.counts.skipped = record.counts.skipped + 1
  note_gap(kernel, "not checked: " .. reason)
end

---@param kernel string
---@param gaps string[]
function record.checked(kernel, gaps)
  local outcome = gaps[1] and "partly" or "clean"
  record.counts[outcome] = record.counts[outcome] + 1
  for _, gap in ipairs(gaps) do
    note_gap(kernel, gap)
  end
end

---@param err clw.Error
function record.found(err)
  record.counts.faulty = record.counts.faulty + 1
  local key = table.concat({ err.where, err.kernel, err.kind, err.kernel_where }, "\0")
  if not known[key] then known[key], record.findings[#record.findings + 1] = true, err end
end

---@return string
function record.summary()
  local counts = record.counts
  local total = counts.clean + counts.partly + counts.skipped + counts.faulty
  local lines = { ("clw sanitize: %d %s: %d with a fault, %d clean, %d checked in part, %d not checked"):format(total,
    total == 1 and "launch" or "launches", counts.faulty, counts.clean, counts.partly, counts.skipped) }
  for _, err in ipairs(record.findings) do
    lines[#lines + 1] = ("  %s: %s"):format(err.where, err.message:match("[^\n]*"))
  end
  for _, gap in ipairs(record.gaps) do
    lines[#lines + 1] = ("  kernel '%s', %s: %s"):format(gap.kernel, text.count(gap.count, "time"), gap.what)
  end
  return table.concat(lines, "\n")
end

return record
