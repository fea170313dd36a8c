-- Walks a failure across a scenario: the first step fails, then the second, and so on until a run meets no failure.
-- Each time the script must raise a clw error or get the right result, must then run cleanly, and must leak nothing.
local layer = require "spec.support.layer"
local scenarios = require "spec.support.scenarios"

local walk = {}

-- Ways to fail. Each is called as `(nth, script, refusing)` and returns what failed (or nil), then pcall's results.

local function in_driver(add_fault, status, times)
  return function(nth, script)
    add_fault { nth = nth, status = status, times = times }
    local ok, err = pcall(script)
    local _, call = layer.heal()
    return call, ok, err
  end
end

local function in_allocator(times)
  return function(nth, script, refusing)
    local refused, ok, err = refusing(nth, times, script)
    -- That is how Lua code fails, the scenario's own included, and how clw does when even an error object has no room.
    if err == "not enough memory" then ok = true end
    return refused > 0 and "an allocation" or nil, ok, err
  end
end

-- A walk that is thinned takes only every `stride`th step.
local faults = {
  driver = {
    { name = "one call fails", inject = in_driver(layer.fail, -5, 1), stride = 5 },
    { name = "one call finds no device memory", inject = in_driver(layer.fail, -4, 1), stride = 17 },
    { name = "every later call fails", inject = in_driver(layer.fail, -6, math.huge), stride = 11 },
    { name = "one command fails as it runs", inject = in_driver(layer.fail_event, -5, 1), stride = 1 },
  },
  allocator = {
    -- Lua collects and tries again, so a single refusal reaches C code only.
    { name = "one allocation fails", inject = in_allocator(1), stride = 53 },
    { name = "an allocation and its retry fail", inject = in_allocator(2), stride = 59 },
    { name = "every later allocation fails", inject = in_allocator(math.maxinteger), stride = 61 },
  },
}

-- In the fresh state --------------------------------------------------------------------------------------------------

local function describe_live()
  local parts = {}
  for kind, count in pairs(layer.live()) do parts[#parts + 1] = count .. " " .. kind end
  table.sort(parts)
  return table.concat(parts, ", ")
end

local function check_error(clw, ok, err)
  if ok or (clw.is_error(err) and err.code:find("^clw%-") and #err.message > 0 and #err.hint > 0) then return end
  error("it raised no proper clw error, but: " .. tostring(err), 0)
end

local function settle(ctx)
  collectgarbage()
  collectgarbage()
  if ctx then
    ctx:finish(10)
    ctx:trim()
  end
end

-- A context that the script failed to release lives until its last command ends, and `ctx` does not wait for that.
local function await_live(ctx, wanted)
  local deadline = os.time() + 10
  while describe_live() ~= wanted do
    if os.time() > deadline then error(("it holds %s instead of %s"):format(describe_live(), wanted), 0) end
    settle(ctx)
  end
end

--- Prepares a scenario, and returns a function that takes one step and says whether it met a failure.
local function stepper(name, refusing)
  local clw, scenario = require "clw", scenarios[name]
  local ctx = not scenario.first_use and clw.context(scenario.context) or nil
  local script = scenario.prepare(clw, ctx)
  local function run_cleanly()
    script()
    settle(ctx)
    return describe_live()
  end

  local baseline = ctx and run_cleanly()
  return function(fault, nth)
    local failed, ok, err = fault.inject(nth, script, refusing)
    local survived, problem = pcall(function()
      check_error(clw, ok, err)
      if not failed and not ok then error(err, 0) end
      -- A command may still be on its way to failing, which `finish` reports once.
      if ctx then check_error(clw, pcall(ctx.finish, ctx, 10)) end
      run_cleanly()
      if baseline then await_live(ctx, baseline) end
    end)
    if survived then return failed ~= nil end
    error(("when %s, from step %d (%s, giving %s):\n%s"):format(fault.name, nth, failed, err, problem), 0)
  end
end

local function count_steps(source, thinned, step)
  local count = 0
  for index, fault in ipairs(faults[source]) do
    local nth = 1
    while step(fault, nth, index) do
      count, nth = count + 1, nth + (thinned and fault.stride or 1)
    end
  end
  return count
end

function walk.all_steps(refusing, name, source, thinned)
  return count_steps(source, thinned, stepper(name, refusing))
end

function walk.one_step(refusing, name, source, index, nth)
  return stepper(name, refusing)(faults[source][index], nth) and 1 or 0
end

-- In the child process ------------------------------------------------------------------------------------------------

local function in_fresh_state(call, ...)
  local count, leaked = require "spec.support.fresh_state"('return require("spec.support.walk").' .. call:format(...))
  assert(leaked == 0, leaked .. " bytes were left when the Lua state had closed")
  assert(describe_live() == "", "the Lua state has closed, and left " .. describe_live())
  assert(layer.unset_user_events() == 0, "a user event was released unset, which hangs NVIDIA's driver")
  return count
end

--- Walks the faults of a `source`, "driver" or "allocator", across a scenario. Returns how many steps met a failure.
function walk.run(name, source, thinned)
  layer.pose(table.unpack(scenarios[name].pose or {}))
  if not scenarios[name].first_use then return in_fresh_state("all_steps(..., %q, %q, %q)", name, source, thinned) end
  return count_steps(source, thinned, function(_, nth, index)
    return in_fresh_state("one_step(..., %q, %q, %q, %q)", name, source, index, nth) > 0
  end)
end

return walk
