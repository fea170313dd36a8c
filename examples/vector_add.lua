-- Adds two vectors on the device.
local clw = require "clw"

local ctx <close> = clw.context()
local add = ctx:kernel [[
  kernel void add(global const float *a, global const float *b, global float *sum) {
    size_t i = get_global_id(0);
    sum[i] = a[i] + b[i];
  }]]

local a, b = ctx:buffer("float", { 1, 2, 3, 4 }), ctx:buffer("float", { 10, 20, 30, 40 })
local sum = ctx:buffer("float", #a)
add(#sum, a, b, sum) -- the range, then the kernel's own arguments
print(sum) -- reading waits for the kernel

for i, value in ipairs(sum:read()) do assert(value == 11 * i) end
