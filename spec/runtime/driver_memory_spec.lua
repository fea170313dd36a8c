-- What PoCL never does by itself: run out of memory, or stand on the far side of a bus.
local layer = require "spec.support.layer"

describe("when the driver has no room, though the budget has #layer", function()
  local PRELUDE = [[
    layer.pose("discrete")
    local checks, MiB = require "spec.support.checks", 1 << 20
    local ctx = clw.context()
    local function filled(megabytes, label)
      local buffer = ctx:buffer("uchar", megabytes * MiB, { label = label })
      buffer:fill(1)
      return buffer
    end
  ]]

  it("the pool and the garbage go first, and then the error names the likely causes", function()
    layer.run(PRELUDE .. [[
      layer.set_capacity(8 * MiB)
      filled(5):release()
      filled(6)
      local kept = filled(7, "kept")
      local err = checks.raises("clw-gpu-oom", filled, 2)
      assert.same({ -4, "CL_MEM_OBJECT_ALLOCATION_FAILURE", "clCreateBuffer", 2 * MiB },
        { err.status, err.status_name, err.call, err.requested })
      checks.contains(err, "kept")
      checks.contains(err.hint, "other processes", "fragment", "budget")
      kept:release()
      assert.equal(1, filled(2)[1])
    ]])
  end)

  it("a refusal at first use is retried too, after reclaiming", function()
    layer.run(PRELUDE .. [[
      local k = require("spec.support.kernels").of(ctx)
      for call, use in pairs {
        clEnqueueNDRangeKernel = function(buffer) k.fill(1, buffer, 1, 3, 0) end,
        clEnqueueWriteBuffer = function(buffer) buffer:write { 3 } end,
        clEnqueueFillBuffer = function(buffer) buffer:fill(3) end,
      } do
        filled(1):release()
        ctx:finish()
        local buffer = ctx:buffer("int", 1)
        layer.fail { call = call, status = -4 }
        use(buffer)
        assert.same({ 1, 3, 0 }, { layer.heal(), buffer[1], ctx:memory().pooled })

        layer.fail { call = call, status = -4, times = math.huge }
        checks.contains(checks.raises("clw-gpu-oom", use, buffer).hint, "other processes")
        layer.heal()
        use(buffer)
        assert.equal(3, buffer[1])
      end
    ]])
  end)
end)

describe("a large copy to and from a discrete card #layer #threads", function()
  local PRELUDE = [[
    layer.pose("discrete")
    local checks, ctx = require "spec.support.checks", clw.context()
    local bytes = string.char(table.unpack(checks.sequence(251))):rep(200001)
    local array, buffer = clw.array("uchar", { bytes = bytes }), ctx:buffer("uchar", #bytes + 8)
  ]]

  it("is staged in pieces, arrives whole, and keeps its place in the order", function()
    layer.run(PRELUDE .. [[
      local k = require("spec.support.kernels").of(ctx)
      k.fill({ 1, queue = ctx:queue() }, buffer:slice(1, 16):reinterpret("int"), 4, -1, k.slow)
      layer.reset_calls()
      buffer:slice(6, -4):write(array)
      assert.is_true(layer.calls("clEnqueueWriteBuffer") > 1)
      array:fill(0)
      k.fill({ 1, queue = ctx:queue() }, buffer:slice(1, 4):reinterpret("int"), 1, 0, k.slow)
      assert.is_true(buffer:read():tobytes() == "\0\0\0\0\255" .. bytes .. "\0\0\0")
      assert.equal(buffer.size, ctx:memory().used)
    ]])
  end)

  it("reports a piece that fails, and works again afterwards", function()
    layer.run(PRELUDE .. [[
      local view = buffer:slice(1, #bytes)
      for _, inject in ipairs { layer.fail, layer.fail_event } do
        inject { call = "clEnqueueWriteBuffer", nth = 3 }
        assert.is_true(clw.is_error(select(2, pcall(view.write, view, array))))
        clw.try(ctx.finish, ctx)
        view:write(array)
        inject { call = "clEnqueueReadBuffer", nth = 3 }
        assert.is_true(clw.is_error(select(2, pcall(view.read, view))))
        clw.try(ctx.finish, ctx)
        assert.is_true(view:read():tobytes() == bytes)
      end
    ]])
  end)
end)

describe("a failure inside the driver #layer", function()
  it("carries the call, the status and the device, and fails what depends on it", function()
    layer.run [[
      local checks, ctx = require "spec.support.checks", clw.context()
      local k, buffer, out = require("spec.support.kernels").of(ctx), ctx:buffer("int", { 1 }), ctx:buffer("int", { 2 })
      layer.fail { call = "clEnqueueNDRangeKernel", status = -5 }
      local err = checks.raises("clw-gpu-limit-exceeded", k.add, 1, buffer, 1, 1)
      assert.same({ "clEnqueueNDRangeKernel", -5, "CL_OUT_OF_RESOURCES", ctx.device.name },
        { err.call, err.status, err.status_name, err.device })

      layer.fail_event { call = "clEnqueueNDRangeKernel", status = -5 }
      k.fill(1, buffer, 1, 9, 0)
      checks.raises("clw-event-failed", function()
        k.copy({ 1, queue = ctx:queue() }, buffer, out, 1, 0)
        return out[1]
      end)
      clw.try(ctx.finish, ctx)
      ctx:finish()
      k.add(1, buffer, 1, 1)
      assert.equal(2, buffer[1])
    ]]
  end)
end)
