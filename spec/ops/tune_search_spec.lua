local landscape = require "spec.ops.tune.landscape"

-- A GPU's driver compiles once for each build; PoCL compiles again for each group.
local COSTS = { ["slow builds"] = { build = 0.3, trial = 0.005 }, ["slow trials"] = { build = 0.2, trial = 0.5 } }

describe("the search of clw.tune", function()
  for name, costs in pairs(COSTS) do
    it("comes within 10% of the best of 1,000 in a fifth of the time, with " .. name, function()
      for seed = 1, 12 do
        local ratio, share = landscape.search(landscape.synthetic(seed), costs, 1 / 5)
        assert(ratio <= 1.10 and share <= 1 / 5 + 1e-9, ("landscape %d: %.3fx in %.3f"):format(seed, ratio, share))
      end
    end)
  end

  -- With slow builds it has time for 17 of them, and misses this valley.
  it("leaves the valley in which it starts for a narrow and deeper one, with slow trials", function()
    local ratio = landscape.search(function(trial)
      local d = trial.defines
      local near = 2 + math.abs(d.ROWS - 4) + math.abs(d.COLUMNS - 4)
      return math.min(near, 1 + (8 - d.ROWS) + (d.COLUMNS - 1)) * (1 + trial.group[1] / 100)
    end, COSTS["slow trials"], 1 / 5)
    assert.is_true(ratio <= 1.10)
  end)

  it("finds the few combinations that run", function()
    local ratio = landscape.search(function(trial)
      return trial.defines.ROWS == 1 and trial.defines.DEPTH == 32 and trial.defines.COLUMNS or nil
    end, COSTS["slow trials"], 1 / 5)
    assert.equal(1, ratio)
  end)

  it("tries everything once, given the time", function()
    local ratio, share = landscape.search(landscape.synthetic(1), COSTS["slow builds"], 2)
    assert.equal(1, ratio)
    assert.near(1, share, 1e-9)
  end)
end)
