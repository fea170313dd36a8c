-- What a tiled run has to do, worked out and checked before any of it starts.
local checks = require "clw.internal.checks"
local private = require("clw.core").private
local arguments = require "clw.internal.tile.arguments"
local options = require "clw.internal.tile.options"

local refuse = checks.refuse

-- The body of a loop has the rest: enough for several copies of a tile, in a wider type.
local LOOP_PERCENT = 25

---Rows `first` to `stop` are the tile's own. With their halo they are `count` rows, after `offset` others.
---@class clw.internal.Tile: clw.internal.Span
---@field offset integer
---@field count integer

---What the planner and the pipeline need to know of a job.
---@class clw.internal.Tiled
---@field options clw.internal.TileOptions
---@field contexts clw.Context[]
---@field label string For the progress bar.
---@field unit "row"|"element" What errors call its rows.
---@field streams clw.internal.Stream[]
---@field total integer Its rows.
---@field bytes integer The size of all streams.
---@field halo integer
---@field multiple integer Tiles must start at a multiple of this many rows.
---@field accumulates boolean Work on a tile has effects beyond its results, so it must never be repeated.
---@field share? integer The percentage of memory that tiles may take, if the work on them allocates too.
---@field only_reads? boolean It writes nothing to the host.
---@field stages_ahead? boolean The next tile may be staged during the work on this one, which is not the script's.
---@field keeps_tiles? boolean Its tiles can no longer shrink.
---@field queue? clw.Queue That of a loop's body, if not the default one.
---@field sizes fun(self, rows: integer): integer[], integer The bytes of each stream's part, and of the work on a tile.
---@field untiled fun(self, ctx: clw.Context): clw.Memory[] The device memory that the work on a tile uses whole.
---@field round fun(self, rows: integer): integer A legal number of rows for a tile; no more, unless none is less.
---@field tile_at fun(self, first: integer, rows: integer, stop: integer): clw.internal.Tile
---@field turn fun(self, index: integer, tile: clw.internal.Tile, buffers: clw.Memory[]): any What a loop's body gets.

---@class clw.internal.TileTask: clw.internal.Tiled
---@field kernels clw.Kernel[] One for each context, or none if the script launches its own.
---@field group_rows integer Rows that one work-group probably covers.
---@field private sources clw.internal.ArgumentSource[]
local Task = {}
Task.__index = Task

---@param a integer
---@param b integer
---@return integer
local function least_common_multiple(a, b)
  local divisor, rest = a, b
  while rest > 0 do divisor, rest = rest, divisor % rest end
  return a // divisor * b
end

---@param target any A kernel or a context, or a list of one of these.
---@param class "kernel"|"context"
---@param call string
---@return clw.Context[] contexts
---@return clw.Kernel[] kernels
local function devices_of(target, class, call)
  local is_list = type(target) == "table" and #target > 0 and call == "tile.run"
  local contexts, kernels, seen = {}, {}, {}
  for i = 1, is_list and #target or 1 do
    local object = target
    if is_list then object = target[i] end
    checks.check_object(object, class, (is_list and "entry " .. i .. " of " or "") .. "argument 1 of " .. call)
    contexts[i], kernels[i] = class == "kernel" and object.context or object, class == "kernel" and object or nil
    if seen[contexts[i]] then
      refuse(("entries %d and %d of the list belong to the same context"):format(seen[contexts[i]], i),
        "make one context for each device, and build the kernel in each")
    end
    seen[contexts[i]] = i
  end
  return contexts, kernels
end

---@private
function Task:check_shapes()
  local model = self.streams[1]
  if not model then
    refuse("there is no host array to cut into tiles",
      "pass an array from clw.array, clw.open or ctx:pinned; buffers alone need only a plain launch")
  end
  for _, stream in ipairs(self.streams) do
    if stream.shape[1] ~= model.shape[1] then
      refuse(("%s has %d rows, but %s has %d"):format(stream.name, stream.shape[1], model.name, model.shape[1]),
        "reshape the arrays to the same first dimension, or pass ctx:buffer(array) to have it whole in every tile")
    end
    local differs = stream.columns ~= model.columns or (#stream.shape == 1) ~= (#model.shape == 1)
    if differs and self.kernels[1] and not self.options.range then
      refuse(("%s has the shape {%s} and %s has {%s}, so there is no default range")
        :format(model.name, table.concat(model.shape, ", "), stream.name, table.concat(stream.shape, ", ")),
        "give the option range, such as function(count) return count end for one work-item a row")
    end
  end
end

---The default range must be whole groups in every tile, so tiles and halo then come in whole groups of rows.
---@private
function Task:choose_steps()
  local group, kernel = self.options.group, self.kernels[1]
  if type(group) == "table" then
    group = group[#group]
  elseif group == nil and kernel and kernel.compile_work_group_size then
    group = kernel.compile_work_group_size[math.min(#self.streams[1].shape, 2)]
  end
  self.group_rows = math.max(type(group) == "number" and math.tointeger(group) or 1, 1)
  self.multiple = self.options.multiple or 1
  if not self.options.range and not self.options.round_up then
    self.multiple = least_common_multiple(self.multiple, self.group_rows)
  end
  self.halo = -(-math.min(self.options.halo or 0, self.total) // self.multiple) * self.multiple
end

---@private
function Task:find_overlaps()
  for i, stream in ipairs(self.streams) do
    for j = 1, i - 1 do stream.overlaps_earlier = stream.overlaps_earlier or stream:overlaps(self.streams[j]) end
  end
  for _, writer in ipairs(self.streams) do
    for _, reader in ipairs(self.streams) do
      if writer.downloaded and reader.uploaded and writer:overlaps(reader) then
        writer.replaces_input = true
        writer.aliased = writer.aliased or writer ~= reader
        if self.halo > 0 or not writer:coincides(reader) then table.insert(reader.writers, writer) end
      end
    end
  end
end

---@param call string
---@param class "kernel"|"context" What `target` is, or is a list of.
---@param target any
---@param given any The options.
---@param ... any
---@return clw.internal.TileTask
function Task.new(call, class, target, given, ...)
  local self = setmetatable({ bytes = 0, unit = "row", share = call == "tile.each" and LOOP_PERCENT or nil }, Task)
  self.contexts, self.kernels = devices_of(target, class, call)
  self.options = options.check(given, call)
  self.sources, self.streams, self.accumulates = arguments.sort(table.pack(...), self.kernels, #self.contexts)
  self.accumulates = self.accumulates or class == "context"
  self.label = self.kernels[1] and self.kernels[1].name or "tiles"
  self:check_shapes()
  self.total = self.streams[1].shape[1]
  for _, stream in ipairs(self.streams) do self.bytes = self.bytes + stream.array.size end
  self:choose_steps()
  self:find_overlaps()
  return self
end

---@param first integer
---@param stop integer
---@return clw.internal.Tile
function Task:tile(first, stop)
  local offset = math.max(first - self.halo, 0)
  return { first = first, stop = stop, offset = offset, count = math.min(stop + self.halo, self.total) - offset }
end

---@param first integer
---@param rows integer
---@param stop integer
---@return clw.internal.Tile
function Task:tile_at(first, rows, stop) return self:tile(first, math.min(first + rows, stop)) end

---@param rows integer
---@return integer[]
---@return integer
function Task:sizes(rows)
  local sizes = {}
  for at, stream in ipairs(self.streams) do sizes[at] = rows * stream.row_bytes end
  return sizes, 0
end

---@param ctx clw.Context
---@return clw.Memory[]
function Task:untiled(ctx)
  local list = {}
  for _, source in ipairs(self.kernels[1] and self.sources or {}) do
    for _, object in ipairs(source.objects or {}) do
      if checks.class_of(object) == "memory" and object.context == ctx then list[#list + 1] = object end
    end
  end
  return list
end

---A little under `rows`, so that the kernel gets a round count: it then has large groups to choose from, and tiles
---start at aligned addresses.
---@param rows integer
---@return integer
function Task:round(rows)
  if rows >= self.total then return self.total end
  local step = self.multiple
  if self.group_rows % step == 0 and self.group_rows <= rows then step = self.group_rows end
  while step < 1024 and step * 8 <= rows do step = step * 2 end
  return math.max((rows + 2 * self.halo) // step * step - 2 * self.halo, self.multiple)
end

---@param tile clw.internal.Tile
---@return table range A new table, without a queue.
function Task:range(tile)
  local range, model = { group = self.options.group, round_up = self.options.round_up }, self.streams[1]
  local extents = #model.shape == 1 and { tile.count } or { model.columns, tile.count }
  if self.options.range then
    local given = self.options.range(tile.count, tile.offset)
    if type(given) ~= "table" and type(given) ~= "number" then
      refuse(("the range function returned a %s"):format(type(given)),
        "return a count, or a table such as {columns, count}")
    end
    extents = type(given) == "table" and given or { given }
  end
  for key, value in pairs(extents) do range[key] = value end
  return range
end

---@param device integer
---@param tile clw.internal.Tile
---@param buffers clw.Memory[] One for each stream.
---@return any ...
function Task:arguments(device, tile, buffers)
  local values = {}
  for position, source in ipairs(self.sources) do
    values[position] = source.stream and buffers[source.stream] or source.field and tile[source.field]
      or source.objects and source.objects[device] or source.value
  end
  return table.unpack(values, 1, #self.sources)
end

---@param index integer
---@param tile clw.internal.Tile
---@param buffers clw.Memory[]
---@return clw.tile.Tile
---@return any ...
function Task:turn(index, tile, buffers)
  return { index = index, count = tile.count, offset = tile.offset, before = tile.first - tile.offset,
    after = tile.offset + tile.count - tile.stop }, self:arguments(1, tile, buffers)
end

---Makes every check of the first and the last launch. A range function is left to be called once for each real tile.
---@param device integer
---@param rows integer
function Task:dry_run(device, rows)
  local buffers, last = {}, math.max(self.total - 1, 0) // math.max(rows, 1) * rows
  local _ <close> = setmetatable({}, {
    __close = function()
      for _, buffer in ipairs(buffers) do buffer:release() end
    end,
  })
  for i, stream in ipairs(self.streams) do
    buffers[i] = self.contexts[device]:buffer(stream.array.struct or stream.array.dtype, 0)
  end
  for _, tile in ipairs { self:tile(0, rows), self:tile(last, self.total) } do
    local range = self.options.range and { 0, 0, 0 } or self:range(tile)
    private.check_launch(self.kernels[device], range, self:arguments(device, tile, buffers))
  end
end

return Task
