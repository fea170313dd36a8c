local Call = require "clw.internal.ops.call"
local Target = require "clw.internal.array.target"
local clw = require "clw"
local h = require "spec.support.helper"
local numpy = require "spec.array.numpy"
local product = require "clw.internal.ops.product"
local results = require "clw.internal.array.results"
local ops = clw.ops

local IS_FLOAT = { half = true, float = true, double = true }

--- Floats are small whole numbers, whose sums are exact in any order. Integers take their whole range, and wrap.
local function exact(ctx, dtype, shape)
  if not IS_FLOAT[dtype] then return numpy.random(ctx, dtype, shape) end
  return ctx:buffer(clw.array(dtype, numpy.random(ctx, "char", shape, { low = -2, high = 3 }):read()))
end

local function usable(ctx, dtype) return dtype == "double" and Target.of(ctx).widest or dtype end

local function check(got, expression, a, b, dtype)
  assert.equal(#numpy.eval(expression, { a = a, b = b }).shape == 0, type(got) == "number")
  numpy.check(got, expression, { a = a, b = b }, { dtype = type(got) ~= "number" and dtype or nil, zeros = false })
end

local function check_matmul(ctx, dtype, cases)
  for _, case in ipairs(cases) do
    local a, b = exact(ctx, dtype, case[1]), exact(ctx, dtype, case[2])
    check(a:matmul(b), "a @ b", a, b, dtype)
  end
end

local EMPTY = { { { 0, 3 }, { 3, 2 } }, { { 2, 0 }, { 0, 3 } }, { { 0, 2, 3 }, { 3, 4 } }, { { 0 }, { 0 } } }
local VECTORS = { { { 67 }, { 67 } }, { { 5, 67 }, { 67 } }, { { 67 }, { 67, 21 } } }
local MATRICES = { { { 2, 3 }, { 3, 2 } }, { { 101, 67 }, { 67, 70 } } }
local BATCHES = { { { 2, 1, 3, 5 }, { 4, 5, 2 } } }
local DEEP = { { { 5, 4099 }, { 4099, 3 } } }
local MORE = {
  { { 1 }, { 1 } }, { { 1, 1 }, { 1, 1 } }, { { 40, 1 }, { 1, 50 } }, { { 3, 5, 7 }, { 7 } }, { { 7 }, { 3, 7, 5 } },
  { { 3, 1, 7 }, { 3, 7, 1 } }, { { 3, 5, 7 }, { 7, 4 } }, { { 5, 7 }, { 3, 7, 4 } }, { { 3, 36, 32 }, { 3, 32, 40 } },
  { { 2, 1, 2, 1, 2, 1, 2, 3 }, { 2, 1, 2, 1, 2, 3, 2 } }, { { 300, 32 }, { 32, 12 } }, { { 12, 32 }, { 32, 300 } },
  { { 2, 32, 4096 }, { 2, 4096, 32 } }, { { 33, 2050 }, { 2050, 31 } }, { { 3, 9001 }, { 9001 } },
  { { 3, 5, 40 }, { 3, 40, 1 } }, { { 3, 1, 9 }, { 3, 9, 40 } }, { { 9 }, { 9, 9001 } }, { { 67 }, { 67, 5 } },
}

numpy.each_target(function(target)
  describe("ops.matmul", function()
    it("multiplies vectors, matrices and batches of floats", function()
      for _, cases in ipairs { EMPTY, VECTORS, MATRICES, BATCHES, DEEP } do check_matmul(target.ctx, "float", cases) end
    end)

    it("multiplies the other types", function()
      for _, dtype in ipairs(numpy.types { "char", "half", "double", table.unpack(numpy.INTEGERS) }) do
        check_matmul(target.ctx, usable(target.ctx, dtype), { MATRICES[2], h.soak and VECTORS[2] or nil })
      end
    end)

    for _, dtype in ipairs(numpy.NUMBERS) do
      h.soak_test("multiplies " .. dtype .. " in every arrangement", function()
        for _, cases in ipairs { EMPTY, VECTORS, MATRICES, BATCHES, DEEP, MORE } do
          check_matmul(target.ctx, usable(target.ctx, dtype), cases)
        end
      end)
    end

    it("takes either operand transposed", function()
      for _, sides in ipairs { { 36, 32, 40 }, h.soak and { 37, 35, 41 } or nil } do
        local m, k, n = table.unpack(sides)
        local a, b = exact(target.ctx, "float", { k, m }), exact(target.ctx, "float", { n, k })
        check(ops.tensordot(a, b, { axes = { { 1 }, { 2 } } }), "a.T @ b.T", a, b, "float")
        if h.soak then check(a:transpose():matmul(a), "a.T @ a", a, b, "float") end
        if h.soak then check(b:matmul(b:transpose()), "b @ b.T", a, b, "float") end
      end
    end)

    it("adds to a result, whichever way it computes", function()
      for _, case in ipairs { VECTORS[2], MATRICES[2], DEEP[1] } do
        local a, b = exact(target.ctx, "float", case[1]), exact(target.ctx, "float", case[2])
        local out, call = a:matmul(b), Call.new("test", Call.NO_OPTIONS)
        product.matrices(call, call:operand("a", a), results.node(b:reshape(b.shape[1], b.shape[2] or 1)), out, true)
        check(out, "2 * a @ b", a, b, "float")
      end
    end)

    it("gives the same accurate bits on every run when it splits the depth", function()
      local depth = h.driver == "oclgrind" and 4099 or 200003
      local a = numpy.random(target.ctx, "float", { 5, depth }, { low = 0, high = 1 })
      local b = numpy.random(target.ctx, "float", { depth, 3 }, { low = 0, high = 1 })
      local first = a:matmul(b)
      numpy.check(first, "a.astype(float) @ b", { a = a, b = b }, { rtol = 1e-6 })
      for _ = 1, 3 do assert.equal(first:tobytes(), a:matmul(b):tobytes()) end
    end)

    it("keeps NaN and infinities to their own rows and columns", function()
      local a, b = exact(target.ctx, "float", MATRICES[2][1]), exact(target.ctx, "float", MATRICES[2][2])
      a[#a], a[67], b[#b] = 0 / 0, math.huge, -math.huge
      check(a:matmul(b), "(a[:, :, None] * b).sum(axis=1)", a, b, "float")
    end)
  end)
end)

describe("products", function()
  local ctx
  setup(function() ctx = h.shared_context() end)

  local function zeros(...) return ctx:buffer("float", { shape = { ... } }) end

  it("multiply a long matrix by a few vectors, on either side", function()
    check_matmul(ctx, "float", { { { 259, 275 }, { 275, 3 } }, { { 2, 275 }, { 275, 259 } } })
  end)

  it("split long dot products, along rows and along columns", function()
    check_matmul(ctx, "float", { { { 5, 9001 }, { 9001 } }, { { 4111 }, { 4111, 21 } } })
  end)

  it("fuse a transposed or computed operand, so that it needs no room", function()
    local x = exact(ctx, "float", { 4096, 40 })
    local tight = h.context { budget = x.size * 3 // 2 }
    local own = tight:buffer(x:read())
    check(own:transpose():matmul(own), "a.T @ a", x, x, "float")
    check(own:transpose():matmul(own:square()), "a.T @ (a * a)", x, x, "float")
  end)

  it("contract any axes with tensordot", function()
    for _, case in ipairs {
      { { 3, 4, 5 }, { 4, 5, 2 }, nil, "2" }, { { 3, 4 }, { 4, 2, 3 }, 1, "1" }, { { 3, 4 }, { 3, 4 }, 2, "2" },
      { { 3, 0 }, { 0, 2 }, 1, "1" }, { { 3, 4, 5 }, { 4, 2, 3 }, { { 2, 1 }, { 1, -1 } }, "([1, 0], [0, 2])" },
      table.unpack(h.soak and { { { 2, 3 }, { 4 }, 0, "0" }, { {}, { 4 }, { {}, {} }, "0" },
        { { 9, 70, 30 }, { 70, 200 }, { 2, 1 }, "(1, 0)" } } or {}),
    } do
      local a, b = exact(ctx, "float", case[1]), exact(ctx, "float", case[2])
      check(a:tensordot(b, { axes = case[3] }), ("np.tensordot(a, b, %s)"):format(case[4]), a, b, "float")
    end
  end)

  it("take dot products along an axis with vecdot", function()
    for _, case in ipairs {
      { { 67 }, { 67 }, nil, -1 }, { { 5, 67 }, { 67 }, nil, -1 }, { { 67, 1 }, { 67, 5 }, 1, 0 },
      { { 3, 0 }, { 0 }, -1, -1 }, { { 0, 3 }, { 3 }, -1, -1 }, { { 4, 3 }, { 2, 4, 1 }, -2, -2 },
    } do
      local a, b = exact(ctx, "float", case[1]), exact(ctx, "float", case[2])
      check(a:vecdot(b, { axis = case[3] }), ("(a * b).sum(axis=%d)"):format(case[4]), a, b, "float")
    end
  end)

  h.soak_test("compute a costly operand once where it is used many times", function()
    local a, b = exact(ctx, "float", { 300, 290 }), exact(ctx, "float", { 300, 280 })
    check((a * 2 + 1):transpose():matmul(b - b * b), "(a * 2 + 1).T @ (b - b * b)", a, b, "float")
    check(a:matmul(a:slice(1, 290) * 2 + 1), "a @ (a[0] * 2 + 1)", a, b, "float")
  end)

  h.soak_test("work without double", function()
    local plain = h.context()
    Target.of(plain).widest = "float"
    local a, b = plain:buffer("int", { 1, 2 }), plain:buffer("float", { { 0.5 }, { 2 } })
    check(a:matmul(b), "a @ b", a, b, "float")
  end)

  it("count with bool, from SVM and views", function()
    local mask = ctx:svm("bool", { false, true, true, false, true }, { fallback = true }):slice(2):reshape(2, 2)
    local counts = mask:matmul(mask)
    assert.same({ "int", { 1, 2, 0, 1 } }, { counts.dtype, counts:slice(1):totable() })
  end)

  it("give two vectors' product to `out` when there is one", function()
    local x, out = ctx:buffer("float", { 1, 2, 3 }), zeros()
    assert.equal(out, ops.matmul(x, x, { out = out }))
    assert.equal(14, out[1])
  end)

  it("keep the old values of an `out` that a deferred operand reads", function()
    local x = exact(ctx, "float", { 200, 200 })
    local old = x:read()
    check(ops.matmul(x:transpose(), ctx:buffer(x), { out = x }), "a.T @ a", old, old, "float")
  end)

  it("stream batches and vectors from the host", function()
    for _, case in ipairs { BATCHES[1], VECTORS[1] } do
      local a, b = exact(ctx, "float", case[1]):read(), exact(ctx, "float", case[2]):read()
      check(ops.matmul(a, b, { context = ctx }), "a @ b", a, b, "float")
    end
  end)

  it("show both shapes when they do not fit together", function()
    local function message(...) return h.raises("clw-invalid-argument", ...).message end
    h.contains(message(ops.matmul, zeros(2, 4, 3), zeros(5, 3, 4)), "{2, 4, 3} and {5, 3, 4}")
    h.contains(message(ops.matmul, zeros(3), zeros(4)), "rows of 3 meet columns of 4")
    h.contains(message(ops.matmul, zeros(), zeros(4)), "each needs an axis")
    h.contains(message(ops.vecdot, zeros(2, 3), zeros(2, 1)), "{2, 3} and x2 has {2, 1}, so axis 2")
    h.contains(message(ops.vecdot, zeros(2, 3), zeros(4, 3)), "do not broadcast")
    h.contains(message(ops.vecdot, zeros(3, 3), zeros(3), { axis = 1 }), "not the same in both")
    h.contains(message(ops.vecdot, zeros(3, 3), zeros(3), { axis = -2 }), "no axis -2")
    h.contains(message(ops.tensordot, zeros(2, 3), zeros(3, 2)), "axis 1, of length 2, meets axis 1, of length 3")
    h.contains(message(ops.tensordot, zeros(2), zeros(2)), "cannot share 2 axes")
    h.contains(message(ops.tensordot, zeros(2, 2), zeros(2, 2), { axes = { { 1, 1 }, { 1, 2 } } }), "twice")
    h.contains(message(ops.tensordot, zeros(2, 2), zeros(2, 2), { axes = { { 1 }, { 1, 2 } } }), "two lists")
    h.raises("clw-invalid-argument", ops.tensordot, zeros(2), zeros(2), { axes = -1 })
    h.raises("clw-invalid-size", ops.tensordot, zeros(1, 1, 1, 1, 1), zeros(1, 1, 1, 1), { axes = 0 })
  end)

  h.soak_test("go past 2^31 elements #heavy", function()
    local rows = (1 << 27) + 3
    h.needs(ctx.device.max_mem_alloc_size >= 1 << 32, "4 GiB allocations")
    local tall <close> = ctx:buffer("uchar", { shape = { rows, 16 } }):fill(1)
    tall[#tall] = 5
    local ones = ctx:buffer("uchar", { shape = { 16, 16 } }):fill(1)
    local wide <close>, sums = tall:matmul(ones), tall:matmul(ones:slice(1, 16))
    assert.same({ 16, 20, 16, 20 }, { wide[#wide - 16], wide[#wide], sums[rows - 1], sums[rows] })
    local gram = ops.matmul(tall:transpose(), tall, { out = ctx:buffer("int", { shape = { 16, 16 } }) })
    assert.same({ rows, rows + 4, rows + 24 }, { gram[1], gram[16], gram[256] })
    assert.equal((#tall + 24) % 256, tall:slice(1):matmul(tall:slice(1)))
  end)
end)

describe("a Lua list in a product", function()
  it("is an operand on either side, typed as beside an operator", function()
    local ctx = h.context()
    local m, x = ctx:asarray { { 1.0, 2 }, { 3, 4 } }, ctx:asarray { 1.0, 2 }
    assert.same({ 21, 43 }, m:matmul({ 1, 10 }):totable())
    assert.same({ 31, 42 }, clw.ops.matmul({ 1, 10 }, m):totable())
    assert.equal("float", m:matmul({ 1, 10 }).dtype)
    assert.same({ 21, 21, 21 }, { x:dot { 1, 10 }, x:vecdot { 1, 10 }, x:tensordot({ 1, 10 }, { axes = 1 }) })
    assert.equal(1.0, ctx:asarray({ 1, 2 }, { dtype = "uchar" }):matmul { 0.5, 0.25 })
    h.raises("clw-invalid-argument", clw.ops.matmul, { 1 }, { 1 })
  end)
end)
