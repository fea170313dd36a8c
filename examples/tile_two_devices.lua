-- Shares one run between two devices; each takes tiles as fast as it finishes them.
-- With only one device, two contexts on it stand in. POCL_DEVICES="pthread pthread" gives PoCL two.
local clw = require "clw"

local SOURCE = [[
  kernel void collatz(global uint *steps, ulong first, global uint *longest) {
    uint count = 0;
    for (ulong n = first + get_global_id(0) + 1; n != 1; count++) n = n % 2 ? 3 * n + 1 : n / 2;
    steps[get_global_id(0)] = count;
    atomic_max(longest, count);
  }]]

-- A kernel and a buffer belong to one context, so each comes as a list with an entry for each device.
local devices, kernels, longest = clw.devices(), {}, {}
for i = 1, 2 do
  local ctx = clw.context(devices[i] or devices[1])
  kernels[i], longest[i] = ctx:kernel(SOURCE), ctx:buffer("uint", 1)
end

local steps = clw.array("uint", 10000)
print(clw.tile.run(kernels, { rows = 500 }, clw.tile.output(steps), clw.tile.offset, longest))

local most = math.max(longest[1][1], longest[2][1])
print(("The longest Collatz sequence from up to %d takes %d steps"):format(#steps, most))
assert(most == 261 and steps[6171] == 261 and steps[27] == 111)
