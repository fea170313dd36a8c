local clw = require "clw"
local h = require "spec.support.helper"
local kernels = require "spec.support.kernels"
local script = require "spec.support.script"

describe("a context", function()
  it("takes a selector, a device or options", function()
    local device = clw.device(1)
    for _, choice in ipairs { 1, device, device.name, { device = device }, { device = 1 }, { devices = { device } } } do
      local ctx = h.context(choice)
      assert.equal(device.handle, ctx.device.handle)
      assert.equal(1, #ctx.devices)
      assert.equal(1, ctx.num_devices)
    end
  end)

  it("has one default queue, and the device's memory as its budget", function()
    local ctx = h.context()
    assert.equal(ctx.default_queue, ctx.default_queue)
    assert.equal(ctx, ctx.default_queue.context)
    assert.equal(ctx.device, ctx.default_queue.device)
    assert.equal(ctx.device.global_mem_size, ctx.budget)
    assert.is_false(ctx.debug)
    assert.is_false(ctx.released)
  end)

  it("refuses bad options", function()
    local device = clw.device()
    for _, options in ipairs {
      { devices = {} }, { devices = { true } }, { devices = device }, { device = device, devices = { device } },
      { budget = -1 }, { budget = "plenty" }, { budget = 0 / 0 }, { limits = 5 }, { debug = "yes" }, true,
    } do
      h.raises("clw-invalid-argument", clw.context, options)
    end
  end)

  it("takes its budget from CLW_BUDGET, unless an option gives one", function()
    script.passes([[
      assert(clw.context().budget == 3 << 20)
      assert(clw.context({ budget = "1MiB" }).budget == 1 << 20)
    ]], { env = { CLW_BUDGET = "3MiB" } })
    script.passes([[contains(raises("clw-invalid-argument", clw.context), "CLW_BUDGET", "lots")]],
      { env = { CLW_BUDGET = "lots" } })
  end)

  it("releases all that it owns, harmlessly twice", function()
    local ctx = h.context()
    local add, buffer = kernels.of(ctx).add, ctx:buffer("int", 4)
    local plain = buffer:read()
    local owned = {
      ctx, add, add.program, buffer, buffer:slice(2), ctx:queue(), ctx.default_queue, ctx:pinned("int", 1),
    }
    ctx:release()
    ctx:release()
    for i, object in ipairs(owned) do assert.is_true(object.released, i) end
    assert.same({ 0, 0, 0, 0 }, plain:totable())
  end)

  it("completes queued work before it is released", function()
    local ctx = h.context()
    local k, buffer, result = kernels.of(ctx), ctx:buffer("int", 2), clw.array("int", 2)
    k.fill(1, buffer, 2, 9, k.slow)
    buffer:read_async(result)
    ctx:release()
    assert.same({ 9, 9 }, result:totable())
  end)

  it("stays usable when its work cannot finish in time", function()
    local ctx = h.context()
    local gate, buffer = ctx:user_event(), ctx:buffer("int", 2)
    buffer:fill(5, { wait = { gate } })
    h.contains(h.raises("clw-context-destruction-failed", ctx.release, ctx, 0.05), "user event")
    h.raises("clw-timeout", ctx.finish, ctx, 0.01)
    assert.is_false(ctx.released)
    gate:complete()
    assert.same({ 5, 5 }, buffer:totable())
  end)

  it("closes without replacing an error in flight", function()
    local kept
    local ok, err = pcall(function()
      local ctx <close> = clw.context()
      kept = ctx:buffer("int", 1)
      local gate = ctx:user_event()
      kept:fill(1, { wait = { gate } })
      gate:fail()
      error("mine", 0)
    end)
    assert.same({ false, "mine" }, { ok, err })
    assert.is_true(kept.released)
  end)

  it("lives as long as anything made from it", function()
    local buffer = clw.context():buffer("int", { 1, 2 })
    local add = kernels.of(buffer.context).add
    h.collect()
    add(1, buffer, 2, 10)
    assert.same({ 11, 12 }, buffer:totable())
    buffer.context:release()
  end)
end)

describe("a queue", function()
  local ctx
  setup(function() ctx = h.shared_context() end)

  it("reports its properties", function()
    assert.is_true(ctx:queue().properties.profiling_enable)
    assert.is_falsy(ctx:queue({ profiling = false }).properties.profiling_enable)
    assert.is_falsy(h.context({ profiling = false }).default_queue.properties.profiling_enable)
    assert.is_falsy(ctx:queue().properties.out_of_order_exec_mode_enable)
    h.needs(ctx.device.queue_properties.out_of_order_exec_mode_enable, "out-of-order queues")
    assert.is_true(ctx:queue({ out_of_order = true }).properties.out_of_order_exec_mode_enable)
  end)

  it("finishes its own work only", function()
    local blocked, free, gate = ctx:queue(), ctx:queue(), ctx:user_event()
    local held = ctx:buffer("int", 1):write_async(clw.array("int", 1), { queue = blocked, wait = { gate } })
    local quick = ctx:buffer("int", 1):write_async(clw.array("int", 1), { queue = free })
    free:flush()
    free:finish(30)
    assert.same({ true, false }, { quick.done, held.done })
    h.raises("clw-timeout", blocked.finish, blocked, 0)
    gate:complete()
    blocked:finish()
    assert.is_true(held.done)
  end)

  for _, out_of_order in ipairs { false, true } do
    local kind = out_of_order and "out of order" or "in order"

    it("completes a marker after all that came before it, " .. kind, function()
      local queue, k = ctx:queue { out_of_order = out_of_order }, kernels.of(ctx)
      local slow = k.fill:launch({ 1, queue = queue }, ctx:buffer("int", 1), 1, 1, k.slow)
      queue:marker():wait()
      assert.is_true(slow.done)
      local gate = ctx:user_event()
      ctx:buffer("int", 1):fill(1, { queue = queue, wait = { gate } })
      local marker = queue:marker()
      h.raises("clw-timeout", marker.wait, marker, 0.02)
      gate:complete()
      marker:wait(30)
    end)

    it("holds later commands behind a barrier, " .. kind, function()
      local queue, gate = ctx:queue { out_of_order = out_of_order }, ctx:user_event()
      queue:barrier { wait = { gate } }
      local later = ctx:buffer("int", 1):write_async(clw.array("int", 1), { queue = queue })
      h.raises("clw-timeout", later.wait, later, 0.02)
      gate:complete()
      later:wait(30)
    end)
  end

  it("keeps its commands in order behind a user event, though they share no memory", function()
    local queue, gate = ctx:queue(), ctx:user_event()
    ctx:buffer("int", 1):fill(1, { queue = queue, wait = { gate } })
    local later = ctx:buffer("int", 1):write_async(clw.array("int", 1), { queue = queue })
    h.raises("clw-timeout", later.wait, later, 0.02)
    gate:complete()
    later:wait(30)
  end)

  it("loses no work when it is released", function()
    local queue, gate, buffer = ctx:queue(), ctx:user_event(), ctx:buffer("int", 2)
    buffer:fill(3, { queue = queue, wait = { gate } })
    queue:release()
    gate:complete()
    assert.same({ 3, 3 }, buffer:totable())
    h.raises("clw-released", buffer.fill, buffer, 1, { queue = queue })
  end)
end)

describe("clw.wrap", function()
  it("shares a context, a queue and a buffer through their handles", function()
    local ctx = h.context()
    local buffer = ctx:buffer("int", { 1, 2, 3 })
    ctx:finish()
    local queue = clw.wrap("queue", ctx.default_queue.handle)
    local alias = clw.wrap("buffer", buffer.handle, { dtype = "int" })
    clw.wrap("context", ctx.handle):release()
    assert.equal(ctx, alias.context)
    assert.same({ 1, 2, 3 }, alias:read({ queue = queue }):totable())
    alias[2] = 20
    alias:release()
    assert.same({ 1, 20, 3 }, buffer:totable())
  end)

  it("hands out a new buffer with its zeros in place", function()
    local ctx = h.context()
    ctx:buffer("int", { 7, 7, 7 }):release()
    ctx:finish()
    local fresh = ctx:buffer("int", 3)
    local alias = clw.wrap("buffer", fresh.handle, { context = ctx, dtype = "int" })
    assert.same({ 0, 0, 0 }, alias:totable())
  end)

  it("refuses what is plainly no handle", function()
    local ctx = h.context()
    h.contains(h.raises("clw-invalid-argument", clw.wrap, "contxt", ctx.handle).hint, "context")
    for _, handle in ipairs { 0, "0x1", ctx, false } do
      h.raises("clw-invalid-argument", clw.wrap, "context", handle)
    end
  end)
end)
