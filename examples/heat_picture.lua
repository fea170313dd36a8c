-- Lets heat spread from random spots over an insulated plate, and saves a picture of it. One kernel is written by hand,
-- and clw.ops does the rest.
--   lua5.4 examples/heat_picture.lua [PICTURE.png [SIDE [STEPS]]]
local clw = require "clw"
local ops = clw.ops

local path, side, steps = arg[1] or "heat.ppm", math.tointeger(arg[2]) or 64, math.tointeger(arg[3]) or 30
local ctx <close> = clw.context()
local diffuse = ctx:kernel [[
  kernel void diffuse(global const float *now, global float *next) {
    int x = get_global_id(0), y = get_global_id(1), side = get_global_size(0);
    float around = now[y * side + max(x - 1, 0)] + now[y * side + min(x + 1, side - 1)]
                 + now[max(y - 1, 0) * side + x] + now[min(y + 1, side - 1) * side + x];
    next[y * side + x] = 0.2f * (now[y * side + x] + around);
  }]]

local noise = ops.random(ctx:buffer("float", { shape = { side, side } }), { seed = 1 })
local plate = ops.map("noise < chance ? 1000 : 0", { noise = noise, chance = 20 / #noise })
local spare, heat = noise, ops.sum(plate)
for _ = 1, steps do
  diffuse({ side, side }, plate, spare)
  plate, spare = spare, plate
end
local hottest = ops.max(plate) --[[@as number]]
local left = ops.sum(plate) / heat --[[@as number]]
print(("after %d steps the hottest point has %.1f degrees, and the mean is %.2f"):format(steps, hottest,
  ops.mean(plate)))
assert(math.abs(left - 1) < 1e-3, "an insulated plate keeps its heat")

clw.save(path, plate, { range = { 0, hottest }, colormap = "inferno" })
assert(clw.load(path)[3 * ops.argmax(plate) - 2] > 250, "the hottest point is bright")
if arg[1] then
  print("saved " .. path)
else
  os.remove(path)
  print("name a .png, .jpg or .ppm file to keep the picture")
end
