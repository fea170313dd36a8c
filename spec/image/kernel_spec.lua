local clw = require "clw"
local h = require "spec.support.helper"
local kernels = require "spec.support.kernels"
local support = require "spec.image.support"

local contents, pixels = support.contents, support.pixels

-- Each loops inside one work-item, so that a driver compiles it only once.
local SOURCE = kernels.source .. [[
#define GATHER(kind, place)                                                                   \
  kernel void gather_##kind(read_only kind##_t picture, global int4 *out, int4 size) {        \
    for (int z = 0; z < size.z; z++)                                                          \
      for (int y = 0; y < size.y; y++)                                                        \
        for (int x = 0; x < size.x; x++) *out++ = read_imagei(picture, place);                \
  }
GATHER(image1d, x)
GATHER(image1d_buffer, x)
GATHER(image1d_array, (int2)(x, y))
GATHER(image2d, (int2)(x, y))
GATHER(image2d_array, (int4)(x, y, z, 0))
GATHER(image3d, (int4)(x, y, z, 0))

kernel void paint(write_only image2d_t canvas, int value, uint rounds) {
  write_imagei(canvas, (int2)(stall(rounds), 0), (int4)(value));
}

kernel void paint_line(write_only image1d_buffer_t canvas, global const int *value, uint rounds) {
  write_imagei(canvas, stall(rounds), (int4)(*value));
}

kernel void paint_alone(write_only image1d_buffer_t canvas, global const int *unused) {
  write_imagei(canvas, 0, (int4)(1));
}

kernel void peek(read_only image2d_t picture, global int4 *out, uint rounds) {
  *out = read_imagei(picture, (int2)(stall(rounds), 0));
}

kernel void sample(read_only image2d_t picture, sampler_t lookup, float x, global float *out) {
  *out = read_imagef(picture, lookup, (float2)(x, 0.5f)).x;
}
]]

describe("in a kernel", function()
  local ctx, k, slow
  setup(function()
    ctx, slow = h.shared_context(), kernels.slow_rounds()
    if ctx.device.image_support then k = ctx:program(SOURCE):kernels() end
  end)
  before_each(function() support.needs_images(ctx) end)

  local function one_pixel(options)
    return ctx:image(support.with({ dtype = "int", width = 1, height = 1 }, options))
  end

  describe("an image", function()
    for _, kind in ipairs(support.kinds) do
      local count, shape = support.count(kind.shape), kind.shape
      local size = { shape[#shape], shape[#shape - 1] or 1, shape[#shape - 2] or 1, 0 }

      it("that is an " .. kind.type .. " has its pixels where the host put them", function()
        local out = ctx:buffer("int4", count)
        k["gather_" .. kind.type](1, support.new(ctx, kind, pixels(count)), out, size)
        assert.same(pixels(count), contents(out))
        k["gather_" .. kind.type](1, support.new(ctx, kind), out, size)
        assert.same(h.list(count, { 0, 0, 0, 0 }), contents(out))
      end)

      it("of any other kind is refused for an " .. kind.type .. "_t", function()
        for _, other in ipairs(support.kinds) do
          if other ~= kind then
            local err = h.raises("clw-invalid-kernel-arg", k["gather_" .. kind.type], 1, support.new(ctx, other),
              ctx:buffer("int4", count), size)
            h.contains(err.message, "'picture'", "needs an " .. kind.type .. "_t", "got an " .. other.type .. "_t")
          end
        end
      end)
    end

    it("over a view of a buffer starts where the view does", function()
      local skipped = ctx.device.mem_base_addr_align // 8 // 16
      local buffer, out = ctx:buffer("int4", pixels(skipped + 2)), ctx:buffer("int4", 2)
      local image = ctx:image { dtype = "int", buffer = buffer:slice(skipped + 1) }
      k.gather_image1d_buffer(1, image, out, { 2, 1, 1, 0 })
      assert.same(pixels(2, 4 * skipped), contents(out))
      k.paint_line(1, image, ctx:buffer("int", { 7 }), 0)
      assert.same(support.put(pixels(skipped + 2), { skipped + 1 }, { { 7, 7, 7, 7 } }), contents(buffer))
    end)

    it("over a buffer works in debug mode too", function()
      local careful = h.context { debug = true }
      local buffer = careful:buffer("int4", pixels(2))
      local image = careful:image { dtype = "int", buffer = buffer }
      careful:kernel(SOURCE, "paint_line")(1, image, careful:buffer("int", { 7 }), 0)
      assert.same({ { 7, 7, 7, 7 }, pixels(2)[2] }, contents(buffer))
    end)

    it("over a buffer, as the only memory object, is refused by the drivers that would crash", function()
      local image = ctx:image { dtype = "int", buffer = ctx:buffer("int4", 1) }
      if h.driver == "pocl" and tonumber(ctx.device.driver_version:match("%d+")) < 7 then
        h.contains(h.raises("clw-unsupported", k.paint_alone, 1, image, clw.null).message, "'canvas'")
        k.paint_alone(1, image, ctx:buffer("int", 1))
      else
        k.paint_alone(1, image, clw.null)
      end
      assert.same({ { 1, 1, 1, 1 } }, contents(image))
    end)

    it("is refused where its access forbids, which the host's never does", function()
      local readable, writable, out = one_pixel { access = "r" }, one_pixel { access = "w" }, ctx:buffer("int4", 1)
      h.contains(h.raises("clw-invalid-kernel-arg", k.paint, 1, readable, 1, 0).message, "'canvas'", "read-only")
      h.contains(h.raises("clw-invalid-kernel-arg", k.peek, 1, writable, out, 0).message, "'picture'", "write-only")
      k.paint(1, writable, 4, 0)
      k.peek(1, readable:write(writable), out, 0)
      assert.same({ { 4, 4, 4, 4 } }, contents(out))
    end)

    it("is refused while it is mapped, also by a dry run", function()
      local image = one_pixel()
      local _map <close> = image:map()
      h.raises("clw-memory-mapped", k.paint, 1, image, 1, 0)
      assert.equal("clw-memory-mapped", select(2, clw.limits.check(k.paint, 1, image, 1, 0)).code)
    end)
  end)

  it("nothing but a live object of the right kind and context is taken, and the error names the parameter", function()
    local image, sampler, out = ctx:image { width = 1, height = 1 }, ctx:sampler(), ctx:buffer("float", 1)
    local wrong = table.pack(out, clw.array("float", 1), 0, "image", {}, clw.null, clw.value("ulong", 1),
      clw.local_mem("int", 1), ctx, io.stdout, nil)
    local function refuses(code, name, ...) h.contains(h.raises(code, k.sample, 1, ...).message, name) end
    for i = 1, wrong.n do
      refuses("clw-invalid-kernel-arg", "'picture'", wrong[i], sampler, 0, out)
      refuses("clw-invalid-kernel-arg", "'lookup'", image, wrong[i], 0, out)
    end
    refuses("clw-invalid-kernel-arg", "'picture'", sampler, sampler, 0, out)
    refuses("clw-invalid-kernel-arg", "'lookup'", image, image, 0, out)
    for _, object in ipairs { image, sampler } do
      refuses("clw-invalid-kernel-arg", "'x'", image, sampler, object, out)
      refuses("clw-invalid-kernel-arg", "'out'", image, sampler, 0, object)
    end
    local elsewhere = h.context()
    refuses("clw-invalid-context", "'picture'", elsewhere:image { width = 1, height = 1 }, sampler, 0, out)
    refuses("clw-invalid-context", "'lookup'", image, elsewhere:sampler(), 0, out)
    sampler:release()
    refuses("clw-released", "'lookup'", image, sampler, 0, out)
    image:release()
    refuses("clw-released", "'picture'", image, ctx:sampler(), 0, out)
  end)

  describe("a sampler", function()
    local function sample(x, options)
      local reds, out = { 10, 0, 0, 0, 20, 0, 0, 0, 30, 0, 0, 0, 40, 0, 0, 0 }, ctx:buffer("float", 1)
      local sampler <close> = ctx:sampler(options)
      k.sample(1, ctx:image { dtype = "float", width = 4, height = 1, data = reds }, sampler, x, out)
      sampler:release()
      return out[1]
    end

    it("decides what lies outside the image", function()
      assert.equal(40, sample(5.5))
      assert.equal(0, sample(5.5, { addressing = "clamp" }))
      assert.equal(20, sample(1.5, { addressing = "none" }))
      assert.equal(20, sample(5.5 / 4, { addressing = "repeat", normalized = true }))
      assert.equal(30, sample(5.5 / 4, { addressing = "mirrored_repeat", normalized = true }))
    end)

    it("decides what lies between pixels", function()
      assert.equal(20, sample(1.75))
      assert.near(22.5, sample(1.75, { filter = "linear" }), 0.05)
      assert.near(25, sample(0.5, { filter = "linear", normalized = true }), 0.05)
    end)

    it("tells its settings, as the driver does", function()
      local plain, full = ctx:sampler(), ctx:sampler { normalized = true, addressing = "repeat", filter = "linear" }
      assert.same({ false, "clamp_to_edge", "nearest" }, { plain.normalized, plain.addressing, plain.filter })
      assert.same({ true, "repeat", "linear" }, { full.normalized, full.addressing, full.filter })
      assert.same({ true, "repeat", "linear" }, { full.normalized_coords, full.addressing_mode, full.filter_mode })
      assert.equal(ctx, full:info().context)
    end)

    it("cannot repeat without normalized coordinates, or have unknown settings", function()
      for _, addressing in ipairs { "repeat", "mirrored_repeat" } do
        local err = h.raises("clw-invalid-argument", ctx.sampler, ctx, { addressing = addressing })
        h.contains(err.hint, "normalized = true")
      end
      local unknown = { { filter = "cubic" }, { addressing = "wrap" }, { normalized = 1 }, { normalised = true }, 5 }
      for _, options in ipairs(unknown) do
        h.raises("clw-invalid-argument", ctx.sampler, ctx, options)
      end
    end)
  end)

  describe("commands see an image in program order", function()
    -- Compiling on first use would hold the quick commands back, and hide a missing dependency.
    setup(function()
      if not k then return end
      k.paint(1, one_pixel(), 0, 0)
      k.peek(1, one_pixel(), ctx:buffer("int4", 1), 0)
      ctx:finish()
    end)

    local function first(holder, queue) return holder:read({ queue = queue }):reinterpret("int")[1] end

    local READERS = {
      read = first,
      ["copy to a buffer"] = function(image, queue)
        return first(image:read(ctx:buffer("int4", 1), { queue = queue }), queue)
      end,
      ["copy to an image"] = function(image, queue)
        return first(one_pixel():write(image, { queue = queue }), queue)
      end,
      map = function(image, queue) return image:map("r", { queue = queue })[1][1] end,
      kernel = function(image, queue)
        local out = ctx:buffer("int4", 1)
        k.peek({ 1, queue = queue }, image, out, 0)
        return first(out, queue)
      end,
    }

    local WRITERS = {
      write = function(image, queue) image:write_async({ 2, 2, 2, 2 }, { queue = queue }) end,
      fill = function(image, queue) image:fill(2, { queue = queue }) end,
      copy = function(image, queue) one_pixel { data = { 2, 2, 2, 2 } }:read_async(image, { queue = queue }) end,
      map = function(image, queue) image:map("w", { queue = queue }):fill(2):release() end,
      kernel = function(image, queue) k.paint({ 1, queue = queue }, image, 2, 0) end,
    }

    for name, read in pairs(READERS) do
      it("when a " .. name .. " on another queue follows a slow writer", function()
        local image, early, late = one_pixel(), ctx:queue(), ctx:queue()
        k.paint({ 1, queue = early }, image, 1, slow)
        early:flush()
        assert.equal(1, read(image, late))
      end)
    end

    for name, write in pairs(WRITERS) do
      it("when a " .. name .. " on another queue follows a slow reader", function()
        local image, seen, early, late = one_pixel():fill(1), ctx:buffer("int4", 1), ctx:queue(), ctx:queue()
        k.peek({ 1, queue = early }, image, seen, slow)
        early:flush()
        write(image, late)
        assert.same({ 2, 1 }, { first(image, late), first(seen, late) })
      end)
    end

    it("when it is written from memory that a slow kernel fills", function()
      local source, image = ctx:buffer("int", 4), one_pixel()
      k.fill({ 1, queue = ctx:queue() }, source, 4, 3, slow)
      assert.equal(3, first(image:write(source)))
    end)

    it("when the host looks at an array that is still being read into", function()
      local image, array = one_pixel(), clw.array("int", 4)
      k.paint({ 1, queue = ctx:queue() }, image, 1, slow)
      image:read_async(array)
      assert.equal(1, array[4])
    end)

    it("when it lies over a buffer that another queue uses", function()
      local buffer, out, four = ctx:buffer("int", 4), ctx:buffer("int4", 1), ctx:buffer("int", { 4 })
      local image = ctx:image { dtype = "int", buffer = buffer }
      k.fill({ 1, queue = ctx:queue() }, buffer, 4, 3, slow)
      k.gather_image1d_buffer(1, image, out, { 1, 1, 1, 0 })
      k.paint_line({ 1, queue = ctx:queue() }, image, four, slow)
      assert.same({ 4, 3 }, { buffer[1], first(out) })
    end)

    it("but lets other rows go ahead of a command that waits", function()
      local image, gate = ctx:image { dtype = "int", width = 1, height = 2 }, ctx:user_event()
      image:fill(1, { extent = { 1, 1 }, wait = { gate }, queue = ctx:queue() })
      image:write_async({ 2, 2, 2, 2 }, { origin = { 2, 1 } }):wait(10)
      gate:complete()
      assert.same({ { 1, 1, 1, 1 }, { 2, 2, 2, 2 } }, contents(image))
    end)
  end)

  it("an image and a sampler last until a launch that waits has run", function()
    local gate, out = ctx:user_event(), ctx:buffer("float", 1)
    local image, sampler = ctx:image { dtype = "float", width = 1, height = 1 }:fill(8), ctx:sampler()
    local line = ctx:image { dtype = "int", buffer = ctx:buffer("int", 4) }
    local buffer = line.buffer
    k.sample({ 1, wait = { gate } }, image, sampler, 0, out)
    k.paint_line(1, line, ctx:buffer("int", { 9 }), 0)
    for _, object in ipairs { image, sampler, line } do object:release() end
    h.collect()
    gate:complete()
    assert.same({ 8, 9 }, { out[1], buffer[1] })
  end)
end)
