local clw = require "clw"
local h = require "spec.support.helper"

local TYPES = {
  bool = "uchar", int8 = "char", uint8 = "uchar", int16 = "short", uint16 = "ushort", int32 = "int", uint32 = "uint",
  int64 = "long", uint64 = "ulong", float16 = "half", float32 = "float", float64 = "double",
  complex64 = "float2", complex128 = "double2",
}

local function plain(record)
  local fields = {}
  for name, value in pairs(record) do fields[name] = value end
  return fields
end

local WRITE_SAMPLES = [=[
import os, sys, numpy as np
os.chdir(sys.argv[1])
def write(name, array, version=None):
  with open(name + ".npy", "wb") as file: np.lib.format.write_array(file, array, version)
  if not array.dtype.hasobject:
    open(name + ".bytes", "wb").write(array.astype(array.dtype.newbyteorder("=")).tobytes("C"))
for name in sys.argv[2:]:
  values = (np.arange(24) * 37 - 100 + (1j if "complex" in name else 0)).astype(name).reshape(2, 3, 4)
  write(name, values)
  write(name + "-swapped", values.astype(values.dtype.newbyteorder()))
  write(name + "-fortran", np.asfortranarray(values.astype(values.dtype.newbyteorder())))
for major in 1, 2, 3: write("version%d" % major, np.array([1.5, -np.inf], "f4"), (major, 0))
write("scalar", np.array(42.0))
write("empty", np.zeros((0, 3), ">i4"))
write("large", np.asfortranarray(np.arange(2200000, dtype=">i4").reshape(1100, 1, 40, 50)))
write("points", np.arange(6, dtype="f4").reshape(2, 3))
write("objects", np.array([[1], [1, 2]], object))
write("strings", np.array(["ab"]))
write("dates", np.array(["2020-01-01"], "M8[D]"))
write("deep", np.zeros((1,) * 9))
fields = [("tag", "u1"), ("mass", "f8"), ("inner", [("ids", "i2", (3,))])]
write("records", np.array([(1, 2.5, ([3, 4, 5],))] * 2, np.dtype(fields, align=True)))
write("packed", np.array([(1, 2.5, ([3, 4, 5],))] * 2, fields))
names = ["long", "sepal length (cm)", "\u00e9t\u00e9", "it's \"a\\b\"\n*/", "2nd", "switch", "padding_2", "x" * 80]
write("latin", np.array([tuple(range(8))], [(name, "i2") for name in names]))
write("greek", np.array([(1, 2)], [("\u03b1", "f4"), (("A title", "beta"), "f4")]))
fields = [("tag", "u1"), ("z", "c8"), ("w", "c16", (2,)), ("on", "?")]
write("complex", np.array([(1, 2 + 3j, (4j, 5), True)] * 2, np.dtype(fields, align=True)))
write("complex-packed", np.array([(1, 2 + 3j, (4j, 5), True)] * 2, fields))
write("complex-only", np.array([(2 + 3j,)] * 2, fields[1:2]))
write("labelled", np.array([(1, "a")], [("id", "i4"), ("label", "U1")]))
spellings = {str(name) for name in [*np.sctypeDict, *np.typecodes["All"], "float", "int", "complex", "bool"]}
with open("spellings.txt", "w") as file:
  for name in spellings:
    for spelling in [name] + [order + name for order in "<>=|"]:
      try: dtype = np.dtype(spelling)
      except (TypeError, ValueError): continue
      print(spelling, dtype.name, np.ones(1, dtype).tobytes().hex() if dtype.kind in "biufc" else "", file=file)
]=]

describe(".npy", function()
  local folder
  setup(function()
    folder = h.shared_temp_dir() .. "/"
    local args = { folder }
    for name in pairs(TYPES) do args[#args + 1] = name end
    h.python(WRITE_SAMPLES, args)
  end)

  local function check(read, name, dtype, shape)
    local array <close> = read(folder .. name .. ".npy")
    assert.same({ dtype, shape }, { array.dtype, array.shape }, name)
    assert(array:tobytes() == h.read_file(folder .. name .. ".bytes"), name)
  end

  --- A file with a header of our own, as other writers make them.
  local function with_header(header, data)
    return h.write_file(h.temp_dir() .. "/own.npy", "\x93NUMPY\1\0" .. ("<s2"):pack(header) .. (data or ""))
  end

  describe("from NumPy", function()
    it("loads every numeric type, in either byte order and in Fortran order", function()
      for name, dtype in pairs(TYPES) do
        for _, form in ipairs { "", "-swapped", "-fortran" } do check(clw.load, name .. form, dtype, { 2, 3, 4 }) end
        check(clw.open, name, dtype, { 2, 3, 4 })
      end
      check(clw.load, "large", "int", { 1100, 1, 40, 50 })
    end)

    it("loads and maps every version, scalars and empty arrays", function()
      for _, read in ipairs { clw.load, clw.open } do
        for major = 1, 3 do check(read, "version" .. major, "float", { 2 }) end
        check(read, "scalar", "double", {})
        check(read, "empty", "int", { 0, 3 })
      end
    end)

    it("says why a file cannot be mapped, and points to clw.load", function()
      h.contains(h.raises("clw-unsupported", clw.open, folder .. "int32-swapped.npy"), "endian", "clw.load")
      h.contains(h.raises("clw-unsupported", clw.open, folder .. "int8-fortran.npy"), "Fortran", "clw.load")
      local odd = with_header("{'descr':'<i4','fortran_order':False,'shape':(1,)}\n", "\7\0\0\0")
      h.contains(h.raises("clw-unsupported", clw.open, odd), "misaligned", "clw.load")
      assert.equal(7, clw.load(odd)[1])
    end)

    it("takes the last dimension as vectors, or another shape, and never another type", function()
      assert.same({ 2, 3 }, clw.open(folder .. "float32.npy", "r", { dtype = "float4" }).shape)
      assert.same({ 24 }, clw.load(folder .. "int16-fortran.npy", { dtype = "int16", shape = 24 }).shape)
      local points = clw.load(folder .. "points.npy", { dtype = "float3" })
      assert.same({ 0, 1, 2, 0, 3, 4, 5, 0 }, points:reinterpret("float"):totable())
      h.raises("clw-unsupported", clw.open, folder .. "points.npy", "r", { dtype = "float3" })
      h.contains(h.raises("clw-invalid-argument", clw.load, folder .. "int32.npy", { dtype = "float" }), "int", "float")
      h.raises("clw-invalid-argument", clw.load, folder .. "int32.npy", { shape = { 5, 5 } })
    end)

    it("loads aligned records as structs", function()
      local record = clw.open(folder .. "records.npy")[2]
      assert.same({ 1, 2.5, 5 }, { record.tag, record.mass, record.inner.ids[3] })
    end)

    it("loads packed records, and saves them as they were", function()
      local records, copy = clw.load(folder .. "packed.npy"), folder .. "packed-copy.npy"
      assert.same({ 15, 2.5, 5 }, { records.element_size, records[2].mass, records[2].inner.ids[3] })
      clw.save(copy, records)
      local same = "import numpy, sys; a, b = map(numpy.load, sys.argv[1:]); print(a.dtype == b.dtype and all(a == b))"
      assert.equal("True\n", h.python(same, { copy, folder .. "packed.npy" }).stdout)
    end)

    it("loads records with any field names or a complex field, and saves them as they were", function()
      local latin = clw.load(folder .. "latin.npy")
      assert.same({ long = 0, ["sepal length (cm)"] = 1, ["été"] = 2, ["it's \"a\\b\"\n*/"] = 3, ["2nd"] = 4,
        switch = 5, padding_2 = 6, [("x"):rep(80)] = 7 }, plain(latin[1]))
      assert.same({ ["α"] = 1, beta = 2 }, plain(clw.open(folder .. "greek.npy")[1]))
      local out, names = h.temp_dir() .. "/", { "latin", "greek", "complex", "complex-packed", "complex-only" }
      for _, name in ipairs(names) do
        local records = clw.load(folder .. name .. ".npy")
        if name:find("complex") then assert.same({ 2, 3 }, { records[2].z[1], records[2].z[2] }) end
        clw.save(out .. name .. ".npy", records)
      end
      h.python([[
import sys, numpy as np
for name in sys.argv[3:]:
  theirs, ours = (np.load(folder + name + ".npy") for folder in sys.argv[1:3])
  assert ours.dtype.names == theirs.dtype.names and ours.itemsize == theirs.itemsize, name
  assert all((ours[field] == theirs[field]).all() for field in ours.dtype.names), name
]], { folder, out, table.unpack(names) })
    end)

    it("gives a kernel the fields that OpenCL C cannot name by their positions", function()
      local ctx, latin = h.context(), clw.load(folder .. "latin.npy")
      local add = ctx:kernel("kernel void add(global record *r) { r->clw_field_1 = r->clw_field_6 + r->padding_2; }",
        { types = { latin.struct } })
      local records = ctx:buffer(latin)
      add(1, records)
      assert.equal(11, records:read()[1].long)
    end)

    it("takes every spelling of a type that NumPy takes", function()
      local count = 0
      for spelling, name, hex in h.read_file(folder .. "spellings.txt"):gmatch("(%S+) (%S+) (%x*)\n") do
        local one = hex:gsub("..", function(digits) return string.char(tonumber(digits, 16)) end)
        local path = with_header(("{'descr': '%s', 'fortran_order': False, 'shape': (1,)}"):format(spelling), one)
        if TYPES[name] then
          local array = clw.load(path)
          assert.same({ TYPES[name], 1 }, { array.dtype, name:find("complex") and array[1][1] or array[1] }, spelling)
          count = count + 1
        else
          h.raises("clw-unsupported", clw.load, path)
        end
      end
      local version = h.python("import numpy; print(numpy.__version__)").stdout
      assert.is_true(count > (version:find("^1%.") and 150 or 130)) -- NumPy 2 dropped aliases, and has 137.
      local short = clw.load(with_header("{'descr': 'u1, <i2', 'fortran_order': False, 'shape': (1,)}", "\1\2\0"))
      assert.same({ f0 = 1, f1 = 2 }, plain(short[1]))
    end)

    it("loads bool as uchar unless asked, and saves bool as NumPy's", function()
      local mask, copy = clw.load(folder .. "bool-fortran.npy", { dtype = "bool" }), h.temp_dir() .. "/mask.npy"
      assert.same({ "bool", true }, { mask.dtype, clw.open(folder .. "bool.npy", { dtype = "bool" })[1] })
      clw.save(copy, mask)
      h.contains(h.read_file(copy), "'descr': '|b1'", h.read_file(folder .. "bool.bytes"))
    end)

    it("refuses by name what it cannot hold", function()
      for name, word in pairs { ["objects.npy"] = "object array", ["strings.npy"] = "holds strings",
        ["dates.npy"] = "datetime", ["deep.npy"] = "9 dimensions", ["labelled.npy"] = 'field "label"' } do
        h.contains(h.raises("clw-unsupported", clw.load, folder .. name).message, word)
        h.contains(h.raises("clw-unsupported", clw.open, folder .. name).message, word)
      end
    end)

    it("refuses a file that is cut anywhere as truncated", function()
      local whole, path = h.read_file(folder .. "version2.npy"), h.temp_dir() .. "/cut.npy"
      for length = 0, #whole - 1 do
        h.write_file(path, whole:sub(1, length))
        h.contains(h.raises("clw-io", clw.load, path).message, "truncated")
        h.contains(h.raises("clw-io", clw.open, path).message, "truncated")
      end
    end)
  end)

  describe("headers", function()
    it("may be spelt as other writers spell them", function()
      for _, header in ipairs {
        '{"shape": (2L, 1L), "fortran_order": True, u"descr": u"|u1"}',
        "{ 'descr' : 'u1' ,\r\n\t'fortran_order':False,'shape':[ 2,1, ], }  \n",
      } do
        local array = clw.open(with_header(header, "\5\6 and more"))
        assert.same({ { 2, 1 }, { 5, 6 } }, { array.shape, array:totable() })
      end
    end)

    it("are parsed and never evaluated, and claim no more than the file holds", function()
      local function shaped(shape) return ("{'descr': '<f4', 'fortran_order': False, 'shape': %s}"):format(shape) end
      for _, header in ipairs {
        shaped "(1000000000000,)", shaped "(4611686018427387904, 4)", shaped "(0, 4611686018427387904, 4)",
        shaped "(99999999999999999999,)", shaped "(-1,)", shaped "(1.0,)", shaped "(1+1,)", shaped "1", shaped "('1',)",
        shaped "(os.exit(3),)", shaped(("("):rep(50000)), shaped "(1,)" .. "x", "{'descr': '<f4', 'shape': (1,)}", "[]",
        "{'descr': 5, 'fortran_order': False, 'shape': (1,)}",
      } do
        h.raises("clw-io", clw.load, with_header(header, ("\0"):rep(16)))
      end
      local long = h.write_file(folder .. "long.npy", "\x93NUMPY\2\0\255\255\255\255")
      h.contains(h.raises("clw-io", clw.load, long), "limit")
      h.raises("clw-unsupported", clw.load, h.write_file(folder .. "future.npy", "\x93NUMPY\4\0\0\0\0\0"))
    end)
  end)

  describe("for NumPy", function()
    it("saves every type as NumPy itself does", function()
      local out, names = h.temp_dir() .. "/", { "scalar", "empty", "large" }
      for name in pairs(TYPES) do names[#names + 1] = name end
      for _, name in ipairs(names) do clw.save(out .. name .. ".npy", clw.load(folder .. name .. ".npy")) end
      h.python([[
import sys, numpy as np
for name in sys.argv[3:]:
  theirs, ours = (np.load(folder + name + ".npy") for folder in sys.argv[1:3])
  assert ours.dtype == (np.uint8 if name == "bool" else theirs.dtype.newbyteorder("=")), name
  assert ours.shape == theirs.shape and (ours == theirs).all(), name
]], { folder, out, table.unpack(names) })
    end)

    it("saves vectors as a last dimension and structs as records, and reads them back", function()
      local inner = clw.struct("inner", { { "id", "short" } })
      local body = clw.struct("body", {
        { "tag", "char" }, { "at", "float3" }, { "parts", inner, 2 }, { "v", "int3", 2 },
      })
      local out = h.temp_dir() .. "/"
      for name, array in pairs {
        int4 = clw.array("int4", { { 1, 2, 3, 4 }, { 5, 6, 7, 8 } }),
        float3 = clw.array("float3", { { 1, 2, 3 }, { 4, 5, 6 } }),
        body = clw.array(body, { {}, { tag = -1, at = { 1, 2, 3 }, parts = { {}, { id = 9 } } } }),
      } do
        clw.save(out .. name .. ".npy", array)
        local loaded = clw.load(out .. name .. ".npy", { dtype = array.struct or array.dtype })
        assert.equal(array:tobytes(), loaded:tobytes())
      end
      assert.equal(9, clw.load(out .. "body.npy")[2].parts[2].id)
      h.raises("clw-invalid-argument", clw.load, out .. "body.npy", { dtype = inner })
      local list = clw.array(clw.struct("node", { { "next", "node*" } }), 1)
      h.raises("clw-unsupported", clw.save, out .. "list.npy", list)
      h.raises("clw-unsupported", clw.save, out .. "list.bin", list)
      local mapped = clw.open(out .. "mapped.npy", "w", { dtype = "ushort", shape = { 2, 2 } })
      mapped[3] = 7
      h.python([[
import sys, numpy as np
load = lambda name: np.load(sys.argv[1] + name + ".npy")
assert load("int4").tolist() == [ [1, 2, 3, 4], [5, 6, 7, 8] ] and load("float3").tolist() == [ [1, 2, 3], [4, 5, 6] ]
body = load("body")[1]
assert body["tag"] == -1 and body["at"].tolist() == [1, 2, 3] and body["parts"]["id"].tolist() == [0, 9]
assert load("mapped").tolist() == [ [0, 0], [7, 0] ]
]], { out })
    end)
  end)
end)
