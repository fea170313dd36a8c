local clw = require "clw"
local h = require "spec.support.helper"
local kernels = require "spec.support.kernels"
local memories = require "spec.support.memories"

for _, memory in ipairs(memories) do
  if memory.on_device then
    describe("a map of " .. memory.name, function()
      local ctx, k
      setup(function()
        ctx = h.shared_context()
        k = kernels.of(ctx)
      end)
      local function numbers(count) return memory.new(ctx, "int", h.sequence(count)) end

      it("is a host array of the same type and shape that keeps the contents in every mode", function()
        local m = numbers(6):reshape(2, 3)
        for _, mode in ipairs { "r", "w", "rw" } do
          local map <close> = m:map(mode)
          assert.same({ "array", "int", { 2, 3 }, mode == "r" }, { map.kind, map.dtype, map.shape, map.readonly })
          assert.same(h.sequence(6), map:totable())
        end
      end)

      it("waits for a kernel, and passes its changes to the next", function()
        local m = numbers(4)
        k.fill(1, m, 4, 5, k.slow)
        do
          local map <close> = m:slice(2, 3):map()
          assert.same({ 5, 5 }, map:totable())
          map[1] = 20
        end
        k.add({ 1, queue = ctx:queue() }, m, 4, 1)
        assert.same({ 6, 21, 6, 6 }, m:totable())
      end)

      it("refuses every kind of write when read-only", function()
        local m = numbers(2)
        local map <close> = m:map("r")
        local other = ctx:buffer("int", 2)
        for _, write in ipairs {
          function() map[1] = 0 end,
          function() map:fill(0) end,
          function() map:slice(1):write { 0, 0 } end,
          function() map:reinterpret("int2"):set(1, 1, 0) end,
          function() other:read(map) end,
          function() other:read_async(map.base) end,
        } do
          h.contains(h.raises("clw-invalid-argument", write), "read-only")
        end
        assert.same({ 1, 2 }, map:totable())
      end)

      it("blocks every command on that memory until it is released", function()
        local m, other = numbers(4), ctx:buffer("int", 4)
        local map = m:map()
        for _, command in ipairs {
          function() k.add(1, m, 4, 1) end,
          function() k.copy(1, m, other, 4, 0) end,
          function() m:slice(2):fill(0) end,
          function() m:read() end,
          function() m:write_async(clw.array("int", 4)) end,
          function() other:write(m) end,
          function() m:write(map) end,
        } do
          h.contains(h.raises("clw-memory-mapped", command).hint, "release")
        end
        map:release()
        k.add(1, m, 4, 1)
        assert.same({ 2, 3, 4, 5 }, m:totable())
      end)

      it("may stand beside a map of another part", function()
        local m = numbers(4)
        do
          local left <close> = m:slice(1, 2):map()
          local right <close> = m:slice(3, 4):map()
          left:write(right)
          right:fill(0)
        end
        assert.same({ 3, 4, 0, 0 }, m:totable())
      end)

      it("of the first part takes a copy from another part", function()
        local m = numbers(4)
        local first <close> = m:slice(1, 2):map()
        local _, err = clw.try(first.write, first, m:slice(3, 4))
        if m.mode == "coarse" then -- it is mapped whole or not at all
          assert.equal("clw-memory-mapped", err.code)
        else
          assert.same({ 3, 4 }, first:totable())
        end
      end)

      it("may overlap another when both only read", function()
        local m = numbers(3)
        local whole <close> = m:map("r")
        local part <close> = m:slice(2):map("r")
        assert.same({ 2, 2 }, { whole[2], part[1] })
      end)

      it("takes its views along when released", function()
        local m = numbers(4)
        local map = m:map()
        local view = map:slice(2)
        map:release()
        h.raises("clw-released", function() view[1] = 0 end)
        assert.same(h.sequence(4), m:totable())
      end)

      it("is released with its memory", function()
        local m = numbers(4)
        local map = m:slice(2):map()
        m:release()
        assert.is_true(map.released)
        h.raises("clw-released", function() return map[1] end)
      end)

      it("keeps its memory alive", function()
        local map <close> = numbers(4):map()
        h.collect()
        numbers(4):fill(0)
        assert.same(h.sequence(4), map:totable())
      end)

      it("ends when it is collected, and loses no change", function()
        local m = numbers(2)
        m:map()[1] = 10
        h.collect()
        k.add(1, m, 2, 1)
        assert.same({ 11, 3 }, m:totable())
      end)

      it("is unmapped only after a transfer into it", function()
        local m, source = numbers(2), ctx:buffer("int", 2)
        local map = m:map()
        k.fill(1, source, 2, 7, k.slow)
        source:read_async(map)
        map:release()
        k.add({ 1, queue = ctx:queue() }, m, 2, 1)
        assert.same({ 8, 8 }, m:totable())
      end)

      it("may be empty", function()
        local map <close> = numbers(2):slice(2, 1):map()
        assert.same({}, map:totable())
      end)
    end)
  end
end
