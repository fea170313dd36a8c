-- Prints the result of clw.tune as a bar chart.
local describe = require "clw.internal.tune.describe"
local text = require "clw.internal.text"

local LONGEST_BAR = 32
local ROWS_OF_A_SEARCH = 20

---@param result clw.tune.Result
---@return string
local function chart(result)
  local parts, rows, slowest = {}, {}, 0
  local shown = result.untried > 0 and math.min(#result, ROWS_OF_A_SEARCH) or #result
  for at = 1, shown do slowest = math.max(slowest, result[at].seconds) end
  for at = 1, shown do
    local trial = result[at]
    local bar = ("#"):rep(slowest > 0 and math.ceil(LONGEST_BAR * trial.seconds / slowest) or 1)
    local ratio = result[1].seconds > 0 and ("%.2fx"):format(trial.seconds / result[1].seconds) or ""
    bar = at == 1 and text.paint("green", bar) or trial.tied and bar .. " (tied)" or bar
    rows[at] = { describe.trial(trial), text.duration(trial.seconds), ratio, bar }
  end
  parts[1] = #rows > 0 and text.columns(rows, { align = "lrrl" }) or "no combination ran"
  if shown < #result then parts[2] = ("... %d more"):format(#result - shown) end

  local skipped = {}
  for at, trial in ipairs(result.skipped) do
    skipped[at] = { describe.trial(trial), trial.error.code, describe.failure(trial.error) }
  end
  if #skipped > 0 then parts[#parts + 1] = "skipped:\n" .. text.indent(text.columns(skipped), "  ") end
  for _, note in ipairs(result.notes) do parts[#parts + 1] = "note: " .. note end
  return table.concat(parts, "\n")
end

return chart
