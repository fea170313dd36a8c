-- `clw repl`, in the interpreter that cli/repl.lua starts. At a terminal it runs its own loop and exits. For piped
-- input it only prepares, and the interpreter's loop follows.
local EXIT = require("clw.internal.cli.commands").EXIT
local Scope = require "clw.internal.repl.scope"
local Session = require "clw.internal.repl.session"
local clw = require "clw"
local lexer = require "clw.internal.repl.lexer"
local private = require("clw.core").private
local script = require "clw.internal.cli.script"

---Host arrays and the help work without a device, so the REPL starts anyway, unless a device was asked for.
---@param selector? clw.Selector
local function open_context(selector)
  local ctx, err = clw.try(clw.context, selector)
  rawset(_G, "clw", clw)
  rawset(_G, "ctx", ctx)
  if ctx then
    print("ctx = " .. tostring(ctx))
  else
    io.stderr:write(selector and "clw: " or "ctx = nil: ", err.message, "\n  hint: ", err.hint, "\n")
    if selector then os.exit(EXIT.no_device) end
  end
  print("clw " .. clw.version .. ": clw.help() lists what there is")
end

---The source, without what `lua` also skips at its start.
---@param path string
---@return string
local function read_script(path)
  local read, source = pcall(script.read, path)
  if not read then
    local err = source --[[@as table]]
    io.stderr:write("clw: ", err.message, "\n  hint: ", err.hint, "\n")
    os.exit(EXIT.usage)
  end
  return (source:gsub("^\239\187\191", ""):gsub("^#[^\n]*", ""))
end

---@param scope clw.internal.Scope
---@param source string
---@param words string[] The script's path at 0, and its arguments.
local function run_script(scope, source, words)
  local chunk, problem = scope:load(source, "@" .. words[0])
  if not chunk then error(lexer.explain_cut_string(problem --[[@as string]], source), 0) end
  rawset(_G, "arg", words)
  chunk(table.unpack(words))
end

---@param selector? clw.Selector
---@param ... string A script and its arguments.
return function(selector, ...)
  local scope, words = Scope.new(), ... and { [-1] = arg[0], [0] = ..., select(2, ...) }
  local source = words and read_script(words[0])
  require("clw.internal.program.diagnostics").always_warn = true
  if clw.isatty(io.stdin) then
    -- This comes first: the driver's threads, and the linkers that they start, must never get the signal.
    local run = private.catch_interrupts()
    private.protect_by_default()
    open_context(selector)
    local session = Session.new(scope, run)
    if words then session:attempt(function() run_script(scope, source, words) end, "") end
    session:loop()
    os.exit(EXIT.ok, true)
  end
  open_context(selector)
  if not words then return end
  local ok, message = xpcall(run_script, Session.describe, scope, source, words)
  if not ok then
    io.stderr:write(tostring(message), "\n")
    os.exit(EXIT.failed, true)
  end
  for name in pairs(scope.variables) do rawset(_G, name, scope:value_of(name)) end
end
