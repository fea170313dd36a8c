-- Chooses a file's format, and reconciles what the file says with the caller's options.
local descr = require "clw.internal.files.descr"
local fail = require "clw.internal.files.fail"
local layout = require "clw.internal.files.layout"
local npy = require "clw.internal.files.npy"
local pnm = require "clw.internal.files.pnm"
local checks = require "clw.internal.checks"
local text = require "clw.internal.text"

local formats = {}

local BY_EXTENSION = { npy = npy, pgm = pnm, ppm = pnm, pnm = pnm }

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

---@param path string
local function refuse_archive(path)
  fail.unsupported(path, "is an .npz archive", "use one .npy file for each array; unzip extracts them from an .npz")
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
---@param options {dtype: clw.Dtype?, shape: integer[]?}
---@return clw.internal.Layout
local function raw_layout(path, file_size, options)
  if not options.dtype then
    fail.argument(path, "is not a .npy, PGM or PPM file", 'to read it as raw bytes, give a type: {dtype = "float"}')
  end
  check_raw(path, options.dtype, options.shape)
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
---@param read fun(offset: integer, length: integer): string
---@param file_size integer
---@param options {dtype: clw.Dtype?, shape: integer[]?}
---@return clw.internal.Layout stored as the file describes itself
---@return clw.internal.Layout wanted with the options applied
function formats.read_layout(path, read, file_size, options)
  local start, extension = read(0, 8), extension_of(path)
  local format = npy.recognizes(start) and npy
    or BY_EXTENSION[extension]
    or not options.dtype and pnm.recognizes(start) and pnm
  if extension == "npz" and format ~= npy or start:find("^PK\3\4") and format == npy then
    refuse_archive(path)
  end
  local stored = format and format.read_layout(path, read, file_size) or raw_layout(path, file_size, options)
  layout.check_complete(path, stored, file_size)

  local wanted = {}
  for key, value in pairs(stored) do
    wanted[key] = value
  end
  if format and options.dtype then
    apply_dtype(path, wanted, options.dtype)
  end
  if options.shape then
    layout.reshape(path, wanted, options.shape)
  end
  return stored, wanted
end

---The layout and header of a new file.
---@param path string
---@param dtype clw.Dtype
---@param shape integer[]
---@return clw.internal.Layout
function formats.plan(path, dtype, shape)
  local extension = extension_of(path)
  if extension == "npz" then
    refuse_archive(path)
  elseif BY_EXTENSION[extension] then
    return BY_EXTENSION[extension].plan(path, dtype, shape)
  end
  check_raw(path, dtype, shape)
  return { dtype = dtype, shape = shape, offset = 0, header = "" }
end

return formats
