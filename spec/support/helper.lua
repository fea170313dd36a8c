-- What every spec shares: contexts and folders that clean up after themselves, error checks, child processes.
local busted = require "busted"
local assert = require "luassert"
local lfs = require "lfs"
local checks = require "spec.support.checks"

local h = {}

h.soak = checks.soak
h.root = lfs.currentdir()
h.lua = os.getenv("CLW_SPEC_LUA") or "lua5.4"

local DEFAULT_TIMEOUT = 120

-- Cleaning up ---------------------------------------------------------------------------------------------------------

--- Returns a function that schedules a clean-up for the end of the running "test" or "file".
local function cleanups_after(scope)
  local cleanups = {}
  busted.subscribe({ scope, "end" }, function()
    local first_failure
    while #cleanups > 0 do
      local ok, failure = pcall(table.remove(cleanups))
      if not ok then first_failure = first_failure or tostring(failure) end
    end
    if first_failure then error("clean-up failed: " .. first_failure, 0) end
    return nil, true
  end)
  return function(cleanup) cleanups[#cleanups + 1] = cleanup end
end

--- Runs a function when the test ends, last in first out. Unlike `finally`, any number may be pending.
h.defer = cleanups_after("test")
local defer_to_file_end = cleanups_after("file")

local function new_context(defer, options)
  local ctx = require("clw").context(options)
  defer(function() ctx:release() end)
  return ctx
end

--- A context that is released when the test ends. For tests and `before_each`.
function h.context(options) return new_context(h.defer, options) end

--- A context that is released when the file ends. For `setup`, so that tests share the programs built in it.
function h.shared_context(options) return new_context(defer_to_file_end, options) end

-- Errors and skips ----------------------------------------------------------------------------------------------------

h.raises, h.contains = checks.raises, checks.contains
h.collect, h.list, h.sequence = checks.collect, checks.list, checks.sequence

-- Only a test's own `pending` ends that test; the one that busted exports declares a new one.
local running_test, lacked_before
busted.subscribe({ "test", "start" }, function(test)
  local lacked = lacked_before
  running_test, lacked_before = test, nil
  if lacked then test.run = function() h.needs(false, lacked) end end
  return nil, true
end)
busted.subscribe({ "test", "end" }, function()
  running_test = nil
  return nil, true
end)

--- Ends the running test as pending unless the driver has `feature`. In `before_each`, it does so for the coming test.
function h.needs(present, feature)
  if present then return end
  if running_test then running_test.env.pending("the driver lacks " .. feature) end
  lacked_before = lacked_before or feature
end

--- Those of the element types that the default device has.
function h.usable_types(dtypes)
  local usable, has_doubles = {}, require("clw").device().extensions.cl_khr_fp64
  for _, dtype in ipairs(dtypes) do usable[#usable + 1] = (has_doubles or dtype ~= "double") and dtype or nil end
  return usable
end

--- Skips a test whose Lua source uses luv, on the Lua for which Debian has none.
function h.needs_modules_of(source)
  h.needs(_VERSION == "Lua 5.4" or not source:find('require "luv"', 1, true), "luv for Lua 5.5")
end

--- Declares a test that is too long or too large for every run, and exists only under CLW_SOAK=1.
function h.soak_test(name, body)
  if h.soak then busted.it(name .. " #soak", body) end
end

-- Files ---------------------------------------------------------------------------------------------------------------

--- Quotes one word for the shell.
function h.quote(word) return "'" .. tostring(word):gsub("'", [['\'']]) .. "'" end

function h.read_file(path)
  local file <close> = assert(io.open(path, "rb"))
  return file:read("a")
end

--- Returns the path.
function h.write_file(path, contents)
  local file <close> = assert(io.open(path, "wb"))
  assert(file:write(contents))
  return path
end

local function new_folder(defer)
  local path = os.tmpname()
  assert(os.remove(path))
  assert(lfs.mkdir(path))
  defer(function() os.execute(("chmod -fR u+rwX %s; rm -rf %s"):format(h.quote(path), h.quote(path))) end)
  return path
end

--- An empty folder that is removed when the test ends.
function h.temp_dir() return new_folder(h.defer) end

--- An empty folder that is removed when the file ends. For `setup`.
function h.shared_temp_dir() return new_folder(defer_to_file_end) end

-- Child processes -----------------------------------------------------------------------------------------------------

local function absolute_templates(templates)
  return (templates:gsub("[^;]+", function(template)
    if template:sub(1, 1) ~= "/" then return h.root .. "/" .. template end
  end))
end

local function quoted_words(words)
  local quoted = {}
  for i, word in ipairs(words) do quoted[i] = h.quote(word) end
  return table.concat(quoted, " ")
end

local function environment_script(overrides)
  local env = { LUA_PATH = absolute_templates(package.path), LUA_CPATH = absolute_templates(package.cpath) }
  env.LUA_PATH_5_4, env.LUA_CPATH_5_4, env.LUA_PATH_5_5, env.LUA_CPATH_5_5 = false, false, false, false
  for name, value in pairs(overrides or {}) do env[name] = value end
  local lines = {}
  for name, value in pairs(env) do
    lines[#lines + 1] = value and ("export %s=%s"):format(name, h.quote(value)) or "unset " .. name
  end
  return table.concat(lines, "\n")
end

local function take_file(path)
  local contents = h.read_file(path)
  os.remove(path)
  return contents
end

--- Runs a shell line or a list of words, with the modules that the specs see on its Lua path.
--- Options: `env` (false unsets a variable), `timeout` in seconds, `cwd`, and `stdin` (a string).
--- Returns `{status, signal, stdout, stderr, timed_out}`; after a signal, `status` is 128 + `signal`.
function h.run(command, options)
  options = options or {}
  local words = type(command) == "table" and command or { "sh", "-c", command }
  local stdin, stdout, stderr = h.write_file(os.tmpname(), options.stdin or ""), os.tmpname(), os.tmpname()
  local timeout, started = options.timeout or DEFAULT_TIMEOUT, os.time()
  local line = ("cd %s && exec timeout -k 5 %s %s"):format(h.quote(options.cwd or h.root), timeout, quoted_words(words))
  local redirections = (" <%s >%s 2>%s"):format(stdin, stdout, stderr)
  local _, how, number = os.execute(environment_script(options.env) .. "\n" .. line .. redirections)
  os.remove(stdin)
  local status = how == "signal" and 128 + number or number
  return {
    status = status,
    signal = status > 128 and status <= 128 + 64 and status - 128 or nil,
    timed_out = status == 124 or (status == 137 and os.time() - started >= timeout),
    stdout = take_file(stdout),
    stderr = take_file(stderr),
  }
end

--- Runs Lua source, as a file named script.lua, in a new interpreter. Takes the options of `h.run`, and `args`.
function h.run_lua(source, options)
  local script = h.write_file(h.temp_dir() .. "/script.lua", source)
  return h.run({ h.lua, script, table.unpack(options and options.args or {}) }, options)
end

--- Asserts that a child ended by itself with this exit status (0 by default), and returns its result.
function h.exits(result, status)
  if result.status == (status or 0) then return result end
  local ending = result.timed_out and "timed out"
    or result.signal and "died of signal " .. result.signal
    or "exited with " .. result.status
  error(("the child %s\n--- stdout\n%s--- stderr\n%s"):format(ending, result.stdout, result.stderr), 2)
end

local WITHOUT_SANITIZERS = { env = { LD_PRELOAD = false } }

local python
local function find_python()
  for _, candidate in ipairs { os.getenv("PYTHON") or "python3", "/usr/bin/python3" } do
    if h.run({ candidate, "-c", "import numpy" }, WITHOUT_SANITIZERS).status == 0 then return candidate end
  end
  error("the specs need Python 3 with NumPy: run `make deps`, or set PYTHON", 0)
end

--- Runs Python source where NumPy can be imported, and asserts that it succeeds. Returns what `h.run` does.
function h.python(source, args)
  python = python or find_python()
  return h.exits(h.run({ python, "-c", source, table.unpack(args or {}) }, WITHOUT_SANITIZERS))
end

-- The driver ----------------------------------------------------------------------------------------------------------

-- `h.driver` is found on first use, so that specs of pure Lua modules need no device.
return setmetatable(h, {
  __index = function(_, key)
    if key ~= "driver" then error("spec.support.helper has no field " .. tostring(key), 2) end
    h.driver = checks.driver()
    return h.driver
  end,
})
