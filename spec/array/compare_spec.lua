local clw = require "clw"
local h = require "spec.support.helper"
local ops = clw.ops

describe("ops.compare", function()
  local ctx
  setup(function() ctx = h.shared_context() end)

  it("accepts what is close, and equal special values", function()
    local values = { 1, 0 / 0, math.huge, 0 }
    local x = ctx:asarray(values)
    assert.same({ true }, { x:compare { 1.000005, 0 / 0, math.huge, -1e-9 } })
    assert.is_true(ops.compare(clw.array("float", values), x))
    assert.is_true(ctx:zeros(0):compare(ctx:zeros(0)))
    assert.is_true(x:compare({ 1.2, 0 / 0, math.huge, 0 }, { rtol = 0.17 }))
    assert.is_false(x:compare({ 1.2, 0 / 0, math.huge, 0 }, { rtol = 0.16 }))
    assert.is_true(x:compare({ 1, 0 / 0, math.huge, 2 }, { atol = 2 }))
    assert.equal(3, select(2, x:compare({ math.huge, 1, -math.huge, 0 }, { atol = 1e30 })).count)
  end)

  it("reports how many differ, the first and the worst", function()
    local agree, report = ctx:asarray { { 1.0, 2, 3 }, { 4, 5, 6 } }:compare { { 1, 2, 3.5 }, { 4, 15, 7 } }
    assert.is_false(agree)
    assert.same({ 3, 6 }, { report.count, report.total })
    assert.same({ index = 3, position = { 1, 3 }, got = 3, want = 3.5, error = 0.5 }, report.first)
    assert.same({ index = 5, position = { 2, 2 }, got = 5, want = 15, error = 10 }, report.worst)
    h.contains("" .. report, "3 of 6 elements differ", "first at {1, 3}: got 3, want 3.5", "worst at {2, 2}")
  end)

  it("compares integers exactly, also with one number", function()
    local x = ctx:asarray { math.maxinteger, math.maxinteger - 1, math.mininteger }
    local _, report = x:compare(math.maxinteger)
    assert.same({ 2, 2, 1, 3 }, { report.count, report.first.index, report.first.error, report.worst.index })
  end)

  it("does not broadcast, and needs a device", function()
    local agree, report = ops.compare(ctx:zeros { 2, 1 }, ctx:zeros(2))
    assert.is_false(agree)
    h.contains(tostring(report), "got {2, 1}, want {2}")
    h.contains(h.raises("clw-invalid-argument", ops.compare, { 1 }, clw.array("int", 1)).hint, "ctx:asarray")
    h.raises("clw-invalid-argument", ops.compare, ctx:zeros(1))
    h.raises("clw-invalid-argument", ops.compare, ctx:zeros(1), 0, { rtol = -1 })
  end)
end)
