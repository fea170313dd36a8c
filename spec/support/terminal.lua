-- Types into `clw repl` on a pseudo-terminal. One Python process, terminal.py, serves a whole spec file.
local assert = require "luassert"
local dkjson = require "dkjson"
local h = require "spec.support.helper"

local terminal = {}

local Repl = {}
Repl.__index = Repl

terminal.PROMPT = [[\n> \Z]]

local requests, answers

local function ask(...)
  requests:write(dkjson.encode { ... }, "\n"):flush()
  return (dkjson.decode((assert(answers:read("l"), "terminal.py has ended"))))
end

--- For `setup`.
function terminal.open()
  local fifo = h.shared_temp_dir() .. "/answers"
  h.exits(h.run { "mkfifo", fifo })
  requests = assert(io.popen(("exec env -u LD_PRELOAD %s -S %s >%s")
    :format(os.getenv("PYTHON") or "python3", h.quote(h.root .. "/spec/support/terminal.py"), h.quote(fifo)), "w"))
  answers = assert(io.open(fifo))
end

--- For `teardown`. It ends the REPLs that still run.
function terminal.close()
  requests:close()
  answers:close()
end

--- Starts a REPL and waits for its prompt. What it printed until then is its `greeting`.
function terminal.repl(words, env)
  local environment = { TERM = "xterm", NO_COLOR = "1", LC_ALL = "C", EDITRC = "/dev/null",
    XDG_STATE_HOME = h.shared_temp_dir(), LD_PRELOAD = os.getenv("LD_PRELOAD") }
  for name, value in pairs(env or {}) do environment[name] = value end
  local command = { h.lua, h.root .. "/bin/clw", "repl", table.unpack(words or {}) }
  local repl = setmetatable({ id = ask("start", command, environment) }, Repl)
  repl.greeting = repl:type("")
  return repl
end

--- Presses keys, and returns the output once it matches Python's regular expression: by default, the next prompt.
function Repl:type(keys, awaited)
  local answer = ask("type", self.id, keys, awaited or terminal.PROMPT)
  assert(answer.seen, ("after %q, %s never came:\n%s"):format(keys, awaited or "the prompt", answer.output))
  return answer.output
end

--- Enters one line, and returns what it printed.
function Repl:enter(line)
  return (self:type(line .. "\r"):match("^[^\n]*\n(.-)\n?> $"))
end

--- Presses keys that end it. Returns `{status, output, restored}`, the last about the terminal's modes.
function Repl:finish(keys) return ask("finish", self.id, keys) end

return terminal
