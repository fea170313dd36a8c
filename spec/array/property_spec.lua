local h = require "spec.support.helper"
local run = require "spec.array.random_program"

-- Nearly every tree of a random program needs a build of its own, and Oclgrind's are ten times as quick as PoCL's.
local ON_OCLGRIND = [[
  local clw, run = require "clw", require "spec.array.random_program"
  for _, options in ipairs { {}, { budget = 16 * 48 }, { budget = 8 * 48, spill = true } } do
    local ctx <close> = clw.context(options)
    require("clw.internal.array.target").of(ctx).shape = "gpu"
    for seed = 1, math.tointeger(arg[1]) do run(ctx, seed, 60) end
  end
]]

describe("a random program gives the bits of step-by-step evaluation", function()
  for _, eager in ipairs { false, true } do
    it(eager and "when every result is computed at once" or "when results are deferred", function()
      local ctx = h.context()
      for seed = 101, h.soak and 120 or 101 do run(ctx, seed, h.soak and 150 or 40, eager) end
    end)
  end

  it("in a GPU's kernel shapes and within a tight budget, clean under Oclgrind's race detector #install", function()
    h.needs(h.run("command -v oclgrind").status == 0, "Oclgrind beside it")
    local script = h.write_file(h.temp_dir() .. "/script.lua", ON_OCLGRIND)
    local env = { CLW_LIMITS = false, CLW_DEVICE = false, LD_PRELOAD = false, OPENCL_LAYERS = false }
    local command = { "oclgrind", "--data-races", h.lua, script, h.soak and 60 or 2 }
    assert.equal("", h.exits(h.run(command, { env = env, timeout = 1200 })).stderr)
  end)
end)
