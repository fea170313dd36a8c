-- How large one device's tiles are, and how many of them it holds at once. It asks the task what a tile of so many rows
-- needs of each array, so it plans clw.tile (task.lua) and passes over streams (stream/grid.lua) alike.
local checks = require "clw.internal.checks"
local private = require("clw.core").private
local limits = require "clw.limits"
local text = require "clw.internal.text"

local plan = {}

-- One tile going up, one in the kernel and one coming down.
local DEPTH = 3
-- The most that tiles take of the free memory, unless the smallest needs more.
local SAFE_PERCENT = 70
-- The fastest size for the widest array's tile (`make bench-tile BENCH_ARGS=sweep`). All arrays together get at most
-- twice that, which bounds pinned and resident memory.
local TILE_BYTES, SHARED_TILE_BYTES = 32 << 20, 16 << 20
-- Where a pass only reads shared memory, no stage has to stay in the cache, and fewer launches are faster.
local READ_TILE_BYTES = 64 << 20
-- Smaller data is still cut into this many tiles for each device, so that there is something to overlap and to share.
local MIN_TILES, MIN_TILE_BYTES, MIN_SHARE_BYTES = 8, 4 << 20, 64 << 10

---@class clw.internal.Plan
---@field rows integer A tile's own rows.
---@field capacity integer The same with the halo.
---@field tiles integer
---@field depth integer Tiles on the device at once.
---@field sizes integer[] The bytes of each stream's part of a tile.
---@field peak integer Those of all tiles together.

---@param sizes integer[]
---@return integer all
---@return integer widest
local function totals(sizes)
  local all, widest = 0, 0
  for _, size in ipairs(sizes) do all, widest = all + size, math.max(widest, size) end
  return all, widest
end

---@param task clw.internal.Tiled
---@param rows integer
---@param depth integer
---@return clw.internal.Plan
local function new_plan(task, rows, depth)
  rows = math.min(rows, task.total)
  local tiles, capacity = rows > 0 and -(-task.total // rows) or 0, math.min(rows + 2 * task.halo, task.total)
  local sizes = task:sizes(capacity)
  depth = math.min(depth, tiles)
  return { rows = rows, capacity = capacity, tiles = tiles, depth = depth, sizes = sizes, peak = depth * totals(sizes) }
end

---The most rows, halo included, whose sizes are accepted. It is 0 if there are none.
---@param task clw.internal.Tiled
---@param accepts fun(sizes: integer[], scratch: integer): boolean
---@return integer
local function largest_tile(task, accepts)
  local low, high = task.total, task.total
  while low > 0 and not accepts(task:sizes(low)) do low, high = low // 2, low - 1 end
  while low < high do
    local middle = high - (high - low) // 2
    if accepts(task:sizes(middle)) then low = middle else high = middle - 1 end
  end
  return low
end

---@param task clw.internal.Tiled
---@param ctx clw.Context
---@return integer
local function fastest_rows(task, ctx)
  local function rows_within(bytes)
    return largest_tile(task, function(sizes)
      local all, widest = totals(sizes)
      return math.max(widest, all // 2) <= bytes
    end)
  end
  local shared_bytes = task.only_reads and READ_TILE_BYTES or SHARED_TILE_BYTES
  local most = rows_within(ctx.device.host_unified_memory and shared_bytes or TILE_BYTES)
  local fair = task.total // (MIN_TILES * #task.contexts)
  local least = fair < most and rows_within(#task.contexts > 1 and MIN_SHARE_BYTES or MIN_TILE_BYTES) or 0
  -- A halo is computed twice, so it should be a small part of its tile.
  return math.max(math.min(most, math.max(fair, least)), 16 * task.halo, 1)
end

---The most rows that a tile can have, halo apart, if `depth` tiles must fit `memory` and each buffer `largest`.
---@param task clw.internal.Tiled
---@param ctx clw.Context
---@param memory integer
---@param largest integer
---@param depth integer
---@return integer
local function most_rows(task, ctx, memory, largest, depth)
  memory = math.min(memory, task.options.memory or memory)
  local constant = math.min(largest, ctx.device.max_constant_buffer_size)
  local capacity = largest_tile(task, function(sizes, scratch)
    for at, size in ipairs(sizes) do
      if size > (task.streams[at] and task.streams[at].constant and constant or largest) then return false end
    end
    return scratch <= largest and totals(sizes) <= (memory - scratch) // depth
  end)
  return capacity >= task.total and task.total or capacity - 2 * task.halo
end

---Gives up depth before it makes tiles tiny.
---@param task clw.internal.Tiled
---@param ctx clw.Context
---@param least integer
---@param wanted integer
---@param memory integer
---@param largest integer
---@return clw.internal.Plan?
local function plan_within(task, ctx, least, wanted, memory, largest)
  if wanted == task.total and most_rows(task, ctx, memory, largest, 1) == task.total then
    return new_plan(task, wanted, 1)
  end
  for depth = DEPTH, 1, -1 do
    local rows = math.min(wanted, most_rows(task, ctx, memory, largest, depth))
    if rows >= least and (depth == 1 or rows >= math.min(wanted, 2 * task.halo)) then
      return new_plan(task, task.options.rows and rows or task:round(rows), depth)
    end
  end
  return nil
end

---@param bytes integer
---@param percent integer
---@return integer
local function percent_of(bytes, percent) return bytes // 100 * percent + bytes % 100 * percent // 100 end

---Spilling can make room of all buffers but those that the work on a tile uses whole.
---@param task clw.internal.Tiled
---@param ctx clw.Context
---@param wanted integer
---@return integer
local function room_for_tiles(task, ctx, wanted)
  local left, seen = ctx.budget, {}
  for _, memory in ipairs(ctx.spill and task:untiled(ctx) or {}) do
    local root, _, size = private.locate(memory)
    if not seen[root] then seen[root], left = true, left - size end
  end
  return math.min(private.free_room(ctx, wanted), math.max(left, 0))
end

---Goes by the budget if the peak of that plan is free, so that sums are the same from run to run. Otherwise it takes
---the task's share of what is free, or failing that all of it.
---@param task clw.internal.Tiled
---@param ctx clw.Context
---@param least integer
---@return clw.internal.Plan?
---@return boolean by_budget
local function search(task, ctx, least)
  local wanted = task.options.rows and least or math.max(math.min(fastest_rows(task, ctx), task.total), least)
  local safe, free = limits.of(ctx), room_for_tiles(task, ctx, 2 * new_plan(task, wanted, DEPTH).peak)
  local share = task.options.memory and SAFE_PERCENT or task.share or SAFE_PERCENT
  local found = plan_within(task, ctx, least, wanted, percent_of(ctx.budget, share), safe.safe_alloc)
  if found and found.peak + select(2, task:sizes(found.capacity)) <= percent_of(free, math.min(2 * share, SAFE_PERCENT))
  then
    return found, true
  end
  return plan_within(task, ctx, least, wanted, percent_of(free, share), safe.safe_alloc)
    or plan_within(task, ctx, least, wanted, free, safe.max_mem_alloc_size), false
end

---Raises the error for a tile of `rows` that cannot be placed.
---@param task clw.internal.Tiled
---@param ctx clw.Context
---@param rows integer
local function refuse(task, ctx, rows)
  local device, smallest = ctx.device, new_plan(task, rows, 1)
  local free = ctx.spill and room_for_tiles(task, ctx, 0) or ctx.budget - ctx:memory().used
  local err = { code = "clw-gpu-oom", device = device.name, limit = "global_mem_size" }
  err.requested, err.available = smallest.peak + select(2, task:sizes(smallest.capacity)), free
  local room, cure = ("%s of the %s budget is free"):format(text.size(free), text.size(ctx.budget)), "raise the budget"
  if task.options.memory and task.options.memory < free then
    err.available, cure = task.options.memory, "raise the option memory"
    room = "the option memory allows " .. text.size(err.available)
  end
  for at, size in ipairs(smallest.sizes) do
    local limit = task.streams[at] and task.streams[at].constant and "max_constant_buffer_size" or "max_mem_alloc_size"
    if size > device[limit] then
      err.code, err.limit, cure = "clw-gpu-limit-exceeded", limit, "use another device"
      err.requested, err.available = size, device[limit]
      room = ("%s is %s"):format(limit, text.size(err.available))
    end
  end
  local fitting = most_rows(task, ctx, free, device.max_mem_alloc_size, 1) // task.multiple * task.multiple
  err.message = ("a tile of %s%s needs %s on '%s', but %s"):format(text.count(rows, task.unit),
    smallest.capacity > rows and " and its halo" or "", text.size(err.requested), device.name, room)
  err.hint = task.unit ~= "row" and "release other memory, or " .. cure
    or fitting > 0 and ("give rows = %d or fewer, or leave the option out"):format(fitting)
    or "reshape the arrays into shorter rows, or " .. cure
  checks.raise(err)
end

---The plan for no tiles.
---@return clw.internal.Plan
function plan.none() return { rows = 0, capacity = 0, tiles = 0, depth = 0, sizes = {}, peak = 0 } end

---@param task clw.internal.Tiled
---@param ctx clw.Context
---@return clw.internal.Plan
function plan.first(task, ctx)
  if task.total == 0 then return plan.none() end
  local asked = task.options.rows or 1
  local least = asked >= task.total and task.total or math.max(asked // task.multiple, 1) * task.multiple
  least = math.min(least, task.total)
  local found, by_budget = search(task, ctx, least)
  local cramped = found and (task.share and not by_budget or found.depth < math.min(DEPTH, found.tiles))
  if not found or cramped and ctx:memory().used > 0 and collectgarbage("isrunning") then
    collectgarbage()
    found = search(task, ctx, least)
  end
  return found or refuse(task, ctx, least) --[[@as clw.internal.Plan]]
end

---A plan that needs about half the memory, or nil if none needs less.
---@param task clw.internal.Tiled
---@param current clw.internal.Plan
---@return clw.internal.Plan?
function plan.smaller(task, current)
  local halved = task.keeps_tiles and current or new_plan(task, task:round(current.rows // 2), current.depth)
  if halved.peak < current.peak and (halved.rows >= task.halo or current.depth == 1) then return halved end
  if current.depth > 1 then return new_plan(task, current.rows, 1) end
  -- Tiles that still cover the whole array with their halo save nothing, but the next halving may.
  return halved.rows < current.rows and halved or nil
end

return plan
