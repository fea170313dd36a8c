local clw = require "clw"
local h = require "spec.support.helper"
local numpy = require "spec.array.numpy"
local ops = clw.ops

local CORRELATE = "np.tensordot(np.lib.stride_tricks.sliding_window_view(np.pad(x.astype(float), "
  .. "[(n // 2, (n - 1) // 2) for n in w.shape], %s), w.shape), w.astype(float), w.ndim)"

local function fails(words, fn, ...)
  local err = h.raises("clw-invalid-argument", fn, ...)
  h.contains(err.message .. "\n" .. err.hint, words)
end

numpy.each_target(function(target)
  it("transposes in tiles of every shape", function()
    for dtype, shape in numpy.sample(numpy.TYPES, { { 131, 70 }, { 1500, 3 }, h.soak and { 3, 1500 } or nil }) do
      local x = numpy.random(target.ctx, dtype, shape)
      numpy.check(x:transpose(), "x.T", { x = x }, { dtype = dtype })
    end
    local x = numpy.random(target.ctx, "float", { 2, 40, 3, 35 })
    numpy.check(x:permute_dims { 1, 4, 3, 2 }, "x.transpose(0, 3, 2, 1)", { x = x })
  end)

  it("correlates", function()
    local cases = { { { 40, 70 }, { 3, 4 }, "reflect" } }
    if h.soak or not target.main then cases[2] = { { 5, 7 }, { 19, 23 }, "reflect" } end
    for _, mode in ipairs(h.soak and { "constant", "edge", "reflect", "wrap" } or {}) do
      for _, pair in ipairs { { { 3000 }, { 700 } }, { { 1 }, { 3 } }, { { 30, 40, 3 }, { 5, 5, 1 } }, { {}, {} },
        { { 2, 1, 3, 2, 1, 2, 2, 3 }, { 2, 1, 1, 3, 2, 1, 1, 2 } } } do
        cases[#cases + 1] = #pair[1] > 0 and { pair[1], pair[2], mode } or nil
      end
    end
    for dtype, case in numpy.sample({ "float", "uchar", "double", "half" }, cases) do
      local x = numpy.random(target.ctx, dtype, case[1])
      local w = numpy.random(target.ctx, dtype, case[2], { low = 0, high = 2 })
      numpy.check(x:correlate(w, { mode = case[3] }), CORRELATE:format("'" .. case[3] .. "'"), { x = x, w = w },
        { dtype = dtype == "uchar" and "float" or dtype, atol = 1e-3, ulps = 8, zeros = false })
    end
  end)
end)

describe("the shape functions", function()
  local ctx
  setup(function() ctx = h.shared_context() end)

  --- Checks a function on the first shape, and in a soak on all of them and in every type.
  local function gives(expression, fn, ...)
    for dtype, shape in numpy.sample(h.soak and numpy.TYPES or { "int" }, h.soak and { ... } or { (...) }) do
      local x = numpy.random(ctx, dtype, shape)
      local got = fn(x)
      numpy.check(got, expression, { x = x }, { dtype = dtype })
      assert.is_true(got.readonly)
    end
  end
  local EIGHT, EMPTY = { 2, 1, 3, 2, 1, 2, 2, 3 }, { 3, 0, 2 }

  it("add, remove and stretch axes", function()
    gives("x[:, None, ..., None]", function(x) return x:expand_dims { 2, -1 } end, { 3, 4 }, { 0 })
    gives("x[None]", ops.expand_dims, { 3, 4 }, {})
    gives("x.squeeze(1)", function(x) return x:squeeze { axis = 2 } end, { 1, 1, 4 }, EIGHT)
    gives("x.squeeze()", ops.squeeze, { 1, 3, 1 }, EIGHT)
    gives("np.broadcast_to(x, (2, 3, 4))", function(x) return x:broadcast_to { 2, 3, 4 } end, { 4 }, { 3, 1 }, {})
    local a, b = numpy.random(ctx, "int", { 4 }), numpy.random(ctx, "int", { 3, 4 })
    numpy.check(ops.broadcast_arrays(a, b), "np.broadcast_arrays(a, b)", { a = a, b = b })
    numpy.check(b:unstack(), "list(b)", { b = b })
    assert.same({ { 5, 3, 0 }, {} }, { ops.broadcast_shapes({ 3, 1 }, { 5, 1, 0 }, {}), ops.broadcast_shapes() })
    assert.is_true(ops.reshape(b, { 2, -1 }):overlaps(b))
  end)

  it("reverse and reorder axes", function()
    gives("np.flip(x)", ops.flip, { 3, 4 }, {}, EMPTY, EIGHT)
    gives("np.flip(x, -1)", function(x) return x:flip { axis = -1 } end, { 12 }, EIGHT)
    gives("np.moveaxis(x, (0, -1), (1, 0))", function(x) return x:moveaxis({ 1, -1 }, { 2, 1 }) end, { 2, 3, 4 }, EIGHT)
    gives("x.swapaxes(-1, -2)", ops.matrix_transpose, { 6, 4 }, EMPTY, EIGHT)
  end)

  it("join arrays", function()
    gives("np.concatenate([x, x[:, :1], x[:, :0], x], 1)",
      function(x) return ops.concat({ x, x[{ {}, { 1, 1 } }], x[{ {}, { 1, 0 } }], x }, { axis = 2 }) end,
      { 3, 4 }, { 0, 2 }, EIGHT)
    gives("np.stack([x, np.flip(x)], -1)", function(x) return ops.stack({ x, x:flip() }, { axis = -1 }) end,
      { 5 }, {}, EMPTY)
    gives("np.concatenate([x] * 9, None)", function(x)
      return ops.concat(h.list(9, function() return x end), { axis = false })
    end, { 3, 4 }, {}, EMPTY)
    numpy.check(ops.concat { ctx:buffer("uchar", { 200 }), ctx:buffer("char", { -1 }) }, "[200, -1]", {},
      { dtype = "short" })
  end)

  it("tile, repeat and roll", function()
    gives("np.tile(x, (2, 1, 3))", function(x) return x:tile { 2, 1, 3 } end, { 3, 4 }, {}, EMPTY, EIGHT)
    gives("np.tile(x, 0)", function(x) return x:tile(0) end, { 3, 4 })
    gives("np.repeat(x, 3)", function(x) return x:repeat_(3) end, { 3, 4 }, {}, EMPTY)
    gives("np.repeat(x, 0, 1)", function(x) return x:repeat_(0, { axis = 2 }) end, { 3, 4 })
    gives("np.repeat(x, [2, 0, 3], 0)", function(x) return x:repeat_({ 2, 0, 3 }, { axis = 1 }) end, { 3, 4 }, EMPTY)
    gives("np.roll(x, -17)", function(x) return x:roll(-17) end, { 3, 4 }, {}, EMPTY)
    gives("np.roll(x, (1, -5, 3), (0, -1, 0))", function(x) return x:roll({ 1, -5, 3 }, { axis = { 1, -1, 1 } }) end,
      { 3, 4 }, EMPTY, EIGHT)
  end)

  it("pad in each mode, by more than the array's own length", function()
    for _, mode in ipairs { "constant", "edge", "reflect", "wrap" } do
      gives(("np.pad(x, ((0, 1), (9, 9)), '%s')"):format(mode),
        function(x) return x:pad({ { 0, 1 }, 9 }, { mode = mode }) end, { 3, 4 }, { 1, 1 })
    end
    numpy.check(ctx:buffer("int", 0):pad(1, { value = 7 }), "[7, 7]", {})
  end)

  it("take by any integers, from either base", function()
    local x, bytes = numpy.random(ctx, "int", { 256, 4 }), numpy.random(ctx, "uchar", { 2, 5 })
    numpy.check(x:take(bytes, { axis = 1, base = 0 }), "x[i]", { x = x, i = bytes })
    numpy.check(x:take({ -1, 1, 1 }, { axis = 2 }), "x[:, [-1, 0, 0]]", { x = x })
    local order = numpy.random(ctx, "long", { 256, 3 }, { low = 1, high = 5 })
    numpy.check(x:take_along_axis(order), "np.take_along_axis(x, i - 1, 1)", { x = x, i = order })
    h.raises("clw-out-of-range", ops.take, x, { 5 }, { axis = 2 })
    h.raises("clw-out-of-range", ops.take_along_axis, x, order, { base = 0 })
  end)

  it("take differences", function()
    local x = numpy.random(ctx, "int", { 3, 9 })
    numpy.check(x:diff { axis = 1 }, "np.diff(x, axis=0)", { x = x }, { dtype = "int" })
    numpy.check(x:diff { prepend = 0, append = x }, "np.diff(x, prepend=np.int32(0), append=x)", { x = x })
    numpy.check(x:diff { n = 1 << 40 }, "x[:, :0]", { x = x })
    if h.soak then numpy.check(x:diff { n = 7 }, "np.diff(x, 7)", { x = x }) end
  end)

  it("correlate a large picture in place of padding it", function()
    h.needs(h.driver ~= "oclgrind", "speed")
    local x, w = numpy.random(ctx, "float", { 1030, 1020 }), numpy.random(ctx, "float", { 3, 2 })
    numpy.check(x:correlate(w, { value = 2 }), CORRELATE:format("constant_values=2"), { x = x, w = w }, { atol = 1e-4 })
  end)

  it("say what does not fit", function()
    local x, v = ctx:buffer("int", { shape = { 3, 4 } }), ctx:buffer("int", 3)
    fails("{3, 4} and {3} do not join", ops.concat, { x, v })
    fails("axis 2 has the lengths 4 and 1", ops.concat, { x, v:reshape(3, 1) })
    fails("a list of memory", ops.concat, x)
    fails("is empty", ops.stack, {})
    fails("ops.concat", ops.stack, { x, v })
    fails("does not have the length 1", ops.squeeze, x, 1)
    fails("no axis 4", ops.expand_dims, x, 4)
    fails("given twice", ops.permute_dims, x, { 1, 1 })
    fails("too few", ops.permute_dims, x, { 1 })
    fails("does not broadcast to {3}", ops.broadcast_to, x, { 3 })
    fails("needs an axis", ops.take, x, { 1 })
    fails("keepdims", ops.take_along_axis, x, { 1, 1, 1 })
    fails("0 or more", ops.repeat_, x, -1)
    fails("one for each axis", ops.roll, x, { 1, 2 })
    fails("{{1, 2}}", ops.pad, v, { 1, 2 })
    fails("takes no value", ops.pad, v, 1, { mode = "edge", value = 1 })
    fails("nothing to repeat", ops.pad, v:slice(1, 0), 1, { mode = "wrap" })
    fails("expand_dims", ops.correlate, x, { 1, 2, 1 })
    h.raises("clw-invalid-size", ops.tile, x, { 1 << 40, 1 << 40 })
    h.raises("clw-invalid-size", ops.repeat_, x, 1 << 59)
  end)
end)
