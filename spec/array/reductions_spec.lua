local Call = require "clw.internal.ops.call"
local clw = require "clw"
local h = require "spec.support.helper"
local numpy = require "spec.array.numpy"
local reduction = require "clw.internal.ops.reduction"
local results = require "clw.internal.array.results"
local views = require "clw.internal.array.views"
local ops = clw.ops

local LONG = h.driver == "oclgrind" and 2100 or 40000
local RTOL = { half = 2e-3, float = 2e-6, double = 1e-13 }

-- A shape and its axes. Dense rows and dense columns take one build each, and most other cases one of their own.
local ROWS = { { { 67 } }, { { LONG + 1 } }, { {} }, { { 1 }, 1 }, { { 5, 1, 70 }, -1 }, { { 300, 64 }, 2 },
  { { 3, LONG }, 2 }, { { 2, 3, 129 }, { 3, 2 } } }
local COLUMNS = { { { 131, 257 }, 1 }, { { LONG // 8, 8 }, 1 }, { { 3, 2100 }, 1 }, { { 9, 2, 1, 12 }, { 1, 2 } } }
local OTHERS = { { { 500, 3 }, 2 }, { { LONG, 3 }, 1 }, { { 3, 70, 20 }, 2 }, { { 5, 7, 32 }, { 1, 3 } },
  { { 2, 1, 3, 2, 1, 2, 2, 3 }, { 1, 4, 5, 7 } }, { { 1, 20 }, 1 }, { { 4, 5 }, {} } }

local function joined(...)
  local all = {}
  for _, list in ipairs { ... } do table.move(list, 1, #list, #all + 1, all) end
  return all
end

local THOROUGH = h.soak or h.driver == "nvidia"
local EVERY = joined(ROWS, COLUMNS, OTHERS)

local function python_axes(axis)
  if type(axis) ~= "table" then return axis and tostring(axis > 0 and axis - 1 or axis) or "None" end
  return ("(%s)"):format(table.concat(h.list(#axis, function(at) return python_axes(axis[at]) .. "," end)))
end

local function is_float(dtype) return RTOL[dtype] ~= nil end
local function same(dtype) return dtype end
local function widened(dtype) return is_float(dtype) and dtype or dtype:sub(1, 1) == "u" and "ulong" or "long" end
local function real(dtype, ctx)
  return is_float(dtype) and dtype or ctx.device.extensions.cl_khr_fp64 and "double" or "float"
end
local function always(dtype) return function() return dtype end end

-- Several axes count in flat order, which NumPy does not offer.
local FLAT_ARG = "(lambda a: np.%s(np.moveaxis(x, a, range(-len(a), 0)).reshape([n for i, n in enumerate(x.shape)"
  .. " if i not in a] + [-1]), -1) + 1)(sorted(np.arange(x.ndim)[np.s_[:] if AXIS is None else list(np.ravel(AXIS))]))"
local WIDE = "(x.astype(float) if x.dtype.kind == 'f' else x)"
local POSITIVE, NEAR_ONE, SPECIAL = { low = 1, high = 3 }, { low = 0.999, high = 1.001 }, { special = true }

local FUNCTIONS = {
  sum = { python = "np.sum(" .. WIDE .. ", AXIS)", dtype = widened, floats = { low = 0, high = 1 } },
  prod = { python = "np.prod(" .. WIDE .. ", AXIS)", dtype = widened, floats = NEAR_ONE, slack = 500 },
  mean = { python = "np.mean(x.astype(float), AXIS)", dtype = real, floats = POSITIVE, integers = { low = 0 } },
  var = { python = "np.var(x.astype(np.longdouble), AXIS).astype(float)", dtype = real },
  std = { python = "np.std(x.astype(np.longdouble), AXIS).astype(float)", dtype = real },
  min = { python = "np.min(x, AXIS)", dtype = same },
  max = { python = "np.max(x, AXIS)", dtype = same },
  argmin = { python = FLAT_ARG:format("argmin"), dtype = always("long") },
  argmax = { python = FLAT_ARG:format("argmax"), dtype = always("long") },
  all = { python = "np.all(x, AXIS)", dtype = always("bool"), floats = SPECIAL, integers = { low = 0, high = 60 } },
  any = { python = "np.any(x, AXIS)", dtype = always("bool"), floats = SPECIAL, integers = { low = 0, high = 2 } },
  count_nonzero = { python = "np.sum(x != 0, AXIS)", dtype = always("long"), floats = SPECIAL, integers = SPECIAL },
}

local function check(name, x, axis, skip_nan)
  local own = FUNCTIONS[name]
  local python, dtype = own.python:gsub("AXIS", python_axes(axis)), own.dtype(x.dtype, x.context)
  if skip_nan then python = python:gsub("np%." .. name, "np.nan" .. name) end
  local rounds = own.dtype ~= same and is_float(dtype)
  numpy.check(ops[name](x, { axis = axis, skip_nan = skip_nan }), python, { x = x },
    { dtype = axis and dtype, rtol = rounds and RTOL[dtype] * (own.slack or 1) or 0, zeros = false })
end

local function try(ctx, name, dtype, cases)
  for _, each in ipairs(h.usable_types(THOROUGH and numpy.TYPES or { dtype })) do
    local values = FUNCTIONS[name][is_float(each) and "floats" or "integers"]
    for _, case in ipairs(THOROUGH and (each == "float" and EVERY or joined(ROWS, COLUMNS)) or cases) do
      check(name, numpy.random(ctx, each, case[1], values), case[2])
    end
  end
end

numpy.each_target(function(target)
  -- Each line is a build or two, so the two kernel shapes share the quick run between them.
  for _, line in ipairs(target.main and {
    { "sum", "float", joined(ROWS, COLUMNS, { OTHERS[1], OTHERS[2], OTHERS[5], OTHERS[6] }) },
    { "prod", "int", COLUMNS }, { "mean", "half", ROWS }, { "var", "float", ROWS },
    { "std", "short", COLUMNS }, { "min", "double", ROWS }, { "max", "char", COLUMNS }, { "argmin", "uchar", ROWS },
    { "argmax", "float", COLUMNS }, { "all", "ushort", COLUMNS }, { "any", "bool", ROWS },
    { "count_nonzero", "float", ROWS },
  } or {
    { "sum", "float", joined(ROWS, COLUMNS) }, { "var", "float", COLUMNS }, { "argmax", "float", ROWS },
  }) do
    it(("%s matches NumPy"):format(line[1]), function()
      try(target.ctx, table.unpack(line))
    end)
  end

  it("NaNs spread, or are skipped", function()
    local names = THOROUGH and { "sum", "prod", "mean", "var", "std", "min", "max", "argmin", "argmax" }
      or target.main and { "var", "argmax" } or { "mean" }
    local x = target.ctx:buffer(numpy.eval("np.where(np.random.default_rng(1).random((40, 150)) < 0.3, np.nan, x)",
      { x = numpy.random(target.ctx, "float", { 40, 150 }, NEAR_ONE) }))
    for _, name in ipairs(names) do
      check(name, x, nil, true)
      for axis = THOROUGH and 1 or 2, 2 do
        check(name, x, axis, true)
        if THOROUGH then check(name, x, axis) end
      end
      local of_nans = ops[name](target.ctx:buffer("float", 200):fill(0 / 0), { skip_nan = true })
      numpy.check(of_nans, ({ sum = "0", prod = "1", argmin = "1", argmax = "1" })[name] or "np.nan")
    end
  end)

  it("sums of long columns are accurate, and alike on every run #heavy", function()
    local x = ops.random(target.ctx:buffer("float", { shape = { 1 << 18, 8 } }), { seed = 1 })
    local sums = x:sum { axis = 1 }
    numpy.check(sums, "x.sum(0, float)", { x = x }, { ulps = 1 })
    for _ = 1, 3 do assert.equal(sums:tobytes(), x:sum { axis = 1 }:tobytes()) end
  end)

  it("variances keep their digits far from zero", function()
    local x = numpy.random(target.ctx, "float", { LONG // 8, 24 }, { low = 1e6, high = 1e6 + 2 })
    for _, axis in ipairs(THOROUGH and { 1, 2 } or { target.main and 2 or 1 }) do
      check("var", x, axis)
      numpy.check(x:var { axis = axis, correction = 1 }, "x.astype(float).var(axis - 1, ddof=1)",
        { x = x, axis = axis }, { rtol = RTOL.float })
    end
  end)

  it("views and SVM are reduced where they lie", function()
    local all = numpy.random(target.ctx, "float", { 64 * 40 + 3 }, POSITIVE)
    for _, memory in ipairs { all, target.ctx:svm(all:read(), { fallback = true }) } do
      for axis = 1, 2 do check("sum", memory:slice(4):reshape(40, 64), axis) end
    end
  end)

  it("a state takes the data tile by tile", function()
    local x = numpy.random(target.ctx, "float", { 90, 70 })
    local call = Call.new("tiles", Call.NO_OPTIONS)
    local node, axis = call:operand("x", x), target.main and 1 or 2
    local state <close> = reduction.state(call, { op = "argmax" }, node.shape[3 - axis], "long")
    for first = 0, node.shape[axis] - 1, 40 do
      local picks = { [axis] = { first, math.min(40, node.shape[axis] - first) } }
      state:add(results.node(call:compute(views.slice(node, picks))), { [axis] = true }, first)
    end
    local out = target.ctx:buffer("long", node.shape[3 - axis])
    state:store(out)
    numpy.check(out, "x.argmax(axis - 1) + 1", { x = x, axis = axis })
  end)
end)

describe("reductions along axes", function()
  local ctx
  setup(function() ctx = h.shared_context() end)

  it("keep the reduced axes on request", function()
    local x = ctx:buffer("float", { shape = { 2, 3, 20 } }):fill(1)
    assert.same({ 2, 3, 1 }, x:sum { axis = -1, keepdims = true }.shape)
    assert.same({ 1, 1, 1 }, x:sum { keepdims = true }.shape)
    assert.same({}, x:sum { axis = { 1, 2, 3 } }.shape)
    assert.equal(120, x:sum { keepdims = false })
  end)

  it("give the identity for an empty axis, and nothing for no lines", function()
    local x = ctx:buffer("float", { shape = { 3, 0 } })
    for name in pairs(FUNCTIONS) do
      if name:find("m[ia][nx]") then
        h.contains(h.raises("clw-invalid-argument", ops[name], x, { axis = 2 }).message, "no elements", "{3, 0}")
      else
        check(name, x, 2)
        check(name, x)
      end
      assert.same({ 0 }, ops[name](x, { axis = 1 }).shape)
    end
  end)

  it("find the only element along an axis of one", function()
    local x = ctx:buffer("float", { { 2, 0 / 0, -3 } })
    assert.same({ 1, 1, 1 }, x:argmax({ axis = 1 }):totable())
    assert.same({ 1, 1, 1 }, x:argmin({ axis = 1, keepdims = true, skip_nan = true }):totable())
  end)

  it("convert to the option dtype first", function()
    local x = ctx:buffer("float", { 100.9, 100.9 })
    assert.equal(-56, x:sum { dtype = "char" })
    numpy.check(x:sum { dtype = "char", axis = 1 }, "-56", {}, { dtype = "char" })
  end)

  it("have no variance without more elements than the correction", function()
    local x = ctx:buffer("float", { 1, 3 })
    assert.equal(2, x:var { correction = 1 })
    numpy.check(x:var { correction = 2 }, "np.nan")
    numpy.check(x:var { correction = 2, axis = 1 }, "np.nan")
  end)

  it("add up a few elements on the host, as a kernel would", function()
    assert.equal(3.5, ctx:buffer("float", { { 1, 2 }, { 0.5, 0 } }):sum())
    assert.equal(-2, ctx:buffer("ulong", { -1, -1 }):sum())
    assert.equal(math.huge, ctx:buffer("float", { 3e38, 3e38 }):sum())
  end)

  h.soak_test("take more than 2^31 elements #heavy", function()
    local big, rows, columns = h.context(), (1 << 23) + 5, 257
    h.needs(clw.limits.fits(big, rows * columns, rows * columns, 1 << 30), "5 GiB of memory")
    local x = ops.map("i % 257 == 256", {}, { out = big:buffer("uchar", { shape = { rows, columns } }) })
    x[#x - 3] = 9
    assert.same({ 0, 9, 0, 0, rows }, x:sum { axis = 1 }:slice(-5):totable())
    assert.same({ 1, rows, 1, 1, 1 }, x:argmax { axis = 1 }:slice(-5):totable())
    assert.same({ 257, 254 }, x:argmax { axis = 2 }:slice(-2):totable())
    assert.same({ 1, 2 }, x:transpose():count_nonzero { axis = 1 }:slice(-2):totable())
    assert.equal(#x - 3, x:max { axis = {} }:argmax())
    assert.near((rows + 81) / #x - ((rows + 9) / #x) ^ 2, x:var(), 1e-8)
    for axis, last in ipairs { { 9, 0, 0, rows % 256 }, { 9, 9, 9, 10 } } do
      local sums <close> = x:cumulative_sum { axis = axis, dtype = "uchar" }
      assert.same(last, sums:slice(-4):totable())
    end
  end)

  it("refuse axes and options that make no sense", function()
    local x = ctx:buffer("float", { { 1, 2 } })
    h.contains(h.raises("clw-invalid-argument", ops.sum, x, { axis = 0 }).hint, "from 1 to 2")
    h.contains(h.raises("clw-invalid-argument", ops.max, x, { axis = { 2, -1 } }).message, "twice")
    h.raises("clw-invalid-argument", ops.sum, x, 1)
    h.raises("clw-invalid-argument", ops.sum, x, { dtype = "bool" })
    h.raises("clw-invalid-argument", ops.var, x, { correction = -1 })
  end)
end)
