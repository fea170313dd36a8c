local clw = require "clw"
local h = require "spec.support.helper"
local s = require "spec.ops.support"
local ops = clw.ops

local BUDGET = h.driver == "oclgrind" and 4096 or 64 * 1024
local LENGTH = BUDGET // 2 + 11 -- floats, so about twice the budget

describe("clw.ops on host arrays larger than the budget", function()
  local ctx, streamed, values, x
  setup(function()
    ctx = h.shared_context { budget = BUDGET }
    streamed, values = { context = ctx }, s.values("float", LENGTH)
    x = clw.array("float", values)
  end)
  after_each(function()
    h.collect()
    ctx:finish()
    assert.equal(0, ctx:memory().used)
  end)

  it("maps to a new host array, with i counting through the tiles", function()
    local result = ops.map("x * k + i", { x = x:reshape(1, LENGTH), k = 2 }, streamed)
    assert.same({ "array", { 1, LENGTH } }, { result.kind, result.shape })
    s.holds(h.list(LENGTH, function(at) return values[at] * 2 + at - 1 end), result)
  end)

  it("maps a file in place, and reports its progress", function()
    local path, last = h.temp_dir() .. "/x.npy", nil
    clw.save(path, x)
    local file <close> = clw.open(path, "r+")
    ops.map("x * k + i", { x = file, k = 2 }, { context = ctx, out = file, progress = function(done) last = done end })
    s.holds(h.list(LENGTH, function(at) return values[at] * 2 + at - 1 end), clw.load(path))
    assert.equal(LENGTH, last)

    local readonly <close> = clw.open(path)
    h.raises("clw-invalid-argument", ops.map, "x", { x = x }, { context = ctx, out = readonly })
  end)

  it("mixes host arrays with buffers", function()
    local length, sum = BUDGET // 2, 0
    for at = 1, length do sum = sum + values[at] * 3 end
    assert.equal(sum, ops.dot(x:slice(1, length), ctx:buffer("uchar", length):fill(3), streamed))
  end)

  it("reduces", function()
    local sum = 0
    for _, value in ipairs(values) do sum = sum + value end
    assert.same({ sum, sum / LENGTH }, { ops.sum(x, streamed), ops.mean(x, streamed) })
    assert.equal(LENGTH * (LENGTH - 1) // 2, ops.reduce("i", { x = x }, streamed))

    local marked = clw.array("float", x)
    marked[LENGTH // 2], marked[LENGTH] = 50, 50
    assert.same({ 50, LENGTH // 2 }, { ops.max(marked, streamed), ops.argmax(marked, streamed) })
    marked[LENGTH - 1] = 0 / 0
    assert.equal(LENGTH - 1, ops.argmax(marked, streamed))
    assert.equal(0, ops.sum(clw.array("float", 0), streamed))
  end)

  for _, dtype in ipairs { "float", "int" } do
    it("scans " .. dtype .. " in place", function()
      local items, sum = s.values(dtype, LENGTH), 0
      local array = clw.array(dtype, items)
      ops.scan(array, { context = ctx, out = array, exclusive = true })
      s.holds(h.list(LENGTH, function(at)
        sum = sum + (items[at - 1] or 0)
        return s.wrap(dtype, sum)
      end), array)
    end)
  end

  for dtype, size in pairs { float = 4, half = 2 } do
    it("multiplies matrices of " .. dtype .. " of which none fits", function()
      local side = math.ceil(math.sqrt(BUDGET / size)) + 1
      local a = clw.array(dtype, s.values(dtype, side * (side + 2), 1)):reshape(side, side + 2)
      local b = clw.array(dtype, s.values(dtype, (side + 2) * (side + 5), 2)):reshape(side + 2, side + 5)
      local path = h.temp_dir() .. "/c.npy"
      local c <close> = clw.open(path, "w", { dtype = dtype, shape = { side, side + 5 } })
      assert.is_true(math.min(a.size, b.size, c.size) > BUDGET)
      assert.equal(c, ops.matmul(a, b, { context = ctx, out = c }))
      assert.equal("True\n", s.numpy({ a = a, b = b, c = c }, "print((a.astype(float) @ b.astype(float) == c).all())"))
    end)
  end

  it("multiplies matrices of which not even a row fits #heavy", function()
    local sum = 0
    for _, value in ipairs(values) do sum = sum + value * value end
    s.holds({ sum }, ops.matmul(x:reshape(1, LENGTH), x:reshape(LENGTH, 1), streamed))
  end)

  it("refuses buffers of another context", function()
    h.raises("clw-invalid-context", ops.sum, h.context():buffer("float", 1), streamed)
  end)
end)
