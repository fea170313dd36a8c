local clw = require "clw"
local h = require "spec.support.helper"
local memories = require "spec.support.memories"

for _, memory in ipairs(memories) do
  describe(memory.name, function()
    local ctx
    setup(function() ctx = h.shared_context() end)
    local function new(dtype, init) return memory.new(ctx, dtype, init) end

    it("describes itself", function()
      local m = new("short", 6)
      assert.same({ 6, 12, 2, "short", { 6 }, memory.kind, false, false, 0 },
        { #m, m.size, m.element_size, m.dtype, m.shape, m.kind, m.readonly, m.released, m.offset })
      assert.equal(memory.kind ~= "array" and ctx or nil, m.context)
      assert.is_nil(m.struct)
    end)

    it("starts from a count, values, bytes or a shape", function()
      assert.same({ 0, 0, 0 }, new("int", 3):totable())
      assert.same({ 1.5, -2 }, new("float", { 1.5, -2 }):totable())
      assert.same({ 258, 0 }, new("ushort", { bytes = string.pack("I2I2", 258, 0) }):totable())
      local grid = new("int", { shape = { 2, 3 } })
      assert.same({ { 2, 3 }, h.list(6, 0) }, { grid.shape, grid:totable() })
    end)

    it("takes its shape from a nested table, whose innermost lists are the vectors", function()
      local cube = new("int", { { { 1, 2 }, { 3, 4 }, { 5, 6 } }, { { 7, 8 }, { 9, 10 }, { 11, 12 } } })
      assert.same({ { 2, 3, 2 }, h.sequence(12) }, { cube.shape, cube:totable() })
      local pairs_grid = new("int2", { { { 1, 2 }, { 3, 4 }, { 5, 6 } } })
      assert.same({ 1, 3 }, pairs_grid.shape)
      assert.same({ 3, 4 }, { table.unpack(pairs_grid[2]) })
    end)

    it("converts other memory by value, keeping its shape", function()
      for _, source in ipairs {
        clw.array("uchar", { { 1, 2 }, { 3, 200 } }), ctx:buffer("float", { { 1, 2 }, { 3, 200 } }),
      } do
        local copy = new("short", source)
        source:fill(0)
        assert.same({ "short", { 2, 2 }, { 1, 2, 3, 200 } }, { copy.dtype, copy.shape, copy:totable() })
      end
      assert.same({ 2, 3 }, clw.array("double", new("int", { 1, 2, 3 }):slice(2)):totable())
      assert.same({ math.maxinteger }, new("ulong", clw.array("long", { math.maxinteger })):totable())
      h.raises("clw-invalid-argument", new, "uchar", clw.array("int", { 300 }))
      h.raises("clw-invalid-argument", new, "int", clw.array("float", { 2.5 }))
      h.raises("clw-invalid-argument", new, "uint", clw.array("int", { -1 }))
      h.raises("clw-invalid-argument", new, "long", clw.array("ulong", { -1 }))
      h.raises("clw-invalid-argument", new, "int2", clw.array("int4", 2))
    end)

    it("may be empty", function()
      for _, init in ipairs { 0, {}, { bytes = "" }, { shape = { 0, 5 } }, clw.array("int", 0) } do
        local empty = new("int", init)
        empty:fill(1)
        empty:write(empty:read())
        empty:read_async(clw.array("int", 0)):wait()
        assert.same({ 0, 0, {}, "" }, { #empty, empty.size, empty:totable(), empty:tobytes() })
        assert.is_nil(empty[1])
      end
    end)

    it("refuses a negative, fractional or overflowing count", function()
      new("int", 1)
      for _, count in ipairs { -1, 2.5, 0 / 0, math.huge, 2.0 ^ 63, 1 << 62, math.maxinteger, math.mininteger } do
        h.raises("clw-invalid-buffer-size", new, "int", count)
        h.raises("clw-invalid-buffer-size", new, "int", { shape = { 2, count } })
      end
      h.raises("clw-invalid-buffer-size", new, "char", { shape = { 1 << 32, 1 << 32 } })
      h.raises("clw-invalid-buffer-size", new, "char", { shape = { -2, -2 } })
    end)

    it("refuses a bare string, ragged tables and other malformed contents", function()
      new("int", 1)
      h.contains(h.raises("clw-invalid-argument", new, "uchar", "abc").hint, "bytes")
      local endless = {}
      endless[1] = endless
      for _, init in ipairs {
        "4", true, print, ctx, { bytes = "abc" }, { bytes = 4 }, { shape = "4" }, { shape = h.list(9, 1) },
        { size = 4 },
        { 1, 2, 3, 4, shape = { 2, 2 } }, { [0] = 1, 2, 3 },
        { { 1, 2 }, { 3 } }, { { 1 }, { 2, 3 } }, { { 1 }, 2 }, { 1, { 2 } }, { 1, nil, 3 }, { 1, "2" }, endless,
      } do
        h.raises("clw-invalid-argument", new, "int", init)
      end
      h.raises("clw-invalid-argument", new, "int", nil)
    end)

    it("reads nil outside, so that ipairs works", function()
      local m, seen = new("int", { 5, 6, 7 }), {}
      for i, value in ipairs(m) do seen[i] = value end
      assert.same({ 5, 6, 7 }, seen)
      for _, index in ipairs { 0, -1, 4, (1 << 32) + 1, math.maxinteger, math.mininteger } do
        assert.is_nil(m[index])
      end
    end)

    it("refuses a write outside, and changes nothing", function()
      local m = new("int", { 5, 6, 7 })
      m[2] = 60
      for _, index in ipairs { 0, -1, 4, (1 << 32) + 1, (1 << 62) + 1, math.mininteger } do
        h.contains(h.raises("clw-out-of-range", function() m[index] = 1 end), tostring(index), "3")
      end
      for _, key in ipairs { 1.5, 0 / 0, "1", "size", true } do
        assert.is_true(clw.is_error(select(2, pcall(function() m[key] = 1 end))), tostring(key))
      end
      assert.same({ 5, 60, 7 }, m:totable())
    end)

    it("fills exactly its own elements", function()
      for _, dtype in ipairs { "uchar", "short", "float", "long" } do
        local m = new(dtype, 67)
        m:slice(2, 66):fill(7)
        assert.same(h.list(67, function(i) return (i == 1 or i == 67) and 0 or 7 end), m:totable())
      end
    end)

    it("hands out a shape that is a copy", function()
      local m = new("int", { shape = { 2, 3 } })
      pcall(function() m.shape[1] = 1000 end)
      assert.same({ 2, 3 }, m.shape)
    end)

    it("is released by hand or by its scope", function()
      local kept
      do
        local m <close> = new("int", 1)
        kept = m
      end
      assert.is_true(kept.released)
      kept:release()
      h.raises("clw-released", function() return kept[1] end)
      h.raises("clw-released", function() return #kept end)
    end)
  end)
end
