local clw = require "clw"
local h = require "spec.support.helper"
local lfs = require "lfs"
local support = require "spec.seeing.support"

local NAN, INF = 0 / 0, math.huge
local LONG = 50000
local value = support.value

local function drawn(series, options) return support.lines({ 30, 11 }, clw.plot, series, options) end

local function labels(axis, most)
  local found = {}
  for at, tick in ipairs(axis:ticks(most)) do found[at] = tick.label end
  return table.concat(found, " ")
end

local function names_in(folder)
  local names = {}
  for name in lfs.dir(folder) do names[#names + 1] = name ~= "." and name ~= ".." and name or nil end
  table.sort(names)
  return names
end

--- Whether the layer has a point within a share of the axes of this one. It gives that point's colour too.
local function has_point(figure, x, y, within)
  local layer = figure.layers[1]
  for at = #layer.x, 1, -1 do
    if math.abs(layer.x[at] - figure.x:place(x)) <= within and math.abs(layer.y[at] - figure.y:place(y)) <= within then
      return true, layer.color and value(figure.color, layer.color[at])
    end
  end
  return false
end

describe("clw.plot in a pipe", function()
  it("draws lines and points with a mark for each series, and gaps where a value is missing", function()
    assert.same({
      "               T",
      "4 +*                        *",
      "  | *",
      "2 +  *          o",
      "  |   **",
      "  |     *",
      "0 +      *",
      "  +------+------------+------",
      "         2            4",
      "* a   o b",
    }, drawn({ { y = { 4, 0, NAN, INF, 4 }, label = "a" }, { x = { 3 }, y = { 2 }, kind = "points", label = "b" } },
      { title = "T" }))
  end)

  it("draws a long line without a break", function()
    local x = h.list(70, function(i) return i ^ 9 end)
    local lines = support.lines({ 150, 10 }, clw.plot, { x = x, y = h.list(70, 0) })
    assert.matches("\n *0 %+%*+\n", table.concat(lines, "\n"))
  end)

  it("draws bars between their edges", function()
    assert.same({
      "  |             ############",
      "5 +             ############",
      "  |             ############",
      "  |######       ############",
      "  |######       ############",
      "  |######       ############",
      "0 +######       ############",
      "  ++------------+-----------+",
      "   0            2           4",
    }, drawn { x = { 0, 1, 2, 4 }, y = { 3, 0, 6 }, kind = "bars" })
  end)
end)

describe("the series of clw.plot", function()
  it("are lists, memory of any type, or the columns of a matrix", function()
    local wanted = support.figure { 0, 1, 1 }.layers
    for dtype in ("char uchar short ushort int uint long ulong half float double"):gmatch("%a+") do
      assert.same(wanted, support.figure(clw.array(dtype, { 0, 1, 1 })).layers)
    end
    assert.same(wanted, support.figure { false, true, true }.layers)
    assert.same(wanted, support.figure { y = { { 0 }, { 1 }, { 1 } } }.layers)
    local apart = support.figure { { y = { 1, 4 }, label = "1" }, { y = { 2, 5 }, label = "2" },
      { y = { 3, 6 }, label = "3" } }.layers
    for _, dtype in ipairs { "int", "float3" } do
      assert.same(apart, support.figure(clw.array(dtype, { { 1, 2, 3 }, { 4, 5, 6 } })).layers)
    end
  end)

  it("take their labels from the columns of a table", function()
    local layers = support.figure(clw.load(h.write_file(h.temp_dir() .. "/t.csv", "rain,sun\n1,2\n3,4\n"))).layers
    assert.same({ "rain", "sun" }, { layers[1].label, layers[2].label })
  end)

  it("put bars of several series side by side", function()
    local figure = support.figure { { x = { 10, 20 }, y = { 1, 2 }, kind = "bars" },
      { x = { 10, 20 }, y = { -3, 1 }, kind = "bars" } }
    local first, second = table.unpack(figure.layers)
    for at, side in ipairs { first.x[1], first.right[1], second.right[1] } do
      assert.near(2 + 4 * at, value(figure.x, side), 1e-9)
    end
    assert.near(0, value(figure.y, figure.base), 1e-9)
  end)

  it("leave out what a log axis cannot show", function()
    local figure = support.figure({ x = { 0, 1, 10, 100 }, y = { 5, 1, -1, 100 } }, "xy")
    local layer = figure.layers[1]
    assert.is_true(layer.x[1] ~= layer.x[1] and layer.y[3] ~= layer.y[3])
    assert.same({ 0, 1 }, { layer.x[2], layer.x[4] })
  end)

  it("are refused with the reason", function()
    for _, case in ipairs {
      { "no points", {} }, { "data is missing" }, { "y is missing", { x = { 1 } } },
      { "none of the 2 points", { NAN, INF } }, { "not above 0", { 0, -1 }, { log = "y" } },
      { "x has 1 values, but y has 2", { x = { 1 }, y = { 1, 2 } } },
      { 'add kind = "bars"', { x = { 1, 2 }, y = { 1 } } },
      { "color of series 2 has 2 values", { { 1 }, { y = { 1 }, color = { 1, 2 } } } },
      { "a number for each point", { y = { 1 }, color = "red" } },
      { "every value of color", { y = { 1 }, color = { NAN } } },
      { "did you mean 'bars'", { y = { 1 }, kind = "bar" } }, { 'the field "title"', { 1, 2, title = "t" } },
      { "element 2", { 1, "two" } }, { "clw.show", clw.array("int", { shape = { 65, 65 } }) },
      { '".png", ".svg" or ".pdf"', { 1 }, { file = "plot.jpg" } },
    } do
      local err = h.raises("clw-invalid-argument", clw.plot, case[2], case[3])
      h.contains(err.message .. err.hint, case[1])
    end
  end)
end)

describe("an axis", function()
  it("has round ticks that differ, whatever the range", function()
    for wanted, y in pairs {
      ["0 0.2 0.4 0.6 0.8 1"] = { 0, 1 }, ["4.5 5 5.5"] = { 5 }, ["-1 -0.5 0 0.5 1"] = { 0, 0 },
      ["-1e308 0 1e308"] = { -1.7e308, 1.7e308 }, ["1e-7 1.5e-7 2e-7 2.5e-7 3e-7"] = { 1e-7, 3e-7 },
      ["1000000000 1000000001 1000000002 1000000003 1000000004"] = { 1e9, 1e9 + 4 },
    } do
      assert.equal(wanted, labels(support.figure(y).y, y[2] and 6 or 3))
    end
    assert.equal("1 2 3", labels(support.figure { 5, 6, 7 }.x, 10))
  end)

  it("has powers of ten if it is logarithmic", function()
    for wanted, y in pairs { ["1 10 100 1000"] = { 1, 1000 }, ["1 2 5 10"] = { 1, 10 },
      ["1e-20 1e-10 1e0 1e10 1e20"] = { 1e-20, 1e20 }, ["100 101 102 103 104"] = { 100, 104 } } do
      assert.equal(wanted, labels(support.figure(y, "y").y, 6))
    end
  end)
end)

describe("a long series", function()
  it("keeps the extremes of each column of pixels", function()
    local y = h.list(LONG, function(i) return i % 997 == 0 and (i % 2 * 2 - 1) * i or i % 5 == 0 and NAN or i % 3 end)
    local figure = support.figure(y)
    assert.is_true(#figure.layers[1].x < 6000)
    for i = 997, LONG, 997 do assert.is_true(has_point(figure, i, y[i], 1 / 1200)) end
  end)

  it("keeps each point where they lie far apart: on a log axis, and beside a gap", function()
    local y = h.list(LONG, function(i) return i * i % 17 end)
    local figure = support.figure(y, "x")
    for i = 1, 100 do assert.is_true(has_point(figure, i, y[i], 1e-9)) end
    figure = support.figure { x = h.list(LONG, function(i) return i > 30011 and i + LONG or i end), y = y }
    assert.is_true(has_point(figure, 30011, y[30011], 1e-9) and has_point(figure, 30012 + LONG, y[30012], 1e-9))
  end)

  it("follows a curve that turns back, and gives up a tangle for points", function()
    local function around(turns, count)
      return support.figure { x = h.list(count, function(i) return math.cos(2 * math.pi * turns * i / count) end),
        y = h.list(count, function(i) return math.sin(2 * math.pi * turns * i / count) end) }
    end
    for at, figure in ipairs { around(1, LONG), around(7001, 21000), around(50021, 160000) } do
      local layer, farthest = figure.layers[1], 0
      assert.equal(at == 1 and "line" or "points", layer.kind)
      for point, x in ipairs(layer.x) do
        farthest = math.max(farthest, math.abs(value(figure.x, x) ^ 2 + value(figure.y, layer.y[point]) ^ 2 - 1))
      end
      assert.is_true(#layer.x > 1000 and farthest < 0.02)
    end
  end)

  it("keeps outliers among points, of place and of colour", function()
    local x, y = h.list(LONG, function(i) return i % 10 end), h.list(LONG, function(i) return i % 7 end)
    local color = h.list(LONG, 1)
    x[5], y[5], color[73], y[9] = 100, -50, 9, NAN
    local figure = support.figure { x = x, y = y, color = color }
    assert.equal(70 + 2, #figure.layers[1].x)
    assert.same({ true, 1 }, { has_point(figure, 100, -50, 1 / 400) })
    assert.same({ true, 9 }, { has_point(figure, 3, 3, 1 / 400) })
  end)

  it("lets none of several common colours hide the others", function()
    local figure = support.figure { x = h.list(LONG, function(i) return i // 4 % 100 end),
      y = h.list(LONG, function(i) return i // 400 end), color = h.list(LONG, function(i) return i % 4 end) }
    local shares, colors = { 0, 0, 0, 0 }, figure.layers[1].color
    for _, place in ipairs(colors) do
      local which = math.floor(3 * place + 1.5)
      shares[which] = shares[which] + 1 / #colors
    end
    for _, share in ipairs(shares) do assert.near(0.25, share, 0.03) end
  end)
end)

describe("clw.plot to a file", function()
  local HOSTILE = { "`touch ran`", '"; system "touch ran"; "', "'' @macro $1 #", [[a\nb \101 \U+221E \]],
    "x_1^2 {/Symbol a} ~b &{c}", "100% %s %n", "<b>&amp; &#x41; ]]>", "| touch ran", "é 漢" }

  it("writes PNG, SVG and PDF, in which titles, labels and names stay text", function()
    local folder, series = h.temp_dir(), {}
    for at, label in ipairs(HOSTILE) do series[at] = { y = { at, at }, label = label } end
    local names = { "`touch ran`.PDF", "<touch ran\n'\".svg", "|touch ran %d.png" }
    assert(lfs.chdir(folder))
    h.defer(function() lfs.chdir(h.root) end)
    local options = { title = "two\n!touch ran", xlabel = "\27[2J\0\255\u{FFFF}\u{FDD1}", ylabel = HOSTILE[1] }
    local shown = table.concat(support.lines({ 80, 24 }, clw.plot, series, options), "\n")
    local spelt = [[\x1B[2J\x00\xFF\xEF\xBF\xBF\xEF\xB7\x91]]
    h.contains(shown, spelt, "!touch ran\n", table.unpack(HOSTILE))
    for _, name in ipairs(names) do
      options.file = name
      clw.plot(series, options)
    end
    table.sort(names)
    assert.same(names, names_in(folder))
    assert.matches("^%%PDF.*%%%%EOF%s*$", h.read_file(names[2]))
    clw.plot({ x = { 0, 1, 3 }, y = { 1, 2 }, kind = "bars" }, { file = "bars.png" })
    h.python([[
import sys, numpy, xml.etree.ElementTree as tree
from PIL import Image
svg, png, bars, *wanted = sys.argv[1:]
texts = ["".join(node.itertext()).strip() for node in tree.parse(svg).iter() if node.tag.endswith("}text")]
assert set(wanted) <= set(texts), set(wanted) - set(texts)
assert Image.open(png).size == (1200, 750)
red, _, blue = numpy.asarray(Image.open(bars).convert("RGB"), int).transpose(2, 0, 1)
heights = (blue - red > 80).sum(0)
heights = heights[heights > 0]
tall = heights > 0.75 * heights.max()
assert abs(tall.mean() - 2 / 3) < 0.01 and abs(numpy.median(heights[~tall]) / heights.max() - 0.5) < 0.01 and tall[-5]
]], { folder .. "/" .. names[1], folder .. "/" .. names[3], folder .. "/bars.png", spelt, "two", "!touch ran",
      table.unpack(HOSTILE) })
  end)

  local SCRIPT = [[
    if arg[1] then assert(os.setlocale(arg[1], "numeric") and tostring(0.5) == "0,5") end
    local clw = require "clw"
    local series = { { x = { 0.1, 0.25 }, y = { 1.5e-7, 2.5e-7 }, color = { 0.5, 0.75 } },
      { y = { 2e-7 }, kind = "bars" } }
    local _, err = clw.try(clw.plot, series, { file = "plot.svg" })
    if err then return print(err.code, err.message, err.hint) end
    clw.plot(series)
    clw.show { 0.5, 1.25 }
    io.write(io.open("plot.svg"):read("a"))
  ]]

  it("is the same with a start-up file of gnuplot's, and in a locale with decimal commas", function()
    local folder = h.temp_dir()
    local wanted = h.exits(h.run_lua(SCRIPT, { cwd = folder })).stdout
    h.contains(wanted, "</svg>", "1.5e-7", "from 0.5 to 1.25")
    h.write_file(folder .. "/.gnuplot", 'set title "mine"; set logscale y\n')
    local definition = h.write_file(folder .. "/definition",
      'LC_NUMERIC\ndecimal_point ","\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n')
    h.run { "localedef", "-c", "-i", definition, folder .. "/comma" }
    h.needs(lfs.attributes(folder .. "/comma/LC_NUMERIC"), "localedef")
    local env = { HOME = folder, LOCPATH = folder, LC_ALL = "comma", GNUTERM = "nonsense" }
    assert.equal(wanted, h.exits(h.run_lua(SCRIPT, { cwd = folder, env = env, args = { "comma" } })).stdout)
  end)

  it("leaves the old file if gnuplot is missing or fails", function()
    local folder, programs = h.temp_dir(), h.temp_dir()
    h.write_file(folder .. "/plot.svg", "old")
    local script = h.write_file(programs .. "/script.lua", SCRIPT)
    local function complaint()
      local line = ('lua=$(command -v %s); PATH=%s "$lua" %s'):format(h.quote(h.lua), programs, script)
      local said = h.exits(h.run(line, { cwd = folder })).stdout
      assert.same({ { "plot.svg" }, "old" }, { names_in(folder), h.read_file(folder .. "/plot.svg") })
      return said
    end
    h.contains(complaint(), "clw-unsupported", "needs the program gnuplot", "gnuplot-nox")
    h.write_file(programs .. "/gnuplot", "#!/bin/sh\necho '<svg'; echo unknown terminal >&2; exit 1\n")
    h.exits(h.run { "chmod", "+x", programs .. "/gnuplot" })
    h.contains(complaint(), "gnuplot failed: unknown terminal")
    h.raises("clw-io", clw.plot, { 1 }, { file = folder .. "/missing/plot.png" })
  end)
end)

describe("names as x", function()
  it("stand under their bars, and share their places between series", function()
    local lines = drawn { x = { "Köln", "Ulm", "Gießen" }, y = { 1, 2, 3 }, kind = "bars" }
    assert.matches("^ +Köln +Ulm +Gießen$", lines[#lines])
    local figure = support.figure { { x = { "a", "b", "a" }, y = { 1, 2, 3 } }, { x = { "c", "b" }, y = { 4, 5 } } }
    local a, b, c = 1 / 6, 3 / 6, 5 / 6
    assert.same({ { a, b, a }, { c, b } }, { figure.layers[1].x, figure.layers[2].x })
  end)

  it("are cut or thinned to fit", function()
    local lines = drawn { x = { ("ä"):rep(50), "b" }, y = { 1, 2 }, kind = "bars" }
    assert.matches("ä%.%. +b$", lines[#lines])
    lines = drawn { x = h.list(100, function(day) return "day " .. day end), y = h.list(100, math.sqrt) }
    assert.matches("^ *day 1 +day %d+ +day %d+$", lines[#lines])
  end)

  it("stay text in a file", function()
    local path = h.shared_temp_dir() .. "/names.svg"
    clw.plot({ x = { "5%d %s", '`id`"<', "a_b\\n" }, y = { 1, 2, 3 }, kind = "bars" }, { file = path })
    h.contains(h.read_file(path), ">5%d %s<", ">`id`&quot;&lt;<", ">a_b\\n<")
  end)

  it("are no edges, have no logarithm, and do not mix with numbers", function()
    local function refusal(...) return h.raises("clw-invalid-argument", drawn, ...).message end
    h.contains(refusal { x = { "a", "b" }, y = { 1 }, kind = "bars" }, "x has 2 values")
    h.contains(refusal({ x = { "a" }, y = { 1 } }, { log = "x" }), "logarithmic")
    h.contains(refusal { x = { "a", 2 }, y = { 1, 2 } }, "has 2 too")
  end)
end)

describe("a call in Matplotlib's style", function()
  it("is shown clw's", function()
    local function hint(...) return h.raises("clw-invalid-argument", drawn, ...).hint end
    h.contains(hint({ 1, 2 }, { 3, 4 }), "{x = x, y = y}")
    h.contains(hint({ 1, 2 }, clw.array("int", 3)), "{x = edges, y = counts")
    h.contains(hint { y = { 1, 2 }, title = "T" }, "second table", "{title = ...}")
  end)
end)
