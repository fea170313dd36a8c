-- The rate at which a device copies its own memory, which a kernel that does little else can hope to reach.
local clw = require "clw"
local private = require("clw.core").private

-- A driver's own copy may use only one of a CPU's cores.
local SOURCE = [[
kernel void copy(global const uint4 *from, global uint4 *to) { to[get_global_id(0)] = from[get_global_id(0)]; }]]
local ITEM_SIZE, GROWTH, RUNS = 16, 16, 3
-- Large enough to outgrow the caches, unless the device is so slow that a smaller one takes long.
local FIRST_SIZE, LAST_SIZE, LONG_SECONDS = 512 << 10, 128 << 20, 0.02

---@param kernel clw.Kernel
---@param size integer
---@return number seconds
local function best_time(kernel, size)
  local from <close> = kernel.context:buffer("uchar", size):fill(1)
  local to <close> = kernel.context:buffer("uchar", size)
  local best = math.huge
  for _ = 1, RUNS do
    best = math.min(best, kernel:launch(size // ITEM_SIZE, from:reinterpret("uint"), to:reinterpret("uint")).duration)
    if best > 10 * LONG_SECONDS then break end
  end
  return best
end

---It has a context of its own, so that it shows in no budget, trace or profile of the script's.
---@param device clw.Device
---@return number? bytes_per_second
local function measure(device)
  local ctx <close> = clw.context { device = device, debug = false, sanitize = false, protect = false }
  private.untrace(ctx)
  local kernel, rate, size = ctx:kernel(SOURCE), nil, FIRST_SIZE
  while size <= LAST_SIZE do
    local seconds = clw.try(best_time, kernel, size)
    if not seconds or seconds == 0 then break end
    rate, size = 2 * size / seconds, size * GROWTH
    if seconds > LONG_SECONDS then break end
  end
  return rate
end

---@type table<lightuserdata, number>
local known = {}

---Bytes read and written in a second, measured once; nil if the device has no room for that.
---@param device clw.Device
---@return number?
return function(device)
  known[device.handle] = known[device.handle] or clw.try(measure, device)
  return known[device.handle]
end
