-- The array libraries that clw is measured against. Each runs peer.py in a process of its own, which starts when a row
-- first needs it, so that one's failure spoils only its own cell.
local support = require "bench.support"

-- A GPU's libraries keep freed memory, and so does clw. These settings have NumPy's allocator do so too, and keep
-- OpenBLAS's idle threads from spinning through the next contender's turn.
local CPU_SETTINGS = "MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=8000000000 OPENBLAS_THREAD_TIMEOUT=20 "

local Library = {}
Library.__index = Library

function Library.new(name, on_gpu) return setmetatable({ name = name, on_gpu = on_gpu }, Library) end

---The Python that does a row here, if there is any. numexpr has nothing to add to NumPy unless the row says what.
function Library:code_for(row)
  if row[self.name] ~= nil or self.name == "numexpr" then return row[self.name] or nil end
  return row.python
end

function Library:is_installed()
  if self.python == nil then self.python = support.python(self.name) or false end
  return self.python ~= false
end

---Starts on a row without waiting, so that all libraries load and compile at once. `answer` gives the outcome.
function Library:prepare(row, input_words)
  self.process = self.process or support.peer(("%s%s bench/ops/peer.py %s %s")
    :format(self.on_gpu and "" or CPU_SETTINGS, self.python, self.name, self.on_gpu and "gpu" or "cpu"))
  self.process:send(table.concat({ "prepare", self:code_for(row), row.calls or 1, table.unpack(input_words) }, "\t"))
end

---The numbers that answer the last request. Raises the library's own error.
function Library:answer()
  local line = self.process:receive()
  if not line then self:stop() end
  if not line or line:find("^error ") then error(line and line:sub(7) or "its process ended", 0) end
  local numbers = {}
  for word in line:gmatch("%S+") do
    numbers[#numbers + 1] = tonumber(word) or word == "inf" and math.huge or word == "-inf" and -math.huge or 0 / 0
  end
  return numbers
end

function Library:time()
  self.process:send("time")
  return self:answer()[1]
end

function Library:stop()
  local _ <close> = self.process
  self.process = nil
end

return Library
