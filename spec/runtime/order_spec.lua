local clw = require "clw"
local h = require "spec.support.helper"
local kernels = require "spec.support.kernels"
local memories = require "spec.support.memories"

describe("commands see memory in program order", function()
  local ctx, k, other_ctx
  setup(function()
    ctx, other_ctx = h.shared_context(), h.shared_context()
    k = kernels.of(ctx)
    -- Compiling on first use would hold the quick commands back, and hide a missing dependency.
    local scratch = ctx:buffer("int", 1)
    k.fill(1, scratch, 1, 0, 0)
    k.copy(1, scratch, ctx:buffer("int", 1), 1, 0)
    ctx:finish()
  end)

  local function slow_event() return k.fill:launch({ 1, queue = ctx:queue() }, ctx:buffer("int", 1), 1, 0, k.slow) end

  -- Each returns the queues of the earlier and of the later command.
  local PLACEMENTS = {
    ["across queues"] = function() return ctx:queue(), ctx:queue() end,
    ["on an out-of-order queue"] = function()
      h.needs(ctx.device.queue_properties.out_of_order_exec_mode_enable, "out-of-order queues")
      local queue = ctx:queue { out_of_order = true }
      return queue, queue
    end,
  }

  -- Each reads two elements of `m` and returns them.
  local READERS = {
    element = function(m) return { m[1], m[2] } end,
    read = function(m, queue) return m:read({ queue = queue }):totable() end,
    copy = function(m, queue)
      local out = ctx:buffer("int", 2)
      out:write_async(m, { queue = queue })
      return out:totable()
    end,
    kernel = function(m, queue)
      local out = ctx:buffer("int", 2)
      k.copy({ 1, queue = queue }, m, out, 2, 0)
      return out:totable()
    end,
    map = function(m, queue)
      local map <close> = m:map("r", { queue = queue })
      return map:totable()
    end,
  }

  -- Each sets two elements of `m` to 2.
  local WRITERS = {
    element = function(m) m[1], m[2] = 2, 2 end,
    fill = function(m, queue) m:fill(2, { queue = queue }) end,
    write = function(m, queue) m:write_async(clw.array("int", { 2, 2 }), { queue = queue }) end,
    kernel = function(m, queue) k.fill({ 1, queue = queue }, m, 2, 2, 0) end,
    map = function(m, queue)
      local map <close> = m:map("w", { queue = queue })
      map:fill(2)
    end,
  }

  for _, memory in ipairs(memories) do
    for placement, queues in pairs(memory.on_device and PLACEMENTS or {}) do
      describe(("in %s %s:"):format(memory.name, placement), function()
        it("a read comes after a slow write", function()
          for name, read in pairs(READERS) do
            local m, first, second = memory.new(ctx, "int", { 0, 0 }), queues()
            k.fill({ 1, queue = first }, m, 2, 1, k.slow)
            assert.same({ 1, 1 }, read(m, second), name)
          end
        end)

        it("a write comes after a slow read, and after a slow write", function()
          for name, write in pairs(WRITERS) do
            local m, out, first, second = memory.new(ctx, "int", { 1, 1 }), ctx:buffer("int", { 0, 0 }), queues()
            k.copy({ 1, queue = first }, m, out, 2, k.slow)
            write(m, second)
            assert.same({ 1, 1 }, out:totable(), name)
            k.fill({ 1, queue = first }, m, 2, 3, k.slow)
            write(m, second)
            ctx:finish()
            assert.same({ 2, 2 }, m:totable(), name)
          end
        end)
      end)
    end

    if not memory.on_device then
      it("in " .. memory.name .. " that a transfer is still filling", function()
        for name, read in pairs {
          element = READERS.element,
          totable = function(m) return m:totable() end,
          tobytes = function(m) return { string.unpack("i4", m:tobytes()), 1 } end,
          conversion = function(m) return clw.array("float", m):totable() end,
          ["new buffer"] = function(m) return ctx:buffer(m):totable() end,
          upload = function(m) return READERS.copy(m, ctx:queue()) end,
          ["upload to another context"] = function(m)
            local out = other_ctx:buffer("int", 2)
            out:write_async(m)
            return out:totable()
          end,
        } do
          local m = memory.new(ctx, "int", 2)
          ctx:buffer("int", { 1, 1 }):read_async(m, { wait = { slow_event() } })
          assert.same({ 1, 1 }, read(m), name)
        end
      end)

      it("in " .. memory.name .. " that a transfer is still reading", function()
        for name, write in pairs {
          element = WRITERS.element,
          fill = WRITERS.fill,
          write = function(m) m:write { 2, 2 } end,
          set = function(m) m:reinterpret("int2"):set(1, 1, 2) end,
          ["download from another context"] = function(m) other_ctx:buffer("int", { 2, 2 }):read_async(m) end,
        } do
          local m, out = memory.new(ctx, "int", { 1, 1 }), ctx:buffer("int", 2)
          out:write_async(m, { wait = { slow_event() } })
          write(m)
          assert.same({ 1, 1 }, out:totable(), name)
          assert.equal(2, m[1], name)
        end
      end)
    end
  end

  it("in views that share a single byte", function()
    local buffer = ctx:buffer("int", h.list(8, 0))
    buffer:slice(1, 4):fill(-1, { queue = ctx:queue(), wait = { slow_event() } })
    assert.same({ 255, 0 }, buffer:reinterpret("uchar"):slice(16, 17):read({ queue = ctx:queue() }):totable())
  end)

  it("when a later write covers only part of a slow one", function()
    local buffer = ctx:buffer("int", h.list(4, 0))
    k.fill({ 1, queue = ctx:queue() }, buffer, 4, 1, k.slow)
    buffer:slice(1, 2):fill(2, { queue = ctx:queue() })
    assert.same({ 1, 1 }, buffer:slice(3, 4):read({ queue = ctx:queue() }):totable())
  end)

  it("when a write follows many readers, of which one is slow", function()
    local buffer, outputs = ctx:buffer("int", { 1 }), {}
    for i = 1, 40 do
      outputs[i] = ctx:buffer("int", { 0 })
      k.copy({ 1, queue = ctx:queue() }, buffer, outputs[i], 1, i == 1 and 3 * k.slow or 0)
    end
    buffer:fill(2, { queue = ctx:queue() })
    assert.same(h.list(40, 1), h.list(40, function(i) return outputs[i][1] end))
  end)

  it("when a read follows writes to many slices", function()
    local buffer, late = ctx:buffer("int", h.list(200, 0)), slow_event()
    local queues = h.list(4, function() return ctx:queue() end)
    for i = 1, 200 do buffer:slice(i, i):fill(i, { queue = queues[i % 4 + 1], wait = { i == 1 and late or nil } }) end
    assert.same(h.sequence(200), buffer:totable())
  end)

  it("along a chain of queues and contexts that waits behind a user event", function()
    local gate, first, host = ctx:user_event(), ctx:buffer("int", 1), clw.array("int", 1)
    local abroad, back, last = other_ctx:buffer("int", 1), clw.array("int", 1), ctx:buffer("int", 1)
    k.fill({ 1, wait = { gate } }, first, 1, 5, k.slow)
    first:read_async(host, { queue = ctx:queue() })
    abroad:write_async(host)
    abroad:read_async(back)
    last:write_async(back, { queue = ctx:queue() })
    k.add({ 1, queue = ctx:queue() }, last, 1, 1)
    gate:complete()
    assert.equal(6, last[1])
  end)

  describe("yet do not wait for", function()
    local gate, buffer
    before_each(function()
      gate, buffer = ctx:user_event(), ctx:buffer("int", 2 * ctx.device.mem_base_addr_align)
      h.defer(function() gate:complete() end)
    end)
    local function held() return { 1, queue = ctx:queue(), wait = { gate } } end

    it("a write to a disjoint slice", function()
      h.needs(require("clw.core").private.quirks(ctx.device).concurrent_sub_buffers, "concurrent sub-buffers")
      local left, right = buffer:slice(1, #buffer // 2), buffer:slice(#buffer // 2 + 1)
      k.fill(held(), left, 1, 1, 0)
      k.fill:launch({ 1, queue = ctx:queue() }, right, 1, 2, 0):wait(30)
      assert.equal(2, right[1])
    end)

    it("another reader", function()
      buffer:fill(3)
      k.copy(held(), buffer, ctx:buffer("int", 1), 1, 0)
      k.copy:launch({ 1, queue = ctx:queue() }, buffer, ctx:buffer("int", 1), 1, 0):wait(30)
      assert.equal(3, buffer[1])
    end)

    it("an unrelated command on an out-of-order queue", function()
      h.needs(ctx.device.queue_properties.out_of_order_exec_mode_enable, "out-of-order queues")
      local queue = ctx:queue { out_of_order = true }
      k.fill({ 1, queue = queue, wait = { gate } }, ctx:buffer("int", 1), 1, 1, 0)
      assert.is_true(k.fill:launch({ 1, queue = queue }, buffer, 1, 2, 0):wait(30).done)
    end)

    it("a transfer into another part of a host array", function()
      local host = clw.array("int", { 1, 2 })
      buffer:slice(1, 1):read_async(host:slice(1, 1), { queue = ctx:queue(), wait = { gate } })
      host[2] = host[2] + 1
      assert.equal(3, host[2])
    end)

    it("anything when they are unordered", function()
      buffer:fill(3)
      ctx:finish()
      k.fill(held(), buffer, 1, 1, 0)
      local seen = clw.array("int", #buffer)
      buffer:read_async(seen, { unordered = true }):wait(30)
      assert.equal(3, seen[1])
    end)
  end)
end)
