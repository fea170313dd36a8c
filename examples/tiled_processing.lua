-- Runs an ordinary kernel over a matrix that is larger than the device's memory, a few rows at a time.
local clw = require "clw"

local ROWS, COLUMNS = 300, 200
local ctx <close> = clw.context { budget = "128KiB" }

-- The kernel sees each tile as a whole matrix.
local weigh = ctx:kernel [[
  kernel void weigh(global const float *weights, global const float *x, global float *y) {
    size_t column = get_global_id(0), i = get_global_id(1) * get_global_size(0) + column;
    y[i] = weights[column] * x[i];
  }]]

local weights = clw.array("float", COLUMNS)
local x, y = clw.array("float", { shape = { ROWS, COLUMNS } }), clw.array("float", { shape = { ROWS, COLUMNS } })
for i = 1, #weights do weights[i] = i end
for i = 1, #x do x[i] = i end

-- Host arrays are cut into tiles; a buffer reaches every tile whole. Arrays from clw.open work in the same way.
print(clw.tile.plan(ctx, {}, x, clw.tile.output(y)))
print(clw.tile.run(weigh, {}, ctx:buffer(weights), x, clw.tile.output(y)))

for i = 1, #y do assert(y[i] == i * ((i - 1) % COLUMNS + 1)) end
