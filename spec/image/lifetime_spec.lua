local h = require "spec.support.helper"
local layer = require "spec.support.layer"
local support = require "spec.image.support"

local KIB_64 = { width = 128, height = 128 }

describe("images in the ledger", function()
  local ctx
  before_each(function()
    ctx = h.context { budget = "160KiB" }
    support.needs_images(ctx)
  end)

  it("are listed with their label and line until they are released", function()
    local image, line = ctx:image(support.with(KIB_64, { label = "sky" })), debug.getinfo(1, "l").currentline
    local entry = ctx:memory().allocations[1]
    assert.same({ 65536, "image", "sky" }, { entry.size, entry.kind, entry.label })
    h.contains(entry.where, "lifetime_spec.lua:" .. line)
    image:release()
    image:release()
    ctx:finish()
    assert.equal(0, ctx:memory().used)
  end)

  it("share the budget with buffers", function()
    local buffer, image = ctx:buffer("uchar", 65536), ctx:image(support.with(KIB_64, { label = "sky" }))
    local err = h.raises("clw-gpu-oom", ctx.image, ctx, KIB_64)
    assert.same({ 65536, 32768 }, { err.requested, err.available })
    h.contains(err.message, '"sky"')
    h.raises("clw-gpu-oom", ctx.buffer, ctx, "uchar", 65536)
    buffer:release()
    assert.equal(image.size, ctx:image(KIB_64).size)
  end)

  it("are collected when the budget needs their room", function()
    for _ = 1, 10 do ctx:image(KIB_64) end
    assert.is_true(ctx:memory().peak <= 160 * 1024)
    assert.is_true(ctx:memory().collections > 0)
  end)
end)

describe("an image or a sampler", function()
  it("is released with its context, and raises on any use after that", function()
    local ctx = h.context()
    support.needs_images(ctx)
    local image, sampler = ctx:image { width = 1 }, ctx:sampler()
    local map = image:map()
    ctx:release()
    assert.is_true(image.released and sampler.released and map.released)
    for _, method in ipairs { "read", "write", "read_async", "write_async", "fill", "map", "info" } do
      h.raises("clw-released", image[method], image)
    end
    h.raises("clw-released", function() return image.width end)
    h.raises("clw-released", function() return sampler.filter end)
    h.raises("clw-released", ctx.image, ctx, { width = 1 })
    h.raises("clw-released", ctx.sampler, ctx)
  end)

  it("keeps its context alive", function()
    support.needs_images(h.context())
    local image = require("clw").context():image { width = 1 }
    h.collect()
    assert.equal("\255\255\255\255", image:fill(1):read():tobytes())
    image.context:release()
  end)

  it("raises if reading the options releases it", function()
    local ctx = h.context()
    support.needs_images(ctx)
    for _, call in ipairs { { "read" }, { "write", { 1, 2, 3, 4 } }, { "fill", 1 }, { "map", "rw" } } do
      local image = ctx:image { width = 1 }
      local function release_at_last_option(_, key)
        if key == "unordered" then image:release() end
      end
      local options = setmetatable({}, { __index = release_at_last_option })
      h.raises("clw-released", image[call[1]], image, call[2], options)
    end
  end)
end)

describe("behind the layer #layer", function()
  local function run(source)
    support.needs_images(h.context())
    layer.run('local checks = require "spec.support.checks"; local raises = checks.raises; ' .. source)
  end

  it("a device without images says so, and is not asked", function()
    run [[
      layer.pose("no_images")
      local ctx = clw.context()
      checks.contains(raises("clw-unsupported", ctx.image, ctx, { width = 1 }).message, "image_support")
      checks.contains(raises("clw-unsupported", ctx.sampler, ctx).message, "samplers")
      assert.equal(0, #ctx:image_formats())]]
  end)

  it("a map is the driver's own only on a device that shares the host's memory", function()
    for pose, maps in pairs { coarse_svm = 1, discrete = 0 } do
      run(([[
        layer.pose(%q)
        local ctx = clw.context()
        local image = ctx:image { width = 3, height = 2 }
        image:map():fill(9):release()
        assert.equal(("\9"):rep(24), image:read():tobytes())
        assert.equal(ctx.device.host_unified_memory and %d or 0, layer.calls("clEnqueueMapImage"))
      ]]):format(pose, maps))
    end
  end)

  it("a copied map goes back at its release, and only if it could be written", function()
    run [[
      layer.pose("discrete")
      local image = clw.context():image { width = 3, height = 2 }
      image:map("r"):release()
      assert.equal(0, layer.calls("clEnqueueWriteImage"))
      image:map("w"):release()
      assert.equal(1, layer.calls("clEnqueueWriteImage"))]]
  end)

  it("a copied map is not lost when the driver refuses it once", function()
    run [[
      layer.pose("discrete")
      local image = clw.context():image { width = 1 }
      local map = image:map():fill(9)
      layer.fail { call = "clEnqueueWriteImage", status = -6 }
      raises("clw-out-of-host-memory", map.release, map)
      assert.equal("\9\9\9\9", image:read():tobytes())]]
  end)

  it("a driver with no room is asked again after a collection, and then explained", function()
    run [[
      local ctx = clw.context()
      layer.fail { call = "clCreateImage", status = -4 }
      ctx:image { width = 1 }:release()
      for _, call in ipairs { "clCreateImage", "clEnqueueFillImage" } do
        layer.fail { call = call, status = -4, times = math.huge }
        assert.equal(call, raises("clw-gpu-oom", ctx.image, ctx, { width = 1 }).call)
        layer.heal()
        ctx:finish()
        assert.same({ 0, 0 }, { ctx:memory().used, layer.live("memory") })
      end]]
  end)

  it("zeros that failed to arrive are written again", function()
    run [[
      local ctx = clw.context()
      layer.fail_event { call = "clEnqueueFillImage" }
      local image = ctx:image { width = 64 }
      raises("clw-event-failed", ctx.finish, ctx)
      assert.equal(("\0"):rep(256), image:read():tobytes())
      assert.equal(2, layer.calls("clEnqueueFillImage"))]]
  end)

  it("a write that failed is reported by the next use, not read as old pixels", function()
    run [[
      local ctx = clw.context()
      local image = ctx:image { width = 1 }
      layer.fail_event { call = "clEnqueueWriteImage" }
      image:write_async { 1, 2, 3, 4 }
      raises("clw-event-failed", image.read, image)
      layer.fail_event { call = "clEnqueueWriteImage" }
      raises("clw-event-failed", ctx.image, ctx, { width = 1, data = { 1, 2, 3, 4 } })
      assert.equal(4, ctx:memory().used)]]
  end)

  it("everything goes back to the driver, whatever is still mapped or waiting at the end", function()
    run [[
      local ctx = clw.context()
      local line = ctx:image { buffer = ctx:buffer("uchar4", 512):slice(257) }
      KEPT = { ctx:sampler(), line:map(), ctx:image { width = 2 }:map(), ctx:image { width = 2 }:map { extent = 1 } }
      ctx:image { width = 2 }:fill(1, { wait = { ctx:user_event() } })
      assert.equal(1, layer.live("sampler"))]]
  end)
end)
