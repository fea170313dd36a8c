-- Counts primes on the device, one range after another, inside luv's event loop. A timer ticks meanwhile.
--   lua5.4 examples/event_loop.lua        (luv is lua-luv on Debian and Ubuntu)
local clw = require "clw"
local uv = require "luv"

local RANGE = 50000
local PRIMES_BELOW = { 5133, 9592, 13848, 17984 } -- each multiple of RANGE

local ctx <close> = clw.context()
local count_primes = ctx:kernel [[
  kernel void count_primes(uint first, global int *count) {
    uint n = first + get_global_id(0), divisor = 2;
    while (divisor * divisor <= n && n % divisor != 0) divisor++;
    if (n >= 2 && divisor * divisor > n) atomic_inc(count);
  }]]
local count, result = ctx:buffer("int", 1), clw.array("int", 1)

-- This is all that the loop needs to know of clw.
local watcher = uv.new_poll(clw.pollfd())
watcher:start("r", function() clw.poll() end)

local timer, ticks = uv.new_timer(), 0
timer:start(10, 10, function() ticks = ticks + 1 end)

local function search(step)
  count_primes(RANGE, (step - 1) * RANGE, count)
  count:read_async(result):on_complete(function()
    print(("%d primes below %d, after %d ticks"):format(result[1], step * RANGE, ticks))
    assert(result[1] == PRIMES_BELOW[step], "the count is wrong")
    if step < #PRIMES_BELOW then
      search(step + 1)
    else
      watcher:close()
      timer:close()
    end
  end)
end

search(1)
uv.run()
