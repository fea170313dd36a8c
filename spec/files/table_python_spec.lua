-- Tables against Python: exact fractions for rounding, repr for the shortest digits, and csv and NumPy both ways.
local clw = require "clw"
local h = require "spec.support.helper"

local COUNT = h.soak and 30000 or 1000
local FLOATS = { half = "float16", float = "float32", double = "float64" }
local TYPES = { "char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "half", "float", "double" }
local NAMES = { "plain", 'a "b", c', "two\nlines", "Größe" }

local SCRIPT = [==[
import csv, os, random, sys
from decimal import Decimal, getcontext
from fractions import Fraction
import numpy as np

os.chdir(sys.argv[1])
count = int(sys.argv[2])
random.seed(14)
getcontext().prec = 2000

def nearest(text, kind):
    exact, info = abs(Fraction(text)), np.finfo(kind)
    power = exact.numerator.bit_length() - exact.denominator.bit_length()
    unit = Fraction(2) ** (max(power - (exact < Fraction(2) ** power), info.minexp) - info.nmant)
    return kind(float(round(exact / unit) * unit)) * kind(-1 if text[0] == "-" else 1)

# Middles between two floats, numbers just beside them, and the same cut short.
for kind in np.float16, np.float32, np.float64:
    unsigned = np.dtype("u%d" % kind().itemsize)
    largest, texts = int(np.finfo(kind).max.view(unsigned)), ["0e999", "1e-999", "-0.0", "0." + "0" * 400 + "1e401"]
    for turn in range(count // 5):
        bits = random.randrange(largest - 99 if turn % 10 else 20)
        low, high = (Decimal(float(x)) for x in np.array([bits, bits + 1], unsigned).view(kind))
        middle = (low + high) / 2
        nudge = middle.scaleb(-random.choice([18, 20, 30, 900]))
        texts += [str(middle), str(middle + nudge), str(nudge - middle)]
        texts.append(format(middle, ".%de" % random.randrange(4, 22)))
    open(kind.__name__ + ".txt", "w").write("\n".join(texts))
    np.save(kind.__name__ + ".npy", np.array([nearest(text, kind) for text in texts], kind))

values = np.array([[random.gauss(0, 1) * 10 ** random.randrange(-9, 9) for _ in range(4)] for _ in range(count)])
np.save("values.npy", values)
np.savetxt("savetxt.txt", values, header="a b c d")
for name, options in dict(excel={}, tabs=dict(dialect="excel-tab"), quoted=dict(quoting=csv.QUOTE_ALL)).items():
    with open(name + ".csv", "w", newline="", encoding="utf-16" if name == "tabs" else "utf-8-sig") as file:
        writer = csv.writer(file, **options)
        writer.writerow(["note"] + sys.argv[3:])
        writer.writerows([random.choice(["", 'x,"y"', "\U0001F427\r\n1,2", "#3"])] + row for row in values.tolist())

for name in sorted(os.listdir("saved")):
    if name.endswith(".npy"):
        want = np.load("saved/" + name)
        header, *rows = csv.reader(open("saved/" + name[:-3] + "csv", newline="", encoding="utf-8"))
        parse = float if want.dtype.kind == "f" else int
        got = np.array([[parse(cell) for cell in row] for row in rows], want.dtype)
        same = header == sys.argv[3:] and got.tobytes() == want.tobytes()
        digits = lambda text: len(Decimal(text).normalize().as_tuple().digits)
        longer = [cell for cell, x in zip(sum(rows[:2000], []), want.flat)
                  if np.isfinite(x) and x != np.floor(x)
                  and digits(cell) > digits(str(x)) + (abs(np.frexp(x)[0]) == 0.5)]
        print(name[:-4], same, longer)
]==]

describe("tables and Python:", function()
  local folder, report, originals

  -- Any bits, and the special values, but only the NaNs that have no payload.
  local function random_matrix(dtype)
    local words = h.list(COUNT * 4, function() return math.random(0) end)
    local array = clw.array("long", words):reinterpret(dtype):slice(1, COUNT * 4)
    if FLOATS[dtype] then
      local least = ({ half = 2.0 ^ -24, float = 2.0 ^ -149, double = 5e-324 })[dtype]
      for i = 1, #array do
        if array[i] ~= array[i] then array[i] = 0 / 0 end
      end
      for i, value in ipairs { -0.0, 0.0, 1 / 0, -1 / 0, 0 / 0, -(0 / 0), least, -3 * least, 1.234, 65504 } do
        array[i] = value
      end
    end
    return array:reshape(-1, 4)
  end

  setup(function()
    math.randomseed(14)
    folder, originals = h.shared_temp_dir() .. "/", {}
    h.exits(h.run { "mkdir", folder .. "saved" })
    for _, dtype in ipairs(TYPES) do
      originals[dtype] = random_matrix(dtype)
      clw.save(folder .. "saved/" .. dtype .. ".npy", originals[dtype])
      clw.save(folder .. "saved/" .. dtype .. ".csv", originals[dtype], { columns = NAMES })
    end
    report = h.python(SCRIPT, { folder, COUNT, table.unpack(NAMES) }).stdout
  end)

  local function assert_same_bits(want, got)
    assert.equal(#want, #got)
    if want:tobytes() == got:tobytes() then return end
    for i = 1, #want do
      assert(want:slice(i, i):tobytes() == got:slice(i, i):tobytes(), ("%d: %a, not %a"):format(i, got[i], want[i]))
    end
  end

  for dtype, name in pairs(FLOATS) do
    it("decimals are rounded correctly to " .. dtype, function()
      assert_same_bits(clw.load(folder .. name .. ".npy"), clw.load(folder .. name .. ".txt", { dtype = dtype }))
    end)
  end

  it("what csv and numpy.savetxt write is read", function()
    local values = clw.load(folder .. "values.npy")
    for _, name in ipairs { "excel", "tabs", "quoted" } do
      assert_same_bits(values, clw.load(folder .. name .. ".csv", { columns = NAMES }))
    end
    assert_same_bits(values, clw.load(folder .. "savetxt.txt", { columns = { "a", "b", "c", "d" } }))
  end)

  for _, dtype in ipairs(TYPES) do
    it(dtype .. " is saved in the fewest digits, and comes back bit for bit", function()
      h.contains("\n" .. report, "\n" .. dtype .. " True []\n")
      local options = { dtype = dtype, format = "csv" } -- or bytes would be the file's own
      assert_same_bits(originals[dtype], clw.load(folder .. "saved/" .. dtype .. ".csv", options))
      for _, width in ipairs { 1, 2 } do
        clw.save(folder .. "comma.csv", originals[dtype]:reshape(-1, width), { decimal = "," })
        assert_same_bits(originals[dtype], clw.load(folder .. "comma.csv", options))
      end
    end)
  end
end)
