local clw = require "clw"
local h = require "spec.support.helper"
local support = require "spec.seeing.support"

local NAN, INF = 0 / 0, math.huge
local GRAY = { colormap = "gray" }

local function plain(m, options, screen) return support.lines(screen or { 80, 24 }, clw.show, m, options) end

--- The rows of pixels, each "r;g;b" or false where it is blank, and the caption.
local function pixels(m, options, columns, lines)
  local rows = {}
  for _, line in ipairs(support.lines({ columns, lines + 4, colour = true }, clw.show, m, options)) do
    if line:byte() ~= 27 then return rows, line end
    local upper, lower = {}, {}
    for escapes, glyph in line:gmatch("(\27[\27%[%d;m]*)([ \128-\255]+)") do
      local front, back = escapes:match("%[38;2;([%d;]+)m") or false, escapes:match("%[48;2;([%d;]+)m") or false
      upper[#upper + 1], lower[#lower + 1] = glyph == "▀" and front, glyph == "▄" and front or back
    end
    rows[#rows + 1], rows[#rows + 2] = upper, lower
  end
end

local function gray(level) return ("%d;%d;%d"):format(level, level, level) end

describe("clw.show", function()
  it("draws a matrix in shades, with its shape, range and scale", function()
    assert.same({ "..==", "  @@", "list {2, 2}, from 0 to 8; blank: not finite", "0 .:-=+*#%@ 8" },
      plain({ { 0, 3 }, { NAN, 8 } }, nil, { 80, 6 }))
  end)

  it("draws two pixels in a character, in the colours of the options", function()
    assert.same({ { gray(0), gray(51) }, { gray(255), false } },
      (pixels({ { -5, 2 }, { 99, INF } }, { colormap = "gray", range = { 0, 10 } }, 80, 1)))
    assert.same({ "68;1;84", "253;231;37" }, pixels({ { 1, 2 }, { 1, 2 } }, nil, 80, 1)[1])
  end)

  it("gives a block the mean of its finite elements, and the last block all that is left", function()
    local m = support.matrix(81, 163, function(row, column)
      return (row + column) % 11 == 0 and -INF or row * column % 256
    end)
    local rows, caption = pixels(m, { colormap = "gray", range = { 0, 255 } }, 60, 9)
    assert.equal("list {81, 163}, from 0 to 255; means of 5 x 5", caption)
    assert.same({ 16, 33 }, { #rows, #rows[1] })
    for down = 1, 16 do
      for across = 1, 33 do
        local sum, count = 0, 0
        for row = 5 * down - 4, down == 16 and 81 or 5 * down do
          for column = 5 * across - 4, math.min(5 * across, 163) do
            if m[row][column] >= 0 then sum, count = sum + m[row][column], count + 1 end
          end
        end
        assert.near(sum / count, tonumber(rows[down][across]:match("%d+")), 0.5001)
      end
    end
  end)

  it("fits any shape into the terminal, and keeps its aspect", function()
    for _, shape in ipairs { { 1, 1 }, { 30, 30 }, { 41, 81 }, { 500, 200 }, { 200, 900 }, { 3, 5000 }, { 5000, 1 } } do
      local m = clw.array("uchar", { shape = shape })
      local rows, lines = pixels(m, nil, 80, 20), plain(m)
      assert.is_true(#rows <= 40 and #rows[1] <= 80 and #lines <= 22 and #lines[1] <= 80)
      if shape[1] > 10 and shape[2] > 10 then
        assert.near(1, #rows / #rows[1] / (shape[1] / shape[2]), 0.1)
        assert.near(1, 2 * (#lines - 1) / #lines[1] / (shape[1] / shape[2]), 0.1)
      end
    end
    assert.equal(3 + 1, #plain(clw.array("uchar", { shape = { 3, 5000 } })))
  end)

  it("takes every element type", function()
    for dtype in ("char uchar short ushort int uint long ulong half float double"):gmatch("%a+") do
      local rows, caption = pixels(clw.array(dtype, { { 0, 20 }, { 100, 40 } }), GRAY, 80, 1)
      assert.same({ { gray(0), gray(51) }, { gray(255), gray(102) } }, rows)
      assert.equal(dtype .. " {2, 2}, from 0 to 100", caption)
    end
    assert.same({ gray(255), gray(0) }, pixels({ { true, false }, { true, true } }, GRAY, 80, 1)[1])
    h.contains(table.concat(plain(clw.array("ulong", { 0, -1 }))), "from 0 to 1.845e19")
    assert.same({ gray(0), gray(255) }, pixels({ { -1.7e308, 1.7e308 }, { 0, 0 } }, GRAY, 80, 1)[1])
  end)

  it("draws pictures in their own colours", function()
    local wanted = { { "255;0;51" }, { "0;102;0" } }
    local bytes = { { { 255, 0, 51 } }, { { 0, 102, 0 } } }
    for _, picture in ipairs { clw.array("uchar", bytes), clw.array("uchar3", bytes), clw.array("int", bytes),
      clw.array("ushort", { { { 65535, 0, 13107 } }, { { 0, 26214, 0 } } }), { { { 1, 0, 0.2 } }, { { 0, 0.4, 0 } } },
      clw.array("float4", { { { 1, 0, 0.2, 1 } }, { { 0, 0.4, 0, 1 } } }) } do
      assert.same(wanted, (pixels(picture, nil, 80, 1)))
    end
    assert.same({ { gray(102) }, { gray(204) } },
      (pixels(clw.array("uchar", { { { 255, 0 } }, { { 204, 255 } } }), nil, 80, 1)))
  end)

  it("says what it cannot draw", function()
    assert.same({ "list {0}, empty" }, plain {})
    assert.same({ "list {2}, all NaN or infinite" }, plain { NAN, INF })
    assert.equal("list {1}, all 7", table.remove(plain { 7 }))
    local function refusal(...) return h.raises("clw-invalid-argument", clw.show, ...).message end
    h.contains(refusal(clw.array("int", { shape = { 2, 2, 5 } })), "int {2, 2, 5} is neither")
    h.contains(refusal { { 1, 2 }, { 3 } }, "not a list of numbers")
    h.contains(refusal(clw.array(clw.struct("Shown", { { "a", "int" } }), 1)), "holds Shown")
    h.contains(refusal({ { { 1, 1, 1 } } }, GRAY), "its own colours")
    local released = clw.array("int", 1)
    released:release()
    h.raises("clw-released", clw.show, released)
  end)

  it("reduces a mapped file in pieces, with no platform", function()
    local folder = h.temp_dir()
    local result = h.exits(h.run_lua([[
      local clw = require "clw"
      local file = clw.open("big.npy", "w", { dtype = "uchar", shape = { 2400, 2400 } })
      file:rows(1201):fill(200)
      file[#file] = 201
      clw.show(file)
      clw.plot(file:reshape(-1))
    ]], { cwd = folder, env = { OCL_ICD_VENDORS = folder, OCL_ICD_FILENAMES = false, COLUMNS = "60", LINES = "8" } }))
    h.contains(result.stdout, "........\n........\n@@@@@@@@\n@@@@@@@@\nuchar {2400, 2400}, from 0 to 201; means of 600")
  end)
end)

describe("clw.show and clw.plot", function()
  it("fit a terminal and use its colours, but not with NO_COLOR or in a pipe", function()
    local script = h.write_file(h.temp_dir() .. "/draw.lua", [[
      local clw = require "clw"
      clw.show(clw.array("int", { shape = { 100, 1000 } }))
      clw.plot({ { y = { 1, 2 }, label = "a" }, { y = { 2, 1 }, kind = "bars" } }, { title = "\27[31m" })
    ]])
    h.python([[
import fcntl, os, pty, re, struct, subprocess, sys, termios
def drawn(**more):
    env = {k: v for k, v in os.environ.items() if k not in ("COLUMNS", "LINES", "NO_COLOR")} | {"TERM": "xterm"} | more
    env |= {"LD_PRELOAD": sys.argv[1]}
    if "PIPE" in more:
        return subprocess.run(sys.argv[2:], env=env, stdout=subprocess.PIPE, check=True).stdout.decode()
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 20, 50, 0, 0))
    child, out = subprocess.Popen(sys.argv[2:], env=env, stdout=theirs), b""
    os.close(theirs)
    try:
        while part := os.read(ours, 65536):
            out += part
    except OSError:
        pass
    assert child.wait() == 0
    return out.decode()
def width(text):
    return max(map(len, re.sub("\x1b[^m]*m", "", text).splitlines()))
coloured, plain, piped = drawn(), drawn(NO_COLOR="1"), drawn(PIPE="1")
assert "\x1b[38;2;" in coloured and "\x1b[31m" not in coloured and re.search("[\u2801-\u28ff]", coloured), coloured
assert all(text.isascii() and "\x1b" not in text for text in (plain, piped)), plain
assert width(coloured) == width(plain) == 50 and 75 < width(piped) <= 80, piped
]], { os.getenv("LD_PRELOAD") or "", h.lua, script })
  end)
end)
