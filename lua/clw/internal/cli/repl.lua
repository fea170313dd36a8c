-- clw repl. Only the child loads clw: a second copy here would write over its CLW_TRACE file.
local EXIT = require("clw.internal.cli.commands").EXIT
local process = require "clw.internal.cli.process"

-- Host arrays and the help work without a device, so the REPL starts anyway, unless a device was asked for.
local SETUP = [[
local selector, no_device = %q, %d
local loaded, module = pcall(require, "clw")
if not loaded then
  io.stderr:write("clw: ", tostring(module), "\n  hint: run `clw doctor`\n")
  os.exit(no_device)
end
local err
clw = module
if clw.isatty(io.stdin) then require("clw.core").private.protect_by_default() end
require("clw.internal.program.diagnostics").always_warn = true
ctx, err = clw.try(clw.context, selector)
if ctx then
  print("ctx = " .. tostring(ctx))
else
  io.stderr:write(selector and "clw: " or "ctx = nil: ", err.message, "\n  hint: ", err.hint, "\n")
  if selector then os.exit(no_device) end
end
print("clw " .. clw.version .. ": clw.help() lists what there is")]]

---@param request clw.internal.Request
---@return clw.internal.Outcome
return function(request)
  local interpreter = process.lua_command(request.argv, SETUP:format(request.device, EXIT.no_device))
  local _, how, number = os.execute("exec " .. interpreter .. " -i")
  return { status = how == "signal" and 128 + number or number }
end
