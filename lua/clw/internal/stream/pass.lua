-- One pass over streams: takes trees box by box through the tile pipeline, and stores what is made of them.
--
--   pass.run(work, { shape = node.shape, inputs = { node }, output = to }, function(box, parts, out) ... end)
--
-- `parts` are the inputs within the box, as trees on the device that are good for this turn. `out` is dense device
-- memory for the box's part of the output. An output that has the length 1 along an axis collects the boxes along it,
-- and only the last of those gets an `out`.
local Grid = require "clw.internal.stream.grid"
local Window = require "clw.internal.stream.window"
local checks = require "clw.internal.checks"
local clw = require "clw"
local drive = require "clw.internal.tile.drive"
local plan = require "clw.internal.tile.plan"
local private = require("clw.core").private
local results = require "clw.internal.array.results"
local schedule = require "clw.internal.array.schedule"
local shapes = require "clw.internal.array.shapes"
local sources = require "clw.internal.stream.sources"
local text = require "clw.internal.text"
local tree = require "clw.internal.array.tree"
local types = require "clw.internal.array.types"
local views = require "clw.internal.array.views"

local pass = {}

---@class clw.internal.Job
---@field shape clw.internal.Shape
---@field inputs clw.internal.Node[] Of that rank. Along each axis they have its length, or 1.
---@field output? clw.internal.Destination The same goes for its places.
---@field order? integer[] The axes as the boxes go through them, slowest first. Default: their own order.
---@field flat? integer[] Axes whose elements must come in flat order.
---@field whole? table<integer, true> Axes that may not be cut.
---@field scratch? fun(extents: integer[]): integer The bytes that the work on a box allocates.

---@alias clw.internal.Visit fun(box: clw.internal.Box, parts: clw.internal.Node[], out: clw.Memory)

---A table whose fields are closed with it, or by calling it.
---@return table
function pass.holder()
  local function close(held)
    for name, value in pairs(held) do
      local _ <close> = value
      held[name] = nil
    end
  end
  return setmetatable({}, { __close = close, __call = close })
end

---@param own clw.internal.Shape
---@param box clw.internal.Box
---@return clw.internal.Shape
local function shape_within(own, box)
  local extents = {}
  for axis, extent in ipairs(box.extents) do extents[axis] = math.min(extent, own[axis]) end
  return shapes.of(extents)
end

---The tree within a box.
---@param root clw.internal.Node All of its leaves have its shape, apart from those of gathers' sources.
---@param box clw.internal.Box
---@param loads table<clw.internal.Node, table>
---@return clw.internal.Node
local function within(root, box, loads)
  local shape, done = shape_within(root.shape, box), {}
  local function visit(node)
    if done[node] then return done[node] end
    if node.strides then
      local own = loads[node]
        or { memory = node.memory, offset = Window.origin(node, box.start), strides = node.strides }
      local strides = {}
      for axis, extent in ipairs(shape) do strides[axis] = extent > 1 and own.strides[axis] or 0 end
      done[node] = own.memory and tree.load(own.memory, node.dtype, shape, own.offset, strides)
        or tree.index(shape, own.offset, strides)
    elseif node.value then
      done[node] = tree.scalar(node.value, node.dtype, shape)
    else
      local inputs = {}
      for at = 1, #node do inputs[at] = visit(node[at]) end
      done[node] = tree.rebuild(node, inputs, shape)
    end
    return done[node]
  end
  return visit(root)
end

---Gives the visit a part of device memory: that itself if it is all of a piece.
---@param work clw.internal.Work
---@param to clw.internal.Destination
---@param box clw.internal.Box
---@param parts clw.internal.Node[]
---@param visit clw.internal.Visit
local function visit_into_buffer(work, to, box, parts, visit)
  local places, buffer = within(to.places, box, {}), assert(to.buffer)
  local out <close> = places.dense and buffer:slice(places.offset + 1, places.offset + places.shape.count)
    or schedule.buffer(work, to.dtype, places.shape)
  visit(box, parts, out)
  if not places.dense then schedule.store(work, results.load(out), buffer, buffer.offset, places) end
end

---Has `write` fill a temporary array, and then stores that.
---@param work clw.internal.Work
---@param to clw.internal.Destination
---@param write fun(temporary: clw.internal.Destination)
function pass.through_temporary(work, to, write)
  local shape = to.places.shape
  local array <close> = sources.temporary(to.dtype, shape.count)
  write(sources.new_destination(array, shape))
  pass.store(work, views.reshape(sources.load(array), shape), to)
end

---The script's option `progress`. A function may not write to what is still to be read. It gets watches of its own,
---since those of the sources also see what the pass itself writes.
---@param work clw.internal.Work
---@param watched clw.internal.Source[]
---@return boolean|function|nil
local function progress_of(work, watched)
  local call = work --[[@as clw.internal.Call]]
  local asked = call.options and call.options.progress
  if asked == nil and call.streams then return false end
  if type(asked) ~= "function" then return asked end
  return function(done, total)
    local watches <close> = pass.holder()
    for at, source in ipairs(done < total and watched or {}) do watches[at] = private.watch(source.array) end
    asked(done, total)
    for at, watch in ipairs(watches) do sources.check_current(work, watched[at], watch) end
  end
end

---Makes the streams that read the output's places out of date.
---@param work clw.internal.Work
---@param to? clw.internal.Destination
---@param watched clw.internal.Source[]
---@return clw.internal.Source[] unwritten Those of `watched` that the pass leaves alone.
local function announce_output(work, to, watched)
  if not to or to.writer then return watched end
  local unwritten, least, greatest = {}, tree.span(to.places)
  private.announce_write(assert(to.array or to.buffer):slice(least + 1, greatest + 1), work.name)
  for _, source in ipairs(watched) do
    if not private.watched_write(source.watch) then unwritten[#unwritten + 1] = source end
  end
  return unwritten
end

---@param work clw.internal.Work
---@param job clw.internal.Job It is taken over.
---@param visit clw.internal.Visit
function pass.run(work, job, visit)
  if job.shape.count == 0 then return end
  local context, inputs, loads, watched, to = work.target.context, job.inputs, {}, {}, job.output
  local tables <close> = pass.holder()
  local function whole(source)
    tables[source] = tables[source] or pass.whole(work, source, "it picks elements of a stream by more than ranges")
    return results.load(tables[source])
  end
  for at, input in ipairs(inputs) do
    inputs[at] = views.slice(sources.resolved(work, input, whole), {})
    tree.each_load(inputs[at], function(load)
      if not load.streamed or loads[load] then return end
      local source = load.memory
      loads[#loads + 1], loads[load] = load, true
      if source.watch and not watched[source] then watched[#watched + 1], watched[source] = source, true end
    end)
  end
  job.order = job.order or shapes.axes(job.shape)

  -- The uploads must wait too, since the events may be what writes the arrays.
  if work.wait then context.default_queue:marker({ wait = work.wait }):wait() end
  for _, source in ipairs(watched) do sources.check_current(work, source) end -- callbacks may have run by now
  local grid = Grid.new(work, job, loads, progress_of(work, watched))
  if grid:writes_shared_input() or grid:overwrites_input() and not grid:protect_inputs(plan.first(grid, context).rows)
  then
    -- The results would overwrite what a later box reads.
    return pass.through_temporary(work, assert(to), function(temporary)
      job.output = temporary
      pass.run(work, job, visit)
    end)
  end
  local unwritten = announce_output(work, to, watched)

  for box, located, out in drive.each(grid) do
    for _, source in ipairs(unwritten) do sources.check_current(work, source) end -- events' callbacks run in waits
    local parts = {}
    for at, input in ipairs(inputs) do parts[at] = within(input, box, located) end
    if to and to.buffer and grid:completes(box) then
      visit_into_buffer(work, to, box, parts, visit)
    else
      visit(box, parts, out)
    end
  end
end

---Calls `take` with each part of some trees of one shape, in any order or in flat order.
---@param work clw.internal.Work
---@param inputs clw.internal.Node[]
---@param take fun(...: clw.internal.Node)
---@param options? {flat: boolean?, scratch: integer?} The bytes that `take` allocates for each element.
function pass.each_part(work, inputs, take, options)
  if not tree.any_streamed(inputs) then return take(table.unpack(inputs)) end
  local shape = inputs[1].shape
  local job = { shape = shape, inputs = {}, flat = options and options.flat and shapes.axes(shape) or nil }
  for at, input in ipairs(inputs) do job.inputs[at] = views.broadcast(input, shape) end
  function job.scratch(extents) return shapes.of(extents).count * (options and options.scratch or 0) end
  pass.run(work, job, function(_, parts) take(table.unpack(parts)) end)
end

---Writes a tree's elements, however the places overlap what it reads of host arrays.
---@param work clw.internal.Work
---@param node clw.internal.Node Of the destination's type, and the shape of its places.
---@param to clw.internal.Destination
function pass.store(work, node, to)
  local recipe = sources.recipe_of(node)
  local places = recipe and views.reshape(to.places, recipe.shape)
  if recipe and places and places.strides then
    return recipe.write(sources.at(to, places), table.unpack(recipe.inputs))
  end
  pass.run(work, { shape = node.shape, inputs = { node }, output = to }, function(_, parts, out)
    schedule.store(work, parts[1], out, out.offset)
  end)
end

---All of a tree in a flat temporary array.
---@param work clw.internal.Work
---@param node clw.internal.Node
---@return clw.Memory
function pass.to_temporary(work, node)
  local array = sources.temporary(node.dtype, node.shape.count)
  pass.store(work, node, sources.new_destination(array, node.shape))
  return array
end

---All of a streamed tree in a new buffer.
---@param work clw.internal.Work
---@param node clw.internal.Node
---@param reason string Why it cannot go tile by tile.
---@return clw.Memory
function pass.whole(work, node, reason)
  local buffer, err = clw.try(schedule.buffer, work, node.dtype, node.shape)
  if err and (err:is("clw-gpu-oom") or err:is("clw-gpu-limit-exceeded")) then
    checks.raise { code = "clw-gpu-oom", device = err.device, limit = err.limit, requested = err.requested,
      available = err.available,
      message = ("%s cannot go tile by tile, since %s, and the whole %s does not fit: %s"):format(work.name, reason,
        text.size(node.shape.count * types.size(node.dtype)), err.message),
      hint = "take a range of the stream that fits, as in s[{{1, 1000}}], reduce it first, or raise the budget"
        .. (work.name == "m[{...}]" and "; to reduce what a mask picks, use clw.ops.where(mask, s, 0/0) and skip_nan"
          or "") }
  end
  if not buffer then error(err) end
  local unfinished <close> = pass.holder()
  unfinished.buffer = buffer
  pass.store(work, node, sources.destination(buffer))
  unfinished.buffer = nil
  return buffer
end

return pass
