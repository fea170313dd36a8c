local clw = require "clw"
local h = require "spec.support.helper"
local lfs = require "lfs"

local NAMES = { "plain", "with space", "été α", "a/b", "../up", "x.npy", "x", "", "allow_pickle", ("n"):rep(1000) }

local WRITE_SAMPLES = [=[
import io, os, sys, warnings, zipfile, numpy as np
os.chdir(sys.argv[1])
grid = np.arange(24).reshape(2, 3, 4)
arrays = dict(grid=grid.astype("f4"), swapped=np.asfortranarray(grid.astype(">i2")), mask=grid % 2 == 1,
  scalar=np.float64(2.5), empty=np.zeros((0, 3), "u2"), records=np.array([(1, 2.5)], [("long", "u1"), ("lat", "f8")]),
  ramp=np.arange(400000, dtype="i4") % 1009, zeros=np.zeros(1 << 22, "u1"))
np.savez("stored.npz", **arrays)
np.savez_compressed("deflated.npz", **arrays)
np.savez("small.npz", a=grid.astype("u1"), b=np.ones(2, ">f4"))
np.savez_compressed("small-deflated.npz", a=grid.astype("u1"), b=np.ones(2, ">f4"))
np.savez("mixed.npz", good=np.arange(3), labels=np.array(["a"]), ragged=np.array([[1], [1, 2]], object))
np.savez("none.npz")
class Pipe(io.RawIOBase):
  def __init__(self, name): self.write = open(name, "wb", 0).write
np.savez_compressed(Pipe("piped.npz"), **arrays)
def npy(value):
  file = io.BytesIO()
  np.save(file, np.array([value]))
  return file.getvalue()
with zipfile.ZipFile("names.npz", "w") as archive:
  for number, name in enumerate(sys.argv[2:], 1): archive.writestr(name + ".npy", npy(number))
warnings.simplefilter("ignore")
with zipfile.ZipFile("other.npz", "w") as archive:
  for name, data in ("folder/", ""), ("a.npy", npy(1)), ("a.npy", npy(2)), ("notes.txt", "hi"):
    archive.writestr(name, data)
  archive.writestr("bzip.npy", npy(3), zipfile.ZIP_BZIP2)
with zipfile.ZipFile("vast.npz", "w") as archive: # a hole in the file stands for the deflated data
  info = zipfile.ZipInfo("vast.npy")
  info.compress_type, info.compress_size, info.file_size, info.CRC, info.header_offset = 8, 1 << 35, 1 << 45, 0, 0
  archive.fp.write(info.FileHeader())
  archive.start_dir = archive.fp.tell() + info.compress_size
  archive.filelist.append(info)
  archive.writestr("small.npy", npy(1))
with zipfile.ZipFile("cut.npz", "w") as archive: archive.writestr("a.npy", npy(1)[:-1])
]=]

local function keys(arrays)
  local names = {}
  for name in pairs(arrays) do names[#names + 1] = name end
  table.sort(names)
  return names
end

local function listing(folder)
  local names = {}
  for name in lfs.dir(folder) do names[name] = name ~= "." and name ~= ".." or nil end
  return keys(names)
end

describe(".npz", function()
  local samples, out
  setup(function()
    samples = h.shared_temp_dir() .. "/"
    h.python(WRITE_SAMPLES, { samples, table.unpack(NAMES) })
  end)
  before_each(function() out = h.temp_dir() .. "/" end)

  describe("from NumPy", function()
    it("loads stored and compressed members of every layout", function()
      for _, name in ipairs { "stored", "deflated", "piped" } do
        local arrays = clw.load(samples .. name .. ".npz")
        assert.same({ "empty", "grid", "mask", "ramp", "records", "scalar", "swapped", "zeros" }, keys(arrays))
        for member, dtype in pairs { grid = "float", swapped = "short" } do
          assert.same({ dtype, { 2, 3, 4 } }, { arrays[member].dtype, arrays[member].shape })
          for i = 1, 24 do assert.equal(i - 1, arrays[member][i]) end
        end
        assert.same({ "uchar", 0, 1 }, { arrays.mask.dtype, arrays.mask[1], arrays.mask[2] })
        assert.same({ {}, 2.5, { 0, 3 } }, { arrays.scalar.shape, arrays.scalar[1], arrays.empty.shape })
        assert.same({ 1, 2.5, 399999 % 1009 }, { arrays.records[1].long, arrays.records[1].lat, arrays.ramp[400000] })
        assert(arrays.zeros:tobytes() == ("\0"):rep(1 << 22))
      end
      assert.same({}, clw.load(samples .. "none.npz"))
    end)

    it("keeps any name, the last of two namesakes, and other files as bytes", function()
      local arrays = clw.load(samples .. "names.npz")
      for number, name in ipairs(NAMES) do assert.equal(number, arrays[name][1], name) end
      local other = clw.load(samples .. "other.npz")
      assert.same({ { "a", "notes.txt" }, 2, "hi" }, { keys(other), other.a[1], other["notes.txt"]:tobytes() })
      h.contains(h.raises("clw-unsupported", function() return other.bzip end), '"bzip"', "compressed")
    end)

    it("raises for a member that clw lacks only when it is read, and does not drop it unasked", function()
      local arrays = clw.load(samples .. "mixed.npz")
      assert.same({ { "good" }, { 0, 1, 2 } }, { keys(arrays), arrays.good:totable(), arrays.absent })
      h.contains(h.raises("clw-unsupported", function() return arrays.labels end), '"labels"', "mixed.npz", "strings")
      h.contains(h.raises("clw-unsupported", function() return arrays.ragged end), "object array")
      arrays.ragged = arrays.good
      h.contains(h.raises("clw-unsupported", clw.save, out .. "a.npz", arrays).hint, 'arrays["labels"] = nil')
      arrays["labels"] = nil
      clw.save(out .. "a.npz", arrays)
      assert.same({ "good", "ragged" }, keys(clw.load(out .. "a.npz")))
    end)

    it("refuses more than the host's memory at once, and its hint cures", function()
      h.contains(h.raises("clw-out-of-host-memory", clw.load, samples .. "vast.npz"), "32 TiB", "members")
      assert.equal(1, clw.load(samples .. "vast.npz", { members = "small" }).small[1])
    end)

    it("takes the options members and dtype = bool, and any name", function()
      local path = samples .. "deflated.npz"
      local arrays = clw.load(path, { members = { "mask", "grid" }, dtype = "bool" })
      assert.same({ { "grid", "mask" }, true, "float" }, { keys(arrays), arrays.mask[2], arrays.grid.dtype })
      h.contains(h.raises("clw-invalid-argument", clw.load, path, { members = "gird" }), '"gird"', '"grid"')
      h.raises("clw-invalid-argument", clw.load, path, { dtype = "float" })
      h.raises("clw-invalid-argument", clw.load, path, { shape = 24 })
      h.contains(h.raises("clw-unsupported", clw.open, path).hint, "clw.load")
      h.raises("clw-unsupported", clw.open, out .. "new.npz", "w", { dtype = "int", shape = 1 })
      for _, name in ipairs { "renamed.npy", "renamed", "renamed.zip" } do
        assert.same({ "a", "b" }, keys(clw.load(h.write_file(out .. name, h.read_file(samples .. "small.npz")))))
      end
    end)
  end)

  describe("when damaged", function()
    it("is clw-io if it is cut anywhere", function()
      local whole = h.read_file(samples .. "small-deflated.npz")
      for length = 0, #whole - 1 do h.raises("clw-io", clw.load, h.write_file(out .. "a.npz", whole:sub(1, length))) end
      h.contains(h.raises("clw-io", clw.load, samples .. "cut.npz"), 'member "a"', "truncated")
    end)

    it("is clw-io if a member's bytes have changed, even to a type that clw lacks", function()
      for from, to in pairs { ["\21\22\23"] = "\21\22\24", ["|u1"] = "|S1", ["2, 3, 4"] = "2, 3, 3" } do
        local changed = h.read_file(samples .. "small.npz"):gsub(from, to)
        h.contains(h.raises("clw-io", clw.load, h.write_file(out .. "a.npz", changed)), 'member "a"', "CRC")
      end
    end)

    it("is refused if its members claim more than its bytes can give", function()
      clw.save(out .. "a.npz", { a = clw.array("uchar", 1000) }, { compress = true })
      local bomb = h.read_file(out .. "a.npz"):gsub(("<I4"):pack(1128), ("<I4"):pack(0xF0000000))
      h.contains(h.raises("clw-io", clw.load, h.write_file(out .. "a.npz", bomb)), "too small", "3.75 GiB")
    end)

    it("gives the right arrays or a clw error, whatever bytes have changed", function()
      local wholes = { h.read_file(samples .. "small.npz"), h.read_file(samples .. "small-deflated.npz") }
      local right, values = clw.load(samples .. "small.npz"), { "\0", "\1", "\8", "\255", "\255\255\255\255", "PK" }
      local accepted = 0
      math.randomseed(7)
      for _ = 1, h.soak and 60000 or 600 do
        local bytes = wholes[math.random(2)]
        for _ = 1, math.random(2) do
          local at, value = math.random(#bytes), values[math.random(8)] or string.char(math.random(0, 255))
          bytes = bytes:sub(1, at - 1) .. value .. bytes:sub(at + #value)
        end
        local ok, result = pcall(clw.load, h.write_file(out .. "a.npz", bytes))
        os.remove(out .. "a.npz")
        if ok then
          for name, array in pairs(result) do
            assert(right[name] and array:tobytes() == right[name]:tobytes(), ("%q"):format(bytes))
          end
          accepted = accepted + 1
        elseif not (clw.is_error(result) and result.code == "clw-io") then
          error(("%q gave %s"):format(bytes, tostring(result)))
        end
      end
      assert.is_true(accepted > 10)
    end)
  end)

  describe("for NumPy", function()
    it("saves every type, name and kind of memory, stored and compressed", function()
      local ctx, arrays = h.context(), clw.load(samples .. "stored.npz", { dtype = "bool" })
      clw.save(out .. "ramp.npy", arrays.ramp)
      local stream = ctx:stream(arrays.ramp:reshape(400, 1000))
      local kinds = { buffer = ctx:buffer(arrays.ramp), map = clw.open(out .. "ramp.npy"), stream = stream,
        turned = require("clw.ops").matrix_transpose(stream),
        points = clw.array("float3", { { 1, 2, 3 }, { 4, 5, 6 } }), arrays.scalar }
      for name, compress in pairs { stored = false, deflated = true } do
        clw.save(out .. name .. ".npz", arrays, { compress = compress })
        clw.save(out .. name .. "-kinds.npz", kinds, { compress = compress })
      end
      clw.save(out .. "names.npz", clw.load(samples .. "names.npz"))
      clw.save(out .. "none", {}, { format = "npz" })
      h.python([[
import sys, zipfile, numpy as np
theirs, ours = sys.argv[1:]
for name in "stored", "deflated", "names":
  a, b = (zipfile.ZipFile(folder + name + ".npz") for folder in (theirs, ours))
  assert sorted(a.namelist()) == sorted(b.namelist()) and b.testzip() is None
  for member in a.namelist():
    x, y = np.load(a.open(member)), np.load(b.open(member))
    assert a.getinfo(member).compress_type == b.getinfo(member).compress_type
    assert y.dtype == x.dtype.newbyteorder("=") and np.array_equal(x, y), member
for name in "stored", "deflated":
  kinds, ramp = np.load(ours + name + "-kinds.npz"), np.arange(400000) % 1009
  expected = dict(buffer=ramp, map=ramp, stream=ramp.reshape(400, -1), turned=ramp.reshape(400, -1).T,
    points=np.arange(1, 7).reshape(2, 3), arr_0=2.5)
  assert sorted(kinds) == sorted(expected) and all(np.array_equal(kinds[key], expected[key]) for key in kinds)
assert np.load(ours + "none").files == []
]], { samples, out })
      assert.same({ "deflated-kinds.npz", "deflated.npz", "names.npz", "none", "ramp.npy", "stored-kinds.npz",
        "stored.npz" }, listing(out))
    end)

    it("keeps the old file when a member is refused or cannot be read", function()
      local path, one, busy = h.write_file(out .. "a.npz", "old"), clw.array("int", 1), h.context():buffer("int", 4)
      for _, arrays in ipairs { 5, { a = { 1 } }, { [true] = one }, { ["a\0"] = one }, { ["\xE9"] = one },
        { [("n"):rep(1 << 16)] = one }, { one, arr_0 = one } } do
        h.raises("clw-invalid-argument", clw.save, path, arrays)
      end
      h.raises("clw-invalid-argument", clw.save, path, { a = one }, { compress = 1 })
      h.contains(h.raises("clw-invalid-argument", clw.save, out .. "a.dat", { a = one }, { compress = true }), '"npz"')
      local _map <close> = busy:map()
      for _, compress in ipairs { false, true } do
        h.raises("clw-memory-mapped", clw.save, path, { a = one, b = busy }, { compress = compress })
      end
      assert.same({ "old", { "a.npz" } }, { h.read_file(path), listing(out) })
    end)

    it("keeps the old file when there is no room", function()
      local path = h.write_file(out .. "a.npz", "old")
      local script = h.write_file(out .. "script.lua", [[
        local clw, raises = require "clw", require("spec.support.checks").raises
        local arrays = clw.load(arg[2], { members = "ramp" })
        for _, compress in ipairs { false, true } do
          raises("clw-io", clw.save, arg[1], arrays, { compress = compress })
        end
      ]])
      local words = { h.lua, h.quote(script), h.quote(path), h.quote(samples .. "stored.npz") }
      h.exits(h.run("ulimit -f 4 && exec " .. table.concat(words, " ")))
      assert.same({ "old", { "a.npz", "script.lua" } }, { h.read_file(path), listing(out) })
    end)

    it("leaves the old file or the whole new one, wherever it is interrupted", function()
      local path, arrays = out .. "a.npz", { a = clw.array("uchar", 3), b = clw.array("uchar3", 1) }
      clw.save(path, arrays)
      local whole, lines = h.read_file(path), 0
      h.write_file(path, "old")
      repeat
        lines = lines + 5
        local lines_left, saver = lines, coroutine.create(function() assert(pcall(clw.save, path, arrays)) end)
        debug.sethook(saver, function()
          lines_left = lines_left - 1
          if lines_left == 0 then error("interrupted!") end
        end, "l")
        local finished, err = coroutine.resume(saver)
        assert(finished and lines_left > 0 or tostring(err):find("interrupted!$"), tostring(err))
        assert(h.read_file(path) == whole or h.read_file(path) == "old" and not finished)
      until finished
      assert.is_true(lines > 100)
      h.collect()
      assert.same({ "a.npz" }, listing(out))
    end)
  end)

  h.soak_test("goes past 4 GiB both ways, stored and compressed", function()
    local count = (1 << 32) + 5
    local huge <close> = clw.array("uchar", count)
    huge[count] = 7
    for _, compress in ipairs { false, true } do
      clw.save(out .. "ours.npz", { huge = huge, later = clw.array("int", { 9 }) }, { compress = compress })
      h.python([[
import sys, numpy as np
ours = np.load(sys.argv[1] + "ours.npz")
huge, later = ours["huge"], ours["later"]
assert huge.shape == (2 ** 32 + 5,) and huge[-1] == 7 and np.count_nonzero(huge) == 1 and later[0] == 9
getattr(np, sys.argv[2])(sys.argv[1] + "theirs.npz", huge=huge, later=later)
]], { out, compress and "savez_compressed" or "savez" })
      local theirs = clw.load(out .. "theirs.npz")
      assert.same({ count, 7, 9 }, { #theirs.huge, theirs.huge[count], theirs.later[1] })
      theirs.huge:release()
    end
  end)
end)

describe("an archive's member that is a Lua value", function()
  it("is saved exactly, as an array with no axes", function()
    local path = h.shared_temp_dir() .. "/values.npz"
    clw.save(path, { area = math.maxinteger, mean = 0.1, found = false })
    local arrays = clw.load(path, { dtype = "bool" })
    assert.same({ math.maxinteger, 0.1, false }, { arrays.area[1], arrays.mean[1], arrays.found[1] })
    assert.same({ "long", "double", 0 }, { arrays.area.dtype, arrays.mean.dtype, #arrays.mean.shape })
  end)
end)
