-- What clw costs over the fastest plain C, beside PyOpenCL and CuPy.
--   make bench-core [BENCH_ARGS="SECONDS PART..."]   the time for each row (1.5 by default), and the parts to run
local clw = require "clw"
local c = require "bench.core_baseline"
local support = require "bench.support"
local text = require "clw.internal.text"

local EFFORT = { rounds = 1000, seconds = tonumber(arg[1]) or 1.5 }
local LAUNCHES, READS, ITEMS, GROUP = 4096, 256, 64, 64
local TABLE_LENGTH = 1 << 20
local TRANSFER_BYTES = 256 << 20
local ALLOCATION_BYTES = 64 << 20
local SVM_STORES, SMALL_BUFFERS = 100000, 100000

local SOURCE = [[
  kernel void saxpy(float a, global const float *x, global float *y) {
    size_t i = get_global_id(0);
    y[i] = a * x[i];
  }]]

local ctx <close> = clw.context()
local device = ctx.device
c.open(device.handle, SOURCE, 4 * ITEMS, TRANSFER_BYTES)

local function start_pyopencl()
  local python = support.python("pyopencl")
  if not python then return nil end
  local words = { device.platform.name, device.name, SOURCE, 4 * ITEMS, TRANSFER_BYTES }
  for i, word in ipairs(words) do words[i] = support.quote(tostring(word)) end
  return support.peer(python .. " bench/core_pyopencl.py " .. table.concat(words, " "))
end
local pyopencl <close> = start_pyopencl()

local is_nvidia = device.platform.name == "NVIDIA CUDA"
local cupy_python = is_nvidia and support.python("cupy")
local cupy <close> = cupy_python and support.peer(cupy_python .. " bench/core_cupy.py") or nil

local rows = {}

---Times one case and adds its row. `versus` gives the ratio to show, from clw's seconds and the other's.
---@param case {name: string, clw: function, c?: function, request?: table, cupy?: boolean, format: function,
---versus: function}
local function measure(case)
  local seconds = support.interleave({
    clw = support.timed(case.clw),
    c = case.c and support.timed(case.c),
    pyopencl = pyopencl and case.request and pyopencl:contender(table.unpack(case.request)),
    cupy = cupy and case.cupy and cupy:contender(table.unpack(case.request)),
  }, EFFORT)
  local row = { case.name, case.format(seconds.clw) }
  for _, other in ipairs { "c", "pyopencl", cupy and "cupy" } do
    row[#row + 1] = seconds[other] and case.format(seconds[other]) or "-"
    row[#row + 1] = seconds[other] and case.versus(seconds.clw, seconds[other], other) or "-"
  end
  rows[#rows + 1] = row
end

local function report(title, quantity)
  local header = { "", "clw" }
  for _, name in ipairs { "C", "PyOpenCL", cupy and "CuPy" } do
    table.move({ name, ("%s / %s's"):format(quantity, name) }, 1, 2, #header + 1, header)
  end
  support.report(title, header, rows)
  rows = {}
end

local function time_of_each(count)
  return function(seconds) return text.duration(seconds / count) end
end

local function time_at_most(targets)
  return function(ours, theirs, other) return support.ratio(ours / theirs, "at most", targets[other]) end
end

local function bench_launches()
  local saxpy, x, y = ctx:kernel(SOURCE), ctx:buffer("float", ITEMS), ctx:buffer("float", ITEMS)
  local range = { ITEMS, group = GROUP }
  local function constant()
    for _ = 1, LAUNCHES do saxpy(range, 0, x, y) end
    ctx:finish()
  end
  local function changing()
    for _ = 1, LAUNCHES // 2 do
      saxpy(range, 0, x, y)
      saxpy(range, 1, y, x)
    end
    ctx:finish()
  end
  for _, launches in ipairs { constant, changing } do
    local changes = launches == changing
    measure {
      name = changes and "all three change" or "the same each time",
      clw = launches,
      c = function() c.launch(LAUNCHES, ITEMS, GROUP, changes) end,
      request = { "launch", LAUNCHES, ITEMS, GROUP, changes and 1 or 0 },
      cupy = true,
      format = time_of_each(LAUNCHES),
      versus = time_at_most { c = is_nvidia and 1.25 or 1.10, cupy = 1 },
    }
  end
  measure {
    name = "the same, C with events",
    clw = constant,
    c = function() c.launch_with_events(LAUNCHES, ITEMS, GROUP) end,
    format = time_of_each(LAUNCHES),
    versus = time_at_most {},
  }
  measure {
    name = "then reading one element",
    clw = function()
      for _ = 1, READS do
        saxpy(range, 0, x, y)
        assert(y[1])
      end
    end,
    c = function() c.launch_and_read(READS, ITEMS, GROUP) end,
    request = { "launch_and_read", READS, ITEMS, GROUP },
    cupy = true,
    format = time_of_each(READS),
    versus = time_at_most { c = is_nvidia and 1.2 or nil },
  }
  report(("A launch with three arguments; in the first three rows, %d at once"):format(LAUNCHES), "time")

  collectgarbage("stop")
  local before = collectgarbage("count")
  changing()
  print(("Lua garbage from %d launches: %.0f bytes"):format(LAUNCHES, (collectgarbage("count") - before) * 1024))
  collectgarbage("restart")
end

local function bench_tables()
  local values = {}
  for i = 1, TABLE_LENGTH do values[i] = i + 0.5 end
  -- Each side pays for collecting its own result.
  measure {
    name = "an element",
    clw = function()
      do
        local array <close> = clw.array("float", values)
        array:totable()
      end
      collectgarbage()
    end,
    c = function()
      c.round_trip(values)
      collectgarbage()
    end,
    format = time_of_each(TABLE_LENGTH),
    versus = time_at_most { c = 1.2 },
  }
  report(("A Lua table of %d numbers to a float array and back"):format(TABLE_LENGTH), "time")
end

local function bench_transfers()
  local host <close> = clw.array("uchar", TRANSFER_BYTES)
  local buffer <close> = ctx:buffer("uchar", TRANSFER_BYTES)
  host:fill(1)
  for _, direction in ipairs { "write", "read" } do
    measure {
      name = direction,
      clw = function() buffer[direction](buffer, host) end,
      c = c[direction],
      request = { direction },
      format = function(seconds) return text.rate(TRANSFER_BYTES / seconds) end,
      versus = function(ours, theirs, other) return support.ratio(theirs / ours, "at least", other == "c" and 0.98) end,
    }
  end
  report(("%s between ordinary host memory and a buffer"):format(text.size(TRANSFER_BYTES)), "rate")
end

local function bench_allocations()
  local count, options = ALLOCATION_BYTES // 4, { uninitialized = true }
  local function measure_use(name, repeats, filled)
    measure {
      name = name,
      clw = function()
        for _ = 1, repeats do
          local buffer <close> = ctx:buffer("float", count, options)
          if filled > 0 then
            buffer:slice(1, filled):fill(1)
            ctx:finish()
          end
        end
      end,
      -- A driver allocates at first use, so a buffer that is never used says nothing about it.
      c = filled > 0 and function() c.allocate(repeats, ALLOCATION_BYTES, 4 * filled) end or nil,
      request = { "allocate", repeats, ALLOCATION_BYTES, 4 * filled },
      format = time_of_each(repeats),
      versus = time_at_most {},
    }
  end
  measure_use("allocate, release", 1000, 0)
  measure_use("allocate, fill one element, release", 50, 1)
  measure_use("allocate, fill all, release", 2, count)
  report(("A buffer of %s from clw's pool, the driver, PyOpenCL's pool"):format(text.size(ALLOCATION_BYTES)), "time")
end

---Prints how much longer the second of two contenders takes.
local function compare(title, first, second, most)
  local seconds = support.interleave({ first = first, second = second }, EFFORT)
  print(("\n%s: %s against %s, %s"):format(title, text.duration(seconds.second), text.duration(seconds.first),
    support.ratio(seconds.second / seconds.first, "at most", most)))
end

local function bench_svm_stores()
  local function storing(memory)
    return support.timed(function()
      for i = 1, #memory do memory[i] = i end
    end)
  end
  local svm <close> = ctx:svm("int", SVM_STORES, { fallback = true })
  if svm.mode == "buffer" then return end
  local store, touch = storing(svm), ctx:kernel "kernel void touch(global int *x) { x[0] = 0; }"
  compare(("%d stores to coarse SVM and to a host array"):format(SVM_STORES), storing(clw.array("int", SVM_STORES)),
    function()
      touch(1, svm) -- Hands it to the device, so that each round pays for a map.
      ctx:finish()
      return store()
    end, 2)
end

local function bench_large_heap()
  local small_buffers = support.timed(function()
    for _ = 1, SMALL_BUFFERS do ctx:buffer("float", 256) end
  end)
  local function with_heap(tables)
    return function()
      local heap = {}
      for i = 1, tables do heap[i] = { i, i } end
      collectgarbage()
      return small_buffers(), heap
    end
  end
  compare(("Dropping %d small buffers beside a 200 MB Lua heap and beside none"):format(SMALL_BUFFERS), with_heap(0),
    with_heap(2000000))
end

local function bench_growth()
  local add, x = ctx:kernel "kernel void add(global int *x) { x[0]++; }", ctx:buffer("int", 1 << 16)
  local function user_events(count, use)
    local events = {}
    for i = 1, count do
      events[i] = ctx:user_event()
      use(events[i], i)
    end
    for _, event in ipairs(events) do
      event:complete()
      clw.poll()
    end
  end
  local queue <close> = ctx:queue { out_of_order = true }
  local cases = {
    { "closed queues", 250, function(count)
      for _ = 1, count do
        local own <close> = ctx:queue()
        add({ 1, queue = own }, x)
      end
    end },
    { "pending callbacks", 4000, function(count)
      user_events(count, function(event) event:on_complete(function() end) end)
    end },
    { "launches behind their own user events", 4000, function(count)
      user_events(count, function(event) add({ 1, wait = event }, x) end)
    end },
    { "slices behind their own user events", 4000, function(count)
      user_events(count, function(event, i) x:slice(i, i):fill(i, { queue = queue, wait = event }) end)
    end },
  }
  for _, case in ipairs(cases) do
    local name, count, work = table.unpack(case)
    local function times(factor)
      return support.timed(function()
        work(factor * count)
        ctx:finish()
      end)
    end
    compare(("%d and %d %s"):format(4 * count, count, name), times(1), times(4), 6)
  end
end

local function bench_protect()
  local guarded <close> = clw.context { protect = true }
  if not guarded.protect then return end
  for _, case in ipairs { { LAUNCHES, ITEMS }, { 4, 1 << 24, 1.05 } } do
    local launches, items, most = table.unpack(case)
    local function in_context(context)
      local saxpy, x, y = context:kernel(SOURCE), context:buffer("float", items), context:buffer("float", items)
      return support.timed(function()
        for _ = 1, launches do saxpy(items, 2, x, y) end
        context:finish()
      end)
    end
    compare(("%d launches on %d floats with protect and without"):format(launches, items), in_context(ctx),
      in_context(guarded), most)
  end
end

local PARTS = {
  launches = bench_launches, tables = bench_tables, transfers = bench_transfers, allocations = bench_allocations,
  svm = bench_svm_stores, heap = bench_large_heap, growth = bench_growth, protect = bench_protect,
}

print(("The core on %s (%s): medians of interleaved runs"):format(device.name, device.platform.name))
if not pyopencl then print("PyOpenCL is not installed, so it is left out.") end
local chosen = arg[2] and { table.unpack(arg, 2) }
local ALL = { "launches", "tables", "transfers", "allocations", "svm", "heap", "growth", "protect" }
for _, name in ipairs(chosen or ALL) do
  assert(PARTS[name], "there is no part named " .. name)()
end
c.close()
