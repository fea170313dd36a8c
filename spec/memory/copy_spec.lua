local clw = require "clw"
local h = require "spec.support.helper"
local memories = require "spec.support.memories"

-- The flat indices of a rectangle, in row-major order.
local function rectangle_indices(shape, origin, extent)
  local indices = { 0 }
  for axis, length in ipairs(shape) do
    local deeper = {}
    for _, outer in ipairs(indices) do
      for step = 0, extent[axis] - 1 do deeper[#deeper + 1] = outer * length + origin[axis] - 1 + step end
    end
    indices = deeper
  end
  return h.list(#indices, function(i) return indices[i] + 1 end)
end

local RECTANGLES = {
  { shape = { 120 }, origin = { 7 }, extent = { 9 } },
  { shape = { 10, 12 }, origin = { 2, 3 }, extent = { 4, 5 } },
  { shape = { 10, 12 }, origin = { 9, 1 }, extent = { 2, 12 } },
  { shape = { 10, 12 }, origin = { 1, 12 }, extent = { 10, 1 } },
  { shape = { 10, 12 }, origin = { 4, 4 }, extent = { 3, 0 } },
  { shape = { 4, 5, 6 }, origin = { 2, 3, 4 }, extent = { 3, 2, 3 } },
}

describe("a copy", function()
  local ctx
  setup(function() ctx = h.shared_context() end)

  for _, from in ipairs(memories) do
    for _, to in ipairs(memories) do
      it(("goes from %s to %s, blocking or not, whole or as a rectangle"):format(from.name, to.name), function()
        for name, copy in pairs {
          read = function(source, dest) assert.equal(dest, source:read(dest)) end,
          write = function(source, dest) dest:write(source) end,
          read_async = function(source, dest) source:read_async(dest):wait() end,
          write_async = function(source, dest) dest:write_async(source) end,
        } do
          local source, dest = from.new(ctx, "short", h.sequence(6)), to.new(ctx, "short", 6)
          copy(source:slice(2, 4), dest:slice(3, 5))
          source:fill(-1)
          assert.same({ 0, 0, 2, 3, 4, 0 }, dest:totable(), name)
        end

        for _, case in ipairs(RECTANGLES) do
          local indices, options = rectangle_indices(case.shape, case.origin, case.extent), {}
          options.origin, options.extent = case.origin, case.extent
          -- Both sides are views at odd offsets, which a driver's rectangle calls must be told about.
          local grid = from.new(ctx, "int", h.list(123, function(i) return i - 3 end)):slice(4)
          local packed = to.new(ctx, "int", #indices + 1):slice(2)
          grid:reshape(table.unpack(case.shape)):read(packed, options)
          assert.same(indices, packed:totable())

          local canvas, expected = to.new(ctx, "int", 123):slice(4), h.list(120, 0)
          canvas:reshape(table.unpack(case.shape)):write_async(from.new(ctx, "int", indices), options)
          for _, index in ipairs(indices) do expected[index] = index end
          assert.same(expected, canvas:totable())
        end
      end)
    end

    describe("of " .. from.name, function()
      it("is a new host array by default", function()
        local grid = from.new(ctx, "int", { { 1, 2, 3 }, { 4, 5, 6 } })
        local whole, corner = grid:read(), grid:read { origin = { 2, 2 }, extent = { 1, 2 } }
        grid:fill(0)
        assert.same({ "array", { 2, 3 }, h.sequence(6) }, { whole.kind, whole.shape, whole:totable() })
        assert.same({ { 1, 2 }, { 5, 6 } }, { corner.shape, corner:totable() })
      end)

      it("runs a rectangle from the first element, or to the last, where one option is left out", function()
        local grid = from.new(ctx, "int", h.sequence(9)):reshape(3, 3)
        assert.same({ 5, 6, 8, 9 }, grid:read({ origin = { 2, 2 } }):totable())
        assert.same({ 1, 2, 4, 5 }, grid:read(nil, { extent = { 2, 2 } }):totable())
      end)

      it("takes a table as its source, whole or not at all", function()
        local m = from.new(ctx, "uchar", 4)
        m:write { { 1, 2 }, { 3, 4 } }
        h.raises("clw-invalid-argument", m.write, m, { 9, 9, 9, 300 })
        h.raises("clw-invalid-argument", m.write, m, { 9, 9, 9 })
        assert.same({ 1, 2, 3, 4 }, m:totable())
      end)

      it("behaves as memmove where the two overlap", function()
        for _, shift in ipairs { 1, -1, 0, 40, -40 } do
          local m, expected = from.new(ctx, "int", h.sequence(200)), h.sequence(200)
          m:slice(50 + shift, 149 + shift):write(m:slice(50, 149))
          assert.same(table.move(expected, 50, 149, 50 + shift), m:totable())
        end
      end)

      it("reads a rectangle before it writes, where the two overlap", function()
        local m = from.new(ctx, "int", h.sequence(9))
        m:reshape(3, 3):write(m:slice(4, 7), { origin = { 2, 2 }, extent = { 2, 2 } })
        assert.same({ 1, 2, 3, 4, 4, 5, 7, 6, 7 }, m:totable())
      end)

      it("wants equal lengths and types, and says which it got", function()
        local m = from.new(ctx, "int", h.sequence(14))
        for _, method in ipairs { "read", "write", "read_async", "write_async" } do
          h.contains(h.raises("clw-invalid-argument", m[method], m, clw.array("int", 13)).message, "13", "14")
          h.raises("clw-invalid-argument", m[method], m, ctx:buffer("int", 15))
          h.contains(h.raises("clw-invalid-argument", m[method], m, clw.array("float", 14)).message, "int", "float")
          for _, other in ipairs { 14, "bytes", ctx } do h.raises("clw-invalid-argument", m[method], m, other) end
        end
        assert.same(h.sequence(14), m:totable())
      end)

      it("refuses a rectangle that leaves the shape", function()
        local grid = from.new(ctx, "int", { shape = { 3, 4 } })
        for _, options in ipairs {
          { origin = { 0, 1 }, extent = { 1, 1 } }, { origin = { 1, 4 }, extent = { 1, 2 } }, { extent = { 4, 3 } },
          { origin = { 5, 1 } }, { origin = { 2, 2 }, extent = { math.maxinteger, 1 } }, { extent = { -1, -1 } },
          { origin = { math.maxinteger, 1 }, extent = { 2, 1 } },
          { origin = { math.mininteger, 1 }, extent = { 1, 1 } },
        } do
          h.raises("clw-out-of-range", grid.read, grid, options)
        end
        for _, options in ipairs {
          { origin = { 1 } }, { extent = { 1, 1, 1 } }, { extent = { 1.5, 1 } }, { origin = 1 },
        } do
          h.raises("clw-invalid-argument", grid.read, grid, options)
        end
        h.raises("clw-invalid-argument", grid.write, grid, clw.array("int", 3), { extent = { 2, 2 } })
      end)
    end)
  end

  describe("that is large enough for threads and staging", function()
    -- An odd size, so that the last piece is short, and a pattern whose period divides no piece.
    local bytes = string.char(table.unpack(h.sequence(251))):rep(150001)

    it("arrives whole #heavy", function()
      local source = clw.array("uchar", { bytes = bytes })
      for _, dest in ipairs {
        clw.array("uchar", #bytes + 2), ctx:pinned("uchar", #bytes + 2), ctx:buffer("uchar", #bytes + 2),
      } do
        dest:slice(2, -2):write(source)
        local back <close> = dest:read()
        assert.is_true(back:tobytes() == "\0" .. bytes .. "\0", dest.kind)
        dest:release()
      end
    end)

    it("still behaves as memmove #heavy", function()
      for _, m in ipairs { clw.array("uchar", { bytes = bytes }), ctx:buffer("uchar", { bytes = bytes }) } do
        m:slice(4):write(m:slice(1, -4))
        assert.is_true(m:tobytes() == bytes:sub(1, 3) .. bytes:sub(1, -4), m.kind)
        m:slice(1, -4):write(m:slice(4))
        assert.is_true(m:tobytes() == bytes:sub(1, -4) .. bytes:sub(-6, -4), m.kind)
        m:release()
      end
    end)
  end)
end)
