local h = require "spec.support.helper"
local tile = require "clw.tile"
local tiling = require "spec.support.tiling"

describe("a tiled run on several devices", function()
  local first, second

  setup(function()
    first, second = tiling.kernels(h.shared_context()), tiling.kernels(h.shared_context { budget = "2KiB" })
  end)

  local function both(name) return { first[name], second[name] } end

  local function counters()
    return { first.tally.context:buffer("int", 1), second.tally.context:buffer("int", 1) }
  end

  it("gives each its own buffers, and tiles within its own budget", function()
    local x, seen = tiling.counting(4096), counters()
    local report = tile.run(both("tally"), { group = 32 }, x, seen)
    tiling.check_incremented(x)
    assert.same({ report.devices[1].rows, report.devices[2].rows }, { seen[1][1], seen[2][1] })
    assert.equal(4096, seen[1][1] + seen[2][1])
    assert.is_true(seen[1][1] > 0 and seen[2][1] > 0)
    assert.equal(report.tiles, report.devices[1].tiles + report.devices[2].tiles)
  end)

  -- Holds the second device's first tile, which starts at row 32, behind an event.
  local function stall_second(options)
    local gate = second.increment.context:user_event()
    local stalled = false
    options.rows = 32
    function options.range(count, offset)
      local range = { count, wait = { offset == 32 and not stalled and gate or nil } }
      stalled = stalled or offset == 32
      return range
    end
    return gate, options
  end

  it("lets a fast device do everything that a slow one does not hold", function()
    local x, gate, options = tiling.counting(2048), stall_second {}
    function options.progress(done)
      if done == 2048 - 32 then gate:complete() end
    end
    local report = tile.run(both("increment"), options, x)
    assert.same({ 63, 1 }, { report.devices[1].tiles, report.devices[2].tiles })
    tiling.check_incremented(x)
  end)

  it("gives a slow device no tile that the fast one would finish sooner", function()
    local pass = tiling.stop_clock()
    local x, gate, options = tiling.counting(2048), stall_second {}
    function options.progress(done)
      pass(1)
      if done == 2048 - 16 * 32 then gate:complete() end
    end
    assert.equal(1, tile.run(both("increment"), options, x).devices[2].tiles)
    tiling.check_incremented(x)
  end)

  it("takes the tiles of a device that exceeds the timeout", function()
    local x, gate, options = tiling.counting(2048), stall_second { timeout = 1 }
    local pass = tiling.stop_clock()
    function options.progress(done)
      if done == 2048 - 32 then pass(2) end
    end
    local report = tile.run(both("increment"), options, x)
    gate:complete()
    second.increment.context:finish()
    assert.same({ 64, "clw-timeout" }, { report.devices[1].tiles, report.devices[2].error.code })
    tiling.check_incremented(x)
  end)

  it("refuses a buffer that is not a matching list, and one context twice", function()
    local x, seen = tiling.counting(64), counters()
    h.raises("clw-invalid-argument", tile.run, both("tally"), {}, x, seen[1])
    h.raises("clw-invalid-argument", tile.run, both("tally"), {}, x, { seen[1] })
    h.raises("clw-invalid-context", tile.run, both("tally"), {}, x, { seen[2], seen[1] })
    h.raises("clw-invalid-argument", tile.run, { first.increment, first.increment }, {}, x)
    tiling.check_incremented(x, 0)
  end)

  describe("where one fails #layer", function()
    local function on_two_devices(source)
      for _, pose in ipairs { "", '"discrete"' } do
        require("spec.support.layer").run(("layer.pose(%s)"):format(pose) .. [[
          local tiling, tile, options = require "spec.support.tiling", clw.tile, { rows = 32 }
          local good, bad = clw.context(1), clw.context(#clw.devices())
          local first, second = tiling.kernels(good), tiling.kernels(bad)
          local function both(name) return { first[name], second[name] } end
        ]] .. source, { env = { POCL_DEVICES = "pthread pthread" } })
      end
    end

    it("gives its tiles to the others, or says how far it came if there are none", function()
      on_two_devices [[
        for _, fail in ipairs { layer.fail, layer.fail_event } do
          local x = tiling.counting(1024)
          fail { call = "clEnqueueNDRangeKernel", context = bad, times = math.huge }
          local report = tile.run(both("increment"), options, x)
          tiling.check_incremented(x)
          assert.same({ 32, 0, 1 }, { report.devices[1].tiles, report.devices[2].tiles, report.retries })
          assert.equal(-5, report.devices[2].error.status)
          assert.matches("0 tiles, then clw%-", tostring(report))

          x = tiling.counting(1024)
          fail { call = "clEnqueueNDRangeKernel", context = good, nth = 6, times = math.huge }
          local _, err = clw.try(tile.run, both("increment"), options, x)
          assert.equal(160, err.rows_done)
          layer.heal()
          for _, ctx in ipairs { good, bad } do
            ctx:finish()
            assert.equal(0, ctx:memory().used)
          end
        end]]
    end)

    it("does without one that refuses everything from the start", function()
      on_two_devices [[
        local x = tiling.counting(1024)
        layer.fail { context = bad, times = math.huge, status = -2 }
        local report = tile.run(both("increment"), options, x)
        layer.heal()
        assert.same({ 32, -2 }, { report.devices[1].tiles, report.devices[2].error.status })
        tiling.check_incremented(x)]]
    end)

    it("stops rather than repeat a tile that may have written a buffer", function()
      on_two_devices [[
        local seen = { good:buffer("int", 1), bad:buffer("int", 1) }
        layer.fail { call = "clEnqueueNDRangeKernel", context = bad }
        tile.run(both("tally"), options, tiling.counting(1024), seen)
        assert.same({ 1024, 0 }, { seen[1][1], seen[2][1] })
        layer.fail_event { call = "clEnqueueNDRangeKernel", context = bad }
        local _, err = clw.try(tile.run, both("tally"), options, tiling.counting(1024), seen)
        assert.equal(-5, err.status)
        assert.is_true(err.rows_done < 1024)]]
    end)
  end)
end)
