local clw = require "clw"
local h = require "spec.support.helper"
local private = require("clw.core").private

local TWICE = "kernel void twice(global float *x) { x[get_global_id(0)] *= 2; }"

local function rows(report, name)
  local found = {}
  for _, row in ipairs(report) do found[#found + 1] = row.name == name and row or nil end
  return found
end

local function row(report, name)
  local found = rows(report, name)
  assert.equal(1, #found, name .. " in\n" .. tostring(report))
  return found[1]
end

local function this_line() return "profile_spec%.lua:" .. debug.getinfo(2, "l").currentline .. "$" end

local function durations(events)
  local list, sum = {}, 0
  for index, event in ipairs(events) do list[index], sum = event.duration, sum + event.duration end
  table.sort(list)
  return list, sum
end

describe("clw.profile", function()
  local ctx, twice, x
  setup(function()
    ctx = clw.context { debug = false }
    twice, x = ctx:kernel(TWICE), ctx:buffer("float", 256):fill(1)
    twice(#x, x)
  end)
  teardown(function() ctx:release() end)

  it("agrees with the events of the same launches", function()
    local events = {}
    local report = clw.profile(function() for i = 1, 6 do events[i] = twice:launch(#x, x) end end)
    local sorted, sum = durations(events)
    local found = row(report, "twice")
    assert.same({ 1, "kernel", 6, 6 * x.size }, { #report, found.kind, found.calls, found.bytes })
    assert.near(sum, found.seconds, 1e-9)
    assert.near((sorted[3] + sorted[4]) / 2, found.median, 1e-6 * sorted[4])
    assert.near(sum / report.seconds, found.share, 1e-9)
    assert.near(6 * x.size / sum, found.rate, 1e-6 * found.rate)
    assert.near(1 - found.share, report.idle, 1e-6)
    assert.is_true(report.copy_rate > 0)
    h.contains(tostring(report), ctx.device.name, "idle", "copies at", "twice", "profile_spec.lua:")
  end)

  it("passes arguments and results, and takes a kernel for the function", function()
    local results = table.pack(clw.profile(function(...) return select("#", ...), nil end, nil, nil))
    assert.same({ 3, 2, 0, 1.0 }, { results.n, results[2], #results[1], results[1].idle })
    h.contains(tostring(results[1]), "no device worked")
    assert.equal(1, row(clw.profile(twice, #x, x), "twice").calls)
    h.contains(h.raises("clw-invalid-argument", clw.profile, x).hint, "clw.profile(f, x)")
    h.contains(h.raises("clw-invalid-argument", function() return results[1].idel end).message, "'idle'")
  end)

  it("lists each kind of copy and the builds, largest first, of a context that comes and goes inside", function()
    local report = clw.profile(function()
      local own <close> = clw.context { debug = false, profiling = false }
      local a, b = own:buffer("float", 1024):fill(1), own:buffer("float", 1024)
      for _ = 1, 3 do a:write(clw.array("float", 1024)) end
      b:write(a)
      b:slice(1, 10):read()
      own:program(TWICE)
    end)
    for name, want in pairs { fill = { 1, 4096 }, write = { 3, 3 * 4096 }, copy = { 1, 4096 }, read = { 1, 40 } } do
      local found = row(report, name)
      assert.same({ "copy", want[1], want[2] }, { found.kind, found.calls, found.bytes })
    end
    assert.near(2 * 4096, row(report, "copy").rate * row(report, "copy").seconds, 1e-3)
    assert.same({ "build", 1 }, { row(report, "build").kind, row(report, "build").calls })
    assert.is_nil(row(report, "build").rate)
    for index = 2, #report do assert.is_true(report[index - 1].seconds >= report[index].seconds) end
  end)

  it("keeps kernels of one name apart by their defines", function()
    local variants = { ctx:kernel(TWICE, { defines = { N = 1 } }), ctx:kernel(TWICE, { defines = { N = 2 } }) }
    local report = clw.profile(function() for i = 1, 3 do variants[i % 2 + 1](#x, x) end end)
    local calls = {}
    for _, found in ipairs(rows(report, "twice")) do calls[found.defines] = found.calls end
    assert.same({ ["N=1"] = 1, ["N=2"] = 2 }, calls)
  end)

  it("has the results that the function deferred, by op and line, and no work from before", function()
    local earlier = x - x
    twice(#x, x)
    local first, second, summed
    local report, kept = clw.profile(function()
      local a, b
      a, first = x + x, this_line()
      b, second = x + x, this_line()
      summed = x:sum() and this_line()
      return { a, b, earlier }
    end)
    local adds = rows(report, "operator +")
    table.sort(adds, function(a, b) return a.where < b.where end)
    assert.equal(2, #adds)
    assert.matches(first, adds[1].where)
    assert.matches(second, adds[2].where)
    assert.matches(summed, rows(report, "ops.sum")[1].where)
    assert.same({ {}, {}, 0 }, { rows(report, "operator -"), rows(report, "twice"), kept[3][1] })
  end)

  it("times each launch where they would go without events, and only while it runs", function()
    local own <close> = clw.context { debug = false }
    private.force_quirks(own.device, "sticky_failures")
    local kernel, y = own:kernel(TWICE), own:buffer("float", 4)
    kernel(#y, y)
    local report = clw.profile(function() for _ = 1, 300 do kernel(#y, y) end end)
    assert.same({ 300, 0 }, { row(report, "twice").calls, report.untimed })
    assert.is_false(own:queue { profiling = false }.profiling)
  end)

  it("lets an error through, and stops", function()
    local problem = {}
    local ok, err = pcall(clw.profile, function()
      twice(#x, x)
      error(problem)
    end)
    assert.is_true(not ok and rawequal(problem, err))
    assert.is_false(ctx:queue { profiling = false }.profiling)
    assert.equal(1, row(clw.profile(twice, #x, x), "twice").calls)
  end)

  it("nests, and may yield", function()
    local step = coroutine.wrap(function() return clw.profile(coroutine.yield) end)
    local outer, inner = clw.profile(function()
      twice(#x, x)
      step()
      twice(#x, x)
      return step()
    end)
    assert.same({ 2, 1 }, { row(outer, "twice").calls, row(inner, "twice").calls })
  end)

  it("says what a queue without times ran, and does not wait behind a user event", function()
    local queue, gate = ctx:queue { profiling = false }, ctx:user_event()
    local report = clw.profile(function()
      twice({ #x, queue = queue }, x)
      twice({ #x, wait = gate }, x)
    end)
    gate:complete()
    assert.same({ 0, 1 }, { #report, report.untimed })
    h.contains(tostring(report), "1 command without times", "profiling = true")
  end)

  it("counts the time in which queues overlap once", function()
    local queues, parts, events = { ctx:queue(), ctx:queue() }, { x, x:copy() }, {}
    local report = clw.profile(function()
      for i = 1, 40 do events[i] = twice:launch({ #x, queue = queues[i % 2 + 1] }, parts[i % 2 + 1]) end
    end)
    for index, event in ipairs(events) do events[index] = event:profile() end
    table.sort(events, function(a, b) return a.start < b.start end)
    local busy, reached = 0, 0
    for _, times in ipairs(events) do
      busy = busy + math.max(times.finish - math.max(times.start, reached), 0)
      reached = math.max(reached, times.finish)
    end
    assert.near(busy / 1e9, (1 - report.idle) * report.seconds, 1e-8)
  end)

  it("stays exact past its samples and its list of intervals #heavy", function()
    local report = clw.profile(function() for _ = 1, 9000 do twice(1, x) end end)
    local found = row(report, "twice")
    assert.equal(9000, found.calls)
    assert.near(1 - found.share, report.idle, 1e-6)
    assert.is_true(found.median > 0 and found.median < 3 * found.seconds / 9000)
  end)

  it("prints the largest rows, and says when its list is full #heavy", function()
    local report = clw.profile(function()
      for line = 1, 4200 do load("local x = ...; (x + x):read()", "=line" .. line)(x) end
    end)
    assert.equal(4096, #report)
    assert.is_true(report.unlisted > 100)
    h.contains(tostring(report), "4076 more", "the list was full")
  end)
end)
