local h = require "spec.support.helper"
local layer = require "spec.support.layer"

-- `serve` is an event loop that fails if it is woken for nothing, or is not woken.
local PRELUDE = [[
  local checks, descriptor = require "spec.support.checks", require "spec.support.descriptor"
  local ctx <close> = clw.context()
  local k, x = require("spec.support.kernels").of(ctx), ctx:buffer("int", 1)
  local function woken() assert(descriptor.readable(clw.pollfd(), 60), "a wake-up was lost") end
  local function quiet() assert(not descriptor.readable(clw.pollfd(), 0.03), "it is readable for nothing") end
  local function serve(count)
    while count > 0 do
      woken()
      local ran = clw.poll()
      assert(ran > 0, "it was readable for nothing")
      count = count - ran
    end
    quiet()
  end
  local function nothing() end
  local function slow(range, value) return k.fill:launch(range, x, 1, value, k.slow) end
]]

local function run(source, quirks) layer.run(PRELUDE .. source, { env = { CLW_FORCE_QUIRKS = quirks } }) end

local CALLBACKS_AND_HELD_COMMANDS = [[
  -- What was enqueued before the first call counts too.
  slow(1, 1):on_complete(nothing)
  serve(1)

  slow(1, 2)
  quiet(); ctx:finish(); quiet()

  slow(1, 3):on_complete(nothing):wait()
  quiet()

  -- A read ends the command, but runs no callback.
  slow(1, 4):on_complete(nothing)
  assert.equal(4, x[1])
  serve(1)

  local gate = ctx:user_event()
  slow(1, 5)
  slow({ 1, wait = { gate } }, 6):on_complete(nothing)
  quiet(); quiet()
  gate:complete()
  serve(1)

  -- A copy between arrays is held back until the Lua thread makes it, here behind a launch that has no event.
  local first, second = clw.array("int", 1), clw.array("int", 1)
  k.fill(1, x, 1, 7, k.slow)
  x:read_async(first)
  second:write_async(first):on_complete(nothing)
  serve(1)
  assert.equal(7, second[1])
  k.fill(1, x, 1, 8, k.slow)
  second:write_async(clw.array("int", { 9 }), { wait = { ctx:queue():marker() } }):on_complete(nothing)
  serve(1)

  local queues = { ctx:queue(), ctx:queue() }
  for i = 1, 200 do queues[i % 2 + 1]:marker():on_complete(nothing) end
  serve(200)
]]

describe("clw.pollfd #layer #threads", function()
  it("is readable when a poll has work, and only then", function() run(CALLBACKS_AND_HELD_COMMANDS) end)

  it("is so where callbacks come late and launches have no events", function()
    run(CALLBACKS_AND_HELD_COMMANDS, "late_callbacks,sticky_failures,starts_unflushed,-event_queries_block")
  end)

  it("is so where queries block and the driver wants a waiting thread", function()
    run(CALLBACKS_AND_HELD_COMMANDS, "event_queries_block,waiting_thread_works,-starts_unflushed")
  end)

  it("tells of a queue that refuses a flush, and of a server that has gone", function()
    run([[
      clw.pollfd()
      layer.fail { call = "clFlush", times = math.huge }
      slow(1, 1):on_complete(nothing)
      woken()
      assert.is_false(pcall(clw.poll))
      layer.heal()
      repeat woken() until clw.poll() == 1
      quiet()

      -- A command that the driver holds up stands for one on that server.
      local gate, queue, status = ctx:user_event(), ctx:queue(), nil
      descriptor.hold_up(queue.handle, gate.handle)
      queue:marker():on_complete(function(event) status = event.status end)
      quiet()
      layer.fail { call = "clFlush", status = -2, times = math.huge }
      serve(1)
      layer.heal()
      assert.equal("failed", status)
      gate:complete()]], "remote,-event_queries_block")
  end)

  it("needs no callback from the driver, and survives its failures", function()
    run([[
      clw.pollfd()
      layer.fail { call = "clSetEventCallback", times = math.huge }
      slow(1, 1):on_complete(nothing)
      serve(1)
      layer.heal()

      -- The failure ends a command that still waits for its user event.
      local gate, queue, status = ctx:user_event(), ctx:queue(), nil
      layer.fail_event { call = "clEnqueueNDRangeKernel" }
      slow({ 1, wait = { slow(1, 2), gate }, queue = queue }, 3):on_complete(function(e) status = e.status end)
      serve(1)
      assert.equal("failed", status)
      pcall(ctx.finish, ctx)
      x = ctx:buffer("int", 1)

      layer.fail { call = "clGetEventInfo", times = math.huge }
      slow(1, 4):on_complete(nothing)
      woken()
      assert.is_false(pcall(clw.poll))
      layer.heal()
      ctx:finish()
      quiet()]], "-event_queries_block")
  end)

  it("follows user events that are dropped or that C code sets, and callbacks that raise or add more", function()
    run [[
      clw.pollfd()
      local gate = ctx:user_event()
      ctx:queue():marker({ wait = { gate } }):on_complete(nothing)
      quiet()
      gate:release()
      serve(1)

      gate = ctx:user_event():on_complete(nothing)
      local handle = gate.handle
      quiet()
      assert.equal(0, descriptor.complete(handle))
      serve(1)

      gate:on_complete(function() error("mine", 0) end):on_complete(function() gate:on_complete(nothing) end)
      assert.same({ false, "mine" }, { pcall(clw.poll) })
      serve(2)

      -- The state ends with this one watched.
      assert.is_userdata(ctx:user_event():on_complete(nothing).handle)]]
  end)

  it("is made on first use, once for each state, is not inherited, and is closed with its state", function()
    h.exits(h.run_lua [[
      local clw, descriptor, lfs = require "clw", require "spec.support.descriptor", require "lfs"
      local function count(folder)
        local entries = 0
        for _ in lfs.dir("/proc/self/" .. folder) do entries = entries + 1 end
        return entries
      end
      local before = count("fd")
      clw.poll()
      assert(count("fd") == before)
      local own = clw.pollfd()
      assert(own == clw.pollfd() and count("fd") == before + 1 and descriptor.state(own) == "close-on-exec")
      local other, leaked = require("spec.support.fresh_state")('return require("clw").pollfd()')
      assert(other ~= own and descriptor.state(other) == "closed" and leaked == 0)]])
  end)
end)
