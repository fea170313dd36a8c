local clw = require "clw"
local h = require "spec.support.helper"

local SCALARS = {
  { "char", "int8", "i1", -128, 127 },
  { "uchar", "uint8", "I1", 0, 255 },
  { "short", "int16", "i2", -32768, 32767 },
  { "ushort", "uint16", "I2", 0, 65535 },
  { "int", "int32", "i4", -(1 << 31), (1 << 31) - 1 },
  { "uint", "uint32", "I4", 0, (1 << 32) - 1 },
  { "long", "int64", "i8", math.mininteger, math.maxinteger },
  { "ulong", "uint64", "I8", 0, -1 },
  { "float", "float32", "f", -2.0 ^ 127, 2.0 ^ -149 },
  { "double", "float64", "d", -2.0 ^ 1023, 2.0 ^ -1074 },
}

local function refuses(dtype, value)
  local one = clw.array(dtype, 1)
  local before = one:tobytes()
  local err = h.raises("clw-invalid-argument", function() one[1] = value end)
  h.raises("clw-invalid-argument", one.fill, one, value)
  assert.equal(before, one:tobytes())
  return err
end

describe("element types", function()
  local ctx
  setup(function() ctx = h.shared_context() end)

  for _, scalar in ipairs(SCALARS) do
    local name, alias, format, low, high = table.unpack(scalar)

    it(name .. " holds its extremes, laid out as in C", function()
      for _, memory in ipairs { clw.array(alias, { low, high }), ctx:buffer(name, { low, high }) } do
        assert.equal(name, memory.dtype)
        assert.equal(string.pack(format .. format, low, high), memory:tobytes())
        assert.same({ low, high }, memory:totable())
        assert.equal(high, memory[2])
        assert.equal(math.type(low), math.type(memory[1]))
      end
    end)

    it(name .. " forms vectors, where three lanes take the room of four", function()
      for _, width in ipairs { 2, 3, 4, 8, 16 } do
        local lanes, size = h.sequence(width), string.packsize(format) * (width == 3 and 4 or width)
        -- int8, uint8, int16, uint16 and float16 are scalars, so those vectors are spelt with an x.
        local taken = (" int8 uint8 int16 uint16 float16 "):find(" " .. name .. width .. " ")
        local vector_name = name .. (taken and "x" or "") .. width
        local vectors = ctx:buffer(vector_name, 3)
        vectors:slice(2):fill(lanes)
        assert.same({ vector_name, size, 3 * size }, { vectors.dtype, vectors.element_size, vectors.size })
        assert.same(h.list(width, 0), { table.unpack(vectors[1]) })
        assert.same(lanes, { table.unpack(vectors[3]) })
        local packed = string.pack(format:rep(width), table.unpack(lanes))
        assert.equal(packed, vectors:tobytes():sub(size + 1, size + #packed))
      end
    end)

    if math.type(low) == "integer" then
      it(name .. " refuses what does not fit", function()
        for _, value in ipairs { 2.5, 0 / 0, math.huge, -math.huge, 2.0 ^ 64, -2.0 ^ 64 } do refuses(name, value) end
        if format:sub(2) ~= "8" then
          h.contains(refuses(name, high + 1), name, tostring(high + 1))
          refuses(name, low - 1)
          h.raises("clw-invalid-argument", clw.array, name, { 1, high + 1 })
        end
      end)
    end
  end

  it("ulong takes any Lua integer as its bit pattern", function()
    assert.equal(("\255"):rep(8), clw.array("ulong", { -1 }):tobytes())
    assert.equal(2.0 ^ 64, clw.array("double", clw.array("ulong", { -1 }))[1])
    refuses("long", 2.0 ^ 63)
  end)

  it("floats keep infinities, NaN and the sign of zero, and refuse what would overflow", function()
    for _, name in ipairs { "half", "float", "double" } do
      local values = clw.array(name, { math.huge, -math.huge, 0 / 0, -0.0 })
      assert.same({ math.huge, -math.huge, -math.huge }, { values[1], values[2], 1 / values[4] })
      assert.is_true(values[3] ~= values[3])
    end
    refuses("float", 1e39)
    refuses("half", 65520)
    assert.equal(65504, clw.array("half", { 65519 })[1])
  end)

  it("half reads every bit pattern, and rounds to nearest even, as NumPy does", function()
    local folder = h.temp_dir()
    h.python([[
import sys, numpy as np
halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float64)
ties = (halves[:-1] + halves[1:]) / 2
inputs = np.concatenate([halves, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
inputs = np.concatenate([inputs, -inputs])
inputs.tofile(sys.argv[1] + "/inputs")
inputs.astype(np.float16).tofile(sys.argv[1] + "/halves")
inputs.astype(np.float16).astype(np.float64).tofile(sys.argv[1] + "/rounded")
]], { folder })
    local inputs = clw.array("double", { bytes = h.read_file(folder .. "/inputs") })
    local halves = clw.array("float16", inputs:totable())
    assert.is_true(halves:tobytes() == h.read_file(folder .. "/halves"))
    assert.is_true(clw.array("half", inputs):tobytes() == halves:tobytes())
    assert.is_true(clw.array("double", halves:totable()):tobytes() == h.read_file(folder .. "/rounded"))
  end)

  it("numbers are not taken from strings or other values", function()
    for _, name in ipairs { "int", "float" } do
      for _, value in ipairs { "1", true, {}, print, ctx } do refuses(name, value) end
      refuses(name, nil)
    end
  end)

  it("a vector wants exactly its lanes, and is stored whole or not at all", function()
    for _, value in ipairs { { 1, 2, 3 }, { 1, 2, 3, 4, 5 }, { 1, 2, 3, 300 }, { 1, 2, "3", 4 }, {}, { x = 1 } } do
      refuses("uchar4", value)
    end
  end)

  it("a vector is read as a read-only copy, and changed with set", function()
    for _, points in ipairs { clw.array("float3", { { 1, 2, 3 } }), ctx:buffer("float3", { { 1, 2, 3 } }) } do
      local copy = points[1]
      h.contains(h.raises("clw-invalid-argument", function() points[1][1] = 9 end).hint, ":set(")
      points:set(1, 2, 20)
      points:set(1, "z", 30)
      assert.same({ 1, 20, 30 }, { table.unpack(points[1]) })
      assert.same({ 3, 2 }, { #copy, copy[2] })
      points[1] = copy
      assert.same({ 1, 2, 3 }, { table.unpack(points[1]) })
      for _, lane in ipairs { 0, 4, "w" } do
        assert.is_true(clw.is_error(select(2, pcall(points.set, points, 1, lane, 1))))
      end
      h.raises("clw-out-of-range", points.set, points, 2, 1, 1)
    end
  end)

  it("an unknown name is refused, naming the nearest", function()
    h.contains(h.raises("clw-invalid-argument", clw.array, "flaot", 1).hint, "float")
    for _, name in ipairs { "", "float1", "float5", "float04", "int\0", "boolean", "void", 4, false } do
      h.raises("clw-invalid-argument", clw.array, name, 1)
    end
  end)
end)
