-- Runs a command's SCRIPT in this interpreter, as `lua5.4 SCRIPT ARG...` would.
local EXIT = require("clw.internal.cli.commands").EXIT
local lexer = require "clw.internal.repl.lexer"

local script = {}

---@param err any
---@return string
local function describe(err)
  local metatable = getmetatable(err)
  if type(metatable) == "table" and metatable.__tostring then return tostring(err) end
  return (debug.traceback(tostring(err), 2):gsub("\n%s*%[C%]: in %a+ 'xpcall'\n[^\n]*cli/script%.lua.*", ""))
end

---Raises what the command reports as a file that cannot be read.
---@param path string
---@return string source
function script.read(path)
  local file <close>, problem = io.open(path, "rb")
  local source, reason
  if file then source, reason = file:read("a") end
  return source or error { code = "clw-io", hint = "give the path of a Lua script",
    message = problem and "cannot open " .. problem or ("cannot read %s: %s"):format(path, reason) }
end

---@param request clw.internal.Request
---@param finish fun(status: integer): integer Runs once however the script ends, and may change its exit status.
---@return integer status
function script.run(request, finish)
  local path, words = request.operand, request.script_arguments
  local chunk, problem = loadfile(path)
  if not chunk then
    io.stderr:write("clw: ", lexer.explain_cut_string(tostring(problem), script.read(path)), "\n")
    return EXIT.failed
  end
  local exit = os.exit
  rawset(os, "exit", function(status, close)
    rawset(os, "exit", exit)
    exit(finish(math.tointeger(status) or status == false and EXIT.failed or EXIT.ok), close)
  end)
  local first = 0
  while request.argv[first - 1] do
    first = first - 1
  end
  rawset(_G, "arg", { [-1] = request.argv[first], [0] = path, table.unpack(words) })
  local ok, message = xpcall(chunk, describe, table.unpack(words))
  rawset(os, "exit", exit)
  io.stdout:flush()
  if not ok then io.stderr:write(message, "\n") end
  return finish(ok and EXIT.ok or EXIT.failed)
end

return script
