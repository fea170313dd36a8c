-- Tests that could crash or hang. A file's cases run in one child process, which loads the same file; if it dies, the
-- case at hand fails and a new child goes on with the next. Such a file uses spec.support.checks, not the helper.
local isolated = {}

local SECONDS_FOR_A_FILE = 300
local LACKING = {}
local collected_cases -- set in the child only

--- Ends the running case as pending unless the driver has `feature`.
function isolated.needs(present, feature)
  if not present then error(setmetatable({ feature = feature }, LACKING)) end
end

local function describe_failure(err)
  if getmetatable(err) == LACKING then return err end
  return debug.traceback(tostring(err), 2)
end

-- A context takes a GPU's driver up to a second, so the next case gets the same one if this case passes and leaves it.
local spare
local function run_case(case)
  local ctx = spare or require("clw").context()
  spare = nil
  case(ctx, require("spec.support.kernels").of(ctx))
  require("spec.support.checks").collect()
  if not ctx.released then
    ctx:finish(60)
    spare = ctx
  end
end

--- The child's side: runs the cases of `file` from number `first` on, and prints one line for each.
function isolated.serve(file, first)
  collected_cases = {}
  assert(loadfile(file, "t", setmetatable({ assert = require "luassert" }, { __index = _G })))()
  for number = first, #collected_cases do
    local ok, err = xpcall(run_case, describe_failure, collected_cases[number])
    local outcome = ok and "passed" or getmetatable(err) == LACKING and "lacking" or "failed"
    local detail = ok and "" or outcome == "lacking" and err.feature or err
    io.write(("\ncase %d %s %s\n"):format(number, outcome, (detail:gsub("\n", "\r")))):flush()
  end
end

local function run_child(h, file, first, last, results)
  local child = h.run({ h.lua, "-e", ("require('spec.support.isolated').serve(%q, %d)"):format(file, first) },
    { timeout = SECONDS_FOR_A_FILE })
  local unfinished = first
  for number, outcome, detail in child.stdout:gmatch("\ncase (%d+) (%a+) ([^\n]*)") do
    results[tonumber(number)] = { outcome = outcome, detail = detail:gsub("\r", "\n") }
    unfinished = tonumber(number) + 1
  end
  child.stdout = child.stdout:gsub("\ncase [^\n]*\n", "")
  local ok, ending = pcall(h.exits, child)
  if not ok then results[math.min(unfinished, last)] = { outcome = "failed", detail = ending } end
end

--- Returns `case(name, function(ctx, kernels) ... end)`, which declares a test of `topic`.
function isolated.suite(topic)
  if collected_cases then
    return function(_, case) collected_cases[#collected_cases + 1] = case end
  end
  local h, it = require "spec.support.helper", require("busted").it
  local file = debug.getinfo(2, "S").source:sub(2)
  local count, results = 0, {}
  return function(name)
    count = count + 1
    local number = count
    it(topic .. " " .. name, function()
      if not results[number] then run_child(h, file, number, count, results) end
      local result = results[number]
      h.needs(result.outcome ~= "lacking", result.detail)
      if result.outcome ~= "passed" then error(result.detail, 0) end
    end)
  end
end

return isolated
