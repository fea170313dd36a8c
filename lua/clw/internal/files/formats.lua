-- Chooses a file's format, and reconciles what the file says with the caller's options.
local descr = require "clw.internal.files.descr"
local fail = require "clw.internal.files.fail"
local layout = require "clw.internal.files.layout"
local npy = require "clw.internal.files.npy"
local pnm = require "clw.internal.files.pnm"
local checks = require "clw.internal.checks"
local text = require "clw.internal.text"

local formats = {}

---A format that is read and written whole. Loading its module needs no optional library.
---@class clw.internal.Codec
---@field load_options table<string, clw.internal.Kind> besides `format`, `dtype` and `shape`
---@field save_options table<string, clw.internal.Kind> besides `format`
---@field load fun(opened: clw.internal.OpenFile, options: table): any
---@field save fun(path: string, value: any, options: table)

local CODECS = {
  csv = "table", tsv = "table", txt = "table", npz = "npz",
  png = "picture", jpeg = "picture", pbm = "picture", pgm = "picture", ppm = "picture", pnm = "picture",
}

---Formats whose numbers follow a header as they lie in memory. Binary PGM and PPM do; their other forms need the codec.
local HEADERS = { npy = npy, pgm = pnm, ppm = pnm, pnm = pnm }

local ALIASES = { jpg = "jpeg" }

formats.option =
  checks.choice("npy", "npz", "csv", "tsv", "txt", "png", "jpeg", "jpg", "pbm", "pgm", "ppm", "pnm", "raw")

---Extensions that promise something other than raw numbers.
local FOREIGN = {}
for extension in ("bmp csv gif gz h5 hdf5 jpeg jpg json mat parquet pkl png tif tiff tsv txt wav zip"):gmatch("%S+") do
  FOREIGN[extension] = true
end

---@param path string
---@return string
local function extension_of(path)
  return text.lower(path:match("%.(%w+)$") or "")
end

---@param format string?
---@return clw.internal.Codec?
function formats.codec(format)
  local module = CODECS[format] and "clw.internal.files." .. CODECS[format]
  return module and package.searchpath(module, package.path) and require(module) or nil
end

---@param given table options
---@param kinds table<string, clw.internal.Kind>
---@return boolean
local function gives_any(given, kinds)
  for name in pairs(kinds) do
    if given[name] ~= nil and name ~= "dtype" and name ~= "shape" then
      return true
    end
  end
  return false
end

---Whether such memory is the bytes of a file, whatever the format that its name promises.
---@param format string
---@param dtype clw.Dtype
---@param shape? integer[]
---@return boolean
local function is_file_bytes(format, dtype, shape)
  if dtype == "bool" or format == "npz" or HEADERS[format] then
    return false
  end
  return format == "pbm" or checks.type_facts(dtype).size == 1 and #(shape or {}) <= 1
end

---The format that the option or the extension names.
---@param path string
---@param option? string
---@return string?
function formats.named(path, option)
  local name = option or extension_of(path)
  name = ALIASES[name] or name
  return (option or CODECS[name] or HEADERS[name]) and name or nil
end

---@param start string the first bytes of a file
---@return string?
local function recognize(start)
  return start:find("^\x89PNG\r\n") and "png"
    or start:find("^\xFF\xD8\xFF") and "jpeg"
    or start:find("^P[1-6][%s#]") and "pnm"
    or nil
end

---@param opened clw.internal.OpenFile
---@return fun(offset: integer, length: integer): string
local function reader(opened)
  return function(offset, length)
    return opened:read(offset, length)
  end
end

---@param opened clw.internal.OpenFile
---@param options clw.internal.FileOptions
---@param given table all the options, unchecked
---@return string format
---@return clw.internal.Codec? codec unless the file has a layout
function formats.for_loading(opened, options, given)
  local start, format = opened:read(0, 8), formats.named(opened.path, options.format)
  local codec = formats.codec(format)
  if options.format then
    format = format == "pbm" and pnm.recognizes(start) and "pnm" or format
  elseif npy.recognizes(start) then
    format = "npy"
  elseif format == "npy" and start:find("^PK\3\4") then
    fail.unsupported(opened.path, "is an .npz archive", 'read it with clw.load and {format = "npz"}')
  elseif options.dtype and format and is_file_bytes(format, options.dtype, options.shape) then
    format = codec and gives_any(given, codec.load_options) and format or "raw"
  elseif CODECS[format] == "picture" or not format and not options.dtype then
    local found = recognize(start)
    format = found == "pnm" and HEADERS[format] and format or found or format
  elseif CODECS[format] == "table" and not options.dtype and pnm.recognizes(start) then
    -- A table may well start with a column named P5.
    format = pcall(pnm.read_layout, opened.path, reader(opened), opened.size) and "pnm" or format
  end
  if HEADERS[format] == pnm and not start:find("^P[1-4]") then
    return format, nil
  end
  if format == "npz" and not formats.codec(format) then
    fail.unsupported(opened.path, "is an .npz archive", "use one .npy file for each array; unzip extracts them")
  end
  return format or "raw", formats.codec(format)
end

---@param path string
---@param option? string `format`
---@param dtype? clw.Dtype unless the value is no memory
---@param shape? integer[]
---@param given table all the options, unchecked
---@return string format
---@return clw.internal.Codec? codec unless the file has a layout
function formats.for_saving(path, option, dtype, shape, given)
  local format = formats.named(path, option) or "raw"
  local codec = formats.codec(format)
  if format == "npz" and not codec then
    fail.unsupported(path, "is an .npz archive", "use one .npy file for each array")
  end
  if codec and dtype and not gives_any(given, codec.save_options) then
    local scalar = checks.type_facts(dtype).scalar
    if HEADERS[format] and dtype ~= "bool" and (scalar == "uchar" or scalar == "ushort") then
      return format, nil
    elseif not option and is_file_bytes(format, dtype, shape) then
      return "raw", nil
    end
  end
  return format, codec
end

---Any file may be taken as a plain run of bytes, but not as numbers when its name says otherwise.
---@param path string
---@param dtype clw.Dtype
---@param shape? integer[]
local function check_raw(path, dtype, shape)
  local extension = extension_of(path)
  if FOREIGN[extension] and (checks.type_facts(dtype).size > 1 or shape and #shape > 1) then
    local problem = ("names the format .%s, which clw does not read or write"):format(extension)
    fail.unsupported(path, problem, "use .npy, .pgm or .ppm, or .bin for raw bytes")
  end
end

---@param path string
---@param file_size integer
---@param options clw.internal.FileOptions
---@return clw.internal.Layout
local function raw_layout(path, file_size, options)
  if not options.dtype then
    fail.argument(path, "is not a .npy, PGM or PPM file", 'to read it as raw bytes, give a type: {dtype = "float"}')
  end
  if not options.format then
    check_raw(path, options.dtype, options.shape)
  end
  local element = checks.type_facts(options.dtype)
  local where = { dtype = options.dtype, shape = { file_size // element.size }, offset = 0 }
  local needed = options.shape and layout.product(options.shape, element.size)
  if needed and needed > file_size then
    local problem = "is truncated, or the shape is wrong: %s %s takes %d bytes, and it has %d"
    fail.io(path, problem:format(layout.describe(options.shape), element.name, needed, file_size), "check the shape")
  elseif file_size % element.size ~= 0 then
    local problem = "has %d bytes, which is no whole number of %s (%d bytes each)"
    fail.io(path, problem:format(file_size, element.name, element.size), "check dtype, or whether it is truncated")
  end
  return where
end

---@param path string
---@param where clw.internal.Layout
---@param dtype clw.Dtype
local function apply_dtype(path, where, dtype)
  local stored = where.dtype
  if type(dtype) == "string" or type(stored) == "string" then
    return layout.retype(path, where, dtype)
  elseif descr.footprint(dtype) ~= descr.footprint(stored) then
    local held, given = descr.footprint(stored), descr.footprint(dtype)
    local problem = ("holds records of %s; %s has %s"):format(held, dtype.name, given)
    fail.argument(path, problem, "leave out dtype, or give a struct with the same fields")
  end
  where.dtype = dtype
end

---@param path string
---@param stored clw.internal.Layout
---@param options clw.internal.FileOptions
---@return clw.internal.Layout wanted with the options `dtype` and `shape` applied
function formats.apply_options(path, stored, options)
  local wanted = {}
  for key, value in pairs(stored) do
    wanted[key] = value
  end
  if options.dtype and options.dtype ~= stored.dtype then
    apply_dtype(path, wanted, options.dtype)
  end
  if options.shape then
    layout.reshape(path, wanted, options.shape)
  end
  return wanted
end

---@param opened clw.internal.OpenFile
---@param format string
---@param options clw.internal.FileOptions
---@return clw.internal.Layout stored as the file describes itself
function formats.read_layout(opened, format, options)
  local path, header = opened.path, HEADERS[format]
  local stored = header and header.read_layout(path, reader(opened), opened.size)
    or raw_layout(path, opened.size, options)
  layout.check_complete(path, stored, opened.size)
  return stored
end

---The layout and header of a new file.
---@param path string
---@param dtype clw.Dtype
---@param shape integer[]
---@param option? string `format`
---@return clw.internal.Layout
function formats.plan(path, dtype, shape, option)
  local format = formats.named(path, option)
  if HEADERS[format] then
    return HEADERS[format].plan(path, dtype, shape, format)
  elseif not option then
    check_raw(path, dtype, shape)
  end
  return { dtype = dtype, shape = shape, offset = 0, header = "" }
end

return formats
