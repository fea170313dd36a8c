-- One script for every device: it gets the best shared memory there is, or a plain buffer where there is none.
local clw = require "clw"

local ctx <close> = clw.context()
local square = ctx:kernel [[
  kernel void square(global float *values) {
    size_t i = get_global_id(0);
    values[i] *= values[i];
  }]]

local values = ctx:svm("float", 256, { mode = "best", fallback = true })
print(("%s gives the mode %q"):format(ctx.device.name, values.mode))

-- Indexing works in every mode, but on a plain buffer each element is a transfer. A map is quick in all of them.
do
  local view <close> = values:map("w")
  for i = 1, #view do view[i] = i end
end

square(#values, values)

for i, value in ipairs(values:totable()) do assert(value == i * i, "wrong square of " .. i) end
print(values)
