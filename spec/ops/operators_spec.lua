local clw = require "clw"
local Target = require "clw.internal.array.target"
local types = require "clw.internal.array.types"
local h = require "spec.support.helper"
local s = require "spec.ops.support"

describe("operators on device memory", function()
  local ctx
  setup(function() ctx = h.shared_context() end)

  local function gives(dtype, expected, result)
    assert.equal(dtype, result.dtype)
    s.holds(expected, result)
  end

  it("promote every pair of types as NumPy does", function()
    local printed = h.python([[
import sys, numpy as np
names = dict(zip(map(np.dtype, "i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8".split()), sys.argv[1:]))
for a in names:
    for b in names:
        print(names[a], names[b], names[np.promote_types(a, b)])
]], s.ALL_TYPES).stdout
    local pairs_seen = 0
    for a, b, expected in printed:gmatch("(%a+) (%a+) (%a+)") do
      assert.equal(expected, types.promote(a, b, "double"), a .. " with " .. b)
      pairs_seen = pairs_seen + 1
    end
    assert.equal(121, pairs_seen)
  end)

  h.soak_test("add every pair of types", function()
    for _, a in ipairs(s.ALL_TYPES) do
      for _, b in ipairs(s.ALL_TYPES) do
        gives(types.promote(a, b, "double"), { 3, 127 }, ctx:buffer(a, { 1, 100 }) + ctx:buffer(b, { 2, 27 }))
      end
    end
  end)

  it("never widen floats for a Lua number, on either side", function()
    local x = ctx:buffer("float", { 1, 2, 4 })
    gives("float", { 3.5, 6, 11 }, x * 2.5 + 1)
    gives("float", { 6, 3, 1.5 }, 6 / x)
    gives("float", { math.huge, math.huge, math.huge }, x * 1e300)
    gives("half", { 0.5, 1.5 }, ctx:buffer("half", { 1, 3 }) * 0.5)
  end)

  it("negate, also zero and unsigned types", function()
    local negated = -ctx:buffer("float", { 1, 0 })
    assert.same({ -1, -math.huge }, { negated[1], 1 / negated[2] })
    gives("uchar", { 255, 0 }, -ctx:buffer("uchar", { 1, 0 }))
  end)

  it("wrap integers, and refuse a number that the type cannot hold", function()
    local bytes = ctx:buffer("uchar", { 250, 3 })
    gives("uchar", { 4, 13 }, bytes + 10)
    h.raises("clw-invalid-argument", function() return bytes + 300 end)
    h.raises("clw-invalid-argument", function() return bytes + -1 end)
  end)

  it("keep the values of mixed types", function()
    gives("long", { -4294967296 }, ctx:buffer("int", { -1 }) - ctx:buffer("uint", { 4294967295 }))
    s.needs_doubles(ctx)
    gives("double", { 16777217.5 }, ctx:buffer("int", { 16777217 }) + ctx:buffer("float", { 0.5 }))
  end)

  it("give floats for a division or a Lua float", function()
    s.needs_doubles(ctx)
    local a = ctx:buffer("int", { 7, -1, 1 })
    gives("double", { 3.5, -0.25, math.huge }, a / ctx:buffer("int", { 2, 4, 0 }))
    gives("double", { 3.5, -0.5, 0.5 }, a * 0.5)
  end)

  it("stay with float on a device without double", function()
    local single = h.context()
    Target.of(single).widest = "float"
    gives("float", { 3.5 }, single:buffer("int", { 7 }) / 2)
    h.raises("clw-unsupported", clw.ops.sum, single:buffer("double", 1))
  end)

  it("refuse host arrays and other values", function()
    local x = ctx:buffer("float", 2)
    h.contains(h.raises("clw-invalid-argument", function() return x + clw.array("float", 2) end).hint, "ctx:buffer")
    h.contains(h.raises("clw-invalid-argument", function() return x + nil end).message, "right side is nil")
    h.contains(h.raises("clw-invalid-argument", function() return {} * x end).message, "left is a table")
  end)
end)
