-- The tree's index maps and loaders, below the public functions.
local clw = require "clw"
local Call = require "clw.internal.ops.call"
local Loader = require "clw.internal.array.loader"
local apply = require "clw.internal.ops.apply"
local division = require "clw.internal.array.division"
local indices = require "clw.internal.ops.indices"
local shapes = require "clw.internal.array.shapes"
local tree = require "clw.internal.array.tree"
local views = require "clw.internal.array.views"
local h = require "spec.support.helper"
local numpy = require "spec.array.numpy"

local function open(x)
  local call = Call.new("test", Call.NO_OPTIONS)
  return call, call:items("x", x)
end

numpy.each_target(function(target)
  local function gives(x, expression, make)
    local call, node = open(x)
    numpy.check(call:result(make(node, call)), expression, { x = x })
  end

  it("slices, flips, permutes and broadcasts", function()
    for _, dtype in ipairs(numpy.types(numpy.TYPES)) do
      local x = numpy.random(target.ctx, dtype, { 6, 21, 40 })
      gives(x, "x[1:5, :, 4:36]", function(n) return views.slice(n, { { 1, 4 }, nil, { 4, 32 } }) end)
      gives(x, "x[1:5, :, 3:35]", function(n) return views.slice(n, { { 1, 4 }, nil, { 3, 32 } }) end)
      gives(x, "x[::-1, 2, 1::3]", function(n) return views.slice(n, { { 5, 6, -1 }, 2, { 1, 13, 3 } }) end)
      gives(x, "x[2, 3, 4]", function(n) return views.slice(n, { 2, 3, 4 }) end)
      gives(x, "x.transpose(2, 0, 1)", function(n) return views.permute(n, { 3, 1, 2 }) end)
      gives(x, "np.broadcast_to(x[:, :1], (2, 6, 5, 40))",
        function(n) return views.broadcast(views.slice(n, { nil, { 0, 1 } }), shapes.of { 2, 6, 5, 40 }) end)
    end
  end)

  it("reshapes what is not dense, by strides where it can", function()
    local x = numpy.random(target.ctx, "float", { 6, 4, 10 })
    local call, node = open(x)
    local split = views.reshape(views.slice(node, { nil, nil, { 0, 6 } }), shapes.of { 3, 8, 1, 2, 3 })
    assert.equal(1, split.size)
    numpy.check(call:result(split), "x[:, :, :6].reshape(3, 8, 1, 2, 3)", { x = x })
    gives(x, "x.T.reshape(8, 30)[1:]",
      function(n) return views.slice(views.reshape(views.permute(n, { 3, 2, 1 }), shapes.of { 8, 30 }),
        { { 1, 7 } }) end)
  end)

  it("pads, rolls and joins by gathers, with arithmetic on both sides", function()
    local x = numpy.random(target.ctx, "int", { 9, 70 })
    gives(x, "np.roll(np.pad(x * x, ((1, 1), (0, 0)), 'edge'), -3, 1) + x[0]", function(n, call)
      local padded = views.take(apply.named(call, "square", n), 1, views.clamp(tree.index(shapes.of { 11 }, -1), 0, 8))
      local _, wrapped = views.divide(tree.index(shapes.of { 70 }, 3), 70)
      return apply.named(call, "add", views.take(padded, 2, wrapped), views.slice(n, { 0 }))
    end)
    gives(x, "np.concat([x, -x[:2]])", function(n, call)
      local function from(first, last) return views.clamp(tree.index(shapes.of { 11 }, first), 0, last) end
      return tree.select(apply.named(call, "less", views.coordinate(shapes.of { 11, 70 }, 1), 9),
        views.take(n, 1, from(0, 8)), views.take(apply.named(call, "negative", n), 1, from(-9, 1)))
    end)
  end)

  it("assigns to any places, however the two sides overlap", function()
    for _, case in ipairs {
      { { { 1, 38 }, { 1, 58 } }, { { 0, 38 }, { 2, 58 } }, "np.s_[1:39, 1:59]", "x[:38, 2:]" },
      { { nil, { 0, 30, 2 } }, { 3, { 0, 30 } }, "np.s_[:, ::2]", "x[3, :30]" },
      { { { 2, 3 } }, { { 1, 3 } }, "np.s_[2:5]", "x[1:4]" },
    } do
      local x = numpy.random(target.ctx, "float", { 40, 60 })
      local before, call, node = x:read(), open(x)
      call:assign(x, views.slice(node, case[2]), views.slice(tree.index(node.shape), case[1]))
      numpy.check(x, ("(y := x.copy(), y.__setitem__(%s, %s))[0]"):format(case[3], case[4]), { x = before })
    end
  end)

  it("moves vectors as they are", function()
    local x = numpy.random(target.ctx, "uchar", { 5, 7, 4 })
    local call, node = open(x:reinterpret("uchar4"):reshape(5, 7))
    numpy.check(call:result(views.permute(node, { 2, 1 })):reinterpret("uchar"):reshape(7, 5, 4),
      "x.transpose(1, 0, 2)",
      { x = x })
  end)

  it("gives a kernel the same values by groups of axes, one at a time, in runs and in packs", function()
    local x = numpy.random(target.ctx, "float", { 3, 16, 5, 8 })
    local call, node = open(x)
    local loader = call:loader(apply.named(call, "subtract", node, views.slice(node, { { 0, 1 }, nil, { 0, 1 } })),
      { groups = { { 2 }, {}, { 1, 3, 4 } } })
    local common, code = require("clw.internal.kernel_sources").common, loader.form:code("x")
    local kernel = call.context:kernel("#define WIDTH 4\n" .. common .. code.text .. [[
      kernel void test(global float *out, X_PARAMETERS) {
        long i = get_global_id(0);
        float values[BLOCK];
        x_run(X_ARGUMENTS, values, 120, i, 0, 0);
        for (int j = 0; j < 120; j++) out[i * 120 + j] = values[j];
        for (int j = 0; j < 120; j++) out[1920 + i * 120 + j] = x_at(X_ARGUMENTS, i, 0, j);
        for (int j = 0; j < 120 && x_is_packed(X_ARGUMENTS); j += 4) x_pack(X_ARGUMENTS, values + j, i, 0, j);
        for (int j = 0; j < 120 && x_is_packed(X_ARGUMENTS); j++) out[3840 + i * 120 + j] = values[j];
      }]])
    require("clw.core").private.bind_whole_buffers(kernel)
    local out = target.ctx:buffer("float", { shape = { 3, 16, 120 } })
    kernel(16, out, loader:arguments())
    numpy.check(out, "np.stack([(x - x[:1, :, :1]).transpose(1, 0, 2, 3).reshape(16, 120)] * 3)", { x = x })
  end)
end)

describe("the tree", function()
  local ctx
  setup(function() ctx = h.shared_context() end)

  it("divides by multiplying", function()
    for _, divisor in ipairs { 1, 2, 3, 7, 641, 65537, (1 << 31) - 1 } do
      local multiplier, shift = division.magic(divisor, false)
      for _, n in ipairs { 0, divisor - 1, divisor, (1 << 31) - 2, (1 << 31) - 1 } do
        assert.equal(n // divisor, 2 * n * (multiplier & 0xFFFFFFFF) >> 32 >> shift)
      end
    end
    local x = ctx:buffer("long", { 0, 6, 7, (1 << 40) - 1, 1 << 40, math.maxinteger })
    for _, divisor in ipairs { 1, 7, 1 << 40, (1 << 58) + 1 } do
      local call, node = open(x)
      numpy.check(call:result((views.divide(node, divisor))), "x // n", { x = x, n = divisor })
    end
  end)

  it("reaches past 2^31 elements", function()
    local call, node = open(ctx:buffer("long", { 5, 6, 7 }))
    local shape = shapes.of { 1 << 33, 3 }
    local sums = views.reshape(apply.named(call, "add", tree.index(shape), node), shapes.of { 3 << 33 })
    assert.same({ (3 << 33) + 4, (3 << 33) + 6 }, call:result(views.slice(sums, { { (3 << 33) - 2, 2 } })):totable())
  end)

  it("checks a script's indices", function()
    local call, x = open(ctx:buffer("float", { 10, 20, 30 }))
    local function take(values) return indices.checked(call, "the indices",
      call:operand("i", ctx:buffer("int", values)), 3, 1) end
    assert.same({ 30, 10 }, call:result(views.take(x, 1, take { 3, 1 })):totable())
    h.contains(h.raises("clw-out-of-range", take, { 1, 4 }).message, "element 2 of the indices is 4")
    h.contains(h.raises("clw-out-of-range", take, { -1, 2 }).message, "element 1 of the indices is -1")
  end)

  it("cuts a tree that is too large for one kernel", function()
    local call, x = open(ctx:buffer("long", { 1, 2 }))
    local sum = x
    for term = 1, 252 do sum = apply.named(call, "add", sum, term) end
    assert.same({ 1 + 126 * 253, 2 + 126 * 253 }, call:result(sum):totable())
  end)

  it("keeps a bounded number of plans, and the programs that are in use", function()
    local target = require("clw.internal.array.target").of(h.context())
    local recipe = { files = { "probe" }, defines = { ZEROS = "0" }, prelude = "#define describe(x) (int3)0" }
    local kernels, plans = target:build(recipe), setmetatable({}, { __mode = "k" })
    local function make() return {} end
    for number = 1, 3000 do
      plans[target:plan(make, number)] = true
      if number % 300 == 0 then assert.equal(kernels, target:build(recipe)) end
    end
    h.collect()
    local kept = 0
    for _ in pairs(plans) do kept = kept + 1 end
    assert.is_true(kept <= 513)
  end)

  it("refuses more operands than a kernel has room for, and says so", function()
    local small, variables = h.context(), {}
    require("clw.internal.array.target").of(small).parameter_bytes = 176
    local x = small:buffer("float", 20):fill(1)
    for at = 1, 10 do variables["v" .. at] = x:slice(at, at) end
    local sum = table.concat(h.list(10, function(at) return "v" .. at end), " + ")
    assert.equal("max_parameter_size", h.raises("clw-limit-exceeded", clw.ops.map, sum, variables).limit)
    local chain = variables.v1
    for at = 2, 10 do chain = chain + variables["v" .. at] end
    assert.equal(10, chain[1])
  end)

  it("finds the axis along which memory is contiguous", function()
    local call, x = open(ctx:buffer("float", { shape = { 8, 6 } }))
    local turned = views.permute(x, { 2, 1 })
    assert.equal(2, Loader.contiguous_axis(x))
    assert.equal(1, Loader.contiguous_axis(apply.named(call, "add", turned, views.slice(turned, { 0 }))))
  end)

  it("has bool, whose elements are Lua booleans and a kernel's uchar", function()
    local flags = ctx:buffer("bool", { true, false, false })
    ctx:kernel("kernel void f(global uchar *x) { x[2] = 7; }")(1, flags)
    assert.same({ true, false, true }, flags:totable())
    assert.same({ 2, { 1, 0, 1 } }, { flags:sum(), clw.array("int", flags):totable() })
    h.contains(tostring(flags), "{true, false, true}")
    h.raises("clw-invalid-argument", flags.fill, flags, 2)
    local path = h.temp_dir() .. "/flags.npy"
    clw.save(path, flags:fill(true))
    assert.same({ "uchar", true }, { clw.load(path).dtype, clw.load(path, { dtype = "bool" })[2] })
  end)
end)
