-- clw sanitize SCRIPT [ARG...]
local EXIT = require("clw.internal.cli.commands").EXIT
local private = require("clw.core").private
local record = require "clw.internal.sanitize.record"
local script = require "clw.internal.cli.script"

---@param request clw.internal.Request
---@return clw.internal.Outcome
return function(request)
  private.load_oclgrind()
  private.sanitizer.by_default, record.announces = true, false
  return {
    status = script.run(request, function(status)
      io.stdout:flush()
      io.stderr:write(record.summary(), "\n")
      return record.findings[1] and EXIT.failed or status
    end),
  }
end
