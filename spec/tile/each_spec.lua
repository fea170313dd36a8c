local h = require "spec.support.helper"
local tile = require "clw.tile"
local tiling = require "spec.support.tiling"

local counting, sequence = tiling.counting, tiling.sequence

describe("tile.each", function()
  local ctx, kernels

  setup(function()
    ctx = h.shared_context()
    kernels = tiling.kernels(ctx)
  end)

  after_each(function()
    assert.equal(0, ctx:memory().used)
    ctx:finish(0)
  end)

  it("gives each tile as buffers of the array's type and shape", function()
    local seen = {}
    for t, xs, offset in tile.each(ctx, { rows = 2, halo = 1 }, counting(10):reshape(5, 2), tile.offset) do
      assert.same({ "buffer", "int", { t.count, 2 }, t.offset }, { xs.kind, xs.dtype, xs.shape, offset })
      assert.same(sequence(2 * t.count, 2 * t.offset + 1), xs:totable())
      seen[#seen + 1] = t
    end
    assert.same({
      { index = 1, count = 3, offset = 0, before = 0, after = 1 },
      { index = 2, count = 4, offset = 1, before = 1, after = 1 },
      { index = 3, count = 2, offset = 3, before = 1, after = 0 },
    }, seen)
  end)

  it("moves each array the ways that its wrapper says", function()
    local scratch, both, out = counting(96), counting(96), counting(96)
    for t, ss, bs, os in tile.each(ctx, { rows = 32 }, tile.input(scratch), tile.inout(both), tile.output(out)) do
      kernels.increment(t.count, ss)
      kernels.increment(t.count, bs)
      kernels.axpy(t.count, 2, ss, os)
    end
    tiling.check_incremented(scratch, 0)
    tiling.check_incremented(both)
    assert.same(sequence(96, 4, 2), out:totable())
  end)

  it("stores what the body does on other queues and from the host", function()
    local x, queue <close> = counting(96), ctx:queue()
    for t, xs in tile.each(ctx, { rows = 32 }, tile.inout(x)) do
      if t.index == 2 then xs:write(sequence(32, 34)) else kernels.increment({ t.count, queue = queue }, xs) end
    end
    tiling.check_incremented(x)
  end)

  it("makes bare arrays read-only", function()
    local x = counting(64)
    h.raises("clw-invalid-kernel-arg", function()
      for t, xs in tile.each(ctx, { rows = 32 }, x) do kernels.increment(t.count, xs) end
    end)
    tiling.check_incremented(x, 0)
  end)

  it("has no turn for no rows", function()
    for _ in tile.each(ctx, {}, counting(0)) do error("a tile") end
  end)

  it("releases a tile's buffers after their turn, and does not mind if the body does", function()
    local x, kept = counting(64), nil
    for t, xs in tile.each(ctx, { rows = 32 }, tile.inout(x)) do
      if kept then h.raises("clw-released", kept.totable, kept) end
      kernels.increment(t.count, xs)
      if kept then xs:release() end
      kept = xs
    end
    tiling.check_incremented(x)
  end)

  it("stores the tiles up to a break, and leaves the others", function()
    local x, out = counting(320), counting(320)
    for t, xs in tile.each(ctx, { rows = 32 }, tile.inout(x), tile.output(out)) do
      kernels.increment(t.count, xs)
      if t.index == 3 then break end
    end
    tiling.check_incremented(x, 96)
    assert.same({ 0, 97, 98 }, out:slice(96, 98):totable())
  end)

  it("passes on the body's own error, and adds the rows done to one of clw's", function()
    local function fail_in_fourth(x, fail)
      for t, xs in tile.each(ctx, { rows = 32 }, tile.inout(x)) do
        if t.index == 4 then fail(xs) end
        kernels.increment(t.count, xs)
      end
    end
    local x, own = counting(320), {}
    assert.equal(own, select(2, pcall(fail_in_fourth, x, function() error(own) end)))
    tiling.check_incremented(x, 96)
    local err = h.raises("clw-out-of-range", fail_in_fourth, counting(320), function(xs) xs[33] = 0 end)
    assert.equal(96, err.rows_done)
    h.contains(err, "96 of 320 rows are complete")
  end)

  it("nests, and can be left in a coroutine", function()
    local pairs_seen = coroutine.create(function()
      for outer in tile.each(ctx, { rows = 32 }, counting(64)) do
        for inner in tile.each(ctx, { rows = 32 }, counting(96)) do coroutine.yield(outer.index, inner.index) end
      end
    end)
    for _ = 1, 4 do coroutine.resume(pairs_seen) end
    assert.same({ true, 2, 2 }, { coroutine.resume(pairs_seen) })
    assert.is_true(ctx:memory().used > 0)
    assert.is_true(coroutine.close(pairs_seen))
  end)

  it("refuses to change a bare array's tile from Lua", function()
    local x, turns = counting(96), 0
    local before = x:totable()
    for _, xs in tile.each(ctx, { rows = 32 }, x) do
      assert.is_true(xs.readonly)
      h.raises("clw-invalid-argument", xs.fill, xs, 9)
      h.raises("clw-invalid-argument", function() xs:slice(2)[1] = 9 end)
      turns = turns + 1
    end
    assert.same({ 3, before }, { turns, x:totable() })
  end)

  it("raises when the body releases the array or the context", function()
    local x, doomed = counting(320), h.context()
    h.raises("clw-released", function()
      for _ in tile.each(ctx, { rows = 32 }, tile.inout(x)) do x:release() end
    end)
    h.raises("clw-released", function()
      for _ in tile.each(doomed, { rows = 32 }, tile.inout(counting(320))) do doomed:release() end
    end)
  end)
end)
