-- Moves tiles through the devices: load, launch, download, store. It knows which rows are done, and decides what
-- becomes of a tile when something fails.
local private = require("clw.core").private
local clw = require "clw"
local Lane = require "clw.internal.tile.lane"
local Ranges = require "clw.internal.tile.ranges"
local callbacks = require "clw.internal.callbacks"
local plan = require "clw.internal.tile.plan"

local LONGEST_WAIT = 0.25
local DOWNLOAD_ATTEMPTS = 3

---@class clw.internal.Pipeline
---@field task clw.internal.Tiled
---@field lanes clw.internal.Lane[]
---@field waiting clw.internal.Ranges The rows that no device holds.
---@field done integer
---@field retries integer
---@field error? any What ends the run.
---@field unfinished clw.internal.Ranges
---@field private callback_errors any[] What the script's callbacks raised during the run's waits.
local Pipeline = {}
Pipeline.__index = Pipeline

---Ctrl-C raises between any two instructions of the main thread, but not inside a coroutine. Running a step in one
---keeps a command and the record of it together, so that the rows reported as complete are exactly those that are.
---@param step function
---@return function
local function uninterrupted(step)
  return function(...) return coroutine.wrap(step)(...) end
end

---@param err any
---@return boolean
local function is_out_of_memory(err)
  return clw.is_error(err) and (err:is("clw-gpu-oom") or err:is("clw-out-of-host-memory")
    or err.status_name == "CL_MEM_OBJECT_ALLOCATION_FAILURE" or err.status_name == "CL_OUT_OF_HOST_MEMORY")
end

---Whether smaller tiles or another device might not meet this error.
---@param err any
---@return boolean
local function is_device_trouble(err)
  return is_out_of_memory(err) or clw.is_error(err) and (err.call ~= nil or err:is("clw-event-failed"))
end

---Whether a launch may have raised this after enqueueing its kernel: on waiting for it in debug mode, or on handing
---shared memory back.
---@param err any
---@return boolean
local function follows_kernel(err)
  return clw.is_error(err) and (err:is("clw-event-failed") or err.call == "clEnqueueReadBuffer")
end

---@param task clw.internal.Tiled
---@return clw.internal.Pipeline
function Pipeline.new(task)
  local lanes = {}
  for index in ipairs(task.contexts) do lanes[index] = Lane.new(task, index) end
  local longest = 1
  for _, lane in ipairs(lanes) do longest = math.max(longest, lane.plan.capacity) end
  for _, stream in ipairs(task.streams) do stream.bucket_rows = longest end
  local self = setmetatable({
    task = task, lanes = lanes, waiting = Ranges.new(0, task.total), unfinished = Ranges.new(0, task.total),
    done = 0, retries = 0, callback_errors = {},
  }, Pipeline)
  if self:failures() == #lanes then error(lanes[1].failure) end
  return self
end

---Makes a wait, and returns its clw error. An error of one of the script's callbacks is not that: it ends the run, and
---the wait starts again.
---@private
---@param wait function
---@param ... any
---@return clw.Error?
function Pipeline:try_wait(wait, ...)
  local ok, err = pcall(wait, ...)
  if ok then return nil end
  if not callbacks.raised(err) then return clw.is_error(err) and err or error(err, 0) end
  table.insert(self.callback_errors, err)
  if self.error == nil then self.error = err end
  return self:try_wait(wait, ...)
end

---Leaves the callbacks' errors for the script's next waits, apart from the one that the run raises.
---@param raised any
function Pipeline:postpone_errors(raised)
  for _, err in ipairs(self.callback_errors) do
    if not rawequal(err, raised) then callbacks.postpone(self.lanes[1].ctx, err) end
  end
  self.callback_errors = {}
end

---The first failure among events that have ended. Waiting marks each as reported, so that it does not spread.
---@private
---@param events clw.Event[]
---@return clw.Error?
function Pipeline:failure_among(events)
  local first
  for _, event in ipairs(events) do
    if event.status ~= "complete" then first = first or self:try_wait(event.wait, event) end
  end
  return first
end

---The number of devices that have left the run.
---@private
---@return integer
function Pipeline:failures()
  local count = 0
  for _, lane in ipairs(self.lanes) do count = count + (lane.failure and 1 or 0) end
  return count
end

---Raises what the launches would, before any of them. Trouble with a device is left for its first tile to meet.
---@param task clw.internal.TileTask
function Pipeline:rehearse(task)
  for _, lane in ipairs(self.lanes) do
    local _, err = clw.try(function() return lane.failure or task:dry_run(lane.index, lane.plan.rows) end)
    if err and not is_device_trouble(err) then error(err) end
  end
end

---The rows that the other unfinished tiles read.
---@private
---@param tile clw.internal.Span
---@return clw.internal.Ranges
function Pipeline:needed_rows(tile)
  local owned, needed = Ranges.new(0, 0), Ranges.new(0, 0)
  owned.spans = self.unfinished.spans
  owned:remove(tile.first, tile.stop)
  for _, span in ipairs(owned.spans) do needed:add(span.first - self.task.halo, span.stop + self.task.halo) end
  return needed
end

---@private
---@param lane clw.internal.Lane
---@param err any
function Pipeline:note(lane, err)
  if is_device_trouble(err) then
    lane.trouble = lane.trouble or err
  elseif self.error == nil then
    self.error = err
  end
  lane:withdraw()
end

---Runs a function that enqueues a tile's commands.
---@private
---@param lane clw.internal.Lane
---@param flight clw.internal.Flight
---@param enqueue function
---@return boolean ok
function Pipeline:attempt(lane, flight, enqueue)
  local ok, err = pcall(enqueue)
  if not ok then
    flight.error = err
    self:note(lane, err)
  end
  return ok
end

---Starts the upload of the tile that was loaded last, unless that is done.
---@private
---@param lane clw.internal.Lane
---@return boolean ok
function Pipeline:send(lane)
  local flight = lane.loaded[#lane.loaded]
  if not flight or flight.sent then return true end
  flight.sent = true
  return self:attempt(lane, flight, function()
    for _, channel in ipairs(flight.channels) do channel:send(flight) end
    lane:flush("upload")
  end)
end

---Gives the next rows to a device and sets them on their way. Unless that fails, or the upload of the tile before does,
---they join `lane.loaded`.
---@param lane clw.internal.Lane
---@param rows integer
function Pipeline:load(lane, rows)
  if not self:send(lane) then return end
  local span = self.waiting.spans[1]
  local flight = lane:admit(self.task:tile_at(span.first, rows, span.stop))
  self.waiting:remove(flight.tile.first, flight.tile.stop)
  local ok = self:attempt(lane, flight, function()
    for _, channel in ipairs(flight.channels) do channel:load(flight) end
  end)
  -- With an earlier tile to start, this one is staged meanwhile.
  if ok and not (self.task.stages_ahead and lane.loaded[2]) then self:send(lane) end
end

---Readies the oldest loaded tile for its kernels. If `launch` is given, calls it and starts the download too.
---@param lane clw.internal.Lane
---@param queue? clw.Queue Where its kernels go, if not to the device's own queue for them.
---@param launch? fun(queue: clw.Queue, buffers: clw.Memory[]): clw.Event
---@return clw.Memory[]? buffers Nil if it failed.
function Pipeline:start(lane, queue, launch)
  if not lane.loaded[2] and not self:send(lane) then return nil end
  local flight, buffers = lane.loaded[1], {}
  local ok = self:attempt(lane, flight, function()
    flight.queue = queue or lane:on("kernel").queue
    for i, channel in ipairs(flight.channels) do
      channel:prepare(flight)
      buffers[i] = channel.window or false
      -- The tile may be the array's own memory, where a write from the loop's body would last.
      if not launch and not channel.stream.writable then private.make_readonly(channel.window) end
    end
    if launch then table.insert(flight.work, launch(flight.queue, buffers)) end
  end)
  if ok and launch then self:finish(lane, flight) end
  if not ok and follows_kernel(flight.error) then flight.launched = true end
  return ok and buffers or nil
end

---@private
---@param lane clw.internal.Lane
---@param flight clw.internal.Flight
function Pipeline:download(lane, flight)
  flight.downloads, flight.error, flight.attempts = {}, nil, flight.attempts + 1
  self:attempt(lane, flight, function()
    for _, stream in ipairs(self.task.streams) do
      if stream.writers[1] then stream:save_originals(flight.tile, self:needed_rows(flight.tile)) end
    end
    for _, channel in ipairs(flight.channels) do channel:download(flight) end
    -- Shared memory needs no download, but the driver may have to hand it back after the kernel.
    if lane.shares_memory then table.insert(flight.downloads, flight.queue:marker()) end
    flight.queue:flush()
    lane:flush("download")
  end)
end

---Says that a tile's kernels are enqueued.
---@param lane clw.internal.Lane
---@param flight clw.internal.Flight
function Pipeline:finish(lane, flight)
  flight.launched = true
  lane:dispatch(flight)
  self:download(lane, flight)
end

---@private
---@param flight clw.internal.Flight
function Pipeline:store(flight)
  local tile = flight.tile
  for _, channel in ipairs(flight.channels) do channel:store() end
  for _, stream in ipairs(self.task.streams) do
    if stream.writers[1] then stream:drop_originals(tile, self:needed_rows(tile)) end
    stream:leave(tile, self.task.halo)
  end
  self.unfinished:remove(tile.first, tile.stop)
  self.done = self.done + tile.stop - tile.first
end

---Whether a tile can be run again from its start with the same outcome.
---@private
---@param flight clw.internal.Flight
---@return boolean
function Pipeline:is_repeatable(flight)
  if not flight.launched then return true end
  for i, channel in ipairs(flight.channels) do
    if channel.route ~= "staged" and self.task.streams[i].replaces_input then return false end
  end
  return not self.task.accumulates
end

---Deals with a device's oldest tile, whose commands have all ended or never will.
---@private
---@param lane clw.internal.Lane
function Pipeline:retire(lane)
  local flight = lane.running[1]
  local work_error = lane.lost and lane.trouble or self:failure_among(flight.work)
  local download_error = not lane.lost and self:failure_among(flight.downloads)
  local err = work_error or flight.error or download_error
  if not err and not flight.withdrawn then
    if not self.task.only_reads then self:send(lane) end -- The bus should not rest during the store.
    self:store(flight)
    return lane:dismiss(true)
  end
  if err and not lane.lost then self:note(lane, err) end
  local only_download_failed = flight.attempts > 0 and not work_error
  if only_download_failed and is_out_of_memory(err) and flight.attempts < DOWNLOAD_ATTEMPTS then
    lane:release_idle()
    return self:download(lane, flight)
  end
  if self:is_repeatable(flight) then
    self.waiting:add(flight.tile.first, flight.tile.stop)
  elseif self.error == nil then
    self.error = err
  end
  lane:dismiss(false)
end

---Shrinks the tiles of a device that ran out of memory; takes it out of the run if it cannot go on.
---@private
---@param lane clw.internal.Lane
function Pipeline:recover(lane)
  local err = lane.trouble
  local smaller = is_out_of_memory(err) and plan.smaller(self.task, lane.plan)
  lane.trouble, self.retries = nil, self.retries + 1
  lane:release_idle()
  if smaller then
    lane.plan = smaller
    return lane.ctx:trim()
  end
  lane.failure = err
  if self:failures() == #self.lanes and self.error == nil and self.done < self.task.total then self.error = err end
end

---Retires every tile that is ready for it.
---@private
---@return clw.Event[]? awaited One event for each busy device, if nothing was ready.
function Pipeline:settle()
  local awaited, settled = {}, false
  for _, lane in ipairs(self.lanes) do
    local event = lane:awaited()
    awaited[#awaited + 1] = event
    if lane.running[1] and not event then
      self:retire(lane)
      settled = true
    end
    if lane.trouble and not lane.running[1] then self:recover(lane) end
  end
  return not settled and awaited or nil
end

---Retires a tile if one is ready, and otherwise waits a while for one.
function Pipeline:advance()
  local awaited = self:settle()
  if not awaited or not awaited[1] then return end
  local err = self:try_wait(clw.wait_any, awaited, LONGEST_WAIT)
  if not err then return end
  if err:is("clw-timeout") then
    for _, lane in ipairs(self.lanes) do lane:check_silence(self:failures() > 0) end
    return
  end
  for _, event in ipairs(awaited) do
    if event.done and not err:is("clw-interrupted") then return end -- `retire` deals with a failed command
  end
  error(err)
end

---@return boolean
function Pipeline:is_busy()
  for _, lane in ipairs(self.lanes) do
    if lane.running[1] then return true end
  end
  return false
end

---Completes the tiles that were launched, and frees everything. Harmless twice.
function Pipeline:close()
  local ok, err = pcall(function()
    for _, lane in ipairs(self.lanes) do lane:withdraw() end
    while self:is_busy() do self:advance() end
  end)
  if not ok and self.error == nil then self.error = err end
  -- The run has dealt with whatever failed on its queues, so the script's next `finish` should not hear of it again.
  local function acknowledge(queue) self:try_wait(queue.finish, queue, 0) end
  for _, lane in ipairs(self.lanes) do lane:release(acknowledge) end
  for _, stream in ipairs(self.task.streams) do stream:drop_all_originals() end
end

for _, step in ipairs { "load", "start", "finish", "settle", "close" } do
  Pipeline[step] = uninterrupted(Pipeline[step])
end
Pipeline.__close = Pipeline.close

return Pipeline
