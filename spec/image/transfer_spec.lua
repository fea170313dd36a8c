local clw = require "clw"
local h = require "spec.support.helper"
local memories = require "spec.support.memories"
local support = require "spec.image.support"

local contents, pixels, with = support.contents, support.pixels, support.with

describe("an image", function()
  local ctx
  setup(function() ctx = h.shared_context() end)
  before_each(function() support.needs_images(ctx) end)

  for _, kind in ipairs(support.kinds) do
    local count, region, positions = support.count(kind.shape), support.inner_region(kind.shape)

    describe("that is an " .. kind.type, function()
      it("is read into a new array of its shape, or of the region's", function()
        local image = support.new(ctx, kind, pixels(count))
        local whole, part = image:read(), image:read(region)
        assert.same({ "int4", kind.shape, pixels(count) }, { whole.dtype, whole.shape, contents(whole) })
        assert.same({ region.extent, support.pick(pixels(count), positions) }, { part.shape, contents(part) })
      end)

      for _, memory in ipairs(memories) do
        it("copies a region to and from a view of " .. memory.name, function()
          local image, other = support.new(ctx, kind, pixels(count)), memory.new(ctx, "int4", #positions + 2)
          local view, expected = other:slice(2, -2), support.pick(pixels(count), positions)
          image:read_async(view, region)
          table.insert(expected, 1, { 0, 0, 0, 0 })
          table.insert(expected, { 0, 0, 0, 0 })
          assert.same(expected, contents(other))
          view:write(pixels(#positions, 1000))
          assert.equal("complete", image:write_async(view:reinterpret("int"), region):wait().status)
          assert.same(support.put(pixels(count), positions, pixels(#positions, 1000)), contents(image))
        end)
      end

      it("fills a region, or all of itself", function()
        local image = support.new(ctx, kind, pixels(count))
        assert.equal(image, image:fill({ -1, -2, -3, -4 }, region))
        assert.same(support.put(pixels(count), positions, h.list(count, { -1, -2, -3, -4 })), contents(image))
        assert.same(h.list(count, { 9, 9, 9, 9 }), contents(image:fill(9)))
      end)

      it("copies to and from an image of its kind, and onto itself", function()
        local image, other = support.new(ctx, kind, pixels(count)), support.new(ctx, kind)
        assert.same(pixels(count), contents(image:read(other)))
        assert.same(pixels(count), contents(support.new(ctx, kind):write(other)))
        assert.same(pixels(count), contents(image:write(image)))
      end)

      for _, small in ipairs(support.kinds) do
        it("exchanges a row with an " .. small.type, function()
          local lengths = {}
          for name in pairs(small.lengths) do lengths[name] = name == "width" and 3 or 1 end
          local image, row = support.new(ctx, kind, pixels(count)), support.new(ctx, with(small, { lengths = lengths }))
          local part = { origin = region.origin, extent = h.list(#kind.shape, 1) }
          part.extent[#kind.shape] = 3
          local places = { table.unpack(positions, 1, 3) }
          assert.same(support.pick(pixels(count), places), contents(image:read(row, part)))
          image:write(row:write(pixels(3, 1000)), part)
          assert.same(support.put(pixels(count), places, pixels(3, 1000)), contents(image))
        end)
      end

      it("maps all of itself or a region as an array without gaps", function()
        local image, expected = support.new(ctx, kind, pixels(count)), pixels(count)
        do
          local map <close> = image:map()
          assert.same({ "int4", kind.shape, expected }, { map.dtype, map.shape, contents(map) })
          expected[count] = { 1, 1, 1, 1 }
          map[count] = expected[count]
        end
        assert.same(expected, contents(image))
        do
          local map <close> = image:map("w", region)
          assert.same({ region.extent, support.pick(expected, positions) }, { map.shape, contents(map) })
          map:write(pixels(#positions, 1000))
        end
        assert.same(support.put(expected, positions, pixels(#positions, 1000)), contents(image))
      end)

      it("does nothing for an empty region", function()
        local image, empty = support.new(ctx, kind, pixels(count)), { extent = h.list(#kind.shape, 0) }
        assert.equal(0, #image:read(empty))
        image:write({}, empty):fill(1, empty):map(empty):release()
        assert.same(pixels(count), contents(image))
      end)
    end)
  end

  it("copies a slice of a volume to a flat image, and layers to rows", function()
    local volume = ctx:image { dtype = "int", width = 3, height = 2, depth = 2, data = pixels(12) }
    local flat = ctx:image { dtype = "int", width = 3, height = 2 }
    local rows = ctx:image { dtype = "int", width = 3, layers = 2 }
    assert.same(pixels(6, 24), contents(volume:read(flat, { origin = { 2, 1, 1 } })))
    assert.same(pixels(6, 24), contents(rows:write(flat)))
    assert.same(pixels(6, 24), contents(rows:read(flat:fill(0))))
  end)

  it("is filled with a colour as a kernel sees it", function()
    local function stored(format, dtype, colour)
      local pixel = ctx:image { format = format, dtype = dtype, width = 2, height = 2 }:fill(colour):read()[4]
      return { table.unpack(pixel) }
    end
    assert.same({ 255, 51, 0, 102 }, stored("rgba", "unorm_int8", { 1, 0.2, 0, 0.4 }))
    assert.same({ 0, 51, 255, 102 }, stored("bgra", "unorm_int8", { 1, 0.2, 0, 0.4 }))
    assert.same({ -128, 127, 0, -1 }, stored("rgba", "signed_int8", { -128, 127, 0, -1.0 }))
    assert.same({ 0xFFFFFFFF, 0, 1, 2 }, stored("rgba", "unsigned_int32", { 0xFFFFFFFF, 0, 1, 2 }))
    assert.same({ 0.5, -2, 1024, 0 }, stored("rgba", "half_float", { 0.5, -2, 1024, 0 }))
    assert.same({ -1.5, 300, math.huge, 0 }, stored("rgba", "float", { -1.5, 300, math.huge, 0 }))
  end)

  it("refuses a colour that its channels cannot hold", function()
    local COLOURS = {
      unorm_int8 = { 255, -0.1, 0 / 0, { 1, 1, 1 }, { 1, 1, 1, 1, 1 }, { 1, 1, 1, "1" }, { red = 1 }, "red", true },
      unsigned_int8 = { 256, -1, 0.5 },
      signed_int32 = { 1 << 31 },
      float = { 1e300 },
    }
    for dtype, colours in pairs(COLOURS) do
      local image = ctx:image { dtype = dtype, width = 1 }
      for _, colour in ipairs(colours) do h.raises("clw-invalid-argument", image.fill, image, colour) end
      h.raises("clw-invalid-argument", image.fill, image)
    end
    local image = ctx:image { width = 1 }
    h.contains(h.raises("clw-invalid-argument", image.fill, image, { 255, 0, 0, 255 }).hint, "from 0 to 1")
  end)

  it("refuses a region outside itself", function()
    local image = ctx:image { width = 3, height = 2 }
    for _, region in ipairs { { origin = { 0, 1 } }, { origin = { 1, 5 } }, { extent = { 3, 2 } },
      { extent = { -1, 1 } }, { origin = { 2, 2 }, extent = { 1, math.maxinteger } } } do
      h.raises("clw-out-of-range", image.read, image, region)
      h.raises("clw-out-of-range", image.fill, image, 0, region)
      h.raises("clw-out-of-range", image.map, image, region)
    end
    h.raises("clw-invalid-argument", image.read, image, { origin = { 1, 1, 1 } })
  end)

  it("refuses the other side of a copy unless type, length and context agree", function()
    local image, elsewhere = ctx:image { width = 3, height = 2 }, h.context()
    local WRONG = {
      ["types differ"] = { clw.array("float4", 6), ctx:buffer("char", 24), clw.array("uchar2", 12) },
      ["lengths differ"] = { clw.array("uchar4", 5), ctx:buffer("uchar", 25), clw.array("uchar", 6) },
      ["formats differ"] = { ctx:image { width = 3, height = 2, format = "bgra" } },
      ["sizes differ"] = { ctx:image { width = 2, height = 3 }, ctx:image { width = 6 } },
      ["must be memory"] = { "pixels", 6, ctx:sampler() },
    }
    for _, method in ipairs { image.read, image.write, image.read_async, image.write_async } do
      for problem, others in pairs(WRONG) do
        for _, other in ipairs(others) do
          h.contains(h.raises("clw-invalid-argument", method, image, other).message, problem)
        end
      end
      h.raises("clw-invalid-context", method, image, elsewhere:buffer("uchar4", 6))
      h.raises("clw-invalid-context", method, image, elsewhere:image { width = 3, height = 2 })
      h.raises("clw-invalid-context", method, image, clw.array("uchar4", 6), { queue = elsewhere:queue() })
    end
    h.raises("clw-invalid-argument", image.read, image, ctx:buffer("uchar4", 6):map("r"))
  end)

  for name, region in pairs { whole = {}, ["in part"] = { extent = { 1, 1 } } } do
    describe("that is mapped " .. name, function()
      local function new_image() return ctx:image { dtype = "int", width = 3, height = 2 } end

      it("takes no command until the map is released", function()
        local image, other = new_image(), new_image()
        local map = image:map("r", region)
        h.raises("clw-memory-mapped", image.read, image)
        h.raises("clw-memory-mapped", image.fill, image, 1, { origin = { 2, 2 } })
        h.raises("clw-memory-mapped", image.map, image)
        h.raises("clw-memory-mapped", image.map, image, { extent = { 0, 0 } })
        h.raises("clw-memory-mapped", image.write, image, map, region)
        h.raises("clw-memory-mapped", other.write, other, image)
        h.raises("clw-invalid-argument", map.fill, map, 1)
        map:release()
        assert.same({ 1, 1, 1, 1 }, contents(image:fill(1))[1])
      end)

      it("keeps what was written to a map that is only collected", function()
        local image = new_image()
        image:map(region):fill(5)
        assert.same({ 5, 5, 5, 5 }, contents(image)[1])
      end)

      it("keeps what a command writes to the map after its release", function()
        local image, gate = new_image(), ctx:user_event()
        local map = image:map(region)
        ctx:buffer("int4", #map):fill(6):read_async(map, { wait = { gate }, queue = ctx:queue() })
        map:release()
        gate:complete()
        assert.same({ 6, 6, 6, 6 }, contents(image)[1])
      end)

      it("takes its map with it when it is released, and outlives its handle for the map's sake", function()
        local image = new_image()
        local map = image:map(region)
        image:release()
        assert.is_true(map.released)
        map = new_image():fill(7):map(region)
        h.collect()
        assert.same({ 7, 7, 7, 7 }, contents(map)[1])
      end)
    end)
  end
end)

describe("an image over a buffer", function()
  local ctx
  setup(function() ctx = h.shared_context() end)
  before_each(function() support.needs_images(ctx) end)

  it("shares the bytes of a view, in debug mode too", function()
    for _, context in ipairs { ctx, h.context { debug = true } } do
      local skipped = context.device.mem_base_addr_align // 8 // 16
      local buffer = context:buffer("int4", skipped + 4)
      local view = buffer:slice(skipped + 1, -2)
      local image = context:image { dtype = "int", buffer = view }
      assert.same({ 3, true }, { image.width, image.buffer == view })
      image:fill(2, { origin = 2 })
      view[3] = { 5, 6, 7, 8 }
      assert.same({ { 0, 0, 0, 0 }, { 2, 2, 2, 2 }, { 5, 6, 7, 8 } }, contents(image))
      local expected = h.list(#buffer, { 0, 0, 0, 0 })
      expected[skipped + 2], expected[skipped + 3] = { 2, 2, 2, 2 }, { 5, 6, 7, 8 }
      assert.same(expected, contents(buffer))
    end
  end)

  it("is filled with the bytes that any other image of its format gets", function()
    for _, format in ipairs(ctx:image_formats { type = "image1d_buffer" }) do
      local plain = ctx:image(with(format, { width = 3 }))
      local image = ctx:image(with(format, { buffer = ctx:buffer(plain:read()) }))
      local colour = format.dtype:find("signed") and { 1, 2, 3, 4 } or { 0.2, 0.4, 0.6, 1 }
      assert.equal(plain:fill(colour):read():tobytes(), image:fill(colour).buffer:tobytes(), tostring(image))
    end
  end)

  it("shares the host array that the buffer shares", function()
    local array = clw.array("int4", 2)
    ctx:image { dtype = "int", buffer = ctx:buffer(array, { host = "use" }) }:fill(3)
    assert.same(h.list(2, { 3, 3, 3, 3 }), contents(array))
  end)

  it("copies from an overlapping part of that buffer", function()
    local buffer = ctx:buffer("int4", pixels(4))
    local image = ctx:image { dtype = "int", width = 3, buffer = buffer }
    assert.same(pixels(3, 4), contents(image:write(buffer:slice(2))))
  end)

  it("is mapped when the buffer is, and the other way round", function()
    local buffer = ctx:buffer("uchar", 8)
    local image = ctx:image { buffer = buffer }
    for mapped, other in pairs { [buffer] = image, [image] = buffer } do
      local _map <close> = mapped:map()
      h.raises("clw-memory-mapped", other.fill, other, 1)
    end
  end)

  it("keeps the buffer alive, adds nothing to the ledger, and is released with it", function()
    local own = h.context()
    local image = own:image { dtype = "int", buffer = own:buffer("int4", pixels(2)) }
    h.collect()
    assert.same({ pixels(2), 32 }, { contents(image), own:memory().used })
    local buffer = image.buffer
    own:image { dtype = "int", buffer = buffer }:release()
    assert.same(pixels(2), contents(buffer))
    buffer:release()
    h.raises("clw-released", image.read, image)
    assert.equal(0, own:memory().used)
  end)

  it("allows no more than the buffer does", function()
    local buffer = ctx:buffer("uchar4", 2, { access = "r" })
    assert.equal("r", ctx:image { buffer = buffer }.access)
    h.raises("clw-invalid-argument", ctx.image, ctx, { buffer = buffer, access = "rw" })
    local file = clw.open(h.write_file(h.temp_dir() .. "/pixels", "\1\2\3\4"), "r", { dtype = "uchar" })
    local image, other = ctx:image { buffer = ctx:buffer(file, { host = "use" }) }, ctx:image { width = 1 }
    h.raises("clw-invalid-argument", image.fill, image, 0)
    h.raises("clw-invalid-argument", image.write, image, other)
    h.raises("clw-invalid-argument", other.read, other, image)
    h.raises("clw-invalid-argument", image.map, image)
    assert.equal("\1\2\3\4", image:map("r"):tobytes())
  end)

  it("refuses what is not a buffer of enough such pixels", function()
    local buffer = ctx:buffer("uchar4", 4)
    local svm = ctx:svm("uchar4", 4, { fallback = true })
    for _, wrong in ipairs { clw.array("uchar4", 4), svm, ctx:buffer("float", 4), {} } do
      h.raises("clw-invalid-argument", ctx.image, ctx, { buffer = wrong })
    end
    h.raises("clw-invalid-argument", ctx.image, ctx, { buffer = buffer, height = 2 })
    h.raises("clw-invalid-argument", ctx.image, ctx, { buffer = buffer, data = buffer })
    h.raises("clw-out-of-range", ctx.image, ctx, { buffer = buffer, width = 5 })
    h.raises("clw-out-of-range", ctx.image, ctx, { buffer = ctx:buffer("uchar", 6) })
    h.raises("clw-out-of-range", ctx.image, ctx, { buffer = ctx:buffer("uchar", 0) })
    h.raises("clw-misaligned", ctx.image, ctx, { buffer = buffer:slice(2) })
    h.raises("clw-invalid-context", ctx.image, ctx, { buffer = h.context():buffer("uchar4", 4) })
  end)
end)
