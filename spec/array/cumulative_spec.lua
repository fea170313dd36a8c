local Call = require "clw.internal.ops.call"
local clw = require "clw"
local h = require "spec.support.helper"
local numpy = require "spec.array.numpy"
local prefix = require "clw.internal.ops.prefix"
local views = require "clw.internal.array.views"
local ops = clw.ops

local THOROUGH = h.soak or h.driver == "nvidia"
local LONG = h.driver == "oclgrind" and 4500 or 40000
local RTOL = { half = 2e-3, float = 1e-5, double = 1e-12 }

-- A shape and its axis.
local ROWS = { { { 1 } }, { { 67 } }, { { LONG + 1 } }, { { 300, 64 }, 2 }, { { 5, 1, 70 }, -1 }, { { 3, LONG }, 2 },
  { { 9, 17, 1 }, 2 } }
local COLUMNS = { { { 131, 257 }, 1 }, { { LONG // 8, 8 }, 1 }, { { 3, 2100 }, 1 }, { { 3, 70, 20 }, 2 },
  { { 1, 20 }, 1 } }
local NARROW = { { { 1100, 4 }, 2 }, { { 500, 3 }, 2 }, { { LONG // 2, 3 }, 1 }, { { 2, 1, 3, 2, 1, 2, 2, 3 }, 7 } }

local function check(name, x, axis, include_initial)
  local float = RTOL[x.dtype]
  local python = ("np.cum%s(x.astype(float) if x.dtype.kind == 'f' else x, axis)"):format(name)
  if include_initial then python = ("np.insert(%s, 0, %d, axis)"):format(python, name == "sum" and 0 or 1) end
  numpy.check(ops["cumulative_" .. name](x, { axis = axis, include_initial = include_initial }), python,
    { x = x, axis = axis and axis > 0 and axis - 1 or axis or 0 },
    { dtype = float and x.dtype or x.dtype:sub(1, 1) == "u" and "ulong" or "long",
      rtol = float and float * (name == "prod" and 100 or 1) })
end

local function try(ctx, name, dtype, ...)
  for _, each in ipairs(h.usable_types(THOROUGH and numpy.TYPES or { dtype })) do
    local values = RTOL[each] and (name == "sum" and { low = 0, high = 1 } or { low = 0.999, high = 1.001 })
    for _, cases in ipairs(THOROUGH and { ROWS, COLUMNS, NARROW } or { ... }) do
      for _, case in ipairs(cases) do
        local x = numpy.random(ctx, each, case[1], values)
        -- Odd factors never wrap to zero.
        if name == "prod" and not values and each ~= "bool" then
          x = ctx:buffer(numpy.eval("x | x.dtype.type(1)", { x = x }))
        end
        check(name, x, case[2])
        check(name, x, case[2], true)
      end
    end
  end
end

numpy.each_target(function(target)
  it("cumulative_sum matches NumPy", function() try(target.ctx, "sum", "float", ROWS, COLUMNS, NARROW) end)

  it("cumulative_prod matches NumPy", function() try(target.ctx, "prod", "ulong", target.main and ROWS or COLUMNS) end)

  it("a scan reads a strided tree, and begins each line with its carry", function()
    local x = numpy.random(target.ctx, "uint", { 50, 70 })
    for axis = 1, (THOROUGH or target.main) and 2 or 1 do
      local call, out = Call.new("tiles", Call.NO_OPTIONS), target.ctx:buffer("uint", { shape = { 70, 50 } })
      local carry = numpy.random(target.ctx, "uint", { x.shape[axis] })
      local transposed = views.permute(call:operand("x", x), { 2, 1 })
      prefix.store(call, transposed, axis, out, { initial = call:operand("c", carry) })
      numpy.check(out, "x.T.cumsum(axis, x.dtype) + np.expand_dims(c, axis)", { x = x, c = carry, axis = axis - 1 })
    end
  end)
end)

describe("cumulative sums and products", function()
  local ctx
  setup(function() ctx = h.shared_context() end)

  it("take empty arrays, no dimensions, views and SVM", function()
    local empty = ctx:buffer("float", { shape = { 3, 0 } })
    for axis = 1, 2 do
      check("sum", empty, axis)
      check("prod", empty, axis, true)
    end
    assert.same({ 1 }, ctx:buffer("float", { shape = {} }):cumulative_sum().shape)
    check("sum", ctx:svm("float", { 1, 2, 3, 4 }, { fallback = true }):slice(2))
  end)

  it("convert to the option dtype first", function()
    numpy.check(ctx:buffer("float", { 100.9, 100.9 }):cumulative_sum { dtype = "char" }, "[100, -56]", {},
      { dtype = "char" })
  end)

  it("need an axis for a matrix", function()
    local x = ctx:buffer("float", { { 1, 2 } })
    h.contains(h.raises("clw-invalid-argument", ops.cumulative_sum, x).message, "{1, 2}", "axis")
    h.raises("clw-invalid-argument", ops.cumulative_prod, x, { axis = 3 })
  end)
end)
