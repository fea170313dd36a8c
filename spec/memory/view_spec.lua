local clw = require "clw"
local h = require "spec.support.helper"
local kernels = require "spec.support.kernels"
local memories = require "spec.support.memories"

for _, memory in ipairs(memories) do
  describe("a view of " .. memory.name, function()
    local ctx
    setup(function() ctx = h.shared_context() end)
    local function numbers(count) return memory.new(ctx, "int", h.sequence(count)) end

    it("slices inclusively, with negative indices from the end", function()
      local m = numbers(6)
      assert.same({ 2, 3, 4 }, m:slice(2, 4):totable())
      assert.same({ 5, 6 }, m:slice(5):totable())
      assert.same({ 4, 5 }, m:slice(-3, -2):totable())
      assert.same({ 4 }, m:slice(2, 5):slice(2):slice(2, 2):totable())
      assert.same({ 6 }, m:reshape(2, 3):slice(1).shape)
      assert.equal(memory.kind, m:slice(1).kind)
    end)

    it("is empty when j = i - 1, at either end too", function()
      local m = numbers(6)
      for _, i in ipairs { 1, 3, 7 } do assert.same({}, m:slice(i, i - 1):totable()) end
      assert.equal(0, #m:slice(7))
      assert.same({ 0, 3 }, m:reshape(2, 3):rows(3, 2).shape)
    end)

    it("cannot reach outside its parent", function()
      local m = numbers(8):slice(2, 7)
      for _, bounds in ipairs {
        { 1e300 }, { 0, 3 }, { 1, 7 }, { 8 }, { 4, 2 }, { -7, 2 }, { 1, -8 }, { 1, math.maxinteger },
        { math.mininteger, 1 },
        { math.maxinteger, math.mininteger }, { (1 << 62) + 1, (1 << 62) + 2 },
      } do
        h.raises("clw-out-of-range", m.slice, m, table.unpack(bounds))
        h.raises("clw-out-of-range", m.rows, m, table.unpack(bounds))
      end
      for _, index in ipairs { 1.5, 0 / 0, math.huge, "1", {} } do
        h.raises("clw-invalid-argument", m.slice, m, index)
      end
      assert.is_nil(m[7])
      h.raises("clw-out-of-range", function() m[7] = 0 end)
    end)

    it("keeps the other dimensions in rows", function()
      local rows = numbers(24):reshape(4, 3, 2):rows(2, 3)
      assert.same({ { 2, 3, 2 }, 12, 6, 7, 18 }, { rows.shape, #rows, rows.offset, rows[1], rows[12] })
      assert.same({ 1, 3, 2 }, rows:rows(-1).shape)
    end)

    it("reshapes only to the same count", function()
      local m = numbers(6)
      assert.same({ 3, 2 }, m:reshape(3, 2).shape)
      for _, shape in ipairs {
        { 4, 2 }, { 0 }, { -2, -3 }, { 1.5, 4 }, { (1 << 62) + 3, 2, 2 }, { 6, 1, 1, 1, 1, 1, 1, 1, 1 },
      } do
        assert.is_true(clw.is_error(select(2, pcall(m.reshape, m, table.unpack(shape)))), table.concat(shape, "x"))
      end
    end)

    it("reinterprets the same bytes", function()
      local m = numbers(8)
      local bytes, quads = m:slice(2, 2):reinterpret("uchar"), m:reinterpret("int4")
      assert.same({ 4, 4, 32 }, { #bytes, bytes.offset, #bytes.base })
      assert.equal(string.pack("i4", 2), bytes:tobytes())
      quads:set(2, 1, 50)
      assert.equal(50, m[5])
      h.raises("clw-invalid-argument", m.reinterpret, m:slice(1, 3), "long")
      h.raises("clw-misaligned", m.reinterpret, m:slice(2, 5), "int4")
    end)

    it("writes through, and knows its base and offset", function()
      local m = numbers(6)
      local view = m:slice(2, 5):slice(2, 3)
      view[1] = 30
      assert.same({ 1, 2, 30, 4, 5, 6 }, m:totable())
      assert.same(m:totable(), view.base:totable())
      assert.same({ 2, 0 }, { view.offset, view.base.offset })
    end)

    it("knows what it overlaps", function()
      local m = numbers(6)
      assert.is_true(m:slice(1, 3):overlaps(m:slice(3, 6)))
      assert.is_true(m:slice(2, 2):overlaps(m:reinterpret("uchar"):slice(8, 9)))
      assert.is_false(m:slice(1, 3):overlaps(m:slice(4, 6)))
      assert.is_false(m:overlaps(m:slice(3, 2)))
      assert.is_false(m:overlaps(numbers(6)))
      assert.is_false(m:overlaps(clw.array("int", 6)))
      h.raises("clw-invalid-argument", m.overlaps, m, {})
    end)

    it("keeps the memory alive", function()
      local view = numbers(6):slice(2, 5):slice(2, 3)
      h.collect()
      numbers(6):fill(0)
      assert.same({ 3, 4 }, view:totable())
      assert.same(h.sequence(6), view.base:totable())
    end)

    it("is released alone, or with its memory", function()
      local m = numbers(6)
      local outer = m:slice(2, 5)
      local inner = outer:slice(2, 3)
      outer:release()
      assert.same({ true, false, false }, { outer.released, inner.released, m.released })
      assert.same({ 3, 4 }, inner:totable())
      m:release()
      assert.is_true(inner.released)
      h.raises("clw-released", inner.totable, inner)
    end)

    it("keeps its data when evicted", function()
      local m = numbers(5000)
      m:evict()
      assert.same(h.sequence(5000), m:totable())
    end)
  end)
end

describe("a buffer view as a kernel argument", function()
  local ctx, k, step
  setup(function()
    ctx = h.shared_context()
    k, step = kernels.of(ctx), ctx.device.mem_base_addr_align // 32
  end)

  it("starts where the view does", function()
    local buffer = ctx:buffer("int", 4 * step)
    for part = 1, 3 do k.add(1, buffer:slice(step + 1):slice((part - 1) * step + 1, part * step), step, part) end
    h.collect()
    assert.same(h.list(4 * step, function(i) return (i - 1) // step end), buffer:totable())
  end)

  it("may be given twice, or beside its own base", function()
    local buffer = ctx:buffer("int", h.sequence(2 * step))
    k.copy(1, buffer:slice(step + 1), buffer:slice(1, step), 2, 0)
    k.copy(1, buffer, buffer, 2, 0)
    assert.same({ step + 1, step + 2, 3 }, buffer:slice(1, 3):totable())
  end)

  it("may be empty", function()
    local buffer = ctx:buffer("int", step)
    k.copy:launch(1, ctx:buffer("int", 0), buffer:slice(step + 1), 0, 0):wait()
    assert.same(h.list(step, 0), buffer:totable())
  end)

  it("is refused when misaligned, and the hint shows base and offset", function()
    local err = h.raises("clw-misaligned", k.add, 1, ctx:buffer("int", 8):slice(2), 1, 1)
    h.contains(err.message, "data", tostring(4 * step))
    h.contains(err.hint, "base", "offset")
  end)
end)
