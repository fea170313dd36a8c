-- Planning and streaming when the memory at hand is not plain, or not yet free.
local clw = require "clw"
local h = require "spec.support.helper"
local kernels = require "spec.support.kernels"

local TWICE = "kernel void twice(global int *x) { x[get_global_id(0)] *= 2; }"

describe("memory that a running command still holds after its release", function()
  local ctx, twice
  before_each(function()
    ctx = h.context { budget = "1MiB" }
    twice = ctx:kernel(TWICE)
    local k = kernels.of(ctx)
    local all <close> = ctx:buffer("int", 1 << 18)
    k.fill(1, all, 1, 1, k.slow)
  end)

  it("counts as room for limits.fits", function() assert.is_true(clw.limits.fits(ctx, "1MiB")) end)

  it("counts as room for a tiled run", function()
    local x = clw.array("int", { 1, 2, 3 })
    assert.equal(1, clw.tile.run(twice, {}, x).tiles)
    assert.same({ 2, 4, 6 }, x:totable())
  end)
end)

describe("a tiled run", function()
  it("takes a map of a buffer", function()
    local ctx = h.context()
    local buffer = ctx:buffer("int", { 1, 2, 3 })
    local map = buffer:map()
    clw.tile.run(ctx:kernel(TWICE), { rows = 2 }, map)
    map:release()
    assert.same({ 2, 4, 6 }, buffer:totable())
  end)

  it("refuses elements with pointers", function()
    local ctx, link = h.context(), clw.struct("link", { { "next", "link*" } })
    h.contains(h.raises("clw-invalid-argument", clw.tile.plan, ctx, {}, clw.array(link, 4)), "pointers")
  end)
end)
