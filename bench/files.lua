-- Data that is in a file, or larger than the budget: clw beside NumPy, CuPy and plain C.
--   make bench-files [BENCH_ARGS="[SIZE] [rounds=N] [ROW...]"]
-- The rows are load, save, reduce, standardize, in_place and spill. The file, of 4 GiB unless SIZE is given, is made in
-- TMPDIR. New files, which every contender syncs, go to /dev/shm. About four times SIZE of memory must be free.
local clw = require "clw"
local Data = require "bench.files.data"
local in_c = require "bench.files_baseline"
local support = require "bench.support"
local text = require "clw.internal.text"
local tile_baseline = require "bench.tile_baseline"

local MiB, GiB = 1 << 20, 1 << 30
local ROWS = { "load", "save", "reduce", "standardize", "in_place", "spill" } -- in_place changes the file
local INCREMENT = "kernel void increment(global uint *x) { x[get_global_id(0)] += 1; }"
local ADD = "kernel void add(global uint *y, global const uint *x) { y[get_global_id(0)] += x[get_global_id(0)]; }"

local size, rounds, picked = 4 * GiB, 5, {}
for _, word in ipairs(arg) do
  if word:find("^%d") then
    size = math.max(clw.size(word) // MiB, 1) * MiB
  elseif word:find("^rounds=[1-9]%d*$") then
    rounds = tonumber(word:match("%d+"))
  else
    local known = (" %s "):format(table.concat(ROWS, " ")):find(" " .. word .. " ", 1, true)
    picked[word] = known or error(("'%s' is not one of the rows %s"):format(word, table.concat(ROWS, ", ")), 0)
  end
end

local budget = math.min(size // 4, GiB)
local ctx <close> = clw.context { budget = budget }
local discrete = not ctx.device.host_unified_memory
local name = ("clw-bench-%x"):format(math.random(1 << 48))
local new_path = ("/dev/shm/%s-new.npy"):format(name)
local data <close> = Data.new(("%s/%s.npy"):format(os.getenv("TMPDIR") or "/tmp", name), size)

local function start_peer(library)
  local python = support.python(library)
  local words = { python, "bench/files/peer.py", library, support.quote(data.path), support.quote(new_path) }
  -- Idle BLAS threads would spin through the next contender's turn.
  return python and support.peer("OPENBLAS_THREAD_TIMEOUT=20 " .. table.concat(words, " "))
end

local numpy <close> = start_peer("numpy")
local cupy <close> = discrete and start_peer("cupy") or nil

local function ask(peer, job) return peer and peer:contender(job) end

---Runs `{label, contender, target}` entries together, and shows how many times as fast as each the first one is.
local function compare(title, bytes, entries)
  local contenders, lines = {}, {}
  for _, entry in ipairs(entries) do contenders[entry[1]] = entry[2] end
  local seconds = support.interleave(contenders, { rounds = rounds })
  for i, entry in ipairs(entries) do
    local time = seconds[entry[1]]
    lines[i] = { entry[1], time and ("%.3f s"):format(time) or "not here", time and text.rate(bytes / time) or "",
      time and i > 1 and support.ratio(time / seconds[entries[1][1]], "at least", entry[3] or nil) or "" }
  end
  support.report(title, { "", "time", "rate", entries[1][1] .. " is" }, lines)
end

---Has `check` look at the file that a contender makes, and removes that.
local function making_file(contender, check)
  return contender and function()
    local _ <close> = setmetatable({}, { __close = function() os.remove(new_path) end })
    local seconds = contender()
    local made <close> = clw.open(new_path)
    check(data, made)
    return seconds
  end
end

---The time that `bytes` take at the rate of the driver's own upload from pinned memory.
local function pinned_upload(bytes)
  local bus = clw.context()
  local pinned = bus:pinned("uchar", budget)
  local buffer = bus:buffer(pinned)
  return function()
    return bytes / budget
      * tile_baseline.transfer(bus.handle, bus.device.handle, nil, pinned.address, budget, buffer.handle, true)
  end
end

local rows = {}

function rows.load()
  compare("Loading into new memory", size, {
    { "clw.load", function()
      local start = clw.now()
      local array <close> = clw.load(data.path)
      local seconds = clw.now() - start
      data:check_copy(array)
      return seconds
    end },
    { "numpy.load", ask(numpy, "load"), discrete and 4 },
    { "C", function() return in_c.load(data.path, data.offset) end },
  })
end

function rows.save()
  local array <close> = clw.load(data.path)
  local function save_in_c() return in_c.save(data.path, data.offset, new_path, array.address) end
  compare("Saving a host array", size, {
    { "clw.save", making_file(support.timed(function() clw.save(new_path, array) end), Data.check_copy) },
    { "NumPy", making_file(ask(numpy, "save"), Data.check_copy) },
    { "C", making_file(save_in_c, Data.check_copy) },
  })
end

function rows.reduce()
  local function checked(contender)
    return function()
      local seconds, total = contender()
      data:check_sum_of_squares(total)
      return seconds
    end
  end
  compare("The sum of squares, through a new map", size, {
    { "a stream", checked(function()
      local start = clw.now()
      local file = clw.open(data.path)
      local x = ctx:stream(file)
      local total = (x * x):sum()
      file:release()
      return clw.now() - start, total
    end) },
    { "a pinned upload", discrete and pinned_upload(size) or nil, 0.7 },
    { "NumPy", numpy and checked(function() return numpy:ask("reduce"), numpy:ask("total") end), not discrete and 1 },
    { "C", checked(function() return in_c.reduce(data.path, data.offset) end) },
  })
end

function rows.standardize()
  local function checked(contender) return making_file(contender, Data.check_standardized) end
  compare(("Standardizing the columns into a new file, within %s"):format(text.size(budget)), size, {
    { "a stream", checked(support.timed(function()
      local file <close> = clw.open(data.path)
      local x = ctx:stream(file)
      clw.save(new_path, (x - x:mean { axis = 1 }) / x:std { axis = 1 })
    end)) },
    { "CuPy, in chunks", checked(ask(cupy, "standardize")), 3 },
    { "NumPy, in chunks of a map", checked(ask(numpy, "standardize")), discrete and 5 or 1 },
    { "C", checked(function() return in_c.standardize(data.path, data.offset, new_path) end) },
  })
end

function rows.in_place()
  local increment = ctx:kernel(INCREMENT)
  local loaded <close> = clw.load(data.path)
  local function run(array) clw.tile.run(increment, { progress = false }, array:reinterpret("uint"):reshape(#array)) end
  compare("Adding 1 in place with tile.run", size, {
    { "a new map", support.timed(function()
      local file <close> = clw.open(data.path, "r+")
      run(file)
    end) },
    { "an ordinary array", support.timed(function() run(loaded) end), 0.6 },
    { "C, on a new map", function() return in_c.increment(data.path, data.offset) end },
  })
  data:check_incremented(loaded:reinterpret("uint"), rounds + 1)
  data:check_incremented(clw.open(data.path):reinterpret("uint"), 2 * (rounds + 1))
end

---How many buffers come up in the second half of `laps` laps over `count`, under the best policy, which gives up the
---one that is needed last. Fewer go down, and the bus carries those meanwhile.
local function fewest_uploads(count, room, laps)
  local resident, uploads = {}, 0
  for step = 0, 2 * laps * count - 1 do
    local wanted = step % count
    if not resident[wanted] then
      local held = {}
      -- An odd buffer is used together with the one before it.
      for ahead = 1, count - 1 - wanted % 2 do
        held[#held + 1] = resident[(wanted + ahead) % count] and (wanted + ahead) % count or nil
      end
      if #held + wanted % 2 == room then resident[held[#held]] = nil end
      resident[wanted], uploads = true, uploads + (step >= laps * count and 1 or 0)
    end
  end
  return uploads
end

function rows.spill()
  local BUFFERS, LAPS = 16, 4
  local tight <close> = clw.context { budget = budget, spill = true }
  local add, buffers, buffer_size = tight:kernel(ADD), {}, 2 * budget // BUFFERS
  for i = 1, BUFFERS do
    buffers[i] = tight:buffer("uint", buffer_size // 4)
    buffers[i]:fill(i % 2 == 0 and i or 0)
  end
  local bytes = fewest_uploads(BUFFERS, BUFFERS // 2, LAPS) * buffer_size
  compare(("y += x over %d pairs of buffers, %d times, at twice the budget"):format(BUFFERS // 2, LAPS), bytes, {
    { "spilling", support.timed(function()
      for _ = 1, LAPS do
        for i = 1, BUFFERS, 2 do add(#buffers[i], buffers[i], buffers[i + 1]) end
      end
      tight:finish()
    end) },
    { "the fewest bytes' bus time", pinned_upload(bytes), discrete and 1 / 1.5 },
  })
  for i = 1, BUFFERS, 2 do
    assert(buffers[i][#buffers[i]] == (i + 1) * LAPS * (rounds + 1), "spilling lost a result")
  end
end

print(("A file of %s, on '%s'"):format(text.size(size), ctx.device.name))
for _, row in ipairs(ROWS) do
  if picked[row] or not next(picked) then rows[row]() end
  collectgarbage()
end
