local clw = require "clw"
local h = require "spec.support.helper"
local lfs = require "lfs"

describe("files", function()
  local folder
  before_each(function() folder = h.temp_dir() .. "/" end)

  local function file(name, contents) return h.write_file(folder .. name, contents) end

  local function listing()
    local names = {}
    for name in lfs.dir(folder) do names[#names + 1] = name ~= "." and name ~= ".." and name or nil end
    table.sort(names)
    return names
  end

  describe("PGM and PPM", function()
    it("take comments and any white space, before pixels that look like both", function()
      local pixels = "\n# \r\t9"
      for _, header in ipairs {
        "P5\n3 2\n255\n", "P5 3 2 255 ", "P5\t\v3\f2\r255\r", "P5\r\n3 2\r\n255\r\n", "P5\n3 2\n255 \n",
        "P5# 9 9\n3#\n  # caf\xE9\r002\n\n200\n", "P5 3 2 255# made by hand\n", "P5 3 2 255 # note\r\n",
        "P5\n3 2\n255\n\n",
      } do
        for _, read in ipairs { clw.load, clw.open } do
          local image <close> = read(file("image.pgm", header .. pixels))
          assert.same({ "uchar", { 2, 3 }, pixels }, { image.dtype, image.shape, image:tobytes() }, header)
        end
      end
      for _, bytes in ipairs { "P5 2 1 255 \n P5 1 1 255\nx", "P5 2 1 255\n\n \n", "P5 2 1 255\n\n junk" } do
        assert.same({ 10, 32 }, clw.load(file("followed.pgm", bytes)):totable())
      end
    end)

    it("hold 16 bits with the high byte first", function()
      local bytes = "P6\n1 2\n65535\n" .. (">I2"):rep(6):pack(1, 2, 3, 256, 1000, 65535)
      local image = clw.load(file("deep.ppm", bytes))
      assert.same({ "ushort", { 2, 1, 3 } }, { image.dtype, image.shape })
      assert.same({ 1, 2, 3, 256, 1000, 65535 }, image:totable())
      clw.save(folder .. "copy.ppm", image)
      assert.equal(bytes, h.read_file(folder .. "copy.ppm"))
      assert.equal(256, image[4])
      clw.save(folder .. "vectors.ppm", clw.load(folder .. "deep.ppm", { dtype = "ushort3" }))
      assert.equal(bytes, h.read_file(folder .. "vectors.ppm"))
      h.contains(h.raises("clw-unsupported", clw.open, folder .. "deep.ppm"), "endian", "clw.load")
    end)

    it("are made by clw.open too", function()
      clw.open(folder .. "new.pgm", "w", { dtype = "uchar", shape = { 1, 2 } })[2] = 65
      assert.equal("P5\n2 1\n255\n\0A", h.read_file(folder .. "new.pgm"))
    end)

    it("are refused when damaged or of the wrong shape", function()
      for _, bytes in ipairs { "", "P5", "P5 2 2", "P5 2 2 255\nabc", "P6 99999999999 99999999999 255\n" } do
        h.contains(h.raises("clw-io", clw.load, file("bad.pgm", bytes)).message, "truncated")
      end
      for _, bytes in ipairs { "GIF89a", "P5 -1 1 255\nx", "P5 1 1 0\nx", "P5 1 1 65536\nxx", "P5 1.0 1 255\nx",
        "P5 #" .. ("x"):rep(70000) .. "\n1 1 255\nx", "P5\r\n2 1\r\n255\r\n\r\nx", "P5 \n2 1 \n255 \nab " } do
        h.raises("clw-io", clw.load, file("bad.pgm", bytes))
      end
      h.raises("clw-invalid-argument", clw.save, folder .. "a.pgm", clw.array("float", { { 1 } }))
      h.raises("clw-invalid-argument", clw.save, folder .. "a.pgm", clw.array("uchar", 4))
      h.raises("clw-invalid-argument", clw.save, folder .. "a.ppm", clw.array("uchar", { { 1 } }))
    end)
  end)

  describe("raw bytes", function()
    it("need a type, and take a shape", function()
      local path = file("data.bin", ("=i2"):rep(6):pack(1, 2, 3, 4, 5, -6))
      h.contains(h.raises("clw-invalid-argument", clw.load, path).hint, "dtype")
      assert.same({ 1, 2, 3, 4, 5, -6 }, clw.load(path, { dtype = "short" }):totable())
      assert.same({ 2, 3 }, clw.open(path, "r", { dtype = "int16", shape = { 2.0, 3 } }).shape)
      assert.equal(0, #clw.open(file("nothing.bin", ""), "r+", { dtype = "float" }))
      h.raises("clw-io", clw.load, path, { dtype = "double" })
      h.raises("clw-io", clw.load, path, { dtype = "short", shape = { 1e12 } })
      h.raises("clw-invalid-argument", clw.load, path, { dtype = "short", shape = { 5 } })
    end)

    it("are not written under the name of another format", function()
      h.raises("clw-unsupported", clw.save, folder .. "image.gif", clw.array("uchar", { { 1 } }))
      h.raises("clw-unsupported", clw.save, folder .. "a.NPZ", clw.array("uchar", 1))
      assert.same({ 1, 2 }, clw.load(file("table.csv", "1,2\n"), { dtype = "float" }).shape)
      assert.equal("1,2\n", clw.load(folder .. "table.csv", { dtype = "uchar" }):tobytes())
    end)
  end)

  describe("paths", function()
    it("may have spaces, accents, extensions in any case, or none", function()
      local grid = clw.array("uchar", { { 1, 2 }, { 3, 4 } })
      for _, name in ipairs { "été 1.NPY", "été 2.Pgm", ("x"):rep(250) .. ".npy" } do
        clw.save(folder .. name, grid)
        assert.same({ 2, 2 }, clw.load(folder .. name).shape)
        assert(os.rename(folder .. name, folder .. "bare"))
        assert.same({ 2, 2 }, clw.open(folder .. "bare").shape)
      end
    end)

    it("that lead to no ordinary file are refused, and nothing waits", function()
      h.exits(h.run { "mkfifo", folder .. "pipe.npy" })
      for _, path in ipairs { folder, folder .. "pipe.npy", folder .. "no/where.npy" } do
        h.contains(h.raises("clw-io", clw.load, path).message, path)
        h.raises("clw-io", clw.open, path, "r+")
        h.raises("clw-io", clw.save, path, clw.array("int", 1))
      end
      assert.same({ "pipe.npy" }, listing())
    end)

    it("and the other arguments are checked before anything is touched", function()
      local path = folder .. "a.npy"
      h.raises("clw-invalid-argument", clw.load, "a\0.npy")
      h.raises("clw-invalid-argument", clw.load)
      h.raises("clw-invalid-argument", clw.save, clw.array("int", 1), path)
      h.raises("clw-invalid-argument", clw.save, path, { 1 })
      h.raises("clw-invalid-argument", clw.open, path, "rw")
      h.raises("clw-invalid-argument", clw.open, path, "w", { dtype = "int" })
      h.raises("clw-invalid-argument", clw.open, path, "w", { dtype = "flaot", shape = 1 })
      h.raises("clw-invalid-argument", clw.open, path, "w", { dtype = "int", shape = { rows = 1 } })
      h.contains(h.raises("clw-invalid-argument", clw.load, path, { dtpye = "int" }), "dtype")
      for _, shape in ipairs { -1, { 1.5 }, { 2 ^ 40, 2 ^ 40 } } do
        h.raises("clw-invalid-buffer-size", clw.open, path, "w", { dtype = "int", shape = shape })
      end
      assert.same({}, listing())
    end)
  end)

  describe("maps", function()
    it("are read-only unless asked, and write through to the file", function()
      local path = folder .. "a.npy"
      clw.save(path, clw.array("int", { 1, 2, 3 }))
      local fixed, changing = clw.open(path), clw.open(path, "r+")
      assert.same({ true, false, path, "array" }, { fixed.readonly, changing.readonly, fixed.path, fixed.kind })
      assert.has_error(function() fixed[1] = 5 end)
      assert.has_error(function() fixed:slice(2):fill(5) end)
      changing:slice(2):fill(9)
      assert.same({ 1, 9, 9 }, clw.load(path):totable())
    end)

    it("keep no file open, and go when released or collected", function()
      local path = folder .. "a.npy"
      clw.save(path, clw.array("int", 1))
      local function mapped() return h.read_file("/proc/self/maps"):find(path, 1, true) ~= nil end
      local array = clw.open(path)
      assert.is_true(mapped())
      array:release()
      assert.is_false(mapped())
      for _ = 1, 3000 do clw.open(path) end
      h.collect()
      assert.is_false(mapped())
    end)

    it("stay safe when the file is replaced, even by a part of themselves", function()
      local path = folder .. "a.npy"
      clw.save(path, clw.array("int", h.sequence(5000)))
      local old = clw.open(path)
      clw.save(path, old:slice(2, 3))
      assert.same({ 2, 3 }, clw.load(path):totable())
      local middle = clw.open(path)
      assert.same({ 0 }, clw.open(path, "w", { dtype = "int", shape = 1 }):totable())
      assert.same({ 5000, 3 }, { old[5000], middle[2] })
    end)

    it("reach past 2^32 elements", function()
      local sparse <close> = assert(io.open(folder .. "huge.bin", "wb"))
      assert(sparse:seek("set", (1 << 32) + 1) and sparse:write("\7") and sparse:flush())
      local array <close> = clw.open(folder .. "huge.bin", "r", { dtype = "uchar" })
      assert.same({ (1 << 32) + 2, 7 }, { #array, array[#array] })
    end)

    it("give up their pages to evict, and keep the data #rss", function()
      local resident = require("spec.support.checks").resident
      local array <close> = clw.open(folder .. "a.npy", "w", { dtype = "int", shape = 8 << 20 })
      array:fill(3)
      local before = resident("RssFile") + resident("RssShmem")
      array:slice(2, -2):evict()
      assert.is_true(before - resident("RssFile") - resident("RssShmem") > 30 << 20)
      assert.same({ 3, 3, 3 }, { array[1], array[1 << 20], array[#array] })
    end)

    it("are the only memory that evict changes", function()
      local array = clw.array("int", 1 << 20)
      array:fill(3)
      array:evict()
      assert.equal(3, array[1 << 19])
    end)
  end)

  describe("saving", function()
    it("waits for the kernel that writes device memory, and needs no whole copy #rss", function()
      h.exits(h.run_lua([[
        local clw, resident = require "clw", require("spec.support.checks").resident
        local ctx = clw.context()
        local x = ctx:buffer("int", 24 << 20)
        local number = ctx:kernel "kernel void k(global int *x, int a) { int i = get_global_id(0); x[i<<10] = i + a; }"
        number(#x >> 10, x, 0)
        ctx:finish()
        local before = resident("VmRSS")
        assert(io.open("/proc/self/clear_refs", "w")):write("5"):close()
        number(#x >> 10, x, 1)
        clw.save(arg[1], x)
        assert(resident("VmHWM") - before < x.size // 2, "the peak rose by half of the buffer")
        local saved = clw.open(arg[1])
        for i = 0, (#x >> 10) - 1 do assert(saved[(i << 10) + 1] == i + 1) end
      ]], { args = { folder .. "x.npy" } }))
    end)

    it("keeps the old file when there is no room", function()
      local path = file("a.npy", "old")
      local script = file("script.lua", [[
        local clw, raises = require "clw", require("spec.support.checks").raises
        raises("clw-io", clw.save, arg[1], clw.array("int", 1 << 20))
        raises("clw-io", clw.open, arg[1], "w", { dtype = "int", shape = 1 << 20 })
        -- The second passes the limit only with its last bytes, which are still buffered when it is complete.
        for _, rows in ipairs { 1 << 20, (16 << 10) + 1 } do
          raises("clw-io", clw.save, arg[1], clw.array("int", rows), { format = "csv" })
        end
      ]])
      h.exits(h.run(("ulimit -f 64 && exec %s %s %s"):format(h.lua, h.quote(script), h.quote(path))))
      h.raises("clw-io", clw.open, path, "w", { dtype = "uchar", shape = 1 << 45 })
      assert.same({ "old", { "a.npy", "script.lua" } }, { h.read_file(path), listing() })
    end)

    it("keeps the old file when the memory cannot be read", function()
      local path, x = file("a.npy", "old"), h.context():buffer("int", 4)
      local _map <close> = x:map()
      h.raises("clw-memory-mapped", clw.save, path, x)
      assert.same({ "old", { "a.npy" } }, { h.read_file(path), listing() })
    end)

    it("leaves the old file or the whole new one, wherever it is interrupted", function()
      local path, array = file("a.bin", "old"), clw.array("uchar", 3)
      array:fill(65)
      clw.save(path, array) -- so that no attempt is spent on loading modules
      file("a.bin", "old")
      local interruptions = 0
      repeat
        local lines_left = interruptions + 1
        local saver = coroutine.create(function() assert(pcall(clw.save, path, array)) end)
        debug.sethook(saver, function()
          lines_left = lines_left - 1
          if lines_left == 0 then error("interrupted!") end
        end, "l")
        local finished, contents = coroutine.resume(saver), h.read_file(path)
        assert(contents == "AAA" or contents == "old" and not finished, contents)
        interruptions = interruptions + 1
      until finished
      assert.is_true(interruptions > 50)
      h.collect()
      assert.same({ "a.bin" }, listing())
    end)

    it("reserves the space of a new map", function()
      clw.open(folder .. "a.bin", "w", { dtype = "uchar", shape = 1 << 20 }):release()
      assert.is_true(lfs.attributes(folder .. "a.bin", "blocks") * 512 >= 1 << 20)
    end)

    it("follows a link, and keeps the permissions", function()
      local target = file("target.npy", "old")
      h.exits(h.run { "chmod", "640", target })
      assert(lfs.link("target.npy", folder .. "link.npy", true))
      clw.save(folder .. "link.npy", clw.array("int", { 5 }))
      assert.equal("link", lfs.symlinkattributes(folder .. "link.npy", "mode"))
      assert.same({ 5, "rw-r-----" }, { clw.load(target)[1], lfs.attributes(target, "permissions") })
    end)

    it("follows links to a file that is not there yet, and replaces none of them", function()
      assert(lfs.mkdir(folder .. "in") and lfs.link("../new.npy", folder .. "in/near.npy", true))
      assert(lfs.link(folder .. "in/near.npy", folder .. "far.npy", true))
      clw.save(folder .. "far.npy", clw.array("int", { 5 }))
      assert.equal(5, clw.load(folder .. "new.npy")[1])
      os.remove(folder .. "new.npy")
      clw.open(folder .. "far.npy", "w", { dtype = "int", shape = 1 })[1] = 6
      assert.equal(6, clw.load(folder .. "new.npy")[1])
      for name, target in pairs { ["loop.npy"] = "loop.npy", ["lost.npy"] = "no/where.npy" } do
        assert(lfs.link(target, folder .. name, true))
        h.raises("clw-io", clw.save, folder .. name, clw.array("int", 1))
      end
      for _, name in ipairs { "far.npy", "in/near.npy", "loop.npy", "lost.npy" } do
        assert.equal("link", lfs.symlinkattributes(folder .. name, "mode"))
      end
    end)
  end)

  it("are read or refused with a clw error, however they are damaged", function()
    local inner = clw.struct("inner", { { "d", "int" } })
    local record = clw.struct("record", { { "a", "char" }, { "b", "float2", 2 }, { "c", inner } })
    clw.save(folder .. "1.npy", clw.array("short", { shape = { 2, 3, 2 } }))
    clw.save(folder .. "2.npy", clw.array(record, 2))
    local samples = {
      { "npy", h.read_file(folder .. "1.npy") },
      { "npy", (h.read_file(folder .. "1.npy"):gsub("False", "True "):gsub("<", ">")) },
      { "npy", h.read_file(folder .. "2.npy") },
      { "pgm", "P5\r\n# note\r\n3 2\r\n255\r\nabcdef" },
      { "ppm", "P6 1 2 1023\nabcdefghijkl" },
    }
    local tokens = { "0", "1", "9", "4294967296", "9223372036854775807", "-", ",", "(", ")", "[", "]", "{", "}",
      "'", ":", "#", "\n", "\r", " ", "\0", "\255", "V", "O", "True", "()", "[]", "''", "(0,)",
      "\\", "\\x00", "\\xe9", "\\ud800", "\\U7fffffff", "f,f", "('t','n')", "long" }
    math.randomseed(5)
    local accepted = 0
    for _ = 1, h.soak and 40000 or 2500 do
      local extension, bytes = table.unpack(samples[math.random(#samples)])
      for _ = 1, math.random(3) do
        local at, token = math.random(#bytes), tokens[math.random(#tokens)]
        bytes = bytes:sub(1, at - 1) .. token .. bytes:sub(at + (math.random(2) == 1 and #token or math.random(0, 3)))
      end
      local path = file("fuzz." .. extension, bytes)
      for _, read in ipairs { clw.load, clw.open } do
        local ok, result = pcall(read, path)
        if ok then
          assert(#result:tobytes() <= #bytes, bytes)
          accepted = accepted + 1
          result:release()
        elseif not (clw.is_error(result) and (result.code == "clw-io" or result.code == "clw-unsupported")) then
          error(("%q gave %s"):format(bytes, tostring(result)))
        end
      end
      os.remove(path)
    end
    assert.is_true(accepted > 100)
  end)
end)
