local clw = require "clw"
local h = require "spec.support.helper"
local support = require "spec.image.support"

local with = support.with

describe("ctx:image", function()
  local ctx
  setup(function() ctx = h.shared_context() end)
  before_each(function() support.needs_images(ctx) end)

  for _, kind in ipairs(support.kinds) do
    it("makes an " .. kind.type .. " that tells its lengths", function()
      local image, lengths = support.new(ctx, kind), kind.lengths
      assert.same({ kind.type, kind.shape, 16 * support.count(kind.shape) }, { image.type, image.shape, image.size })
      assert.same({ lengths.width, lengths.height or 0, lengths.depth or 0, lengths.layers or 0 },
        { image.width, image.height, image.depth, image.layers })
      assert.same({ "rgba", "signed_int32", "int4", 16 },
        { image.format, image.dtype, image.pixel, image.element_size })
      assert.equal(ctx, image.context)
      local info = image:info()
      assert.same({ "rgba", lengths.width, 0, 0 }, { info.format, info.width, info.num_mip_levels, info.num_samples })
      assert.is_number(info.row_pitch)
    end)

    it("gives a new " .. kind.type .. " zeros, not the pixels of one that has gone", function()
      local count = support.count(kind.shape)
      for _ = 1, 3 do
        local image = support.new(ctx, kind)
        assert.same(h.list(count, { 0, 0, 0, 0 }), support.contents(image))
        image:write(support.pixels(count))
        local owner = image.buffer or image
        owner:release()
      end
    end)
  end

  it("is rgba of unorm_int8 for kernels to read and write, unless told otherwise", function()
    local plain, told = ctx:image { width = 2 }, ctx:image { width = 2, access = "r", label = "palette" }
    assert.same({ "rgba", "unorm_int8", "uchar4", "rw" }, { plain.format, plain.dtype, plain.pixel, plain.access })
    assert.same({ "r", "palette", true }, { told.access, told.label, told.flags.read_only })
  end)

  it("takes an element type's name for the channels that hold it", function()
    local NAMES = { half = "half_float", float32 = "float", uint8 = "unsigned_int8", int = "signed_int32" }
    for name, dtype in pairs(NAMES) do
      assert.equal(dtype, ctx:image { dtype = name, width = 1 }.dtype)
    end
  end)

  it("takes data as pixels or as channels, from a table, any memory or an image", function()
    local channels = h.sequence(8)
    local sources = { channels, { { 1, 2, 3, 4 }, { 5, 6, 7, 8 } }, clw.array("uchar", channels),
      clw.array("uchar", channels):reinterpret("uchar4"):totable(), ctx:buffer("uchar", channels):reinterpret("uchar4"),
      ctx:svm("uchar", channels, { fallback = true }), ctx:image { width = 2, height = 1, data = channels } }
    for _, data in ipairs(sources) do
      assert.equal("\1\2\3\4\5\6\7\8", ctx:image { width = 2, height = 1, data = data }:read():tobytes())
    end
  end)

  it("takes its lengths from the shape of the data", function()
    local function made(dtype, ...)
      local image = ctx:image { data = clw.array(dtype, { shape = { ... } }) }
      return { image.type, table.unpack(image.shape) }
    end
    assert.same({ "image1d", 5 }, made("uchar4", 5))
    assert.same({ "image2d", 3, 4 }, made("uchar4", 3, 4))
    assert.same({ "image2d", 3, 5 }, made("uchar", 3, 5, 4))
    assert.same({ "image3d", 2, 3, 5 }, made("uchar", 2, 3, 5, 4))
    assert.same({ 1, 2 }, ctx:image { data = { { { 1, 2, 3, 4 }, { 5, 6, 7, 8 } } } }.shape)
    assert.same({ 2, 3 }, ctx:image { data = ctx:image { width = 3, height = 2 } }.shape)
    for _, shape in ipairs { { 3, 5, 3 }, { 8 }, { 4 }, {}, { 0, 4 }, { 1, 1, 1, 1, 4 } } do
      h.raises("clw-invalid-argument", ctx.image, ctx, { data = clw.array("uchar", { shape = shape }) })
    end
  end)

  it("refuses lengths that make no image", function()
    for _, options in ipairs { {}, { height = 2 }, { width = 2, depth = 2 }, { width = "2" },
      { width = 2, height = 2, depth = 2, layers = 2 } } do
      h.raises("clw-invalid-argument", ctx.image, ctx, options)
    end
    h.raises("clw-invalid-argument", ctx.image, ctx)
    for _, name in ipairs { "width", "height", "depth", "layers" } do
      for _, length in ipairs { 0, -1, 1.5, 0 / 0, 2 ^ 63 } do
        local options = with({ width = 2, height = 2 }, { [name] = length })
        h.contains(h.raises("clw-invalid-buffer-size", ctx.image, ctx, options).message, name)
      end
    end
  end)

  it("names the nearest option, format and dtype", function()
    h.contains(h.raises("clw-invalid-argument", ctx.image, ctx, { widht = 2 }).message, "'width'")
    h.contains(h.raises("clw-invalid-argument", ctx.image, ctx, { width = 2, format = "rgbaa" }).message, "'rgba'")
    h.contains(h.raises("clw-invalid-argument", ctx.image, ctx, { dtype = "unorm8" }).message, "'unorm_int8'")
    h.raises("clw-invalid-argument", ctx.image, ctx, { width = 2, dtype = "double" })
  end)

  it("refuses data that does not fit, and keeps nothing of the attempt", function()
    local own = h.context()
    local unfit = { { 1, 2, 3 }, { 1, 2, 3, 256 }, clw.array("float", 4), clw.array("uchar2", 2), "\1\2\3\4" }
    for _, data in ipairs(unfit) do
      h.raises("clw-invalid-argument", own.image, own, { width = 1, data = data })
    end
    h.raises("clw-invalid-context", own.image, own, { width = 1, data = ctx:buffer("uchar", 4) })
    assert.equal(0, own:memory().used)
  end)
end)

describe("ctx:image_formats", function()
  local ctx
  setup(function() ctx = h.shared_context() end)
  before_each(function() support.needs_images(ctx) end)

  local function formats_by_name(options)
    local set = {}
    for _, entry in ipairs(ctx:image_formats(options)) do set[entry.format .. " " .. entry.dtype] = true end
    return set
  end

  it("has what OpenCL requires, for every kind and access", function()
    for _, kind in ipairs(support.kinds) do
      for _, access in ipairs { "r", "rw" } do
        local set = formats_by_name { type = kind.type, access = access }
        assert.is_true(set["rgba unorm_int8"] and set["rgba float"] and set["bgra unorm_int8"], kind.type)
      end
    end
    h.raises("clw-invalid-argument", ctx.image_formats, ctx, { type = "image4d" })
  end)

  it("lists only formats whose images start as zeros and give their bytes back", function()
    for _, format in ipairs(ctx:image_formats()) do
      local image <close> = ctx:image(with(format, { width = 3, height = 2 }))
      local name, bytes = format.format .. " " .. format.dtype, string.char(table.unpack(h.sequence(image.size)))
      assert.same({ format.format, format.dtype, 6 * image.element_size }, { image.format, image.dtype, image.size })
      assert.equal(("\0"):rep(image.size), image:read():tobytes(), name)
      assert.equal(bytes, image:write(clw.array(image.pixel, { bytes = bytes })):read():tobytes(), name)
    end
  end)

  it("leaves out what ctx:image calls unsupported", function()
    -- OpenCL allows neither, on any device.
    local illegal = { { format = "luminance", dtype = "signed_int32" }, { format = "r", dtype = "unorm_short_565" } }
    for _, format in ipairs(illegal) do
      assert.is_nil(formats_by_name()[format.format .. " " .. format.dtype])
      local err = h.raises("clw-unsupported", ctx.image, ctx, with(format, { width = 2, height = 2 }))
      h.contains(err.message, format.format, format.dtype, "image2d")
      h.contains(err.hint, "ctx:image_formats")
      assert.equal(ctx.device.name, err.device)
    end
    local err = h.raises("clw-unsupported", ctx.image, ctx, { format = "srgb", dtype = "float", width = 2 })
    h.contains(err.hint, '"rgba"')
  end)
end)

describe("the limits of images", function()
  local CASES = {
    { "image2d_max_width", "width", {} },
    { "image2d_max_width", "width", { layers = 2 } },
    { "image2d_max_width", "width", { height = 2 } },
    { "image2d_max_height", "height", { width = 2 } },
    { "image2d_max_height", "height", { width = 2, layers = 2 } },
    { "image3d_max_width", "width", { height = 2, depth = 2 } },
    { "image3d_max_height", "height", { width = 2, depth = 2 } },
    { "image3d_max_depth", "depth", { width = 2, height = 2 } },
    { "image_max_array_size", "layers", { width = 2 } },
    { "image_max_array_size", "layers", { width = 2, height = 2 } },
    { "image_max_buffer_size", "width", {}, over_buffer = true },
  }

  local LIMITS = { image2d_max_width = 8, image2d_max_height = 9, image3d_max_width = 10, image3d_max_height = 11,
    image3d_max_depth = 12, image_max_array_size = 13, image_max_buffer_size = 14 }

  it("are the lowered ones, to the pixel", function()
    local ctx = h.context { limits = LIMITS }
    support.needs_images(ctx)
    for _, case in ipairs(CASES) do
      local limit, length, options = table.unpack(case)
      local most = LIMITS[limit]
      if case.over_buffer then options = { buffer = ctx:buffer("uchar4", most + 1) } end
      assert.equal(most, ctx:image(with(options, { [length] = most }))[length])
      local err = h.raises("clw-gpu-limit-exceeded", ctx.image, ctx, with(options, { [length] = most + 1 }))
      assert.same({ limit, most + 1, most, ctx.device.name }, { err.limit, err.requested, err.available, err.device })
      h.contains(err.hint, length .. " = " .. most)
    end
  end)

  it("are the device's own otherwise, however large the request", function()
    local ctx = h.context()
    support.needs_images(ctx)
    local err = h.raises("clw-gpu-limit-exceeded", ctx.image, ctx, { width = 2 ^ 62, height = 2 ^ 62 })
    assert.same({ "image2d_max_width", 1 << 62, ctx.device.image2d_max_width },
      { err.limit, err.requested, err.available })
  end)

  it("include the largest allocation", function()
    local ctx = h.context { limits = { max_mem_alloc_size = 4096 } }
    support.needs_images(ctx)
    local err = h.raises("clw-gpu-limit-exceeded", ctx.image, ctx, { width = 33, height = 32 })
    assert.same({ "max_mem_alloc_size", 4224, 4096 }, { err.limit, err.requested, err.available })
  end)
end)
