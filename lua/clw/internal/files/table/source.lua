-- The text of a table's file, as UTF-8 and in pieces, so that it is never whole in memory and Ctrl-C is heard.
local fail = require "clw.internal.files.fail"
local text = require "clw.internal.text"
local private = require("clw.core").private

local PIECE_SIZE, LONGEST_ROW, LONGEST_CHARACTER = 64 << 10, 64 << 20, 4

local BYTE_ORDER_MARKS = {
  { "\xEF\xBB\xBF" }, { "\xFF\xFE\0\0", "UTF-32LE" }, { "\0\0\xFE\xFF", "UTF-32BE" }, { "\xFF\xFE", "UTF-16LE" },
  { "\xFE\xFF", "UTF-16BE" },
}

---@class clw.internal.TableSource
---@field opened clw.internal.OpenFile
---@field private start integer the bytes before the text
---@field private encoding? string unless the bytes are taken as they are
local Source = {}
Source.__index = Source

---@param opened clw.internal.OpenFile
---@param encoding? string for a file with no byte-order mark
---@return clw.internal.TableSource
function Source.new(opened, encoding)
  if encoding and (not encoding:find("^[%w_.:-]+$") or not private.to_utf8("", encoding)) then
    fail.argument(opened.path, ("cannot be read in the unknown encoding '%s'"):format(fail.excerpt(encoding)),
      'give a name that `iconv -l` lists, such as "windows-1252", "latin1" or "utf-16le"')
  end
  local head = opened:read(0, 4)
  for _, mark in ipairs(BYTE_ORDER_MARKS) do
    if head:sub(1, #mark[1]) == mark[1] then
      return setmetatable({ opened = opened, start = #mark[1], encoding = mark[2] }, Source)
    end
  end
  return setmetatable({ opened = opened, start = 0, encoding = encoding }, Source)
end

---@private
---@param offset integer
---@param length integer
---@return string text
---@return integer? offset of the next piece, if there is one
function Source:read(offset, length)
  local opened = self.opened
  local bytes = opened:read(offset, length)
  local last, decoded, used = #bytes < length, bytes, #bytes
  if self.encoding then decoded, used = private.to_utf8(bytes, self.encoding) end
  if #bytes - used >= (last and 1 or LONGEST_CHARACTER) then
    fail.io(opened.path, ("is not %s text: byte %d starts no character"):format(self.encoding, offset + used + 1),
      self.start > 0 and "write or copy the file again, in binary mode"
        or 'give the encoding that it was saved in, such as {encoding = "windows-1252"}')
  end
  return decoded, not last and offset + used or nil
end

---Calls `visit` with the text after its first `skipped` bytes. What a call leaves unused starts the next piece.
---@param skipped integer
---@param position {line: integer} where the unused text starts, which `visit` keeps up to date
---@param visit fun(text: string, last: boolean): integer, any the bytes that it used, and a result to stop with
---@return any result
function Source:scan(skipped, position, visit)
  local offset, unused = self.start, "" ---@type integer?, string
  while offset do
    if #unused >= LONGEST_ROW then
      local problem = ("has a row of more than %s from line %d"):format(text.size(LONGEST_ROW), position.line)
      fail.io(self.opened.path, problem, 'look there for a quote (") that is not closed, or use .npy for such data')
    end
    local piece
    piece, offset = self:read(offset, math.max(PIECE_SIZE, math.min(#unused, LONGEST_ROW - #unused)))
    if skipped > 0 then piece, skipped = piece:sub(skipped + 1), skipped - #piece end
    piece = unused .. piece
    local used, result = visit(piece, not offset)
    if result then return result end
    unused = piece:sub(used + 1)
  end
end

return Source
