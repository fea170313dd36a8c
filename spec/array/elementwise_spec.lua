local clw = require "clw"
local Call = require "clw.internal.ops.call"
local Target = require "clw.internal.array.target"
local apply = require "clw.internal.ops.apply"
local results = require "clw.internal.array.results"
local shapes = require "clw.internal.array.shapes"
local tree = require "clw.internal.array.tree"
local h = require "spec.support.helper"
local numpy = require "spec.array.numpy"
local ops = clw.ops

local function words(text)
  local list = {}
  for word in text:gmatch("%S+") do list[#list + 1] = word end
  return list
end

-- By the type of their results. "real" is what `/` gives.
local FUNCTIONS = {
  real = words [[acos acosh asin asinh atan atan2 atanh copysign cos cosh divide exp expm1 hypot log log10 log1p log2
    logaddexp nextafter reciprocal sin sinh sqrt tan tanh]],
  same = words [[abs add ceil floor floor_divide maximum minimum multiply negative positive pow remainder round sign
    square subtract trunc]],
  bits = words "bitwise_and bitwise_invert bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor",
  bool = words [[equal greater greater_equal isfinite isinf isnan less less_equal logical_and logical_not logical_or
    logical_xor not_equal signbit]],
}

-- The error that OpenCL allows, in units of the last place. The other functions are exact.
local ULPS = { acos = 4, acosh = 4, asin = 4, asinh = 4, atan = 5, atan2 = 6, atanh = 5, cos = 4, cosh = 4, exp = 3,
  expm1 = 3, hypot = 4, log = 3, log10 = 3, log1p = 2, log2 = 3, logaddexp = 8, pow = 16, sin = 4, sinh = 4, tan = 5,
  tanh = 5, divide = 0, reciprocal = 0, sqrt = 0 }

-- Where the standard or the manual differs from NumPy 1, or NumPy has no answer.
local REFERENCES = {
  float = { floor_divide = "np.where(np.isinf(x), x / y, x // y)",
    nextafter = "np.where(x == y, y, np.nextafter(x, y))" },
  integer = { ceil = "x", floor = "x", trunc = "x", signbit = "x < 0",
    pow = "np.where(y < 0, np.where((x == 1) | (x == -1), x ** (y & 1), 0 * x), x ** np.maximum(y, 0 * y))" },
}
local ANY_ZERO = { maximum = true, minimum = true }

local function operands(ctx, dtype)
  local both = ctx:buffer(numpy.eval("operand_pairs(dtype)", { dtype = dtype }))
  return both:rows(1, 1):reshape(-1), both:rows(2, 2):reshape(-1)
end

--- Computes results that have one type in as few kernels as can be, as the rows of one array. A build takes long.
local function together(list)
  local call, count, stacked = Call.new("a spec", Call.NO_OPTIONS), #list[1], nil
  local row = tree.index(shapes.of { #list, 1 }, 1)
  for at, result in ipairs(list) do
    call:admit("a result", result)
    local node = results.node(result)
    stacked = stacked and tree.select(apply.named(call, "equal", row, at), node, stacked) or node
  end
  local all = call:compute(stacked):reshape(-1)
  return h.list(#list, function(at) return all:slice((at - 1) * count + 1, at * count) end)
end

local function check_all(names, x, y, dtype)
  local of_floats, list, problems = ops.isdtype(dtype == "bool" and x.dtype or dtype, "real floating"), {}, {}
  for at, name in ipairs(names) do
    list[at] = #apply.rows[name] == 3 and ops[name](x, y) or x[name](x)
    assert.equal(dtype, list[at].dtype, name)
  end
  for at, got in ipairs(together(list)) do
    local name, ulps = names[at], of_floats and ULPS[names[at]]
    local exact = ulps and ulps > 0 and "np.longdouble" or dtype ~= "bool" and "TYPES[dtype]" or "x.dtype"
    local reference = REFERENCES[of_floats and "float" or "integer"][name]
      or ("np.%s(%s)"):format(name, #apply.rows[name] == 3 and "x, y" or "x")
    -- A half is a rounded float, and a sum of logarithms may cancel.
    local ok, problem = pcall(numpy.check, got, ("(lambda x, y: %s)(x.astype(%s), y.astype(%s))")
      :format(reference, exact, exact), { x = x, y = y, dtype = dtype }, { zeros = not ANY_ZERO[name],
        ulps = ulps and (dtype == "half" and math.min(ulps, 1) or ulps) or 0,
        atol = name == "logaddexp" and 4 * ops.finfo(dtype == "half" and "float" or dtype).eps or 0 })
    -- The neighbours of 0 are subnormal, and OpenCL lets a device flush those.
    local is_flushed = name == "nextafter" and dtype == "float" and not x.context.device.single_fp_config.denorm
    problems[#problems + 1] = not (ok or is_flushed) and problem or nil
  end
  assert.equal("", table.concat(problems, "\n"))
end

numpy.each_target(function(target)
  local all = h.soak or h.driver == "nvidia"
  local function operands_of(dtype)
    h.needs(dtype ~= "double" or target.ctx.device.extensions.cl_khr_fp64, "doubles")
    return operands(target.ctx, dtype)
  end

  for _, dtype in ipairs(all and numpy.FLOATS or { "float" }) do
    it("computes every function of " .. dtype .. ", with the standard's special cases", function()
      local x, y = operands_of(dtype)
      check_all(FUNCTIONS.real, x, y, dtype)
      check_all(FUNCTIONS.same, x, y, dtype)
      if all or target.main then check_all(FUNCTIONS.bool, x, y, "bool") end
    end)
  end

  for _, dtype in ipairs(all and numpy.INTEGERS or { target.main and "int" or "uchar" }) do
    it("computes every function of " .. dtype, function()
      local x, y = operands_of(dtype)
      check_all(table.move(FUNCTIONS.same, 1, #FUNCTIONS.same, 7, { table.unpack(FUNCTIONS.bits) }), x, y, dtype)
      if all or target.main then check_all(FUNCTIONS.bool, x, y, "bool") end
    end)
  end
end)

describe("elementwise functions", function()
  local ctx, widest
  setup(function()
    ctx = h.shared_context()
    widest = ctx.device.extensions.cl_khr_fp64 and "double" or "float"
  end)

  it("are all compared above", function()
    local compared = {}
    for _, names in pairs(FUNCTIONS) do
      for _, name in ipairs(names) do compared[name] = true end
    end
    for name in pairs(apply.rows) do assert.is_true(compared[name], name) end
  end)

  -- The results have no elements, so nothing is built.
  it("give the manual's types for every type of operand", function()
    for _, dtype in ipairs(numpy.TYPES) do
      local x, float = ctx:empty(0, { dtype = dtype }), ops.isdtype(dtype, "real floating")
      local number = dtype == "bool" and "int" or dtype
      local wanted = { real = float and dtype or widest, same = number, bits = number, bool = "bool" }
      for group, names in pairs(dtype == "double" and widest ~= dtype and {} or FUNCTIONS) do
        for _, name in ipairs(names) do
          local got, err = clw.try(ops[name], x, #apply.rows[name] == 3 and x or nil)
          local keeps_bool = dtype == "bool" and (name:find("imum") or group == "bits" and not name:find("shift"))
          if float and group == "bits" then
            h.contains(err.message, "ops." .. name, dtype)
          else
            assert.equal(keeps_bool and "bool" or wanted[group], got.dtype, name .. " of " .. dtype)
          end
        end
      end
    end
  end)

  it("take integers, bool, Lua numbers on either side, and shapes that broadcast", function()
    local x, y = ctx:asarray { { 1 }, { 4 }, { -9 } }, ctx:asarray { true, false }
    numpy.check(ops.hypot(x, y) + ops.atan2(2, x) + x:abs():sqrt(), "np.hypot(x, y) + np.arctan2(2, x) + abs(x) ** .5",
      { x = x, y = y }, { dtype = widest, ulps = 16 })
    numpy.check(y:logical_xor(x:greater(1)):maximum(y:logical_and(true)), "y | (x > 1)", { x = x, y = y })
  end)

  it("round a Lua number to half once, and step between halves", function()
    local x = ctx:buffer("half", { 65504, 1 + 2 ^ -10, 0, -0x1p-24 })
    assert.same({ true, false }, { x:equal(65519.999)[1], x:equal(1 + 2 ^ -11)[2] })
    assert.is_true(x:equal(1 + 2 ^ -11 + 2 ^ -40)[2])
    assert.same({ 65472, 1, 0x1p-24, 0 }, x:nextafter(0.5):totable())
  end)

  it("refuse options, and a negative Lua power of integers", function()
    local x = ctx:buffer("int", 2)
    h.contains(h.raises("clw-invalid-argument", ops.exp, x, { out = x }).hint, "out[{}] =")
    h.contains(h.raises("clw-invalid-argument", ops.add, x).message, "x2 is nil")
    h.contains(h.raises("clw-invalid-argument", ops.pow, x, -1).hint, "x1 ^ x2")
  end)

  it("clip between bounds that may be left out, named, or arrays", function()
    local x, least = ctx:asarray { -2, 0.5, 0 / 0, 3 }, ctx:asarray { { 0.0 }, { 0 / 0 }, { 2 } }
    local variables = { x = x, least = least }
    numpy.check(x:clip(least, 1), "np.minimum(np.maximum(x, least), 1)", variables, { dtype = "float" })
    numpy.check(x:clip { max = 1 } + x:clip(0) + x:clip(nil, 2) + x:clip(-1, { max = 0 }) + x:clip(),
      "x.clip(None, 1) + x.clip(0) + x.clip(None, 2) + x.clip(-1, 0) + x", variables)
    local bytes = ctx:buffer("uchar", { 0, 7, 255 })
    numpy.check(bytes:clip(-5, 9) + bytes:clip(1, 1000), "[1, 14, 8]", {}, { dtype = "uchar" })
    h.contains(h.raises("clw-invalid-argument", ops.clip, bytes, 300).message, "min is 300")
  end)

  h.soak_test("convert between every two types", function()
    for _, from in ipairs(numpy.TYPES) do
      local x = from == "bool" and ctx:asarray { true, false } or operands(ctx, from)
      for _, to in ipairs(numpy.TYPES) do
        local saturates = ops.isdtype(from, "real floating") and ops.isdtype(to, "integral")
        numpy.check(x:astype(to), saturates and "np.nan_to_num(x.astype(np.longdouble)).clip(np.iinfo(TYPES[to]).min, "
          .. "np.longdouble(np.iinfo(TYPES[to]).max)).astype(TYPES[to])" or "x.astype(TYPES[to])", { x = x, to = to },
          { dtype = to })
      end
    end
  end)
end)

describe("data type functions", function()
  it("promote and cast as NumPy does", function()
    local count = #numpy.TYPES
    local function for_pairs(fn)
      return h.list(count * count, function(at)
        return fn(numpy.TYPES[(at - 1) // count + 1], numpy.TYPES[(at - 1) % count + 1])
      end)
    end
    local variables = { all = numpy.TYPES, got = for_pairs(ops.result_type) }
    numpy.check(for_pairs(ops.can_cast), "[np.can_cast(TYPES[a], TYPES[b]) for a in all for b in all]", variables)
    numpy.check(true, "[TYPES[t] for t in got] == [np.result_type(TYPES[a], TYPES[b]) for a in all for b in all]",
      variables)
  end)

  it("let Lua values take the type beside them", function()
    assert.same({ "uchar", "half", "double", "int", "float", "bool" }, { ops.result_type("uchar", 1),
      ops.result_type(1.5, "half"), ops.result_type("int", 1.5), ops.result_type("bool", 1),
      ops.result_type("bool", 1.5), ops.result_type("bool", true) })
    assert.equal("short", h.shared_context():buffer("char", 1):result_type("uint8"))
    h.raises("clw-invalid-argument", ops.result_type, 1, 2)
    h.raises("clw-invalid-argument", ops.result_type, "float4")
  end)

  it("give each type's limits", function()
    for _, dtype in ipairs(numpy.FLOATS) do
      local info = ops.finfo(dtype)
      numpy.check({ info.bits, info.eps, info.max, info.min, info.smallest_normal },
        "(lambda i: [i.bits, i.eps, i.max, i.min, i.tiny])(np.finfo(TYPES[dtype]))", { dtype = info.dtype })
    end
    for _, dtype in ipairs(numpy.INTEGERS) do
      local info = ops.iinfo(clw.array(dtype, 1))
      numpy.check({ info.bits, info.max, info.min }, "(lambda i: [i.bits, i.max, i.min])(np.iinfo(TYPES[dtype]))",
        { dtype = info.dtype })
    end
    h.contains(h.raises("clw-invalid-argument", ops.finfo, "int").hint, "iinfo")
    h.contains(h.raises("clw-invalid-argument", ops.iinfo, "bool").hint, "finfo")
  end)

  it("tell kinds apart", function()
    for kind, codes in pairs { bool = "b", ["signed integer"] = "i", ["unsigned integer"] = "u", integral = "iu",
      ["real floating"] = "f", ["complex floating"] = "c", numeric = "iuf" } do
      numpy.check(h.list(#numpy.TYPES, function(at) return ops.isdtype(numpy.TYPES[at], kind) end),
        "[TYPES[t].kind in codes for t in all]", { all = numpy.TYPES, codes = codes })
    end
    assert.same({ true, false }, { ops.isdtype("float", { "bool", "float32" }), ops.isdtype("float2", "numeric") })
    h.contains(h.raises("clw-invalid-argument", ops.isdtype, "int", "integer").hint, '"integral"')
  end)
end)

describe("the quirk wrong_vector_powers", function()
  local function operands_under_quirk()
    local ctx = h.context()
    h.needs(ctx.device.extensions.cl_khr_fp64, "doubles")
    require("clw.core").private.force_quirks(ctx.device, "wrong_vector_powers")
    local target = Target.of(ctx)
    h.contains(target.options, "QUIRK_WRONG_VECTOR_POWERS")
    -- The kernels would trust a processor with AVX2 in spite of the quirk.
    function target:build(recipe)
      recipe.prelude = "#undef __AVX2__\n" .. (recipe.prelude or "")
      return Target.build(self, recipe)
    end
    return { x = numpy.random(ctx, "double", { 1000 }, { low = 0.1, high = 50 }),
      y = numpy.random(ctx, "double", { 1000 }, { low = -9, high = 9 }) }
  end

  it("computes powers of doubles one by one", function()
    local given = operands_under_quirk()
    numpy.check(given.x ^ given.y, "x ** y", given, { dtype = "double", ulps = 16 })
  end)

  h.soak_test("does so for powr, fmod and remainder too", function()
    local given = operands_under_quirk()
    numpy.check(given.x % given.y, "x % y", given)
    numpy.check(ops.map("powr(x, y)", given), "x ** y", given, { ulps = 16 })
    numpy.check(ops.map("remainder(x, y)", given), "x - np.rint(x / y) * y", given, { atol = 1e-13 })
  end)
end)
