-- The two ways to drive a pipeline: with a kernel for each device, or from the body of a `for` loop.
local clw = require "clw"
local checks = require "clw.internal.checks"
local Pipeline = require "clw.internal.tile.pipeline"
local progress = require "clw.internal.progress"
local text = require "clw.internal.text"

local drive = {}

-- Until its pace is known, one of several devices gets only this part of a tile.
local TRIAL_DIVISOR = 8

---@param task clw.internal.Tiled
---@return clw.internal.Progress
local function new_progress(task)
  return progress.new(task.options.progress, { total = task.total, bytes = task.bytes, label = task.label })
end

---Adds to a clw error how far the run came. Other errors are the script's own and stay as they are.
---@param err any
---@param pipeline clw.internal.Pipeline
---@return any
local function explained(err, pipeline)
  if type(err) == "string" and checks.is_interruption(err) then -- Ctrl-C outside a wait
    err = checks.new_error { code = "clw-interrupted", message = "interrupted", hint = "run the remaining rows again" }
  end
  if clw.is_error(err) and not err.rows_done then
    local summary = (" (%d of %d %ss are complete)"):format(pipeline.done, pipeline.task.total, pipeline.task.unit)
    err.rows_done, err.message = pipeline.done, err.message:gsub("^[^\n]*", "%0" .. summary, 1)
    err.rows_left = {}
    for i, span in ipairs(pipeline.unfinished.spans) do err.rows_left[i] = { span.first + 1, span.stop } end
  end
  return err
end

---Ends the run, and raises what made it end early.
---@param pipeline clw.internal.Pipeline
---@param bar clw.internal.Progress
---@param ok boolean
---@param err any
local function conclude(pipeline, bar, ok, err)
  local _ <close> = bar
  local closed, late_error = pcall(pipeline.close, pipeline)
  if ok then err = pipeline.error == nil and late_error or pipeline.error end
  pipeline:postpone_errors(err)
  if not ok or not closed or pipeline.error ~= nil then error(explained(err, pipeline), 0) end
  bar:update(pipeline.done)
end

---How many rows a device should take now. None, if the faster devices would finish everything before it finished them.
---@param pipeline clw.internal.Pipeline
---@param lane clw.internal.Lane
---@return integer?
local function rows_for(pipeline, lane)
  local task, rows = pipeline.task, lane.plan.rows
  if pipeline.error ~= nil or not pipeline.waiting.spans[1] or not lane:has_room() then return nil end
  if #pipeline.lanes == 1 then return rows end
  if not lane.pace then
    if lane.held > 0 then return nil end
    return task.options.rows and rows or task:round(rows // TRIAL_DIVISOR)
  end
  local left, pace = pipeline.waiting:count(), 0
  rows = math.min(rows, left)
  for _, other in ipairs(pipeline.lanes) do
    if not other.failure and (other.pace or 0) > lane.pace then left, pace = left + other.held, pace + other.pace end
  end
  return (pace == 0 or (lane.held + rows) / lane.pace <= left / pace) and rows or nil
end

---Gives each device at most one more tile.
---@param pipeline clw.internal.Pipeline
---@param task clw.internal.TileTask
---@return boolean fed
local function feed(pipeline, task)
  local fed = false
  for _, lane in ipairs(pipeline.lanes) do
    local rows = rows_for(pipeline, lane)
    if rows then pipeline:load(lane, rows) end
    if lane.loaded[1] then
      local tile = lane.loaded[1].tile
      local range = task:range(tile)
      pipeline:start(lane, range.queue, function(queue, buffers)
        range.queue = queue
        return task.kernels[lane.index]:launch(range, task:arguments(lane.index, tile, buffers))
      end)
      fed = true
    end
  end
  return fed
end

---@param task clw.internal.TileTask
---@return clw.internal.Pipeline finished
function drive.run(task)
  local pipeline <close>, bar = Pipeline.new(task), new_progress(task)
  pipeline:rehearse(task)
  conclude(pipeline, bar, pcall(function()
    while pipeline.done < task.total and pipeline.error == nil do
      if not feed(pipeline, task) then pipeline:advance() end
      bar:update(pipeline.done)
    end
  end))
  return pipeline
end

---The state of a `for` loop over tiles, and its closing value.
---@class clw.internal.TileLoop
---@field pipeline clw.internal.Pipeline
---@field lane clw.internal.Lane
---@field bar clw.internal.Progress
---@field index integer
---@field current? clw.internal.Flight The tile that the body has.
---@field views clw.Memory[] Its buffers, as the body sees them.
---@field used_before integer Of the budget.
---@field ended? boolean
local Loop = {}
Loop.__index = Loop

---Takes the tile back from the body.
---@param keep boolean Whether its results are to be stored.
function Loop:take_back(keep)
  local flight = self.current
  if not flight then return end
  self.current = nil
  for _, view in pairs(self.views) do view:release() end
  table.insert(flight.work, flight.queue:marker())
  if keep then self.pipeline:finish(self.lane, flight) end
end

---@return clw.internal.Tile?
function Loop:hand_out()
  local pipeline, lane = self.pipeline, self.lane
  self:take_back(true)
  local buffers
  while not buffers do
    if pipeline.error ~= nil or pipeline.done == pipeline.task.total then return nil end
    -- One tile is loaded ahead, so that its upload overlaps a body that waits for its own result.
    local wants_more = #lane.loaded < lane.plan.depth - 1 or not lane.loaded[1]
    if wants_more and rows_for(pipeline, lane) then
      pipeline:load(lane, lane.plan.rows)
    elseif lane.loaded[1] and not (wants_more and pipeline.waiting.spans[1]) then
      buffers = pipeline:start(lane, pipeline.task.queue or lane.ctx.default_queue)
    else
      pipeline:advance()
      self.bar:update(pipeline.done)
    end
  end
  self.current, self.index = lane.loaded[1], self.index + 1
  local tile = self.current.tile
  for i, stream in ipairs(pipeline.task.streams) do
    self.views[i] = buffers[i] and buffers[i]:reshape(stream:part(tile).count, table.unpack(stream.shape, 2)) or nil
  end
  return tile
end

---@return any ...
function Loop:next()
  if self.ended then return nil end
  local ok, result = pcall(self.hand_out, self)
  if ok and result then return self.pipeline.task:turn(self.index, result, self.views) end
  self.ended = true
  return conclude(self.pipeline, self.bar, ok, result)
end

---Says how to leave a body that ran out of memory more room, as if all that it allocated grew with the tiles.
---@param err clw.Error
function Loop:advise(err)
  local ctx, task, tiles = self.lane.ctx, self.pipeline.task, self.lane.plan
  local room, needed = ctx.budget - self.used_before, ctx:memory().used - self.used_before + (err.requested or 0)
  -- It may not have come to its largest need yet.
  local memory = 1 << math.floor(math.log(math.max(tiles.peak * math.min(room / math.max(needed, 1), 1) / 4, 1), 2))
  local least = 0
  for _, size in ipairs((task:sizes(task.multiple + 2 * task.halo))) do least = least + size end
  if task.unit ~= "row" or memory < least then
    err.hint = "release what is no longer needed, or raise the budget"
  else
    err.hint = ("the tiles take %s, and the loop's body needs more than they leave: give tile.each {memory = %q}%s")
      :format(text.size(tiles.peak), (text.size(memory):gsub(" ", "")), task.options.rows and " in place of rows" or "")
  end
end

---After `break` the body's tile is stored; after an error it is not.
---@param err any
function Loop:__close(err)
  local pipeline <close> = self.pipeline
  if self.ended then return end
  self.ended = true
  if self.current and clw.is_error(err) and err:is("clw-gpu-oom") and not err.rows_done then self:advise(err) end
  local ok, late_error = pcall(self.take_back, self, err == nil)
  if err == nil then return conclude(pipeline, self.bar, ok, late_error) end
  pipeline:close()
  pipeline:postpone_errors(err)
  self.bar:close()
  -- The body's error is already on its way, and raising it again would lose its traceback.
  local replacement = explained(err, pipeline)
  if replacement ~= err then error(replacement) end
end

---@param task clw.internal.Tiled
---@return function iterator, nil, nil, table closing
function drive.each(task)
  local pipeline = Pipeline.new(task)
  local loop = { pipeline = pipeline, lane = pipeline.lanes[1], bar = new_progress(task), index = 0, views = {},
    used_before = task.contexts[1]:memory().used }
  setmetatable(loop, Loop)
  return function() return loop:next() end, nil, nil, loop
end

return drive
