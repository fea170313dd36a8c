local clw = require "clw"
local h = require "spec.support.helper"
local tile = require "clw.tile"
local tiling = require "spec.support.tiling"

describe("the error of a callback that runs during a tiled run", function()
  local ctx, increment
  setup(function()
    ctx = h.shared_context { budget = "1MiB" }
    increment = tiling.kernels(ctx).increment
  end)

  local function plant(callback) ctx:user_event():on_complete(callback):complete() end
  local function fail_to_load() clw.load("no/such/file.npy") end

  local function check_rows_done(x, err)
    assert.is_true(err.rows_done > 0)
    tiling.check_incremented(x, err.rows_done)
  end

  it("ends it, whether the first tile's wait meets it or only the last of all", function()
    for _, turn in ipairs { 1, 2, 15 } do
      local x, turns = tiling.counting(512), 0
      local function range(count)
        turns = turns + 1
        if turns == turn then plant(fail_to_load) end
        return count
      end
      check_rows_done(x, h.raises("clw-io", tile.run, increment, { rows = 32, range = range }, x))
      ctx:finish()
    end
  end)

  it("is not taken for the device's trouble", function()
    local x = tiling.counting(512)
    plant(function() ctx:buffer("uchar", 2 << 20) end)
    check_rows_done(x, h.raises("clw-gpu-oom", tile.run, increment, { rows = 32 }, x))
  end)

  it("leaves tile.each", function()
    -- A device that keeps up needs no wait, so the tiles are held back until the callback has run.
    local x, gate = tiling.counting(512), ctx:user_event()
    plant(function()
      gate:complete()
      fail_to_load()
    end)
    check_rows_done(x, h.raises("clw-io", function()
      for t, xs in tile.each(ctx, { rows = 32 }, tile.inout(x)) do increment({ t.count, wait = gate }, xs) end
    end))
  end)

  it("is raised once, by a streamed op or else by the wait after it", function()
    plant(fail_to_load)
    h.raises("clw-io", function()
      clw.ops.sum(tiling.counting(512), { context = ctx })
      ctx:finish()
    end)
    ctx:finish()
  end)

  it("waits for the script's next wait if another error comes first", function()
    for _, message in ipairs { "first", "second", "third" } do plant(function() error(message, 0) end) end
    assert.has_error(function() tile.run(increment, { rows = 32 }, tiling.counting(512)) end, "first")
    assert.has_error(function() ctx:finish() end, "second")
    assert.has_error(function() ctx:finish() end, "third")
    assert.has_error(function()
      for _ in tile.each(ctx, { rows = 32 }, tile.inout(tiling.counting(512))) do
        plant(fail_to_load)
        error("body", 0)
      end
    end, "body")
    h.raises("clw-io", ctx.finish, ctx)
    ctx:finish()
  end)
end)
