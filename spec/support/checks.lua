-- Checks that need no test framework, so that scripts in child processes can use them too.
local checks = { soak = os.getenv("CLW_SOAK") == "1" }

--- Asserts that `fn(...)` raises a clw error with exactly this code, a message and a hint, and returns the error.
function checks.raises(code, fn, ...)
  local ok, err = pcall(fn, ...)
  local problem
  if ok then
    problem = "nothing was raised"
  elseif not require("clw").is_error(err) then
    problem = "got a plain Lua error: " .. tostring(err)
  elseif err.code ~= code then
    problem = "got " .. tostring(err)
  elseif type(err.message) ~= "string" or err.message == "" or type(err.hint) ~= "string" or err.hint == "" then
    problem = "it lacks a message or a hint: " .. tostring(err)
  end
  if problem then error(("expected %s, but %s"):format(code, problem), 2) end
  return err
end

--- Asserts that `text` holds each of the plain strings that follow it.
function checks.contains(text, ...)
  for _, part in ipairs { ... } do
    if not tostring(text):find(part, 1, true) then error(("expected %q in:\n%s"):format(part, tostring(text)), 2) end
  end
end

local DRIVERS = {
  ["portable computing language"] = "pocl",
  nvidia = "nvidia",
  oclgrind = "oclgrind",
  ["intel(r) opencl"] = "intel",
  rusticl = "rusticl",
}

--- "pocl", "nvidia", "oclgrind", "intel", "rusticl" or "other".
function checks.driver()
  local platform = require("clw").device().platform.name:lower()
  for part, name in pairs(DRIVERS) do
    if platform:find(part, 1, true) then return name end
  end
  return "other"
end

--- Collects until whatever finalizers set free has gone as well.
function checks.collect()
  for _ = 1, 3 do collectgarbage() end
end

local COLLECTOR_PARAMETERS = {
  incremental = { "pause", "stepmul", "stepsize" },
  generational = { "minormul", "minormajor" },
}

--- `collectgarbage(mode, ...)` as in Lua 5.4. Lua 5.5 ignores those parameters, and has its step size in bytes.
function checks.set_collector(mode, ...)
  collectgarbage(mode, ...)
  if _VERSION == "Lua 5.4" then return end
  for i, value in ipairs { ... } do
    local name = COLLECTOR_PARAMETERS[mode][i]
    collectgarbage("param", name, name == "stepsize" and 1 << math.min(value, 30) or value)
  end
end

--- A list of `count` values, where the one at `i` is `value(i)` if that is a function, or else `value`.
function checks.list(count, value)
  local list = {}
  for i = 1, count do
    if type(value) == "function" then list[i] = value(i) else list[i] = value end
  end
  return list
end

--- The list 1, 2, ... count.
function checks.sequence(count)
  return checks.list(count, function(i) return i end)
end

--- This process's resident bytes: now ("VmRSS", the default) or at their peak ("VmHWM").
function checks.resident(field)
  local status <close> = assert(io.open("/proc/self/status"))
  return tonumber(status:read("a"):match((field or "VmRSS") .. ":%s*(%d+) kB")) * 1024
end

return checks
