-- Reads and writes the file in which clw.tune keeps its results. docs/tuning.md states the format, and every later
-- release must still read version 1.
local clw = require "clw"
local disk = require "clw.internal.files.disk"
local private = require("clw.core").private
local source = require "clw.internal.program.source"

local cache_file = {}

local MAGIC, VERSION = "clw-tune", 1

---@class clw.internal.StoredTrial
---@field index integer Its place among the sweep's combinations.
---@field seconds? number
---@field spread? number
---@field code? string Of its error, if it was skipped.
---@field remark string The error's message, or else the combination in words.

---@class clw.internal.StoredSweep
---@field [integer] clw.internal.StoredTrial
---@field key string A digest of the call.
---@field program string A digest of the best combination's program.

---FNV-1a of 64 bits, in hexadecimal.
---@param bytes string
---@return string
function cache_file.digest(bytes)
  local hash, byte = 0xcbf29ce484222325, string.byte
  for at = 1, #bytes do hash = (hash ~ byte(bytes, at)) * 0x100000001b3 end
  return ("%016x"):format(hash)
end

---Times are stored as whole picoseconds, which no locale spells differently.
---@param seconds number
---@return integer
local function picoseconds(seconds) return math.floor(seconds * 1e12 + 0.5) end

---@param remark string
---@return string
local function escaped(remark)
  local function code(character) return ("%%%02X"):format(character:byte()) end
  return (remark:gsub("[^ -$&-~]", code):gsub("^ ", code):gsub(" $", code))
end

---@param remark string
---@return string
local function unescaped(remark)
  return (remark:gsub("%%(%x%x)", function(code) return string.char(tonumber(code, 16)) end))
end

---@param line string
---@return clw.internal.StoredTrial?
local function parse_trial(line)
  local index, seconds, spread, remark = line:match("^ran (%d+) (%d+) (%d+) ?(.*)")
  local code
  if not index then index, code, remark = line:match("^skipped (%d+) (clw%-[%w-]+) ?(.*)") end
  index = math.tointeger(tonumber(index))
  return index and { index = index, code = code, remark = unescaped(remark),
    seconds = seconds and tonumber(seconds) / 1e12, spread = spread and tonumber(spread) / 1e12 }
end

---@alias clw.internal.CacheFault "foreign"|"newer"|"damaged"|"unreadable"

---@param contents string
---@return clw.internal.StoredSweep[]? sweeps
---@return clw.internal.CacheFault? fault
---@return string? problem
local function parse(contents)
  local lines, sweeps = {}, {}
  for line in contents:gmatch("%S[^\n]*") do lines[#lines + 1] = line:match("^.*%S") end
  if not lines[1] then return nil, "damaged", "is empty" end
  local version = tonumber(lines[1]:match("^clw%-tune (%d+)$"))
  if not version then return nil, "foreign", "is damaged, or is no cache of clw.tune" end
  if version > VERSION then
    return nil, "newer", ("has version %s, and this clw reads version %d"):format(version, VERSION)
  end
  local last = table.remove(lines)
  if last ~= "end " .. cache_file.digest(table.concat(lines, "\n")) then
    return nil, "damaged", "is damaged: it was cut short or changed"
  end
  for at = 2, #lines do
    local key, program = lines[at]:match("^sweep (%x+) (%x+)$")
    local trial = sweeps[1] and parse_trial(lines[at])
    if not key and not trial then return nil, "damaged", ("is damaged at line %d"):format(at) end
    table.insert(key and sweeps or sweeps[#sweeps], trial or { key = key, program = program })
  end
  return sweeps
end

---A missing file holds no sweeps.
---@param path string
---@return clw.internal.StoredSweep[]? sweeps Oldest first.
---@return clw.internal.CacheFault? fault
---@return string? problem Follows the file's name in a message.
function cache_file.read(path)
  local kind = private.file_info(path)
  if not kind then return {} end
  if kind ~= "file" then return nil, "unreadable", "is not an ordinary file" end
  local contents, reason = source.read(path)
  if not contents then return nil, "unreadable", "cannot be read: " .. reason end
  return parse(contents)
end

---Leaves either the whole new file or the old one.
---@param path string
---@param sweeps clw.internal.StoredSweep[]
---@return clw.Error? failure
function cache_file.write(path, sweeps)
  local lines = { ("%s %d"):format(MAGIC, VERSION) }
  for _, sweep in ipairs(sweeps) do
    lines[#lines + 1] = ("sweep %s %s"):format(sweep.key, sweep.program)
    for _, trial in ipairs(sweep) do
      local line = trial.code and ("skipped %d %s"):format(trial.index, trial.code)
        or ("ran %d %d %d"):format(trial.index, picoseconds(trial.seconds), picoseconds(trial.spread))
      lines[#lines + 1] = trial.remark == "" and line or line .. " " .. escaped(trial.remark)
    end
  end
  local body = table.concat(lines, "\n")
  local contents = ("%s\nend %s\n"):format(body, cache_file.digest(body))
  return (select(2, clw.try(function()
    local replacement <close> = disk.replace(path, contents, #contents)
    replacement:commit()
  end)))
end

return cache_file
