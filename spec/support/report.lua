-- The output handler behind scripts/run_specs. It prints each failure at once, and adds a line to the file
-- CLW_SPEC_RECORD as each test starts and ends, so that a crash or a hang loses nothing and can be named.
return function()
  local busted = require "busted"
  local handler = require "busted.outputHandlers.base" ()
  local records = assert(io.open(os.getenv("CLW_SPEC_RECORD"), "a"))
  local failed, reasons = {}, {}

  local function record(kind, text) records:write(kind, " ", (text:gsub("\n", " ")), "\n"):flush() end

  local function on(channel, react)
    busted.subscribe(channel, function(element, _, ...)
      react(element, ...)
      return nil, true
    end)
  end

  local function report_failure(element, message, debug)
    local name = handler.getFullName(element)
    local traceback = debug and debug.traceback and debug.traceback:gsub("^\n", "") or ""
    io.stdout:write(("\nFailed: %s\n%s\n%s\n"):format(name, tostring(message), traceback)):flush()
    if not failed[element] then record("failed", name) end
    failed[element] = true
  end

  on({ "test", "start" }, function(test) record("started", handler.getFullName(test)) end)
  on({ "failure" }, report_failure)
  on({ "error" }, report_failure)
  on({ "pending" }, function(test, message) reasons[test] = tostring(message):gsub("^[^\n]-:%d+: ", "") end)
  on({ "test", "end" }, function(test, status)
    if status == "success" then
      record("passed", handler.getFullName(test))
    elseif status == "pending" then
      record("skipped", reasons[test] or handler.getFullName(test))
    end
  end)
  return handler
end
