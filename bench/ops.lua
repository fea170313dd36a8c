-- clw.ops beside PyOpenCL and CLBlast. Each time is a whole call from Lua until its result is ready, and bandwidth is
-- a share of a device-to-device copy.
--   make bench-ops [BENCH_ARGS="sum sort"]
local clw = require "clw"
local support = require "bench.support"
local text = require "clw.internal.text"
local ops = clw.ops

local clblast = package.searchpath("bench.ops_clblast", package.cpath) and require "bench.ops_clblast"

local ctx <close> = clw.context()
local on_cpu = ctx.device.type == "cpu"
local COUNT, SORT_COUNT, SIDE = 1 << 28, 1 << 26, 4096
if on_cpu then COUNT, SORT_COUNT, SIDE = 1 << 25, 1 << 21, 1024 end

local function floats(seed) return ops.random(ctx:buffer("float", COUNT), { seed = seed }) end
local function matrix(memory) return memory:slice(1, SIDE * SIDE):reshape(SIDE, SIDE) end

local a, b, c, out = floats(1), floats(2), floats(3), floats(4)
local unsorted, keys = ops.random(ctx:buffer("uint", SORT_COUNT), { seed = 5 }), ctx:buffer("uint", SORT_COUNT)
local left, right, product = ctx:buffer(matrix(a)), ctx:buffer(matrix(b)), ctx:buffer(matrix(c))

local function near(x, y) return math.abs(x - y) <= 1e-5 * math.abs(y) end

local function product_is_right()
  local sum = 0
  local row, columns = left:rows(SIDE):read(), right:read()
  for k = 1, SIDE do sum = sum + row[k] * columns[k * SIDE] end
  return near(product[#product], sum)
end

-- `arrays` counts the arrays that must move. On a GPU, `share` is the target for bandwidth and `speedup` that over
-- the other library.
local CASES = {
  { name = "add", title = "map a + b", arrays = 3, share = 0.90,
    run = function() ops.map("a + b", { a = a, b = b }, { out = out }) end,
    check = function() return near(out[COUNT], a[COUNT] + b[COUNT]) end },
  { name = "fused", title = "map a * b + sin(c) * k", arrays = 4, share = 0.90,
    run = function() ops.map("a * b + sin(c) * k", { a = a, b = b, c = c, k = 2 }, { out = out }) end,
    check = function() return near(out[COUNT], a[COUNT] * b[COUNT] + math.sin(c[COUNT]) * 2) end },
  { name = "sum", arrays = 1, share = 0.85,
    run = function() ops.sum(a) end,
    check = function() return math.abs(ops.sum(a) / COUNT - 1 / 2) < 1e-3 end },
  { name = "dot", arrays = 2, share = 0.85,
    run = function() ops.dot(a, b) end,
    check = function() return math.abs(ops.dot(a, b) / COUNT - 1 / 4) < 1e-3 end },
  { name = "min", arrays = 1,
    run = function() ops.min(a) end,
    check = function() return ops.min(a) < 1e-5 end },
  { name = "uniform", title = "random, uniform", arrays = 1, share = 0.75,
    run = function() ops.random(out) end,
    check = function() return math.abs(ops.mean(out) - 1 / 2) < 1e-3 end },
  { name = "normal", title = "random, normal", arrays = 1,
    run = function() ops.random(out, { dist = "normal" }) end,
    check = function() return math.abs(ops.dot(out, out) / COUNT - 1) < 1e-2 end },
  { name = "scan", arrays = 2, speedup = 1.8,
    run = function() ops.scan(a, { out = out }) end,
    check = function() return near(out[COUNT], ops.sum(a)) end },
  { name = "sort", title = ("sort, 2^%d uint"):format(math.log(SORT_COUNT, 2)), speedup = 6,
    prepare = function() keys:write(unsorted) end,
    run = function() ops.sort(keys) end,
    check = function()
      local inversions = ops.reduce("a > b", { a = keys:slice(1, -2), b = keys:slice(2) })
      return inversions == 0 and ops.sum(keys) == ops.sum(unsorted)
    end },
  { name = "matmul", title = ("matmul, %d^3"):format(SIDE), speedup = 1.3,
    run = function() ops.matmul(left, right, { out = product }) end,
    clblast = function() clblast.sgemm(ctx.default_queue.handle, SIDE, left.handle, right.handle, product.handle) end,
    check = product_is_right },
}

local function until_ready(work, prepare)
  return function()
    if prepare then prepare() end
    ctx:finish()
    local start = clw.now()
    work()
    ctx:finish()
    return clw.now() - start
  end
end

local python = support.python("pyopencl")
local pyopencl <close> = python and support.peer(("%s bench/ops_pyopencl.py %s %d %d")
  :format(python, support.quote(ctx.device.name), COUNT, SORT_COUNT))

-- A GPU takes long to turn from one process to another, so each contender runs twice and only the second run counts.
local function settled(contender)
  return function()
    if not on_cpu then contender() end
    return contender()
  end
end

local function measure(case)
  local ours = until_ready(case.run, case.prepare)
  local rival = case.clblast and clblast and until_ready(case.clblast)
    or not case.clblast and pyopencl and pyopencl:contender(case.name) or nil
  local copy = case.arrays and until_ready(function() out:write(c) end)
  local contenders = { clw = settled(ours), rival = rival and settled(rival), copy = copy and settled(copy) }
  local times = support.interleave(contenders, { rounds = 21, seconds = 3 })
  ours()
  assert(case.check(), case.name .. " gave a wrong result")
  return times
end

local wanted, rows, speedups, copies = {}, {}, {}, {}
for _, name in ipairs(arg) do wanted[name] = true end
for _, case in ipairs(CASES) do
  if #arg == 0 or wanted[case.name] then
    local times = measure(case)
    local speedup = times.rival and times.rival / times.clw
    local share = times.copy and times.copy * case.arrays / 2 / times.clw
    speedups[#speedups + 1], copies[#copies + 1] = speedup, times.copy
    rows[#rows + 1] = {
      case.title or case.name,
      text.duration(times.clw),
      share and support.ratio(share, "at least", not on_cpu and case.share or nil) or "",
      (times.rival and text.duration(times.rival) or "no") .. (case.clblast and " CLBlast" or " PyOpenCL"),
      speedup and support.ratio(speedup, "at least", on_cpu and 1 or case.speedup) or "",
    }
  end
end
if clblast then clblast.clear_cache() end

support.report(("clw.ops on %s, 2^%d floats"):format(ctx.device.name, math.log(COUNT, 2)),
  { "operation", "clw", "of copy bandwidth", "other library", "speed-up" }, rows)
if #copies > 0 then print("device-to-device copy: " .. text.rate(2 * out.size / support.median(copies))) end
if #speedups > 0 then
  local logs = 0
  for _, speedup in ipairs(speedups) do logs = logs + math.log(speedup) end
  print("geometric mean speed-up: " .. support.ratio(math.exp(logs / #speedups), "at least", on_cpu and 2 or nil))
end
