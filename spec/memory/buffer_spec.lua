local clw = require "clw"
local h = require "spec.support.helper"
local kernels = require "spec.support.kernels"

describe("a buffer", function()
  local ctx, k
  setup(function()
    ctx = h.shared_context()
    k = kernels.of(ctx)
  end)

  it("takes type and shape from an array, and a copy of its contents", function()
    local array = clw.array("short", { { 1, 2, 3 }, { 4, 5, 6 } })
    local buffer = ctx:buffer(array, { label = "grid" })
    array:fill(0)
    array:release()
    assert.same({ "short", { 2, 3 }, "grid", h.sequence(6) },
      { buffer.dtype, buffer.shape, buffer.label, buffer:totable() })
  end)

  it("shows zeros wherever its first use did not write", function()
    local function dirty()
      local old = ctx:buffer("int", { shape = { 8, 8 } })
      old:fill(-1)
      ctx:finish()
      old:release()
      return ctx:buffer("int", { shape = { 8, 8 } })
    end
    local one = clw.array("int", { 1 })
    for name, first_use in pairs {
      element = function(b) b[1] = 1 end,
      fill = function(b) b:slice(1, 1):fill(1) end,
      write = function(b) b:slice(1, 1):write(one) end,
      rectangle = function(b) b:write(one, { origin = { 1, 1 }, extent = { 1, 1 } }) end,
      kernel = function(b) k.fill(1, b, 1, 1, 0) end,
      ["kernel on another queue"] = function(b) k.add({ 1, queue = ctx:queue() }, b, 1, 1) end,
      map = function(b)
        local view <close> = b:map("w")
        view[1] = 1
      end,
      ["copy within"] = function(b)
        b:write(b)
        b[1] = 1
      end,
    } do
      local buffer <close> = dirty()
      first_use(buffer)
      assert.same(h.list(64, function(i) return i == 1 and 1 or 0 end), buffer:totable(), name)
    end
  end)

  it("shows no old contents when the write that would have covered it fails", function()
    ctx:buffer("int", { 9, 9, 9, 9, 9 }):release()
    ctx:finish()
    local buffer, gate = ctx:buffer("int", 5), ctx:user_event()
    buffer:fill(1, { wait = { gate } })
    gate:fail()
    h.raises("clw-event-failed", ctx.finish, ctx)
    assert.same(h.list(5, 0), buffer:totable())
  end)

  it("restricts kernels, not the host, by its access", function()
    local input, output = ctx:buffer("int", { 1, 2 }, { access = "r" }), ctx:buffer("int", 2, { access = "w" })
    input[1] = 5
    k.copy(1, input, output, 2, 0)
    assert.same({ 5, 2 }, output:totable())
    h.contains(h.raises("clw-invalid-kernel-arg", k.add, 1, input, 2, 1), "data", "const")
    h.contains(h.raises("clw-invalid-kernel-arg", k.copy, 1, output, ctx:buffer("int", 2), 2, 0), "in")
  end)

  it('works from host memory with host = "alloc"', function()
    local buffer = ctx:buffer("int", { 1, 2 }, { host = "alloc" })
    k.add(1, buffer, 2, 1)
    assert.is_true(buffer.flags.alloc_host_ptr)
    assert.same({ 2, 3 }, buffer:totable())
  end)

  h.soak_test("is exact past 2^32 bytes #heavy", function()
    local count = (1 << 32) + 256
    h.needs(ctx.device.max_mem_alloc_size >= count, "4 GiB allocations")
    local huge <close> = ctx:buffer("uchar", count)
    k.add(1, huge:slice(-256):reinterpret("int"), 1, 3)
    huge[count] = 7
    assert.same({ 3, 7, 0, 0 }, { huge[count - 255], huge[count], huge[1], huge[256] })
  end)

  describe('with host = "use"', function()
    local function shared(values)
      local array = clw.array("int", values)
      return array, ctx:buffer(array, { host = "use" })
    end

    it("shares the memory of its array, both ways", function()
      local array, buffer = shared { 1, 2, 3 }
      for round = 1, 3 do
        array[1] = 100 * round
        k.add(1, buffer, 3, 1)
        assert.same({ 100 * round + 1, 2 + round, 3 + round }, array:totable())
      end
      buffer[2] = -1
      assert.equal(-1, array[2])
      assert.is_true(buffer:overlaps(array))
    end)

    it("shares its ordering too", function()
      local array, buffer = shared { 1, 2, 3 }
      local out = ctx:buffer("int", 3)
      k.fill(1, buffer, 3, 8, k.slow)
      assert.equal(8, array[3])
      k.copy(1, buffer, out, 3, k.slow)
      array:fill(0)
      assert.same({ 8, 8, 8 }, out:totable())
      k.fill(1, buffer, 3, 4, k.slow)
      out:write_async(array, { queue = ctx:queue() })
      assert.same({ 4, 4, 4 }, out:totable())
    end)

    it("orders two buffers over one array", function()
      local array, first = shared { 1, 2, 3 }
      local second = ctx:buffer(array, { host = "use" })
      k.fill(1, first, 3, 8, k.slow)
      k.add({ 1, queue = ctx:queue() }, second, 3, 1)
      assert.same({ 9, 9, 9 }, array:totable())
      assert.same({ 9, 9, 9 }, first:totable())
    end)

    it("copies correctly between overlapping parts of the array and itself", function()
      local array, buffer = shared(h.sequence(6))
      buffer:slice(2, 6):write(array:slice(1, 5))
      assert.same({ 1, 1, 2, 3, 4, 5 }, array:totable())
      buffer:slice(2, 6):read(array:slice(1, 5))
      assert.same({ 1, 2, 3, 4, 5, 5 }, buffer:totable())
    end)

    it("copies to and from the array's first element, whose address PoCL takes for the buffer itself", function()
      local array, buffer = shared(h.sequence(6))
      buffer:slice(6):read(array:slice(1, 1))
      assert.same({ 6, 2, 3, 4, 5, 6 }, array:totable())
      buffer:slice(3, 4):write(array:slice(1, 2))
      assert.same({ 6, 2, 6, 2, 5, 6 }, array:totable())
    end)

    it("keeps the array's memory alive, and leaves its results there when released", function()
      local buffer = select(2, shared { 1, 2 })
      h.collect()
      k.add(1, buffer, 2, 1)
      assert.same({ 2, 3 }, buffer:totable())
      local array, other = shared { 1, 2 }
      k.fill(1, other, 2, 6, k.slow)
      other:release()
      assert.same({ 6, 6 }, array:totable())
    end)

    it("takes an aligned view, and refuses any other", function()
      local step = ctx.device.mem_base_addr_align // 32
      local array = clw.array("int", 2 * step)
      k.add(1, ctx:buffer(array:slice(step + 1), { host = "use" }), 1, 5)
      assert.same({ 0, 5 }, array:slice(step, step + 1):totable())
      h.contains(h.raises("clw-misaligned", ctx.buffer, ctx, array:slice(2), { host = "use" }), tostring(4 * step))
    end)

    it("wants a host array of its own type", function()
      for _, init in ipairs { 4, { 1, 2 }, ctx:buffer("int", 4), clw.array("float", 4) } do
        h.raises("clw-invalid-argument", ctx.buffer, ctx, "int", init, { host = "use" })
      end
    end)
  end)
end)
