local layer = require "spec.support.layer"

-- `events()` is how many the driver has handed out and clw still holds.
local PRELUDE = [[
  local h = require "spec.support.checks"
  local ctx <close> = clw.context(OPTIONS)
  local add = ctx:kernel "kernel void add(global const int *x, global int *y) { y[0] += x[0]; }"
  local one, x, y = ctx:buffer("int", { 1 }), ctx:buffer("int", { 0 }), ctx:buffer("int", { 0 })
  local function events() return layer.live("event") end
  local function fences() return layer.calls("clEnqueueMarkerWithWaitList") end
  add(1, x, y); ctx:finish(); layer.reset_calls()
]]

local function run(source, options)
  local env = { CLW_FORCE_QUIRKS = "sticky_failures,starts_unflushed,-waiting_thread_works,-event_queries_block" }
  for name, value in pairs(options and options.env or {}) do env[name] = value end
  return layer.run(PRELUDE:gsub("OPTIONS", options and options.context or "") .. source, { env = env })
end

describe("a plain launch, where failures are sticky, #layer", function()
  it("asks for an event only now and then, and is still held back at the queue's limit", function()
    run [[
      for _ = 1, 200 do add(1, one, x) end
      assert.same({ 0, 0 }, { events(), fences() })
      for _ = 1, 5000 do
        add(1, one, x)
        assert.is_true(events() <= 6)
      end
      assert.equal(5200, x[1])
      assert.is_true(fences() <= 10)
      assert.equal(0, events())]]
  end)

  it("is fenced by the read after it, by finish, by a poll and by another queue, but not by an allocation", function()
    run [[
      add(1, one, x)
      assert.same({ 1, 0 }, { x[1], fences() })
      for _ = 1, 20 do
        local temporary <close> = ctx:buffer("int", 1 + math.random(20))
        add(1, one, temporary)
      end
      assert.equal(0, fences())
      ctx:finish()
      assert.equal(1, fences())
      add(1, one, x); clw.poll(); clw.poll()
      assert.equal(2, fences())
      local other = ctx:queue()
      add(1, one, x)
      add({ 1, queue = other }, x, y)
      assert.equal(3, fences())
      assert.equal(3, y[1])]]
  end)

  it("keeps order and lifetimes when a loop repeats it", function()
    run [[
      local other, z = ctx:queue(), ctx:buffer("int", { 0 })
      local a, b = 0, 0
      for round = 1, 700 do
        add(1, one, x); add(1, x, y)
        a, b = a + 1, b + a + 1
        if round % 100 == 0 then
          add({ 1, queue = other }, y, z)
          assert.equal(b, z[1])
          z:fill(0)
        end
      end
      add(1, one, x); add(1, one, x)
      add:release(); one:release()
      assert.equal(a + 2, x[1])]]
  end)

  it("is reported when it fails in a later round of a loop", function()
    run [[
      layer.fail_event { call = "clEnqueueNDRangeKernel", nth = 5 }
      for _ = 1, 8 do add(1, one, x) end
      h.contains(h.raises("clw-event-failed", ctx.finish, ctx), "one of several launches")]]
  end)

  it("frees its memory for a script that only asks how much is used", function()
    run [[
      local before = ctx:memory().used
      do local temporary <close> = ctx:buffer("int", 1000); add(1, one, temporary) end
      while ctx:memory().used > before do end]]
  end)

  it("is reported once if it fails, and spoils all that its batch wrote", function()
    run [[
      local z = ctx:buffer("int", { 0 })
      add(1, one, z); z:read()
      layer.fail_event { call = "clEnqueueNDRangeKernel", nth = 2 }
      add(1, one, x); add(1, one, y); add(1, one, x)
      local marker = ctx.default_queue:marker()
      while not marker.done do end
      assert.equal(1, z[1])
      h.contains(h.raises("clw-event-failed", y.read, y), "one of several launches", "CLW_DEBUG=1")
      assert.equal(-5, h.raises("clw-event-failed", ctx.finish, ctx).status)
      ctx:finish()
      layer.fail_event { call = "clEnqueueNDRangeKernel" }
      add(1, one, x)
      h.raises("clw-event-failed", x.read, x)
      ctx:finish()
      assert.equal(1, x[1])]]
  end)

  it("fails the launches on other queues that took its output", function()
    run [[
      local other = ctx:queue()
      layer.fail_event { call = "clEnqueueNDRangeKernel" }
      add(1, one, x)
      add({ 1, queue = other }, x, y)
      h.raises("clw-event-failed", other.finish, other)]]
  end)

  it("is named by debug mode, as the hint says", function()
    run([[
      add(1, one, x)
      layer.fail_event { call = "clEnqueueNDRangeKernel" }
      h.contains(h.raises("clw-event-failed", add, 1, one, y), "a command (clEnqueueNDRangeKernel)")]],
      { context = "{ debug = true }" })
  end)

  it("keeps its event on a queue that is out of order or that C code shares, and for kernel:launch", function()
    run [[
      local shared, unordered = ctx:queue(), ctx:queue { out_of_order = true }
      assert.is_userdata(shared.handle)
      for _, queue in ipairs { shared, unordered } do
        add({ 1, queue = queue }, one, x)
        assert.equal(1, events())
        x:read()
      end
      assert.is_true(add:launch(1, one, x).duration >= 0)
      assert.same({ 3, 0 }, { x[1], fences() })]]
  end)

  it("ends, failed, when the driver tells of a kernel's fault by failing the query", function()
    run([[
      add(1, one, x)
      clw.poll(); ctx:finish()
      layer.fail { call = "clFlush", status = -9999, times = math.huge }
      layer.fail { call = "clGetEventInfo", status = -9999, times = math.huge }
      add(1, one, x)
      h.contains(h.raises("clw-event-failed", ctx.finish, ctx), "went outside its memory")
      layer.heal()]],
      { env = { CLW_FORCE_QUIRKS = "sticky_failures,starts_unflushed,fault_fails_queries,-event_queries_block" } })
  end)
end)

describe("a plain launch in a long run, where failures are not sticky, #layer", function()
  local function run_deep(source)
    local quirks = "-sticky_failures,starts_unflushed,-waiting_thread_works,-event_queries_block"
    run("for _ = 1, 40 do add(1, one, x) end\n" .. source, { env = { CLW_FORCE_QUIRKS = quirks } })
  end

  it("keeps its event, its order and its memory", function()
    run_deep [[
      assert.equal(40, events())
      local other, z, a, b = ctx:queue(), ctx:buffer("int", { 0 }), 40, 0
      for round = 1, 3000 do
        add(1, one, x); add(1, x, y)
        a, b = a + 1, b + a + 1
        assert.is_true(events() <= 1024)
        if round % 700 == 0 then
          add({ 1, queue = other }, y, z)
          assert.equal(b, z[1])
          z:fill(0)
        end
      end
      add:release(); one:release()
      assert.same({ a, b, 0 }, { x[1], y[1], fences() })
      ctx:finish()
      assert.equal(0, events())]]
  end)

  it("is reported wherever in its batch it fails, and does not spoil a command that has its own event", function()
    run_deep [[
      ctx:finish()
      local z = ctx:buffer("int", { 0 })
      for round, nth in ipairs { 1, 32, 33, 34, 35, 36, 70, 95, 96, 97, 109, 110 } do
        layer.fail_event { call = "clEnqueueNDRangeKernel", nth = nth }
        for _ = 1, 55 do add(1, one, x); add(1, one, y) end
        assert.equal(round, add:launch(1, one, z):wait() and z[1])
        h.raises("clw-event-failed", function() return (nth % 2 == 1 and x or y)[1] end)
        h.raises("clw-event-failed", ctx.finish, ctx)
        ctx:finish(); layer.heal()
      end]]
  end)

  it("fails if its input was not made, although it joined the batch of others", function()
    run_deep [[
      local z = ctx:buffer("int", { 0 })
      for _ = 1, 40 do add(1, one, z) end
      layer.fail_event { call = "clEnqueueFillBuffer" }
      y:fill(100)
      add(1, y, x); add(1, one, z); add(1, y, z)
      h.raises("clw-event-failed", z.read, z)]]
  end)

  it("is asked after by the first question of how much memory is used", function()
    run_deep [[
      local before = ctx:memory().used
      do local temporary <close> = ctx:buffer("int", 1000); add(1, one, temporary) end
      layer.reset_calls()
      ctx:memory()
      assert.is_true(layer.calls("clGetEventInfo") > 0)
      while ctx:memory().used > before do end]]
  end)
end)

describe("the driver #layer", function()
  it("gets a flush after each command, unless it starts without one", function()
    run([[
      add(1, one, x); y:fill(1)
      assert.equal(2, layer.calls("clFlush"))]], { env = { CLW_FORCE_QUIRKS = "-starts_unflushed" } })
  end)

  it("is waited on for a command that has ended, since its status alone synchronizes nothing", function()
    run [[
      add:launch(1, one, x):wait()
      assert.is_true(layer.calls("clWaitForEvents") >= 1)]]
  end)

  it("gets a waiting thread if it wants one, and timeouts still work #threads", function()
    run([[
      local spin = ctx:kernel "kernel void spin(global int *x, int n) { while (n--) x[0] = x[0] * x[0] + n; }"
      local event = spin:launch(1, x, 30000000)
      h.raises("clw-timeout", event.wait, event, 0.002)
      event:wait()
      assert.is_true(layer.calls("clRetainEvent") > 0)]],
      { env = { CLW_FORCE_QUIRKS = "waiting_thread_works" } })
  end)

  it("ends a wait by refusing to flush, if its events cannot be asked", function()
    run([[
      local spin = ctx:kernel "kernel void spin(global int *x, int n) { while (n--) x[0] = x[0] * x[0] + n; }"
      layer.fail { call = "clFlush", status = -6, times = math.huge }
      local event = spin:launch(1, x, 30000000)
      assert.equal("clFlush", select(2, clw.try(event.wait, event)).call)
      layer.heal()
      event:wait()]], { env = { CLW_FORCE_QUIRKS = "event_queries_block,-starts_unflushed" } })
  end)

  it("is not left with an unset user event, if that would make it hang", function()
    run([[
      local other = clw.context()
      local given_out, refused = other:user_event(), other:user_event()
      assert.is_userdata(given_out.handle)
      layer.fail { call = "clSetUserEventStatus" }
      refused:release()
      other:release()
      assert.equal(0, layer.unset_user_events())]], { env = { CLW_FORCE_QUIRKS = "unset_user_event_hangs" } })
  end)

  it("may refuse memory with CL_OUT_OF_RESOURCES", function()
    run [[
      layer.fail { call = "clCreateBuffer", status = -5, times = 2 }
      assert.equal(0, ctx:buffer("int", 100)[100])
      layer.fail { call = "clCreateBuffer", status = -5, times = math.huge }
      assert.equal(-5, h.raises("clw-gpu-oom", ctx.buffer, ctx, "int", 200).status)]]
  end)
end)
