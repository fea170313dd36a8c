-- A Monte Carlo of a share's price over a year: what becomes of the paths that never fall below a barrier?
--   lua5.4 examples/array_prices.lua [PATHS]
local clw = require "clw"
local ctx <close> = clw.context()
local paths, weeks, drift, volatility = math.floor(tonumber(arg[1]) or 5000), 52, 0.05, 0.3

local shocks = ctx:empty { paths, weeks }:random { dist = "normal", seed = 1 }
local returns = (drift - volatility ^ 2 / 2) / weeks + volatility / math.sqrt(weeks) * shocks
local prices = 100 * returns:cumulative_sum { axis = 2 }:exp()
local final = prices[{ prices:min { axis = 2 }:greater(80), -1 }]
print(("%d paths stay above 80, and end at %.3f on average"):format(#final, final:mean()))
print(("quantiles: 5%% %.3f, 50%% %.3f, 95%% %.3f"):format(table.unpack(final:quantile { 0.05, 0.5, 0.95 }:totable())))

local counts, edges = final:histogram { bins = 8, range = { 80, 240 } }
for bin = 1, #counts do
  local bar = ("#"):rep(100 * counts[bin] // #final)
  print(("%3.0f to %3.0f: %4d %s"):format(edges[bin], edges[bin + 1], counts[bin], bar))
end
