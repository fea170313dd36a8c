-- clw.load, clw.open and clw.save.
local clw = require "clw"
local disk = require "clw.internal.files.disk"
local fail = require "clw.internal.files.fail"
local formats = require "clw.internal.files.formats"
local layout = require "clw.internal.files.layout"
local pieces = require "clw.internal.files.pieces"
local Writer = require "clw.internal.files.writer"
local checks = require "clw.internal.checks"
local private = require("clw.core").private

local files = {}

local read_options = checks.options { dtype = checks.dtype, shape = checks.any }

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

---@param path string
---@param options any
---@param call string
---@return {dtype: clw.Dtype?, shape: integer[]?}
local function check_options(path, options, call)
  check_path(path, call)
  options = read_options(options, call)
  local size = options.dtype ~= nil and checks.type_facts(options.dtype).size or 1
  local shape = options.shape ~= nil and check_shape(path, options.shape) or nil
  if shape and not layout.product(shape, size * 2) then
    checks.raise {
      code = "clw-invalid-buffer-size",
      message = ("the shape %s of '%s' overflows"):format(layout.describe(shape), path),
      hint = "give a smaller shape",
    }
  end
  return { dtype = options.dtype, shape = shape }
end

---@param opened clw.internal.OpenFile
---@param options table
---@return clw.internal.Layout stored
---@return clw.internal.Layout wanted
local function read_layout(opened, options)
  local function read(offset, length)
    return opened:read(offset, length)
  end
  return formats.read_layout(opened.path, read, opened.size, options)
end

---@param opened clw.internal.OpenFile
---@param where clw.internal.Layout
---@param array clw.Memory
local function read_data(opened, where, array)
  local step = pieces.length(array, where.fortran)
  local staging <close> = where.fortran and clw.array(where.dtype, math.min(step, #array), { uninitialized = true })
  for first, last in pieces.each(#array, step) do
    local piece <close> = staging and staging:slice(1, last - first + 1) or array:slice(first, last)
    opened:check("read", private.read_file(opened.file, where.offset + (first - 1) * array.element_size, piece))
    if where.swap then
      private.swap_bytes(piece, where.swap)
    end
    if staging then
      private.place_fortran(array, piece, first - 1)
    end
  end
end

---@param path string
---@param options? clw.FileOptions
---@return clw.Memory
function files.load(path, options)
  local checked = check_options(path, options, "clw.load")
  local opened <close> = disk.open(path, false)
  local stored, wanted = read_layout(opened, checked)
  local array = clw.array(wanted.dtype, { shape = wanted.shape }, { uninitialized = not wanted.tight })
  if #array == 0 then
    return array
  elseif wanted.tight then
    local numbers <close> = clw.array(stored.dtype, { shape = stored.shape }, { uninitialized = true })
    read_data(opened, stored, numbers)
    local matrix, rectangle = pieces.components(array)
    matrix:write(numbers:reshape(#array, 3), rectangle)
  else
    read_data(opened, stored, array:reinterpret(stored.dtype):reshape(stored.shape))
  end
  return array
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
---@param options {dtype: clw.Dtype?, shape: integer[]?}
---@return clw.Memory
local function create(path, options)
  if not options.dtype or not options.shape then
    fail.argument(path, "needs a type and a shape to be created", 'add {dtype = "float", shape = {rows, columns}}')
  end
  local where = formats.plan(path, options.dtype, options.shape)
  local obstacle = layout.obstacle(where)
  if obstacle then
    fail.unsupported(path, "could not be mapped: " .. obstacle, "fill a clw.array and write it with clw.save")
  end
  local replacement <close> = disk.replace(path, where.header, where.offset + layout.data_size(where), true)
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
  local checked = check_options(path, options, "clw.open")
  if mode == "w" then
    return create(path, checked)
  elseif mode ~= nil and mode ~= "r" and mode ~= "r+" then
    local problem = ("cannot be opened in the mode '%s'"):format(fail.excerpt(mode))
    fail.argument(path, problem, 'use "r" to read, "r+" to change it, or "w" to make it anew')
  end
  local opened <close> = disk.open(path, mode == "r+")
  local _, where = read_layout(opened, checked)
  local obstacle = layout.obstacle(where)
  if obstacle then
    fail.unsupported(path, "cannot be mapped: " .. obstacle, "read it with clw.load, which converts it")
  end
  return map(opened, where, mode == "r+")
end

---@param path string
---@param memory clw.Memory
function files.save(path, memory)
  check_path(path, "clw.save")
  checks.check_object(memory, "memory", "what clw.save writes")
  local writer <close> = Writer.new(path, memory.struct or memory.dtype, memory.shape)
  if memory.kind == "stream" then
    require("clw.internal.stream").save(memory, writer)
  else
    writer:write(1, memory)
  end
  writer:commit()
end

return files
