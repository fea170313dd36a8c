-- A combination of clw.tune, and why one was skipped, each on one line.
local text = require "clw.internal.text"

local describe = {}

---@param trial clw.tune.Trial
---@return string
function describe.trial(trial)
  local words = {}
  for at, name in ipairs(text.keys(trial.defines)) do words[at] = ("%s=%s"):format(name, trial.defines[name]) end
  local group = trial.group
  if group then
    local sides = {}
    for at, side in ipairs(type(group) == "table" and group or { group }) do sides[at] = tostring(side) end
    words[#words + 1] = "group " .. table.concat(sides, "x")
  end
  return #words > 0 and table.concat(words, " ") or "as given"
end

---@param err clw.Error
---@return string
function describe.failure(err)
  for _, diagnostic in ipairs(err.diagnostics or {}) do
    if diagnostic.severity == "error" then return diagnostic.message end
  end
  return err.message:match("[^\n]*")
end

return describe
