-- Child interpreters that find the same modules as this one. They need a POSIX shell.
local process = {}

local SIGNALS = { [2] = "SIGINT", [4] = "SIGILL", [6] = "SIGABRT", [8] = "SIGFPE", [9] = "SIGKILL", [11] = "SIGSEGV" }
local KILLED = 128 + 9

---@param word string
---@return string
function process.quote(word)
  return "'" .. word:gsub("'", [['\'']]) .. "'"
end

---The shell words that run `source` with the interpreter that runs the command.
---@param argv table<integer, string> Lua's `arg`, whose lowest index names the interpreter.
---@param source string
---@return string
function process.lua_command(argv, source)
  local first = 0
  while argv[first - 1] do
    first = first - 1
  end
  local paths = ("package.path, package.cpath = %q, %q"):format(package.path, package.cpath)
  local interpreter = first < 0 and argv[first] or "lua" .. _VERSION:sub(5)
  return ("%s -e %s -e %s"):format(process.quote(interpreter), process.quote(paths), process.quote(source))
end

---Runs a shell line.
---@param line string
---@return string output Both stdout and stderr, trimmed.
---@return integer status 128 more than the signal, if one ended it.
function process.capture(line)
  local pipe = assert(io.popen("exec </dev/null 2>&1; " .. line))
  local output = pipe:read("a")
  local _, how, number = pipe:close()
  return output:match("^%s*(.*%S)") or "", (how == "signal" and 128 or 0) + (number or 0)
end

---@class clw.internal.ChildResult
---@field output string
---@field failure? string How it ended, unless it ended well.

---Returns a function that runs Lua source in a child, where a crash or a hang harms nothing.
---@param argv table<integer, string>
---@param seconds number
---@return fun(source: string): clw.internal.ChildResult
function process.runner(argv, seconds)
  local has_timeout = select(2, process.capture("timeout --foreground 10 true")) == 0
  -- In the foreground, Ctrl-C reaches the child too.
  local prefix = "unset CLW_TRACE; ulimit -c 0; exec "
    .. (has_timeout and ("timeout --foreground -s KILL %s "):format(seconds) or "")
  return function(source)
    local started = os.time()
    local output, status = process.capture(prefix .. process.lua_command(argv, source))
    local failure
    if status == KILLED and os.time() - started >= math.floor(seconds) then
      failure = ("hung for %s s"):format(seconds)
    elseif status > 128 then
      failure = "crashed with " .. (SIGNALS[status - 128] or ("signal %d"):format(status - 128))
    elseif status ~= 0 then
      failure = "failed"
    end
    return { output = output, failure = failure }
  end
end

return process
