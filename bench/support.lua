-- What the benchmarks share: interleaved runs, medians, baselines in other processes, and result tables.

local clw = require "clw"
local text = require "clw.internal.text"

local support = {}

---@param values number[]
---@return number
function support.median(values)
  local sorted = table.move(values, 1, #values, 1, {})
  table.sort(sorted)
  return (sorted[(#sorted + 1) // 2] + sorted[#sorted // 2 + 1]) / 2
end

---Turns a function that does some work into a contender for `interleave`.
---@param work fun()
---@return fun(): number
function support.timed(work)
  return function()
    local start = clw.now()
    work()
    return clw.now() - start
  end
end

---Runs the contenders in turn, round after round, so that a noisy machine slows them all alike. Each runs once
---unmeasured first, and the order rotates. With `seconds`, it stops once they have passed and three rounds are done.
---@param contenders table<string, fun(): number> each does its work once and returns the seconds it took
---@param options? {rounds?: integer, seconds?: number}
---@return table<string, number> medians
function support.interleave(contenders, options)
  local rounds, seconds = options and options.rounds or 15, options and options.seconds or math.huge
  local deadline = clw.now() + seconds
  local names, samples = {}, {}
  for name in pairs(contenders) do
    names[#names + 1], samples[name] = name, {}
  end
  table.sort(names)
  for _, name in ipairs(names) do contenders[name]() end
  for round = 1, rounds do
    for turn = 1, #names do
      local name = names[(round + turn) % #names + 1]
      samples[name][round] = contenders[name]()
    end
    if round >= 3 and clw.now() > deadline then break end
  end
  local medians = {}
  for name, values in pairs(samples) do medians[name] = support.median(values) end
  return medians
end

---@param word string
---@return string
function support.quote(word)
  return "'" .. word:gsub("'", [['\'']]) .. "'"
end

---A Python interpreter that can import the module, or nil. `PYTHON` is tried first.
---@param module string
---@return string?
function support.python(module)
  local probe = ("import importlib.util, sys; sys.exit(not importlib.util.find_spec(%q))"):format(module)
  for _, python in ipairs { os.getenv("PYTHON") or "python3", "/usr/bin/python3" } do
    if os.execute(("%s -c %s 2>/dev/null"):format(python, support.quote(probe))) then return python end
  end
  return nil
end

---A baseline in another process, which stays up so that its runs can be interleaved with ours.
---@class bench.Peer
---@field private command string
---@field private requests file*
---@field private answers file*
local Peer = {}
Peer.__index = Peer

---@param line string
function Peer:send(line)
  self.requests:write(line, "\n")
  self.requests:flush()
end

---@return string? line Nil if the process has ended.
function Peer:receive() return self.answers:read("l") end

---Sends the words as one line, and returns the number on the line that comes back.
---@param ... string|number
---@return number
function Peer:ask(...)
  self:send(table.concat({ ... }, " "))
  local answer = self:receive()
  return tonumber(answer) or error(("%s answered %s"):format(self.command, answer or "nothing"), 0)
end

---A contender for `interleave` that asks the peer the same thing each time.
---@param ... string|number
---@return fun(): number
function Peer:contender(...)
  local request = table.concat({ ... }, " ")
  return function() return self:ask(request) end
end

function Peer:__close()
  self.requests:close()
  self.answers:close()
end

---Starts a shell command that answers each line of its input with a line holding a number, until its input ends.
---@param command string
---@return bench.Peer
function support.peer(command)
  -- Lua's pipes go one way only, so the answers come back through a FIFO.
  local fifo = os.tmpname()
  os.remove(fifo)
  assert(os.execute("mkfifo -m 600 " .. support.quote(fifo)))
  -- `cat` outlives the command, because a write to a pipe with no reader would end this process.
  local requests = assert(io.popen(("(%s >%s); cat >/dev/null"):format(command, support.quote(fifo)), "w"))
  local answers = assert(io.open(fifo))
  os.remove(fifo)
  return setmetatable({ command = command, requests = requests, answers = answers }, Peer)
end

---Says whether a ratio meets its target, as in "1.04x (at most 1.10x: met)".
---@param ratio number
---@param bound? "at most"|"at least"
---@param target? number
---@return string
function support.ratio(ratio, bound, target)
  if not target then return ("%.2fx"):format(ratio) end
  local met = bound == "at most" and ratio <= target or bound == "at least" and ratio >= target
  return ("%.2fx (%s %.2fx: %s)"):format(ratio, bound, target, met and "met" or "MISSED")
end

---@param title string
---@param header string[]
---@param rows string[][]
function support.report(title, header, rows)
  print(("\n%s\n%s"):format(title, text.columns(rows, { header = header })))
  io.stdout:flush()
end

return support
