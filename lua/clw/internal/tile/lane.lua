-- One device's part in a tiled run: its queues, its tile buffers, the tiles that it holds, and its pace.
local clw = require "clw"
local checks = require "clw.internal.checks"
local private = require("clw.core").private
local Channel = require "clw.internal.tile.channel"
local plan = require "clw.internal.tile.plan"
local text = require "clw.internal.text"

-- A remote server can fall silent without any error, above all just after one of its peers has died. It is given up
-- after this many seconds plus several times its slowest tile.
local REMOTE_PATIENCE, REMOTE_PATIENCE_AFTER_FAILURE, SLOWEST_TILES = 60, 5, 10

---A tile on a device.
---@class clw.internal.Flight
---@field tile clw.internal.Tile
---@field channels clw.internal.Channel[] One for each stream.
---@field queue clw.Queue The one that its kernels are on, once it is started.
---@field work clw.Event[] Uploads and kernels.
---@field downloads clw.Event[]
---@field sent? boolean Its uploads are enqueued.
---@field launched? boolean Its kernel may have run.
---@field error? any Why one of its commands could not be enqueued.
---@field withdrawn? boolean Its results are not wanted.
---@field attempts integer How often its download was started.

---@class clw.internal.Lane
---@field task clw.internal.Tiled
---@field index integer
---@field ctx clw.Context
---@field name string
---@field plan clw.internal.Plan
---@field shares_memory boolean
---@field alignment integer The bytes to which shared memory must be aligned.
---@field remote boolean
---@field may_overlap boolean Whether the driver takes buffers over host memory that overlap.
---@field refused table<clw.internal.Stream, true> The streams whose memory the driver would not share.
---@field loaded clw.internal.Flight[] Tiles that wait for their launch, oldest first.
---@field running clw.internal.Flight[] Tiles that wait for their commands, oldest first.
---@field held integer The rows in both.
---@field pace? number Rows a second.
---@field trouble? clw.Error It takes no tiles until those it holds are settled and this is dealt with.
---@field failure? clw.Error Why it left the run.
---@field lost? boolean Its commands may never end.
---@field tiles integer
---@field rows integer
---@field peak integer
---@field copied integer
---@field private idle clw.internal.Channel[][]
---@field private queues table<string, {queue: clw.Queue}>
---@field private busy_since number When it began to work on its oldest tile.
---@field private slowest number
local Lane = {}
Lane.__index = Lane

---For each context that was given up for its silence, the command that was overdue. It gets no work until that ends.
---@type table<clw.Context, clw.Event>
local silent = setmetatable({}, { __mode = "k" })

---@param name string
---@param since string
---@return clw.Error
local function silence_error(name, since)
  return checks.new_error {
    code = "clw-timeout",
    device = name,
    message = ("'%s' has not finished a tile %s"):format(name, since),
    hint = "check that the device or its server still runs; if tiles do take that long, raise the option timeout",
  }
end

---@private
function Lane:open()
  local ctx, device = self.ctx, self.ctx.device
  if silent[ctx] and not silent[ctx].done then error(silence_error(self.name, "that an earlier run gave it")) end
  silent[ctx] = nil
  self.plan = plan.first(self.task, ctx)
  self.peak, self.alignment = self.plan.peak, device.mem_base_addr_align // 8
  local quirks = checks.quirks(device)
  self.remote, self.may_overlap = quirks.remote, quirks.overlapping_host_pointers
  -- Debug mode and `protect` find overruns by guards, which shared memory lacks.
  self.shares_memory = device.host_unified_memory and not (self.remote or ctx.debug or ctx.protect) or false
end

---A device that has already gone gives a lane with a `failure`.
---@param task clw.internal.Tiled
---@param index integer
---@return clw.internal.Lane
function Lane.new(task, index)
  local ctx = task.contexts[index]
  local self = setmetatable({
    task = task, index = index, ctx = ctx, name = ctx.device.name or ("device " .. index), plan = plan.none(),
    loaded = {}, running = {}, idle = {}, queues = {}, refused = {},
    held = 0, tiles = 0, rows = 0, copied = 0, peak = 0, busy_since = 0, slowest = 0,
  }, Lane)
  local _, err = clw.try(self.open, self)
  if err and not (err:is("clw-timeout") or err:is("clw-device-not-available")) then error(err) end
  self.failure = err
  return self
end

---The command options that select the queue for one stage of the pipeline.
---@param stage "upload"|"kernel"|"download"
---@return {queue: clw.Queue}
function Lane:on(stage)
  self.queues[stage] = self.queues[stage] or { queue = self.ctx:queue() }
  return self.queues[stage]
end

---@param stage "upload"|"download"
function Lane:flush(stage)
  if self.queues[stage] then self.queues[stage].queue:flush() end
end

---@return boolean
function Lane:has_room()
  return not self.trouble and not self.failure and #self.loaded + #self.running < self.plan.depth
end

---@param tile clw.internal.Tile
---@return clw.internal.Flight
function Lane:admit(tile)
  local channels = table.remove(self.idle) or {}
  for i, stream in ipairs(self.task.streams) do channels[i] = channels[i] or Channel.new(self, stream, i) end
  local flight = { tile = tile, channels = channels, work = {}, downloads = {}, attempts = 0 }
  self.held = self.held + tile.stop - tile.first
  table.insert(self.loaded, flight)
  return flight
end

---Moves a loaded tile on to those that are waited for.
---@param flight clw.internal.Flight
function Lane:dispatch(flight)
  for i = #self.loaded, 1, -1 do
    if self.loaded[i] == flight then table.remove(self.loaded, i) end
  end
  if not self.running[1] then self.busy_since = clw.now() end
  table.insert(self.running, flight)
end

---Gives up the tiles that are loaded but not launched.
function Lane:withdraw()
  while self.loaded[1] do
    self.loaded[1].withdrawn = true
    self:dispatch(self.loaded[1])
  end
end

---Takes the oldest running tile off the device, and keeps its memory for the next.
---@param complete boolean
function Lane:dismiss(complete)
  local flight, now = table.remove(self.running, 1), clw.now()
  local rows, seconds = flight.tile.stop - flight.tile.first, math.max(now - self.busy_since, 1e-6)
  for _, channel in ipairs(flight.channels) do channel:unload() end
  for _, events in ipairs(self.lost and {} or { flight.work, flight.downloads }) do
    for _, event in ipairs(events) do event:release() end
  end
  table.insert(self.idle, flight.channels)
  self.held, self.busy_since = self.held - rows, now
  if not complete then return end
  self.tiles, self.rows, self.slowest = self.tiles + 1, self.rows + rows, math.max(self.slowest, seconds)
  -- Averaged as time, since tiles that ended while the host was busy elsewhere seem to take none.
  self.pace = self.pace and 2 / (1 / self.pace + seconds / rows) or rows / seconds
end

---An unfinished command of the oldest running tile; the last, which usually ends after the others.
---@return clw.Event?
function Lane:awaited()
  local flight = self.running[1]
  for _, events in ipairs(flight and not self.lost and { flight.downloads, flight.work } or {}) do
    for i = #events, 1, -1 do
      if not events[i].done then return events[i] end
    end
  end
  return nil
end

---Gives up a device that has been silent for too long.
---@param after_failure boolean Whether another device has already left the run.
function Lane:check_silence(after_failure)
  local patience = self.task.options.timeout or self.remote
    and (after_failure and REMOTE_PATIENCE_AFTER_FAILURE or REMOTE_PATIENCE) + SLOWEST_TILES * self.slowest
  local overdue = patience and clw.now() - self.busy_since >= patience and self:awaited()
  if not overdue then return end
  silent[self.ctx] = overdue
  if self.remote then private.abandon(self.ctx) end
  self.trouble, self.lost = silence_error(self.name, "in " .. text.duration(patience --[[@as number]])), true
  self:withdraw()
end

---Frees the memory that no tile is using.
function Lane:release_idle()
  for _, channels in ipairs(self.idle) do
    for _, channel in ipairs(channels) do channel:release() end
  end
  self.idle = {}
end

---@param acknowledge fun(queue: clw.Queue) Gets each queue before it is released.
function Lane:release(acknowledge)
  self:withdraw()
  while self.running[1] do self:dismiss(false) end
  self:release_idle()
  for _, options in pairs(self.queues) do
    acknowledge(options.queue)
    options.queue:release()
  end
  self.queues = {}
end

return Lane
