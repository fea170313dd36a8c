-- Formats that clw lacks: how to recognize each, and how to convert it.
local foreign = {}

---@class clw.internal.Foreign
---@field name string follows "is"
---@field extensions string
---@field magic? string[] patterns for the start of a file
---@field is_text? boolean whether it may be text that none of the patterns match
---@field container? string the name of a format that it may be built on
---@field hint string in which FILE stands for the path, and UNPACKED for a name without its compression

---@param imports string
---@param statement string
---@return string
local function in_python(imports, statement)
  return ("convert it in Python: import %s; %s"):format(imports, statement)
end

---@param expression string for a DataFrame
---@return string
local function with_pandas(expression)
  return in_python("pandas", ('pandas.%s.to_csv("out.csv", index=False)'):format(expression))
end

---@param tool string
---@return string
local function unpack_with(tool)
  return ("unpack it, and load the result: %s -dc < FILE > UNPACKED"):format(tool)
end

local WITH_PILLOW = in_python("PIL.Image", 'PIL.Image.open(FILE).convert("RGB").save("out.png")')

---Where several match, the first counts.
---@type clw.internal.Foreign[]
local FORMATS = {
  { name = "a Matrix Market file", extensions = "mtx", magic = { "^%%%%MatrixMarket" },
    hint = in_python("numpy, scipy.io, scipy.sparse",
      'numpy.save("out.npy", scipy.sparse.coo_matrix(scipy.io.mmread(FILE)).toarray())') },
  { name = "a NetCDF file", extensions = "nc nc4 cdf", magic = { "^CDF[\1\2\5]" }, container = "an HDF5 file",
    hint = in_python("numpy, netCDF4",
      'numpy.savez("out.npz", **{k: numpy.asarray(v[:]) for k, v in netCDF4.Dataset(FILE).variables.items()})') },
  { name = "a FITS file", extensions = "fits fit fts", magic = { "^SIMPLE  =" },
    hint = in_python("numpy, astropy.io.fits", "a = astropy.io.fits.getdata(FILE); "
      .. 'numpy.savez("out.npz", **({k: a[k] for k in a.dtype.names} if a.dtype.names else {"image": a}))') },
  { name = "an HDF5 file", extensions = "h5 hdf5 he5", magic = { "^\x89HDF\r\n", "^MATLAB 7%.3 MAT" },
    hint = in_python("numpy, h5py", "f = h5py.File(FILE); names = []; f.visit(names.append); "
      .. 'numpy.savez("out.npz", **{k: f[k][()] for k in names if isinstance(f[k], h5py.Dataset)})') },
  { name = "a MATLAB file", extensions = "mat", magic = { "^MATLAB 5%.0 MAT" },
    hint = in_python("numpy, scipy.io", 'numpy.savez("out.npz", **scipy.io.loadmat(FILE))') },
  { name = "a Parquet file", extensions = "parquet", magic = { "^PAR1\21" }, hint = with_pandas "read_parquet(FILE)" },
  { name = "an Arrow (Feather) file", extensions = "feather arrow", magic = { "^ARROW1\0" },
    hint = with_pandas "read_feather(FILE)" },
  { name = "a spreadsheet", extensions = "xlsx xlsm xls ods", container = "a zip archive",
    magic = { "^PK\3\4.*%[Content_Types%]", "^PK\3\4.*docProps/", "^PK\3\4.*spreadsheet", "^\xD0\xCF\x11\xE0" },
    hint = "save it as CSV, or " .. with_pandas "read_excel(FILE)" },
  { name = "a JSON file", extensions = "json", magic = { '^%s*%[?%s*{%s*"' }, is_text = true,
    hint = "if it holds a table, " .. with_pandas "read_json(FILE)" },
  { name = "a Python pickle", extensions = "pkl pickle", is_text = true,
    hint = "if you trust it, " .. in_python("numpy, pickle", 'numpy.save("out.npy", pickle.load(open(FILE, "rb")))') },
  { name = "an SQLite database", extensions = "sqlite sqlite3", magic = { "^SQLite format 3\0" },
    hint = 'export a table: sqlite3 -csv -header FILE "select * from TABLE" > out.csv' },
  { name = "a WAV sound", extensions = "wav", magic = { "^RIFF....WAVE" },
    hint = in_python("numpy, scipy.io.wavfile", 'numpy.save("out.npy", scipy.io.wavfile.read(FILE)[1])') },
  { name = "a TIFF image", extensions = "tif tiff", magic = { "^II[*+]\0", "^MM\0[*+]" },
    hint = in_python("numpy, tifffile", 'numpy.save("out.npy", tifffile.imread(FILE))') },
  { name = "a GIF image", extensions = "gif", magic = { "^GIF8[79]a" }, hint = WITH_PILLOW },
  { name = "a BMP image", extensions = "bmp", magic = { "^BM....\0\0\0\0" }, hint = WITH_PILLOW },
  { name = "a WebP image", extensions = "webp", magic = { "^RIFF....WEBP" }, hint = WITH_PILLOW },
  { name = "a web page", extensions = "html htm", magic = { "^%s*<![Dd]%a+ [Hh][Tt][Mm][Ll]", "^%s*<html" },
    is_text = true, hint = "if FILE was downloaded, use the link to the raw file" },
  { name = "a Git LFS pointer", extensions = "", magic = { "^version %S+\r?\noid sha256:" },
    hint = "fetch what FILE stands for: git lfs pull" },
  { name = "a tar archive", extensions = "tar tgz", magic = { "^" .. ("."):rep(257) .. "ustar ? ?\0" },
    hint = "extract it, and load what it holds: tar -xf FILE" },
  { name = "compressed with gzip", extensions = "gz", magic = { "^\x1F\x8B\8" }, hint = unpack_with "gzip" },
  { name = "compressed with bzip2", extensions = "bz2", magic = { "^BZh%d1AY&SY" }, hint = unpack_with "bzip2" },
  { name = "compressed with xz", extensions = "xz", magic = { "^\xFD7zXZ\0" }, hint = unpack_with "xz" },
  { name = "compressed with zstd", extensions = "zst", magic = { "^\x28\xB5\x2F\xFD" }, hint = unpack_with "zstd" },
  { name = "a zip archive", extensions = "zip", magic = { "^PK\3\4" },
    hint = "extract it, and load what it holds: unzip FILE" },
}

---How many bytes of a file `identify` needs.
foreign.START_SIZE = 512

---Quoted so that Python and the shell, whichever the hint is for, take it as text.
---@param path string
---@param hint string
---@return string
local function quote(path, hint)
  if hint:find("Python") then
    return '"' .. path:gsub('[%c"\\]', function(byte) return ("\\x%02x"):format(byte:byte()) end) .. '"'
  end
  return "'" .. path:gsub("^%-", "./-"):gsub("'", "'\\''") .. "'"
end

---The first bytes count for more than the extension.
---@param path string
---@param start string
---@param extension string
---@return string? name
---@return string? hint
---@return boolean? likely even if the file is text
function foreign.identify(path, start, extension)
  local by_magic, by_extension
  for _, format in ipairs(FORMATS) do
    for _, pattern in ipairs(format.magic or {}) do
      by_magic = by_magic or start:find(pattern) and format
    end
    local is_named = extension ~= "" and (" %s "):format(format.extensions):find(" " .. extension .. " ", 1, true)
    by_extension = is_named and format or by_extension
  end
  local is_inside = by_magic and by_extension and by_extension.container == by_magic.name
  local format = is_inside and by_extension or by_magic or by_extension
  if not format then
    return nil
  end
  local inner = path:match("%.(%w+)%.%w+$") or not by_extension and path:match("%.(%w+)$")
  local names = { FILE = quote(path, format.hint), UNPACKED = inner and "unpacked." .. inner or "unpacked" }
  return format.name, format.hint:gsub("%u+", names), by_magic ~= nil or format.is_text
end

return foreign
