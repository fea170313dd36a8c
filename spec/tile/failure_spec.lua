local h = require "spec.support.helper"
local tile = require "clw.tile"
local tiling = require "spec.support.tiling"

local PRELUDE = [[
  local tiling, ctx = require "spec.support.tiling", clw.context()
  local kernels, tile = tiling.kernels(ctx), clw.tile
]]

local function on_discrete_device(source)
  return require("spec.support.layer").run('layer.pose("discrete")' .. PRELUDE .. source)
end

describe("a tiled run that meets trouble", function()
  it("shrinks its tiles when something else takes the budget", function()
    local ctx = h.context { budget = 4096 }
    h.needs(ctx.device.host_unified_memory, "memory shared with the host")
    local x, seen, hog = tiling.counting(2048), ctx:buffer("int", 1), nil
    local function take_the_rest()
      hog = hog or ctx:buffer("uchar", ctx.budget - ctx:memory().used - 512)
    end
    local options = { rows = 256, group = 32, memory = 2048, progress = take_the_rest }
    local report = tile.run(tiling.kernels(ctx).tally, options, x, seen)
    assert.is_true(report.retries > 0 and report.rows < 256)
    assert.equal(2048, seen[1])
    tiling.check_incremented(x)
  end)

  it("shrinks them to what the driver really has #layer", function()
    on_discrete_device [[
      local x, seen = tiling.counting(4096), ctx:buffer("int", 1)
      layer.set_capacity(1000)
      local report = tile.run(kernels.tally, { rows = 1024, group = 32 }, x, seen)
      assert.same({ 4, 64, 4096 }, { report.retries, report.rows, seen[1] })
      tiling.check_incremented(x)

      x = tiling.counting(4096)
      local next_row = 0
      for t, xs in tile.each(ctx, { rows = 1024 }, tile.inout(x)) do
        assert.equal(next_row, t.offset)
        next_row = next_row + t.count
        kernels.increment({ t.count, group = 32 }, xs)
      end
      tiling.check_incremented(x)]]
  end)

  it("does no row twice, whichever command finds no memory #layer", function()
    on_discrete_device [[
      local calls = { "clCreateBuffer", "clEnqueueWriteBuffer", "clEnqueueNDRangeKernel", "clEnqueueReadBuffer" }
      for _, call in ipairs(calls) do
        for nth = 1, 3 do
          for _, x in ipairs { tiling.counting(1024), ctx:pinned("int", tiling.counting(1024)) } do
            local seen <close> = ctx:buffer("int", { 0 })
            ctx:trim()
            layer.fail { call = call, nth = nth + 1, times = 8, status = -4 }
            local report = tile.run(kernels.tally, { rows = 128, group = 32 }, x, seen)
            assert.equal(8, (layer.heal()))
            assert.equal(1024, seen[1])
            assert.is_true(report.retries > 0 and report.rows < 128, call)
            tiling.check_incremented(x)
          end
        end
      end]]
  end)

  it("runs a tile again if its events report no memory, unless that could count it twice #layer", function()
    on_discrete_device [[
      for _, call in ipairs { "clEnqueueWriteBuffer", "clEnqueueNDRangeKernel", "clEnqueueReadBuffer" } do
        local x = tiling.counting(1024)
        layer.fail_event { call = call, nth = 3, status = -4 }
        assert.equal(1, tile.run(kernels.increment, { rows = 128, group = 32 }, x).retries)
        tiling.check_incremented(x)
        ctx:finish()
      end
      local seen = ctx:buffer("int", 1)
      layer.fail_event { call = "clEnqueueNDRangeKernel", nth = 3, status = -4 }
      local _, err = clw.try(tile.run, kernels.tally, { rows = 128, group = 32 }, tiling.counting(1024), seen)
      -- Later tiles that were already in flight may have ended well.
      local left = 0
      for _, range in ipairs(err.rows_left) do left = left + range[2] - range[1] + 1 end
      assert.same({ 257, 1024 - left, -4 }, { err.rows_left[1][1], err.rows_done, err.status })]]
  end)

  it("gives up when the smallest tile finds no memory, and says how far it came #layer", function()
    on_discrete_device [[
      local x = tiling.counting(1024)
      layer.fail { call = "clEnqueueNDRangeKernel", nth = 4, times = math.huge, status = -4 }
      local _, err = clw.try(tile.run, kernels.increment, { rows = 128, group = 32 }, x)
      assert.same({ "clw-gpu-oom", 384 }, { err.code, err.rows_done })
      assert.matches("384 of 1024 rows are complete", err.message)
      assert.matches("script.lua:%d+$", err.where)
      tiling.check_incremented(x, 384)
      assert.equal(0, ctx:memory().used)]]
  end)

  it("leaves nothing behind, whichever OpenCL call fails #layer", function()
    local walk = PRELUDE .. [[
      local nth, injected = 0, 1
      while injected > 0 do
        nth = nth + 1
        local x, y = tiling.counting(128), clw.array("int", 128)
        local queues = layer.live("queue")
        layer.fail { nth = nth }
        local report, err = clw.try(tile.run, kernels.axpy, { rows = 32, group = 32 }, 1, x, tile.output(y))
        injected = layer.heal()
        local right = 0
        for i = 1, #y do right = right + (y[i] == i and 1 or 0) end
        assert.is_true(right >= (report and 128 or err.rows_done or 0))
        ctx:finish()
        assert.equal(0, ctx:memory().used)
        assert.equal(queues, layer.live("queue"))
      end
      assert.is_true(nth > 20)]]
    require("spec.support.layer").run(walk)
    require("spec.support.layer").run('layer.pose("discrete")' .. walk)
  end)

  it("completes the launched tiles and passes on an error from the script's functions", function()
    local ctx, own = h.context(), {}
    local increment, x = tiling.kernels(ctx).increment, tiling.counting(320)
    local function range(count, offset) return offset < 160 and count or error(own) end
    assert.equal(own, select(2, pcall(tile.run, increment, { rows = 32, range = range }, x)))
    tiling.check_incremented(x, 160)
    assert.has_error(function()
      tile.run(increment, { rows = 32, progress = function() error("enough", 0) end }, x)
    end, "enough")
    assert.equal(0, h.raises("clw-invalid-argument", tile.run, increment, { range = function() end }, x).rows_done)
    assert.equal(0, ctx:memory().used)
    ctx:finish(0)
  end)

  it("gives up a device that finishes nothing within the timeout", function()
    local ctx = h.context()
    local gate, x = ctx:user_event(), tiling.counting(96)
    local function range(count, offset) return { count, wait = { offset == 64 and gate or nil } } end
    local increment, pass = tiling.kernels(ctx).increment, tiling.stop_clock()
    local options = { rows = 32, range = range, timeout = 1, progress = function(done) pass(done == 64 and 2 or 0) end }
    local err = h.raises("clw-timeout", tile.run, increment, options, x)
    assert.same({ 64, { { 65, 96 } } }, { err.rows_done, err.rows_left })
    h.contains(h.raises("clw-timeout", tile.run, increment, {}, x), "an earlier run")
    gate:complete()
    ctx:finish()
    assert.equal(1, tile.run(increment, {}, x).tiles)
  end)

  it("stops at Ctrl-C, wherever it falls, and counts exactly the rows that changed", function()
    -- A count hook does what the interpreter's signal handler does, but at an instruction of our choosing.
    local ctx = h.context()
    local tally, instructions = tiling.kernels(ctx).tally, 0
    local outcomes = {}
    repeat
      instructions = instructions + 7
      local x, seen <close> = tiling.counting(160), ctx:buffer("int", 1)
      local thread = coroutine.running()
      local function interrupt()
        if coroutine.running() ~= thread then return end
        debug.sethook()
        error("interrupted!")
      end
      local function range(count, offset)
        if offset == 0 then debug.sethook(interrupt, "", instructions) end
        return count
      end
      local ok, err = pcall(function()
        tile.run(tally, { rows = 32, range = range }, x, seen)
        debug.sethook()
      end)
      local done = not ok and err.rows_done or 160
      outcomes[done] = true
      assert.equal(done, seen[1])
      tiling.check_incremented(x, done)
      assert.equal(4, ctx:memory().used)
    until ok
    assert.same({ [0] = true, [32] = true, [64] = true, [96] = true, [128] = true, [160] = true }, outcomes)
  end)

  it("stops at a real Ctrl-C, and can go on from there", function()
    h.exits(h.run_lua('local clw = require "clw"' .. PRELUDE .. [[
      local x, signalled = tiling.counting(1 << 16), false
      local function interrupt_soon()
        if not signalled then signalled = io.popen("sleep 0.02; kill -INT $PPID") end
      end
      local _, err = clw.try(tile.run, kernels.increment, { rows = 1, progress = interrupt_soon }, x)
      assert(err.code == "clw-interrupted" and err.rows_done < #x, tostring(err))
      assert(ctx:memory().used == 0)
      tiling.check_incremented(x, err.rows_done)
      tile.run(kernels.increment, {}, x:rows(err.rows_done + 1))
      tiling.check_incremented(x)]]))
  end)
end)
