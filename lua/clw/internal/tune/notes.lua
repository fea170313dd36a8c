-- What the reader of a result of clw.tune should know before trusting it.
local describe = require "clw.internal.tune.describe"
local headers = require "clw.internal.program.headers"
local source = require "clw.internal.program.source"
local text = require "clw.internal.text"

---The macros that a program defines more than once outside any conditional, or that its compiler saw redefined. The
---option `defines` is the first of those times, since it stands at the top of the program's text.
---@param program clw.Program
---@param code string
---@return table<string, boolean>
local function redefined(program, code)
  local seen, again, depth = {}, {}, 0
  for _, directive in ipairs(source.directives(code)) do
    local name = directive.name == "define" and depth == 0 and directive.rest:match("^[%w_]+")
    if name then again[name], seen[name] = seen[name], true end
    depth = depth + (headers.OPENERS[directive.name] and 1 or directive.name == "endif" and -1 or 0)
  end
  for name in program.log:gmatch("['\"]([%w_]+)['\"][ %a]* redefined") do again[name] = true end
  return again
end

---@param notes string[]
---@param sweep clw.internal.Sweep
---@param program clw.Program
local function add_idle_defines(notes, sweep, program)
  local code = source.code(program.source or "")
  local again, mentions = redefined(program, code), {}
  for word in code:gsub("\n#line [^\n]*", ""):gmatch("[%w_]+") do mentions[word] = (mentions[word] or 0) + 1 end
  -- Another value of another define may use it, and so may pasted tokens or a header that only the compiler read.
  for _, values in pairs(sweep.options.defines or {}) do
    for word in text.value(values):gmatch("[%w_]+") do mentions[word] = math.huge end
  end
  local opaque = code:find("##", 1, true) or code:find("#%s*include")
  for _, key in ipairs(text.keys(sweep.options.defines or {})) do
    local name = key:match("^[%w_]+")
    if again[name] then
      notes[#notes + 1] = ("the source overrides the define %s: put its #define inside #ifndef %s"):format(name, name)
    elseif mentions[name] == 1 and not opaque then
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
