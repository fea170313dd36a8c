local clw = require "clw"
local h = require "spec.support.helper"
local script = require "spec.support.script"

describe("sub-devices", function()
  local device
  before_each(function() device = clw.device() end)
  local function needs_partitions() h.needs((device.partition_max_sub_devices or 0) >= 2, "sub-devices") end

  it("come equally or by counts, and know their parent", function()
    needs_partitions()
    local equal, counted = device:partition { equally = 1 }, device:partition { counts = { 1 } }
    assert.same({ device.max_compute_units, 1 }, { #equal, #counted })
    assert.equal(1, counted[1].max_compute_units)
    assert.equal(device, equal[2].parent_device)
    assert.are_not.equal(equal[1], equal[2])
    assert.is_nil(device.parent_device)
  end)

  it("run kernels, and outlive their Lua objects in a context", function()
    needs_partitions()
    script.passes [[
      local parts = clw.device():partition { equally = 1 }
      local ctx <close> = clw.context(parts[1])
      parts[1]:release()
      raises("clw-released", clw.context, parts[1])
      parts = nil
      checks.collect()
      local buffer = ctx:buffer("int", { 1 })
      kernels.of(ctx).add(1, buffer, 1, 1)
      assert(buffer[1] == 2 and ctx.device.max_compute_units == 1)
    ]]
  end)

  it("are refused when the request makes no sense", function()
    needs_partitions()
    local units = device.max_compute_units
    h.contains(h.raises("clw-invalid-argument", device.partition, device, { equaly = 1 }).hint, "equally")
    for _, request in ipairs {
      {}, { equally = 0 }, { equally = -1 }, { equally = 1.5 }, { counts = {} }, { counts = { 0 } },
      { counts = { 1, 0, 1 } }, { equally = 1, counts = { 1 } },
    } do
      h.raises("clw-invalid-argument", device.partition, device, request)
    end
    for _, request in ipairs { { equally = units + 1 }, { equally = (1 << 32) + 1 }, { counts = { units, 1 } } } do
      assert.equal(units, h.raises("clw-gpu-limit-exceeded", device.partition, device, request).available)
    end
  end)

  it("are unsupported on a device without them", function()
    h.needs((device.partition_max_sub_devices or 0) < 2, "a device that cannot be split")
    h.contains(h.raises("clw-unsupported", device.partition, device, { equally = 1 }), "partition")
  end)
end)

describe("a context of several devices", function()
  local function on_two_devices(source)
    h.needs(h.driver == "pocl", "a second device")
    local name = clw.device().name:match("^%a+") -- what PoCL calls its CPU driver: pthread, later cpu
    script.passes(source, { env = { POCL_DEVICES = name .. " " .. name, CLW_DEVICE = false } })
  end

  it("has a queue on each, and orders commands between them", function()
    on_two_devices [[
      local devices = clw.devices("portable")
      assert(#devices == 2 and devices[1] ~= devices[2])
      local ctx <close> = clw.context { devices = devices }
      assert(#ctx.devices == 2 and ctx.device.handle == devices[1].handle)
      local second, k, buffer = ctx:queue { device = devices[2] }, kernels.of(ctx), ctx:buffer("int", 2)
      assert(second.device.handle == devices[2].handle)
      for round = 1, 3 do
        k.fill(1, buffer, 2, round, k.slow)
        k.add({ 1, queue = second }, buffer, 2, 10)
        assert(buffer[2] == round + 10)
      end
    ]]
  end)

  it("refuses a queue on a device that is not its own, and a device listed twice", function()
    on_two_devices [[
      local devices = clw.devices("portable")
      local ctx <close> = clw.context(devices[1])
      raises("clw-invalid-context", ctx.queue, ctx, { device = devices[2] })
      raises("clw-invalid-argument", clw.context, { devices = { devices[1], devices[1] } })
    ]]
  end)
end)
