-- NumPy's .npy format, versions 1 to 3.
local descr = require "clw.internal.files.descr"
local fail = require "clw.internal.files.fail"
local layout = require "clw.internal.files.layout"
local literal = require "clw.internal.files.literal"
local private = require("clw.core").private

local npy = {}

local MAGIC, MAX_HEADER_SIZE = "\x93NUMPY", 256 << 10
local LENGTH_FORMATS = { "<I2", "<I4", "<I4" }

-- Enough for the widest vector, and for a device that shares the host's memory to use a map of the file in place.
local DATA_ALIGNMENT = 128

---@param start string the first bytes of a file
---@return boolean
function npy.recognizes(start)
  return start:sub(1, #MAGIC) == MAGIC
end

---@param path string
---@param read fun(offset: integer, length: integer): string
---@return string text
---@return integer offset of the data
local function read_header_text(path, read)
  local start = read(0, 12)
  if not npy.recognizes(start) and start ~= MAGIC:sub(1, #start) then
    local hint = 'write it with numpy.save; if it is raw numbers, give {format = "raw", dtype = "float"} or their type'
    fail.io(path, "is not a .npy file", hint)
  elseif #start < 12 then
    fail.damaged(path, ("is truncated: it has only %d bytes"):format(#start))
  end
  local major, minor = start:byte(#MAGIC + 1, #MAGIC + 2)
  if not LENGTH_FORMATS[major] or minor ~= 0 then
    fail.unsupported(path, ("has .npy version %d.%d"):format(major, minor), "save it as version 1.0, 2.0 or 3.0")
  end
  local length, first = LENGTH_FORMATS[major]:unpack(start, #MAGIC + 3)
  if length > MAX_HEADER_SIZE then
    fail.damaged(path, ("claims a header of %d bytes; the limit is %d"):format(length, MAX_HEADER_SIZE))
  end
  local text = read(first - 1, length)
  if #text < length then
    fail.damaged(path, ("is truncated: it ends after %d of its header's %d bytes"):format(#text, length))
  end
  return major < 3 and private.to_utf8(text, "LATIN1") or text, first - 1 + length
end

---@param path string
---@param read fun(offset: integer, length: integer): string
---@return clw.internal.Layout
function npy.read_layout(path, read)
  local text, offset = read_header_text(path, read)
  local header, stopped = literal.parse(text)
  local entries = type(header) == "table" and header.entries or {}
  if not next(entries) then
    fail.damaged(path, ("has a damaged header, near '%s'"):format(fail.excerpt(text:sub(math.max(stopped - 20, 1)))))
  elseif entries.descr == nil or type(entries.fortran_order) ~= "boolean" or not descr.is_shape(entries.shape) then
    fail.damaged(path, "has a damaged header: it lacks a valid descr, fortran_order or shape")
  end
  local dtype, swap, bool = descr.read(path, entries.descr, "record")
  if #entries.shape > layout.MAX_DIMENSIONS then
    local problem = ("has %d dimensions; the limit is %d"):format(#entries.shape, layout.MAX_DIMENSIONS)
    fail.unsupported(path, problem, "reshape it in NumPy and save it again")
  end
  local long_dimensions = 0
  for _, length in ipairs(entries.shape) do
    long_dimensions = long_dimensions + (length > 1 and 1 or 0)
  end
  local fortran = entries.fortran_order and long_dimensions > 1
  return { dtype = dtype, shape = entries.shape, offset = offset, swap = swap, fortran = fortran, bool = bool }
end

---@param path string
---@param dtype clw.Dtype
---@param shape integer[]
---@return clw.internal.Layout
function npy.plan(path, dtype, shape)
  local description, width = descr.write(path, dtype)
  local stored = { table.unpack(shape) }
  stored[#stored + 1] = width
  if #stored > layout.MAX_DIMENSIONS then
    fail.unsupported(path, "would have too many dimensions to be read back", "reshape the memory first")
  end
  local text = ("{'descr': %s, 'fortran_order': False, 'shape': %s, }"):format(description, descr.tuple(stored))
  local major = text:find("[\128-\255]") and 3 or #text < 0xFFFF - DATA_ALIGNMENT and 1 or 2
  local before = #MAGIC + 2 + LENGTH_FORMATS[major]:packsize()
  text = text .. (" "):rep(-(before + #text + 1) % DATA_ALIGNMENT) .. "\n"
  local header = MAGIC .. string.char(major, 0) .. LENGTH_FORMATS[major]:pack(#text) .. text
  return { dtype = dtype, shape = shape, offset = #header, header = header, tight = width == 3 }
end

return npy
