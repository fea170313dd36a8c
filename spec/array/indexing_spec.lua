local clw = require "clw"
local h = require "spec.support.helper"
local numpy = require "spec.array.numpy"

local function assigned(index, value)
  return ("(y := x.copy(), y.__setitem__(np.s_[%s], %s))[0]"):format(index, value)
end

local function fails(code, words, fn)
  local err = h.raises(code, fn)
  h.contains(err.message .. "\n" .. err.hint, words)
end

--- A position from 1, written either way.
local function either_end(position, length) return math.random(2) == 1 and position or position - length - 1 end

--- A number or a range for an axis, and the same in Python.
local function random_entry(length)
  local form = length == 0 and 1 or math.random(6)
  if form == 1 then return {}, ":" end
  local first, last, step = math.random(length), math.random(length), ({ 1, 1, 2, 3, -1, -2 })[math.random(6)]
  if form == 2 then return either_end(first, length), tostring(first - 1) end
  if form == 3 then return { either_end(first, length), step = step }, ("%d::%d"):format(first - 1, step) end
  if math.random(8) > 1 and (last - first) * step < 0 then first, last = last, first end
  return { either_end(first, length), either_end(last, length), step = step ~= 1 and step or nil },
    ("%d:%s:%d"):format(first - 1, step > 0 and last or last > 1 and last - 2 or "", step)
end

--- Reads and assigns one seeded form. With a context, some entries are index arrays or masks.
local function compare_random_form(ctx, dtype)
  local shape = h.list(math.random(4) == 1 and math.random(0, 8) or math.random(3), function() return 0 end)
  for axis = 1, #shape do shape[axis] = math.random(30) == 1 and 0 or math.random(#shape > 4 and 3 or 7) end
  local before = numpy.eval("random(dtype, shape, seed, False, False, False)",
    { dtype = dtype, shape = shape, seed = math.random(1000) })
  local x, key, words, variables = ctx and ctx:buffer(before) or clw.array(before), {}, {}, { x = before }
  local has_memory, has_mask = false, false
  for axis = 1, math.random(0, #shape) do
    local length, name = shape[axis], "i" .. axis
    if ctx and length > 0 and not has_memory and math.random(5) == 1 then
      key[axis], words[axis] = ctx:buffer("bool", h.list(length, function() return math.random(2) == 1 end)), name
      variables[name], has_memory, has_mask = key[axis], true, true
    elseif ctx and length > 0 and #shape < 8 and not has_mask and math.random(3) == 1 then
      local points = ({ { 4 }, { 3, 1 }, { 1 }, {} })[math.random(4)]
      key[axis], words[axis] = numpy.random(ctx, "long", points, { low = 1, high = length + 1 }), name .. " - 1"
      variables[name], has_memory = key[axis], true
    else
      key[axis], words[axis] = random_entry(length)
    end
  end
  local index = words[1] and table.concat(words, ", ") or "()"
  local got = x[key]
  numpy.check(got, ("x[%s]"):format(index), variables, { dtype = type(got) == "userdata" and dtype or nil })
  local extents = type(got) == "userdata" and { table.unpack(got.shape, math.random(2)) } or {}
  variables.v = numpy.eval("random(dtype, shape, 7, False, False, False)", { dtype = dtype, shape = extents })
  x[key] = ctx and ctx:buffer(variables.v) or variables.v
  numpy.check(x, assigned(index, "v"), variables)
end

numpy.each_target(function(target)
  it("agrees with NumPy on seeded forms", function()
    math.randomseed(target.main and 11 or 12)
    for _, dtype in ipairs(numpy.types(numpy.TYPES)) do
      for _ = 1, h.soak and 25 or 2 do compare_random_form(target.ctx, dtype) end
    end
  end)

  it("steps a stencil in place, on a view of SVM, and builds nothing for other places", function()
    local whole = target.ctx:svm(numpy.random(target.ctx, "float", { 41, 50 }), { fallback = true })
    local x = whole:rows(2)
    local before, builds = x:read(), 0
    x[{ { 2, -2 }, { 2, -2 } }] = x[{ { 1, -3 }, { 2, -2 } }]
    numpy.check(x, assigned("1:-1, 1:-1", "x[:-2, 1:-1]"), { x = before })
    local programs = require("clw.internal.array.target").of(target.ctx).programs
    for _ in pairs(programs) do builds = builds - 1 end
    before, x[{ { 3, 30 }, { 7, 40 } }] = x:read(), x[{ { 5, 32 }, { 1, 34 } }]
    numpy.check(x, assigned("2:30, 6:40", "x[4:32, :34]"), { x = before })
    for _ in pairs(programs) do builds = builds + 1 end
    assert.equal(0, builds)
  end)
end)

describe("indexing", function()
  local ctx, m
  setup(function() ctx = h.shared_context() end)
  before_each(function() m = ctx:buffer("int", h.sequence(12)):reshape(3, 4) end)

  it("gives a Lua value for a number in each dimension", function()
    m[{ -1, 1 }] = 40
    assert.same({ 7, 40, 40 }, { m[{ 2, 3 }], m[{ 3, -4 }], m[9] })
  end)

  it("gives the values of that moment, read-only", function()
    local row = m[{ 2 }]
    m[{}] = 0
    assert.same({ { 5, 6, 7, 8 }, 0 }, { row:totable(), m[5] })
    fails("clw-invalid-argument", "m[{2, 3}] = v", function() m[{ 2 }][1] = 3 end)
    fails("clw-invalid-argument", "read-only", function() row[{ { 1, 2 } }] = 3 end)
  end)

  it("picks and assigns by masks", function()
    local before, large, rows = m:read(), m:greater(6), ctx:buffer("bool", { true, false, true })
    assert.same({ { 7, 8, 9, 10, 11, 12 }, true }, { m[large]:totable(), m[large].readonly })
    numpy.check(m[{ rows }], "x[[0, 2]]", { x = m })
    m[large] = m[large] * 2
    numpy.check(m, "np.where(x > 6, x * 2, x)", { x = before })
    m[large] = 0
    m[{ rows, 1 }] = -1
    assert.same({ -1, 2, 3, 4, 5, 6, 0, 0, -1, 0, 0, 0 }, m:totable())
  end)

  it("picks points by index arrays that broadcast, and lets the last duplicate win", function()
    local i, j = ctx:buffer("long", { { 3 }, { 1 } }), ctx:buffer("long", { 4, 1, 4 })
    numpy.check(m[{ i, j }], "x[i - 1, j - 1]", { x = m, i = i, j = j })
    local flat = m:reshape(-1)
    numpy.check(flat[i], "[[3], [1]]", {})
    flat[j] = { -1, -2, -3 }
    assert.same({ -2, 2, 3, -3 }, flat:slice(1, 4):totable())
  end)

  it("puts the points first when a range parts their axes", function()
    local x, i = numpy.random(ctx, "int", { 2, 3, 4 }), ctx:buffer("long", { 4, 1 })
    numpy.check(x[{ 2, {}, i }], "x[1, :, i - 1]", { x = x, i = i })
  end)

  it("assigns by a key that is the memory itself", function()
    local order, flags = ctx:buffer("long", { 3, 1, 2 }), ctx:buffer("bool", { true, false, true })
    order[order] = { 7, 8, 9 }
    flags[flags] = { false, true }
    assert.same({ { 8, 9, 7 }, { false, false, true } }, { order:totable(), flags:totable() })
  end)

  it("converts what is assigned", function()
    local bytes = ctx:buffer("uchar", 3)
    bytes[{}] = ctx:buffer("int", { 1, 257, -1 })
    assert.same({ 1, 1, 255 }, bytes:totable())
    m[{ 1 }], m[{ 2 }], m[{ 3 }] = { { 4, 3, 2, 1 } }, clw.array("int", { 9, 8, 7, 6 }), 2.0
    assert.same({ 4, 3, 2, 1, 9, 8, 7, 6, 2, 2, 2, 2 }, m:totable())
    fails("clw-invalid-argument", "does not fit", function() bytes[{}] = 256 end)
    fails("clw-invalid-argument", "1.5", function() m[{ 1 }] = 1.5 end)
    fails("clw-invalid-argument", "astype", function() m[{ 1 }] = ctx:buffer("float", 4) end)
    fails("clw-invalid-argument", "axis 1 has the lengths 3 and 4", function() m[{ 1 }] = bytes end)
    assert.equal(4, m[1])
  end)

  h.soak_test("takes a mask over several dimensions", function()
    local x, mask = numpy.random(ctx, "int", { 2, 3, 4, 5 }), numpy.random(ctx, "bool", { 3, 4 })
    local before = x:read()
    numpy.check(x[{ {}, mask, { 2 } }], "x[:, k, 1:]", { x = x, k = mask })
    x[{ 2, mask, { 2 } }] = 0
    numpy.check(x, assigned("1, k, 1:", "0"), { x = before, k = mask })
  end)

  it("moves structs", function()
    local point = clw.struct("IndexedPoint", { { "x", "float" }, { "tag", "int" } })
    for _, points in ipairs { clw.array(point, { shape = { 2, 3 } }), ctx:buffer(point, { shape = { 2, 3 } }) } do
      points[{ {}, 2 }] = { x = 1.5, tag = 7 }
      assert.same({ 7, 0, 1.5 }, { points[{ {}, 2 }][2].tag, points[{ 2, 3 }].tag, points[{ 1, 2 }].x })
    end
  end)

  it("refuses positions outside", function()
    for _, key in ipairs { { 4 }, { 0 }, { 1, -5 }, { { 1, 4 } }, { { 0 } }, { {}, { -5, 2 } }, { 1e300 },
      { { math.mininteger, math.maxinteger } }, { ctx:buffer("long", { 1, 4 }) }, { ctx:buffer("long", { -1 }) } } do
      h.raises("clw-out-of-range", function() return m[key] end)
      h.raises("clw-out-of-range", function() m[key] = 0 end)
    end
    assert.same(h.sequence(12), m:totable())
    assert.same({ { 0, 4 }, { 3, 0 } }, { m[{ { 4 } }].shape, m[{ {}, { 3, 1 } }].shape })
  end)

  it("names the cure for a key that it does not take", function()
    local positions, bytes = ctx:buffer("long", { 1 }), ctx:buffer("uchar", { 1, 0, 1 })
    for words, key in pairs {
      ["m:take("] = { { 1, 2, 3 } }, ["too many"] = { 1, 2, 3 }, ["x:equal(y)"] = m == 1, ["equal"] = { true },
      ["m[{indices}]"] = positions, ['astype("bool")'] = { bytes }, ["could be a mask"] = bytes,
      ["m[{mask}]"] = ctx:buffer("bool", 3), ["lengths 4 and 3"] = { ctx:buffer("bool", 4) },
      ["braces of its own"] = { 1, 2, step = 2 }, ["other than 0"] = { { step = 0 } }, ["whole number"] = { 1.5 },
      ["not an integer type"] = { ctx:buffer("float", 1) }, ["ctx:buffer(array)"] = { clw.array("long", { 1 }) },
      ["do not broadcast"] = { ctx:buffer("long", { 1, 1 }), ctx:buffer("long", { 1, 1, 1 }) },
    } do
      fails("clw-invalid-argument", words, function() return m[key] end)
    end
    m:release()
    h.raises("clw-released", function() return m[{ 1 }] end)
  end)

  h.soak_test("reaches past 2^31 elements", function()
    local rows = (1 << 15) + 1
    h.needs(ctx.device.max_mem_alloc_size >= rows << 16, "a buffer of 2 GiB")
    local x <close> = ctx:buffer("uchar", { shape = { rows, 1 << 16 } })
    x[{ { 1, -1, step = 1 << 15 }, { -2 } }] = { { 1, 2 }, { 3, 4 } }
    assert.same({ 4, { 4, 2 } }, { x[#x], x[{ { step = -(1 << 15) }, -1 }]:totable() })
    assert.same({ 3, 1 }, x:reshape(-1)[ctx:buffer("long", { #x - 1, (1 << 16) - 1 })]:totable())
  end)
end)

describe("indexing of host arrays", function()
  it("agrees with NumPy on seeded forms", function()
    math.randomseed(13)
    for _, dtype in ipairs(numpy.TYPES) do
      for _ = 1, h.soak and 200 or 15 do compare_random_form(nil, dtype) end
    end
  end)

  it("converts as astype does, and is right however the sides overlap", function()
    for _, from in ipairs(numpy.TYPES) do
      local x = numpy.eval("random(dtype, [60], 5, False, False, True)", { dtype = from })
      for _, to in ipairs((from == "half" or from == "float" or from == "double") and numpy.FLOATS or numpy.TYPES) do
        local y = clw.array(to, 60)
        y[{}] = x
        numpy.check(y, "x.astype(y.dtype)", { x = x, y = y })
      end
    end
    local x = clw.array("int", h.sequence(6))
    x[{ { step = -1 } }] = x
    assert.same({ 6, 5, 4, 3, 2, 1 }, x:totable())
    fails("clw-invalid-argument", "ctx:buffer(array)", function() return x[clw.array("long", { 1 })] end)
  end)

  it("copies structs that hold pointers", function()
    local link = clw.struct("IndexedLink", { { "next", "IndexedLink*" }, { "tag", "int" } })
    local links = clw.array(link, { shape = { 2, 2 } })
    links[{ {}, 2 }] = { tag = 5 }
    assert.same({ 5, 0 }, { links[{ 2 }][2].tag, links[{ 2 }][1].tag })
  end)

  it("works on a mapped file, with no OpenCL", function()
    local path = h.temp_dir() .. "/grid.npy"
    clw.save(path, clw.array("short", h.sequence(6)):reshape(2, 3))
    local script = h.write_file(h.temp_dir() .. "/script.lua", [[
      local clw = require "clw"
      local grid = clw.open(..., "r+")
      grid[{ {}, 1 }] = grid[{ {}, -1 }]
      local column = clw.open(...)[{ {}, 2 }]
      print(#clw.devices(), column.readonly, column[2], (pcall(function() clw.open(arg[1])[{ 1 }] = 0 end)))]])
    local run = h.run({ h.lua, script, path }, { env = { OCL_ICD_VENDORS = h.temp_dir(), OCL_ICD_FILENAMES = false } })
    assert.equal("0\ttrue\t5\tfalse\n", h.exits(run).stdout)
    assert.same({ 3, 2, 3, 6, 5, 6 }, clw.load(path):totable())
  end)
end)
