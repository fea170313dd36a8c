-- A new file that is written in parts, in any order. It takes its path when committed, and vanishes if closed before.
local clw = require "clw"
local disk = require "clw.internal.files.disk"
local formats = require "clw.internal.files.formats"
local layout = require "clw.internal.files.layout"
local pieces = require "clw.internal.files.pieces"
local checks = require "clw.internal.checks"
local private = require("clw.core").private

---@class clw.internal.Writer
---@field private where clw.internal.Layout
---@field private replacement clw.internal.OpenFile
---@field private staging? clw.Memory
local Writer = {}
Writer.__index = Writer

---@param path string
---@param dtype clw.Dtype
---@param shape integer[]
---@param format? string by default, that of the extension
---@return clw.internal.Writer
function Writer.new(path, dtype, shape, format)
  local where = formats.plan(path, dtype, shape, format)
  local replacement = disk.replace(path, where.header, where.offset + layout.data_size(where))
  return setmetatable({ where = where, replacement = replacement }, Writer)
end

---A copy on the host, as the file holds it. It lasts until the next.
---@private
---@param from clw.Memory
---@return clw.Memory
function Writer:stage(from)
  local where = self.where
  local count = where.tight and #from * 3 or #from
  if not self.staging or #self.staging < count then
    local dtype = where.tight and checks.type_facts(where.dtype).scalar or where.dtype
    self.staging = clw.array(dtype, count, { uninitialized = true })
  end
  local piece = self.staging:slice(1, count)
  if where.tight then
    local matrix, rectangle = pieces.components(from)
    matrix:read(piece:reshape(#from, 3), rectangle)
  else
    from:read(piece)
  end
  if where.swap then
    private.swap_bytes(piece, where.swap)
  end
  return piece
end

---@param position integer of the first element in the file, from 1
---@param memory clw.Memory
function Writer:write(position, memory)
  local where, replacement = self.where, self.replacement
  local stored_size = where.tight and memory.element_size // 4 * 3 or memory.element_size
  local staged = where.tight or where.swap ~= nil or memory.kind ~= "array" and memory.kind ~= "pinned"
  for first, last in pieces.each(#memory, pieces.length(memory, staged or memory.path ~= nil)) do
    local from <close> = memory:slice(first, last)
    local copy <close> = staged and self:stage(from)
    local offset = where.offset + (position + first - 2) * stored_size
    replacement:check("written", private.write_file(replacement.file, offset, copy or from))
    if memory.path then
      from:evict()
    end
  end
end

---@param memory clw.Memory of the file's shape
function Writer:write_all(memory)
  if memory.kind == "stream" then
    require("clw.internal.stream").save(memory, self)
  else
    self:write(1, memory)
  end
end

---@param offset integer from the start of the data
---@param length integer
---@return string
function Writer:read_back(offset, length)
  return self.replacement:read(self.where.offset + offset, length)
end

---@param position integer of an element in the file, from 1
---@param array clw.Memory takes the elements from there, as the file holds them
function Writer:read_into(position, array)
  local offset = self.where.offset + (position - 1) * array.element_size
  self.replacement:check("read", private.read_file(self.replacement.file, offset, array))
end

function Writer:commit()
  self.replacement:commit()
end

function Writer:__close()
  local _ <close>, staging = self.replacement, self.staging
  if staging then
    staging:release()
  end
end

return Writer
