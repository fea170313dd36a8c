-- Lets heat spread through a plate from a hot edge and a warm patch, by explicit steps on slices.
--   lua5.4 examples/array_heat.lua [SIDE]
local clw = require "clw"
local ctx <close> = clw.context()
local n = math.floor(tonumber(arg[1]) or 64)

local u = ctx:zeros { n, n }
u[{ 1 }] = 100
u[{ { n // 2 + 1, n * 3 // 4 }, { n // 4 + 1, n // 2 } }] = 50

local inner, before, after = { 2, -2 }, { 1, -3 }, { 3, -1 }
for step = 1, 500 do
  local around = u[{ before, inner }] + u[{ after, inner }] + u[{ inner, before }] + u[{ inner, after }]
  u[{ inner, inner }] = u[{ inner, inner }] + 0.2 * (around - 4 * u[{ inner, inner }])
  if step % 100 == 0 then print(("step %d: mean %.4f, centre %.4f"):format(step, u:mean(), u[{ n // 2, n // 2 }])) end
end
