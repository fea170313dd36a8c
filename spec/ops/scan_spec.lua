local clw = require "clw"
local h = require "spec.support.helper"
local s = require "spec.ops.support"
local ops = clw.ops

local function prefix_sums(dtype, values, exclusive)
  local sum = 0
  return h.list(#values, function(at)
    local before = sum
    sum = sum + values[at]
    return s.wrap(dtype, exclusive and before or sum)
  end)
end

s.each_variant(function(variant)
  describe("ops.scan " .. variant.name, function()
    local ctx
    setup(function() ctx = variant.open() end)

    for _, dtype in ipairs(variant.types({ "short", "float" }, { "float" })) do
      it("scans views of " .. dtype .. ", also in place", function()
        s.each_length(function(length, offset)
          local values = s.values(dtype, length)
          local x, out = s.view(ctx, dtype, values, offset), s.view(ctx, dtype, values, 2 * offset)
          assert.equal(out, ops.scan(x, { out = out }))
          s.view_holds(prefix_sums(dtype, values), out)
          ops.scan(x, { out = x, exclusive = true })
          s.view_holds(prefix_sums(dtype, values, true), x)
        end)
      end)
    end

    it("keeps a NaN out of the sums before it", function()
      local x = ctx:buffer("float", { 1, 2, 0 / 0, 4 })
      s.holds({ 0, 1, 3, 0 / 0 }, ops.scan(x, { exclusive = true }))
    end)

    it("is accurate over many tiles, and alike on every run #heavy", function()
      local x = ops.random(ctx:buffer("float", (5 << 20) + 11), { seed = 2 })
      local sums = ops.scan(x)
      local worst = s.numpy({ x = x, sums = sums }, "print(abs(sums / x.cumsum(dtype=np.float64) - 1).max())")
      assert.near(0, tonumber(worst), 2e-6)
      for _ = 1, 3 do assert.is_true(sums:tobytes() == ops.scan(x):tobytes()) end
    end)
  end)
end, true)

describe("ops.scan", function()
  local ctx
  setup(function() ctx = h.shared_context() end)

  it("widens integers as NumPy does, and keeps the shape", function()
    local sums = ops.scan(ctx:buffer("uchar", { { 200, 200 }, { 200, 1 } }))
    assert.same({ "ulong", { 2, 2 }, { 200, 400, 600, 601 } }, { sums.dtype, sums.shape, sums:totable() })
    sums = ops.scan(ctx:svm("int", { -2147483648, -1 }, { fallback = true }))
    assert.same({ "long", { -2147483648, -2147483649 } }, { sums.dtype, sums:totable() })
  end)

  it("refuses an output of the wrong shape, type or place", function()
    local x = ctx:buffer("float", 8)
    h.raises("clw-invalid-argument", ops.scan, x, { out = ctx:buffer("float", 7) })
    h.contains(h.raises("clw-invalid-argument", ops.scan, x, { out = ctx:buffer("int", 8) }).message, "cannot hold")
    h.raises("clw-invalid-argument", ops.scan, x:slice(1, 7), { out = x:slice(2, 8) })
    h.raises("clw-invalid-argument", ops.scan, x, { exclusive = 1 })
    h.raises("clw-invalid-context", ops.scan, x, { out = h.context():buffer("float", 8) })
  end)
end)
