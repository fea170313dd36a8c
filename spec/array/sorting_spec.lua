local clw = require "clw"
local h = require "spec.support.helper"
local numpy = require "spec.array.numpy"
local ops = clw.ops

local LONG_ROW = h.driver == "oclgrind" and 1100 or 9001
-- A shape and an axis.
local LINES = { { { 3, 0 }, 2 }, { { 301, 5 }, 2 }, { { 3, LONG_ROW }, 2 }, more = {} }
for _, shape in ipairs { { 0 }, { 1 }, { 67 }, { 5, 1, 7 }, { 3, 64 }, numpy.SHAPES[8], { 129, 33 }, { 2, 2048 },
  { 2049, 2 } } do
  for axis = 1, #shape do table.insert(LINES.more, { shape, axis }) end
end
local SHAPES = { { 0 }, { 131, 57 }, more = numpy.SHAPES }

-- Equal elements keep their order, and NaN comes last, in both directions.
local ASCENDING = "np.argsort(x, axis - 1, kind='stable')"
local DESCENDING = "np.argsort(-x if x.dtype.kind == 'f' else ~x, axis - 1, kind='stable')"

numpy.each_target(function(target)
  it("sorts along each axis, and gives the indices that do", function()
    for dtype, line in numpy.cases(numpy.TYPES, "float", LINES) do
      local x, axis = numpy.random(target.ctx, dtype, line[1], { special = true }), line[2]
      for descending, order in pairs { [false] = ASCENDING, [true] = DESCENDING } do
        local options, variables = { axis = axis, descending = descending }, { x = x, axis = axis }
        numpy.check(x:argsort(options), order .. " + 1", variables, { dtype = "long" })
        if numpy.thorough or target.main then
          numpy.check(x:sorted(options), ("np.take_along_axis(x, %s, axis - 1)"):format(order), variables,
            { dtype = dtype })
        end
      end
    end
  end)

  if not (numpy.thorough or target.main) then return end

  it("sorts in place along an axis, with values", function()
    for _, line in numpy.cases({ "float" }, "float", { { { 301, 5 }, 1 }, { { 301, 5 }, 2 }, more = LINES.more }) do
      local x, axis = numpy.random(target.ctx, "float", line[1], { special = true }), line[2]
      local y = numpy.random(target.ctx, "float", line[1])
      local keys, values = numpy.view_of(x, "svm"), numpy.view_of(y)
      assert.equal(keys, ops.sort(keys, { axis = axis, values = values }))
      numpy.check({ keys, values }, ("[np.take_along_axis(z, %s, axis - 1) for z in (x, y)]"):format(ASCENDING),
        { x = x, y = y, axis = axis })
    end
  end)

  it("searches a sorted table on either side", function()
    for dtype, shape in numpy.cases(numpy.NUMBERS, "float", SHAPES) do
      local x = numpy.random(target.ctx, dtype, shape, { special = true })
      for _, length in ipairs(numpy.thorough and { 0, 1, 100 } or { 100 }) do
        local known = numpy.random(target.ctx, dtype, { length }, { special = true }):sorted()
        for _, side in ipairs { "left", "right" } do
          numpy.check(known:searchsorted(x, { side = side }), "np.searchsorted(known, x, side) + 1",
            { known = known, x = x, side = side }, { dtype = "long" })
        end
        numpy.check(x:isin(known, { invert = length < 100 }), "np.isin(x, known, invert=len(known) < 100)",
          { known = known, x = x }, { dtype = "bool" })
      end
    end
  end)

  it("finds the distinct elements", function()
    for dtype, shape in numpy.cases(numpy.TYPES, "float", SHAPES) do
      local x = numpy.random(target.ctx, dtype, shape, { special = true })
      local all = "(lambda v, i, r, c: [v, i + 1, r.reshape(x.shape) + 1, c])(*np.unique(x, True, True, True, "
        .. "equal_nan=False))"
      numpy.check({ x:unique_all() }, all, { x = x })
      numpy.check({ x:unique_inverse() }, all .. "[::2]", { x = x })
      numpy.check({ x:unique_counts() }, all .. "[::3]", { x = x })
      numpy.check(x:unique_values(), all .. "[0]", { x = x }, { dtype = dtype })
    end
  end)
end)

describe("sorting and searching", function()
  local ctx
  setup(function() ctx = h.shared_context() end)

  it("takes the last axis, and leaves its input as it was", function()
    local x = ctx:buffer("float", { { 3, 1, 2 }, { 0, 5, 4 } })
    assert.same({ 1, 2, 3, 0, 4, 5 }, x:sorted():totable())
    assert.same({ 2, 3, 1, 1, 3, 2 }, x:argsort { stable = true }:totable())
    assert.same({ 3, 1, 2, 0, 5, 4 }, x:totable())
  end)

  it("takes a sorter, lists and numbers", function()
    local x = ctx:buffer("float", { 30, 10, 20 })
    assert.same({ 1, 2, 4 }, x:searchsorted({ 10, 15, 31 }, { sorter = ctx:buffer("long", { 2, 3, 1 }) }):totable())
    assert.same({ false, true, false }, x:isin({ 20, 30 }, { invert = true }):totable())
    if not numpy.thorough then return end
    assert.same({ false, false, false }, x:isin {}:totable())
    assert.equal(3, x:sorted():searchsorted(20, { side = "right" })[1])
    assert.same({ true, false }, ctx:buffer("uchar", { 1, 44 }):isin { 1, 300 }:totable())
  end)

  h.soak_test("works past 2^31 elements", function()
    local big, count = h.context(), 251 * 8555800
    h.needs(clw.limits.fits(big, 8 * count, 8 * count, 8 * count), "48 GiB of memory")
    local x, each = ops.map("i % 251", {}, { out = big:buffer("uchar", count) }), count // 251
    assert.same(h.list(251, each), x:bincount { base = 0 }:totable())
    assert.equal(count, x:histogram { bins = 1, range = { 0, 255 } }[1])
    assert.same({ 125, 250 }, { x:median(), x:quantile(1) })
    assert.equal(count, x:equal(250):nonzero()[1][each])
    assert.same({ count - each, 250 }, { #x[x:greater(0)], x[x:greater(0)][count - each] })
    assert.equal(each, x:isin { 250 }:sum())
    assert.equal(count - each + 1, x:sorted():searchsorted { 250 }[1])
    assert.same(h.list(251, each), select(2, x:unique_counts()):totable())
    for _, rows in ipairs { 1, 2, each } do
      collectgarbage()
      local order <close> = x:reshape(rows, count // rows):argsort { descending = true }
      assert.same({ 251, count // rows - 250 }, { order[1], order[count] })
    end
    assert.equal(252, x:put({ count, count }, 1, { op = "add" })[count])
  end)

  it("refuses what has no meaning", function()
    local x = ctx:buffer("float", { shape = { 2, 3 } })
    h.raises("clw-invalid-argument", ops.sorted, x, { axis = 3 })
    h.raises("clw-invalid-argument", ops.sort, x, { axis = 0 })
    h.raises("clw-invalid-argument", ops.searchsorted, x, 1)
    h.raises("clw-invalid-argument", ops.searchsorted, x:slice(1), 1, { side = "up" })
    h.raises("clw-out-of-range", ops.searchsorted, x:slice(1, 2), 1, { sorter = ctx:buffer("long", { 0, 1 }) })
  end)
end)
