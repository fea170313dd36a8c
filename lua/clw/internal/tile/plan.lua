-- How large one device's tiles are, and how many of them it holds at once.
local checks = require "clw.internal.checks"
local private = require("clw.core").private
local limits = require "clw.limits"
local text = require "clw.internal.text"

local plan = {}

-- One tile going up, one in the kernel and one coming down.
local DEPTH = 3
-- The fastest size for the widest array's tile (`make bench-tile BENCH_ARGS=sweep`). All arrays together get at most
-- twice that, which bounds pinned and resident memory.
local TILE_BYTES, SHARED_TILE_BYTES = 32 << 20, 16 << 20
-- Smaller data is still cut into this many tiles for each device, so that there is something to overlap and to share.
local MIN_TILES, MIN_TILE_BYTES, MIN_SHARE_BYTES = 8, 4 << 20, 64 << 10

---@class clw.internal.Plan
---@field rows integer A tile's own rows.
---@field capacity integer The same with the halo.
---@field tiles integer
---@field depth integer Tiles on the device at once.
---@field peak integer Their bytes.

---@param task clw.internal.TileTask
---@return integer all The bytes in one row of all streams.
---@return integer widest The same for the widest stream.
local function row_bytes(task)
  local all, widest = 0, 0
  for _, stream in ipairs(task.streams) do
    all, widest = all + stream.row_bytes, math.max(widest, stream.row_bytes)
  end
  return all, widest
end

---@param task clw.internal.TileTask
---@param rows integer
---@param depth integer
---@return clw.internal.Plan
local function new_plan(task, rows, depth)
  rows = math.min(rows, task.total)
  local tiles, capacity = rows > 0 and -(-task.total // rows) or 0, math.min(rows + 2 * task.halo, task.total)
  depth = math.min(depth, tiles)
  return { rows = rows, capacity = capacity, tiles = tiles, depth = depth, peak = depth * capacity * row_bytes(task) }
end

---A legal number of rows, a little under `rows`, that gives the kernel a round count: it then has large groups to
---choose from, and tiles start at aligned addresses.
---@param task clw.internal.TileTask
---@param rows integer
---@return integer
function plan.round(task, rows)
  if rows >= task.total then return task.total end
  local step = task.multiple
  if task.group_rows % step == 0 and task.group_rows <= rows then step = task.group_rows end
  while step < 1024 and step * 8 <= rows do step = step * 2 end
  return math.max((rows + 2 * task.halo) // step * step - 2 * task.halo, task.multiple)
end

---@param task clw.internal.TileTask
---@param ctx clw.Context
---@return integer
local function fastest_rows(task, ctx)
  local bytes = ctx.device.host_unified_memory and SHARED_TILE_BYTES or TILE_BYTES
  local all, widest = row_bytes(task)
  local width = math.max(widest, all // 2, 1)
  local fair = task.total // (MIN_TILES * #task.contexts)
  local least = (#task.contexts > 1 and MIN_SHARE_BYTES or MIN_TILE_BYTES) // width
  -- A halo is computed twice, so it should be a small part of its tile.
  return math.max(math.min(bytes // width, math.max(fair, least)), 16 * task.halo, 1)
end

---The most rows that a tile can have, halo apart, if `depth` tiles must fit `memory` and each buffer `largest`.
---@param task clw.internal.TileTask
---@param ctx clw.Context
---@param memory integer
---@param largest integer
---@param depth integer
---@return integer
local function most_rows(task, ctx, memory, largest, depth)
  local capacity = math.min(memory, task.options.memory or memory) // depth // math.max(row_bytes(task), 1)
  for _, stream in ipairs(task.streams) do
    local limit = stream.constant and math.min(largest, ctx.device.max_constant_buffer_size) or largest
    if stream.row_bytes > 0 then capacity = math.min(capacity, limit // stream.row_bytes) end
  end
  return capacity >= task.total and task.total or capacity - 2 * task.halo
end

---Stays within the safe limits if it can, else uses all that is free; gives up depth before it makes tiles tiny.
---@param task clw.internal.TileTask
---@param ctx clw.Context
---@param least integer
---@return clw.internal.Plan?
local function search(task, ctx, least)
  local wanted = task.options.rows and least or math.max(math.min(fastest_rows(task, ctx), task.total), least)
  local safe, free = limits.of(ctx), private.free_room(ctx, 2 * new_plan(task, wanted, DEPTH).peak)
  local safe_room = math.min(safe.safe_memory, free // 10 * 7 + free % 10 * 7 // 10)
  for _, room in ipairs { { safe_room, safe.safe_alloc }, { free, safe.max_mem_alloc_size } } do
    if wanted == task.total and most_rows(task, ctx, room[1], room[2], 1) == task.total then
      return new_plan(task, wanted, 1)
    end
    for depth = DEPTH, 1, -1 do
      local rows = math.min(wanted, most_rows(task, ctx, room[1], room[2], depth))
      if rows >= least and (depth == 1 or rows >= math.min(wanted, 2 * task.halo)) then
        return new_plan(task, task.options.rows and rows or plan.round(task, rows), depth)
      end
    end
  end
  return nil
end

---Raises the error for a tile of `rows` that cannot be placed.
---@param task clw.internal.TileTask
---@param ctx clw.Context
---@param rows integer
local function refuse(task, ctx, rows)
  local device, smallest = ctx.device, new_plan(task, rows, 1)
  local free = ctx.budget - ctx:memory().used
  local err = { code = "clw-gpu-oom", device = device.name, limit = "global_mem_size" }
  err.requested, err.available = smallest.peak, free
  local room, cure = ("%s of the %s budget is free"):format(text.size(free), text.size(ctx.budget)), "raise the budget"
  if task.options.memory and task.options.memory < free then
    err.available, cure = task.options.memory, "raise the option memory"
    room = "the option memory allows " .. text.size(err.available)
  end
  for _, stream in ipairs(task.streams) do
    local limit = stream.constant and "max_constant_buffer_size" or "max_mem_alloc_size"
    if smallest.capacity * stream.row_bytes > device[limit] then
      err.code, err.limit, cure = "clw-gpu-limit-exceeded", limit, "use another device"
      err.requested, err.available = smallest.capacity * stream.row_bytes, device[limit]
      room = ("%s is %s"):format(limit, text.size(err.available))
    end
  end
  local fitting = most_rows(task, ctx, free, device.max_mem_alloc_size, 1) // task.multiple * task.multiple
  err.message = ("a tile of %s%s needs %s on '%s', but %s"):format(text.count(rows, "row"),
    smallest.capacity > rows and " and its halo" or "", text.size(err.requested), device.name, room)
  err.hint = fitting > 0 and ("give rows = %d or fewer, or leave the option out"):format(fitting)
    or "reshape the arrays into shorter rows, or " .. cure
  checks.raise(err)
end

---The plan for no tiles.
---@param task clw.internal.TileTask
---@return clw.internal.Plan
function plan.none(task) return new_plan(task, 0, 0) end

---@param task clw.internal.TileTask
---@param ctx clw.Context
---@return clw.internal.Plan
function plan.first(task, ctx)
  if task.total == 0 then return plan.none(task) end
  local asked = task.options.rows or 1
  local least = asked >= task.total and task.total or math.max(asked // task.multiple, 1) * task.multiple
  least = math.min(least, task.total)
  local found = search(task, ctx, least)
  local cramped = found and found.depth < math.min(DEPTH, found.tiles) and ctx:memory().used > 0
  if not found or cramped and collectgarbage("isrunning") then
    collectgarbage()
    found = search(task, ctx, least)
  end
  return found or refuse(task, ctx, least) --[[@as clw.internal.Plan]]
end

---A plan that needs about half the memory, or nil if none needs less.
---@param task clw.internal.TileTask
---@param current clw.internal.Plan
---@return clw.internal.Plan?
function plan.smaller(task, current)
  local halved = new_plan(task, plan.round(task, current.rows // 2), current.depth)
  if halved.peak < current.peak and (halved.rows >= task.halo or current.depth == 1) then return halved end
  if current.depth > 1 then return new_plan(task, current.rows, 1) end
  -- Tiles that still cover the whole array with their halo save nothing, but the next halving may.
  return halved.rows < current.rows and halved or nil
end

return plan
