-- A small operation takes as long as the host needs to describe it, so that work is counted. The limits lie about a
-- tenth above today's counts.
local clw = require "clw"
local h = require "spec.support.helper"

describe("the Lua instructions of", function()
  local ctx
  setup(function() ctx = h.shared_context() end)

  local function assert_at_most(limit, step)
    local rounds, total = 50, 0
    for _ = 1, 3 do step() end
    debug.sethook(function() total = total + 1 end, "", 1)
    for _ = 1, rounds do step() end
    debug.sethook()
    local count = total // rounds
    assert(count > 0 and count <= limit, ("%d instructions, and the limit is %d"):format(count, limit))
  end

  it("two operators and an assignment are few", function()
    local x, y = ctx:buffer("float", 64):fill(1), ctx:buffer("float", 64)
    assert_at_most(840, function() y[{}] = x * 2 + y end)
    assert.equal(2 * 53, y[64])
  end)

  it("a stencil by slices are few", function()
    local u = ctx:buffer("float", { shape = { 16, 16 } }):fill(1)
    local inner, before, after = { 2, -2 }, { 1, -3 }, { 3, -1 }
    assert_at_most(5200, function()
      u[{ inner, inner }] = 0.25 * (u[{ before, inner }] + u[{ after, inner }] + u[{ inner, before }]
        + u[{ inner, after }])
    end)
    assert.equal(1, u[{ 8, 8 }])
  end)

  it("a small product are few", function()
    local a, product = ctx:buffer("float", { shape = { 8, 8 } }):fill(1), nil
    assert_at_most(ctx.device.type == "cpu" and 1580 or 2200, function() product = clw.ops.matmul(a, a) end)
    assert.equal(8, product[64])
  end)
end)
