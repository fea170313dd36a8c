-- clw.load, clw.open and clw.save.
local disk = require "clw.internal.files.disk"
local fail = require "clw.internal.files.fail"
local formats = require "clw.internal.files.formats"
local layout = require "clw.internal.files.layout"
local reader = require "clw.internal.files.reader"
local Writer = require "clw.internal.files.writer"
local checks = require "clw.internal.checks"
local private = require("clw.core").private

local files = {}

---@class clw.internal.FileOptions
---@field format? string
---@field dtype? clw.Dtype
---@field shape? integer[]

local LOAD_OPTIONS = { format = formats.option, dtype = checks.dtype, shape = checks.any }
local SAVE_OPTIONS = { format = formats.option }

---@param path any
---@param call string
local function check_path(path, call)
  if type(path) ~= "string" or path == "" or path:find("\0", 1, true) then
    local given = type(path) == "string" and ("'%s'"):format(fail.excerpt(path)) or checks.class_of(path) or type(path)
    checks.raise {
      code = "clw-invalid-argument",
      message = ("%s needs a path first, not %s"):format(call, given),
      hint = 'give the name of a file, such as "data.npy"',
    }
  end
end

---@param path string
---@param given any a count or a list of them
---@return integer[]
local function check_shape(path, given)
  local lengths, shape = type(given) == "table" and given or { given }, {}
  for _ in pairs(lengths) do
    local length = lengths[#shape + 1]
    if type(length) ~= "number" or #shape == layout.MAX_DIMENSIONS then
      fail.argument(path, "was given an invalid shape", "give a list of up to 8 counts, such as {rows, columns}")
    elseif not math.tointeger(length) or length < 0 then
      checks.raise {
        code = "clw-invalid-buffer-size",
        message = ("the shape of '%s' has the length %s"):format(path, length),
        hint = "lengths are whole numbers from 0",
      }
    end
    shape[#shape + 1] = math.tointeger(length)
  end
  return shape
end

---@param given any options
---@param call string
---@return string?
local function format_option(given, call)
  local format = type(given) == "table" and given.format or nil
  return format and checks.argument(formats.option, format, "the option format", call)
end

---@param path string
---@param given any
---@param codec? clw.internal.Codec
---@param call string
---@return clw.internal.FileOptions
local function check_options(path, given, codec, call)
  local options = checks.options(codec and codec.load_options or {}, LOAD_OPTIONS)(given == nil and {} or given, call)
  local size = options.dtype ~= nil and checks.type_facts(options.dtype).size or 1
  local shape = options.shape ~= nil and check_shape(path, options.shape) or nil
  if shape and not layout.product(shape, size * 2) then
    checks.raise {
      code = "clw-invalid-buffer-size",
      message = ("the shape %s of '%s' overflows"):format(layout.describe(shape), path),
      hint = "give a smaller shape",
    }
  end
  options.shape = shape
  return options
end

---Checks what can be checked before the file is touched.
---@param path any
---@param given any
---@param call string
---@return clw.internal.FileOptions
local function check_arguments(path, given, call)
  check_path(path, call)
  local named = formats.named(path, format_option(given, call))
  if not named and type(given) == "table" then
    formats.refuse_orphan_options(path, given, "load_options")
  end
  return check_options(path, given, formats.codec(named), call)
end

---@param path string
---@param result any from a codec, which may itself have heeded `dtype`
---@param options clw.internal.FileOptions
---@return any
local function conform(path, result, options)
  if checks.class_of(result) ~= "memory" then
    return result
  end
  local dtype, shape = result.struct or result.dtype, result.shape
  local wanted = formats.apply_options(path, { dtype = dtype, shape = shape, offset = 0 }, options)
  local same = wanted.dtype == dtype and layout.describe(wanted.shape) == layout.describe(shape)
  return same and result or reader.arrange(result, wanted)
end

---@param path string
---@param given? clw.LoadOptions
---@return any
function files.load(path, given)
  local options = check_arguments(path, given, "clw.load")
  local opened <close> = disk.open(path, false)
  local format, codec = formats.for_loading(opened, options, given or {})
  options = check_options(path, given, codec, "clw.load")
  if codec then
    options.format = format
    return conform(path, codec.load(opened, options), options)
  end
  local stored = formats.read_layout(opened, format, options)
  return reader.load(stored, formats.apply_options(path, stored, options), function(offset, piece)
    opened:check("read", private.read_file(opened.file, offset, piece))
  end)
end

---@param opened clw.internal.OpenFile
---@param where clw.internal.Layout
---@param writable boolean
---@return clw.Memory
local function map(opened, where, writable)
  local dtype, shape = where.dtype, where.shape
  return opened:check("mapped", private.map_file(opened.file, opened.path, writable, where.offset, dtype, shape))
end

---@param path string
---@param options clw.internal.FileOptions
---@return clw.Memory
local function create(path, options)
  if not options.dtype or not options.shape then
    fail.argument(path, "needs a type and a shape to be created", 'add {dtype = "float", shape = {rows, columns}}')
  end
  local format, codec = formats.for_saving(path, options.format, options.dtype, options.shape, {})
  local where = formats.plan(path, options.dtype, options.shape, options.format or codec and format)
  local obstacle = codec and ("the format %s is encoded"):format(format) or layout.obstacle(where)
  if obstacle then
    fail.unsupported(path, "could not be mapped: " .. obstacle, "fill a clw.array and write it with clw.save")
  end
  local replacement <close> = disk.replace(path, where.header, where.offset + layout.data_size(where))
  local array = map(replacement, where, true)
  replacement:commit()
  return array
end

---@param path string
---@param mode? "r"|"r+"|"w"
---@param options? clw.FileOptions
---@return clw.Memory
function files.open(path, mode, options)
  if type(mode) == "table" and options == nil then
    mode, options = nil, mode
  end
  local checked = check_arguments(path, options, "clw.open")
  if mode == "w" then
    return create(path, checked)
  elseif mode ~= nil and mode ~= "r" and mode ~= "r+" then
    local problem = ("cannot be opened in the mode '%s'"):format(fail.excerpt(mode))
    fail.argument(path, problem, 'use "r" to read, "r+" to change it, or "w" to make it anew')
  end
  local opened <close> = disk.open(path, mode == "r+")
  local format, codec = formats.for_loading(opened, checked, options or {})
  if codec then
    local problem = ("cannot be mapped: the format %s is encoded"):format(format)
    formats.refusal(path, checked)(path, problem, "read it with clw.load")
  end
  local where = formats.apply_options(path, formats.read_layout(opened, format, checked), checked)
  local obstacle = layout.obstacle(where)
  if obstacle then
    fail.unsupported(path, "cannot be mapped: " .. obstacle, "read it with clw.load, which converts it")
  end
  return map(opened, where, mode == "r+")
end

---@param path string
---@param memory any
---@param given? clw.SaveOptions
function files.save(path, memory, given)
  check_path(path, "clw.save")
  local dtype, shape
  if checks.class_of(memory) == "memory" then
    dtype, shape = memory.struct or memory.dtype, memory.shape
  end
  local option = format_option(given, "clw.save")
  if not formats.named(path, option) and type(given) == "table" then
    formats.refuse_orphan_options(path, given, "save_options")
  end
  local format, codec = formats.for_saving(path, option, dtype, shape, type(given) == "table" and given or {})
  -- A further result of the call that gave the memory, such as its event or the message of `assert`, is no option.
  if given == nil or checks.class_of(given) or not codec and type(given) ~= "table" then
    given = {}
  end
  local options = checks.options(codec and codec.save_options or {}, SAVE_OPTIONS)(given, "clw.save")
  if codec then
    options.format = format
    return codec.save(path, memory, options)
  end
  checks.check_object(memory, "memory", "what clw.save writes")
  local writer <close> = Writer.new(path, dtype, shape, option)
  writer:write_all(memory)
  writer:commit()
end

return files
