local clw = require "clw"
local h = require "spec.support.helper"
local numpy = require "spec.array.numpy"
local ops = clw.ops

local MANY = h.driver == "oclgrind" and 1500 or 40001

numpy.each_target(function(target)
  it("selects by a mask, in order", function()
    for dtype, shape in numpy.cases(numpy.TYPES, "float", { { 3, 0 }, { 67 }, { 131, 257 }, more = numpy.SHAPES }) do
      local x = numpy.random(target.ctx, dtype, shape, { special = true })
      local mask = numpy.random(target.ctx, "bool", shape)
      numpy.check(x[mask], "x[mask].ravel()", { x = x, mask = mask }, { dtype = dtype })
    end
    local x = numpy.view_of(numpy.random(target.ctx, "float", { MANY }), "svm")
    for _, truth in ipairs { true, false } do
      numpy.check(x[target.ctx:buffer("bool", MANY):fill(truth)], truth and "x" or "x[:0]", { x = x })
    end
  end)

  it("adds all the values for an index, with the same bits each time", function()
    local ALL_SIZES = { { 5, 0 }, { 1, MANY }, { 200, MANY }, { 70000, MANY }, more = { { 300, 100 } } }
    for dtype, sizes in numpy.cases(numpy.NUMBERS, "float", ALL_SIZES) do
      local before = numpy.random(target.ctx, dtype, { sizes[1] })
      local values = numpy.random(target.ctx, dtype, { sizes[2] })
      local indices = numpy.random(target.ctx, "long", { sizes[2] }, { low = 1, high = sizes[1] + 1 })
      local x = numpy.view_of(before):put(indices, values, { op = "add" })
      numpy.check(x, "(np.add.at(y := x.astype(float if x.dtype.kind == 'f' else x.dtype), i - 1, v), y)[1]",
        { x = before, i = indices, v = values }, { atol = dtype == "half" and 1 or dtype == "float" and 1e-3 or 1e-9 })
      assert.equal(x:tobytes(), numpy.view_of(before):put(indices, values, { op = "add" }):tobytes())
    end
  end)

  if not (numpy.thorough or target.main) then return end

  it("puts the last of the values for an index", function()
    local ALL_SIZES = { { 5, 0 }, { 300, MANY }, more = { { 1, 9 }, { 300, 100 }, { 70000, MANY } } }
    for dtype, sizes in numpy.cases(numpy.TYPES, "float", ALL_SIZES) do
      local before = numpy.random(target.ctx, dtype, { sizes[1] })
      local x, values = numpy.view_of(before), numpy.random(target.ctx, dtype, { sizes[2] }, { special = true })
      local indices = numpy.random(target.ctx, "long", { sizes[2] }, { low = 1, high = sizes[1] + 1 })
      assert.equal(x, x:put(indices, values))
      numpy.check(x, "(x.put(i - 1, v), x)[1]", { x = before, i = indices, v = values })
    end
  end)
end)

describe("ops.nonzero and ops.put", function()
  local ctx
  setup(function() ctx = h.shared_context() end)

  it("finds the indices along each dimension", function()
    local SHAPES = { { 3, 0 }, { 5, 1, 7 }, more = { { 0 }, { 67 }, numpy.SHAPES[8], numpy.SHAPES[9] } }
    for dtype, shape in numpy.cases(numpy.TYPES, "float", SHAPES) do
      local x = numpy.random(ctx, dtype, shape, { special = true })
      numpy.check(x:nonzero(), "[i + 1 for i in x.nonzero()]", { x = x })
    end
  end)

  it("takes lists, one value, a base, and values from the memory itself", function()
    local x = ctx:buffer("float", { 1, 2, 3, 4 })
    assert.same({ 4, 3, 2, 1 }, x:put({ -1, 3, 2, 1 }, x):totable())
    assert.same({ 7, 3, 2, 8 }, x:put({ 0, -1 }, { 7, 8 }, { base = 0 }):totable())
    assert.same({ 7, 4, 2, 4 }, x:put({ 2, 4 }, 4):totable())
  end)

  it("does not change a result that is still pending", function()
    local x = ctx:buffer("float", { 2, 1 })
    local before = x[{ { 1, 2 } }]
    x:put({ 1 }, 5):put({ 2, 2 }, { 1, 1 }, { op = "add" })
    assert.same({ { 2, 1 }, { 5, 3 } }, { before:totable(), x:totable() })
  end)

  it("leaves the other elements' bits alone", function()
    local x = ctx:buffer("float", { -0.0, 1 }):put({ 2, 2, 2 }, { 1, 1, 1 }, { op = "add" })
    assert.equal(("ff"):pack(-0.0, 4), x:tobytes())
  end)

  it("refuses bad indices and values, and writes nothing", function()
    local x = ctx:buffer("int", { 1, 2, 3 })
    h.raises("clw-out-of-range", ops.put, x, { 1, 4 }, 0)
    h.raises("clw-out-of-range", ops.put, x, ctx:buffer("long", { 1, -1 }), 0)
    h.raises("clw-invalid-argument", ops.put, x, ctx:buffer("float", { 1 }), 0)
    h.raises("clw-invalid-argument", ops.put, x, { 1, 2 }, { 1, 2, 3 })
    h.raises("clw-invalid-argument", ops.put, x, { 1 }, ctx:buffer("float", { 1 }))
    h.raises("clw-invalid-argument", ops.put, x, { 1 }, 1, { op = "max" })
    h.raises("clw-invalid-argument", ops.put, x, { 1 })
    h.raises("clw-invalid-argument", ops.put, ctx:buffer("bool", 1), { 1 }, true, { op = "add" })
    h.raises("clw-invalid-argument", ops.nonzero, ctx:buffer("int", { shape = {} }))
    assert.same({ 1, 2, 3 }, x:totable())
  end)

  h.soak_test("moves structs", function()
    local point = clw.struct("point", { { "id", "short" }, { "at", "float", 2 } })
    local points = ctx:buffer(point, h.list(3, function(id) return { id = id, at = { id, -id } } end))
    local kept = points:put({ 3, 2, 1 }, points)[ctx:buffer("bool", { true, false, true })]
    assert.same({ 2, 3, -1 }, { #kept, kept[1].id, kept[2].at[2] })
  end)
end)
