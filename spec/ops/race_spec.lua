local h = require "spec.support.helper"

-- Each operation over several tiles, with a last short one. Oclgrind reports on stderr, and still exits with 0.
local SCRIPT = [[
  local clw = require "clw"
  local ops, ctx = clw.ops, clw.context()
  assert(ctx.device.platform.name == "Oclgrind")
  require("clw.internal.array.target").of(ctx).shape = arg[1]
  local count = math.tointeger(arg[2])
  local all = ops.random(ctx:buffer("float", count + 1), { seed = 1 })

  for _, x in ipairs { all:slice(1, count), all:slice(2) } do
    local y = ops.map("x + i", { x = x })
    assert(ops.argmax(y) == count)
    assert(math.abs(ops.scan(x, { out = y })[count] / ops.sum(x) - 1) < 1e-5)
  end

  local keys = ops.random(ctx:buffer("ushort", count // 4), { seed = 2 })
  local values = ctx:buffer(keys)
  assert(ops.sort(keys, { values = values }):tobytes() == values:tobytes())

  for _, depth in ipairs { 16, 11 } do
    local a = all:slice(1, 36 * depth):reshape(36, depth)
    local product = ops.matmul(a, ops.transpose(a))
    assert(math.abs(product[#product] / ops.dot(a:rows(36), a:rows(36)) - 1) < 1e-5)
  end
]]

-- Oclgrind has only OpenCL 1.2. The device is also made to lack doubles.
local SORTING = [[
  local ctx = require("clw").context()
  local target = require("clw.internal.array.target").of(ctx)
  target.shape, target.widest = arg[1], "float"
  require("clw.internal.ops.radix_select").longest_sorted = 0
  local count = math.tointeger(arg[2])
  local x = ctx:buffer("uchar", count):random { seed = 1 }

  local places = x:greater(127):nonzero()[1]
  assert(#places == x:greater(127):sum() and x[places[#places] ] > 127)
  for _, length in ipairs { 5, count // 2 } do
    local rows = x:reshape(count // length, length)
    assert(rows[count - length + rows:argsort()[count] ] == rows:sorted()[count])
  end

  local few, indices = x:slice(1, 200), x:slice(1, 200):astype("int") // 64 + 1
  assert(ctx:buffer("int", 4):put(indices, few, { op = "add" }):sum() == few:sum())
  assert(ctx:buffer("uchar", 4):put(indices, few)[indices[200] ] == few[200])
  assert(x:histogram { bins = 7, range = { 0, 255 } }:sum() == count)
  assert(few:histogram { bins = { 0, 9, 255 }, weights = few }:sum() == few:sum())
  assert((few:astype("int") * 16):bincount { base = 0 }:sum() == 200)
  assert(x:quantile(1) == x:max() and few:isin(few:unique_values()):all())
]]

-- On a GPU these take each size of tile, the kernel for small matrices, and a split depth.
local PRODUCTS = [[
  local ctx = require("clw").context()
  local target = require("clw.internal.array.target").of(ctx)
  target.shape, target.widest = arg[1], "float"
  for _, sides in ipairs {
    { 125, 9, 126 }, { 64, 32, 64 }, { 32, 16, 32 }, { 127, 17, 13 }, { 16, 32, 128 }, { 3, 2051, 2 }, { 5, 35, 1 },
    { 1, 19, 37 },
  } do
    local m, k, n = table.unpack(sides)
    local a, b = ctx:buffer("float", m * k):fill(2), ctx:buffer("float", k * n):fill(1)
    local product = a:reshape(m, k):matmul(b:reshape(k, n))
    assert(product[1] == 2 * k and product[m * n] == 2 * k)
  end
]]

-- By rows and by columns, whole and split, with and without vector loads.
local ALONG_AXES = [[
  local ctx = require("clw").context()
  local target = require("clw.internal.array.target").of(ctx)
  target.shape, target.widest = arg[1], "float"
  local long = math.tointeger(arg[2])
  for _, shape in ipairs { { 2, long }, { long // 8, 20 }, { 3, 33, 5 } } do
    local x = ctx:buffer("uchar", { shape = shape }):random { seed = 1 }
    local total, greatest = x:sum(), x:max()
    for axis = 1, 2 do
      local along = { axis = axis }
      assert(math.abs(x:mean(along):sum() * shape[axis] / total - 1) < 1e-5)
      assert(x:take_along_axis(x:argmax { axis = axis, keepdims = true }, along):max() == greatest)
      assert(x:cumulative_sum(along):max(along):sum() == total)
    end
    assert(x:std { axis = 1 }:max() < 128)
  end
]]

local PLANTED_RACE = [[
  local ctx = require("clw").context()
  ctx:kernel("kernel void race(global int *x) { x[0] = get_global_id(0); }")(2, ctx:buffer("int", 1))
  ctx:finish()
]]

local function under_oclgrind(source, limits, ...)
  h.needs(h.run("command -v oclgrind").status == 0, "Oclgrind beside it")
  local script = h.write_file(h.temp_dir() .. "/script.lua", source)
  local env = { CLW_LIMITS = limits, CLW_DEVICE = false, LD_PRELOAD = false, OPENCL_LAYERS = false }
  return h.exits(h.run({ "oclgrind", "--data-races", "--uniform-writes", h.lua, script, ... }, { env = env })).stderr
end

describe("under Oclgrind's race detector #install", function()
  it("a race is reported", function() h.contains(under_oclgrind(PLANTED_RACE, false), "data race") end)

  it("clw.ops runs clean in groups of 64 with 16 KiB of local memory", function()
    assert.equal("", under_oclgrind(SCRIPT, "max_work_group_size=64,local_mem_size=16KiB", "gpu", 4500))
  end)

  it("sorts, selections, scatters and histograms run clean in groups of 64", function()
    assert.equal("", under_oclgrind(SORTING, "max_work_group_size=64,local_mem_size=16KiB", "gpu", 1100))
  end)

  h.soak_test("they also run clean in full groups, and in the shapes for CPUs", function()
    assert.equal("", under_oclgrind(SORTING, false, "gpu", 4400))
    assert.equal("", under_oclgrind(SORTING, false, "cpu", 33000))
  end)

  it("products run clean in both shapes", function()
    assert.equal("", under_oclgrind(PRODUCTS, false, "gpu"))
    assert.equal("", under_oclgrind(PRODUCTS, false, "cpu"))
  end)

  it("reductions and scans along axes run clean in groups of 64, without doubles", function()
    assert.equal("", under_oclgrind(ALONG_AXES, "max_work_group_size=64,local_mem_size=16KiB", "gpu", 2060))
  end)

  h.soak_test("those along axes also run clean in full groups, and in the shapes for CPUs", function()
    assert.equal("", under_oclgrind(ALONG_AXES, false, "gpu", 8200))
    assert.equal("", under_oclgrind(ALONG_AXES, false, "cpu", 17000))
  end)

  h.soak_test("clw.ops runs clean in full groups", function()
    assert.equal("", under_oclgrind(SCRIPT, false, "gpu", 17000))
  end)

  h.soak_test("clw.ops runs clean in the shapes for CPUs", function()
    assert.equal("", under_oclgrind(SCRIPT, false, "cpu", 17000))
  end)
end)
