-- Only speed and memory can tell that a result is deferred. property_spec.lua tries random programs.
local clw = require "clw"
local Loader = require "clw.internal.array.loader"
local Target = require "clw.internal.array.target"
local results = require "clw.internal.array.results"
local h = require "spec.support.helper"
local layer = require "spec.support.layer"
local numpy = require "spec.array.numpy"

describe("a deferred result", function()
  local ctx
  setup(function() ctx = h.shared_context() end)

  local function ramp(count) return ctx:buffer("float", h.list(count or 3, function(at) return at end)) end

  it("is one kernel with the rest of its chain, and has no storage before #layer", function()
    layer.run [[
      local ctx = clw.context()
      local a, b = ctx:buffer("float", { 1, 2 }), ctx:buffer("float", { 3, 4 })
      layer.reset_calls()
      local result = a * b + a * 2 - b
      assert.same({ "buffer", "float", { 2 }, 2, 8 }, { result.kind, result.dtype, result.shape, #result, result.size })
      local column = result:reshape(2, 1)
      assert.same({ 0, 0 }, { layer.calls("clEnqueueNDRangeKernel"), layer.calls("clCreateBuffer") })
      assert.same({ { 2, 8 }, { 2, 8 } }, { column:totable(), result:totable() })
      assert.equal(1, layer.calls("clEnqueueNDRangeKernel"))
    ]]
  end)

  it("is computed by finish and by markers, unless something has used it #layer", function()
    layer.run [[
      local ctx = clw.context()
      local a, kept = ctx:buffer("float", { 1, 2 }), {}
      for _, case in ipairs { { ctx, "finish" }, { ctx.default_queue, "finish" }, { ctx.default_queue, "marker" } } do
        layer.reset_calls()
        kept[1] = a * 2
        kept[2] = kept[1] + a
        local object, method = table.unpack(case)
        object[method](object)
        assert.equal(1, layer.calls("clEnqueueNDRangeKernel"))
      end
    ]]
  end)

  for name, change in pairs {
    ["written by element"] = function(x) x[2] = 9 end,
    filled = function(x) x:fill(9) end,
    ["written by a kernel"] = function(x) x.context:kernel("kernel void f(global float *x) { x[1] = 9; }")(1, x) end,
    assigned = function(x) x[{}] = x * 2 + x end,
    ["assigned in part"] = function(x) x[{ { 2, -1 } }] = 9 end,
    mapped = function(x)
      local map <close> = x:map("rw")
      map[2] = 9
    end,
    ["handed to C code"] = function(x)
      local alias <close> = clw.wrap("buffer", x.handle, { context = x.context, dtype = "float" })
      alias[2] = 9
    end,
    released = function(x) x:release() end,
  } do
    it("keeps the values that an operand had before it was " .. name, function()
      -- A small operand is copied, and the readers of a large one are computed.
      for _, count in ipairs { 3, h.driver ~= "oclgrind" and 1 << 20 or nil } do
        local x = ctx:buffer("float", count):fill(2)
        local whole, part = x * 2, x:slice(1, 3) * 2
        change(x)
        assert.same({ 4, 4, 4 }, { whole[2], whole[count], part[2] })
        assert.is_true(x.released or x[2] ~= 2)
      end
    end)
  end

  it("may be written, released or asked about like any buffer", function()
    local first = ramp() * 2
    local second, third = first * 2, first * 2
    first[1] = 0
    assert.same({ { 0, 4, 6 }, 12 }, { first:totable(), third:info().size })
    first:release()
    assert.same({ 4, 8, 12 }, second:totable())
    local view = (ramp() * 2):slice(2)
    h.collect()
    assert.same({ 8, 12 }, (view * 2):totable())
  end)

  it("is eager where an operand can change unseen, and raises at once what operators always did", function()
    local host = clw.array("float", { 1, 2, 3 })
    local shared = ctx:buffer(host, { host = "use" }) * 2
    host[1] = 9
    assert.equal(2, shared[1])
    local x = ramp()
    local _map <close> = x:map("w")
    h.raises("clw-memory-mapped", function() return x * 2 end)
    h.raises("clw-invalid-kernel-arg", function() return ctx:buffer("float", 3, { access = "w" }) * 2 end)
  end)

  it("does not wait for a user event that came after it", function()
    local x, gate, queue = ramp(), ctx:user_event(), ctx:queue()
    local result = x * 2
    local _ = result * 2
    x:fill(7, { wait = { gate } })
    assert.same({ 2, 4, 6 }, result:read(clw.array("float", 3), { queue = queue }):totable())
    gate:complete()
    assert.equal(7, x[1])
  end)

  it("counts against the budget at once in the released forms, and otherwise when it is computed", function()
    local small = h.context { budget = 3 * 4096 }
    local x = small:buffer("float", 1024):fill(1)
    local kept = { x * 2, x * 2 }
    assert.equal(3 * 4096, small:memory().used)
    h.raises("clw-gpu-oom", function() return x * 2 end)
    kept[2]:release()
    local square = x:reshape(1024, 1) * x
    small:finish()
    assert.equal(1 << 20, square:sum())
    h.raises("clw-gpu-oom", square.totable, square)
  end)

  it("gives up operands that the script has released, when the budget needs their room", function()
    local small = h.context { budget = 3 * 4096 }
    local sum = small:buffer("float", 1024)
    for turn = 1, 8 do
      local term <close> = small:buffer("float", 1024):fill(turn)
      sum = sum + term
    end
    assert.equal(36, sum[1024])
  end)

  it("rounds as step-by-step evaluation does", function()
    for _, dtype in ipairs(numpy.types({ "half", "float", "double" }, 2)) do
      local x, y = numpy.random(ctx, dtype, { 500 }), numpy.random(ctx, dtype, { 500 })
      numpy.check(x * y + x * x - y, "x * y + x * x - y", { x = x, y = y })
    end
  end)

  it("gives math functions the same bits, whatever they are fused with", function()
    local x = numpy.random(ctx, "float", { 37, 41 }, { special = true })
    local function chain(step) return step(step(step(step(x:sin())[{ { -1, 1, step = -2 } }]) * x[{ 3 }]):exp()) end
    local fused = chain(function(result) return result end)
    numpy.check(fused, "stepwise", { stepwise = chain(function(result) return ctx:buffer(result) end) })
  end)

  it("steps a grid by slices in place, whatever its size", function()
    for _, shape in ipairs { { 1, 9, 14 }, h.driver ~= "oclgrind" and { 12, 70, 90 } or nil } do
      local u = numpy.random(ctx, "float", shape)
      local before, planes = u:read(), shape[1] > 1 and { 2, -2 } or {}
      for _ = 1, 2 do u[{ planes, { 2, -2 }, { 3, -2 } }] = u[{ planes, { 1, -3 }, { 2, -3 } }] * 2 end
      numpy.check(u, "[[u.__setitem__((p, slice(1, -1), slice(2, -1)), u[p, :-2, 1:-2] * 2) for _ in 'ab'] and u"
        .. " for p in [slice(1, -1) if len(u) > 1 else slice(None)]][0]", { u = before })
    end
  end)

  it("passes storage from step to step while the device lags behind #heavy", function()
    local halve = ctx:kernel "kernel void f(global float *x) { x[get_global_id(0)] *= 0.5f; }"
    for _, count in ipairs { 64, 1 << 18 } do
      local x, y, queue, kept = ctx:buffer("float", count):fill(1), ctx:buffer("float", count), ctx:queue(), {}
      local value = 0
      for round = 1, 400 do
        local sum = x * 2 + y
        y[{}], value = sum, value + 2
        if round % 50 == 0 then kept[sum] = value end
        if round % 100 == 0 then
          halve({ count, queue = queue }, y)
          value = value / 2
        end
      end
      assert.same({ value, value }, { y[1], y[count] })
      for sum, wanted in pairs(kept) do assert.equal(wanted, sum[count]) end
    end
  end)

  it("makes a time-stepping loop of flat memory, with no new kernel after its first rounds #layer #heavy", function()
    layer.run [[
      local ctx = clw.context()
      local x, p = ctx:buffer("float", 1 << 18), ctx:buffer("float", 1 << 18):fill(1)
      local function peak_after(rounds)
        for round = 1, rounds do x = x + (round % 2 * 2) * p end
        return ctx:memory().peak
      end
      local early = peak_after(200)
      layer.reset_calls()
      assert.is_true(peak_after(1000) <= 1.5 * early)
      assert.equal(0, layer.calls("clBuildProgram"))
      assert.equal(1200, x[1])
    ]]
  end)

  it("needs no new kernel for other numbers, or for ranges at other places #layer", function()
    layer.run [[
      local x = clw.context():buffer("float", { shape = { 20, 30 } }):fill(1)
      local function corner(at, k) return (x[{ { at, at + 3 }, { at, at + 15 } }] * k)[1] end
      corner(1, 1)
      layer.reset_calls()
      assert.same({ 2.5, -3 }, { corner(2, 2.5), corner(9, -3) })
      assert.equal(0, layer.calls("clBuildProgram"))
    ]]
  end)

  it("leaves a buffer as it was when the launch that should have replaced its values is refused", function()
    local x, kernel = ramp(), ctx:kernel "kernel void f(global float *x, int missing) {}"
    local doubled = x * 2
    h.raises("clw-invalid-kernel-arg", require("clw.core").private.renew, x, nil, kernel, 1, x)
    x[1] = 7
    assert.same({ { 7, 2, 3 }, { 2, 4, 6 } }, { x:totable(), doubled:totable() })
  end)

  it("is ordered before a command that asks for no ordering", function()
    local halve = ctx:kernel "kernel void f(global float *x) { x[get_global_id(0)] *= 0.5f; }"
    local count, queue = h.driver == "oclgrind" and 64 or 1 << 18, ctx:queue()
    local x = ctx:buffer("float", count):fill(2)
    local result = x * 2
    local twice = result * 2
    ctx:finish()
    halve({ count, queue = queue, unordered = true }, x)
    halve({ count, queue = queue, unordered = true }, result)
    ctx:finish()
    assert.same({ 1, 2, 8 }, { x[count], result[count], twice[count] })
  end)

  h.soak_test("may have more than 2^32 elements if it is only reduced #heavy", function()
    local ones = ctx:buffer("uchar", 70000):fill(1)
    assert.equal(2 * 70000 * 70000, (ones:reshape(70000, 1) + ones):sum())
  end)

  it("has one kernel whichever of its numbers are equal, and tells the zeros apart", function()
    local x, forms = ramp(), {}
    for at, numbers in ipairs { { 2, 3 }, { 2, 2 }, { 0.0, 0 / 0 } } do
      forms[at] = Loader.new(Target.of(ctx), results.node(x * numbers[1] + x * numbers[2])).form
    end
    assert.is_true(forms[1] == forms[2] and forms[1] == forms[3])
    assert.same({ math.huge, -math.huge }, { (x / 0.0)[1], (x / -0.0)[1] })
  end)

  it("takes time in proportion to a chain of 10,000 operators", function()
    local function instructions(length)
      local x, count = ctx:buffer("long", { 0 }), 0
      debug.sethook(function() count = count + 1 end, "", 1000)
      for _ = 1, length do x = x + 1 end
      debug.sethook()
      assert.equal(length, x[1])
      return count
    end
    instructions(1000)
    assert.is_true(instructions(10000) < 11 * instructions(1000))
  end)

  it("is computed once if it is costly and used again and again", function()
    local costly = ctx:buffer("int", 1 << 19):fill(7) // 2
    local function has_storage()
      for _, allocation in ipairs(ctx:memory().allocations) do
        if allocation.label == "operator //" then return true end
      end
      return false
    end
    for use = 1, 3 do assert.same({ 3 << 19, use == 3 }, { costly:sum(), has_storage() }) end
  end)

  it("stops growing when a loop both reads and updates it", function()
    local x, programs, counts = ramp(), require("clw.internal.array.target").of(ctx).programs, {}
    for round = 1, 20 do
      assert.equal(3 + 3 * round, x:sum())
      x, counts[round] = x + 1, 0
      for _ in pairs(programs) do counts[round] = counts[round] + 1 end
    end
    assert.equal(counts[2], counts[20])
  end)
end)
