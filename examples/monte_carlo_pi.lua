-- Estimates pi from the share of random points that fall within a quarter circle, without writing a kernel.
--   lua5.4 examples/monte_carlo_pi.lua [POINTS]
local clw = require "clw"
local ops = clw.ops

local points = math.floor(tonumber(arg[1]) or 1e5)
local ctx <close> = clw.context()
local batch = math.min(points, 1 << 22)
local xs, ys = ctx:buffer("float", batch), ctx:buffer("float", batch)

local inside = 0
for done = 0, points - 1, batch do
  local count = math.min(batch, points - done)
  local x = ops.random(xs:slice(1, count), { seed = 2 * done })
  local y = ops.random(ys:slice(1, count), { seed = 2 * done + 1 })
  inside = inside + ops.reduce("x * x + y * y < 1", { x = x, y = y })
end

local estimate, deviation = 4 * inside / points, math.sqrt(math.pi * (4 - math.pi) / points)
print(("pi is about %.6f +- %.6f, from %d points on %s"):format(estimate, deviation, points, ctx.device.name))
assert(math.abs(estimate - math.pi) < 5 * deviation)
