-- Looks at a million noisy samples with one glitch among them. They are reduced on the device: to a line that still
-- shows the glitch, and folded into a matrix, to means in which the noise is gone. It needs gnuplot.
--   lua5.4 examples/plot_signal.lua [PLOT.png]
local clw = require "clw"
local ctx <close> = clw.context()

local seconds = ctx:linspace(0, 10, 1200 * 800)
local volts = ctx:empty(#seconds):random { dist = "normal", seed = 1 } * 0.1 + (seconds * 2):sin()
volts[654321] = 3

clw.plot(volts, { title = "One glitch", xlabel = "sample", ylabel = "volts", file = arg[1] })
clw.show(volts:reshape(800, 1200), { colormap = "coolwarm" })
