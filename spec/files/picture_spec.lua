local clw = require "clw"
local h = require "spec.support.helper"
local lfs = require "lfs"

local NAN, INF = 0 / 0, math.huge

local function has(library) return package.searchpath("clw.optional." .. library, package.cpath) end
local function describe_memory(m) return { m.dtype, m.shape, m:tobytes() } end

local function pattern(dtype, shape, top)
  local array = clw.array(dtype, { shape = shape })
  for i = 1, #array do array[i] = i * 7919 % (top + 1) end
  return array
end

local function gradient(channels)
  local array = clw.array("uchar", { shape = { 24, 40, channels } })
  for i = 0, #array - 1 do
    local pixel, channel = i // (channels or 1), i % (channels or 1)
    array[i + 1] = pixel // 40 * 3 + pixel % 40 * 2 + channel * 50
  end
  return array
end

local MASK = clw.array("bool", { shape = { 3, 11 } })
for i = 1, #MASK do MASK[i] = i % 3 == 0 or i % 5 == 0 end

local SAVED = {
  ["mask.pbm"] = MASK,
  ["mask.pnm"] = MASK,
  ["mask.png"] = MASK,
  ["grey.png"] = pattern("uchar", { 5, 7 }, 255),
  ["grey-alpha.png"] = pattern("uchar", { 5, 7, 2 }, 255),
  ["rgb.png"] = pattern("uchar", { 5, 7, 3 }, 255),
  ["rgba.png"] = pattern("uchar", { 5, 7, 4 }, 255),
  ["deep.png"] = pattern("ushort", { 5, 7 }, 65535),
  ["grey.jpg"] = gradient(),
  ["rgb.jpeg"] = gradient(3),
}

describe("pictures", function()
  local made, saved, folder

  setup(function()
    if not (has "png" and has "jpeg") then return end
    local root = h.shared_temp_dir()
    made, saved = root .. "/made/", root .. "/saved/"
    assert(lfs.mkdir(made) and lfs.mkdir(saved))
    for name, memory in pairs(SAVED) do clw.save(saved .. name, memory) end
    h.python(h.read_file("spec/files/pictures.py"), { root })
  end)

  before_each(function()
    h.needs(made, "libpng or libjpeg")
    folder = h.temp_dir() .. "/"
  end)

  local function file(name, contents) return h.write_file(folder .. name, contents) end
  local function sample(name) return h.read_file(made .. name) end

  local function reference(path)
    return clw.load(path .. ".npy", { dtype = h.read_file(path .. ".npy"):find("'|b1'") and "bool" or nil })
  end

  local function samples(ending)
    local names = {}
    for name in lfs.dir(made) do names[#names + 1] = name:find(ending .. "$") and name or nil end
    table.sort(names)
    return names
  end

  local function loads_as(name, bytes)
    assert.same(describe_memory(reference(made .. name)), describe_memory(clw.load(file(name, bytes))), name)
  end

  local function round_trip(name, memory, options)
    clw.save(folder .. name, memory, options)
    return clw.load(folder .. name)
  end

  describe("load", function()
    for ending, count in pairs { ["%.png"] = 54, ["%.jpg"] = 34, ["%.p[bgp]m"] = 18 } do
      it("as Pillow reads them: " .. ending, function()
        assert.equal(count, #samples(ending))
        for _, name in ipairs(samples(ending)) do loads_as(name, sample(name)) end
      end)
    end

    it("by their first bytes, under a wrong name or none", function()
      for _, name in ipairs { "rgb-8.png", "RGB-plain.jpg", "plain-255.ppm", "binary-1.pbm", "binary-255.pgm" } do
        for _, other in ipairs { "a.png", "a.JPG", "a.pbm", "a.ppm", "a" } do
          assert.equal(reference(made .. name):tobytes(), clw.load(file(other, sample(name))):tobytes())
        end
      end
    end)

    it("as vectors, or with black and white as 0 and 255", function()
      local vectors = clw.load(made .. "rgba-8.png", { dtype = "uchar4" })
      assert.same({ "uchar4", { 11, 13 }, reference(made .. "rgba-8.png"):tobytes() }, describe_memory(vectors))
      assert.same({ 255, 0 }, clw.load(file("a.pbm", "P1 2 1 01"), { dtype = "uchar", format = "pbm" }):totable())
    end)

    it("and save as a file's bytes where they did before there were pictures", function()
      for _, name in ipairs { "rgb-8.png", "RGB-plain.jpg", "binary-1.pbm" } do
        local bytes = clw.load(made .. name, { dtype = "uchar" })
        clw.save(folder .. name, bytes)
        assert.same({ sample(name), sample(name) }, { bytes:tobytes(), h.read_file(folder .. name) })
      end
      clw.save(folder .. "a.pbm", clw.array("uchar", { { 65, 66 } }))
      assert.equal("AB", h.read_file(folder .. "a.pbm"))
    end)

    it("but cannot be mapped", function()
      for _, name in ipairs { "rgb-8.png", "RGB-plain.jpg", "plain-255.pgm", "binary-1.pbm" } do
        local code = name:find("%.p[gpn]m$") and "clw-unsupported" or "clw-invalid-argument"
        h.contains(h.raises(code, clw.open, made .. name).hint, "clw.load")
      end
    end)
  end)

  describe("in plain Netpbm", function()
    it("load however they are spaced, commented and encoded", function()
      for _, name in ipairs { "plain-1.pbm", "plain-65535.pgm", "plain-100.ppm" } do
        local text = sample(name)
        for _, variant in ipairs {
          text:gsub("\n", "\r\n"), text:gsub("\n", "\r"), text:gsub("(%d) ", "%1\t \v\n\n\f"),
          text:gsub("\n", "# 1 2 caf\xE9\n"), text:gsub("(%d) ", "%1 #\n"), text:sub(1, -2), text .. "\26",
          text .. text, "\xEF\xBB\xBF" .. text, "\xFF\xFE" .. text:gsub(".", "%0\0"),
          "\xFE\xFF" .. text:gsub(".", "\0%0"),
        } do
          loads_as(name, variant)
        end
      end
      loads_as("plain-1.pbm", (sample("plain-1.pbm"):gsub("%f[%d](%d) ", "%1")))
      assert.same({ 7, 9 }, clw.load(file("a.pgm", "P2 2 1 9 007 09")):totable())
      assert.same({ 0, 3 }, clw.load(file("a.pgm", "P2 3 0 9\n")).shape)
    end)

    it("load wherever a piece of the file ends", function()
      local tail = "123 #4\n56 7"
      for shift = 0, #tail do
        local path = file("a.pgm", "P2 3 1 255" .. (" "):rep((256 << 10) - shift) .. tail)
        assert.same({ 123, 56, 7 }, clw.load(path):totable())
      end
      assert.same({ 5 }, clw.load(file("a.pgm", "P2 1 1 9 #" .. ("1"):rep(600000) .. "\n5")):totable())
    end)

    it("name the line of a word that is no sample", function()
      for _, word in ipairs { "256", "-1", "1.5", "1,2", "nan", "1e2", "99999999999999999999" } do
        local err = h.raises("clw-io", clw.load, file("a.pgm", "P2\n2 2\n255\n1 2\n" .. word .. " 4\n"))
        h.contains(err, "'" .. word .. "' on line 5", "0 to 255")
      end
      h.contains(h.raises("clw-io", clw.load, file("a.pbm", "P1 3 1\n012")), "'2' on line 2")
      h.contains(h.raises("clw-io", clw.load, file("a.pgm", "P2 2 2 255\n100 200 255\n")), "3 of the 4 samples")
    end)
  end)

  it("in binary PBM take the headers that binary PGM does", function()
    for _, header in ipairs { "P4 3 2 ", "P4\r\n3 2\r\n", "P4#a\n3#b\n2#c\n" } do
      assert.same({ true, true, false, true, true, true }, clw.load(file("a.pbm", header .. " \n")):totable())
    end
    h.contains(h.raises("clw-io", clw.load, file("a.pbm", "\xEF\xBB\xBFP4 1 1 x")), "saved as text")
  end)

  describe("that are damaged", function()
    it("are refused wherever they are cut", function()
      for _, name in ipairs { "palette-4-interlaced-keyed.png", "RGB-turned-6.jpg", "L-progressive.jpg",
        "binary-1.pbm" } do
        local bytes = sample(name)
        for length = #bytes - 1, 0, h.soak and -1 or -7 do
          h.contains(h.raises("clw-io", clw.load, file(name, bytes:sub(1, length))).message, "truncated")
        end
      end
    end)

    it("are refused for any changed byte of a PNG file", function()
      local bytes = sample("palette-2-keyed.png")
      for at = 1, #bytes do
        local changed = bytes:sub(1, at - 1) .. string.char(bytes:byte(at) ~ 4) .. bytes:sub(at + 1)
        h.raises("clw-io", clw.load, file("a.png", changed))
      end
      h.raises("clw-io", clw.load, made .. "short")
      h.raises("clw-io", clw.load, made .. "long")
    end)

    it("are refused if JPEG data is missing or left over, but not for padding", function()
      local bytes = sample("RGB-plain.jpg")
      h.contains(h.raises("clw-io", clw.load, file("a.jpg", bytes:sub(1, -100) .. "\xFF\xD9")), "premature end")
      h.raises("clw-io", clw.load, file("a.jpg", bytes:sub(1, -3) .. bytes:sub(-100)))
      loads_as("RGB-plain.jpg", bytes:sub(1, -3) .. ("\0"):rep(8) .. "\xFF\xD9 and a video")
      loads_as("RGB-plain.jpg", (bytes:gsub("\xFF\xDB", ("\0"):rep(40) .. "%0", 1)))
      for _, exif in ipairs { "", "II*\0\xFF\xFF\xFF\xFF", "MM\0*\0\0\0\8\xFF\xFF\1\18", ("x"):rep(65527) } do
        loads_as("RGB-plain.jpg", "\xFF\xD8\xFF\xE1" .. (">I2"):pack(#exif + 8) .. "Exif\0\0" .. exif .. bytes:sub(3))
      end
    end)

    it("or too large are refused by their headers, and the libraries print nothing", function()
      local function sized(side)
        return (sample("L-plain.jpg"):gsub("(\xFF\xC0...)....", function(s) return s .. (">I2I2"):pack(side, side) end))
      end
      for _, path in ipairs { made .. "hollow", file("a.jpg", sized(30000)), file("a.ppm", "P3 99999 99999 255 1"),
        file("a.pbm", "P4 9223372036854775807 9223372036854775807\n"), file("b.pbm", "P1 4294967296 4294967296 1"),
        file("a.pgm", "P2 9223372036854775807 0 300 1") } do
        h.contains(h.raises("clw-io", clw.load, path).message, "truncated: its header gives")
      end
      for _, path in ipairs { made .. "huge", made .. "wide", file("b.jpg", sized(40000) .. ("\0"):rep(4 << 20)) } do
        h.contains(h.raises("clw-unsupported", clw.load, path).message, "limit")
      end
      local twelve_bits = sample("L-plain.jpg"):gsub("(\xFF\xC0..)\8", "%1\12")
      h.contains(h.raises("clw-unsupported", clw.load, file("c.jpg", twelve_bits)), "precision")

      local result = h.exits(h.run_lua([[
        for _, path in ipairs(arg) do pcall(require("clw").load, path) end
      ]], { args = { made .. "annotated.png", made .. "long", folder .. "c.jpg", file("d.jpg", sized(100)) } }))
      assert.same({ "", "" }, { result.stdout, result.stderr })
    end)

    it("are refused past 100 scans", function()
      local head, scan = sample("L-progressive.jpg"):match("^(.-)(\xFF\xDA.-)\xFF\xC4")
      scan = scan:sub(1, 9) .. "\0" .. scan:sub(11) -- all bits at once, so that it may come again
      assert.same({ 21, 35 }, clw.load(file("a.jpg", head .. scan:rep(100) .. "\xFF\xD9")).shape)
      h.contains(h.raises("clw-unsupported", clw.load, file("a.jpg", head .. scan:rep(101) .. "\xFF\xD9")), "100 scans")
    end)

    it("at random are read or refused with a clw error", function()
      local texts = { "P1\n#c\n3 2\n010\n1 1 0\n", "P2 2 2 300\n1 20 #c\n300 4", "P3 1 2 9\r\n1 2 3\r\n4 5 6\r\n",
        "P4\n9 2\nabcd", "\xFF\xFE" .. ("P2 2 1 9 1 2\n"):gsub(".", "%0\0"), sample("L-turned-6.jpg"),
        sample("CMYK-progressive.jpg"), sample("grey-4-interlaced-keyed.png") }
      local tokens = { "0", "1", "9", "65536", "4294967296", "9223372036854775807", "-", "#", "\n", "\r", " ", "\0",
        "\1", "\xFF", "P", "\xFF\xE1" }
      math.randomseed(14)
      local accepted = 0
      for _ = 1, h.soak and 60000 or 1500 do
        local bytes = texts[math.random(#texts)]
        for _ = 1, math.random(3) do
          local reach = math.random(2) == 1 and math.min(#bytes, 70) or #bytes -- headers matter most
          local at, token = math.random(reach), tokens[math.random(#tokens)]
          bytes = bytes:sub(1, at - 1) .. token .. bytes:sub(at + (math.random(2) == 1 and #token or math.random(0, 2)))
        end
        local ok, result = pcall(clw.load, file("fuzz.pnm", bytes))
        os.remove(folder .. "fuzz.pnm")
        if ok then
          assert(#result <= #bytes * (bytes:find("^\xFF\xD8") and 1 << 13 or 8), bytes)
          accepted = accepted + 1
          result:release()
        elseif not (clw.is_error(result) and (result.code == "clw-io" or result.code == "clw-unsupported")) then
          error(("%q gave %s"):format(bytes, tostring(result)))
        end
      end
      assert.is_true(accepted > 100)
    end)
  end)

  describe("save", function()
    it("what Pillow reads back", function()
      for name, memory in pairs(SAVED) do
        local read = reference(saved .. name)
        assert.same({ memory.dtype, memory.shape }, { read.dtype, read.shape }, name)
        for i = 1, #memory do
          assert(read[i] == memory[i] or name:find("%.jp") and math.abs(read[i] - memory[i]) <= 4, name)
        end
      end
    end)

    it("every kind of PNG so that it loads the same", function()
      for _, name in ipairs(samples("%.png")) do
        local pixels = reference(made .. name)
        assert.same(describe_memory(pixels), describe_memory(round_trip(name, pixels)), name)
      end
    end)

    it("vectors, a single channel and wider integers as they are", function()
      for _, name in ipairs { "a.png", "a.pnm" } do
        local vectors = clw.array("int3", { { 1, 2, 3 }, { 4, 5, 255 } }):reshape(2, 1)
        assert.same({ "uchar", { 2, 1, 3 }, "\1\2\3\4\5\255" }, describe_memory(round_trip(name, vectors)))
        local deep = round_trip(name, clw.array("long", { { { 0 }, { 65535 } } }))
        assert.same({ "ushort", { 1, 2 }, "\0\0\255\255" }, describe_memory(deep))
        for _, value in ipairs { -1, 65536 } do
          local err = h.raises("clw-invalid-argument", clw.save, folder .. name, clw.array("int", { { value } }))
          h.contains(err, "value " .. value, "range")
        end
      end
      local padded = clw.load(made .. "rgb-16.png", { dtype = "ushort3" })
      assert.equal(reference(made .. "rgb-16.png"):tobytes(), round_trip("a.png", padded):tobytes())
    end)

    it("numbers within a range, with NaN as black", function()
      for _, dtype in ipairs { "half", "float", "double" } do
        local values = clw.array(dtype, { { -INF, -2, -1, -0.5, 0, 1, 2, INF, NAN } })
        local function levels(name, range) return round_trip(name, values, { range = range }):totable() end
        assert.same({ 0, 0, 0, 64, 128, 255, 255, 255, 0 }, levels("a.png", { -1, 1 }))
        assert.same({ 255, 255, 255, 191, 128, 0, 0, 0, 0 }, levels("a.pgm", { 1, -1 }))
        assert.same({ 0, 0, 0, 0, 0, 255, 255, 255, 0 }, levels("a.png", { 0, 0 }))
        h.contains(h.raises("clw-invalid-argument", clw.save, folder .. "a.png", values).message, "range")
      end
      local unsigned = clw.array("ulong", { { 0, 2.0 ^ 63 } })
      assert.same({ 0, 255 }, round_trip("a.png", unsigned, { range = { 0, 9 } }):totable())
      local rgba = clw.array("float4", { { 0, 0.2, 1, 0.5 } }):reshape(1, 1)
      assert.same({ 0, 51, 255, 128 }, round_trip("a.png", rgba, { range = { 0, 1 } }):totable())
    end)

    it("the levels that the terminal shows", function()
      local colormaps, values = require "clw.internal.colormaps", pattern("double", { 1, 1021 }, 1020)
      local levels = round_trip("a.pgm", values, { range = { 255, 765 } })
      for i = 1, #values do assert.equal(colormaps.level(values[i], 255, 765), levels[i]) end
    end)

    it("through a colour map", function()
      local values = clw.array("float", { { 0, 1, NAN } })
      local viridis = round_trip("a.png", values, { range = { 0, 1 }, colormap = "viridis" })
      assert.same({ "uchar", { 1, 3, 3 }, "\x44\x01\x54\xFD\xE7\x25\0\0\0" }, describe_memory(viridis))
      local own = { colormap = { "#FF0000", { 0, 255, 0 }, "#0000ff" } }
      assert.same({ 255, 0, 0, 153, 102, 0, 0, 0, 255 },
        round_trip("a.ppm", clw.array("uchar", { { 0, 51, 255 } }), own):totable())
      assert.same({ 255, 0, 0, 0, 0, 255 }, round_trip("a.png", clw.array("bool", { { false, true } }), own):totable())
    end)

    it("bool as black and white in every format", function()
      local mask = clw.array("uchar", { { 0, 1, 7 } }):reinterpret("bool"):reshape(1, 3)
      assert.same({ 0, 255, 255 }, round_trip("a.pgm", mask):totable())
      assert.same({ 0, 0, 0, 255, 255, 255, 255, 255, 255 }, round_trip("a.ppm", mask):totable())
      assert.same({ false, true, true }, round_trip("a.png", mask):totable())
      local greys = round_trip("a.jpg", mask, { quality = 100 })
      assert.is_true(greys[1] < 3 and greys[2] > 252)
      clw.save(folder .. "a.pbm", mask)
      assert.equal("P4\n3 1\n\x80", h.read_file(folder .. "a.pbm"))
    end)

    it("smaller JPEG files at a lower quality", function()
      local pixels = reference(made .. "RGB-full.jpg")
      clw.save(folder .. "low", pixels, { format = "jpg", quality = 10 })
      clw.save(folder .. "high", pixels, { format = "jpeg", quality = 100 })
      assert.is_true(lfs.attributes(folder .. "low", "size") * 2 < lfs.attributes(folder .. "high", "size"))
    end)

    it("from a device, a map and a stream", function()
      local ctx, options = h.context(), { range = { 0, 1000 }, colormap = "magma" }
      local values = pattern("float", { 60, 70 }, 1000)
      local wanted = round_trip("a.png", values, options):tobytes()
      clw.save(folder .. "a.npy", values)
      local stream = ctx:stream(values)
      for _, memory in ipairs { ctx:buffer(values), clw.open(folder .. "a.npy"), stream, stream:abs() } do
        assert.equal(wanted, round_trip("a.png", memory, options):tobytes())
      end
    end)

    it("nothing when they are refused", function()
      local grey, floats = SAVED["grey.png"], clw.array("float", { { 1 } })
      for _, case in ipairs {
        { "a.png", clw.array("int", 4), nil, "{height, width}" },
        { "a.png", clw.array("uchar", { shape = { 1, 1, 5 } }), nil, "4 channels" },
        { "a.png", clw.array(clw.struct("pixel", { { "a", "int" } }), { shape = { 1, 1 } }), nil, "numbers" },
        { "a.png", clw.array("uchar", { shape = { 0, 1 } }), nil, "no pixels" },
        { "a.png", { { 1 } }, nil, "memory" },
        { "a.png", grey, { quality = 50 }, "quality" },
        { "a.jpg", grey, { quality = 0 }, "1 to 100" },
        { "a.png", grey, { colormap = "virdis" }, "viridis" },
        { "a.png", grey, { colormap = { "#fff", "#000" } }, "#ff8000" },
        { "a.png", floats, { range = { 0, NAN } }, "finite" },
        { "a.png", floats, { range = { 0, INF } }, "finite" },
        { "a.png", floats, { colormap = "gray" }, "range" },
        { "a.png", SAVED["rgb.png"], { colormap = "gray" }, "colour already" },
        { "a.jpg", SAVED["rgba.png"], nil, "alpha" },
        { "a.jpg", SAVED["deep.png"], nil, "range" },
        { "a.pgm", grey, { colormap = "magma" }, "colour" },
        { "a.pbm", grey, { format = "pbm" }, "bool" },
      } do
        local path = file(case[1], "old")
        h.contains(h.raises("clw-invalid-argument", clw.save, path, case[2], case[3]), case[4])
        assert.equal("old", h.read_file(path))
        os.remove(path)
      end
      h.raises("clw-unsupported", clw.save, folder .. "a.jpg", clw.array("uchar", { shape = { 1, 65501 } }))
      assert(lfs.rmdir(folder))
      assert(lfs.mkdir(folder))
    end)

    it("nothing when the disk takes no more", function()
      local script = file("script.lua", [[
        local clw = require "clw"
        local noise = clw.array("uchar", { shape = { 200, 200 } })
        for i = 1, #noise do noise[i] = math.random(0, 255) end
        for _, path in ipairs(arg) do print(select(2, clw.try(clw.save, path, noise)).code) end
      ]])
      local paths = { file("a.png", "old"), file("a.jpg", "old") }
      local limited = 'ulimit -f 2; exec "$@"'
      local result = h.run { "sh", "-c", limited, "sh", h.lua, script, table.unpack(paths) }
      assert.equal("clw-io\nclw-io\n", h.exits(result).stdout)
      assert.same({ "old", "old" }, { h.read_file(paths[1]), h.read_file(paths[2]) })
      assert.equal("a.jpg\na.png\nscript.lua\n", h.run({ "ls", "-A", folder }).stdout)
    end)

    h.soak_test("more than one piece", function()
      local mask = clw.array("bool", { shape = { 5001, 4099 } })
      for i = 1, #mask, 997 do mask[i] = true end
      for _, name in ipairs { "a.pbm", "a.png" } do assert(mask:tobytes() == round_trip(name, mask):tobytes()) end
    end)
  end)

  it("bound the expansion of arithmetic coding", function()
    clw.save(folder .. "a.jpg", clw.array("uchar", { shape = { 8, 8 } }))
    local tables = h.read_file(folder .. "a.jpg"):match("^(.-)\xFF\xC0")
    local function blank(side)
      local frame = (">I2I2BI2I2"):pack(0xFFC9, 11, 8, side, side) .. "\1\1\x11\0"
      return file("a.jpg", tables .. frame .. "\xFF\xDA\0\8\1\1\0\0\x3F\0\xFF\xD9")
    end
    assert.same({ 512, 512 }, clw.load(blank(512)).shape)
    h.contains(h.raises("clw-unsupported", clw.load, blank(30000)).message, "expansion")
  end)

  it("hear Ctrl-C while a library is at work", function()
    local pixels = reference(made .. "blank.png")
    for _, name in ipairs { "blank.png", "blank.jpg" } do
      for _, call in ipairs { { clw.load, made .. name }, { clw.save, folder .. name, pixels } } do
        local library, rows = require("clw.optional." .. (name:find("png") and "png" or "jpeg")), 0
        debug.sethook(function()
          local caller = debug.getinfo(3, "f")
          rows = rows + (caller and (caller.func == library.decode or caller.func == library.encode) and 1 or 0)
          if rows == 50 then
            debug.sethook()
            error("interrupted!")
          end
        end, "c")
        local _, err = pcall(table.unpack(call))
        debug.sethook()
        h.contains(err, "interrupted")
      end
    end
    assert.equal("", h.run({ "ls", "-A", folder }).stdout)
  end)

  it("need no OpenCL, and without the libraries name their packages", function()
    local result = h.run_lua([[
      local clw = require "clw"
      local values, options = clw.array("float", { { 0, 1 } }), { range = { 0, 1 }, colormap = "gray" }
      package.cpath = ""
      for _, name in ipairs { "a.png", "a.jpg" } do print(select(2, clw.try(clw.save, name, values, options)).hint) end
      clw.save("a.ppm", values, options)
      print(clw.load("a.ppm")[6])
    ]], { cwd = folder, env = { OCL_ICD_VENDORS = folder, OCL_ICD_FILENAMES = false } })
    h.contains(h.exits(result).stdout, "libpng-dev", "libjpeg-dev", "\n255\n")
  end)
end)
