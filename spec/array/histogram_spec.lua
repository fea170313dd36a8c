local clw = require "clw"
local Call = require "clw.internal.ops.call"
local Target = require "clw.internal.array.target"
local h = require "spec.support.helper"
local histogram = require "clw.internal.ops.histogram"
local numpy = require "spec.array.numpy"
local quantile = require "clw.internal.ops.quantile"
local radix_select = require "clw.internal.ops.radix_select"
local ops = clw.ops

local MANY = h.driver == "oclgrind" and 1500 or 70001
local FRACTIONS = { 0, 0.001, 0.25, 0.5, 0.5, 0.77, 1 }
-- NumPy's versions differ in the type in which they space the edges between extremes, and in whether two may be equal.
local EDGES = "np.linspace(float(x.min()) - (pad := (x.min() == x.max()) / 2), float(x.max()) + pad, 11) if x.size "
  .. "else np.linspace(0, 1, 11)"
local COUNTS = "np.histogram(x.astype(np.result_type(x, edges)), edges)[0]"

-- Without them, sums and interpolations round as floats.
local function has_doubles(ctx) return Target.of(ctx).widest == "double" end

--- Gives memory to an operation in three parts, and counts the passes.
local function in_parts(call, x)
  local passes = { count = 0 }
  call:operand("x", x)
  return function(take)
    passes.count = passes.count + 1
    for _, range in ipairs { { 1, 1000 }, { 1001, 1000 }, { 1001, #x } } do
      take(call:operand("x", x:slice(range[1], range[2])))
    end
  end, passes
end

numpy.each_target(function(target)
  it("counts as NumPy does, also on the edges and beside them", function()
    local CASES = { { 1, { 0, 1 } }, { 7, { -0.3, 2.9 } }, { 1000, { 1e3, 1e3 + 1 } },
      more = { { 5003, { -3, 3 } }, { 4000, { 1e3, 1e3 + 1 } } } }
    for dtype, case in numpy.cases({ "float", "double" }, "float", CASES) do
      local variables = { bins = case[1], ends = case[2], dtype = dtype }
      variables.e = numpy.eval("np.linspace(*ends, bins + 1, dtype=TYPES[dtype])", variables)
      variables.x = target.ctx:buffer(numpy.eval("np.concatenate([e, np.nextafter(e, e + 1), np.nextafter(e, e - 1), "
        .. "random(dtype, 999, 1, False, False, True)])", variables))
      local counts, edges = variables.x:histogram { bins = case[1], range = case[2] }
      assert.same({ "long", dtype }, { counts.dtype, edges.dtype })
      numpy.check({ counts, edges }, "np.histogram(x, bins, ends)", variables)
    end
  end)

  it("counts indices, in few bins and in many", function()
    local CASES = { { 0, 1 }, { MANY, 1 << 20 }, more = { { MANY, 1 }, { MANY, 100 } } }
    for dtype, case in numpy.cases(numpy.INTEGERS, "long", CASES) do
      local most = math.min(case[2], dtype:find "char" and 127 or dtype:find "short" and 32767 or case[2])
      local x = numpy.random(target.ctx, dtype, { case[1] }, { low = 1, high = most + 1 })
      numpy.check(x:bincount(), "np.bincount(x.astype(int) - 1)", { x = x }, { dtype = "long" })
    end
  end)

  if not (numpy.thorough or target.main) then return end

  it("finds the range, in any shape", function()
    for dtype, shape in numpy.cases(numpy.TYPES, "float", { { 0 }, { 1 }, { 131, 57 }, more = numpy.SHAPES }) do
      local x = numpy.random(target.ctx, dtype, shape)
      local counts, edges = numpy.view_of(x, "svm"):histogram()
      numpy.check(edges, EDGES, { x = x })
      numpy.check(counts, COUNTS, { x = x, edges = edges })
    end
  end)

  it("takes edges and weights", function()
    local x, edges = numpy.random(target.ctx, "float", { MANY }, { special = true }), { -math.huge, -1, 0, 0, 0.1, 2 }
    numpy.check({ x:histogram { bins = edges } }, "np.histogram(x, edges)", { x = x, edges = edges })
    for _, dtype in ipairs(numpy.types_or({ "float", "double", "char", "uint", "bool" }, "float")) do
      local weights = numpy.random(target.ctx, dtype, { MANY })
      local variables = { x = x, w = weights }
      numpy.check(x:histogram { bins = 9, range = { -1, 2 }, weights = weights },
        "np.histogram(x, 9, (-1, 2), weights=w.astype(float))[0]", variables,
        { dtype = ({ char = "long", bool = "long", uint = "ulong" })[dtype] or dtype, rtol = 1e-6,
          atol = has_doubles(target.ctx) and 1e-9 or 1e-3 })
    end
  end)

  it("selects exact quantiles", function()
    local usual = radix_select.longest_sorted
    finally(function() radix_select.longest_sorted = usual end)
    for dtype, shape in numpy.cases(numpy.TYPES, "float", { { 1 }, { 6, 7 }, { MANY } }) do
      local x = numpy.random(target.ctx, dtype, shape)
      for _, longest in ipairs { usual, 0 } do
        radix_select.longest_sorted = longest
        numpy.check(x:quantile(FRACTIONS), "np.quantile(x.astype(float), q)", { x = x, q = FRACTIONS },
          { dtype = (dtype == "float" or dtype == "half") and dtype or "double", zeros = false })
        numpy.check(x:median(), "np.median(x.astype(float))", { x = x }, { zeros = false })
        if dtype == "float" or dtype == "double" then
          local with_nan = numpy.view_of(x)
          with_nan[#x] = 0 / 0
          numpy.check(with_nan:median(), "np.nan")
        end
      end
    end
  end)

  it("takes quantiles along axes", function()
    local CASES = { { { 5, 8 }, { 2 } }, { { 9 }, { 1 } }, { { 0, 3 }, { 2 } },
      more = { { { 7, 9 }, { 1 } }, { { 3, 4, 1, 5, 2 }, { 4, 1 } } } }
    for dtype, case in numpy.cases(numpy.NUMBERS, "float", CASES) do
      local x = numpy.random(target.ctx, dtype, case[1])
      if dtype == "float" and #x > 9 then x[2] = 0 / 0 end
      local variables, axes = { x = x, q = FRACTIONS, axes = case[2] }, "tuple(a - 1 for a in axes)"
      local allowed = { zeros = false, rtol = not has_doubles(target.ctx) and 1e-5 or nil }
      numpy.check(x:quantile(FRACTIONS, { axis = case[2] }), ("np.quantile(x.astype(float), q, %s)"):format(axes),
        variables, allowed)
      if numpy.thorough then
        numpy.check(x:median { axis = case[2], keepdims = true },
          ("np.median(x.astype(float), %s, keepdims=True)"):format(axes), variables, allowed)
      end
    end
  end)
end)

describe("histograms and quantiles", function()
  local ctx
  setup(function() ctx = h.shared_context() end)

  it("go over an input in parts, in few passes", function()
    for _, dtype in ipairs(numpy.types_or({ "float", "double" }, "float")) do
      local x = numpy.random(ctx, dtype, { MANY })
      local call = Call.new("a spec", Call.NO_OPTIONS)
      local each_part, passes = in_parts(call, x)
      numpy.check(quantile.of_parts(call, dtype, #x, { 0.1, 0.9 }, each_part), "np.quantile(x.astype(float), [.1, .9])",
        { x = x })
      assert.is_true(passes.count <= 2)
      call.options, passes.count = { bins = 20, range = { -1, 1 } }, 0
      numpy.check({ histogram.of_parts(call, dtype, nil, each_part) }, "np.histogram(x, 20, (-1, 1))", { x = x })
      assert.equal(1, passes.count)
    end
  end)

  it("have an answer for infinities and for nothing", function()
    assert.equal(math.huge, ctx:buffer("float", { 1, math.huge, math.huge }):median())
    assert.equal(-math.huge, ctx:buffer("float", { -math.huge, 1 }):quantile(0.3))
    numpy.check(ctx:buffer("float", 0):median(), "np.nan")
    assert.same({ 1, 0, 2, 0 }, ctx:buffer("long", { 2, 0, 2 }):bincount { base = 0, length = 4 }:totable())
  end)

  it("refuse what has no meaning", function()
    local x = ctx:buffer("float", { 1, 0 / 0 })
    h.contains(tostring(h.raises("clw-invalid-argument", ops.histogram, x)), "NaN")
    for _, options in ipairs { { bins = 0 }, { bins = { 1 } }, { bins = { 1, 3, 2 } }, { range = { 1, 0 } },
      { range = { 0, math.huge } }, { range = { 0, 1 }, weights = { 1, 2, 3 } } } do
      h.raises("clw-invalid-argument", ops.histogram, x, options)
    end
    h.raises("clw-invalid-argument", ops.quantile, x, 50)
    h.raises("clw-invalid-argument", ops.bincount, x)
    h.raises("clw-out-of-range", ops.bincount, ctx:buffer("long", { 1, 0 }))
    h.raises("clw-out-of-range", ops.bincount, ctx:buffer("long", { 1, 3 }), { length = 2 })
  end)

  h.soak_test("select among crowded doubles, and within a small budget", function()
    local crowded = numpy.eval("1 + np.random.default_rng(1).integers(0, 3, 3000000) * 1e-15")
    numpy.check(ctx:buffer(crowded):quantile(FRACTIONS), "np.quantile(x, q)", { x = crowded, q = FRACTIONS })
    local x = numpy.random(h.context { budget = "64KiB" }, "float", { 9000 })
    numpy.check(x:quantile(FRACTIONS), "np.quantile(x.astype(float), q)", { x = x, q = FRACTIONS })
  end)
end)
