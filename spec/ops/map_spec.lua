local clw = require "clw"
local h = require "spec.support.helper"
local s = require "spec.ops.support"
local ops = clw.ops

s.each_variant(function(variant)
  describe("ops.map " .. variant.name, function()
    local ctx
    setup(function() ctx = variant.open() end)

    for _, dtype in ipairs(variant.types({ "uchar", "long", "half", "float" }, { "short", "float" })) do
      it("computes on views of " .. dtype .. " and writes nothing beside them", function()
        s.each_length(function(length, offset)
          local a, b = s.values(dtype, length, 1), s.values(dtype, length, 2)
          local out = s.view(ctx, dtype, a, offset)
          local variables = { a = s.view(ctx, dtype, a, offset), b = s.view(ctx, dtype, b, 2 * offset), k = 3 }
          assert.equal(out, ops.map("a * k - b + (uchar)(i % 7)", variables, { out = out }))
          s.view_holds(h.list(length, function(at) return s.wrap(dtype, a[at] * 3 - b[at] + (at - 1) % 7) end), out)
        end)
      end)
    end

    it("calls math functions, in place", function()
      s.each_length(function(length, offset)
        local c = h.list(length, function(at) return (at % 4001 - 2000) / 8 end)
        local x = s.view(ctx, "float", c, offset)
        ops.map("fmax(sin(c), 0.25) * k + sqrt(fabs(c))", { c = x, k = 2 }, { out = x })
        s.holds(h.list(length, function(at)
          return math.max(math.sin(c[at]), 0.25) * 2 + math.sqrt(math.abs(c[at]))
        end), x, 1e-5)
      end)
    end)
  end)
end)

describe("ops.map", function()
  local ctx
  setup(function() ctx = h.shared_context() end)

  it("keeps the shape, and counts i through all dimensions", function()
    local result = ops.map("a + i", { a = ctx:buffer("float", { { 10, 20, 30 }, { 40, 50, 60 } }) })
    assert.same({ "buffer", "float", { 2, 3 } }, { result.kind, result.dtype, result.shape })
    s.holds({ 10, 21, 32, 43, 54, 65 }, result)
  end)

  it("works on SVM and its views", function()
    local svm = ctx:svm("float", { 1, 2, 3, 4, 5 }, { fallback = true })
    ops.map("a + i", { a = svm:slice(2, 3) }, { out = svm:slice(4, 5) })
    s.holds({ 1, 2, 3, 2, 4 }, svm)
  end)

  it("fills an output from the index alone, with integer operators on Lua numbers", function()
    local out = ops.map("i % width * step", { width = 3.0, step = 0.5 }, { out = ctx:buffer("float", 5) })
    s.holds({ 0, 0.5, 1, 0, 0.5 }, out)
  end)

  it("fills an output too large for the caches #heavy", function()
    local count = (5 << 20) + 7
    local out = ops.map("i * 3", {}, { out = ctx:buffer("int", count) })
    assert.equal("True\n", s.numpy({ out = out }, "print((out == np.arange(len(out)) * 3).all())"))
  end)

  it("keeps small sines right beside huge arguments", function()
    local a = h.list(32, function(at) return at % 7 == 0 and 2 ^ 30 or 2 ^ -10 end)
    local result = ops.map("sin(a) + tan(k) * cos(a)", { a = ctx:buffer("float", a), k = 0.5 })
    s.holds(h.list(32, function(at) return math.sin(a[at]) + math.tan(0.5) * math.cos(a[at]) end), result, 1e-6)
  end)

  -- A form on vectors that does not build gives way to a scalar one, which is right but eight times as slow.
  it("builds math functions of arrays and numbers at its first try", function()
    local private, failed = require("clw.core").private, 0
    local build = private.build_program
    h.defer(function() private.build_program = build end)
    function private.build_program(...)
      local outcome = table.pack(build(...))
      failed = failed + (outcome[1] and 0 or 1)
      return table.unpack(outcome, 1, outcome.n)
    end
    local result = ops.map("sin(a) * k + pow(a, k) + max(a, k)", { a = ctx:buffer("float", { 1, 3 }), k = 2 })
    s.holds({ math.sin(1) * 2 + 1 + 2, math.sin(3) * 2 + 9 + 3 }, result, 1e-6)
    assert.equal(0, failed)
  end)

  -- On a CPU these run on vectors, unless a cast keeps the expression scalar.
  h.soak_test("gives each element its own result in math functions, whatever its neighbours are #heavy", function()
    local special = { 1e-3, 1e9, -0.5, 0 / 0, 0.75, math.huge, 0, -3, 1e-30, 2.5, -1e20, 100, 1, -math.huge, 30.25 }
    local calls = { "clamp(a, -1.0, 2.0)", "fma(a, b, a)", "mix(a, b, 0.5)", "mix(a, b, k)", "clamp(a, -k, k)",
      "pow(a, k)", "pow(k, a)", "fmax(a, k)", "step(k, a)", "smoothstep(-k, k, a)" }
    for name in ([[acos acosh acospi asin asinh asinpi atan atanh atanpi cbrt ceil cos cosh cospi degrees erf erfc exp
      exp10 exp2 expm1 fabs floor lgamma log log10 log1p log2 radians rint round rsqrt sign sin sinh sinpi sqrt tan tanh
      tanpi tgamma trunc]]):gmatch("%w+") do
      calls[#calls + 1] = name .. "(a)"
    end
    for name in ("atan2 atan2pi copysign fdim fmax fmin fmod hypot pow powr remainder step"):gmatch("%w+") do
      calls[#calls + 1] = name .. "(a, b)"
    end
    local differing = {}
    for _, dtype in ipairs { "float", "double" } do
      local a = ctx:buffer(dtype, h.list(15 * 15, function(at) return special[at % 15 + 1] end))
      local b = ctx:buffer(dtype, h.list(15 * 15, function(at) return special[at // 15 % 15 + 1] end))
      for _, call in ipairs(calls) do
        local wrong = ops.reduce("!(x == y || isnan(x) && isnan(y) || fabs(x - y) <= 4e-6 * fabs(y))", {
          x = ops.map(call, { a = a, b = b, k = 2.5 }),
          y = ops.map(("(%s)%s"):format(dtype, call), { a = a, b = b, k = 2.5 }),
        })
        differing[#differing + 1] = wrong > 0 and ("%s %s: %d"):format(dtype, call, wrong) or nil
      end
    end
    assert.equal("", table.concat(differing, "\n"))
  end)

  it("leaves integers as integers beside floats, for masks and bits", function()
    local mask, x = ctx:buffer("uchar", { 0, 1, 2 }), ctx:buffer("float", { 1.5, 2.5, 3.5 })
    local result = ops.map("mask & 1 ? x : -x", { mask = mask, x = x })
    assert.equal("float", result.dtype)
    s.holds({ -1.5, 2.5, -3.5 }, result)
  end)

  it("gives floats when an expression of integers has a fraction", function()
    s.needs_doubles(ctx)
    local a = ctx:buffer("int", { 1, 3 })
    local result = ops.map("a * k", { a = a, k = 0.5 })
    assert.equal("double", result.dtype)
    s.holds({ 0.5, 1.5 }, result)
    h.contains(h.raises("clw-invalid-argument", ops.map, "a * k", { a = a, k = 0.5 }, { out = a }).hint, "dtype")
    s.holds({ 0, 1 }, ops.map("a * k", { a = a, k = 0.5 }, { dtype = "int32" }))
  end)

  it("computes in a wider output type, and refuses a scalar that does not fit", function()
    local variables = { a = ctx:buffer("uchar", { 200, 3 }), k = 1000 }
    h.contains(h.raises("clw-invalid-argument", ops.map, "a * k", variables).message, "k is 1000", "uchar")
    s.holds({ 200000, 3000 }, ops.map("a * k", variables, { dtype = "int" }))
  end)

  it("lets a Lua integer divide as an integer where it meets one, and as a float elsewhere", function()
    local variables = { a = ctx:buffer("float", 4):fill(1), n = 2, m = 1 }
    s.holds({ 1, 1, 2, 2 }, ops.map("a + i / (n * m)", variables))
    s.holds({ 0.5, 10.5, 100.5, 110.5 }, ops.map("a * (m / n) + i % n * 10 + i / n * 100", variables))
    s.holds({ 1, 1.5, 2, 2.5 }, ops.map("a + i / n", { a = variables.a, n = 2.0 }))
  end)

  it("compares the index exactly with a Lua number, beside floats #heavy", function()
    local f, k = ctx:buffer("half", (1 << 24) + 8), (1 << 24) + 5
    assert.equal(k + 1, ops.reduce("(i < k) + (k - 1 == i)", { f = f, k = k }))
    s.needs_doubles(ctx)
    assert.equal(k, ops.reduce("i < k", { f = f, k = k + 0.0 }))
  end)

  it("takes arguments of different types in min, max and clamp", function()
    local variables = { x = ctx:buffer("char", { -5, 7, 120 }), k = 100 }
    s.holds({ 0, 8, 102 }, ops.map("min(max(x, 0), k) + clamp(i, 0, 5)", variables))
    s.holds({ 0.5, 1, 2 }, ops.map("max(x, 0) + min(i, k)", { x = ctx:buffer("float", { 0.5, -1, -1 }), k = 9 }))
  end)

  it("takes a scalar of an explicit type", function()
    local variables = { a = ctx:buffer("float", { 0, 0, 0, 0 }), n = clw.value("int", 2) }
    s.holds({ 0, 0, 1, 1 }, ops.map("a + i / n", variables))
  end)

  it("runs on the given queue, after the given events", function()
    local a, gate, queue = ctx:buffer("float", { 1, 2 }), ctx:user_event(), ctx:queue()
    local result = ops.map("a + i", { a = a }, { queue = queue, wait = { gate } })
    h.raises("clw-timeout", queue.finish, queue, 0.05)
    gate:complete()
    s.holds({ 1, 3 }, result)
  end)

  describe("refuses", function()
    it("mismatched shapes, types and contexts before any work", function()
      local a, out = ctx:buffer("float", 6), ctx:buffer("float", 6):fill(9)
      local function refused(code, variables, options)
        return h.raises(code, ops.map, "a + b", variables, options or { out = out }).message
      end
      h.contains(refused("clw-invalid-argument", { a = a, b = ctx:buffer("float", 5) }), "{5}", "{6}")
      h.contains(refused("clw-invalid-argument", { a = a, b = a:reshape(2, 3) }), "{2, 3}")
      h.contains(refused("clw-invalid-argument", { a = a, b = a }, { out = out:slice(2) }), "out has the shape {5}")
      h.contains(refused("clw-invalid-argument", { a = a, b = ctx:buffer("float2", 6) }), "float2")
      h.contains(refused("clw-invalid-argument", { a = a, b = a }, { out = out, dtype = "int" }), "dtype")
      h.contains(refused("clw-invalid-argument", { a = a, b = clw.array("float", 6) }), "b is a host array")
      h.contains(refused("clw-invalid-argument", { a = a, b = "2" }), "b is a string")
      h.contains(refused("clw-invalid-argument", { a = 1, b = 2 }, {}), "length")
      h.contains(refused("clw-invalid-context", { a = a, b = h.context():buffer("float", 6) }), "a and b")
      s.holds(h.list(6, 9), out)
    end)

    it("an output that partly overlaps an input", function()
      local x = ctx:buffer("float", 8)
      local err = h.raises("clw-invalid-argument", ops.map, "a", { a = x:slice(1, 7) }, { out = x:slice(2, 8) })
      h.contains(err.message, "partly overlaps a")
      h.raises("clw-invalid-argument", ops.map, "a", { a = x }, { out = x:reinterpret("uchar"):slice(1, 8) })
    end)

    it("bad names, options and released memory", function()
      local a = ctx:buffer("float", 2)
      for _, name in ipairs { "i", "float", "two words", 1 } do
        h.contains(h.raises("clw-invalid-argument", ops.map, "1", { [name] = a }).message, "cannot be named")
      end
      h.raises("clw-invalid-argument", ops.map, a, "a")
      h.contains(h.raises("clw-invalid-argument", ops.map, "a", { a = a }, { otu = a }), "out")
      a:release()
      h.raises("clw-released", ops.map, "a", { a = a })
    end)
  end)

  describe("reports a mistake against the expression:", function()
    local function mistake(text)
      local err = h.raises("clw-build-failed", function() ops.map(text, { speed = ctx:buffer("float", 2) }) end)
      assert.is_nil((err.message .. err.hint):find("kernels/"))
      assert.is_nil(err.message:find("evaluate"))
      h.contains(err.where, "map_spec.lua")
      return err
    end

    it("an unknown variable", function()
      local err = mistake("speed * .5 * M_PI + sped")
      h.contains(err.message, "'sped'", "\n    speed * .5 * M_PI + sped\n" .. (" "):rep(24) .. "^")
      h.contains(err.hint, "did you mean 'speed'")
    end)

    it("on line 2", function() h.contains(mistake("speed\n + oops\n + 1").message, "\n     + oops\n       ^\n") end)
    it("a missing operand", function() h.contains(mistake("speed +").message, "expected expression", "speed +\n") end)
    it("an unknown function", function() h.contains(mistake("sine(speed)").message, "sine", "\n    ^") end)
    it("abs of a float", function() h.contains(mistake("abs(speed)").hint, "fabs") end)
    it("^ for a power", function() h.contains(mistake("min(speed, 1) ^ 2").hint, "pow(") end)
    it("an index", function() h.contains(mistake("speed[i + 1]").hint, "m:slice") end)

    it("what is not one expression", function()
      for _, text in ipairs { "", " ", "speed; 1", "(speed", "speed)", "speed = 1", "speed, 1", "speed // 2", "1 } {",
        "speed /* x", "min(speed)", "speed ? 1", "(int)", "#error", '"speed"', "speed\0", "speed × 2" } do
        mistake(text)
      end
    end)
  end)
end)
