local clw = require "clw"
local h = require "spec.support.helper"

local KiB = 1024

describe("the memory report", function()
  it("adds allocations up by line and label, and so does the error", function()
    local ctx, kept = h.context { budget = "1MiB" }, {}
    for i = 1, 3 do kept[i] = ctx:buffer("uchar", 50 * KiB, { label = "weights" }) end
    for i = 1, 8 do kept[#kept + 1] = ctx:buffer("uchar", KiB, { label = "layer " .. i }) end
    local err = h.raises("clw-gpu-oom", function()
      while true do kept[#kept + 1] = ctx:buffer("uchar", 10 * KiB, { label = "frame" }) end
    end)
    h.contains(err, 'largest: 860 KiB in 86 allocations "frame" (', '150 KiB in 3 allocations "weights" (')
    local sites = {}
    for i, site in ipairs(ctx:memory().sites) do sites[i] = { site.count, site.size, site.label } end
    assert.same({ { 86, 860 * KiB, "frame" }, { 3, 150 * KiB, "weights" }, { 8, 8 * KiB } }, sites)
    assert.matches('\nsites +3\n +860 KiB  in 86  "frame" +[^\n]*memory_report_spec.lua:12\n', tostring(ctx:memory()))
  end)

  it("has the pinned memory, and a peak that can be reset", function()
    local ctx = h.context()
    local pinned, kept = ctx:pinned("uchar", 64 * KiB), ctx:buffer("uchar", KiB)
    ctx:buffer("uchar", 100 * KiB):release()
    assert.same({ #pinned, 101 * KiB }, { ctx:memory().pinned, ctx:memory().peak })
    ctx:reset_peak()
    pinned:release()
    assert.same({ 0, #kept }, { ctx:memory().pinned, ctx:memory().peak })
  end)
end)

describe("temporaries near the budget", function()
  it("cost no collection of the old heap", function()
    h.exits(h.run_lua [[
      collectgarbage("generational")
      local ctx, heap = require("clw").context { budget = "1MiB" }, {}
      for i = 1, 200000 do heap[i] = {} end
      local old, finalized = {}, false
      setmetatable(old, { __gc = function() finalized = true end })
      local function churn()
        for _ = 1, 300 do ctx:buffer("uchar", 100 << 10):fill(1) end
      end
      churn()
      old = nil -- Only a full collection can find that it has died.
      churn()
      assert(#heap > 0 and not finalized)
      collectgarbage()
      assert(finalized)]])
  end)

  it("are still found in incremental mode", function()
    local mode, ctx = collectgarbage("incremental"), h.context { budget = "1MiB" }
    h.defer(function() collectgarbage(mode) end)
    for _ = 1, 100 do ctx:buffer("uchar", 100 * KiB) end
    assert.is_true(clw.limits.fits(ctx, "1MiB"))
  end)
end)
