-- clw repl. Only the child loads clw: a second copy here would write over its CLW_TRACE file.
local EXIT = require("clw.internal.cli.commands").EXIT
local process = require "clw.internal.cli.process"

local START = [[
require "clw.internal.repl.shield"
local loaded, problem = pcall(require, "clw")
if not loaded then
  io.stderr:write("clw: ", tostring(problem), "\n  hint: run `clw doctor`\n")
  os.exit(%d)
end
return require "clw.internal.repl"(%s)]]

---@param request clw.internal.Request
---@return clw.internal.Outcome
return function(request)
  local words = { ("%q"):format(request.device) }
  for _, word in ipairs { request.operand, table.unpack(request.script_arguments) } do
    words[#words + 1] = ("%q"):format(word)
  end
  local interpreter = process.lua_command(request.argv, START:format(EXIT.no_device, table.concat(words, ", ")))
  local _, how, number = os.execute((request.debug and "export CLW_DEBUG=1; " or "") .. "exec " .. interpreter .. " -i")
  return { status = how == "signal" and 128 + number or number }
end
