-- Tables as text: clw beside pandas, and beside pyarrow where that is installed.
--   make bench-tables [BENCH_ARGS="[CELLS] [rounds=N]"]
-- Each table has 4 million cells unless CELLS is given, and is made in TMPDIR. Times are the process's CPU time.
local clw = require "clw"
local support = require "bench.support"
local text = require "clw.internal.text"

local cells, rounds = 4000000, 5
for _, word in ipairs(arg) do
  cells, rounds = math.tointeger(tonumber(word)) or cells, tonumber(word:match("^rounds=(%d+)$")) or rounds
end

local python = support.python("pandas") or error("this benchmark needs pandas: run `make bench-deps`", 0)
local has_arrow = support.python("pyarrow") == python
local path, new_path = os.tmpname(), os.tmpname()
local _ <close> = setmetatable({}, { __close = function() return os.remove(path), os.remove(new_path) end })
local pandas <close> =
  support.peer(("%s bench/files/tables_peer.py %s %s"):format(python, support.quote(path), support.quote(new_path)))

local function cpu_time(work)
  return function()
    local start = os.clock()
    work()
    return os.clock() - start
  end
end

---How much a load raises the peak of a new process, over the size of its result.
local function peak_memory(options)
  local columns = options.columns and ('{ "%s" }'):format(table.concat(options.columns, '", "'))
  local script = ([[
    local clw, resident = require "clw", require("spec.support.checks").resident
    local before, matrix = resident("VmHWM"), clw.load(%q, { format = "csv", dtype = %q, columns = %s })
    print((resident("VmHWM") - before) / matrix.size)]]):format(path, options.dtype or "double", columns)
  local child <close> = assert(io.popen(("%s -e %s"):format(arg[-1], support.quote(script))))
  return child:read("n")
end

local loads, saves = {}, {}
for _, case in ipairs {
  { "short decimals", "short", 10 },
  { "17-digit floats", "long", 10 },
  { "integers", "integers", 10, dtype = "long" },
  { "20,000 columns", "short", 20000 },
  { "3 columns of 10, beside text", "words", 10, columns = { "c1", "c4", "c7" } },
} do
  local size = pandas:ask("make", case[2], math.max(cells // case[3], 1), case[3])
  local options = { format = "csv", dtype = case.dtype, columns = case.columns }
  local picked = table.concat(case.columns or {}, " ")
  local matrix <close> = clw.load(path, options)
  clw.save(new_path, matrix, { format = "npy" })
  assert(pandas:ask("check", picked) == 1, "clw and pandas disagree")

  local times = support.interleave({
    clw = cpu_time(function() clw.load(path, options):release() end),
    pandas = pandas:contender("load c", picked),
    arrow = has_arrow and pandas:contender("load pyarrow", picked) or nil,
  }, { rounds = rounds })
  loads[#loads + 1] = { case[1], text.size(size), text.duration(times.clw), text.duration(times.pandas),
    times.arrow and text.duration(times.arrow) or "-", support.ratio(times.pandas / times.clw, "at least", 1),
    support.ratio(peak_memory(options), "at most", 2) }

  if case[2] == "long" then
    times = support.interleave({
      clw = cpu_time(function() clw.save(new_path, matrix, { format = "csv" }) end),
      pandas = pandas:contender("save"),
    }, { rounds = 1 })
    saves[1] = { case[1], text.duration(times.clw), text.duration(times.pandas),
      support.ratio(times.pandas / times.clw) }
  end
end
support.report("Loading",
  { "table", "file", "clw", "pandas", "pyarrow", "speed beside pandas", "peak over result" }, loads)
support.report("Saving", { "table", "clw", "pandas", "speed beside pandas" }, saves)
