local clw = require "clw"
local h = require "spec.support.helper"
local kernels = require "spec.support.kernels"

local MiB = 1 << 20

describe("the ledger", function()
  local ctx
  setup(function() ctx = h.shared_context { budget = "8MiB" } end)
  after_each(function()
    ctx:finish()
    h.collect()
    ctx:trim()
  end)
  local function megabytes(count, options) return ctx:buffer("uchar", count * MiB, options) end

  it("counts what is in use, its peak and the pool", function()
    local shared = ctx
    h.defer(function() ctx = shared end)
    ctx = h.context { budget = "8MiB" }
    local report = ctx:memory()
    assert.same({ 8 * MiB, 0, 0, 0, 0 },
      { report.budget, report.used, report.peak, report.pooled, #report.allocations })
    local small, large = megabytes(1), megabytes(3)
    local _view = large:slice(2, 9)
    assert.equal(4 * MiB, ctx:memory().used)
    large:fill(1)
    ctx:finish()
    large:release()
    report = ctx:memory()
    assert.same({ small.size, 4 * MiB, 3 * MiB }, { report.used, report.peak, report.pooled })
    ctx:trim()
    assert.same({ MiB, 0 }, { ctx:memory().used, ctx:memory().pooled })
  end)

  it("lists allocations largest first, with kind, label and line", function()
    local line = debug.getinfo(1, "l").currentline + 1
    local _kept = { ctx:buffer("uchar", MiB), ctx:buffer("uchar", 3 * MiB, { label = "weights" }), megabytes(2) }
    local allocations = ctx:memory().allocations
    assert.same({ 3 * MiB, 2 * MiB, MiB }, h.list(#allocations, function(i) return allocations[i].size end))
    assert.same({ "buffer", "weights" }, { allocations[1].kind, allocations[1].label })
    assert.matches("ledger_spec%.lua:" .. line .. "$", allocations[1].where)
    assert.is_nil(allocations[2].label)
  end)

  it("lets the budget be used to its last byte, and no further", function()
    local _kept = { megabytes(5), megabytes(3) }
    assert.equal(0, h.raises("clw-gpu-oom", ctx.buffer, ctx, "uchar", 1).available)
  end)

  it("names the numbers and the largest allocations when full, and the context stays usable", function()
    local line = debug.getinfo(1, "l").currentline + 1
    local weights, _other = ctx:buffer("uchar", 4 * MiB, { label = "weights" }), megabytes(2)
    local err = h.raises("clw-gpu-oom", megabytes, 3)
    assert.same({ 3 * MiB, 2 * MiB, ctx.device.name }, { err.requested, err.available, err.device })
    h.contains(err, "3 MiB", "6 MiB", "8 MiB", '4 MiB "weights"', "ledger_spec.lua:" .. line)
    h.contains(err.hint, "release", "ctx:stream", "clw.tile.run")
    assert.is_false(err:is("clw-gpu-limit-exceeded"))
    weights:release()
    assert.equal(0, megabytes(3)[1])
  end)

  it("reports one request above the budget as out of memory", function()
    assert.equal(9 * MiB, h.raises("clw-gpu-oom", megabytes, 9).requested)
    assert.equal(0, ctx:memory().used)
  end)

  it("keeps any label as it is", function()
    local label = '100% "odd" %s%n\n' .. ("é"):rep(400)
    local buffer = megabytes(6, { label = label })
    assert.equal(label, buffer.label)
    h.contains(h.raises("clw-gpu-oom", megabytes, 6), "100%", "%s%n")
  end)

  it("charges nothing for a buffer whose contents were refused", function()
    h.raises("clw-invalid-argument", ctx.buffer, ctx, "uchar", { 1, 2, 300 })
    assert.equal(0, ctx:memory().used)
  end)

  describe("reclaims before it fails:", function()
    it("the pool", function()
      local old = megabytes(6)
      old:fill(1)
      old:release()
      local _new = megabytes(7)
      assert.same({ 7 * MiB, 0 }, { ctx:memory().used, ctx:memory().pooled })
    end)

    it("garbage, even in a cycle or with the collector stopped", function()
      collectgarbage("stop")
      finally(function() collectgarbage("restart") end)
      local collections = ctx:memory().collections
      for _ = 1, 5 do
        local cycle = { megabytes(6):slice(2) }
        table.insert(cycle, cycle)
      end
      assert.is_true(ctx:memory().collections >= collections + 4)
      assert.is_false(collectgarbage("isrunning"))
    end)

    it("garbage that a finalizer was the last to hold", function()
      local function abandon() setmetatable({ megabytes(6) }, { __gc = function(owner) owner[1] = nil end }) end
      abandon()
      assert.equal(6 * MiB, megabytes(6).size)
    end)

    it("released memory that a command still uses", function()
      local k, busy = kernels.of(ctx), megabytes(6)
      k.fill(1, busy:reinterpret("int"), 1, 1, k.slow)
      busy:release()
      assert.equal(0, megabytes(6)[1])
    end)

    it("but not what waits behind a user event, and does not hang on it", function()
      local gate, busy = ctx:user_event(), megabytes(6)
      busy:fill(1, { wait = { gate } })
      busy:release()
      h.raises("clw-gpu-oom", megabytes, 6)
      gate:complete()
      assert.equal(0, megabytes(6)[1])
    end)
  end)

  describe("has a pool that", function()
    local function recycled(options)
      local old = ctx:buffer("int", 1000)
      old:fill(-1)
      ctx:finish()
      old:release()
      return ctx:buffer("uint", 1000, options)
    end

    it("serves a repeated allocation, and shows no old contents", function()
      local buffer = recycled()
      assert.same({ buffer.size, 0 }, { ctx:memory().used, ctx:memory().pooled })
      assert.same(h.list(1000, 0), buffer:totable())
    end)

    it("skips the zeros only when asked", function()
      assert.equal((1 << 32) - 1, recycled({ uninitialized = true })[1000])
    end)

    it("does not lend memory of another access", function()
      local buffer = recycled { access = "r" }
      h.raises("clw-invalid-kernel-arg", kernels.of(ctx).add, 1, buffer:reinterpret("int"), 1, 1)
      ctx:trim()
      ctx:buffer("int", 1000, { access = "r" }):release()
      local writable = ctx:buffer("int", 1000)
      kernels.of(ctx).add(1, writable, 1, 1)
      assert.same({ 1, true }, { writable[1], writable.flags.read_write })
    end)

    it("never hands out memory that a command still reads or writes", function()
      local k, source = kernels.of(ctx), ctx:buffer("int", { 4 })
      local target, out = ctx:buffer("int", 1), ctx:buffer("int", 1)
      k.copy({ 1, queue = ctx:queue() }, source, out, 1, k.slow)
      k.fill({ 1, queue = ctx:queue() }, target, 1, 5, k.slow)
      source:release()
      target:release()
      local first, second = ctx:buffer("int", { 1 }), ctx:buffer("int", { 2 })
      ctx:finish()
      assert.same({ 4, 1, 2 }, { out[1], first[1], second[1] })
    end)

    it("counts against the budget", function()
      for size = 1, 40 do
        local buffer <close> = ctx:buffer("uchar", MiB + size)
        buffer[1] = 1
        local report = ctx:memory()
        assert.is_true(report.used + report.pooled <= report.budget)
      end
    end)

    it("does not keep a host array that a buffer shared", function()
      local array = clw.array("int", { 1, 2 })
      ctx:buffer(array, { host = "use" }):release()
      ctx:finish()
      ctx:buffer("int", 2):fill(9)
      ctx:finish()
      assert.same({ 1, 2 }, array:totable())
    end)
  end)
end)
