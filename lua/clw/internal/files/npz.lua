-- NumPy's .npz format: a zip archive with a .npy file for each array.
local disk = require "clw.internal.files.disk"
local fail = require "clw.internal.files.fail"
local formats = require "clw.internal.files.formats"
local layout = require "clw.internal.files.layout"
local npy = require "clw.internal.files.npy"
local pieces = require "clw.internal.files.pieces"
local reader = require "clw.internal.files.reader"
local Writer = require "clw.internal.files.writer"
local checks = require "clw.internal.checks"
local core = require "clw.core"
local optional = require "clw.internal.optional"
local text = require "clw.internal.text"

local private = core.private

local SCALAR_TYPES = { integer = "long", float = "double", boolean = "bool" } -- as numpy.savez has them

local npz = {
  load_options = { members = checks.one_or_list(checks.string) },
  save_options = { compress = checks.flag },
}

-- The most that each method can give for one byte of the file. An array of zeros comes close to deflate's.
local MAX_EXPANSION = { stored = 1, deflated = 1032 }
local MAX_NAME_SIZE = 0xFFFF - #".npy"
local EMPTY_ARCHIVE = "PK\5\6" .. ("\0"):rep(18)

-- A piece from the host stays in the cache on its way through libzip. One from a device or a map costs a call more.
local PIECE_SIZE, LARGE_PIECE_SIZE = 64 << 10, 1 << 20

---For each table that `load` gave, the errors of the members that it lacks.
---@type table<table, table<string, table>>
local refusals_of = setmetatable({}, { __mode = "k" })

local ARRAYS = {
  __index = function(arrays, name)
    local refusal = refusals_of[arrays][name]
    return refusal and checks.raise(refusal)
  end,
  __newindex = function(arrays, name, value)
    refusals_of[arrays][name] = nil
    rawset(arrays, name, value)
  end,
}

---@class clw.internal.Member
---@field index integer
---@field name string in the archive
---@field size integer
---@field method "stored"|"deflated"|"encrypted"|"other"

---Passes on what libzip read, or raises its failure.
---@generic T
---@param path string
---@param result T?
---@param reason? string
---@return T
local function check_read(path, result, reason)
  if not result then
    fail.damaged(path, "is damaged: " .. reason)
  end
  return result
end

---Refuses sizes that the file's bytes cannot give, whether one member claims them or several share the bytes.
---@param opened clw.internal.OpenFile
---@param archive any
---@return table<string, clw.internal.Member> members by the name of the array
local function list_members(opened, archive)
  local by_name, unclaimed = {}, opened.size
  for index = 1, archive:count() do
    local name, size, packed_size, method = archive:stat(index)
    check_read(opened.path, name, size)
    unclaimed = unclaimed - packed_size
    if unclaimed < 0 or MAX_EXPANSION[method] and size > packed_size * MAX_EXPANSION[method] then
      local problem = "is damaged: it is too small to hold the %s that its member %s claims"
      fail.damaged(opened.path, problem:format(private.format_size(size), fail.name(name)))
    elseif name:sub(-1) ~= "/" then
      by_name[name] = { index = index, name = name, size = size, method = method }
    end
  end
  local members = {}
  for name, member in pairs(by_name) do
    local stem = name:match("^(.*)%.npy$")
    members[stem and not (by_name[stem] and not stem:find("%.npy$")) and stem or name] = member
  end
  return members
end

---@param path string
---@param members table<string, clw.internal.Member>
---@param names string[]
---@return table<string, clw.internal.Member>
local function pick(path, members, names)
  local picked = {}
  for _, name in ipairs(names) do
    picked[name] = members[name]
    if not picked[name] then
      local known, shown = text.keys(members), {}
      for at = 1, math.min(#known, 20) do
        shown[at] = fail.name(known[at])
      end
      local hint = known[1] and "its members are " .. table.concat(shown, ", ") .. (#known > #shown and ", ..." or "")
      fail.argument(path, "has no member " .. fail.name(name), hint or "it is empty; leave out members")
    end
  end
  return picked
end

---@param path string
---@param archive any with the member started
---@param member clw.internal.Member
---@param keeps_bool boolean
---@return clw.Memory
local function read_array(path, archive, member, keeps_bool)
  local head = ""
  local function read_head(offset, length)
    head = head .. check_read(path, archive:read(math.max(offset + length - #head, 0)))
    return head:sub(offset + 1, offset + length)
  end
  -- As in NumPy, any other file is its bytes.
  local stored = member.name:find("%.npy$") and npy.read_layout(path, read_head)
    or { dtype = "uchar", shape = { member.size }, offset = 0 }
  layout.check_complete(path, stored, member.size)
  local wanted = formats.apply_options(path, stored, { dtype = keeps_bool and stored.bool and "bool" or nil })
  return reader.load(stored, wanted, function(_, piece)
    if check_read(path, archive:read(piece.size, piece.address)) < piece.size then
      fail.damaged(path, "is truncated")
    end
  end)
end

---@param path string
---@param archive any
---@param member clw.internal.Member
---@param keeps_bool boolean
---@return clw.Memory
local function read_member(path, archive, member, keeps_bool)
  if not MAX_EXPANSION[member.method] then
    local problem = member.method == "encrypted" and "is encrypted" or "is compressed in another way than deflate"
    fail.unsupported(path, problem, "extract it with 7z x, and load the .npy file")
  end
  check_read(path, archive:start(member.index))
  local array, err = core.try(read_array, path, archive, member, keeps_bool)
  if array or err.code == "clw-unsupported" then
    -- Only the checksum at the end tells a type that clw lacks from a damaged header.
    local size = 1
    while check_read(path, archive:read(size)) ~= "" do
      size = PIECE_SIZE
    end
  end
  return array or error(err, 0)
end

---@param opened clw.internal.OpenFile
---@param options {members: string[]?, dtype: clw.Dtype?, shape: integer[]?}
---@return table<string, clw.Memory>
function npz.load(opened, options)
  local path = opened.path
  if options.shape or options.dtype and options.dtype ~= "bool" then
    local hint = 'leave out dtype and shape, and convert members afterwards; {dtype = "bool"} alone applies, to masks'
    fail.argument(path, "is an .npz archive, whose members have their own types and shapes", hint)
  end
  local archive <close>, reason = optional("zip", "an .npz archive").open(opened.file)
  if not archive then
    local hint = "copy the file again, in binary mode; if NumPy can read it, save it again with numpy.savez"
    fail.io(path, "is truncated, damaged or no .npz archive: " .. reason, hint)
  end
  local members, total = list_members(opened, archive), 0
  members = options.members and pick(path, members, options.members) or members
  for _, member in pairs(members) do
    total = total + (MAX_EXPANSION[member.method] and member.size or 0)
  end
  private.check_host_room(total, "load only some arrays with the option members, or unzip it and use clw.open")

  local arrays, refusals = {}, {}
  for _, name in ipairs(text.keys(members)) do
    local array, err = core.try(read_member, path, archive, members[name], options.dtype == "bool")
    if array then
      arrays[name] = array
    elseif err.code == "clw-io" or err.code == "clw-unsupported" then
      local message = ("the member %s of %s"):format(fail.name(name), err.message)
      refusals[name] = { code = err.code, message = message, hint = err.hint, path = path }
      if err.code == "clw-io" then
        checks.raise(refusals[name])
      end
    else
      error(err, 0)
    end
  end
  refusals_of[arrays] = refusals
  return next(refusals) and setmetatable(arrays, ARRAYS) or arrays
end

---@param path string
---@param arrays any
---@return table<string, clw.Memory> named a list's entries as NumPy names them
local function check_arrays(path, arrays)
  if type(arrays) ~= "table" then
    local refuse = checks.class_of(arrays) == "memory" and fail.unsupported or fail.argument
    refuse(path, "is an .npz archive, which holds a table of arrays, not " .. checks.show(arrays),
      "give each a name, as in clw.save(path, {x = x}), or save one array as .npy")
  end
  local lost = next(refusals_of[arrays] or {})
  if lost then
    fail.unsupported(path, ("would lose the member %s, which could not be loaded"):format(fail.name(lost)),
      ("to save the others, first set arrays[%s] = nil"):format(text.quote(lost)))
  end
  local named = {}
  for key, value in pairs(arrays) do
    local dtype = SCALAR_TYPES[math.type(value) or type(value)]
    local memory = dtype and core.array(dtype, { value }):reshape {} or value
    local name = math.type(key) == "integer" and key > 0 and "arr_" .. key - 1 or key
    if type(name) ~= "string" or not utf8.len(name) or name:find("\0", 1, true) or #name > MAX_NAME_SIZE then
      local hint = ("name it with UTF-8 text of up to %d bytes, none of them zero"):format(MAX_NAME_SIZE)
      fail.argument(path, "cannot have a member named " .. checks.show(key), hint)
    elseif named[name] then
      fail.argument(path, "would have two members named " .. fail.name(name), "give every array a name of its own")
    elseif checks.class_of(memory) ~= "memory" then
      fail.argument(path, ("cannot hold %s as its member %s"):format(checks.show(memory), fail.name(name)),
        'make it an array, as in clw.array("double", {1, 2})')
    end
    named[name] = checks.check_object(memory, "memory", "the member " .. fail.name(name))
  end
  return named
end

---Gives the bytes of one member after another, as libzip asks for them.
---@class clw.internal.Feed
---@field path string
---@field members {name: string, size: integer, where: clw.internal.Layout, memory: clw.Memory}[]
---@field next_range? fun(): integer?, integer? of the current member's elements, or of the bytes of its spool
---@field spool? clw.internal.Writer
local Feed = {}
Feed.__index = Feed

function Feed:__close()
  local _ <close> = self.spool
  self.spool, self.next_range = nil, nil
end

---@param index integer
---@return string? bytes nil at the member's end
function Feed:next_piece(index)
  local member = self.members[index]
  local memory, where = member.memory, member.where
  if not self.next_range then
    -- A stream's results come in any order, so it goes through a temporary file, where 3-vectors also lose padding.
    if where.tight or memory.kind == "stream" then
      self.spool = Writer.new(self.path, where.dtype, where.shape, "npy")
      self.spool:write_all(memory)
    end
    local piece_size = (memory.kind == "array" and not memory.path) and PIECE_SIZE or LARGE_PIECE_SIZE
    self.next_range = self.spool and pieces.each(member.size - where.offset, PIECE_SIZE)
      or pieces.each(#memory, math.max(piece_size // memory.element_size, 1))
    return where.header
  end
  local first, last = self.next_range()
  if not first then
    return self:__close()
  elseif self.spool then
    return self.spool:read_back(first - 1, last - first + 1)
  end
  local piece <close> = memory:slice(first, last)
  local bytes = piece:tobytes()
  piece:evict()
  return bytes
end

---@param path string
---@param arrays any
---@param options {compress: boolean?}
function npz.save(path, arrays, options)
  local named, members, total = check_arrays(path, arrays), {}, 0
  local zip = optional("zip", "an .npz archive")
  for index, name in ipairs(text.keys(named)) do
    local memory = named[name]
    local where = npy.plan(path, memory.struct or memory.dtype, memory.shape)
    memory = memory.kind == "stream" and require("clw.internal.stream").array_of(memory) or memory
    local size = where.offset + layout.data_size(where)
    members[index], total = { name = name .. ".npy", size = size, where = where, memory = memory }, total + size
  end
  -- A stored archive is longer than its members, so it covers all the room that is reserved.
  local replacement <close> = disk.replace(path, members[1] and "" or EMPTY_ARCHIVE, options.compress and 0 or total)
  if members[1] then -- libzip writes no archive without members
    local feed <close> = setmetatable({ path = path, members = members }, Feed)
    replacement:check("written", zip.write(replacement.file, members, options.compress, function(index)
      local bytes = feed:next_piece(index)
      if bytes and options.compress then core.private.check_file_room(replacement.file, #bytes) end
      return bytes
    end))
  end
  replacement:commit()
end

return npz
