-- The device must reduce data as the host does, which the other specs check against plain Lua.
local clw = require "clw"
local h = require "spec.support.helper"
local support = require "spec.seeing.support"

local NAN, INF = 0 / 0, math.huge
local COUNT = 96000 -- whole blocks, both as a line and as a matrix, so that few kernels are built

local function samples(dtype, count, seed)
  local list = h.list(count, function(i) return (i * seed + i // 1000) % 64 + 1 end)
  list[4321], list[count] = 119, 0
  if dtype == "float" or dtype == "half" then list[7], list[8], list[count - 1] = NAN, INF, -INF end
  return clw.array(dtype, list)
end

local function shown(m) return support.lines({ 80, 24 }, clw.show, m, { range = { 0.3, 64.1 } }) end

local function assert_same_figure(wanted, got)
  for name, list in pairs(wanted.layers[1]) do
    local other, differing = got.layers[1][name], 0
    for at, place in ipairs(type(list) == "table" and list or {}) do
      if not (math.abs(place - other[at]) < 1e-5 or place ~= place and other[at] ~= other[at]) then
        differing = differing + 1
      end
    end
    assert.same({ name, #list, 0 }, { name, #other, differing })
  end
end

describe("clw.show and clw.plot on a device", function()
  local ctx, x, y
  setup(function()
    ctx = h.shared_context { budget = "1MiB" }
    x, y = samples("float", COUNT, 7), samples("float", COUNT, 3)
  end)

  it("reduce a line, and bring only that to the host", function()
    local buffer <close> = ctx:buffer(y)
    ctx:finish()
    local report, figure = clw.profile(support.figure, buffer)
    assert_same_figure(support.figure(y), figure)
    local bytes = { kernel = 0, copy = 0, build = 0 }
    for _, row in ipairs(report) do bytes[row.kind] = bytes[row.kind] + row.bytes end
    assert.is_true(bytes.kernel >= y.size and bytes.copy < y.size / 8)
  end)

  it("reduce streams to cells, beside host arrays, with a budget that holds neither them nor the cells", function()
    local _ <close> = ctx:buffer("uchar", 700 << 10)
    assert_same_figure(support.figure { x = x, y = y, color = x },
      support.figure { x = ctx:stream(x), y = ctx:stream(y), color = x })
  end)

  it("reduce a matrix to means", function()
    local m = y:reshape(240, 400)
    assert.same(shown(m), shown(ctx:stream(m)))
  end)

  it("read a few elements, and refuse two contexts", function()
    assert.same(shown(y:slice(1, 9)), shown(ctx:buffer(y:slice(1, 9))))
    h.raises("clw-invalid-context", support.figure, { x = ctx:stream(x), y = h.context():stream(y) })
  end)

  h.soak_test("reduce every kind and type of memory, in the kernels of a GPU and without double too", function()
    for _, case in ipairs {
      { "uchar", "buffer" }, { "long", "stream" }, { "half", "buffer" }, { "float", "buffer", { debug = true } },
      { "float", "svm" }, { "float", "buffer", force = { shape = "gpu", chained = false, ptx = false } },
      { "float", "stream", force = { widest = "float" } },
    } do
      local own, count = h.context(case[3]), 301 * 333
      for name, forced in pairs(case.force or {}) do require("clw.internal.array.target").of(own)[name] = forced end
      local function placed(array)
        return case[2] == "svm" and own:svm(array, { fallback = true }) or own[case[2]](own, array)
      end
      local a, b = samples(case[1], count, 7), samples(case[1], count, 3)
      local there, also = placed(a), placed(b)
      assert_same_figure(support.figure(a, "xy"), support.figure(there, "xy"))
      assert_same_figure(support.figure({ x = a, y = b, color = a }, "y"),
        support.figure({ x = there, y = also, color = there }, "y"))
      assert.same(shown(a:reshape(301, 333)), shown(there:reshape(301, 333)))
      assert.same(shown(a:reshape(301, 111, 3)), shown(there:reshape(301, 111, 3)))
    end
  end)

  h.soak_test("never store a deferred result that is larger than the budget", function()
    local ramp = ctx:linspace(1, 100, 30000000)
    local figure = support.figure({ x = ramp, y = ramp:greater(50) }, "x")
    assert.same({ 0, 2 }, { figure.x.low, figure.x.high })
    h.contains(table.concat(shown(ramp:reshape(5000, 6000))), "from 1 to 100")
  end)
end)
