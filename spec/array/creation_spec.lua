local clw = require "clw"
local h = require "spec.support.helper"
local numpy = require "spec.array.numpy"
local ops = clw.ops

describe("creation", function()
  local ctx
  setup(function() ctx = h.shared_context() end)

  local function check(got, expression, dtype, variables)
    numpy.check(got, expression, variables, { dtype = dtype })
    assert.is_false(got.readonly)
  end
  local function refused(...) return h.raises("clw-invalid-argument", ...) end

  it("fills any shape with one value", function()
    for _, shape in ipairs(numpy.SHAPES) do
      local variables = { shape = shape }
      check(ctx:zeros(shape), "np.zeros(shape)", "float", variables)
      check(ops.ones(ctx, shape), "np.ones(shape)", "float", variables)
      check(ctx:full(shape, -2.5), "np.full(shape, -2.5)", "float", variables)
      assert.same(shape, ctx:empty(shape).shape)
    end
    check(ctx:full(2, math.mininteger), "[-2**63] * 2", "long")
    check(ctx:full({ 1, 2 }, false), "[[False, False]]", "bool")
    check(ctx:ones(2, { dtype = "bool" }), "[True, True]", "bool")
    assert.equal("float4", ctx:zeros(2, { dtype = "float4" }).dtype)
  end)

  it("takes the shape and type of other memory", function()
    local x = ctx:buffer("long", { shape = { 1, 2 } })
    check(x:zeros_like(), "[[0, 0]]", "long")
    check(x:ones_like { dtype = "float" }, "[[1, 1]]", "float")
    check(x:full_like(7.0), "[[7, 7]]", "long")
    check(x:full_like(ctx:asarray(3)), "[[3, 3]]", "long")
    assert.same({ "long", { 1, 2 } }, { x:empty_like().dtype, x:empty_like().shape })
    h.contains(refused(ops.full_like, x, 0.5).message, "ops.full_like", "0.5", "long")
  end)

  it("copies Lua values and host arrays, and leaves device memory as it is", function()
    check(ctx:asarray { { 1, 2 }, { 3, 4.5 } }, "[[1, 2], [3, 4.5]]", "float")
    check(ctx:asarray { 1 << 60 }, "[2**60]", "long")
    check(ctx:asarray { true, false }, "[True, False]", "bool")
    check(ctx:asarray({ true, false }, { dtype = "float" }), "[1, 0]", "float")
    check(ctx:asarray({ 1, 2 }, { dtype = "uchar" }), "[1, 2]", "uchar")
    check(ctx:asarray {}, "[]", "float")
    check(ctx:asarray(2.5), "2.5", "float")
    check(ctx:asarray(clw.array("short", { { 1 }, { 2 } })), "[[1], [2]]", "short")
    check(ctx:asarray(clw.array("double", { 0.5 }), { dtype = "float" }), "[0.5]", "float")
    local x = ctx:zeros(2)
    assert.equal(x, ctx:asarray(x, { dtype = "float32" }))
    for _, bad in ipairs { "1", { 1, "x" }, { { 1 }, { 1, 2 } }, { 1, dtype = "int" } } do
      assert.is_nil((clw.try(ctx.asarray, ctx, bad)))
    end
  end)

  it("counts in half-open ranges", function()
    for _, given in ipairs { { 5 }, { 0 }, { -3 }, { 2, 5 }, { 5, 2 }, { 5, -4, -3 }, { 0, 10, 3 }, { 0, 9, 3 },
      { (1 << 62) + 1, (1 << 62) + 4 }, { 7, 7, -1 } } do
      check(ctx:arange(table.unpack(given)), "list(range(*given))", "long", { given = given })
    end
    check(ctx:arange(math.mininteger, math.maxinteger, 1 << 62), "[-2**63, -2**62, 0, 2**62]", "long")
    for _, given in ipairs { { 2.5 }, { 0, 1, 0.1 }, { 1, -1, -0.3 }, { 1.0, 1 } } do
      numpy.check(ctx:arange(table.unpack(given)), "np.arange(*given)", { given = given },
        { dtype = "float", atol = 2e-7 })
    end
    check(ctx:arange(1, { stop = 7, step = 2, dtype = "uchar" }), "[1, 3, 5]", "uchar")
    check(ctx:indices(3), "[1, 2, 3]", "long")
    h.contains(refused(ctx.arange, ctx, 0, 1, 0).message, "step")
    h.contains(refused(ctx.arange, ctx, 300, { dtype = "uchar" }).message, "299")
    refused(ctx.arange, ctx, 0, 1, 0.5, { dtype = "int" })
    refused(ctx.arange, ctx, math.huge)
    h.raises("clw-invalid-size", ctx.arange, ctx, 0, 1, 1e-300)
  end)

  it("spaces numbers evenly, up to exactly the last", function()
    for _, num in ipairs { 0, 1, 2, 50, 1001 } do
      for _, endpoint in ipairs { true, false } do
        numpy.check(ctx:linspace(-1, 0.3, num, { endpoint = endpoint }), "np.linspace(-1, 0.3, num, endpoint)",
          { num = num, endpoint = endpoint }, { dtype = "float", atol = 2e-7 })
      end
    end
    assert.equal(0, ctx:linspace(0.7, 0, 50)[50])
  end)

  it("makes diagonals and triangles", function()
    check(ctx:eye(3), "np.eye(3)", "float")
    local x = numpy.random(ctx, "float", { 2, 5, 7 }, { special = true })
    for _, k in ipairs { 0, 2, -1, 9, -9 } do
      check(ctx:eye(3, 5, { k = k }), "np.eye(3, 5, k)", "float", { k = k })
      check(x:tril { k = k }, "np.tril(x, k)", "float", { x = x, k = k })
      check(x:triu { k = k }, "np.triu(x, k)", "float", { x = x, k = k })
    end
    check(ctx:eye(0, 2), "np.eye(0, 2)", "float")
    h.contains(refused(ops.tril, ctx:zeros(3)).message, "{3}")
  end)

  it("makes grids", function()
    local variables = { x = ctx:asarray { 1, 2, 3 }, y = ctx:asarray { 4, 5 }, z = ctx:asarray { 6 } }
    local x, y, z = variables.x, variables.y, variables.z
    numpy.check(ops.meshgrid(x, y, z), "np.meshgrid(x, y, z)", variables)
    numpy.check(ops.meshgrid(x, y, { indexing = "ij" }), "np.meshgrid(x, y, indexing='ij')", variables)
    numpy.check(x:meshgrid(), "[x]", variables)
    refused(ops.meshgrid, x, y:reshape(1, 2))
  end)

  it("names the mistake in a call", function()
    h.contains(refused(ops.zeros, { 3, 4 }).hint, "ctx:zeros(")
    h.contains(refused(ctx.zeros, ctx, { 3, 4, dtype = "int" }).hint, "options after it")
    for _, shape in ipairs { -1, 1.5, "3", { 2, -1 } } do refused(ctx.ones, ctx, shape) end
    refused(ctx.zeros, ctx, 3, 4)
    refused(ctx.full, ctx, 3)
    refused(ctx.linspace, ctx, 0, 1)
    h.raises("clw-invalid-size", ctx.ones, ctx, { 1 << 40, 1 << 40 })
  end)
end)
