-- OpenCL C text as editors save it, made plain without moving a line.
local private = require("clw.core").private

local source = {}

local MAX_FILE_SIZE = 64 << 20

---Drops a byte-order mark and a DOS end-of-file mark, decodes UTF-16, and makes every line end in "\n".
---@param bytes string
---@return string
function source.clean(bytes)
  local mark = bytes:sub(1, 2)
  if mark == "\xFF\xFE" or mark == "\xFE\xFF" then
    bytes = private.to_utf8(bytes, "UTF-16", true) .. bytes:sub(#bytes // 2 * 2 + 1)
  end
  local text = bytes:gsub("^\xEF\xBB\xBF", ""):gsub("\r\n?", "\n")
  if text:sub(-1) == "\26" then
    text = text:sub(1, -2)
  end
  return text:sub(-1) == "\n" and text or text .. "\n"
end

---@param path string
---@return string? text cleaned
---@return string? reason
function source.read(path)
  local file, message = io.open(path, "rb")
  if not file then
    return nil, tostring(message):sub(#path + 3)
  end
  local pieces, size = {}, 0
  repeat
    local piece, reason = file:read(1 << 16)
    pieces[#pieces + 1], size, message = piece, size + #(piece or ""), reason
  until not piece or size > MAX_FILE_SIZE
  file:close()
  if message or size > MAX_FILE_SIZE then
    return nil, message or ("it is larger than " .. private.format_size(MAX_FILE_SIZE))
  end
  return source.clean(table.concat(pieces))
end

---The last position of the string or character literal at `start`. A stray quote reaches to the end of its line.
---@param text string
---@param start integer
---@return integer
local function literal_end(text, start)
  local stops = "[\\\n" .. text:sub(start, start) .. "]"
  local at = text:find(stops, start + 1)
  while at and text:sub(at, at) == "\\" do
    at = text:find(stops, at + 2)
  end
  return at or #text
end

---@param text string
---@param start integer
---@return integer
local function line_comment_end(text, start)
  local at = text:find("\n", start, true)
  while at and text:sub(at - 1, at - 1) == "\\" do
    at = text:find("\n", at + 1, true)
  end
  return at and at - 1 or #text
end

---The text with its comments blanked and each backslash-newline turned into "\1\1". Every position stays where it
---is, and a "\n" that remains ends a logical line.
---@param text string
---@return string code
---@return boolean complete false if a comment is still open at the end
function source.code(text)
  local pieces, copied, complete = {}, 0, true
  local at = text:find("[/\"']")
  while at do
    local opener, last = text:sub(at, at + 1), at
    if opener == "//" or opener == "/*" then
      local close = opener == "//" and line_comment_end(text, at) or select(2, text:find("*/", at + 2, true))
      last, complete = close or #text, close ~= nil
      pieces[#pieces + 1] = text:sub(copied + 1, at - 1) .. (" "):rep(last - at + 1)
      copied = last
    elseif opener:sub(1, 1) ~= "/" then
      last = literal_end(text, at)
    end
    at = text:find("[/\"']", last + 1)
  end
  pieces[#pieces + 1] = text:sub(copied + 1)
  return (table.concat(pieces):gsub("\\\n", "\1\1")), complete
end

---@class clw.internal.Directive
---@field name string such as "include"
---@field rest string what follows the name
---@field first integer where its logical line starts
---@field last integer the newline that ends it

---@param code string from `source.code`
---@return clw.internal.Directive[]
function source.directives(code)
  local found = {}
  for first, line, last in code:gmatch("()([^\n]*)()\n") do
    if line:find("^[%s\1]*#") then
      local name, rest = line:gsub("\1", ""):match("^%s*#%s*([%w_]*)%s*(.*)")
      found[#found + 1] = { name = name, rest = rest:match("^.*%S") or "", first = first, last = last }
    end
  end
  return found
end

---@param text string
---@return integer
function source.count_lines(text)
  return (select(2, text:gsub("\n", "")))
end

---@param text string
---@param number integer
---@return string?
function source.line(text, number)
  for line in text:gmatch("([^\n]*)\n") do
    number = number - 1
    if number == 0 then
      return line
    end
  end
end

return source
