-- Binary PGM (grey) and PPM (colour) images, of 8 or 16 bits.
local fail = require "clw.internal.files.fail"
local layout = require "clw.internal.files.layout"
local private = require("clw.core").private

local pnm = {}

local MAX_HEADER_SIZE = 64 << 10
local SWAP = layout.NATIVE_ORDER == "<" and 2 or nil
local OTHER_KINDS = {
  P1 = "a plain-text PBM bitmap",
  P2 = "a plain-text (ASCII) PGM image",
  P3 = "a plain-text (ASCII) PPM image",
  P4 = "a PBM bitmap",
  P7 = "a PAM image",
}

---@param start string the first bytes of a file
---@return boolean
function pnm.recognizes(start)
  return start:find("^P[56][%s#]") ~= nil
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
---finish the line in a longer way; that is believed only where the file is longer by just as much.
---@param path string
---@param head string
---@param at integer just after the last number
---@param spare integer the bytes from `at` on that are not pixels
---@return integer offset of the pixels
local function pixels_offset(path, head, at, spare)
  local line_end = head:match("^[ \t]*\r?\n", at) or head:match("^[ \t]*#[^\r\n]*\r?\n", at)
  if line_end and #line_end == spare then
    return at - 1 + spare
  elseif line_end == "\r\n" and spare > 2 and head:sub(1, at):find("\r\n", 1, true) then
    fail.damaged(path, "has CRLF line ends and more bytes than its pixels: it seems to have been copied as text")
  end
  return head:sub(at, at) == "#" and (head:find("[\r\n]", at) or #head + spare) or at
end

---@param path string
---@param read fun(offset: integer, length: integer): string
---@param file_size integer
---@return clw.internal.Layout
function pnm.read_layout(path, read, file_size)
  local head = read(0, MAX_HEADER_SIZE)
  local kind = head:sub(1, 2)
  if OTHER_KINDS[kind] then
    fail.unsupported(path, "is " .. OTHER_KINDS[kind], "convert it to binary PGM (P5) or PPM (P6)")
  elseif not pnm.recognizes(head) and #head > 2 then
    fail.io(path, "is not a binary PGM or PPM image", "convert it to one; such a file starts with P5 or P6")
  end

  local numbers, at = {}, 3
  for index, name in ipairs { "width", "height", "largest value" } do
    numbers[index], at = next_number(head, math.min(at, #head + 1))
    if not numbers[index] and head:find("^%d*$", at) then
      local problem = ("has a header of over %d bytes"):format(MAX_HEADER_SIZE)
      fail.damaged(path, #head < file_size and problem or "is truncated: it ends in its header")
    elseif not numbers[index] then
      fail.damaged(path, ("has a damaged header: '%s' is no %s"):format(fail.excerpt(head:match("^%S*", at)), name))
    end
  end
  local width, height, largest = table.unpack(numbers)
  if largest < 1 or largest > 0xFFFF then
    fail.damaged(path, ("has a damaged header: its largest value is %d, not 1 to 65535"):format(largest))
  end

  local where = {
    dtype = largest > 0xFF and "ushort" or "uchar",
    swap = largest > 0xFF and SWAP or nil,
    shape = { height, width, kind == "P6" and 3 or nil },
    offset = at,
  }
  layout.check_complete(path, where, file_size)
  where.offset = pixels_offset(path, head, at, file_size - (at - 1) - layout.data_size(where))
  return where
end

---@param path string
---@param dtype clw.Dtype
---@param shape integer[]
---@return clw.internal.Layout
function pnm.plan(path, dtype, shape)
  local element, extension = private.dtype(dtype), path:sub(-3):lower()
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
