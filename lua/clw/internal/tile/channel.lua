-- The memory that carries one stream's part of one tile, and is then used again for a later tile.
--
--   shared  the device works on the array itself
--   direct  array <-> buffer, for the context's own pinned arrays
--   staged  array <-> stage <-> buffer; on a device that shares host memory, the stage is the buffer
local clw = require "clw"
local private = require("clw.core").private

---@class clw.internal.Channel
---@field window clw.Memory? The present tile with its halo, on the device.
---@field route "shared"|"direct"|"staged"
---@field private lane clw.internal.Lane
---@field stream clw.internal.Stream
---@field private index integer Of the stream.
---@field private part clw.internal.TilePart The present tile's.
---@field private buffer clw.Memory?
---@field private stage clw.Memory?
---@field private unsent boolean? The stage has the tile, or is getting it, and the buffer has not.
local Channel = {}
Channel.__index = Channel

---@param lane clw.internal.Lane
---@param stream clw.internal.Stream
---@param index integer
---@return clw.internal.Channel
function Channel.new(lane, stream, index)
  return setmetatable({ lane = lane, stream = stream, index = index }, Channel)
end

---@private
---@param rows clw.Memory
---@return "shared"|"direct"|"staged"
function Channel:choose_route(rows)
  local lane, stream, task = self.lane, self.stream, self.lane.task
  -- Another device can take over a tile only if the one that failed has neither spoilt the array nor still holds it.
  if #task.contexts > 1 or lane.remote then return "staged" end
  if not lane.shares_memory then return stream.array.context == lane.ctx and "direct" or "staged" end
  local writes_stray = stream.writable and (not stream.downloaded or stream.aliased or task.halo > 0)
  local is_map = rows.kind == "array" and rows.context ~= nil
  if writes_stray or stream.writers[1] or is_map or lane.refused[stream] then return "staged" end
  if not lane.may_overlap and (task.halo > 0 or stream.overlaps_earlier) then return "staged" end
  if #rows == 0 or rows.address % lane.alignment ~= 0 then return "staged" end
  return "shared"
end

---@private
---@param host? "use"
---@return table
function Channel:buffer_options(host)
  local access = self.stream.writable and "rw" or "r"
  return { label = "tile of " .. self.stream.name, access = access, host = host, uninitialized = not host or nil }
end

---@private
function Channel:allocate()
  local lane, array = self.lane, self.stream.array
  local dtype, count = array.struct or array.dtype, lane.plan.sizes[self.index] // array.element_size
  if self.route == "staged" and not self.stage then
    local options = { label = "tile staging", uninitialized = true }
    if lane.shares_memory or lane.remote then
      self.stage = clw.array(dtype, count, options)
    else
      self.stage = lane.ctx:pinned(dtype, count, options)
    end
  end
  if self.buffer then return end
  if lane.shares_memory then
    self.buffer = lane.ctx:buffer(assert(self.stage), self:buffer_options("use"))
  else
    self.buffer = lane.ctx:buffer(dtype, count, self:buffer_options())
  end
end

---@private
---@param flight clw.internal.Flight
function Channel:upload(flight)
  local lane, stream, tile = self.lane, self.stream, self.part
  local may_lag = lane.task.stages_ahead and not lane.shares_memory and not stream.writers[1]
  if tile.places then (stream --[[@as clw.internal.Window]]):pack(tile, assert(self.stage)) end
  for _, part in ipairs(tile.places and {} or stream:originals(tile.offset, tile.offset + tile.count)) do
    local target = stream:cut(self.stage or assert(self.buffer), part.first - tile.offset, part.stop - tile.offset)
    if not self.stage then
      table.insert(flight.work, target:write_async(part.memory, lane:on("upload")))
    elseif not (may_lag and private.start_staging(target, part.memory)) then
      target:write(part.memory)
    end
  end
  self.unsent = self.stage ~= nil and not lane.shares_memory
  lane.copied = lane.copied + self.window.size
end

---Starts the stage on its way to the device.
---@param flight clw.internal.Flight
function Channel:send(flight)
  if not self.unsent then return end
  self.unsent = false
  private.finish_staging()
  local rows = self.stream:cut(self.stage, 0, self.part.count)
  table.insert(flight.work, self.window:write_async(rows, self.lane:on("upload")))
end

---Makes `window` the tile's rows. Changes nothing in the array.
---@param flight clw.internal.Flight
function Channel:load(flight)
  local stream, tile = self.stream, self.stream:part(flight.tile)
  self.part = tile
  if not tile then return end
  local rows = not tile.places and stream:cut(stream.array, tile.offset, tile.offset + tile.count)
  self.route = rows and self:choose_route(rows) or "staged"
  if rows and stream.downloaded then
    stream:prepare_to_write(tile)
  elseif rows and not self.lane.shares_memory then
    stream:read_ahead(tile)
  end
  if rows and self.route == "shared" then
    self:release()
    self.window = self.lane.ctx:buffer(rows, self:buffer_options("use"))
    if self.window.flags.use_host_ptr then return end
    -- The driver refused this memory, so the buffer is a copy. A stage needs no new buffer for each tile.
    self:unload()
    self.route, self.lane.refused[stream] = "staged", true
  end
  self:allocate()
  self.window = stream:cut(self.buffer, 0, tile.count)
  if stream.uploaded then self:upload(flight) end
end

---Zeroes an output, so that what a kernel skips does not depend on the route or on the tile before.
---@param flight clw.internal.Flight
function Channel:prepare(flight)
  if not self.stream.zeroed or #self.window == 0 then return end
  self.window:reinterpret("uchar"):fill(0, self.lane:on("upload"))
  table.insert(flight.work, self.lane:on("upload").queue:marker())
end

---@private
---@param memory clw.Memory The buffer or the stage.
---@return clw.Memory
function Channel:inner_rows(memory)
  local tile = self.part
  if tile.places then return memory:slice(1, tile.count) end
  return self.stream:cut(memory, tile.first - tile.offset, tile.stop - tile.offset)
end

---Starts to bring the results to the host.
---@param flight clw.internal.Flight
function Channel:download(flight)
  local stream, tile = self.stream, self.part
  if not (tile and stream.downloaded) or self.lane.shares_memory then return end
  local target = self.stage and self:inner_rows(self.stage) or stream:cut(stream.array, tile.first, tile.stop)
  table.insert(flight.downloads, self:inner_rows(self.buffer):read_async(target, self.lane:on("download")))
end

---Puts staged results into the array, once all of the tile's commands have succeeded.
function Channel:store()
  local stream, tile = self.stream, self.part
  if not (tile and stream.downloaded) or self.route == "shared" then return end
  if tile.places then
    (stream --[[@as clw.internal.Window]]):unpack(tile, assert(self.stage))
  elseif self.stage then
    stream:cut(stream.array, tile.first, tile.stop):write(self:inner_rows(self.stage))
  end
  self.lane.copied = self.lane.copied + (tile.places and tile.count or tile.stop - tile.first) * stream.row_bytes
end

---Lets go of the present tile.
function Channel:unload()
  if self.unsent then private.finish_staging() end
  if self.window then self.window:release() end
  self.window, self.unsent = nil, false
end

function Channel:release()
  self:unload()
  if self.buffer then self.buffer:release() end
  if self.stage then self.stage:release() end
  self.buffer, self.stage = nil, nil
end

return Channel
