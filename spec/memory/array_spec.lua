local clw = require "clw"
local h = require "spec.support.helper"
local kernels = require "spec.support.kernels"

describe("a host array", function()
  it("keeps its label and has an address that any vector type can start at", function()
    local a = clw.array("uchar", 3, { label = "pixels" })
    assert.equal("pixels", a.label)
    assert.equal(0, a.address % 128)
    assert.equal(a.address + 2, a:slice(3).address)
  end)

  it("has 0 to 8 dimensions", function()
    local scalar = clw.array("int", { shape = {} })
    assert.same({ 1, {} }, { #scalar, scalar.shape })
    assert.equal(256, #clw.array("int", { shape = h.list(8, 2) }))
  end)

  it("is zeroed even where an earlier one lay", function()
    for _, count in ipairs { 10, 100000, 1 << 21 } do
      local old = clw.array("int", count)
      old:fill(-1)
      old:release()
      assert.is_true(clw.array("int", count):tobytes() == ("\0"):rep(4 * count))
    end
  end)

  it("reports a request that no host can serve", function()
    local err = h.raises("clw-out-of-host-memory", clw.array, "uchar", 1 << 60)
    assert.equal(1 << 60, err.requested)
  end)

  it("is exact past 2^32 elements #heavy", function()
    local count = (1 << 32) + 16
    local huge <close> = clw.array("uchar", count)
    huge[count] = 7
    huge:slice(count - 2, count - 1):fill(5)
    assert.same({ count, count }, { #huge, huge.size })
    assert.same({ 0, 5, 5, 7 }, huge:slice(-4):totable())
    assert.same(h.list(16, 0), huge:slice(1, 16):totable())
    assert.equal(count - 4, huge:slice(-4).offset)
    assert.equal(7, huge:reshape(count // 16, 16):rows(-1)[16])
  end)

  it("takes values from a table through its metamethods", function()
    local squares = setmetatable({}, { __len = function() return 4 end, __index = function(_, i)
      return math.type(i) and i <= 4 and i * i or nil
    end })
    assert.same({ 1, 4, 9, 16 }, clw.array("int", squares):totable())
  end)

  it("is refused as a kernel argument, with the cure", function()
    local ctx = h.context()
    for _, host in ipairs { clw.array("int", 1), ctx:pinned("int", 1) } do
      local err = h.raises("clw-invalid-kernel-arg", kernels.of(ctx).add, 1, host, 1, 1)
      h.contains(err.message, "data")
      h.contains(err.hint, "ctx:buffer")
    end
  end)
end)

describe("a pinned array", function()
  it("does not count against the budget", function()
    local ctx = h.context { budget = "64KiB" }
    local pinned = ctx:pinned("uchar", 1 << 20)
    assert.same({ 1 << 20, 0 }, { pinned.size, ctx:memory().used })
  end)

  it("is zeroed when it comes from the pool", function()
    local ctx = h.context()
    local old = ctx:pinned("int", 1000)
    old:fill(-1)
    old:release()
    assert.same(h.list(1000, 0), ctx:pinned("int", 1000):totable())
  end)

  it("serves transfers of another context", function()
    local pinned, buffer = h.context():pinned("int", { 1, 2, 3 }), h.context():buffer("int", 3)
    buffer:write(pinned)
    buffer[1] = 9
    buffer:read_async(pinned)
    assert.same({ 9, 2, 3 }, pinned:totable())
  end)
end)
