local clw = require "clw"
local h = require "spec.support.helper"
local layer = require "spec.support.layer"
local ops = clw.ops

describe("clw.ops", function()
  it("builds once for any value of a scalar, and its kernels die with the context #layer", function()
    layer.run [[
      local function work()
        local x = clw.context():buffer("float", { 1, 2 })
        local function use(k)
          assert.equal(3 * k, clw.ops.sum(x * k))
          assert.equal(3 * k, clw.ops.reduce("x * k", { x = x, k = k }))
        end
        use(1)
        layer.reset_calls()
        for _, k in ipairs { 2, 2.5, -7, 1 << 40 } do use(k) end
        assert.equal(0, layer.calls("clBuildProgram"))
      end
      work()
      for _ = 1, 4 do collectgarbage() end
      assert.same({}, layer.live())
    ]]
  end)

  it("holds flat memory in a loop of operators #heavy", function()
    local ctx = h.context()
    local x, y = ctx:buffer("float", 1 << 20), ctx:buffer("float", 1 << 20):fill(1)
    local function peak_after(turns)
      for _ = 1, turns do x = x * 0.5 + y end
      assert.near(2, x[1], 1e-5)
      return ctx:memory().peak
    end
    local early = peak_after(100)
    assert.is_true(peak_after(400) <= 1.5 * early)
    assert.is_true(early < 100 * x.size)
  end)

  it("runs such a loop within a budget of a few arrays", function()
    local ctx = h.context { budget = 4 * 4096 }
    local x, y = ctx:buffer("float", 1024), ctx:buffer("float", 1024):fill(1)
    for _ = 1, 20 do x = x * 2 + y end
    assert.equal(2 ^ 20 - 1, x[1024])
  end)

  it("gives back its scratch memory at once", function()
    local ctx = h.context()
    local x = ctx:buffer("uint", 100)
    collectgarbage("stop")
    finally(function() collectgarbage("restart") end)
    ops.sum(ops.scan(ops.sort(x), { out = x }))
    ctx:finish()
    assert.equal(x.size, ctx:memory().used)
  end)

  h.soak_test("takes more than 2^31 elements #heavy", function()
    local ctx, count = h.context(), (1 << 31) + 12345
    h.needs(clw.limits.fits(ctx, count, count, 1 << 30), "5 GiB of memory")
    local x = ops.map("i % 251", {}, { out = ctx:buffer("uchar", count) })
    local rounds, rest = count // 251, count % 251
    local sum = rounds * (250 * 251 // 2) + rest * (rest - 1) // 2
    assert.equal(sum, ops.sum(x))
    assert.equal(count - 1, ops.reduce("i", { x = x }, { op = "max" }))

    local sums = ops.scan(x, { out = ctx:buffer("uchar", count) })
    assert.equal(sum % 256, sums[count])
    local matrix, turned = x:slice(1, rounds * 251):reshape(rounds, 251), sums:slice(1, rounds * 251)
    ops.transpose(matrix, { out = turned:reshape(251, rounds) })
    assert.equal(0, ops.reduce("x != i / n", { x = turned, n = clw.value("long", rounds) }))
    local rows = ops.matmul(matrix, ctx:buffer("int", 251):fill(1))
    assert.same({ 250 * 251 // 2, 250 * 251 // 2 }, { ops.min(rows), ops.max(rows) })
    sums:release()

    x[count - 5] = 255
    assert.equal(count - 5, ops.argmax(x))
    sum = ops.sum(ops.random(x, { seed = 1 }))
    assert.near(127.5, ops.mean(x:slice(1 << 31)), 3)
    ops.sort(x)
    assert.equal(sum, ops.sum(x))
    assert.equal(0, ops.reduce("a > b", { a = x:slice(1, -2), b = x:slice(2) }))
  end)
end)
