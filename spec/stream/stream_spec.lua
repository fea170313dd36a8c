local clw = require "clw"
local h = require "spec.support.helper"
local lfs = require "lfs"
local support = require "spec.stream.support"

local same, traffic = support.same, support.traffic
local BUDGET, ROWS, COLUMNS = 32 << 10, 4096, 8

describe("a stream", function()
  local ctx, roomy, array, buffer, s
  setup(function() ctx, roomy = h.shared_context { budget = BUDGET }, h.shared_context() end)
  before_each(function()
    buffer = roomy:buffer("float", { shape = { ROWS, COLUMNS } }):random { seed = 1 }
    array = buffer:read()
    s = ctx:stream(array)
  end)
  after_each(function() support.check_idle(ctx) end)

  local function twice(x) return x * 2 end

  it("is assigned rightly between an array and a buffer over it", function()
    local COUNT, SHIFT = 3000, 700
    local to, from, expected = { { SHIFT + 1, COUNT } }, { { 1, COUNT - SHIFT } }, h.sequence(COUNT)
    table.move(expected, 1, COUNT - SHIFT, SHIFT + 1)
    for _, into_buffer in ipairs { true, false } do
      local host = clw.array("int", h.sequence(COUNT))
      local over <close> = ctx:buffer(host, { host = "use" })
      if into_buffer then over[to] = ctx:stream(host)[from] else ctx:stream(host)[to] = over[from] end
      assert.same(expected, host:totable())
    end
  end)

  it("has the kind stream, as do its elementwise results and ranges, and they cost nothing until used", function()
    local results
    assert.equal(0, traffic(function()
      results = { s, twice(s), s:sqrt(), s[{ { 2, 9 } }], s:transpose(), s:rows(2, 3), s:cumulative_sum { axis = 1 },
        clw.ops.map("x + i", { x = s }) }
    end))
    for _, result in ipairs(results) do assert.equal("stream", result.kind) end
    assert.same({ false, true, ctx }, { s.readonly, results[2].readonly, results[2].context })
    h.raises("clw-invalid-argument", function() results[2][1] = 0 end)
    h.raises("clw-invalid-argument", ctx.stream, ctx, buffer)
    h.raises("clw-invalid-argument", ctx.stream, ctx, { 1, 2 })
    h.raises("clw-invalid-context", function() return s + buffer end)
    h.raises("clw-invalid-argument", function() return s + s:rows(1, 3) end)
  end)

  it("is cut into tiles as its array is, which is how a kernel writes it", function()
    local double = ctx:kernel [[kernel void twice(global const float *x, global float *y) {
      size_t i = get_global_id(1) * get_global_size(0) + get_global_id(0);
      y[i] = 2 * x[i];
    }]]
    local out = ctx:stream(clw.array("float", { shape = array.shape }))
    assert.matches("clw.tile.run", h.raises("clw-invalid-kernel-arg", double, 1, s:rows(1, 1), out).hint)
    clw.tile.run(double, {}, s, out)
    assert.equal(twice(buffer):read():tobytes(), out:read():tobytes())
    assert.matches("s:copy", h.raises("clw-invalid-argument", clw.tile.run, double, {}, twice(s), out).hint)
    clw.tile.run(double, {}, twice(s):copy(), clw.tile.output(out))
    assert.equal(4 * array[#array], out[#out])
  end)

  it("takes more buffers than fit, in a context that spills", function()
    local spilling <close> = clw.context { budget = BUDGET, spill = true }
    local length = BUDGET // 4 // 4
    local total = spilling:stream(clw.array("float", { shape = { 4, length } }))
    for value = 1, 8 do total = total + spilling:buffer("float", length):fill(value) end
    assert.equal(clw.array("float", 4 * length):fill(36):tobytes(), total:read():tobytes())
  end)

  it("leaves room beside its tiles for the buffers that each uses, in a context that spills", function()
    local spilling <close> = clw.context { budget = BUDGET, spill = true }
    local length = BUDGET // 4 * 3 // 4
    local row, rows = spilling:buffer("float", length):fill(2), clw.array("float", { shape = { 4, length } })
    local streamed = spilling:stream(rows)
    streamed[{}] = streamed + row
    local add = spilling:kernel "kernel void add(global float *x, global const float *y) { x[get_global_id(0)] += *y; }"
    clw.tile.run(add, {}, rows:slice(1), row)
    assert.equal(clw.array("float", #rows):fill(4):tobytes(), rows:tobytes())
  end)

  it("says so when its array has been released, and a copy outlives that", function()
    local result, copy, first = twice(s), twice(s):copy(), array[1]
    array:release()
    for _, stream in ipairs { s, result } do
      assert.matches("that a stream reads", h.raises("clw-released", stream.read, stream).message)
    end
    assert.equal(2 * first, copy[1])
  end)

  it("is read like other memory, and computes only what is asked for", function()
    local result = twice(s)
    assert.equal(3 * 4, traffic(function()
      assert.same({ 2 * array[7], 2 * array[8], 2 * array[9] }, result:slice(7, 9):totable())
    end))
    assert.same({ 2 * array[100], 2 * array[COLUMNS + 3] }, { result[100], result[{ 2, 3 }] })
    assert.is_nil(result[#s + 1])
    same(clw.array("double", result), clw.array("double", twice(buffer)))
    local rectangle = { origin = { 3, 2 }, extent = { 900, 4 } }
    same(result:read(nil, rectangle), twice(buffer):read(nil, rectangle))
    same(roomy:buffer(result), twice(buffer))
    same(result:reinterpret("uint"), twice(buffer):reinterpret("uint"))
    h.contains(tostring(twice(s)), "clw.stream<float>[4096, 8]", ("%.7g"):format(2 * array[#array]))
  end)

  it("writes to its array", function()
    s[3] = 5
    s:rows(2, 2):fill(7)
    s:rows(3, 3):write { 1, 2, 3, 4, 5, 6, 7, 8 }
    assert.same({ 5, 7, 8 }, { array[3], array[16], array[24] })
    local other, want = clw.array("float", { shape = array.shape }), twice(roomy:buffer(array))
    other[{}] = twice(s)
    same(other, want)
    s:write(twice(s))
    same(array, want)
    h.raises("clw-unsupported", function() s[{ ctx:indices(2) }] = 0 end)
    h.raises("clw-unsupported", s.sort, s)
  end)

  it("is mapped as its array, and a result only for reading", function()
    local older = twice(s)
    do
      local row <close> = s:rows(2, 2):map()
      row[1] = 5
    end
    assert.same({ 5, 5 }, { array[9], s:map("r")[9] })
    h.raises("clw-invalid-argument", older.read, older)
    local result = twice(s)
    h.contains(h.raises("clw-invalid-argument", result.map, result).hint, 'mode "r"', "m:copy()")
    assert.same({ 10, 10 }, { result:map("r")[9], result:copy():map()[9] })
  end)

  it("takes an image's pixels into its array", function()
    h.needs(ctx.device.image_support, "images")
    local image <close> = ctx:image { width = 2, height = 1, format = "rgba", dtype = "float" }
    image:write { 1, 2, 3, 4, 5, 6, 7, 8 }
    assert.equal("stream", image:read(s:rows(2, 2)).kind)
    assert.same({ 1, 2, 3, 4, 5, 6, 7, 8 }, array:rows(2, 2):slice(1):totable())
    h.raises("clw-invalid-argument", image.read, image, twice(s):rows(2, 2))
  end)

  it("says that it has no atomics or pointers, however large it is", function()
    h.contains(h.raises("clw-unsupported", s.atomic_add, s, 1, 1).message, "needs SVM")
    h.contains(h.raises("clw-invalid-argument", s.pointer, s).message, "only SVM")
  end)

  it("standardizes the columns of a file in three passes, with no temporary", function()
    local folder = h.temp_dir()
    clw.save(folder .. "/x.npy", array)
    local file <close> = clw.open(folder .. "/x.npy")
    local big = ctx:stream(file)
    assert.same({ 3 * array.size, 0 }, { traffic(function()
      clw.save(folder .. "/z.npy", (big - big:mean { axis = 1 }) / big:std { axis = 1 })
    end) })
    h.python([[
import sys, numpy
x, z = (numpy.load(sys.argv[1] + name) for name in ("/x.npy", "/z.npy"))
assert z.dtype == numpy.float32 and numpy.allclose(z, (x - x.mean(0, dtype=float)) / x.std(0, dtype=float), atol=1e-5)
]], { folder })
    assert.is_true(ctx:memory().peak <= BUDGET)
  end)

  it("takes one pass for X'X, and builds no more kernels for more tiles", function()
    local part = s:rows(1, ROWS // 4)
    part:transpose():matmul(part)
    local program, gram = spy.on(require("clw.core").private.classes.context.methods, "program"), nil
    local read = traffic(function() gram = s:transpose():matmul(s) end)
    local builds = #program.calls
    program:revert()
    assert.same({ array.size, 0, "buffer" }, { read, builds, gram.kind })
    same(gram, buffer:transpose():matmul(buffer), 1e-5)
  end)

  it("steps a stencil in place in one pass, with no temporary", function()
    local function step(u) u[{ { 2, -2 } }] = u[{ { 1, -3 } }] + u[{ { 3 } }] end
    local read, temporaries = traffic(function() step(s) end)
    step(buffer)
    same(array, buffer)
    assert.is_true(read < 1.05 * array.size and temporaries == 0)
  end)

  it("finds the quantiles of all columns in the same few passes", function()
    local wider = h.context { budget = "2MiB" }
    local tall = roomy:buffer("float", { shape = { 1 << 16, 12 } }):random { seed = 2, dist = "normal" }
    tall[{ 77, 5 }] = 0 / 0
    local found
    local read = traffic(function() found = wider:stream(tall:read()):quantile({ 0.5, 0.013 }, { axis = 1 }) end)
    same(found, tall:quantile({ 0.5, 0.013 }, { axis = 1 }), 1e-7)
    assert.is_true(read < 4.01 * tall.size)
  end)

  it("gives a copy that can be written", function()
    local copy = twice(s):copy()
    copy[1] = -1
    assert.same({ "stream", -1, 2 * array[2] }, { copy.kind, copy[1], copy[2] })
  end)

  it("goes through a temporary where a result is too large for the device, and is used again", function()
    local function centred(x) return x - x:reshape(-1, 2):mean { axis = 2 }:reshape(ROWS, -1)[{ {}, { 1, 1 } }] end
    assert.equal("stream", s:reshape(-1, 2):mean { axis = 2 }.kind)
    same(centred(s), centred(buffer), 1e-6)
    local function grown(x)
      for _ = 1, 5 do x = x + x + x end
      return x:transpose():reshape(-1)
    end
    same(grown(s), grown(buffer))
  end)

  it("gets the random numbers of a buffer", function()
    s:slice(2):random { seed = 9, offset = 3 }
    buffer:slice(2):random { seed = 9, offset = 3 }
    same(array, buffer)
  end)

  it("is computed whole where a kernel needs it, or says why it does not fit", function()
    local first = ctx:kernel "kernel void first(global const float *x, global float *y) { y[0] = x[0]; }"
    local y <close> = ctx:buffer("float", 1)
    first(1, twice(s):rows(2, 9), y)
    assert.equal(2 * array[COLUMNS + 1], y[1])
    h.raises("clw-invalid-kernel-arg", first, 1, y, s:rows(1, 2))
    h.raises("clw-gpu-oom", first, 1, s, y)
    h.raises("clw-gpu-oom", ctx.buffer, ctx, s)
    local err = h.raises("clw-gpu-oom", s.sorted, s)
    h.contains(err.message, "ops.sorted cannot go tile by tile", "128 KiB does not fit")
    err = h.raises("clw-gpu-oom", function() return s:take(ctx:indices(2), { axis = 1 }):sum() end)
    h.contains(err.message, "by more than ranges")
  end)

  it("raises after a write to its array, and names that write", function()
    local older, apart = twice(s), twice(s:rows(2))
    local line = debug.getinfo(1, "l").currentline + 1
    array:rows(1, 1):fill(0)
    h.contains(h.raises("clw-invalid-argument", older.read, older).message, "fill at ", "stream_spec.lua:" .. line)
    h.contains(tostring(older), "clw.stream")
    assert.same({ 2 * array[9], 0 }, { apart[1], twice(s)[1] })
    s[{ { -1 } }] = 1
    h.contains(h.raises("clw-invalid-argument", apart.read, apart).message, "m[{...}] at ")
    older = twice(s)
    array[1] = 2
    h.raises("clw-invalid-argument", older.read, older)
    older = twice(s)
    array:release()
    h.raises("clw-released", older.read, older)
  end)

  it("raises when a callback writes to its array during a pass", function()
    local function write() array[#array] = 7 end
    local where = "stream_spec.lua:" .. debug.getinfo(1, "l").currentline - 1
    h.contains(h.raises("clw-invalid-argument", s.sum, s, { progress = write }).message, "out of date", where)
    local err = h.raises("clw-invalid-argument", clw.ops.map, "x * 2", { x = s }, { out = s, progress = write })
    h.contains(err.message, "out of date", where)
    local gate -- holds the next tiles back, so that the pass must wait while some are left
    local function write_at_next_wait()
      if gate then return end
      gate = ctx:user_event()
      local before = ctx.default_queue:marker()
      before:on_complete(write)
      before:on_complete(function() gate:complete() end)
      ctx.default_queue:marker { wait = { gate } }
    end
    h.contains(h.raises("clw-invalid-argument", s.sum, s, { progress = write_at_next_wait }).message, where)
  end)

  it("lets a callback read its array, write beside it, and write once all is read", function()
    local want, front = buffer:rows(2) * 2, s:rows(2)
    clw.ops.map("x * 2", { x = front }, { out = front, progress = function() array[1] = array[9] end })
    same(array:rows(2), want)
    local sum = s:sum()
    assert.equal(sum, s:sum { progress = function(done, total) if done == total then array:fill(0) end end })
  end)

  it("keeps the values that a buffer had when it was made", function()
    local offsets = ctx:buffer("float", COLUMNS):fill(1)
    local before = s - offsets
    offsets:fill(2)
    local after = s - offsets
    offsets:release()
    same(before, buffer - 1)
    same(after, buffer - 2)
  end)

  it("leaves the old file and nothing in flight when a save fails, wherever Ctrl-C falls", function()
    local folder, thread = h.temp_dir(), coroutine.running()
    local path, result, instructions = folder .. "/x.npy", twice(s), 0
    local function interrupt()
      if coroutine.running() ~= thread then return end
      debug.sethook()
      error("interrupted!")
    end
    clw.save(path, result)
    clw.save(path, array)
    repeat
      instructions = instructions + 4001
      local ok = pcall(function()
        debug.sethook(interrupt, "", instructions)
        clw.save(path, result)
        debug.sethook()
      end)
      support.check_idle(ctx)
      local saved, names = clw.load(path), {}
      same(saved, saved[1] == array[1] and not ok and array or twice(buffer))
      for name in lfs.dir(folder) do names[#names + 1] = name end
      assert.equal(3, #names)
    until ok
    assert.is_true(instructions > 20000)
  end)

  it("reports its progress", function()
    local seen = {}
    s:sum { progress = function(done, total) seen[#seen + 1] = done / total end }
    assert.is_true(#seen > 4 and seen[#seen] == 1)
  end)

  it("may be empty, or a single element", function()
    local empty = ctx:stream(clw.array("float", { shape = { 0, 3 } }))
    assert.same({ 0, { 0, 0, 0 }, {} }, { empty:sum(), empty:sum { axis = 1 }:totable(), twice(empty):totable() })
    assert.same({ 6 }, twice(ctx:stream(clw.array("float", { shape = {} }):fill(3))):totable())
  end)
end)

describe("a loop over tiles whose body runs out of memory", function()
  it("is told a value of `memory` that works", function()
    local ctx, x = h.context { budget = "1MiB" }, clw.array("float", 1 << 20)
    local function loop(options)
      for _, part in clw.tile.each(ctx, options, x) do
        local _ <close> = ctx:buffer("float", 8 * #part)
        local _ <close> = ctx:buffer("float", 12 * #part)
      end
    end
    local hint = h.raises("clw-gpu-oom", loop, {}).hint
    assert.is_nil(hint:find("tile.run"))
    loop { memory = assert(hint:match('memory = "(.-)"')) }
  end)
end)

describe("a stream of a large file", function()
  it("is reversed in place through a temporary file, which it does not leave behind #heavy", function()
    local folder = h.temp_dir()
    h.exits(h.run_lua([[
      local clw = require "clw"
      local ctx <close> = clw.context { budget = "8MiB" }
      local file = clw.open(arg[1] .. "/x.npy", "w", { dtype = "int", shape = { 10 << 20 } })
      local x = ctx:stream(file)
      x[{}] = ctx:indices(#x, { dtype = "int" })
      x[{}] = x:flip()
      for at = 1, #x, 4099 do assert(file[at] == #x + 1 - at) end
      os.remove(file.path)]], { args = { folder }, env = { TMPDIR = folder } }))
    assert.is_true(lfs.rmdir(folder))
  end)

  local STANDARDIZE = [[
    local clw, checks = require "clw", require "spec.support.checks"
    local ctx <close> = clw.context { budget = "64MiB" }
    local shape = { clw.size(arg[2]) // 128, 32 }
    local x = ctx:stream(clw.open(arg[1] .. "/x.npy", "w", { dtype = "float", shape = shape }))
    local function standardize(part)
      part:random { seed = 1 }
      clw.save(arg[1] .. "/z.npy", (part - part:mean { axis = 1 }) / part:std { axis = 1 })
      assert(math.abs(part:median() - 0.5) < 1e-2)
    end
    standardize(x:rows(1, 1 << 19))
    local started = os.clock()
    standardize(x)
    print(ctx:memory().peak, checks.resident("VmHWM"), os.clock() - started)
    os.remove(arg[1] .. "/x.npy")
    os.remove(arg[1] .. "/z.npy")]]

  h.soak_test("takes the same memory for 400 MiB and 4 GiB, and time in proportion #rss", function()
    local function measure(size)
      local result = h.exits(h.run_lua(STANDARDIZE, { args = { h.temp_dir(), size }, timeout = 900 }))
      local device, resident, seconds = result.stdout:match("(%S+)%s+(%S+)%s+(%S+)")
      return tonumber(device), tonumber(resident), tonumber(seconds)
    end
    local device, resident, seconds = measure("400MiB")
    local large_device, large_resident, large_seconds = measure("4GiB")
    assert.is_true(large_device <= 64 << 20 and large_device < 1.5 * device)
    assert.is_true(large_resident < resident + (32 << 20))
    assert.is_true(large_seconds < 20 * seconds)
  end)
end)
