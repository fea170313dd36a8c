-- What the reader of a result of clw.tune should know before trusting it.
local describe = require "clw.internal.tune.describe"
local macros = require "clw.internal.tune.macros"
local text = require "clw.internal.text"

---@param notes string[]
---@param sweep clw.internal.Sweep
---@param program clw.Program
local function add_idle_defines(notes, sweep, program)
  local lists = sweep.options.defines or {}
  for _, name in ipairs(text.keys(lists)) do
    if macros.is_overridden(program, name) or macros.is_redefined(program, name) then
      notes[#notes + 1] = ("the source overrides the define %s: put its own #define inside #ifndef"):format(name)
    elseif macros.is_unused(program, name, lists) then
      notes[#notes + 1] = ("the define %s is unused: the source never names it"):format(name)
    end
  end
end

---@param notes string[]
---@param sweep clw.internal.Sweep
---@param result clw.tune.Result
local function add_noise(notes, sweep, result)
  local tied = {}
  for _, trial in ipairs(result) do tied[#tied + 1] = trial.tied and trial or nil end
  if result[2] and sweep.options.repeats == 1 then
    notes[#notes + 1] = "one launch of each cannot tell a difference from noise: raise repeats"
  elseif tied[1] then
    local who = tied[2] and ("%d others are"):format(#tied) or describe.trial(tied[1]) .. " is"
    notes[#notes + 1] = who .. " within the noise of the best"
  end
end

---@param sweep clw.internal.Sweep
---@param result clw.tune.Result
---@param trouble? string[] With the cache.
---@return string[]
local function notes_on(sweep, result, trouble)
  local notes, total = { table.unpack(trouble or {}) }, #sweep.trials
  if total == 0 then notes[#notes + 1] = "where left out all of the " .. text.count(sweep.pruned, "combination") end
  if result.untried > 0 then
    notes[#notes + 1] = ("the search had time for %d of %d combinations"):format(total - result.untried, total)
  end
  if result.cached then notes[#notes + 1] = ("these times are from '%s'"):format(sweep.options.cache) end
  if result.best then add_idle_defines(notes, sweep, result.best.kernel.program) end
  add_noise(notes, sweep, result)
  return notes
end

return notes_on
