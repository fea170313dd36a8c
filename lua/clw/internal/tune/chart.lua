-- Prints the result of clw.tune as a bar chart.
local text = require "clw.internal.text"

local LONGEST_BAR = 32

---@param trial clw.tune.Trial
---@return string
local function label(trial)
  local words = {}
  for at, name in ipairs(text.keys(trial.defines)) do words[at] = ("%s=%s"):format(name, trial.defines[name]) end
  local group = trial.group
  if group then words[#words + 1] = "group " .. (type(group) == "table" and table.concat(group, "x") or group) end
  return #words > 0 and table.concat(words, " ") or "as given"
end

---@param err clw.Error
---@return string
local function reason(err)
  for _, diagnostic in ipairs(err.diagnostics or {}) do
    if diagnostic.severity == "error" then return diagnostic.message end
  end
  return err.message:match("[^\n]*")
end

---@param result clw.tune.Result
---@return string
local function chart(result)
  local parts, rows, slowest = {}, {}, 0
  for _, trial in ipairs(result) do slowest = math.max(slowest, trial.seconds) end
  for at, trial in ipairs(result) do
    local bar = ("#"):rep(slowest > 0 and math.ceil(LONGEST_BAR * trial.seconds / slowest) or 1)
    local ratio = result[1].seconds > 0 and ("%.2fx"):format(trial.seconds / result[1].seconds) or ""
    rows[at] = { label(trial), text.duration(trial.seconds), ratio, at == 1 and text.paint("green", bar) or bar }
  end
  parts[1] = #rows > 0 and text.columns(rows, { align = "lrrl" }) or "no combination ran"

  local skipped = {}
  for at, trial in ipairs(result.skipped) do skipped[at] = { label(trial), trial.error.code, reason(trial.error) } end
  if #skipped > 0 then parts[2] = "skipped:\n" .. text.indent(text.columns(skipped), "  ") end
  return table.concat(parts, "\n")
end

return chart
