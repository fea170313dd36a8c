local h = require "spec.support.helper"
local script = require "spec.support.script"

describe("the collector", function()
  for _, mode in ipairs { "incremental", "generational" } do
    it("keeps dropped memory of every kind under 600 MB resident, when " .. mode .. " #rss #heavy", function()
      script.passes([[
        local mode, rounds = ...
        collectgarbage(mode)
        local ctx = clw.context()
        ctx:buffer("float", 1):fill(1)
        ctx:finish()
        -- A discrete card's driver alone may take more than that; a CPU driver's share is part of the figure.
        local allowed = 600e6 + (ctx.device.type == "cpu" and 0 or checks.resident())
        local makers = {
          { "buffers", function() return ctx:buffer("float", 25e6) end },
          { "host arrays", function() return clw.array("float", 25e6) end },
          { "pinned arrays", function() return ctx:pinned("float", 25e6) end },
          { "cycles", function()
            local cycle = { ctx:buffer("float", 25e6) }
            cycle.self = cycle
            return cycle[1]
          end },
        }
        for _, maker in ipairs(makers) do
          for _ = 1, tonumber(rounds) do maker[2]():fill(1) end
          ctx:finish()
          local peak = checks.resident("VmHWM")
          assert(peak < allowed, ("%s: peak %d MB"):format(maker[1], peak // 1e6))
          checks.collect()
          ctx:trim()
        end
        assert(ctx:memory().peak < 600e6)
      ]], { args = { mode, h.soak and 100 or 8 }, timeout = 600 })
    end)

    it("passes 1,000 buffers of 64 MiB under a 256 MiB budget, when " .. mode .. " #heavy", function()
      script.passes([[
        local mode, touched = ...
        collectgarbage(mode)
        local ctx = clw.context { budget = "256MiB" }
        for i = 1, 1000 do
          local buffer = ctx:buffer("uchar", 64 << 20)
          if i <= tonumber(touched) then buffer:fill(1) end
        end
        assert(ctx:memory().peak <= 256 << 20)
      ]], { args = { mode, h.soak and 1000 or 10 }, timeout = 600 })
    end)
  end

  it("leaves memory flat over many launches and events, for a script that never waits #rss #heavy", function()
    h.needs(h.soak or h.driver ~= "rusticl", "launches quick enough to make 100,000")
    script.passes([[
      local launches = tonumber((...))
      local ctx = clw.context()
      local k, buffer = kernels.of(ctx), ctx:buffer("int", 1)
      local function launch(count)
        for _ = 1, count // 2 do
          k.add(1, buffer, 1, 1)
          k.add:launch(1, buffer, 1, 1)
        end
      end
      -- Dropped events pile up until a collection is due, so that level is reached first, with little in flight.
      -- Lua 5.5 begins to leave them lying later.
      for _ = 1, _VERSION == "Lua 5.4" and 300 or 600 do
        for _ = 1, 500 do k.add:launch(1, buffer, 1, 1) end
        ctx:finish()
      end
      local before, warmed = checks.resident("VmHWM"), buffer[1]
      k.fill(1, ctx:buffer("int", 1), 1, 0, 20 * k.slow) -- the device falls behind at once
      launch(launches)
      local growth = checks.resident("VmHWM") - before
      assert(growth < 16e6, ("grew by %d MB"):format(growth // 1e6))
      assert(buffer[1] == warmed + launches and warmed % 150000 == 0)
    ]], { args = { h.soak and 1000000 or 100000 }, timeout = 600 })
  end)

  it("frees dropped contexts, queues and their memory #rss #heavy", function()
    h.needs(require("clw").device().type == "cpu", "buffers that count as resident memory")
    script.passes [[
      for _ = 1, 30 do
        local ctx = clw.context()
        ctx:buffer("uchar", 50e6):fill(1, { queue = ctx:queue() })
      end
      local peak = checks.resident("VmHWM")
      assert(peak < 800e6, ("peak %d MB"):format(peak // 1e6))
    ]]
  end)

  it("does not thrash beside a 200 MB Lua heap", function()
    script.passes [[
      local heap = checks.list(200, function(i) return string.char(i):rep(1e6) end)
      local ctx = clw.context()
      local cycles = 0
      local function count_cycles()
        setmetatable({}, { __gc = function() cycles = cycles + 1; count_cycles() end })
      end
      collectgarbage("incremental")
      collectgarbage()
      count_cycles()
      for _ = 1, 20000 do ctx:buffer("uchar", 4096) end
      assert(#heap == 200 and cycles <= 2 and ctx:memory().collections <= 1, cycles .. " collections")
    ]]
  end)

  it("frees temporaries without visiting old objects after the heap has grown, and keeps the script's mode", function()
    script.passes [[
      collectgarbage("generational")
      local ctx, heap = clw.context(), checks.list(200000, function(i) return { i } end)
      local function churn() for _ = 1, 40 do ctx:buffer("uchar", 16 << 20) end end
      local visited = false
      local old = setmetatable({}, { __gc = function() visited = true end })
      churn()
      old = nil
      churn()
      assert(#heap > 0 and not visited and ctx:memory().peak < 200 << 20)
      assert(collectgarbage("incremental") == "generational")
      churn()
      assert(visited and collectgarbage("incremental") == "incremental")
    ]]
  end)

  it("does not collect again and again for memory that is all in use", function()
    local ctx = h.context()
    h.needs(h.driver == "pocl", "lazy allocations")
    local kept = h.list(1000, function() return ctx:buffer("uchar", 1 << 20) end)
    assert.is_true(#kept == 1000 and ctx:memory().collections <= 8)
  end)

  it("stays stopped until the only alternative is to fail", function()
    script.passes [[
      collectgarbage("stop")
      local finalized = false
      setmetatable({}, { __gc = function() finalized = true end })
      local ctx = clw.context { budget = "120MiB" }
      for _ = 1, 12 do
        ctx:buffer("uchar", 10 << 20)
        clw.array("uchar", 100 << 20)
      end
      assert(not finalized and ctx:memory().collections == 0)
      ctx:buffer("uchar", 10 << 20)
      assert(finalized and not collectgarbage("isrunning"))
    ]]
  end)
end)
