-- Chooses a file's format, and reconciles what the file says with the caller's options.
local descr = require "clw.internal.files.descr"
local fail = require "clw.internal.files.fail"
local foreign = require "clw.internal.files.foreign"
local layout = require "clw.internal.files.layout"
local npy = require "clw.internal.files.npy"
local pnm = require "clw.internal.files.pnm"
local raw = require "clw.internal.files.raw"
local checks = require "clw.internal.checks"
local core = require "clw.core"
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

---Extensions under which a file is never raw numbers, unless the option `format` says so. It may still be raw bytes.
local NEVER_NUMBERS = {}
for extension in ("bmp gif gz h5 hdf5 json mat parquet pkl tif tiff wav zip"):gmatch("%S+") do
  NEVER_NUMBERS[extension] = true
end

---@param path string
---@return string
local function extension_of(path)
  return text.lower(path:match("%.(%w+)$") or "")
end

---@param format string?
---@return clw.internal.Codec?
function formats.codec(format)
  return CODECS[format] and require("clw.internal.files." .. CODECS[format])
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

---@param dtype clw.Dtype
---@param shape? integer[]
---@return boolean
local function is_flat_bytes(dtype, shape)
  return checks.type_facts(dtype).size == 1 and #(shape or {}) <= 1
end

---Whether such memory stands for the bytes of a file, whatever the format that its name promises.
---@param format? string
---@param dtype clw.Dtype
---@param shape? integer[]
---@return boolean
local function stays_raw(format, dtype, shape)
  if not CODECS[format] or HEADERS[format] or format == "npz" or dtype == "bool" then
    return false
  end
  return format == "pbm" or is_flat_bytes(dtype, shape)
end

---Raises for an option of some format, where neither the name nor the option `format` gives one.
---@param path string
---@param given table all the options, unchecked
---@param kinds "load_options"|"save_options"
function formats.refuse_orphan_options(path, given, kinds)
  for name in pairs(given) do
    for _, format in ipairs(name ~= "dtype" and name ~= "shape" and { "csv", "npz", "png" } or {}) do
      if formats.codec(format)[kinds][name] then
        local problem = ("has a name that gives no format, and the option %s needs one"):format(name)
        fail.argument(path, problem, ('add format = "%s"'):format(format))
      end
    end
  end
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
    or (pnm.recognizes(start) or start:find("^P[1-4]%s*[%s#][%d#]") or start:find("^P[1-4]#")) and "pnm"
    or start:find("^PK\3\4") and #start > 30 and start:sub(31, 30 + ("<I2"):unpack(start, 27)):find("%.npy$") and "npz"
    or nil
end

---@param start string
---@return boolean
local function looks_like_text(start)
  local is_utf16 = start:find("^\xFF\xFE.\0") or start:find("^\xFE\xFF\0")
  local has_words = start:find("[%d\n]") or start ~= "" and utf8.len(start)
  return (is_utf16 or has_words and not start:find("[\0-\8\14-\25\27-\31]")) and true or false
end

---@param opened clw.internal.OpenFile
---@return fun(offset: integer, length: integer): string
local function reader(opened)
  return function(offset, length)
    return opened:read(offset, length)
  end
end

---How to refuse a file that cannot be read as asked. Unless its name promises arrays, a `dtype` would give its bytes,
---so without one the fault counts as the call's.
---@param path string
---@param options clw.internal.FileOptions
---@return fun(path: string, problem: string, hint: string)
function formats.refusal(path, options)
  local named = formats.named(path)
  return (options.dtype or options.format or HEADERS[named] or named == "npz") and fail.unsupported or fail.argument
end

---Raises for a file that is in a format that clw lacks, or that is text under a name that does not say so.
---@param path string
---@param start string
---@param options clw.internal.FileOptions
local function refuse_other_contents(path, start, options)
  local named = formats.named(path)
  local is_damaged = HEADERS[named] and not (named == "npy" and start:find("^PK\3\4"))
  local refuse = is_damaged and fail.io or formats.refusal(path, options)
  local name, hint, likely = foreign.identify(path, start, extension_of(path))
  local is_text = (not named or named == "npy" or named == "npz") and looks_like_text(start)
  local as_table = 'to read it as a table of numbers, give {format = "txt"}'
  if name and hint and (likely or not is_text) then
    refuse(path, ("is %s, which clw does not read"):format(name), hint)
  elseif name then
    refuse(path, ("is named as if it were %s, but holds other text"):format(name), as_table)
  elseif is_text then
    refuse = named and fail.io or refuse
    refuse(path, "holds text, which its name does not say", as_table)
  end
end

---@param opened clw.internal.OpenFile
---@param start string
---@param options clw.internal.FileOptions without `format`
---@param given table all the options, unchecked
---@return string? format
local function detect(opened, start, options, given)
  local path, dtype = opened.path, options.dtype
  local named, found = formats.named(path), recognize(start)
  local codec = formats.codec(named)
  if npy.recognizes(start) then
    return "npy"
  elseif dtype and stays_raw(named, dtype, options.shape) and not (codec and gives_any(given, codec.load_options)) then
    return "raw"
  elseif dtype and not named and (not NEVER_NUMBERS[extension_of(path)] or is_flat_bytes(dtype, options.shape)) then
    return "raw"
  elseif found == "pnm" and CODECS[named] == "table" then -- or a table whose first column is named P2 or P5
    local has_pixels = pnm.recognizes(start) and not start:find("^P[56][\r\n%d.eE+NAaInf-]*$")
    return has_pixels and not dtype and core.try(pnm.read_layout, path, reader(opened), opened.size) and found or named
  elseif found or named == "npz" and start:find("^PK") then
    return found or named
  end
  refuse_other_contents(path, start, options)
  return named
end

---@param opened clw.internal.OpenFile
---@param options clw.internal.FileOptions
---@param given table all the options, unchecked
---@return string format
---@return clw.internal.Codec? codec unless the file has a layout
function formats.for_loading(opened, options, given)
  local start = opened:read(0, foreign.START_SIZE)
  local format = options.format and formats.named(opened.path, options.format)
    or detect(opened, start, options, given) or "raw"
  if HEADERS[format] == pnm and not pnm.is_encoded(start) or format == "pbm" and pnm.recognizes(start) then
    return "pnm", nil
  end
  return format, formats.codec(format)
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
  if codec and dtype and not gives_any(given, codec.save_options) then
    local scalar = checks.type_facts(dtype).scalar
    if HEADERS[format] and dtype ~= "bool" and (scalar == "uchar" or scalar == "ushort") then
      return format, nil
    elseif not option and stays_raw(format, dtype, shape) then
      return "raw", nil
    end
  end
  return format, codec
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
    or raw.read_layout(path, opened.size, options)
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
  elseif not option and NEVER_NUMBERS[extension_of(path)] and not is_flat_bytes(dtype, shape) then
    local problem = ("names the format .%s, which clw does not write"):format(extension_of(path))
    fail.unsupported(path, problem, "save it as .npy, .npz, .csv or .png, or as .bin for raw numbers")
  end
  return { dtype = dtype, shape = shape, offset = 0, header = "" }
end

return formats
