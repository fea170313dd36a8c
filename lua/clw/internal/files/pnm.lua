-- The headers of Netpbm files, and the layout of binary PGM (grey) and PPM (colour). picture/netpbm.lua has the rest.
local fail = require "clw.internal.files.fail"
local layout = require "clw.internal.files.layout"
local checks = require "clw.internal.checks"

local pnm = {}

local MAX_HEADER_SIZE = 64 << 10
local SWAP = layout.NATIVE_ORDER == "<" and 2 or nil
local OTHER_KINDS = { P7 = "a PAM picture", PF = "a PFM picture", Pf = "a PFM picture" }

---@param start string the first bytes of a file
---@return boolean
function pnm.recognizes(start)
  return start:find("^P[56][%s#]") ~= nil
end

---@param start string the first bytes of a file
---@return boolean whether it is text or bits, which have no layout
function pnm.is_encoded(start)
  return start:find("^P[1-4]") ~= nil or start:find("^[\xEF\xFE\xFF][\xBB\xFE\xFF]") ~= nil -- or a byte-order mark
end

---@param head string
---@param at integer
---@return integer? number
---@return integer at
local function next_number(head, at)
  at = head:match("^[ \t-\r]*()", at)
  while head:sub(at, at) == "#" do
    at = head:match("^[^\r\n]*[ \t-\r]*()", at)
  end
  local digits, after = head:match("^(%d+)()[ \t-\r#]", at)
  return digits and math.tointeger(tonumber(digits)), after or at
end

---The format has one white-space byte before the pixels, which may themselves look like white space. Some writers
---put more; that is believed only where the file is longer by just as much.
---@param path string
---@param rest string what follows the last number
---@param spare integer how many of all the bytes after that number are not pixels
---@param tail string the start of what would be left over after the pixels, by the format's own rule
---@return integer the bytes before the pixels
local function separator_length(path, rest, spare, tail)
  local line_end = rest:match("^[ \t]*\r?\n") or rest:match("^[ \t]*#[^\r\n]*\r?\n") or ""
  if rest:sub(1, 1) == "#" and #line_end ~= spare then
    return rest:find("[\r\n]") or spare + 1
  elseif spare == 1 or tail:find("^P[4-6][%s#]") then
    return 1
  elseif #line_end == spare or spare <= #rest and rest:sub(1, spare):find("^%s*\n$") and tail:find("%S") then
    return spare
  elseif #line_end > 1 and spare > #line_end then
    fail.io(
      path,
      "has extra bytes both after its header and after its pixels, so their start is unclear",
      "end the header with a single newline; if the file was copied as text, copy it again in binary mode"
    )
  end
  return 1
end

---@class clw.internal.PnmHeader
---@field is_plain boolean the samples are text
---@field dtype "bool"|"uchar"|"ushort"
---@field shape integer[]
---@field largest integer
---@field length integer in bytes, to the end of its last number

---@param path string
---@param read fun(offset: integer, length: integer): string
---@param file_size integer
---@return clw.internal.PnmHeader
function pnm.read_header(path, read, file_size)
  local head = read(0, MAX_HEADER_SIZE)
  local kind = head:sub(1, 2)
  if OTHER_KINDS[kind] then
    fail.unsupported(path, "is " .. OTHER_KINDS[kind], "convert it to PNG, PGM or PPM")
  elseif not head:find("^P[1-6][%s#]") and #head > 2 then
    local problem = ("is not a PBM, PGM or PPM picture: it starts with '%s'"):format(fail.excerpt(head:sub(1, 12)))
    fail.io(path, problem, "the very first word of such a file is one of P1 to P6")
  end

  local is_bitmap = kind == "P1" or kind == "P4"
  local numbers, at = {}, 3
  for index, name in ipairs { "width", "height", not is_bitmap and "largest value" or nil } do
    numbers[index], at = next_number(head, math.min(at, #head + 1))
    if not numbers[index] and head:find("^%d*$", at) then
      local problem = ("has a header of over %d bytes"):format(MAX_HEADER_SIZE)
      fail.damaged(path, #head < file_size and problem or "is truncated: it ends in its header")
    elseif not numbers[index] then
      fail.damaged(path, ("has a damaged header: '%s' is no %s"):format(fail.excerpt(head:match("^%S*", at)), name))
    end
  end
  local width, height, largest = numbers[1], numbers[2], numbers[3] or 1
  if largest < 1 or largest > 0xFFFF then
    fail.damaged(path, ("has a damaged header: its largest value is %d, not 1 to 65535"):format(largest))
  end
  return {
    is_plain = kind:find("[123]") ~= nil,
    dtype = is_bitmap and "bool" or largest > 0xFF and "ushort" or "uchar",
    shape = { height, width, (kind == "P3" or kind == "P6") and 3 or nil },
    largest = largest,
    length = at - 1,
  }
end

---@param path string
---@param read fun(offset: integer, length: integer): string
---@param file_size integer
---@param header clw.internal.PnmHeader of a binary form
---@return clw.internal.Layout where for a bitmap, of the bytes that hold its bits
function pnm.locate_data(path, read, file_size, header)
  local height, width = table.unpack(header.shape)
  local where = { dtype = header.dtype, shape = header.shape, offset = header.length + 1 }
  if header.dtype == "bool" then
    where.dtype, where.shape = "uchar", { height, -(-width // 8) }
  end
  where.swap = header.dtype == "ushort" and SWAP or nil
  layout.check_complete(path, where, file_size)
  local data_end = where.offset + layout.data_size(where)
  local rest = read(header.length, MAX_HEADER_SIZE - header.length)
  where.offset = header.length + separator_length(path, rest, file_size - data_end + 1, read(data_end, 8))
  return where
end

---@param path string
---@param read fun(offset: integer, length: integer): string
---@param file_size integer
---@return clw.internal.Layout
function pnm.read_layout(path, read, file_size)
  return pnm.locate_data(path, read, file_size, pnm.read_header(path, read, file_size))
end

---@param path string
---@param dtype clw.Dtype
---@param shape integer[]
---@param extension string "pgm", "ppm" or "pnm"
---@return clw.internal.Layout
function pnm.plan(path, dtype, shape, extension)
  local element = checks.type_facts(dtype)
  local channels = #shape == 2 and element.width or #shape == 3 and element.width == 1 and shape[3]
  local fits = channels == 1 and extension ~= "ppm" or channels == 3 and extension ~= "pgm"
  if not fits or element.scalar ~= "uchar" and element.scalar ~= "ushort" then
    fail.argument(
      path,
      ("cannot hold %s of shape %s"):format(element.name, layout.describe(shape)),
      "an image is uchar or ushort, of shape {height, width} for .pgm and {height, width, 3} for .ppm"
    )
  end
  local wide = element.scalar == "ushort"
  local header = ("%s\n%d %d\n%d\n"):format(channels == 1 and "P5" or "P6", shape[2], shape[1], wide and 0xFFFF or 0xFF)
  return {
    dtype = dtype,
    shape = shape,
    offset = #header,
    header = header,
    swap = wide and SWAP or nil,
    tight = element.width == 3,
  }
end

return pnm
