-- The forms of Netpbm that need decoding: plain text (P1, P2, P3) and packed bits (P4). pnm.lua has the headers.
local clw = require "clw"
local disk = require "clw.internal.files.disk"
local fail = require "clw.internal.files.fail"
local layout = require "clw.internal.files.layout"
local pieces = require "clw.internal.files.pieces"
local pnm = require "clw.internal.files.pnm"
local Writer = require "clw.internal.files.writer"
local private = require("clw.core").private

local netpbm = {}

local TEXT_PIECE_SIZE = 256 << 10
local BITMAP_PIECE_SIZE = 8 << 20

---@alias clw.internal.Read fun(offset: integer, length: integer): string

---The file without the byte-order mark of an editor, or the UTF-16 of a PowerShell redirection.
---@param opened clw.internal.OpenFile
---@return clw.internal.Read
---@return integer size
---@return boolean is_marked as text
local function contents_of(opened)
  local start = opened:read(0, 3)
  if start:find("^\xFF\xFE") or start:find("^\xFE\xFF") then
    local text = private.to_utf8(opened:read(0, opened.size), "UTF-16")
    return function(offset, length) return text:sub(offset + 1, offset + length) end, #text, true
  end
  local skipped = start == "\xEF\xBB\xBF" and 3 or 0
  return function(offset, length) return opened:read(skipped + offset, length) end, opened.size - skipped, skipped > 0
end

---@param read clw.internal.Read
---@param offset integer
---@return integer
local function line_at(read, offset)
  local line = 1
  for first, last in pieces.each(offset, TEXT_PIECE_SIZE) do
    line = line + select(2, read(first - 1, last - first + 1):gsub("\n", "\n"))
  end
  return line
end

---@param path string
---@param read clw.internal.Read
---@param size integer
---@param header clw.internal.PnmHeader
---@return clw.Memory
local function load_plain(path, read, size, header)
  local count, offset = layout.product(header.shape), header.length
  if not layout.product(header.shape, 2) or count > (size - offset) // (header.dtype == "bool" and 1 or 2) then
    local problem = "is truncated: its header gives the shape %s, but only %d bytes follow"
    fail.damaged(path, problem:format(layout.describe(header.shape), size - offset))
  end
  local samples = clw.array(header.dtype, { shape = header.shape }, { uninitialized = true })
  local filled, unfinished = 0, ""
  while filled < count do
    local piece = read(offset, TEXT_PIECE_SIZE)
    local text = unfinished .. (piece == "" and "\n" or piece)
    local now_filled, rest, bad = private.parse_samples(samples, filled, text, header.largest)
    if not rest then
      local problem = ("has '%s' on line %d, where a sample should be")
        :format(fail.excerpt(text:match("^[^ \t-\r]*", bad)), line_at(read, offset + bad - 1 - #unfinished))
      fail.io(path, problem, ("write whole numbers from 0 to %d, with white space between them"):format(header.largest))
    elseif piece == "" and now_filled < count then
      fail.damaged(path, ("is truncated: it has %d of the %d samples that its header gives"):format(now_filled, count))
    end
    filled, unfinished, offset = now_filled, rest --[[@as string]], offset + #piece
  end
  return samples
end

---Calls `action` for a few rows at a time, with zeroed room for their bits, and where those lie after the header.
---@param pixels clw.Memory
---@param action fun(rows: clw.Memory, bits: clw.Memory, offset: integer)
local function each_band(pixels, action)
  local height, width = table.unpack(pixels.shape)
  local row_size = (width + 7) // 8
  for first, last in pieces.each(#pixels > 0 and height or 0, BITMAP_PIECE_SIZE // (width + 1) + 1) do
    local rows <close> = pixels:rows(first, last)
    local bits <close> = clw.array("uchar", (last - first + 1) * row_size)
    action(rows, bits, (first - 1) * row_size)
  end
end

---@param opened clw.internal.OpenFile
---@return clw.Memory
function netpbm.load(opened)
  local path, read, size, is_marked = opened.path, contents_of(opened)
  local header = pnm.read_header(path, read, size)
  if header.is_plain then
    return load_plain(path, read, size, header)
  elseif is_marked then
    fail.damaged(path, "is a binary picture that was saved as text")
  end
  local start = pnm.locate_data(path, read, size, header).offset
  local pixels = clw.array("bool", { shape = header.shape }, { uninitialized = true })
  each_band(pixels, function(rows, bits, offset)
    opened:check("read", private.read_file(opened.file, start + offset, bits))
    private.unpack_bits(bits, rows)
  end)
  return pixels
end

---@param path string
---@param canvas clw.internal.Canvas
---@param options clw.internal.PictureOptions
function netpbm.save(path, canvas, options)
  local samples = canvas:draw()
  if canvas.bits > 1 then
    local writer <close> = Writer.new(path, samples.dtype, samples.shape, options.format)
    writer:write(1, samples)
    return writer:commit()
  end
  local header = ("P4\n%d %d\n"):format(canvas.width, canvas.height)
  local replacement <close> = disk.replace(path, header, #header + (canvas.width + 7) // 8 * canvas.height)
  each_band(samples, function(rows, bits, offset)
    private.pack_bits(bits, rows)
    replacement:check("written", private.write_file(replacement.file, #header + offset, bits))
  end)
  replacement:commit()
end

return netpbm
