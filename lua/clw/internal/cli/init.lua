-- The command `clw`. Nothing here loads the core before a command needs it, so that `doctor` works without one.
local arguments = require "clw.internal.cli.arguments"
local commands = require "clw.internal.cli.commands"
local json = require "clw.internal.cli.json"
local usage = require "clw.internal.cli.usage"

local cli = {}

local EXIT = commands.EXIT
local STATUS_OF_CODE = {
  ["clw-no-platform"] = EXIT.no_device,
  ["clw-no-device"] = EXIT.no_device,
  ["clw-invalid-argument"] = EXIT.usage,
  ["clw-io"] = EXIT.usage,
  ["clw-invalid-kernel-name"] = EXIT.usage,
  ["clw-invalid-build-options"] = EXIT.usage,
}

---@class clw.internal.Outcome
---@field status? integer The exit status; 0 by default.
---@field text? string What a person reads.
---@field data? table What --json prints.

local function load_core()
  local loaded, problem = pcall(require, "clw.core")
  if not loaded then
    error {
      code = "clw-no-platform",
      message = "the C module does not load: " .. tostring(problem):gsub(":?\n%s*no .*", ""):gsub("\n%s*", " "),
      hint = "run `clw doctor`",
    }
  end
end

---@param request clw.internal.Request
---@return clw.internal.Outcome
local function run(request)
  if request.help then
    return { text = usage.of(request.command) }
  end
  if request.version or not request.command.works_without_core then
    load_core()
  end
  if request.version then
    local version = require("clw").version
    return { text = "clw " .. version, data = { version = version } }
  end
  return require("clw.internal.cli." .. request.command.name)(request)
end

---@param err table
---@param as_json boolean
---@return integer status
local function report_error(err, as_json)
  if as_json then
    print(json.encode { error = json.error_fields(err) })
  else
    io.stderr:write(("clw: %s\n  hint: %s\n"):format(err.message, err.hint))
  end
  return STATUS_OF_CODE[err.code] or EXIT.failed
end

---Prints what a command came to.
---@param as_json boolean?
---@param outcome clw.internal.Outcome
---@return integer status
function cli.conclude(as_json, outcome)
  local output = as_json and outcome.data and json.encode(outcome.data) or outcome.text
  if output and not (io.stdout:write(output, "\n") and io.stdout:flush()) then
    return report_error({ message = "cannot write the report", hint = "check where the output goes" }, false)
  end
  return outcome.status or EXIT.ok
end

---@param argv string[] The words after `clw`.
---@return integer status
function cli.main(argv)
  local as_json = arguments.wants_json(argv)
  local ok, outcome = xpcall(function() return run(arguments.parse(argv)) end, debug.traceback)
  if not ok and type(outcome) == "table" then
    return report_error(outcome, as_json)
  elseif not ok then
    error(outcome, 0)
  end
  return cli.conclude(as_json, outcome)
end

return cli
