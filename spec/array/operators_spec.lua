local clw = require "clw"
local h = require "spec.support.helper"
local numpy = require "spec.array.numpy"
local ops = clw.ops

numpy.each_target(function(target)
  it("computes chains of operators in every shape", function()
    for dtype, shape in numpy.sample(numpy.NUMBERS, numpy.SHAPES, 2) do
      local x, y = numpy.random(target.ctx, dtype, shape), numpy.random(target.ctx, dtype, shape)
      numpy.check(x * y + x * 2 - y, "x * y + x * x.dtype.type(2) - y", { x = x, y = y }, { dtype = dtype })
    end
  end)

  it("broadcasts", function()
    for dtype, pair in numpy.sample(numpy.NUMBERS, {
      { { 70, 64 }, { 64 } }, { { 131, 3 }, { 3 } }, { { 9, 1, 5 }, { 7, 1 } }, { { 0, 1 }, { 4 } }, { { 300 }, {} },
    }) do
      local x, y = numpy.random(target.ctx, dtype, pair[1]), numpy.random(target.ctx, dtype, pair[2])
      numpy.check(x - y, "x - y", { x = x, y = y }, { dtype = dtype })
    end
  end)
end)

describe("operators", function()
  local ctx
  setup(function() ctx = h.shared_context() end)

  local function special(dtype) return numpy.random(ctx, dtype, { 900 }, { special = true }) end

  it("round quotients down, and give 0 for an integer divided by 0", function()
    for _, dtype in ipairs(numpy.types({ "int", "float", "uchar", "long", "double", "char", "ulong", "half" }, 2)) do
      local x, y = special(dtype), special(dtype)
      numpy.check(x % y, "x % y", { x = x, y = y }, { dtype = dtype })
      numpy.check(x // y, "np.where(np.isinf(x), x / y, x // y) if x.dtype.kind == 'f' else x // y", { x = x, y = y },
        { dtype = dtype })
    end
  end)

  it("work on bits, with shifts of any length", function()
    for _, dtype in ipairs(numpy.types(numpy.INTEGERS)) do
      local x, n = special(dtype), numpy.random(ctx, dtype, { 900 }, { low = 0, high = 70 })
      numpy.check((x << n | ~x >> n) ~ x & 5, "(x << n | ~x >> n) ^ x & 5", { x = x, n = n }, { dtype = dtype })
    end
    h.contains(h.raises("clw-invalid-argument", function() return ctx:buffer("float", 1) & 1 end).message, "float")
  end)

  it("give floats for powers", function()
    h.needs(ctx.device.extensions.cl_khr_fp64, "doubles")
    local x = ctx:buffer("int", { 3, -2, 100000 })
    numpy.check(x ^ 2, "[9.0, 4, 1e10]", {}, { dtype = "double" })
    numpy.check(2 ^ x:slice(1, 2), "[8, 0.25]", {}, { dtype = "double", ulps = 16 })
  end)

  it("compare by name, into bool", function()
    local x = ctx:buffer("uchar", { 1, 200, 7 })
    numpy.check(ops.where(x:greater(5) & ~x:equal { 0, 0, 7 }, x, 0), "[0, 200, 0]", {}, { dtype = "uchar" })
    assert.same({ true, true, true }, x:less(300):totable())
    local mask = x:greater(5)
    assert.same({ "int", "int", "float", "uchar" }, { (mask + mask).dtype, (mask * 2).dtype, (mask * 0.5).dtype,
      (mask * x).dtype })
    h.contains(h.raises("clw-invalid-argument", function() return x < 3 end).hint, "less")
    h.contains(h.raises("clw-invalid-argument", function() return mask & (x == 3) end).hint, "equal")
    h.contains(h.raises("clw-invalid-argument", ops.where, x == 3, x, 0).hint, "equal")
  end)

  it("convert floats to integers by saturating, and to half with one rounding", function()
    h.needs(ctx.device.extensions.cl_khr_fp64, "doubles")
    local x = ctx:buffer("double", { 1.9, -1.9, 1e30, -1e30, 0 / 0, 65519.999 })
    assert.same({ 1, -1, 127, -128, 0, 127 }, x:astype("char"):totable())
    assert.same({ 1, 0, -1, 0, 0, 65519 }, x:astype("ulong"):totable())
    assert.equal(65504, x:astype("half")[6])
  end)

  it("show both shapes and the axis", function()
    local a, b = ctx:buffer("float", { shape = { 3, 4 } }), ctx:buffer("float", 3)
    h.contains(h.raises("clw-invalid-argument", function() return a + b end).message, "{3, 4} and {3}", "axis 2")
  end)
end)
