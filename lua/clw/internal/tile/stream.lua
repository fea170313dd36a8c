-- A host array that is cut into tiles: which way its data goes, and which other arrays of the run share its memory.
local private = require("clw.core").private
local Ranges = require "clw.internal.tile.ranges"

-- Smaller files stay resident: dropping their pages would only slow the next run.
local EVICT_ABOVE = 32 << 20
-- A page fault maps neighbouring pages too, also some that were evicted with the tile before.
local FAULT_AROUND = 2 << 20

---@class clw.internal.SavedRows: clw.internal.Span
---@field memory clw.Memory

---@class clw.internal.TilePart: clw.internal.Tile
---@field places? {offset: integer, strides: integer[], shape: integer[]} Where its elements lie, if not side by side.

---@class clw.internal.Stream
---@field array clw.Memory
---@field name string How errors refer to it.
---@field shape integer[]
---@field columns integer Elements in a row.
---@field row_bytes integer
---@field uploaded boolean
---@field downloaded boolean
---@field writable boolean Kernels may write its tiles.
---@field zeroed boolean Its tiles start as zeros.
---@field constant boolean It is passed for a `constant` parameter.
---@field replaces_input boolean Its results overwrite data that the run reads.
---@field aliased boolean Its results overwrite another stream's memory.
---@field writers clw.internal.Stream[] The streams through which one tile overwrites rows of this that another reads.
---@field start integer Its first byte, counted alike for all arrays that can overlap it.
---@field overlaps_earlier boolean Some of its memory is also that of a stream before it.
---@field bucket_rows integer About a tile's rows. Saved rows are filed in buckets this long, to be found at once.
---@field private prepared_to? integer Where the tile that was last prepared ends.
---@field private saved table<integer, clw.internal.SavedRows[]> Copies of overwritten rows that a tile still needs.
local Stream = {}
Stream.__index = Stream

---@param array clw.Memory
---@param name string
---@return clw.internal.Stream
function Stream.new(array, name)
  local shape, columns = array.shape, 1
  for dimension = 2, #shape do columns = columns * shape[dimension] end
  return setmetatable({
    array = array,
    name = name,
    shape = shape,
    columns = columns,
    row_bytes = columns * array.element_size,
    start = private.root_offset(array),
    writers = {},
    overlaps_earlier = false,
    bucket_rows = 1,
    saved = {},
  }, Stream)
end

---A flat view of some rows of `memory`, whose rows are as wide as this stream's.
---@param memory clw.Memory
---@param first integer
---@param stop integer
---@return clw.Memory
function Stream:cut(memory, first, stop)
  return memory:slice(first * self.columns + 1, stop * self.columns)
end

---The rows of this array that a tile needs, if any.
---@param tile clw.internal.Tile
---@return clw.internal.TilePart
function Stream:part(tile) return tile --[[@as clw.internal.TilePart]] end -- luacheck: ignore self

---@param other clw.internal.Stream
---@return boolean
function Stream:overlaps(other) return self.array:overlaps(other.array) end

---Whether each row is the same memory in both.
---@param other clw.internal.Stream
---@return boolean
function Stream:coincides(other)
  return self:overlaps(other) and self.start == other.start and self.row_bytes == other.row_bytes
end

---The copies that hold some of these rows.
---@private
---@param first integer
---@param stop integer
---@return clw.internal.SavedRows[]
function Stream:saved_among(first, stop)
  local found = {}
  if not next(self.saved) then return found end
  for bucket = first // self.bucket_rows, (stop - 1) // self.bucket_rows do
    for _, saved in ipairs(self.saved[bucket] or {}) do
      found[#found + 1] = saved.first < stop and saved.stop > first and saved or nil
    end
  end
  return found
end

---@private
---@param first integer
---@param stop integer
function Stream:save(first, stop)
  for bucket = first // self.bucket_rows, (stop - 1) // self.bucket_rows do
    local from, to = math.max(first, bucket * self.bucket_rows), math.min(stop, (bucket + 1) * self.bucket_rows)
    self.saved[bucket] = self.saved[bucket] or {}
    table.insert(self.saved[bucket], { first = from, stop = to, memory = self:cut(self.array, from, to):read() })
  end
end

---Where the rows are to be found as they were before the run.
---@param first integer
---@param stop integer
---@return clw.internal.SavedRows[]
function Stream:originals(first, stop)
  local parts, intact = {}, Ranges.new(first, stop)
  for _, saved in ipairs(self:saved_among(first, stop)) do
    local from, to = math.max(first, saved.first), math.min(stop, saved.stop)
    local memory = self:cut(saved.memory, from - saved.first, to - saved.first)
    parts[#parts + 1] = { first = from, stop = to, memory = memory }
    intact:remove(from, to)
  end
  for _, span in ipairs(intact.spans) do
    parts[#parts + 1] = { first = span.first, stop = span.stop, memory = self:cut(self.array, span.first, span.stop) }
  end
  return parts
end

---Saves those of the `needed` rows that storing the results of `tile` will overwrite.
---@param tile clw.internal.Tile
---@param needed clw.internal.Ranges
function Stream:save_originals(tile, needed)
  for _, writer in ipairs(self.writers) do
    local shift, threatened = writer.start - self.start, Ranges.new(0, 0)
    local written = writer:part(tile)
    local first = math.max((shift + written.first * writer.row_bytes) // self.row_bytes, 0)
    local stop = math.min(-(-(shift + written.stop * writer.row_bytes) // self.row_bytes), self.shape[1])
    for _, span in ipairs(needed.spans) do threatened:add(math.max(first, span.first), math.min(stop, span.stop)) end
    for _, saved in ipairs(self:saved_among(first, stop)) do threatened:remove(saved.first, saved.stop) end
    for _, span in ipairs(threatened.spans) do self:save(span.first, span.stop) end
  end
end

---Frees the saved rows that a finished tile read, unless they are still `needed`.
---@param tile clw.internal.Tile
---@param needed clw.internal.Ranges
function Stream:drop_originals(tile, needed)
  for bucket = tile.offset // self.bucket_rows, (tile.offset + tile.count - 1) // self.bucket_rows do
    local kept = {}
    for _, saved in ipairs(self.saved[bucket] or {}) do
      if needed:meets(saved.first, saved.stop) then kept[#kept + 1] = saved else saved.memory:release() end
    end
    self.saved[bucket] = kept[1] and kept
  end
end

function Stream:drop_all_originals()
  for _, bucket in pairs(self.saved) do
    for _, saved in ipairs(bucket) do saved.memory:release() end
  end
  self.saved = {}
end

---How many rows after a tile the next is likely to have: none, unless tiles follow each other. Ask once for each.
---@private
---@param tile clw.internal.Tile
---@return integer
function Stream:upcoming_rows(tile)
  local follows = tile.first == (self.prepared_to or 0)
  self.prepared_to = tile.stop
  return follows and math.min(tile.count, self.shape[1] - tile.offset - tile.count) or 0
end

---Takes in bulk the faults of a mapped file's pages, each of which would take its own if it were first read and then
---written. Those of the next tile are taken meanwhile.
---@param tile clw.internal.Tile
function Stream:prepare_to_write(tile)
  if not self.array.path then return end
  local rows = self:cut(self.array, tile.offset, tile.offset + tile.count)
  private.prepare_to_write(rows, self:upcoming_rows(tile) * self.row_bytes)
end

---Has a mapped file's next tile paged in while this one is copied.
---@param tile clw.internal.Tile
function Stream:read_ahead(tile)
  if not self.array.path then return end
  local stop = tile.offset + tile.count
  private.prepare_to_read(self:cut(self.array, stop, stop + self:upcoming_rows(tile)))
end

---Keeps resident memory flat over a large mapped file, by dropping the pages of rows that are done with.
---@param first integer
---@param stop integer
---@param backwards? boolean The rows after these are done with, and not those before.
function Stream:evict(first, stop, backwards)
  if not self.array.path or self.array.size <= EVICT_ABOVE then return end
  local around = FAULT_AROUND // self.row_bytes + 1
  if backwards then stop = math.min(stop + around, self.shape[1]) else first = math.max(first - around, 0) end
  private.evict_soon(self:cut(self.array, first, stop))
end

---@param tile clw.internal.Tile One that is complete.
---@param halo integer
function Stream:leave(tile, halo) self:evict(tile.offset, math.max(tile.stop - halo, tile.offset)) end

return Stream
