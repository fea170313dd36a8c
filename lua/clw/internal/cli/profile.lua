-- clw profile SCRIPT [ARG...]
local cli = require "clw.internal.cli"
local private = require("clw.core").private
local profile = require "clw.internal.profile"
local script = require "clw.internal.cli.script"

---@param request clw.internal.Request
---@return clw.internal.Outcome
return function(request)
  require "clw"
  local profiler <close> = private.start_profile()
  local function finish(status)
    -- A script that has failed or was interrupted may have left work that takes long.
    if status == 0 then private.settle() end
    local report = profile.report(private.stop_profile(profiler))
    local data = { rows = { table.unpack(report) } }
    for key, value in pairs(report) do data[key] = type(key) == "string" and value or nil end
    return cli.conclude(request.json, { status = status, text = tostring(report), data = data })
  end
  return { status = script.run(request, finish) }
end
