local clw = require "clw"
local h = require "spec.support.helper"
local numpy = require "spec.array.numpy"
local ops = clw.ops

describe("linear algebra by LAPACK", function()
  local ctx
  setup(function() ctx = h.shared_context() end)
  before_each(function() h.needs(package.searchpath("clw.optional.lapack", package.cpath), "LAPACK") end)

  local function widest() return ctx.device.extensions.cl_khr_fp64 and "double" or "float" end
  local function host(dtype, shape)
    return numpy.eval("random(dtype, shape, sum(shape), 1, 90, False)", { dtype = dtype, shape = shape })
  end

  it("solves for a vector, a matrix and batches that broadcast", function()
    for _, case in ipairs {
      { { 1, 1 }, { 1 } }, { { 7, 7 }, { 7 } }, { { 40, 40 }, { 40, 3 } }, { { 3, 3 }, { 3, 1 } }, { { 0, 0 }, { 0 } },
      { { 3, 3 }, { 3, 0 } }, { { 0, 2, 2 }, { 2, 2 } }, { { 4, 3, 3 }, { 3 } }, { { 2, 1, 3, 3 }, { 5, 3, 2 } },
    } do
      local a, b = numpy.random(ctx, "float", case[1]), numpy.random(ctx, "float", case[2])
      local x = a:solve(b)
      assert.equal("buffer", x.kind)
      numpy.check(x, "np.linalg.inv(a.astype(float)) @ b", { a = a, b = b }, { dtype = "float", ulps = 1 })
    end
  end)

  it("takes host arrays of every type, and gives floats", function()
    for _, dtype in ipairs(numpy.NUMBERS) do
      local a, b = host(dtype, { 4, 4 }), host(dtype, { 4, 2 })
      local wanted = (dtype == "half" or dtype == "float") and dtype or "double"
      local x, values = ops.solve(a, b), ops.eigh(a)
      assert.same({ "array", "array" }, { x.kind, values.kind })
      local near = { dtype = wanted, ulps = 1, rtol = 1e-11 }
      numpy.check(x, "np.linalg.solve(a.astype(float), b.astype(float))", { a = a, b = b }, near)
      numpy.check(values, "np.linalg.eigvalsh(a.astype(float))", { a = a }, near)
    end
    assert.same({ 1, 1 }, (ops.eigh(clw.array("bool", { { true, false }, { false, true } }))):totable())
  end)

  it("takes pinned arrays as it takes other host arrays", function()
    local a = ctx:pinned("float", { { 2, 0 }, { 0, 4 } })
    local x = ops.solve(a, ctx:pinned("float", { 2, 8 }))
    assert.same({ "array", { 1, 2 }, { 2, 4 } }, { x.kind, x:totable(), (ops.eigh(a)):totable() })
  end)

  it("takes SVM and views, beside host arrays, on another queue", function()
    local a = ctx:svm("int", { 9, 2, 1, 1, 3 }, { fallback = true }):slice(2):reshape(2, 2)
    local x = ops.solve(a, clw.array("int", { 4, 7 }), { queue = ctx:queue() })
    assert.same({ "buffer", widest(), { 1, 2 } }, { x.kind, x.dtype, x:totable() })
  end)

  it("solves systems whose rows and columns differ widely in scale", function()
    for _, scales in ipairs { "s[:, None]", "s", "s[:, None] * s[::-1]" } do
      local scaled = ("(lambda s: %s)(np.array([1e-20, 1, 1e15]))"):format(scales)
      local a = numpy.eval("np.array([[2., 1, 3], [1, 5, 1], [4, 1, 1]]) * " .. scaled)
      local wanted = numpy.eval("np.array([1., 2, 3]) / abs(a).max(axis=0)", { a = a })
      numpy.check(ops.solve(a, numpy.eval("a @ x", { a = a, x = wanted })), "x", { x = wanted }, { rtol = 1e-12 })
    end
  end)

  it("gives eigenvalues in order and eigenvectors as columns, of the lower triangle", function()
    for _, shape in ipairs { { 0, 0 }, { 1, 1 }, { 2, 2 }, { 33, 33 }, { 2, 3, 4, 4 }, { 0, 3, 3 } } do
      local a = numpy.random(ctx, "float", shape)
      local values, vectors = a:eigh()
      numpy.check(values, "np.linalg.eigh(a.astype(float))[0]", { a = a }, { dtype = "float", ulps = 1 })
      local unsigned = numpy.eval("np.linalg.eigh(a.astype(float))[1]", { a = a })
      numpy.check(vectors, "u * np.sign((u * v).sum(axis=-2, keepdims=True))", { u = unsigned, v = vectors },
        { dtype = "float", atol = 1e-6, zeros = false })
    end
  end)

  it("refuses a singular system, also where rounding hides it", function()
    local b = clw.array("double", { 1, 2, 4 })
    for _, rows in ipairs {
      { { 1, 2, 3 }, { 0, 0, 0 }, { 7, 8, 9 } }, { { 1, 2, 3 }, { 4, 5, 6 }, { 7, 8, 9 } },
      { { 0.1, 0.2, 0.3 }, { 0.4, 0.5, 0.6 }, { 0.7, 0.8, 0.9 } },
    } do
      h.contains(h.raises("clw-invalid-argument", ops.solve, clw.array("double", rows), b).message, "a is singular")
    end
    local batch = clw.array("float", { { { 2 } }, { { 0 } } })
    h.contains(h.raises("clw-invalid-argument", ops.solve, batch, b:slice(1, 1)).message, "matrix 2 of a is singular")
  end)

  it("names an element that is not finite", function()
    local good, bad = ctx:buffer("float", { { 1, 0 }, { 0, 1 } }), ctx:buffer("float", { { 1, 0 }, { 0 / 0, 1 } })
    h.contains(h.raises("clw-invalid-argument", ops.solve, bad, good).message, "a[3] is NaN")
    h.contains(h.raises("clw-invalid-argument", ops.eigh, bad).message, "a[3] is NaN")
    h.contains(h.raises("clw-invalid-argument", ops.solve, good, clw.array("float", { 1, math.huge })).message,
      "b[2] is infinite")
  end)

  it("refuses wrong shapes and operands", function()
    local square, wide = clw.array("float", { shape = { 2, 2 } }), clw.array("float", { shape = { 2, 3 } })
    h.contains(h.raises("clw-invalid-argument", ops.solve, wide, square).message, "{2, 3}")
    h.contains(h.raises("clw-invalid-argument", ops.eigh, wide:slice(1)).message, "square")
    h.contains(h.raises("clw-invalid-argument", ops.solve, square, wide:slice(1)).message, "{2, 2} and b has {6}")
    h.raises("clw-invalid-argument", ops.solve, square, clw.array("float", { shape = {} }))
    h.raises("clw-invalid-argument", ops.solve, square, { 1, 2 })
    h.raises("clw-invalid-argument", ops.eigh, clw.array("float2", { shape = { 2, 2 } }))
    h.raises("clw-invalid-size", ops.eigh, clw.array("uchar", { shape = { 16385, 16385 } }, { uninitialized = true }))
    h.raises("clw-invalid-context", ops.solve, ctx:buffer(square), h.context():buffer(square))
  end)
end)

describe("without LAPACK", function()
  it("the build leaves its module out #install", function()
    local build = h.temp_dir()
    local module = build .. "/clw/optional/lapack.so"
    h.exits(h.run({ "make", "-C", h.root, "BUILD=" .. build, "lapack_LIBS=-lno_such_library", module },
      { env = { MAKEFLAGS = false } }))
    assert.is_nil(io.open(module))
  end)

  it("solve and eigh name the package", function()
    local cpath, loaded, a = package.cpath, package.loaded["clw.optional.lapack"], clw.array("float", { { 1 } })
    finally(function() package.cpath, package.loaded["clw.optional.lapack"] = cpath, loaded end)
    package.cpath, package.loaded["clw.optional.lapack"] = "", nil
    h.contains(h.raises("clw-unsupported", ops.solve, a, a).hint, "liblapack-dev")
    h.contains(h.raises("clw-unsupported", ops.eigh, a).message, "ops.eigh needs LAPACK")
  end)
end)
