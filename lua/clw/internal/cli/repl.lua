-- clw repl
local clw = require "clw"
local process = require "clw.internal.cli.process"

-- Host arrays and the help work without a device, so the REPL starts anyway.
local SETUP = [[
clw = require "clw"
local err
ctx, err = clw.try(clw.context, %q)
if ctx then
  print("ctx = " .. tostring(ctx))
else
  io.stderr:write("ctx = nil: ", err.message, "\n  hint: ", err.hint, "\n")
end
print("clw " .. clw.version .. ": clw.help() lists what there is")]]

---@param request clw.internal.Request
---@return clw.internal.Outcome
return function(request)
  if request.device then
    clw.device(request.device)
  end
  local _, how, number = os.execute("exec " .. process.lua_command(request.argv, SETUP:format(request.device)) .. " -i")
  return { status = how == "signal" and 128 + number or number }
end
