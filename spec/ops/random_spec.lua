local clw = require "clw"
local sources = require "clw.internal.kernel_sources"
local h = require "spec.support.helper"
local s = require "spec.ops.support"
local ops = clw.ops

local WORD = 0xFFFFFFFF

-- The known answers for Philox4x32-10 that come with Random123: a counter, a key, and the words.
local KNOWN = {
  { { 0, 0, 0, 0 }, { 0, 0 }, { 0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8 } },
  { { WORD, WORD, WORD, WORD }, { WORD, WORD }, { 0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd } },
  {
    { 0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344 }, { 0xa4093822, 0x299f31d0 },
    { 0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1 },
  },
}

local function philox(counter, key)
  local a, b, c, d = table.unpack(counter)
  for turn = 0, 9 do
    local first, second = a * 0xD2511F53, c * 0xCD9E8D57
    a, b = (second >> 32 ~ b ~ key[1] + turn * 0x9E3779B9) & WORD, second & WORD
    c, d = (first >> 32 ~ d ~ key[2] + turn * 0xBB67AE85) & WORD, first & WORD
  end
  return { a, b, c, d }
end

--- The word of 32 or 64 bits behind each of the first `count` elements.
local function words(seed, count, bits)
  local list = {}
  for counter = 0, count * bits // 128 do
    local four = philox({ counter, 0, 0, 0 }, { seed & WORD, seed >> 32 })
    local drawn = bits == 32 and four or { four[2] << 32 | four[1], four[4] << 32 | four[3] }
    table.move(drawn, 1, #drawn, #list + 1, list)
  end
  return list
end

local KEPT = { char = 8, short = 16, int = 32, long = 64, half = 11, float = 24, double = 53 }
-- The bits of a word, the tolerance, and a digest of the results that every driver must reproduce.
local NORMALS = { float = { 32, 2e-5, 0x7A2C314F }, double = { 64, 1e-13, 0xEE6E1FAD } }
local SEED = 0x123456789ABCDEF0

s.each_variant(function(variant)
  describe("ops.random " .. variant.name, function()
    local ctx
    setup(function() ctx = variant.open() end)

    for _, dtype in ipairs(variant.types({ "char", "uint", "half", "float", "double" }, { "long", "float" })) do
      it("draws uniform " .. dtype .. " from the top bits of Philox", function()
        local kept = KEPT[dtype:gsub("^u", "")]
        local bits = kept > 32 and 64 or 32
        local drawn = words(SEED, s.LENGTHS[#s.LENGTHS], bits)
        s.each_length(function(length, offset)
          local out = s.view(ctx, dtype, h.list(length, 1), offset)
          assert.equal(out, ops.random(out, { seed = SEED }))
          s.view_holds(h.list(length, function(at)
            local top = drawn[at] >> bits - kept
            return s.is_float(dtype) and top / 2 ^ kept or s.wrap(dtype, top)
          end), out)
        end)
      end)
    end

    it("goes on from any element of the sequence", function()
      for _, case in ipairs { { "float" }, { "float", "normal" }, { variant.main and "double" or "long" } } do
        local dtype, dist = table.unpack(case)
        if dtype == "double" then s.needs_doubles(ctx) end
        local whole = ops.random(ctx:buffer(dtype, s.LENGTHS[#s.LENGTHS] + 9), { seed = SEED, dist = dist }):totable()
        for at, offset in ipairs { 1, 2, 3, 4, 9 } do
          for _, length in ipairs { 0, 1, 67, s.LENGTHS[#s.LENGTHS] } do
            local out = s.view(ctx, dtype, h.list(length, 1), at - 1 + at % 2)
            ops.random(out, { seed = SEED, dist = dist, offset = offset })
            s.view_holds(table.move(whole, offset + 1, offset + length, 1, {}), out)
          end
        end
      end
      local far = ops.random(ctx:buffer("float", 1), { seed = 0, offset = (5 << 34) + 6 })
      assert.equal((philox({ 1, 5, 0, 0 }, { 0, 0 })[3] >> 8) / 2 ^ 24, far[1])
    end)

    for dtype, facts in pairs(NORMALS) do
      it("draws normal " .. dtype .. " by Box-Muller, with the same bits on every device", function()
        if dtype == "double" then s.needs_doubles(ctx) end
        local bits, tolerance, digest = table.unpack(facts)
        local drawn, out = words(7, 2000, bits), ops.random(ctx:buffer(dtype, 1999), { seed = 7, dist = "normal" })
        local function fraction(word) return (word < 0 and word + 2 ^ 64 or word) / 2 ^ bits end
        s.holds(h.list(#out, function(at)
          local pair = at - (at - 1) % 2
          local angle = 2 * math.pi * (fraction(drawn[pair + 1]) - 1 / 8)
          return math.sqrt(-2 * math.log(fraction(drawn[pair] | 1))) * (at == pair and math.cos or math.sin)(angle)
        end), out, tolerance)

        local hash = 0
        for _, word in ipairs(out:reinterpret("uint"):totable()) do hash = (hash * 1000003 + word) & WORD end
        assert.equal(digest, hash)
      end)
    end
  end)
end)

describe("ops.random", function()
  local ctx
  setup(function() ctx = h.shared_context() end)

  it("gives the published known answers, as does the reference here", function()
    local kernel = ctx:kernel(sources.common .. sources.philox .. [[
      kernel void known(global uint *counter, uint2 key) {
        uint words[4] = {counter[0], counter[1], counter[2], counter[3]};
        philox(words, key.x, key.y);
        vstore4(vload4(0, words), 0, counter);
      }]])
    for _, known in ipairs(KNOWN) do
      local counter = ctx:buffer("uint", known[1])
      kernel(1, counter, known[2])
      s.holds(known[3], counter)
      assert.same(known[3], philox(known[1], known[2]))
    end
    s.holds(KNOWN[1][3], ops.random(ctx:svm("uint", 4, { fallback = true }), { seed = 0 }))
  end)

  it("has the moments and tails of the normal distribution #heavy", function()
    local x = ops.random(ctx:buffer("float", 5 << 20), { seed = 11, dist = "normal" })
    local printed = s.numpy({ x = x }, "x = x.astype(float); print(x.mean(), x.var(), (x**4).mean(), (x > 3).mean())")
    local mean, variance, fourth, tail = printed:match("(%S+) (%S+) (%S+) (%S+)")
    assert.near(0, tonumber(mean), 2e-3)
    assert.near(1, tonumber(variance), 3e-3)
    assert.near(3, tonumber(fourth), 2e-2)
    assert.near(0.00135, tonumber(tail), 8e-5)
  end)

  local function drawn(dtype, low, high, count)
    return ops.random(ctx:buffer(dtype, count or 3000), { seed = 5, low = low, high = high }):totable()
  end
  local function ends(list) return { math.min(table.unpack(list)), math.max(table.unpack(list)) } end

  it("stretches floats over a range, and never reaches its end", function()
    local unit = drawn("float")
    s.holds(h.list(#unit, function(at) return unit[at] * 8 - 3 end), ctx:buffer("float", drawn("float", -3, 5)))
    assert.same({ 2 ^ 24, 2 ^ 24 + 2 }, ends(drawn("float", 2 ^ 24 - 0.25, 2 ^ 24 + 4)))
    assert.same({ -1025, -1024.0 }, ends(drawn("half", -1025.75, -1023.5)))
    local widest = ends(drawn("float", -3e38, 3e38))
    assert.is_true(widest[1] >= -3e38 and widest[1] < -2.9e38 and widest[2] > 2.9e38 and widest[2] < 3e38)
    assert.is_true(ends(drawn("float", -1, 0))[2] < 0)
  end)

  it("draws integers from a range, each as often as the others", function()
    assert.same({ -3, 3 }, ends(drawn("int", -3, 4)))
    assert.same({ 0, 5 }, ends(drawn("int", nil, 6)))
    assert.same({ 0x7FFFFFFE, 0x7FFFFFFF }, ends(drawn("int", 0x7FFFFFFE)))
    assert.same(h.list(9, function(at) return words(5, 9, 32)[at] - (1 << 31) end), drawn("int", -1 << 31, 1 << 31, 9))
    for dtype, span in pairs { int = 3 << 30, long = 3 << 62 } do
      local low, counts = dtype == "int" and -1 << 31 or math.mininteger, { [0] = 0, 0, 0 }
      for _, value in ipairs(drawn(dtype, low, low + span)) do
        assert.is_true(value < low + span)
        counts[value % 3] = counts[value % 3] + 1
      end
      for rest = 0, 2 do assert.near(1000, counts[rest], 100) end
    end
  end)

  it("refuses ranges that are empty, or that the type does not hold", function()
    for _, case in ipairs { { "float", 1, 1 }, { "float", 2 }, { "float", 0, math.huge }, { "half", 0, 1e5 },
      { "half", 2048.5, 2049 }, { "int", 0, 0 }, { "int", 0.5, 3 }, { "uchar", 0, 257 }, { "ulong", -1, 3 } } do
      h.contains(h.raises("clw-invalid-argument", drawn, case[1], case[2], case[3]).message, case[1])
    end
    h.raises("clw-invalid-argument", ops.random, ctx:buffer("float", 1), { dist = "normal", high = 1 })
    h.raises("clw-invalid-argument", ops.random, ctx:buffer("float", 1), { offset = -1 })
  end)

  it("differs between calls and between runs without a seed, and leaves math.random alone", function()
    math.randomseed(1)
    local expected = math.random(0)
    math.randomseed(1)
    local x = ctx:buffer("uint", 4)
    assert.not_equal(ops.random(x):tobytes(), ops.random(x):tobytes())
    assert.equal(expected, math.random(0))

    local script = 'local clw = require "clw"; print(clw.ops.random(clw.context():buffer("uint", 4)))'
    assert.not_equal(h.exits(h.run_lua(script)).stdout, h.exits(h.run_lua(script)).stdout)
  end)

  it("refuses bad seeds, distributions and outputs", function()
    local x = ctx:buffer("float", 4)
    h.raises("clw-invalid-argument", ops.random, x, { seed = 0.5 })
    h.raises("clw-invalid-argument", ops.random, x, { seed = "1" })
    h.contains(h.raises("clw-invalid-argument", ops.random, x, { dist = "norml" }).hint, "'normal'")
    h.raises("clw-invalid-argument", ops.random, ctx:buffer("int", 4), { dist = "normal" })
    h.raises("clw-invalid-argument", ops.random, 4)
    h.raises("clw-invalid-argument", ops.random, ctx:buffer("float", 4, { access = "r" }))
  end)
end)
