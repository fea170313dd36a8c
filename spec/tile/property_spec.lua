local h = require "spec.support.helper"
local tiling = require "spec.support.tiling"

local SEEDS = h.soak and 4000 or h.driver == "oclgrind" and 60 or 400

describe("a tiled stencil equals a model in Lua, for random shapes, tiles, halos and overlaps,", function()
  local function stencils(count, options)
    local list = {}
    for i = 1, count do list[i] = tiling.kernels(h.context(options)).stencil end
    return list
  end

  local function behind_layer(source)
    require("spec.support.layer").run(([[
      local tiling, seeds = require "spec.support.tiling", %d
      local function stencil() return tiling.kernels(clw.context()).stencil end
    ]]):format(SEEDS) .. source, { timeout = 900 })
  end

  it("on one device", function()
    local list = stencils(1)
    tiling.check_random_cases(list, SEEDS)
    assert.equal(0, list[1].context:memory().used)
  end)

  it("on three", function() tiling.check_random_cases(stencils(3), SEEDS // 2) end)

  it("in debug mode", function() tiling.check_random_cases(stencils(1, { debug = true }), SEEDS // 4) end)

  it("on a device with memory of its own #layer", function()
    behind_layer [[
      layer.pose("discrete")
      tiling.check_random_cases({ stencil() }, seeds)]]
  end)

  it("when memory runs out at a random moment #layer", function()
    behind_layer [[
      layer.pose("discrete")
      local calls, injected = { "clEnqueueWriteBuffer", "clEnqueueNDRangeKernel", "clEnqueueReadBuffer" }, 0
      tiling.check_random_cases({ stencil() }, seeds, function(case)
        if case.driver == "each" or case.total < 8 or not case.rows or case.rows < 2 then return end
        layer.fail { call = calls[math.random(3)], nth = math.random(6), times = 8, status = -4 }
        return function() injected = injected + layer.heal() end
      end)
      assert.is_true(injected > seeds // 10)]]
  end)

  it("when one of two devices dies at a random moment #layer", function()
    behind_layer [[
      local list, injected = { stencil(), stencil() }, 0
      tiling.check_random_cases(list, seeds // 2, function()
        local fail = math.random(2) == 1 and layer.fail or layer.fail_event
        local victim = list[math.random(2)].context
        fail { call = "clEnqueueNDRangeKernel", context = victim, nth = math.random(4), times = math.huge }
        return function() injected = injected + layer.heal() end
      end)
      assert.is_true(injected > seeds // 20)]]
  end)
end)
