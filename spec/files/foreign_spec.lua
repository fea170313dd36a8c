local clw = require "clw"
local h = require "spec.support.helper"

-- The extension, a word of the format's name, and how such a file starts.
local FORMATS = {
  { "mtx", "Matrix Market", "%%MatrixMarket matrix array real general\n1 1\n5\n" },
  { "nc", "NetCDF", "CDF\1\0\0\0\0" },
  { "fits", "FITS", "SIMPLE  =                    T  " },
  { "h5", "HDF5", "\x89HDF\r\n\26\n" },
  { "mat", "MATLAB", "MATLAB 5.0 MAT-file, Platform" },
  { "parquet", "Parquet", "PAR1\21\4\21\16" },
  { "xlsx", "spreadsheet", "PK\3\4" .. ("\0"):rep(22) .. "\19\0\0\0[Content_Types].xml" },
  { "tif", "TIFF", "II*\0\8\0\0\0" },
  { "gif", "GIF", "GIF89a\1\0" },
  { "wav", "WAV", "RIFF\36\0\0\0WAVEfmt " },
  { "json", "JSON", '[{"x": 1}]' },
  { "html", "web page", "\n<!doctype html>" },
  { "gz", "gzip", "\x1F\x8B\8\0\0\0\0\0" },
  { "zip", "zip archive", "PK\3\4" .. ("\0"):rep(22) .. "\5\0\0\0a.csv" },
}

describe("a file in a format that clw lacks", function()
  local folder
  before_each(function() folder = h.temp_dir() .. "/" end)

  local function file(name, contents) return h.write_file(folder .. name, contents) end

  it("is named by its extension or its first bytes, with a way to convert it", function()
    for _, format in ipairs(FORMATS) do
      local extension, word, start = table.unpack(format)
      for name, contents in pairs { ["a." .. extension:upper()] = "\0", bare = start, ["a.csv"] = start,
        ["a.png"] = start } do
        for _, read in ipairs { clw.load, clw.open } do
          local err = h.raises("clw-invalid-argument", read, file(name, contents))
          h.contains(err.message, word)
          h.contains(err.hint, folder .. name)
        end
      end
      local code = start:find("^PK") and "clw-unsupported" or "clw-io"
      h.contains(h.raises(code, clw.load, file("a.npy", start)).message, word)
    end
    h.contains(h.raises("clw-invalid-argument", clw.load, file("4.nc", "\x89HDF\r\n\26\n")).message, "NetCDF")
    h.contains(h.raises("clw-invalid-argument", clw.load, file("7.mat", "MATLAB 7.3 MAT-file")).hint, "h5py")
  end)

  it("is converted by following the hint, whatever its name holds", function()
    local name = [[it's "$(a)" \é]]
    clw.save(folder .. "a.npy", clw.array("int", { 5 }))
    h.exits(h.run("gzip a.npy", { cwd = folder }))
    local packed = file(name .. ".npy.gz", h.read_file(folder .. "a.npy.gz"))
    local hint = h.raises("clw-invalid-argument", clw.load, packed).hint
    h.exits(h.run(hint:match(": (.*)"), { cwd = folder }))
    assert.equal(5, clw.load(folder .. "unpacked.npy")[1])

    hint = h.raises("clw-invalid-argument", clw.load, file(name .. ".pkl", "(lI7\na.")).hint
    h.python("import os, sys; os.chdir(sys.argv[1]); " .. hint:match("Python: (.*)"), { folder })
    assert.equal(7, clw.load(folder .. "out.npy")[1])
  end)

  it("is still read and written raw", function()
    local numbers = clw.array("short", { { 1, 2 }, { 3, 4 } })
    for _, name in ipairs { "a.mtx", "a.nc", "a.fits", "a.xlsx", "a.pbm", "a.dat" } do
      clw.save(folder .. name, assert(numbers, "passed on as a third argument"))
      assert.same({ 1, 2, 3, 4 }, clw.load(folder .. name, { dtype = "short" }):totable())
      assert.same({ 2, 2 }, clw.open(folder .. name, { dtype = "short", shape = { 2, 2 } }).shape)
    end
    for _, name in ipairs { "a.h5", "a.gz", "a.csv", "a.tsv", "a.txt", "a.png", "a.JPG", "a.jpeg", "a.pbm", "bare" } do
      for _, start in ipairs { "\x89PNG\r\n\26\n", "P5 1 1 255\nx", "\x1F\x8B\8\0", "1,2\n" } do
        clw.save(folder .. name, clw.array("char", { bytes = start }))
        assert.equal(start, h.read_file(folder .. name))
        assert.equal(start, clw.load(folder .. name, { dtype = "uchar", shape = #start }):tobytes())
        assert.equal(start, clw.open(folder .. name, { dtype = "char" }):tobytes())
      end
    end
    h.raises("clw-unsupported", clw.save, folder .. "a.h5", numbers)
    h.contains(h.raises("clw-unsupported", clw.load, file("a.h5", "\0\0"), { dtype = "short" }).hint, "h5py")
  end)

  it("is pointed to the option format if it is text", function()
    for _, contents in ipairs { "1.5\n2.5\n", "\xFF\xFE" .. ("1.5\n2.5\n"):gsub(".", "%0\0") } do
      h.contains(h.raises("clw-invalid-argument", clw.load, file("a.dat", contents)).hint, 'format = "txt"')
      h.contains(h.raises("clw-invalid-argument", clw.load, file("a.mat", contents)), "MATLAB", 'format = "txt"')
      h.contains(h.raises("clw-io", clw.load, file("a.npy", contents)).hint, 'format = "txt"')
      h.contains(h.raises("clw-invalid-argument", clw.load, folder .. "a.dat", { header = false }).hint, '"csv"')
      assert.same({ 1.5, 2.5 }, clw.load(folder .. "a.dat", { format = "txt" }):totable())
    end
  end)
end)

describe("the option format", function()
  it("overrides the extension and the first bytes", function()
    local folder, numbers = h.temp_dir() .. "/", clw.array("ushort", { { 1, 2 } })
    clw.save(folder .. "a.csv", numbers, { format = "npy" })
    assert.same({ 1, 2 }, clw.open(folder .. "a.csv").shape)
    assert.equal(0x93, clw.load(folder .. "a.csv", { format = "raw", dtype = "uchar" })[1])
    clw.save(folder .. "a.npy", numbers, { format = "pgm" })
    assert.same({ 1, 2 }, clw.load(folder .. "a.npy", { format = "pgm" }):totable())
    clw.open(folder .. "a.h5", "w", { format = "raw", dtype = "ushort", shape = 2 })[2] = 9
    assert.same({ 0, 9 }, clw.load(folder .. "a.h5", { format = "raw", dtype = "ushort" }):totable())
    h.contains(h.raises("clw-invalid-argument", clw.load, folder .. "a.h5", { format = "raw" }).hint, "dtype")
    h.contains(h.raises("clw-invalid-argument", clw.load, folder .. "a.h5", { format = "hdf5" }).hint, '"npz"')
    h.raises("clw-invalid-argument", clw.save, folder .. "a.npy", numbers, { compress = true })
  end)
end)
