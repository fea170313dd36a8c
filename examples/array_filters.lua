-- Blurs a dim and noisy picture of a disc, finds its edges with Sobel's filter, and equalizes its histogram.
--   lua5.4 examples/array_filters.lua [SIDE [OUTPUT.png]]
local clw = require "clw"
local ctx <close> = clw.context()
local n = math.floor(tonumber(arg[1]) or 128)

local x = ctx:linspace(-1, 1, n)
local disc = (x ^ 2 + x:expand_dims(2) ^ 2):less(0.4)
local picture = (disc * 40.0 + ctx:empty { n, n }:random { seed = 1 } * 30 + 90):astype("uchar")

local bell = ctx:asarray { 1.0, 4, 6, 4, 1 } / 16
local blurred = picture:correlate(bell:expand_dims(2) * bell, { mode = "edge" })
print(("the blur lowers the deviation from %.3f to %.3f"):format(picture:std(), blurred:std()))

local sobel = ctx:asarray { { -1.0, 0, 1 }, { -2, 0, 2 }, { -1, 0, 1 } }
local across = blurred:correlate(sobel, { mode = "edge" })
local edges = across:hypot(blurred:correlate(sobel:transpose(), { mode = "edge" }))
print(("%d pixels lie on an edge; the steepest has %.2f"):format(edges:greater(60):sum(), edges:max()))

local levels = blurred:astype("uchar")
local darker = levels:reshape(-1):bincount { length = 256, base = 0 }:cumulative_sum()
local equalized = (darker * 255 // #levels):astype("uchar"):take(levels, { base = 0 })
print(("equalizing raises the deviation to %.3f"):format(equalized:std()))
if arg[2] then clw.save(arg[2], equalized) end
