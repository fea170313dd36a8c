local clw = require "clw"
local h = require "spec.support.helper"
local kernels = require "spec.support.kernels"

describe("an event", function()
  local ctx, k, buffer
  setup(function()
    ctx = h.shared_context()
    k = kernels.of(ctx)
  end)
  before_each(function() buffer = ctx:buffer("int", 1) end)

  local function behind(gate, memory)
    return k.add:launch({ 1, wait = { gate }, queue = ctx:queue() }, memory or ctx:buffer("int", 1), 1, 1)
  end

  it("is returned by wait, and tells that it is done", function()
    local event = k.fill:launch(1, buffer, 1, 1, k.slow)
    assert.equal(event, event:wait())
    assert.same({ true, "complete", ctx }, { event.done, event.status, event.context })
    assert.equal(event, event:wait(0))
  end)

  it("becomes done for a script that only polls it", function()
    local event, deadline = k.fill:launch(1, buffer, 1, 1, 0), clw.now() + 60
    repeat until event.done or clw.now() > deadline
    assert.is_true(event.done)
  end)

  it("has a profile in nanoseconds and a duration in seconds", function()
    local started = clw.now()
    local event = k.fill:launch(1, buffer, 1, 1, k.slow)
    local duration, times = event.duration, event:profile()
    assert.is_true(times.queued <= times.submit and times.submit <= times.start and times.start < times.finish)
    assert.near((times.finish - times.start) / 1e9, duration, 1e-9)
    assert.is_true(duration <= (clw.now() - started) * 1.05)
  end)

  it("says how to get a profile where there is none", function()
    local event = k.add:launch({ 1, queue = ctx:queue { profiling = false } }, buffer, 1, 1):wait()
    h.contains(h.raises("clw-profiling-info-not-available", event.profile, event).hint, "profiling")
  end)

  it("is still usable after a timeout", function()
    local gate = ctx:user_event()
    local event, started = behind(gate, buffer), clw.now()
    h.contains(h.raises("clw-timeout", event.wait, event, 0.05).message, "0.05")
    assert.is_true(clw.now() - started >= 0.05)
    h.raises("clw-timeout", clw.wait, { event }, 0)
    h.raises("clw-timeout", clw.wait_any, { event, gate }, 0.01)
    assert.same({ false, false }, { event.done, gate.done })
    gate:complete()
    event:wait(math.huge)
    assert.equal(1, buffer[1])
  end)

  it("refuses a timeout that is no time", function()
    local event = k.add:launch(1, buffer, 1, 1)
    for _, seconds in ipairs { -1, 0 / 0, "1", {} } do h.raises("clw-invalid-argument", event.wait, event, seconds) end
    event:wait(1e300):wait(math.maxinteger)
  end)

  it("is waited for with others, of any context", function()
    local events = {
      k.fill:launch(1, buffer, 1, 1, k.slow), h.context():buffer("int", 1):read_async(clw.array("int", 1)),
      ctx:queue():marker(),
    }
    clw.wait(events)
    for _, event in ipairs(events) do assert.is_true(event.done) end
    clw.wait {}
    h.raises("clw-invalid-argument", clw.wait, { events[1], buffer })
    h.raises("clw-invalid-argument", clw.wait_any, {})
  end)

  it("is found by wait_any", function()
    local gate = ctx:user_event()
    local index = clw.wait_any { behind(gate), k.fill:launch(1, buffer, 1, 1, k.slow), gate }
    gate:complete()
    assert.equal(2, index)
  end)

  it("may be released while its command is pending", function()
    local gate = ctx:user_event()
    behind(gate, buffer):release()
    gate:complete()
    assert.equal(1, buffer[1])
  end)

  describe("that the user sets", function()
    it("is set once", function()
      local gate = ctx:user_event()
      gate:complete()
      assert.same({ true, "complete" }, { gate.done, gate.status })
      h.raises("clw-invalid-argument", gate.fail, gate)
      behind(gate):wait(30)
      local ordinary = behind(gate)
      h.raises("clw-invalid-argument", ordinary.complete, ordinary)
    end)

    it("has no profile, and says so without waiting", function()
      local gate = ctx:user_event()
      ctx.default_queue:marker():on_complete(function() gate:complete() end) -- ends a wait that should not happen
      h.raises("clw-profiling-info-not-available", gate.profile, gate)
      local waited = gate.done
      ctx:finish()
      assert.is_false(waited)
    end)

    it("holds a command until all of its gates are open", function()
      local first, second = ctx:user_event(), ctx:user_event()
      local event = k.add:launch({ 1, wait = { first, second, first } }, buffer, 1, 1)
      first:complete()
      h.raises("clw-timeout", event.wait, event, 0.02)
      second:complete()
      assert.equal(1, buffer[1])
    end)

    it("holds any number of commands, and lets them go in order", function()
      local gate, count = ctx:user_event(), h.driver == "oclgrind" and 300 or 10000
      buffer:fill(5, { wait = { gate } })
      for _ = 1, count do k.add(1, buffer, 1, 1) end
      gate:complete()
      assert.equal(5 + count, buffer[1])
    end)
  end)

  describe("that fails", function()
    it("fails what depends on it, by `wait` or by memory, and finish reports it once", function()
      local gate, copy = ctx:user_event(), ctx:buffer("int", { 9 })
      local direct = behind(gate, buffer)
      local indirect = k.copy:launch({ 1, queue = ctx:queue() }, buffer, copy, 1, 0)
      gate:fail()
      h.raises("clw-event-failed", ctx.finish, ctx)
      ctx:finish()
      for _, event in ipairs { gate, direct, indirect } do
        assert.same({ true, "failed" }, { event.done, event.status })
        h.raises("clw-event-failed", event.wait, event)
        h.raises("clw-event-failed", clw.wait, { event })
      end
      assert.same({ 0, 9 }, { buffer[1], copy[1] })
    end)

    it("keeps a later dependant from running", function()
      local gate = ctx:user_event()
      gate:fail()
      h.raises("clw-event-failed", function() behind(gate, buffer):wait() end)
      clw.try(ctx.finish, ctx)
      assert.equal(0, buffer[1])
    end)

    it("is reported by the next use of memory that it should have written", function()
      for name, use in pairs {
        element = function(m) return m[1] end,
        read = function(m) m:read() end,
        map = function(m) m:map() end,
        kernel = function(m) k.copy:launch(1, m, ctx:buffer("int", 1), 1, 0):wait() end,
      } do
        local gate, memory = ctx:user_event(), ctx:buffer("int", 1)
        behind(gate, memory)
        gate:fail()
        h.collect()
        h.raises("clw-event-failed", use, memory)
        clw.try(ctx.finish, ctx)
        assert.equal(0, memory[1], name)
      end
    end)

    it("is reported by a host array that it should have filled", function()
      local gate, host = ctx:user_event(), clw.array("int", 1)
      buffer:read_async(host, { wait = { gate } })
      gate:fail()
      h.raises("clw-event-failed", host.totable, host)
      clw.try(ctx.finish, ctx)
    end)

    it("is reported though another failure was raised meanwhile, here or in another context", function()
      for _, owner in ipairs { ctx, h.context() } do
        local first, second = ctx:buffer("int", 1), owner:buffer("int", 1)
        local first_gate, second_gate = ctx:user_event(), owner:user_event()
        first:fill(1, { wait = { first_gate } })
        second:fill(1, { wait = { second_gate } })
        first_gate:fail()
        second_gate:fail()
        h.raises("clw-event-failed", first.totable, first)
        h.raises("clw-event-failed", second.totable, second)
        clw.try(ctx.finish, ctx)
      end
    end)

    it("does not blame a command that ran on a disjoint slice", function()
      h.needs(require("clw.core").private.quirks(ctx.device).concurrent_sub_buffers, "concurrent sub-buffers")
      local gate, step = ctx:user_event(), ctx.device.mem_base_addr_align // 32
      local both = ctx:buffer("int", h.list(2 * step, 0))
      behind(gate, both:slice(1, step))
      local disjoint = k.fill:launch(1, both:slice(step + 1), 1, 4, k.slow)
      gate:fail()
      local _, err = clw.try(disjoint.wait, disjoint)
      clw.try(ctx.finish, ctx)
      assert.is_nil(err)
      assert.equal(4, both[step + 1])
    end)

    it("leaves unrelated work alone", function()
      local gate = ctx:user_event()
      ctx:buffer("int", 1):fill(1, { wait = { gate } })
      local unrelated = k.add:launch(1, buffer, 1, 4)
      gate:fail()
      unrelated:wait(30)
      assert.equal(4, buffer[1])
      h.raises("clw-event-failed", ctx.default_queue.finish, ctx.default_queue)
    end)
  end)

  describe("with a callback", function()
    for name, pump in pairs {
      wait = function(event) event:wait() end,
      finish = function() ctx:finish() end,
      poll = function(event)
        repeat until event.done
        clw.poll()
      end,
    } do
      it("runs it once, inside a later " .. name, function()
        local event, calls = k.fill:launch(1, buffer, 1, 6, k.slow), {}
        event:on_complete(function(done) calls[#calls + 1] = { done == event, done.status, buffer[1] } end)
        assert.same({}, calls)
        pump(event)
        assert.same({ { true, "complete", 6 } }, calls)
        pump(event)
        assert.equal(1, #calls)
      end)
    end

    it("runs several in order, though the script has dropped the event", function()
      local calls = {}
      do
        local event = k.add:launch(1, buffer, 1, 1)
        for i = 1, 5 do event:on_complete(function() calls[#calls + 1] = i end) end
      end
      h.collect()
      ctx:finish()
      assert.same(h.sequence(5), calls)
    end)

    it("runs all of them before finish returns, however long one takes", function()
      local first, calls = k.add:launch(1, ctx:buffer("int", 1), 1, 1), 0
      repeat until first.done
      local second = k.fill:launch(1, buffer, 1, 1, k.slow)
      first:on_complete(function()
        repeat until second.done
      end)
      second:on_complete(function() calls = calls + 1 end)
      ctx:finish()
      assert.equal(1, calls)
    end)

    it("runs hundreds that each read a duration, which is itself a wait", function()
      local timed = 0
      for _ = 1, 500 do
        k.add:launch(1, buffer, 1, 1):on_complete(function(event) timed = timed + (event.duration and 1) end)
      end
      ctx:finish()
      assert.equal(500, timed)
    end)

    it("runs it when the command failed, too", function()
      local gate, status = ctx:user_event(), nil
      behind(gate):on_complete(function(event) status = event.status end)
      gate:fail()
      h.raises("clw-event-failed", ctx.finish, ctx)
      clw.poll()
      assert.equal("failed", status)
    end)

    it("lets it open the gate that the wait is waiting for", function()
      local gate = ctx:user_event()
      k.fill:launch(1, ctx:buffer("int", 1), 1, 1, k.slow):on_complete(function() gate:complete() end)
      behind(gate, buffer):wait(30)
      assert.equal(1, buffer[1])
    end)

    it("passes its error on, and loses no other callback", function()
      local event, ran = k.add:launch(1, buffer, 1, 1), false
      event:on_complete(function() error("from the callback", 0) end)
      event:on_complete(function() ran = true end)
      assert.same({ false, "from the callback" }, { pcall(event.wait, event) })
      event:wait()
      assert.is_true(ran)
      h.raises("clw-invalid-argument", event.on_complete, event, "not a function")
    end)

    it("drops it once it has run", function()
      local held = setmetatable({ {} }, { __mode = "v" })
      do
        local captured = held[1]
        k.add:launch(1, buffer, 1, 1):on_complete(function() return captured end)
      end
      ctx:finish()
      h.collect()
      assert.is_nil(held[1])
    end)
  end)
end)
