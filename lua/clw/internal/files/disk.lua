-- Opening a file, and replacing one so that it is either the whole new file or the old one.
local fail = require "clw.internal.files.fail"
local private = require("clw.core").private

local disk = {}

---@param path string
---@param kind string
local function refuse_special(path, kind)
  if kind ~= "file" then
    local problem = kind == "folder" and "is a folder" or "is a device, pipe or socket"
    fail.io(path, problem, "give the path of an ordinary file")
  end
end

---@class clw.internal.OpenFile
---@field path string as the user gave it
---@field file file*
---@field size integer
---@field temporary? string the name of a replacement until it is committed
---@field target? string
---@field holds_signal? boolean
local OpenFile = {}
OpenFile.__index = OpenFile

function OpenFile:__close()
  if self.temporary then
    os.remove(self.temporary)
    self.temporary = nil
  end
  if io.type(self.file) == "file" then
    self.file:close()
  end
  if self.holds_signal then
    self.holds_signal = false
    private.hold_size_signal(false)
  end
end

-- Ctrl-C can strike before the caller has a variable to close.
OpenFile.__gc = OpenFile.__close

---Passes on the result of a system call, or raises its failure.
---@generic T
---@param action string
---@param result T?
---@param reason? string
---@return T
function OpenFile:check(action, result, reason)
  if not result then
    local hint = action == "written" and "free some space, or choose another folder; the old file is unchanged"
      or "check the file and its disk, and try again"
    fail.io(self.path, ("cannot be %s: %s"):format(action, reason), hint)
  end
  return result
end

---@param offset integer
---@param length integer
---@return string bytes fewer where the file ends
function OpenFile:read(offset, length)
  self:check("read", self.file:seek("set", offset))
  local bytes, reason = self.file:read(length)
  return self:check("read", bytes or not reason and "", reason)
end

---Puts a replacement in its target's place. Maps of the old file keep the old contents.
function OpenFile:commit()
  self:check("written", private.sync_file(self.file))
  self:check("written", os.rename(self.temporary, self.target))
  self.temporary = nil
end

---@param path string
---@param writable boolean
---@return clw.internal.OpenFile
function disk.open(path, writable)
  -- Opening a pipe would wait for its writer.
  refuse_special(path, private.file_info(path) or "file")
  local file, message = io.open(path, writable and "r+b" or "rb")
  if not file then
    local hint = "check the path and the file's permissions; a relative path starts at the working folder"
    fail.io(path, "cannot be opened: " .. tostring(message):sub(#path + 3), hint)
  end
  local opened = setmetatable({ path = path, file = file }, OpenFile)
  opened.size = opened.file:seek("end") or 0
  return opened
end

---Starts a file that takes the place of `path` when committed, and vanishes if closed before. A full disk shows now.
---@param path string
---@param header string
---@param size integer in all
---@return clw.internal.OpenFile
function disk.replace(path, header, size)
  local kind, _, real_path = private.file_info(path)
  refuse_special(path, kind or "file")
  local target = kind and real_path or private.follow_links(path)
  local replacement = setmetatable({ path = path, size = size, target = target }, OpenFile)
  replacement.holds_signal = private.hold_size_signal(true) -- an encoded file's size is not known beforehand
  local ok, made, reason = pcall(private.create_replacement, replacement.target, header, size, replacement)
  if not (ok and made) then
    replacement:__close()
    if not ok then error(made, 0) end
    local hint = "check that its folder exists, is writable and has room; an existing file is unchanged"
    fail.io(path, ("cannot be written (%s): %s"):format(private.format_size(size), reason), hint)
  end
  return replacement
end

return disk
