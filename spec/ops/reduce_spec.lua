local clw = require "clw"
local h = require "spec.support.helper"
local s = require "spec.ops.support"
local ops = clw.ops

local NAN, INF = 0 / 0, math.huge

local function is_nan(value) return value ~= value end

local function first_best(values, better)
  local best = 1
  for at, value in ipairs(values) do
    if better(value, values[best]) then best = at end
  end
  return best
end

s.each_variant(function(variant)
  describe("reductions " .. variant.name, function()
    local ctx
    setup(function() ctx = variant.open() end)

    for _, dtype in ipairs(variant.types({ "char", "half", "float" }, { "float" })) do
      it("sum views of " .. dtype, function()
        s.each_length(function(length, offset)
          local values, sum = s.values(dtype, length), 0
          for _, value in ipairs(values) do sum = sum + value end
          local result = ops.sum(s.view(ctx, dtype, values, offset))
          assert.equal(sum, result)
          assert.equal(s.is_float(dtype) and "float" or "integer", math.type(result))
        end)
      end)
    end

    for _, dtype in ipairs(variant.types({ "short", "ulong", "float" }, { "float" })) do
      it("find the first extremes of " .. dtype, function()
        local less = s.less(dtype)
        s.each_length(function(length, offset)
          if length == 0 then return end
          local values = s.values(dtype, length)
          if s.is_float(dtype) then values[length], values[length // 2 + 1], values[length * 2 // 3 + 1] = 9, -9, -9 end
          local x = s.view(ctx, dtype, values, offset)
          local least, greatest = first_best(values, less), first_best(values, function(a, b) return less(b, a) end)
          assert.same({ least, greatest }, { ops.argmin(x), ops.argmax(x) })
          assert.same({ values[least], values[greatest] }, { ops.min(x), ops.max(x) })
        end)
      end)
    end

    for _, dtype in ipairs(variant.types({ "int", "float" }, { "float" })) do
      it("multiply and add " .. dtype, function()
        s.each_length(function(length, offset)
          local x, y, sum = s.values(dtype, length, 1), s.values(dtype, length, 2), 0
          for at = 1, length do sum = sum + x[at] * y[at] end
          assert.equal(sum, ops.dot(s.view(ctx, dtype, x, offset), s.view(ctx, dtype, y, 0)))
        end)
      end)
    end

    it("give NaN, or the place of the first one", function()
      local length = s.LENGTHS[#s.LENGTHS]
      local values = s.values("float", length)
      values[5], values[6], values[length // 2], values[length - 1] = -INF, INF, NAN, NAN
      local x = ctx:buffer("float", values)
      for _, name in ipairs { "sum", "mean", "min", "max" } do assert.is_true(is_nan(ops[name](x)), name) end
      assert.same({ length // 2, length // 2 }, { ops.argmin(x), ops.argmax(x) })
    end)

    it("handle infinities", function()
      local x = ctx:buffer("float", 300):fill(INF)
      assert.same({ INF, INF, 1, 1 }, { ops.sum(x), ops.min(x), ops.argmin(x), ops.argmax(x) })
    end)

    it("sum floats as accurately as NumPy, and alike on every run #heavy", function()
      local x = ops.random(ctx:buffer("float", h.soak and variant.main and 1 << 28 or (1 << 22) + 5), { seed = 1 })
      local printed = s.numpy({ x = x }, "print(float(x.sum(dtype=np.float64)), float(np.asarray(x).sum()))")
      local exact, numpy = printed:match("(%S+) (%S+)")
      local sum = ops.sum(x)
      assert.near(tonumber(exact), sum, math.max(math.abs(numpy - exact), exact * 2 ^ -28))
      for _ = 1, 5 do assert.equal(sum, ops.sum(x)) end
    end)
  end)
end)

describe("reductions", function()
  local ctx
  setup(function() ctx = h.shared_context() end)

  it("take means without overflow", function()
    assert.equal(2.5, ops.mean(ctx:buffer("float", { { 1, 2 }, { 3, 4 } })))
    assert.equal(-1.5, ops.mean(ctx:buffer("char", { -1, -2 })))
    assert.equal(2.0 ^ 62, ops.mean(ctx:buffer("long", 4):fill(1 << 62)))
  end)

  it("keep what rounding takes from a sum of doubles", function()
    s.needs_doubles(ctx)
    local x = ctx:buffer("double", 3000):fill(0.1)
    assert.near(300, ops.sum(x), 300 * 2 ^ -52)
  end)

  it("have no extreme of nothing", function()
    local empty = ctx:buffer("float", 0)
    for _, name in ipairs { "min", "max", "argmin", "argmax" } do
      h.contains(h.raises("clw-invalid-argument", ops[name], empty).message, "ops." .. name, "no elements")
    end
    assert.is_true(is_nan(ops.mean(empty)))
  end)

  it("reduce an expression, counting comparisons as integers", function()
    local x = ctx:svm("float", { 3, -1, 4, -1, 5 }, { fallback = true })
    local count = ops.reduce("x > k", { x = x, k = 0 })
    assert.same({ 3, "integer" }, { count, math.type(count) })
    assert.equal(-3, ops.reduce("x * i", { x = x }, { op = "min" }))
    assert.equal(4, ops.reduce("fabs(x - k)", { x = x:slice(2), k = 3 }, { op = "max" }))
  end)

  it("run on the given queue", function()
    assert.equal(3, ops.sum(ctx:buffer("float", { 1, 2 }), { queue = ctx:queue() }))
  end)

  it("refuse what they cannot reduce", function()
    local x = ctx:buffer("float", 3)
    h.raises("clw-invalid-argument", ops.sum)
    assert.equal("ops.sum: x is a table, not memory", h.raises("clw-invalid-argument", ops.sum, { 1, 2 }).message)
    h.raises("clw-invalid-argument", ops.dot, x, 2)
    h.raises("clw-invalid-argument", ops.dot, x, x:slice(2))
    h.raises("clw-invalid-argument", ops.reduce, "k", { k = 1 })
    h.raises("clw-invalid-context", ops.sum, x, { queue = h.context():queue() })
    h.contains(h.raises("clw-invalid-argument", ops.sum, clw.array("float", 3)).hint, "context = ctx")
    h.contains(h.raises("clw-invalid-argument", ops.reduce, "x", { x = x }, { op = "mux" }).hint, "'max'")
    h.contains(h.raises("clw-build-failed", ops.reduce, "x + y", { x = x }).message, "x + y\n        ^")
  end)
end)
