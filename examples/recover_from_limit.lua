-- Catches clw-gpu-limit-exceeded, and reads from the error how much local memory would work.
local clw = require "clw"

local ctx <close> = clw.context { limits = { local_mem_size = "32KiB" } }

-- Each group sums its share of x, one window of local memory at a time.
local sum_shares = ctx:kernel [[
  kernel void sum_shares(global const int *x, int share, local int *window, int window_size, global int *sums) {
    x += get_group_id(0) * share;
    int sum = 0;
    for (int start = 0; start < share; start += window_size) {
      int count = min(window_size, share - start);
      for (int i = get_local_id(0); i < count; i += get_local_size(0)) window[i] = x[start + i];
      barrier(CLK_LOCAL_MEM_FENCE);
      if (get_local_id(0) == 0)
        for (int i = 0; i < count; i++) sum += window[i];
      barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (get_local_id(0) == 0) sums[get_group_id(0)] = sum;
  }]]

local SHARE, GROUP = 16384, 32
local sums = ctx:buffer("int", 2)
local x = ctx:buffer("int", #sums * SHARE)
x:fill(3)

---@param window_size integer
local function launch(window_size)
  sum_shares({ #sums * GROUP, group = GROUP }, x, SHARE, clw.local_mem("int", window_size), window_size, sums)
end

local ok, err = clw.try(launch, SHARE)
assert(not ok and err:is("clw-gpu-limit-exceeded") and err.limit == "local_mem_size")
print(err)

-- Whatever was requested beyond the window is local memory that the kernel needs for itself.
local window_size = (err.available - (err.requested - 4 * SHARE)) // 4
print(("\nRetrying with a window of %d elements"):format(window_size))
launch(window_size)
print(sums)
assert(sums[1] == 3 * SHARE and sums[2] == 3 * SHARE)
